"""What `--dask` decides before it connects, what it would send, and what it leaves in bundles."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from evidence.bundle.open import inspected
from evidence.recorder.cluster.messages import Order, Slot
from evidence.recorder.cluster.source import archive_commit, check_out
from evidence.recorder.cluster.worker import FILES_VARIABLE, WorkerCheckout
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.plan import RunOptions
from evidence.source.git.repository import Repository
from tests.support import ROOT, TAP_PROJECT, Repo, cli, reseal

BATCH = ("batch", "--scenario", "test")


@pytest.fixture(autouse=True)
def _no_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (BATCH, "missing_extra"),
        (("check",), "missing_extra"),
        ((*BATCH, "--keep-workdir"), "cannot_travel"),
        ((*BATCH, "--fixture-log", "test.sh"), "cannot_travel"),
        ((*BATCH, "--mode", "live", "--with-llm"), "cannot_travel"),
        ((*BATCH, "--jobs", "2"), "bad_usage"),
        (("check", "--no-run"), "bad_usage"),
    ],
)
def test_refusals(repo, arguments, code):
    repo.commit(TAP_PROJECT)
    config = (repo.path / "evidence.toml").read_text()
    repo.commit({"evidence.toml": f'{config}[modes.live]\nsecrets = ["API_KEY"]\n'})
    done = repo.ask(*arguments, "--dask", "127.0.0.1:1", env={"API_KEY": "made-up-0123456789"})
    assert (done.status, done.codes) == (2, {code})


@pytest.mark.parametrize("command", [BATCH, ("check",)])
def test_a_dirty_tree_cannot_travel(project, command):
    project.write({"test.sh": "exit 1"})
    done = project.ask(*command, "--allow-unverified", "--dask", "127.0.0.1:1")
    assert (done.status, done.codes) == (2, {"cannot_travel"})


@pytest.mark.parametrize("address", ["", " ", "inproc://127.0.0.1/1/1", "tcp://:8786", "scheduler.json"])
def test_an_address_needs_a_host_and_a_port(project, address):
    assert project.ask(*BATCH, "--dask", address).codes == {"bad_usage"}


def test_the_archive_has_no_older_file_other_branch_or_setting(repo, tmp_path):
    repo.commit({"key": "removed later"})
    repo.git("tag", "v1")
    repo.git("switch", "-qc", "private")
    private = repo.commit({"notes": "on another branch"})
    repo.git("tag", "-a", "-m", "draft", "draft")
    repo.git("switch", "-q", "main")
    repo.git("rm", "-q", "key")
    head = repo.commit({".gitignore": ".env\n", ".env": "ignored"})
    repo.git("config", "http.extraHeader", "made-up-credential")
    archive, snapshot = archive_commit(Repository.open(repo.path), head)
    checkout = Repo(check_out(archive, head, tmp_path / "worker").top)
    objects = subprocess.getoutput(
        f"git -C {checkout.path} cat-file --batch-all-objects --batch", errors="replace"
    )
    assert not snapshot.problems and ".env\n" in objects and b"made-up-credential" not in archive
    assert not [text for text in ("removed later", "another branch", "ignored", "draft") if text in objects]
    assert private not in objects
    assert checkout.git("describe", "--tags") == repo.git("describe", "--tags")


def test_merge_adds_up_lost_attempts(project):
    shards = [project.ask(*BATCH, "--runs", 2, "--shard", f"{number}/2").path for number in (1, 2)]
    for shard in shards:
        reseal(shard, lost_attempts="2")
    merged = project.ask("merge", *shards)
    assert (merged.manifest["lost_attempts"], merged.warnings) == ("4", {"lost_attempts"})


def test_the_stored_sample_opens(tmp_path):
    sample = Path(ROOT, "tests/samples/v2/lost-attempt.tar.zst")
    assert cli("validate", sample, "--no-repo", "--require-verified", cwd=tmp_path).status == 0


@pytest.mark.parametrize("is_base", [False, True])
def test_a_workers_packages_are_held_to_the_commit(repo, tmp_path, monkeypatch, is_base):
    (package := tmp_path / "provided/node_modules/dep").mkdir(parents=True)
    (package / "package.json").write_text('{"name": "dep", "version": "1.0.0"}')
    monkeypatch.setenv(FILES_VARIABLE, str(tmp_path / "provided"))
    config = '[scenarios.test]\ncommand = "true"\ncopy = ["node_modules"]\n'
    files = {".gitignore": "node_modules", "package.json": '{"dependencies": {"dep": "^2"}}'}
    head = repo.commit(files | {"evidence.toml": config})
    with closing(WorkerCheckout(head, archive_commit(Repository.open(repo.path), head)[0])) as worker:
        slot = Slot(Order("", "test", RunOptions(), (), is_base=is_base), "", 0, "")
        (tmp_path / "pack").write_bytes(worker.record(slot, 0, Interrupt()).pack)
    with inspected(tmp_path / "pack") as bundle:
        assert ("dep 1.0.0" in bundle.require_valid().manifest.outdated_installs) != is_base
