"""A release's decision, from what its file holds. `release`, `sign` and `validate` all derive it here."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from evidence.model.bundles import Record
from evidence.model.codes import HINTS
from evidence.model.config import Config, Quarantine, Waiver
from evidence.model.errors import Refusal, UsageError
from evidence.model.findings import Finding, Judgement, finding, join_truncated
from evidence.model.layout import CONFIG_FILE, RELEASE_REPORT
from evidence.model.parsed_config import ParsedConfig
from evidence.model.startup import dataclass
from evidence.rules.acceptance import acceptances, accepting
from evidence.rules.freshness import SourceFacts
from evidence.rules.gate import GateResult, decide
from evidence.rules.gate_facts import CheckoutFacts, Evidence, GateFacts
from evidence.rules.named_tests import Tests, passing_runs
from evidence.rules.other_runs import failed_in_setup, is_failure_of
from evidence.rules.release_document import BaseFacts, Decision, Exemption, PinFacts, ReleaseDocument, Remark
from evidence.rules.trust import Origin, Signature, TrustFacts

_CLOCK_SKEW = timedelta(minutes=10)
_CHECK_OUT = "Check out the commit that was released, or run `evidence release` at this one."


class Product(NamedTuple):
    """A file that a passing run of a proven capability built."""

    capability: str
    run_id: str
    name: str
    sha256: str


@dataclass(frozen=True)
class Release:
    """A release file's contents, parsed, with the decision that follows from them."""

    document: ReleaseDocument
    facts: GateFacts
    gate: GateResult
    lock_sha256: str

    @property
    def products(self) -> list[Product]:
        return products_of(self.facts, self.gate)

    @property
    def warnings(self) -> list[Finding]:
        return [*_findings(self.document.warnings), *self.gate.warnings]

    @property
    def needs_signature(self) -> bool:
        return self.document.signature_required or self.facts.config.trust.required


def is_from_this_job(record: Record, commit: str, job_url: str, machine_id: str) -> bool:
    """Tell whether a bundle is of this very commit, and from this CI run or, outside CI, this machine."""
    return record.manifest.commit_sha == commit and all(
        _ci_run(run.manifest.ci_job_url) == _ci_run(job_url)
        and (job_url or run.manifest.machine_id == machine_id)
        for run in record.runs
    )


def _ci_run(url: str) -> str:
    """Drop the attempt from a job's URL: a second attempt keeps the runs of the jobs that passed."""
    return url.partition("/attempts/")[0]


def facts_of(
    document: ReleaseDocument, config: Config, records: Mapping[str, Record], tests: Mapping[str, Tests]
) -> GateFacts:
    """Rebuild the gate's facts as of the release's date. `records` and `tests` are by run id.

    The signers are those that the document names. Whether they signed is for `verify/release.py` to find.
    """
    required = document.signature_required or config.trust.required

    def evidence(pin: PinFacts) -> Evidence:
        signatures = tuple(Signature(signer, trusted=True) for signer in pin.signers)
        origin = Origin.HERE if pin.recorded_here else Origin.BROUGHT
        return Evidence(
            path=pin.run_id,
            record=records[pin.run_id],
            tests=tests[pin.run_id],
            trust=TrustFacts(required=required, signatures=signatures).of(origin),
            checkout=CheckoutFacts(
                source=pin.source, failures=pin.failures, base_metrics=pin.base_values or pin.base_metrics
            ),
        )

    return GateFacts(
        commit_sha=document.commit_sha,
        config=config,
        now=document.decided_at,
        evidence={name: evidence(pin) for name, pin in document.pins.items()},
    )


def decide_release(facts: GateFacts, base: BaseFacts | None) -> GateResult:
    """Run the gate for a release, and add what the comparison with a base found."""
    accepted = acceptances(base.accept, allow_weaker=base.allow_weaker) if base else ()
    result = decide(replace(facts, accepted=accepted))
    if base is None:
        return result
    findings, warnings = accepting(Judgement(_findings(base.findings), _findings(base.warnings)), accepted)
    return replace(
        result,
        ok=result.ok and not findings,
        findings=(*findings, *result.findings),
        warnings=(*warnings, *result.warnings),
    )


def _findings(remarks: tuple[Remark, ...]) -> list[Finding]:
    """Turn stored remarks into findings. A later version may have written a code that this one lacks."""
    return [
        Finding(each.code, each.message, "", each.hint or HINTS.get(each.code, ""), each.subjects)
        for each in remarks
    ]


