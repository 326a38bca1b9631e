"""Tells the build output that a step of this run wrote from the old output that `copy` brought in."""

import os
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from evidence.model.findings import join_truncated
from evidence.recorder.isolation.hook.paths import BUILD_FOLDERS, RunPaths, holds_third_party_code, read
from evidence.recorder.isolation.links import walk
from evidence.recorder.isolation.opens import OpenWatch
from evidence.recorder.isolation.python import VENDORED
from evidence.recorder.isolation.references import CODE_SUFFIXES

_ARCHIVES = (".jar", ".war", ".ear", ".aar")
_COMPILED = (
    *(".so", ".pyd", ".dylib", ".dll", ".exe", ".node", ".o", ".obj", ".a", ".lib", ".rlib", ".wasm"),
    *(".class", ".pyc", ".beam", *_ARCHIVES),
)
_MACHINE_CODE = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_TRANSPILED = (".ts", ".tsx", ".mts", ".cts", ".jsx", ".coffee")
_JVM_SOURCES = (".java", ".kt", ".scala", ".groovy", ".clj")
# Cargo keeps its dependencies' output here, and rebuilds the project's own, whose sources are newer.
_CARGO_CACHES = ("deps", "build", "incremental")


class FileVersion(NamedTuple):
    """What stays the same through a rename, a hard link and `chmod`, and changes with a write."""

    inode: int
    modified: int
    size: int


def version_of(path: str | os.PathLike[str]) -> FileVersion | None:
    """None where there is no such file."""
    with suppress(OSError):
        status = os.lstat(path)
        return FileVersion(status.st_ino, status.st_mtime_ns, status.st_size)
    return None


def versions_in(folder: str) -> set[FileVersion | None]:
    """The version of every file below `folder`."""
    return {version_of(entry) for entry in walk(folder)}


class CopiedBuild:
    """The project's own compiled code among the snapshot's untracked files."""

    def __init__(self, places: RunPaths, tracked: Collection[str], watch: OpenWatch) -> None:
        self._places = places
        self._stems = {
            suffixes: {_stem(path) for path in tracked if path.endswith(suffixes) and ".d." not in path}
            for suffixes in (_TRANSPILED, _JVM_SOURCES)
        }
        start = len(places.snapshot) + 1
        files = (entry for entry in walk(places.snapshot, _may_hold_own_code) if not entry.is_symlink())
        found = [entry.path for entry in files if entry.path[start:] not in tracked]
        self._old = {path: version_of(path) for path in found if self._is_own_compiled_code(path)}
        self._used: set[str] = set()
        for path in self._old:
            watch.add(path)

    def after_step(self, opens: Counter[str]) -> None:
        """Remember what a step used, as a later step may rebuild or delete it."""
        for path, version in list(self._old.items()):
            now = version_of(path)
            if opens[path] and now in (None, version):
                self._used.add(path)
            if now not in (None, version):
                del self._old[path]

    def leaks(self) -> Iterator[str]:
        """One sentence for all that no step rebuilt, or that a step used before."""
        left = {version: path for path, version in self._old.items()}
        present = versions_in(os.path.dirname(self._places.snapshot)) if left else set()  # perhaps renamed
        if stale := self._used | {left[version] for version in left if version in present}:
            yield (
                f"`copy` brought in {join_truncated(sorted(map(self._places.shown, stale)))}, compiled code "
                "that was not rebuilt from this commit; build it in a step, and take it out of `copy`"
            )

    def _is_own_compiled_code(self, path: str) -> bool:
        if path.endswith(_ARCHIVES):
            with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
                inside = {_stem(name).removesuffix("Kt") for name in archive.namelist()}
                if not (self._stems[_JVM_SOURCES] - {"module-info", "package-info"}) & inside:
                    return _is_in_build_folder(self._places.shown(path), depth=2)
        if path.endswith(_COMPILED):
            return not path.endswith((".obj", ".lib")) or "\0" in read(
                path, 1024
            )  # also names of text formats
        if path.endswith(CODE_SUFFIXES) and _is_in_build_folder(self._places.shown(path)):
            return True
        if path.endswith((".js", ".cjs", ".mjs")):
            return _stem(path) in self._stems[_TRANSPILED]
        return os.fsencode(read(path, 4)) in _MACHINE_CODE


def _stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def _is_in_build_folder(path: str, depth: int = 0) -> bool:
    """With a `depth`, only that many folders above the file count."""
    return not BUILD_FOLDERS.isdisjoint(path.split("/")[:-1][-depth:])


def _may_hold_own_code(folder: str) -> bool:
    name = os.path.basename(folder)
    if name in _CARGO_CACHES and os.path.isdir(folder + "/../.fingerprint"):
        return False
    return name not in (*VENDORED, "__pycache__", "deps", "_deps") and not holds_third_party_code(folder)
