"""What differs between two records: tests, metrics and plain values."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from evidence.model.bundles import Record
from evidence.model.rows import CaseRow
from evidence.model.startup import dataclass
from evidence.rules.units import converted

_SEVERITY = {"skipped": 0, "passed": 1, "failed": 2}


@dataclass(frozen=True)
class Change:
    """A value before and after. None is a value that was absent."""

    name: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class MetricMove:
    """A metric before and after. None is a value that is absent or not finite."""

    name: str
    unit: str
    before: float | None
    after: float | None
    ratio: float | None


@dataclass(frozen=True)
class CaseChanges:
    """The tests whose status changed, by name, and how many stayed the same."""

    added: tuple[str, ...]
    removed: tuple[str, ...]
    broken: tuple[str, ...]
    fixed: tuple[str, ...]
    skipped: tuple[str, ...]
    unskipped: tuple[str, ...]
    same: int


class MetricValue(NamedTuple):
    """A metric of a run, or its median over a batch."""

    value: float | None
    """None if it is not finite."""
    unit: str


def changes(before: Mapping[str, object], after: Mapping[str, object]) -> tuple[Change, ...]:
    """Return each value that was added, removed or changed, as text."""

    def text(values: Mapping[str, object], name: str) -> str | None:
        return str(values[name]) if name in values else None

    every = (Change(name, text(before, name), text(after, name)) for name in {**before, **after})
    return tuple(change for change in every if change.before != change.after)


def statuses(runs: Iterable[Iterable[CaseRow]], *, with_step: bool) -> dict[str, str]:
    """Return each test's worst status over some runs.

    Tests of one name in a run are numbered, never merged.
    """
    worst: dict[str, str] = {}
    for cases in runs:
        seen: Counter[str] = Counter()
        for case in cases:
            name = f"{case.step}: {case.label}" if with_step else case.label
            seen[name] += 1
            name += f" (#{seen[name]})" if seen[name] > 1 else ""
            worst[name] = max(case.status, worst.get(name, case.status), key=_SEVERITY.__getitem__)
    return worst


def case_changes(before: Mapping[str, str], after: Mapping[str, str]) -> CaseChanges:
    """Compare two sets of statuses, each by test name."""

    def kind(old: str, new: str) -> str:
        if new == "passed":
            return "fixed" if old == "failed" else "unskipped"
        return "broken" if new == "failed" else "skipped"

    moved: defaultdict[str, list[str]] = defaultdict(list)
    for name, status in after.items():
        if before.get(name, status) != status:
            moved[kind(before[name], status)].append(name)
    return CaseChanges(
        added=tuple(name for name in after if name not in before),
        removed=tuple(name for name in before if name not in after),
        same=sum(before.get(name) == status for name, status in after.items()),
        **{key: tuple(moved[key]) for key in ("broken", "fixed", "skipped", "unskipped")},
    )


def metric_values(record: Record) -> dict[str, MetricValue]:
    """Return each metric's value and unit; for a batch, the median over its runs."""
    values: defaultdict[str, list[float]] = defaultdict(list)
    units = {}
    for run in record.runs:
        namesakes = Counter(metric.name for metric in run.metrics)
        for metric in run.metrics:
            name = metric.name if namesakes[metric.name] == 1 else f"{metric.step}:{metric.name}"
            values[name].append(metric.value)
            units[name] = metric.unit
    return {
        name: MetricValue(statistics.median(each) if all(map(math.isfinite, each)) else None, units[name])
        for name, each in values.items()
    }


def metric_moves(before: Record | None, after: Record) -> tuple[MetricMove, ...]:
    """Pair each metric with its earlier value. There is no ratio of unlike units."""
    old, new = metric_values(before) if before else {}, metric_values(after)
    moves = []
    for name, (_, unit) in (old | new).items():
        (was, old_unit), (now, _) = old.get(name, (None, unit)), new.get(name, (None, unit))
        scale = converted(1, unit, old_unit)
        ratio = now * float(scale) / was if was and now is not None and scale else math.inf
        units = unit if old_unit == unit else f"{old_unit} -> {unit}"
        moves.append(MetricMove(name, units, was, now, ratio if math.isfinite(ratio) else None))
    return tuple(moves)
