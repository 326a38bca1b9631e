"""Finds the copies of the project that a Python could import without the hook, and tells if one was loaded.

An import of any part of a package loads its `__init__.py` first, so only top-level modules are watched.
"""

import filecmp
import os
from collections import Counter
from collections.abc import Iterator

from evidence.recorder.isolation.hook.installs import COMPILED, NOT_SOURCE, VERSION_FILES, Install
from evidence.recorder.isolation.hook.paths import below, join, names_in, read
from evidence.recorder.isolation.links import walk
from evidence.recorder.isolation.opens import OpenWatch

_MODULE_SUFFIXES = (".py", ".pyc", *COMPILED)
_NOT_MODULES = {*NOT_SOURCE, "node_modules", "__pycache__", "setup.py", "noxfile.py", "conftest.py"}
_MAX_NAMESPACE_DEPTH = 4
_CURE = "keep `python -I`, `-E`, `env -i` and a new PYTHONPATH from skipping the hook"


class ModuleCopy:
    """A top-level module outside the snapshot. `twin` is the snapshot's file for it, which may be absent."""

    def __init__(self, path: str, twin: str, holder: str, install: Install | None, watch: OpenWatch) -> None:
        self._path, self._twin, self._holder, self._install = path, twin, holder, install
        self._is_editable = install is None or install.editable
        self._metadata = install.metadata if install else ""
        self._installed_at = _changed_at(self._metadata)
        self._bytecode = self._bytecode_times()
        self._is_gone = self._source_was_read = False
        was_used = install is not None and install.fresh and self._used_since_installed(watch)
        self._is_watched = all(map(watch.add, (path, *self._bytecode)))
        self._is_leak = (was_used or not self._is_watched) and self._differs()
        # An editable's metadata lies apart from its code, so a backup may take one without the other.
        self._can_subtract = watch.is_exact and not self._is_editable
        # Only a backup or a search of all files opens every one of these.
        self._decoys = [
            file.path for file in walk(self._metadata) if file.stat().st_size and watch.add(file.path)
        ]

    def after_step(self, opens: Counter[str], hook_ran: bool) -> None:
        """Judge a step by what was opened during it, and by whether a Python ran the hook in it."""
        if self._is_leak or self._is_gone:
            return
        before, self._bytecode = self._bytecode, self._bytecode_times()
        source, cached = opens[self._path], sum(opens[file] for file in before)
        sweeps = min((opens[file] for file in self._decoys), default=0)
        imported = cached > max(source, sweeps)  # only Python reads bytecode without its source
        if not self._is_editable and _changed_at(self._metadata) != self._installed_at:
            self._is_leak, self._is_gone = imported, True  # the step replaced it, so it cannot be compared
            return
        imported = imported or any(before.get(file) != time for file, time in self._bytecode.items())
        excused = sweeps if self._can_subtract else 0
        if imported and self._is_editable and not hook_ran:
            self._is_leak = True  # where the hook ran, equal code is more likely its owner's own test run
        elif imported or cached > excused or (source > excused and not before):
            self._is_leak = self._differs()
        elif source > excused:
            self._source_was_read = True

    def leak(self, hook_ran: bool) -> str | None:
        """The verdict so far. `hook_ran` says whether any Python of the run ran the hook."""
        # An import would have opened the bytecode too, unless it was `python -OB` or another version.
        if not (self._is_leak or (self._source_was_read and not hook_ran and self._differs())):
            return None
        if not self._is_watched:
            return f"Python can load this project from {self._holder}, which cannot be watched; uninstall it"
        return f"Python loaded this project from {self._holder}; uninstall that, or {_CURE}"

    def _bytecode_times(self) -> dict[str, int]:
        folder, name = os.path.split(self._path)
        stem = name.partition(".")[0] + "."
        cached = [f"{folder}/__pycache__/{name}" for name in names_in(folder + "/__pycache__")]
        files = [file for file in cached if os.path.basename(file).startswith(stem)]
        return {
            file: os.stat(file).st_mtime_ns for file in (*files, self._path + "c") if os.path.isfile(file)
        }

    def _used_since_installed(self, watch: OpenWatch) -> bool:
        """Whether it was read after a step installed it, and before it could be watched."""
        installed = _changed_at(self._metadata + "/RECORD")
        statuses = [os.stat(file) for file in (self._path, *self._bytecode)]
        return any(each.st_atime_ns > installed for each in statuses) or not watch.keeps_access_times(
            self._path
        )

    def _differs(self) -> bool:
        """Whether the module, or any file of its package, is not the snapshot's."""
        if self._install and (self._install.rebuilds or (self._install.compiled and self._is_editable)):
            return True
        pairs = [(self._path, self._twin)]
        if self._path.endswith("/__init__.py") and self._twin.endswith("/__init__.py"):
            here, there = os.path.dirname(self._path), os.path.dirname(self._twin)
            names = {*_files_of(here), *(name for name in _files_of(there) if name.endswith(".py"))}
            built = () if self._is_editable else VERSION_FILES
            pairs = [(join(here, n), join(there, n)) for n in names if os.path.basename(n) not in built]
        return not all(_is_same(*pair) for pair in pairs)


