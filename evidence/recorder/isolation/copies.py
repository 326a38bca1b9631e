"""Finds the copies of the project that a Python could import without the hook, and tells if one was loaded.

An import of any part of a package loads its `__init__.py` first, so only top-level modules are watched.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from glob import escape, glob

from evidence.recorder.isolation.hook.installs import COMPILED, NOT_SOURCE, VERSION_FILES, Install, same_text
from evidence.recorder.isolation.hook.paths import (
    BUILD_FOLDERS,
    RunPaths,
    below,
    is_third_party,
    join,
    names_in,
    read,
)
from evidence.recorder.isolation.hook.programs import Sites, which
from evidence.recorder.isolation.links import walk
from evidence.recorder.open_watch import OpenWatch

_NOT_MODULES = {*NOT_SOURCE, *BUILD_FOLDERS, "__pycache__", "setup.py", "noxfile.py", "conftest.py"}
_ENVIRONMENTS = ("pyvenv.cfg", "*/pyvenv.cfg", "*/.venv/pyvenv.cfg", ".[tn]ox/*/pyvenv.cfg")
_MAX_NAMESPACE_DEPTH = 4
_CURE = "uninstall that, or keep `python -I`, `-E`, `env -i` and a new PYTHONPATH from skipping the hook"


class PythonCopies:
    """Watches this project's installs in every Python environment that the steps could reach."""

    def __init__(self, places: RunPaths, watch: OpenWatch) -> None:
        self._places, self._watch, self._sites = places, watch, Sites(places)
        self._root = join(places.snapshot, places.prefix)
        self._folders: set[str] = set()
        self._modules: dict[tuple[str, int], list[_Module]] = {}  # by metadata or .pth file, and its age
        self._scripts: dict[str, Install] = {}
        self._opened_scripts: set[str] = set()
        self._notes_size = 0
        self._paths: set[str] = set()

    def before_step(self, text: str, env: Mapping[str, str]) -> None:
        """Watch the environments that `env` or the words of `text` lead to."""
        path, words = env.get("PATH", os.defpath), set(re.findall(r"[\w.-]+", text))
        folders = {os.path.realpath(join(self._root, folder)) for folder in path.split(os.pathsep)}
        self._paths.add(path)
        programs = [
            os.path.realpath(f"{each}/{name}")
            for each in folders - {"/usr/bin"}
            for name in words & {*names_in(each)}
        ]
        named = re.findall(r"(?<![\w./+@-])(/[\w./+@-]*/bin)/", "\n".join([text, *env.values()]))
        for folder in {
            *folders,
            *named,
            *map(os.path.dirname, programs),
            env.get("VIRTUAL_ENV", "") + "/bin",
        }:
            self._folders.update(self._sites.folders_of(folder))
        self._folders.update(
            os.path.realpath(join(self._root, each)) for each in env["PYTHONPATH"].split(os.pathsep)
        )
        self._discover()

    def foreseen(self) -> Iterator[str]:
        """The leaks that an import would cause, from installs that the hook cannot redirect."""
        for path in sorted(self._paths):
            python = which("python3", path, self._root) or which("python", path, self._root)
            for site in self._sites.folders_of(os.path.dirname(python)) if python else ():
                compiled = [each for each in self._sites.installs(site) if each.rebuilds or each.compiled]
                yield from (install.leak(f"the package {install.name}") for install in compiled)

    def after_step(self, opens: Counter[str]) -> None:
        """Judge a step by what was opened during it, and watch what it installed."""
        size, self._notes_size = self._notes_size, len(read(self._places.notes_file))
        for modules in self._modules.values():
            for module in modules:
                module.after_step(opens, hook_ran=self._notes_size > size)
        self._opened_scripts.update(script for script in self._scripts if opens[script])
        if self._folders:
            self._discover()

    def leaks(self) -> Iterator[str]:
        for modules in self._modules.values():
            yield from filter(None, (module.leak(hook_ran=self._notes_size > 0) for module in modules))
        for script in sorted(self._opened_scripts):
            if not _is_current(self._scripts[script], script):
                yield self._scripts[script].leak(f"the command {os.path.basename(script)}")

    def _discover(self) -> None:
        places = self._places
        outs = glob(escape(os.path.dirname(places.snapshot)) + "/out*")
        for top in (join(places.checkout, places.prefix), self._root, *outs):
            for mark in (
                found for each in _ENVIRONMENTS for found in glob(each, root_dir=top, include_hidden=True)
            ):
                self._folders.update(self._sites.folders_of(join(top, mark + "/../bin")))
        for site in sorted(self._folders):
            with suppress(FileNotFoundError):  # a background step is changing it
                installs = self._sites.installs(site)
                for install in installs:
                    if (key := (install.metadata, _changed_at(install.metadata))) not in self._modules:
                        self._modules[key] = self._watch_install(install)
                for file, folder in self._sites.path_files(site):
                    if (folder, 0) not in self._modules and all(
                        folder not in each.path_entries for each in installs
                    ):
                        twins = {path: places.in_snapshot(path) or "" for path in _top_modules(folder)}
                        self._modules[folder, 0] = [
                            _Module(*pair, file, self._watch) for pair in twins.items()
                        ]

    def _watch_install(self, install: Install) -> list["_Module"]:
        entry_points = re.findall(r"(?m)^\s*(\S+?)\s*=", read(install.metadata + "/entry_points.txt"))
        for name in install.files:  # An entry point only imports the project. Any other script is a copy.
            if os.path.dirname(name).endswith("../bin") and os.path.basename(name) not in entry_points:
                self._scripts[script := join(install.site, name)] = install
                if os.path.isfile(script) and not self._watch.add(script):
                    self._opened_scripts.add(script)
        return [_Module(path, twin, install, self._watch) for path, twin in _offered_modules(install)]


