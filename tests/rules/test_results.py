from itertools import product
from typing import get_args

import pytest

from evidence.model.rows import Ending
from evidence.rules import results
from tests.rules.facts import manifest, step

NOT_RUN = {"ending": "not_run", "exit_code": ""}


@pytest.mark.parametrize(
    ("each", "expected"),
    [
        ([], "ERROR"),
        (["PASS", "PASS"], "PASS"),
        (["PASS", "ERROR"], "ERROR"),
        (["PASS", "not_run"], "ERROR"),
        (["ERROR", "FAIL", "PASS"], "FAIL"),
    ],
)
def test_fail_outranks_error_and_error_pass(each, expected):
    assert results.worst(each) == expected


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({}, "PASS"),
        ({"passed": 0}, "PASS"),
        ({"exit_code": "1"}, "FAIL"),
        ({"exit_code": "1", "role": "setup"}, "ERROR"),
        ({"ending": "unclean_stop", "exit_code": "1"}, "FAIL"),
        ({"ending": "stopped", "exit_code": "-15", "ready": "yes"}, "PASS"),
        ({"ending": "crashed", "exit_code": "-11"}, "ERROR"),
        ({"ending": "ended_early"}, "ERROR"),
        ({"ending": "fixture", "exit_code": ""}, "ERROR"),
        ({"fault": "failure"}, "FAIL"),
        ({"fault": "problem"}, "ERROR"),
        ({"ready": "no"}, "ERROR"),
        (NOT_RUN, "not_run"),
        ({"reader": "tap"}, "PASS"),
        ({"reader": "tap", "passed": 0, "skipped": 3}, "ERROR"),
        ({"reader": "tap", "failed": 1}, "FAIL"),
        ({"reader": "tap", "failed": 1, "ending": "timeout", "fault": "problem"}, "FAIL"),
        ({"reader": "tap", "exit_code": "1"}, "ERROR"),
        ({"reader": "tap", "ending": "fixture", "exit_code": ""}, "PASS"),
    ],
    ids=str,
)
def test_a_steps_result(facts, expected):
    assert results.step_result(step(**facts)) == expected


def test_only_a_normal_ending_can_pass():
    passing = {
        (ending, code)
        for ending, code, reader in product(get_args(Ending), ["0", "1"], ["exit-code", "tap"])
        if results.step_result(step(ending=ending, exit_code=code, reader=reader)) == "PASS"
    }
    assert passing == {("exited", "0"), *product(["stopped", "fixture"], ["0", "1"])}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([], (0, 0, 0, 0)),
        ([{}, {"exit_code": "1"}, NOT_RUN], (1, 1, 0, 2)),
        ([{"role": "setup"}, {"role": "background", "ending": "stopped"}, {}], (1, 0, 0, 1)),
        ([{}, {"reader": "tap", "passed": 2, "failed": 3, "skipped": 4}], (2, 3, 4, 9)),
        ([{"role": "setup", "reader": "tap", "passed": 5}, {}], (1, 0, 0, 1)),
    ],
    ids=["none", "exit statuses", "helpers", "a reader counts alone", "a setup's reader does not"],
)
def test_a_runs_counts(steps, expected):
    assert results.run_counts([step(**facts) for facts in steps]) == expected


@pytest.mark.parametrize(
    ("facts", "steps", "expected"),
    [
        ({}, [{}], "PASS"),
        ({}, [], "ERROR"),
        ({}, [{"role": "setup"}], "ERROR"),
        ({}, [{}, NOT_RUN], "ERROR"),
        ({"run_error": "no product"}, [{}], "ERROR"),
        ({"interrupted": "SIGINT"}, [{}], "ERROR"),
        ({"interrupted": "SIGINT"}, [{"exit_code": "1"}], "FAIL"),
        ({"input_source": "fixture"}, [NOT_RUN, {"reader": "tap", "ending": "fixture"}], "PASS"),
    ],
    ids=str,
)
def test_a_runs_result(facts, steps, expected):
    assert results.run_result(manifest(**facts), [step(**each) for each in steps]) == expected
