"""`evidence batch`: record seeds x repeats from one commit, and keep every outcome."""

import re
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import field, replace
from typing import TYPE_CHECKING

from evidence.bundle.check import BundleCheck
from evidence.model.config import Capability
from evidence.model.errors import EvidenceError, ToolError, UsageError
from evidence.model.findings import Finding, finding
from evidence.model.layout import utc_now
from evidence.model.limits import LIMITS
from evidence.model.outcome import Summary, summarise
from evidence.model.startup import dataclass
from evidence.recorder.batch import BatchResult, batch_result, seal_batch
from evidence.recorder.interrupts import Interrupt, catching_interrupts
from evidence.recorder.output.capture import Sink
from evidence.recorder.plan import Plan, RunOptions, make_plan, parse_seed
from evidence.recorder.recorder import Recorded, Recorder
from evidence.rules.batches import plan_sha256, planned_slots
from evidence.source.git.status import working_state
from evidence.store.folders import new_batch
from evidence.store.project import AnyPath, Project

if TYPE_CHECKING:
    from evidence.recorder.cluster.recorder import ClusterRecorder

Progress = Callable[[int, int, Summary | None], object]
"""Called with the number of runs done, their total, and the run that has just ended."""


class NothingRecorded(Exception):
    """A batch on a cluster was stopped before any run began, so there is nothing to seal."""


def _refuse_overrides(capability: Capability, scenario: str | None, seeds: object, runs: int | None) -> None:
    """Raise UsageError if an option sets what the capability fixes."""
    overridden = {
        "--scenario": scenario not in (None, capability.scenario),
        "--seeds": seeds is not None and capability.needs_batch,
        "--runs": runs is not None and capability.needs_batch,
    }
    for flag, is_given in overridden.items():
        if is_given:
            message = f"--capability takes {flag} from evidence.toml"
            raise UsageError.of("bad_usage", message, hint=f"Leave out {flag}.")


def _parse_shard(text: str | None) -> tuple[int, int]:
    """Return the shard's number, counted from 1, and the total. A whole batch is shard 0 of 1."""
    if text is None:
        return 0, 1
    parsed = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
    if not parsed or not 1 <= int(parsed[1]) <= int(parsed[2]):
        raise UsageError.of(
            "bad_usage", f"--shard `{text}` is not I/N", hint="I counts from 1 to N, as in 2/4."
        )
    return int(parsed[1]), int(parsed[2])


def check_size(seeds: Sequence[str], runs: int, jobs: int, shards: int) -> None:
    """Raise UsageError unless these numbers make a batch that is within the limits."""
    total = len(seeds) * runs
    if runs < 1 or jobs < 1:
        raise UsageError.of("bad_usage", "--runs and --jobs must be at least 1")
    if len(set(seeds)) != len(seeds):
        raise UsageError.of("bad_usage", "--seeds repeats a seed", hint="Use --runs for repeats.")
    if total > LIMITS.batch_runs:
        raise UsageError.of("limit_exceeded", f"a batch has at most {LIMITS.batch_runs} runs, not {total}")
    if shards > total:
        raise UsageError.of(
            "bad_usage", f"{total} runs cannot fill {shards} shards", hint="Use fewer shards."
        )


@dataclass
class _Slots:
    """Records a batch's slots, and starts no more after an interrupt or a failure of the tool."""

    recorder: "Recorder | ClusterRecorder"
    seeds: dict[int, str]
    plan_sha256: str
    output: Sink | None
    progress: Progress
    done: list[Recorded] = field(default_factory=list)
    failures: list[BaseException] = field(default_factory=list)
    _reporting: threading.Lock = field(default_factory=threading.Lock)

    def record_all(self, jobs: int) -> None:
        """Record every slot, here or on the cluster. Errors are gathered in `failures`."""
        self.progress(0, len(self.seeds), None)
        if not isinstance(self.recorder, Recorder):
            try:
                self.failures += self.recorder.record_all(self.seeds, self.plan_sha256, self._report)
            except OSError as failure:
                self.failures.append(failure)
            return
        with ThreadPoolExecutor(jobs) as pool:
            for slot in self.seeds:
                pool.submit(self._attempt, self.recorder, slot)

    def _attempt(self, recorder: Recorder, slot: int) -> None:
        # The first slot is always recorded, so that even a batch interrupted at once can be sealed.
        if self.failures or (recorder.interrupt.name and slot != next(iter(self.seeds))):
            return
        try:
            self._record(recorder, slot)
        except BaseException as failure:
            self.failures.append(failure)

    def _record(self, recorder: Recorder, slot: int) -> None:
        last_byte = b"\n"

        def show(chunk: bytes) -> None:
            nonlocal last_byte
            last_byte = chunk[-1:] or last_byte
            if self.output:
                self.output(chunk)

        plan = replace(recorder.plan, seed=self.seeds[slot])
        recorded = recorder.record(plan, show if self.output else None, slot, self.plan_sha256)
        # Reported before this thread takes its next slot, so that the line never splits a run's output.
        with self._reporting:
            if last_byte != b"\n":
                with suppress(OSError):
                    show(b"\n")
            self._report(recorded)

    def _report(self, recorded: Recorded) -> None:
        self.done.append(recorded)
        summary = summarise(recorded.bundle.require_valid().manifest, recorded.path)
        self.progress(len(self.done), len(self.seeds), summary)

    def error(self, sealed: BundleCheck | None) -> BaseException:
        """Return the first failure, with what became of the runs that had finished."""
        first = self.failures[0]
        causes: list[Finding]
        if isinstance(first, EvidenceError):
            causes = first.findings
        elif isinstance(first, OSError):
            causes = [finding("io_failed", first.strerror or type(first).__name__, first.filename or "")]
        else:
            return first
        kept = f"{len(self.done)} of {len(self.seeds)} runs finished and are kept"
        fate = "the batch is sealed with these alone" if sealed else "the batch could not be sealed"
        place = sealed.files.label if sealed else self.done[0].path.parent
        return ToolError([*causes, finding("batch_incomplete", f"{kept}; {fate}", place)])