class _Module:
    """A top-level module outside the snapshot. `twin` is the snapshot's file for it, which may be absent."""

    def __init__(self, path: str, twin: str, holder: Install | str, watch: OpenWatch) -> None:
        self._path, self._twin = path, twin
        self._install = install = holder if isinstance(holder, Install) else None
        self._holder = f"the installed copy of {install}" if install else holder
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
        self._decoys = [e.path for e in walk(self._metadata) if e.stat().st_size and watch.add(e.path)]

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
        return f"Python loaded this project from {self._holder}; {_CURE}"

    def _bytecode_times(self) -> dict[str, int]:
        folder, name = os.path.split(self._path)
        cached = glob(escape(f"{folder}/__pycache__/{name.partition('.')[0]}") + ".*.pyc")
        return {file: os.stat(file).st_mtime_ns for file in (*cached, *glob(escape(self._path + "c")))}

    def _used_since_installed(self, watch: OpenWatch) -> bool:
        """Whether it may have been read after a step installed it, and before it could be watched."""
        last_read = max(os.stat(file).st_atime_ns for file in (self._path, *self._bytecode))
        return last_read > _changed_at(self._metadata + "/RECORD") or not watch.keeps_access_times(self._path)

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
        return not all(os.path.isfile(here) and same_text(here, there) for here, there in pairs)


def _offered_modules(install: Install) -> Iterator[tuple[str, str]]:
    """Each top-level module that `install` offers, with the snapshot's file for it."""
    if install.editable:
        for path in (path for top in install.path_entries or [install.origin] for path in _top_modules(top)):
            relative = below(os.path.realpath(path), install.origin)
            yield path, "" if relative is None else join(install.project, relative)
    else:
        for name in install.top_level or {name.partition("/")[0] for name in install.files}:
            paths = filter(install.owns, _top_modules(install.site, [name, name + ".py"]))
            yield from ((path, install.source_of(path) or "") for path in paths)


def _top_modules(folder: str, names: list[str] | None = None, depth: int = 0) -> Iterator[str]:
    """The modules and the packages' `__init__.py` in a folder of `sys.path`, through namespace packages."""
    for name in names or names_in(folder):
        path, may_be_code = os.path.join(folder, name), bool(names) or name not in _NOT_MODULES
        if name.isidentifier() and os.path.isfile(path + "/__init__.py") and name not in ("test", "tests"):
            yield path + "/__init__.py"
        elif may_be_code and name.endswith((".py", ".pyc", *COMPILED)) and os.path.isfile(path):
            yield path
        elif (
            may_be_code and name.isidentifier() and depth < _MAX_NAMESPACE_DEPTH and not is_third_party(path)
        ):
            yield from _top_modules(path, None, depth + 1)


def _is_current(install: Install, script: str) -> bool:
    """Whether an installed script is the snapshot's, but for the `#!` line that the installer rewrote."""
    folders = ["", *(folder for folder in names_in(install.project) if folder not in NOT_SOURCE)]
    sources = [os.path.join(install.project, folder, os.path.basename(script)) for folder in folders]
    body = read(script).partition("\n")[2]
    return any(os.path.isfile(source) and read(source).partition("\n")[2] == body for source in sources)


def _files_of(package: str) -> list[str]:
    return [
        os.path.relpath(e.path, package) for e in walk(package, lambda up: not up.endswith("__pycache__"))
    ]


def _changed_at(path: str) -> int:
    return os.stat(path).st_ctime_ns if os.path.exists(path) else 0
