"""Every process that a run started ends with it, no other is touched, and every byte is kept."""

import os
import random
import signal
import subprocess

import pytest

from tests.recorder.running import (
    FOREVER,
    PYTHON,
    SUMMARY,
    configure,
    endings,
    has_text,
    is_gone,
    linux_only,
    log,
    outcome,
    run,
    step,
)
from tests.support import SHARED, Done, needs_shared, wait_until

MIB = 2**20


def daemon(pid_file):
    """Leaves a grandchild in a session of its own, which ignores SIGTERM and holds the output pipe."""
    script = f"trap '' TERM; echo \\$\\$ > {pid_file}; exec {FOREVER}"
    return f'(setsid sh -c "{script}" &); until test -s {pid_file}; do sleep 0.01; done'


def test_a_child_that_keeps_the_pipe_open_is_ended(repo, tmp_path):
    assert outcome(run(repo, command=f"{FOREVER} & echo $! > {tmp_path}/pid; exit 0")) == ("PASS",)
    assert is_gone(tmp_path / "pid")


def test_a_filter_on_the_output_may_finish(repo):
    slow = 'exec > >(while read -r line; do echo "$line"; sleep 0.01; done)'
    done = run(repo, command=f"echo summary 5/5; {slow}; seq 40; echo summary 3/5", result=SUMMARY)
    assert outcome(done) == ("FAIL",)


@pytest.mark.parametrize(("keys", "result"), [({"result": SUMMARY}, "ERROR"), ({}, "PASS")])
def test_a_log_that_is_cut_off_cannot_be_counted(repo, monkeypatch, keys, result):
    monkeypatch.setattr("evidence.recorder.process.running.LINGER", 0)
    assert outcome(run(repo, command="echo summary 5/5; yes &", **keys)) == (result,)


@linux_only
@pytest.mark.parametrize("where", ["step", "probe", "runner"])
def test_a_setsid_grandchild_is_ended_and_an_unrelated_process_is_not(repo, tmp_path, where):
    command = f"{daemon(tmp_path / 'pid')}; echo 1"
    scenario = {
        "step": {"command": command},
        "probe": {"command": "true", "runtime": command},
        "runner": {"compare": {"cases": "one", "runners": {"a": command}, "expected": "one"}},
    }[where]
    with subprocess.Popen(FOREVER.split()) as unrelated:
        try:
            assert outcome(run(repo, files={"one": "1\n"}, **scenario)) == ("PASS",)
            assert is_gone(tmp_path / "pid")
            assert unrelated.poll() is None
        finally:
            unrelated.kill()


def test_a_step_that_signals_its_own_group_reaches_no_further(repo):
    assert endings(run(repo, command="kill -TERM 0")) == {"run": ("ERROR", "crashed")}


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"caf\xe9 \xff\xfe\0\r\n\x1b[31m\xe2\x82" + random.Random(1).randbytes(200_000), "run.log"),
        (b"x" * MIB, "run.log"),
        (b"x" * (MIB + 1), "run.log.zst"),
        (random.Random(2).randbytes(5 * MIB).replace(b"\n", b""), "run.log.zst"),
    ],
    ids=["binary", "1 MiB", "past 1 MiB", "no newline"],
)
def test_output_is_kept_byte_for_byte(repo, tmp_path, data, name):
    (tmp_path / "data").write_bytes(data)
    done = run(repo, "--quiet", command=["cat", str(tmp_path / "data")])
    assert outcome(done) == ("PASS",)
    assert [path.name for path in done.path.glob("run.log*")] == [name]
    assert log(done) == data
    assert repo.ask("validate", done.path).status == 0


def test_stdout_and_stderr_keep_their_order(repo):
    done = run(repo, command="echo a; echo b >&2; echo c")
    assert log(done) == b"a\nb\nc\n"
    assert "a\nb\nc\n" in done.stderr


@needs_shared
def test_every_clean_log_is_sealed_unchanged(repo):
    logs = sorted((SHARED / "clean-logs").iterdir())
    done = run(
        repo, steps=[step(path.stem, ["cat", str(path)]) for path in logs], environ={"HOME": "/nowhere"}
    )
    assert outcome(done) == ("PASS",)
    assert [log(done, path.stem) for path in logs] == [path.read_bytes() for path in logs]


