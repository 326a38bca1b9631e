"""Small facts read from the run: its runtime, its version and its seed."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from evidence.model.findings import join_truncated
from evidence.model.placeholders import names_in
from evidence.model.trees import strings
from evidence.recorder.context import ScenarioContext
from evidence.recorder.process.short_commands import ask
from evidence.recorder.steps.sequence import StepFacts


class Probed(NamedTuple):
    """What a probe printed, or why it gave no answer."""

    value: str = ""
    problem: str = ""


def probe(context: ScenarioContext, key: str, command: str | list[str], *, with_stderr: bool) -> Probed:
    """Run the `runtime` or `version` command, and return its answer."""
    text, failure, _ = ask(context.supervisors, context.launch(command, {}), with_stderr=with_stderr)
    printed = context.run.capture.text(os.fsencode(text).decode(errors="replace"), f"the {key} probe")
    if failure or not printed.strip():
        return Probed(problem=f"the `{key}` probe failed: {failure or 'it printed nothing'}")
    return Probed(" ".join(printed.split()))


def runtime_of(context: ScenarioContext, steps: Sequence[StepFacts]) -> Probed:
    """Run the `runtime` probe. Without one, name the executables that the steps started."""
    started = [(facts, name, known) for facts in steps for name, known in facts.executables.items()]
    if unknown := [facts.launches[name].argv[0] for facts, name, known in started if known is None]:
        return Probed(problem=f"could not identify the executable `{join_truncated(unknown)}`")
    if context.scenario.runtime and started and not context.run.interrupt.name:
        return probe(context, "runtime", context.scenario.runtime, with_stderr=True)
    return Probed(", ".join(dict.fromkeys(os.path.basename(known.path) for _, _, known in started if known)))


def seeds_shown(context: ScenarioContext, steps: Sequence[StepFacts]) -> list[str] | None:
    """Return every seed that the scenario's logs show, or None if the scenario uses no seed."""
    scenario = context.scenario
    if not scenario.seed or not scenario.seed.pattern:
        written = context.run.plan.parsed.raw["scenarios"][context.name]
        return [] if scenario.seed or "seed" in names_in(*strings(written)) else None
    from evidence.readers.seeds import read_seeds

    pattern, shown = context.log_pattern(scenario.seed.pattern), []
    for facts in steps:
        if facts.outcome.ending != "not_run":
            with context.run.capture.open_log(facts.name) as log:
                shown += read_seeds(pattern, log)
    return shown


def actual_seed(requested: str, shown_by_part: Sequence[list[str] | None]) -> str:
    """Return the seed that the logs show was used.

    Any other seed wins over the requested one, and each part that uses the seed must show it.
    """
    parts = [shown for shown in shown_by_part if shown is not None]
    other = next((seed for shown in parts for seed in shown if seed != requested), None)
    return other or (requested if parts and all(parts) else "")
