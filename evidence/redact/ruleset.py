"""Everything that one redactor looks for, compiled when first needed."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import re2

from evidence.model.config import Redaction
from evidence.model.errors import UsageError
from evidence.model.limits import KIB
from evidence.redact.escapes import settled_end, unit_around
from evidence.redact.patterns.builtin import ALIAS_NAMES, SHAPES
from evidence.redact.patterns.matcher import Rule
from evidence.redact.re2_patterns import can_be_empty, compile_bytes, compile_set, for_streams, unfinished
from evidence.redact.values.collect import KnownSecret

if TYPE_CHECKING:
    from evidence.redact.values.matcher import ValueMatcher

SMALL = 128 * KIB
"""Up to this much text, looking for known secrets directly costs less than compiling a prefilter."""


@lru_cache(maxsize=8)
def _shapes(version: str) -> list[Rule]:
    return [Rule(*shape) for shape in SHAPES[version]]


@lru_cache(maxsize=16)
def _sieve(patterns: tuple[str, ...]) -> Callable[[bytes], list[int] | None]:
    return compile_set(patterns)


def _users_rules(table: Redaction) -> list[Rule]:
    rules = [
        Rule(f"pattern {number}", for_streams(pattern), "", "user")
        for number, pattern in enumerate(table.patterns, 1)
    ]
    rules += [
        Rule(f"allowance {number}", for_streams(allowance.pattern), "", "allowance")
        for number, allowance in enumerate(table.allow, 1)
    ]
    for rule in rules:
        try:
            matches_nothing = can_be_empty(rule.pattern, unicode=rule.unicode)
        except re2.error:
            message = f"[redaction] {rule.name} is not a valid pattern for bytes"
            raise UsageError.of("bad_config", message, "evidence.toml") from None
        if matches_nothing:
            raise UsageError.of(
                "bad_config",
                f"[redaction] {rule.name} can match empty text",
                "evidence.toml",
                "Make it match at least one character, with + in place of * for example.",
            )
    return [*rules, Rule("alias", ALIAS_NAMES, "", "allowance")] if table.patterns else rules


class RuleSet:
    def __init__(self, table: Redaction, known: Sequence[KnownSecret], version: str) -> None:
        self._users_rules = _users_rules(table)
        self.rules = _shapes(version) + self._users_rules
        self._sieved = [rule for rule in self.rules if not rule.unicode]
        self._unsieved = [rule for rule in self._users_rules if rule.unicode]
        self._patterns = tuple(rule.pattern for rule in self._sieved)
        self._known = known

    @cached_property
    def finder(self) -> "ValueMatcher | None":
        if not self._known:
            return None
        from evidence.redact.values.matcher import ValueMatcher

        return ValueMatcher(self._known)

    def candidate_rules(self, data: bytes, *, small: bool) -> tuple[list[Rule], bool]:
        """In one pass: the rules that match somewhere, and whether a known secret may be there."""
        patterns = self._patterns if small or not self.finder else (*self._patterns, self.finder.prefilter)
        numbers = _sieve(patterns)(data) or []
        rules = [self._sieved[number] for number in sorted(numbers) if number < len(self._sieved)]
        rules += [rule for rule in self._unsieved if rule.regex.search(data)]
        return rules, bool(self.finder) and (small or len(self._sieved) in numbers)

    def undecided_from(self, data: bytes, start: int) -> int:
        """More data can neither make nor change a match that starts before the place returned."""
        careful = bool(self.finder or self._users_rules)
        end = max(start, settled_end(data)) if careful else len(data)
        cut = self.finder.undecided_from(data, end) if self.finder else end
        line = max(start, data.rfind(b"\n", start, end) + 1)
        tails = [(self._unfinished_shapes, line, self.rules[0].reach)] if line < end else []
        if data.rfind(b"-----BEGIN", max(start, end - self.rules[0].reach)) >= 0:
            tails.append((self._unfinished_keys, start, self.rules[0].reach))
        tails += [
            (rule.unfinished, start if rule.spans_lines else line, rule.reach) for rule in self._users_rules
        ]
        for regex, first, reach in tails:
            # Judging a match looks two bytes past it, and `\b` one byte before it.
            for stop in (end, end - 1) if self._users_rules and data[end - 1 : end] == b"]" else (end,):
                left = max(first, stop - reach - 2)
                match = regex.search(data[max(0, left - 1) : stop], min(1, left)) if left < stop else None
                if match and match[0]:
                    cut = min(cut, stop - len(match[0]))
        return max(start, unit_around(data, cut)[0] if careful else cut)

    @cached_property
    def _unfinished_shapes(self) -> re.Pattern[bytes]:
        shapes = [rule.pattern for rule in self.rules if rule.built_in and not rule.spans_lines]
        return compile_bytes(unfinished("|".join([*shapes, "-----BEGIN"]), roughly=True) + r"\z")

    @cached_property
    def _unfinished_keys(self) -> re.Pattern[bytes]:
        return compile_bytes(
            unfinished("|".join(rule.pattern for rule in self.rules if rule.kind == "key")) + r"\z"
        )
