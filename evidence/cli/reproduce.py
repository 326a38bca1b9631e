"""The command line of `evidence reproduce`."""

from typing import TYPE_CHECKING

from evidence.cli import options
from evidence.cli.diff import print_differences
from evidence.cli.output import finish, live_output
from evidence.cli.views.record import directory_line, headline
from evidence.cli.views.screen import Screen, dim, verdict
from evidence.report.text import short

if TYPE_CHECKING:
    from evidence.commands.reproduce import ReproduceResult


def reproduce_command(
    path: options.Bundle,
    with_secrets: options.WithSecrets = False,
    timeout: options.Timeout = None,
    startup_timeout: options.StartupTimeout = None,
    quiet: options.Quiet = False,
    keep_workdir: options.KeepWorkdir = False,
    as_json: options.Json = False,
) -> None:
    """Record a bundle's commit again, and compare each test.

    \b
    Example:
      evidence reproduce tests
    """
    from evidence.commands.reproduce import reproduce
    from evidence.recorder.plan import RunOptions

    run_options = RunOptions(
        with_secrets=with_secrets, timeout=timeout, startup_timeout=startup_timeout, keep_workdir=keep_workdir
    )
    with live_output(quiet=quiet) as output:
        result = reproduce(path, run_options, output=output)
    finish(result, _view, as_json=as_json)


def _view(screen: Screen, result: "ReproduceResult") -> None:
    """Print a reproduced run beside the original."""
    comparison = result.comparison
    headline(screen, comparison.before, [dim("Then  ")])
    headline(screen, comparison.after, [dim("Now   ")])
    print_differences(screen, comparison)
    if not (comparison.configuration or comparison.facts or comparison.environment):
        screen.line("Nothing that was recorded of the environment differs.")
    screen.remarks(result)
    what = "came out as before" if result.ok else "did not come out as before"
    screen.line(verdict("SAME" if result.ok else "DIFFERS"), f" {short(result.commit_sha)} {what}.")
    directory_line(screen, result)
