"""Tunes the interpreter for one short command. A program that uses the API keeps its own settings."""

import gc


def tune_interpreter() -> None:
    """Call it before a command is imported. Nothing here changes what a command does."""
    # Most of a short command's time is imports, whose objects are never garbage.
    gc.set_threshold(200_000)
    # Once glibc has freed a block this large, it stops handing each chunk of a log back to the kernel.
    # Taking those pages again would be a third of the cost of scanning. The block is never touched.
    bytes(8 * 2**20)
