"""Finds the user's variables that a log names where it tells of a skip, while the log is written."""

import os

from evidence.model.limits import LIMITS
from evidence.model.patterns import compile_pattern, without_colour
from evidence.rules.unfit_runs import SKIP_NOTICE, named_by_skips


class SkipNotices:
    """Takes a log in chunks, split anywhere. Reading a large log again would add half to its cost."""

    def __init__(self) -> None:
        self._variables: set[str] = set()
        self._unfinished = bytearray()

    def feed(self, chunk: bytes) -> None:
        if end := chunk.rfind(b"\n") + 1:
            self._search(b"".join([self._unfinished, memoryview(chunk)[:end]]))
            self._unfinished.clear()
        if len(self._unfinished) < LIMITS.line_bytes:
            self._unfinished += chunk[end:]

    def finish(self) -> set[str]:
        self.feed(b"\n")
        return self._variables

    def _search(self, lines: bytes) -> None:
        # Every notice has `skip`, `Skip` or `SKIP`. A search for one byte is by far the quickest.
        if b"kip" in lines or (b"K" in lines and b"KIP" in lines):
            notices = compile_pattern(SKIP_NOTICE).finditer(without_colour(lines))
            self._variables.update(named_by_skips((), os.environ, (os.fsdecode(each[0]) for each in notices)))
