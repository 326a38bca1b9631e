"""Whether a bundle's signatures are good enough. The cryptography has been done by then."""

from dataclasses import replace
from enum import Enum, auto

from evidence.model.findings import Finding, Judgement, finding
from evidence.model.layout import SIGNATURE_SUFFIX
from evidence.model.startup import dataclass


class Origin(Enum):
    """How a bundle came to be judged."""

    HERE = auto()
    """This checkout or this CI job recorded it."""
    BROUGHT = auto()
    """It is a pin, came with a commit, or was named by the user."""
    STORE = auto()
    TRUSTED_STORE = auto()
    """It is from a store whose writers are all trusted."""


def needs_signature(origin: Origin, *, is_demanded: bool) -> bool:
    """Tell whether a bundle counts only with a trusted signature. `is_demanded` is what the policy says.

    What was recorded here needs none, so that a fork can run `check`. Others can write to a store.
    """
    return origin is Origin.STORE or (origin is Origin.BROUGHT and is_demanded)


@dataclass(frozen=True)
class Signature:
    """One envelope beside a bundle."""

    signer: str
    """A key's fingerprint, or an identity. Where `trusted` is false, this is only the envelope's claim."""
    trusted: bool
    """Whether a trusted signer is proven to have made it."""
    fault: str | None = None
    """Why it is false: unreadable, altered, or made for another bundle."""


@dataclass(frozen=True, kw_only=True)
class TrustFacts:
    """Who signed a bundle, and whether someone had to."""

    required: bool = False
    signatures: tuple[Signature, ...] = ()
    """Its envelopes. There are none here if no signer is trusted, as nothing could be checked."""
    unreadable: tuple[Finding, ...] = ()
    """Why the file of signatures could not be read."""

    def of(self, origin: Origin) -> "TrustFacts":
        """Return these facts for a bundle of this origin, given that `required` is what the policy says."""
        return replace(self, required=needs_signature(origin, is_demanded=self.required))


def trusted_signers(facts: TrustFacts) -> tuple[str, ...]:
    """Name the trusted signers who signed this very bundle."""
    return tuple(each.signer for each in facts.signatures if each.trusted and each.fault is None)


def judge_signatures(facts: TrustFacts, path: str) -> Judgement:
    """Accept a bundle that one trusted signer signed. Where none has to, only a false signature fails it."""
    if trusted_signers(facts):
        return Judgement([], [])
    found = list(facts.unreadable)
    for number, each in enumerate(facts.signatures, 1):
        code = "signature_untrusted" if each.fault is None else "signature_invalid"
        cause = each.fault or f"it is signed by {each.signer}, which is not trusted"
        found.append(finding(code, f"envelope {number}: {cause}", path + SIGNATURE_SUFFIX))
    if facts.required:
        return Judgement(found or [finding("signature_missing", "it is not signed", path)], [])
    return Judgement(
        [fault for fault in found if fault.code == "signature_invalid"],
        [fault for fault in found if fault.code != "signature_invalid"],
    )
