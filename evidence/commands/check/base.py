"""The base of a change: its policy, its evidence, and what the change loses against them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from evidence.bundle.check import BundleCheck
from evidence.commands.check.jobs import Scheduler, jobs_for
from evidence.commands.check.needs import Need, Planner
from evidence.commands.check.reuse import Chooser
from evidence.model.errors import UsageError
from evidence.model.findings import Finding, Judgement, finding
from evidence.model.parsed_config import ParsedConfig
from evidence.model.rows import EXIT_CODE
from evidence.project import Project
from evidence.recorder.machine import machine_id
from evidence.rules.metrics import compared_values
from evidence.rules.removed_tests import Cases, removed_tests, tests_of, unusable_base
from evidence.rules.reuse import has_key, platform_of
from evidence.rules.weakening import Pair, PolicyChanges, pairs, policy_changes


class Unusable(NamedTuple):
    """Stands for a bundle that the base could not give."""

    cause: Finding


@dataclass
class Base:
    """A base that has an evidence.toml."""

    project: Project
    commit: str
    parsed: ParsedConfig
    head: ParsedConfig
    named: Collection[str]
    planner: Planner
    chooser: Chooser
    scheduler: Scheduler
    reuse: bool
    bundles: dict[str, BundleCheck | Unusable] = field(default_factory=dict)
    """By the base's name for the capability."""

    def __post_init__(self) -> None:
        self._pairs = pairs(self.parsed, self.head, self.named)

    def policy(self) -> PolicyChanges:
        """Compare the two evidence.toml files, whichever capabilities are being checked."""
        lost = {pair.name: self._lost_inputs(pair) for pair in self._pairs}
        repository, kept = self.project.repository, self.head.config.trust.files
        replaced = [
            path
            for path in self.parsed.config.trust.files
            if path in kept
            and len(
                {
                    repository.read_file(at, repository.prefix + path)
                    for at in (self.commit, self.project.head)
                }
            )
            > 1
        ]
        return policy_changes(self.parsed, self.head, self._pairs, lost, replaced)

    def _lost_inputs(self, pair: Pair) -> list[str]:
        """The files of HEAD that the base's `inputs` cover, and the change's do not."""
        project, old, new = self.project, pair.before.scenario, pair.after and pair.after.scenario
        if not (old and new):
            return []
        sides = ((self.parsed, old), (self.head, new))
        before, after = (
            ([part.inputs for part in side.scenarios(name).values()], side.config.paths)
            for side, name in sides
        )
        if before == after:
            return []
        covered: set[str] = set()
        for commit in (self.commit, project.head):
            with suppress(UsageError):  # The change may have removed all that a pathspec named.
                covered.update(project.inputs_of(self.parsed, old, commit).entries)
        now = project.inputs_of(self.head, new, project.head).entries
        return sorted((covered & project.repository.entries(project.head).keys()) - now.keys())

    def counterpart(self, name: str) -> str | None:
        """Return the base's name for one of HEAD's capabilities, or None for a new one."""
        known = self.parsed.config.capabilities
        return next(
            (each for each in (name, _family(self.head, name)) if each in known and known[each].scenario),
            None,
        )

    def need(self, name: str) -> Need | None:
        """Return what the base's capability needs, or note why it cannot run."""
        try:
            need = self.planner.need(self.parsed, self.commit, name, self.parsed.capability(name))
        except UsageError as error:
            self._cannot_run(name, error)
            return None
        return need._replace(at_base=True)

    def _cannot_run(self, name: str, error: UsageError) -> None:
        self.bundles[name] = Unusable(
            finding("base_unusable", f"the base cannot run: {error.findings[0].message}")
        )

    def gather(self, needs: Iterable[Need]) -> None:
        """Reuse or record the base's evidence."""
        wanted = []
        for need in needs:
            choice = self.chooser.choose(need)
            if choice.bundle and choice.is_reusable and (self.reuse or not need.environment):
                self.bundles[need.name] = choice.bundle
            elif need.environment:
                wanted.append((need, "to compare with"))
            elif choice.bundle:  # A failing base still has tests to compare with.
                self.bundles[need.name] = choice.bundle
            else:
                self.bundles[need.name] = Unusable(
                    finding("base_unusable", f"the base was not run: {choice.why}")
                )
        prepared = []
        for job in jobs_for(wanted, self.commit):
            try:
                prepared.append(self.scheduler.prepare(job))
            except UsageError as error:
                for name in job.reasons:
                    self._cannot_run(name, error)
        self.bundles |= {name: done.bundle for name, done in self.scheduler.record_all(prepared).items()}

    def measure(self, needs: Iterable[Need], *, is_dirty: bool) -> Iterator[Need]:
        """Yield each of HEAD's needs that has a relative check again, with the base's metrics.

        These come before HEAD's runs, as they decide whether its last run still meets the policy.
        """
        compared = []
        for ours in needs:
            is_relative = any(check.is_relative for check in ours.capability.checks)
            if is_relative and (name := self.counterpart(ours.name)):
                theirs = self.need(name)
                if theirs and theirs.key == ours.key and not is_dirty:
                    yield ours._replace(is_own_base=True)
                else:
                    here = machine_id() if ours.environment else None
                    compared.append((ours, name, theirs and theirs._replace(machine_id=here)))
        self.gather({name: theirs for _, name, theirs in compared if theirs}.values())
        for ours, name, _ in compared:
            bundle = self.bundles.get(name)
            runs = bundle.require_valid().runs if isinstance(bundle, BundleCheck) else []
            yield ours._replace(
                base_metrics=compared_values(ours.capability, [run for run in runs if run.manifest.verified]),
                machine_id=runs[0].manifest.machine_id if runs else None,
            )

    def compare_tests(
        self, judged: Mapping[str, BundleCheck], checked: Collection[str]
    ) -> dict[str, Judgement]:
        """Compare each capability's tests. The cells of a matrix are compared together, in the first's row.

        `judged` has HEAD's bundle for each of the `checked` capabilities that ran to its end.
        """
        families = defaultdict(list)
        for name in checked:
            families[_family(self.head, name)].append(name)
        wanted = {
            family: list(self._counted(family, cells))
            for family, cells in families.items()
            if all(cell in judged for cell in cells)
        }
        needs = []
        for family, names in wanted.items():
            for need in filter(None, (self.need(name) for name in names if name not in self.bundles)):
                ours = [judged[cell] for cell in families[family]]
                if same := next((each for each in ours if _ran_the_same(need, each)), None):
                    self.bundles[need.name] = same
                else:
                    platform = platform_of(ours[0].require_valid().manifest)
                    needs.append(need._replace(key=replace(need.key, platform=need.key.platform or platform)))
        self.gather(needs)
        return {
            families[family][0]: self._compare(names, {cell: judged[cell] for cell in families[family]})
            for family, names in wanted.items()
            if names and all(name in self.bundles for name in names)
        }

    def _counted(self, family: str, cells: Collection[str]) -> Iterator[str]:
        """Name the base's capabilities whose tests these cells answer for."""
        is_whole = set(cells) >= set(self.head.cells.capabilities.get(family, ()))
        others = self.parsed.cells.capabilities.get(family, {}) if is_whole else {}
        for name in dict.fromkeys([*filter(None, map(self.counterpart, cells)), *others]):
            parts = self.parsed.scenarios(self.parsed.capability(name).scenario or "").values()
            if any(
                step.reader != EXIT_CODE and not step.setup for part in parts for step in part.all_steps()
            ):
                yield name

    def _compare(self, names: Iterable[str], ours: Mapping[str, BundleCheck]) -> Judgement:
        theirs, problems = {}, []
        for name in names:
            if isinstance(bundle := self.bundles[name], Unusable):
                problems.append(bundle.cause)
            elif problem := unusable_base(bundle.require_valid(), bundle.files.label):
                problems.append(problem)
            else:
                theirs[name] = bundle
        if problems or (
            all(bundle is theirs.get(name) for name, bundle in ours.items()) and len(ours) == len(theirs)
        ):
            return Judgement(problems, [])
        removal = removed_tests(
            *({name: _cases(each) for name, each in side.items()} for side in (theirs, ours))
        )
        found = [removal.finding] if removal else []
        return Judgement(found, []) if removal and removal.fails else Judgement([], found)

    def path_for(self, name: str) -> str:
        bundle = self.bundles.get(self.counterpart(name) or "")
        return bundle.files.label if isinstance(bundle, BundleCheck) else ""


def _family(parsed: ParsedConfig, name: str) -> str:
    """The plain name of a cell, or else the name itself."""
    return next((plain for plain, cells in parsed.cells.capabilities.items() if name in cells), name)


def _ran_the_same(need: Need, bundle: BundleCheck) -> bool:
    record = bundle.require_valid()
    seeds = {run.manifest.requested_seed for run in record.runs}
    return has_key(need.key, record.manifest) and seeds == set(need.key.seeds)


def _cases(bundle: BundleCheck) -> Cases:
    return tests_of(bundle.require_valid().runs, (run.tests() for run in bundle.runs))
