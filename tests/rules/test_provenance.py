import pytest

from evidence.model.codes import REASONS
from evidence.rules.provenance import RULES, reasons_beyond_checkout, run_reasons, run_verdicts
from tests.rules.facts import OTHER_COMMIT, codes, manifest, step

NO_COMMIT = dict.fromkeys(
    ["commit_sha", "finished_commit_sha", "tree_sha", "inputs_sha256", "build_version"], ""
)
REQUIRED = [
    *("tool_version", "scenario_sha256", "config_sha256", "isolated_workdir", "timestamp_utc"),
    *("finished_at_utc", "os", "arch", "tree_sha", "inputs_sha256", "build_version"),
]
ABNORMAL = ["not_started", "crashed", "timeout", "killed", "unclean_stop"]


def test_each_reason_has_one_rule_in_the_frozen_order():
    assert [*(rule.__name__ for rule in RULES), "batch_incomplete"] == list(REASONS)


@pytest.mark.parametrize(
    ("facts", "row", "reason", "says"),
    [
        (
            {"working_tree_state": "dirty", "source_snapshot": "worktree"},
            {},
            "dirty_at_start",
            "start: not named",
        ),
        ({"dirty_files": "a.c"}, {}, "dirty_at_start", "a.c"),
        ({"working_tree_state_end": "dirty"}, {}, "dirty_at_end", "end: "),
        ({"dirty_files_end": "a.c"}, {}, "dirty_at_end", "a.c"),
        ({"finished_commit_sha": OTHER_COMMIT}, {}, "commit_changed", f"from {'3' * 12} to {'4' * 12}"),
        ({"finished_commit_sha": ""}, {}, "commit_changed", "to no commit"),
        (NO_COMMIT | {"source_snapshot": "worktree"}, {}, "commit_unavailable", ""),
        ({"config_state": "uncommitted"}, {}, "config_not_committed", ""),
        ({"source_snapshot": "worktree"}, {}, "snapshot_mismatch", ""),
        ({"snapshot_problems": "a.c"}, {}, "snapshot_mismatch", "a.c"),
        ({"worktree_leaks": "lib"}, {}, "live_worktree_used", "lib"),
        ({}, {"ready": "no"}, "not_ready", "`run`"),
        ({}, {"ending": "not_ready"}, "not_ready", "`run`"),
        *(({}, {"ending": ending}, "abnormal_exit", ending) for ending in ABNORMAL),
        ({}, {"ending": "crashed", "detail": "died of SIGSEGV"}, "abnormal_exit", "SIGSEGV"),
        ({"interrupted": "SIGTERM"}, {}, "interrupted", "SIGTERM"),
        ({}, {"ending": "interrupted"}, "interrupted", "a signal"),
        ({"requested_seed": "0"}, {}, "seed_unconfirmed", ""),
        ({"requested_seed": "7", "actual_seed": "7,8"}, {}, "seed_mismatch", "7,8"),
        ({"runtime": ""}, {}, "runtime_unverified", "no executable"),
        ({"runtime_problem": "exit 2"}, {}, "runtime_unverified", "exit 2"),
        ({"runtime_problem": "exit 2", "runtime": ""}, {}, "runtime_unverified", "exit 2"),
        ({"version_problem": "exit 2"}, {}, "metadata_missing", "exit 2"),
        *(({key: ""}, {}, "metadata_missing", key) for key in REQUIRED),
        ({"input_source": "fixture", "runtime": ""}, {}, "fixture_input", ""),
        ({}, {"ending": "fixture"}, "fixture_input", ""),
        ({"secret_redactions": 2}, {}, "secret_redacted", "2"),
        ({"secret_hits": "jwt in run.log"}, {}, "secret_redacted", "jwt"),
    ],
)
def test_one_fact_gives_one_reason(facts, row, reason, says):
    [found] = run_reasons(manifest(**facts), [step(step="first"), step(**row)])
    assert found.code == reason
    assert says in found.message


@pytest.mark.parametrize(
    ("facts", "row"),
    [
        ({}, {}),
        ({}, {"exit_code": "1"}),
        ({}, {"ending": "stopped", "ready": "yes"}),
        ({}, {"ending": "ended_early"}),
        ({}, {"ending": "not_run"}),
        ({"requested_seed": "7", "actual_seed": "7"}, {}),
        ({"actual_seed": "7"}, {}),
        ({"copied": "node_modules", "run_error": "no product"}, {}),
    ],
    ids=str,
)
def test_what_leaves_a_run_verified(facts, row):
    assert codes(run_reasons(manifest(**facts), [step(**row)])) == []


def test_verdicts_ignore_the_stored_ones():
    boastful = manifest(passed=9, total=9, dirty_files="a.c", worktree_leaks="lib")
    assert run_verdicts(boastful, [step(exit_code="1")]) == {
        "result": "FAIL",
        "passed": 0,
        "failed": 1,
        "skipped": 0,
        "total": 1,
        "evidence_state": "UNVERIFIED",
        "verification_reason": "dirty_at_start,live_worktree_used",
    }
    modest = run_verdicts(manifest(evidence_state="UNVERIFIED", verification_reason="interrupted"), [step()])
    assert (modest["evidence_state"], modest["verification_reason"]) == ("VERIFIED", "complete")


@pytest.mark.parametrize(
    ("facts", "remaining"),
    [
        ({"tree_source": "index"}, ["live_worktree_used"]),
        ({}, ["dirty_at_start", "live_worktree_used"]),
        ({"source_snapshot": "worktree"}, ["dirty_at_start", "dirty_at_end", "live_worktree_used"]),
    ],
)
def test_the_checkouts_state_is_forgiven_only_as_far_as_the_tree_is_known(facts, remaining):
    reasons = "dirty_at_start,dirty_at_end,live_worktree_used"
    assert reasons_beyond_checkout(manifest(verification_reason=reasons, **facts)) == remaining


def test_a_known_tree_needs_no_commit_and_no_still_head():
    reasons = "commit_changed,commit_unavailable,config_not_committed"
    assert reasons_beyond_checkout(manifest(verification_reason=reasons, tree_source="worktree")) == []
