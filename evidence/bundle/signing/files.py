"""Reads the files that hold keys, without ever showing a key in a message."""

from evidence.bundle.signing.options import FilePath
from evidence.model.errors import UsageError
from evidence.model.limits import LIMITS
from evidence.model.startup import lazy_regex

# A key that was pasted in place of its path, with its armour or without.
_KEY_MATERIAL = lazy_regex(r"PRIVATE KEY|\A[A-Za-z0-9+/=\s]{43,}\Z")


def read_key_file(path: FilePath) -> bytes:
    """Read a file or a pipe, as in `--key <(vault read ...)`. Raises UsageError (`bad_key`)."""
    shown = "" if _KEY_MATERIAL.search(str(path)) else path
    try:
        with open(path, "rb") as file:
            data = file.read(LIMITS.manifest_bytes + 1)
    except OSError as error:
        hint = "Give the path of a readable file."
        raise UsageError.of("bad_key", f"the file cannot be read: {error.strerror}", shown, hint) from None
    if len(data) > LIMITS.manifest_bytes:
        raise UsageError.of("bad_key", "it is too large for a key file", shown)
    return data


def require_utf8(data: bytes, source: str) -> None:
    """Name the cause for UTF-16, which is what `>` writes in Windows PowerShell."""
    if b"\0" in data:
        hint = "Save it as UTF-8 text. A key is in PEM or OpenSSH form."
        raise UsageError.of("bad_key", "it is UTF-16 or binary, not UTF-8 text", source, hint)
