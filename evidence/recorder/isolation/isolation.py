"""One run's isolation: the environment that leads to the snapshot, and the leaks that remain."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from evidence.recorder.isolation.commands import foreseen_leaks, path_leaks, unhooked_leaks
from evidence.recorder.isolation.environment import Variables
from evidence.recorder.isolation.hook.arguments import Arguments
from evidence.recorder.isolation.hook.installs import MANIFESTS
from evidence.recorder.isolation.hook.paths import RunPaths, join, read
from evidence.recorder.isolation.hook.programs import Programs, python_of, which
from evidence.recorder.isolation.links import link_leaks, linked_packages, node_copy_leaks, walk
from evidence.recorder.isolation.python import distributions, own_manifests, too_old_leaks, write_hook
from evidence.recorder.isolation.shell import Call, Reader

_MAX_LEAKS = 20


class Isolation:
    """`checkout` and `snapshot` are the two tops, and `prefix` is the project root below both.

    `scratch` is an empty folder outside the snapshot. `tracked` is relative to the top, and `copied` to
    the project root.
    """

    def __init__(
        self,
        checkout: Path,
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
            str(checkout), top, prefix, os.path.realpath(scratch), home, projects
        )
        self._root = join(top, prefix)
        self._found: dict[str, None] = {}
        self._variables = Variables(places, lambda leak: self._report([leak]))
        self._programs = Programs(places)
        self._calls: list[Call] = []
        self._pythons: set[str] = set()
        self._repointed: dict[tuple[str, str], str] = {}
        self._report(link_leaks(places, [entry.path for entry in walk(top) if entry.is_symlink()]))
        if copied:
            self._report(node_copy_leaks(places, own_manifests(files, ("package.json",), prefix), files))
        self._hooked = any(path.endswith((".py", *MANIFESTS)) for path in files)
        if self._hooked:
            write_hook(places)

    def environment(self, env: Mapping[str, str], venv: str | None) -> dict[str, str]:
        """`env`, changed so that a step finds the project in the snapshot."""
        places = self._places
        for item in env.items():
            if item not in self._repointed:
                self._repointed[item] = self._variables.repoint(*item)
        result = {name: self._repointed[name, value] for name, value in env.items()}
        if venv:
            scripts = Path(places.checkout, places.prefix, os.path.expanduser(venv), "bin")
            if os.path.isdir(scripts):
                _prepend(result, "PATH", self._variables.repoint("PATH", str(scripts)))
        _prepend(result, "GIT_CEILING_DIRECTORIES", os.path.dirname(places.snapshot))
        if self._hooked:
            _prepend(result, "PYTHONPATH", places.hook_folder)
        return result

    def inspect(self, command: str | list[str], env: Mapping[str, str]) -> None:
        """Look at a filled command that is about to run with `env`."""
        self._settle()
        reader, shell = Reader(self._places.snapshot), {**env, "PWD": self._root}
        for call in reader.text(command, shell) if isinstance(command, str) else reader.words(command, shell):
            self._report(path_leaks(self._places, call))
            if call.program and not os.path.exists(self._places.in_snapshot(call.program) or ""):
                self._report(filter(None, [self._programs.leak(call.program)]))
            if call.words:
                self._calls.append(call)

    def leaks(self) -> list[str]:
        """Each way in which the steps loaded this project from outside the snapshot, with its cure."""
        places = self._places
        self._settle()
        self._report(link_leaks(places, linked_packages(places, self._root + "/node_modules")))  # `npm link`
        self._report(too_old_leaks(self._programs))
        found = [*self._found, *read(places.notes_file).splitlines(), *self.foreseen()]
        return [os.fsencode(leak).decode(errors="replace") for leak in dict.fromkeys(found)][:_MAX_LEAKS]

    def foreseen(self) -> list[str]:
        """The leaks that importing the project would cause. Once a Python has run, better is known."""
        if os.path.exists(self._places.notes_file):
            return []
        return [leak for path in sorted(self._pythons) for leak in foreseen_leaks(self._programs, path)]

    def _settle(self) -> None:
        """Judge the calls of the step that has just run, before the next one changes an environment."""
        for call in self._calls:
            path = call.env.get("PATH", os.defpath)
            program = which(call.words[0], path, call.cwd)
            self._report(filter(None, [self._variables.tripwires.get(program or "")]))
            if self._hooked:
                self._report(unhooked_leaks(self._programs, call._replace(program=program)))
                found = program and python_of(program, path)
                if found and Arguments(found[1] + call.words[1:]).may_import_the_project:
                    self._pythons.add(found[0])
        self._calls.clear()

    def _report(self, leaks: Iterable[str]) -> None:
        self._found.update(dict.fromkeys(leaks))


def _prepend(env: dict[str, str], name: str, entry: str) -> None:
    env[name] = entry + os.pathsep + env[name] if env.get(name) else entry
