"""The runs and batches that `check` has to record, and recording them on this machine."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

from evidence.bundle.check import BundleCheck
from evidence.commands.check.needs import Need
from evidence.model.check import Event, Progress
from evidence.model.environment import Environment
from evidence.model.errors import UsageError
from evidence.model.findings import Finding
from evidence.model.outcome import summarise
from evidence.model.startup import dataclass
from evidence.recorder.fingerprint.part import SurveyCache
from evidence.recorder.fingerprint.survey import Survey
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.plan import Plan
from evidence.rules.reuse import Key
from evidence.rules.workers import environment_warnings
from evidence.store.project import Project

if TYPE_CHECKING:
    from evidence.recorder.recorder import Recorded, Recorder


class Job(NamedTuple):
    """One run, or one batch, that some capabilities share."""

    key: Key
    plan: Plan
    seeds: list[str]
    """The seeds of a batch, in the order in which the capability lists them."""
    reasons: dict[str, str]
    """Why it runs, by capability."""
    base: str | None = None
    """The commit to record from, into the base's own folder. None for the checkout."""
    purpose: str = ""
    """What a run of another commit is for, as its progress says: `base`, `old tests` or `proof`."""


def jobs_for(wanted: Iterable[tuple[Need, str]], base: str | None = None, purpose: str = "") -> list[Job]:
    """Make one job for all the needs that have the same key. Each need comes with its reason.

    Batches come first. One may be allowed a failure, which would contradict a single run from before it.
    """
    jobs: dict[Key, Job] = {}
    for need, why in wanted:
        seeds = [str(seed) for seed in need.capability.seeds or need.key.seeds]
        jobs.setdefault(need.key, Job(need.key, need.plan, seeds, {}, base, purpose)).reasons[need.name] = why
    return sorted(jobs.values(), key=lambda job: job.key.runs is None)


class Recording(NamedTuple):
    """What one job gave: its run or batch, and the recorder's warnings."""

    bundle: BundleCheck
    """The bundle has been validated, and published in the project's artifacts."""
    warnings: Sequence[Finding]

    @classmethod
    def of_batch(cls, sealed: BundleCheck, runs: Sequence["Recorded"]) -> Self:
        own = environment_warnings(sealed.require_valid().runs)
        return cls(sealed, [*dict.fromkeys(warning for run in runs for warning in run.warnings), *own])


class Backend(Protocol):
    """Where jobs are recorded."""

    def environment(self, plan: Plan, commit: str) -> Environment:
        """Return the environment that a run would have there now."""

    def prepare(self, job: Job, interrupt: Interrupt) -> Callable[[], Recording | None]:
        """Raise UsageError for whatever would stop the job. Return what records it, on any thread.

        That gives None if the job was stopped before it began.
        """


@dataclass
class ThisMachine:
    """The backend that records jobs locally."""

    project: Project
    has_base: bool

    def __post_init__(self) -> None:
        self._surveyed = SurveyCache(self.project)
        self._has_recorded = False

    def environment(self, plan: Plan, commit: str) -> Environment:
        survey = Survey(self._surveyed, plan, commit)
        # A run is watched where reuse is on. If none is looked up, the `runtime` command is left to the run.
        return survey.expected() if self.has_base or plan.options.watch else survey.before_steps

    def prepare(self, job: Job, interrupt: Interrupt) -> Callable[[], Recording]:
        # Loaded late: a check that reuses everything needs no recorder.
        from evidence.commands.batch import check_size
        from evidence.recorder.recorder import Recorder

        check_size(job.seeds, job.key.runs or 1, 1, 1)
        surveyed = None if self._has_recorded else self._surveyed
        recorder = Recorder(
            self.project, job.plan, interrupt, base=job.base, surveyed=surveyed, head=self.project.head
        )
        return partial(self._record, job, recorder)

    def _record(self, job: Job, recorder: "Recorder") -> Recording:
        from evidence.commands.batch import record_batch

        self._has_recorded = True
        if job.key.runs is None:
            recorded = recorder.record(job.plan, None)
            return Recording(recorded.bundle, recorded.warnings)
        return Recording.of_batch(*record_batch(recorder, job.seeds, job.key.runs))


class Prepared(NamedTuple):
    """A job that has been checked, with the function that records it."""

    job: Job
    record: Callable[[], Recording | None]


@dataclass
class Scheduler:
    """Records jobs, some at a time. It goes on after a failing run, and starts none after an interrupt."""

    backend: Backend
    interrupt: Interrupt
    at_a_time: int = 1
    progress: Progress | None = None
    _reporting: threading.Lock = field(default_factory=threading.Lock)

    def report(self, event: Event) -> None:
        if self.progress:
            with self._reporting:
                self.progress(event)

    def prepare(self, jobs: Iterable[Job]) -> tuple[list[Prepared], dict[str, UsageError]]:
        """Check each job. Return those that can run, and what stops each capability of the others."""
        prepared, obstacles = [], dict[str, UsageError]()
        for job in jobs:
            try:
                prepared.append(Prepared(job, self.backend.prepare(job, self.interrupt)))
            except UsageError as error:
                obstacles |= dict.fromkeys(job.reasons, error)
        return prepared, obstacles

    def record_all(self, prepared: Sequence[Prepared]) -> dict[str, Recording]:
        """Return each capability's recording. If the tool itself fails, raise once the running jobs end."""
        if not prepared:
            return {}
        from concurrent.futures import ThreadPoolExecutor

        done: dict[str, Recording] = {}
        failures: list[BaseException] = []

        def attempt(job: Job, record: Callable[[], Recording | None]) -> None:
            if failures or self.interrupt.name:
                return
            try:
                for name, why in job.reasons.items():
                    self.report(Event(name, "running", why, None, job.purpose))
                if (recording := record()) is None:
                    return
                summary = summarise(recording.bundle.require_valid().manifest, recording.bundle.files.label)
                for name, why in job.reasons.items():
                    done[name] = recording
                    self.report(Event(name, "recorded", why, summary, job.purpose))
            except BaseException as failure:
                failures.append(failure)

        for job, _ in prepared:
            for name, why in job.reasons.items():
                self.report(Event(name, "waiting", why, None, job.purpose))
        with ThreadPoolExecutor(self.at_a_time) as pool:
            for job, record in prepared:
                pool.submit(attempt, job, record)
        if failures:
            raise failures[0]
        return done
