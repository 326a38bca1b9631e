"""Step 2 of `check`: find a run that may be reused for each capability, or record one."""

import threading
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from evidence.commands.check.jobs import Backend, Prepared, Scheduler, ThisMachine, jobs_for
from evidence.commands.check.needs import Need, Planner
from evidence.commands.check.scope import Scope
from evidence.model.check import Action, Event, Progress
from evidence.model.codes import ERRORS
from evidence.model.errors import UsageError
from evidence.model.startup import dataclass
from evidence.recorder.environment import withheld_from
from evidence.recorder.interrupts import Interrupt
from evidence.rules.counterparts import measured_scenarios
from evidence.rules.unfit_runs import named_by_skips
from evidence.verify.reuse import Choice
from evidence.verify.sources import Sources

if TYPE_CHECKING:
    from evidence.recorder.cluster.client import Cluster

_JOBS_ON_A_CLUSTER = 64
"""How many are submitted at a time. Dask decides how many runs go at once."""


@dataclass
class Row:
    """What is known of one capability so far."""

    need: Need | None
    """The evidence that the capability needs. None if it cannot run."""
    choice: Choice
    action: Action = "none"
    obstacle: UsageError | None = None
    """Why it cannot run."""

    @classmethod
    def stopped_by(cls, obstacle: UsageError) -> "Row":
        return cls(None, Choice(f"it cannot run: {obstacle.findings[0].message}"), obstacle=obstacle)


class Gatherer:
    """Finds or records the evidence of one check."""

    def __init__(
        self, scope: Scope, interrupt: Interrupt, progress: Progress | None, cluster: "Cluster | None"
    ) -> None:
        self._scope, self._options = scope, scope.options
        backend = _backend(scope, cluster)
        self.planner = Planner(
            scope.project,
            backend.environment if scope.options.run else None,
            scope.options.reuse,
            scope.options.pin,
        )
        at_a_time = _JOBS_ON_A_CLUSTER if cluster else scope.options.jobs
        self.scheduler = Scheduler(backend, interrupt, at_a_time, progress)
        self.sources = Sources(scope.project, scope.parsed.config, scope.base)
        self.chooser = self.sources.chooser()

    def plan(self) -> dict[str, Row]:
        """Work out what each capability needs. One that cannot run blocks only itself."""
        scope, rows = self._scope, {}
        for name in scope.selected:
            try:
                rows[name] = Row(self.planner.need(scope.parsed, scope.project.head, name), Choice(""))
            except UsageError as error:
                rows[name] = Row.stopped_by(error)
        self._require_something_to_judge(rows)
        return rows

    def find_or_record(self, rows: dict[str, Row]) -> None:
        """Give each row its evidence and its action."""
        if stored := self.chooser.stored:  # In one transfer.
            stored.fetch_for(row.need.key for row in rows.values() if row.need and not row.need.must_run)
        for row in rows.values():
            if row.need:
                row.choice = self._choose(row.need)
        prepared = self._prepare(rows)
        running = {name for each in prepared for name in each.job.reasons}
        for name, row in rows.items():
            row.action = "reused" if row.choice.is_reusable else "none"
            if name not in running:
                self.scheduler.report(Event(name, row.action, row.choice.why))
        for name, (bundle, warnings) in self.scheduler.record_all(prepared).items():
            row = rows[name]
            assert row.need
            self.chooser.just_recorded += bundle.runs
            evidence = self.chooser.evidence(row.need, bundle)
            row.action = "recorded"
            row.choice = Choice(row.choice.why, bundle, evidence, warnings=[*row.choice.warnings, *warnings])

    def _choose(self, need: Need) -> Choice:
        if need.must_run:
            return Choice(need.must_run)
        choice = self.chooser.choose(need)
        bundle = choice.bundle if need.environment and choice.is_reusable else None
        if bundle and bundle.require_valid().manifest.skipped:
            for name in named_by_skips(bundle.tests(), withheld_from(need.plan)):
                return Choice(
                    f"a test skipped for want of {name}, which is set now", warnings=choice.warnings
                )
        if self._options.run and not need.environment and not choice.is_reusable:
            choice.why = f"it runs on another platform, and {choice.why}"
        return choice

    def _prepare(self, rows: dict[str, Row]) -> list[Prepared]:
        """Make ready the jobs of the rows that reuse nothing."""
        runnable = [(row.need, row.choice) for row in rows.values() if row.need and row.need.environment]
        # One run answers for all who share it: an older pass must not stand beside a newer failure.
        asked = {need.key: need.name for need, choice in reversed(runnable) if not choice.is_reusable}
        wanted = [
            (need, f"it shares a run with `{asked[need.key]}`" if choice.is_reusable else choice.why)
            for need, choice in runnable
            if need.key in asked
        ]
        for need, why in wanted:
            rows[need.name].choice = Choice(why, warnings=rows[need.name].choice.warnings)
        prepared, obstacles = self.scheduler.prepare(jobs_for(wanted))
        rows |= {name: Row.stopped_by(error) for name, error in obstacles.items()}
        self._require_something_to_judge(rows)
        return prepared

    def _require_something_to_judge(self, rows: Mapping[str, Row]) -> None:
        """Raise the first error if a wrong call or configuration stops every capability."""
        errors = [row.obstacle for name, row in rows.items() if not self._scope.selected[name].waiver]
        if errors and all(error and error.findings[0].code in ERRORS for error in errors):
            raise next(filter(None, errors))


def _backend(scope: Scope, cluster: "Cluster | None") -> Backend:
    here = ThisMachine(scope.project, has_base=bool(scope.base))
    if cluster is None:
        return here
    from evidence.commands.check.on_cluster import OnCluster

    base = scope.base and scope.base.parsed
    kept_here: Collection[str] = measured_scenarios(base, scope.parsed, scope.selected) if base else ()
    return OnCluster(cluster, here, set(kept_here), threading.Semaphore(scope.options.jobs))
