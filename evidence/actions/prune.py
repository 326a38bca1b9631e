"""`evidence prune`: remove old local runs. It never touches the baselines."""

import os
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evidence.actions.project import AnyPath, Project
from evidence.model import layout
from evidence.model.errors import Refusal, UsageError
from evidence.model.manifest import BatchManifest, RunManifest
from evidence.model.outcome import Outcome
from evidence.model.rows import SlotRow
from evidence.store.artifacts import Artifacts, bundles_in
from evidence.store.disk import staging, sweep
from evidence.store.files import Folder, read_document
from evidence.store.tables import parse_table


@dataclass(frozen=True, kw_only=True)
class PruneResult(Outcome):
    dry_run: bool
    removed: tuple[str, ...]
    """In a dry run, what would be."""
    kept: int
    bytes: int


def _children(batch: Path) -> set[str] | None:
    """None where the batch is too damaged to tell."""
    try:
        return {row.run_id for row in parse_table(SlotRow, read_document(batch / layout.RUNS))}
    except Refusal:
        return None


def _doomed(
    artifacts: Artifacts, spared: set[str], keep: int, born_before: str, batch_is_live: bool
) -> list[Path]:
    """A bundle whose manifest cannot be read is left for its owner to look at."""
    manifests = list(artifacts.manifests())
    children = {batch.name: _children(batch) for batch in bundles_in(artifacts.batches)}
    of_a_batch = set().union(*filter(None, children.values()))
    # The runs of a live or damaged batch are listed nowhere, so any run with a slot may be one of them.
    unsure = batch_is_live or None in children.values()
    seen: Counter[tuple[str, str]] = Counter()

    def is_old(path: Path, facts: RunManifest | BatchManifest) -> bool:
        seen[facts.kind, facts.scenario] += 1
        return seen[facts.kind, facts.scenario] > keep and path.name < born_before and path.name not in spared

    doomed = [
        path
        for path, facts in reversed(manifests)
        if path.name not in of_a_batch
        and not (unsure and facts.plan_sha256 and facts.kind == "run")
        and is_old(path, facts)
    ]
    gone = {path.name for path in doomed}
    needed = spared.union(*(runs or () for name, runs in children.items() if name not in gone))
    unneeded = set() if unsure else of_a_batch - needed
    orphans = [path for path, _ in manifests if path.name in unneeded]
    # Batches go first, so that a crash never leaves one without its runs.
    return sorted(doomed, key=lambda path: path.parent != artifacts.batches) + orphans


def _size(path: Path) -> int:
    files = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    return sum(os.lstat(file).st_size for file in files)


def prune(*, project: AnyPath = ".", keep: int = 10, older_than: float = 0, yes: bool = False) -> PruneResult:
    """Keep the newest `keep` runs and batches of each scenario, and all younger than `older_than` days."""
    if keep < 0 or not 0 <= older_than < 100_000:
        raise UsageError.of("bad_usage", "--keep and --older-than cannot be negative or endless")
    found = Project.find(project)
    artifacts, baselines = found.artifacts, found.baselines
    # A pinned run's local folder stays too: its products are what ships.
    pinned = [baselines.path_of(pin) for pin in baselines.index().pins.values()]
    spared = {path.name for path in pinned}.union(*(_children(path) or () for path in pinned))
    born_before = f"{datetime.now(UTC) - timedelta(days=older_than):%Y%m%dT%H%M%S%f}"
    live = {
        folder: sweep(folder, remove=yes) for folder in (artifacts.runs, artifacts.batches) if folder.is_dir()
    }
    doomed = _doomed(artifacts, spared, keep, born_before, bool(live.get(artifacts.batches)))
    products = [path for bundle in doomed if (path := artifacts.products / bundle.name).exists()]
    size = sum(map(_size, doomed + products))
    kept = len(artifacts.bundles()) - len(doomed)
    for path in products + doomed if yes else ():
        with staging(path.parent) as bin_folder:
            os.rename(path, bin_folder / path.name)
            Folder(path).signature_path.unlink(missing_ok=True)
    return PruneResult(ok=True, dry_run=not yes, removed=tuple(map(str, doomed)), kept=kept, bytes=size)
