"""The gate: from plain facts to the decision. It reads no file, clock or repository.

Steps 1 to 8 judge one capability (`judge_capability`), and steps 9 to 12 the commit (`judge_commit`).
They are those of "The gate's decision" in docs/concepts.md, and `decide` takes them all. `judge_pin` asks
some of them before a bundle is pinned.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

from evidence.model.config import Capability, Waiver
from evidence.model.findings import Finding, Judgement, finding, join_truncated, prefixed, with_path
from evidence.model.outcome import Outcome, Summary, summarise
from evidence.model.startup import dataclass
from evidence.rules.acceptance import accepting
from evidence.rules.capability import hard_failures, judge_results, policy_terms, too_old
from evidence.rules.caveats import pin_warnings
from evidence.rules.freshness import is_only_old, source_failures, staleness
from evidence.rules.gate_facts import Evidence, GateFacts
from evidence.rules.metrics import judge_changes
from evidence.rules.named_tests import passing_runs
from evidence.rules.other_runs import judge_failures, newest_run_id
from evidence.rules.products import ProductStatus, judge_tested, product_statuses
from evidence.rules.trust import judge_signatures, trusted_signers

_ALLOW_STALE = frozenset({"stale", "worktree_dirty"})
_RECORD_AND_PIN = "evidence check --pin"
_UNCOMMITTED = {
    "bundle": "the pin is not committed whole",
    "signature": "the pin's signature is not committed",
}


@dataclass(frozen=True, kw_only=True)
class CapabilityStatus(Outcome):
    """The gate's answer for one capability. `ok` means that it is proven, or else `waived`."""

    capability: str
    title: str
    gated: bool
    """Whether the answer depends on this capability. One that is not gated is only shown."""
    pin: Summary | None
    """The summary of the bundle that was judged. It is None if there is no valid one."""
    cure: str
    """The command to type next, if anything is wrong."""
    waived: bool = False
    """Whether it is not proven, and a waiver lets the gate open without it."""
    signers: tuple[str, ...] = ()
    """The trusted signers who signed its pin, in plain text."""
    policy: tuple[str, ...] = ()
    """Its `must_pass` and `max_age_days`, in words. The other policy keys show as warnings."""
    products: tuple[ProductStatus, ...] = ()
    """What the passing runs of its pin built. A waived capability has none."""


@dataclass(frozen=True, kw_only=True)
class GateResult(Outcome):
    """The gate's decision. `ok` is an open gate, which backs a release only with `release_decision`."""

    release_decision: bool
    commit_sha: str
    capabilities: tuple[CapabilityStatus, ...]
    left_out: tuple[str, ...] = ()
    """The required capabilities that were not judged."""


def _integrity(evidence: Evidence | None) -> Judgement:
    # 1. The evidence, if there is any, is undamaged, and is signed as [trust] demands.
    if evidence is None:
        return Judgement([], [])
    signed = judge_signatures(evidence.trust, evidence.path) if evidence.record else Judgement([], [])
    return Judgement(with_path([*evidence.damage, *signed.findings], evidence.path), signed.warnings)


def _proof(capability: Capability, evidence: Evidence | None, facts: GateFacts) -> Judgement:
    # 2. There is evidence.
    if evidence is None:
        return Judgement([finding("not_pinned", "it has no pin")], [])
    record, checkout, today = evidence.record, evidence.checkout, facts.now.date()
    if record is None or checkout is None:
        return Judgement([] if evidence.damage else [finding("source_unknown", "nothing is known of it")], [])
    manifest, source = record.manifest, checkout.source

    # 3. It is VERIFIED, and is the experiment that the capability asks for.
    profile = facts.config.project.default_profile
    findings = hard_failures(capability, record, profile, any_tree=evidence.serves_head)

    # 4. It passed, quarantined tests aside, and meets the thresholds and `must_pass`.
    results = judge_results(capability, record, evidence.tests, today)
    passing = passing_runs(capability, record, evidence.tests, today)
    changes = judge_changes(capability, passing, checkout.base_metrics, evidence.lines)
    findings += [*results.findings, *changes.findings]

    # 5. The repository holds what it ran. For an old pin in a shallow clone, `stale` says it all.
    if not is_only_old(manifest, source):
        findings += source_failures(manifest, source)

    # 6. HEAD has the same inputs and scenario.
    findings += [] if evidence.serves_head else staleness(manifest, source)

    # 7. It is no older than `max_age_days`. No newer run of its inputs and seed has failed.
    findings += too_old(capability, record, facts.now)
    newer = [each for each in checkout.failures if each.run_id > newest_run_id(record)]
    failures = judge_failures(capability, record, newer, today)
    findings += failures.findings

    warnings = [*results.warnings, *changes.warnings, *pin_warnings(capability, record)]
    warnings += failures.warnings
    warnings += _naming("dependency_drift", "other packages are installed now", checkout.package_drift)
    if checkout.uncommitted:
        warnings.append(finding("pin_not_committed", _UNCOMMITTED[checkout.uncommitted]))
    return Judgement(with_path(findings, evidence.path), with_path(warnings, evidence.path))


