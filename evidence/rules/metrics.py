"""A capability's `checks`: fixed bounds on a metric, and bounds on its change from the base."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from evidence.model.bundles import Run
from evidence.model.config import CHANGE_METRICS, Capability, MetricCheck
from evidence.model.findings import Finding, Judgement, Subject, finding, join_truncated
from evidence.model.numbers import distinct_numbers
from evidence.model.rows import MetricRow
from evidence.model.startup import dataclass
from evidence.rules.provenance import is_of_known_tree
from evidence.rules.units import PER, converted


@dataclass(frozen=True)
class Quantity:
    """A value that a check bounds, with what is needed to compare it with another run's."""

    value: float
    unit: str | None = None
    """The value's unit, or None if it is not known."""
    full_name: str = ""
    """A benchmark's name with its package or file. Other metrics have none."""
    uncovered: float | None = None
    """For a coverage metric, how many lines or branches did not run."""


BaseValues = Mapping[str, tuple[Quantity, ...] | float]
"""The base's values for each relative check, by its label.

A metric that the base does not have has none. One that could not be measured there is left out. A bare
number is what a release file of 1.x holds.
"""


def _of_base(value: tuple[Quantity, ...] | float) -> tuple[Quantity, ...]:
    return value if isinstance(value, tuple) else (Quantity(value),)


def bare_values(base: BaseValues) -> dict[str, float]:
    """Return the base's values as the key `base_metrics` of a release file holds them."""
    return {name: each.value for name, value in base.items() for each in _of_base(value)[:1]}


class _MissingMetric(ValueError):
    """The run has no metric of that name."""


def label(check: MetricCheck, full_name: str = "") -> str:
    """Name what a check bounds, in messages and in release files."""
    return f"`{full_name or check.metric}`" + ("" if check.over is None else f" over `{check.over}`")


def _named(name: str, metrics: Sequence[MetricRow]) -> list[MetricRow]:
    """Return the metric of this name, or else all the benchmarks that share it as their short name."""

    def is_benchmark(row: MetricRow) -> bool:
        endings = (f"::{name}", "::" + name.removeprefix(f"{row.step}:"))
        return bool(row.full_name) and f"::{row.full_name}".endswith(endings)

    named = [row for row in metrics if name in (row.name, f"{row.step}:{row.name}")]
    if not (named := named or list(filter(is_benchmark, metrics))):
        recorded = join_truncated(metric.name for metric in metrics) or "none"
        raise _MissingMetric(f"metric `{name}` is missing (recorded: {recorded})")
    if len(named) > len({row.name for row in named}) or len({row.step for row in named}) > 1:
        raise ValueError(f"several steps record metric `{name}`; write it as `{named[0].step}:{name}`")
    for row in named:
        if not math.isfinite(row.value):
            raise ValueError(f"metric `{name}` is {row.value}")
    return named


def _quantities(check: MetricCheck, run: Run) -> list[Quantity]:
    """Return the values that a check bounds. Raises ValueError, with the reason, if there is none."""
    rows = _named(check.metric, run.metrics)
    if check.over is None:
        return [
            Quantity(row.value, row.unit, row.full_name or "", int(row.uncovered) if row.uncovered else None)
            for row in rows
        ]
    divisor, *others = _named(check.over, run.metrics)
    if others:
        raise ValueError(f"several benchmarks are named `{check.over}`; write it as `{divisor.name}`")
    return [_ratio(check, row, divisor) for row in rows]


def _ratio(check: MetricCheck, row: MetricRow, divisor: MetricRow) -> Quantity:
    value, unit = row.value, f"{row.unit}{PER}{divisor.unit}"
    # A bundle without the column `full_name` keeps the verdict that its bare numbers gave.
    is_converted = row.full_name is not None or row.unit == divisor.unit
    if is_converted and (alike := converted(row.value, row.unit, divisor.unit)) is not None:
        value, unit = _as_float(alike), ""
    # Tools write -1 for "no value", and any maximum would then hold.
    if divisor.value <= 0 or math.isinf(value / divisor.value):
        raise ValueError(f"`{check.metric}` cannot be divided by `{check.over}`, which is {divisor.value:g}")
    return Quantity(value / divisor.value, unit, row.full_name or "")


