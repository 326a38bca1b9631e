import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from evidence.cli.dispatch import COMMANDS
from evidence.model.version import VERSION
from tests.support import EVIDENCE, TAP_PROJECT, Repo, cli

HOSTILE_TESTS = r"""printf '1..1\nnot ok 1 - [bold]case1[/bold] \033]0;title\007\033[2J\342\200\256x\n'"""


def on_a_terminal(repo, *args, env=None):
    ours, theirs = pty.openpty()
    with repo.spawn(*args, env={"TERM": "xterm", "NO_COLOR": ""} | (env or {}), stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
    os.close(ours)
    return shown.decode()


def test_version_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *EVIDENCE[1:], "--version"], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, done.stdout) == (0, f"evidence {VERSION}\n")
    assert "typer" in loaded
    assert not loaded & {"git", "cryptography", "re2", "zstandard", "jinja2", "psutil", "rich"}


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_each_help_has_an_example(tmp_path, command):
    done = cli(*command.split(), "--help", cwd=tmp_path)
    assert done.status == 0
    assert f"evidence {command}" in done.stdout.partition("Example:")[2]


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("run --scenario test --nope", "bad_usage", "--nope"),
        ("run", "bad_usage", "--scenario"),
        ("run --scenario test --timeout soon", "bad_usage", "--timeout"),
        ("run --scenario test --timeout nan", "bad_usage", "positive"),
        ("run --scenario tset", "unknown_name", "Did you mean `test`"),
        ("run --scenario test+test", "bad_usage", "twice"),
        ("rnu", "bad_usage", "rnu"),
        ("show nowhere", "not_found", "nowhere"),
    ],
)
def test_a_wrong_call_exits_2_with_its_cause_and_runs_nothing(project, arguments, code, cause):
    plain, as_json = project.cli(*arguments.split()), project.ask(*arguments.split())
    assert (plain.status, plain.stdout) == (2, "")
    assert code in plain.stderr
    assert cause in plain.stderr
    assert (as_json.status, as_json.json["ok"], as_json.codes) == (2, False, {code})
    assert not (project.path / "artifacts").exists()


def test_no_arguments_show_the_help(tmp_path):
    done = cli(cwd=tmp_path)
    assert (done.status, done.stdout.startswith("Usage:")) == (2, True)


def test_a_missing_configuration_or_repository_is_a_wrong_call(repo, tmp_path):
    assert repo.run().codes == {"config_missing"}
    (plain := tmp_path / "plain").mkdir()
    (plain / "evidence.toml").write_text('[scenarios.test]\ncommand = "true"\n')
    done = cli("run", "--scenario", "test", "--json", cwd=plain)
    assert (done.status, done.codes) == (2, {"not_a_repository"})


def test_a_failing_or_missing_git_exits_3_and_publishes_nothing(project, tmp_path):
    with project.spawn("run", "--scenario", "test", env={"PATH": str(tmp_path)}) as process:
        assert process.communicate()[1].startswith("git_failed")
    assert process.returncode == 3
    (project.path / ".git/index").write_bytes(b"garbage")
    done = project.run()
    assert (done.status, done.codes) == (3, {"git_failed"})
    assert not list(project.path.glob("artifacts/*/2*"))


def test_an_unforeseen_fault_shows_neither_a_traceback_nor_its_text(project, monkeypatch):
    def fail(*_, **__):
        raise ValueError("something private")

    monkeypatch.setattr("evidence.commands.gate.gate", fail)
    done = project.cli("gate")
    assert (done.status, done.stderr.startswith("internal_error: ValueError")) == (3, True)
    assert "private" not in done.stderr


def test_the_answer_of_check_has_its_colour(project):
    assert "Check \x1b[1;32mPASSED" in on_a_terminal(project, "check")


def test_conflicting_options_are_named(project):
    done = project.cli("batch", "--scenario", "test", "--seed", 1, "--require-verified", "--allow-unverified")
    assert done.status == 2
    assert "--require-verified and --allow-unverified exclude each other" in done.stderr


def test_colour_appears_only_on_a_terminal_that_wants_it(project):
    assert "\x1b[1;32mPASS" in on_a_terminal(project, "run", "--scenario", "test")
    assert "\x1b" not in on_a_terminal(project, "run", "--scenario", "test", env={"NO_COLOR": "1"})
    assert "\x1b" not in project.cli("run", "--scenario", "test").stdout


def test_markup_and_control_codes_stay_text_on_a_terminal(project):
    project.commit({"test.sh": HOSTILE_TESTS})
    shown = on_a_terminal(project, "run", "--scenario", "test", env={"NO_COLOR": "1"})
    path = shown.split("EVIDENCE_DIR=")[1].strip()
    for output in (
        shown,
        *(on_a_terminal(project, name, path, env={"NO_COLOR": "1"}) for name in ("show", "log")),
    ):
        assert "[bold]case1[/bold]" in output
        assert not {"\x1b", "\x07"} & set(output)
    assert "\u202e" not in project.cli("show", path).stdout


def test_a_closed_pipe_does_not_change_the_answer(project):
    for arguments, status in ((("run", "--scenario", "test"), 0), (("gate",), 1)):
        reader, writer = os.pipe()
        os.close(reader)
        with project.spawn(*arguments, stdout=writer, stderr=writer) as process:
            os.close(writer)
        assert process.returncode == status


def test_completion_covers_scenarios_capabilities_and_run_ids(project):
    def offered(line):
        env = {"_EVIDENCE_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return project.spawn(env=env).communicate()[0].split()

    run_id = project.run().json["run_id"]
    assert offered("evidence run --scenario t") == ["test"]
    assert offered("evidence pin t") == ["tests"]
    assert offered("evidence show 2") == [run_id]
    project.write(TAP_PROJECT | {"evidence.toml": "broken"})
    assert offered("evidence pin t") == []


def test_the_demo_opens_the_gate_once_and_closes_it_twice(tmp_path):
    hostile = tmp_path / "gitconfig"
    hostile.write_text("[commit]\ngpgsign = true\n[core]\nautocrlf = true\n[user]\nuseConfigOnly = true\n")
    done = cli(
        "demo", cwd=tmp_path, env={"GIT_CONFIG_GLOBAL": str(hostile), "GIT_DIR": str(tmp_path / "other")}
    )
    assert (done.status, done.stdout.count("Gate OPEN"), done.stdout.count("Gate CLOSED")) == (0, 1, 2)
    assert all(word in done.stdout for word in ("1 reused", "old_test_fails", "checksum_mismatch"))
    assert "stale" in done.stdout
    assert os.listdir(tmp_path) == ["gitconfig"]


@pytest.mark.parametrize("descriptor", [1, 2])
def test_a_closed_stream_changes_no_answer(project, descriptor):
    process = project.spawn("run", "--scenario", "test", preexec_fn=lambda: os.close(descriptor))
    assert "Traceback" not in "".join(process.communicate())
    assert process.returncode == 0


def test_the_last_line_holds_a_path_that_a_script_can_use(tmp_path):
    (repo := Repo(tmp_path / "a\tb")).commit(TAP_PROJECT)
    assert repo.cli("run", "--scenario", "test").path.is_dir()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_disk_behind_stdout_is_status_3(pinned):
    with open("/dev/full", "w") as full, pinned.spawn("gate", stdout=full) as process:
        assert "Exception" not in process.stderr.read()
    assert process.returncode == 3
