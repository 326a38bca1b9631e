"""Tells the build output that a step of this run wrote from the old output that `copy` brought in."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from evidence.model.findings import join_truncated
from evidence.recorder.isolation.hook.paths import BUILD_FOLDERS, RunPaths, is_third_party, read
from evidence.recorder.isolation.open_watch import OpenWatch
from evidence.recorder.isolation.python import VENDORED
from evidence.recorder.isolation.references import CODE_SUFFIXES
from evidence.source.files import version_of, versions_in, walk

_ARCHIVES = (".jar", ".war", ".ear", ".aar")
_COMPILED = (
    *(".so", ".pyd", ".dylib", ".dll", ".exe", ".node", ".o", ".obj", ".a", ".lib", ".rlib", ".wasm"),
    *(".class", ".pyc", ".beam", *_ARCHIVES),
)
_ALSO_TEXT = (".obj", ".lib")  # 3D models and shell libraries, too
_MACHINE_CODE = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_TRANSPILED = (".ts", ".tsx", ".mts", ".cts", ".jsx", ".coffee")
_JVM_SOURCES = (".java", ".kt", ".scala", ".groovy", ".clj")
_NOT_OWN = (*VENDORED, "__pycache__", "deps", "_deps", "bower_components", "Pods")
# Cargo keeps its dependencies' output here, and rebuilds the project's own, whose sources are newer.
_CARGO_CACHES = ("deps", "build", "incremental")


class CopiedBuild:
    """The project's own compiled code among the files that `copy` brought in.

    `tracked` is relative to the snapshot's top, and `copied` to the project root.
    """

    def __init__(
        self, places: RunPaths, tracked: Collection[str], copied: Sequence[str], watch: OpenWatch
    ) -> None:
        self._places = places
        self._old = {path: version_of(path) for path in self._find(tracked, copied)} if copied else {}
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
        """Yield one leak that names the files which no step rebuilt, or which a step used before that."""
        left = {version: path for path, version in self._old.items()}
        present = versions_in(os.path.dirname(self._places.snapshot)) if left else set()  # perhaps renamed
        if stale := self._used | {left[version] for version in left if version in present}:
            yield (
                f"`copy` brought in {join_truncated(sorted(map(self._places.shown, stale)))}, compiled code "
                "that was not rebuilt from this commit; build it in a step, and take it out of `copy`"
            )

    def _find(self, tracked: Collection[str], copied: Sequence[str]) -> Iterator[str]:
        top = self._places.snapshot
        self._transpiled = {
            _stem(path) for path in tracked if path.endswith(_TRANSPILED) and ".d." not in path
        }
        self._classes = {
            _stem(path) for path in tracked if path.endswith(_JVM_SOURCES) and "-" not in _stem(path)
        }
        # What is built from committed sources is the commit's, in `vendor` too.
        sources = (path for path in tracked if not re.search(r"(?i)(/\.[^/]*|\.md|\.txt|/readme)$", path))
        own = {f"{top}/{path[: end.start()]}" for path in sources for end in re.finditer("/|$", path)}
        starts = tuple(
            os.path.realpath(os.path.join(top, self._places.prefix, path)) + "/" for path in copied
        )
        for entry in walk(top, lambda folder: folder in own or not _holds_dependencies(folder)):
            is_copied = (entry.path + "/").startswith(starts) and entry.path[len(top) + 1 :] not in tracked
            if is_copied and not entry.is_symlink() and self._is_own_compiled_code(entry.path):
                yield entry.path

    def _is_own_compiled_code(self, path: str) -> bool:
        if path.endswith(_ARCHIVES):
            import zipfile

            with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
                inside = {_stem(name).removesuffix("Kt") for name in archive.namelist()}
                if not self._classes & inside:
                    return _is_in_build_folder(self._places.shown(path), depth=2)
        if path.endswith(_COMPILED):
            return not path.endswith(_ALSO_TEXT) or "\0" in read(path, 1024)
        if path.endswith(CODE_SUFFIXES) and _is_in_build_folder(self._places.shown(path)):
            return True
        if path.endswith((".js", ".cjs", ".mjs")):
            return _stem(path) in self._transpiled
        return os.fsencode(read(path, 4)) in _MACHINE_CODE


def _stem(path: str) -> str:
    return path.rpartition("/")[2].lstrip(".").partition(".")[0]


def _is_in_build_folder(path: str, depth: int = 0) -> bool:
    """Whether a file lies in a build folder. With a `depth`, only that many folders above the file count."""
    return not BUILD_FOLDERS.isdisjoint(path.split("/")[:-1][-depth:])


def _holds_dependencies(folder: str) -> bool:
    name = os.path.basename(folder)
    if name in _CARGO_CACHES and os.path.isdir(folder + "/../.fingerprint"):
        return True
    return name in _NOT_OWN or os.path.basename(os.path.dirname(folder)) in VENDORED or is_third_party(folder)
