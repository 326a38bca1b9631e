"""The command line of `evidence pin`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.record import headline
from evidence.cli.views.screen import Screen, dim, verdict
from evidence.model.errors import UsageError
from evidence.report.text import movement

if TYPE_CHECKING:
    from evidence.commands.pin import PinnedMatrix, PinResult
    from evidence.model.outcome import Outcome


def pin_command(
    capability: Annotated[
        str | None, Argument(metavar="CAPABILITY", help="A capability.", autocompletion=options.capabilities)
    ] = None,
    path: Annotated[
        str | None, Argument(metavar="[PATH]", help=options.BUNDLE_HELP, autocompletion=options.bundles)
    ] = None,
    allow_failure: Annotated[
        bool, Option("--allow-failure", help="Pin it though it does not pass. The gate stays closed.")
    ] = False,
    latest: Annotated[
        bool, Option("--latest", help="Take the newest fresh run or batch, whatever its outcome.")
    ] = False,
    rewrite_index: Annotated[
        bool,
        Option("--rewrite-index", help="Pin nothing: settle a merge conflict in the index, and respace it."),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Choose the run or batch that proves a capability.

    Without PATH or --latest there must be exactly one fresh VERIFIED candidate.

    \b
    Example:
      evidence pin tests
    """
    from evidence.commands.pin import pin, rewrite_pins

    if rewrite_index:
        if capability is not None or allow_failure or latest:
            raise UsageError.of("bad_usage", "--rewrite-index pins nothing", hint="Give it alone.")
        finish(rewrite_pins(), _rewritten, as_json=as_json)
    if capability is None:
        raise UsageError.of("bad_usage", "Missing argument 'CAPABILITY'", hint="See `evidence pin --help`.")
    finish(pin(capability, path, allow_failure=allow_failure, latest=latest), _view, as_json=as_json)


def _view(screen: Screen, result: "PinResult | PinnedMatrix") -> None:
    """Print what `pin` pinned, and the next step."""
    pins = getattr(result, "cells", [result])
    for each in pins:
        headline(screen, each, [verdict("PINNED"), f" {each.capability}: "])
        screen.table([(move.name, movement(move)) for move in each.metrics[:50]], indent="  ")
        for term in each.policy:
            screen.line(dim(f"  {term}"))
    screen.remarks(result)
    screen.next("evidence release --output FILE, or commit the pin to keep it")
    screen.line(result.git_add)
    for each in pins:
        screen.variable("PINNED_BASELINE", each.path)


def _rewritten(screen: Screen, result: "Outcome") -> None:
    screen.line("Rewrote the index. Stage it with `git add`.")
    screen.remarks(result)
