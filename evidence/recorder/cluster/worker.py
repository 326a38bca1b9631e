"""A worker's side: check out the commit once, record the slots that Dask hands it, and pack each run."""

import copy
import io
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from evidence.bundle.disk import temporary_folder
from evidence.bundle.write.pack import write_pack
from evidence.model.environment import Environment
from evidence.model.errors import ToolError, UsageError, explaining_io_errors
from evidence.model.startup import dataclass
from evidence.recorder.cluster.messages import Order, PackedRun, Product, Slot
from evidence.recorder.cluster.source import check_out
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.plan import Plan, make_plan
from evidence.recorder.recorder import Recorder
from evidence.source.dependencies.venv import venv_folder
from evidence.source.git.copies import resolve_copies
from evidence.source.git.repository import Repository
from evidence.source.snapshot.build import Snapshot
from evidence.source.snapshot.copies import copy_dependencies
from evidence.store.artifacts import Artifacts
from evidence.store.project import Project

FILES_VARIABLE = "EVIDENCE_WORKER_FILES"
_PROVIDE = (
    f"Start each worker with {FILES_VARIABLE} set to a folder that has it, laid out like the repository. "
    "Or install it in a `setup` step."
)


@dataclass(frozen=True, eq=False)
class _WithProvidedFiles(Repository):
    """A repository that counts the worker's provided folder as one of its work trees.

    That folder may be a clone, so code that a step loads from it counts as a leak.
    """

    provided: Path | None = None

    def worktrees(self) -> list[Path]:
        return [self.top, *filter(None, [self.provided])]


class WorkerCheckout:
    """One commit on one worker. Any thread may use it."""

    def __init__(self, commit: str, archive: bytes) -> None:
        self._commit, self._archive = commit, archive
        self._snapshot: Snapshot | None = None
        self._recorders: dict[Order, Recorder] = {}
        self._preparing, self._counting = threading.Lock(), threading.Lock()
        self._folders = ExitStack()
        self._users = 0
        self._is_closed = False

    def close(self) -> None:
        """Remove the checkout, at once or when the last run has ended."""
        with self._counting:
            self._is_closed = True
            if not self._users:
                self._folders.close()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._counting:
            if self._is_closed:
                raise ToolError.of("cluster_failed", "it is shutting down")
            self._users += 1
        try:
            with explaining_io_errors():
                yield
        finally:
            with self._counting:
                self._users -= 1
                if self._is_closed and not self._users:
                    self._folders.close()

    def prepare(self, order: Order) -> Environment:
        """Return the environment that runs will have here. Raises UsageError for what would stop one."""
        with self._in_use():
            return self._recorder(order).survey.expected()

    def record(self, slot: Slot, lost_attempts: int, interrupt: Interrupt) -> PackedRun:
        """Record one run, and keep nothing of it here."""
        with self._in_use(), temporary_folder("evidence-slot") as folder:
            recorder = copy.copy(self._recorder(slot.order))
            recorder.interrupt, recorder.artifacts = interrupt, Artifacts(folder)
            plan = replace(recorder.plan, seed=slot.seed)
            recorded = recorder.record(plan, None, slot.number, slot.plan_sha256, lost_attempts)
            write_pack(recorded.bundle, pack := io.BytesIO())
            [run] = recorded.bundle.require_valid().runs
            kept = recorder.artifacts.products / run.manifest.run_id
            products = {
                row.name: Product((kept / row.name).read_bytes(), os.access(kept / row.name, os.X_OK))
                for row in run.products
            }
        return PackedRun(pack.getvalue(), products, recorded.warnings)

    def _recorder(self, order: Order) -> Recorder:
        with self._preparing:
            if self._snapshot is None:
                folder = self._folders.enter_context(temporary_folder("evidence-worker")).resolve()
                self._snapshot, self._archive = check_out(self._archive, self._commit, folder), b""
            if order not in self._recorders:
                self._recorders[order] = self._new_recorder(order, self._snapshot)
            return self._recorders[order]

    def _new_recorder(self, order: Order, checkout: Snapshot) -> Recorder:
        project = Project(checkout.top / order.project_dir)
        provided = Path(folder).resolve() if (folder := os.environ.get(FILES_VARIABLE)) else None
        project.repository = _WithProvidedFiles(**vars(project.repository), provided=provided)
        if order.made:
            project.repository.private.trees[self._commit] = order.made
        # Any seed will do: each slot brings its own.
        plan = make_plan(project.config_at(self._commit), order.scenario, 0, order.options)
        _bring_copies(plan, replace(project.repository, top=provided or checkout.top), checkout)
        for venv in filter(None, (part.venv for part in plan.parts.values())):
            _link_venv(venv, provided and provided / order.project_dir, project.root, checkout.top.parent)
            if venv in order.venvs and not venv_folder(project.root, venv):
                raise UsageError.of("cannot_travel", f"it lacks the `venv` {venv}", hint=_PROVIDE)
        base = self._commit if order.is_base else None
        return Recorder(project.at(self._commit), plan, Interrupt(), base=base, allows_outdated=True)


def _bring_copies(plan: Plan, provided: Repository, checkout: Snapshot) -> None:
    try:
        paths = resolve_copies(provided, plan.copied)
    except UsageError as error:
        raise UsageError.of("cannot_travel", error.findings[0].message, hint=_PROVIDE) from None
    copy_dependencies(provided, checkout, paths)


def _link_venv(venv: str, provided_root: Path | None, root: Path, own_folder: Path) -> None:
    link = Path(os.path.normpath(root / os.path.expanduser(venv)))
    folder = provided_root and venv_folder(provided_root, venv)
    if folder and link.is_relative_to(own_folder) and not os.path.lexists(link):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(folder)
