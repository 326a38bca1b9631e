"""The log that `--verbose` prints: git calls, processes and timings.

It does not use `logging`, whose import would slow every start.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Redact = Callable[[str], str]

_write: Callable[[str], None] | None = None
_redactors: dict[str, Redact] = {}


def is_on() -> bool:
    return _write is not None


def log(message: str) -> None:
    """Redact and print one line, if the log is on. Any thread may call it."""
    if write := _write:
        for redact in list(_redactors.values()):
            message = redact(message)
        write(message)


@contextmanager
def timed(activity: str, since: float | None = None) -> Iterator[None]:
    """Log how long the block took, or the time from the monotonic instant `since` to its end."""
    started = time.monotonic() if since is None else since
    try:
        yield
    finally:
        log(f"{activity}: {time.monotonic() - started:.3f} s")


def redact_with(name: str, redact: Redact) -> None:
    """Pass every later line through `redact` too. It replaces an earlier one of that name."""
    if _write:
        _redactors[name] = redact


@contextmanager
def writing_to(write: Callable[[str], None]) -> Iterator[None]:
    """Switch the log on for the block."""
    global _write
    _write = write
    try:
        yield
    finally:
        _write = None
        _redactors.clear()