def decision_of(config: Config, gate: GateResult) -> Decision:
    """Put the gate's answer in its stored form."""
    gated = [row for row in gate.capabilities if row.gated]
    policies = [(row, config.capabilities[row.capability]) for row in gated]
    return Decision(
        gate="OPEN" if gate.ok else "CLOSED",
        capabilities={
            row.capability: "BLOCKED" if not row.ok else "WAIVED" if row.waived else "PROVEN" for row in gated
        },
        waivers=tuple(
            _exemption(row.capability, each.waiver) for row, each in policies if row.waived and each.waiver
        ),
        quarantines=tuple(
            _exemption(row.capability, entry) for row, each in policies for entry in each.quarantine
        ),
    )


def _exemption(capability: str, entry: Waiver | Quarantine) -> Exemption:
    return Exemption.model_validate(
        entry.model_dump() | {"capability": capability, "until": str(entry.until)}
    )


def products_of(facts: GateFacts, gate: GateResult) -> list[Product]:
    """List the files that the decision lets ship."""
    products = []
    for name in (row.capability for row in gate.capabilities if row.gated and row.ok and not row.waived):
        evidence = facts.evidence[name]
        assert evidence.record
        capability = facts.config.capabilities[name]
        for run in passing_runs(capability, evidence.record, evidence.tests, facts.now.date()):
            products += [Product(name, run.manifest.run_id, row.name, row.sha256) for row in run.products]
    return products


def choose_products(products: Sequence[Product], runs_here: Collection[str]) -> dict[str, Product]:
    """Choose one run for each capability, and name each of its files in the target folder.

    That is a batch's first passing run whose files are here. Where capabilities built different files
    under one name, each goes into a folder named for its capability.
    """
    by_run: dict[str, dict[str, list[Product]]] = defaultdict(lambda: defaultdict(list))
    for product in products:
        parts = set(product.name.split("/")) - {"", "."}
        if not parts or product.name.startswith("/") or ".." in parts:
            raise Refusal.of("unsafe_path", f"run {product.run_id} names a product `{product.name}`")
        by_run[product.capability][product.run_id].append(product)
    chosen: list[Product] = []
    for runs in by_run.values():
        chosen += runs[next((run_id for run_id in runs if run_id in runs_here), next(iter(runs)))]
    digests = defaultdict(set)
    for product in chosen:
        digests[product.name].add(product.sha256)
    return {
        each.name if len(digests[each.name]) == 1 else f"{each.capability}/{each.name}": each
        for each in chosen
    }


def built_before_the_tag(facts: GateFacts, gate: GateResult, tag: str) -> list[Finding]:
    """Warn of products that were built without HEAD's `tag`, from which many builds take their version.

    `tag` is empty if HEAD has none. A project that states its `version` does not take it from there.
    """
    if not tag or facts.config.project.version:
        return []
    return [
        finding("built_before_tag", f"{name}: its products were built as {version}, and HEAD is {tag}")
        for name in sorted({product.capability for product in products_of(facts, gate)})
        if (record := facts.evidence[name].record) and (version := record.manifest.build_version) != tag
    ]


def judge_unread_store(
    errors: Sequence[Finding], proven: Sequence[str], recorded_here: Collection[str]
) -> list[Finding]:
    """Return a store's `errors` if they stop a release: it may hold a failure that is newer than a pin.

    No failure can be newer than the pins that this very job recorded.
    """
    earlier = join_truncated(name for name in proven if name not in recorded_here)
    hint = f"It may hold a newer failure of {earlier}. Restore access, or run `evidence check --pin`."
    return [replace(each, hint=hint) for each in errors if earlier]


def document_against_contents(
    document: ReleaseDocument, parsed: ParsedConfig, records: Mapping[str, Record]
) -> Iterator[str]:
    """Yield each way in which the facts disagree with the policy or the bundles that come with them."""
    accounted = set()
    for name, pin in document.pins.items():
        if name not in parsed.config.capabilities or pin.run_id not in records:
            yield f"the pin of `{name}` has no such capability, or no bundle"
            continue
        accounted.add(pin.run_id)
        record = records[pin.run_id]
        manifest = record.manifest
        if pin.recorded_here and manifest.commit_sha != document.commit_sha:
            yield f"the pin of `{name}` is of another commit, so the release's job did not record it"
        if pin.source.project_dir != document.project_dir:
            yield f"the facts of `{name}` are of another project"
        if pin.source.head.scenario_sha256 not in ("", _scenario_sha256(parsed, record)):
            yield f"the facts of `{name}` give another scenario than the policy has"
        for failure in (each for each in pin.failures if each.run_id in records):
            accounted.add(failure.run_id)
            other, run = records[failure.run_id].manifest, records[failure.run_id].runs[0]
            stated = (failure.result, failure.seed, failure.passed)
            actual = (other.result, other.requested_seed, other.passed)
            is_excused_wrongly = failure.in_setup and not failed_in_setup(run)
            if stated != actual or is_excused_wrongly or not is_failure_of(record, other):
                yield f"run {failure.run_id} is not the failure that the facts of `{name}` describe"
    for run_id in sorted(records.keys() - accounted):
        yield f"bundle {run_id} is neither a pin nor a known failure"


