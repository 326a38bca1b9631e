"""Encodes and decodes the rows of tab-separated files. A field may hold any text, and a row is one line."""

import re
from collections.abc import Iterable, Mapping

from evidence.model.startup import lazy_regex

_SHORT = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}
_LONG = {escaped: char for char, escaped in _SHORT.items()}
_UNSAFE = lazy_regex(r"[\\\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_ESCAPED = lazy_regex(r"\\(?:u[0-9a-f]{4}|.?)")


def _escape(found: re.Match[str]) -> str:
    return _SHORT.get(found[0]) or f"\\u{ord(found[0]):04x}"


def _unescape(found: re.Match[str]) -> str:
    if len(found[0]) == 6:
        return chr(int(found[0][2:], 16))
    if found[0] not in _LONG:
        raise ValueError("a backslash starts no known escape")
    return _LONG[found[0]]


def encode_row(fields: Iterable[object]) -> bytes:
    """Write one line, with tabs, line breaks and control characters escaped."""
    return ("\t".join([_UNSAFE.sub(_escape, str(field)) for field in fields]) + "\n").encode()


def decode_row(line: bytes) -> list[str]:
    """Split a line into its fields. Raises ValueError unless it is whole, LF-ended UTF-8."""
    if b"\r" in line:
        raise ValueError("a line holds a carriage return; were its line ends converted to CRLF?")
    if not line.endswith(b"\n"):
        raise ValueError("the last line is cut off")
    fields = line[:-1].decode().split("\t")
    return [_ESCAPED.sub(_unescape, field) for field in fields] if b"\\" in line else fields


def decode_plain_rows(lines: bytes) -> list[list[str]] | None:
    """Decode many lines at once, or return None if one holds an escape or a mistake."""
    if b"\\" in lines or b"\r" in lines or not lines.endswith(b"\n"):
        return None
    try:
        return [line.split("\t") for line in lines[:-1].decode().split("\n")]
    except UnicodeDecodeError:
        return None


def encode_pairs(pairs: Mapping[str, object]) -> bytes:
    return b"".join(map(encode_row, pairs.items()))
