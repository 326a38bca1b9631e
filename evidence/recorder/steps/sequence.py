"""Runs the steps of one scenario in order, and gathers what each of them showed."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import field, replace

from evidence.bundle.streams import chunks_of
from evidence.model.bundles import Executable
from evidence.model.findings import Finding, finding
from evidence.model.rows import EXIT_CODE, WHOLE, StepRow
from evidence.model.scenario import Step
from evidence.model.startup import dataclass
from evidence.model.tally import FLAKY, Metric, Tally
from evidence.recorder.context import ScenarioContext
from evidence.recorder.environment import without
from evidence.recorder.output.capture import Log
from evidence.recorder.output.products import Products
from evidence.recorder.process.launch import Launch, identify
from evidence.recorder.process.running import LINGER, Process
from evidence.recorder.steps.console_buffer import ConsoleBuffer
from evidence.recorder.steps.deadlines import DeadlineTracker, StepDeadlines
from evidence.recorder.steps.lifecycle import StepLifecycle, StepOutcome
from evidence.recorder.steps.reports import StepFiles, count_tests, doubt_about, measure
from evidence.rules.results import retry_warnings, step_result


@dataclass
class StepFacts:
    """Everything about one step. The text in it has not been redacted yet."""

    name: str
    step: Step
    outcome: StepOutcome = field(default_factory=StepOutcome)
    tally: Tally = field(default_factory=Tally)
    metrics: list[Metric] = field(default_factory=list)
    metrics_files: list[tuple[str, str]] = field(default_factory=list)
    launches: dict[str, Launch] = field(default_factory=dict)
    executables: dict[str, Executable | None] = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)
    seconds: float | None = None
    log_bytes: int = 0

    def note_launch(self, name: str, launch: Launch) -> None:
        self.launches[name] = launch
        self.executables[name] = identify(launch.program if self.step.compare else launch.executable)

    def row(self) -> StepRow:
        outcome, tally = self.outcome, self.tally
        ran_well = outcome.ending in ("exited", "stopped", "fixture")
        counts_none = ran_well and self.step.reader != EXIT_CODE and not (tally.passed or tally.failed)
        problem = tally.problem or ("no test passed" if counts_none and not tally.failure else "")
        if outcome.ending == "not_started":
            problem = ""  # That it left no report goes without saying.
        row = StepRow.model_construct(
            step=self.name,
            result="not_run",
            passed=tally.passed,
            failed=tally.failed,
            skipped=tally.skipped,
            role=self.step.role,
            reader=self.step.reader,
            ending=outcome.ending,
            exit_code="" if outcome.status is None else str(outcome.status),
            ready=outcome.ready,
            fault="failure" if tally.failure else outcome.fault or ("problem" if problem else ""),
            seconds="" if self.seconds is None else f"{self.seconds:.3f}",
            log_bytes=self.log_bytes,
            detail="; ".join(
                filter(None, [outcome.detail, tally.failure, problem, *(w.message for w in self.warnings)])
            ),
        )
        result = step_result(row)
        is_explained = result == "PASS" or (tally.failed and not row.fault and not tally.load_failures)
        whole = tally.doubt or (WHOLE if is_explained else "other_failure")
        return row.model_copy(update={"result": result, "whole": whole})


def planned_steps(context: ScenarioContext) -> list[StepFacts]:
    """Return the facts of a scenario's steps, as they are before any has run."""
    plan = context.run.plan
    return [StepFacts(plan.step_name(context.name, step), step) for step in context.scenario.all_steps()]


def run_steps(context: ScenarioContext, products: Products) -> list[StepFacts]:
    """Run a scenario's steps in order. Returns the facts of all, also of those that did not run."""
    plan, all_facts = context.run.plan, planned_steps(context)
    if plan.options.fixture_log:
        if context.name == list(plan.parts)[-1]:
            _replay_fixture(context, all_facts)
        return all_facts
    with running_steps(context, all_facts, products):
        return all_facts


@contextmanager
def running_steps(
    context: ScenarioContext, all_facts: list[StepFacts], products: Products
) -> Iterator[str | None]:
    """Run these steps, and yield the name of the one at which they stopped short, if any.

    Background steps are still up inside. Their facts are complete on leaving.
    """
    tracker, stopped_at = DeadlineTracker(context), None
    with ExitStack() as background:
        for facts in all_facts:
            if not tracker.may_go_on():
                stopped_at = facts.name
                break
            context.run.inputs.check_before_step()
            deadlines = tracker.deadlines(facts.step)
            if facts.step.compare:
                _compare(context, facts, deadlines, products)
            elif facts.step.background:
                server = background.enter_context(_running(context, facts, deadlines, products))
                tracker.watch(facts.name, server.is_up)
                continue
            else:
                with _running(context, facts, deadlines, products):
                    pass
            if context.run.plan.options.every_step and not facts.step.setup:
                continue
            if facts.row().result not in (("PASS", "FAIL") if facts.step.keep_going else ("PASS",)):
                stopped_at = facts.name
                break
        yield stopped_at


