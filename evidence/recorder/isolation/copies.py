"""Finds the copies of the project that a Python could import without the hook, and tells if one was loaded.

An import of any part of a package loads its `__init__.py` first, so only top-level modules are watched.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from glob import escape, glob
from pathlib import Path
from typing import NamedTuple

from evidence.model.startup import lazy_regex
from evidence.recorder.isolation.hook.installs import (
    COMPILED,
    NOT_SOURCE,
    Install,
    is_written_by_a_build,
    same_text,
)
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
from evidence.recorder.isolation.open_watch import OpenWatch
from evidence.source.files import version_of, walk

_NOT_MODULES = {*NOT_SOURCE, *BUILD_FOLDERS, "__pycache__", "setup.py", "noxfile.py", "conftest.py"}
_ENVIRONMENTS = ("pyvenv.cfg", "*/pyvenv.cfg", "*/.venv/pyvenv.cfg", ".[tn]ox/*/pyvenv.cfg")
_MAX_DEPTH = 4  # of namespace packages
_READ_BY_THE_HOOK = ("RECORD", "direct_url.json", "entry_points.txt", "top_level.txt")
_OTHER_BYTECODE = lazy_regex(
    r"(?i)\s-[a-z]*(?-i:[OB])[a-z]*\s|PYTHONOPTIMIZE|DONTWRITEBYTECODE|PYCACHE_?PREFIX"
)
_CURE = "uninstall that, or keep `python -I`, `-E`, `env -i` and a new PYTHONPATH from skipping the hook"


class _InstallKey(NamedTuple):
    """Tells an install from the one that a step puts in its place."""

    metadata: str
    origin: str
    changed_at: int


class PythonCopies:
    """Watches this project's installs in every Python environment that the steps could reach."""

    def __init__(self, places: RunPaths, watch: OpenWatch) -> None:
        self._places, self._watch, self._sites = places, watch, Sites(places)
        self._root = join(places.snapshot, places.prefix)
        self._folders: set[str] = set()
        self._modules: dict[_InstallKey, list[_Module]] = {}
        self._scripts: dict[str, Install] = {}
        self._opened_scripts: set[str] = set()
        self._notes_size = 0
        self._may_skip_bytecode = False
        self._paths: set[str] = set()

    def before_step(self, text: str, env: Mapping[str, str]) -> None:
        """Watch the environments that `env` or the words of `text` lead to."""
        path, words = env.get("PATH", os.defpath), set(re.findall(r"[\w.-]+", text))
        folders = {os.path.realpath(join(self._root, folder)) for folder in path.split(os.pathsep)}
        self._paths.add(path)
        self._may_skip_bytecode |= bool(_OTHER_BYTECODE.search(" ".join([text, *env])))
        programs = (f"{each}/{word}" for each in folders - {"/usr/bin"} for word in words & {*names_in(each)})
        folders |= {os.path.dirname(os.path.realpath(program)) for program in programs}
        named = re.findall(r"(?<![\w./+@-])(/[\w./+@-]*/bin)/", "\n".join([text, *env.values()]))
        for folder in {*folders, *named, env.get("VIRTUAL_ENV", "") + "/bin"}:
            self._folders.update(self._sites.folders_of(folder))
        self._folders |= {os.path.realpath(join(self._root, each)) for each in env["PYTHONPATH"].split(":")}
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
        # An import opens the bytecode too, unless it is by `python -OB`, say, or by another version.
        reads_are_editors = self._notes_size > 0 and not self._may_skip_bytecode
        for modules in self._modules.values():
            yield from filter(None, (module.leak(reads_are_editors) for module in modules))
        for script in sorted(self._opened_scripts):
            if not _is_current(self._scripts[script], script):
                yield self._scripts[script].leak(f"the command {os.path.basename(script)}")

    def _discover(self) -> None:
        places = self._places
        outs = glob(escape(os.path.dirname(places.snapshot)) + "/out*")
        for top in (join(places.checkout, places.prefix), self._root, *outs):
            for pattern in _ENVIRONMENTS:
                for mark in glob(pattern, root_dir=top, include_hidden=True):
                    self._folders.update(self._sites.folders_of(join(top, mark + "/../bin")))
        for site in sorted(self._folders):
            with suppress(FileNotFoundError):  # a background step is changing it
                for each in self._sites.installs(site):
                    key = _InstallKey(each.metadata, each.origin, _changed_at(each.metadata))
                    if key not in self._modules:
                        self._modules[key] = self._watch_install(each)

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

    def __init__(self, path: str, twin: str, install: Install, watch: OpenWatch) -> None:
        self._path, self._twin, self._install, self._watch = path, twin, install, watch
        self._installed_at = _changed_at(install.metadata)
        self._version = version_of(path)  # Saving a file opens it too.
        self._bytecode = self._bytecode_times()
        self._is_gone = self._source_was_read = False
        was_used = install.fresh and self._used_since_installed()
        self._is_watched = all(map(watch.add, (path, *self._bytecode)))
        self._is_leak = (was_used or not self._is_watched) and self._differs()
        # Only a backup or a search of all files opens every one of these, and the module's source too.
        others = (entry for entry in walk(install.metadata) if entry.name not in _READ_BY_THE_HOOK)
        self._metadata_files = [
            entry.path for entry in others if entry.stat().st_size and watch.add(entry.path)
        ]

    def after_step(self, opens: Counter[str], hook_ran: bool) -> None:
        """Judge a step by what was opened during it, and by whether a Python ran the hook in it."""
        if self._is_leak or self._is_gone:
            return
        before, self._bytecode = self._bytecode, self._bytecode_times()
        source, cached = opens[self._path], max((opens[file] for file in before), default=0)
        imported = cached > source  # only Python reads bytecode without its source
        if not self._install.editable and _changed_at(self._install.metadata) != self._installed_at:
            self._is_leak, self._is_gone = imported, True  # the step replaced it, so it cannot be compared
            return
        imported = imported or any(before.get(file) != time for file, time in self._bytecode.items())
        if not self._install.editable:
            backups = min((opens[file] for file in self._metadata_files), default=0)
            backups = backups if self._watch.is_exact else 0
            self._is_leak = (imported or source > backups) and self._differs()
        elif imported or cached or (source and not before and version_of(self._path) == self._version):
            # Where the hook ran, an import of equal code is more likely its owner's own test run.
            self._is_leak = (imported and not hook_ran) or self._differs()
        elif source:
            self._source_was_read = True

    def leak(self, reads_are_editors: bool) -> str | None:
        """Return the leak, if the module was loaded.

        With `reads_are_editors`, an open of an editable install's source without its bytecode is no load.
        """
        if not (self._is_leak or (self._source_was_read and not reads_are_editors and self._differs())):
            return None
        holder = f"the installed copy of {self._install}"
        if not self._is_watched:
            return f"Python can load this project from {holder}, which cannot be watched; uninstall it"
        return f"Python loaded this project from {holder}; {_CURE}"

    def _bytecode_times(self) -> dict[str, int]:
        folder, name = os.path.split(self._path)
        cached = glob(escape(f"{folder}/__pycache__/{name.partition('.')[0]}") + ".*.pyc")
        return {file: os.stat(file).st_mtime_ns for file in (*cached, *glob(escape(self._path + "c")))}

    def _used_since_installed(self) -> bool:
        """Whether it may have been read after a step installed it, and before it could be watched."""
        last_read = max(os.stat(file).st_atime_ns for file in (self._path, *self._bytecode))
        installed = _changed_at(self._install.metadata + "/RECORD") or self._installed_at
        return last_read > installed or not self._watch.keeps_access_times(self._path)

    def _differs(self) -> bool:
        """Whether the module, or any file of its package, is not the snapshot's."""
        if self._install.rebuilds or (self._install.compiled and self._install.editable):
            return True
        pairs = [(self._path, self._twin)]
        if self._path.endswith("/__init__.py") and self._twin.endswith("/__init__.py"):
            here, there = os.path.dirname(self._path), os.path.dirname(self._twin)
            names = {*_files_of(here), *(name for name in _files_of(there) if name.endswith(".py"))}
            pairs = [(join(here, name), join(there, name)) for name in names]
        if not self._install.editable:
            pairs = [pair for pair in pairs if not is_written_by_a_build(pair[0])]
        others = [here for here, there in pairs if not (os.path.isfile(here) and same_text(here, there))]
        return bool(others) and not (self._install.fresh and _are_from_a_built_wheel(self._install, others))


