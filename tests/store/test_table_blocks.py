"""Tables are decoded many lines at a time. Where a block ends must not show."""

import io

import pytest

from evidence.bundle.parse import read_columns
from evidence.model.errors import Refusal
from evidence.model.limits import LIMITS
from evidence.model.tsv import encode_row

ROWS = [[str(number), "a\tb\\" if number % 2500 == 7 else "é" * (number % 9)] for number in range(6000)]
TABLE = b"".join(map(encode_row, [["x", "y"], *ROWS]))


def read(data, columns=("x", "y")):
    return list(read_columns(io.BytesIO(data), columns, 10_000, None))


def test_plain_and_escaped_rows_come_back_in_any_order_of_columns():
    assert read(TABLE) == ROWS
    assert read(TABLE, ("y", "x")) == [row[::-1] for row in ROWS]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"a\tb\r\n", "malformed"),
        (b"a\t\xff\n", "malformed"),
        (b"a\t\\q\n", "malformed"),
        (b"a\tb", "malformed"),
        (b"a\n", "malformed"),
        (b"a\t" + b"b" * (LIMITS.line_bytes - 2) + b"\n", "limit_exceeded"),
    ],
    ids=["crlf", "not utf-8", "unknown escape", "cut off", "short", "long"],
)
def test_a_mistake_in_a_late_block_is_named_by_its_line(line, code):
    with pytest.raises(Refusal) as refusal:
        read(TABLE + line)
    [found] = refusal.value.findings
    assert found.code == code
    assert found.message.startswith("line 6002")
