"""SIGINT and SIGTERM as a flag, so that an interrupted run can still be sealed."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal


class Interrupt:
    """A flag that holds the name of the first signal that arrived."""

    def __init__(self) -> None:
        self.name: Literal["", "SIGINT", "SIGTERM"] = ""

    def trip(self, number: int) -> None:
        self.name = self.name or ("SIGINT" if number == signal.SIGINT else "SIGTERM")


@contextmanager
def catching_interrupts() -> Iterator[Interrupt]:
    """Turn SIGINT and SIGTERM into a flag during the block.

    Only the main thread can catch signals; elsewhere they stay the host program's business.
    """
    interrupt = Interrupt()
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = [signal.signal(number, lambda caught, _: interrupt.trip(caught)) for number in numbers]
    try:
        yield interrupt
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
