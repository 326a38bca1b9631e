import errno
import os
import stat
import time


def test_every_file_is_synced_before_the_bundle_is_published(project, monkeypatch):
    synced, at_rename = set(), []

    def slow_sync(descriptor):
        time.sleep(0.2 if stat.S_ISREG(os.fstat(descriptor).st_mode) else 0)
        synced.add(os.fstat(descriptor).st_ino)

    def rename(source, target, real=os.rename):
        if os.path.exists(f"{source}/LOCKED"):
            at_rename.extend(entry.stat().st_ino in synced for entry in os.scandir(source))
        real(source, target)

    monkeypatch.setattr(os, "fsync", slow_sync)
    monkeypatch.setattr(os, "rename", rename)
    bundle = project.run().path
    assert at_rename == [True] * len(os.listdir(bundle))


def test_a_bundle_with_a_file_that_failed_to_sync_is_not_published(project, monkeypatch):
    assert project.run().status == 0
    before = sorted(os.listdir(project.path / "artifacts/evidence"))

    def failing_sync(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(os, "fsync", failing_sync)
    assert project.run().codes == {"io_failed"}
    assert sorted(os.listdir(project.path / "artifacts/evidence")) == before
