"""`--verbose`, the report of a crash, `log --json`, and output that nobody reads quickly."""

import os
import re
import subprocess
import sys

import pytest

from tests.recorder.running import configure, made_up_secret, run
from tests.support import wait_until


def test_a_crash_prints_every_frame_and_no_value(project, monkeypatch):
    secret = made_up_secret()

    def parse(password):
        raise KeyError(password)

    def fail(*_, **__):
        try:
            parse(secret)
        except KeyError as error:
            raise ValueError(secret) from error

    monkeypatch.setattr("evidence.store.project.Project.find", fail)
    done = project.ask("gate")
    assert (done.status, done.codes) == (3, {"internal_error"})
    frames = re.findall(r"^  \S+:\d+ in (\S+)$", done.stderr, re.M)
    assert frames[:3] == ["fail", "parse", "execute"] and "gate_command" in frames
    assert "KeyError" in done.stderr and "evidence/cli/dispatch.py" in done.stderr
    assert secret not in done.stdout + done.stderr


@pytest.mark.parametrize("place", [0, 1])
def test_verbose_logs_git_calls_processes_and_timings(project, place):
    arguments = ["run", "--scenario", "test", "--quiet"]
    arguments.insert(place, "--verbose")
    done = project.ask(*arguments)
    assert done.verdicts == ("PASS", "VERIFIED")
    for line in (
        r"git .*status.*: [\d.]+ s",
        r"process \d+ started: sh test.sh",
        "exit status 0",
        "the steps of test",
    ):
        assert re.search(rf"^evidence \[ *[\d.]+\] .*{line}", done.stderr, re.M), line
    assert project.ask("run", "--scenario", "test", "--quiet").stderr == ""


def test_verbose_shows_no_secret_and_no_control_code(repo):
    of_mode, ambient = made_up_secret(1), made_up_secret(2)
    tables = {"modes": {"paid": {"secrets": ["PLAIN"]}}, "redaction": {"patterns": ["acme-[0-9]{6}"]}}
    done = run(
        repo,
        *("--verbose", "--mode", "paid", "--with-secrets"),
        command=["true", of_mode, ambient, "acme-123456", "\x1b]0;title"],
        tables=tables,
        environ={"PLAIN": of_mode, "API_TOKEN": ambient},
    )
    assert "started: true" in done.stderr
    assert not [text for text in (of_mode, ambient, "acme-123456", "\x1b") if text in done.stderr]


def test_log_as_json(repo):
    path = run(repo, "--quiet", command=r"""yes 'é"' | head -400000 || true; printf '\377\n'""").path
    done = repo.ask("log", path)
    assert (done.status, done.json["ok"], done.json["step"], done.json["run_id"]) == (
        0,
        True,
        "run",
        path.name,
    )
    assert done.json["log"] == 'é"\n' * 400_000 + "\ufffd\n"
    assert repo.ask("log", path, "--step", "other").codes == {"unknown_name"}


def test_nothing_is_lost_on_a_full_pipe_that_does_not_block(repo, tmp_path):
    configure(repo, command=f"seq 50000; touch {tmp_path}/printed")
    ours, theirs = os.pipe()
    os.set_blocking(theirs, False)
    with repo.spawn("run", "--scenario", "test", stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with open(ours) as pipe:
            if sys.platform == "linux":  # Elsewhere the step's own pipe is too small for it to finish.
                wait_until((tmp_path / "printed").exists)
            lines = pipe.read().splitlines()
    assert lines[:50000] == [str(number) for number in range(1, 50001)]
    assert (process.returncode, lines[-1].startswith("EVIDENCE_DIR=")) == (0, True)


WITHOUT_POSIX = """
import os, select, signal, subprocess, sys, tempfile
sys.modules.update(dict.fromkeys("fcntl pwd grp resource termios tty pty".split()))
del os.O_NOFOLLOW, os.O_NONBLOCK, os.O_DIRECTORY, os.mkfifo, os.fchmod, os.getuid, os.killpg, os.posix_spawn
del select.poll, signal.SIGPIPE, signal.SIGHUP
from evidence.cli.dispatch import execute
for line in sys.argv[1:]:
    print("status", execute(line.split()))
"""


def test_without_posix_the_gate_works_and_writing_is_refused(pinned):
    reading = ["gate", "validate", "list", "show tests", "log tests", "matrix"]
    writing = ["run --scenario test", "batch --scenario test", "reproduce tests", "doctor", "unpin tests"]
    command = [sys.executable, "-c", WITHOUT_POSIX, *reading, *writing]
    done = subprocess.run(command, cwd=pinned.path, capture_output=True, text=True)
    assert re.findall(r"^status (\d)", done.stdout, re.M) == ["0"] * len(reading) + ["3"] * len(writing), done
    assert done.stderr.count("unsupported_system") == len(writing), done.stderr
