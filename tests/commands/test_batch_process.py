"""A batch as a process: what it shows, and what is left when it is stopped or the machine fails."""

import os
import pty
import re
import resource
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.commands.batch_support import FAIL, cue, runs_of, said, seeded_project
from tests.support import Done, read_table, wait_until

BREAK_GIT = 'echo broken > "{}/.git/index"'


def finished(process):
    stdout, stderr = process.communicate(timeout=120)
    return Done(process.returncode, stdout, stderr)


def test_plain_lines_and_a_closing_table_off_a_terminal(repo, tmp_path):
    repo.commit(seeded_project("seeds = [1, 2]"))
    env = cue(tmp_path, {1: "trap 'printf unfinished' EXIT", 2: FAIL})
    done = repo.cli("batch", "--capability", "tests", env=env)

    assert re.findall(r"^\[\d/2\] \w+ \w+|^seed=\d", done.stderr, re.M) == [
        "seed=1",
        "[1/2] PASS VERIFIED",
        "seed=2",
        "[2/2] FAIL VERIFIED",
    ]
    assert "\x1b" not in done.stderr + done.stdout
    table = [line.split()[:5] for line in done.stdout.splitlines()[:3]]
    assert table[1:] == [["1", "1", "0", "0", "1/1"], ["2", "0", "1", "0", "1/1"]]
    assert "50.0% (95% Wilson interval 9.5% to 90.5%)" in done.stdout
    assert done.stdout.splitlines()[-1] == f"EVIDENCE_BATCH_DIR={done.path}"


@pytest.mark.parametrize(("term", "has_bar"), [("xterm", True), ("dumb", False)])
def test_a_bar_on_a_terminal_that_can_draw_one(repo, tmp_path, term, has_bar):
    repo.commit(seeded_project("seeds = [1, 2]"))
    ours, theirs = pty.openpty()
    env = cue(tmp_path, {1: FAIL}) | {"TERM": term, "COLUMNS": "100"}
    process = repo.spawn("batch", "--capability", "tests", "--json", stderr=theirs, env=env)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # Linux ends a terminal with EIO.
        while chunk := terminal.read(4096):
            shown += chunk

    assert finished(process).json["total"] == 2
    assert b"1/2" in shown and b"2/2" in shown
    assert (b"1 not passing" in shown, b"[1/2] FAIL" in shown) == (has_bar, not has_bar)
    assert shown.count(b"\x1b[?25l") == shown.count(b"\x1b[?25h")  # The cursor is given back.


def test_it_goes_on_when_nobody_reads_its_progress(repo):
    repo.commit(seeded_project("seeds = [1, 2]"))
    reader, writer = os.pipe()
    os.close(reader)
    process = repo.spawn("batch", "--capability", "tests", "--json", stderr=writer)
    os.close(writer)
    done = finished(process)
    assert (done.status, done.verdicts, done.json["total"]) == (0, ("PASS", "VERIFIED"), 2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_an_interrupted_batch_keeps_its_runs_and_seals_as_incomplete(repo, tmp_path, number):
    repo.commit(seeded_project("seeds = [1, 2, 3]\nmin_pass_rate = 0.1"))
    env = cue(tmp_path, {2: 'touch "$CUES/waiting"; exec sleep 600'})
    process = repo.spawn("batch", "--capability", "tests", "--allow-unverified", "--json", env=env)
    wait_until(Path(env["CUES"], "waiting").exists)
    process.send_signal(number)
    done = finished(process)

    assert (done.status, done.json["ok"], done.verdicts) == (128 + number, False, ("ERROR", "UNVERIFIED"))
    assert set(done.json["reasons"]) == {"batch_incomplete", "interrupted"}
    assert [run["result"] for run in done.json["runs"]] == ["PASS", "ERROR"]
    assert repo.ask("validate", done.path).status == 0
    assert repo.ask("pin", "tests", done.path, "--allow-failure").codes == {"unverified"}


def assert_sealed_with_one_run(repo, done, cause):
    assert (done.status, done.codes) == (3, {cause, "batch_incomplete"})
    batch = Path(done.json["findings"][-1]["path"])
    assert [row["run_id"] for row in read_table(batch / "runs.tsv")] == [run.name for run in runs_of(repo)]
    [checked] = repo.ask("validate", batch).json["bundles"]
    summary = checked["summary"]
    assert (summary["result"], summary["reasons"], summary["total"]) == ("ERROR", ["batch_incomplete"], 1)
    assert repo.ask("pin", "tests", batch, "--allow-failure").codes == {"unverified"}
    assert not list(repo.path.glob("artifacts/*/.staging*"))


def test_git_failing_in_the_middle(repo, tmp_path):
    repo.commit(seeded_project())
    done = repo.ask("batch", "--capability", "tests", env=cue(tmp_path, {2: BREAK_GIT.format(repo.path)}))
    (repo.path / ".git/index").unlink()
    repo.git("reset")
    assert_sealed_with_one_run(repo, done, "git_failed")


def test_the_disk_failing_in_the_middle(repo, tmp_path):
    repo.commit(seeded_project())
    process = repo.spawn(
        *("batch", "--capability", "tests", "--json", "--quiet"),
        env=cue(tmp_path, {2: "seq 100000"}) | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)),
    )
    assert_sealed_with_one_run(repo, finished(process), "io_failed")


def test_runs_are_kept_when_the_batch_itself_cannot_be_sealed(repo, tmp_path):
    repo.commit(seeded_project("seeds = [1, 2]"))
    batches = repo.path / "artifacts/evidence-batches"
    block = f'for staged in "{batches}"/.staging*; do mkdir "$staged/runs.tsv"; done'
    done = repo.ask("batch", "--capability", "tests", env=cue(tmp_path, {2: block}))

    assert (done.status, done.codes) == (3, {"io_failed", "batch_incomplete"})
    assert "2 of 2 runs finished and are kept; the batch could not be sealed" in said(done)
    assert os.listdir(batches) == [".gitignore"]
    assert repo.ask("validate", *runs_of(repo), "--require-verified").status == 0


def test_a_failure_in_the_first_run_leaves_nothing(repo, tmp_path):
    repo.commit(seeded_project())
    done = repo.ask("batch", "--capability", "tests", env=cue(tmp_path, {1: BREAK_GIT.format(repo.path)}))
    assert (done.status, done.codes) == (3, {"git_failed"})
    assert {path.name for path in repo.path.glob("artifacts/*/*")} == {".gitignore"}
