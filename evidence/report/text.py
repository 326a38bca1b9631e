"""Wording that every view shares, and the rule that users' text stays text."""

from typing import TYPE_CHECKING

from evidence.model.numbers import distinct_numbers
from evidence.model.startup import lazy_regex

if TYPE_CHECKING:
    from evidence.model.outcome import Summary
    from evidence.rules.changes import MetricMove

# Every control byte but tab and line ends, and ESC unless it only sets a colour; C1 controls in UTF-8.
_STEERING = lazy_regex(rb"\x1b(?!\[[0-9;]*m)|[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f]|\xc2[\x80-\x9f]")
# `isprintable` refuses these, but French, Japanese, Persian and emoji are written with them.
_SPACES_AND_JOINERS = "\u00a0\u2009\u202f\u3000\u200c\u200d"
_COLOUR = lazy_regex(rb"\x1b\[[0-9;]*m")


def visible(text: object) -> str:
    """Return text as one line, with control codes and direction marks spelled out."""
    line = str(text)
    if line.isprintable():
        return line
    return "".join(
        char if char.isprintable() or char in _SPACES_AND_JOINERS else char.encode("unicode_escape").decode()
        for char in line
    )


def harmless(output: bytes, *, colour: bool) -> bytes:
    """Spell out the control codes in a program's output, so that it cannot move the cursor or set the title.

    Colour codes are kept with `colour`, and dropped without.
    """
    shown = _STEERING.sub(lambda found: b"\\x%02x" % found[0][-1], output)
    return shown if colour else _COLOUR.sub(b"", shown)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "es" if noun.endswith("ch") else "s")


def counts(summary: "Summary") -> str:
    if summary.kind == "batch":
        return f"{summary.passed} of {counted(summary.total, 'run')} passed"
    return f"{summary.passed} passed, {summary.failed} failed, {summary.skipped} skipped"


def short(commit: str) -> str:
    return commit[:12] or "no commit"


def numbers(*values: float | None) -> list[str]:
    """Write values briefly, yet so that two which differ never look alike. A missing one is `-`."""
    texts = distinct_numbers(value for value in values if value is not None)
    return ["-" if value is None else texts[value] for value in values]


def movement(move: "MetricMove") -> str:
    """Word a metric's change, as in `0.12 -> 0.3 s (2.5x, +150.0%)`."""
    before, after = numbers(move.before, move.after)
    values = after if move.before is None else f"{before} -> {after}"
    change = f" ({move.ratio:.3g}x, {move.ratio - 1:+.1%})" if move.ratio is not None else ""
    return f"{values} {move.unit}".rstrip() + change


def percent(rate: float) -> str:
    """Word a share as a percentage, so that one failure in a million is not 100%."""
    return f"{rate if rate > 1 - 1e-12 else min(rate, 0.999):.1%}"


def pass_rate(rate: float, interval: tuple[float, float]) -> str:
    return f"pass rate {percent(rate)} (95% Wilson interval {percent(interval[0])} to {percent(interval[1])})"
