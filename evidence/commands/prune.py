"""`evidence prune`: remove old local runs, superseded pins, or old objects of the shared store."""

import re
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from evidence.bundle.disk import locked, sweep
from evidence.model import layout
from evidence.model.config import Config
from evidence.model.errors import UsageError
from evidence.model.manifest import Manifest
from evidence.model.outcome import Outcome
from evidence.model.startup import dataclass
from evidence.rules.retention import (
    Entry,
    Verdict,
    failures_in_force,
    outdated,
    removable,
    stray_products,
    superseded,
    surplus,
    verdict_of,
)
from evidence.store.artifacts import Artifacts, bundles_in, runs_of
from evidence.store.folders import lock_products
from evidence.store.project import AnyPath, Project
from evidence.store.removal import Removal
from evidence.store.shared.names import ObjectName, inputs_tag, setting_of, tag
from evidence.store.shared.store import require_store
from evidence.verify.pins import Pinned, pinned_anywhere, pinned_on_unmerged_branches, require_index_on_disk


@dataclass(frozen=True, kw_only=True)
class PruneResult(Outcome):
    """What was removed, how many bundles stay, and how many bytes were freed."""

    dry_run: bool
    removed: tuple[str, ...]
    """The paths that were removed, or that would be in a dry run."""
    kept: int
    bytes: int


class _Terms(NamedTuple):
    """What decides which bundles of one artifacts folder stay."""

    config: Config
    pinned: Pinned
    keep: int
    cutoff: str


def _entry(run_id: str, manifest: Manifest) -> Entry:
    inputs = (manifest.scenario, manifest.inputs_sha256)
    return Entry(
        run_id, (manifest.kind, manifest.scenario), inputs, setting_of(manifest), verdict_of(manifest)
    )


def _superseded(project: Project, cutoff: str) -> list[Path]:
    """Return the bundles in the baselines folder that no row needs, batches first."""
    baselines, pins = project.baselines, dict[str, set[str] | None]()
    index = baselines.index()
    for name, pin in index.pins.items():
        bundle = baselines.inspect(pin)
        needed = {Path(member.files.label).name for member in bundle.with_children()}
        pins[name] = None if bundle.findings else needed
    pins |= dict.fromkeys(index.broken)
    elsewhere: set[str] = set()
    with suppress(UsageError):  # There is no repository.
        elsewhere = pinned_on_unmerged_branches(project)
    folders = {
        folder: bundles_in(folder)
        for folder in sorted(baselines.root.iterdir())
        if re.fullmatch(layout.ID, folder.name.lower()) and not folder.is_symlink()
    }
    old = superseded(folders, pins, elsewhere, cutoff, runs_of)
    return sorted(old, key=lambda path: not (path / layout.RUNS).exists())


def _lock(stack: ExitStack, folder: Path) -> bool:
    """Take a folder's lock. Return False if a live command holds it, or the folder is gone."""
    try:
        stack.enter_context(locked(folder, wait=False))
    except (BlockingIOError, FileNotFoundError, NotADirectoryError):
        return False
    return True


def _is_idle(folder: Path) -> bool:
    """Tell whether no command holds the folder, as a recorder does with what it has just published."""
    with ExitStack() as stack:
        return _lock(stack, folder)


def _expired(artifacts: Artifacts, terms: _Terms, alone: bool) -> list[Path]:
    """Return the bundles to remove. One whose manifest cannot be read is left for its owner to look at."""
    manifests = dict(artifacts.manifests())
    children = {batch: runs_of(batch) for batch in bundles_in(artifacts.batches)}
    entries = [_entry(path.name, manifest) for path, manifest in manifests.items()]
    in_force = failures_in_force(entries, terms.pinned.oldest, terms.config, datetime.now(UTC))
    pinned = terms.pinned.run_ids | in_force
    ids = outdated(entries, children.values(), pinned, terms.keep, terms.cutoff)
    old = {path for path in manifests if path.name in ids and _is_idle(path)}
    return removable(manifests, children, old, pinned, alone=alone)


