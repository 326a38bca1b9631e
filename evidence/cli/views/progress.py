"""Shows the progress of a batch, and of a transfer to or from the shared store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from evidence.cli.views.record import headline
from evidence.cli.views.screen import Screen, can_redraw, live_console

if TYPE_CHECKING:
    from evidence.model.outcome import Summary

Report = Callable[[int, int, "Summary | None"], None]


@contextmanager
def batch_progress(stream: TextIO) -> Iterator[Report]:
    """Show a batch's progress during the block. Yield the function that takes each finished run."""
    if can_redraw(stream):
        with _bar(stream) as report:
            yield report
        return

    def line(done: int, total: int, run: "Summary | None") -> None:
        if run:
            with suppress(OSError):  # Nobody is watching any more; the batch goes on.
                headline(Screen(stream), run, [f"[{done}/{total}] "])

    yield line


@contextmanager
def _bar(stream: TextIO) -> Iterator[Report]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
    with Progress(*columns, console=live_console(stream), transient=True, redirect_stdout=False) as bar:
        task, not_passing = bar.add_task("", total=None), 0

        def advance(done: int, total: int, run: "Summary | None") -> None:
            nonlocal not_passing
            not_passing += bool(run and run.result != "PASS")
            bar.update(
                task, completed=done, total=total, description=f"{not_passing} not passing", refresh=True
            )

        yield advance


@contextmanager
def transfer_progress(stream: TextIO, title: str) -> Iterator[Callable[[float], object]]:
    """Show a bar on a terminal, and nothing elsewhere. Yield the function that takes the fraction done."""
    if not can_redraw(stream):
        yield lambda _: None
        return
    from rich.progress import Progress

    bar = Progress(console=live_console(stream), transient=True, redirect_stdout=False)
    task = bar.add_task(title, total=1)

    def advance(fraction: float) -> None:
        bar.update(task, completed=fraction)
        bar.start()  # Only now, as git may first have asked for a password.

    try:
        yield advance
    finally:
        bar.stop()
