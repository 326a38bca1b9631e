"""`evidence prune`: remove old local runs. It never touches the baselines."""

import os
import re
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from evidence.bundle.files import Folder, read_document
from evidence.bundle.parse import parse_table
from evidence.disk import discard, locked, sweep
from evidence.model import layout
from evidence.model.errors import Refusal, UsageError
from evidence.model.outcome import Outcome
from evidence.model.rows import SlotRow
from evidence.project import AnyPath, Project
from evidence.store.artifacts import Artifacts, bundles_in
from evidence.store.baselines import Baselines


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


def _pinned(baselines: Baselines) -> set[str]:
    """A pin's local folder stays: its products are what ships, and it can repair a broken pin."""
    index = baselines.index()
    rows = b"".join(row for own in index.lines.values() for row in own).decode(errors="replace")
    children = (_children(baselines.path_of(pin)) or () for pin in index.pins.values())
    return set(re.findall(layout.RUN_ID, rows)).union(*children)


def _lock(stack: ExitStack, folder: Path) -> bool:
    """False if a live command holds it, or it is gone."""
    try:
        stack.enter_context(locked(folder, wait=False))
    except (BlockingIOError, FileNotFoundError, NotADirectoryError):
        return False
    return True


def _is_idle(folder: Path) -> bool:
    """A recorder still holds what it has just published."""
    with ExitStack() as stack:
        return _lock(stack, folder)


def _doomed(artifacts: Artifacts, pinned: set[str], keep: int, born_before: str, alone: bool) -> list[Path]:
    """Batches come first, so that a crash never leaves one without its runs.

    A bundle whose manifest cannot be read is left for its owner to look at.
    """
    known = [(path, facts.kind, facts.scenario, facts.plan_sha256) for path, facts in artifacts.manifests()]
    children = {batch: _children(batch) for batch in bundles_in(artifacts.batches)}
    of_a_batch = set().union(*filter(None, children.values()))
    seen: Counter[tuple[str, str]] = Counter()
    old = set()
    for path, kind, scenario, _ in reversed(known):
        if path.name not in of_a_batch:
            seen[kind, scenario] += 1
            if seen[kind, scenario] > keep and path.name < born_before and path.name not in pinned:
                old.add(path)
    old = set(filter(_is_idle, old))
    batches = [batch for batch in children if alone and batch in old]
    kept = [runs for batch, runs in children.items() if not (alone and batch in old)]
    needed = pinned.union(*filter(None, kept))
    # The runs of a live or damaged batch are listed nowhere, so any run with a plan may be one of them.
    sure = alone and None not in kept
    return batches + [
        path
        for path, kind, _, plan in known
        if kind == "run"
        and (path in old or path.name in of_a_batch)
        and path.name not in needed
        and (sure or not plan)
    ]


def _stray_products(artifacts: Artifacts, pinned: set[str], born_before: str) -> list[Path]:
    """Those of a run that died before its bundle was published."""
    return [
        path
        for path in bundles_in(artifacts.products)
        if path.name < born_before and path.name not in pinned
        if _is_idle(path) and not artifacts.find(path.name)
    ]


def _size(path: Path) -> int:
    files = [os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names]
    return sum(os.lstat(file).st_size for file in files)


def prune(*, project: AnyPath = ".", keep: int = 10, older_than: float = 0, yes: bool = False) -> PruneResult:
    """Keep the newest `keep` runs and batches of each scenario, and all younger than `older_than` days."""
    if keep < 0 or not 0 <= older_than < 100_000:
        raise UsageError.of("bad_usage", "--keep and --older-than cannot be negative or endless")
    found = Project.find(project)
    artifacts, pinned = found.artifacts, _pinned(found.baselines)
    born_before = f"{datetime.now(UTC) - timedelta(days=older_than):%Y%m%dT%H%M%S%f}"
    with ExitStack() as stack:
        # With this lock no batch is being recorded, merged or unpacked, and none can start.
        alone = _lock(stack, artifacts.runs)
        bundles = _doomed(artifacts, pinned, keep, born_before, alone)
        kept = len(artifacts.bundles()) - len(bundles)
        strays = _stray_products(artifacts, pinned, born_before)
        products = [artifacts.products / bundle.name for bundle in bundles]
        size = sum(map(_size, bundles + products + strays))
        if yes:
            for folder in filter(Path.is_dir, (artifacts.runs, artifacts.batches, artifacts.products)):
                sweep(folder)
            for bundle in bundles:
                discard(Folder(bundle).signature_path)
                discard(bundle)
            for path in products + strays:
                discard(path)
    removed = tuple(map(str, bundles + strays))
    return PruneResult(ok=True, dry_run=not yes, removed=removed, kept=kept, bytes=size)
