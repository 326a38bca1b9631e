"""Lines on a terminal or a pipe. All text goes through `visible`; only our own words get colour."""

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TextIO

from evidence.model.findings import Finding, Judgement
from evidence.report.text import visible

if TYPE_CHECKING:
    from rich.console import Console

    from evidence.model.outcome import Outcome

_GREEN, _RED, _YELLOW, _DIM, _BOLD = "1;32", "1;31", "1;33", "2", "1"
_VERDICTS = {
    **dict.fromkeys(("PASS", "PASSED", "VERIFIED", "OPEN", "VALID", "OK", "SAME", "PINNED"), _GREEN),
    **dict.fromkeys(("FAIL", "FAILED", "ERROR", "CLOSED", "BLOCKED"), _RED),
    **dict.fromkeys(("INVALID", "REFUSED", "DAMAGED", "DIFFERS"), _RED),
    **dict.fromkeys(("UNVERIFIED", "UNDECIDED", "STALE", "WAIVED"), _YELLOW),
}
_FINDINGS_SHOWN = 200


class Styled(str):
    """Text with a colour code."""

    code = ""


def styled(text: str, code: str) -> Styled:
    made = Styled(text)
    made.code = code
    return made


def verdict(word: str) -> Styled:
    return styled(word, _VERDICTS.get(word, _DIM))


def dim(text: str) -> Styled:
    return styled(text, _DIM)


def bold(text: str) -> Styled:
    return styled(text, _BOLD)


def can_redraw(stream: TextIO) -> bool:
    """Whether the stream is a terminal that can show live progress."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: TextIO) -> bool:
    return can_redraw(stream) and not os.environ.get("NO_COLOR")


def live_console(stream: TextIO) -> "Console":
    """Return a console for live progress. rich is loaded only now, as it is slow to import."""
    from rich.console import Console

    return Console(file=stream, color_system="auto" if wants_colour(stream) else None)


def near(path: str) -> str:
    """Return a path relative to the current folder, where it is below it."""
    return path.removeprefix(os.getcwd() + os.sep)


class Screen:
    """Prints lines and tables to a stream, with control codes spelled out."""

    def __init__(self, stream: TextIO, indent: str = "") -> None:
        self._stream, self._indent = stream, indent
        self._colour = wants_colour(stream)

    def _paint(self, part: object) -> str:
        text = visible(part)
        return f"\x1b[{part.code}m{text}\x1b[0m" if self._colour and isinstance(part, Styled) else text

    def line(self, *parts: object) -> None:
        print((self._indent + "".join(map(self._paint, parts))).rstrip(" "), file=self._stream, flush=True)

    def table(self, rows: Sequence[Sequence[str]], header: Sequence[str] = (), indent: str = "") -> None:
        rows = [[dim(name) for name in header], *rows] if header and rows else rows
        widths = [max(len(visible(cell)) for cell in column) for column in zip(*rows, strict=True)]
        for row in rows:
            gaps = [
                " " * (min(width, 60) - len(visible(cell))) + "  "
                for cell, width in zip(row, widths, strict=True)
            ]
            self.line(indent, *(part for pair in zip(row, gaps, strict=True) for part in pair))

    def names(self, title: str, names: Sequence[str], most: int = 20) -> None:
        if names:
            self.line(bold(f"{title} ({len(names)})"))
        for name in names[:most]:
            self.line("  ", name)
        self.left_out(len(names) - most)

    def findings(
        self, findings: Iterable[Finding], *, warn: bool = False, indent: str = "  ", known: str = ""
    ) -> None:
        """Print findings with their hints.

        `known` is a path that the reader has just seen. Similar findings in a row share one hint.
        """
        listed = list(findings)
        for found, following in zip(listed[:_FINDINGS_SHOWN], [*listed[1:], None], strict=False):
            kind = "accepted" if found.accepted else "warning"
            label = styled(f"{kind} {found.code}", _YELLOW) if warn else styled(found.code, _RED)
            place = "" if found.path == known else near(found.path.removeprefix(known + "/" if known else ""))
            self.line(indent, label, ": ", f"{place}: " if place else "", found.message)
            if not found.accepted and (following is None or following.hint != found.hint):
                self.line(indent, dim(f"  {found.hint}"))
        self.left_out(len(listed) - _FINDINGS_SHOWN, indent)

    def remarks(self, result: "Outcome | Judgement", known: str = "", indent: str = "  ") -> None:
        """Print a result's findings, and then its warnings."""
        self.findings(result.findings, indent=indent, known=known)
        self.findings(result.warnings, warn=True, indent=indent, known=known)

    def left_out(self, count: int, indent: str = "  ") -> None:
        """Say how many items of a list were not printed, if any were."""
        if count > 0:
            self.line(indent, dim(f"and {count} more; --json lists them all"))

    def next(self, command: str) -> None:
        self.line(dim("Next: "), command)

    def variable(self, name: str, path: str) -> None:
        """Print a `NAME=path` line for scripts. It has no colour, and a pipe gets the path's own bytes."""
        if self._stream.isatty() or "\n" in path:
            self.line(f"{name}={path}")
        else:
            self._stream.buffer.write(os.fsencode(f"{self._indent}{name}={path}\n"))
            self._stream.buffer.flush()
