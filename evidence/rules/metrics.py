"""A capability's `checks`: fixed bounds on a metric, and bounds on its change from the base."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction

from evidence.model.bundles import Run
from evidence.model.config import Capability, MetricCheck
from evidence.model.findings import Finding, Judgement, finding, join_truncated
from evidence.model.numbers import distinct_numbers
from evidence.model.rows import MetricRow


def _label(check: MetricCheck) -> str:
    return f"`{check.metric}`" + ("" if check.over is None else f" over `{check.over}`")


def _metric(name: str, metrics: Sequence[MetricRow]) -> float:
    named = [metric for metric in metrics if name in (metric.name, f"{metric.step}:{metric.name}")]
    if not named:
        recorded = join_truncated(metric.name for metric in metrics) or "none"
        raise ValueError(f"metric `{name}` is missing (recorded: {recorded})")
    if len(named) > 1:
        raise ValueError(f"several steps record metric `{name}`; write it as `{named[0].step}:{name}`")
    if not math.isfinite(named[0].value):
        raise ValueError(f"metric `{name}` is {named[0].value}")
    return named[0].value


def checked_value(check: MetricCheck, run: Run) -> float:
    """Return the value that a check bounds. Raises ValueError, with the reason, if there is none."""
    value = _metric(check.metric, run.metrics)
    if check.over is None:
        return value
    # Tools write -1 for "no value", and any maximum would then hold.
    if (divisor := _metric(check.over, run.metrics)) <= 0 or math.isinf(value / divisor):
        raise ValueError(f"`{check.metric}` cannot be divided by `{check.over}`, which is {divisor:g}")
    return value / divisor


def out_of_bounds(capability: Capability, run: Run) -> Iterator[Finding]:
    """Yield a finding for each check whose metric is missing, or outside `min` and `max`."""
    for check in capability.checks:
        try:
            value = checked_value(check, run)
        except ValueError as error:
            yield finding("metric_out_of_bounds", str(error))
            continue
        text = distinct_numbers(each for each in (value, check.min, check.max) if each is not None)
        actual = f"{_label(check)} is {text[value]}"
        if check.max is not None and value > check.max:
            yield finding("metric_out_of_bounds", f"{actual}, above the maximum {text[check.max]}")
        elif check.min is not None and value < check.min:
            yield finding("metric_out_of_bounds", f"{actual}, below the minimum {text[check.min]}")


def compared_values(capability: Capability, runs: Sequence[Run]) -> dict[str, float]:
    """Return each relative check's median over these runs. One that a run lacks is left out."""
    values = {}
    for check in capability.checks:
        with suppress(ValueError):
            if check.is_relative and (each := sorted(checked_value(check, run) for run in runs)):
                middle = len(each) // 2
                values[_label(check)] = each[middle] / 2 + each[~middle] / 2
    return values


def base_values(capability: Capability, runs: Sequence[Run]) -> dict[str, float]:
    """Return `compared_values` of the base's VERIFIED runs: of those that passed, if any did."""
    verified = [run for run in runs if run.manifest.verified]
    return compared_values(capability, [run for run in verified if run.manifest.result == "PASS"] or verified)


def judge_changes(capability: Capability, runs: Sequence[Run], base: Mapping[str, float] | None) -> Judgement:
    """Hold the runs to `max_increase` and `max_decrease`. `base` comes from `base_values`."""
    ours = compared_values(capability, runs)
    result = Judgement([], [])
    for check in (check for check in capability.checks if check.is_relative):
        label = _label(check)
        if base is None:
            result.warnings.append(finding("not_compared", f"{label} was not compared with a base"))
        elif not math.isfinite(base.get(label, math.nan)):
            result.findings.append(finding("base_unusable", f"the base's run has no value for {label}"))
        elif label in ours:  # `out_of_bounds` reports one that is missing here.
            result.findings.extend(_regression(check, base[label], ours[label]))
    return result


def _regression(check: MetricCheck, before: float, after: float) -> Iterator[Finding]:
    # In decimal, so that 1.0 to 1.1 is exactly a tenth.
    old, new = Fraction(str(before)), Fraction(str(after))
    for key, limit, change in (
        ("max_increase", check.max_increase, new - old),
        ("max_decrease", check.max_decrease, old - new),
    ):
        if limit is not None and change > Fraction(str(limit)) * abs(old):
            text = distinct_numbers((before, after))
            moved = f"{_label(check)} went from {text[before]} at the base to {text[after]}"
            yield finding("metric_regressed", f"{moved}; {key} is {limit:g}")
