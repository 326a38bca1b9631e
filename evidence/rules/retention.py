"""Decides which bundles `prune` may remove, from the local runs and from a shared store alike."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Literal, NamedTuple, Protocol, TypeVar

from evidence.model.config import Config
from evidence.model.manifest import Manifest
from evidence.rules.other_runs import is_failure
from evidence.rules.reuse import oldest_run_id

Verdict = Literal["pass", "commit failed", "tree failed", "did not pass", "none"]
"""`did not pass` is all that a store's name tells. Such a run may only have been interrupted."""


class Entry(NamedTuple):
    """What retention needs to know of a bundle. A store's object has all of it in its name."""

    run_id: str
    series: Hashable
    """The bundles of one series, such as a scenario's runs, are counted together."""
    inputs: tuple[str, str]
    """Its scenario and its inputs."""
    setting: Hashable
    """All else that two runs must share for the newer to say what the older did."""
    verdict: Verdict


class _Named(Protocol):
    """A folder. That of a bundle, or of a run's products, has the bundle's id as its name."""

    @property
    def name(self) -> str: ...


_Folder = TypeVar("_Folder", bound=_Named)


def verdict_of(manifest: Manifest) -> Verdict:
    """Tell what a local bundle says of its inputs. A stopped run and a failed batch say nothing."""
    if is_failure(manifest):
        return "commit failed" if manifest.source_snapshot == "git_archive" else "tree failed"
    return "pass" if manifest.result == "PASS" else "none"


def surplus(entries: Iterable[Entry], keep: int, cutoff: str) -> set[str]:
    """Return the ids below `cutoff` that are not among the newest `keep` of their series."""
    series = defaultdict(set)
    for entry in entries:
        series[entry.series].add(entry.run_id)
    return {
        run_id for ids in series.values() for run_id in sorted(ids, reverse=True)[keep:] if run_id < cutoff
    }


def outdated(
    entries: Iterable[Entry], batches: Iterable[set[str] | None], pinned: set[str], keep: int, cutoff: str
) -> set[str]:
    """Return the surplus ids that are not pinned. The runs that `batches` list count with their batch."""
    of_a_batch = set[str]().union(*filter(None, batches))
    return surplus((each for each in entries if each.run_id not in of_a_batch), keep, cutoff) - pinned


def removable(
    manifests: Mapping[_Folder, Manifest],
    children: Mapping[_Folder, set[str] | None],
    old: Collection[_Folder],
    pinned: set[str],
    *,
    alone: bool,
) -> list[_Folder]:
    """Return the local bundles to remove. Batches come first, so a crash never leaves one without its runs.

    `children` has the ids of each batch's runs, or None where it is too damaged to tell. `alone` says that no
    batch is being recorded, merged or unpacked.
    """
    of_a_batch = set[str]().union(*filter(None, children.values()))
    batches = [batch for batch in children if alone and batch in old]
    kept = [runs for batch, runs in children.items() if not (alone and batch in old)]
    needed = pinned.union(*filter(None, kept))
    # The runs of a live or damaged batch are listed nowhere, so any run with a plan may be one of them.
    knows_all_runs = alone and None not in kept
    return batches + [
        folder
        for folder, manifest in manifests.items()
        if manifest.kind == "run"
        and (folder in old or folder.name in of_a_batch)
        and folder.name not in needed
        and (knows_all_runs or not manifest.plan_sha256)
    ]


def stray_products(
    folders: Iterable[_Folder], pinned: Collection[str], cutoff: str, has_run: Callable[[_Folder], bool]
) -> list[_Folder]:
    """Return the folders of products below `cutoff` whose run died before its bundle was published."""
    return [each for each in folders if each.name < cutoff and each.name not in pinned and not has_run(each)]


def superseded(
    folders: Mapping[_Folder, Sequence[_Folder]],
    pins: Mapping[str, set[str] | None],
    on_other_branches: set[str],
    cutoff: str,
    runs_of: Callable[[_Folder], set[str] | None],
) -> list[_Folder]:
    """Return the former pins below `cutoff`, except the runs of a batch that stays.

    `folders` has the bundles in each capability's folder, and `pins` the ids that each capability needs. A
    broken pin has None, and then all its former ones stay. A file system may ignore the case of a name.
    """
    old = []
    for folder, bundles in folders.items():
        own = [ids for name, ids in pins.items() if name.lower() == folder.name.lower()]
        if None not in own:
            pinned = on_other_branches.union(*filter(None, own))
            kept = [each for each in bundles if each.name in pinned or each.name >= cutoff]
            needed = {each.name for each in kept}.union(*filter(None, map(runs_of, kept)))
            old += [each for each in bundles if each.name not in needed]
    return old


def failures_in_force(
    entries: Sequence[Entry], pins: Mapping[tuple[str, str], str], config: Config, now: datetime
) -> set[str]:
    """Return the ids of the failures without which an earlier pass could count again.

    `pins` has the id of the oldest known pin of each scenario and inputs. A pass may also lie where this
    clone cannot look, so a failure of a commit goes only if a newer one that stays can speak for it.
    The failure of an uncommitted tree matters only while an earlier pass is young enough to reuse.
    """
    ages = (oldest_run_id(each, now) for each in config.capabilities.values())
    reusable_after, oldest_pass = min(ages, default=f"{now:%Y%m%dT%H%M%S}"), dict(pins)
    for entry in (each for each in entries if each.verdict == "pass"):
        oldest_pass[entry.inputs] = min(entry.run_id, oldest_pass.get(entry.inputs, entry.run_id))
    needed, seen, are_alike = set(), set(), not _may_excuse_a_failure(config)
    for entry in sorted(entries, key=lambda each: each.run_id, reverse=True):
        kind = (entry.inputs, entry.setting, entry.verdict)
        if entry.verdict in ("commit failed", "did not pass"):
            follows_a_pass = entry.run_id > oldest_pass.get(entry.inputs, entry.run_id)
            is_settled = entry.verdict == "commit failed" or entry.inputs in pins
            if follows_a_pass or not (are_alike and is_settled and kind in seen):
                needed.add(entry.run_id)
        elif entry.verdict == "tree failed" and entry.run_id > reusable_after and kind not in seen:
            needed.add(entry.run_id)
        seen.add(kind)
    return needed


def _may_excuse_a_failure(config: Config) -> bool:
    """Tell whether a newer failure may count for less than an older: in a quarantine, or a `setup` step."""
    return any(each.quarantine for each in config.capabilities.values()) or any(
        step.setup for each in config.scenarios.values() for step in each.all_steps()
    )
