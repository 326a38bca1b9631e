"""How every view words the answer of the gate."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evidence.model.findings import Judgement, join_truncated
from evidence.report.text import counts, short

if TYPE_CHECKING:
    from evidence.model.outcome import ReleaseSummary
    from evidence.rules.gate import CapabilityStatus, GateResult
    from evidence.rules.products import ProductStatus


def release_in_brief(release: "ReleaseSummary") -> str:
    waived = f"; WAIVED: {join_truncated(release.waived)}" if release.waived else ""
    what = f"Release of {release.project} at {short(release.commit_sha)}, decided {release.decided_at_utc}"
    return f"{what}. Proven: {join_truncated(release.proven)}{waived}."


def product_standing(product: "ProductStatus") -> str:
    return "tested" if product.tested else "built, not tested"


def products_in_brief(products: Sequence["ProductStatus"]) -> list[str]:
    """Word the tested products in one line, and the others in another."""
    names: dict[str, dict[str, None]] = {}
    for product in products:
        names.setdefault(product_standing(product), {})[product.name] = None
    return [f"{join_truncated(listed)}: {words}" for words, listed in names.items()]


def standing(row: "CapabilityStatus") -> str:
    """Return OK, STALE, WAIVED, BLOCKED or `optional`."""
    if not row.ok:
        return "BLOCKED" if row.gated else "optional"
    if row.waived:
        return "WAIVED"
    return "STALE" if any(found.code == "stale" for found in row.warnings) else "OK"


def pin_in_brief(row: "CapabilityStatus") -> str:
    if (pinned := row.pin) is None:
        is_absent = any(found.code == "not_pinned" for found in (*row.findings, *row.warnings))
        return "no pin" if is_absent else "damaged pin"
    return f"{pinned.result} {pinned.evidence_state} at {short(pinned.commit_sha)}: {counts(pinned)}"


def decision(result: "GateResult") -> str:
    """Word the commit and the tally, which follow `Gate OPEN` or `Gate CLOSED`."""
    gated = [row for row in result.capabilities if row.gated]
    proven = sum(standing(row) == "OK" for row in gated)
    waived = f", {count} WAIVED" if (count := sum(row.waived for row in gated)) else ""
    cause = f"left out: {join_truncated(result.left_out)}" if result.left_out else "--allow-stale"
    caution = "" if result.release_decision else f" This is not a release decision ({cause})."
    tally = f"{proven} of {len(gated)} gated capabilities proven{waived}"
    return f"for {short(result.commit_sha)}: {tally}.{caution}"


def general(result: "GateResult") -> Judgement:
    """Return the findings and warnings that belong to no capability. They come first in each list."""
    gated = [row for row in result.capabilities if row.gated]
    findings = result.findings[: len(result.findings) - sum(len(row.findings) for row in gated)]
    warnings = result.warnings[: len(result.warnings) - sum(len(row.warnings) for row in gated)]
    return Judgement(list(findings), [found for found in warnings if found.code != "not_a_release_decision"])
