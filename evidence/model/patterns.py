"""Users' patterns. They run on RE2, so no pattern or input takes more than linear time."""

import re
from functools import lru_cache
from typing import cast

from evidence.model.placeholders import PLACEHOLDER
from evidence.model.startup import lazy_regex

_COLOUR = lazy_regex(
    rb"\x1b(?:\[[0-?]{0,64}[ -/]{0,8}[@-~]|\([A-Z0-9]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\))"
)


@lru_cache(maxsize=512)
def compile_pattern(pattern: str) -> re.Pattern[bytes]:
    """Compile for UTF-8 bytes, with `^` and `$` at each line. Raises ValueError with RE2's reason.

    RE2's objects have the interface of `re`, except that group names are bytes.
    """
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return cast("re.Pattern[bytes]", re2.compile(b"(?m)" + pattern.encode(), options))
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").replace("(?m)", "")
        raise ValueError(f"invalid pattern ({reason}); RE2 has no lookaround or backreferences") from None


def compile_template(pattern: str) -> re.Pattern[bytes]:
    """Compile a pattern whose placeholders have no values yet, to check it or to see its groups."""
    return compile_pattern(PLACEHOLDER.sub("x", pattern))


def group_numbers(pattern: re.Pattern[bytes]) -> dict[str, int]:
    """Return the number of each named group."""
    return {cast("bytes", name).decode(): number for name, number in pattern.groupindex.items()}


def literal(text: str) -> str:
    """Return a pattern that matches exactly this text."""
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)


def without_colour(output: bytes) -> bytes:
    """Return output as patterns see it: no colour codes, and LF line ends."""
    if b"\x1b" in output:
        output = _COLOUR.sub(b"", output)
    return output.replace(b"\r\n", b"\n") if b"\r" in output else output
