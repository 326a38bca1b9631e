"""`evidence run`: record one run."""

from collections.abc import Callable
from pathlib import Path

from evidence.bundle.named_tests import pinnable_as
from evidence.model.errors import explaining_io_errors
from evidence.model.findings import finding
from evidence.model.outcome import FailingTest, Outcome, Summary, summary_fields
from evidence.model.startup import dataclass
from evidence.recorder.interrupts import catching_interrupts
from evidence.recorder.plan import RunOptions, make_plan
from evidence.recorder.recorder import Recorder
from evidence.recorder.summaries import (
    StepSummary,
    failing_tests,
    step_summaries,
    why_not_passing,
)
from evidence.rules.batches import reasons_of
from evidence.store.project import AnyPath, Project

_FAILURES_SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class RunResult(Summary, Outcome):
    """A recorded run. `findings` has each cause of a FAIL, an ERROR or UNVERIFIED, even when `ok`."""

    steps: tuple[StepSummary, ...]
    failing_tests: tuple[FailingTest, ...]
    """The first few; tests.tsv has them all."""
    pinnable: tuple[str, ...]
    """The capabilities whose demands it meets."""
    products_dir: str
    workdir: str
    """The folder that holds the snapshot. It is empty unless that was kept."""
    interrupted: str


@explaining_io_errors()
def record(
    scenario: str,
    *,
    project: AnyPath = ".",
    seed: int | str | None = None,
    profile: str | None = None,
    operator_capabilities: str | None = None,
    mode: str | None = None,
    with_secrets: bool = False,
    timeout: float | None = None,
    startup_timeout: float | None = None,
    fixture_log: AnyPath | None = None,
    require_verified: bool = False,
    keep_workdir: bool = False,
    output: Callable[[bytes], object] | None = None,
) -> RunResult:
    """Run a scenario from a snapshot and seal what happened, whatever that was.

    `project` is any folder at or below that of evidence.toml. `output` gets the scenario's redacted output as
    it comes, on another thread. SIGINT and SIGTERM end the run and set `interrupted`. Returns the sealed run,
    even one that failed or is UNVERIFIED: `ok` means PASS, and with `require_verified` VERIFIED too. Raises
    UsageError for a wrong call or configuration, before anything runs, and another EvidenceError if git or
    the disk fails.
    """
    options = RunOptions(
        profile=profile,
        operator_capabilities=operator_capabilities,
        mode=mode,
        with_secrets=with_secrets,
        timeout=timeout,
        startup_timeout=startup_timeout,
        fixture_log=Path(fixture_log) if fixture_log else None,
        keep_workdir=keep_workdir,
    )
    found = Project.find(project)
    plan = make_plan(found.parsed, scenario, seed, options)
    with found, catching_interrupts() as interrupt:
        recorded = Recorder(found, plan, interrupt).record(plan, output)
    [run] = recorded.bundle.require_valid().runs
    manifest = run.manifest
    missing = {}
    if manifest.result != "PASS":
        from evidence.recorder.hints import missing_things

        missing = missing_things(found, recorded.bundle)
    findings = why_not_passing(run, missing) + reasons_of(run)
    if refused := require_verified and not manifest.verified:
        findings.append(finding("unverified", "the run is UNVERIFIED, and --require-verified was given"))
    return RunResult(
        **summary_fields(manifest, recorded.path),
        ok=manifest.result == "PASS" and not refused,
        findings=tuple(findings),
        warnings=tuple(recorded.warnings),
        steps=step_summaries(run),
        failing_tests=failing_tests(recorded.bundle, _FAILURES_SHOWN),
        pinnable=pinnable_as(found.parsed.config, recorded.bundle),
        products_dir=str(found.artifacts.products / manifest.run_id) if run.products else "",
        workdir=str(recorded.workdir) if recorded.workdir.exists() else "",
        interrupted=manifest.interrupted,
    )
