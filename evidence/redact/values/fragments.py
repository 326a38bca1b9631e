"""Finds the parts of a known secret that would expose it even if printed alone."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import unquote

from evidence.redact.escapes import Span
from evidence.redact.values.collect import SHORTEST_AMBIENT, KnownSecret, is_stand_in
from evidence.redact.values.entropy import SEGMENT, looks_like_words
from evidence.redact.values.names import holds_secret, url_credentials

LONGEST_WHOLE = 128
# In bits: how unlikely a piece must be before a match is taken for the secret and not for chance.
_UNLIKELY = 40
_UNLIKELY_PREFIX = 27
_UNLIKELY_BEFORE_ELLIPSIS = 18
_UNLIKELY_WORDS = 12
"""In characters: this much of a mode's secret is masked even if it is words."""

_PUBLIC = re.compile(
    rb"^(?:sk-(?:ant-\w{3,5}\d\d-|proj-|or-v1-)?|gh[pousr]_|github_pat_\d\d|gl[a-z]{2,5}-|xox.-|[spr]k_(?:live|test)_"
    rb"|A[KS]IA|AIza(?:Sy)?|hf_|npm_|pypi-AgE[\w-]{12}|Bearer |Basic "
    rb"|AQ\.(?:Ab8RN6)?|ya29\.(?:c\.)?|hv[sbr]\.(?:CAES)?|AGE-SECRET-KEY-(?:PQ-)?1|tskey-[a-z]+-|sb_secret_)"
    rb"|eyJ[\w-]+\.(?=eyJ)"
    # Every key of a kind begins alike, and public keys share some of it.
    rb"|MI[GI][\w+/]{1,3}(?:IBADANBgkqhkiG9w0BAQEFAASC|IBAAKCA.EA|AgEAMBMGByqGSM49AgEGCCqGSM49AwEH)"
    rb"|MC4CAQAwBQYDK2VwBCIEI|b3BlbnNzaC1rZXktdjEA[\w+/]{50}"
)
_HEX = re.compile(rb"[0-9a-f]*[0-9][0-9a-f]*|[0-9A-F]+")
_URL = re.compile(r"[a-z][a-z0-9+.:-]*://[^/?#\s]*(\S*)")
_FIELD = re.compile(r"""(?:export |- )?["']?([A-Za-z_][\w./:-]{0,60}?)["']?(?: ?= ?|: )([^=].*)""")
_SETTING = re.compile(r"(?:^|;) ?([A-Za-z ]+)=")
_ARMOUR = re.compile(r"-----[A-Z0-9 ]+-----|\\[rn]|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*")
_PUBLIC_FIELD = re.compile(
    r"(?i).*(?:ur[il]|host|server|endpoint|email|user(?:name)?|project(?:_id)?|domain|type)"
)


class Part(NamedTuple):
    """A secret, or one field or line of it."""

    text: str
    whole: bool = True
    """The text is a secret as a whole, even where it is all ordinary words."""
    in_pieces: bool = True
    """So is each piece of it that is unlikely to turn up by chance."""


def parts_of(secret: KnownSecret) -> list[Part]:
    """Split a secret into the parts to search for."""
    value = secret.value.strip() or secret.value
    parts = list(_inner_parts(value, 4 if secret.of_mode else SHORTEST_AMBIENT, 0))
    if len(value) > LONGEST_WHOLE and any(part.whole for part in parts):
        return parts
    return [*parts, Part(value, in_pieces=not parts)]


def _inner_parts(value: str, shortest: int, depth: int) -> Iterator[Part]:
    """The fields of a document, a URL, a connection string or a login. Nothing for a plain value."""
    if fields := _json_fields(value):
        for name, text in fields:
            yield from _field(name, text, shortest, depth)
    elif "-----BEGIN" in value:
        yield Part("".join(_ARMOUR.sub(" ", value).split()))
    elif "\n" in value:
        yield from _lines(value, shortest, depth)
    elif url := _URL.fullmatch(value):
        for start, end in url_credentials(value):
            for text in {value[start:end], unquote(value[start:end])}:
                yield from _field("password", text, max(shortest, 6), depth)
        yield from (Part(segment, whole=False) for segment in re.split("[/?&=#]", url[1]))
    elif ";" in value and any(map(_is_secret_field, _SETTING.findall(value))):
        yield from _lines(value.replace(";", "\n"), shortest, depth)
    elif login := re.fullmatch(r"([a-z][a-z0-9_.@-]{3,}|[0-9]{5,}):([^\s:]{8,})", value):
        yield from _field("password", login[2], shortest, depth)
        yield Part(login[1], whole=False)


