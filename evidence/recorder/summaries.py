"""The parts of a valid bundle that results show: its steps, and its failing tests."""

from collections.abc import Mapping
from itertools import chain, islice

from evidence.bundle.check import BundleCheck
from evidence.model.bundles import Run
from evidence.model.findings import Finding, finding
from evidence.model.outcome import FailingTest
from evidence.model.startup import dataclass
from evidence.model.tally import NOT_LOADED


@dataclass(frozen=True)
class StepSummary:
    """How one step of a run went."""

    name: str
    result: str
    ending: str
    passed: int
    failed: int
    skipped: int
    seconds: float | None
    detail: str


def step_summaries(run: Run) -> tuple[StepSummary, ...]:
    return tuple(
        StepSummary(
            row.step,
            row.result,
            row.ending,
            row.passed,
            row.failed,
            row.skipped,
            float(row.seconds) if row.seconds else None,
            row.detail,
        )
        for row in run.steps
    )


def failing_tests(bundle: BundleCheck, most: int) -> tuple[FailingTest, ...]:
    """Return the first `most` of a run's failures: the files that did not load, and then the tests."""
    if not isinstance(run := bundle.require_valid(), Run):
        return ()
    files = (
        FailingTest(each.step, each.file or each.name or "the tests", NOT_LOADED, each.message, each.file)
        for each in run.load_failures
    )
    cases = bundle.tests() if run.manifest.failed else ()
    tests = (FailingTest.of(case) for case in cases if case.status == "failed" and case.verdict != NOT_LOADED)
    return tuple(islice(chain(files, tests), most))


def why_not_passing(run: Run, missing: Mapping[str, str] | None = None) -> list[Finding]:
    """One finding for each cause of a FAIL or an ERROR. `missing` is what each step lacked, if known."""
    facts, found = run.manifest, []
    for row in run.steps:
        if row.result in ("FAIL", "ERROR"):
            cause = (
                f"{row.failed} of {row.total} tests failed"
                if row.failed and row.reader != "exit-code"
                else row.detail
            )
            hint = f"Read its log: `evidence log {facts.run_id} --step {row.step}`."
            if row.reader == "compare" and row.failed:
                hint += f" With an oracle, `evidence shrink {facts.run_id} --output FILE` cuts a case down."
            if missing and row.step in missing:
                hint = f"{missing[row.step]} {hint}"
            found.append(finding("not_passing", f"step `{row.step}` is {row.result}: {cause}", hint=hint))
    if facts.run_error:
        found.append(
            finding("not_passing", facts.run_error, hint="Check `products`, and what the steps build.")
        )
    if facts.result != "PASS" and not found:
        cause = (
            "the run was interrupted"
            if facts.interrupted
            else "no step counts as a test, so nothing was checked"
        )
        found.append(finding("not_passing", cause, hint="Run a scenario that has a test step, to its end."))
    return found
