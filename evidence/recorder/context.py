"""Where one scenario's steps run: its folders, placeholder values and environment."""

import glob
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from evidence.model.digests import iso_text
from evidence.model.patterns import literal
from evidence.model.placeholders import fill
from evidence.model.scenario import Scenario, Step, port_variable
from evidence.model.startup import dataclass
from evidence.recorder.environment import configured_environment, without
from evidence.recorder.input_watch import InputWatch
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.isolation.isolation import Isolation
from evidence.recorder.output.capture import Capture
from evidence.recorder.plan import Plan
from evidence.recorder.process.launch import Launch, prepare
from evidence.recorder.process.supervisor import SupervisorPool
from evidence.recorder.steps.node_guard import NodeGuard
from evidence.recorder.steps.ports import is_listening
from evidence.recorder.venvs import venv_path
from evidence.source.git.repository import TreeEntry
from evidence.source.snapshot.build import Snapshot
from evidence.store.project import Project

if TYPE_CHECKING:
    from evidence.recorder.sandbox.bubblewrap import Sandbox


@dataclass(frozen=True)
class RunContext:
    """What all parts of a run share."""

    plan: Plan
    workdir: Path
    """The run's temporary folder."""
    snapshot: Snapshot
    inputs: InputWatch
    isolation: Isolation
    node_guard: NodeGuard
    capture: Capture
    supervisors: SupervisorPool
    interrupt: Interrupt
    project: Project
    tree: str
    """The commit that the snapshot holds, or the private one that stands for its tree."""

    @property
    def files(self) -> Mapping[str, TreeEntry]:
        """The tree's files, by their paths from the repository's top."""
        return self.project.repository.entries(self.tree)


def _glob(folder: str, pattern: str, workdir: Path) -> Iterator[str]:
    """Match as `glob.glob` does, but keep `**` in `workdir` and off links, or it might never end."""
    head, *rest = re.split(r"(?<![^/])\*\*(?:/|$)", pattern, maxsplit=1)
    for name in glob.glob(head or ".", root_dir=folder):
        path = os.path.normpath(os.path.join(folder, name))
        if not rest:
            yield path
        elif Path(path).is_relative_to(workdir):
            for below, folders, _ in os.walk(path):
                folders[:] = [child for child in folders if not child.startswith(".")]
                yield from _glob(below, rest[0] or "*", workdir)


@dataclass
class ScenarioContext:
    """What the steps of one scenario share."""

    run: RunContext
    name: str
    scenario: Scenario
    port: int
    ports: Mapping[str, int]
    """The port for each name in the scenario's `ports`."""
    sandbox: "Sandbox | None" = None

    def __post_init__(self) -> None:
        suffix = f"-{self.name}" if len(self.run.plan.parts) > 1 else ""
        self.out = self.run.workdir / f"out{suffix}"
        self.out.mkdir()
        self.runner_outputs = self.run.workdir / f"outputs{suffix}"
        """The folder of the files that `{output}` names. It is made when it is needed."""
        self.settings_file = self.run.workdir / f"settings{suffix}.json"
        self.settings_file.write_text(json.dumps(self.scenario.settings, default=iso_text))
        plan = self.run.plan
        self.values = {
            "port": str(self.port),
            **{f"port.{name}": str(port) for name, port in self.ports.items()},
            "out": str(self.out),
            "workdir": str(self.run.snapshot.root),
            "scenario": self.name,
            "profile": plan.profile_name,
        } | ({"seed": plan.seed} if plan.seed else {})

    @property
    def supervisors(self) -> SupervisorPool:
        """What starts this scenario's commands: inside its sandbox, if it has one."""
        assert self.sandbox or not self.scenario.sandbox, "its sandbox was not started"
        return (self.sandbox or self.run).supervisors

    def is_listening(self, port: int) -> bool:
        """Whether a port accepts connections on the loopback that the steps see."""
        return self.sandbox.is_listening(port) if self.sandbox else is_listening(port)

    def is_hidden(self, path: Path) -> bool:
        """Whether a path leads out of the sandbox. The recorder must not read such a file for a step."""
        return self.sandbox is not None and not self.sandbox.mounts.shows(path)

    def awaited_port(self, step: Step) -> int:
        """The port that a step's `ready_port` waits for."""
        return self.ports[step.ready_port] if isinstance(step.ready_port, str) else self.port

    def environment(self, step_env: Mapping[str, str]) -> dict[str, str]:
        """Build the environment of a step that sets these variables of its own."""
        plan = self.run.plan
        own = {
            "EVIDENCE_SEED": plan.seed,
            "EVIDENCE_PORT": str(self.port),
            **{port_variable(name): str(port) for name, port in self.ports.items()},
            "EVIDENCE_OUT": str(self.out),
            "EVIDENCE_SETTINGS": str(self.settings_file),
            "EVIDENCE_SCENARIO": self.name,
            "EVIDENCE_PROFILE": plan.profile_name,
            "EVIDENCE_MODE": plan.mode_name,
            "EVIDENCE_OPERATOR_CAPABILITIES": ",".join(plan.operator_capabilities),
        }
        configured = configured_environment(plan, self.scenario, step_env, self.values)
        venv = venv_path(self.scenario.venv, self.run.project.repository.root)
        return self.run.isolation.environment(configured | without(own, self.scenario.unset_env), venv)

    def launch(self, command: str | list[str], step_env: Mapping[str, str], **more_values: str) -> Launch:
        """Make a command ready to be started in this scenario."""
        launch = prepare(
            command, self.values | more_values, self.environment(step_env), self.run.snapshot.root
        )
        self.run.isolation.inspect(launch.command, launch.env)
        self.run.inputs.start()
        is_hidden = launch.executable and self.is_hidden(Path(launch.executable))
        return replace(launch, executable=None) if is_hidden else launch

    def pattern(self, template: str) -> str:
        """Fill a pattern's placeholders, so that each value matches only itself."""
        return fill(template, self.values, lambda value: f"(?:{literal(value)})")

    def log_pattern(self, template: str) -> str:
        """Fill a pattern's placeholders for the stored log, in which folders have become their aliases."""
        shown = self.run.capture.redactor.text
        return fill(template, self.values, lambda value: f"(?:{literal(shown(value)[0])})")

    def matches(self, patterns: Sequence[str]) -> list[Path]:
        """Return the files that the globs match, in a fixed order."""
        found: dict[tuple[str, str], str] = {}
        real = cache(os.path.realpath)
        for pattern in patterns:
            # No file's name holds a NUL, though a captured value may.
            if "\0" not in (filled := fill(pattern, self.values, glob.escape)):
                for path in sorted(_glob(str(self.run.snapshot.root), filled, self.run.workdir)):
                    # Two routes to one file, as through a linked folder, must not count its tests twice.
                    folder, name = os.path.split(path)
                    found.setdefault((real(folder), name), path)
        return [Path(path) for path in found.values() if not os.path.isdir(path)]

    def label(self, path: Path) -> str:
        """Return a file's path relative to `{out}` if it is there, or else to the project root."""
        return os.path.relpath(path, self.out if path.is_relative_to(self.out) else self.run.snapshot.root)