def _as_float(value: Fraction) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def checked_value(check: MetricCheck, run: Run) -> float:
    """Return the value that a check bounds: of several, the worst. Raises ValueError if there is none."""
    worst = min if check.max is None and check.max_increase is None else max
    return worst(each.value for each in _quantities(check, run))


def bounds_any(capability: Capability, metrics: Collection[str]) -> bool:
    """Tell whether a check names one of these metrics, of any step."""
    names = (name for check in capability.checks for name in (check.metric, check.over or ""))
    return any(name.rpartition(":")[2] in metrics for name in names)


def change_metrics(check: MetricCheck, run: Run) -> list[str]:
    """Name a check's metrics that only a comparison with a base gives. One that a step records is none."""
    return [
        name
        for name in filter(None, (check.metric, check.over))
        if name.rpartition(":")[2] in CHANGE_METRICS
        and not any(name in (row.name, f"{row.step}:{row.name}") for row in run.metrics)
    ]


def out_of_bounds(capability: Capability, run: Run) -> Iterator[Finding]:
    """Yield a finding for each check whose metric is missing, or outside `min` and `max`.

    `coverage.changed` and `findings.new` are not judged here, as no run holds their values.
    """
    for check in capability.checks:
        if not (names := change_metrics(check, run)):
            yield from missed_bounds(check, run)
        elif check.is_relative:
            message = f"`{names[0]}` measures a change, so the base has no value to compare it with"
            yield finding("metric_out_of_bounds", message, hint="Bound it with `min` or `max`.")


def missed_bounds(check: MetricCheck, run: Run) -> Iterator[Finding]:
    """Yield a finding if the check's metric is missing, and for each value outside `min` and `max`."""
    try:
        quantities = _quantities(check, run)
    except ValueError as error:
        yield finding("metric_out_of_bounds", str(error))
        return
    for each in quantities:
        text = distinct_numbers(value for value in (each.value, check.min, check.max) if value is not None)
        actual = f"{label(check, each.full_name if quantities[1:] else '')} is {text[each.value]}"
        if check.max is not None and each.value > check.max:
            yield finding("metric_out_of_bounds", f"{actual}, above the maximum {text[check.max]}")
        elif check.min is not None and each.value < check.min:
            yield finding("metric_out_of_bounds", f"{actual}, below the minimum {text[check.min]}")


def compared_values(capability: Capability, runs: Sequence[Run]) -> dict[str, tuple[Quantity, ...]]:
    """Return each relative check's medians over these runs. One that a run lacks is left out."""
    values = {}
    for check in capability.checks if runs else ():
        with suppress(ValueError):
            if check.is_relative:
                samples = defaultdict(list)
                for each in (each for run in runs for each in _quantities(check, run)):
                    samples[each.full_name].append(each)
                values[label(check)] = tuple(map(_median, samples.values()))
    return values


