"""`evidence batch`: record seeds x repeats from one commit, and keep every outcome."""

import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace

from evidence.actions.batch_sealing import BatchResult, batch_result, seal_batch
from evidence.actions.project import AnyPath, Project
from evidence.actions.recorder import Recorded, Recorder
from evidence.model.config import Capability
from evidence.model.errors import UsageError
from evidence.model.layout import utc_now
from evidence.model.limits import LIMITS
from evidence.model.outcome import Summary, summarise
from evidence.rules.batches import plan_sha256, planned_slots
from evidence.runner.capture import Sink
from evidence.runner.interrupts import catching_interrupts
from evidence.runner.plan import RunOptions, make_plan, parse_seed
from evidence.store.disk import staging

Progress = Callable[[int, int, Summary | None], object]
"""Called with the number of runs done, their total, and the run that has just ended."""


@dataclass(frozen=True, kw_only=True)
class BatchRequest:
    scenario: str | None = None
    capability: str | None = None
    seeds: Sequence[int | str] | None = None
    runs: int | None = None
    jobs: int = 1
    shard: str | None = None
    allow_unverified: bool = False


def _from_registry(request: BatchRequest, capability: Capability) -> BatchRequest:
    """What the registry fixes in advance cannot be chosen on the command line."""
    overridden = {
        "--scenario": request.scenario not in (None, capability.scenario),
        "--seeds": request.seeds is not None and capability.needs_batch,
        "--runs": request.runs is not None and capability.needs_batch,
    }
    for flag in (flag for flag, given in overridden.items() if given):
        raise UsageError.of(
            "bad_usage", f"--capability takes {flag} from evidence.toml", hint=f"Leave out {flag}."
        )
    seeds, runs = capability.seeds or request.seeds, capability.runs or request.runs
    return replace(request, scenario=capability.scenario, seeds=seeds, runs=runs)


def _parse_shard(text: str | None) -> tuple[int, int]:
    if text is None:
        return 0, 1
    parsed = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())
    if not parsed or not 1 <= int(parsed[1]) <= int(parsed[2]):
        raise UsageError.of(
            "bad_usage", f"--shard `{text}` is not I/N", hint="I counts from 1 to N, as in 2/4."
        )
    return int(parsed[1]), int(parsed[2])


def _check_size(seeds: Sequence[str], runs: int, jobs: int, shards: int) -> None:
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


def batch(
    request: BatchRequest,
    options: RunOptions,
    *,
    project: AnyPath = ".",
    output: Sink | None = None,
    progress: Progress = lambda *_: None,
) -> BatchResult:
    found = Project.find(project)
    capability = found.registry.capability(request.capability) if request.capability else None
    request = _from_registry(request, capability) if capability else request
    if request.scenario is None:
        hint = "Pass --scenario ID, or --capability ID of a capability that has one."
        raise UsageError.of("bad_usage", "no scenario was named", hint=hint)
    given = [parse_seed(seed) for seed in request.seeds or ()]
    plan = make_plan(found.registry, request.scenario, given[0] if given else None, options)
    seeds, runs = given or [plan.seed], 1 if request.runs is None else request.runs
    shard, shards = _parse_shard(request.shard)
    _check_size(seeds, runs, request.jobs, shards)
    slots = planned_slots(seeds, runs, shard, shards)

    with catching_interrupts() as interrupt:
        recorder, started_at = Recorder(found, plan, interrupt), utc_now()
        digest = plan_sha256(recorder.commit or "", plan.scenario_sha256, seeds, runs, shards)
        broke = threading.Event()

        def record_slot(slot: int) -> Recorded | None:
            # The first slot is always recorded, so that even a batch interrupted at once can be sealed.
            if broke.is_set() or (interrupt.name and slot != next(iter(slots))):
                return None
            try:
                return recorder.record(replace(plan, seed=slots[slot]), output, slot, digest)
            except BaseException:
                broke.set()
                raise

        # Staged first: while it is there, `prune` knows that a batch still needs its runs.
        with staging(found.artifacts.prepared(found.artifacts.batches)) as folder:
            done: list[Recorded] = []
            with ThreadPoolExecutor(request.jobs) as pool:
                try:
                    progress(0, len(slots), None)
                    for future in as_completed([pool.submit(record_slot, slot) for slot in slots]):
                        if recorded := future.result():
                            done.append(recorded)
                            progress(
                                len(done),
                                len(slots),
                                summarise(recorded.bundle.sound().manifest, recorded.path),
                            )
                finally:
                    broke.set()
            sealed = seal_batch(
                folder,
                [run for recorded in done for run in recorded.bundle.sound().runs],
                seeds=",".join(seeds),
                runs=runs,
                shard=shard,
                shards=shards,
                timestamp_utc=started_at,
                finished_at_utc=utc_now(),
                interrupted=interrupt.name,
            )
    warnings = [warning for recorded in done for warning in recorded.warnings]
    return batch_result(found, sealed, capability, request.allow_unverified, warnings)
