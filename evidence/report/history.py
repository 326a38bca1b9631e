"""What changed: one bundle against an earlier one, and a capability's values over its pins."""

import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evidence.bundle.check import BundleCheck
from evidence.model.config import Capability
from evidence.model.outcome import Summary, summarise
from evidence.model.startup import dataclass
from evidence.rules.changes import (
    CaseChanges,
    MetricMove,
    MetricValue,
    case_changes,
    metric_moves,
    metric_values,
    statuses,
)
from evidence.rules.drift import recorded_changes
from evidence.rules.terms import check_name, checked_values


class Point(NamedTuple):
    """One bundle in a capability's charts."""

    run_id: str
    role: str
    """`pin` or `earlier pin`."""
    summary: Summary | None
    """None for a damaged bundle."""
    metrics: Mapping[str, MetricValue]


@dataclass(frozen=True)
class History:
    """The bundles in a capability's charts, and how many older pins were left out."""

    points: Sequence[Point] = ()
    """Oldest first."""
    left_out: int = 0


@dataclass(frozen=True)
class Comparison:
    """What differs between a change and its base, or between a pin and the one before."""

    before: Summary
    after: Summary
    tests: CaseChanges
    metrics: Sequence[MetricMove]
    environment: Sequence[str]


def point_of(bundle: BundleCheck, run_id: str, role: str, policy: Capability) -> Point:
    """Return a bundle's point on the charts. The metrics and ratios that the policy checks come first."""
    if bundle.findings:
        return Point(run_id, role, None, {})
    record = bundle.require_valid()
    measured = metric_values(record)
    checked = {
        name: measured.get(name, MetricValue(statistics.median(values), ""))
        for check in policy.checks
        if (values := checked_values(check, record.runs)) and (name := check_name(check))
    }
    return Point(run_id, role, summarise(record.manifest, run_id), checked | measured)


def compare(before: BundleCheck, after: BundleCheck) -> Comparison | None:
    """Compare two bundles, unless one is damaged."""
    if before.findings or after.findings:
        return None
    old, new = before.require_valid(), after.require_valid()
    tests = (statuses((run.tests() for run in each.runs), with_step=False) for each in (before, after))
    return Comparison(
        summarise(old.manifest, ""),
        summarise(new.manifest, ""),
        case_changes(*tests),
        [move for move in metric_moves(old, new) if move.before != move.after],
        recorded_changes(old, new),
    )
