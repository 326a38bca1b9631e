"""Which tests a pattern names, and what a quarantine excuses."""

from datetime import date

import pytest

from evidence.model.config import Capability
from evidence.model.rows import CaseRow
from evidence.rules.named_tests import (
    excusable_tests,
    is_ambiguous,
    names_test,
    passing_runs,
    quarantine_cure,
)
from tests.rules.facts import RUN_ID, run, step

PYTEST = ("tests.test_shop.TestTax::test_rate[a.b::c]", "api/tests/test_shop.py")
NODE = ("cache::connects", "test/cache.test.js")


@pytest.mark.parametrize(
    ("pattern", "test", "expected"),
    [
        ("tests.test_shop.TestTax::test_rate[a.b::c]", PYTEST, True),
        ("tests/test_shop.py::TestTax::test_rate[a.b::c]", PYTEST, True),
        ("api/tests/test_shop.py::TestTax::test_rate[*]", PYTEST, True),
        ("tests/test_shop.py::*", PYTEST, True),
        ("*::TestTax::*", PYTEST, True),
        ("tests/test_shop.py::test_rate*", PYTEST, False),
        ("tests/test_shop.py::*", (PYTEST[0], ""), False),  # A run of 1.x keeps its verdict.
        ("cache::connects", NODE, True),
        ("test/cache.test.js::cache::connects", NODE, True),
        ("test/other.test.js::cache::connects", NODE, False),
        ("test*", NODE, False),
        ("test*::connects", NODE, False),
        ("test/*", NODE, False),
        ("test/*::connects", NODE, True),
    ],
)
def test_a_pattern_names_a_test_by_any_spelling_that_it_may_mean(pattern, test, expected):
    assert names_test(pattern, *test) is expected


def case(name, status="failed", file="a.test.js", step="run"):
    return CaseRow(step, name, status, "", "", "", file)


@pytest.mark.parametrize(
    ("cases", "row", "facts", "is_excused"),
    [
        ([case("a")], {}, {}, True),
        ([case("b")], {}, {}, False),
        ([case("a"), case("b")], {"failed": 2, "total": 3}, {}, False),
        ([case("a")], {"failed": 2, "total": 3}, {}, False),
        ([case("a"), case("a", "passed", "b.test.js")], {}, {}, False),
        ([case("a"), case("a", "passed", "b.test.js")], {"whole": None}, {}, True),
        ([case("a")], {"whole": "stopped_early"}, {}, False),
        ([case("a")], {"role": "setup"}, {}, False),
        ([case("a")], {"fault": "failure"}, {}, False),
        ([case("a")], {}, {"interrupted": "SIGINT"}, False),
        ([case("a")], {}, {"run_error": "the disk is full"}, False),
        ([case("a")], {}, {"result": "ERROR"}, False),
    ],
)
def test_a_quarantine_excuses_a_run_in_which_nothing_else_went_wrong(cases, row, facts, is_excused):
    entry = {"test": "a", "reason": "It is being rewritten.", "owner": "Ann", "until": date(2026, 1, 2)}
    policy = Capability(scenario="unit", min_passed=1, quarantine=[entry])
    failed = {"result": "FAIL", "reader": "junit", "exit_code": "1", "failed": 1, "total": 2, "whole": "yes"}
    record = run([step(**failed | row)], **{"result": "FAIL"} | facts)
    assert bool(passing_runs(policy, record, {RUN_ID: cases}, date(2026, 1, 2))) is is_excused
    assert not passing_runs(policy, record, {RUN_ID: cases}, date(2026, 1, 3))


def test_namesakes_without_a_file_are_ambiguous_only_within_one_step():
    twice = [case("a", file="")] * 2
    assert is_ambiguous("a", twice) and not is_ambiguous("a*", twice)
    assert not is_ambiguous("a", [case("a", file=""), case("a", file="", step="again")])
    assert not is_ambiguous("a", [case("a"), case("a"), case("a", file="")])


def quarantining(**last_days):
    about = {"reason": "It is being rewritten.", "owner": "Ann"}
    entries = [about | {"test": test, "until": date(2026, 1, day)} for test, day in last_days.items()]
    return Capability(scenario="unit", min_passed=1, quarantine=entries)


def failed(*others, **row):
    facts = {"result": "FAIL", "reader": "junit", "exit_code": "1", "failed": 1, "total": 2, "whole": "yes"}
    return run([step(**facts | row), *others], result="FAIL")


def is_excused(policy, record, *cases):
    return bool(passing_runs(policy, record, {RUN_ID: cases}, date(2026, 1, 2)))


def test_a_step_with_no_failure_casts_no_doubt_and_does_not_make_a_run_one_of_the_first_release():
    policy = quarantining(a=2)
    assert is_excused(policy, failed(step(step="more", whole="end_not_shown")), case("a"))
    assert not is_excused(policy, failed(step(step="lint")), case("a"), case("a", "passed", "b.test.js"))


def test_an_expired_entry_does_not_hide_one_that_names_the_same_test_with_its_file():
    assert is_excused(quarantining(**{"a": 1, "a.test.js::a": 2}), failed(), case("a"))


@pytest.mark.parametrize(
    ("record", "cases", "cure"),
    [
        (failed(whole="stopped_early"), [case("a")], "fail-fast"),
        (failed(whole="other_failure"), [case("a")], "Fix that failure"),
        (failed(whole="later_command"), [case("a")], "a step of its own"),
        (failed(step(step="b", ending="not_run")), [case("a")], "so that the later steps run"),
        (failed(), [case("a"), case("a", "passed", "b.test.js")], "`a.test.js::a`"),
        (failed(), [case("a", file=""), case("a", "passed", "")], "a name of its own"),
        (failed(whole="stopped_early"), [case("a"), case("b")], ""),
        (failed(fault="failure"), [case("a")], ""),
    ],
)
def test_a_quarantine_that_names_every_failure_says_what_keeps_it_from_excusing_them(record, cases, cure):
    found = quarantine_cure(quarantining(a=2), record, {RUN_ID: cases}, date(2026, 1, 2))
    assert cure in found and bool(found) == bool(cure)


def test_a_run_of_the_first_release_names_its_failures_whatever_the_quarantine_is():
    assert excusable_tests(quarantining(a=2), failed(whole=None), {RUN_ID: [case("b")]}) == ("b",)
