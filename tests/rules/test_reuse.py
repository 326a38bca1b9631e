from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from evidence.model.config import Capability
from evidence.model.findings import finding
from evidence.rules import reuse
from tests.rules.facts import COMMIT, DIGEST, OTHER_COMMIT, batch, batch_manifest, manifest, run

OTHER = "e" * 64
THEN = datetime(2026, 1, 1, tzinfo=UTC)
ANY = Capability(scenario="unit")
KEY = reuse.Key(
    project_dir="",
    scenario="unit",
    inputs_sha256=DIGEST,
    scenario_sha256=DIGEST,
    profile="strict",
    seeds=("",),
    runs=None,
    platform=reuse.Platform("linux", "x86_64"),
    environment_sha256=DIGEST,
    local_sha256="",
)
OTHERS = replace(KEY, platform=None, environment_sha256=None)
HERE = {"environment_sha256": DIGEST}


@pytest.mark.parametrize(
    ("key", "value", "why"),
    [
        ("local_sha256", OTHER, "a masked variable, or the mode of a copied file, is not the same"),
        ("scenario_sha256", OTHER, "scenario `unit` changed"),
        ("environment_sha256", OTHER, "six 1 is now 2"),
        ("environment_sha256", "", "the last run did not record its environment"),
        ("requested_seed", "7", "the last run had seed 7"),
        ("os", "darwin", "the last run was on darwin x86_64"),
        ("arch", "arm64", "the last run was on linux arm64"),
        ("project_dir", "sub/", None),
        ("scenario", "other", None),
        ("profile", "other", None),
        ("mode", "other", None),
        ("operator_capabilities", "fly", None),
        ("source_snapshot", "worktree", None),
        ("config_state", "uncommitted", None),
        ("input_source", "fixture", None),
    ],
)
def test_a_pass_fits_only_with_the_whole_key(key, value, why):
    other = manifest(**HERE | {key: value})
    assert reuse.fits(KEY, ANY, manifest(**HERE)) and not reuse.fits(KEY, ANY, other)
    assert reuse.is_comparable(KEY, other) == bool(why)
    if why:
        assert list(reuse.differences(KEY, other, None, ["six 1 is now 2"])) == [why]


def test_a_run_of_other_content_that_passed_no_test_says_so():
    def why(**fields):
        other = manifest(inputs_sha256=OTHER, paths_sha256=DIGEST, **HERE, **fields)
        return list(reuse.differences(replace(KEY, paths_sha256=DIGEST), other, None, []))

    assert (why(result="ERROR", passed=0), why()) == (["the last run passed no test"], [])


def test_uncommitted_work_fits_only_under_reuse():
    staged = manifest(tree_source="index", source_snapshot="worktree", **HERE)
    assert not reuse.fits(KEY, ANY, staged) and reuse.fits(replace(KEY, paths_sha256=DIGEST), ANY, staged)


@pytest.mark.parametrize(
    ("keys", "option", "is_pinning", "is_on"),
    [
        ([True, True], None, False, True),
        ([True, None], None, False, False),
        ([True, None], True, True, True),
        ([True, False], True, False, False),
        ([True], False, False, False),
        ([True], None, True, False),
    ],
)
def test_reuse_is_on_only_if_every_part_allows_it(keys, option, is_pinning, is_on):
    assert (reuse.no_reuse(keys, option, is_pinning=is_pinning) is None) == is_on


def test_each_environment_in_use_has_its_newest_run_judged():
    newest = reuse.Newest(OTHERS, ANY, young_after="20260105")

    def counts(day, environment, **changes):
        run_id = f"202601{day:02}T000000000Z-{'0' * 16}"
        return newest.counts(manifest(run_id=run_id, environment_sha256=environment, **changes))

    here, there = {"machine_id": "a" * 16}, {"machine_id": "b" * 16}
    assert counts(9, DIGEST, **here) and counts(8, OTHER) and not counts(7, DIGEST)
    assert not counts(7, "", result="ERROR", **here) and counts(7, "", result="ERROR", **there)
    assert not counts(2, "f" * 64) and counts(1, DIGEST, os="darwin")


def test_others_runs_fit_in_any_environment_that_is_known():
    assert reuse.fits(OTHERS, ANY, manifest(os="darwin", environment_sha256=OTHER))
    assert not reuse.fits(OTHERS, ANY, manifest())


