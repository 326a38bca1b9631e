"""Remembers the passwords that were masked, so that the recorder can ask where each came from."""

import binascii
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote_to_bytes

from evidence.model.startup import lazy_regex

PASSWORD_RULES = ("url-password", "authorization-header")
"""These find a credential by its place alone. What has an issuer's format may well be real."""

_MOST = 500
_SHORTEST = 4
_LAYERS = 3  # A test's name may be escaped by its runner, then as a string, and then for the report.
_ESCAPE = lazy_regex(
    rb"\\(?:[ux]\{([0-9a-fA-F]{1,6})\}|x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})"
    rb"|U([0-9a-fA-F]{8})|([0-3][0-7]{2})|(\W))"
)


class MaskedPasswords:
    """The distinct values that `PASSWORD_RULES` masked. They stay in memory. Threads may share one."""

    def __init__(self) -> None:
        self.values: set[bytes] = set()
        self.complete = True
        """False once there were too many to keep."""

    def add(self, value: bytes) -> None:
        if len(self.values) < _MOST:
            self.values.add(value)
        elif value not in self.values:
            self.complete = False


def spellings(value: bytes) -> set[bytes]:
    """The ways in which a source file or a variable may hold a password that was printed like this."""
    found = {value}
    for _ in range(_LAYERS):
        found |= {decoded for text in found for decoded in _decoded(text)}
    with suppress(binascii.Error, UnicodeError):  # the `user:password` of Basic authentication
        login = binascii.a2b_base64(value, strict_mode=True).decode()
        found.add(login.partition(":")[2].encode())
    # A few plain letters stand in any commit by chance.
    return {
        text for text in found if (len(text) >= _SHORTEST or not text.isascii()) and min(text) >= ord(" ")
    }


def _decoded(text: bytes) -> Iterator[bytes]:
    """Yield the text with one layer of each kind of escape undone."""
    import html

    yield unquote_to_bytes(text)
    with suppress(UnicodeError):
        yield html.unescape(text.decode()).encode()
    with suppress(ValueError):  # Escapes stand for characters, and two may be halves of one.
        joined = _ESCAPE.sub(lambda escape: chr(_code(escape)).encode(errors="surrogatepass"), text)
        yield (
            joined.decode(errors="surrogatepass").encode("utf-16", "surrogatepass").decode("utf-16").encode()
        )
    with suppress(ValueError):  # Or they stand for bytes.
        yield _ESCAPE.sub(lambda escape: bytes([_code(escape)]), text)


def _code(escape: re.Match[bytes]) -> int:
    *_, octal, literal = escape.groups()
    return literal[0] if literal else int(octal, 8) if octal else int(escape[escape.lastindex or 0], 16)
