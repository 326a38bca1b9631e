"""Everything that one redactor looks for, compiled when first needed."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import re2

from evidence.model.config import Redaction
from evidence.model.errors import UsageError
from evidence.model.limits import KIB
from evidence.redact.escapes import settled_end, unit_around
from evidence.redact.passwords import MaskedPasswords
from evidence.redact.patterns.builtin import ALIAS_NAMES, SHAPES
from evidence.redact.patterns.matcher import Rule
from evidence.redact.re2_patterns import can_be_empty, compile_bytes, compile_set, for_streams, unfinished

if TYPE_CHECKING:
    from evidence.redact.values.collect import KnownSecret
    from evidence.redact.values.matcher import ValueMatcher

SMALL = 128 * KIB
"""Up to this much text, looking for known secrets directly costs less than compiling a prefilter."""


@lru_cache(maxsize=8)
def _shapes(version: str) -> list[Rule]:
    return [Rule(*shape) for shape in SHAPES[version]]


@lru_cache(maxsize=16)
def _prefilter(patterns: tuple[str, ...]) -> Callable[[bytes], list[int] | None]:
    return compile_set(patterns)


def _users_rules(table: Redaction) -> list[Rule]:
    """Compile the [redaction] table. Raises UsageError for a pattern that cannot be used."""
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


class Candidates(NamedTuple):
    """What a prefilter could not rule out."""

    rules: list[Rule]
    may_hold_value: bool


class RuleSet:
    """The shapes of one version, the user's patterns and allowances, and the known values."""

    def __init__(
        self,
        table: Redaction,
        known: Sequence["KnownSecret"],
        version: str,
        passwords: MaskedPasswords | None,
    ) -> None:
        self.passwords = passwords
        self._users_rules = _users_rules(table)
        self.rules = _shapes(version) + self._users_rules
        self._prefiltered = [rule for rule in self.rules if not rule.unicode]
        self._unicode_rules = [rule for rule in self._users_rules if rule.unicode]
        self._patterns = tuple(rule.pattern for rule in self._prefiltered)
        self._known = known

    @cached_property
    def value_matcher(self) -> "ValueMatcher | None":
        if not self._known:
            return None
        from evidence.redact.values.matcher import ValueMatcher

        return ValueMatcher(self._known)

    def candidate_rules(self, data: bytes, *, small: bool) -> Candidates:
        """Find, in one pass, the rules that match somewhere, and whether a known value may be there."""
        patterns = (
            self._patterns
            if small or not self.value_matcher
            else (*self._patterns, self.value_matcher.prefilter)
        )
        numbers = _prefilter(patterns)(data) or []
        rules = [self._prefiltered[number] for number in sorted(numbers) if number < len(self._prefiltered)]
        rules += [rule for rule in self._unicode_rules if rule.regex.search(data)]
        return Candidates(rules, bool(self.value_matcher) and (small or len(self._prefiltered) in numbers))

    def undecided_from(self, data: bytes, start: int) -> int:
        """Return the position before which more data can neither start nor change a match."""
        careful = bool(self.value_matcher or self._users_rules)
        end = max(start, settled_end(data)) if careful else len(data)
        cut = self.value_matcher.undecided_from(data, end) if self.value_matcher else end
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
