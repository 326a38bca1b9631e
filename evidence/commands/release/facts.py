"""Gathers what a release is decided from: the gate's facts, known failures, and a base to compare with."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from evidence.bundle.check import BundleCheck
from evidence.bundle.files import read_document
from evidence.commands.check.base import Base
from evidence.commands.check.candidates import Candidate, Query, manifest_of
from evidence.commands.check.checker import Checker, CheckOptions
from evidence.commands.check.needs import Need, Planner
from evidence.commands.check.reuse import Chooser
from evidence.commands.check.sources import choosers
from evidence.model.bundles import Record
from evidence.model.config import Capability
from evidence.model.digests import sha256
from evidence.model.errors import Refusal, UsageError
from evidence.model.findings import Finding, finding
from evidence.model.layout import LOCK
from evidence.project import AnyPath, Project
from evidence.recorder.environment import ci_job_url
from evidence.recorder.interrupts import catching_interrupts
from evidence.recorder.machine import machine_id
from evidence.rules.gate_facts import GateFacts
from evidence.rules.metrics import compared_values
from evidence.rules.other_runs import KnownFailure, is_failure_of, newest_run_id
from evidence.rules.release_document import BaseFacts, Remark
from evidence.signing.options import AnyTrust
from evidence.store.artifacts import Artifacts
from evidence.store.baselines import Baselines
from evidence.verify.facts import known_failure
from evidence.verify.gate import gate_facts

FAILURES_CARRIED = 20
"""For each pin, so many of its newest known failures come with their bundles. The facts name them all."""


class _Failures(NamedTuple):
    known: tuple[KnownFailure, ...]
    bundles: dict[str, BundleCheck]
    damaged: list[str]
    """Newer runs that cannot be read, and so may have been failures."""


@dataclass
class Gathered:
    """`facts.evidence` may hold damaged pins. `pins` has only the sound ones, by capability."""

    facts: GateFacts
    pins: dict[str, BundleCheck] = field(default_factory=dict)
    recorded_here: set[str] = field(default_factory=set)
    failures: dict[str, BundleCheck] = field(default_factory=dict)
    """By run id."""
    base: BaseFacts | None = None
    warnings: list[Finding] = field(default_factory=list)

    def amend(self, name: str, **checkout: object) -> None:
        evidence = self.facts.evidence[name]
        assert evidence.checkout
        amended = replace(evidence, checkout=replace(evidence.checkout, **checkout))  # type: ignore[arg-type]
        self.facts = replace(self.facts, evidence={**self.facts.evidence, name: amended})


def gather(project: Project, trust: AnyTrust, products: Sequence[AnyPath]) -> Gathered:
    """Gather HEAD's pins and every known failure of their inputs: local, pinned or in the shared store."""
    facts = gate_facts(project, trust=trust, products=products)
    config = facts.config
    baselines = Baselines(project.root, config.paths.baselines)
    artifacts = Artifacts(project.root / config.paths.artifacts)
    gathered, evidence = Gathered(facts), dict(facts.evidence)
    for name in (name for name, each in facts.evidence.items() if each.record and not each.damage):
        bundle = gathered.pins[name] = baselines.inspect(baselines.index().row(name))
        if _was_recorded_here(bundle.require_valid(), project.head, artifacts):
            gathered.recorded_here.add(name)
            evidence[name] = replace(evidence[name], trust=replace(evidence[name].trust, required=False))
    gathered.facts = replace(facts, evidence=evidence, now=facts.now.replace(microsecond=0))

    chooser = choosers(project, config, config, "", trust=trust, any_age=True).head
    if chooser.stored:
        chooser.stored.fetch_for(_needs(Planner(project, environment_of=None), gathered.pins))
        gathered.warnings += chooser.stored.warnings
    for name, bundle in gathered.pins.items():
        failures = _known_failures(chooser, config.capabilities[name], bundle.require_valid())
        gathered.amend(name, failures=failures.known, uncommitted=None)
        gathered.failures |= failures.bundles
        gathered.warnings += [
            finding("other_run_failed", f"{name}: a newer run is damaged, and may have failed", path)
            for path in failures.damaged
        ]
    return gathered


