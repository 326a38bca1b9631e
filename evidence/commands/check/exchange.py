"""Runs HEAD's scenario on a tree with one side's code and the other side's test files."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace

from evidence.commands.check.base import Bundles, cases_in
from evidence.commands.check.gather import Gatherer
from evidence.commands.check.jobs import jobs_for
from evidence.commands.check.needs import Need
from evidence.commands.check.touched import Edits
from evidence.model.config import Capability
from evidence.model.errors import UsageError
from evidence.model.rows import LoadFailureRow
from evidence.model.startup import dataclass
from evidence.rules.change_facts import Exchanged
from evidence.rules.removed_tests import Cases
from evidence.rules.stopping_files import stopping_files
from evidence.source.git.trees import edit_tree
from evidence.store.project import Project

_MOST_ATTEMPTS = 6
_OF_THE_PLAN = ("scenario", "requires", "seeds", "runs", "max_age_days")


@dataclass
class Exchange:
    """One capability's run of `commit` with `edits`, for each of its cells."""

    needs: Sequence[Need]
    commit: str
    edits: Edits
    set_aside: list[LoadFailureRow] = field(default_factory=list)


class Exchanger:
    """Finds or records exchanged runs. They are kept apart with the base's, and never count against HEAD."""

    def __init__(self, project: Project, gatherer: Gatherer) -> None:
        self._project, self._gatherer = project, gatherer
        self._trees: dict[str, str] = {}

    def run(self, exchanges: Mapping[str, Exchange], purpose: str) -> dict[str, Exchanged]:
        """Return each capability's run. One that nobody recorded and that cannot run here is left out.

        Some runners run nothing if one file does not load. That file is then left as the code's own side has
        it, and the others are tried again.
        """
        done: dict[str, Exchanged] = {}
        waiting = dict(exchanges)
        for _ in range(_MOST_ATTEMPTS):
            bundles = self._attempt(waiting.values(), purpose)
            for name, exchange in list(waiting.items()):
                del waiting[name]
                done.pop(name, None)
                if any(need.name not in bundles for need in exchange.needs):
                    continue
                own = [bundles[need.name] for need in exchange.needs]
                cells = {
                    need.name: each
                    if isinstance(each, Cases)
                    else cases_in(each, need.capability.min_pass_rate)
                    for need, each in zip(exchange.needs, own, strict=True)
                }
                path = next((each[0].files.label for each in own if not isinstance(each, Cases)), "")
                done[name] = Exchanged(cells, path, tuple(exchange.set_aside))
                if stopping := stopping_files(cells, exchange.edits):
                    files = {row.file for row in stopping}
                    edits = {path: edit for path, edit in exchange.edits.items() if path not in files}
                    waiting[name] = replace(exchange, edits=edits, set_aside=exchange.set_aside + stopping)
        return done

    def _attempt(self, exchanges: Iterable[Exchange], purpose: str) -> dict[str, Bundles | Cases]:
        """Return the bundles of each cell, or else why it cannot run."""
        found: dict[str, Bundles | Cases] = {}
        wanted: dict[str, list[tuple[Need, str]]] = {}
        for exchange in exchanges:
            tree = self._tree(exchange)
            for need in exchange.needs:
                if recorded := self._recorded(need, tree, exchange.edits):
                    found[need.name] = recorded
                elif need.environment:
                    plan = replace(need.plan, options=replace(need.plan.options, every_step=True))
                    wanted.setdefault(tree, []).append((need._replace(plan=plan), "to compare with"))
        scheduler = self._gatherer.scheduler
        jobs = (job for tree, needs in wanted.items() for job in jobs_for(needs, tree, purpose))
        prepared, obstacles = scheduler.prepare(jobs)
        found |= {name: Cases({}, problem=error.findings[0].message) for name, error in obstacles.items()}
        return found | {name: [each.bundle] for name, each in scheduler.record_all(prepared).items()}

    def _tree(self, exchange: Exchange) -> str:
        """Make the exchange's tree. Capabilities that have the same one get the same id, and share a run."""
        repository = self._project.repository
        commit = edit_tree(repository, exchange.commit, exchange.edits)
        return self._trees.setdefault(repository.tree_sha(commit), commit)

    def _recorded(self, need: Need, tree: str, edits: Edits) -> Bundles:
        """Return the newest runs that serve this tree: any if nothing can run here, else only a pass."""
        if need.must_run:
            return []
        with suppress(UsageError):  # The tree lacks evidence.toml, or what `inputs` name.
            inputs = self._project.inputs_of(need.plan.parsed, need.key.scenario, tree)
            paths = need.key.paths_sha256 and inputs.paths_sha256
            key = replace(need.key, inputs_sha256=inputs.sha256, paths_sha256=paths, is_for_pin=False)
            # The run is judged by its tests, so HEAD's bounds do not apply.
            plain = Capability.model_construct(
                **{name: getattr(need.capability, name) for name in _OF_THE_PLAN}
            )
            wanted = Need(
                need.name, plain, need.plan, key, need.environment, tree, need.build_version, at_base=True
            )
            choice = self._gatherer.sources.base_chooser(tree, with_new_runs=True).choose(wanted)
            # Where the inputs leave out an exchanged file, a run with its other version has the same key.
            ours = self._project.inputs_of(need.plan.parsed, need.key.scenario, need.commit).entries
            if edits.keys() - inputs.entries.keys() - ours.keys():
                ran = {each.require_valid().runs[0].manifest.tree_sha for each in choice.bundles}
                if ran - {self._project.repository.tree_sha(tree)}:
                    return []
            return choice.bundles if choice.is_reusable or not need.environment else []
        return []
