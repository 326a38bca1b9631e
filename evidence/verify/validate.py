"""`evidence validate`: check runs, batches and packs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder
from evidence.bundle.open import inspected
from evidence.model.bundles import Record
from evidence.model.errors import Refusal, UsageError, explaining_io_errors
from evidence.model.findings import Finding, finding, with_path
from evidence.model.outcome import Outcome, Summary, summarise
from evidence.project import AnyPath, Project, as_list, locate
from evidence.rules.capability import unverified
from evidence.store.artifacts import bundles_in
from evidence.verify.trust import Policy, load_policy, read_key_file

_GATE_DECIDES = "This is no release decision: `evidence gate` makes that."


@dataclass(frozen=True, kw_only=True)
class CheckedBundle(Outcome):
    path: str
    capability: str
    """For a bundle that was checked because it is pinned."""
    summary: Summary | None
    """None for a damaged bundle: nothing that it says of itself is believed."""


@dataclass(frozen=True, kw_only=True)
class ValidationResult(Outcome):
    """`findings` and `warnings` gather those of all the bundles."""

    bundles: tuple[CheckedBundle, ...]


@dataclass(frozen=True)
class _Demands:
    project: Project | None
    policy: Policy
    verified: bool
    passing: bool
    fresh: bool
    no_repo: bool

    def check(self, bundle: BundleCheck, path: object, capability: str = "") -> CheckedBundle:
        findings = list(bundle.findings)
        warnings: list[Finding] = []
        if record := bundle.record:
            refused, warnings = self.policy.judge(bundle, record)
            findings += refused
            for is_demanded, found in self._judge(record):
                (findings if is_demanded else warnings).extend(found)
        return CheckedBundle(
            ok=not findings,
            findings=tuple(with_path(findings, path)),
            warnings=tuple(with_path(warnings, path)),
            path=str(path),
            capability=capability,
            summary=None if bundle.findings else summarise(bundle.require_valid().manifest, path),
        )

    def _judge(self, record: Record) -> Iterator[tuple[bool, list[Finding]]]:
        facts = record.manifest
        yield self.verified, unverified(record)
        if facts.result != "PASS" and (self.passing or self.verified):
            hint = "" if self.passing else _GATE_DECIDES
            yield self.passing, [finding("not_passing", f"its result is {facts.result}, not PASS", hint=hint)]
        if self.no_repo and self.verified:
            yield False, [finding("repo_not_checked", "--no-repo: it was not tied to a repository")]
        elif (self.verified or self.fresh) and self.project is None:
            hint = "Validate inside its project, or pass --no-repo to skip this tie."
            yield True, [finding("source_unknown", "there is no project here to tie it to", hint=hint)]
        elif self.project and (self.verified or self.fresh):
            from evidence.verify.freshness import source_findings, staleness

            if self.verified:
                yield True, source_findings(self.project, facts)
            hint = "" if self.fresh else _GATE_DECIDES
            yield self.fresh, [finding("stale", s.message, hint=hint) for s in staleness(self.project, facts)]


@explaining_io_errors()
def validate(
    *paths: AnyPath,
    project: AnyPath = ".",
    require_verified: bool = False,
    require_pass: bool = False,
    require_fresh: bool = False,
    no_repo: bool = False,
    trust: AnyPath | Sequence[AnyPath] = (),
) -> ValidationResult:
    """Check bundles, given as paths or run ids. With none: every pin, and the newest local run.

    This judges evidence. Only `gate` decides a release.
    """
    if require_fresh and no_repo:
        raise UsageError.of("bad_usage", "--require-fresh needs the repository", hint="Leave out --no-repo.")
    found = Project.search(project) if paths else Project.find(project)
    policy = load_policy(
        as_list(trust),
        found.parsed.config.trust if found else None,
        lambda name: read_key_file(found.root / name if found else name),
    )
    demands = _Demands(found, policy, require_verified, require_pass, require_fresh, no_repo)
    checked = []
    for path in [locate(found, name) for name in paths]:
        with inspected(path) as bundle:
            checked.append(demands.check(bundle, path))
    if found and not paths:
        # Signing a pin leaves its local original unsigned, and nobody asked about that one by name.
        local = demands if trust else replace(demands, policy=replace(policy, required=False))
        checked = [demands.check(*item) for item in _pins(found)]
        newest = bundles_in(found.artifacts.runs)[-1:]
        checked += [local.check(inspect_bundle(Folder(path)), path) for path in newest]
    nothing = [] if checked else [finding("nothing_to_check", "there is no pin and no local run")]
    findings = (*nothing, *(found for bundle in checked for found in bundle.findings))
    warnings = tuple(found for bundle in checked for found in bundle.warnings)
    return ValidationResult(ok=not findings, findings=findings, warnings=warnings, bundles=tuple(checked))


def _pins(project: Project) -> Iterator[tuple[BundleCheck, object, str]]:
    baselines = project.baselines
    try:
        index = baselines.index()
    except Refusal as refusal:
        yield BundleCheck(Folder(baselines.root), refusal.findings), baselines.index_path, ""
    else:
        for name, pin in index.pins.items():
            yield baselines.inspect(pin), baselines.path_of(pin), name
        for name, fault in index.broken.items():
            yield BundleCheck(Folder(baselines.root), [fault]), baselines.index_path, name
