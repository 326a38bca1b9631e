"""One run's isolation: an environment that leads to the snapshot, and a list of the leaks that remain.

A leak is judged from the state of files and from what was opened, never from what a command seems to do.
"""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from evidence.recorder.build_output import CopiedBuild
from evidence.recorder.isolation.cargo import private_target
from evidence.recorder.isolation.copies import (
    ModuleCopy,
    installed_modules,
    installed_scripts,
    script_leak,
    top_modules,
)
from evidence.recorder.isolation.environment import Variables
from evidence.recorder.isolation.hook.installs import MANIFESTS, Install
from evidence.recorder.isolation.hook.paths import RunPaths, join, read
from evidence.recorder.isolation.hook.programs import Sites, which
from evidence.recorder.isolation.links import link_leaks, linked_packages, node_copy_leaks, walk
from evidence.recorder.isolation.opens import OpenWatch
from evidence.recorder.isolation.python import distributions, own_manifests, write_hook
from evidence.recorder.isolation.references import Scripts, code_at, references

_MAX_LEAKS = 20


class Isolation:
    """Gives each step its environment, and watches the other copies of the project that it could reach.

    `worktrees` are the tops of the repository's worktrees, the checkout first. `prefix` is the project root
    below each, and below `snapshot`. `scratch` is an empty folder beside the snapshot. `tracked` is relative
    to the top, and `copied` to the project root.
    """

    def __init__(
        self,
        worktrees: Sequence[Path],
        snapshot: Path,
        prefix: str,
        scratch: Path,
        tracked: Collection[str],
        copied: Sequence[str],
    ) -> None:
        top = os.path.realpath(snapshot)
        files = tracked or [os.path.relpath(entry.path, top) for entry in walk(top)]
        home = os.path.realpath(os.path.expanduser("~"))
        projects = distributions(top, files, prefix)
        self._places = places = RunPaths(
            list(map(str, worktrees)), top, prefix, os.path.realpath(scratch), home, projects
        )
        self._root = join(top, prefix)
        self._found: dict[str, None] = {}
        self._watch = OpenWatch(places.scratch)
        self._files: dict[str, Callable[[], str | None]] = {}  # the leak that opening each one is
        self._modules: list[ModuleCopy] = []
        self._seen: set[object] = set()
        self._foreseen: dict[str, bool] = {}
        self._notes_size = 0
        self._a_step_began = False
        self._variables = Variables(places, self._report)
        self._sites = Sites(places)
        self._site_folders: set[str] = set()
        self._scripts = Scripts(top, files)
        self._report(link_leaks(places, [entry.path for entry in walk(top) if entry.is_symlink()]))
        if copied:
            self._report(node_copy_leaks(places, own_manifests(files, ("package.json",), prefix), files))
        self._build = CopiedBuild(places, files, self._watch) if copied and tracked else None
        self._has_crates = any(path.endswith("Cargo.toml") for path in files)
        self._cargo_folders = [join(top, os.path.dirname(path)) for path in files if ".cargo/config" in path]
        self._hooked = any(path.endswith((".py", *MANIFESTS)) for path in files)
        if self._hooked:
            write_hook(places)

    def environment(self, env: Mapping[str, str], venv: str | None) -> dict[str, str]:
        """`env`, changed so that a step finds the project in the snapshot."""
        places = self._places
        result = {name: self._variables.repoint(name, value) for name, value in env.items()}
        if venv:
            scripts = Path(places.checkout, places.prefix, os.path.expanduser(venv), "bin")
            if os.path.isdir(scripts):
                _prepend(result, "PATH", self._variables.repoint("PATH", str(scripts)))
        _prepend(result, "GIT_CEILING_DIRECTORIES", os.path.dirname(places.snapshot))
        if self._hooked:
            _prepend(result, "PYTHONPATH", places.hook_folder)
        return result | (private_target(places, result, self._cargo_folders) if self._has_crates else {})

    def inspect(self, command: str | list[str], env: Mapping[str, str]) -> None:
        """Judge the step before, and start watching what this command could reach with `env`."""
        self._watch_python_copies()
        self._judge_step()
        self._a_step_began = True
        places, line = self._places, command if isinstance(command, str) else "\n".join(command)
        text = "\n".join([self._scripts.with_command(line, env), *self._variables.left_alone])
        for reference in references(places, text):
            if self._is_new(reference.target):
                leak = places.checkout_leak("an absolute path", reference.target)
                if self._watch_files(code_at(places, reference.target), partial(str, leak)):
                    self._foreseen[leak] = reference.match[1] in line and os.path.isfile(reference.target)
        if self._hooked:
            path = env.get("PATH", os.defpath)
            named = re.findall(r"(?<![\w./+@-])(/[\w./+@-]*/bin)/", "\n".join([text, *env.values()]))
            for folder in {*path.split(os.pathsep), *named, env.get("VIRTUAL_ENV", "") + "/bin"}:
                self._site_folders.update(self._sites.folders_of(join(self._root, folder)))
            entries = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
            self._site_folders.update(os.path.realpath(join(self._root, entry)) for entry in entries)
            self._watch_python_copies()
            python = which("python3", path, self._root) or which("python", path, self._root)
            for install in self._sites.installs_of(python) if python else ():
                if install.rebuilds or install.compiled:
                    self._foreseen[install.leak(f"the package {install.name}")] = False

    def leaks(self) -> list[str]:
        """Each way in which the steps so far ran other code than the commit's, with its cure."""
        places = self._places
        self._watch_python_copies()
        self._judge_step()
        self._report(link_leaks(places, linked_packages(places, self._root + "/node_modules")))  # `npm link`
        found = [
            *self._found,
            *(module.leak(hook_ran=self._notes_size > 0) for module in self._modules),
            *read(places.notes_file).splitlines(),
            *(self._build.leaks() if self._build else ()),
        ]
        return [os.fsencode(leak).decode(errors="replace") for leak in dict.fromkeys(found) if leak][
            :_MAX_LEAKS
        ]

    def foreseen(self) -> dict[str, bool]:
        """The leaks that the inspected commands may cause, each with whether it is certain. For `doctor`."""
        unless_rebuilt = dict.fromkeys(self._build.leaks() if self._build else (), False)
        return dict.fromkeys(self.leaks(), True) | self._foreseen | unless_rebuilt

    def _judge_step(self) -> None:
        opens, size = self._watch.take(), len(read(self._places.notes_file))
        hook_ran, self._notes_size = size > self._notes_size, size
        self._report(self._files[path]() for path in +opens if path in self._files)
        for module in self._modules:
            module.after_step(opens, hook_ran)
        if self._build and self._a_step_began:  # until then, only the recorder has read them
            self._build.after_step(opens)

    def _watch_python_copies(self) -> None:
        """Look again in every known environment, and for new ones, as a step may have installed something."""
        places = self._places
        checkout, run = join(places.checkout, places.prefix), os.path.dirname(places.snapshot)
        for folder in (checkout, self._root, *glob.glob(glob.escape(run) + "/out*")) if self._hooked else ():
            for pattern in ("", "*/", ".tox/*/", ".nox/*/"):
                for mark in glob.glob(pattern + "pyvenv.cfg", root_dir=folder, include_hidden=True):
                    self._site_folders.update(self._sites.folders_of(join(folder, mark + "/../bin")))
        for site in sorted(self._site_folders):
            with suppress(FileNotFoundError):  # a background step is changing it
                installs = self._sites.installs(site)
                for install in installs:
                    if self._is_new((install.metadata, os.stat(install.metadata).st_ctime_ns)):
                        self._watch_install(install)
                covered = [entry for install in installs for entry in install.path_entries]
                for file, folder in self._sites.path_files(site):
                    for path in (
                        top_modules(folder) if folder not in covered and self._is_new((file, folder)) else ()
                    ):
                        twin = places.in_snapshot(path) or ""
                        self._modules.append(ModuleCopy(path, twin, places.shown(file), None, self._watch))

    def _watch_install(self, install: Install) -> None:
        for script in installed_scripts(install):
            self._watch_files([script], partial(script_leak, install, script))
        for path, twin in installed_modules(install):
            self._modules.append(
                ModuleCopy(path, twin, f"the installed copy of {install}", install, self._watch)
            )

    def _watch_files(self, paths: Iterable[str], leak: Callable[[], str | None]) -> bool:
        """Report `leak` once a file is opened, or now if that cannot be seen. Returns False for no files."""
        files = dict.fromkeys(paths, leak)
        self._files |= files
        if not all(map(self._watch.add, files)):
            self._report([leak()])
        return bool(files)

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _report(self, leaks: Iterable[str | None]) -> None:
        self._found.update(dict.fromkeys(filter(None, leaks)))


def _prepend(env: dict[str, str], name: str, entry: str) -> None:
    env[name] = entry + os.pathsep + env[name] if env.get(name) else entry