@pytest.mark.parametrize(
    "wrong", [{"result": "ERROR"}, {"evidence_state": "UNVERIFIED", "verification_reason": "interrupted"}]
)
def test_a_run_that_went_wrong_fits_without_its_runtime_or_environment(wrong):
    demanding = Capability(scenario="unit", requires={"runtime": "3.11", "os": "linux"})
    assert not reuse.fits(KEY, demanding, manifest(runtime="", **HERE))
    assert reuse.fits(replace(KEY, runs=2), demanding, manifest(runtime="", **wrong))
    assert not reuse.fits(KEY, demanding, manifest(environment_sha256=OTHER, **wrong))
    assert not reuse.fits(OTHERS, demanding, manifest(os="darwin", **wrong))


@pytest.mark.parametrize("change", [{"seeds": "7"}, {"runs": 2}, {"shard": 1}, {"environment_sha256": ""}])
def test_only_a_whole_batch_of_the_plan_fits(change):
    key = replace(OTHERS, seeds=("7", "8"), runs=1)
    assert reuse.fits(key, ANY, batch_manifest(seeds="8,7", **HERE))
    assert not reuse.fits(key, ANY, batch_manifest(**HERE | change))
    assert not reuse.fits(key, ANY, manifest(requested_seed="7", **HERE))


@pytest.mark.parametrize(
    ("hours", "days", "obstacle"),
    [
        (167.9, None, None),
        (168, None, "the last run is 7 days old"),
        (168, 30, None),
        (12, 0.5, "the last run is 0.5 days old"),
        (-0.05, None, None),
        (-0.1, None, "the last run is dated in the future"),
    ],
)
def test_age(hours, days, obstacle):
    capability, now = Capability(scenario="unit", max_age_days=days), THEN + timedelta(hours=hours)
    assert reuse.age_obstacle(capability, run(), now) == obstacle


@pytest.mark.parametrize(
    ("today", "word"),
    [
        ({"commit_sha": "0" * 40}, "another commit"),
        ({"machine_id": "0" * 16}, "another machine"),
        ({"build_version": "v2"}, "v1 is now v2"),
        ({"build_version": ""}, "v1 is now unknown"),
        ({"has_products": False}, "not on disk"),
    ],
)
def test_what_else_rules_out_a_run_that_fits(today, word):
    assert list(reuse.obstacles(KEY, ANY, run(**HERE), reuse.Today(build_version="v1"))) == []
    [obstacle] = reuse.obstacles(KEY, ANY, run(**HERE), reuse.Today(**today))
    assert word in obstacle


@pytest.mark.parametrize(
    ("key", "facts", "shortfalls", "today", "standing", "is_evidence"),
    [
        ({}, {}, "", {}, "REUSABLE", True),
        ({}, {}, "base_unusable", {}, "REUSABLE", True),
        ({}, {}, "", {"is_served": False}, "REFUSED", False),
        ({}, {"inputs_sha256": OTHER}, "", {}, "REUSABLE", True),
        ({"is_for_pin": True}, {}, "", {}, "REUSABLE", True),
        ({"is_for_pin": True}, {"inputs_sha256": OTHER}, "", {}, "REFUSED", False),
        ({"is_for_pin": True}, {"tree_source": "index"}, "", {}, "REFUSED", False),
        ({}, {}, "too_few_tests", {}, "REFUSED", True),
        ({}, {}, "unverified not_passing", {}, "REFUSED", True),
        ({}, {}, "unverified", {}, "UNVERIFIED", True),
        ({}, {}, "", {"later_failure": "id"}, "REFUSED", False),
        ({}, {"timestamp_utc": "2025-01-01T00:00:00Z"}, "", {}, "OLD", False),
        ({}, {"timestamp_utc": "2026-01-02T00:00:00Z"}, "", {}, "OLD", False),
        ({}, {"run_id": f"20260102T000000000Z-{'0' * 16}"}, "", {}, "OLD", False),
        ({}, {"local_sha256": OTHER}, "", {}, "REFUSED", False),
        ({}, {"history_sha256": OTHER}, "", {"history_sha256": DIGEST}, "REFUSED", False),
        ({}, {"history_sha256": DIGEST}, "", {"history_sha256": DIGEST}, "REUSABLE", True),
        ({}, {}, "", {"history_sha256": DIGEST}, "REUSABLE", True),
        ({}, {"tree_source": "combined"}, "", {"commit_sha": "0" * 40}, "REUSABLE", True),
    ],
)
def test_the_verdict_on_a_run_that_fits(key, facts, shortfalls, today, standing, is_evidence):
    found = [finding(code, "") for code in shortfalls.split()]
    verdict = reuse.judge(replace(KEY, **key), ANY, run(**HERE | facts), found, reuse.Today(**today), THEN)
    assert (verdict.standing.name, verdict.is_evidence) == (standing, is_evidence)


