"""What `validate` and the index demand of one bundle."""

from dataclasses import replace

import pytest

from evidence.rules.freshness import CommitFacts, SourceFacts, is_only_old
from evidence.rules.pins import misplaced, row_for, row_mismatches
from evidence.rules.validation import Demands, judge_record, judge_released
from tests.rules.facts import COMMIT, DIGEST, RUN_ID, codes, manifest, run

SAME = CommitFacts(tree_sha=COMMIT, inputs_sha256=DIGEST, scenario_sha256=DIGEST)
FRESH = SourceFacts(project_dir="", head=SAME, recorded=SAME)
STALE = replace(FRESH, head=replace(SAME, inputs_sha256="e" * 64))
ABSENT = replace(STALE, recorded=None)
DIRTY = {"working_tree_state": "dirty"}


@pytest.mark.parametrize(
    ("changes", "demands", "source", "findings", "warnings"),
    [
        ({}, "", None, "", ""),
        ({}, "verified passing fresh", FRESH, "", ""),
        ({"result": "FAIL"}, "", None, "", ""),
        ({"result": "FAIL"}, "passing", None, "not_passing", ""),
        ({"result": "FAIL"}, "verified", FRESH, "", "not_passing"),
        (DIRTY, "", None, "", "unverified"),
        (DIRTY, "verified", FRESH, "unverified", ""),
        ({}, "verified", None, "source_unknown", ""),
        ({}, "fresh", None, "source_unknown", ""),
        ({}, "verified no_repo", None, "", "repo_not_checked"),
        ({}, "no_repo", None, "", ""),
        ({}, "verified", STALE, "", "stale"),
        ({}, "verified", ABSENT, "source_unknown", "stale"),
        ({}, "fresh", ABSENT, "stale", ""),
    ],
)
def test_only_what_is_demanded_fails(changes, demands, source, findings, warnings):
    judged = judge_record(run(**changes), Demands(**dict.fromkeys(demands.split(), True)), source)
    assert [codes(each) for each in judged] == [findings.split(), warnings.split()]


def test_a_bundle_is_only_old_if_its_commit_is_absent_and_it_is_of_this_project():
    sources = (ABSENT, STALE, replace(FRESH, recorded=None), replace(ABSENT, project_dir="sub/"))
    assert [is_only_old(manifest(), source) for source in sources] == [True, False, False, False]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (f"pins/tests/{RUN_ID}", []),
        (f"pins/lint/{RUN_ID}", ["pin_mismatch"]),
        (f"/pins/tests/{RUN_ID}", ["unsafe_path"]),
        (f"pins/../{RUN_ID}", ["unsafe_path"]),
    ],
)
def test_a_pin_has_one_place(path, expected):
    assert codes(misplaced(row_for(run(), "tests", path, ""), "pins")) == expected


def test_a_row_pins_only_the_bundle_that_it_was_written_for():
    row = row_for(run(), "tests", "pins", "")
    assert row_mismatches(row, run()) == []
    for other in (run(scenario="lint"), replace(run(), lock_sha256="e" * 64)):
        assert codes(row_mismatches(row, other)) == ["pin_mismatch"]


def test_a_waived_capability_of_a_release_fails_only_the_demand_for_a_pass():
    assert codes(judge_released(None, Demands(passing=True), None)) == ["not_pinned"]
    assert judge_released(None, Demands(verified=True), None) == []
    assert codes(judge_released(run(result="FAIL"), Demands(passing=True), None)) == ["not_passing"]
