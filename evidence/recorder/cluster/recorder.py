"""Has a cluster record a plan's runs, checks what comes back against the plan, and files it here."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from evidence.bundle.disk import publish, staging
from evidence.bundle.files import Folder
from evidence.bundle.open import inspected
from evidence.bundle.write.run import BundleWriter
from evidence.model.bundles import Run
from evidence.model.digests import sha256
from evidence.model.environment import Environment
from evidence.model.errors import EvidenceError, ToolError, UsageError
from evidence.model.extras import require_extra
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.layout import CONFIG_FILE
from evidence.model.startup import dataclass
from evidence.recorder.cluster.messages import Order, PackedRun, Slot
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.output.manifest import planned_facts
from evidence.recorder.plan import Plan
from evidence.recorder.recorder import Recorded
from evidence.rules.workers import departures
from evidence.source.dependencies.siblings import find_siblings
from evidence.source.dependencies.venv import venv_folder
from evidence.store.folders import ensure_folder
from evidence.store.install import install_bundle, refuse_conflicts
from evidence.store.project import Project

if TYPE_CHECKING:
    from evidence.recorder.cluster.client import Cluster

# Dask would take an empty address for an order to start a cluster of its own.
_ADDRESS = re.compile(r"(?:(?:tcp|tls|wss?)://)?(?:[\w.-]+|\[[0-9a-fA-F:.]+\]):[0-9]{1,5}")


@contextmanager
def connected(address: str) -> Iterator["Cluster"]:
    """Connect to a scheduler. Raises UsageError without the extra, and ToolError if it does not answer."""
    if not _ADDRESS.fullmatch(address := address.strip().removesuffix("/")):
        hint = "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        raise UsageError.of("bad_usage", "--dask names no scheduler's address", hint=hint)
    require_extra("dask", "distributed", "--dask")
    from evidence.recorder.cluster.client import connect

    with connect(address) as cluster:
        yield cluster


def refuse_what_cannot_travel(project: Project, plan: Plan, commit: str) -> None:
    """Raise UsageError if the plan needs something of this machine, beyond the commit."""
    siblings = find_siblings(
        project.repository, project.inputs_of(plan.parsed, plan.reference, commit).entries
    )
    local_only = {
        f"it depends on {join_truncated(siblings)}, outside the repository": siblings,
        f"the secrets of mode `{plan.mode_name}` are never sent to workers": plan.secret_names,
        "the file of --fixture-log is not sent to workers": plan.options.fixture_log,
        "--keep-workdir would leave folders on the workers": plan.options.keep_workdir,
        f"{CONFIG_FILE} is not the committed one": project.config_at(commit).raw != plan.parsed.raw,
    }
    for message in (message for message, applies in local_only.items() if applies):
        raise UsageError.of("cannot_travel", message)


def dirty_tree_refusal(dirty: tuple[str, ...]) -> UsageError:
    message = f"workers get only the commit, and these differ from it: {join_truncated(dirty)}"
    return UsageError.of("cannot_travel", message, hint="Commit, stash or ignore them, or leave out --dask.")


@dataclass
class ClusterRecorder:
    """Records a plan's runs on the workers. Making it sends the commit, and raises what would stop a run."""

    cluster: "Cluster"
    project: Project
    plan: Plan
    tree: str
    """A commit, or a private one that stands for an uncommitted tree."""
    interrupt: Interrupt
    is_base: bool = False

    def __post_init__(self) -> None:
        project, plan, repository = self.project, self.plan, self.project.repository
        self.artifacts = project.artifacts.of_base() if self.is_base else project.artifacts
        self.commit = repository.real_commit(self.tree)
        self.lost_attempts = 0
        """How many attempts began on a worker and gave no run."""
        inputs = project.inputs_of(plan.parsed, plan.reference, self.tree)
        self._planned = {"kind": "run", **planned_facts(project, plan, self.tree)}
        self._sent = self.cluster.send(repository, self.tree)
        parts = plan.parts.values()
        missing = self._sent.snapshot.problems_for(inputs)
        if missing and not any(part.inputs_only for part in parts):
            message = f"this clone lacks part of the commit: {join_truncated(missing)}"
            raise UsageError.of("cannot_travel", message, hint="Fetch the submodules, LFS objects or blobs.")
        venvs = tuple(part.venv for part in parts if part.venv and venv_folder(project.root, part.venv))
        made = repository.private.trees.get(self.tree)
        self._order = Order(repository.prefix, plan.reference, plan.options, venvs, made, self.is_base)
        self._environments = self.cluster.prepare(self._sent, self._order)

    @property
    def environment(self) -> Environment:
        """The environment that all workers have. It is unknown if they differ, so nothing is reused."""
        return self._environments[0] if len({e.sha256 for e in self._environments}) == 1 else Environment()

    def record_all(
        self, seeds: Mapping[int, str], plan_sha256: str, report: Callable[[Recorded], None]
    ) -> list[EvidenceError]:
        """Record these slots, and report each run once it is filed. Return what stopped them, if anything."""
        from evidence.recorder.cluster.tasks import Tasks

        slots = [Slot(self._order, seed, number, plan_sha256) for number, seed in seeds.items()]
        tasks, kept = Tasks(self.cluster, self._sent, slots, self.interrupt), 0
        for slot, worker, packed in tasks.results():
            try:
                recorded = self._file(slot, packed)
            except EvidenceError as error:
                causes = [replace(f, message=f"worker {worker}: {f.message}") for f in error.findings]
                tasks.failures.append(ToolError(causes))
                continue
            kept += 1
            self.lost_attempts += recorded.bundle.require_valid().manifest.lost_attempts
            report(recorded)
        # Each run counts the attempts before it. Only the scheduler knows of slots that have no run.
        with suppress(ToolError):
            self.lost_attempts = max(self.lost_attempts, tasks.started() - kept)
        return tasks.failures

    def _file(self, slot: Slot, packed: PackedRun) -> Recorded:
        """Validate a worker's pack, compare it with the plan, and file it among the local runs."""
        runs = ensure_folder(self.artifacts.runs)
        own = {"slot": slot.number, "requested_seed": slot.seed, "plan_sha256": slot.plan_sha256}
        with ExitStack() as stack:
            (file := stack.enter_context(staging(runs)) / "pack").write_bytes(packed.pack)
            bundle = stack.enter_context(inspected(file))
            record = bundle.require_valid()
            if keys := departures(record.manifest, self._planned | own):
                raise ToolError.of("cluster_failed", f"its run differs from the plan in {', '.join(keys)}")
            assert isinstance(record, Run)
            refuse_conflicts([bundle], self.artifacts.folder_for)
            self._keep_products(record, packed)
            path = install_bundle(bundle, self.artifacts.folder_for, runs)
        bundle.files = Folder(path)
        return Recorded(path, bundle, [*packed.warnings, *self._unsent_variables(record)], path)

    def _keep_products(self, run: Run, packed: PackedRun) -> None:
        if not run.products:
            return
        with staging(ensure_folder(self.artifacts.products)) as folder:
            writer = BundleWriter(folder)
            for row in run.products:
                product = packed.products.get(row.name)
                is_inside = (folder / row.name).resolve().is_relative_to(folder.resolve())
                if not (product and is_inside and sha256(product.content) == row.sha256):
                    raise ToolError.of("cluster_failed", f"{row.name} is not the product that its run names")
                writer.write(row.name, [product.content], executable=product.is_executable)
            writer.sync()
            publish(folder, self.artifacts.products / run.manifest.run_id)

    def _unsent_variables(self, run: Run) -> list[Finding]:
        wanted = {name for part in self.plan.parts.values() for name in part.pass_env if name in os.environ}
        had = {name for step in run.config.steps for name in step.environment}
        names = sorted(wanted - had - self.plan.all_secret_names)
        message = f"`pass_env` names {join_truncated(names)}, set here but not on a worker"
        return [finding("variable_not_sent", message)] if names else []
