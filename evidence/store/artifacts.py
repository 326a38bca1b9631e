"""The local store: runs, batches and products that no one has pinned yet."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from evidence.bundle.files import open_regular
from evidence.bundle.parse import parse_manifest, parse_pairs
from evidence.disk import locked, replace_file, staging, sweep
from evidence.model import layout
from evidence.model.errors import Refusal, UsageError
from evidence.model.findings import join_truncated
from evidence.model.limits import LIMITS
from evidence.model.manifest import BatchManifest, RunManifest

_HARMLESS = {".DS_Store", ".gitkeep", "README.md"}


def refuse_foreign(folder: Path, is_own: Callable[[str], bool]) -> None:
    """The dotfiles that we write would change how git treats another's files."""
    names = os.listdir(folder) if folder.exists() else []
    names = [name for name in names if not name.startswith(layout.STAGING_PREFIX) and name not in _HARMLESS]
    if foreign := sorted(name for name in names if not is_own(name)):
        raise UsageError.of(
            "foreign_folder", f"it holds files that are not evidence: {join_truncated(foreign)}", folder
        )


def is_bundle_name(name: str) -> bool:
    return layout.is_run_id(name.removesuffix(layout.SIGNATURE_SUFFIX))


def bundles_in(folder: Path) -> list[Path]:
    """Oldest first."""
    names = os.listdir(folder) if folder.is_dir() else []
    return [folder / name for name in sorted(names) if layout.is_run_id(name)]


def peek_manifest(bundle: Path) -> RunManifest | BatchManifest:
    """A manifest as it stands, unchecked: good for listing and choosing, never for deciding."""
    try:
        with open_regular(bundle / layout.MANIFEST) as stream:
            if os.fstat(stream.fileno()).st_size > LIMITS.manifest_bytes:
                raise Refusal.of("limit_exceeded", f"{layout.MANIFEST} is too large")
            return parse_manifest(parse_pairs(stream.read()))
    except OSError as error:
        raise Refusal.of("missing_file", f"{layout.MANIFEST}: {error.strerror}") from None


class Artifacts:
    def __init__(self, root: Path) -> None:
        self.runs = root / layout.RUNS_FOLDER
        self.batches = root / layout.BATCHES_FOLDER
        self.products = root / layout.PRODUCTS_FOLDER

    def folder_for(self, kind: str) -> Path:
        return self.batches if kind == "batch" else self.runs

    def ensure_folder(self, folder: Path) -> Path:
        """One of the three folders, made so that it ignores itself in git."""
        if not (folder / ".gitignore").exists():
            refuse_foreign(folder, lambda name: is_bundle_name(name) or name == ".gitignore")
            folder.mkdir(parents=True, exist_ok=True)
            replace_file(folder / ".gitignore", b"*\n")
        return folder

    @contextmanager
    def block_prune(self) -> Iterator[None]:
        """While this is held, `prune` leaves batches and their runs alone. It waits for a running `prune`."""
        with locked(self.ensure_folder(self.runs), shared=True):
            sweep(self.runs)
            yield

    @contextmanager
    def new_batch(self) -> Iterator[Path]:
        """The staging folder of a batch whose runs are yet to be recorded or filed."""
        with self.block_prune(), staging(self.ensure_folder(self.batches)) as folder:
            yield folder

    def find(self, run_id: str) -> Path | None:
        return next(
            (folder / run_id for folder in (self.runs, self.batches) if (folder / run_id).is_dir()), None
        )

    def bundles(self) -> list[Path]:
        """Runs and batches, oldest first."""
        return sorted(bundles_in(self.runs) + bundles_in(self.batches), key=lambda bundle: bundle.name)

    def manifests(self) -> Iterator[tuple[Path, RunManifest | BatchManifest]]:
        """Those that can be read."""
        for bundle in self.bundles():
            try:
                yield bundle, peek_manifest(bundle)
            except Refusal:
                continue
