"""Remembers the passwords that were masked, so that the recorder can ask where each came from."""

import binascii
from contextlib import suppress
from urllib.parse import unquote_to_bytes

PASSWORD_RULES = ("url-password", "authorization-header")
"""These find a credential by its place alone. What has an issuer's format may well be real."""

_MOST = 500
_SHORTEST = 4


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
    import html

    found = {value, value.replace(b"\\/", b"/"), unquote_to_bytes(value)}
    with suppress(UnicodeError):
        found.add(html.unescape(value.decode()).encode())
    if b"\\x" in value or b"\\u" in value:  # as pytest writes a test's parameters
        found.add(value.decode("raw_unicode_escape", "replace").encode(errors="replace"))
        found.add(unquote_to_bytes(value.replace(b"\\x", b"%")).decode("latin-1").encode())
    with suppress(binascii.Error, UnicodeError):  # the `user:password` of Basic authentication
        login = binascii.a2b_base64(value, strict_mode=True).decode()
        found.add(login.partition(":")[2].encode())
    return {text for text in found if len(text) >= _SHORTEST and min(text) >= ord(" ")}
