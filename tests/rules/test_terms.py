from datetime import UTC, datetime

import pytest

from evidence.model.config import Capability
from evidence.model.findings import Subject, finding
from evidence.model.rows import CaseRow
from evidence.rules.terms import excuses_of, terms_of
from tests.rules.facts import RUN_ID, batch, run, step

NOW = datetime(2026, 1, 3, tzinfo=UTC)
RUN = run([step(reader="junit")], metrics=[("run", "time", 2)], skipped=1, total=2)
TESTS = {RUN_ID: [CaseRow("run", "a", "passed", "", "", ""), CaseRow("run", "b", "skipped", "", "", "")]}


def terms(record=RUN, found=(), **policy):
    return [term[1:4] for term in terms_of(Capability(scenario="unit", **policy), record, TESTS, NOW, found)]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ({"min_passed": 1}, ("1", "at least 1", True)),
        ({"min_passed": 2}, ("1", "at least 2", False)),
        ({"max_skipped": 1}, ("1", "at most 1", True)),
        ({"max_skipped": 0}, ("1", "at most 0", False)),
        ({"must_pass": ["a"]}, ("1 of 1 passed", "must pass", True)),
        ({"must_pass": ["*"]}, ("1 of 2 passed", "must pass", False)),
        ({"must_pass": ["c"]}, ("no test", "must pass", False)),
        ({"requires": {"os": "linux"}}, ("linux", "contains linux", True)),
        ({"requires": {"os": "darwin"}}, ("linux", "contains darwin", False)),
        ({"max_age_days": 3}, ("2026-01-01", "within 3 days", True)),
        ({"max_age_days": 1}, ("2026-01-01", "within 1 days", False)),
        ({"checks": [{"metric": "time", "min": 1, "max": 2}]}, ("2", "at least 1 and at most 2", True)),
        ({"checks": [{"metric": "time", "max": 1}]}, ("2", "at most 1", False)),
        ({"checks": [{"metric": "size", "max": 1}]}, ("no value", "at most 1", False)),
        (
            {"checks": [{"metric": "size", "max_decrease": 0}]},
            ("no value", "at most 0% below the base", None),
        ),
        ({"checks": [{"metric": "coverage.changed", "min": 80}]}, ("of the change", "at least 80", True)),
    ],
    ids=str,
)
def test_each_bound_comes_with_its_value_and_its_verdict(policy, expected):
    assert terms(**policy) == [expected]


def test_a_batch_has_a_pass_rate():
    half = batch([run(slot=1), run(slot=2, result="FAIL")], result="FAIL", passed=1, failed=1)
    assert terms(half, min_pass_rate=0.5) == [("1 of 2 runs", "at least 50% (min_pass_rate)", True)]
    assert terms(half)[0][2] is False


@pytest.mark.parametrize(
    ("code", "about", "is_met"),
    [
        ("metric_regressed", "time", False),
        ("metric_regressed", "size", True),
        ("not_compared", "time", None),
        ("base_unusable", "", None),
    ],
)
def test_a_bound_on_a_change_takes_its_verdict_from_the_decision(code, about, is_met):
    checks = [{"metric": "time", "max_increase": 0.1}]
    found = [finding(code, "", subjects=[Subject(about)] * bool(about))]
    assert terms(found=found, checks=checks) == [("2", "at most 10% above the base", is_met)]
    assert terms(found=None, checks=checks)[0][2] is None


def test_a_quarantine_is_used_only_by_a_failing_test():
    excuse = {"reason": "It is being rewritten.", "owner": "Ann", "until": NOW.date().replace(day=2)}
    policy = Capability(
        scenario="unit", min_passed=1, waiver=excuse, quarantine=[excuse | {"test": each} for each in "ac"]
    )
    tests = {RUN_ID: [*TESTS[RUN_ID], CaseRow("run", "c", "failed", "", "", "")]}
    listed = excuses_of("tests", policy, tests, NOW.date(), is_waived=True)
    expected = [("", -1, True), ("a", -1, False), ("c", -1, True)]
    assert [(each.test, each.days_left, each.is_used) for each in listed] == expected


def test_one_run_of_a_batch_that_misses_a_bound_is_enough():
    both = batch([run(metrics=[("run", "time", value)]) for value in (1, 3)])
    assert terms(both, checks=[{"metric": "time", "max": 2}])[1] == ("1 to 3", "at most 2", False)


def test_the_thresholds_are_shown_for_a_failed_run_and_only_for_the_passing_runs_of_a_batch():
    failed = run(result="FAIL", metrics=[("run", "time", 2)])
    policy = {"min_passed": 1, "max_skipped": 0, "checks": [{"metric": "time", "max_increase": 0}]}
    assert [is_met for *_, is_met in terms(failed, **policy)] == [True, True, None]
    assert len(terms(batch([failed], result="FAIL", passed=0, total=1), **policy)) == 1


def test_a_missed_bound_on_the_changed_lines_shows_as_missed():
    subjects = [Subject("other"), Subject("coverage.changed", "a.py")]
    found = [finding("metric_out_of_bounds", "", subjects=subjects)]
    assert terms(found=found, checks=[{"metric": "coverage.changed", "min": 80}])[0][2] is False
