import math
from dataclasses import replace

import pytest

from evidence.model.config import Capability
from evidence.model.findings import Judgement, finding
from evidence.model.rows import MetricRow
from evidence.rules.metrics import (
    base_values,
    bounds_any,
    checked_value,
    comparable_values,
    judge_changes,
    out_of_bounds,
)
from tests.rules.facts import codes, run


def row(value, unit="", name="time", **more):
    return MetricRow(**{"step": "run", "name": name, "value": value, "unit": unit, "full_name": ""} | more)


def bench(file, value):
    return row(value, name=f"{file}::time", full_name=f"{file}::time")


def measuring(*rows, **changes):
    return replace(run(**changes), metrics=list(rows))


def policy(metric="time", **bounds):
    return Capability(scenario="unit", checks=[{"metric": metric, **bounds}])


def compared(before, after, **bounds):
    capability = policy(**bounds or {"max_increase": 0.1})
    judged = judge_changes(capability, after, base_values(capability, before))
    return " ".join([*codes(judged.findings), *(f"({code})" for code in codes(judged.warnings))])


@pytest.mark.parametrize(
    ("rows", "bounds", "holds"),
    [
        ([row(2)], {"min": 2, "max": 2}, True),
        ([row(1)], {"min": 2}, False),
        ([row(3)], {"max": 2}, False),
        ([], {"max": 2}, False),
        ([row(math.nan)], {"max": 2}, False),
        ([row(1), row(1, step="other")], {"max": 2}, False),
        ([row(1), row(9, step="other")], {"metric": "run:time", "max": 2}, True),
        ([bench("a", 1), bench("b", 2)], {"max": 2}, True),
        ([bench("a", 1), bench("b", 3)], {"max": 2}, False),
        ([row(1, "s"), row(500, "ms", "old")], {"over": "old", "min": 2, "max": 2}, True),
        ([row(1, "s", full_name=None), row(500, "ms", "old")], {"over": "old", "max": 1}, True),
        ([row(1e308, "h"), row(1, "ps", "old")], {"over": "old", "min": 2}, False),
        ([bench("a", 3)], {"metric": "run:time", "max": 3}, True),
        ([], {"metric": "run:coverage.changed", "min": 80}, True),
        ([row(1), row(-1, name="old")], {"over": "old", "max": 2}, False),
        ([row(1), row(0, name="old")], {"over": "old", "max": 2}, False),
        ([row(1e300), row(1e-300, name="old")], {"over": "old", "min": 2}, False),
        ([row(1, name="x"), bench("a", 1), bench("b", 1)], {"metric": "x", "over": "time", "max": 2}, False),
        ([], {"metric": "coverage.changed", "min": 80}, True),
        ([], {"metric": "coverage.changed", "max_decrease": 0}, False),
        ([row(1, name="coverage.changed")], {"metric": "coverage.changed", "min": 80}, False),
    ],
)
def test_a_bound_holds_only_for_a_value_that_is_clearly_within_it(rows, bounds, holds):
    assert codes(out_of_bounds(policy(**bounds), measuring(*rows))) == ["metric_out_of_bounds"] * (not holds)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([row(10)], [row(11)], ""),
        ([row(10)], [row(11.01)], "metric_regressed"),
        ([row(-10)], [row(-9)], ""),
        ([row(1, "s")], [row(1100, "ms")], ""),
        ([row(900, "ms")], [row(1, "s")], "metric_regressed"),
        ([row(1, "s")], [row(1, "B")], "base_unusable"),
        ([row(math.inf)], [row(1)], "base_unusable"),
        ([], [row(1)], "(not_compared)"),
        ([bench("a", 1)], [bench("moved", 2)], "metric_regressed"),
        ([bench("a", 1)], [bench("a", 1), bench("b", 2)], "(not_compared)"),
        ([bench("a", 1), bench("b", 9)], [bench("a", 2), bench("b", 9)], "metric_regressed"),
    ],
)
def test_a_metric_is_compared_with_the_same_one_at_the_base(before, after, expected):
    assert compared([measuring(*before)], [measuring(*after)]) == expected


def test_coverage_may_fall_only_if_no_more_lines_are_uncovered():
    before = [measuring(row(90, uncovered="10"))]
    for uncovered, expected in (("10", ""), ("11", "metric_regressed"), ("", "metric_regressed")):
        assert compared(before, [measuring(row(80, uncovered=uncovered))], max_decrease=0) == expected


