import pytest

from evidence.rules.history import MetricKey, case_trend, metric_trend, same_inputs
from tests.rules.facts import manifest


@pytest.mark.parametrize(
    ("outcomes", "began", "failing", "differed"),
    [("FPF-SF", 2, True, 0), ("FFP", 0, False, 0), ("-S", None, False, 0), ("FRF", 2, True, 1)],
)
def test_only_a_pass_ends_a_row_of_failures(outcomes, began, failing, differed):
    class Run(int):
        scenario = "test"

    runs = list(map(Run, range(len(outcomes))))
    trend = case_trend("run", "t", outcomes, runs, [[run] for run in runs])
    assert (trend.began_to_fail, trend.failing, trend.differed) == (began, failing, differed)


def test_only_runs_of_the_same_commits_files_and_seed_are_repeats():
    dirty, unknown = manifest(source_snapshot="worktree"), manifest(inputs_sha256="")
    runs = [manifest(), manifest(requested_seed="7"), manifest(), dirty, dirty, unknown, unknown]
    assert same_inputs(runs) == [[0, 2], [1], [3], [4], [5], [6]]


def test_a_test_differs_only_between_repeats_that_both_ran_it():
    runs = [manifest(slot=slot) for slot in range(6)]
    trend = case_trend("run", "t", "PFFSPP", runs, [[0, 1], [2, 3], [4, 5]])
    assert (trend.repeated, trend.differed, trend.passed, trend.failed, trend.skipped) == (2, 1, 3, 2, 1)
    assert (trend.last_passed, trend.last_failed) == (runs[5], runs[2])


def test_a_metric_is_summed_up_over_the_runs_that_have_it():
    trend = metric_trend(
        "unit", MetricKey("run", "time", "s"), [1, 1, 9, 2, 3, None], [[0, 1], [2, 3], [4, 5]]
    )
    assert (trend.repeated, trend.differed) == (2, 1)
    assert (trend.latest, trend.minimum, trend.median, trend.maximum) == (3, 1, 2, 9)


def test_the_last_pass_and_failure_may_be_the_first_run_or_none():
    runs = [manifest()]
    trends = [case_trend("run", "t", outcome, runs, [[0]]) for outcome in "PF"]
    assert [(each.last_passed, each.last_failed) for each in trends] == [(runs[0], None), (None, runs[0])]
