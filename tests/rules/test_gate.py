"""The gate and the rules that it calls. Most cases are the self-test's vectors."""

from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from evidence.commands.self_test.gate import actual_answer, expected_answer, facts_of, load_gate_vectors
from evidence.model.codes import GATE
from evidence.model.rows import CaseRow
from evidence.rules.freshness import CommitFacts, SourceFacts, source_failures, staleness
from evidence.rules.gate import decide, judge_pin, shortfalls
from evidence.rules.gate_facts import CheckoutFacts
from evidence.rules.named_tests import matches, required_tests
from evidence.rules.other_runs import is_failure_of
from tests.rules.facts import RUN_ID, batch, batch_manifest, codes, manifest, run

VECTORS = {vector.name: vector for vector in load_gate_vectors()}


@pytest.mark.parametrize("name", VECTORS)
def test_each_vector_gets_its_answer(name):
    assert actual_answer(VECTORS[name]) == expected_answer(VECTORS[name])


def test_the_vectors_cover_the_codes_that_these_rules_give():
    expected = {code for vector in VECTORS.values() for code in vector.expect}
    elsewhere = {"too_many_skips", "pass_rate_too_low", "policy_weakened", "tests_removed"}
    assert GATE.keys() - expected <= elsewhere
    assert len(VECTORS) == len(load_gate_vectors())


def test_the_facts_of_a_checkout_survive_being_stored_as_json():
    adapter = TypeAdapter(CheckoutFacts)
    for facts in map(facts_of, VECTORS.values()):
        for checkout in (each.checkout for each in facts.evidence.values() if each.checkout):
            assert adapter.validate_json(adapter.dump_json(checkout)) == checkout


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


def test_a_batchs_own_failure_is_no_other_run():
    own = run(slot=2, run_id=RUN_ID[:-1] + "2", result="FAIL")
    assert not is_failure_of(batch([run(slot=1), own]), own.manifest)


def test_a_row_names_its_signers_and_required_tests():
    signed = facts_of(VECTORS["a pin with a trusted signature"])
    assert decide(signed).capabilities[0].signers == ("ci",)
    damaged = replace(
        signed.evidence["tests"], damage=facts_of(VECTORS["a damaged pin"]).evidence["tests"].damage
    )
    assert decide(replace(signed, evidence={"tests": damaged})).capabilities[0].signers == ()
    [row] = decide(facts_of(VECTORS["a required test that was skipped"])).capabilities
    assert row.policy == ("must_pass `*`: 1 of 2 passed",)


@pytest.mark.parametrize("statuses", [("failed", "passed"), ("passed", "failed")])
def test_a_required_test_shows_as_passed_only_if_it_always_did(statuses):
    tests = {status: [CaseRow("run", "a", status, "", "", "")] for status in statuses}
    assert required_tests("a", tests) == {"a": "failed"}


def test_half_of_the_facts_prove_nothing():
    facts = facts_of(VECTORS["a fresh, passing pin"])
    for lacking in ("record", "checkout"):
        half = replace(facts.evidence["tests"], **{lacking: None})
        assert codes(decide(replace(facts, evidence={"tests": half})).findings) == ["source_unknown"]


def test_a_failure_is_pinned_only_on_request():
    assert codes(judge_pin("tests", facts_of(VECTORS["a failing pin"])).findings) == ["not_passing"]


@pytest.mark.parametrize(
    ("tree_source", "serves_head", "expected"),
    [("", False, "source_unknown"), ("", True, "source_unknown"), ("worktree", False, "unverified")],
)
def test_serving_head_excuses_no_bundle_of_a_commit_from_its_tie_to_it(tree_source, serves_head, expected):
    facts = facts_of(VECTORS["a fresh, passing pin"])
    pin = facts.evidence["tests"]
    record = replace(pin.record, manifest=pin.record.manifest.model_copy(update={"tree_source": tree_source}))
    elsewhere = replace(pin.checkout, source=replace(pin.checkout.source, project_dir="sub/"))
    offered = replace(pin, record=record, checkout=elsewhere, serves_head=serves_head)
    found = codes(decide(replace(facts, evidence={"tests": offered})).findings)
    assert {expected, "source_unknown"} <= set(found)
    assert ("stale" in found) is not serves_head


def test_a_run_of_uncommitted_files_claims_no_commit():
    source = SourceFacts(project_dir="", head=CommitFacts(), recorded=None)
    assert source_failures(manifest(tree_source="worktree"), source) == []


@pytest.mark.parametrize(
    ("name", "is_short"), [("a fresh, passing pin", False), ("a failing pin", True), ("a damaged pin", True)]
)
def test_the_shortfalls_of_a_bundle_are_the_findings_of_its_row(name, is_short):
    facts = facts_of(VECTORS[name])
    found = shortfalls(facts.config.capabilities["tests"], facts.evidence["tests"], facts)
    assert (bool(found), codes(found)) == (is_short, codes(decide(facts).findings))
