"""The command line of `evidence shrink`."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, TextIO

from typer import Argument, Option

from evidence.cli import options
from evidence.cli.output import finish, live_output
from evidence.cli.views.screen import Screen, bold, can_redraw, dim, near

if TYPE_CHECKING:
    from evidence.commands.shrink import ShrinkResult
    from evidence.recorder.compare.shrinker import Progress


_SECONDS_BETWEEN_REDRAWS, _SECONDS_BETWEEN_LINES = 0.1, 5.0


def shrink_command(
    path: options.Bundle,
    output: options.Output,
    case: Annotated[
        str | None, Argument(metavar="[CASE]", help="A failing case or `case::runner`. By default the first.")
    ] = None,
    expected: Annotated[
        str | None, Option("--expected", metavar="FILE", help="Also write the oracle's output for it.")
    ] = None,
    timeout: Annotated[
        float | None, Option("--timeout", metavar="SECONDS", help="Then keep the best case so far.")
    ] = None,
    jobs: Annotated[
        int | None, Option("--jobs", "-j", min=1, max=256, metavar="N", help="Candidates at a time.")
    ] = None,
    with_secrets: options.WithSecrets = False,
    quiet: options.Quiet = False,
    as_json: options.Json = False,
) -> None:
    """Cut the case of a failed comparison down to what makes it fail.

    \b
    Example:
      evidence shrink RUN_ID --output cases/small.lua --expected golden/small.txt
    """
    from evidence.commands.shrink import shrink

    with live_output(quiet=quiet) as live, _progress(None if quiet else sys.stderr) as progress:
        result = shrink(
            path,
            case,
            output,
            expected=expected,
            timeout=timeout,
            jobs=jobs,
            with_secrets=with_secrets,
            live=live,
            progress=progress,
        )
    finish(result, _view, as_json=as_json)


def _view(screen: Screen, shrunk: "ShrinkResult") -> None:
    """Print how far the case shrank, and where it was written."""
    sizes = (
        f"from {shrunk.original_lines} lines ({shrunk.original_bytes} bytes)"
        f" to {shrunk.lines} ({shrunk.bytes} bytes), in {shrunk.tries} tries"
    )
    screen.line(bold("SHRUNK "), f"{shrunk.case} {sizes}: {shrunk.runner} still gives {shrunk.verdict}")
    if not shrunk.finished:
        screen.line("  The search was cut short, so this is only the best case so far.")
    screen.findings(shrunk.warnings, warn=True)
    if shrunk.expected_path:
        status = f", with `expected_exit = {shrunk.expected_exit}`" if shrunk.expected_exit else ""
        screen.line(dim("Golden file: "), near(shrunk.expected_path), status)
    screen.variable("EVIDENCE_CASE", shrunk.path)


@contextmanager
def _progress(stream: TextIO | None) -> Iterator[Callable[["Progress"], None]]:
    """Show the size so far: on a terminal in one line that is redrawn, elsewhere in a line now and then."""
    redraws = bool(stream and can_redraw(stream))
    guard, due = threading.Lock(), 0.0

    def write(text: str) -> None:
        with suppress(OSError):  # Nobody is watching any more; the search goes on.
            print(
                f"\r\x1b[K{text}" if redraws else text, end="" if redraws else "\n", file=stream, flush=True
            )

    def show(now: "Progress") -> None:
        nonlocal due
        with guard:
            if stream and time.monotonic() >= due:
                due = time.monotonic() + (_SECONDS_BETWEEN_REDRAWS if redraws else _SECONDS_BETWEEN_LINES)
                write(f"Shrinking: {now.best_bytes} of {now.original_bytes} bytes left, try {now.tries}")

    try:
        yield show
    finally:
        if redraws and due:
            write("")
