"""The command line of `evidence diff`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.record import headline
from evidence.cli.views.screen import Screen, dim
from evidence.report.text import counted, movement

if TYPE_CHECKING:
    from evidence.commands.diff import DiffResult
    from evidence.rules.changes import Change


_CHANGES_SHOWN = 30


def diff_command(
    first: Annotated[str, Argument(metavar="A", help=options.BUNDLE_HELP, autocompletion=options.bundles)],
    second: Annotated[str, Argument(metavar="B", help="The same.", autocompletion=options.bundles)],
    as_json: options.Json = False,
) -> None:
    """List what differs between two bundles.

    \b
    Example:
      evidence diff tests ../tests.tar.zst
    """
    from evidence.commands.diff import diff

    finish(diff(first, second), _view, as_json=as_json)


def _view(screen: Screen, result: "DiffResult") -> None:
    """Print what `diff` found."""
    headline(screen, result.before, [dim("A  ")])
    headline(screen, result.after, [dim("B  ")])
    if result.source_files is None:
        screen.line(dim("Source files are not compared: a tree was dirty, or a commit is not here."))
    screen.names("Source files", result.source_files or ())
    print_differences(screen, result)
    if not (result.facts or result.configuration or result.environment or result.steps or result.files):
        screen.line("No fact, setting or file differs.")


def print_differences(screen: Screen, result: "DiffResult") -> None:
    """Print all that differs between two bundles, except their source files."""
    _changes(screen, "Facts", result.facts)
    screen.names("Packages and programs", result.environment, _CHANGES_SHOWN)
    _changes(screen, "Configuration and environment", result.configuration)
    _changes(screen, "Steps", result.steps)
    _changes(screen, "Attachments and products", result.files)
    for kind in ("broken", "fixed", "added", "removed", "skipped", "unskipped"):
        screen.names(f"Tests {kind}", getattr(result.tests, kind))
    screen.names("Metrics", [f"{move.name}  {movement(move)}" for move in result.metrics], 100)
    if result.tests.same:
        screen.line(f"{counted(result.tests.same, 'test')} came out the same.")


def _changes(screen: Screen, title: str, changes: Sequence["Change"]) -> None:
    def brief(value: str | None) -> str:
        return "(absent)" if value is None else value[:200] or "(empty)"

    lines = [f"{change.name}: {brief(change.before)} -> {brief(change.after)}" for change in changes]
    screen.names(title, lines, _CHANGES_SHOWN)