def test_a_prompt_without_a_newline_reaches_expect_and_the_live_view(repo, tmp_path):
    wait = f"until test -f {tmp_path}/seen; do sleep 0.01; done"
    command = f"printf 'name? '; read name; printf 'hello %s> ' $name; {wait}; echo bye; read"
    exchanges = [{"expect": r"name\? $"}, {"send": "you", "expect": "hello you> "}, {"expect": "bye"}]
    configure(repo, command=command, console=exchanges, stop="", timeout=60)
    with repo.spawn("run", "--scenario", "test") as process:
        seen = b""
        while b"hello you>" not in seen and (more := os.read(process.stderr.fileno(), 1000)):
            seen += more
        (tmp_path / "seen").touch()
        process.communicate()
    assert process.returncode == 0


def test_the_run_goes_on_when_nobody_reads_the_live_view(repo):
    configure(repo, command="seq 200000")
    with repo.spawn("run", "--scenario", "test", "--json") as process:
        process.stderr.close()
        done = Done(0, process.stdout.read(), "")
    assert (process.returncode, outcome(done)) == (0, ("PASS",))
    assert log(done).endswith(b"\n200000\n")


def busy(kind, tmp_path):
    command = f"echo so far; echo $$ > {tmp_path}/pid; exec {FOREVER}"
    return {
        "command": [step("a", command), step("b", "true")],
        "starting": [step("a", command, ready="never")],
        "stopping": [step("a", f"echo up; read; {command}", ready="up", stop="", stop_timeout=600)],
        "background": [step("a", command, background=True), step("b", FOREVER)],
        "compare": [
            {"name": "a", "compare": {"cases": "*", "runners": {"x": command}, "expected": "{case}"}}
        ],
    }[kind]


@pytest.mark.parametrize(
    ("number", "kind"),
    [
        (signal.SIGINT, "command"),
        (signal.SIGTERM, "starting"),
        (signal.SIGINT, "stopping"),
        (signal.SIGTERM, "background"),
        (signal.SIGINT, "compare"),
    ],
)
def test_an_interrupt_seals_a_bundle_with_the_log_so_far(repo, tmp_path, number, kind):
    configure(repo, steps=busy(kind, tmp_path))
    with repo.spawn("run", "--scenario", "test", "--json") as process:
        wait_until(lambda: has_text(tmp_path / "pid"))
        process.send_signal(number)
        done = Done(0, *process.communicate())
    assert process.returncode == 128 + number
    assert done.json["result"] == "ERROR"
    assert "interrupted" in done.json["reasons"]
    assert kind == "compare" or b"so far" in log(done, "a")
    assert is_gone(tmp_path / "pid")
    assert repo.ask("validate", done.path).status == 0


@linux_only
def test_a_killed_recorder_leaves_no_process_and_no_bundle(repo, tmp_path):
    configure(repo, command=f"{daemon(tmp_path / 'daemon')}; echo $$ > {tmp_path}/pid; exec {FOREVER}")
    with repo.spawn("run", "--scenario", "test") as process:
        wait_until(lambda: has_text(tmp_path / "pid"))
        process.kill()
    wait_until(lambda: is_gone(tmp_path / "pid") and is_gone(tmp_path / "daemon"))
    assert not list(repo.path.glob("artifacts/evidence/[0-9]*"))


def test_parallel_runs_share_no_port_folder_or_id(repo, tmp_path):
    (meeting := tmp_path / "meeting").mkdir()
    listen = "import socket, sys; socket.create_server(('127.0.0.1', int(sys.argv[1])))"
    meet = f"echo $PWD > {meeting}/{{port}}; until test $(ls {meeting} | wc -l) = 4; do sleep 0.02; done"
    configure(repo, steps=[step("listen", [*PYTHON, listen, "{port}"]), step("meet", meet)], timeout=120)
    calls = [["run"], ["run"], ["batch", "--runs", 2, "--jobs", 2]]
    processes = [repo.spawn(*call, "--scenario", "test", "--require-verified") for call in calls]
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0, 0]
    assert len({path.read_text() for path in meeting.iterdir()}) == 4
    assert len(list(repo.path.glob("artifacts/evidence/[0-9]*"))) == 4


def test_the_work_folder_is_removed_unless_it_is_kept(repo, tmp_path):
    run(repo, command=f"mkdir -p a/b; chmod 0 a; echo -n $PWD > {tmp_path}/folder")
    assert not os.path.exists((tmp_path / "folder").read_text())
    kept = repo.run("test", "--keep-workdir").json["workdir"]
    assert os.path.exists(f"{kept}/snapshot/evidence.toml")
