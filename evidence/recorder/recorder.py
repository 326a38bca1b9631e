"""Records one run: snapshot, steps, facts, seal, validate, publish. `run`, `batch` and `reproduce` use it."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from evidence.bundle.check import BundleCheck, build_validators, inspect_bundle
from evidence.bundle.disk import KEEP_MARKER, publish, removing_meanwhile, scratch_folder, staging
from evidence.bundle.files import Folder
from evidence.bundle.write.run import BundleWriter
from evidence.model import debug, layout
from evidence.model.errors import ToolError, UsageError
from evidence.model.findings import Finding, finding
from evidence.model.manifest import Manifest, RunManifest
from evidence.model.startup import dataclass
from evidence.recorder.context import RunContext
from evidence.recorder.fingerprint.after_steps import complete_environment
from evidence.recorder.fingerprint.outdated import InstallCheck
from evidence.recorder.fingerprint.part import SurveyCache
from evidence.recorder.fingerprint.survey import Survey
from evidence.recorder.input_watch import InputWatch
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.isolation.isolation import Isolation
from evidence.recorder.output.capture import Capture, Sink
from evidence.recorder.output.committed_passwords import CommittedPasswords
from evidence.recorder.output.effective_config import write_effective_config
from evidence.recorder.output.manifest import observed_facts, planned_facts
from evidence.recorder.output.redaction import redactor_for
from evidence.recorder.output.tables import write_environment, write_opened, write_tables
from evidence.recorder.plan import Plan
from evidence.recorder.probes import probe
from evidence.recorder.process.supervisor import SupervisorPool
from evidence.recorder.scenarios import execute, open_context
from evidence.recorder.steps.node_guard import NodeGuard
from evidence.redact.redactor import Redactor
from evidence.rules.installs import summary_of
from evidence.rules.provenance import run_verdicts
from evidence.source.git.repository import TreeEntry
from evidence.source.git.status import WorkingState, working_state
from evidence.source.git.trees import tree_of_worktree
from evidence.source.snapshot.build import Snapshot, snapshot_commit
from evidence.source.snapshot.copies import copy_dependencies, copy_siblings
from evidence.store.folders import ensure_folder
from evidence.store.project import Project

WORK_PREFIX = "evidence-work"


class Recorded(NamedTuple):
    """A published run, with the warnings of its recording."""

    path: Path
    bundle: BundleCheck
    warnings: list[Finding]
    workdir: Path


@debug.timed("sealing and validating")
def seal_and_publish(writer: BundleWriter, manifest: Manifest, untouched: Iterable[str] = ()) -> BundleCheck:
    """Seal a bundle, validate it and publish it. Raises ToolError if the validator would refuse it."""
    writer.seal(manifest)
    bundle = inspect_bundle(Folder(writer.folder, publishing=True), clean=set(untouched))
    if bundle.findings:
        refused = finding("internal_error", "the new bundle did not validate, so it was not published")
        raise ToolError([*bundle.findings, refused])
    writer.sync()
    publish(writer.folder, target := writer.folder.with_name(manifest.run_id))
    bundle.files = Folder(target)
    return bundle


@dataclass
class Recorder:
    """Records the runs of one plan. The constructor raises UsageError for anything that would stop a run."""

    project: Project
    plan: Plan
    interrupt: Interrupt
    reproduces: Manifest | None = None
    """Take this bundle's commit as the source. The checkout then plays no part."""
    base: str | None = None
    """Take this commit as the source, and keep its runs apart: they only serve to compare a change with."""
    head: str | None = None
    """Take this commit, which the checkout had when the command began, whatever it has by now."""
    surveyed: SurveyCache | None = None
    """What has been read of the environment already, if no step has run since."""
    allows_outdated: bool = False
    """Do not refuse an installation that differs from what the commit asks for. A run still seals that."""

    def __post_init__(self) -> None:
        self.artifacts = self.project.artifacts.of_base() if self.base else self.project.artifacts
        repository = self.repository = self.project.repository
        self._own = self.plan.parsed.config.paths.own_outputs(repository.prefix)
        head = self.head if self.project.is_checkout else self.project.head
        self._given = self.reproduces.commit_sha if self.reproduces else self.base or head
        self.first_state = self._state_at_start()
        self.commit = self.first_state.commit
        """The real commit. Only what it holds is committed."""
        at_hand = self._given or (None if self.first_state.dirty else self.commit)
        self.tree = at_hand or tree_of_worktree(repository, self._own)
        """What runs: that commit, or a private one that stands for an uncommitted tree."""
        self.survey = Survey(self.surveyed or SurveyCache(self.project), self.plan, self.tree, self.interrupt)
        self.inputs = self.survey.inputs
        self._only = self.inputs if any(part.inputs_only for part in self.plan.parts.values()) else None
        self.source_facts: dict[str, Any] = {
            **planned_facts(self.project, self.plan, self.tree),
            "paths_sha256": self.inputs.paths_sha256,
            "local_sha256": self.survey.before_steps.local_sha256,
            "config_state": "committed" if self._config_is_committed() else "uncommitted",
            "reproduced_from": self.reproduces.run_id if self.reproduces else "",
        }
        self.installs: InstallCheck | None = None
        """None for a base or an old run, which is meant to run with today's packages."""
        if not (self.base or self.reproduces or self.plan.options.fixture_log):
            self.installs = installs = InstallCheck(self.survey)
            if installs.mismatches and not (self.allows_outdated or installs.steps_may_install):
                raise UsageError.of("install_outdated", summary_of(installs.mismatches))

    def _state_at_start(self) -> WorkingState:
        if self._given is None:
            return working_state(self.repository, self._own)
        made = self.repository.private.trees.get(self._given)
        return WorkingState(made.commit, made.changed, ()) if made else WorkingState(self._given, (), ())

    def _state_at_end(self) -> WorkingState:
        if self.reproduces or self.base or not self.project.is_checkout:
            return self.first_state
        return working_state(self.repository, self._own)

    def _config_is_committed(self) -> bool:
        try:
            return bool(self.commit and self.project.config_at(self.commit).raw == self.plan.parsed.raw)
        except UsageError:
            return False

    def redactor(self, workdir: Path | None = None) -> Redactor:
        return redactor_for(self.plan, self.survey.secrets, self.repository.top, workdir)

    @contextmanager
    def workdir(self) -> Iterator[Path]:
        """Give a work folder outside every worktree, so that nothing finds the checkout by walking up."""
        with scratch_folder(self.repository.temporary_parent(), WORK_PREFIX, 0o700) as folder:
            if self.plan.options.keep_workdir:
                (folder / KEEP_MARKER).touch()
            # The copy of a dependency on `../../lib` lies two folders above the snapshot.
            depth = max((Path(path).parts.count("..") for path in self.survey.siblings), default=1)
            (workdir := folder.joinpath(*[folder.name] * (depth - 1))).mkdir(parents=True, exist_ok=True)
            yield workdir

    @debug.timed("making the snapshot")
    def _isolate(self, workdir: Path, redactor: Redactor) -> tuple[Snapshot, Isolation]:
        """Write the snapshot into `workdir`, with what `copy` brings, and set up its isolation."""
        repository = self.repository

        def prepare_to_seal() -> None:
            build_validators()
            redactor.text(str(workdir))  # Its patterns are compiled at their first use.

        snapshot = snapshot_commit(
            repository, self.tree, workdir / "snapshot", self._only, self.inputs.excluded, prepare_to_seal
        )
        snapshot.problems = snapshot.problems_for(self.inputs)
        copy_siblings(repository, snapshot, self.survey.siblings)
        copy_dependencies(repository, snapshot, self.survey.copied)
        (scratch := workdir / "isolation").mkdir()
        tracked = repository.entries(self.tree)
        return snapshot, Isolation(
            repository.worktrees(), snapshot.top, repository.prefix, scratch, tracked, self.survey.copied
        )

    def _watched_files(self, plan: Plan) -> dict[str, TreeEntry] | None:
        if not plan.is_watched:
            return None
        entries = self._only.entries if self._only else self.repository.entries(self.tree)
        return {path: entry for path, entry in entries.items() if path not in self._own}

    def _write_opened(self, run: RunContext) -> str:
        """End the watch and store what it saw. Return the manifest's `history_sha256`."""
        compared = run.isolation.compared.union(self.installs.compared if self.installs else ())
        if (opened := run.inputs.finish(compared)) is None:
            return ""
        write_opened(run.capture, opened.files)
        return "" if opened.tags is None else self.repository.history_digest(self.tree, opened.tags)

    @contextmanager
    def _workspace(
        self, plan: Plan, workdir: Path, writer: BundleWriter, sink: Sink | None
    ) -> Iterator[RunContext]:
        """Build the snapshot, and all that steps need to run in it. On leaving, no process is left."""
        capture = Capture(
            writer, self.redactor(workdir), sink, CommittedPasswords(self.repository, self.commit)
        )
        with closing(SupervisorPool(self.interrupt)) as supervisors:
            snapshot, isolation = self._isolate(workdir, capture.redactor)
            yield RunContext(
                plan,
                workdir,
                snapshot,
                InputWatch(snapshot, self.inputs, self._watched_files(plan)),
                isolation,
                NodeGuard(workdir / "node"),
                capture,
                supervisors,
                self.interrupt,
                self.project,
                self.tree,
            )

    @contextmanager
    def unsealed(self, sink: Sink | None) -> Iterator[RunContext]:
        """Give a snapshot in which to run steps without recording them."""
        with self.workdir() as workdir:
            (logs := workdir / "logs").mkdir()
            with self._workspace(self.plan, workdir, BundleWriter(logs), sink) as run:
                yield run

    def build_version(self) -> str:
        """Return the version that a run would record now, or "" if only its steps can give that."""
        if not (command := self.plan.parsed.config.project.version):
            return self.repository.describe(self.commit) if self.commit else ""
        with self.unsealed(None) as run, ExitStack() as stack:
            context = open_context(run, list(self.plan.parts)[-1], stack)
            return probe(context, "version", command, with_stderr=False).value

    def record(
        self, plan: Plan, sink: Sink | None, slot: int = 0, plan_sha256: str = "", lost_attempts: int = 0
    ) -> Recorded:
        """Record, seal and publish one run.

        `plan` is this recorder's own, or for a batch's slot that plan with another seed.
        """
        artifacts = self.artifacts
        run_id, started_at = layout.new_run_id(), layout.utc_now()
        start = self._state_at_start() if slot else self.first_state
        with ExitStack() as stack:
            workdir = stack.enter_context(self.workdir())
            writer = BundleWriter(stack.enter_context(staging(ensure_folder(artifacts.runs))))
            product_writer = None
            if any(part.products for part in plan.parts.values()):
                product_writer = BundleWriter(stack.enter_context(staging(ensure_folder(artifacts.products))))
            with self._workspace(plan, workdir, writer, sink) as run:
                execution, capture = execute(run, product_writer), run.capture
            execution.altered, execution.leaks = run.inputs.changed(), run.isolation.leaks()
            history_sha256 = self._write_opened(run)
            environment = complete_environment(self.survey, self.installs, run.snapshot, execution)
            if not plan.options.keep_workdir:
                stack.enter_context(removing_meanwhile(run.snapshot.top))
            steps = write_tables(capture, execution)
            facts = RunManifest.model_construct(
                run_id=run_id,
                timestamp_utc=started_at,
                slot=slot,
                history_sha256=history_sha256,
                plan_sha256=plan_sha256,
                lost_attempts=lost_attempts,
                config_sha256=write_effective_config(capture, plan, execution),
                environment_sha256=write_environment(capture, environment),
                **self.source_facts,
                **observed_facts(run, execution, start, self._state_at_end(), self.survey.copied),
            )
            if product_writer and product_writer.names:
                product_writer.sync()
                publish(product_writer.folder, artifacts.products / run_id)
            bundle = seal_and_publish(
                writer, facts.model_copy(update=run_verdicts(facts, steps)), capture.untouched
            )
        execution.warnings += capture.warnings
        warnings = [
            finding(w.code, capture.redactor.text(w.message)[0], hint=w.hint) for w in execution.warnings
        ]
        return Recorded(artifacts.runs / run_id, bundle, warnings, workdir)
