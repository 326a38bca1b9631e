"""Other runs of a bundle's inputs that did not pass."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from evidence.model.bundles import Record
from evidence.model.config import Capability
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.manifest import Manifest, RunManifest
from evidence.rules.named_tests import is_quarantined

_SAME_EXPERIMENT = ("project_dir", "scenario", "inputs_sha256", "scenario_sha256")


@dataclass(frozen=True, kw_only=True)
class KnownFailure:
    """A clean run of the same inputs and scenario that failed, crashed or timed out."""

    run_id: str
    result: str
    seed: str
    passed: int
    excusable_tests: tuple[str, ...] = ()
    """Its failing tests, if nothing else is wrong with it. Gathered only where there is a quarantine."""


def unreadable_failure(record: Record, run_id: str) -> KnownFailure:
    """Stand in for a failure of a bundle's inputs that cannot be read. It may have had the bundle's seed."""
    return KnownFailure(
        run_id=run_id, result="UNREADABLE", seed=record.runs[0].manifest.requested_seed, passed=0
    )


def is_failure_of(record: Record, other: Manifest) -> bool:
    """Tell whether `other` is a run, outside this bundle, that tried the same thing and did not pass."""
    if not isinstance(other, RunManifest) or other.source_snapshot != "git_archive":
        return False
    # A run that was stopped by hand before anything failed, or that ran nothing, says nothing.
    if other.result == "PASS" or (other.interrupted and other.result != "FAIL"):
        return False
    if other.input_source != "live" or any(run.manifest.run_id == other.run_id for run in record.runs):
        return False
    return all(getattr(other, key) == getattr(record.manifest, key) for key in _SAME_EXPERIMENT)


def newest_run_id(record: Record) -> str:
    """Return the id of the bundle's last run. A merged batch's own id may be much later."""
    return max(run.manifest.run_id for run in record.runs)


def unexcused(
    capability: Capability, record: Record, failures: Iterable[KnownFailure], today: date
) -> list[KnownFailure]:
    """Return the failures that had one of the bundle's seeds, and that no quarantine excuses."""
    seeds = {run.manifest.requested_seed for run in record.runs}

    def is_excused(failure: KnownFailure) -> bool:
        enough = failure.passed >= (capability.min_passed or 0)
        return enough and is_quarantined(capability, failure.excusable_tests, today)

    return [failure for failure in failures if failure.seed in seeds and not is_excused(failure)]


def contradictions(
    capability: Capability, record: Record, failures: Iterable[KnownFailure], today: date
) -> list[KnownFailure]:
    """Return the unexcused failures that are newer than the bundle."""
    newest = newest_run_id(record)
    return [each for each in unexcused(capability, record, failures, today) if each.run_id > newest]


def failure_warnings(failures: Sequence[KnownFailure]) -> list[Finding]:
    """Return one `other_run_failed` that names these failures, if there are any."""
    names = join_truncated(f"{failure.run_id} ({failure.result})" for failure in failures)
    return [finding("other_run_failed", f"the same inputs and seed did not pass in {names}")] if names else []
