"""Decides what other runs that did not pass mean for a bundle. Every command asks here."""

from collections.abc import Iterable, Sequence
from datetime import date

from evidence.model.bundles import Record, Run
from evidence.model.config import Capability
from evidence.model.findings import Finding, Judgement, finding, join_truncated
from evidence.model.manifest import Manifest, RunManifest
from evidence.model.startup import dataclass
from evidence.rules.named_tests import is_quarantined

_SAME_EXPERIMENT = ("project_dir", "scenario", "inputs_sha256", "scenario_sha256")


@dataclass(frozen=True, kw_only=True)
class KnownFailure:
    """A run of a commit, with a bundle's inputs and scenario, that failed, crashed or timed out."""

    run_id: str
    result: str
    seed: str
    passed: int
    excusable_tests: tuple[str, ...] = ()
    """Its failing tests, if nothing else is wrong with it. Gathered only where there is a quarantine."""
    in_setup: bool = False
    """Only a `setup` step failed, so it says nothing about the tests."""


def unreadable_failure(record: Record, run_id: str) -> KnownFailure:
    """Stand in for a failure of a bundle's inputs that cannot be read. It may have had the bundle's seed."""
    return KnownFailure(
        run_id=run_id, result="UNREADABLE", seed=record.runs[0].manifest.requested_seed, passed=0
    )


def is_failure(manifest: Manifest) -> bool:
    """Tell whether a bundle is one run that failed, crashed or timed out.

    A run that was stopped by hand before anything failed, or that only read a fixture, is none.
    """
    if not isinstance(manifest, RunManifest) or manifest.input_source != "live":
        return False
    return manifest.result == "FAIL" if manifest.interrupted else manifest.result != "PASS"


def is_failure_of(record: Record, other: Manifest) -> bool:
    """Tell whether `other` is a failure of a commit, outside this bundle, that tried the same thing."""
    return (
        is_failure(other)
        and other.source_snapshot == "git_archive"
        and all(run.manifest.run_id != other.run_id for run in record.runs)
        and all(getattr(other, key) == getattr(record.manifest, key) for key in _SAME_EXPERIMENT)
    )


def failed_in_setup(run: Run) -> bool:
    """Tell whether `setup` steps are all that went wrong in a run."""
    return {step.role for step in run.failed_steps} == {"setup"}


def newest_run_id(record: Record) -> str:
    """Return the id of the bundle's last run. A merged batch's own id may be much later."""
    return max(run.manifest.run_id for run in record.runs)


def judge_failures(
    capability: Capability, record: Record, failures: Iterable[KnownFailure], today: date
) -> Judgement:
    """Hold other runs' failures against a bundle.

    One that is newer is `contradicted`. An older one, or one of a `setup` step, warns `other_run_failed`.
    A failure counts only if it had one of the bundle's seeds, and no quarantine excuses it.
    """
    seeds, newest = {run.manifest.requested_seed for run in record.runs}, newest_run_id(record)
    newer: list[KnownFailure] = []
    others: list[KnownFailure] = []
    for failure in dict.fromkeys(failures):
        has_enough = failure.passed >= (capability.min_passed or 0)
        is_excused = has_enough and is_quarantined(capability, failure.excusable_tests, today)
        if failure.seed in seeds and not is_excused:
            (newer if failure.run_id > newest and not failure.in_setup else others).append(failure)
    return Judgement(_naming("contradicted", newer), _naming("other_run_failed", others))


def _naming(code: str, failures: Sequence[KnownFailure]) -> list[Finding]:
    names = join_truncated(f"{each.run_id} ({each.result}{' in setup' * each.in_setup})" for each in failures)
    return [finding(code, f"the same inputs and seed did not pass in {names}")] if names else []