def test_the_base_has_the_median_of_its_verified_runs_and_of_those_that_passed():
    def value(*runs):
        return base_values(policy(max_increase=0), runs)["`time`"][0].value

    assert value(*(measuring(row(each)) for each in (9, 1, 4, 2))) == 3
    assert value(measuring(row(1)), measuring(row(9), result="FAIL")) == 1
    assert value(measuring(row(9), result="FAIL")) == 9
    unverified = measuring(row(9), evidence_state="UNVERIFIED", verification_reason="live_worktree_used")
    unlike = [measuring(row(1, "s")), measuring(row(1, "B"))]
    for before in ([], [unverified], [measuring(result="FAIL")], [measuring(), measuring(row(1))], unlike):
        assert compared(before, [measuring(row(1))]) == "base_unusable"


def test_without_a_base_a_bound_on_a_change_only_warns():
    for capability in (policy(max_increase=0), policy("coverage.changed", min=80)):
        assert [codes(each) for each in judge_changes(capability, [run()], None)] == [[], ["not_compared"]]
    assert judge_changes(policy(max=1), [run()], {}) == ([], [])
    lines = Judgement([finding("metric_out_of_bounds", "")], [])
    assert judge_changes(policy("coverage.changed", min=80), [run()], {}, lines) == lines


def test_of_several_benchmarks_the_worst_is_shown():
    record = measuring(bench("a", 1), bench("b", 3))
    bounds = ({"min": 1}, {"max": 1}, {"max_increase": 1})
    assert [checked_value(policy(**each).checks[0], record) for each in bounds] == [1, 3, 3]
    assert bounds_any(policy("x", over="run:time", max=1), ["time"])
    assert not bounds_any(policy(max=1), ["size"])


@pytest.mark.parametrize(
    "rows",
    [
        [row(1, name="a::size", full_name="a::size")],
        [row(1), row(1)],
        [bench("a", 1), bench("b", 1).model_copy(update={"step": "other"})],
    ],
)
def test_no_other_benchmark_and_no_namesake_stands_for_a_metric(rows):
    assert codes(out_of_bounds(policy(max=2), measuring(*rows))) == ["metric_out_of_bounds"]


def test_a_fall_within_the_limit_is_no_regression():
    before = [measuring(row(10))]
    assert compared(before, [measuring(row(9, uncovered="1"))], max_decrease=0.1) == ""
    assert compared(before, [measuring(row(8, uncovered="1"))], max_decrease=0.1) == "metric_regressed"


@pytest.mark.parametrize(
    ("value", "expected"), [(10.0, []), (9.0, ["metric_regressed"]), (math.nan, ["base_unusable"])]
)
def test_a_bare_number_of_an_older_release_file_has_todays_unit(value, expected):
    judged = judge_changes(policy(max_increase=0), [measuring(row(10, "s"))], {"`time`": value})
    assert codes(judged.findings) == expected


def test_a_ratio_is_compared_apart_from_its_dividend():
    checks = [{"metric": "time", "max_increase": 0}, {"metric": "time", "over": "old", "max_increase": 0}]
    values = base_values(Capability(scenario="unit", checks=checks), [measuring(row(4), row(2, name="old"))])
    assert [each.value for [each] in values.values()] == [4, 2]


def test_the_values_of_a_base_count_only_for_runs_of_its_machine():
    here, there = (run(machine_id=digit * 16) for digit in "12")
    assert comparable_values({"time": 1.0}, "1" * 16, [here]) == {"time": 1.0}
    assert comparable_values({"time": 1.0}, "1" * 16, [here, there]) == {}
    assert comparable_values(None, "1" * 16, [here]) == {}


def test_the_ratios_of_several_benchmarks_are_each_compared_with_their_own():
    def ratios(first, second):
        return [measuring(bench("a", first), bench("b", second), row(1, name="old"))]

    assert compared(ratios(1, 9), ratios(9, 1), over="old", max_increase=0) == "metric_regressed"
    assert compared(ratios(1, 9), ratios(1, 9), over="old", max_increase=0) == ""


def test_runs_in_unlike_units_have_no_median():
    unlike = [measuring(row(1, "s")), measuring(row(1, "B"))]
    assert base_values(policy(max_increase=0), unlike) == {}


def test_with_no_passing_run_the_metrics_of_the_change_add_nothing():
    lines = Judgement([finding("metric_out_of_bounds", "")], [])
    assert judge_changes(policy("coverage.changed", min=80), [], {}, lines) == ([], [])
