"""Sets up stdout and stderr, so that nothing printed is lost and nothing raises at exit."""

import io
import os
import sys
from typing import Any


class _WaitingFile(io.FileIO):
    """Waits for room in a non-blocking pipe. The flag is shared with other programs, so it is left alone."""

    def write(self, data: Any) -> int:
        while (written := super().write(data)) is None:
            import select

            select.select([], [self], [])
        return written


def open_streams() -> None:
    """Replace stdout and stderr by streams that take any text, at any speed."""
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # The caller closed it.
            stream = open(os.devnull, "w")  # noqa: SIM115
        elif os.name == "posix":
            file = io.BufferedWriter(_WaitingFile(stream.fileno(), "w", closefd=False))
            by_line = stream.line_buffering or stream.write_through
            stream = io.TextIOWrapper(file, stream.encoding, line_buffering=by_line)
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)


def flush_streams() -> None:
    """Flush both, and drop what cannot be written. Python would try again at exit, and then exit 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
