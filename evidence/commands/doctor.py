"""`evidence doctor`: find what would keep a run from being VERIFIED, in a snapshot where nothing runs."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from evidence.bundle.signing.files import read_key_file
from evidence.model.config import DETERMINISTIC
from evidence.model.errors import ToolError, UsageError
from evidence.model.findings import Finding, Judgement, finding, join_truncated, prefixed
from evidence.model.outcome import Outcome
from evidence.model.placeholders import names_in
from evidence.model.rows import EXIT_CODE
from evidence.model.scenario import Step
from evidence.model.startup import dataclass
from evidence.model.trees import strings
from evidence.recorder.context import ScenarioContext
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.plan import Plan, RunOptions, commands_of, make_plan
from evidence.recorder.process.short_commands import try_starting
from evidence.recorder.process.supervisor import SupervisorPool
from evidence.recorder.recorder import Recorder
from evidence.recorder.sandbox.bubblewrap import open_sandbox
from evidence.recorder.sandbox.policy import StepNeeds
from evidence.rules.installs import summary_of
from evidence.store.pinning import refuse_adoption
from evidence.store.project import AnyPath, Project
from evidence.verify.trust import load_policy


@dataclass(frozen=True, kw_only=True)
class DoctorResult(Outcome):
    """`findings` would make a run UNVERIFIED, or keep it from starting; `warnings` might."""

    scenarios: tuple[str, ...]
    sandbox: str = "none"
    """`bubblewrap` if a scenario has `sandbox`, and it started."""


def doctor(scenario: str | None = None, *, project: AnyPath = ".") -> DoctorResult:
    """Look for what would keep a scenario, or else any scenario, from being VERIFIED.

    Raises UsageError for a configuration that could not run at all.
    """
    with Project.find(project) as found:
        return _examine(found, scenario)


def _examine(found: Project, scenario: str | None) -> DoctorResult:
    config = found.parsed.config
    if config.trust.keys or config.trust.identities:
        policy = load_policy([], config.trust, lambda name: read_key_file(found.root / name))
        policy.verifier.load_root()
    names = [scenario] if scenario else [name for name, part in config.scenarios.items() if part.all_steps()]
    findings: list[Finding] = []
    warnings: list[Finding] = []
    for name in names:
        recorder = Recorder(found, _trial_plan(found, name), Interrupt(), allows_outdated=True)
        redact = recorder.redactor().text
        findings += [replace(f, message=redact(f.message)[0]) for f in _tree_reasons(recorder)]
        findings += _sandbox_reasons(recorder)
        certain, possible = _snapshot_reasons(recorder)
        if (installs := recorder.installs) and installs.mismatches:
            outdated = finding("install_outdated", summary_of(installs.mismatches))
            (possible if installs.steps_may_install else certain).append(outdated)
        findings += prefixed(name, [*certain, *_seed_reasons(found, recorder.plan)])
        warnings += prefixed(name, possible)
        if all(step.reader == EXIT_CODE for _, step in recorder.plan.steps()):
            warnings.append(finding("tests_not_counted", f"{name}: only an exit status is checked"))
        warnings += _unchecked_inputs(recorder.plan)
    with closing(SupervisorPool(Interrupt())) as supervisors:
        findings += try_starting(supervisors)
    sandboxed = any(part.sandbox for name in names for part in found.parsed.scenarios(name).values())
    started = sandboxed and all(reason.code != "sandbox_unavailable" for reason in findings)
    if not any(capability.required for capability in config.capabilities.values()):
        hint = "Add a [capabilities.ID] table with a `scenario`."
        warnings.append(
            finding("nothing_to_check", "no capability is required, so the gate cannot open", hint=hint)
        )
    try:
        refuse_adoption(found.baselines, found.root / config.paths.matrix)
    except UsageError as refusal:
        warnings += refusal.findings
    return DoctorResult(
        ok=not findings,
        findings=tuple(dict.fromkeys(findings)),
        warnings=tuple(warnings),
        scenarios=tuple(names),
        sandbox="bubblewrap" if started else "none",
    )


def _trial_plan(project: Project, name: str) -> Plan:
    """Plan a run that is only looked at: any seed will do, and no mode's secrets are needed."""
    parsed = project.parsed
    anywhere = {
        part: scenario.model_copy(update={"modes": None}) for part, scenario in parsed.scenarios(name).items()
    }
    config = parsed.config.model_copy(update={"scenarios": anywhere})
    return make_plan(replace(parsed, config=config), name, 0, RunOptions(mode=DETERMINISTIC))


