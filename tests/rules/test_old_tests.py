"""A change, judged by the tests that it started from."""

from dataclasses import replace

import pytest

from evidence.model.check import EditedFile
from evidence.model.findings import Subject
from evidence.model.rows import CaseRow
from evidence.rules.change_facts import Touched, without_examples
from evidence.rules.old_tests import compare_tests, missed, missing_old_run, summary_of_failed
from evidence.rules.removed_tests import Cases
from evidence.rules.test_names import keyed
from tests.rules.changes import BOTH, EDITED, NEW_PACKAGES, ONLY_CODE, cell, change, unloaded
from tests.rules.facts import codes


def found(*sides, **facts):
    """Each finding as its code and the names of its subjects."""
    findings = compare_tests(change(*sides, **facts))[0].findings
    return [" ".join([each.code, *(subject.name for subject in each.subjects)]) for each in findings]


def notes(*sides, **facts):
    return " | ".join(compare_tests(change(*sides, **facts))[1].not_compared)


@pytest.mark.parametrize(
    ("base", "head", "old", "expected"),
    [
        ("a b", "a b", "a b", []),
        ("a b", "a b", "a! b", ["old_test_fails a"]),
        ("a b", "a b", "a! b!", ["old_test_fails a", "old_test_fails b"]),
        ("a b", "a b", "a- b", ["old_test_fails a"]),
        ("a b", "a b", "b", ["old_test_fails a"]),
        ("a b", "a b", "b c", ["old_test_fails a"]),
        ("a b", "a b", "", ["old_test_fails a b"]),
        ("a! b", "a b", "a! b", []),
        ("a b", "b", "a b", ["tests_removed a"]),
        ("a b", "b c", "a b", []),
        ("a b", "a b", "x y", []),
        ("a b", "a b", "x", ["old_test_fails a b"]),
        ("a b", "a b", "x y z!", ["old_test_fails z"]),
    ],
)
def test_what_passed_at_the_base_must_pass_as_it_was_written(base, head, old, expected):
    assert found(base, head, old) == expected


@pytest.mark.parametrize(
    ("base", "old", "expected"),
    [((3, 0), (3, 0), 0), ((3, 0), (2, 0), 1), ((3, 0), (3, 1), 1), ((3, 1), (3, 1), 0), ((3, 1), (4, 2), 1)],
)
def test_where_a_reader_only_counts_the_counts_decide(base, old, expected):
    base, old = ({"tests": Cases({}, *counts)} for counts in (base, old))
    assert found(base, cell(unnamed_passes=3), old) == ["old_test_fails tests"] * expected
    assert "only the counts were compared: 3 passed, and now 3" in notes(base, cell(unnamed_passes=3), old)


def test_a_change_to_tests_and_code_needs_the_run_of_the_old_tests():
    assert codes(missing_old_run(change("a", "a"))) == ["no_evidence"]
    assert (
        missing_old_run(change("a", "a", "a")) == missing_old_run(change("a", "a", touched=ONLY_CODE)) == []
    )
    assert found("a", "a") == []  # `release --base` compares without that run.


def test_only_a_quarantine_that_names_the_test_excuses_it():
    assert found("a b", "a b", "a! b!", quarantine=["a"]) == ["old_test_fails b"]
    rows = [CaseRow("run", "works", "passed", "", "", "", file) for file in ("a.test.js", "b.test.js")]
    both = {"tests": Cases(keyed(rows))}
    old = {"tests": Cases(keyed([rows[0]._replace(status="failed"), rows[1]]))}
    assert found(both, both, old, quarantine=["works"]) == ["old_test_fails works"]
    cells = [two(each, cell("c")) for each in (both, both, old)]
    assert found(*cells, quarantine=["works"]) == ["old_test_fails works"]


def test_a_file_that_does_not_load_is_one_finding_and_its_tests_raise_no_other():
    old = cell("b", load_failures=(unloaded("a", "test_a.py"),))
    assert found("a ax b", "b", old) == ["old_tests_unusable test_a.py"]
    [summary] = compare_tests(change("a ax b", "b", old))[1].old_tests
    assert (summary.passed, [(each.name, each.tests) for each in summary.unusable]) == (1, [("test_a.py", 2)])
    assert found("a b c", "b", cell("b c", load_failures=(unloaded("a", "test_a.py"),))) == [
        "old_tests_unusable test_a.py",
        "tests_removed c",
    ]


def test_files_that_do_not_load_are_one_finding_only_if_they_are_all():
    rows = (unloaded("a", "test_a.py"), unloaded("b", "test_b.py"))
    assert found("a b", "a b", cell(load_failures=rows)) == ["old_tests_unusable test_a.py test_b.py"]
    assert len(found("a b c", "a b c", cell("c", load_failures=rows))) == 2
    assert found("c", "c", cell("c", load_failures=rows)) == []


