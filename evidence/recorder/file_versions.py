"""Tells whether a file has been written since an earlier look, without reading it."""

import os
from contextlib import suppress
from typing import NamedTuple

from evidence.recorder.isolation.walk import walk


class FileVersion(NamedTuple):
    """What stays the same through a rename, a hard link and `chmod`, and changes with a write."""

    inode: int
    modified: int
    size: int


def version_of(path: str | os.PathLike[str]) -> FileVersion | None:
    """Return the version of a file, or None where there is no such file."""
    with suppress(OSError):
        status = os.lstat(path)
        return FileVersion(status.st_ino, status.st_mtime_ns, status.st_size)
    return None


def versions_in(folder: str) -> set[FileVersion | None]:
    """The version of every file below `folder`."""
    return {version_of(entry) for entry in walk(folder)}
