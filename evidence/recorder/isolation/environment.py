"""Re-points a step's variables from the checkout to the snapshot."""

import os
import shlex
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from evidence.recorder.isolation.hook.paths import RunPaths, below
from evidence.recorder.isolation.node import NodePackages, link_leaks, linked_packages
from evidence.recorder.isolation.references import is_built_code, references
from evidence.source.files import entries_of, is_executable

_SEARCH_PATHS = {
    *("PYTHONPATH", "MYPYPATH", "NODE_PATH", "CLASSPATH", "PERL5LIB", "PERLLIB", "RUBYLIB", "LUA_PATH"),
    *("LUA_CPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "PKG_CONFIG_PATH"),
}
_NOT_CODE = {"HOME", "TMPDIR", "TMP", "TEMP", "GIT_CEILING_DIRECTORIES"}
_FOLDER_SUFFIXES = ("DIR", "ROOT", "HOME", "WORKSPACE", "PWD")


class Variables:
    """Rewrites variables, and passes to `report` the leaks that no rewrite cures."""

    def __init__(
        self, places: RunPaths, node_packages: NodePackages, report: Callable[[Iterable[str]], None]
    ) -> None:
        self._places = places
        self._node_packages = node_packages
        self._report = report
        self._for_path = cache(self._replace_folder)
        self._wrappers = cache(self._wrap_programs)  # /bin is often /usr/bin.
        self.left_alone: set[str] = set()
        """Paths in other worktrees. One may be the reference of a comparison, so it is watched instead."""

    def repoint(self, name: str, value: str) -> str:
        """`value`, with each path to the checkout's code replaced by the snapshot's."""
        if name == "PATH":
            return os.pathsep.join(new for entry in value.split(os.pathsep) for new in self._for_path(entry))
        if name in _NOT_CODE or name.startswith("EVIDENCE_") or self._may_be_url_path(name, value):
            return value
        pieces, done = [], 0
        for found, target, twin in references(self._places, value):
            if name not in _SEARCH_PATHS and self._places.worktree_of(target) != self._places.checkout:
                self.left_alone.add(target)
            elif name in _SEARCH_PATHS or os.path.exists(twin):
                pieces += [value[done : found.start(1)], twin + "/" * found[1].endswith("/")]
                done = found.end(1)
            elif is_built_code(self._places, target):
                self._report([self._places.checkout_leak(f"the variable {name}", target)])
        repointed = "".join(pieces) + value[done:]
        for folder in repointed.split(os.pathsep) if name == "NODE_PATH" else ():
            self._report(link_leaks(self._places, linked_packages(self._places, folder)))
        return repointed

    def _may_be_url_path(self, name: str, value: str) -> bool:
        """Tell whether a value may name the checkout only by chance, as BASE_URL=/app does in /app."""
        short = value.rstrip("/") == self._places.checkout and self._places.checkout.count("/") == 1
        return short and name not in _SEARCH_PATHS and not name.endswith(_FOLDER_SUFFIXES)

    def _replace_folder(self, entry: str) -> list[str]:
        folder = os.path.realpath(entry)
        if entry[:1] != "/" or below(folder, self._places.snapshot) is not None:
            return [entry]
        twin = self._places.in_snapshot(folder)
        wrappers = self._wrappers(folder, links_only=twin is None)
        if twin is None:
            return [*wrappers, entry]
        shared_with_tools = self._places.in_snapshot(folder + "/no such program") is None  # like ~/.local/bin
        return [twin, *wrappers, *[entry] * shared_with_tools]

    def _wrap_programs(self, folder: str, links_only: bool) -> list[str]:
        """Wrap the project's programs in `folder` in scripts that note a leak. Returns their folder."""
        places = self._places
        wrappers: list[str] = []
        for entry in entries_of(folder):
            if links_only and (not entry.is_symlink() or self._stays_in_its_installation(entry)):
                continue
            if not (leak := self._leak_of(entry)):
                continue
            note = f"printf '%s\\n' {shlex.quote(leak)} >>{shlex.quote(places.notes_file)}"
            wrappers = wrappers or [tempfile.mkdtemp(prefix="path-", dir=places.scratch)]
            wrapper = Path(wrappers[0], entry.name)
            wrapper.write_bytes(os.fsencode(f'#!/bin/sh\n{note}\nexec {shlex.quote(entry.path)} "$@"\n'))
            wrapper.chmod(0o755)
        return wrappers

    def _stays_in_its_installation(self, link: os.DirEntry[str]) -> bool:
        """Tell by a link's text alone, as /usr/bin has too many links to resolve each."""
        text = os.readlink(link)
        is_system = link.path.startswith(("/usr/bin/", "/usr/sbin/", "/bin/", "/sbin/"))
        return "/" not in text or (
            is_system and "node_modules" not in text and not self._places.worktree_of(text)
        )

    def _leak_of(self, program: os.DirEntry[str]) -> str | None:
        target, what = os.path.realpath(program), f"the command {program.name} on PATH"
        if not is_executable(target):
            return None
        if self._places.in_snapshot(target):
            return self._places.checkout_leak(what, target)
        return self._node_packages.program_leak(what, target)