def installed_modules(install: Install) -> Iterator[tuple[str, str]]:
    """Each top-level module that `install` offers, with the snapshot's file for it."""
    if install.editable:
        for folder in install.path_entries or [install.origin]:
            for path in top_modules(folder):
                relative = below(os.path.realpath(path), install.origin)
                yield path, "" if relative is None else join(install.project, relative)
        return
    for name in install.top_level or {name.partition("/")[0] for name in install.files} - {".."}:
        for path in top_modules(install.site, [name, name + ".py"]):
            if install.owns(path):
                yield path, install.source_of(path) or ""


def top_modules(folder: str, names: list[str] | None = None, depth: int = 0) -> Iterator[str]:
    """The modules and the packages' `__init__.py` in a folder of `sys.path`, through namespace packages."""
    for name in names or set(names_in(folder)) - _NOT_MODULES:
        path = os.path.join(folder, name)
        if not name.partition(".")[0].isidentifier():
            continue
        if os.path.isfile(path + "/__init__.py"):
            yield path + "/__init__.py"
        elif name.endswith(_MODULE_SUFFIXES) and os.path.isfile(path):
            yield path
        elif (
            name.isidentifier() and depth < _MAX_NAMESPACE_DEPTH and not os.path.exists(path + "/pyvenv.cfg")
        ):
            yield from top_modules(path, None, depth + 1)


def installed_scripts(install: Install) -> list[str]:
    """The scripts that were installed as copies. An entry point is none: it only imports the project."""
    lines = read(install.metadata + "/entry_points.txt").splitlines()
    entry_points = {line.partition("=")[0].strip() for line in lines}
    names = [name for name in install.files if os.path.dirname(name).endswith("../bin")]
    return [join(install.site, name) for name in names if os.path.basename(name) not in entry_points]


def script_leak(install: Install, script: str) -> str | None:
    """The leak of running an installed script, if it differs from the snapshot's below the `#!` line."""
    name = os.path.basename(script)
    folders = ["", *(folder for folder in names_in(install.project) if folder not in NOT_SOURCE)]
    sources = filter(os.path.isfile, (os.path.join(install.project, folder, name) for folder in folders))
    is_current = read(script).partition("\n")[2] in (read(source).partition("\n")[2] for source in sources)
    return None if is_current or not os.path.isfile(script) else install.leak(f"the command {name}")


def _files_of(package: str) -> list[str]:
    names = (os.path.relpath(entry.path, package) for entry in walk(package))
    return [name for name in names if "__pycache__" not in name]


def _is_same(first: str, second: str) -> bool:
    return os.path.isfile(first) and os.path.isfile(second) and filecmp.cmp(first, second, shallow=False)


def _changed_at(path: str) -> int:
    return os.stat(path).st_ctime_ns if os.path.exists(path) else 0
