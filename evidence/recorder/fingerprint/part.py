"""Finds out, before there is a snapshot, which programs and runtimes a scenario's steps would start."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from functools import cache, cached_property, partial
from pathlib import Path

from evidence.model.placeholders import fill
from evidence.model.scenario import Scenario, Step, words
from evidence.model.startup import dataclass
from evidence.recorder.environment import configured_environment
from evidence.recorder.fingerprint import before_sandbox
from evidence.recorder.fingerprint.programs import (
    ProgramFinder,
    beside_shim,
    program_digest,
)
from evidence.recorder.fingerprint.runtimes import (
    Runtime,
    ask_runtime,
)
from evidence.recorder.plan import Plan, commands_of
from evidence.recorder.process.launch import SHELL
from evidence.recorder.process.supervisor import SupervisorPool
from evidence.recorder.venvs import venv_path
from evidence.source.dependencies.inventory import Inventory
from evidence.source.dependencies.venv import venv_folder
from evidence.source.files import read_small
from evidence.source.git.copies import resolve_copies
from evidence.source.script_files import scripts_by_name
from evidence.store.project import Project

_VERSION_FILES = (
    *(".python-version", ".node-version", ".ruby-version", ".java-version", ".tool-versions", "mise.toml"),
    *("rust-toolchain", "rust-toolchain.toml", "go.mod"),
)
_IN_CHECKOUT = {"workdir": "."}

Variables = tuple[tuple[str, str], ...]
"""A step's environment, in a form that can be a cache's key."""


class SurveyCache:
    """What has been read of this machine, so that many plans read each folder and ask each runtime once.

    Make a new one after steps have run, as they may have installed something.
    """

    def __init__(self, project: Project) -> None:
        self.project, self.repository = project, project.repository
        self.head = cache(self.repository.head)
        self.copies = cache(partial(resolve_copies, self.repository))
        self.inventory = cache(self.new_inventory)
        self._scripts = cache(lambda commit: scripts_by_name(self.repository.entries(commit)))
        self.finder = cache(self._new_finder)
        self.program_digest = cache(program_digest)
        self.runtimes: dict[object, Runtime | None] = {}
        self.printed: dict[object, str] = {}
        """What each `runtime` command printed in an empty folder."""
        self.siblings: dict[str, list[str]] = {}
        """The dependencies beside the repository, by the digest of the inputs that name them."""

    def new_inventory(self, commit: str) -> Inventory:
        repository = self.repository
        return Inventory(str(repository.top), repository.entries(commit), repository.worktrees())

    def _new_finder(
        self, env: Variables, commit: str, copied: tuple[str, ...], by_name: bool
    ) -> ProgramFinder:
        repository, is_committed = self.repository, self.inventory(commit).is_committed

        def in_snapshot(path: str) -> bool:
            return is_committed(path) or f"{path}/".startswith(copied)

        def read(path: str) -> bytes:
            # While a base or an old run is recorded, the checkout holds another commit's scripts.
            if is_committed(path) and commit != self.head():
                return repository.read_file(commit, os.path.relpath(path, repository.top)) or b""
            return read_small(path)

        def named(name: str) -> list[str]:
            return [f"{repository.top}/{path}" for path in self._scripts(commit).get(name, ()) if by_name]

        return ProgramFinder(str(repository.root), dict(env), in_snapshot, read, named)


@dataclass
class PartSurvey:
    """Finds the programs and runtimes of one scenario of a plan. The checkout stands in for the snapshot."""

    known: SurveyCache
    plan: Plan
    scenario: Scenario
    commit: str
    copied: tuple[str, ...]
    """The absolute path of each thing that the plan's `copy` names, with a slash at its end."""
    supervisors: SupervisorPool
    by_name: bool = True
    """Whether a call whose folder cannot be told leads to every script of that file name."""

    @cached_property
    def venv(self) -> Path | None:
        root = self.known.repository.root
        return venv_folder(root, venv_path(self.scenario.venv, root, sandboxed=bool(self.scenario.sandbox)))

    @property
    def test_steps(self) -> list[Step]:
        return [step for step in self.scenario.all_steps() if step.role == "test"]

    def variables(self, step_env: Mapping[str, str]) -> Variables:
        """Return the variables of a step that sets these of its own, less the secrets."""
        env = configured_environment(self.plan, self.scenario, step_env, _IN_CHECKOUT)
        env = before_sandbox.inherited_only(env) if self.scenario.sandbox else env
        if self.venv:
            env["PATH"] = os.pathsep.join([f"{self.venv}/bin", env.get("PATH", os.defpath)])
        return tuple(item for item in env.items() if item[0] not in self.plan.all_secret_names)

    def command_text(self) -> str:
        """Return the steps' commands, with those of the project's scripts that they name."""
        commands = [command for step in self.scenario.all_steps() for command in commands_of(step)]
        return self._finder(self.variables({})).with_scripts(_texts(commands))

    def programs(self, commands: list[str | list[str]], env: Variables) -> list[list[str]]:
        """Return the programs that these commands may start, less those that the commit or `copy` holds.

        There is one list for each value that the commands give PATH. The last is the one that they end with.
        """
        texts = [fill(text, _IN_CHECKOUT) for text in _texts(commands)]
        is_committed = self.known.inventory(self.commit).is_committed

        def is_ours(path: str) -> bool:
            real = os.path.realpath(path)
            return is_committed(path) or is_committed(real) or f"{real}/".startswith(self.copied)

        def programs_on(search_path: str) -> list[str]:
            finder = self._finder(tuple((dict(env) | {"PATH": search_path}).items()))
            return [beside_shim(path) for path in finder.find(texts) if not is_ours(path)]

        return list(map(programs_on, self._finder(env).search_paths(texts)))

    def runtimes_of(self, steps: Iterable[Step]) -> list[Runtime]:
        """List the runtimes that these steps' commands lead to, nearest first."""
        found: list[Runtime | None] = []
        for step in steps:
            env = self.variables(step.env)
            with closing(self.supervisors), suppress(TimeoutError):
                found += (self.runtime(path, env) for path in self.programs(commands_of(step), env)[-1])
        return [runtime for runtime in found if runtime]

    def python_of_venv(self) -> Runtime | None:
        with closing(self.supervisors), suppress(TimeoutError):
            return self.runtime(f"{self.venv}/bin/python", self.variables({})) if self.venv else None
        return None

    def runtime(self, path: str, env: Variables) -> Runtime | None:
        """Ask a program for its version, unless it has been asked. Raises TimeoutError."""
        if (key := (path, env, self.commit, bool(self.scenario.sandbox))) not in self.known.runtimes:
            self.known.runtimes[key] = self._ask(path, dict(env))
        return self.known.runtimes[key]

    def _ask(self, path: str, env: dict[str, str]) -> Runtime | None:
        known, repository = self.known, self.known.repository
        # Version managers go by files in the working folder, and a snapshot has only the committed ones.
        files = list(filter(os.path.exists, (f"{repository.root}/{name}" for name in _VERSION_FILES)))
        committed = list(filter(known.inventory(self.commit).is_committed, files))
        if not self.scenario.sandbox:
            folder = str(repository.root) if committed == files else os.sep
            return ask_runtime(self.supervisors, path, env, folder)
        # While a base or an old run is recorded, the checkout holds another commit.
        head = known.head() or self.commit
        trees = [repository.entries(self.commit), repository.entries(head)]
        is_tracked = partial(before_sandbox.is_tracked, top=str(repository.top), trees=trees)
        if is_tracked(path):
            return None
        holds_commit = known.inventory(head).is_committed
        env = before_sandbox.for_a_runtime(
            env, lambda folder: is_tracked(folder) or holds_commit(os.path.realpath(folder))
        )
        with before_sandbox.folder_with_versions(committed) as folder:
            return ask_runtime(self.supervisors, path, env, folder)

    def _finder(self, env: Variables) -> ProgramFinder:
        return self.known.finder(env, self.commit, self.copied, self.by_name)


def _texts(commands: list[str | list[str]]) -> list[str]:
    """Return each command as one line, and the shell that runs any of them."""
    shell = [SHELL[0] for command in commands if isinstance(command, str)]
    return [" ".join(words(command)) for command in commands] + shell