def test_a_go_package_is_named_and_not_its_file():
    old = cell("b", load_failures=(unloaded("a", "a_test.go"),))
    assert found(cell("a b", file=""), "a b", old) == ["old_tests_unusable a"]


def test_a_run_that_stopped_is_unusable_if_it_lost_a_test():
    assert found("a b", "a b", cell("a", problem="it timed out")) == ["old_tests_unusable tests"]
    assert found("a b", "a b", cell("a b", problem="a new step had no test")) == []


def test_old_tests_that_rewrote_their_own_files_prove_nothing():
    old = cell("a", altered="a.snap changed")
    assert found("a", "a", old) == ["old_tests_unusable tests"]
    assert found(old, "a", old) == []


def test_a_file_that_was_set_aside_counts_unless_it_is_only_new():
    assert found("a b", "a b", "a b", set_aside=[unloaded("", "test_a.py")]) == [
        "old_tests_unusable test_a.py"
    ]
    added, row = EditedFile("test_c.py", "added"), unloaded("", "test_c.py")
    assert found("a", "a c", "a", replace(BOTH, tests=[added]), [row]) == []
    moved = replace(BOTH, tests=[added, EditedFile("test_b.py", "removed")])
    assert found("a", "a c", "a", moved, [row]) == ["old_tests_unusable test_c.py"]
    for other in (EditedFile("test_c.py", "edited"), EditedFile("helper.py", "added")):
        assert found("a", "a", "a", replace(BOTH, tests=[other]), [unloaded("", other.path)])


def test_a_base_without_tests_blocks_and_every_old_failure_counts():
    broken = cell(problem="it gave no tests")
    assert found(broken, "a", "a") == ["base_unusable tests"]
    assert found(broken, "a b", "a! b") == ["base_unusable tests", "old_test_fails a"]
    assert found(broken, "a", touched=ONLY_CODE) == ["base_unusable tests"]


def test_a_base_that_may_only_lack_packages_is_stood_in_for_by_its_tests():
    broken = cell(problem="it gave no tests", log="No module named yaml")
    assert found(broken, "a", "a") == []
    assert "stand for it" in notes(broken, "a", "a")
    assert found(broken, "a", touched=ONLY_CODE) == []
    assert found(broken, "a", "a b") == ["tests_removed b"]
    assert found(broken, "a b", "a! b") == ["old_test_fails a"]
    assert found(broken, "a", "a!") == ["base_unusable tests", "old_test_fails a"]
    assert found(broken, "a", "a", runner_settings=["pyproject.toml"]) == ["base_unusable tests"]
    assert found(broken, "a", touched=replace(ONLY_CODE, is_compared=False)) == ["base_unusable tests"]
    assert found({"tests": broken["tests"]._replace(is_missing=True)}, "a", "a") == ["base_unusable tests"]


def test_a_failure_at_the_base_excuses_nothing_if_the_packages_changed():
    assert found("a! b", "a b", "a! b", NEW_PACKAGES) == ["old_test_fails a"]
    assert found("a! b", "a b", "a! b", replace(NEW_PACKAGES, keeps_packages=True)) == []
    assert found(cell("a! b", message="Cannot find module x"), "a b", "a! b") == ["old_test_fails a"]
    assert found("a! b c", "a b c", "a b", NEW_PACKAGES) == ["old_test_fails c"]
    assert found("a! b", "a b", "a b", NEW_PACKAGES, runner_settings=["tox.ini"]) == []
    counted = cell(unnamed_passes=2, unnamed_failures=1)
    assert found(counted, cell(unnamed_passes=3), counted, NEW_PACKAGES) == ["old_test_fails tests"]


def test_a_file_that_loads_on_neither_side_counts_if_the_packages_changed():
    partly = cell("b", load_failures=(unloaded("a", "test_a.py"),))
    assert found(partly, "a b", partly) == []
    assert found(partly, "a b", partly, NEW_PACKAGES) == ["old_tests_unusable test_a.py"]
    assert found(partly, "b", "b", NEW_PACKAGES, runner_settings=["tox.ini"]) == ["base_unusable tests"]


def test_a_test_of_an_untouched_file_was_not_renamed():
    assert found("a b", "b c", touched=ONLY_CODE) == ["tests_removed a"]
    assert found("a b", "b c", touched=replace(ONLY_CODE, is_compared=False)) == []
    assert found("a b", "b c", touched=replace(BOTH, code=[])) == []


