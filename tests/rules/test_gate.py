"""The gate and the rules that it calls. Most cases are the self-test's vectors."""

from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from evidence.conformance.gate import actual_answer, expected_answer, facts_of, load_gate_vectors
from evidence.model.codes import GATE
from evidence.rules.freshness import CommitFacts, SourceFacts, source_failures, staleness
from evidence.rules.gate import decide
from evidence.rules.gate_facts import CheckoutFacts
from evidence.rules.named_tests import matches
from evidence.rules.other_runs import is_failure_of
from tests.rules.facts import RUN_ID, batch_manifest, codes, manifest, run

VECTORS = {vector.name: vector for vector in load_gate_vectors()}


def test_each_vector_gets_its_answer():
    for name, vector in VECTORS.items():
        assert actual_answer(vector) == expected_answer(vector), name


def test_the_vectors_cover_the_codes_that_these_rules_give():
    expected = {code for vector in VECTORS.values() for code in vector.expect}
    elsewhere = {"too_many_skips", "pass_rate_too_low", "policy_weakened", "tests_removed", "contradicted"}
    assert GATE.keys() - expected <= elsewhere
    assert len(VECTORS) == len(load_gate_vectors())


def test_a_decision_is_the_same_from_facts_that_were_stored_as_json():
    adapter = TypeAdapter(CheckoutFacts)
    for facts in map(facts_of, VECTORS.values()):
        stored = {
            name: replace(each, checkout=adapter.validate_json(adapter.dump_json(each.checkout)))
            for name, each in facts.evidence.items()
            if each.checkout
        }
        assert decide(replace(facts, evidence=facts.evidence | stored)) == decide(facts)


@pytest.mark.parametrize(
    ("name", "ok", "waived", "has_pin", "has_cure"),
    [
        ("a fresh, passing pin", True, False, True, False),
        ("a failing pin", False, False, True, True),
        ("a damaged pin", False, False, False, True),
        ("a pin of which nothing is known", False, False, False, True),
        ("a waiver, on the last day", True, True, False, True),
        ("a waiver that is not needed", True, False, True, False),
    ],
)
def test_a_row_says_how_its_capability_stands(name, ok, waived, has_pin, has_cure):
    row = decide(facts_of(VECTORS[name])).capabilities[0]
    assert (row.ok, row.waived, bool(row.pin), bool(row.cure)) == (ok, waived, has_pin, has_cure)


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("a", "a", True),
        ("a", "ab", False),
        ("A", "a", False),
        ("*", "", True),
        ("a*", "ba", False),
        ("*a", "ab", False),
        ("a*a", "a", False),
        ("a**a", "aa", True),
        ("*::test_refund*", "shop::test_refund[eur]", True),
        ("*b*b*", "aba", False),
        ("*b*bc", "abc", False),
        ("a*b*c", "a\nb b c", True),
        ("t[1]?.", "t[1]?.", True),
        ("t?", "tx", False),
        ("*a" * 50 + "b", "a" * 1000, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_only_a_star_is_special_in_a_test_pattern(pattern, name, expected):
    assert matches(pattern, name) is expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, True),
        ({"result": "ERROR"}, True),
        ({"interrupted": "SIGINT"}, True),
        ({"interrupted": "SIGINT", "result": "ERROR"}, False),
        ({"result": "PASS"}, False),
        ({"run_id": RUN_ID}, False),
        ({"source_snapshot": "worktree"}, False),
        ({"input_source": "fixture"}, False),
        ({"project_dir": "sub/"}, False),
        ({"scenario": "lint"}, False),
        ({"inputs_sha256": "e" * 64}, False),
        ({"scenario_sha256": "e" * 64}, False),
    ],
    ids=str,
)
def test_which_other_runs_are_failures_of_the_same_thing(changes, expected):
    other = manifest(**{"run_id": RUN_ID[:-1] + "2", "result": "FAIL"} | changes)
    assert is_failure_of(run(), other) is expected
    assert not is_failure_of(run(), batch_manifest(run_id=RUN_ID[:-1] + "2", result="FAIL"))


def test_two_missing_digests_do_not_agree():
    source = SourceFacts(project_dir="", head=CommitFacts(), recorded=None)
    blank = manifest(inputs_sha256="", scenario_sha256="")
    assert codes(source_failures(blank, source) + staleness(blank, source)) == ["source_unknown", "stale"]
