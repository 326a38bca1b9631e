"""Parses and encodes index.tsv, which alone says which pins count."""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from evidence.bundle.parse import parse_stored
from evidence.model import layout
from evidence.model.errors import Refusal
from evidence.model.findings import Finding, finding
from evidence.model.limits import LIMITS
from evidence.model.rows import PinRow
from evidence.model.startup import dataclass
from evidence.model.tsv import decode_row, encode_row

_HEADER = encode_row(PinRow.model_fields)
_CONFLICT_MARKERS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")
_REPAIR = "Correct the file by hand, or restore it with `git checkout`."


@dataclass(frozen=True)
class Index:
    """The parsed index, by capability. A broken row spoils only its own, until that is pinned again."""

    pins: dict[str, PinRow]
    broken: dict[str, Finding]
    lines: dict[str, list[bytes]]
    """The rows as they stand in the file, broken ones too."""

    def row(self, capability: str) -> PinRow:
        """Return a capability's row. Raises a Refusal that says why there is none."""
        if capability in self.pins:
            return self.pins[capability]
        raise Refusal([self.broken.get(capability) or finding("not_pinned", "it has no pin")])

    def with_row(self, capability: str, pin: PinRow | None) -> "Index":
        """Return the index with that capability's row replaced, or dropped, ready to be encoded."""
        return replace(
            self, lines=self.lines | {capability: [encode_row(pin.fields().values())] if pin else []}
        )

    def encode(self) -> bytes:
        """Return the file. Blank lines part the rows, as git cannot merge changes to two adjacent lines."""
        return _HEADER + b"\n".join(row for name in sorted(self.lines) for row in self.lines[name])


def _rows(data: bytes) -> list[bytes]:
    return [line + b"\n" for line in data.removeprefix(BOM_UTF8).splitlines() if line.strip()]


def _by_capability(rows: Iterable[bytes]) -> dict[str, list[bytes]]:
    lines = defaultdict(list)
    for row in rows:
        lines[row.split(maxsplit=1)[0].decode(errors="replace")].append(row)
    return dict(lines)


def _merged(rows: list[bytes], merge_base: bytes | None) -> list[bytes]:
    """Settle a merge conflict row by row, as git does for lines that are apart.

    Where both sides changed a row, or the base is unknown, the capability gets two rows. That makes it
    broken until it is pinned again.
    """
    ours: list[bytes] = []
    theirs: list[bytes] = []
    sides_after = dict(zip(_CONFLICT_MARKERS, ([ours], [], [theirs], [ours, theirs]), strict=True))
    sides = [ours, theirs]
    for row in rows:
        if row.startswith(_CONFLICT_MARKERS):
            sides = sides_after[row[: len(_CONFLICT_MARKERS[0])]]
        else:
            for side in sides:
                side.append(row)
    left, right, base = map(_by_capability, (ours, theirs, _rows(merge_base or b"")))
    merged = []
    for name in left | right:
        one, other, before = (each.get(name, []) for each in (left, right, base))
        if one == other or (merge_base is not None and before in (one, other)):
            merged += other if one == before else one
        elif _HEADER in one + other:
            merged.append(_HEADER)
        elif one and other:
            merged += one + other
        else:
            merged += (one or other) * 2
    return merged


def parse_index(
    data: bytes, path: object = layout.INDEX, *, allow_conflict: bool = False, merge_base: bytes | None = None
) -> Index:
    """Parse the index, which an editor may have given a BOM or CRLF. Raises a Refusal if it is unusable.

    `allow_conflict` reads through a merge conflict, for a command that is about to write the index again.
    `merge_base` is the index that the two sides started from.
    """
    if max(data.count(b"\n"), data.count(b"\r")) > LIMITS.files:
        raise Refusal.of("limit_exceeded", f"it has more than {LIMITS.files} lines", path, _REPAIR)
    rows = _rows(data)
    if any(len(row) > LIMITS.line_bytes for row in rows):
        raise Refusal.of("limit_exceeded", f"a line is longer than {LIMITS.line_bytes} bytes", path, _REPAIR)
    if any(row.startswith(_CONFLICT_MARKERS) for row in rows):
        if not allow_conflict:
            hint = "Run `evidence pin --rewrite-index` before you finish the merge, or pin again."
            raise Refusal.of("malformed", "it holds an unresolved merge conflict", path, hint)
        rows = _merged(rows, merge_base)
    if rows and rows[0].lower() != _HEADER:
        raise Refusal.of("malformed", "its first line is not the index's header, in UTF-8", path, _REPAIR)
    lines = _by_capability(rows[1:])
    index = Index({}, {}, lines)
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
