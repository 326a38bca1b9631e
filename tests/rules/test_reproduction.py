from evidence.rules.changes import Change, case_changes
from evidence.rules.reproduction import judge_reproduction, why_not_reproducible
from tests.rules.facts import codes, manifest, run, step

SAME = case_changes({}, {})


def judged(before, after, tests=SAME, steps=()):
    return [" ".join(codes(each)) for each in judge_reproduction(before, after, tests, steps)]


def test_only_a_run_of_a_commit_can_be_recorded_again():
    assert why_not_reproducible(manifest()) is None
    assert "fixture" in why_not_reproducible(manifest(input_source="fixture"))
    assert "dirty tree" in why_not_reproducible(manifest(source_snapshot="worktree"))
    assert "evidence.toml" in why_not_reproducible(manifest().model_copy(update={"config_state": "modified"}))


def test_a_failure_is_reproduced_too_but_no_difference_is():
    assert judged(run(result="FAIL"), run(result="FAIL")) == ["", ""]
    differs = ["outcome_differs", ""]
    assert judged(run(), run(result="FAIL")) == differs
    assert judged(run(), run(), case_changes({"a": "passed"}, {})) == differs
    assert judged(run(), run(), steps=[Change("run", "PASS", "FAIL")]) == differs
    assert judged(run(), run(total=0)) == ["nothing_to_check", ""]


def test_cargos_unnamed_failures_are_compared_by_their_detail():
    def differs(detail="b", **facts):
        runs = (
            run([step(**{"reader": "cargo", "fault": "failure"} | facts, detail=it)]) for it in ("a", detail)
        )
        return bool(judged(*runs)[0])

    assert [differs(), differs("a"), differs(reader="tap"), differs(fault="")] == [True, False, False, False]


def test_agreement_is_worthless_if_other_code_ran():
    leaked = run(worktree_leaks="app.py")
    assert judged(leaked, leaked) == ["live_worktree_used", ""]
    altered = run(snapshot_problems="app.py", verification_reason="snapshot_mismatch")
    assert judged(run(), altered) == ["snapshot_mismatch", ""]
    assert judged(altered, altered) == ["", "snapshot_mismatch"]


def test_agreement_is_worthless_with_another_seed_unless_the_original_had_that_doubt_too():
    def sides(before, **facts):
        return list(map(codes, judge_reproduction(before, run(**facts), case_changes({}, {}), [])))

    assert sides(run(), requested_seed="7") == [["seed_unconfirmed"], []]
    assert sides(run(), requested_seed="7", actual_seed="8") == [["seed_mismatch"], []]
    assert sides(run(verification_reason="seed_unconfirmed"), requested_seed="7") == [
        [],
        ["seed_unconfirmed"],
    ]
    assert sides(run(), dirty_files_end="a.py") == [[], ["dirty_at_end"]]
