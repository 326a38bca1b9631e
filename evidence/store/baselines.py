"""Reads the pins: copies of bundles, and the index that says which of them count."""

import hashlib
from pathlib import Path

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder, read_document
from evidence.model import layout
from evidence.model.errors import Refusal
from evidence.model.findings import finding, with_path
from evidence.model.rows import PinRow
from evidence.rules.pins import misplaced, row_mismatches
from evidence.store.artifacts import bundles_in
from evidence.store.index import Index, parse_index


class Baselines:
    """A project's baselines folder. `store/pinning.py` writes to it."""

    def __init__(self, project_root: Path, relative: str) -> None:
        self.relative = relative
        self.root = project_root / relative
        self.index_path = self.root / layout.INDEX

    def index(self, *, allow_conflict: bool = False, merge_base: bytes | None = None) -> Index:
        """Read the index; see `parse_index`. An absent one is empty."""
        data = read_document(self.index_path)
        return parse_index(data, self.index_path, allow_conflict=allow_conflict, merge_base=merge_base)

    def path_of(self, pin: PinRow) -> Path:
        return self.root / pin.capability_id / pin.run_id

    def pinned_for(self, capability: str) -> Path:
        """Return the folder of a capability's pin.

        Raises a Refusal if there is no pin, or another bundle has taken its place.
        """
        pin = self.index().row(capability)
        path = self.path_of(pin)
        lock = read_document(path / layout.LOCK)
        if lock and hashlib.sha256(lock).hexdigest() != pin.evidence_lock_sha256:
            raise Refusal(self.inspect(pin).findings)
        return path

    def history(self, capability: str) -> list[Path]:
        """List every bundle that was ever pinned for a capability, batches' runs too, oldest first."""
        return bundles_in(self.root / capability)

    def find(self, run_id: str) -> Path | None:
        return next(iter(sorted(self.root.glob(f"*/{run_id}"))), None)

    def inspect(self, pin: PinRow) -> BundleCheck:
        """Check the pinned bundle, and that it is the one that the index names."""
        path = self.path_of(pin)
        files = Folder(path)
        if wrong := misplaced(pin, self.relative):
            return BundleCheck(files, with_path(wrong, path))
        if path.parent.is_symlink():
            return BundleCheck(files, [finding("symlink", "it is a link", path.parent)])
        if not path.is_dir():
            return BundleCheck(files, [finding("missing_file", "the pinned bundle is absent", path)])
        check = inspect_bundle(files)
        if record := check.record:
            check.findings += with_path(row_mismatches(pin, record), path)
        return check
