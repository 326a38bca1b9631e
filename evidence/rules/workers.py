"""Whether a cluster's worker may record for this client, and whether its run is the planned one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evidence.model.bundles import Record, Run
from evidence.model.findings import Finding, finding
from evidence.model.manifest import Manifest

CLOCK_SECONDS = 5
"""Runs are ordered by their dates, so a worker whose clock is off could hide a newer failure."""


class Machine(NamedTuple):
    """How a client or a worker describes itself."""

    version: str
    """Its version of this tool. It is empty if it has none that can work for a cluster."""
    platform: str
    time: float


def unfit_worker(worker: Machine, before: Machine, after: Machine) -> Finding | None:
    """Say why a worker may not record. The client described itself before it asked, and after the answer."""
    if worker.version != after.version:
        theirs = f"evidence {worker.version}" if worker.version else "no evidence that can use Dask"
        return finding("worker_mismatch", f"it has {theirs}, and this is evidence {after.version}")
    if worker.platform != after.platform:
        return finding("worker_mismatch", f"it is {worker.platform}, and this machine is {after.platform}")
    if (off := max(before.time - worker.time, worker.time - after.time)) > CLOCK_SECONDS:
        return finding("worker_mismatch", f"its clock is {off:.0f} s off", hint="Synchronize the clocks.")
    return None


def departures(manifest: Manifest, planned: Mapping[str, object]) -> list[str]:
    """Name the keys in which a returned bundle is not what was asked for."""
    return [key for key, value in planned.items() if getattr(manifest, key, None) != value]


def lost_attempt_warnings(record: Record) -> list[Finding]:
    """Warn of attempts whose outcome nobody knows. Any of them may have been a failure."""
    lost = max(record.manifest.lost_attempts, sum(run.manifest.lost_attempts for run in record.runs))
    if not lost:
        return []
    message = "1 attempt was lost with its worker" if lost == 1 else f"{lost} attempts were lost with workers"
    return [finding("lost_attempts", message)]


def environment_warnings(runs: Sequence[Run]) -> list[Finding]:
    """Warn where the runs of one batch had different packages or programs."""
    count = len({run.manifest.environment_sha256 for run in runs})
    return [finding("environments_differ", f"its runs had {count} different environments")] * (count > 1)
