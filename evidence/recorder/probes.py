"""Small facts read from the run: its runtime, its version and its seed."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from evidence.model.findings import some
from evidence.model.limits import LIMITS
from evidence.model.patterns import plain
from evidence.model.placeholders import names_in
from evidence.model.trees import strings
from evidence.recorder.context import Stage
from evidence.recorder.process.run_to_files import NOTHING, collect
from evidence.recorder.steps.sequence import StepFacts

_PROBE_SECONDS = 60
_PROBE_BYTES = 16 * 1024


class Probed(NamedTuple):
    value: str = ""
    problem: str = ""


def probe(stage: Stage, key: str, command: str | list[str], *, with_stderr: bool) -> Probed:
    site = stage.site
    launch = stage.launch(command, {})
    output, deadline = site.workdir / "probe.txt", time.monotonic() + _PROBE_SECONDS

    def must_end(printed: int) -> bool:
        return printed > LIMITS.document_bytes or bool(site.interrupt.name) or time.monotonic() > deadline

    with site.wardens.borrowed() as warden:
        killed = collect(warden, launch, (NOTHING, output, output if with_stderr else NOTHING), must_end)
        failure = "it did not end" if killed else launch.ending(warden.status, warden.start_error)[1]
    with open(output, "rb") as file:
        printed = site.capture.text(
            plain(file.read(_PROBE_BYTES)).decode(errors="replace"), f"the {key} probe"
        )
    if failure or not printed.strip():
        return Probed(problem=f"the `{key}` probe failed: {failure or 'it printed nothing'}")
    return Probed(" ".join(printed.split()))


def runtime_of(stage: Stage, steps: Sequence[StepFacts]) -> Probed:
    """The probe's output; without a probe, the names of the executables that ran."""
    started = [(facts, name, known) for facts in steps for name, known in facts.executables.items()]
    if unknown := [facts.launches[name].argv[0] for facts, name, known in started if known is None]:
        return Probed(problem=f"could not identify the executable `{some(unknown)}`")
    if stage.scenario.runtime and started and not stage.site.interrupt.name:
        return probe(stage, "runtime", stage.scenario.runtime, with_stderr=True)
    return Probed(", ".join(dict.fromkeys(os.path.basename(known.path) for _, _, known in started if known)))


def seeds_shown(stage: Stage, steps: Sequence[StepFacts]) -> list[str] | None:
    """Every seed in the scenario's logs; None if it has nothing to do with seeds."""
    scenario = stage.scenario
    if not scenario.seed or not scenario.seed.pattern:
        written = stage.site.plan.registry.written["scenarios"][stage.name]
        return [] if scenario.seed or "seed" in names_in(*strings(written)) else None
    from evidence.readers.seeds import read_seeds

    pattern, shown = stage.log_pattern(scenario.seed.pattern), []
    for facts in steps:
        if facts.course.ending != "not_run":
            with stage.site.capture.open_log(facts.name) as log:
                shown += read_seeds(pattern, log)
    return shown


def actual_seed(requested: str, shown_by_part: Sequence[list[str] | None]) -> str:
    """Any other seed wins over the requested one, and each part that uses the seed must show it."""
    parts = [shown for shown in shown_by_part if shown is not None]
    other = next((seed for shown in parts for seed in shown if seed != requested), None)
    return other or (requested if parts and all(parts) else "")
