"""`evidence reproduce`: record a bundle's commit again, and see whether each test comes out the same."""

from dataclasses import replace

from evidence.bundle.open import inspected
from evidence.commands.diff import DiffResult, compare
from evidence.model.bundles import Batch
from evidence.model.errors import Refusal, UsageError
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.manifest import RunManifest
from evidence.model.outcome import Outcome, Summary, summary_fields
from evidence.model.startup import dataclass
from evidence.recorder.interrupts import catching_interrupts
from evidence.recorder.output.capture import Sink
from evidence.recorder.plan import Plan, RunOptions, make_plan
from evidence.recorder.recorder import Recorder
from evidence.rules.freshness import source_failures
from evidence.rules.reproduction import judge_reproduction, why_not_reproducible
from evidence.store.project import AnyPath, Project, locate
from evidence.verify.freshness import source_facts


@dataclass(frozen=True, kw_only=True)
class ReproduceResult(Summary, Outcome):
    """The new run. `ok` means that it came out as the old one did, be that PASS or FAIL."""

    comparison: DiffResult
    interrupted: str


def _obstacles(project: Project, manifest: RunManifest) -> list[Finding]:
    if cause := why_not_reproducible(manifest):
        return [finding("not_reproducible", cause)]
    if not project.holds(manifest.commit_sha):
        message = f"its commit {manifest.commit_sha} is not in this clone"
        return [
            finding("not_reproducible", message, hint="Fetch that commit; a shallow clone needs --unshallow.")
        ]
    return source_failures(manifest, source_facts(project, manifest))


def plan_again(project: Project, manifest: RunManifest, options: RunOptions) -> Plan:
    """Plan a run again, from its commit's evidence.toml. Raises a Refusal if it cannot be repeated."""
    if obstacles := _obstacles(project, manifest):
        raise Refusal(obstacles)
    options = replace(
        options,
        profile=manifest.profile,
        mode=manifest.mode,
        operator_capabilities=manifest.operator_capabilities,
    )
    return make_plan(
        project.config_at(manifest.commit_sha), manifest.scenario, manifest.requested_seed or None, options
    )


def reproduce(
    path: AnyPath, options: RunOptions, *, project: AnyPath = ".", output: Sink | None = None
) -> ReproduceResult:
    """Record a run again, and compare the two. Raises a Refusal if it is damaged or cannot be repeated.

    The bundle chooses only names and a seed. Every command comes from its commit's evidence.toml.
    """
    found = Project.find(project)
    with inspected(locate(found, path)) as original:
        record = original.require_valid()
        if isinstance(record, Batch):
            hint = f"Name one of its runs: {join_truncated(row.run_id for row in record.slots)}."
            raise UsageError.of("bad_usage", "a batch is reproduced one run at a time", path, hint)
        manifest = record.manifest
        plan = plan_again(found, manifest, options)
        with catching_interrupts() as interrupt:
            recorded = Recorder(found, plan, interrupt, reproduces=manifest).record(plan, output)
        comparison = compare(found, original, recorded.bundle)
    again = recorded.bundle.require_valid()
    findings, warnings = judge_reproduction(record, again.runs[0], comparison.tests, comparison.steps)
    return ReproduceResult(
        **summary_fields(again.manifest, recorded.path),
        ok=not findings,
        findings=tuple(findings),
        warnings=(*warnings, *recorded.warnings),
        comparison=comparison,
        interrupted=again.manifest.interrupted,
    )
