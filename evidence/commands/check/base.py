"""Reuses or records the runs of a change's base, and reads their tests and metrics."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from evidence.bundle.check import BundleCheck
from evidence.bundle.logs import log_tail
from evidence.commands.check.jobs import Scheduler, jobs_for
from evidence.commands.check.needs import Need, Planner
from evidence.commands.check.touched import ChangedFiles
from evidence.model.config import NEW_FINDINGS
from evidence.model.errors import UsageError
from evidence.model.layout import CONFIG_FILE
from evidence.model.parsed_config import ParsedConfig
from evidence.recorder.environment import machine_id
from evidence.rules.change_facts import ChangeFacts, without_examples
from evidence.rules.counterparts import (
    cells_at_base,
    counterparts,
    has_reader,
    has_relative_check,
    runner_calls,
)
from evidence.rules.metrics import base_values, bounds_any
from evidence.rules.named_tests import current_quarantine
from evidence.rules.removed_tests import Cases, across_environments, broken_step, tests_of
from evidence.rules.results import tests_counted
from evidence.rules.reuse import Platform, platform_of, ran_the_same
from evidence.verify.reuse import Chooser

Bundles = Sequence[BundleCheck]
"""The runs of one cell. There are several only where other machines ran it, one for each environment."""


class Base:
    """Finds or records the runs of a base that has an evidence.toml. `chooser` searches for that commit."""

    def __init__(
        self, chooser: Chooser, head: ParsedConfig, planner: Planner, scheduler: Scheduler, *, reuse: bool
    ) -> None:
        self._chooser, self._planner, self._scheduler, self._reuse = chooser, planner, scheduler, reuse
        self._commit = chooser.project.head
        self._parsed, self._head = chooser.project.config_at(self._commit), head
        self.counterparts = counterparts(self._parsed, head)
        self._bundles: dict[str, Bundles | Cases] = {}
        """By the base's name for the capability: its bundles, or why there are none."""

    def measure(self, needs: Iterable[Need]) -> Iterator[Need]:
        """Run the base for each of HEAD's needs that compares metrics, and yield it with the base's values.

        The base runs first, as its values decide whether HEAD's last run still meets the policy.
        """
        compared, wanted = [], {}
        for ours in needs:
            is_relative = has_relative_check(ours.capability)
            is_compared = is_relative or bounds_any(ours.capability, [NEW_FINDINGS])
            if is_compared and (name := self.counterparts.get(ours.name)):
                theirs = self._need(name)
                if theirs and theirs.key == ours.key:
                    yield ours._replace(is_own_base=True)
                    continue
                compared.append(ours)
                if theirs:
                    machine = machine_id() if is_relative and ours.environment else None
                    wanted[name] = theirs._replace(machine_id=machine)
        self._gather(wanted.values())
        for ours in compared:
            bundle = self.bundle_for(ours.name)
            runs = bundle.require_valid().runs if bundle else []
            is_timed = runs and has_relative_check(ours.capability)
            yield ours._replace(
                base_metrics=base_values(ours.capability, runs),
                base_bundle=bundle,
                machine_id=runs[0].manifest.machine_id if is_timed else None,
            )

    def facts(
        self, change: ChangedFiles, finished: Mapping[str, Mapping[str, Bundles]], *, runs_old_tests: bool
    ) -> dict[str, ChangeFacts]:
        """Gather the tests of both sides for each capability, given HEAD's bundles for its cells.

        One is left out if the base lacks it, if there is nothing to compare, or if its run was interrupted.
        """
        wanted = {}
        for name, ours in finished.items():
            if cells := cells_at_base(self._parsed, self._head, ours):
                theirs = self._parsed.capability(cells[0])
                touched = change.touched(self._parsed, theirs)
                if has_reader(self._parsed, theirs) or (runs_old_tests and touched.both):
                    wanted[name] = cells, touched, theirs
        self._gather(
            [need for name in wanted for need in self._lacking(wanted[name][0], finished[name].values())]
        )
        facts, today = {}, self._chooser.now.date()
        for name, (cells, touched, theirs) in wanted.items():
            if all(cell in self._bundles for cell in cells):
                base = {cell: self._cases(cell, finished[name].values()) for cell in cells}
                first = self._bundles[cells[0]]
                head = {cell: cases_in(each) for cell, each in finished[name].items()}
                if not theirs.test_files:
                    touched = without_examples(touched, [*base.values(), *head.values()])
                facts[name] = ChangeFacts(
                    capability=name,
                    base=base,
                    head=head,
                    counterparts=self.counterparts,
                    touched=touched,
                    quarantine=current_quarantine(theirs, today),
                    base_path="" if isinstance(first, Cases) else first[0].files.label,
                    runner_settings=change.runner_settings + [CONFIG_FILE] * self._runs_otherwise(head),
                )
        return facts

    def bundle_for(self, name: str) -> BundleCheck | None:
        """Return the base's bundle for one of HEAD's capabilities, if one was needed and could be had."""
        bundles = self._bundles.get(self.counterparts.get(name, ""))
        return bundles[0] if bundles and not isinstance(bundles, Cases) else None

    def _runs_otherwise(self, cells: Iterable[str]) -> bool:
        """Tell whether evidence.toml gives the runner of one of HEAD's cells another command or `env`."""
        return any(
            runner_calls(self._head, cell) != runner_calls(self._parsed, self.counterparts[cell])
            for cell in cells
            if cell in self.counterparts
        )

    def _cases(self, name: str, ours: Iterable[Bundles]) -> Cases:
        """Read the tests of the base's cell, on the platforms that HEAD ran on where it has such runs."""
        if isinstance(bundles := self._bundles[name], Cases):
            return bundles
        platforms = {_platform(each) for cell in ours for each in cell}
        alike = [each for each in bundles if _platform(each) in platforms]
        return cases_in(alike or bundles, self._parsed.capability(name).min_pass_rate)

    def _need(self, name: str, planner: Planner | None = None) -> Need | None:
        """Return what the base's capability needs, or note why it cannot run."""
        try:
            return (planner or self._planner).need(self._parsed, self._commit, name)._replace(at_base=True)
        except UsageError as error:
            self._bundles[name] = _cannot_run(error)
            return None

    def _lacking(self, names: Iterable[str], ours: Collection[Bundles]) -> Iterator[Need]:
        """Take a run for each of the base's cells where one exists, and yield the needs of the others.

        Tests are compared with the base's own run, whatever packages it had. For an untouched scenario,
        HEAD's run serves.
        """
        platform = None if any(cell[1:] for cell in ours) else _platform(next(iter(ours))[0])
        for name in (name for name in names if name not in self._bundles):
            if not (need := self._need(name, replace(self._planner, environment_of=None))):
                continue
            need = need._replace(key=replace(need.key, platform=platform))
            if same := next((cell for cell in ours if ran_the_same(need.key, cell[0].require_valid())), None):
                self._bundles[name] = same
            elif self._reuse and (choice := self._chooser.choose(need)).is_reusable and choice.bundle:
                self._bundles[name] = choice.bundles
            elif today := self._need(name):
                yield today if today.environment else need

    def _gather(self, needs: Iterable[Need]) -> None:
        """Reuse or record the base's evidence."""
        wanted = []
        for need in needs:
            choice = self._chooser.choose(need)
            if need.environment and not (choice.is_reusable and self._reuse):
                wanted.append((need, "to compare with"))
            else:  # Where nothing can run, even a failing base has tests to compare with.
                missing = Cases({}, problem=f"it was not run: {choice.why}", is_missing=True)
                self._bundles[need.name] = choice.bundles or missing
        prepared, obstacles = self._scheduler.prepare(jobs_for(wanted, self._commit, "base"))
        self._bundles |= {name: _cannot_run(error) for name, error in obstacles.items()}
        self._bundles |= {name: [done.bundle] for name, done in self._scheduler.record_all(prepared).items()}


def _cannot_run(error: UsageError) -> Cases:
    return Cases({}, problem=f"it cannot run: {error.findings[0].message}")


def _platform(bundle: BundleCheck) -> Platform:
    return platform_of(bundle.require_valid().manifest)


def cases_in(bundles: Bundles, min_pass_rate: float = 0) -> Cases:
    """Read the tests of a cell's runs as those of one."""
    return across_environments(_cases_of(bundle, min_pass_rate) for bundle in bundles)


def _cases_of(bundle: BundleCheck, min_pass_rate: float) -> Cases:
    """Read a bundle's tests, and where something went wrong the end of its log."""
    runs = bundle.require_valid().runs
    cases = tests_of(runs, (run.tests() for run in bundle.runs), min_pass_rate)
    if step := broken_step(runs[0]) or next(iter(runs[0].failed_steps), None):
        first = bundle.runs[0]
        cases = cases._replace(log="\n".join(log_tail(first.files, step.step, first.digests)))
        if (test := cases.named.get(key := ("", step.step, 1))) and not tests_counted(runs[0].steps):
            message = "; ".join(filter(None, [test.message, *cases.log.splitlines()[-3:]]))
            cases = cases._replace(named={**cases.named, key: test._replace(message=message)})
    return cases
