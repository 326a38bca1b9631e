"""What a sandboxed step cannot do, and that all else works as it does outside."""

import os
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from tests.recorder.running import (
    FOREVER,
    PYTHON,
    configure,
    endings,
    everything_kept,
    log,
    made_up_secret,
    needs_sandbox,
    outcome,
    run,
    run_together,
    step,
    steps,
)
from tests.support import EVIDENCE, Done, Repo, reseal, wait_until

LISTEN = "import socket, sys; s = socket.create_server(('127.0.0.1', int(sys.argv[1])))\nwhile 1: s.accept()"
CONNECT = "import socket, sys; socket.create_connection(('127.0.0.1', int(sys.argv[1])), 5)"
SECRET = made_up_secret()


@pytest.fixture
def home(tmp_path, monkeypatch):
    (folder := tmp_path / "home").mkdir()
    (folder / "notes").write_text(SECRET)
    monkeypatch.setenv("HOME", str(folder))
    return folder


def write(folder, files):
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!") else 0o644)


def results(repo, commands, sandbox=True, **keys):
    """Each command's result, as the steps of one scenario."""
    listed = [step(name, command, keep_going=True) for name, command in commands.items()]
    done = run(repo, sandbox=sandbox, steps=listed, **keys)
    assert "result" in done.json, done.stdout
    return {name: row["result"] for name, row in steps(done).items()}


def expect(repo, works, fails, **keys):
    expected = dict.fromkeys(works, "PASS") | dict.fromkeys(fails, "FAIL")
    assert results(repo, works | fails, **keys) == expected


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@needs_sandbox
@pytest.mark.parametrize(
    ("sandbox", "result", "facts"),
    [
        (True, "FAIL", ("bubblewrap", "none")),
        ({"network": True}, "PASS", ("bubblewrap", "host")),
        (False, "PASS", ("none", "host")),
    ],
)
def test_a_server_outside_is_reached_only_with_the_network(repo, sandbox, result, facts):
    with socket.create_server(("127.0.0.1", 0)) as server:
        done = run(repo, sandbox=sandbox, command=[*PYTHON, CONNECT, str(server.getsockname()[1])])
    assert outcome(done) == (result,)
    assert (done.manifest["sandbox"], done.manifest["network"]) == facts


@needs_sandbox
def test_home_the_worktrees_and_the_store_are_out_of_reach(pinned, home, tmp_path):
    pinned.git("worktree", "add", "-q", other := tmp_path / "other")
    top, index = pinned.path, (pinned.path / "baselines/index.tsv").read_bytes()
    works = {
        "snapshot": "touch new {out}/new",
        "private": f"touch ~/new /tmp/new $TMPDIR/new; mkdir -p {tmp_path}/new",
        "shared": "test -f ~/new -a -f /tmp/new",
        "git": "git log -p && git diff --quiet",
        "no_store": f"test ! -e {top}/artifacts -a ! -e {top}/baselines",
        "settings": 'cat "$EVIDENCE_SETTINGS"',
        "no_powers": r"grep -E '^CapEff:\s+0+$' /proc/self/status",
    }
    fails = {
        "home": "cat ~/notes",
        "checkout": f"cat {top}/test.sh",
        "worktree": f"cat {other}/test.sh",
        "git_config": f"cat {top}/.git/config",
        "objects": f"touch {top}/.git/objects/new",
        "pins": f"mkdir -p {top}/baselines && echo >> {top}/baselines/index.tsv",
        "runs": f"mkdir -p {top}/artifacts/evidence/new",
        "run_folder": "touch {out}/../new",
        "notes": f"ln -sf {home}/notes {{out}}/../isolation/leaks",
        "root": "touch /new",
        "system": "test -w /usr -o -w /etc",
        "recorder": f"grep -a pytest /proc/{os.getpid()}/cmdline",
    }
    expect(pinned, works, fails)
    assert (top / "baselines/index.tsv").read_bytes() == index
    assert not [*home.glob("new"), *tmp_path.glob("new"), *top.glob("artifacts/evidence/new")]


@needs_sandbox
def test_openings(repo, home):
    write(home, {"data/file": "1", ".cache/tool/store/pack": "1"})
    repo = Repo(home / "data/repo")
    works = {"read": "cat ~/data/file", "write": "echo kept > ~/.cache/tool/file"}
    fails = {
        "change": "touch ~/data/file",
        "rest": "cat ~/notes",
        "checkout": "cat ~/data/repo/evidence.toml",
    }
    fails["store"] = "rm ~/.cache/tool/store/pack"
    opened = {"read": ["~/data"], "write": ["~/.cache/tool"]}
    expect(repo, works, fails, sandbox=opened, environ={"EVIDENCE_STORE": str(home / ".cache/tool/store")})
    assert (home / ".cache/tool/file").read_text() == "kept\n"