def _was_recorded_here(record: Record, commit: str, artifacts: Artifacts) -> bool:
    """Tell whether a pin is a local run of this very commit, from this CI run or else from this machine."""
    local = artifacts.find(record.manifest.run_id)
    if record.manifest.commit_sha != commit or local is None:
        return False
    with suppress(Refusal):
        job, runs = _ci_run(ci_job_url(os.environ)), [run.manifest for run in record.runs]
        is_ours = all(
            _ci_run(run.ci_job_url) == job and (job or run.machine_id == machine_id()) for run in runs
        )
        return is_ours and sha256(read_document(local / LOCK)) == record.lock_sha256
    return False


def _ci_run(url: str) -> str:
    """Running a workflow's failed jobs again makes a new attempt, which keeps the other jobs' artifacts."""
    return url.partition("/attempts/")[0]


def _needs(planner: Planner, names: Mapping[str, object]) -> list[Need]:
    project, needs = planner.project, []
    parsed = project.config_at(project.head)
    for name in (name for name in names if parsed.capability(name).scenario):
        with suppress(UsageError):  # The gate reports a pin whose scenario cannot run.
            needs.append(planner.need(parsed, project.head, name, parsed.capability(name)))
    return needs


def _inspected(copies: Sequence[Candidate]) -> Iterator[BundleCheck]:
    return (copy.source.inspect(copy.path) for copy in copies)


def _known_failures(chooser: Chooser, capability: Capability, record: Record) -> _Failures:
    query = Query(record.manifest.scenario, record.manifest.inputs_sha256, skip_passing=True)
    known: list[KnownFailure] = []
    bundles: dict[str, BundleCheck] = {}
    damaged: list[str] = []
    for copies in chooser.candidates.newest_first(query):
        if (other := manifest_of(copies)) is None:
            damaged += [str(copies[0].path)] if copies[0].path.name > newest_run_id(record) else []
            continue
        if not is_failure_of(record, other):
            continue
        sound = (each for each in _inspected(copies) if not each.findings)
        if len(known) < FAILURES_CARRIED and (bundle := next(sound, None)):
            bundles[other.run_id] = bundle
        known.append(known_failure(capability, other, _inspected(copies)))
    return _Failures(tuple(known), bundles, damaged)


def compare_with_base(
    project: Project, gathered: Gathered, proven: Sequence[str], reference: str, *, allow_weaker: bool
) -> str:
    """Add what `check --base` would find, with the pins as HEAD's evidence. It may record the base's.

    Returns the name of the signal that ended it early, or else "".
    """
    parsed = project.config_at(project.head)
    required = parsed.select(name for name, each in parsed.config.capabilities.items() if each.required)
    options = CheckOptions(
        base=reference, allow_weaker=False, pin=False, reuse=True, run=True, allow_unverified=False, jobs=1
    )
    with catching_interrupts() as interrupt:
        checker = Checker(project, parsed, required, options, False, interrupt, None)
        findings, warnings = checker.general
        if base := checker.base:
            weakened, changed = base.policy()
            findings += weakened
            warnings += changed
            _measure(base, gathered, proven)
            compared = base.compare_tests({name: gathered.pins[name] for name in proven}, list(required))
            for name, judged in compared.items():
                findings += [replace(each, message=f"{name}: {each.message}") for each in judged.findings]
                warnings += [replace(each, message=f"{name}: {each.message}") for each in judged.warnings]
    gathered.base = BaseFacts(
        commit_sha=checker.base_sha,
        allow_weaker=allow_weaker,
        findings=_remarks(findings, project),
        warnings=_remarks(warnings, project),
    )
    return interrupt.name


def _measure(base: Base, gathered: Gathered, proven: Sequence[str]) -> None:
    capabilities = gathered.facts.config.capabilities
    relative = {name: None for name in proven if any(each.is_relative for each in capabilities[name].checks)}
    for need in base.measure(_needs(base.planner, relative), is_dirty=False):
        runs = gathered.pins[need.name].require_valid().runs
        if need.is_own_base:
            gathered.amend(need.name, base_metrics=compared_values(need.capability, runs))
        else:  # Values from two machines say nothing of the change, so the base is then unusable.
            is_comparable = all(run.manifest.machine_id == need.machine_id for run in runs)
            gathered.amend(need.name, base_metrics=dict(need.base_metrics or {}) if is_comparable else {})


def _remarks(findings: Sequence[Finding], project: Project) -> tuple[Remark, ...]:
    """The file is passed on, so it names no place on this machine."""
    texts = ((each.code, each.message.replace(f"{project.root}{os.sep}", "")) for each in findings)
    return tuple(Remark(code=code, message=text.encode(errors="replace").decode()) for code, text in texts)
