"""Says why the answer of the last `check` no longer holds, so that `report` does not show it."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta

from evidence.model.bundles import Record
from evidence.model.check import CapabilityCheck
from evidence.model.config import Capability
from evidence.model.outcome import summarise
from evidence.rules.capability import too_old
from evidence.rules.drift import InstalledFacts, package_drift
from evidence.rules.other_runs import KnownFailure, judge_failures
from evidence.rules.reuse import REUSE_DAYS


def other_source(judged_commit: str, judged_tree: str, commit: str, tree: str) -> Iterator[str]:
    """Compare what a check judged with what it would judge now. A check before 2.0.0 names no tree."""
    if judged_commit != commit:
        yield "HEAD is another commit now"
    if judged_tree != tree:
        yield "the files have changed since" if judged_tree else "an earlier release made it"


def judged_checkout(judged: str, flags: Collection[str]) -> bool:
    """Tell whether a check answered for HEAD as it was checked out, so that any edit outdates it."""
    return judged == "commit" and "--commit" not in flags


def edited_since(changed_files: Collection[str]) -> Iterator[str]:
    """Refuse a check of a checkout that has these edits now."""
    if changed_files:
        yield "tracked files have changed since"


def out_of_date(finished_at_utc: str, now: datetime) -> Iterator[str]:
    """Refuse a check that is too old to reuse, or is dated a day or more ahead."""
    if not _stamp(now, -REUSE_DAYS) < finished_at_utc < _stamp(now, 1):
        yield f"it is not from the last {REUSE_DAYS} days"


def _stamp(now: datetime, days: int) -> str:
    return f"{now + timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"


def other_policy(
    name: str, capability: Capability | None, finished_at_utc: str, now: datetime
) -> Iterator[str]:
    """Refuse a check of a capability that is gone, or whose waiver or quarantine has ended since."""
    if capability is None:
        yield f"`{name}` is no capability"
        return
    last_days = [each.until for each in (capability.waiver, *capability.quarantine) if each]
    if any(finished_at_utc[:10] <= str(day) < str(now.date()) for day in last_days):
        yield f"a waiver or quarantine of `{name}` has ended since"


def other_bundle(row: CapabilityCheck, record: Record | None) -> Iterator[str]:
    """Refuse a row whose bundle is not as the check saw it. `record` is None if that is gone or damaged."""
    if row.summary and not (record and summarise(record.manifest, row.summary.path) == row.summary):
        yield f"the bundle of `{row.capability}` is gone or damaged"


def no_longer_proven(
    name: str, capability: Capability, record: Record, failures: Iterable[KnownFailure], now: datetime
) -> Iterator[str]:
    """Refuse a pass that has grown too old, or whose inputs had these `failures` after the check."""
    if too_old(capability, record, now):
        yield f"the bundle of `{name}` has passed its `max_age_days`"
    if any(judge_failures(capability, record, failures, now.date())):
        yield f"a later run of `{name}` did not pass"


def other_packages(name: str, record: Record, installed: InstalledFacts) -> Iterator[str]:
    """Refuse a run of this platform whose packages are not those installed now."""
    is_of_here = (installed.os, installed.arch) == (record.manifest.os, record.manifest.arch)
    if is_of_here and package_drift(record, installed):
        yield f"other packages are installed for `{name}` now"