def shortfalls(capability: Capability, evidence: Evidence, facts: GateFacts) -> list[Finding]:
    """Return why some evidence does not prove a capability, before any waiver or tolerated code."""
    return _integrity(evidence).findings + _proof(capability, evidence, facts).findings


def judge_capability(name: str, facts: GateFacts) -> CapabilityStatus:
    """Judge one capability by the evidence that is offered for it."""
    capability, evidence = facts.config.capabilities[name], facts.evidence.get(name)
    tampered, signature_notes = _integrity(evidence)
    unproven, notes = _proof(capability, evidence, facts)
    if cure := _cure(name, capability, [*tampered, *unproven]):  # The hints must name the same command.
        unproven = [replace(each, hint=each.hint.replace(_RECORD_AND_PIN, cure)) for each in unproven]
    findings, warnings = _tolerate(unproven, facts)

    # 8. A waiver excuses steps 2 to 7, and never step 1.
    waiver, today = capability.waiver, facts.now.date()
    waived = bool(waiver and today <= waiver.until and unproven and not tampered)
    if waiver and waived:
        findings, warnings = [], [_waiver_note(waiver, today, is_needed=True), *findings, *warnings]
    elif waiver and not tampered:  # It has expired, or is not needed.
        (findings if findings else warnings).append(_waiver_note(waiver, today, is_needed=False))

    pin = None
    if evidence and evidence.record and not evidence.damage:
        pin = summarise(evidence.record.manifest, evidence.path)
    return CapabilityStatus(
        ok=not (tampered or findings),
        findings=(*tampered, *findings),
        warnings=(*warnings, *signature_notes, *notes),
        capability=name,
        title=capability.title,
        gated=bool(facts.named) or capability.required,
        pin=pin,
        cure=cure,
        waived=waived,
        products=() if waived else _products(name, facts),
        signers=trusted_signers(evidence.trust) if evidence and pin else (),
        policy=policy_terms(capability, evidence.tests if evidence else {}),
    )


def judge_commit(gated: Sequence[CapabilityStatus], facts: GateFacts) -> Judgement:
    """Judge the commit as a whole, given the answers for the gated capabilities."""
    proven = [row.capability for row in gated if not row.waived]

    # 9. The checkout is the commit.
    found = _naming("worktree_dirty", "tracked files differ from HEAD", facts.changed_files)
    findings, warnings = _tolerate(found, facts)
    warnings += _naming("untracked_files", "untracked files", facts.untracked_files)

    # 10. Something is proven.
    if not gated:
        hint = "Add a [capabilities.ID] table with a `scenario` to evidence.toml, and commit it."
        findings.append(finding("nothing_to_check", "HEAD's evidence.toml requires no capability", hint=hint))
    elif not proven:
        hint = "Record and pin evidence for at least one of them."
        findings.append(finding("nothing_to_check", "every gated capability is waived", hint=hint))

    # 11. Each file that ships was built by a passing run of an unwaived capability and, on demand, tested.
    products = [product for row in gated for product in row.products]
    built = {product.sha256 for product in products}
    for name, sha256 in facts.products.items():
        if sha256 not in built:
            message = f"no gated pin recorded a product with sha256 {sha256}"
            findings.append(finding("product_mismatch", message, name))
    if facts.require_tested:
        findings += judge_tested(products, facts.products if facts.require_tested == "named" else {})

    # 12. Only the whole policy decides a release.
    warnings += _naming("not_a_release_decision", "required capabilities were left out", _left_out(facts))
    if facts.allow_stale:
        message = "--allow-stale was given: this is not a release decision"
        warnings.append(finding("not_a_release_decision", message))
    return Judgement(findings, warnings)


