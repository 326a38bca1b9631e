"""Probes are supervised and bounded as steps are, and a run starts its `runtime` command once."""

import os

from evidence.recorder.process import short_commands
from evidence.recorder.process.short_commands import ask_once
from tests.recorder.running import attachments, configure, is_gone, linux_only, outcome, run
from tests.recorder.test_fingerprint import today


def test_a_run_starts_the_runtime_command_once_and_a_search_arrives_at_its_digest(repo, tmp_path):
    done = run(repo, command="true", runtime=f"echo >> '{tmp_path}/starts'; echo db   1")
    assert (done.manifest["runtime"], (tmp_path / "starts").read_text()) == ("db 1", "\n")
    assert today(repo).sha256 == done.manifest["environment_sha256"]


def test_a_runtime_command_that_says_more_in_the_snapshot_is_never_matched(repo):
    done = run(repo, files={"VERSION": "1"}, command="true", runtime="cat VERSION || echo none")
    assert done.manifest["runtime"] == "1"
    assert today(repo).sha256 != done.manifest["environment_sha256"]


@linux_only
def test_a_search_leaves_no_daemon_of_the_runtime_command(repo, tmp_path):
    daemon = f"(setsid sh -c 'echo $$ > {tmp_path}/pid; exec sleep 600' &)"
    configure(repo, command="true", runtime=f"{daemon}; until test -s {tmp_path}/pid; do sleep 0.01; done")
    today(repo)
    assert is_gone(tmp_path / "pid")


def test_endless_output_and_a_hang_are_cut_short(tmp_path, monkeypatch):
    flood = ask_once(["yes"], os.environ, tmp_path)
    assert flood.was_killed and len(flood.text) == 16 * 1024
    monkeypatch.setattr(short_commands, "SECONDS", 0)
    assert ask_once(["sleep", "600"], os.environ, tmp_path).was_killed


def test_too_many_attachments_are_refused_before_one_is_copied(repo, monkeypatch):
    monkeypatch.setattr("evidence.recorder.output.capture._FILES_KEPT_FOR_LOGS", 49_990)
    done = run(repo, command="cd {out}; touch $(seq 20)", attachments="{out}/*")
    assert ([each["code"] for each in done.json["warnings"]], attachments(done)) == (["not_attached"], {})


def test_copying_attachments_stops_at_an_interrupt(repo, monkeypatch):
    from evidence.recorder.output import attachments as module

    def open_and_interrupt(context, path, real=module.open_to_keep):
        if path.name == "2":
            context.run.interrupt.trip(15)
        return real(context, path)

    monkeypatch.setattr(module, "open_to_keep", open_and_interrupt)
    done = run(repo, command="cd {out}; for n in 1 2 3; do echo x > $n; done", attachments="{out}/*")
    assert (list(attachments(done)), outcome(done)[1:]) == (["1"], ("interrupted",))


def test_a_check_that_reuses_nothing_starts_the_runtime_command_once(repo, tmp_path):
    tables = {"capabilities": {"tests": {"scenario": "test"}}}
    configure(repo, {}, tables, command="true", runtime=f"echo >> '{tmp_path}/starts'; echo db 1")
    assert repo.ask("check").status == 0
    assert (tmp_path / "starts").read_text() == "\n"
    assert repo.ask("check", "--reuse").json["capabilities"][0]["action"] == "reused"
