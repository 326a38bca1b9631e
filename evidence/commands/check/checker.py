"""The course of one check: plan, reuse, record, judge, compare and pin."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from evidence.bundle.check import BundleCheck
from evidence.commands.check.base import Base
from evidence.commands.check.jobs import Backend, Scheduler, ThisMachine, jobs_for
from evidence.commands.check.needs import Need, Planner
from evidence.commands.check.result import CapabilityCheck, CheckResult, Event, Progress
from evidence.commands.check.reuse import Choice
from evidence.commands.check.rows import OF_A_DIRTY_TREE, Row, row_of
from evidence.commands.check.sources import choosers
from evidence.git.merge_base import merge_base
from evidence.model.config import Capability, Config
from evidence.model.errors import UsageError
from evidence.model.findings import Finding, Judgement, finding
from evidence.model.layout import CONFIG_FILE
from evidence.model.parsed_config import ParsedConfig
from evidence.project import Project
from evidence.recorder.interrupts import Interrupt
from evidence.rules.gate import decide
from evidence.rules.gate_facts import GateFacts

if TYPE_CHECKING:
    from evidence.cluster.client import Cluster

_JOBS_ON_A_CLUSTER = 64
"""How many are submitted at a time. Dask decides how many runs go at once."""

AGAINST_THE_BASE = frozenset({"tests_removed", "policy_weakened", "base_unusable"})


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    """The options of `check`, with their defaults applied."""

    base: str | None
    allow_weaker: bool
    pin: bool
    reuse: bool
    run: bool
    allow_unverified: bool
    jobs: int


@dataclass
class Checker:
    """Carries out one check. `result` may be called once."""

    project: Project
    parsed: ParsedConfig
    selected: Mapping[str, Capability]
    options: CheckOptions
    is_dirty: bool
    interrupt: Interrupt
    progress: Progress | None
    cluster: "Cluster | None" = None
    general: Judgement = field(default_factory=lambda: Judgement([], []))

    def __post_init__(self) -> None:
        project, options = self.project, self.options
        measured: set[str] = set()
        backend = self._backend(measured)
        self.planner = Planner(project, backend.environment if options.run else None)
        at_a_time = _JOBS_ON_A_CLUSTER if self.cluster else options.jobs
        self.scheduler = Scheduler(backend, self.interrupt, at_a_time, self.progress or (lambda _: None))
        reference, ours = options.base, self.parsed.config
        self.base_sha = "" if reference is None else merge_base(project.repository, reference, project.head)
        theirs = self._base_configuration()
        trusted = theirs.config if theirs else Config.model_construct() if self.base_sha else ours
        self.chooser, of_base = choosers(project, ours, trusted, self.base_sha)
        self.base = theirs and Base(
            project=project,
            commit=self.base_sha,
            parsed=theirs,
            head=self.parsed,
            named=[name for name, capability in self.selected.items() if not capability.required],
            planner=self.planner,
            chooser=of_base,
            scheduler=self.scheduler,
            reuse=options.reuse,
        )
        measured.update(self._measured_scenarios(self.base) if self.base else ())

    def _backend(self, kept_here: set[str]) -> Backend:
        here = ThisMachine(self.project)
        if self.cluster is None:
            return here
        from evidence.commands.check.on_cluster import OnCluster

        return OnCluster(self.cluster, here, kept_here, threading.Semaphore(self.options.jobs))

    def _measured_scenarios(self, base: Base) -> Iterator[str]:
        """Name the scenarios, of HEAD and of the base, whose metrics are compared with each other."""
        for name, ours in self.selected.items():
            if any(check.is_relative for check in ours.checks) and (theirs := base.counterpart(name)):
                yield from filter(None, (ours.scenario, base.parsed.capability(theirs).scenario))

    def _base_configuration(self) -> ParsedConfig | None:
        repository = self.project.repository
        if not self.base_sha or repository.prefix + CONFIG_FILE not in repository.entries(self.base_sha):
            return None
        try:
            return self.project.config_at(self.base_sha)
        except UsageError as error:
            message = f"the base's {CONFIG_FILE} cannot be read: {error.findings[0].message}"
            self.general.findings.append(finding("base_unusable", message))
            return None

    def result(self) -> CheckResult:
        """Plan, reuse or record, judge, compare with the base and pin. Return the answer."""
        rows = {name: self._plan(name, capability) for name, capability in self.selected.items()}
        if self.base:
            weakened, changed = self.base.policy()
            self.general.findings.extend(weakened)
            self.general.warnings.extend(changed)
            needs = [row.need for row in rows.values() if row.need]
            for need in self.base.measure(needs, is_dirty=self.is_dirty):
                rows[need.name].need = need
        self._reuse_or_record(rows)
        judged = self._judge(rows)
        if self.base and not self.interrupt.name:
            judged = self._compare(self.base, rows, judged)
        if interrupted := self.interrupt.name:  # A later one comes too late to change the answer.
            hint = "Run `evidence check` again. It goes on from what finished."
            self.general.findings.append(finding("interrupted", f"{interrupted} ended the check", hint=hint))
        self.general.warnings.extend(self.chooser.stored.warnings if self.chooser.stored else ())
        general, git_add = self._tolerated(self.general), ""
        if self.options.pin and not general.findings and all(judged):
            judged, git_add = self._pin(judged)
        return CheckResult(
            ok=not general.findings and all(judged),
            findings=(*general.findings, *(_of(row, found) for row in judged for found in row.findings)),
            warnings=(*general.warnings, *(_of(row, found) for row in judged for found in row.warnings)),
            commit_sha=self.project.head,
            base_sha=self.base_sha,
            capabilities=tuple(judged),
            git_add=git_add,
            interrupted=interrupted,
        )

    def _plan(self, name: str, capability: Capability) -> Row:
        try:
            return Row(self.planner.need(self.parsed, self.project.head, name, capability), Choice(""))
        except UsageError as error:
            if capability.waiver is None:
                raise
            return Row(None, Choice(f"it cannot run: {error.findings[0].message}"))

    def _reuse_or_record(self, rows: Mapping[str, Row]) -> None:
        if (stored := self.chooser.stored) and self.options.reuse and not self.is_dirty:
            stored.fetch_for(row.need for row in rows.values() if row.need)  # In one transfer.
        for row in rows.values():
            if row.need:
                row.choice = self._choose(row.need)
        runnable = [(row.need, row.choice) for row in rows.values() if row.need and row.need.environment]
        # One run answers for all who share it: an older pass must not stand beside a newer failure.
        asked = {need.key: need.name for need, choice in reversed(runnable) if not choice.is_reusable}
        wanted = [
            (need, f"it shares a run with `{asked[need.key]}`" if choice.is_reusable else choice.why)
            for need, choice in runnable
            if need.key in asked
        ]
        prepared = [self.scheduler.prepare(job) for job in jobs_for(wanted)]
        for need, why in wanted:
            rows[need.name].choice = Choice(why, warnings=rows[need.name].choice.warnings)
        for name, row in rows.items():
            row.action = "reused" if row.choice.is_reusable else "none"
            if not (row.need and row.need.key in asked):
                self.scheduler.report(Event(name, row.action, row.choice.why))
        for name, (bundle, warnings) in self.scheduler.record_all(prepared).items():
            row = rows[name]
            assert row.need
            evidence = self.chooser.evidence(row.need, bundle)
            evidence = replace(evidence, trust=replace(evidence.trust, required=False))
            row.action = "recorded"
            row.choice = Choice(row.choice.why, bundle, evidence, warnings=[*row.choice.warnings, *warnings])

    def _choose(self, need: Need) -> Choice:
        if self.is_dirty:
            return Choice("the tree is dirty")
        if need.environment and not self.options.reuse:
            return Choice("--pin records afresh" if self.options.pin else "--no-reuse was given")
        if need.environment and not all(part.reuse for part in need.plan.parts.values()):
            return Choice("it has `reuse = false`")
        choice = self.chooser.choose(need)
        if self.options.run and not need.environment and not choice.is_reusable:
            choice.why = f"it runs on another platform, and {choice.why}"
        return choice

    def _judge(self, rows: Mapping[str, Row]) -> list[CapabilityCheck]:
        tolerated = {"base_unusable"} if self.options.allow_weaker else set()
        if self.options.allow_unverified:
            tolerated |= {"unverified", *(OF_A_DIRTY_TREE if self.is_dirty else ())}
        decision = decide(
            GateFacts(
                commit_sha=self.project.head,
                config=self.parsed.config,
                now=datetime.now(UTC),
                evidence={name: row.choice.evidence for name, row in rows.items() if row.choice.evidence},
                named=list(self.selected),
                tolerated=frozenset(tolerated),
            )
        )
        statuses = [status for status in decision.capabilities if status.gated]
        of_rows = sum(len(status.findings) for status in statuses)
        self.general.findings.extend(decision.findings[: len(decision.findings) - of_rows])
        return [
            row_of(status, rows[status.capability], self.chooser, is_dirty=self.is_dirty)
            for status in statuses
        ]

    def _compare(
        self, base: Base, rows: Mapping[str, Row], judged: list[CapabilityCheck]
    ) -> list[CapabilityCheck]:
        # What a failing run did not get to is not removed.
        whole: dict[str, BundleCheck] = {
            row.capability: bundle
            for row in judged
            if (bundle := rows[row.capability].choice.bundle) and row.summary
            if row.summary.result == "PASS" or (row.ok and not row.waived)
        }
        compared = base.compare_tests(whole, list(rows))
        result = []
        for row in judged:
            findings, warnings = self._tolerated(compared.get(row.capability, Judgement([], [])))
            row = replace(row, findings=(*row.findings, *findings), warnings=(*row.warnings, *warnings))
            result.append(replace(row, ok=not row.findings, base_path=base.path_for(row.capability)))
        return result

    def _tolerated(self, judgement: Judgement) -> Judgement:
        allowed = AGAINST_THE_BASE if self.options.allow_weaker else frozenset()
        return Judgement(
            [found for found in judgement.findings if found.code not in allowed],
            [*(found for found in judgement.findings if found.code in allowed), *judgement.warnings],
        )

    def _pin(self, judged: list[CapabilityCheck]) -> tuple[list[CapabilityCheck], str]:
        from evidence.commands.pin import pin_bundles

        sources = {row.capability: Path(row.path) for row in judged if not row.waived}
        pins = {each.capability: each for each in pin_bundles(self.project, sources)}
        rows = []
        for row in judged:
            if pinned := pins.get(row.capability):
                lost = [found for found in pinned.warnings if found.code == "tests_removed"]
                row = replace(row, pin_path=pinned.path, warnings=(*row.warnings, *lost))
            rows.append(row)
        return rows, next(iter(pins.values())).git_add


def _of(row: CapabilityCheck, found: Finding) -> Finding:
    return replace(found, message=f"{row.capability}: {found.message}")
