"""Spreads many checks over the cores. Threads would not help, as the checks are mostly Python."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_LEAST_SHARE = 25
_MOST_PROCESSES = 8


def map_on_cores(check: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `check` of each item, in order. It must only read, and its results must pickle.

    A share that a child process does not deliver is checked here, so an error is raised as it would be
    without any children, and no item is left out.
    """
    # Forking is safe only without threads, and macOS's libraries start their own.
    is_alone = threading.active_count() == 1
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" and is_alone else 1
    processes = min(cores, len(items) // _LEAST_SHARE, _MOST_PROCESSES)
    if processes < 2:
        return list(map(check, items))
    results = [check(items[0])]  # It builds the models and patterns, which the children then share.
    size = -(-len(items) // processes)
    with ExitStack() as stack:
        collectors = [
            stack.enter_context(_in_child(check, items[start : start + size]))
            for start in range(size, len(items), size)
        ]
        results += map(check, items[1:size])
        for collect in collectors:
            results += collect()
    return results


@contextmanager
def _in_child(check: Callable[[T], R], share: Sequence[T]) -> Iterator[Callable[[], list[R]]]:
    """Start on a share in a child, and yield what waits for its results. Leaving the block ends the child."""
    import pickle

    def collect() -> list[R]:
        try:
            return list(pickle.load(pipe))
        except (EOFError, pickle.UnpicklingError):
            return list(map(check, share))

    reading, writing = os.pipe()
    try:
        child = os.fork()
    except OSError:
        child = None
    if child == 0:
        try:
            os.close(reading)
            with open(writing, "wb") as answer:
                answer.write(pickle.dumps(list(map(check, share))))
        finally:
            os._exit(0)  # Whatever happened, the caller's clean-up and buffers are the parent's.
    try:
        os.close(writing)
        with open(reading, "rb") as pipe:
            yield collect
    finally:
        if child:
            with suppress(ChildProcessError):  # The caller may have its children reaped for it.
                if not os.waitpid(child, os.WNOHANG)[0]:
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)
