"""One run's isolation: an environment that leads to the snapshot, and a list of the leaks that remain.

A leak is judged from the state of files and from what was opened, never from what a command seems to do.
"""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from evidence.recorder.isolation.build_output import CopiedBuild
from evidence.recorder.isolation.cargo_target import private_target
from evidence.recorder.isolation.copies import PythonCopies
from evidence.recorder.isolation.environment import Variables
from evidence.recorder.isolation.hook.installs import MANIFESTS
from evidence.recorder.isolation.hook.paths import RunPaths, join, read
from evidence.recorder.isolation.node import NodePackages, link_leaks, linked_packages
from evidence.recorder.isolation.open_watch import OpenWatch
from evidence.recorder.isolation.path_programs import PathPrograms
from evidence.recorder.isolation.python import distributions, write_hook
from evidence.recorder.isolation.references import ScriptTexts, code_at, references
from evidence.source.files import walk

_MAX_LEAKS = 20


class Isolation:
    """Gives each step its environment, and watches the other copies of the project that it could reach.

    `worktrees` are the tops of the repository's worktrees, the checkout first. `prefix` is the project root
    below each, and below `snapshot`. `scratch` is an empty folder beside the snapshot. `files` are the
    commit's, relative to the top, and `copied` to the project root.
    """

    def __init__(
        self,
        worktrees: Sequence[Path],
        snapshot: Path,
        prefix: str,
        scratch: Path,
        files: Collection[str],
        copied: Sequence[str],
    ) -> None:
        top = os.path.realpath(snapshot)

        home = os.path.realpath(os.path.expanduser("~"))
        projects = distributions(top, files, prefix)
        tops = list(map(str, worktrees))
        self._places = places = RunPaths(tops, top, prefix, os.path.realpath(scratch), home, projects)
        self._root = join(top, prefix)
        self._found: dict[str, None] = {}
        self._watch = OpenWatch(places.scratch)
        self._named: dict[str, set[str]] = {}  # the watched files behind each absolute path, by its leak
        self._certain: set[str] = set()
        self._a_step_began = False
        node_packages = NodePackages(places, files)
        self.compared = node_packages.compared
        """The files, from the top, that an installed copy was found to equal before the steps began."""
        self._variables = Variables(places, node_packages, self._report)
        self._scripts = ScriptTexts(top, files)
        self._report(link_leaks(places, [entry.path for entry in walk(top) if entry.is_symlink()]))
        if copied:
            self._report(node_packages.copied_leaks())
        self._build = CopiedBuild(places, files, copied, self._watch)
        self._programs = PathPrograms(places, files, self._watch)
        self._has_crates = any(path.endswith("Cargo.toml") for path in files)
        self._cargo_folders = [join(top, os.path.dirname(path)) for path in files if ".cargo/config" in path]
        self._hooked = any(path.endswith((".py", *MANIFESTS)) for path in files)
        if self._hooked:
            write_hook(places)
        self._copies = PythonCopies(places, self._watch)

    def environment(self, env: Mapping[str, str], venv: str | None) -> dict[str, str]:
        """`env`, changed so that a step finds the project in the snapshot."""
        places = self._places
        env = {**env, **private_target(places, env, self._cargo_folders)} if self._has_crates else env
        result = {name: self._variables.repoint(name, value) for name, value in env.items()}
        if venv:
            scripts = Path(places.checkout, places.prefix, os.path.expanduser(venv), "bin")
            if os.path.isdir(scripts):
                _prepend(result, "PATH", self._variables.repoint("PATH", str(scripts)))
        _prepend(result, "GIT_CEILING_DIRECTORIES", os.path.dirname(places.snapshot))
        if self._hooked:
            _prepend(result, "PYTHONPATH", places.hook_folder)
        return result

    def writable_paths(self) -> list[Path]:
        """List what a sandbox must let steps write.

        The notes file is a mount of its own, so that a step cannot replace it by a link.
        """
        (notes := Path(self._places.notes_file)).touch()
        return [Path(self._places.snapshot), Path(self._places.scratch), notes]

    def inspect(self, command: str | list[str], env: Mapping[str, str]) -> None:
        """Start watching what a command could reach with `env`, once the previous step has been judged."""
        self._judge_step()
        self._a_step_began = True
        line = command if isinstance(command, str) else "\n".join(command)
        text = "\n".join([self._scripts.with_command(line, env), *self._variables.left_alone])
        for match, target, _ in references(self._places, text):
            leak = self._places.checkout_leak("an absolute path", target)
            if leak not in self._named:
                self._named[leak] = set(code_at(self._places, target))
                self._report([] if all(map(self._watch.add, self._named[leak])) else [leak])
            if match[1] in line and target in self._named[leak]:
                self._certain.add(leak)
        self._programs.before_step(text, env.get("PATH", ""))
        if self._hooked:
            self._copies.before_step(text, env)

    def leaks(self) -> list[str]:
        """Each way in which the steps so far ran other code than the commit's, with its cure."""
        places = self._places
        self._judge_step()
        self._report(link_leaks(places, linked_packages(places, self._root + "/node_modules")))  # `npm link`
        noted = filter(None, read(places.notes_file).splitlines())
        found = dict.fromkeys(
            [*self._found, *noted, *self._copies.leaks(), *self._build.leaks(), *self._programs.leaks()]
        )
        return [os.fsencode(leak).decode(errors="replace") for leak in found][:_MAX_LEAKS]

    def foreseen(self) -> dict[str, bool]:
        """The leaks that the inspected commands may cause, each with whether it is certain. For `doctor`."""
        named = {leak: leak in self._certain for leak, files in self._named.items() if files}
        avoidable = dict.fromkeys([*self._copies.foreseen(), *self._build.leaks()], False)
        return named | dict.fromkeys(self.leaks(), True) | avoidable

    def _judge_step(self) -> None:
        opens = self._watch.take()
        self._report(leak for leak, files in self._named.items() if not files.isdisjoint(+opens))
        if self._a_step_began:  # until then, only the recorder has read anything
            self._copies.after_step(opens)
            self._build.after_step(opens)
            self._programs.after_step(opens)

    def _report(self, leaks: Iterable[str]) -> None:
        self._found.update(dict.fromkeys(leaks))


def _prepend(env: dict[str, str], name: str, entry: str) -> None:
    env[name] = entry + os.pathsep + env[name] if env.get(name) else entry
