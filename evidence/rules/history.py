"""What a series of runs says of one test or one metric."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from evidence.model.manifest import RunManifest
from evidence.model.outcome import Summary
from evidence.model.startup import dataclass

PASSED, RETRIED, FAILED, SKIPPED, ABSENT = "PRFS-"
"""One letter for each outcome. A retried test failed, and then passed in the same run."""

Source = Literal["pin", "local", "store"]


class MetricKey(NamedTuple):
    """What makes the values of several runs one metric."""

    step: str
    name: str
    unit: str


@dataclass(frozen=True, kw_only=True)
class PastRun(Summary):
    """A run, and where it was found."""

    source: Source


@dataclass(frozen=True, kw_only=True)
class Trend:
    """What the histories of a test and of a metric share."""

    scenario: str
    step: str
    name: str
    repeated: int
    """On how many sets of inputs it ran more than once."""
    differed: int
    """On how many of those it did not always come out the same."""


@dataclass(frozen=True, kw_only=True)
class CaseTrend(Trend):
    """One test over a scenario's runs."""

    outcomes: str
    """A letter for each run of its scenario, oldest first."""
    passed: int
    failed: int
    skipped: int
    last_passed: PastRun | None
    last_failed: PastRun | None
    began_to_fail: PastRun | None
    """The first of the failures in a row that end with `last_failed`."""
    failing: bool
    """Whether the test has not passed since it last failed."""


@dataclass(frozen=True, kw_only=True)
class MetricTrend(Trend):
    """One metric over a scenario's runs."""

    unit: str
    values: tuple[float | None, ...]
    """One for each run of its scenario, oldest first. None where it was absent or not finite."""
    latest: float
    minimum: float
    median: float
    maximum: float


def same_inputs(manifests: Sequence[RunManifest]) -> list[list[int]]:
    """Group the positions of runs that had the same files, scenario and seed. A dirty run stands alone."""
    groups = defaultdict(list)
    for position, run in enumerate(manifests):
        is_known = run.source_snapshot == "git_archive" and run.inputs_sha256
        key = (run.inputs_sha256, run.scenario_sha256, run.requested_seed) if is_known else position
        groups[key].append(position)
    return list(groups.values())


def case_trend(
    step: str, name: str, outcomes: str, runs: Sequence[PastRun], groups: Sequence[Sequence[int]]
) -> CaseTrend:
    """Sum up one test. A run that skipped or lacked it neither ends nor starts a row of failures."""
    passing = outcomes.replace(RETRIED, PASSED)
    last_passed, last_failed = passing.rfind(PASSED), outcomes.rfind(FAILED)
    began = outcomes.find(FAILED, passing.rfind(PASSED, 0, max(last_failed, 0)) + 1)
    repeated = differed = 0
    for group in groups:
        if len(group) > 1 or outcomes[group[0]] == RETRIED:
            tries = "".join([outcomes[position] for position in group]).replace(RETRIED, FAILED + PASSED)
            repeated += tries.count(PASSED) + tries.count(FAILED) > 1
            differed += PASSED in tries and FAILED in tries
    return CaseTrend(
        scenario=runs[0].scenario,
        step=step,
        name=name,
        repeated=repeated,
        differed=differed,
        outcomes=outcomes,
        passed=passing.count(PASSED),
        failed=outcomes.count(FAILED),
        skipped=outcomes.count(SKIPPED),
        last_passed=runs[last_passed] if last_passed >= 0 else None,
        last_failed=runs[last_failed] if last_failed >= 0 else None,
        began_to_fail=runs[began] if began >= 0 else None,
        failing=last_failed > last_passed,
    )


def metric_trend(
    scenario: str,
    key: MetricKey,
    values: Sequence[float | None],
    groups: Sequence[Sequence[int]],
) -> MetricTrend:
    """Sum up one metric. It must have at least one value."""
    known = [value for value in values if value is not None]
    repeats = [[values[position] for position in group if values[position] is not None] for group in groups]
    return MetricTrend(
        scenario=scenario,
        **key._asdict(),
        repeated=sum(len(each) > 1 for each in repeats),
        differed=sum(len(set(each)) > 1 for each in repeats),
        values=tuple(values),
        latest=known[-1],
        minimum=min(known),
        median=statistics.median(known),
        maximum=max(known),
    )
