"""Masks what the rules find in a stream, the same way however the stream is split.

Every rule reads the same input, so that masking one secret never hides the rest of another. Matches
that overlap form a cluster. If one of them is a secret, the placeholders in the cluster are masked with
it: cut in half, they would no longer pass for placeholders when the validator scans again.
"""

from collections.abc import Iterator
from heapq import heappop, heappush, merge
from itertools import chain, islice
from typing import NamedTuple

from evidence.model.limits import KIB
from evidence.redact.escapes import CONTEXT, Span
from evidence.redact.passwords import PASSWORD_RULES
from evidence.redact.patterns.builtin import MARKER
from evidence.redact.patterns.fast_path import only_harmless
from evidence.redact.patterns.matcher import Cursor, Match, Rule
from evidence.redact.ruleset import SMALL, RuleSet

_WIDEST_CLUSTER = 4 * KIB
_STEP = 16 * KIB


class Hit(NamedTuple):
    """How often a rule found a secret, and on which line first. It never holds the value."""

    rule: str
    line: int
    count: int  # type: ignore[assignment]


def _order(found: Match) -> tuple[int, int, str]:
    return found.start, found.end, found.rule


class Masker:
    """Masks the secrets of one stream, and counts them in `hits`."""

    def __init__(self, rules: RuleSet) -> None:
        self._rules = rules
        self._data = b""  # some context, then what is not written yet; the places below are in it
        self._written = 0
        self._decided = 0  # every match that starts before this has been seen
        self._masked = -1  # where the last mask ended
        self._counted: dict[str, int] = {}  # where each rule's last hit ended
        self._cursors: dict[Rule, Cursor] = {}
        self._cluster: list[Match] = []
        self._cluster_end = 0
        self._output: list[bytes] = []
        self._line = 1
        self._searched = 0
        self._masks: list[Span] = []  # a heap of those not written yet
        self.hits: dict[str, Hit] = {}

    def feed(self, chunk: bytes, *, last: bool) -> bytes:
        """Take more input, and return the masked output that no later input can change."""
        self._data = data = self._data + chunk
        cut = len(data) if last else self._rules.undecided_from(data, self._decided)
        if cut > self._decided:
            for found in self._matches(cut):
                self._add(found)
            self._decided = cut
        if self._cluster_end <= cut:
            self._close_cluster()
        settled = self._cluster[0].start if self._cluster else cut
        self._write(settled)
        self._forget(settled - CONTEXT)
        output, self._output = self._output, []
        return b"".join(output)

    def _matches(self, cut: int) -> Iterator[Match]:
        """Yield, in order, every new match that starts before `cut`."""
        data, start = self._data, self._decided
        self._searched += len(data)
        small = self._searched <= SMALL
        rules, may_hold_value = self._rules.candidate_rules(data, small=small)
        known = self._known(start, cut, small=small) if may_hold_value else iter(())
        first_known = list(islice(known, 1))
        overruns = [rule for rule, cursor in self._cursors.items() if cursor.overrun]
        rules = list(dict.fromkeys(rules + overruns))
        if rules and not first_known and not overruns and cut - start > _STEP:
            # The first and the last line go the long way: they share matches with other chunks.
            second_line, last_line = data.find(b"\n", start, cut) + 1, data.rfind(b"\n", start, cut) + 1
            if second_line < last_line and only_harmless(data[second_line:last_line], rules):
                yield from merge(*self._advance(rules, start, second_line), key=_order)
                start = last_line if self._cluster_end <= second_line else second_line
        yield from merge(*self._advance(rules, start, cut), chain(first_known, known), key=_order)

    def _known(self, start: int, end: int, *, small: bool) -> Iterator[Match]:
        if value_matcher := self._rules.value_matcher:
            for left, right in [(start, end)] if small else value_matcher.regions(self._data, start, end):
                for place in range(left, right, _STEP):
                    yield from sorted(
                        value_matcher.find(self._data, place, min(place + _STEP, right)), key=_order
                    )

    def _advance(self, rules: list[Rule], start: int, end: int) -> list[Iterator[Match]]:
        cursors = [self._cursors.setdefault(rule, Cursor(rule)) for rule in rules]
        return [cursor.advance(self._data, start, end) for cursor in cursors]

    def _add(self, found: Match) -> None:
        cluster = self._cluster
        if cluster and (found.start >= self._cluster_end or found.start > cluster[0].start + _WIDEST_CLUSTER):
            self._close_cluster()
            self._write(found.start)
        self._cluster.append(found)
        self._cluster_end = max(self._cluster_end, found.end)

    def _close_cluster(self) -> None:
        """Judge the overlapping matches together, and queue their masks if one is a secret."""
        cluster, self._cluster, self._cluster_end = self._cluster, [], 0
        allowed = [(found.start, found.end) for found in cluster if found.verdict == "allowance"]
        secrets = [found for found in cluster if found.is_secret(allowed)]
        for found in secrets:
            self._count(found)
        for found in cluster if secrets else ():
            for span in found.masks:
                heappush(self._masks, span)

    def _count(self, found: Match) -> None:
        if self._rules.passwords and found.rule in PASSWORD_RULES:
            self._rules.passwords.add(self._data[found.masks[0][0] : found.masks[-1][1]])
        counted = self._counted.get(found.rule, 0)
        self._counted[found.rule] = max(counted, found.masks[-1][1])
        if found.rule not in self.hits:
            line = self._line + self._data.count(b"\n", self._written, found.masks[0][0])
            self.hits[found.rule] = Hit(found.rule, line, 1)
        elif found.start >= counted:
            rule, line, count = self.hits[found.rule]
            self.hits[rule] = Hit(rule, line, count + 1)

    def _write(self, limit: int) -> None:
        """Write up to a place before which no more masks can start."""
        while self._masks and self._masks[0][0] <= limit:
            start, end = heappop(self._masks)
            if start > self._masked:
                self._output += [self._take(start), MARKER]
            self._take(end)
            self._masked = max(self._masked, end)
        if limit > self._written:
            self._output.append(self._take(limit))

    def _take(self, end: int) -> bytes:
        text = self._data[self._written : end]
        self._written += len(text)
        self._line += len(text) - len(text.replace(b"\n", b""))  # on long lines, far faster than count()
        return text

    def _forget(self, size: int) -> None:
        """Drop the first `size` bytes of the buffer, and shift every position to match."""
        if size <= 0:
            return
        self._data = self._data[size:]
        self._written -= size
        self._decided -= size
        self._masked -= size
        self._cluster_end -= size
        self._counted = {rule: end - size for rule, end in self._counted.items() if end > size}
        for cursor in self._cursors.values():
            cursor.position -= size
        self._masks = [(start - size, end - size) for start, end in self._masks]
        self._cluster = [
            found._replace(
                start=found.start - size,
                end=found.end - size,
                masks=[(start - size, end - size) for start, end in found.masks],
            )
            for found in self._cluster
        ]
