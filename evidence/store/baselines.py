"""The pins: copies of bundles, and the index that alone says which of them count."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from evidence.model import layout
from evidence.model.errors import Refusal
from evidence.model.findings import Finding, finding
from evidence.model.records import Record
from evidence.model.rows import PinRow
from evidence.model.tsv import decode_row, encode_row
from evidence.store.artifacts import bundles_in, is_bundle_name, refuse_foreign
from evidence.store.disk import locked, replace_file
from evidence.store.files import Folder, read_document
from evidence.store.filing import file_bundle
from evidence.store.inspection import Inspection, inspect_bundle
from evidence.store.tables import parse_stored

_HEADER = encode_row(PinRow.model_fields)
# A project's `*.log` rule must not drop a log, nor its line-end rules change one.
_DOTFILES = {
    ".gitignore": f"!*\n{layout.STAGING_PREFIX}*\n".encode(),
    ".gitattributes": b"* -text -filter -ident -working-tree-encoding\n",
}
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


def parse_index(data: bytes, path: object = layout.INDEX) -> Index:
    """The index is not sealed, so it may come back from an editor with a BOM, CRLF or blank rows."""
    rows = [line + b"\n" for line in data.removeprefix(b"\xef\xbb\xbf").splitlines() if line.strip()]
    if any(row.startswith((b"<<<<<<<", b">>>>>>>")) for row in rows):
        raise Refusal.of("malformed", "it holds an unresolved merge conflict", path, _REPAIR)
    if rows and rows[0].lower() != _HEADER:
        raise Refusal.of("malformed", "its first line is not the index's header, in UTF-8", path, _REPAIR)
    lines = defaultdict(list)
    for row in rows[1:]:
        lines[row.split()[0].decode(errors="replace")].append(row)
    index = Index({}, {}, dict(lines))
    for name, own_rows in lines.items():
        again = f"Pin it again: `evidence pin {name} PATH`."
        if len(own_rows) > 1:
            index.broken[name] = finding("duplicate_key", f"`{name}` has {len(own_rows)} rows", path, again)
            continue
        try:
            fields = dict(zip(PinRow.model_fields, decode_row(own_rows[0]), strict=True))
            index.pins[name] = parse_stored(PinRow, fields)
        except (ValueError, Refusal):
            index.broken[name] = finding("malformed", f"the row of `{name}` cannot be read", path, again)
    return index


class Baselines:
    def __init__(self, project_root: Path, relative: str) -> None:
        self.relative = relative
        self.root = project_root / relative
        self.index_path = self.root / layout.INDEX

    def index(self) -> Index:
        return parse_index(read_document(self.index_path), self.index_path)

    def path_of(self, pin: PinRow) -> Path:
        return self.root / pin.capability_id / pin.run_id

    def history(self, capability: str) -> list[Path]:
        """Every bundle that was ever pinned for it, children too, oldest first."""
        return bundles_in(self.root / capability)

    def find(self, run_id: str) -> Path | None:
        return next(iter(sorted(self.root.glob(f"*/{run_id}"))), None)

    def inspect(self, pin: PinRow) -> Inspection:
        """Check the pinned bundle, and that it is the one that the index names."""
        path = self.path_of(pin)
        files = Folder(path)
        if pin.evidence_path != (expected := f"{self.relative}/{pin.capability_id}/{pin.run_id}"):
            leaves = pin.evidence_path.startswith("/") or ".." in pin.evidence_path.split("/")
            message = f"the index gives the path `{pin.evidence_path}`, not `{expected}`"
            return Inspection(files, [finding("unsafe_path" if leaves else "pin_mismatch", message, path)])
        if path.parent.is_symlink():
            return Inspection(files, [finding("symlink", "it is a link", path.parent)])
        if not path.is_dir():
            return Inspection(files, [finding("missing_file", "the pinned bundle is absent", path)])
        inspection = inspect_bundle(files)
        if record := inspection.record:
            actual = _row_for(record, pin.capability_id, pin.evidence_path, pin.pinned_at_utc)
            if keys := [key for key, value in actual.fields().items() if value != getattr(pin, key)]:
                message = f"the {record.manifest.kind} differs from the index in {', '.join(keys)}"
                inspection.findings.append(finding("pin_mismatch", message, path))
        return inspection

    def refuse_foreign(self, capability: str) -> None:
        if not self.index_path.exists():
            refuse_foreign(self.root, self._is_own)
        if (self.root / capability).is_symlink():
            raise Refusal.of("symlink", "it is a link", self.root / capability)
        refuse_foreign(self.root / capability, is_bundle_name)

    def _is_own(self, name: str) -> bool:
        """Could an earlier, interrupted pin have left this?"""
        path = self.root / name
        if name in _DOTFILES:
            return read_document(path) == _DOTFILES[name]
        inside = os.listdir(path) if path.is_dir() else [name]
        return all(is_bundle_name(inner) or inner.startswith(layout.STAGING_PREFIX) for inner in inside)

    def pin(self, capability: str, source: Inspection) -> Path:
        self.root.mkdir(parents=True, exist_ok=True)
        with locked(self.root):
            index = self.index()
            for name, content in _DOTFILES.items():
                if not (self.root / name).exists():
                    replace_file(self.root / name, content)
            path = file_bundle(source, lambda kind: self.root / capability, self.root)
            row = _row_for(
                source.sound(), capability, f"{self.relative}/{capability}/{path.name}", layout.utc_now()
            )
            earlier = index.pins.get(capability)
            if not earlier or earlier.model_copy(update={"pinned_at_utc": row.pinned_at_utc}) != row:
                replace_file(self.index_path, index.encode(capability, row))
        return path

    def unpin(self, capability: str) -> bool:
        """Drop the index row. False if there was none."""
        if not self.index_path.exists():
            return False
        with locked(self.root):
            index = self.index()
            if capability in index.lines:
                replace_file(self.index_path, index.encode(capability, None))
            return capability in index.lines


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
