"""`evidence show` of a release file."""

from evidence.bundle.release import ReleaseCheck
from evidence.bundle.release_statement import named_products
from evidence.bundle.signatures import envelope_lines
from evidence.model.outcome import ReleaseSummary
from evidence.model.startup import dataclass
from evidence.rules.gate import GateResult
from evidence.rules.other_runs import KnownFailure
from evidence.rules.release_document import Exemption
from evidence.verify.release import summarise_release


@dataclass(frozen=True, kw_only=True)
class ShownRelease(ReleaseSummary, GateResult):
    """A release file in detail. Its decision was derived again, and no signature was verified."""

    kind: str = "release"
    waivers: tuple[Exemption, ...]
    quarantines: tuple[Exemption, ...]
    known_failures: tuple[KnownFailure, ...]
    products: dict[str, str]
    signatures: int
    """How many envelopes the file holds."""


def show_release(check: ReleaseCheck, path: object) -> ShownRelease:
    """Describe a release file. Raises a Refusal for a damaged one."""
    release = check.require_valid()
    failures = {each.run_id: each for pin in release.document.pins.values() for each in pin.failures}
    return ShownRelease(
        **vars(summarise_release(release, path)) | vars(release.gate),
        waivers=release.document.decision.waivers,
        quarantines=release.document.decision.quarantines,
        known_failures=tuple(failures.values()),
        products=named_products(release),
        signatures=len(envelope_lines(check.files.signatures())),
    )
