"""index.tsv, which alone says which pins count."""

from collections import defaultdict
from dataclasses import dataclass

from evidence.bundle.parse import parse_stored
from evidence.model import layout
from evidence.model.errors import Refusal
from evidence.model.findings import Finding, finding
from evidence.model.limits import LIMITS
from evidence.model.rows import PinRow
from evidence.model.tsv import decode_row, encode_row

_HEADER = encode_row(PinRow.model_fields)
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
