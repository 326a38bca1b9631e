"""effective-config.redacted.json: what was configured, what was started, and in what environment."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

from evidence.model.digests import iso_text
from evidence.model.layout import EFFECTIVE_CONFIG
from evidence.model.limits import LIMITS
from evidence.model.trees import map_strings
from evidence.recorder.environment import masked_variables
from evidence.recorder.output.capture import Capture
from evidence.recorder.output.redaction import sealed_table
from evidence.recorder.plan import Plan
from evidence.recorder.scenarios import Execution
from evidence.recorder.steps.sequence import StepFacts
from evidence.redact.values.names import mask_config


def _masked(table: dict[str, Any], *, with_values: bool = True) -> dict[str, Any]:
    """Return a scenario or a step with its `env` and `settings` masked, or else without them."""
    masked = {}
    for key, value in table.items():
        if key not in ("env", "settings"):
            masked[key] = (
                [_masked(step, with_values=with_values) for step in value] if key == "steps" else value
            )
        elif with_values:
            masked[key] = mask_config(value)
    return masked


def _step(plan: Plan, facts: StepFacts, redact: Callable[[str], str]) -> dict[str, Any]:
    env = next((launch.env for launch in facts.launches.values()), {})
    metrics, files = facts.step.metrics, {name: redact(label) for label, name in facts.metrics_files}
    return {
        "name": facts.name,
        "role": facts.step.role,
        "reader": facts.step.reader,
        "commands": {name: map_strings(launch.command, redact) for name, launch in facts.launches.items()},
        "executables": {
            name: {"path": redact(known.path), "sha256": known.sha256}
            for name, known in facts.executables.items()
            if known
        },
        "environment": map_strings(masked_variables(plan, env), redact),
    } | ({"measured": {"format": metrics.format, "files": files}} if metrics and files else {})


def write_effective_config(capture: Capture, plan: Plan, execution: Execution) -> str:
    """Write the run's redacted configuration into the bundle, and return the file's digest."""
    redact = cache(lambda text: capture.texts([text], EFFECTIVE_CONFIG)[0])
    written = plan.parsed.raw["scenarios"]
    steps = [_step(plan, facts, redact) for facts in execution.steps]
    config: dict[str, Any] = {
        "scenario": plan.reference,
        "profile": plan.profile_name,
        "mode": plan.mode_name,
        "operator_capabilities": plan.operator_capabilities,
        "seed": plan.seed,
        "scenarios": {name: map_strings(_masked(written[name]), redact) for name in plan.parts},
        "steps": steps,
        "redaction": sealed_table(plan).model_dump(),
    }
    timeouts = {"timeout": plan.options.timeout, "startup_timeout": plan.options.startup_timeout}
    if overrides := {key: seconds for key, seconds in timeouts.items() if seconds}:
        config["overrides"] = overrides
    if len(data := _encode(config)) > LIMITS.document_bytes:
        execution.errors.append(
            f"limit_exceeded: the settings, commands and environment take over {LIMITS.document_bytes} bytes"
        )
        config["scenarios"] = {
            name: map_strings(
                _masked(written[name], with_values=False), lambda text: capture.text(text, EFFECTIVE_CONFIG)
            )
            for name in plan.parts
        }
        data = _encode(config | {"steps": [step | {"commands": {}, "environment": {}} for step in steps]})
    return capture.writer.write(EFFECTIVE_CONFIG, [data])


def _encode(config: dict[str, Any]) -> bytes:
    return (json.dumps(config, indent=2, default=iso_text) + "\n").encode()
