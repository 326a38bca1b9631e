"""Removes bundles from the disk for `prune`, and reports those that will not go."""

import errno
import os
from dataclasses import field
from pathlib import Path

from evidence.bundle.disk import discard
from evidence.bundle.files import Folder
from evidence.model.findings import Finding, finding
from evidence.model.startup import dataclass
from evidence.store.artifacts import runs_of


def _size(path: Path) -> int:
    files = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    return sum(os.lstat(file).st_size for file in files)


def _require_removable(path: Path) -> None:
    """Raise PermissionError if part of a tree is another user's, as after sudo or a container."""

    def refuse(folder: object) -> None:
        raise PermissionError(errno.EACCES, "it belongs to another user", str(path))

    for folder, _, _ in () if path.is_symlink() or not path.is_dir() else os.walk(path, onerror=refuse):
        if os.lstat(folder).st_uid != os.getuid() and not os.access(folder, os.W_OK | os.X_OK):
            refuse(folder)


@dataclass
class Removal:
    """Removes bundles one by one, and counts those that went. Unless `for_real`, it only counts."""

    for_real: bool
    removed: list[str] = field(default_factory=list)
    size: int = 0
    failures: list[Finding] = field(default_factory=list)
    _needed: set[Path] = field(default_factory=set)
    """The runs of batches that would not go."""

    def remove(self, bundle: Path, runs_folder: Path, *companions: Path) -> None:
        """Remove a bundle with its signatures and `companions`. If a batch stays, so do its runs."""
        if bundle in self._needed:
            return
        paths, children = [Folder(bundle).signature_path, bundle, *companions], runs_of(bundle) or ()
        try:
            for path in paths:
                _require_removable(path)
            size = sum(map(_size, paths))
            for path in paths if self.for_real else ():
                discard(path)
        except OSError as error:
            hint = "Remove it as the user who recorded it, or take it over with `chown -R`."
            hint = hint if isinstance(error, PermissionError) else ""
            self.failures.append(
                finding("io_failed", f"it stays: {error.strerror}", error.filename or bundle, hint)
            )
            self._needed.update(runs_folder / child for child in children)
        else:
            self.removed.append(str(bundle))
            self.size += size