def _scenario_sha256(parsed: ParsedConfig, record: Record) -> str:
    try:
        return parsed.scenario_sha256(record.manifest.scenario, record.manifest.profile, record.manifest.mode)
    except UsageError:
        return ""


def judge_stored_decision(release: Release) -> list[Finding]:
    """Return why a file's decision is not an open gate that follows from its facts."""
    if release.document.decision != decision_of(release.facts.config, release.gate):
        differs = finding("contradiction", "its decision does not follow from its policy, pins and facts")
        return [differs, *release.gate.findings]
    return list(release.gate.findings)


def judge_today(release: Release, now: datetime) -> list[Finding]:
    """Return why a file may not be signed now. An early date would bring an expired waiver back to life."""
    found = list(decide_release(replace(release.facts, now=now), release.document.base).findings)
    if release.facts.now > now + _CLOCK_SKEW:
        message = f"it is dated {release.document.decided_at_utc}, in the future"
        found.insert(0, finding("contradiction", message, hint="Make it again with `evidence release`."))
    return found


def judge_checkout(document: ReleaseDocument, head: str, project_dir: str, tree_sha: str) -> list[Finding]:
    """Return why a file is not the release of the checkout's commit and project."""
    if document.commit_sha != head:
        message = f"it is the release of {document.commit_sha[:12]}, and HEAD is {head[:12]}"
        return [finding("stale", message, hint=_CHECK_OUT)]
    if (document.project_dir, document.tree_sha) != (project_dir, tree_sha):
        return [finding("source_unknown", "it is the release of another project or tree", hint=_CHECK_OUT)]
    return []


def judge_policy_files(at_head: Mapping[str, bytes], stored: Callable[[str], bytes | None]) -> list[Finding]:
    """Report the first of HEAD's policy files of which a release file has another copy."""
    for name, data in at_head.items():
        if stored(name) != data:
            what = "policy" if name == CONFIG_FILE else "copy of a trusted signer's file"
            return [finding("contradiction", f"its {what} is not HEAD's", hint=_CHECK_OUT)]
    return []


def judge_sources(release: Release, sources: Mapping[str, SourceFacts]) -> Iterator[Finding]:
    """Decide a release again, from what the checkout says of each capability's pin."""
    evidence = {}
    for name, pinned in release.facts.evidence.items():
        assert pinned.checkout
        stated, actual = pinned.checkout.source, sources[name]
        heads = {(each.head.inputs_sha256, each.head.scenario_sha256) for each in (stated, actual)}
        if len(heads) > 1:
            yield finding("contradiction", f"its digests for `{name}` are not HEAD's", hint=_CHECK_OUT)
        evidence[name] = replace(pinned, checkout=replace(pinned.checkout, source=actual))
    gate = decide_release(replace(release.facts, evidence=evidence), release.document.base)
    yield from gate.findings
    if decision_of(release.facts.config, gate).waivers != release.document.decision.waivers:
        yield finding("contradiction", "HEAD needs other waivers than it states", hint=_CHECK_OUT)


def page_to_sign(
    stored: bytes | None, render: Callable[[], bytes], path: str, *, is_signed: bool, is_vouched_for: bool
) -> bytes | None:
    """Return the page to put into a file before it is signed, or None if its `stored` one stays.

    Test code could have edited the page, so it stays only if a trusted signer has vouched for the file, or
    if it renders the same here. Raises a Refusal where a new page would void other signatures.
    """
    if is_vouched_for or (page := render()) == stored:
        return None
    if is_signed:
        message = (
            f"its {RELEASE_REPORT} is not the page that its facts give, and no trusted signer has signed it"
        )
        raise Refusal.of("contradiction", message, path, "Sign the file as `release` wrote it.")
    return page
