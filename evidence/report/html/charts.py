"""Where the marks of the report's charts go: a capability's tests and metrics over its pins."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from evidence.model.numbers import distinct_numbers
from evidence.model.outcome import Summary
from evidence.model.startup import dataclass
from evidence.report.content import ShownCapability
from evidence.report.history import Point
from evidence.rules.terms import check_name

# The plot, within a picture of 320 by 132.
_LEFT, _RIGHT, _TOP, _BOTTOM = 12, 308, 36, 104

Bounds = Mapping[str, float | None]
"""By `min` and `max`."""


class Mark(NamedTuple):
    """One bundle's value on a chart."""

    x: float
    y: float | None
    """None where the bundle has no such value."""
    text: str
    problem: str | None
    """DAMAGED, `out of bounds`, FAIL or ERROR, if any of them."""
    point: Point


class Rule(NamedTuple):
    """A bound of the policy, drawn as a line across a chart."""

    y: float | None
    """None for one so far from the values that a scale with it would flatten them."""
    label: str


@dataclass(frozen=True)
class Chart:
    """One count or metric of a capability, over its bundles."""

    name: str
    marks: Sequence[Mark]
    bounds: Sequence[Rule]
    span: str
    """The lowest and highest value, in words."""

    @property
    def current(self) -> Mark:
        return next(mark for mark in self.marks if mark.point.role == "pin")

    @property
    def step(self) -> float:
        return round(self.marks[1].x - self.marks[0].x, 1)

    @property
    def lines(self) -> list[str]:
        """The points of each stretch of the line. It breaks at a missing value."""
        stretches = groupby(self.marks, lambda mark: mark.y is not None)
        return [" ".join(f"{mark.x},{mark.y}" for mark in marks) for known, marks in stretches if known]


def charts(row: ShownCapability) -> Iterator[Chart]:
    """Yield the charts of a capability that has two points or more: counts first, then metrics."""
    points, policy = row.history.points, row.policy
    if len(points) < 2:
        return
    summaries = [point.summary for point in points]
    if any(own and own.kind == "run" and own.total > 1 for own in summaries):
        passed = [own.passed if own and own.kind == "run" else None for own in summaries]
        yield _chart("tests passed", "", points, passed, {"min": policy.min_passed})
    if any(own and own.kind == "batch" for own in summaries):
        rates = [_percent(own) if own and own.kind == "batch" else None for own in summaries]
        yield _chart("runs passed", "%", points, rates, {"min": round(100 * policy.min_pass_rate, 10)})
    bounds: dict[str, dict[str, float]] = {}
    for check in policy.checks:
        limits = bounds.setdefault(check_name(check), {})
        if check.min is not None:
            limits["min"] = max(check.min, limits.get("min", check.min))
        if check.max is not None:
            limits["max"] = min(check.max, limits.get("max", check.max))
    units: dict[str, str] = {}
    for point in reversed(points):
        for name, (value, unit) in point.metrics.items():
            if value is not None:
                units.setdefault(name, unit)
    for name, unit in units.items():
        measured = (point.metrics.get(name) for point in points)
        values = [each.value if each and each.unit == unit else None for each in measured]
        yield _chart(name, f" {unit}".rstrip(), points, values, bounds.get(name, {}))


def _percent(batch: Summary) -> float:
    """Return a batch's pass rate. With at most 10,000 runs, two decimals never round a failure away."""
    return round(100 * batch.passed / batch.total, 2)


def _chart(
    name: str, unit: str, points: Sequence[Point], values: Sequence[float | None], bounds: Bounds
) -> Chart:
    known = [value for value in values if value is not None]
    limits = {side: limit for side, limit in bounds.items() if limit is not None}
    words = {value: text + unit for value, text in distinct_numbers([*known, *limits.values()]).items()}
    least, most = min(known), max(known)
    reach = 2 * (most - least) or math.inf
    near = [limit for limit in limits.values() if least - reach <= limit <= most + reach]
    low, high = min([least, *near]), max([most, *near])
    span = high / 2 - low / 2  # Halved, as the whole may be past the largest float.

    def height(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * ((value / 2 - low / 2) / span if span else 0.5), 1)

    def problem(point: Point, value: float | None) -> str | None:
        if point.summary is None:
            return "DAMAGED"
        if value is not None and not limits.get("min", value) <= value <= limits.get("max", value):
            return "out of bounds"
        return None if point.summary.result == "PASS" else point.summary.result

    marks = [
        Mark(
            x=round(_LEFT + (_RIGHT - _LEFT) * place / (len(points) - 1), 1),
            y=None if value is None else height(value),
            text="no value" if value is None else words[value],
            problem=problem(point, value),
            point=point,
        )
        for place, (point, value) in enumerate(zip(points, values, strict=True))
    ]
    rules = [Rule(height(it) if it in near else None, f"{side} {words[it]}") for side, it in limits.items()]
    extent = f"always {words[most]}" if least == most else f"{words[least]} to {words[most]}"
    return Chart(name, marks, rules, extent)
