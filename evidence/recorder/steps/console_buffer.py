"""A server's output as `ready`, `expect` and `fail` see it: as it comes, before any redaction."""

import queue
import time
from contextlib import suppress

from evidence.model.patterns import compile_pattern, group_numbers, without_colour
from evidence.model.startup import lazy_regex

_WINDOW = 64 * 1024
_UNFINISHED = lazy_regex(rb"(?:\x1b(?:\[[0-?]*|\()?|\r)\Z")
# A match that ends where the output does may be half of a value, so more is waited for.
_SETTLE, _SETTLE_FOR_CAPTURE = 0.05, 1.0


def _recent(text: bytes) -> bytes:
    """The end of the text, from a line's start where there is one."""
    if len(text) <= _WINDOW:
        return text
    return text[text.find(b"\n", -_WINDOW, -_WINDOW // 2) + 1 or -_WINDOW :]


class ConsoleBuffer:
    """Holds a server's recent output, and searches it for patterns."""

    def __init__(self) -> None:
        self._arrivals: queue.Queue[bytes] = queue.Queue(8)
        self._listening = True
        self._unfinished = b""
        self._unread = b""
        self._since_send = b""
        self._heard_at = time.monotonic()
        self.fail_patterns: dict[str, str] = {}
        """Each pattern to watch for, and how the user wrote it."""
        self.failure = ""
        """The `fail` pattern that matched."""

    def put(self, chunk: bytes) -> None:
        """Queue output, from the thread that reads the pipe. It waits rather than let a match go by."""
        if self._listening:
            self._arrivals.put(chunk)

    def close(self) -> None:
        self._listening = False
        with suppress(queue.Empty):
            while True:
                self._arrivals.get_nowait()

    def poll(self, seconds: float) -> bool:
        """Take in the next piece of output. False if none came in time."""
        try:
            raw = self._unfinished + self._arrivals.get(timeout=seconds)
        except queue.Empty:
            return False
        unfinished = _UNFINISHED.search(raw[-64:])
        self._unfinished = unfinished[0] if unfinished else b""
        text = without_colour(raw[: len(raw) - len(self._unfinished)])
        self._unread = _recent(self._unread) + text
        self._since_send = _recent(self._since_send) + text
        self._heard_at = time.monotonic()
        self._look_for_failure()
        return True

    def watch_for(self, fail_pattern: str, as_written: str) -> None:
        self.fail_patterns[fail_pattern] = as_written
        self._look_for_failure()

    def _look_for_failure(self) -> None:
        for pattern, as_written in self.fail_patterns.items():
            if not self.failure and compile_pattern(pattern).search(self._since_send):
                self.failure = as_written

    def catch_up(self) -> None:
        for _ in range(self._arrivals.qsize()):
            self.poll(0)

    def forget(self) -> None:
        """Drop the output so far, as it is no answer to the line that is sent next."""
        self.catch_up()
        self._unread = self._since_send = b""

    def find(self, pattern: str, *, is_over: bool) -> dict[str, bytes] | None:
        """Consume the output up to the next match. Returns its named groups, or None without one."""
        compiled = compile_pattern(pattern)
        if not (match := compiled.search(self._unread)):
            return None
        groups = group_numbers(compiled)
        if match.end() == len(self._unread) and not self._unread.endswith(b"\n") and not is_over:
            ends_in_capture = any(match.end(number) == match.end() for number in groups.values())
            if time.monotonic() - self._heard_at < (_SETTLE_FOR_CAPTURE if ends_in_capture else _SETTLE):
                return None
        self._unread = self._unread[match.end() :]
        return {name: match[number] or b"" for name, number in groups.items()}
