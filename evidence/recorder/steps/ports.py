"""Loopback ports that no other run is given, in this process or another."""

import os
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from evidence.model.errors import ToolError

_guard = threading.Lock()
_ours: set[int] = set()


@cache
def _lock_file() -> int:
    """Open an empty file, whose byte N is locked while port N is taken.

    It stays open: closing it anywhere would drop all of this process's locks on it.
    """
    path = os.path.join(tempfile.gettempdir(), f"evidence-ports-{os.getuid()}.lock")
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)


def _claim() -> int:
    import fcntl  # This module must load on any system, so that `run` can refuse clearly.

    for _ in range(1000):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        try:
            fcntl.lockf(_lock_file(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
        except BlockingIOError:
            continue
        if port not in _ours:
            _ours.add(port)
            return port
    raise ToolError.of("io_failed", "no loopback port is free", hint="Run fewer jobs at a time.")


@contextmanager
def reserved_port() -> Iterator[int]:
    """Find a free port, and keep other runs from taking it during the block."""
    import fcntl

    with _guard:
        port = _claim()
    try:
        yield port
    finally:
        with _guard:
            _ours.remove(port)
            fcntl.lockf(_lock_file(), fcntl.LOCK_UN, 1, port)


def is_listening(port: int) -> bool:
    """Whether a port accepts connections on loopback, by IPv4 or IPv6."""
    for host in ("127.0.0.1", "::1"):
        try:
            with socket.create_connection((host, port), timeout=0.5) as connection:
                # On loopback, a socket that is dealt this very port connects to itself.
                return bool(connection.getsockname()[1] != port)
        except OSError:
            continue
    return False