def test_a_namesake_in_the_changed_code_does_not_stand_for_a_test():
    assert found("a", cell("a", file="app.py"), touched=ONLY_CODE) == ["old_test_fails a"]
    beside_another = {"tests": Cases(cell("a", file="app.py")["tests"].named | cell("b")["tests"].named)}
    assert found("a b", beside_another, touched=ONLY_CODE) == ["old_test_fails a"]
    assert found("a", "a", cell("a", file="app.py")) == ["old_test_fails a"]


def test_the_summary_says_what_was_left_out():
    inline = cell("a", file="app.py")
    assert notes("a", "a", "a") == notes("a", "a", touched=Touched()) == ""
    assert "ran as they are now: app.py" in notes(inline, inline, touched=ONLY_CODE)
    assert "`test_files` is empty" in notes("a", "a", touched=replace(ONLY_CODE, is_compared=False))
    assert "none of its files" in notes("a", "a", touched=replace(ONLY_CODE, test_files=[]))
    assert notes("a", "a", touched=replace(ONLY_CODE, test_files=[], code=["a.md", "lib.rs"])) == ""


def test_the_summary_names_what_came_and_went():
    changes = compare_tests(change("a b c", "a b- d", "a! b c"))[1]
    named = (changes.added, changes.removed, changes.skipped, changes.old_tests[0].failing)
    assert [[test.name for test in tests] for tests in named] == [["d"], ["c"], ["b"], ["a"]]
    assert [(test.status, test.message) for test in named[3]] == [("failed", "boom")]


def test_a_failure_is_told_by_its_first_line_and_its_expectation():
    old = cell("a!", message="Error:\n  not equal\n  at x\nExpected: 1\nReceived:  2\nat y")
    [failure] = compare_tests(change("a", "a", old))[0].findings
    assert failure.message == "a fails on the new code: Error: not equal; Expected: 1; Received: 2"
    assert failure.subjects == (Subject("a", "test_a.py"),)


def test_a_failed_capability_says_why_it_was_not_compared():
    def said(*sides, **facts):
        return " | ".join(summary_of_failed(change(*sides, **facts)).not_compared)

    assert said("a b", "a!") == "tests: it does not pass, so its old tests were not run"
    assert "stopped early" in said("a b", cell("a!", has_ended=False), touched=ONLY_CODE)
    assert said("a", cell("a!", has_ended=False), touched=ONLY_CODE) == ""
    assert "no tests to compare with" in said(cell(problem="it crashed"), "a!", touched=ONLY_CODE)


def test_an_example_is_no_test_file_unless_it_ran_or_is_new():
    example = EditedFile("examples/test_a.py", "edited")
    kept = [EDITED, EditedFile("examples/test_b.py", "added"), EditedFile("examples/data.json", "edited")]
    touched = replace(BOTH, tests=[example, *kept])
    assert without_examples(touched, cell("a").values()).tests == kept
    for runs in (cell(), cell("a", file=""), cell("a e", file="{}xamples/test.py")):
        assert without_examples(touched, runs.values()) == touched


def test_only_a_test_that_did_not_run_was_missed():
    assert [missed(change("a b c", "a", old)) for old in ("a b c", "a! b- c", "a")] == [0, 0, 2]
    assert missed(change(cell(unnamed_passes=2), "a", cell(unnamed_passes=1))) == 1


def test_a_loss_among_counted_tests_is_put_down_to_a_file_that_does_not_load():
    counted, rows = cell(unnamed_passes=3), (unloaded("a", "test_a.py"),)
    assert found(counted, counted, cell(unnamed_passes=2, load_failures=rows)) == [
        "old_tests_unusable test_a.py"
    ]


def test_with_nothing_known_of_the_base_an_old_run_that_stopped_is_unusable():
    broken = cell(problem="it gave no tests")
    assert found(broken, "a", cell("a", problem="it timed out"))[1:] == ["old_tests_unusable tests"]


def test_a_file_that_was_set_aside_excuses_only_its_own_tests():
    assert found("a b", "a b", "", set_aside=[unloaded("", "test_a.py")])[0] == "old_test_fails b"
    placeless = cell("a b", file="")
    assert found(placeless, placeless, cell(), set_aside=[unloaded("a", "a.rs")])[0] == "old_test_fails b"


def test_a_test_with_no_file_or_in_rust_shares_one_with_the_code_only_as_a_doctest():
    rust = replace(BOTH, code=["lib.rs"])
    passing, failing = (cell(text, file="lib.rs") for text in ("a", "a!"))
    assert found(passing, passing, failing, rust) == ["old_test_fails a"]
    doctest = cell("app::app.f", file="")
    assert found(doctest, doctest, cell("app::app.f!", file="")) == []


def two(first, second):
    return {"tests": first["tests"], "other": second["tests"]}


