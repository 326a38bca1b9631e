"""Matches one shape, user's pattern or allowance against a stream."""

import binascii
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from evidence.model.limits import KIB
from evidence.model.startup import dataclass, lazy_regex
from evidence.redact.escapes import Span, widen
from evidence.redact.mask_spans import between_quotes, closers, key_body
from evidence.redact.patterns.builtin import MARKER, STAND_IN_LOGIN
from evidence.redact.re2_patterns import compile_bytes, unfinished

_NAMES_A_LINE_BREAK = lazy_regex(r"\\n|\n|\(\?[a-zA-Z]*s|\\s\\S|\\S\\s")
_NAMES_UNICODE = lazy_regex(r"[^\x00-\x7f]|\\[pP]|\\x\{")
# What goes on being masked after a match that ran out of reach.
_OVERRUNS = {"key": rb"[A-Za-z0-9+/=\r\n]*", "user": rb"""[^\r\n"'<\\\]]*"""}
_TOKEN_OVERRUN = rb"[A-Za-z0-9+/=_.~-]*"


class Match(NamedTuple):
    """Where a rule matched, what kind of match it is, and which bytes to mask."""

    start: int
    end: int
    verdict: Literal["known", "shape", "placeholder", "allowance"]
    """No allowance frees what is `known`."""
    rule: str
    masks: Sequence[Span]

    def is_secret(self, allowances: Sequence[Span]) -> bool:
        """Whether this is a secret that none of these allowed spans covers."""
        if self.verdict != "shape":
            return self.verdict == "known" and bool(self.masks)
        # A key is allowed by its first line.
        masks = self.masks[:1] if self.rule == "private-key" else self.masks
        return not all(
            any(left <= start and end <= right for left, right in allowances) for start, end in masks
        )