def decide(facts: GateFacts) -> GateResult:
    """Decide whether the commit may be released. A closed gate is a result, never an exception.

    In `findings` and `warnings`, those of the commit come first, then those of each gated capability.
    """
    rows = [judge_capability(name, facts) for name in dict.fromkeys(facts.named or facts.config.capabilities)]
    gated, left_out = [row for row in rows if row.gated], _left_out(facts)
    findings, warnings = judge_commit(gated, facts)
    for row in gated:
        findings += prefixed(row.capability, row.findings)
        warnings += prefixed(row.capability, row.warnings)
    return GateResult(
        ok=not findings,
        findings=tuple(findings),
        warnings=tuple(warnings),
        release_decision=not (left_out or facts.allow_stale or facts.tolerated),
        commit_sha=facts.commit_sha,
        capabilities=tuple(rows),
        left_out=tuple(left_out),
    )


def judge_pin(name: str, facts: GateFacts, *, allow_failure: bool = False) -> Judgement:
    """Judge a valid bundle that is about to be pinned. Findings refuse it.

    Steps 3 and 5 always refuse. Step 4 and a newer failure do, unless `allow_failure`. Being stale or old
    only warns, as does an older failure of the same inputs and seed. A signature can be added afterwards.
    """
    capability, evidence, today = facts.config.capabilities[name], facts.evidence[name], facts.now.date()
    record, checkout = evidence.record, evidence.checkout
    assert record and checkout
    results = judge_results(capability, record, evidence.tests, today)
    passing = passing_runs(capability, record, evidence.tests, today)
    findings = [*evidence.damage, *hard_failures(capability, record, facts.config.project.default_profile)]
    findings += source_failures(record.manifest, checkout.source)
    outdated = [*staleness(record.manifest, checkout.source), *too_old(capability, record, facts.now)]
    warnings = [*outdated, *results.warnings, *judge_changes(capability, passing, None).warnings]
    warnings += pin_warnings(capability, record)
    failures = judge_failures(capability, record, checkout.failures, today)
    warnings += failures.warnings
    unproven = results.findings + failures.findings
    if capability.waiver:
        warnings.append(_waiver_note(capability.waiver, today, is_needed=bool(unproven or outdated)))
    if allow_failure:
        return Judgement(findings, unproven + warnings)
    return Judgement(findings + unproven, warnings)


def _left_out(facts: GateFacts) -> list[str]:
    required = (name for name, each in facts.config.capabilities.items() if each.required)
    return [name for name in required if facts.named and name not in facts.named]


def _waiver_note(waiver: Waiver, today: date, *, is_needed: bool) -> Finding:
    about = f"({waiver.owner}: {waiver.reason})"
    if today > waiver.until:
        return finding("waiver_expired", f"its waiver {about} ended on {waiver.until}")
    if is_needed:
        return finding("waived", f"it is not proven, and is WAIVED until {waiver.until} {about}")
    return finding("unused_exemption", f"its waiver {about} is not needed", hint="Remove the waiver.")


def _products(name: str, facts: GateFacts) -> tuple[ProductStatus, ...]:
    evidence = facts.evidence.get(name)
    if evidence is None or evidence.record is None or evidence.damage:
        return ()
    runs = passing_runs(facts.config.capabilities[name], evidence.record, evidence.tests, facts.now.date())
    return product_statuses(runs)


def _tolerate(found: Sequence[Finding], facts: GateFacts) -> Judgement:
    codes = facts.tolerated | _ALLOW_STALE if facts.allow_stale else facts.tolerated
    return accepting(Judgement(list(found), []).tolerating(codes), facts.accepted)


def _naming(code: str, text: str, names: Sequence[str]) -> list[Finding]:
    return [finding(code, f"{text}: {join_truncated(names)}")] if names else []


def _cure(name: str, capability: Capability, found: Iterable[Finding]) -> str:
    codes = {each.code for each in found}
    if not codes or not capability.scenario:
        return ""
    if codes <= {"signature_missing", "signature_untrusted"}:
        return f"evidence sign {name} --key KEY"
    return _RECORD_AND_PIN if capability.required else f"evidence check {name} --pin"
