"""Decodes the escapes of URLs, JSON, XML and string literals, and keeps masks from splitting one."""

from bisect import bisect_right
from functools import lru_cache

from evidence.model.limits import KIB
from evidence.model.startup import lazy_regex
from evidence.redact.patterns.builtin import MARKER

Span = tuple[int, int]

REACH = KIB
"""No piece of a known secret is spelled with more bytes."""
CONTEXT = 2 * REACH + 64
ELLIPSIS = b"..."
_LONGEST = 48
_ENTITIES = {b"amp": b"&", b"lt": b"<", b"gt": b">", b"quot": b'"', b"apos": b"'"}
_CONTROLS = {b"n": b"", b"r": b"", b"t": b"\t", b"b": b"\b", b"f": b"\f"}
_HEX = rb"[0-9a-fA-F]"
_ESCAPE = lazy_regex(
    rb"\x1b\[[0-9;]{0,32}[mK]|\x00+|\r|\n[ \t]*|\xe2\x80\xa6|\[\d{1,6} chars\]"
    rb"|%(?:25){0,2}(?P<byte>HH)"
    rb"|&(?:amp;){0,2}(?:(?P<entity>amp|lt|gt|quot|apos)|#(?P<decimal>\d{1,7})|#[xX](?P<hex>H{1,6}));"
    rb"|\\+(?:u(?P<high>[dD][89abAB]HH)\\{1,4}u(?P<low>[dD][c-fC-F]HH)|u(?P<unit>H{4})|U(?P<wide>00H{6})"
    rb"|u\{(?P<braced>H{1,6})\}|x(?P<escaped>HH)|(?P<octal>[0-3][0-7]{2})|(?P<control>[nrtbf]))?".replace(
        b"H", _HEX
    )
)
# What JSON, XML and UTF-8 need whole.
_UNIT = lazy_regex(
    rb"\\u[dD][89abAB]HH\\u[dD]HHH|\\uHHHH|\\[ -~]|&#?\w{1,8};|[\xc2-\xf4][\x80-\xbf]{1,3}".replace(
        b"H", _HEX
    )
)
_OPENS_UNIT = lazy_regex(rb"[\\&\xc2-\xf4]")
_UNFINISHED = lazy_regex(
    rb"(?:\x1b(?:\[[0-9;]{0,32})?|\[(?:\d{1,6}(?: [chars]{0,5})?)?|%(?:25){0,2}H?|&(?:amp;){0,2}#?\w{0,8}"
    rb"|(?:\\+u[dD][89abAB]HH)?\\+(?:uH{0,3}|UH{0,7}|u\{H{0,6}|xH?|[0-3][0-7]?)?|\\+u[dD][89abAB]HH"
    rb"|[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z".replace(b"H", _HEX)
)
_FOLD = bytes.maketrans(b"+", b" ")
_DROPPED = b"\\\x00\r\n"


def fold(text: bytes) -> bytes:
    """Normalise literal text the way `UnescapedText` does, so that the two can be compared."""
    return text.translate(_FOLD, _DROPPED)


@lru_cache(maxsize=1024)
def _meaning(escape: bytes) -> bytes:
    """Return the bytes that one escape stands for."""
    found = _ESCAPE.match(escape)
    if found is None or found.lastgroup is None:
        return ELLIPSIS if escape[0] in b"[\xe2" else b""
    kind, digits = found.lastgroup, found[found.lastgroup]
    if kind in ("entity", "control"):
        return (_ENTITIES | _CONTROLS)[digits]
    number = int(digits, {"decimal": 10, "octal": 8}.get(kind, 16))
    if kind in ("byte", "escaped", "octal"):
        return fold(bytes([number]))
    if kind == "low":
        number = 0x10000 + ((int(found["high"], 16) & 0x3FF) << 10) + (number & 0x3FF)
    return fold(chr(min(number, 0x10FFFF)).encode(errors="surrogatepass"))


class UnescapedText:
    """Text with its escapes undone at any depth, and without colours, NULs, backslashes and line breaks."""

    def __init__(self, data: bytes, start: int, end: int) -> None:
        pieces = []
        self._offsets = [0]  # in the view: a plain stretch, an escape, a plain stretch...
        self._sources = [start]
        size = 0
        for found in _ESCAPE.finditer(data, start, end):
            meaning = _meaning(found[0]) if len(found[0]) <= _LONGEST else b""
            pieces += [data[start : found.start()], meaning]
            size += found.start() - start
            self._offsets += [size, size + len(meaning)]
            self._sources += found.span()
            size += len(meaning)
            start = found.end()
        self.text = b"".join([*pieces, data[start:end]]).translate(_FOLD)

    def source(self, index: int) -> Span:
        """Return the span of the original data that spells byte `index` of `text`."""
        piece = bisect_right(self._offsets, index) - 1
        if piece % 2:
            return self._sources[piece], self._sources[piece + 1]
        position = self._sources[piece] + index - self._offsets[piece]
        return position, position + 1


def undone(text: bytes) -> bytes:
    """Return the text with its escapes decoded."""
    return UnescapedText(text, 0, len(text)).text


def unit_around(data: bytes, position: int) -> Span:
    """The escape or character that a cut at `position` would split, or an empty span there."""
    if not _OPENS_UNIT.search(data, max(0, position - 12), position):
        return position, position
    for found in _UNIT.finditer(data, max(0, position - _LONGEST), position + 12):
        if found.start() < position < found.end():
            return found.span()
    return position, position


def widen(data: bytes, start: int, end: int) -> Span:
    """Extend a span so that it splits no escape or character."""
    return unit_around(data, start)[0], unit_around(data, end)[1]


def settled_end(data: bytes) -> int:
    """Return where a trailing, incomplete escape, character or marker begins, or else the data's end."""
    start = max(0, len(data) - _LONGEST)
    bracket = data.rfind(MARKER[:1], start)
    if bracket >= 0 and len(data) - bracket < len(MARKER) and MARKER.startswith(data[bracket:]):
        return bracket
    found = _UNFINISHED.search(data, start)
    return found.start() if found else len(data)
