"""`evidence validate`: check runs, batches and packs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder
from evidence.bundle.open import inspected
from evidence.model.bundles import Record
from evidence.model.errors import Refusal, UsageError, explaining_io_errors
from evidence.model.findings import Finding, finding, with_path
from evidence.model.outcome import Outcome, Summary, summarise
from evidence.project import AnyPath, Project, locate
from evidence.rules.freshness import SourceFacts
from evidence.rules.trust import TrustFacts, judge_signatures, trusted_signers
from evidence.rules.validation import Demands, judge_record
from evidence.signing.files import read_key_file
from evidence.signing.options import AnyTrust, TrustOptions
from evidence.store.artifacts import bundles_in
from evidence.verify.trust import Policy, load_policy


@dataclass(frozen=True, kw_only=True)
class CheckedBundle(Outcome):
    path: str
    capability: str
    """For a bundle that was checked because it is pinned."""
    summary: Summary | None
    """None for a damaged bundle: nothing that it says of itself is believed."""
    signers: tuple[str, ...] = ()
    """The trusted signers who signed it."""


@dataclass(frozen=True, kw_only=True)
class ValidationResult(Outcome):
    """`findings` and `warnings` gather those of all the bundles."""

    bundles: tuple[CheckedBundle, ...]


@dataclass(frozen=True)
class _Checker:
    project: Project | None
    policy: Policy
    demands: Demands

    def check(self, bundle: BundleCheck, path: object, capability: str = "") -> CheckedBundle:
        findings = list(bundle.findings)
        warnings: list[Finding] = []
        trust = TrustFacts()
        if record := bundle.record:
            trust = self.policy.facts(bundle, record)
            signed = judge_signatures(trust, bundle.files.label)
            judged = judge_record(record, self.demands, self._source(record))
            findings += signed.findings + judged.findings
            warnings += signed.warnings + judged.warnings
        return CheckedBundle(
            ok=not findings,
            findings=tuple(with_path(findings, path)),
            warnings=tuple(with_path(warnings, path)),
            path=str(path),
            capability=capability,
            summary=None if bundle.findings else summarise(bundle.require_valid().manifest, path),
            signers=() if bundle.findings else trusted_signers(trust),
        )

    def _source(self, record: Record) -> SourceFacts | None:
        if self.project is None or not self.demands.need_source:
            return None
        from evidence.verify.freshness import source_facts

        return source_facts(self.project, record.manifest)


@explaining_io_errors()
def validate(
    *paths: AnyPath,
    project: AnyPath = ".",
    require_verified: bool = False,
    require_pass: bool = False,
    require_fresh: bool = False,
    no_repo: bool = False,
    trust: AnyTrust = (),
) -> ValidationResult:
    """Check bundles, given as paths or run ids. With none: every pin, and the newest local run.

    Returns what is wrong with each; damage is never raised. Raises UsageError for a path that does not exist
    or a bad key. This judges evidence. Only `gate` decides a release.
    """
    if require_fresh and no_repo:
        raise UsageError.of("bad_usage", "--require-fresh needs the repository", hint="Leave out --no-repo.")
    found = Project.search(project) if paths else Project.find(project)
    options = TrustOptions.of(trust)
    policy = load_policy(
        options,
        found.parsed.config.trust if found else None,
        lambda name: read_key_file(found.root / name if found else name),
    )
    demands = Demands(verified=require_verified, passing=require_pass, fresh=require_fresh, no_repo=no_repo)
    checker = _Checker(found, policy, demands)
    checked = []
    for path in [locate(found, name) for name in paths]:
        with inspected(path) as bundle:
            checked.append(checker.check(bundle, path))
    if found and not paths:
        # Signing a pin leaves its local original unsigned, and nobody asked about that one by name.
        local = checker if options.given else replace(checker, policy=replace(policy, required=False))
        checked = [checker.check(*item) for item in _pins(found)]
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
