"""A store in a folder, such as a network share or a CI cache."""

import os
import secrets
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from evidence.bundle.disk import new_file, sync_folder
from evidence.model.limits import CHUNK
from evidence.store.shared.backend import GONE, Progress, failure, too_large

_PARTIAL = ".partial-"
# Locks do not reach across machines, so only its age tells that an upload was abandoned.
_ABANDONED_SECONDS = 24 * 3600


class FolderStore:
    """The backend that keeps each object as a file in one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def names(self, after: str = "") -> Sequence[str]:
        with _failing("listed"):
            # Only the last part may be missing. Without its parent, a share is likely not mounted.
            if not os.path.lexists(self._folder) and self._folder.parent.is_dir():
                return []
            return [name for name in os.listdir(self._folder) if not name.startswith(".")]

    def upload(self, files: Sequence[Path], progress: Progress) -> None:
        with _failing("written"):
            self._folder.mkdir(exist_ok=True)
            if not os.listdir(self._folder):  # Inside a checkout, the objects would make the tree dirty.
                (self._folder / ".gitignore").write_text("*\n")
            self._remove_abandoned()
            for done, file in enumerate(files):
                partial = self._folder / f"{_PARTIAL}{secrets.token_hex(8)}"
                try:
                    with open(file, "rb") as source, new_file(partial) as target:
                        for fraction in _copy(source, target, file.stat().st_size):
                            progress((done + fraction) / len(files))
                    _publish_once(partial, self._folder / file.name)
                finally:
                    partial.unlink(missing_ok=True)
            sync_folder(self._folder)

    def download(
        self, names: Sequence[str], folder: Path, limit: int, progress: Progress
    ) -> Mapping[str, str]:
        skipped = {}
        for done, name in enumerate(names):
            try:
                descriptor = os.open(self._folder / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            except OSError as error:
                skipped[name] = (
                    GONE if isinstance(error, FileNotFoundError) else f"it is unreadable: {error.strerror}"
                )
                continue
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
                os.close(descriptor)
                skipped[name] = too_large(limit) if stat.S_ISREG(status.st_mode) else "it is no file"
                continue
            with _failing("read"), open(descriptor, "rb") as source, open(folder / name, "wb") as target:
                for fraction in _copy(source, target, status.st_size):
                    progress((done + fraction) / len(names))
        return skipped

    def delete(self, names: Sequence[str]) -> None:
        with _failing("pruned"):
            for name in names:
                (self._folder / name).unlink(missing_ok=True)

    def _remove_abandoned(self) -> None:
        for partial in self._folder.glob(f"{_PARTIAL}*"):
            with suppress(OSError):
                if partial.lstat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    partial.unlink()


def _copy(source: BinaryIO, target: BinaryIO, size: int) -> Iterator[float]:
    """Copy `size` bytes, and yield the fraction that is done."""
    for start in range(0, size, CHUNK):
        target.write(source.read(CHUNK))
        yield min(1.0, (start + CHUNK) / size)


def _publish_once(partial: Path, target: Path) -> None:
    try:
        os.link(partial, target)
    except FileExistsError:
        pass
    except OSError:  # This file system has no hard links.
        if not os.path.lexists(target):
            os.rename(partial, target)


@contextmanager
def _failing(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise failure(action, error) from None
