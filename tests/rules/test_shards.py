import pytest

from evidence.rules.shards import judge_shards
from tests.rules.facts import OTHER_COMMIT, RUN_ID, batch, codes, run


def shard(number, run_id=None, slot=None, **changes):
    child = run(slot=slot or number, run_id=run_id or f"{RUN_ID[:-1]}{number}")
    return batch([child], **{"shard": number, "shards": 2} | changes)


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        ([shard(2)], ""),
        ([], "shard_missing"),
        ([shard(2, slot=1)], "shard_missing"),
        ([shard(2, interrupted="SIGINT")], "shard_missing"),
        ([shard(2), shard(2)], "shard_repeated"),
        ([shard(2), shard(2, RUN_ID[:-1] + "9")], "shard_repeated"),
        ([shard(2, RUN_ID)], "shard_repeated"),
        ([shard(2), shard(3)], "shard_foreign"),
        ([shard(2), shard(0)], "shard_foreign"),
        ([shard(2), run(run_id=RUN_ID[:-1] + "9")], "shard_foreign"),
        ([shard(2, seeds="7,9")], "shard_foreign shard_missing"),
        ([shard(2, commit_sha=OTHER_COMMIT)], "shard_foreign shard_missing"),
    ],
)
def test_the_shards_must_make_up_exactly_one_plan(others, expected):
    assert codes(judge_shards([("", each) for each in (shard(1), *others)])) == expected.split()


def test_a_plan_has_no_more_shards_than_runs():
    assert codes(judge_shards([("", shard(1, shards=3))])) == ["shard_foreign"]


def test_the_first_shard_is_missed_too():
    assert codes(judge_shards([("", shard(2))])) == ["shard_missing"]
