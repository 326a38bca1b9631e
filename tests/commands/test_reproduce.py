import pytest

from tests.recorder.running import SUMMARY, TAP, configure, log, made_up_secret, run
from tests.support import Repo, cli, overwrite, reseal


def test_an_old_bundle_still_passes_after_later_commits_break_the_code(project):
    old = project.run()
    project.commit({"test.sh": "echo 1..1; echo not ok"})
    configure(project, command="exit 9")
    project.write({"test.sh": "uncommitted"})
    before = project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")
    done = project.ask("reproduce", old.path)
    assert (done.status, done.verdicts) == (0, ("PASS", "VERIFIED"))
    assert (done.json["commit_sha"], done.manifest["reproduced_from"]) == (
        old.json["commit_sha"],
        old.path.name,
    )
    comparison = done.json["comparison"]
    assert (comparison["tests"]["same"], comparison["facts"], comparison["configuration"]) == (3, [], [])
    assert (project.git("status", "--porcelain"), project.git("rev-parse", "HEAD")) == before
    assert project.ask("validate", done.path, "--require-verified").status == 0


def test_it_works_after_the_scenario_was_removed(project):
    old = project.run()
    project.commit({"evidence.toml": "[scenarios.other]\ncommand = 'true'"})
    assert project.cli("reproduce", old.path.name).stdout.splitlines()[-1].startswith("EVIDENCE_DIR=")


def test_a_pin_of_a_project_in_a_subfolder_is_named_by_its_capability(repo):
    repo.commit(
        {"app/evidence.toml": "[scenarios.t]\ncommand = 'ls evidence.toml'\n[capabilities.c]\nscenario = 't'"}
    )
    calls = (["run", "--scenario", "t"], ["pin", "c"], ["reproduce", "c"])
    assert [cli(*call, cwd=repo.path / "app").status for call in calls] == [0, 0, 0]


def test_the_seed_profile_and_operator_capabilities_are_the_same(repo):
    tables = {"profiles": {"op": {"operator_capabilities": ["a", "b"]}}}
    command = "echo seed={seed} {profile} $EVIDENCE_OPERATOR_CAPABILITIES"
    flags = ("--seed", 2**64 - 1, "--profile", "op", "--operator-capabilities", "b")
    old = run(repo, *flags, tables=tables, command=command, seed={"default": 1, "pattern": r"seed=(\d+)"})
    assert log(repo.ask("reproduce", old.path)) == log(old) == b"seed=18446744073709551615 op b\n"


def test_an_honest_failure_reproduces(repo):
    done = repo.ask("reproduce", run(repo, command="echo 1..1; echo not ok", result=TAP).path)
    assert (done.status, done.json["result"]) == (0, "FAIL")


@pytest.mark.parametrize(
    ("result", "then", "now"),
    [
        (TAP, "1..2\nok - a\nnot ok - b", "1..2\nnot ok - a\nok - b"),
        (TAP, "1..2\nok - a\nok - b", "1..2\nok - a\nok - b # SKIP"),
        (TAP, "1..2\nok - a\nok - b", "1..2\nok - a\nok - a"),
        (SUMMARY, "summary 3/3", "summary 2/2"),
    ],
    ids=["swapped", "skipped", "namesake", "fewer"],
)
def test_another_outcome_is_reported_with_the_environment(repo, result, then, now):
    old = run(repo, command='echo "$SAYS"', result=result, pass_env=["SAYS"], environ={"SAYS": then})
    done = repo.ask("reproduce", old.path, env={"SAYS": now})
    assert (done.status, done.codes) == (1, {"outcome_differs"})
    changed = [change["name"] for change in done.json["comparison"]["configuration"]]
    assert changed == ["steps.run.environment.SAYS"]


@pytest.mark.parametrize(
    ("now", "code"),
    [
        ("echo seed=2", "seed_mismatch"),
        ("true", "seed_unconfirmed"),
        ("echo seed=1 | tee code", "snapshot_mismatch"),
    ],
)
def test_agreement_on_another_seed_or_other_code_proves_nothing(repo, now, code):
    keys = {"command": 'sh -c "$DO"', "pass_env": ["DO"], "seed": {"default": 1, "pattern": r"seed=(\d+)"}}
    old = run(repo, files={"code": "1"}, environ={"DO": "echo seed=1"}, **keys)
    done = repo.ask("reproduce", old.path, env={"DO": now})
    assert (done.status, done.codes) == (1, {code})


def test_two_runs_without_a_test_prove_nothing(repo):
    assert repo.ask("reproduce", run(repo, command="true", result=TAP).path).codes == {"nothing_to_check"}


def test_secrets_need_the_flag_again(repo):
    env, tables = {"KEY": made_up_secret()}, {"modes": {"live": {"secrets": ["KEY"]}}}
    old = run(repo, "--mode", "live", "--with-llm", tables=tables, environ=env, command='test -n "$KEY"')
    assert repo.ask("reproduce", old.path, env=env).status == 2
    assert repo.ask("reproduce", old.path, "--with-llm", env=env).status == 0


def assert_refused(repo, bundle, code, cause=""):
    runs = sorted(repo.path.glob("artifacts/evidence/[0-9]*"))
    done = repo.ask("reproduce", bundle)
    assert (done.status, done.codes) == (1, {code})
    assert cause in done.json["findings"][0]["message"]
    assert sorted(repo.path.glob("artifacts/evidence/[0-9]*")) == runs


def test_a_dirty_run_cannot_be_reproduced(project):
    project.write({"new.txt": "x"})
    assert_refused(project, project.run().path, "not_reproducible", "new.txt")


def test_a_fixture_cannot_be_reproduced(project):
    bundle = project.run("test", "--fixture-log", "test.sh").path
    assert_refused(project, bundle, "not_reproducible", "fixture")


def test_an_uncommitted_configuration_cannot_be_reproduced(repo):
    bundle = run(repo, files={".gitignore": "evidence.toml"}, command="true").path
    assert_refused(repo, bundle, "not_reproducible", "evidence.toml")


def test_a_lost_commit_cannot_be_reproduced(project, tmp_path):
    bundle = project.run().path
    project.commit()
    assert_refused(
        Repo.clone(project, tmp_path / "clone", "--depth", "1"), bundle, "not_reproducible", "clone"
    )


def test_the_bundle_is_validated_first(project):
    bundle = project.run().path
    overwrite(bundle / "run.log", "edited")
    assert "checksum_mismatch" in project.ask("reproduce", bundle).codes


def test_a_bundle_that_is_not_of_its_commit_is_refused(project):
    bundle = project.run().path
    other = project.commit({"test.sh": "echo 1..1; echo ok"})
    reseal(bundle, commit_sha=other, finished_commit_sha=other)
    assert_refused(project, bundle, "source_unknown")


def test_a_batch_is_reproduced_one_run_at_a_time(project):
    done = project.ask("reproduce", project.ask("batch", "--scenario", "test").path)
    assert (done.status, done.codes) == (2, {"bad_usage"})


def test_another_failure_is_a_difference_where_only_failures_are_named(repo, tmp_path):
    summary = "test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out"
    command = f"printf 'running 2 tests\\n.\\n%s --- FAILED\\n{summary}\\n' $(cat {tmp_path}/name); exit 101"
    (tmp_path / "name").write_text("a")
    old = run(repo, command=command, result={"format": "cargo"})
    assert repo.ask("reproduce", old.path).status == 0
    (tmp_path / "name").write_text("b")
    assert repo.ask("reproduce", old.path).codes == {"outcome_differs"}
