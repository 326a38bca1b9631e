"""The entry point. It sets the process up for one command, which the API never does to its caller's."""

import gc
import io
import os
import signal
import sys
from typing import Any, NoReturn

from evidence.model.startup import without_pydantic_plugins


class _WaitingFile(io.FileIO):
    """Waits for room in a non-blocking pipe. The flag is shared with other programs, so it is left alone."""

    def write(self, data: Any) -> int:
        while (written := super().write(data)) is None:
            import select

            select.select([], [self], [])
        return written


def _open_streams() -> None:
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


def _flush_streams() -> None:
    """Flush both, and drop what cannot be written. Python would try again at exit, and then exit 120."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _terminated(number: int, frame: object) -> NoReturn:
    """Unwind, so that temporary folders are removed. A recording catches the signal itself."""
    raise SystemExit(128 + number)


def main() -> NoReturn:
    """Run the program's command line, and exit."""
    # Most of a short command's time is imports, whose objects are never garbage.
    gc.set_threshold(200_000)
    # Once glibc has freed a block this large, it stops handing each chunk of a log back to the kernel.
    # Taking those pages again would be a third of the cost of scanning. The block is never touched.
    bytes(8 * 2**20)
    without_pydantic_plugins()
    signal.signal(signal.SIGTERM, _terminated)
    _open_streams()
    from evidence.cli.dispatch import execute

    status = execute(sys.argv[1:])
    _flush_streams()
    gc.freeze()
    sys.exit(status)