@needs_sandbox
@pytest.mark.parametrize("opening", [{"read": ["absent"]}, {"write": ["."]}, {"write": ["baselines/new"]}])
def test_an_opening_that_is_absent_or_in_the_checkout_is_refused(repo, opening):
    done = run(repo, sandbox=opening, command="true")
    assert (done.status, done.codes) == (2, {"bad_config"})
    assert not (repo.path / "baselines").exists()


@needs_sandbox
def test_toolchains_under_home_are_shown_without_what_lies_beside_them(repo, home):
    reads = "#!/bin/sh\ncat ~/{}\n".format
    installed = {
        ".cargo/bin/cargo": reads(".rustup/toolchains/stable/version ~/.cargo/registry/index"),
        ".rustup/toolchains/stable/version": "1",
        ".cargo/registry/index": "1",
        ".pyenv/shims/shim": reads(".pyenv/versions/3/lib/os"),
        ".pyenv/versions/3/lib/os": "1",
        ".local/share/uv/python/3.12.1/bin/snake": reads(".local/share/uv/python/3.12/lib/os"),
        ".local/share/uv/python/3.12.1/lib/os": "1",
        "bin/own": "#!/bin/sh\n",
        "elsewhere/bin/named": "#!/bin/sh\n",
    }
    beside = [
        ".cargo/credentials.toml",
        ".cargo/config.toml",
        ".local/share/uv/credentials",
        "share/x",
        ".npmrc",
    ]
    write(home, installed | dict.fromkeys(beside, SECRET))
    (home / ".local/share/uv/python/3.12").symlink_to("3.12.1")
    (home / ".local/bin").mkdir()
    (home / ".local/bin/snake").symlink_to(home / ".local/share/uv/python/3.12/bin/snake")
    folders = [home / name for name in (".cargo/bin", ".pyenv/shims", ".local/bin", "bin", "")]
    env = {"PATH": os.pathsep.join([*map(str, folders), os.defpath])}
    env |= {"RUSTUP_HOME": str(home / ".rustup"), "CARGO_HOME": str(home / ".cargo")}
    works = {name: [name] for name in ("cargo", "shim", "snake", "own")}
    works["named"] = [str(home / "elsewhere/bin/named")]
    fails = {f"secret{number}": f"cat ~/{name}" for number, name in enumerate([*beside, "notes"])}
    expect(repo, works, fails | {"change": "touch ~/.cargo/bin/cargo"}, env=env)


@needs_sandbox
def test_a_link_in_the_commit_opens_nothing(repo, home):
    write(home, {"private/notes": SECRET})
    repo.write({"bin/tool": "#!/bin/sh\n"})
    (repo.path / "lib").symlink_to(home / "private")
    env = {"PATH": f"{{workdir}}/bin:{{workdir}}/lib:{os.defpath}"}
    expect(repo, {"tool": ["tool"]}, {"read": "cat lib/notes"}, env=env)


@needs_sandbox
@pytest.mark.parametrize("kind", ["report", "case", "golden"])
def test_the_recorder_reads_nothing_hidden_on_a_steps_behalf(repo, home, kind):
    link = step("link", f"ln -s {home} {{out}}/home")
    compare = {"cases": "one", "runners": {"a": "cat"}, "expected": "one"}
    reading = {
        "report": {
            "command": f"ln -s {home} {{out}}/late",
            "result": {"format": "tap", "path": "{out}/late/*"},
        },
        "case": {"compare": compare | {"cases": "{out}/home/notes"}},
        "golden": {"compare": compare | {"expected": "{out}/home/notes"}},
    }[kind]
    done = run(repo, files={"one": "1\n"}, sandbox=True, steps=[link, {"name": "read", **reading}])
    assert done.json["result"] == "ERROR"
    assert SECRET.encode() not in everything_kept(repo, done)


@needs_sandbox
def test_servers_consoles_comparisons_and_probes_work_inside(repo):
    runners = {"prints": "cat {case}", "writes": "cp {case} {output}", "piped": ["cat"]}
    listed = [
        step("web", [*PYTHON, LISTEN, "{port}"], background=True, ready_port=True),
        step("db", [*PYTHON, LISTEN, "{port.db}"], background=True, ready_port="db"),
        step("client", [*PYTHON, CONNECT, "{port.db}"]),
        step(
            "talk", "echo up; read x; echo got $x; read", console=[{"send": "1", "expect": "got 1"}], stop=""
        ),
        {"name": "compare", "compare": {"cases": "case*", "runners": runners, "oracle": "prints", "jobs": 2}},
    ]
    inside = f"test ! -e {repo.path}/case1 && echo inside"
    keys = {"files": {"case1": "1\n", "case2": "2\n"}, "tables": {"project": {"version": inside}}}
    done = run(repo, sandbox=True, ports=["db"], steps=listed, runtime=inside, **keys)
    assert (outcome(done), done.json["passed"]) == (("PASS",), 4)
    assert (done.manifest["runtime"], done.manifest["build_version"]) == ("inside", "inside")


