"""`evidence validate` of a release file: who signed it and its pins, and whether a file may ship."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from evidence.bundle.release import ReleaseCheck
from evidence.bundle.release_statement import release_statement_fault
from evidence.bundle.signing.options import TrustOptions
from evidence.bundle.signing.verifier import Verifier, load_verifier
from evidence.model.codes import HINTS
from evidence.model.errors import UsageError
from evidence.model.findings import Finding, finding, prefixed
from evidence.model.layout import SIGNATURE_SUFFIX
from evidence.model.outcome import ReleaseSummary
from evidence.rules.release import Release, decide_release
from evidence.rules.trust import TrustFacts, judge_signatures, trusted_signers
from evidence.verify.trust import Policy, read_signatures

_NOT_BUILT = "This is not a file that was built for this release. `evidence show FILE` lists those."
_NAME_A_SIGNER = HINTS["signer_not_checked"]


class ReleaseJudgement(NamedTuple):
    """What was found about a release file's signatures and products."""

    findings: list[Finding]
    warnings: list[Finding]
    signers: tuple[str, ...]
    """The file's signers whom the caller trusts."""


def summarise_release(release: Release, path: object) -> ReleaseSummary:
    """Describe a release file in brief."""
    document, decision = release.document, release.document.decision
    return ReleaseSummary(
        path=str(path),
        project=document.project,
        commit_sha=document.commit_sha,
        decided_at_utc=document.decided_at_utc,
        proven=tuple(name for name, state in decision.capabilities.items() if state == "PROVEN"),
        waived=tuple(each.capability for each in decision.waivers),
        base_sha=document.base.commit_sha if document.base else "",
    )


def judge_release(check: ReleaseCheck, policy: Policy, products: Mapping[str, str]) -> ReleaseJudgement:
    """Judge an undamaged file's signatures, and these products' digests, by name.

    `policy` holds the signers whom the caller trusts. With none, the file's own [trust] stands in: that shows
    a missing or broken signature, and says nothing of who made the file.
    """
    release, label = check.require_valid(), check.files.label
    own = own_verifier(check)
    is_vouched = policy.verifier.trusts_anyone
    signed = file_signatures(check, policy.verifier if is_vouched else own)
    required = policy.required or release.needs_signature
    findings, warnings = judge_signatures(replace(signed, required=required), label)
    if not is_vouched:
        message = "nobody was named as trusted, so it is not known who made this file"
        warnings.append(finding("signer_not_checked", message))
        findings, warnings = (
            [
                replace(each, hint=_NAME_A_SIGNER) if each.code == "signature_untrusted" else each
                for each in side
            ]
            for side in (findings, warnings)
        )
    findings += unsigned_pins(check, [policy.verifier, own])
    shipped = decide_release(replace(release.facts, products=products), release.document.base)
    findings += [replace(each, hint=_NOT_BUILT) for each in shipped.findings]
    return ReleaseJudgement(
        findings, [*shipped.warnings, *warnings], trusted_signers(signed) if is_vouched else ()
    )


def file_signatures(check: ReleaseCheck, verifier: Verifier) -> TrustFacts:
    """Verify each envelope of an undamaged release file."""
    release, path = check.require_valid(), check.files.label + SIGNATURE_SUFFIX
    envelopes = check.files.signatures()
    found = verifier.signatures(envelopes, lambda signed: release_statement_fault(signed, release), path)
    return TrustFacts(signatures=found)


def own_verifier(check: ReleaseCheck) -> Verifier:
    """Load the signers that the file's policy trusts. Where their files are unusable, it trusts nobody."""
    try:
        verifier = load_verifier(TrustOptions(), check.require_valid().facts.config.trust, check.trust_file)
    except UsageError as error:
        if error.findings[0].code == "missing_extra":
            raise
        return Verifier()
    return verifier


def unsigned_pins(check: ReleaseCheck, verifiers: list[Verifier]) -> list[Finding]:
    """Report each gated pin that needs a signature of its own, and has none that one of these accepts.

    The signers of the file's own [trust] may count here, as the file's signature vouches for its policy.
    """
    release, pins = check.require_valid(), check.pins
    found = []
    for name in (name for name in release.document.decision.capabilities if name in pins):
        if not release.facts.evidence[name].trust.required:
            continue
        bundle, faults = pins[name], []
        for verifier in verifiers:
            signed = read_signatures(bundle.files, bundle.require_valid(), verifier)
            faults = judge_signatures(replace(signed, required=True), bundle.files.label).findings
            if not faults:
                break
        found += prefixed(name, faults)
    return found
