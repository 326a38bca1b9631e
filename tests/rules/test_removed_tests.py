from dataclasses import replace

import pytest

from evidence.commands.self_test.comparison import ComparisonVector, RunSpec, compared_answer
from evidence.model.rows import CaseRow, LoadFailureRow
from evidence.rules import removed_tests as rules
from evidence.rules.change_facts import ChangeFacts, Exchanged
from evidence.rules.old_tests import compare_tests
from evidence.rules.test_names import keyed
from tests.rules.changes import cell
from tests.rules.facts import run, step

STATUSES = {"-": "skipped", "!": "failed"}


def cells(text):
    """`a b- | c!`: in one cell a passed and b was skipped, and in another c failed. A number is a count."""
    return {
        str(number): rules.Cases(
            keyed(
                CaseRow("run", word[0], STATUSES.get(word[1:], "passed"), "", "", "")
                for word in words.split()
                if not word.isdigit()
            ),
            sum(int(word) for word in words.split() if word.isdigit()),
        )
        for number, words in enumerate(text.split("|"))
    }


def removed_tests(before, after, counterparts=None):
    return rules.removed_tests("tests", rules.outcomes(before, after, counterparts or {}, same_tests=False))


@pytest.mark.parametrize(
    ("before", "after", "fails", "words"),
    [
        ("a b c", "a", True, "b (gone), c (gone); 3 passed at the base, and 1 pass now"),
        ("a b", "a b-", True, "b (skipped)"),
        ("a b", "a c", False, "b (gone); no fewer pass"),
        ("a b | a b", "a b | a b-", True, "b (skipped)"),
        ("a b | a b", "a b | a", True, "b (gone)"),
        ("a b | a b", "a | a | a | a | a", True, "b (gone)"),
        ("a b | a b", "a b- | a b | a b", True, "b (skipped)"),
        ("a b | a b", "a | a b | a b", True, "b (gone)"),
        ("a b | a b", "a b! | a", True, "b (gone)"),
        ("a b | c", "a | c d", False, "b (gone)"),
        ("a b", "a b- c", True, "b (skipped)"),
        ("10", "6 | 6", True, "10 passed at the base, and 6 pass now"),
        ("3", "2", True, "3 passed at the base, and 2 pass now"),
        ("a b c", "2", True, "3 passed at the base, and 2 pass now"),
    ],
)
def test_lost_tests_are_named_and_fail_if_fewer_pass(before, after, fails, words):
    findings, warnings = removed_tests(cells(before), cells(after))
    [removal] = findings + warnings
    assert (removal.code, bool(findings)) == ("tests_removed", fails)
    assert words in removal.message


def test_a_loss_in_one_cell_shows_though_every_cell_has_a_new_name():
    after = {f"{name}-new": tests for name, tests in cells("a b | a b-").items()}
    [removal] = removed_tests(cells("a b | a b"), after).findings
    assert "b (skipped); 4 passed at the base, and 3 pass now" in removal.message


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a", "a b"),
        ("a b! c-", "a"),
        ("a b", "a b!"),
        ("a b | c d", "a | c | b d"),
        ("a b | a b", "a | a | b | b"),
        ("a b | a b", "a b | a b | a b-"),
        ("2", "3"),
        ("a b | c", "a | c b!"),
        ("a b", "2"),
        ("a b | c", "a | 2"),
    ],
)
def test_nothing_is_said_where_no_passing_test_went_away(before, after):
    assert removed_tests(cells(before), cells(after)) == ([], [])


@pytest.mark.parametrize(
    ("after", "fails"),
    [
        ("a b- | a b- | a b | a b", True),
        ("a | a | a b | a b", True),
        ("a | b | a | b", False),
        ("a b- | a- b | a b | a b-", False),
        ("a b! | a b- | a b | a b", False),
    ],
)
def test_cells_that_a_new_axis_split_count_as_the_one_that_they_were(after, fails):
    counterparts = {"0": "0", "1": "0", "2": "1", "3": "1"}
    findings, warnings = removed_tests(cells("a b | a b"), cells(after), counterparts)
    assert ([each.code for each in findings], warnings) == (["tests_removed"] * fails, [])


def gathered(*texts, rate=0):
    """Each text is one run of a batch."""
    runs = [run([step(reader="junit")])] * len(texts)
    found = rules.tests_of(runs, [cells(text)["0"].named.values() for text in texts], rate)
    return {test.name: test.status for test in found.named.values()}


def test_a_test_of_a_batch_has_passed_if_it_failed_no_more_often_than_the_rate_allows():
    assert gathered("a b-", "a- b") == {"a": "passed", "b": "passed"}
    assert gathered("a b", "a b!", rate=1) == {"a": "passed", "b": "failed"}
    assert gathered("a! b!", "a! b", "a b", "a! b!", rate=0.5) == {"a": "failed", "b": "passed"}


def test_a_reader_that_only_counts_gives_the_worst_run_that_the_rate_does_not_excuse():
    runs = [run([step(reader="summary", passed=passed, failed=3 - passed, total=3)]) for passed in (3, 1)]
    assert rules.tests_of(runs, [[], []], 1)[:3] == ({}, 1, 2)
    assert rules.tests_of(runs, [[], []], 0.5)[:3] == ({}, 3, 0)


