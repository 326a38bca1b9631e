"""Shows the progress of a batch, and of a transfer to or from the shared store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, TextIO

from evidence.cli.views.record import headline
from evidence.cli.views.screen import Screen, can_redraw, live_console

if TYPE_CHECKING:
    from evidence.model.outcome import Summary


@contextmanager
def _bar(stream: TextIO) -> Iterator[Callable[[float, str], None]]:
    """Yield a function that draws a bar on a terminal, given the fraction that is done and a caption."""
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    bar = Progress(*columns, console=live_console(stream), transient=True, redirect_stdout=False)
    task = bar.add_task("", total=1)

    def draw(fraction: float, caption: str) -> None:
        bar.update(task, completed=fraction, description=caption)
        bar.start()  # Only now, as git may first have asked for a password.

    try:
        yield draw
    finally:
        bar.stop()


@contextmanager
def transfer_progress(stream: TextIO, title: str) -> Iterator[Callable[[float], object]]:
    """Show a bar on a terminal, and nothing elsewhere. Yield the function that takes the fraction done."""
    with _bar(stream) if can_redraw(stream) else nullcontext() as draw:
        yield lambda fraction: draw and draw(fraction, f"{title}: {fraction:.0%}")


@contextmanager
def batch_progress(stream: TextIO) -> Iterator[Callable[[int, int, "Summary | None"], None]]:
    """Show a bar on a terminal, and elsewhere a line for each run. Yield the function that takes the runs."""
    not_passing = 0

    def report(done: int, total: int, run: "Summary | None") -> None:
        nonlocal not_passing
        not_passing += bool(run and run.result != "PASS")
        if draw:
            draw(done / total, f"{done}/{total}, {not_passing} not passing")
        elif run:
            with suppress(OSError):  # Nobody is watching any more; the batch goes on.
                headline(Screen(stream), run, [f"[{done}/{total}] "])

    with _bar(stream) if can_redraw(stream) else nullcontext() as draw:
        yield report
