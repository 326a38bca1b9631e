"""The supervisor on other Pythons and systems, and when it dies."""

from pathlib import Path

import pytest

from evidence.recorder.process import supervisor_main
from tests.recorder.running import FOREVER, endings, is_gone, outcome, run, run_together, steps

OLD_GLIBC = """
spawn = os.posix_spawn
def without_setsid(*arguments, **options):
    if "setsid" in options:
        raise NotImplementedError("posix_spawn: setsid unavailable on this platform")
    return spawn(*arguments, **options)
os.posix_spawn = without_setsid
"""


@pytest.fixture
def supervisor_after(tmp_path, monkeypatch):
    """Has each supervisor run this code first."""

    def patch(code):
        script = tmp_path / "supervisor.py"
        script.write_text(f"import os, sys\n{code}\n{Path(supervisor_main.__file__).read_text()}")
        monkeypatch.setattr(supervisor_main, "__file__", str(script))

    return patch


def test_it_needs_no_setsid(repo, supervisor_after):
    supervisor_after(OLD_GLIBC)
    assert outcome(run(repo, command=["true"])) == ("PASS",)


def test_one_that_cannot_start_is_named_by_run_and_by_doctor(repo, supervisor_after):
    supervisor_after("import no_such_module")
    done = run(repo, command=["true"])
    assert outcome(done) == ("ERROR", "abnormal_exit")
    row = steps(done)["run"]
    assert (row["ending"], row["exit_code"]) == ("not_started", "")
    assert "supervisor" in row["detail"] and "no_such_module" in row["detail"]
    diagnosis = repo.ask("doctor")
    assert (diagnosis.status, diagnosis.codes) == (1, {"abnormal_exit"})
    assert "no_such_module" in diagnosis.stdout


@pytest.mark.parametrize("where", ["step", "runner"])
def test_one_that_dies_is_not_taken_for_a_crash_of_its_command(repo, tmp_path, where):
    # The pause lets the supervisor say which process it started.
    command = f"echo $$ > {tmp_path}/pid; sleep 0.3; kill -KILL $PPID; exec {FOREVER}"
    compare = {"cases": "one", "runners": {"a": command}, "expected": "one"}
    done = run(
        repo, files={"one": "1\n"}, **{"command": command} if where == "step" else {"compare": compare}
    )
    assert outcome(done) == ("ERROR", "abnormal_exit")
    assert "supervisor" in steps(done)["run"]["detail"]
    assert is_gone(tmp_path / "pid")


def test_without_a_subreaper_a_status_that_cannot_be_seen_is_not_claimed(repo, supervisor_after):
    supervisor_after("sys.path += sys.argv[1:]; import psutil; sys.platform = 'darwin'")
    files = {
        "fails.py": "import signal, sys\nsignal.signal(15, lambda *_: sys.exit(3))\nprint('up', flush=True)\n"
        "signal.pause()\n",
        "start.sh": "python3 fails.py\ntrue\n",
    }
    servers = {
        "script": (["sh", "start.sh"], "ERROR", "killed"),
        "script_in_string": ("cd . && sh start.sh; true", "ERROR", "killed"),
        "job": ("python3 fails.py & wait", "ERROR", "killed"),
        "string": ("python3 fails.py 2>&1 && true", "FAIL", "unclean_stop"),
        "exec": (["sh", "-c", f"echo up; exec {FOREVER}"], "PASS", "stopped"),
        "clean_string": (f"echo up; {FOREVER}; true", "PASS", "stopped"),
    }
    scenarios = {name: {"command": command, "ready": "up"} for name, (command, *_) in servers.items()}
    done = run_together(repo, scenarios, files=files)
    assert endings(done) == {f"{name}.run": tuple(ending) for name, (_, *ending) in servers.items()}
    assert "`exec`" in steps(done)["script.run"]["detail"]
    assert "abnormal_exit" in outcome(done)
