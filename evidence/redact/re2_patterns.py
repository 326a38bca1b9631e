"""Compiling and rewriting RE2 patterns."""

import re
from collections.abc import Callable, Iterable
from typing import cast

import re2

from evidence.model.limits import MIB
from evidence.model.startup import lazy_regex

_TOKEN = lazy_regex(
    r"""(?P<repeat>\{\d+(?:,\d*)?\})
      | (?P<structure>\(\?P?<\w+>|\(\?[a-zA-Z-]*[:)]|[()|*+?])
      | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\] | \\[pPx]\{[^}]*\} | \\x.. | \\[pP].
      | \\[0-7]{1,3} | \\. | .""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = lazy_regex(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)


def _options(*, unicode: bool, one_line: bool = False, longest: bool = False) -> re2.Options:
    options = re2.Options()
    options.longest_match = longest
    options.log_errors = False
    options.max_mem = 48 * MIB
    options.never_nl = one_line
    options.encoding = re2.Options.Encoding.UTF8 if unicode else re2.Options.Encoding.LATIN1
    return options


def compile_bytes(
    pattern: str, *, unicode: bool = False, one_line: bool = False, longest: bool = False
) -> re.Pattern[bytes]:
    """Compile for bytes: as Latin-1 unless `unicode`, since a UTF-8 match cannot hold an invalid byte."""
    options = _options(unicode=unicode, one_line=one_line, longest=longest)
    return cast("re.Pattern[bytes]", re2.compile(pattern.encode(), options))


def compile_set(patterns: Iterable[str]) -> Callable[[bytes], list[int] | None]:
    """A function that says, in one pass, which of the patterns occur."""
    found = re2.Set.SearchSet(_options(unicode=False))
    for pattern in patterns:
        found.Add(pattern.encode())
    found.Compile()
    return cast("Callable[[bytes], list[int] | None]", found.Match)


def exactly(text: bytes) -> str:
    """A Latin-1 pattern for these bytes."""
    return "".join(rf"\x{byte:02x}" for byte in text)


def for_streams(pattern: str) -> str:
    """Rewrite a user's pattern without captures, and with anchors that mean a line's ends."""

    def unquote(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else re2.escape(found[1])

    def rewrite(token: re.Match[str]) -> str:
        if token["structure"] and (token[0] == "(" or token[0].endswith(">")):
            return "(?:"
        return {"^": "(?m:^)", r"\A": "(?m:^)", "$": "(?m:$)", r"\z": "(?m:$)"}.get(token[0], token[0])

    return _TOKEN.sub(rewrite, _QUOTED.sub(unquote, pattern))


def unfinished(pattern: str, *, roughly: bool = False, unstarted: bool = False) -> str:
    """Rewrite a pattern to also match when the text's end, or with `unstarted` its start, cuts it off.

    `roughly` drops long counts, for a smaller automaton.
    """
    edges = r"\z|\A" if unstarted else r"\z"

    def rewrite(token: re.Match[str]) -> str:
        if token["repeat"]:
            return "+" if roughly and len(token[0]) > len("{9}") else token[0]
        if token["structure"]:
            return "(?:" if token[0] == "(" else token[0]
        return f"(?:{token[0]}|{edges})"

    return f"(?:{_TOKEN.sub(rewrite, pattern)})"


def can_be_empty(pattern: str, *, unicode: bool) -> bool:
    """Whether the pattern matches no text at all somewhere, as `x*` and `\\b` do."""
    compiled = compile_bytes(pattern, unicode=unicode)
    sides = (b"", b"a", b" ")
    return any(compiled.match(left + right, len(left), len(left)) for left in sides for right in sides)
