"""Gathers the packages, programs, copied files and variables of a plan into one Environment."""

import os
import platform
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain
from tempfile import TemporaryDirectory

from evidence.model.environment import COPY, MACHINE, STEP, VENV, Component, Environment, Package
from evidence.recorder.fingerprint.part import PartSurvey, SurveyCache
from evidence.recorder.fingerprint.programs import (
    is_script,
    may_start_others,
    toolchains_of,
)
from evidence.recorder.fingerprint.runtimes import (
    INSTALLERS,
    Runtime,
    output_of,
    runtime_command,
)
from evidence.recorder.fingerprint.variables import digest_without_guessable, local_digest, variables_of
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.output.redaction import redactor_for, secrets_of
from evidence.recorder.plan import Plan, commands_of
from evidence.recorder.process.supervisor import SupervisorPool
from evidence.redact.redactor import Redactor
from evidence.redact.values.collect import KnownSecret
from evidence.source.dependencies.inventory import Contents
from evidence.source.dependencies.npm import package_around, package_at
from evidence.source.dependencies.siblings import find_siblings, parts_of
from evidence.source.dependencies.venv import site_folders
from evidence.source.files import digest_of


class Survey:
    """Establishes the environment in which a plan would run a commit on this machine.

    Making one raises UsageError, as a run would, for `inputs` or `copy` that match nothing.
    """

    def __init__(
        self, known: SurveyCache, plan: Plan, commit: str, interrupt: Interrupt | None = None
    ) -> None:
        self.known, self.plan, self.commit = known, plan, commit
        self.inputs = known.project.inputs_of(plan.parsed, plan.reference, commit)
        self.copied = known.copies(tuple(plan.copied))
        """What the plan's `copy` names, relative to the project root."""
        self._repository, self._inventory = known.repository, known.inventory(commit)
        self._supervisors = SupervisorPool(interrupt or Interrupt(), lazy=True)
        self._sites: dict[str, int] = {}  # each folder of Python packages that was read, with its time then
        folders = tuple(os.path.normpath(self._repository.root / path) + "/" for path in self.copied)
        self.parts = {
            name: PartSurvey(known, plan, scenario, commit, folders, self._supervisors)
            for name, scenario in plan.parts.items()
        }

    @cached_property
    def secrets(self) -> list[KnownSecret]:
        """The values that a run of the plan masks."""
        return secrets_of(self.plan, self._repository, self._repository.real_commit(self.commit), self.copied)

    @cached_property
    def _redactor(self) -> Redactor:
        return redactor_for(self.plan, self.secrets, self._repository.top, None)

    def _redact(self, text: str) -> str:
        return self._redactor.text(text)[0]

    @property
    def siblings(self) -> list[str]:
        """The dependencies beside the repository. No commit may open a sandbox to one by naming it."""
        if any(part.sandbox for part in self.plan.parts.values()):
            return []
        if self.inputs.sha256 not in self.known.siblings:
            self.known.siblings[self.inputs.sha256] = find_siblings(self._repository, self.inputs.entries)
        return self.known.siblings[self.inputs.sha256]

    @cached_property
    def before_steps(self) -> Environment:
        """The environment, less what `runtime` prints. Its `sha256` is "" if a runtime did not answer."""
        rows = Contents()
        rows.components.append(
            Component.of("runtime", "platform", f"{platform.system()} {platform.machine()}")
        )
        self._add_copies(rows)
        try:
            with closing(self._supervisors):
                for part in self.parts.values():
                    rows.components += variables_of(self.plan, part.scenario, self._redact, rows.local)
                    self._add_part(part, rows)
        except TimeoutError:
            return Environment.of(rows.packages, ())
        return Environment.of(rows.packages, rows.components, digest_of({*rows.local}) if rows.local else "")

    def expected(self) -> Environment:
        """Return the environment that a run would record now, to look for a run to reuse.

        A run starts its `runtime` command after the steps. Here an empty folder stands in for the snapshot.
        """
        return self.completed({name: self._try_runtime_command(part) for name, part in self.parts.items()})

    def completed(self, printed: Mapping[str, str], installed: Iterable[Package] = ()) -> Environment:
        """Return `before_steps` with what each part's `runtime` printed, and what the steps installed.

        A `runtime` command counts only if a later search can start it too.
        """
        before = self.before_steps
        rows = [
            Component.of("runtime", "`runtime`", text[:200], text)
            for name, text in printed.items()
            if before.sha256 and runtime_command(self.plan.parts[name])
        ]
        return Environment.of(
            [*before.packages, *installed], [*before.components, *rows], before.local_sha256
        )

    def installed_since(self) -> list[Package]:
        """List the packages that have come into the Python environments of `before_steps` since then."""
        changed = [folder for folder, time in self._sites.items() if _modified_at(folder) != time]
        before = {each._replace(origin=STEP) for each in self.before_steps.packages}
        inventory = self.known.new_inventory(self.commit)
        now = (each for folder in changed for each in inventory.site(folder, STEP).packages)
        return [each for each in now if each not in before]

    def _try_runtime_command(self, part: PartSurvey) -> str:
        if not (argv := runtime_command(part.scenario)):
            return ""
        env, printed = part.variables({}), self.known.printed
        if (argv, env) not in printed:
            printed[argv, env] = ""
            with (
                TemporaryDirectory(prefix="evidence-probe-") as folder,
                closing(self._supervisors),
                suppress(TimeoutError),
            ):
                printed[argv, env] = output_of(self._supervisors, list(argv), dict(env), folder)
        return " ".join(self._redact(printed[argv, env]).split())

    def _add_copies(self, rows: Contents) -> None:
        for path in self.copied:
            source = os.path.normpath(self._repository.root / path)
            rows.add(found := self._inventory.tree(source, COPY))
            content = found.sha256
            if os.path.isfile(source) and (masked := digest_without_guessable(source, self.secrets)):
                rows.local.append(local_digest(f"{path} {content}"))
                content = masked
            rows.components.append(Component.of("copy", path, content=content))
        for path in self.siblings:
            parts = parts_of(os.path.normpath(self._repository.top / path))
            lines = (f"{os.path.basename(part)} {self._inventory.tree(part, COPY).sha256}" for part in parts)
            rows.components.append(Component.of("copy", path, content=digest_of(lines)))

    def _add_part(self, part: PartSurvey, rows: Contents) -> None:
        scenario, inventory = part.scenario, self._inventory
        for folder in site_folders(str(part.venv)) if part.venv else ():
            rows.add(self._read_site(folder))
        toolchains = toolchains_of(self.inputs.entries)
        for step in scenario.all_steps():
            env, commands = part.variables(step.env), commands_of(step)
            implied = ["python"] if part.venv else []
            implied += toolchains if any(map(may_start_others, commands)) else []
            commands += [scenario.runtime or [], *([name] for name in implied)]
            for path in dict.fromkeys(chain(*part.programs(commands, env))):
                self._add_program(path, part.runtime(path, env), rows)
            for variable, read in (("PYTHONPATH", inventory.site), ("NODE_PATH", inventory.tree)):
                for entry in filter(os.path.isabs, dict(env).get(variable, "").split(os.pathsep)):
                    if not inventory.is_committed(os.path.realpath(entry)):
                        rows.add(found := read(entry, MACHINE))
                        rows.components.append(Component.of("file", variable, content=found.sha256))

    def _add_program(self, path: str, runtime: Runtime | None, rows: Contents) -> None:
        name, real = os.path.basename(path), os.path.realpath(path)
        if runtime:
            rows.components.append(Component.of("runtime", runtime.name, runtime.version))
            for folder in runtime.site_folders:
                rows.add(self._read_site(folder))
            if "/shims/" in path or not is_script(real):
                return
        if package := package_at(package_around(real) or ""):
            # A package manager ships with all that it needs, so its version says everything.
            if package.name in INSTALLERS:
                rows.components.append(Component.of("runtime", package.name, package.version))
                return
            rows.add(self._inventory.tree(package.path, MACHINE))
        rows.components.append(Component.of("program", name, content=self.known.program_digest(real)))

    def _read_site(self, folder: str) -> Contents:
        self._sites.setdefault(folder, _modified_at(folder))
        in_venv = any(folder in site_folders(str(part.venv)) for part in self.parts.values() if part.venv)
        return self._inventory.site(folder, VENV if in_venv else MACHINE)


def _modified_at(folder: str) -> int:
    return os.stat(folder).st_mtime_ns if os.path.isdir(folder) else 0
