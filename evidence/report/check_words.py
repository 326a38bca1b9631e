"""How every view words the answer of `check`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from evidence.model.check import CapabilityCheck, CheckResult, NamedTest
from evidence.model.findings import Judgement, join_truncated
from evidence.report.text import counted, counts, short

if TYPE_CHECKING:
    from evidence.rules.gate import CapabilityStatus

_NAMED = 5


def standing(row: "CapabilityCheck | CapabilityStatus") -> str:
    """Return OK, WAIVED or BLOCKED."""
    return "WAIVED" if row.waived and row.ok else "OK" if row.ok else "BLOCKED"


def in_brief(row: CapabilityCheck) -> str:
    if (summary := row.summary) is None:
        return "-"
    state = "" if summary.evidence_state == "VERIFIED" else f" {summary.evidence_state}"
    return f"{summary.result}{state}: {counts(summary)}"


def general(result: CheckResult) -> Judgement:
    """Return the findings and warnings that belong to no capability."""
    sides = result.findings, result.warnings
    return Judgement(*([found for found in side if not found.capability] for side in sides))


def headline(result: CheckResult) -> str:
    """Answer in a few words. Only a comparison with a base, of all that is required, says "May merge"."""
    if not result.base_sha:
        return f"Check {'PASSED' if result.ok else 'FAILED'}"
    if not result.ok or result.left_out:
        return "Checked in part" if result.ok else "May not merge"
    return "May merge" if result.judged == "commit" else "May merge once committed"


def cautions(result: CheckResult) -> Iterator[str]:
    """Yield what a reader must know besides the answer, in sentences."""
    if result.left_out:
        yield f"It left out: {join_truncated(result.left_out)}."
    if accepted := sum(found.accepted for found in result.warnings):
        yield f"{counted(accepted, 'finding')} {'was' if accepted == 1 else 'were'} accepted."


def changes_in_words(result: CheckResult) -> Iterator[tuple[str, str]]:
    """Yield the summary of a change, each line as a label and its text."""
    if (changes := result.changes) is None or result.interrupted:
        return
    groups = {"added": changes.added, "removed": changes.removed, "newly skipped": changes.skipped}
    if any(groups.values()) or not changes.not_compared:
        yield "Tests", ", ".join(f"{len(distinct(tests))} {word}" for word, tests in groups.items())
    if changes.test_files:
        names = (
            each.path + ("" if each.how == "edited" else f" ({each.how})") for each in changes.test_files
        )
        yield "Test files", join_truncated(names, _NAMED)
    for old in changes.old_tests:
        numbers = {"pass": old.passed, "failing": len(old.failing)}
        text = ", ".join(f"{number} {word}" for word, number in numbers.items() if number or word == "pass")
        if old.unusable:
            text += (
                f"; cannot run: {join_truncated((each.name or 'the rest' for each in old.unusable), _NAMED)}"
            )
        yield "Old tests on the new code", f"{old.capability}: {text}"
    for proof in changes.proof:
        kinds = {
            "Fail without the change": proof.fail_without,
            "Do not load without it": proof.do_not_load,
            "New, and pass without it": proof.pass_anyway,
        }
        yield from (
            (label, join_truncated(distinct(tests), _NAMED)) for label, tests in kinds.items() if tests
        )
    yield from (("Not compared", note) for note in changes.not_compared)


def distinct(tests: Iterable[NamedTest]) -> list[str]:
    """Name tests, each once however many capabilities share its scenario."""
    repeats: Counter[tuple[str, ...]] = Counter()
    names = {}
    for test in tests:
        repeats[key := (test.capability, test.name, test.file)] += 1
        names[test.name, test.file, repeats[key]] = test.name
    return list(names.values())


def lines_in_words(row: CapabilityCheck) -> Iterator[str]:
    """Yield a capability's metrics of the change."""
    if row.lines and (coverage := row.lines.coverage):
        if coverage.percent is None:
            yield "coverage.changed: the change touches no measured line"
        else:
            percent = 1000 * coverage.covered // coverage.measured / 10  # So that 100% means every line.
            share = f"{coverage.covered} of {coverage.measured}"
            yield f"coverage.changed: {percent:g}%, {share} changed lines ran"
    if row.lines and row.lines.new_findings is not None:
        yield f"findings.new: {len(row.lines.new_findings)}"


def decision(result: CheckResult) -> str:
    """Word the commit and the tally, which follow `Check PASSED` or `Check FAILED`."""
    rows = result.capabilities
    against = f" against {short(result.base_sha)}" if result.base_sha else ""
    numbers = {action: sum(row.action == action for row in rows) for action in ("recorded", "reused")}
    numbers["WAIVED"] = sum(row.waived for row in rows)
    what = short(result.commit_sha)
    if result.judged == "commit":
        numbers["UNVERIFIED"] = sum(bool(row.summary and row.summary.reasons) for row in rows)
    else:
        what = "the files on disk" if result.judged == "worktree" else "the staged files"
    how = ", ".join(f"{number} {word}" for word, number in numbers.items() if number) or "nothing ran"
    met = sum(standing(row) == "OK" for row in rows)
    return f"for {what}{against}: {met} of {len(rows)} capabilities met ({how})."
