"""Whether a change's own tests fail without it."""

from dataclasses import replace

import pytest

from evidence.rules.change_facts import Exchanged
from evidence.rules.old_tests import compare_tests
from evidence.rules.proof import judge_proof, needs_proof, prove, run_at_hand
from tests.rules.changes import BOTH, ONLY_CODE, cell, change, unloaded
from tests.rules.facts import codes


@pytest.mark.parametrize(
    ("on_base", "set_aside", "expected"),
    [
        (cell("a b"), (), ("", "", "b")),
        (cell("a b!"), (), ("b", "", "")),
        (cell("a b-"), (), ("", "", "")),
        (cell("a", problem="it timed out"), (), ("", "", "")),
        (cell("a", load_failures=(unloaded("b", "test_b.py"),)), (), ("", "b", "")),
        (cell("a", load_failures=(unloaded("c", "test_c.py"),)), (), ("", "", "")),
        (cell("a", load_failures=(unloaded("", "conftest.py"),)), (), ("", "b", "")),
        (cell("a"), [unloaded("", "test_b.py")], ("", "b", "")),
        (cell("a"), [unloaded("", "test_c.py")], ("", "", "")),
        (cell("a b", unnamed_failures=1), (), ("1 that its reader only counts", "", "b")),
    ],
)
def test_a_change_is_proven_by_a_test_that_fails_or_does_not_load_without_it(on_base, set_aside, expected):
    facts = change("a", "a b", "a")
    proof = prove(facts, Exchanged(on_base, "", set_aside), compare_tests(facts)[1].added)
    named = (proof.fail_without, proof.do_not_load, proof.pass_anyway)
    assert tuple(" ".join(test.name for test in tests) for tests in named) == expected
    assert codes(judge_proof([proof])) == ["change_unproven"] * (not any(expected[:2]))


def test_fewer_counted_tests_prove_a_change_only_if_a_file_did_not_load():
    def do_not_load(**facts):
        proof = prove(change("a", cell(unnamed_passes=2)), Exchanged(cell(**facts), ""), [])
        return [test.name for test in proof.do_not_load]

    rows = (unloaded("b", "test_b.py"),)
    assert do_not_load(unnamed_passes=1, load_failures=rows) == ["test_b.py"]
    assert do_not_load(unnamed_passes=1) == do_not_load(unnamed_passes=2, load_failures=rows) == []


def test_a_change_with_no_capability_to_prove_it_is_unproven():
    assert codes(judge_proof([])) == ["change_unproven"]


def test_only_a_change_that_is_known_to_touch_no_code_needs_no_proof():
    only_tests = change("a", "a", touched=replace(BOTH, code=[]))
    assert not needs_proof([only_tests])
    assert needs_proof([only_tests, change("a", "a")]) and needs_proof([])


def test_the_run_of_the_base_serves_only_if_no_test_file_changed():
    assert run_at_hand(change("a!", "a")) is None
    assert run_at_hand(change("a!", "a", touched=ONLY_CODE, base_path="b")) == Exchanged(cell("a!"), "b")


def test_a_test_with_no_file_is_put_down_to_a_file_that_was_set_aside():
    facts = change("a", cell("a b", file=""))
    proof = prove(facts, Exchanged(cell("a", file=""), "", [unloaded("b", "tests/b.rs")]), [])
    assert [test.name for test in proof.do_not_load] == ["b"]


def test_a_case_that_the_old_code_names_otherwise_is_still_the_same_test():
    proof = prove(change("a", "a b[x]"), Exchanged(cell("a b[y]!"), ""), [])
    assert [test.name for test in proof.fail_without] == ["b[y]"]