@pytest.mark.parametrize(("key", "second"), [(KEY, OTHER), (OTHERS, "")])
def test_a_batch_whose_environment_changed_is_not_reused(key, second):
    assert list(reuse.obstacles(key, ANY, batch([run(**HERE)] * 2), reuse.Today())) == []
    assert any(reuse.obstacles(key, ANY, batch([run(**HERE), run(environment_sha256=second)]), reuse.Today()))


def test_a_run_stands_for_a_key_only_with_its_project_scenario_and_inputs():
    assert reuse.stands_for(KEY, run(**HERE), {}) and reuse.ran_the_same(KEY, run(**HERE))
    for other in ({"project_dir": "sub/"}, {"scenario_sha256": OTHER}, {"inputs_sha256": OTHER}):
        assert not reuse.stands_for(KEY, run(**HERE | other), {})
        assert not reuse.ran_the_same(KEY, run(**HERE | other))
    assert not reuse.ran_the_same(KEY, run(requested_seed="7", **HERE))


def test_other_content_is_served_only_by_a_run_of_the_same_paths_that_got_to_its_tests():
    def may_serve(paths=DIGEST, **facts):
        return reuse.may_serve_other_content(
            replace(KEY, paths_sha256=paths), manifest(**{"paths_sha256": paths} | facts)
        )

    assert may_serve() and may_serve(passed=0) and may_serve(result="FAIL")
    assert not (may_serve("") or may_serve(paths_sha256=OTHER) or may_serve(result="FAIL", passed=0))


def test_a_bundle_that_does_not_fit_is_not_the_newest():
    assert not reuse.Newest(KEY, ANY, young_after="").counts(manifest(scenario="lint", **HERE))
    elsewhere = Capability(scenario="unit", requires={"os": "darwin"})
    assert not reuse.fits(replace(OTHERS, seeds=("7", "8"), runs=1), elsewhere, batch_manifest(**HERE))


def test_a_failure_fits_whatever_its_local_values_were():
    assert reuse.fits(KEY, ANY, manifest(result="FAIL", local_sha256=OTHER, **HERE))


def test_the_search_goes_back_as_far_as_a_run_may_be_reused():
    assert reuse.oldest_run_id(ANY, THEN) == "20251225T000000"
    assert reuse.oldest_run_id(Capability(scenario="unit", max_age_days=30), THEN) == "20251202T000000"


def test_a_damaged_run_stops_reuse_unless_it_is_old_and_a_newer_one_fits():
    newest = reuse.Newest(OTHERS, ANY, young_after="2025")
    assert not newest.counts(manifest(scenario="other", **HERE))
    assert newest.could_count("2024")
    assert newest.counts(manifest(**HERE))
    assert newest.could_count("20251231") and not newest.could_count("2024")


def test_only_the_newest_young_runs_of_other_inputs_are_compared():
    assert reuse.is_worth_comparing(20, "2026", "2026")
    assert not (reuse.is_worth_comparing(21, "2026", "2026") or reuse.is_worth_comparing(1, "2025", "2026"))


def test_judging_what_others_recorded_of_this_commit_is_no_reuse():
    assert not reuse.is_reuse(OTHERS, manifest(), COMMIT)
    assert reuse.is_reuse(KEY, manifest(), COMMIT) and reuse.is_reuse(OTHERS, manifest(), OTHER_COMMIT)


def test_a_later_failure_counts_if_this_run_could_have_served_there_or_that_cannot_be_told():
    def found(*manifests, is_lost=False):
        later = [SimpleNamespace(run_id="id", manifest=each, is_lost_failure=is_lost) for each in manifests]
        return reuse.later_failure(KEY, ANY, run(**HERE), later, lambda *_: {})

    failed = {"result": "FAIL", **HERE}
    others = [{"inputs_sha256": OTHER}, {"os": "darwin"}, {"result": "ERROR", "interrupted": "SIGINT"}]
    assert found(None, *(manifest(**failed | each) for each in others)) is found(*[None] * 100) is None
    assert found(None, manifest(**failed)) == found(None, is_lost=True) == found(*[None] * 101) == "id"


def test_a_tree_that_check_combined_counts_without_reuse():
    assert reuse.is_comparable(KEY, manifest(tree_source="combined", source_snapshot="worktree"))


def test_a_single_run_that_lacks_its_environment_is_no_batch_whose_environment_changed():
    assert list(reuse.obstacles(KEY, ANY, run(), reuse.Today())) == []


def test_a_bundle_of_another_plan_says_so():
    def why(other):
        return list(reuse.differences(replace(KEY, seeds=("7", "8"), runs=1), other, ["a.py"], []))

    assert why(batch_manifest(**HERE)) == ["a.py changed"]
    assert "other seeds or runs" in why(batch_manifest(runs=2, **HERE))[1]
    assert "no whole batch" in why(manifest(**HERE))[1]
