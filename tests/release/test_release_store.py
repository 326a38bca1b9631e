"""`release` against the failures in a shared store."""

import shutil
from unittest import mock

import pytest

from evidence.store.shared.backend import failure
from evidence.store.shared.folder import FolderStore
from tests.check.check_support import Checked, capability, scenario

QUARANTINE = 'min_passed = 2\nquarantine = [{ test = "b", reason = "r", owner = "qa", until = 2999-01-01 }]'


@pytest.fixture
def it(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("EVIDENCE_STORE", str(tmp_path / "store"))
    return Checked(repo, tmp_path / "cues", monkeypatch)


def pinned(it, store="[store]\ntrusted = true\n"):
    assert it.start(scenario() + capability(keys=QUARANTINE) + store).check("--pin").status == 0


def fail_elsewhere(it, *tests):
    """Leave in the store alone one run for each of these tests, in which it fails."""
    for test in tests:
        it.cue(f"fail-{test}")
        it.repo.run()
        it.cue(f"fail-{test}", on=False)
    assert it.repo.ask("push").status == 0
    shutil.rmtree(it.repo.path / "artifacts")


def release(it):
    return it.repo.ask("release", "--output", "../v2.tar.zst")


def test_an_excused_failure_does_not_hide_the_one_before_it(it):
    pinned(it)
    fail_elsewhere(it, "a", "b")
    assert release(it).codes == {"contradicted"}


def test_a_failure_that_cannot_be_read_contradicts(it, tmp_path):
    pinned(it)
    fail_elsewhere(it, "a")
    [stored] = (tmp_path / "store").rglob("*_fail_*")
    stored.unlink()
    stored.write_bytes(b"junk")
    assert release(it).codes == {"contradicted"}


def test_a_failure_that_is_not_believed_warns(it):
    pinned(it, store="")
    fail_elsewhere(it, "a")
    done = release(it)
    assert (done.status, "signature_missing" in done.warnings) == (0, True)


def test_an_unreachable_store_stops_a_pin_from_before_this_job(it, tmp_path):
    pinned(it)
    with mock.patch.object(FolderStore, "names", side_effect=failure("read", "the network is down")):
        done = release(it)
        assert (done.status, "store_failed" in done.warnings) == (0, True)
        (tmp_path / "v2.tar.zst").unlink()
        it.commit()
        done = release(it)
    assert (done.status, done.codes, (tmp_path / "v2.tar.zst").exists()) == (3, {"store_failed"}, False)
