"""Finds known secrets in a stream. A byte's fate depends only on what is near it, up to its line's end."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby

from evidence.redact.escapes import CONTEXT, ELLIPSIS, REACH, Span, UnescapedText, widen
from evidence.redact.mask_spans import between_quotes, inside_quotes
from evidence.redact.patterns.matcher import Match
from evidence.redact.re2_patterns import compile_bytes, exactly
from evidence.redact.values.collect import KnownSecret
from evidence.redact.values.encodings import EncodedFragment, fragments_of

_KEY = 4
_LIST_ANCHOR = 14
_WORDS = re.compile(rb"[A-Z]?[a-z_ ./-]+|[A-Z_]+")
_ELLIPSIS = re.compile(rb"(?=\.\.\.)")
_LINE = re.compile(rb"[^\r\n]+")

# The prefilter only has to match wherever a fragment might, so these are loose.
_ESCAPE = r"[\x1b\\%&][\\\[#0-9a-z;{}]*"
_BETWEEN = rf"(?:[\x00\r]|\n[ \t]*|{_ESCAPE})*"
_ALSO_SPELLED = {ord(" "): "+", ord("."): r"\xe2\["}  # `.` may begin any kind of ellipsis
_ALNUM_CODE = "(?:3[0-9]|[46][1-9a-f]|[57][0-9a])"
_ESCAPED_ALNUM = (
    rf"(?:%(?:25)*|\\x|\\u\{{?0*|#x0*){_ALNUM_CODE}|\\(?:0[67]|1[0-7])[0-7]"
    r"|#0*(?:4[89]|5[0-7]|6[5-9]|[78][0-9]|9[0789]|1[01][0-9]|12[012]);"
)


class ValueMatcher:
    """Searches unescaped text for the fragments of known secrets."""

    def __init__(self, secrets: Sequence[KnownSecret]) -> None:
        self._fragments: dict[bytes, list[EncodedFragment]] = {}
        # A stray `%` or backslash before a short secret would pass for an escape, so whole values are
        # also looked for as they are.
        self._literals = [
            EncodedFragment(text, secret, quoted=text.startswith(b'{"'))
            for secret in secrets
            if len(text := os.fsencode(secret.value)) < 24 and _LINE.fullmatch(text)
        ]
        for secret in sorted(secrets, key=lambda secret: not secret.of_mode):
            for fragment in fragments_of(secret):
                same = self._fragments.setdefault(fragment.text.lower(), [])
                if not same or (len(fragment.text) < 8 and fragment not in same):
                    same.append(fragment)
        self._sizes: dict[bytes, set[int]] = {}
        for text in self._fragments:
            self._sizes.setdefault(text[:_KEY], set()).add(len(text))
        self._key_sizes = {len(key) for key in self._sizes}
        self._longest = max(map(len, self._fragments), default=0)

    @cached_property
    def _sorted(self) -> list[bytes]:
        return sorted(text for text, same in self._fragments.items() if not same[0].before)

    def _begins(self, text: bytes) -> bool:
        """Whether a longer fragment starts with this."""
        after = bisect_right(self._sorted, text)
        return after < len(self._sorted) and self._sorted[after].startswith(text)

    @cached_property
    def _endings(self) -> set[bytes]:
        return {text[: len(text) - same[0].after][-_KEY:] for text, same in self._fragments.items()}

    @cached_property
    def prefilter(self) -> str:
        """A pattern that matches in or beside every fragment's spelling, and seldom elsewhere."""
        anchors, lists = set(), set()
        anchor = None
        for text, same in self._fragments.items():
            if after := min(fragment.after for fragment in same):
                # Without the start of its ellipsis, a short prefix would match many an id.
                text = text[:-after] + b"." * (len(text) - after < 8)
            if not same[0].before and (anchor is None or anchor not in text):
                if same[0].is_list:  # Allowing for escapes in these too would swamp the automaton.
                    lists.add(anchor := text[-_LIST_ANCHOR:])
                    continue
                size = max(6, min(len(text) - 4, 8), len(text) - 6)
                # Words are common in logs, so only all of them will do.
                anchor = (text if _WORDS.fullmatch(same[0].text[: len(text)][-size:]) else text[-size:])[-40:]
                anchors.add(anchor)
        literals = [
            exactly(text) for text in (*(fragment.text for fragment in self._literals), *sorted(lists))
        ]
        return f"(?i:{'|'.join([_ESCAPED_ALNUM, *literals, *_branches(sorted(anchors))])})"

    @cached_property
    def _prefilter_regex(self) -> re.Pattern[bytes]:
        return compile_bytes(self.prefilter)

    def regions(self, data: bytes, start: int, end: int) -> Iterator[Span]:
        """The parts of this range that the prefilter cannot rule out."""
        while start < end and (match := self._prefilter_regex.search(data, max(0, start - CONTEXT))):
            left, right = max(start, match.start() - REACH), min(end, match.start() + CONTEXT + 2 * REACH)
            if left < right:
                yield left, right
            start = right

    def find(self, data: bytes, start: int, end: int) -> list[Match]:
        """Return each secret whose last line starts in this range. Its earlier lines are already written."""
        view = UnescapedText(data, max(0, start - CONTEXT), min(len(data), end + REACH + 64))
        spans = [
            (fragment, _on_last_line(data, left, right), right)
            for fragment, left, right in self._occurrences(view)
        ]
        for fragment in self._literals:
            place = start - 1
            while (place := data.find(fragment.text, place + 1, end + REACH)) >= 0:
                spans.append((fragment, place, place + len(fragment.text)))
        found: list[Match] = []
        for fragment, left, right in spans:
            left, right = widen(data, left, right)
            if not start <= left < end:
                continue
            masks = (
                between_quotes(data, left, right) if fragment.quoted else [inside_quotes(data, left, right)]
            )
            rule = f"variable {fragment.secret.name}"
            # One secret is many overlapping fragments; one match for them all is far cheaper.
            if found and masks == [(left, right)] and _runs_into(found[-1], rule, left):
                earlier = found.pop()
                left, right = earlier.start, max(right, earlier.end)
                masks = [(left, right)]
            found.append(Match(left, right, "known" if fragment.secret.of_mode else "shape", rule, masks))
        return found

    def _occurrences(self, view: UnescapedText) -> Iterator[tuple[EncodedFragment, int, int]]:
        text, sizes = view.text.lower(), self._sizes
        places = [
            (place, size)
            for key in self._key_sizes
            for place in range(len(text) - key + 1)
            if text[place : place + key] in sizes
            for size in sizes[text[place : place + key]]
        ]
        ends = set()
        for place, size in sorted(places):
            piece = view.text[place : place + size]
            for fragment in self._fragments.get(piece.lower(), ()) if len(piece) == size else ():
                if fragment.accepts(piece) and (not fragment.before or place in ends):
                    last = place + size - fragment.after
                    if view.source(place + size - 1)[1] - view.source(place)[0] <= REACH:
                        ends.add(last)
                        yield fragment, view.source(place + fragment.before)[0], view.source(last - 1)[1]
                        break

    def undecided_from(self, data: bytes, end: int) -> int:
        """Where the tail of the last line begins that more data could turn into a secret."""
        line = data.rfind(b"\n", 0, end) + 1
        if line == end:
            return end
        view = UnescapedText(data, max(0, end - self._longest - 128), end)
        if len(view.text) < self._longest + 64 or ELLIPSIS in view.text[-35:]:
            view = UnescapedText(data, max(0, end - CONTEXT), end)
        text = view.text.lower()
        starts = [end]
        for place in range(max(0, len(text) - self._longest), len(text)):
            if (place > len(text) - _KEY or text[place : place + _KEY] in self._sizes) and self._begins(
                text[place:]
            ):
                starts.append(view.source(place)[0])
                break
        ellipses = (found.start() for found in _ELLIPSIS.finditer(text, max(0, len(text) - 35)))
        if any(
            text[max(0, place - size) : place] in self._endings
            for place in ellipses
            for size in self._key_sizes
        ):
            starts += [left for _, left, right in self._occurrences(view) if right > end - REACH // 2]
        for literal in (fragment.text for fragment in self._literals):
            starts += [end - size for size in range(len(literal)) if data.endswith(literal[:size], 0, end)]
        return max(min(starts), line, end - REACH)


def _runs_into(found: Match, rule: str, position: int) -> bool:
    return found.rule == rule and found.start <= position < found.end and found.masks == [found[:2]]


def _on_last_line(data: bytes, start: int, end: int) -> int:
    line = data.rfind(b"\n", start, end) + 1
    return end - len(data[line:end].lstrip(b" \t")) if line else start


def _branches(anchors: list[bytes]) -> Iterator[str]:
    """Write sorted anchors as a tree of alternatives, which keeps the automaton small."""
    for byte, group in groupby(anchors, key=lambda anchor: anchor[0]):
        rests = [anchor[1:] for anchor in group]
        if bytes([byte]).isalnum():
            head = chr(byte)
        elif 0x80 <= byte < 0xC0:
            head = rf"\x{byte:02x}?"  # one escape can stand for a whole character
        else:
            head = rf"(?:[\x{byte:02x}{_ALSO_SPELLED.get(byte, '')}]|{_ESCAPE})"
        yield f"{head}{_BETWEEN}(?:{'|'.join(_branches(rests))})" if rests[0] else head
