"""Writes that survive a crash: whole or absent, with leftovers cleared by a later command."""

import os
import re
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from evidence.model.layout import STAGING_PREFIX

KEEP_MARKER = "KEEP"


def _open_folder(folder: Path) -> int:
    return os.open(folder, os.O_RDONLY | os.O_DIRECTORY)


def sync_folder(folder: Path) -> None:
    descriptor = _open_folder(folder)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold the folder's lock. The kernel frees it when we die, so no lock is ever left behind."""
    import fcntl  # Checking a bundle must work without it.

    descriptor = _open_folder(folder)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def remove_tree(folder: Path) -> None:
    """Remove all that we can, though a step may have left read-only folders. Follows no link."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.is_symlink() or not folder.exists():
        return
    with suppress(OSError):
        folder.chmod(stat.S_IRWXU)
        for parent, names, _ in os.walk(folder):
            for inner in (Path(parent, name) for name in names):
                if not inner.is_symlink():
                    inner.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


def sweep(parent: Path, prefix: str = STAGING_PREFIX, *, remove: bool = True) -> list[Path]:
    """Remove the scratch folders whose owners died. Returns those still in use."""
    live = []
    for name in os.listdir(parent):
        if name.startswith(prefix) and re.fullmatch("-[0-9a-f]{16}", name[len(prefix) :]):
            folder = parent / name
            try:
                if folder.lstat().st_uid == os.getuid() and not (folder / KEEP_MARKER).exists():
                    with locked(folder, wait=False):
                        if remove:
                            remove_tree(folder)
            except BlockingIOError:
                live.append(folder)
            except OSError:
                continue  # Its owner or another sweep got there first.
    return live


@contextmanager
def scratch_folder(parent: Path, prefix: str, mode: int = 0o777) -> Iterator[Path]:
    """A new folder, locked while in use, and removed afterwards unless it was renamed or marked."""
    sweep(parent, prefix)
    while True:
        folder = parent / f"{prefix}-{secrets.token_hex(8)}"
        folder.mkdir(mode)
        claimed = False
        try:
            with locked(folder):
                # A sweep may take the folder between our making and locking it.
                if claimed := folder.exists():
                    try:
                        yield folder
                    finally:
                        if not (folder / KEEP_MARKER).exists():
                            remove_tree(folder)
                    return
        except FileNotFoundError:
            if claimed:
                raise


def staging(parent: Path) -> AbstractContextManager[Path]:
    """A scratch folder on the file system of `parent`, so that a rename publishes its content."""
    return scratch_folder(parent, STAGING_PREFIX)


def publish(staged: Path, target: Path) -> None:
    os.rename(staged, target)
    sync_folder(target.parent)


def write_new(path: Path, data: bytes, mode: int = 0o666) -> None:
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def replace_file(path: Path, data: bytes) -> None:
    """Afterwards the file is the old one or the new one, whatever happens."""
    with staging(path.parent) as folder:
        write_new(folder / "new", data)
        publish(folder / "new", path)