def _lines(value: str, shortest: int, depth: int) -> Iterator[Part]:
    for line in map(str.strip, value.splitlines()):
        found = _FIELD.fullmatch(line)
        if found:
            yield from _field(found[1], found[2].strip("\"',"), shortest, depth)
        heading = not re.search(r"\w", line) or re.fullmatch(r"\[.*\]|[\w-]+:", line)
        if len(line) >= shortest and not heading and not (found and _PUBLIC_FIELD.fullmatch(found[1])):
            yield Part(line, in_pieces=not found)


def _is_secret_field(name: str, text: str = "") -> bool:
    return not name or holds_secret(name, text) or name.lower() in ("key", "pwd", "pin")


def _field(name: str, text: str, shortest: int, depth: int) -> Iterator[Part]:
    text = text.strip()
    if depth < 3 and (inner := list(_inner_parts(text, shortest, depth + 1))):
        yield from inner
    elif _is_secret_field(name, text):
        yield Part(text, whole=len(text) >= shortest and not is_stand_in(text))
    elif not _PUBLIC_FIELD.fullmatch(name):
        yield Part(text, whole=False)


def _json_fields(value: str) -> list[tuple[str, str]]:
    try:
        pending = [("", json.loads(value))] if value.startswith(("{", "[")) else []
    except (ValueError, RecursionError):
        return []
    fields = []
    while pending:
        name, item = pending.pop()
        if isinstance(item, dict):
            pending += [(key or "-", inner) for key, inner in item.items()]
        elif isinstance(item, list):
            pending += [(name, inner) for inner in item]
        else:
            fields.append((name, str(item)))
    return fields


class EntropyModel:
    """An estimate of how unlikely each stretch of a text is in a log that does not hold the secret."""

    def __init__(self, text: bytes) -> None:
        bits = [1.0 if byte in b"-_.:/ " else 2.0 if byte > 127 else 5.0 for byte in text]
        for segment in SEGMENT.finditer(text):
            bits[segment.start() : segment.end()] = _segment_bits(segment[0])
        for place in range(2, len(text)):
            if text[place] - text[place - 1] == text[place - 1] - text[place - 2] in (0, 1):
                bits[place] = 1.0 if text[place] != text[place - 1] else 0.0
        for public in _PUBLIC.finditer(text):
            bits[public.start() : public.end()] = [0.0] * len(public[0])
        self._bits = bits
        self._sums = [0.0, *accumulate(bits)]

    def _end(self, start: int, bits: float) -> int:
        return bisect_left(self._sums, self._sums[start] + bits)

    def windows(self, *, words_count: bool) -> list[Span]:
        """List the shortest unlikely prefix, the shortest unlikely span from each offset, and the tail."""
        size = len(self._bits)
        spans = [(0, self._end(0, _UNLIKELY_PREFIX))]
        spans += [(start, self._end(start, _UNLIKELY)) for start in range(size)]
        if words_count:  # but not a provider's prefix or a repeated letter, which have no bits
            spans = [
                (
                    start,
                    min(end, start + _UNLIKELY_WORDS)
                    if all(self._bits[start : start + _UNLIKELY_WORDS])
                    else end,
                )
                for start, end in spans
            ]
        spans = [(start, end) for start, end in spans if end <= size and end - start <= LONGEST_WHOLE]
        return [*spans, (spans[-1][0], size)] if spans and size - spans[-1][0] <= LONGEST_WHOLE else spans

    def shortest_before_ellipsis(self) -> int:
        """Return how long a prefix before `...` must be to count. An issuer's prefix adds nothing."""
        public = next((place for place, bits in enumerate(self._bits) if bits), 0)
        return min(self._end(0, _UNLIKELY_BEFORE_ELLIPSIS), public + 10)


def _segment_bits(segment: bytes) -> list[float]:
    if len(segment) >= 4 and _HEX.fullmatch(segment[:64]):
        return [3.4] * len(segment)
    if not looks_like_words(segment):
        return [5.0] * len(segment)
    return [3.4 if byte in b"0123456789" else 1.5 for byte in segment]
