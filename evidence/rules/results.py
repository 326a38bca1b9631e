"""Decides between PASS, FAIL and ERROR, from how each step ended and what it counted."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.manifest import Result, RunManifest
from evidence.model.rows import EXIT_CODE, StepResult, StepRow


class Counts(NamedTuple):
    """The numbers of tests in a step or a run."""

    passed: int
    failed: int
    skipped: int
    total: int


def worst(results: Iterable[str]) -> Result:
    """Return the worst result: FAIL outranks ERROR, which outranks PASS. No result at all is ERROR."""
    seen = set(results)
    return "FAIL" if "FAIL" in seen else "PASS" if seen == {"PASS"} else "ERROR"


def step_result(step: StepRow) -> StepResult:
    """Judge one step. A setup step that fails is ERROR, as it tested nothing."""
    if step.ending == "not_run":
        return "not_run"
    if _found_failure(step):
        return "ERROR" if step.role == "setup" else "FAIL"
    return "PASS" if _gave_answer(step) else "ERROR"


def _found_failure(step: StepRow) -> bool:
    if step.fault == "failure":
        return True
    if step.reader != EXIT_CODE:
        return step.failed > 0
    return step.ending in ("exited", "unclean_stop") and step.exit_code != "0"


def _gave_answer(step: StepRow) -> bool:
    if step.fault == "problem" or step.ready == "no":
        return False
    ended_well = step.ending == "stopped" or (step.ending == "exited" and step.exit_code == "0")
    if step.reader == EXIT_CODE:
        return ended_well
    return step.passed > 0 and (ended_well or step.ending == "fixture")


def counts_tests(step: StepRow) -> bool:
    """Tell whether a reader counts this step's tests. Those of a setup step never count."""
    return step.reader != EXIT_CODE and step.role != "setup"


def tests_counted(steps: Sequence[StepRow]) -> bool:
    """Tell whether a reader counts the tests of any step."""
    return any(map(counts_tests, steps))


def step_counts(step: StepRow, counted: bool) -> Counts:
    """Count one step's tests. `counted` is `tests_counted` of its run.

    A step with no reader is one test itself, unless it only serves others or another step's reader counts.
    """
    if step.reader != EXIT_CODE:
        return Counts(step.passed, step.failed, step.skipped, step.passed + step.failed + step.skipped)
    result = step_result(step) if step.role == "test" and not counted else None
    passed, failed = int(result == "PASS"), int(result == "FAIL")
    return Counts(passed, failed, 0, passed + failed)


def run_counts(steps: Sequence[StepRow]) -> Counts:
    """Add up the tests of all steps but setup."""
    counted = tests_counted(steps)
    each = [step_counts(step, counted) for step in steps if step.role != "setup"]
    return Counts(*map(sum, zip(Counts(0, 0, 0, 0), *each, strict=True)))


def run_result(manifest: RunManifest, steps: Sequence[StepRow]) -> Result:
    """Judge a run. PASS needs every step to pass, and at least one passed test."""
    results: list[str] = [step_result(step) for step in steps]
    if manifest.input_source == "fixture":
        results = [result for result in results if result != "not_run"]
    if manifest.run_error or manifest.interrupted or not run_counts(steps).passed:
        results.append("ERROR")
    return worst(results)


def retry_warnings(names: Iterable[str]) -> list[Finding]:
    """Return one `flaky_test` warning for the tests that passed only when tried again, if there are any."""
    if not (listed := join_truncated(dict.fromkeys(name[:200] for name in names))):
        return []
    hint = "Find out why the first attempt failed; the step's log may show it."
    return [finding("flaky_test", f"passed only when tried again: {listed}", hint=hint)]
