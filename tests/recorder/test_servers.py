"""Readiness, the console, stopping, background steps and timeouts."""

import pytest

from tests.recorder.running import (
    FOREVER,
    PYTHON,
    SUMMARY,
    TAP,
    endings,
    is_gone,
    log,
    outcome,
    run,
    run_together,
    step,
    steps,
)

ECHO = 'echo up; while read -r line; do test "$line" != stop || exit 0; echo "got $line"; done'
LISTEN = "import socket, sys; s = socket.create_server(('127.0.0.1', int(sys.argv[1])))\nwhile 1: s.accept()"


def console(*exchanges, command=ECHO, **keys):
    return {"command": command, "ready": "up", "console": list(exchanges), "stop": "stop", **keys}


def on_sigterm(action):
    return f"trap '{action}' TERM; echo up; {FOREVER} & wait"


def test_what_counts_as_a_clean_stop(repo):
    servers = {
        "line": (console(), "PASS", "stopped"),
        "line_143": (console(command="echo up; read; exit 143"), "PASS", "stopped"),
        "line_3": (console(command="echo up; read; exit 3"), "FAIL", "unclean_stop"),
        "line_crash": (console(command="echo up; read; kill -SEGV $$"), "ERROR", "crashed"),
        "dies": ({"command": ["sh", "-c", f"echo up; exec {FOREVER}"]}, "PASS", "stopped"),
        "exits_0": ({"command": on_sigterm("exit 0")}, "PASS", "stopped"),
        "exits_143": ({"command": ["sh", "-c", on_sigterm("exit 143")]}, "PASS", "stopped"),
        "exits_3": ({"command": on_sigterm("exit 3")}, "FAIL", "unclean_stop"),
        "deaf": ({"command": f"trap '' TERM; echo up; {FOREVER}", "stop_timeout": 0.2}, "ERROR", "killed"),
    }
    done = run_together(repo, {name: {"ready": "up"} | keys for name, (keys, *_) in servers.items()})
    assert endings(done) == {f"{name}.run": tuple(ending) for name, (_, *ending) in servers.items()}


@pytest.mark.parametrize(("status", "expected"), [(0, ("PASS",)), (3, ("FAIL", "abnormal_exit"))])
@pytest.mark.parametrize(
    "command",
    [
        "bash server.sh; true",
        "trap 'sleep 0.5' EXIT; bash server.sh",
        "bash server.sh & wait",
        'bash server.sh & trap "wait $!" EXIT; wait',
        "bash server.sh | (trap '' TERM; cat)",
        ["sh", "-c", "bash server.sh; true"],
    ],
    ids=["sequence", "exit trap", "background", "waiting trap", "pipe", "list"],
)
def test_a_shell_that_dies_of_sigterm_does_not_hide_how_its_server_stopped(repo, command, status, expected):
    server = on_sigterm(f"sleep 0.2; echo saved; exit {status}")
    done = run(repo, files={"server.sh": server}, command=command, ready="up")
    assert outcome(done) == expected
    assert b"saved" in log(done)


def test_a_server_that_fails_at_once_is_not_lost_to_its_dying_shell(repo):
    """Whether the shell or the server is scheduled first is chance, so it is tried several times."""
    listed = [
        step(f"try{n}", ["sh", "-c", "bash server.sh; true"], ready="up", keep_going=True) for n in range(6)
    ]
    done = run(repo, files={"server.sh": on_sigterm("exit 3")}, steps=listed)
    assert list(endings(done).values()) == [("FAIL", "unclean_stop")] * 6


def test_a_helpers_status_is_not_its_servers(repo):
    start = "import subprocess; subprocess.run(['bash', 'helper.sh'])"
    done = run(
        repo, files={"helper.sh": on_sigterm("sleep 0.1; exit 1")}, command=[*PYTHON, start], ready="up"
    )
    assert outcome(done) == ("PASS",)


def test_a_summary_printed_while_stopping_is_read(repo):
    done = run(repo, **console(command="echo up; read; echo summary 2/2", result=SUMMARY))
    assert (outcome(done), done.json["passed"]) == (("PASS",), 2)


def test_the_console(repo):
    late = 'echo up; read; read; echo "no such thing"'
    servers = {
        "answers": (console({"send": "a", "expect": "got a"}, {"send": "b", "expect": "got b"}), "PASS"),
        "fails": (console({"send": "a", "expect": "never", "fail": "got a"}), "FAIL"),
        "fail_wins": (console({"send": "a", "expect": "got", "fail": "got a"}), "FAIL"),
        "late_refusal": (console({"send": "a", "fail": "no such"}, command=late), "FAIL"),
        "fail_expires": (console({"send": "a", "expect": "a\n", "fail": "b"}, {"send": "b"}), "PASS"),
        "ends_first": (console({"send": "a", "expect": "never"}, command="echo up; read"), "ERROR"),
        "no_old_answer": (console({"send": "a", "expect": "old"}, command="echo up old; read"), "ERROR"),
        "no_reuse": (console({"expect": "x"}, {"expect": "x"}, command="echo up x"), "ERROR"),
        "colour": (console(command=r"printf 'u\033[1mp\033[0m'; read"), "PASS"),
        "closed": (
            console({"send": "a"}, command=f"exec <&-; echo up; {FOREVER}", stop_timeout=0.2),
            "ERROR",
        ),
        "flood": (console({"expect": "^50000$"}, command="echo up; seq 400000; read"), "PASS"),
    }
    rows = steps(run_together(repo, {name: keys for name, (keys, _) in servers.items()}))
    assert {name: rows[f"{name}.run"]["result"] for name in servers} == {
        name: result for name, (_, result) in servers.items()
    }


