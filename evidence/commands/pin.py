"""`evidence pin` and `unpin`: choose, on purpose, the bundle that stands for a capability."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evidence.bundle.check import BundleCheck
from evidence.bundle.open import inspected
from evidence.model.bundles import Record
from evidence.model.config import DETERMINISTIC, Capability
from evidence.model.errors import Refusal, UsageError, explaining_io_errors
from evidence.model.findings import Finding, finding, join_truncated, with_path
from evidence.model.manifest import NO_CAPABILITIES, BatchManifest, RunManifest
from evidence.model.outcome import Outcome, Summary, summary_fields
from evidence.project import AnyPath, Project, locate
from evidence.rules.capability import hard_failures, pin_warnings, recording_command, waivable_failures
from evidence.rules.changes import MetricMove, metric_moves
from evidence.verify.freshness import source_findings, staleness


@dataclass(frozen=True, kw_only=True)
class PinResult(Summary, Outcome):
    """A new pin. `path` is its copy in the baselines folder."""

    capability: str
    git_add: str
    """The command that stages the pin whole."""
    metrics: tuple[MetricMove, ...]
    """Against the previous pin."""


@explaining_io_errors()
def pin(
    capability: str, path: AnyPath | None = None, *, project: AnyPath = ".", allow_failure: bool = False
) -> PinResult:
    """Make a run or batch the capability's baseline. Raises Refusal, with every reason, if it may not be.

    Without `path` there must be exactly one fresh VERIFIED candidate.
    """
    found = Project.find(project)
    config = found.parsed.config
    wanted = found.parsed.capability(capability)
    if wanted.scenario is None:
        hint = f"Give [capabilities.{capability}] a `scenario`."
        raise UsageError.of("bad_config", f"capability `{capability}` has no scenario", hint=hint)
    found.repository  # noqa: B018 - outside a repository, that is the first thing to say
    source = _only_candidate(found, capability, wanted) if path is None else locate(found, path)
    baselines = found.baselines
    with inspected(source) as bundle:
        record = bundle.require_valid()
        refusals = hard_failures(wanted, record, config.project.default_profile)
        refusals += source_findings(found, record.manifest)
        missed = waivable_failures(wanted, record)
        if refusals or (missed and not allow_failure):
            raise Refusal(with_path(refusals + ([] if allow_failure else missed), source))
        previous = _previous_pin(found, capability)
        warnings = [*missed, *staleness(found, record.manifest), *pin_warnings(record)]
        warnings += [*_other_failures(found, record), *_lost_tests(previous, bundle)]
        target = baselines.pin(capability, bundle, found.root / config.paths.matrix)
    return PinResult(
        **summary_fields(record.manifest, target),
        ok=True,
        warnings=tuple(warnings),
        capability=capability,
        git_add=f"git add -f -- {shlex.quote(os.path.relpath(baselines.root))}",
        metrics=metric_moves(previous.record if previous else None, record),
    )


def _only_candidate(project: Project, name: str, capability: Capability) -> Path:
    assert capability.scenario
    parsed = project.config_at(project.head)
    profile = parsed.config.project.default_profile
    fresh = (
        capability.scenario,
        project.inputs_of(parsed, capability.scenario, project.head).sha256,
        parsed.scenario_sha256(capability.scenario, profile, DETERMINISTIC),
        (profile, DETERMINISTIC, NO_CAPABILITIES),
    )
    candidates = {
        path: facts
        for path, facts in project.artifacts.manifests()
        if facts.verified
        and _stands_alone(facts, capability)
        and (
            facts.scenario,
            facts.inputs_sha256,
            facts.scenario_sha256,
            (facts.profile, facts.mode, facts.operator_capabilities),
        )
        == fresh
    }
    if len(candidates) == 1:
        return next(iter(candidates))
    if not candidates:
        message = f"there is no fresh VERIFIED run of `{capability.scenario}` to pin"
        hint = f"Record one from a clean commit: `{recording_command(name, capability)}`."
        raise UsageError.of("choice_needed", message, hint=hint)
    raise UsageError(
        [
            finding(
                "choice_needed",
                f"one of {len(candidates)} candidates: {facts.kind} {facts.run_id}, {facts.result}, "
                f"{facts.passed} of {facts.total} passed"
                + (f", seed {s}" if (s := facts.requested_seed) else ""),
                hint=f"evidence pin {name} {facts.run_id}",
            )
            for facts in candidates.values()
        ]
    )


def _stands_alone(facts: RunManifest | BatchManifest, capability: Capability) -> bool:
    """A shard is never a candidate, and a batch's runs are represented by the batch."""
    if isinstance(facts, BatchManifest):
        return not facts.shard
    return not facts.slot and not capability.needs_batch


def _previous_pin(project: Project, capability: str) -> BundleCheck | None:
    row = project.baselines.index(allow_conflict=True).pins.get(capability)
    previous = project.baselines.inspect(row) if row else None
    return previous if previous and not previous.findings else None


def _other_failures(project: Project, record: Record) -> Iterator[Finding]:
    ours = record.manifest
    own_ids = {run.manifest.run_id for run in record.runs}
    seeds = {run.manifest.requested_seed for run in record.runs}
    others = [
        f"{facts.run_id} ({facts.result})"
        for _, facts in project.artifacts.manifests()
        if (facts.kind, facts.source_snapshot) == ("run", "git_archive")
        and (facts.scenario, facts.inputs_sha256) == (ours.scenario, ours.inputs_sha256)
        and facts.scenario_sha256 == ours.scenario_sha256
        and facts.requested_seed in seeds
        and facts.result != "PASS"
        and facts.run_id not in own_ids
    ]
    if others:
        yield finding(
            "other_run_failed", f"the same inputs and seed did not pass in {join_truncated(others)}"
        )


def _lost_tests(previous: BundleCheck | None, bundle: BundleCheck) -> Iterator[Finding]:
    if previous is None:
        return
    kept = {case.name for case in bundle.tests()}
    if lost := dict.fromkeys(case.name for case in previous.tests() if case.name not in kept):
        yield finding(
            "tests_removed",
            f"the previous pin had {len(lost)} tests that this one lacks: {join_truncated(lost)}",
        )


def unpin(capability: str, *, project: AnyPath = ".") -> Outcome:
    """Drop the index row. The pinned bundle stays."""
    found = Project.find(project)
    if not found.baselines.unpin(capability):
        found.parsed.capability(capability)
        raise Refusal.of("not_pinned", f"`{capability}` has no pin", hint="There is nothing to undo.")
    return Outcome(ok=True)