@contextmanager
def _observed(context: ScenarioContext, facts: StepFacts, *, from_log: bool = False) -> Iterator[Log]:
    """Time the step and keep its log, then read its report and its metrics."""
    result, metrics = facts.step.result, facts.step.metrics
    reports = StepFiles(context, facts.name, result.path if result and not from_log else [])
    measurements = StepFiles(context, facts.name, metrics.path if metrics and not from_log else [])
    started = time.monotonic()
    with context.run.capture.log(facts.name) as log:
        yield log
    facts.seconds, facts.log_bytes = time.monotonic() - started, log.size
    if result and result.format != EXIT_CODE:
        facts.tally = count_tests(context, result, reports)
        facts.warnings += retry_warnings(case.name for case in facts.tally.cases if case.verdict == FLAKY)
        has_counts = facts.tally.passed or facts.tally.failed
        if has_counts and not facts.tally.cases and result.format != "summary":
            message = (
                f"step `{facts.name}` has counts but no test names, as its output does not list each test"
            )
            facts.warnings.append(finding("tests_unnamed", message))
    if metrics and not from_log:
        facts.metrics, problem = measure(context, metrics, measurements)
        facts.metrics_files = measurements.stored() if facts.metrics else []
        facts.tally.problem = facts.tally.problem or problem
    if log.overflowed:
        facts.tally.problem = f"limit_exceeded: its log is cut off at {log.limit} bytes"


@contextmanager
def _running(
    context: ScenarioContext, facts: StepFacts, deadlines: StepDeadlines, products: Products
) -> Iterator[StepLifecycle]:
    """Run a step. A background step stays up during the block; after it, the step's facts are complete."""
    step = facts.step
    assert step.command
    launch = context.launch(step.command, step.env)
    guard = context.run.node_guard.variables(step, launch.env)
    guard = without(guard, context.scenario.unset_env)
    launch = replace(launch, env=launch.env | guard, awaits_sigterm=step.is_server and step.stop is None)
    facts.note_launch(step.name, launch)
    port_was_taken = bool(step.ready_port) and context.is_listening(context.awaited_port(step))
    with (
        products.during(context.name, facts.name) as watch,
        _observed(context, facts) as log,
        context.supervisors.borrowed() as supervisor,
        Process(supervisor, launch, log, ConsoleBuffer() if step.is_server else None) as process,
    ):
        lifecycle = StepLifecycle(context, step, process, deadlines)
        lifecycle.begin(port_was_taken=port_was_taken)
        if step.background:
            watch.close()  # What it opens from now on counts for the step that is running then.
        yield lifecycle
        facts.outcome = lifecycle.finish()
        watch.close()
    if process.was_cut_off and step.result and step.reader != EXIT_CODE and not step.result.path:
        # The counts come from the log, and a failure may be in the part that never arrived.
        facts.tally.problem = f"its log is cut off: a process that it left behind wrote for over {LINGER:g} s"
    if facts.tally.failed and not facts.tally.doubt:
        facts.tally.doubt = doubt_about(context, facts.name, step.reader, launch, facts.outcome.status)


def _compare(
    context: ScenarioContext, facts: StepFacts, deadlines: StepDeadlines, products: Products
) -> None:
    from evidence.recorder.compare.step import Comparer

    with _observed(context, facts) as log:
        comparer = Comparer(context, facts.step, deadlines)
        for name, launch in comparer.launches.items():
            facts.note_launch(name, launch)
        with products.during(context.name, facts.name):
            facts.outcome, facts.tally = comparer.run(log)
        facts.warnings += comparer.warnings


def _replay_fixture(context: ScenarioContext, all_facts: list[StepFacts]) -> None:
    """Read the `--fixture-log` file as the output of the last step that has a reader."""
    facts = next((facts for facts in reversed(all_facts) if facts.step.result), all_facts[-1])
    fixture = context.run.plan.options.fixture_log
    assert fixture
    with _observed(context, facts, from_log=True) as log, open(fixture, "rb") as file:
        for chunk in chunks_of(file):
            log.write(chunk)
    facts.outcome = StepOutcome(
        "fixture", detail="" if facts.step.result else "a log alone gives no exit status"
    )
