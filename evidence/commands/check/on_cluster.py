"""Records the jobs of `check --dask` on a cluster."""

import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from evidence.commands.batch import NothingRecorded, check_size, record_batch
from evidence.commands.check.jobs import Job, Recording, ThisMachine
from evidence.model.environment import Environment
from evidence.model.startup import dataclass
from evidence.recorder.cluster.recorder import ClusterRecorder, refuse_what_cannot_travel
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.plan import Plan
from evidence.recorder.recorder import Recorded

if TYPE_CHECKING:
    from evidence.recorder.cluster.client import Cluster


@dataclass
class OnCluster:
    """A backend whose environment is the workers', so that only a run which had theirs is reused."""

    cluster: "Cluster"
    here: ThisMachine
    kept_here: set[str]
    """The scenarios whose metrics are compared with the base's, which takes one machine for both."""
    local_jobs: threading.Semaphore

    def environment(self, plan: Plan, commit: str) -> Environment:
        if plan.reference in self.kept_here:
            return self.here.environment(plan, commit)
        refuse_what_cannot_travel(self.here.project, plan, commit)
        return ClusterRecorder(self.cluster, self.here.project, plan, commit, Interrupt()).environment

    def prepare(self, job: Job, interrupt: Interrupt) -> Callable[[], Recording | None]:
        if job.plan.reference in self.kept_here:
            return partial(self._record_here, self.here.prepare(job, interrupt), interrupt)
        check_size(job.seeds, job.key.runs or 1, 1, 1)
        commit = job.base or self.here.project.head
        recorder = ClusterRecorder(
            self.cluster, self.here.project, job.plan, commit, interrupt, bool(job.base)
        )
        return partial(_record, job, recorder)

    def _record_here(self, record: Callable[[], Recording | None], interrupt: Interrupt) -> Recording | None:
        with self.local_jobs:
            return None if interrupt.name else record()


def _record(job: Job, recorder: ClusterRecorder) -> Recording | None:
    if job.key.runs is not None:
        try:
            return Recording.of_batch(*record_batch(recorder, job.seeds, job.key.runs))
        except NothingRecorded:
            return None
    done: list[Recorded] = []
    for failure in recorder.record_all({0: job.plan.seed}, "", done.append):
        raise failure
    return Recording(done[0].bundle, done[0].warnings) if done else None
