"""The list of all tests. The first are written as HTML, and the others are compressed for the script."""

import base64
import json
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from evidence.model.startup import dataclass
from evidence.report.bundles import ShownBundle
from evidence.report.html.text import duration, line, plain_output
from evidence.report.outcomes import STATUSES, CaseOutcome
from evidence.report.text import short

PLAIN_ROWS = 2000
_PLAIN_BYTES = 900_000
_ROWS_IN_A_BLOCK = 500
# What a browser has to hold, for names and again for output, however well it compresses.
_UNPACKED_BYTES = 40_000_000
_TAGS_OF_A_ROW, _BYTES_OF_A_SOURCE = 170, 800
_LONGEST_MESSAGE = 8000


class Row(NamedTuple):
    """One test, in the order of the script's fields."""

    status: str
    name: str
    time: str
    source: int
    note: str
    message: str


@dataclass(frozen=True)
class Listing:
    """The page's tests: those written as HTML, and those packed for the script."""

    sources: Sequence[ShownBundle]
    counts: Counter[str]
    plain: Sequence[Row]
    blocks: Sequence[str]
    """Each is a JSON list of further rows, deflated and in base64."""
    packed: int
    without_output: int
    """Packed rows whose output there was no room for."""

    @property
    def labels(self) -> list[str]:
        """What each source is called."""
        return [
            line(f"{each.label} · {each.role} · {short(each.summary.commit_sha)}", 100)
            for each in self.sources
        ]

    @property
    def stretches(self) -> list[tuple[str, list[Row]]]:
        """The plain rows, under their source's label wherever that changes."""
        labels = self.labels
        return [(labels[source], list(rows)) for source, rows in groupby(self.plain, lambda row: row.source)]

    @property
    def left_out(self) -> int:
        return self.counts.total() - len(self.plain) - self.packed


def list_tests(bundles: Sequence[ShownBundle], room: int) -> Listing:
    """Lay out these valid bundles' tests in `room` bytes. Names get room before output.

    The worst come first, but the pins on the page of a check come after all of the check's.
    """
    sources = [bundle for bundle in bundles if bundle.outcomes]
    tests = [(source, outcome) for source, bundle in enumerate(sources) for outcome in bundle.outcomes]
    is_apart = [not (each.is_current or each.purpose) for each in sources]
    tests.sort(key=lambda test: (is_apart[test[0]], STATUSES.index(test[1].status)))

    def row(source: int, test: CaseOutcome, *, with_output: bool = True) -> Row:
        is_excused = test.status == "failed" and sources[source].is_quarantined(test.name)
        note = ", ".join(filter(None, (test.note, "quarantined" * is_excused)))
        message = plain_output(test.message[:_LONGEST_MESSAGE]) if test.message and with_output else ""
        return Row(test.status, line(test.name), duration(test.seconds), source, line(note), message)

    room -= _BYTES_OF_A_SOURCE * len(sources)
    plain: list[Row] = []
    plain_room = min(room, _PLAIN_BYTES)
    for test in tests[:PLAIN_ROWS]:
        size = _html_bytes(each := row(*test))
        if size > plain_room:
            break
        plain.append(each)
        plain_room, room = plain_room - size, room - size

    groups = [tests[at : at + _ROWS_IN_A_BLOCK] for at in range(len(plain), len(tests), _ROWS_IN_A_BLOCK)]
    blocks, unpacked = [], 0
    for group in groups:
        block, size = _pack([row(*test, with_output=False) for test in group])
        if len(block) > room or (unpacked := unpacked + size) > _UNPACKED_BYTES:
            break
        blocks.append(block)
        room -= len(block)

    without_output = unpacked = 0
    for place, group in enumerate(groups[: len(blocks)]):
        if (count := sum(bool(outcome.message) for _, outcome in group)) and not without_output:
            block, size = _pack([row(*test) for test in group])
            growth = len(block) - len(blocks[place])
            if growth <= room and (unpacked := unpacked + size) <= _UNPACKED_BYTES:
                blocks[place], room, count = block, room - growth, 0
        without_output += count
    counts = Counter(outcome.status for _, outcome in tests)
    return Listing(sources, counts, plain, blocks, sum(map(len, groups[: len(blocks)])), without_output)


def _html_bytes(row: Row) -> int:
    """Return at least the size of the row's HTML, which holds the start of its message twice."""
    text = row.name + row.note + row.time + row.message + row.message[:200]
    return _TAGS_OF_A_ROW + len(text.encode()) + 4 * sum(map(text.count, "&<>'\""))


def _pack(rows: Sequence[Row]) -> tuple[str, int]:
    data = json.dumps(rows, ensure_ascii=False, separators=(",", ":")).encode()
    return base64.b64encode(zlib.compress(data)).decode(), len(data)
