"""The pins: copies of bundles, and the index that alone says which of them count."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder, read_document
from evidence.bundle.parse import parse_stored
from evidence.disk import create_and_lock, discard, remove_tree, replace_file, sweep
from evidence.model import layout
from evidence.model.bundles import Record
from evidence.model.errors import Refusal
from evidence.model.findings import Finding, finding
from evidence.model.limits import LIMITS
from evidence.model.rows import PinRow
from evidence.model.tsv import decode_row, encode_row
from evidence.store.artifacts import bundles_in, is_bundle_name, refuse_foreign
from evidence.store.install import install_bundle

_HEADER = encode_row(PinRow.model_fields)
# A project's `*.log` rule must not drop a log, nor its line-end rules change one.
_DOTFILES = {
    ".gitignore": f"!*\n{layout.STAGING_PREFIX}*\n".encode(),
    ".gitattributes": b"* -text -filter -ident -working-tree-encoding\n",
}
_CONFLICT_MARKERS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")
_REPAIR = "Correct the file by hand, or restore it with `git checkout`."


@dataclass(frozen=True)
class Index:
    """index.tsv. A broken row spoils only its own capability; pinning that again replaces it."""

    pins: dict[str, PinRow]
    broken: dict[str, Finding]
    lines: dict[str, list[bytes]]

    def row(self, capability: str) -> PinRow:
        """Raises a Refusal that says why there is none."""
        if capability in self.pins:
            return self.pins[capability]
        raise Refusal([self.broken.get(capability) or finding("not_pinned", "it has no pin")])

    def encode(self, capability: str, pin: PinRow | None) -> bytes:
        lines = self.lines | {capability: [encode_row(pin.fields().values())] if pin else []}
        return _HEADER + b"".join(line for name in sorted(lines) for line in lines[name])


def _both_sides(rows: list[bytes]) -> list[bytes]:
    """The rows of a merge conflict. One that a side lacks is doubled, so it counts only once pinned again."""
    sides: defaultdict[bytes, list[bytes]] = defaultdict(list)
    side = b">"
    for row in rows:
        if row.startswith(_CONFLICT_MARKERS):
            side = row[:1]
        elif side != b"|":
            sides[row].append(side)
    agreed = ([b">"], [b"<", b"="])
    return [row for row, seen in sides.items() for _ in range(1 if seen in agreed or row == _HEADER else 2)]


def parse_index(data: bytes, path: object = layout.INDEX, *, allow_conflict: bool = False) -> Index:
    """The index is not sealed, so it may come back from an editor with a BOM, CRLF or blank rows.

    `allow_conflict` reads through a merge conflict, for a command that is about to write the index again.
    """
    if max(data.count(b"\n"), data.count(b"\r")) > LIMITS.files:
        raise Refusal.of("limit_exceeded", f"it has more than {LIMITS.files} lines", path, _REPAIR)
    rows = [line + b"\n" for line in data.removeprefix(b"\xef\xbb\xbf").splitlines() if line.strip()]
    if any(len(row) > LIMITS.line_bytes for row in rows):
        raise Refusal.of("limit_exceeded", f"a line is longer than {LIMITS.line_bytes} bytes", path, _REPAIR)
    if any(row.startswith(_CONFLICT_MARKERS) for row in rows):
        if not allow_conflict:
            hint = "Record and pin again, or correct the file by hand."
            raise Refusal.of("malformed", "it holds an unresolved merge conflict", path, hint)
        rows = _both_sides(rows)
    if rows and rows[0].lower() != _HEADER:
        raise Refusal.of("malformed", "its first line is not the index's header, in UTF-8", path, _REPAIR)
    lines = defaultdict(list)
    for row in rows[1:]:
        lines[row.split(maxsplit=1)[0].decode(errors="replace")].append(row)
    index = Index({}, {}, dict(lines))
    for name, own_rows in lines.items():
        again = f"Pin it again: `evidence pin {name} PATH`."
        if len(own_rows) > 1:
            index.broken[name] = finding("duplicate_key", f"`{name}` has {len(own_rows)} rows", path, again)
            continue
        try:
            fields = dict(zip(PinRow.model_fields, decode_row(own_rows[0]), strict=True))
            if fields["capability_id"] != name:
                raise ValueError("an escape would give one capability a second row")
            index.pins[name] = parse_stored(PinRow, fields)
        except (ValueError, Refusal):
            index.broken[name] = finding("malformed", f"the row of `{name}` cannot be read", path, again)
    return index


class Baselines:
    def __init__(self, project_root: Path, relative: str) -> None:
        self.relative = relative
        self.root = project_root / relative
        self.index_path = self.root / layout.INDEX

    def index(self, *, allow_conflict: bool = False) -> Index:
        return parse_index(read_document(self.index_path), self.index_path, allow_conflict=allow_conflict)

    def path_of(self, pin: PinRow) -> Path:
        return self.root / pin.capability_id / pin.run_id

    def pinned_for(self, capability: str) -> Path:
        """Raises a Refusal if there is no pin, or another bundle has taken its place."""
        pin = self.index().row(capability)
        path = self.path_of(pin)
        lock = read_document(path / layout.LOCK)
        if lock and hashlib.sha256(lock).hexdigest() != pin.evidence_lock_sha256:
            raise Refusal(self.inspect(pin).findings)
        return path

    def history(self, capability: str) -> list[Path]:
        """Every bundle that was ever pinned for it, children too, oldest first."""
        return bundles_in(self.root / capability)

    def find(self, run_id: str) -> Path | None:
        return next(iter(sorted(self.root.glob(f"*/{run_id}"))), None)

    def inspect(self, pin: PinRow) -> BundleCheck:
        """Check the pinned bundle, and that it is the one that the index names."""
        path = self.path_of(pin)
        files = Folder(path)
        if pin.evidence_path != (expected := f"{self.relative}/{pin.capability_id}/{pin.run_id}"):
            leaves = pin.evidence_path.startswith("/") or ".." in pin.evidence_path.split("/")
            message = f"the index gives the path `{pin.evidence_path}`, not `{expected}`"
            return BundleCheck(files, [finding("unsafe_path" if leaves else "pin_mismatch", message, path)])
        if path.parent.is_symlink():
            return BundleCheck(files, [finding("symlink", "it is a link", path.parent)])
        if not path.is_dir():
            return BundleCheck(files, [finding("missing_file", "the pinned bundle is absent", path)])
        inspection = inspect_bundle(files)
        if record := inspection.record:
            actual = _row_for(record, pin.capability_id, pin.evidence_path, pin.pinned_at_utc)
            if keys := [key for key, value in actual.fields().items() if value != getattr(pin, key)]:
                message = f"the {record.manifest.kind} differs from the index in {', '.join(keys)}"
                inspection.findings.append(finding("pin_mismatch", message, path))
        return inspection

    def refuse_adoption(self, matrix: Path) -> None:
        """Only a folder that is being adopted must hold nothing else. The matrix may be kept here."""
        if not self.index_path.exists():
            refuse_foreign(self.root, lambda name: self.root / name == matrix or self._is_own(name))

    def _refuse_foreign(self, capability: str, matrix: Path) -> None:
        self.refuse_adoption(matrix)
        if (self.root / capability).is_symlink():
            raise Refusal.of("symlink", "it is a link", self.root / capability)
        if capability not in self.index(allow_conflict=True).lines:
            refuse_foreign(self.root / capability, is_bundle_name)

    def _is_own(self, name: str) -> bool:
        """Could an earlier, interrupted pin have left this?"""
        path = self.root / name
        if name in _DOTFILES:
            return read_document(path) == _DOTFILES[name]
        inside = os.listdir(path) if path.is_dir() else [name]
        return all(is_bundle_name(inner) or inner.startswith(layout.STAGING_PREFIX) for inner in inside)

    def pin(self, capability: str, source: BundleCheck, matrix: Path) -> Path:
        """The copy is published first. Only the index's replacement makes it count."""
        folder = self.root / capability
        copies = [
            Folder(folder / member.require_valid().manifest.run_id) for member in source.with_children()
        ]
        written = [*(self.root / name for name in _DOTFILES), folder]
        written += [path for copy in copies for path in (copy.path, copy.signature_path)]
        with self._changing(written):
            # Under the lock: what another pin is taking back would look like someone else's files.
            self._refuse_foreign(capability, matrix)
            index = self.index(allow_conflict=True)
            for name, content in _DOTFILES.items():
                if not os.path.lexists(self.root / name):
                    replace_file(self.root / name, content)
            path = install_bundle(source, lambda kind: folder, self.root)
            row = _row_for(
                source.require_valid(),
                capability,
                f"{self.relative}/{capability}/{path.name}",
                layout.utc_now(),
            )
            earlier = index.pins.get(capability)
            if earlier and earlier.model_copy(update={"pinned_at_utc": row.pinned_at_utc}) == row:
                row = earlier
            if (encoded := index.encode(capability, row)) != read_document(self.index_path):
                replace_file(self.index_path, encoded)
        return path

    @contextmanager
    def _changing(self, written: Iterable[Path]) -> Iterator[None]:
        """Hold the lock. A failure before the index changes takes back those of `written` that are new."""
        new_folders = [folder for folder in (self.root, *self.root.parents) if not folder.exists()]
        with create_and_lock(self.root):
            # `git add -f` would commit what a killed `sign` left beside any pin.
            for folder in [self.root, *self.root.iterdir()]:
                with suppress(OSError):
                    if folder == self.root or not folder.is_symlink():
                        sweep(folder)
            index = read_document(self.index_path)
            new = [path for path in written if not os.path.lexists(path)]
            try:
                yield
            except BaseException:
                if read_document(self.index_path) == index:
                    _take_back(new, new_folders)
                raise

    def unpin(self, capability: str) -> bool:
        """Drop the index row. False if there was none."""
        if not self.index_path.exists():
            return False
        with self._changing([]):
            index = self.index()
            if capability in index.lines:
                replace_file(self.index_path, index.encode(capability, None))
            return capability in index.lines


def _take_back(paths: list[Path], folders: list[Path]) -> None:
    for path in reversed(paths):
        try:
            discard(path)
        except OSError:
            remove_tree(path)  # A full disk may refuse even a rename.
    with suppress(OSError):
        for folder in folders:
            folder.rmdir()


def _row_for(record: Record, capability: str, evidence_path: str, pinned_at: str) -> PinRow:
    return PinRow.model_construct(
        capability_id=capability,
        run_id=record.manifest.run_id,
        evidence_path=evidence_path,
        evidence_lock_sha256=record.lock_sha256,
        commit_sha=record.manifest.commit_sha,
        scenario=record.manifest.scenario,
        pinned_at_utc=pinned_at,
    )
