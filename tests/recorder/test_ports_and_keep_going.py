import json
import sys

from tests.support import read_table

LISTEN = "import socket, sys, time; s = socket.create_server(('127.0.0.1', int(sys.argv[1]))); time.sleep(99)"
CONNECT = (
    "import os, socket, sys; assert len(set(sys.argv[1:])) == 3;"
    "assert os.environ['EVIDENCE_PORT_DB'] == sys.argv[1];"
    "[socket.create_connection(('127.0.0.1', int(port))) for port in sys.argv[1:3]]"
)


def step(name, command, **keys):
    values = {"name": name, "command": command} | keys
    return "[[scenarios.test.steps]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in values.items())


def results(done):
    return [row["result"] for row in read_table(done.path / "result.tsv")]


def test_each_named_port_is_free_and_can_be_awaited(repo):
    servers = (
        step(name, [sys.executable, "-c", LISTEN, f"{{port.{name}}}"], background=True, ready_port=name)
        for name in ("db", "cache")
    )
    client = step("client", [sys.executable, "-c", CONNECT, "{port.db}", "{port.cache}", "{port}"])
    repo.commit({"evidence.toml": '[scenarios.test]\nports = ["db", "cache"]\n' + "".join(servers) + client})
    assert repo.run().verdicts == ("PASS", "VERIFIED")


def test_an_unknown_port_is_refused_and_without_ports_the_braces_pass_through(repo):
    repo.commit({"evidence.toml": step("a", "test '{port.db}' = '{port.'db'}'")})
    assert repo.run().verdicts == ("PASS", "VERIFIED")
    for wrong in (step("a", "echo {port.bd}"), step("a", "true", ready_port="bd")):
        repo.commit({"evidence.toml": '[scenarios.test]\nports = ["db"]\n' + wrong})
        assert repo.run().codes == {"bad_config"}


def test_keep_going_goes_on_after_a_fail_but_not_after_an_error(repo):
    repo.commit(
        {"evidence.toml": step("a", "false", keep_going=True) + step("b", "false") + step("c", "true")}
    )
    done = repo.run()
    assert (done.verdicts, results(done)) == (("FAIL", "VERIFIED"), ["FAIL", "FAIL", "not_run"])
    repo.commit({"evidence.toml": step("a", "false", keep_going=True, setup=True) + step("b", "true")})
    assert results(repo.run()) == ["ERROR", "not_run"]
