"""Terminal views of validation, pins and the gate."""

from typing import TYPE_CHECKING

from evidence.model.findings import Judgement, join_truncated
from evidence.model.outcome import Outcome, ReleaseSummary
from evidence.render.terminal.record import headline, remarks
from evidence.render.terminal.screen import Screen, dim, near, verdict
from evidence.render.text import counted, counts, movement, short

if TYPE_CHECKING:
    from evidence.commands.pin import PinResult
    from evidence.rules.gate import CapabilityStatus, GateResult
    from evidence.verify.validate import ValidationResult


def _signers(screen: Screen, signers: tuple[str, ...]) -> None:
    for signer in signers:
        screen.line(dim("  Signed by "), signer)


def release_in_brief(release: ReleaseSummary) -> str:
    waived = f"; WAIVED: {join_truncated(release.waived)}" if release.waived else ""
    what = f"Release of {release.project} at {short(release.commit_sha)}, decided {release.decided_at_utc}"
    return f"{what}. Proven: {join_truncated(release.proven)}{waived}."


def validation(screen: Screen, result: "ValidationResult") -> None:
    """Print the verdict of `validate` on each bundle."""
    for bundle in result.bundles:
        word = "VALID" if bundle.ok else "REFUSED" if bundle.summary or bundle.release else "INVALID"
        pinned = dim(f"  (pin of {bundle.capability})") if bundle.capability else ""
        screen.line(verdict(word), " ", near(bundle.path), pinned)
        if bundle.summary:
            headline(screen, bundle.summary, ["  "])
        if bundle.release:
            screen.line("  ", release_in_brief(bundle.release))
        _signers(screen, bundle.signers)
        remarks(screen, bundle, bundle.path)
    if not result.bundles:
        remarks(screen, result)
    elif len(result.bundles) > 1:
        screen.line(
            f"{sum(b.ok for b in result.bundles)} of {counted(len(result.bundles), 'bundle')} accepted"
        )


def _policy(screen: Screen, terms: tuple[str, ...]) -> None:
    for term in terms:
        screen.line(dim(f"  {term}"))


def rewritten_index(screen: Screen, result: Outcome) -> None:
    screen.line("Rewrote the index. Stage it with `git add`.")
    remarks(screen, result)


def pin(screen: Screen, result: "PinResult") -> None:
    """Print what `pin` pinned, and the next step."""
    for each in result.cells or [result]:
        headline(screen, each, [verdict("PINNED"), f" {result.capability}: "])
    screen.table([(move.name, movement(move)) for move in result.metrics[:50]], indent="  ")
    _policy(screen, result.policy)
    remarks(screen, result)
    screen.next("commit the pin, then run evidence gate")
    screen.line(result.git_add)
    for each in result.cells or [result]:
        screen.variable("PINNED_BASELINE", each.path)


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


def gate(screen: Screen, result: "GateResult") -> None:
    """Print a row for each capability, and the gate's answer."""
    width = max((len(row.capability) for row in result.capabilities), default=0)
    for row in result.capabilities:
        word, known = standing(row), row.pin.path if row.pin else ""
        screen.line(
            verdict(word), " " * (9 - len(word)), row.capability.ljust(width), "  ", pin_in_brief(row)
        )
        _signers(screen, row.signers)
        if row.gated:
            _policy(screen, row.policy)
            remarks(screen, row, known)
        elif row.pin and row.findings:
            screen.line(dim("  " + ", ".join(dict.fromkeys(found.code for found in row.findings))))
        if row.cure and row.gated:
            screen.line(dim("  Cure: "), row.cure)
    findings, warnings = general(result)
    screen.findings(findings, indent="")
    screen.findings(warnings, warn=True, indent="")
    screen.line("Gate ", verdict("OPEN" if result.ok else "CLOSED"), " ", decision(result))
