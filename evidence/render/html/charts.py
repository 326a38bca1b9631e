"""Where the marks of the report's small charts go: pass rate and metrics across a capability's pins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from evidence.commands.report.gather import PastPin, ShownCapability
from evidence.render.text import counts, number, percent, short

METRICS_CHARTED = 7
# The plot, within a picture of 240 by 64.
_LEFT, _RIGHT, _TOP, _BOTTOM = 8, 232, 8, 56


class Mark(NamedTuple):
    x: float
    y: float | None
    """None where the pin has no such value."""
    label: str
    is_good: bool
    is_pinned: bool


@dataclass(frozen=True)
class Chart:
    name: str
    now: str
    """The value of today's pin."""
    low: str
    high: str
    marks: tuple[Mark, ...]

    @property
    def lines(self) -> list[str]:
        """A line breaks at a missing value, and does not pretend to know it."""
        stretches = groupby(self.marks, lambda mark: mark.y is not None)
        return [" ".join(f"{mark.x},{mark.y}" for mark in marks) for known, marks in stretches if known]


def _pass_rate(pin: PastPin) -> float | None:
    """Skipped tests are no part of it, and a run that is ERROR gave no usable answer."""
    if (own := pin.summary) is None or (own.kind == "run" and own.result == "ERROR"):
        return None
    return own.passed / (own.passed + own.failed) if own.passed else 0.0


def _label(pin: PastPin, value: str) -> str:
    if (own := pin.summary) is None:
        return f"{pin.run_id}: DAMAGED"
    return f"{own.timestamp_utc[:10]} at {short(own.commit_sha)}: {value} ({own.result}, {counts(own)})"


def _chart(
    name: str,
    row: ShownCapability,
    values: Sequence[float | None],
    words: Callable[[float], str],
    scale: Sequence[float] = (),
) -> Chart:
    known = [value for value in values if value is not None] + list(scale)
    low, high = min(known, default=0), max(known, default=0)
    span = high / 2 - low / 2  # Halved, as the whole may be past the largest float.
    marks, now = [], ""
    for place, (pin, value) in enumerate(zip(row.history, values, strict=True)):
        x = round(_LEFT + (_RIGHT - _LEFT) * place / (len(values) - 1), 1)
        y, text = None, "no value"
        if value is not None:
            height = (value / 2 - low / 2) / span if span else 0.5
            y, text = round(_BOTTOM - (_BOTTOM - _TOP) * height, 1), words(value)
        if is_pinned := row.pin is not None and pin.run_id == row.pin.run_id:
            now = text
        is_good = pin.summary is not None and pin.summary.result == "PASS"
        marks.append(Mark(x, y, _label(pin, text), is_good, is_pinned))
    return Chart(name, now, words(low), words(high), tuple(marks))


def metric_units(row: ShownCapability) -> dict[str, str]:
    """Each metric's newest unit. Those that the capability checks come first."""
    units = {
        name: unit for pin in row.history for name, (value, unit) in pin.metrics.items() if value is not None
    }
    checked = {name for check in row.registered.checks for name in (check.metric, check.over)}
    return {name: units[name] for name in sorted(units, key=lambda name: name not in checked)}


def _metric_chart(row: ShownCapability, name: str, unit: str) -> Chart:
    measured = (pin.metrics.get(name, (None, unit)) for pin in row.history)
    values = [value if own_unit == unit else None for value, own_unit in measured]
    return _chart(name, row, values, lambda value: f"{number(value)} {unit}".rstrip())


def charts(row: ShownCapability) -> list[Chart]:
    """For a capability with two pins or more."""
    rates = _chart("pass rate", row, [_pass_rate(pin) for pin in row.history], percent, scale=(0.9, 1.0))
    return [rates, *(_metric_chart(row, *item) for item in list(metric_units(row).items())[:METRICS_CHARTED])]
