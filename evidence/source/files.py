"""Reads, lists and digests files on disk. One that is absent, special or unreadable raises no error."""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from evidence.model.environment import UNKNOWN
from evidence.model.limits import KIB, LIMITS

# Without O_NONBLOCK, opening a FIFO would wait for ever.
_READ = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


def read_small(path: str) -> bytes:
    """Return a regular file's content, or nothing if it is absent, unreadable or too large to be metadata."""
    try:
        with open(os.open(path, _READ), "rb") as file:
            status = os.fstat(file.fileno())
            fits = stat.S_ISREG(status.st_mode) and status.st_size <= LIMITS.document_bytes
            return file.read() if fits else b""
    except (OSError, ValueError):
        return b""


def read_json(path: str) -> dict[str, Any]:
    """Return the object in a JSON file. It is empty for a file that is absent or damaged."""
    try:
        return table(json.loads(read_small(path)))
    except (ValueError, RecursionError):
        return {}


def file_digest(path: str) -> str:
    """Return a regular file's SHA-256, or `unknown`."""
    digest = hashlib.sha256()
    try:
        descriptor = os.open(path, _READ)
    except (OSError, ValueError):
        return UNKNOWN
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            return UNKNOWN
        while chunk := os.read(descriptor, 64 * KIB):
            digest.update(chunk)
    except OSError:
        return UNKNOWN
    finally:
        os.close(descriptor)
    return digest.hexdigest()


def is_executable(path: str | os.PathLike[str]) -> bool:
    return os.access(path, os.X_OK) and os.path.isfile(path)


def digest_of(lines: Iterable[str]) -> str:
    """Return one SHA-256 for some lines, whatever their order."""
    return hashlib.sha256("\0".join(sorted(lines)).encode(errors="backslashreplace")).hexdigest()


def entries_of(folder: str) -> list[os.DirEntry[str]]:
    """List a folder. One that cannot be read is empty."""
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (OSError, ValueError):
        return []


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


def walk(top: str, enters: Callable[[str], bool] = bool) -> Iterator[os.DirEntry[str]]:
    """Every file and link below `top`, outside .git and the folders that `enters` refuses."""
    folders = [top]
    while folders:
        for entry in entries_of(folders.pop()):
            if not entry.is_dir(follow_symlinks=False):
                yield entry
            elif entry.name != ".git" and enters(entry.path):
                folders.append(entry.path)


def table(value: object, *keys: str) -> dict[str, Any]:
    """Return the table under these keys, or an empty one where there is none."""
    for key in keys:
        value = table(value).get(key)
    return value if isinstance(value, dict) else {}