def test_one_cell_of_a_matrix_is_enough_for_a_finding():
    sound, broken = cell("a"), cell(problem="it gave no tests", log="No module named yaml")
    both = two(sound, sound)
    assert found(both, both, two(sound, cell("a", altered="a.snap"))) == ["old_tests_unusable tests"]
    rewrites = cell("a", altered="a.snap")
    assert found(two(sound, rewrites), both, two(sound, rewrites)) == []
    assert found(two(broken, broken), both, two(sound, cell(problem="no"))) == ["old_tests_unusable tests"]
    partly = two(cell("a! b"), cell("b", load_failures=(unloaded("a", "test_a.py"),)))
    passing = two(cell("b"), cell("b"))
    assert found(partly, passing, passing, NEW_PACKAGES, runner_settings=["x"]) == ["base_unusable tests"]
    untried = two(broken, cell(problem="nobody ran it", is_missing=True))
    assert found(untried, both, both) == ["base_unusable tests"]


def test_a_change_of_tests_alone_needs_no_old_run_and_cannot_stand_in_for_its_base():
    only_tests, broken = replace(BOTH, code=[]), cell(problem="it gave no tests", log="No module named yaml")
    assert missing_old_run(change("a", "a", touched=only_tests)) == []
    assert found(broken, "a", touched=only_tests) == ["base_unusable tests"]
    assert compare_tests(change(broken, "a", touched=only_tests))[1].added == ()


def test_a_base_with_nothing_wrong_is_not_doubted():
    assert notes(cell("a", log="No module named yaml"), "a", "a") == notes("a", "a", "a", NEW_PACKAGES) == ""


def test_one_sign_of_a_missing_package_puts_the_base_in_doubt():
    base = cell("a! b", load_failures=(unloaded("c", "test_c.py", "No module named yaml"),))
    assert found(base, "a b", "a! b") == ["old_test_fails a"]


def test_the_new_code_may_rename_the_cases_of_an_old_test_and_new_tests_may_not():
    assert found("a[x] b", "a[x] b", "a[y] b") == []
    assert found("a[x] b c!", "a[y] b c", "a[y] b c", NEW_PACKAGES) == []
    old = cell("a[x]", load_failures=(unloaded("b", "test_b.py"),))
    assert codes(compare_tests(change("a[x] b", "a[y]", old))[0].warnings) == ["tests_removed"]


def test_a_failure_is_listed_once_where_every_failure_counts():
    [summary] = compare_tests(change("a b c!", "a b c", "a! b c", NEW_PACKAGES))[1].old_tests
    assert [test.name for test in summary.failing] == ["a"]


def test_a_base_with_no_pass_was_not_renamed():
    assert found("a!", "a", "a! b!") == []


def test_all_files_are_one_finding_whether_nothing_ran_or_only_other_tests_did():
    rows = (unloaded("a", "test_a.py"), unloaded("b", "test_b.py"))
    one = ["old_tests_unusable test_a.py test_b.py"]
    assert found("a b", "a b", cell("c", load_failures=rows)) == one
    broken = cell(problem="it gave no tests")
    assert found(broken, "a b", cell(load_failures=rows, problem="it stopped"))[1:] == one
    for ran in (cell("c-", load_failures=rows), cell(unnamed_passes=1, load_failures=rows)):
        assert len(found(broken, "a b", ran)[1:]) == 2
        assert len(found(two(broken, broken), two(cell("a"), cell("a")), two(ran, cell()))[1:]) == 2


def test_a_lost_test_is_put_down_to_its_own_file_before_a_failure_of_the_whole_run():
    rows = (unloaded("", "conftest.py"), unloaded("a"))
    assert found("a b", "a b", cell(load_failures=rows)) == ["old_tests_unusable a conftest.py"]


def test_a_doctest_in_a_file_that_the_change_leaves_alone_is_an_old_test():
    passing, failing = (cell(f"app::doc::lib.rs{mark}", file="lib.rs") for mark in ("", "!"))
    assert found(passing, passing, failing) == ["old_test_fails app::doc::lib.rs"]


def test_beside_tests_in_the_changed_code_only_a_test_file_must_keep_its_tests():
    def joined(*cells):
        return {"tests": Cases(keyed(test for each in cells for test in each["tests"].named.values()))}

    inline = cell("i", file="app.py")
    assert found(joined(inline, cell("a")), inline, touched=ONLY_CODE) == ["tests_removed a"]
    assert found(cell("a", file="lib.py"), cell("a", file="app.py"), touched=ONLY_CODE) == []
    assert found(cell("a", file="lib.py"), cell("b", file="lib.py"), touched=ONLY_CODE) == []
    assert found(inline, inline) == []
