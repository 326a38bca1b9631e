"""Warns of what a bundle does not prove, though it may be pinned."""

from collections.abc import Iterator, Mapping
from typing import Any

from evidence.model.bundles import Record, Run
from evidence.model.config import Capability
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.scenario import Scenario
from evidence.rules.results import retry_warnings, tests_counted
from evidence.rules.workers import lost_attempt_warnings


def pin_warnings(capability: Capability, record: Record) -> list[Finding]:
    """Return the warnings that `pin` and `gate` both give about a bundle."""
    found = []
    if not all(tests_counted(run.steps) or _needs_no_count(run) for run in record.runs):
        found.append(finding("tests_not_counted", "only an exit status was checked; no tests were counted"))
    if changes := dict.fromkeys(each for run in record.runs for each in overrides(capability, run)):
        found.append(finding("run_overridden", f"it was recorded with {join_truncated(changes)}"))
    found += lost_attempt_warnings(record)
    return found + retry_warnings(name for run in record.runs for name in run.retried_tests)


def _needs_no_count(run: Run) -> bool:
    """Tell whether a step measures something, or says that its exit status is the whole answer."""
    scenarios = run.config.scenarios.values()
    steps = [step for scenario in scenarios for step in (scenario, *scenario.get("steps", ()))]
    return any(
        not step.get("setup") and (step.get("metrics") or "format" in (step.get("result") or ()))
        for step in steps
    )


def overrides(capability: Capability, run: Run) -> Iterator[str]:
    """Describe each option with which a run left its committed scenario."""
    for scenario in run.config.scenarios.values():
        committed = _default_seed(scenario)
        if capability.seeds is None and committed not in (None, run.manifest.requested_seed):
            yield f"seed {run.manifest.requested_seed}, not the committed {committed}"
        for key, seconds in run.config.overrides.items():
            default = getattr(Scenario.model_fields.get(key), "default", None)
            own = scenario.get(key, default)
            if any(step.get(key, own) != seconds for step in scenario.get("steps") or [scenario]):
                yield f"--{key.replace('_', '-')} {seconds:g}, which is not the committed value"


def _default_seed(scenario: Mapping[str, Any]) -> str | None:
    seed = scenario.get("seed")
    return str(seed["default"]) if isinstance(seed, dict) and "default" in seed else None
