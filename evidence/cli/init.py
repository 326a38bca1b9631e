"""The command line of `evidence init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.screen import Screen, near

if TYPE_CHECKING:
    from evidence.commands.init.command import InitResult


def init_command(
    package: Annotated[
        bool,
        typer.Option("--package", help="Add a capability that builds the wheel or npm package and tests it."),
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Write an evidence.toml for this project.

    It knows how Python, JavaScript, Rust, Go, Java, C, Perl, Ruby, PHP and shell projects run their tests,
    follows the project's own test command, finds each project of a monorepo, and never overwrites.
    Commit the file, then run `evidence check`.

    \b
    Example:
      evidence init
      evidence init --package
    """
    from evidence.commands.init.command import init

    finish(init(Path.cwd(), package=package), _view, as_json=as_json)


def _view(screen: Screen, result: "InitResult") -> None:
    """Print what `init` wrote, and the next step."""
    screen.line(f"Wrote {near(result.path)} ({next(iter(result.scenarios.values()))} project).")
    if len(result.scenarios) > 1:
        screen.table(list(result.scenarios.items()), indent="  ")
    for note in result.notes:
        screen.line("  ", note)
    screen.next("commit evidence.toml, then run evidence check")