@dataclass(frozen=True, eq=False)
class Rule:
    """A built-in shape, a user's pattern or an allowance, compiled when first needed."""

    name: str
    pattern: str
    harmless: str
    kind: Literal["token", "basic", "key", "user", "allowance"]

    @cached_property
    def built_in(self) -> bool:
        return self.kind not in ("user", "allowance")

    @cached_property
    def spans_lines(self) -> bool:
        if self.built_in:
            return self.kind == "key"
        return bool(_NAMES_A_LINE_BREAK.search(re.sub(r"\[\^[^\]]*\]|\\\\", "", self.pattern)))

    @cached_property
    def unicode(self) -> bool:
        return bool(_NAMES_UNICODE.search(self.pattern))

    @cached_property
    def reach(self) -> int:
        """The longest possible match. It bounds what a stream holds back, and what a match can cost."""
        return 64 * KIB if self.built_in or self.spans_lines else 4 * KIB

    @cached_property
    def regex(self) -> re.Pattern[bytes]:
        return compile_bytes(self.pattern, unicode=self.unicode, one_line=not self.spans_lines)

    @cached_property
    def _group(self) -> int:
        return self.regex.groups

    @cached_property
    def unfinished(self) -> re.Pattern[bytes]:
        """Matches the tail of a text that more text could make a match, or a longer one."""
        return compile_bytes(unfinished(self.pattern) + r"\z", unicode=self.unicode)

    @cached_property
    def unstarted(self) -> re.Pattern[bytes]:
        """Matches as much of a text's start as could belong to a match that began earlier."""
        return compile_bytes(unfinished(self.pattern, unstarted=True), longest=True)

    @cached_property
    def _harmless(self) -> re.Pattern[bytes]:
        return re.compile((STAND_IN_LOGIN if self.kind == "basic" else self.harmless or "(?!)").encode())

    def is_placeholder(self, match: bytes) -> bool:
        """Whether the matched text is an example, a template or a stand-in."""
        if self.kind == "basic":
            try:
                match = binascii.a2b_base64(match.rsplit(b" ", 1)[1].rstrip(b"=") + b"==") + b"@"
            except binascii.Error:
                return True
            if b":" not in match:
                return True
        return len(match) < KIB and bool(self._harmless.match(match))

    def judge(self, data: bytes, match: re.Match[bytes]) -> Match:
        """Classify a match of this rule, and choose the bytes to mask."""
        start, end = match.span()
        if self.kind == "allowance":
            return Match(start, end, "allowance", self.name, ())
        if self.kind == "user":
            shorter = (self.regex.match(data, start, closer) for closer in closers(data, start, end))
            end = next(filter(None, shorter), match).end()
            masks = [widen(data, *span) for span in between_quotes(data, start, end)]
            if masks:
                start, end = min(start, masks[0][0]), masks[-1][1]
        elif self.kind == "key":
            masks = key_body(data, start, end)
        else:
            masks = [match.span(self._group)]
        harmless = not masks or (self.built_in and self.is_placeholder(match[0]))
        return Match(start, end, "placeholder" if harmless else "shape", self.name, masks)

    def next_match(self, data: bytes, position: int, before: int) -> re.Match[bytes] | None:
        """The first match that starts in this range, is within reach, and holds no part of a marker."""
        while position < before:
            match = self._search(data, position)
            if match is None or match.start() >= before:
                return None
            start, full_end = match.span()
            end = min(full_end, start + self.reach)
            marker = data.find(MARKER, max(0, start - len(MARKER) + 1), end + len(MARKER) - 1)
            if 0 <= marker <= start:
                position = marker + len(MARKER)
                continue
            if marker >= 0 or end < full_end:
                end = marker if marker >= 0 else end
                match = self.regex.match(data, start, end)
                if match is None:
                    position = self._past_failure(data, start, marker)
                    continue
            if not self._borders_marker(data, match):
                return match
            position = start + 1
        return None

    def _search(self, data: bytes, position: int) -> re.Match[bytes] | None:
        # A near match is settled without reading on, as `a.*b|a` would for every `a`.
        horizon = position + 2 * self.reach
        match = self.regex.search(data, position, horizon)
        if horizon >= len(data) or (match and match.start() <= position + self.reach):
            return match
        return self.regex.search(data, position + self.reach)

    def _past_failure(self, data: bytes, start: int, marker: int) -> int:
        """Where to go on after a match that needed a marker or too much text, without trying each byte."""
        if marker >= 0:
            match = self.regex.search(data, start + 1, marker)
            return match.start() if match else marker + len(MARKER)
        ends = range(start, min(len(data), start + 2 * self.reach) + 1)
        first_end = start + bisect_left(ends, True, key=lambda end: bool(self.regex.search(data, start, end)))
        return max(start + 1, first_end - self.reach)

    def _borders_marker(self, data: bytes, match: re.Match[bytes]) -> bool:
        """Whether the match may rest on a word boundary that only a marker made."""
        if self.kind == "allowance" or not (r"\b" in self.pattern or r"\B" in self.pattern):
            return False
        return data.endswith(MARKER, 0, match.start()) or data.startswith(MARKER, match.end())


class Cursor:
    """Keeps one rule's position in one stream."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.position = 0
        self.overrun = False  # the last match ran out of reach, so what follows is more of it

    def advance(self, data: bytes, first: int, before: int) -> Iterator[Match]:
        """Every match that starts in this range. The caller knows that more data cannot change those."""
        rule = self.rule
        self.position = max(self.position, first)
        while self.position < before:
            if self.overrun:
                run = re.compile(_OVERRUNS.get(rule.kind, _TOKEN_OVERRUN)).match(data, self.position, before)
                start, self.position = run.span() if run else (before, before)
                self.overrun = self.position == before
                if self.position > start:
                    yield Match(start - 1, self.position, "known", rule.name, [(start, self.position)])
            elif match := rule.next_match(data, self.position, before):
                found = rule.judge(data, match)
                self.position = found.end
                self.overrun = found.verdict == "shape" and found.end - found.start > rule.reach - 256
                yield found
            else:
                break
