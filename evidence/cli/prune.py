"""The command line of `evidence prune`."""

from typing import Annotated

from typer import Option

from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.screen import Screen, near
from evidence.report.text import counted


def prune_command(
    keep: Annotated[
        int, Option("--keep", metavar="N", help="Newest bundles to keep for each scenario.")
    ] = 10,
    older_than: Annotated[
        float, Option("--older-than", metavar="DAYS", help="Keep all that are younger.")
    ] = 0,
    pins: Annotated[bool, Option("--pins", help="Also remove superseded pins from the baselines.")] = False,
    store: Annotated[bool, Option("--store", help="Prune the shared store, and nothing here.")] = False,
    yes: Annotated[bool, Option("--yes", help="Really remove them.")] = False,
    as_json: options.Json = False,
) -> None:
    """Remove old local runs. Without --yes, only say which.

    It never removes what a pin on any branch needs, a kept batch's run or a live run.

    \b
    Example:
      evidence prune --keep 3 --yes
    """
    from evidence.commands.prune import prune, prune_store

    if store and pins:
        raise options.conflict("--store", "--pins")
    if store:
        result = prune_store(keep=keep, older_than=older_than, yes=yes)
        amount = f"{counted(len(result.removed), 'object')} from the store"
    else:
        result = prune(keep=keep, older_than=older_than, pins=pins, yes=yes)
        amount = f"{counted(len(result.removed), 'bundle')} ({result.bytes / 2**20:.1f} MiB)"

    def view(screen: Screen, _: object) -> None:
        for path in result.removed:
            screen.line("  ", near(path))
        kept = result.kept
        screen.line(f"Removed {amount}; kept {kept}." if yes else f"Would remove {amount} and keep {kept}.")
        screen.remarks(result, indent="")
        if result.removed and not yes:
            screen.next("add --yes to remove them")

    finish(result, view, as_json=as_json, failure=3)
