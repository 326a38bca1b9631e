"""Terminal views of `check`: its progress, and its answer."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from evidence.cli.views.record import failures
from evidence.cli.views.screen import Screen, bold, can_redraw, dim, live_console, verdict
from evidence.report.check_words import (
    changes_in_words,
    decision,
    general,
    in_brief,
    lines_in_words,
    standing,
)
from evidence.report.text import counts, visible

if TYPE_CHECKING:
    from rich.table import Table

    from evidence.model.check import CapabilityCheck, CheckResult, Event, Progress

_FAILURES_SHOWN = 10
_LINES_SHOWN = 30


def _label(event: "Event") -> str:
    return event.capability + (f" ({event.purpose})" if event.purpose else "")


def _outcome(event: "Event") -> str:
    summary = event.summary
    return f"{summary.result} {summary.evidence_state}: {counts(summary)}" if summary else event.why


@contextmanager
def progress(stream: TextIO) -> Iterator["Progress"]:
    """Show a live row for each capability on a terminal, and elsewhere a line as each run starts and ends."""

    def line(event: "Event") -> None:
        if event.state in ("running", "recorded"):
            with suppress(OSError):  # Nobody is watching any more; the check goes on.
                Screen(stream).line(f"{event.state} {_label(event)}: {_outcome(event)}")

    with ExitStack() as stack:
        yield (_LiveRows(stream, stack).update if can_redraw(stream) else line)


class _LiveRows:
    """Draws a row for each capability, from the first run on: a check that reuses all never loads rich."""

    def __init__(self, stream: TextIO, stack: ExitStack) -> None:
        self._stream, self._stack = stream, stack
        self._rows: dict[str, tuple[Event, float]] = {}
        self._is_drawing = False

    def update(self, event: "Event") -> None:
        self._rows = self._rows | {_label(event): (event, time.monotonic())}  # Another thread draws them.
        if event.state == "running" and not self._is_drawing:
            from rich.live import Live

            self._is_drawing = True
            console = live_console(self._stream)
            live = Live(console=console, get_renderable=self._table, transient=True, redirect_stdout=False)
            self._stack.enter_context(live).refresh()

    def _table(self) -> "Table":
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 2))
        # What is running comes first, as a long list is cut off at the window's height.
        for label, (event, since) in sorted(self._rows.items(), key=lambda row: row[1][0].state != "running"):
            state, style = str(event.state), "dim"
            if event.state == "running":
                state, style = f"running {time.monotonic() - since:.0f} s", "bold"
            elif event.summary:
                style = "green" if event.summary.result == "PASS" else "red"
            detail = Text(visible(_outcome(event)), no_wrap=True, overflow="ellipsis")
            table.add_row(Text(label), Text(state, style), detail)
        return table


def check(screen: Screen, result: "CheckResult") -> None:
    """Print the summary of the change, a row for each capability, what is wrong with each, and the answer."""
    rows = result.capabilities
    if summary := list(changes_in_words(result)):
        for label, text in summary:
            screen.line(bold(f"{label}: "), text)
        screen.line()
    screen.table(
        [(verdict(standing(row)), row.capability, row.action, in_brief(row), dim(row.why)) for row in rows]
    )
    detailed = [row for row in rows if row.findings or row.warnings or any(lines_in_words(row))]
    for row in detailed:
        screen.line()
        screen.line(bold(row.capability))
        _details(screen, row)
    if detailed or any(general(result)):
        screen.line()
    screen.remarks(general(result), indent="")
    if result.accept_command:
        screen.line(dim("If this is meant, a reviewer accepts it with: "), result.accept_command)
    screen.line("Check ", verdict("PASSED" if result.ok else "FAILED"), " ", decision(result))
    if result.git_add:
        screen.line(verdict("PINNED"), " ", ", ".join(row.capability for row in rows if row.pin_path))
        screen.next("evidence release --output FILE, or commit the pins to keep them")
        screen.line(result.git_add)


def _details(screen: Screen, row: "CapabilityCheck") -> None:
    is_run = row.summary is not None and row.summary.kind == "run"
    total = row.summary.failed if row.summary and is_run else len(row.failing_tests)
    failures(screen, row.failing_tests[:_FAILURES_SHOWN], total)
    for line in row.log_tail:
        screen.line(dim("  | "), line)
    _changed_lines(screen, row)
    old = [found for found in row.findings if found.code == "old_test_fails"]
    screen.findings(old[:_FAILURES_SHOWN], known=row.path)
    screen.left_out(len(old) - _FAILURES_SHOWN)
    screen.findings((found for found in row.findings if found.code != "old_test_fails"), known=row.path)
    screen.findings(row.warnings, warn=True, known=row.path)
    if row.cure:
        screen.line(dim("  Next: "), row.cure)


def _changed_lines(screen: Screen, row: "CapabilityCheck") -> None:
    """Print a capability's metrics of the change, with the uncovered lines and the new findings."""
    if row.lines is None:
        return
    for headline in lines_in_words(row):
        screen.line("  ", headline)
    coverage = row.lines.coverage
    rows = [("not run", f"{file}:{spans}") for file, spans in (coverage.by_file() if coverage else ())]
    rows += [
        (f"new {found.level}", " ".join(f"{found.place} {found.rule} {found.message}".split()))
        for found in row.lines.new_findings or ()
    ]
    for kind, what in rows[:_LINES_SHOWN]:
        screen.line("    ", dim(kind), "  ", what)
    screen.left_out(len(rows) - _LINES_SHOWN, "    ")