@needs_sandbox
def test_steps_end_inside_as_they_do_outside(repo):
    daemon = "(setsid sh -c 'echo $$ > pid; exec sleep 600' &); until test -s pid; do sleep 0.01; done"
    stops_badly = f"sh -c \"trap 'sleep 0.2; exit 3' TERM; echo up; {FOREVER} & wait\" & wait"
    scenarios = {
        "slow": {"command": FOREVER, "timeout": 0.2},
        "crash": {"command": "kill -SEGV $$"},
        "unclean": {"command": stops_badly, "ready": "up"},
        "lost": {"command": f"sleep 0.3; kill -KILL $PPID; {FOREVER}"},
        "daemon": {"steps": [step("start", daemon), step("gone", "test ! -e /proc/$(cat pid)")]},
    }
    done = run_together(repo, {name: keys | {"sandbox": True} for name, keys in scenarios.items()})
    assert list(endings(done).values()) == [
        ("ERROR", "timeout"),
        ("ERROR", "crashed"),
        ("FAIL", "unclean_stop"),
        ("ERROR", "killed"),
        *[("PASS", "exited")] * 2,
    ]


@needs_sandbox
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_recorder(repo, number):
    configure(repo, sandbox=True, command=f"echo so far; exec {FOREVER}")
    with repo.spawn("run", "--scenario", "test", "--json") as process:
        assert process.stderr.readline() == "so far\n"
        below = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        done = Done(0, *process.communicate())
    wait_until(lambda: not any(map(is_running, below)))
    if number == signal.SIGINT:
        assert (process.returncode, log(done)) == (130, b"so far\n")
        assert "interrupted" in outcome(done)


@needs_sandbox
def test_a_run_is_sandboxed_only_if_all_its_parts_were(repo):
    done = run_together(repo, {"a": {"command": "true", "sandbox": True}, "b": {"command": "true"}})
    assert (done.manifest["sandbox"], done.manifest["network"]) == ("none", "host")


@needs_sandbox
def test_a_capability_can_require_it_of_a_run_or_a_batch(repo, tmp_path):
    demand = {"capabilities": {"tests": {"scenario": "test", "requires": {"network": "none"}}}}
    assert (
        "requirement_unmet" in repo.ask("pin", "tests", run(repo, tables=demand, command="true").path).codes
    )
    configure(repo, tables=demand, command="true", sandbox=True)
    batch = repo.ask("batch", "--scenario", "test", "--runs", 2, "--jobs", 2)
    assert (batch.manifest["sandbox"], repo.ask("pin", "tests", batch.path).status) == ("bubblewrap", 0)
    assert repo.ask("doctor").json["sandbox"] == "bubblewrap"
    reseal(batch.path, sandbox="none")
    assert "contradiction" in repo.ask("validate", batch.path).codes
    (tmp_path / "log").touch()
    assert repo.run("test", "--fixture-log", tmp_path / "log").manifest["sandbox"] == "none"


@pytest.mark.parametrize("bubblewrap", [None, "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1\n"])
def test_without_bubblewrap_nothing_runs(repo, tmp_path, bubblewrap):
    write(programs := tmp_path / "bin", {"bwrap": bubblewrap} if bubblewrap else {"empty": ""})
    (programs / "git").symlink_to(shutil.which("git"))
    parts = {"a": {"command": f": > {tmp_path}/ran"}, "b": {"command": ":", "sandbox": True}}
    env = {"PATH": str(programs)}
    done = run_together(repo, parts, environ=env)
    assert (done.status, done.codes) == (3, {"sandbox_unavailable"})
    assert not [*tmp_path.glob("ran"), *repo.path.glob("artifacts/evidence/[0-9]*")]
    assert not bubblewrap or sys.platform != "linux" or "No permissions" in done.stdout
    assert repo.ask("batch", "--scenario", "b", env=env).codes == {"sandbox_unavailable"}
    assert "sandbox_unavailable" in repo.ask("doctor", env=env).codes


@needs_sandbox
def test_it_works_for_an_ordinary_user(repo, home):
    """Under root, a user namespace supplies one who can still read this Python."""
    as_user = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    if subprocess.run(" ".join([*as_user, "true"]), shell=True, capture_output=True).returncode:
        pytest.skip("unshare cannot make an ordinary user here")
    configure(repo, sandbox=True, command="test $(id -u) != 0 -a ! -e ~/notes && touch new ~/new")
    command = [*as_user, *EVIDENCE, "run", "--scenario", "test", "--json"]
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True)
    assert outcome(Done(done.returncode, done.stdout, done.stderr)) == ("PASS",)
