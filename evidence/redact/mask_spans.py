"""Chooses which bytes of a match to mask, so that JSON and XML around it stay well-formed."""

from evidence.model.startup import lazy_regex
from evidence.redact.escapes import Span, widen

_PUNCTUATION = b'"<>:,{}[] \r\n'
_KEPT = lazy_regex(rb'\\[ -~]|((?:[{\[]{0,4}"(?:[:,{}\[\] ]{0,8}")?[:,}\]]{0,4}|\r?\n)+)')
_DELIMITER = lazy_regex(rb"""\\[ -~]|(["'])|(</|\]\]>)""")
_KEY_TEXT = lazy_regex(
    rb"\\+[rn]|&#\w+;|-----BEGIN [A-Z0-9 ]+-----|-----END|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\&]*"
    rb"""|(?<= )(?:b(?=\\*["'])|\+(?= ))|([A-Za-z0-9+/=]+)"""
)


def between_quotes(data: bytes, start: int, end: int) -> list[Span]:
    """The span without its line ends, its quotes and the punctuation beside them."""
    spans = []
    for kept in _KEPT.finditer(data, start, end):
        if kept[1]:
            spans.append((start, kept.start()))
            start = kept.end()
    spans.append((start, end))
    return [(left, right) for left, right in spans if data[left:right].strip(_PUNCTUATION)]


def closers(data: bytes, start: int, end: int) -> list[int]:
    """The first few places in a match where a string or element ends that began before it."""
    places: list[int] = []
    opened: set[bytes] = set()
    for found in _DELIMITER.finditer(data, start, end + 2):
        if found.start() >= end or len(places) == 4:
            break
        quote, following = found[1], data[found.end() : found.end() + 1]
        if found[2] or (quote and quote not in opened and following in b",}]/> \r\n"):
            places.append(found.start())
        opened ^= {quote}
    return places


def inside_quotes(data: bytes, start: int, end: int) -> Span:
    """The span without quotes and brackets at its edges, which may belong to the text around it."""
    text = data[start:end]
    left = end - len(text.lstrip(b"\"'>"))
    right = start + len(text.rstrip(b"\"'<"))
    return widen(data, left, right) if left < right else widen(data, start, end)


def key_body(data: bytes, start: int, end: int) -> list[Span]:
    """The base64 of a PEM key, without its armour and whatever a logger put around each line."""
    runs = [found.span() for found in _KEY_TEXT.finditer(data, start, end) if found[1]]
    body = [(left, right) for left, right in runs if right - left >= 20]
    if not any(_mixes_cases(data[left:right]) for left, right in body):
        return []
    # The last line is short. It is what the lines of the body do not have beside their base64.
    last_start, last_end = body[-1]
    around = {data[left:right] for left, right in runs if right <= last_start}
    line_start = data.rfind(b"\n", start, last_start) + 1
    line_end = data.find(b"\n", last_end, end)
    prefixed = any(line_start <= left < last_start for left, _ in runs) and line_end >= 0
    if prefixed:
        around |= {data[left:right] for left, right in runs if last_end <= left < line_end}
    rest = [(left, right) for left, right in runs if left >= last_end and data[left:right] not in around]
    body += [(a, b) for a, b in runs if body[0][0] < a < last_start and b - a < 20 and _is_cut(data, a, b)]
    return sorted(body) + [
        (a, b) for a, b in rest if not prefixed or ((b - a) % 4 == 0 and not data[a:b].isdigit())
    ]


def _is_cut(data: bytes, start: int, end: int) -> bool:
    """Whether a short run is the start or end of a key's line that a literal wrapped or shortened."""
    return data.startswith((b"\\n", b"..."), end) or data.endswith((b"\\n", b"..."), 0, start)


def _mixes_cases(text: bytes) -> bool:
    """Whether a run has capitals enough to be base64, unlike a digest or a path."""
    return sum(map(text.count, b"ABCDEFGHIJKLMNOPQRSTUVWXYZ")) * 6 > len(text)