def test_where_no_reader_counts_each_step_that_ran_is_a_test():
    steps = [step(step="make", role="setup"), step(), step(step="lint", result="FAIL")]
    found = rules.tests_of([run([*steps, step(step="last", result="not_run")])], [[]])
    assert [(test.name, test.status) for test in found.named.values()] == [
        ("run", "passed"),
        ("lint", "failed"),
    ]


def test_a_run_that_tested_the_checkout_or_broke_off_has_a_problem():
    whole, broken = run([step(reader="junit")]), run([step(reader="junit", ending="timeout")])
    leaked = run(verification_reason="live_worktree_used")
    batches = (
        [run([step(reader="junit", ending="stopped")])],
        [broken, whole],
        [whole, leaked],
        [broken],
        [leaked],
    )
    problems = [bool(rules.tests_of(runs, [[]] * len(runs)).problem) for runs in batches]
    assert problems == [False, False, False, True, True]


def test_the_broken_step_is_the_one_that_kept_tests_from_running():
    setup, counted = step(step="make", role="setup", result="FAIL"), step(reader="junit")
    unreached = step(reader="junit", result="not_run", ending="not_run", passed=0, total=0)
    empty = step(reader="junit", passed=0, total=0)
    for steps, expected in (
        ([setup, unreached], setup),
        ([setup], setup),
        ([setup, empty], empty),
        ([setup, counted], None),
        ([step(step="lint", passed=0, total=0), counted], None),
        ([step(role="setup"), step(result="FAIL")], None),
    ):
        assert rules.broken_step(run(steps)) == expected


def test_a_run_names_every_test_unless_something_cut_it_short():
    whole = run([step(reader="junit", result="FAIL", whole="yes")])
    assert rules.names_every_test(whole)
    for sign in ({"fault": "failure"}, {"whole": "stopped_early"}, {"result": "ERROR"}, {"total": 0}):
        assert not rules.names_every_test(run([step(step="a", reader="junit"), step(reader="junit", **sign)]))
    unloaded = (LoadFailureRow(step="run", name="a", file="", message=""),)
    assert not rules.names_every_test(replace(whole, load_failures=unloaded))
    assert not rules.names_every_test(run())
    assert not rules.names_every_test(run([step(reader="junit"), step(step="last", result="not_run")]))
    runs = {"a": [whole, whole], "b": [whole, run()]}
    assert [rules.has_every_test(cells, runs) for cells in ("a", "ab", "ac")] == [True, False, False]


def test_a_rust_doctest_is_known_by_its_stored_name_and_only_counts_as_removed():
    before = ["app::tests::sum|src/lib.rs", "app::doc::src/lib.rs - add|src/lib.rs"]
    runs = {"base": {"tests": before}, "head": {"tests": before[:1]}, "old": {"tests": before[:1]}}
    vector = ComparisonVector(name="a", expect="", code=["src/lib.rs"], **runs)
    assert compared_answer(vector) == "no tests_removed"


@pytest.mark.parametrize(
    ("before", "after", "subjects"),
    [
        ("a b", "a", ["b"]),
        ("a b 2", "a 2", ["b", "tests"]),
        ("3", "a b", ["tests"]),
        ("2 | 2", "2", ["tests"]),
        ("3 | 1", "a b | 5", ["tests"]),
        ("a b c | 1", "2 | 5", ["tests"]),
        ("a b | c", "a | ", ["b", "c"]),
    ],
)
def test_a_loss_that_only_counts_show_is_accepted_only_by_the_capabilitys_name(before, after, subjects):
    [removal] = removed_tests(cells(before), cells(after)).findings
    assert [each.name for each in removal.subjects] == subjects


def test_a_failing_old_test_shows_values_that_tap_puts_on_the_next_line():
    text = "operator: deepEqual\nexpected: |-\n  { a: 1 }\nactual: |-\n  { a: 2 }\nat: Test"
    base, old = RunSpec(tests=["a"]).cells(), RunSpec(tests=["!a"], message=text).cells()
    judgement, _ = compare_tests(
        ChangeFacts(capability="tests", base=base, head=base, old=Exchanged(old, ""))
    )
    assert judgement.findings[0].message.endswith("expected: { a: 1 }; actual: { a: 2 }")


def test_a_test_that_already_failed_in_one_cell_has_not_begun_to_fail_there():
    assert rules.outcomes(cells("a | a!"), cells("a | a!"), {}, same_tests=True).fates == []


def test_no_test_is_new_where_the_earlier_run_only_counted():
    def added(before, after):
        return [test.name for test in rules.outcomes(cells(before), cells(after), {}, same_tests=False).added]

    assert (added("2", "a b"), added("a 2", "a b 2"), added("", "b")) == ([], ["b"], ["b"])


def test_a_skipped_test_of_another_name_may_be_another_test():
    findings, warnings = removed_tests(cell("t1"), cell("t2- u"))
    assert (findings, len(warnings)) == ([], 1)


def test_one_step_or_environment_that_may_have_stopped_early_or_was_altered_speaks_for_all():
    ended, stopped = (run([step(), step(step="b", whole=whole)]) for whole in ("yes", "stopped_early"))
    sound, cut = (rules.tests_of([each], [[]]) for each in (ended, stopped))
    assert sound.has_ended and not cut.has_ended
    cut = cut._replace(altered="a.snap")
    for joined in map(rules.across_environments, ([sound, cut], [cut, sound])):
        assert (joined.has_ended, joined.altered) == (False, "a.snap")
