"""`evidence validate`: check runs, batches, packs and release files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder
from evidence.bundle.open import opened
from evidence.bundle.signing.files import read_key_file
from evidence.bundle.signing.options import AnyTrust, TrustOptions
from evidence.model.bundles import Record
from evidence.model.errors import Refusal, UsageError, explaining_io_errors
from evidence.model.findings import Finding, finding, prefixed, with_path
from evidence.model.outcome import Outcome, ReleaseSummary, Summary, summarise
from evidence.model.startup import dataclass
from evidence.rules.freshness import SourceFacts
from evidence.rules.products import ProductStatus, judge_tested, merged, product_statuses
from evidence.rules.trust import Origin, TrustFacts, judge_signatures, trusted_signers
from evidence.rules.validation import Demands, judge_record, judge_released
from evidence.store.artifacts import bundles_in
from evidence.store.project import AnyPath, Project, as_list, locate_all
from evidence.verify.parallel import map_on_cores
from evidence.verify.trust import Policy, load_policy

if TYPE_CHECKING:
    from evidence.bundle.release import ReleaseCheck


@dataclass(frozen=True, kw_only=True)
class CheckedBundle(Outcome):
    """The answer for one bundle, pack or release file."""

    path: str
    capability: str = ""
    """The capability, if the bundle was checked because it is pinned for one."""
    summary: Summary | None = None
    """None for a damaged bundle: nothing that it says of itself is believed."""
    signers: tuple[str, ...] = ()
    """The trusted signers who signed it."""
    release: ReleaseSummary | None = None
    """In place of `summary`, for an undamaged release file."""
    products: tuple[ProductStatus, ...] = ()
    """What an undamaged bundle built, or what a release file lets ship."""


@dataclass(frozen=True, kw_only=True)
class ValidationResult(Outcome):
    """The answer of `validate`. `findings` and `warnings` gather those of all the bundles."""

    bundles: tuple[CheckedBundle, ...]


@dataclass(frozen=True)
class _Checker:
    """Judges bundles and release files by the trusted signers and by what the caller demands."""

    project: Project | None
    policy: Policy
    demands: Demands
    origin: Origin = Origin.BROUGHT

    def check_path(self, products: Mapping[str, str], path: Path) -> CheckedBundle:
        with opened(path) as check:
            if isinstance(check, BundleCheck):
                return self.check(check, path)
            return self.check_release(check, path, products)

    def check(self, bundle: BundleCheck, path: object, capability: str = "") -> CheckedBundle:
        """Add the signatures and the demands to what the check of a bundle found."""
        findings = list(bundle.findings)
        warnings: list[Finding] = []
        trust = TrustFacts()
        if record := bundle.record:
            trust = self.policy.facts(bundle, record, self.origin)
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
            products=() if bundle.findings else product_statuses(bundle.require_valid().runs),
        )

    def check_release(
        self, check: "ReleaseCheck", path: object, products: Mapping[str, str]
    ) -> CheckedBundle:
        """Judge a release file. It has its own tie to a commit, so only `fresh` asks for a repository."""
        from evidence.verify.release import judge_release, summarise_release

        if check.findings:
            return CheckedBundle(ok=False, findings=tuple(check.findings), path=str(path))
        release, judged = check.require_valid(), judge_release(check, self.policy, products)
        pins = replace(self, demands=replace(self.demands, no_repo=not self.demands.fresh))
        for name in release.document.decision.capabilities:
            record = check.pins[name].require_valid() if name in check.pins else None
            source = pins._source(record) if record else None
            judged.findings.extend(prefixed(name, judge_released(record, pins.demands, source)))
        return CheckedBundle(
            ok=not judged.findings,
            findings=tuple(with_path(judged.findings, path)),
            warnings=tuple(with_path(judged.warnings, path)),
            path=str(path),
            signers=judged.signers,
            release=summarise_release(release, path),
            products=merged(each for row in release.gate.capabilities if row.gated for each in row.products),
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
    products: AnyPath | Sequence[AnyPath] = (),
    require_tested: bool = False,
) -> ValidationResult:
    """Check bundles and release files, by path or run id. With none: every pin, and the newest local run.

    Returns what is wrong with each; damage is never raised. Raises UsageError for a path that does not exist
    or a bad key. A release file must have each of `products`, and its decision is derived again. Of a bundle
    this judges only the evidence.
    """
    if require_fresh and no_repo:
        raise UsageError.of("bad_usage", "--require-fresh needs the repository", hint="Leave out --no-repo.")
    if require_tested and not paths:
        hint = "For pins, use `evidence gate --require-tested`."
        raise UsageError.of("bad_usage", "--require-tested needs a release file or a bundle", hint=hint)
    found = Project.search(project) if paths else Project.find(project)
    options = TrustOptions.of(trust)
    policy = load_policy(
        options,
        found.parsed.config.trust if found else None,
        lambda name: read_key_file(found.root / name if found else name),
    )
    demands = Demands(verified=require_verified, passing=require_pass, fresh=require_fresh, no_repo=no_repo)
    checker = _Checker(found, policy, demands)
    digests = {}
    for product in as_list(products):
        from evidence.verify.facts import product_digest

        digests[str(product)] = product_digest(product)
    checked = map_on_cores(partial(checker.check_path, digests), locate_all(found, paths))
    if digests and (not paths or any(each.summary for each in checked)):
        hint = "For pins, use `evidence gate --product`."
        raise UsageError.of("bad_usage", "--product needs a release file", hint=hint)
    if require_tested:
        checked = [_demanding_tested(each, digests) for each in checked]
    if found and not paths:
        # Signing a pin leaves its local original unsigned, and nobody asked about that one by name.
        local = replace(checker, origin=Origin.BROUGHT if options.given else Origin.HERE)
        checked = [checker.check(*item) for item in _pins(found)]
        newest = bundles_in(found.artifacts.runs)[-1:]
        checked += [local.check(inspect_bundle(Folder(path)), path) for path in newest]
    nothing = [] if checked else [finding("nothing_to_check", "there is no pin and no local run")]
    findings = (*nothing, *(found for bundle in checked for found in bundle.findings))
    warnings = tuple(found for bundle in checked for found in bundle.warnings)
    return ValidationResult(ok=not findings, findings=findings, warnings=warnings, bundles=tuple(checked))


def _demanding_tested(checked: CheckedBundle, shipped: Mapping[str, str]) -> CheckedBundle:
    if not (checked.summary or checked.release):
        return checked  # It is damaged.
    findings = (*checked.findings, *with_path(judge_tested(checked.products, shipped), checked.path))
    return replace(checked, ok=not findings, findings=findings)


def _pins(project: Project) -> Iterator[tuple[BundleCheck, Path, str]]:
    """Yield each pin with its path and capability. An unusable index or row stands in as a damaged pin."""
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