def _unchecked_inputs(plan: Plan) -> Iterator[Finding]:
    for name, scenario in plan.parts.items():
        if scenario.inputs != [":/"] and not scenario.inputs_only:
            message = (
                f"{name}: its steps can read files outside its `inputs`, whose changes leave a pin fresh"
            )
            yield finding("inputs_unchecked", message)


def _tree_reasons(recorder: Recorder) -> Iterator[Finding]:
    if dirty := recorder.first_state.dirty:
        yield finding("dirty_at_start", f"uncommitted changes: {join_truncated(dirty, 20)}")
    if recorder.commit is None:
        yield finding("commit_unavailable", "the repository has no commit")
    if recorder.source_facts["config_state"] != "committed":
        yield finding("config_not_committed", "this evidence.toml is not in the commit")


def _sandbox_reasons(recorder: Recorder) -> Iterator[Finding]:
    """Start each part's sandbox, and a process in it."""
    for spec in filter(None, (part.sandbox for part in recorder.plan.parts.values())):
        needs = StepNeeds(writable=[], readable=[], environments=[os.environ], programs=[])
        with recorder.workdir() as workdir:
            try:
                with open_sandbox(spec, recorder.project, workdir, needs, recorder.interrupt) as sandbox:
                    yield from try_starting(sandbox.supervisors)
            except ToolError as error:
                yield from error.findings


def _snapshot_reasons(recorder: Recorder) -> Judgement:
    """Make the snapshot, and return what it shows: certain reasons as findings, possible ones as warnings."""
    with recorder.unsealed(None) as run:
        certain, possible = [finding("snapshot_mismatch", problem) for problem in run.snapshot.problems], []
        for name, scenario in run.plan.parts.items():
            certain += _missing_programs(ScenarioContext(run, name, scenario, port=0, ports={}))
            commands = [step.model_dump(include={"command", "console"}) for step in scenario.all_steps()]
            for hit in run.capture.redactor.texts(strings(commands))[1]:
                certain.append(finding("secret_redacted", f"rule `{hit.rule}` finds a secret in a command"))
        for leak, is_certain in run.isolation.foreseen().items():
            if is_certain:
                certain.append(finding("live_worktree_used", leak))
            else:
                possible.append(finding("live_worktree_used", f"unless the steps avoid it, {leak}"))
    return Judgement(certain, possible)


def _seed_reasons(project: Project, plan: Plan) -> Iterator[Finding]:
    capabilities = project.parsed.config.capabilities.values()
    is_seeded = any(c.seeds and c.scenario == plan.reference for c in capabilities) or any(
        part.seed or "seed" in names_in(*strings(part.model_dump())) for part in plan.parts.values()
    )
    if is_seeded and not any(part.seed and part.seed.pattern for part in plan.parts.values()):
        yield finding("seed_unconfirmed", "it takes a seed, and has no `seed.pattern` to read it back")


def _missing_programs(context: ScenarioContext) -> Iterator[Finding]:
    """Report each program of a step, of `runtime` or of the project's `version` that cannot be found."""

    def missing(command: str | list[str] | None, step: Step | None, code: str) -> Iterator[Finding]:
        if command:
            launch = context.launch(command, step.env if step else {})
            # A program named by a path may be one that an earlier step builds.
            if launch.executable is None and (step is steps[0] or os.sep not in launch.argv[0]):
                yield finding(code, f"`{launch.argv[0]}` is not on PATH or in the snapshot")

    steps = context.scenario.all_steps()
    for step in steps:
        for command in commands_of(step):
            yield from missing(command, step, "runtime_unverified")
    yield from missing(context.scenario.runtime, None, "runtime_unverified")
    yield from missing(context.run.plan.parsed.config.project.version, None, "metadata_missing")
