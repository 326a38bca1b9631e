"""The command line of `evidence pull`."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.progress import transfer_progress
from evidence.cli.views.record import headlines
from evidence.cli.views.screen import Screen
from evidence.report.text import counted

if TYPE_CHECKING:
    from evidence.commands.pull import PullResult


def pull_command(
    run_ids: Annotated[list[str] | None, Argument(metavar="[RUN_ID...]", help="Runs or batches.")] = None,
    as_json: options.Json = False,
) -> None:
    """Fetch bundles from the shared store, and validate them.

    Without RUN_ID: all that have HEAD's inputs. `check` reads the store by itself.

    \b
    Example:
      evidence pull
    """
    from evidence.commands.pull import pull

    with transfer_progress(sys.stderr, "Pulling") as progress:
        result = pull(run_ids or (), progress=progress)
    finish(result, _view, as_json=as_json)


def _view(screen: Screen, result: "PullResult") -> None:
    """Print the result of `pull`."""
    headlines(screen, result.pulled)
    screen.remarks(result)
    screen.line(
        f"Pulled {counted(len(result.pulled), 'bundle')} from {result.store}; had {result.present} already."
    )
    if result.pulled:
        screen.next(f"evidence show {result.pulled[-1].run_id}")
