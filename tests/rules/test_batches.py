import hashlib

import pytest

from evidence.rules import batches
from tests.rules.facts import COMMIT, OTHER_COMMIT, batch, batch_manifest, codes, manifest, run


def test_the_plans_digest_is_of_compact_sorted_json():
    text = b'{"commit":"c","runs":2,"scenario":"s","seeds":["7"],"shards":3}'
    assert batches.plan_sha256("c", "s", ["7"], 2, 3) == hashlib.sha256(text).hexdigest()


def test_slots_repeat_each_seed_and_shards_take_every_nth():
    shares = [batches.planned_slots(["7", "8"], 2, shard, 3) for shard in range(4)]
    assert shares == [{1: "7", 2: "7", 3: "8", 4: "8"}, {1: "7", 4: "8"}, {2: "7"}, {3: "8"}]


def test_runs_of_one_experiment_share_these_facts():
    other = {
        **dict.fromkeys(["plan_sha256", "inputs_sha256", "scenario_sha256"], "e" * 64),
        **dict.fromkeys(["commit_sha", "tree_sha"], OTHER_COMMIT),
        **dict.fromkeys(
            ["project_dir", "scenario", "profile", "mode", "operator_capabilities", "os", "arch"], "x"
        ),
    }
    assert set(batches.differing_keys(manifest(), manifest(**other, runtime="x", slot=2))) == set(other)


def test_a_whole_batch_counts_runs():
    assert batches.batch_verdicts(batch_manifest(), [run(slot=1, passed=9), run(slot=2)]) == {
        "result": "PASS",
        "passed": 2,
        "failed": 0,
        "skipped": 0,
        "total": 2,
        "secret_redactions": 0,
        "working_tree_state": "clean",
        "working_tree_state_end": "clean",
        "source_snapshot": "git_archive",
        "evidence_state": "VERIFIED",
        "verification_reason": "complete",
        "finished_commit_sha": COMMIT,
    }


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"result": "FAIL"}, {"result": "FAIL", "passed": 1, "failed": 1, "evidence_state": "VERIFIED"}),
        ({"result": "ERROR"}, {"result": "ERROR", "passed": 1, "failed": 1, "total": 2}),
        ({"secret_redactions": 3}, {"secret_redactions": 3, "verification_reason": "secret_redacted"}),
        ({"working_tree_state": "dirty"}, {"working_tree_state": "dirty", "evidence_state": "UNVERIFIED"}),
        ({"working_tree_state_end": "dirty"}, {"working_tree_state_end": "dirty"}),
        ({"source_snapshot": "worktree"}, {"source_snapshot": "worktree"}),
        ({"finished_commit_sha": OTHER_COMMIT}, {"finished_commit_sha": OTHER_COMMIT}),
        ({"slot": 1}, {"result": "ERROR", "verification_reason": "batch_incomplete"}),
    ],
    ids=str,
)
def test_a_batch_is_as_bad_as_its_worst_run(second, expected):
    verdicts = batches.batch_verdicts(batch_manifest(), [run(slot=1), run(**{"slot": 2} | second)])
    assert verdicts.items() >= expected.items()


def test_an_interrupted_or_empty_batch_is_incomplete():
    assert codes(batches.reasons_of(batch(interrupted="SIGINT"))) == ["batch_incomplete", "interrupted"]
    assert codes(batches.reasons_of(batch([], shard=3, shards=3))) == ["batch_incomplete"]


def test_each_reason_is_given_once_from_the_facts():
    runs = [
        run(slot=1, worktree_leaks="a", dirty_files="b"),
        run(slot=2, worktree_leaks="c", secret_hits="d"),
    ]
    assert codes(batches.reasons_of(batch(runs))) == [
        "dirty_at_start",
        "live_worktree_used",
        "secret_redacted",
    ]
    assert codes(batches.reasons_of(runs[1])) == ["live_worktree_used", "secret_redacted"]


@pytest.mark.parametrize(
    ("passed", "total", "interval"),
    [(8, 10, (0.4902, 0.9433)), (0, 20, (0, 0.1611)), (20, 20, (0.8389, 1))],
)
def test_the_wilson_interval(passed, total, interval):
    assert batches.wilson_interval(passed, total) == pytest.approx(interval, abs=1e-4)