def _median(samples: Sequence[Quantity]) -> Quantity:
    """Return the median, in the first sample's unit. Raises ValueError if their units are unlike."""

    def middle(values: Sequence[float]) -> float:
        values = sorted(values)
        return values[len(values) // 2] / 2 + values[~(len(values) // 2)] / 2

    first = samples[0]
    values = [converted(each.value, each.unit or "", first.unit or "") for each in samples]
    value = middle([math.nan] if None in values else [_as_float(each or Fraction()) for each in values])
    if not math.isfinite(value):
        raise ValueError("the runs measure in unlike units")
    uncovered = [each.uncovered for each in samples if each.uncovered is not None]
    return replace(first, value=value, uncovered=middle(uncovered) if uncovered else None)


def base_values(capability: Capability, runs: Sequence[Run]) -> BaseValues:
    """Return `compared_values` of the base's runs of a known tree: of those that passed, if any did.

    Only a passing run shows that the base does not have a metric. Any other may have stopped short of it.
    """
    verified = [run for run in runs if is_of_known_tree(run.manifest)]
    passed = [run for run in verified if run.manifest.result == "PASS"]
    new = [check for check in capability.checks if passed and all(_lacks(run, check) for run in passed)]
    return dict.fromkeys(map(label, new), ()) | compared_values(capability, passed or verified)


def comparable_values(base: BaseValues | None, machine_id: str | None, runs: Sequence[Run]) -> BaseValues:
    """Return the base's values if these runs are of its machine. Two machines say nothing of a change."""
    return base if base and all(run.manifest.machine_id == machine_id for run in runs) else {}


def _lacks(run: Run, check: MetricCheck) -> bool:
    try:
        _quantities(check, run)
    except ValueError as error:
        return check.is_relative and isinstance(error, _MissingMetric)
    return False


def judge_changes(
    capability: Capability, runs: Sequence[Run], base: BaseValues | None, lines: Judgement | None = None
) -> Judgement:
    """Hold the runs to `max_increase` and `max_decrease`. Without a `base`, those bounds only warn.

    `lines` is the verdict on `coverage.changed` and `findings.new`. Without it, their bounds only warn too.
    """
    ours = compared_values(capability, runs)
    result = Judgement([*lines.findings], [*lines.warnings]) if lines and runs else Judgement([], [])
    for check in capability.checks:
        name, about = label(check), [Subject(check.metric)]
        if runs and change_metrics(check, runs[0]):
            if lines is None:
                hint = "Only `evidence check --base REF` has a change to measure."
                result.warnings.append(finding("not_compared", f"{name} was not measured", "", hint, about))
        elif not check.is_relative:
            continue
        elif base is None:
            message = f"{name} was not compared with a base"
            result.warnings.append(finding("not_compared", message, subjects=about))
        elif name not in base or not all(math.isfinite(each.value) for each in _of_base(base[name])):
            message = f"the base's run has no value for {name}"
            result.findings.append(finding("base_unusable", message, subjects=about))
        else:  # `out_of_bounds` reports one that is missing here.
            for found in _compare(check, _of_base(base[name]), ours.get(name, ())):
                (result.warnings if found.code == "not_compared" else result.findings).append(found)
    return result


def new_metric(check: MetricCheck, full_name: str = "") -> Finding:
    """Return the warning for a metric that the base does not have."""
    message = f"{label(check, full_name)} is new: the base does not measure it"
    hint = "It is compared from the next change on."
    return finding("not_compared", message, "", hint, [Subject(check.metric)])


def _compare(check: MetricCheck, theirs: Sequence[Quantity], ours: Sequence[Quantity]) -> Iterator[Finding]:
    """Compare each value with the base's of the same full name, or else with those that have lost theirs."""
    by_name, kept = {each.full_name: each for each in theirs}, {each.full_name for each in ours}
    moved = [each for each in theirs if each.full_name not in kept]
    for after in ours:
        shown = after.full_name if ours[1:] else ""
        counterparts = [by_name[after.full_name]] if after.full_name in by_name else moved
        if not counterparts:
            yield new_metric(check, shown)
        for before in counterparts:
            yield from _regression(check, label(check, shown), before, after)


def _regression(check: MetricCheck, name: str, before: Quantity, after: Quantity) -> Iterator[Finding]:
    unit, about = after.unit or "", [Subject(check.metric)]
    old_unit = unit if before.unit is None else before.unit
    old, new = converted(before.value, old_unit, unit), Fraction(str(after.value))
    if old is None:
        units = (f"`{each}`" if each else "no unit" for each in (unit, old_unit))
        message = "{} has {}, and at the base {}, so they cannot be compared".format(name, *units)
        hint = "Report it in a unit of the same kind as the base's, or accept this once."
        yield finding("base_unusable", message, "", hint, about)
        return
    # Deleting covered code lowers the share, and loses no test.
    if before.uncovered is not None and after.uncovered is not None and after.uncovered <= before.uncovered:
        check = check.model_copy(update={"max_decrease": None})
    for key, limit, change in (
        ("max_increase", check.max_increase, new - old),
        ("max_decrease", check.max_decrease, old - new),
    ):
        if limit is not None and change > Fraction(str(limit)) * abs(old):
            text = distinct_numbers((before.value, after.value))
            was, now = text[before.value], text[after.value]
            if old_unit != unit:
                was, now = f"{was} {old_unit}", f"{now} {unit}"
            message = f"{name} went from {was} at the base to {now}; {key} is {limit:g}"
            yield finding("metric_regressed", message, subjects=about)
