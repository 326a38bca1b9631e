"""Checks that the scenario, as a bundle itself quotes it, could have given that bundle's rows."""

from collections.abc import Iterator, Mapping

from evidence.model.bundles import DeclaredScenario, DeclaredStep, Run
from evidence.model.layout import EFFECTIVE_CONFIG, METRICS, PRODUCTS, RESULTS
from evidence.model.rows import EXIT_CODE, StepRow
from evidence.rules.consistency import Contradictions
from evidence.rules.products import can_test_products

_NORMAL_ENDINGS = ("exited", "stopped", "ended_early")
# From a shell, these mean that the command could not start, or died of a signal.
_SHELL_FAILURES = frozenset(map(str, (126, 127, *range(129, 160))))


def _steps_of(scenario: DeclaredScenario) -> list[DeclaredStep]:
    steps = list(scenario.steps)
    if scenario.command:
        steps.append(scenario.model_copy(update={"compare": None}))
    if scenario.compare:
        steps.append(DeclaredStep(name="compare", compare=scenario.compare) if steps else scenario)
    return steps


def _role_and_reader(step: DeclaredStep) -> tuple[str, str]:
    role = "setup" if step.setup else "background" if step.background else "test"
    return role, "compare" if step.compare else step.result.format.lower() if step.result else EXIT_CODE


def _impossible_ending(row: StepRow, step: DeclaredStep) -> Contradictions:
    """Report a row that passes off a crash or a failed start as a normal end."""
    awaits_ready = bool(step.ready or step.ready_port)
    if bool(row.ready) != awaits_ready:
        yield RESULTS, f"step `{row.step}`: ready is `{row.ready}`, which does not fit its scenario"
    if row.ending == "stopped":
        if not (awaits_ready or step.console or step.background or step.stop is not None):
            yield RESULTS, f"step `{row.step}` was stopped, but is no server"
    elif isinstance(step.command, str) and row.exit_code in _SHELL_FAILURES:
        yield RESULTS, f"step `{row.step}`: status {row.exit_code} from a shell is no normal end"
    if row.ending == "exited" and step.background:
        yield RESULTS, f"step `{row.step}` is a background step, which cannot end well unasked"


def _named_steps(scenarios: Mapping[str, DeclaredScenario], parts: list[str]) -> Iterator[DeclaredStep]:
    for part in parts:
        for step in _steps_of(scenarios[part]):
            yield step.model_copy(update={"name": f"{part}.{step.name}"}) if len(parts) > 1 else step


def run_against_scenarios(run: Run, scenarios: Mapping[str, DeclaredScenario]) -> Contradictions:
    """Check a run's steps, metrics and products against the scenarios that it quotes."""
    testers = {step.step for step in run.steps if can_test_products(step)}
    if any(product.tested_by and product.tested_by not in testers for product in run.products):
        yield PRODUCTS, "a step that counted no passing test has tested no product"
    if run.manifest.secret_redactions:
        return  # Any word of the scenarios may have been replaced.
    parts = run.config.scenario.split("+")
    if sorted(parts) != sorted(scenarios):
        yield EFFECTIVE_CONFIG, "the scenarios that it quotes are not those that it names"
        return
    steps = list(_named_steps(scenarios, parts))
    declared = [(step.name, *_role_and_reader(step)) for step in steps]
    if declared != [(row.step, row.role, row.reader) for row in run.steps]:
        yield RESULTS, "its steps are not those of its scenario"
        return
    for row, step in zip(run.steps, steps, strict=True):
        if row.ending in _NORMAL_ENDINGS:
            yield from _impossible_ending(row, step)
    if {metric.step for metric in run.metrics} - {step.name for step in steps if step.metrics}:
        yield METRICS, "it has metrics of a step that measures none"
    if run.products and not any(scenario.products for scenario in scenarios.values()):
        yield PRODUCTS, "it has products, and its scenario has none"
