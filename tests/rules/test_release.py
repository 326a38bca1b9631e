"""A release's decision, derived from what its file holds."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from evidence.model.config_file import parse_config
from evidence.model.errors import Refusal
from evidence.model.findings import Subject, finding
from evidence.rules import release as rules
from evidence.rules.freshness import CommitFacts, SourceFacts
from evidence.rules.other_runs import KnownFailure
from evidence.rules.release_document import BaseFacts, Decision, PinFacts, ReleaseDocument, Remark
from tests.rules.facts import COMMIT, DIGEST, OTHER_COMMIT, RUN_ID, batch, codes, run, step

POLICY = '[scenarios.unit]\ncommand = "true"\n[capabilities.tests]\nscenario = "unit"\n'
EXCUSE = 'reason = "It is being rewritten.", owner = "Ann", until = 2026-01-02'
PARSED = parse_config(POLICY.encode())
SCENARIO = PARSED.scenario_sha256("unit", "strict", "deterministic")
HEAD = CommitFacts(tree_sha=COMMIT, inputs_sha256=DIGEST, scenario_sha256=SCENARIO)
SOURCE = SourceFacts(project_dir="", head=HEAD, recorded=HEAD)
NOW = datetime(2026, 1, 2, tzinfo=UTC)
LATER_ID = RUN_ID[:-1] + "2"
PASSING = run(metrics=[("run", "time", 2)], scenario_sha256=SCENARIO, products=[DIGEST])
FAILING = run([step(result="FAIL")], scenario_sha256=SCENARIO, run_id=LATER_ID, result="FAIL")
BROKEN_SETUP = step(role="setup", result="ERROR")
FAILURE = KnownFailure(run_id=LATER_ID, result="FAIL", seed="", passed=1)


def document(base=None, signature_required=False, **pin):
    facts = {"run_id": RUN_ID, "recorded_here": False, "signers": (), "source": SOURCE, "failures": ()}
    return ReleaseDocument(
        tool_version="2",
        project="app",
        project_dir="",
        commit_sha=COMMIT,
        tree_sha=COMMIT,
        policy_sha256=DIGEST,
        decided_at_utc="2026-01-02T00:00:00Z",
        signature_required=signature_required,
        pins={"tests": PinFacts(**facts | {"base_metrics": None} | pin)},
        base=base,
        bundles={},
        decision=Decision(gate="OPEN", capabilities={"tests": "PROVEN"}, waivers=(), quarantines=()),
    )


def release(policy="", **changes):
    stored, config = document(**changes), parse_config((POLICY + policy).encode()).config
    facts = rules.facts_of(stored, config, {RUN_ID: PASSING}, {RUN_ID: {}})
    return rules.Release(stored, facts, rules.decide_release(facts, stored.base), DIGEST)


def base(**changes):
    removed = Remark(code="tests_removed", message="a (gone)", subjects=(Subject("a"),))
    facts = {"commit_sha": OTHER_COMMIT, "allow_weaker": False, "findings": (removed,), "warnings": ()}
    return BaseFacts(**facts | changes)


def test_an_open_gate_lets_the_products_of_its_passing_runs_ship():
    made = release()
    assert rules.judge_stored_decision(made) == rules.judge_today(made, NOW) == []
    assert made.products == [("tests", RUN_ID, "app", DIGEST)]
    assert not made.needs_signature


def test_a_stored_yes_that_the_facts_do_not_give_is_a_contradiction():
    made = release(failures=(FAILURE,))
    assert codes(rules.judge_stored_decision(made)) == ["contradiction", "contradicted"]
    decision = rules.decision_of(made.facts.config, made.gate)
    assert (decision.gate, decision.capabilities, made.products) == ("CLOSED", {"tests": "BLOCKED"}, [])


@pytest.mark.parametrize(
    "demand", [{"signature_required": True}, {"policy": '[trust]\nkeys = ["a.pub"]\n'}], ids=str
)
def test_a_pin_from_elsewhere_needs_a_signer_where_either_side_demands_it(demand):
    assert release(**demand).needs_signature
    assert codes(release(**demand).gate.findings) == ["signature_missing"]
    assert release(**demand, signers=("ci",)).gate.ok
    assert release(**demand, recorded_here=True).gate.ok


@pytest.mark.parametrize(
    ("changes", "is_open"),
    [
        ({}, False),
        ({"findings": ()}, True),
        ({"allow_weaker": True}, True),
        ({"accept": ("tests_removed=a",)}, True),
        ({"accept": ("tests_removed=b",)}, False),
    ],
)
def test_what_the_comparison_found_closes_the_gate_unless_it_was_accepted(changes, is_open):
    assert release(base=base(**changes)).gate.ok is is_open
    assert not release(base=base(**changes), failures=(FAILURE,)).gate.ok


def test_a_waiver_ships_nothing_and_is_judged_again_on_the_day_of_signing():
    made = release(f"waiver = {{ {EXCUSE} }}", failures=(FAILURE,))
    decision = rules.decision_of(made.facts.config, made.gate)
    assert (decision.capabilities, made.products) == ({"tests": "WAIVED"}, [])
    assert [(each.capability, each.until) for each in decision.waivers] == [("tests", "2026-01-02")]
    assert "contradicted" not in codes(rules.judge_today(made, NOW))
    assert "contradicted" in codes(rules.judge_today(made, NOW + timedelta(days=1)))
    unneeded = release(f'min_passed = 1\nwaiver = {{ {EXCUSE} }}\nquarantine = [{{ test = "a", {EXCUSE} }}]')
    decision = rules.decision_of(unneeded.facts.config, unneeded.gate)
    assert (decision.waivers, [each.test for each in decision.quarantines]) == ((), ["a"])


def test_a_file_from_the_future_is_not_signed():
    assert rules.judge_today(release(), NOW - timedelta(minutes=10)) == []
    assert codes(rules.judge_today(release(), NOW - timedelta(minutes=11))) == ["contradiction"]


@pytest.mark.parametrize(
    ("pin", "others", "says"),
    [
        ({}, [], ""),
        ({"recorded_here": True}, [], ""),
        ({"failures": (FAILURE,)}, [], ""),
        ({"failures": (FAILURE,)}, [FAILING], ""),
        ({"source": replace(SOURCE, head=CommitFacts())}, [], ""),
        ({}, [FAILING], "neither a pin nor a known failure"),
        ({"run_id": LATER_ID}, [], "no bundle"),
        ({"recorded_here": True}, [run(scenario_sha256=SCENARIO, commit_sha=OTHER_COMMIT)], "another commit"),
        ({}, [run(scenario_sha256=SCENARIO, commit_sha=OTHER_COMMIT)], ""),
        ({"source": replace(SOURCE, project_dir="sub/")}, [], "another project"),
        ({"source": replace(SOURCE, head=replace(HEAD, scenario_sha256=DIGEST))}, [], "another scenario"),
        ({}, [run(scenario="gone")], "another scenario"),
        ({"failures": (replace(FAILURE, in_setup=True),)}, [replace(FAILING, steps=[BROKEN_SETUP])], ""),
        ({"failures": (replace(FAILURE, seed="7"),)}, [FAILING], "is not the failure"),
        ({"failures": (replace(FAILURE, in_setup=True),)}, [FAILING], "is not the failure"),
        ({"failures": (FAILURE,)}, [run(run_id=LATER_ID, result="FAIL")], "is not the failure"),
    ],
)
def test_the_facts_must_agree_with_the_policy_and_the_bundles(pin, others, says):
    records = {each.manifest.run_id: each for each in (PASSING, *others)}
    first = next(rules.document_against_contents(document(**pin), PARSED, records), "")
    assert says in first
    assert bool(first) == bool(says)


def test_a_pin_must_be_of_a_capability_of_the_policy():
    other = parse_config(POLICY.replace("tests", "lint").encode())
    assert "no such capability" in next(rules.document_against_contents(document(), other, {RUN_ID: PASSING}))


def test_a_bundle_is_from_this_job_by_its_commit_and_its_ci_run_or_machine():
    here, there = (run(machine_id=digit * 16) for digit in "12")
    assert rules.is_from_this_job(here, COMMIT, "", "1" * 16)
    assert not rules.is_from_this_job(here, OTHER_COMMIT, "", "1" * 16)
    assert not rules.is_from_this_job(batch([here, there]), COMMIT, "", "1" * 16)
    in_ci = run(ci_job_url="https://ci.example/runs/1/attempts/1")
    assert rules.is_from_this_job(in_ci, COMMIT, "https://ci.example/runs/1/attempts/2", "1" * 16)
    assert not rules.is_from_this_job(in_ci, COMMIT, "https://ci.example/runs/2/attempts/1", "1" * 16)


@pytest.mark.parametrize("key", ["base_metrics", "base_values"])
def test_a_regression_from_the_stored_base_closes_the_gate(key):
    made = release('checks = [{ metric = "time", max_increase = 0 }]', **{key: {"`time`": 1.0}})
    assert codes(made.gate.findings) == ["metric_regressed"]


def test_a_capability_that_is_not_gated_ships_nothing():
    assert release("required = false").products == []


def test_a_file_is_signed_only_at_its_own_commit_project_and_tree():
    assert rules.judge_checkout(document(), COMMIT, "", COMMIT) == []
    assert codes(rules.judge_checkout(document(), OTHER_COMMIT, "", OTHER_COMMIT)) == ["stale"]
    assert codes(rules.judge_checkout(document(), COMMIT, "sub/", COMMIT)) == ["source_unknown"]
    assert codes(rules.judge_checkout(document(), COMMIT, "", OTHER_COMMIT)) == ["source_unknown"]


def test_each_policy_file_must_be_that_of_the_checkout():
    files = {"evidence.toml": b"policy", "signers": b"key"}
    assert rules.judge_policy_files(files, files.get) == []
    for name, says in (("evidence.toml", "its policy"), ("signers", "trusted signer")):
        [found] = rules.judge_policy_files(files, (files | {name: b""}).get)
        assert found.code == "contradiction" and says in found.message


def test_the_digests_of_the_checkout_decide_in_place_of_the_stated_ones():
    moved = {"tests": replace(SOURCE, head=replace(HEAD, inputs_sha256="e" * 64))}
    assert codes(rules.judge_sources(release(), {"tests": SOURCE})) == []
    assert codes(rules.judge_sources(release(), moved)) == ["contradiction", "stale"]
    waivable = release(f"waiver = {{ {EXCUSE} }}")
    assert "other waivers" in list(rules.judge_sources(waivable, moved))[-1].message


def test_products_come_from_the_first_run_that_is_here_and_clashing_names_get_folders():
    first, second = (rules.Product("tests", run_id, "app", run_id) for run_id in "12")
    assert rules.choose_products([first, second], {"2"}) == {"app": second}
    assert rules.choose_products([first, second], set()) == {"app": first}
    other = second._replace(capability="arm")
    assert rules.choose_products([first, other], set()) == {"tests/app": first, "arm/app": other}
    assert list(rules.choose_products([first, other._replace(sha256="1")], set())) == ["app"]


@pytest.mark.parametrize("name", ["", ".", "./", "/app", "//app", "..", "dist/../../app"])
def test_a_product_cannot_leave_its_folder(name):
    with pytest.raises(Refusal) as refused:
        rules.choose_products([rules.Product("tests", RUN_ID, name, DIGEST)], set())
    assert codes(refused.value.findings) == ["unsafe_path"]


def test_a_page_is_rendered_anew_unless_it_is_right_or_a_trusted_signer_signed_it():
    def page(stored, is_signed=False, is_vouched_for=False):
        signed = {"is_signed": is_signed, "is_vouched_for": is_vouched_for}
        return rules.page_to_sign(stored, lambda: b"right", "file", **signed)

    assert page(b"edited") == page(None) == b"right"
    assert page(b"right") is page(b"right", is_signed=True) is page(b"older", True, True) is None
    with pytest.raises(Refusal) as refused:
        page(b"edited", is_signed=True)
    assert codes(refused.value.findings) == ["contradiction"]


def test_products_of_another_version_than_the_tag_warn_unless_the_project_states_one():
    def warnings(tag, policy=""):
        made = release(policy)
        return codes(rules.built_before_the_tag(made.facts, made.gate, tag))

    assert warnings("v2") == ["built_before_tag"]
    assert warnings("v1") == warnings("") == warnings("v2", "required = false") == []
    assert warnings("v2", '[project]\nversion = "cat VERSION"') == []


def test_a_store_that_cannot_be_read_stops_a_release_unless_this_job_recorded_every_pin():
    errors = [finding("io_failed", "no route")]
    assert codes(rules.judge_unread_store(errors, ["a", "b"], {"a"})) == ["io_failed"]
    assert rules.judge_unread_store(errors, ["a"], {"a"}) == rules.judge_unread_store([], ["a"], ()) == []


def test_a_file_holds_no_value_that_is_not_finite():
    with pytest.raises(ValueError, match="finite"):
        document(base_metrics={"`time`": float("inf")})