def test_a_value_that_arrives_in_two_writes_is_captured_whole(repo):
    server = step("a", "printf 'id 12'; sleep 0.1; echo 34; read", ready=r"id (?P<id>\d+)", stop="")
    assert log(run(repo, steps=[server, step("b", ["echo", "{captured.id}"])]), "b") == b"1234\n"


def test_a_server_that_does_not_read_cannot_block_the_recorder(repo):
    done = run(repo, **console({"send": "x" * 300_000}, command=f"echo up; {FOREVER}", timeout=1))
    assert endings(done) == {"run": ("ERROR", "timeout")}


def test_a_background_server_stays_up_for_later_steps(repo):
    server = step("server", [*PYTHON, LISTEN, "{port}"], background=True, ready_port=True)
    done = run(repo, steps=[server, step("client", "echo > /dev/tcp/127.0.0.1/$EVIDENCE_PORT")])
    assert (outcome(done), done.json["total"]) == (("PASS",), 1)
    assert endings(done)["server"] == ("PASS", "stopped")


def test_another_steps_port_does_not_make_a_server_ready(repo):
    first = step("first", [*PYTHON, LISTEN, "{port}"], background=True, ready_port=True)
    assert outcome(run(repo, steps=[first, step("second", FOREVER, ready_port=True)])) == (
        "ERROR",
        "not_ready",
    )


def test_a_background_step_that_talks_is_never_blocked(repo):
    server = step(
        "server", f"echo up; seq 500000; touch {{out}}/said; exec {FOREVER}", background=True, ready="up"
    )
    done = run(repo, steps=[server, step("client", "until test -f {out}/said; do sleep 0.01; done")])
    assert outcome(done) == ("PASS",)
    assert log(done, "server").endswith(b"\n500000\n")


@pytest.mark.parametrize(
    "command",
    ["true", "sleep 0.05; exit 3", f"trap '' TERM; {FOREVER} &"],
    ids=["at once", "soon", "leaving a daemon"],
)
def test_a_background_step_that_ends_unasked_is_an_error(repo, command):
    done = run(repo, steps=[step("server", command, background=True), step("client", "true")])
    assert outcome(done) == ("ERROR",)
    assert endings(done)["server"] == ("ERROR", "ended_early")


def doomed():
    command = "echo $$ > {out}/pid; echo up; until test -f {out}/die; do sleep 0.01; done"
    return step("server", command, background=True, ready="up")


def test_a_background_step_that_ends_during_a_later_step_stops_the_scenario(repo):
    client = step("client", "touch {out}/die; while kill -0 $(cat {out}/pid); do sleep 0.01; done; sleep 0.2")
    done = run(repo, steps=[doomed(), client, step("last", "true")])
    assert outcome(done) == ("ERROR",)
    assert [result for result, _ in endings(done).values()] == ["ERROR", "PASS", "not_run"]


@pytest.mark.parametrize("kind", ["command", "compare"])
def test_nothing_waits_for_a_dead_server_for_ever(repo, kind):
    waits = f"touch {{out}}/die; {FOREVER}"
    compare = {"cases": "*.toml", "runners": {"a": waits}, "expected": "{case}", "case_timeout": 600}
    client = {"name": "client", kind: waits if kind == "command" else compare, "stop_timeout": 0.2}
    done = run(repo, steps=[doomed(), client])
    assert endings(done) == {"server": ("ERROR", "ended_early"), "client": ("ERROR", "killed")}
    assert "`server`" in steps(done)["client"]["detail"]


def test_a_background_steps_own_failures_count(repo):
    server = step("server", "echo 1..1; read; echo not ok 1", background=True, stop="", result=TAP)
    assert outcome(run(repo, steps=[server, step("client", "true")])) == ("FAIL",)


def test_a_background_steps_last_line_may_be_refused_late(repo):
    late = "echo up; read; until test -f {out}/go; do sleep 0.01; done; echo refused; touch {out}/said; read"
    server = step("server", **console({"send": "a", "fail": "refused"}, command=late), background=True)
    client = step("client", "touch {out}/go; until test -f {out}/said; do sleep 0.01; done")
    assert outcome(run(repo, steps=[server, client])) == ("FAIL",)


def test_background_steps_end_last_first_even_after_a_failure(repo, tmp_path):
    def server(name):
        command = f"echo $$ > {tmp_path}/{name}; " + on_sigterm(f"echo {name} >> {tmp_path}/order; exit 0")
        return step(name, command, background=True, ready="up")

    assert outcome(run(repo, steps=[server("db"), server("web"), step("client", "false")])) == ("FAIL",)
    assert (tmp_path / "order").read_text() == "web\ndb\n"
    assert is_gone(tmp_path / "db")


@pytest.mark.parametrize(
    ("flags", "scenario", "own", "said"),
    [
        ([], {"timeout": 0.3}, {}, "0.3"),
        ([], {"timeout": 0.3}, {"timeout": 500}, "0.3"),
        ([], {"timeout": 500}, {"timeout": 0.2}, "0.2"),
        ([], {}, {"timeout": 0.2}, "0.2"),
        (["--timeout", "0.4"], {"timeout": 500}, {"timeout": 0.1}, "0.4"),
    ],
)
def test_which_timeout_applies(repo, flags, scenario, own, said):
    done = run(repo, *flags, steps=[step("a", FOREVER, **own)], **scenario)
    assert f"timed out after {said} s" in steps(done)["a"]["detail"]


def test_the_scenarios_timeout_covers_all_its_steps(repo):
    done = run(repo, steps=[step(name, "sleep 0.4") for name in "abc"], timeout=1)
    assert outcome(done) == ("ERROR", "abnormal_exit")
