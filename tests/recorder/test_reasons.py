"""Each reason for UNVERIFIED, provoked by a real repository or process."""

import signal

import pytest

from evidence.model.codes import REASONS
from tests.recorder.running import FOREVER, configure, has_text, made_up_secret, outcome, run, step
from tests.support import Done, wait_until

SEED = {"default": 5, "pattern": r"seed=(\d+)"}


def assert_only(repo, done, result, reasons, cause):
    """The last reason is shown with its cause and a cure, and the validator agrees."""
    assert outcome(done) == (result, *reasons)
    [shown] = (found for found in done.json["findings"] if found["code"] == reasons[-1])
    assert cause in shown["message"]
    assert shown["hint"]
    assert repo.ask("validate", done.path).status == 0
    assert "unverified" in repo.ask("validate", done.path, "--require-verified").codes


def test_each_reason_of_a_run_has_a_test_here():
    assert {f"test_{reason}" for reason in REASONS.keys() - {"batch_incomplete"}} <= globals().keys()


def test_dirty_at_start(repo):
    configure(repo, command=f"test -f new.txt; rm {repo.path.parent}/[r]epo/new.txt")
    repo.write({"new.txt": "x"})
    assert_only(repo, repo.run(), "PASS", ["dirty_at_start"], "new.txt")


def test_dirty_at_end(repo):
    done = run(repo, command=f"cd {repo.path.parent}; touch repo/new.txt")
    assert_only(repo, done, "PASS", ["dirty_at_end"], "new.txt")


def test_commit_changed(repo):
    git = "git -c user.name=a -c user.email=a@example.invalid"
    done = run(repo, command=f"cd {repo.path.parent}; cd repo; {git} commit -q --allow-empty -m x")
    assert_only(repo, done, "PASS", ["commit_changed"], repo.git("rev-parse", "HEAD")[:12])


def test_commit_unavailable(repo):
    repo.write({"evidence.toml": "[scenarios.test]\ncommand = 'true'"})
    done = repo.run()
    assert done.verdicts == ("PASS", "UNVERIFIED")
    assert "commit_unavailable" in done.codes


def test_config_not_committed(repo):
    done = run(repo, files={".gitignore": "evidence.toml"}, command="true")
    assert_only(repo, done, "PASS", ["config_not_committed"], "evidence.toml")


@pytest.mark.parametrize("command", ["echo 2 > code.txt", "rm code.txt"])
def test_snapshot_mismatch(repo, command):
    done = run(repo, files={"code.txt": "1\n"}, command=command)
    assert_only(repo, done, "PASS", ["snapshot_mismatch"], "code.txt")


def test_live_worktree_used(repo):
    done = run(repo, files={"check.sh": "true"}, command=["sh", str(repo.path / "check.sh")])
    assert_only(repo, done, "PASS", ["live_worktree_used"], "check.sh")


@pytest.mark.parametrize("command", [FOREVER, "echo bye"], ids=["hangs", "exits"])
def test_not_ready(repo, command):
    done = run(repo, command=command, ready="up", startup_timeout=0.3)
    assert_only(repo, done, "ERROR", ["not_ready"], "`run`")


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ({"command": "no-such-program"}, "could not start"),
        ({"command": "kill -ABRT $$"}, "SIGABRT"),
        ({"command": FOREVER, "timeout": 0.2}, "timed out"),
        ({"command": f"echo up; {FOREVER}", "ready": "up", "stop": "x", "stop_timeout": 0.2}, "was killed"),
    ],
    ids=["not started", "crashed", "timeout", "ignores stop"],
)
def test_abnormal_exit(repo, scenario, cause):
    assert_only(repo, run(repo, **scenario), "ERROR", ["abnormal_exit"], cause)


def test_interrupted(repo, tmp_path):
    configure(repo, command=f"echo > {tmp_path}/up; {FOREVER}")
    with repo.spawn("run", "--scenario", "test", "--json") as process:
        wait_until(lambda: has_text(tmp_path / "up"))
        process.send_signal(signal.SIGTERM)
        done = Done(0, *process.communicate())
    assert_only(repo, done, "ERROR", ["interrupted"], "SIGTERM")


@pytest.mark.parametrize("seed", [SEED, {"default": 5}], ids=["not shown", "no pattern"])
def test_seed_unconfirmed(repo, seed):
    assert_only(repo, run(repo, command="echo 5", seed=seed), "PASS", ["seed_unconfirmed"], "seed 5")


def test_seed_mismatch(repo):
    done = run(repo, command="echo seed=5; echo seed=6; echo seed=5", seed=SEED)
    assert_only(repo, done, "PASS", ["seed_mismatch"], "shows 6")


@pytest.mark.parametrize("probe", ["echo 1; false", "true", ["no-such-program"], ["yes"]])
def test_runtime_unverified(repo, probe):
    assert_only(repo, run(repo, command="true", runtime=probe), "PASS", ["runtime_unverified"], "probe")


def test_metadata_missing(repo):
    done = run(repo, command="true", tables={"project": {"version": ["cat", "VERSION"]}})
    assert_only(repo, done, "PASS", ["metadata_missing"], "`version` probe")


def test_fixture_input(repo, tmp_path):
    (fixture := tmp_path / "old.log").write_text("1..1\nok 1\n")
    done = run(repo, "--fixture-log", fixture, command="false", result={"format": "tap"})
    assert_only(repo, done, "PASS", ["fixture_input"], "nothing ran")


def test_secret_redacted(repo):
    environ = {"APP_TOKEN": made_up_secret()}
    done = run(repo, command="echo; echo $APP_TOKEN", pass_env=["APP_TOKEN"], environ=environ)
    assert_only(repo, done, "PASS", ["secret_redacted"], "run.log:2")


def test_unverified_passes_unless_verified_is_required(repo):
    assert run(repo, command="true", runtime="false").status == 0
    assert repo.run("test", "--require-verified").status == 1


def test_an_input_that_a_later_step_puts_back_is_still_a_mismatch(repo):
    commands = {"patch": "echo true > t.sh", "test": "sh t.sh", "restore": "git checkout -q -- ."}
    done = run(repo, files={"t.sh": "false"}, steps=[step(*each) for each in commands.items()])
    assert outcome(done) == ("PASS", "snapshot_mismatch")


def test_the_test_that_showed_a_secret_is_named(repo):
    command = "echo 1..2; echo ok 1 - plain; echo ok 2 - logs in with $API_KEY"
    environ = {"API_KEY": made_up_secret()}
    done = run(repo, command=command, result={"format": "tap"}, pass_env=["API_KEY"], environ=environ)
    assert done.manifest["secret_hits"].endswith("see the tests logs in with (REDACTED)")