def batch(
    options: RunOptions,
    *,
    scenario: str | None = None,
    capability: str | None = None,
    seeds: Sequence[int | str] | None = None,
    runs: int | None = None,
    jobs: int = 1,
    shard: str | None = None,
    allow_unverified: bool = False,
    dask: str | None = None,
    project: AnyPath = ".",
    output: Sink | None = None,
    progress: Progress = lambda *_: None,
) -> BatchResult:
    """Record and seal a batch or one shard of it, and judge it for the capability if one is named.

    Failed runs are a result. Raises UsageError for a wrong request, and ToolError if the tool itself fails.
    """
    found = Project.find(project)
    if wanted := None if capability is None else found.parsed.capability(capability):
        _refuse_overrides(wanted, scenario, seeds, runs)
        scenario = wanted.scenario
        if wanted.needs_batch:
            seeds, runs = wanted.seeds, wanted.runs
    if scenario is None:
        hint = "Pass --scenario ID, or --capability ID of a capability that has one."
        raise UsageError.of("bad_usage", "no scenario was named", hint=hint)
    given = [parse_seed(seed) for seed in seeds or ()]
    plan = make_plan(found.parsed, scenario, given[0] if given else None, options)
    planned, runs = given or [plan.seed], 1 if runs is None else runs
    number, shards = _parse_shard(shard)
    check_size(planned, runs, jobs, shards)
    if dask is not None and jobs > 1:
        hint = "Leave out --jobs: each worker records as many runs at a time as it has threads."
        raise UsageError.of("bad_usage", "--jobs and --dask exclude each other", hint=hint)
    with found, catching_interrupts() as interrupt, ExitStack() as stack:
        recorder = _recorder(found, plan, dask, interrupt, stack)
        try:
            sealed, done = record_batch(
                recorder,
                planned,
                runs,
                shard=number,
                shards=shards,
                jobs=jobs,
                output=output,
                progress=progress,
            )
        except NothingRecorded:
            raise SystemExit(128 + signal.Signals[interrupt.name or "SIGTERM"]) from None
    warnings = [warning for recorded in done for warning in recorded.warnings]
    kept = tuple(str(recorded.workdir) for recorded in done if options.keep_workdir)
    return replace(batch_result(found, sealed, wanted, allow_unverified, warnings), workdirs=kept)


def _recorder(
    project: Project, plan: Plan, dask: str | None, interrupt: Interrupt, stack: ExitStack
) -> "Recorder | ClusterRecorder":
    if dask is None:
        return Recorder(project, plan, interrupt)
    from evidence.recorder.cluster import recorder as remote

    repository = project.repository
    if dirty := working_state(repository, plan.parsed.config.paths.own_outputs(repository.prefix)).dirty:
        raise remote.dirty_tree_refusal(dirty)
    remote.refuse_what_cannot_travel(project, plan, project.head)
    cluster = stack.enter_context(remote.connected(dask))
    return remote.ClusterRecorder(cluster, project, plan, project.head, interrupt)


def record_batch(
    recorder: "Recorder | ClusterRecorder",
    seeds: Sequence[str],
    runs: int,
    *,
    shard: int = 0,
    shards: int = 1,
    jobs: int = 1,
    output: Sink | None = None,
    progress: Progress = lambda *_: None,
) -> tuple[BundleCheck, list[Recorded]]:
    """Record and seal a batch, and return it with its runs. Raises ToolError if the tool itself fails."""
    started_at = utc_now()
    digest = plan_sha256(recorder.commit or "", recorder.plan.scenario_sha256, seeds, runs, shards)
    slots = _Slots(recorder, planned_slots(seeds, runs, shard, shards), digest, output, progress)
    # Staged first: while it is there, `prune` knows that a batch still needs its runs.
    with new_batch(recorder.artifacts) as folder:
        slots.record_all(jobs)
        if not slots.done:
            raise slots.failures[0] if slots.failures else NothingRecorded
        try:
            sealed = seal_batch(
                folder,
                [run for recorded in slots.done for run in recorded.bundle.require_valid().runs],
                seeds=",".join(seeds),
                runs=runs,
                shard=shard,
                shards=shards,
                timestamp_utc=started_at,
                finished_at_utc=utc_now(),
                interrupted=recorder.interrupt.name,
                lost_attempts=0 if isinstance(recorder, Recorder) else recorder.lost_attempts,
            )
        except (EvidenceError, OSError) as failure:
            slots.failures.append(failure)
            raise slots.error(None) from None
    if slots.failures:
        raise slots.error(sealed)
    return sealed, slots.done