def _prune_local(artifacts: Artifacts, terms: _Terms, removal: Removal) -> int:
    """Remove the expired bundles and stray products of one artifacts folder. Return how many bundles stay."""
    with ExitStack() as stack:
        # With this lock no batch is being recorded, merged or unpacked, and none can start.
        alone = _lock(stack, artifacts.runs)
        bundles = _expired(artifacts, terms, alone)
        strays = stray_products(
            bundles_in(artifacts.products),
            terms.pinned.run_ids,
            terms.cutoff,
            lambda path: not _is_idle(path) or bool(artifacts.find(path.name)),
        )
        kept = len(artifacts.bundles()) + len(removal.removed)
        if removal.for_real:
            for folder in filter(Path.is_dir, (artifacts.runs, artifacts.batches, artifacts.products)):
                sweep(folder)
        for bundle in bundles:
            removal.remove(bundle, artifacts.runs, artifacts.products / bundle.name)
        kept -= len(removal.removed)
        for path in strays:
            removal.remove(path, artifacts.runs)
    return kept


def _expiry_bound(keep: int, older_than: float) -> str:
    """Return the bound below which a run id is old. Raises UsageError for options that make no sense."""
    if keep < 0 or not 0 <= older_than < 100_000:
        raise UsageError.of("bad_usage", "--keep and --older-than cannot be negative or endless")
    return f"{datetime.now(UTC) - timedelta(days=older_than):%Y%m%dT%H%M%S%f}"


def prune(
    *, project: AnyPath = ".", keep: int = 10, older_than: float = 0, pins: bool = False, yes: bool = False
) -> PruneResult:
    """Keep the newest `keep` runs and batches of each scenario, and all younger than `older_than` days.

    A failure stays while an earlier pass could count without it.
    `pins` also removes superseded pins. Without `yes` nothing is removed. What will not go is a finding.
    Raises a Refusal if the index cannot be read, as nobody could then say what is pinned.
    """
    cutoff = _expiry_bound(keep, older_than)
    found = Project.find(project)
    artifacts, baselines, removal = found.artifacts, found.baselines, Removal(yes)
    with lock_products(artifacts, shared=False):
        terms = _Terms(found.parsed.config, pinned_anywhere(found), keep, cutoff)
        kept = _prune_local(artifacts, terms, removal)
    terms = terms._replace(pinned=terms.pinned._replace(run_ids=set()))  # These folders repair no pin.
    for apart in (artifacts.of_base(), artifacts.of_pulled()):
        kept += _prune_local(apart, terms, removal)
    if pins and baselines.index_path.exists():
        with locked(baselines.root):
            for bundle in _superseded(found, cutoff):
                removal.remove(bundle, bundle.parent)
    return PruneResult(
        ok=not removal.failures,
        findings=tuple(removal.failures),
        dry_run=not yes,
        removed=tuple(removal.removed),
        kept=kept,
        bytes=removal.size,
    )


def prune_store(
    *, project: AnyPath = ".", keep: int = 10, older_than: float = 0, yes: bool = False
) -> PruneResult:
    """Keep the newest `keep` bundles of each scenario, and all that are younger than `older_than` days.

    It leaves the failures that may contradict a pin of any clone, the objects of a monorepo's other
    projects, and whatever has no object's name. Raises a Refusal if the index is not there to read, and
    ToolError (`store_failed`) if the store fails.
    """
    cutoff = _expiry_bound(keep, older_than)
    found = Project.find(project)
    store, config = require_store(found), found.parsed.config
    require_index_on_disk(found, found.baselines)
    objects, oldest = store.objects(), pinned_anywhere(found).oldest
    pins = {(tag(scenario), inputs_tag(inputs)): run_id for (scenario, inputs), run_id in oldest.items()}
    entries = list(map(_entry_of_object, objects))
    ids = surplus(entries, keep, cutoff) - failures_in_force(entries, pins, config, datetime.now(UTC))
    # Oldest first, so that an interruption never leaves a pass without the failure that followed it.
    expired = [str(name) for name in reversed(objects) if name.run_id in ids]
    if yes:
        store.backend.delete(expired)
    return PruneResult(
        ok=True,
        warnings=tuple(store.warnings),
        dry_run=not yes,
        removed=tuple(expired),
        kept=len(objects) - len(expired),
        bytes=0,
    )


def _entry_of_object(name: ObjectName) -> Entry:
    verdict: Verdict = "pass" if name.verdict == "pass" else "did not pass"
    return Entry(
        name.run_id, name.scenario, (name.scenario, name.inputs), (name.setting, name.variant), verdict
    )
