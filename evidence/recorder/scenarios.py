"""Runs every part of a plan in one snapshot, and gathers the facts."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import field
from typing import NamedTuple

from evidence.bundle.write.run import BundleWriter
from evidence.model import debug
from evidence.model.findings import Finding
from evidence.model.scenario import Step
from evidence.model.startup import dataclass
from evidence.recorder.context import RunContext, ScenarioContext
from evidence.recorder.environment import withheld
from evidence.recorder.output.attachments import attach
from evidence.recorder.output.products import Products
from evidence.recorder.probes import Probed, actual_seed, probe, runtime_of, seeds_shown
from evidence.recorder.steps.ports import reserved_port
from evidence.recorder.steps.sequence import StepFacts, planned_steps, run_steps, running_steps
from evidence.rules.installs import Mismatch
from evidence.rules.unfit_runs import named_by_skips


@dataclass
class Execution:
    """The facts that all parts of a run gave."""

    steps: list[StepFacts] = field(default_factory=list)
    products: Products = field(default_factory=Products)
    runtimes: dict[str, Probed] = field(default_factory=dict)
    """The runtime of each part, by the part's name."""
    version: Probed | None = None
    """What the version probe gave. None where no probe was run."""
    actual_seed: str = ""
    sandbox: str = "none"
    network: str = "host"
    outdated: list[Mismatch] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)
    """The variables that the user has, the steps did not get, and a test's skip names."""
    altered: list[str] = field(default_factory=list)
    """The inputs that a step changed."""
    leaks: list[str] = field(default_factory=list)
    """Each way in which the steps ran other code than the commit's."""
    errors: list[str] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


def execute(run: RunContext, product_writer: BundleWriter | None) -> Execution:
    """Run each part's steps and probes, and keep its files. Products go to `product_writer`."""
    plan, execution, seeds = run.plan, Execution(), []

    redactor = run.capture.redactor
    debug.redact_with(f"{plan.reference} {plan.mode_name}", lambda text: redactor.text(text)[0])
    with ExitStack() as stack:
        contexts = [open_context(run, name, stack) for name in plan.parts]
        specs = [context.scenario.sandbox if context.sandbox else None for context in contexts]
        execution.sandbox = "bubblewrap" if all(specs) else "none"
        execution.network = "none" if all(spec and not spec.network for spec in specs) else "host"
        execution.products = Products(contexts, product_writer)
        for context in contexts:
            with debug.timed(f"the steps of {context.name}"):
                steps = run_steps(context, execution.products)
            execution.steps += steps
            execution.withheld += _withheld_from_skips(context, steps)
            execution.warnings += [warning for facts in steps for warning in facts.warnings]
            seeds.append(seeds_shown(context, steps))
            if plan.options.fixture_log:
                continue
            execution.warnings += attach(context)
            execution.errors += execution.products.keep(context)
            execution.runtimes[context.name] = runtime_of(context, steps)
        command = plan.parsed.config.project.version
        if command and not plan.options.fixture_log and not run.interrupt.name:
            run.inputs.end_of_steps()
            execution.version = probe(context, "version", command, with_stderr=False)
    execution.actual_seed = actual_seed(plan.seed, seeds)
    return execution


def _withheld_from_skips(context: ScenarioContext, steps: list[StepFacts]) -> Iterator[str]:
    secrets = context.run.plan.all_secret_names
    for facts in steps:
        if facts.step.role == "test" and (launch := next(iter(facts.launches.values()), None)):
            lacking = withheld(launch.env, context.scenario.unset_env, secrets)
            in_log = context.run.capture.named_by_skips.get(facts.name, set()).intersection(lacking)
            yield from sorted(in_log.union(named_by_skips(facts.tally.cases, lacking)))


def open_context(run: RunContext, name: str, stack: ExitStack) -> ScenarioContext:
    """Give one part its ports and its sandbox, which last until `stack` is closed.

    Open every part before any runs: then none runs unless all can, and no step shapes a sandbox.
    """
    scenario = run.plan.parts[name]
    named = {port: stack.enter_context(reserved_port()) for port in scenario.ports}
    context = ScenarioContext(run, name, scenario, stack.enter_context(reserved_port()), named)
    if scenario.sandbox and not run.plan.options.fixture_log:
        from evidence.recorder.sandbox.scenario import sandbox_for

        context.sandbox = stack.enter_context(sandbox_for(context, scenario.sandbox))
    return context


class PausedRun(NamedTuple):
    """A run that has come up to one step, and waits there."""

    context: ScenarioContext
    step: Step
    stopped_at: str | None
    """An earlier step that did not pass, so that `step` would not have run."""


@contextmanager
def steps_before(run: RunContext, step_name: str) -> Iterator[PausedRun]:
    """Run a plan up to one step, and keep that scenario's background steps up."""
    plan = run.plan
    with ExitStack() as stack:
        for context in [open_context(run, name, stack) for name in plan.parts]:
            steps = planned_steps(context)
            for number, facts in enumerate(steps):
                if facts.name == step_name:
                    stopped_at = stack.enter_context(running_steps(context, steps[:number], Products()))
                    yield PausedRun(context, facts.step, stopped_at)
                    return
            run_steps(context, Products())