def _are_from_a_built_wheel(install: Install, files: list[str]) -> bool:
    """Whether a wheel that a step built holds these installed files, byte for byte."""
    import zipfile

    for archive in install.built_archives():
        with suppress(zipfile.BadZipFile, OSError, KeyError), zipfile.ZipFile(archive) as wheel:
            if all(
                wheel.read(os.path.relpath(file, install.site)) == Path(file).read_bytes() for file in files
            ):
                return True
    return False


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
        elif may_be_code and name.isidentifier() and depth < _MAX_DEPTH and not is_third_party(path):
            yield from _top_modules(path, None, depth + 1)


def _is_current(install: Install, script: str) -> bool:
    """Whether an installed script is the snapshot's, but for the `#!` line that the installer rewrote."""
    folders = ["", *(folder for folder in names_in(install.project) if folder not in NOT_SOURCE)]
    sources = [os.path.join(install.project, folder, os.path.basename(script)) for folder in folders]
    body = read(script).partition("\n")[2]
    return any(os.path.isfile(source) and read(source).partition("\n")[2] == body for source in sources)


def _files_of(package: str) -> list[str]:
    entries = walk(package, lambda folder: not folder.endswith("__pycache__"))
    return [os.path.relpath(entry.path, package) for entry in entries]


def _changed_at(path: str) -> int:
    return os.stat(path).st_ctime_ns if os.path.exists(path) else 0
