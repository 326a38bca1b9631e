"""Hashing and copying single files, without following a link or blocking on a FIFO."""

import hashlib
import mmap
import os
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from evidence.model.limits import CHUNK
from evidence.source.git.repository import EXECUTABLE, REGULAR, SYMLINK, TreeEntry

_READ = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
_CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL


class HashedFile(NamedTuple):
    """A file as git would record it unfiltered, and its status at that moment."""

    entry: TreeEntry
    status: os.stat_result


def hash_file(path: str, hash_name: str) -> HashedFile | None:
    """Hash a regular file or a symlink. None for anything else, or nothing."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    digest = hashlib.new(hash_name, b"blob %d\0" % status.st_size)
    if stat.S_ISLNK(status.st_mode):
        digest.update(os.fsencode(os.readlink(path)))
        return HashedFile(TreeEntry(SYMLINK, digest.hexdigest()), status)
    if not stat.S_ISREG(status.st_mode):
        return None
    descriptor = os.open(path, _READ)
    try:
        left = status.st_size
        while left and (chunk := os.read(descriptor, min(left, CHUNK))):
            digest.update(chunk)
            left -= len(chunk)
    finally:
        os.close(descriptor)
    return HashedFile(
        TreeEntry(EXECUTABLE if status.st_mode & 0o100 else REGULAR, digest.hexdigest()), status
    )


def copy_file(source: str, target: str) -> None:
    """Copy a regular file with its times. Raises FileExistsError unless the new name is free."""
    reading = os.open(source, _READ)
    try:
        status = os.fstat(reading)
        writing = os.open(target, _CREATE, status.st_mode & 0o777)
        try:
            left = status.st_size
            while left and (chunk := os.pread(reading, min(left, CHUNK), status.st_size - left)):
                left -= os.write(writing, chunk)
            os.utime(writing, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(writing)
    finally:
        os.close(reading)


def real_folders(top: Path, paths: Iterable[str]) -> set[str]:
    """Return those folders above `paths` that are reached from `top` without a symlink. The top is ``."""
    above: set[str] = set()
    for folder in {parent_of(path) for path in paths}:
        while folder and folder not in above:
            above.add(folder)
            folder = parent_of(folder)
    real = {""} if is_real_folder(str(top)) else set()
    for folder in sorted(above):
        if parent_of(folder) in real and is_real_folder(f"{top}/{folder}"):
            real.add(folder)
    return real


def is_real_folder(path: str) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(path).st_mode)
    except OSError:
        return False


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


def settled_before(scratch: Path) -> int:
    """Return a ctime such that any later write to a file with an older one is sure to show in its status.

    That is the file system's own clock, since it may tick slowly. It is 0 where writing through a memory map
    leaves no trace, as on tmpfs.
    """
    with tempfile.TemporaryFile(dir=scratch, buffering=0) as probe:
        probe.write(b"\0")
        os.utime(probe.fileno(), ns=(0, 0))
        try:
            with mmap.mmap(probe.fileno(), 1) as memory:
                memory[0] += 1
        except OSError:
            return 0
        status = os.fstat(probe.fileno())
    return status.st_ctime_ns if status.st_mtime_ns else 0
