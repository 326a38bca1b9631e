"""Skips quickly over a log that repeats a few harmless matches, without a Python step for each."""

from collections.abc import Sequence

from evidence.redact.patterns.builtin import MARKER
from evidence.redact.patterns.matcher import Rule

_DISTINCT = 8


def only_harmless(lines: bytes, rules: Sequence[Rule]) -> bool:
    """True if these whole lines hold only placeholders and allowed values. False may mean "cannot tell"."""
    if any(rule.spans_lines for rule in rules):
        return False
    lines = b"\n" + lines
    allowances = [rule for rule in rules if rule.kind == "allowance"]
    return all(_all_harmless(lines, rule, allowances) for rule in rules if rule.kind != "allowance")


def _all_harmless(lines: bytes, rule: Rule, allowances: Sequence[Rule]) -> bool:
    """Check a rule's first few distinct matches, removing every repeat of one that is harmless."""
    for _ in range(_DISTINCT):
        match = rule.regex.search(lines)
        if match is None:
            return True
        start, end = match.span()
        if rule.unicode or not 2 < end - start < rule.reach // 2 or MARKER in match[0]:
            return False
        allowed = [
            free.span() for allowance in allowances for free in allowance.regex.finditer(lines, start, end)
        ]
        found = rule.judge(lines, match)
        sides = _fixed_context(lines, start, end, rule)
        if sides is None or found.end < end or found.is_secret(allowed):
            return False
        left, right = sides
        lines = lines.replace(left + match[0] + right, left + match[0][:1] + b"\n" + match[0][-1:] + right)
    return False


def _fixed_context(lines: bytes, start: int, end: int, rule: Rule) -> tuple[bytes, bytes] | None:
    """Find the bytes around a match within which the same text always matches the same way."""
    for size in range(1, 5):
        left = lines[max(0, start - size) : start]
        entering = rule.unstarted.match(left + lines[start : end + 1])
        if left.startswith(b"\n") or (entering and entering.end() <= len(left)):
            break
    else:
        return None
    for size in range(1, 65):
        right = lines[end : end + size]
        leaving = rule.unfinished.search(left + lines[start:end] + right)
        if right.endswith(b"\n") or (leaving and leaving.start() > len(left)):
            return left, right
    return None
