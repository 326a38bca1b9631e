"""Starts the sandbox of one scenario of a run."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from evidence.model.scenario import SandboxSpec
from evidence.recorder.context import ScenarioContext
from evidence.recorder.plan import commands_of
from evidence.recorder.process.launch import prepare
from evidence.recorder.sandbox.bubblewrap import Sandbox, open_sandbox
from evidence.recorder.sandbox.policy import StepNeeds


def _commands(context: ScenarioContext) -> Iterator[tuple[str | list[str] | None, Mapping[str, str]]]:
    """Each command that may be started, with its step's own variables."""
    for step in context.scenario.all_steps():
        yield from ((command, step.env) for command in commands_of(step))
    yield context.scenario.runtime, {}
    yield context.run.plan.parsed.config.project.version, {}


def sandbox_for(context: ScenarioContext, spec: SandboxSpec) -> AbstractContextManager[Sandbox]:
    """Give the sandbox in which this scenario's steps and probes can run. See `open_sandbox`."""
    run = context.run
    launches = [
        prepare(command, context.values, context.environment(step_env), run.snapshot.root)
        for command, step_env in _commands(context)
        if command
    ]
    needs = StepNeeds(
        writable=[*run.isolation.writable_paths(), context.out, context.runner_outputs],
        readable=[context.settings_file, run.node_guard.folder],
        environments=[launch.env for launch in launches],
        programs=[Path(os.path.normpath(program)) for launch in launches if (program := launch.program)],
    )
    context.runner_outputs.mkdir(exist_ok=True)
    return open_sandbox(spec, run.project, run.workdir, needs, run.interrupt)
