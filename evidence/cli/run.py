"""The command line of `evidence run`."""

from typing import Annotated

from typer import Option

from evidence.cli import options
from evidence.cli.output import finish, live_output, write_job_summary
from evidence.cli.run_options import Shared, with_shared_options


@with_shared_options
def run_command(
    shared: Shared,
    scenario: Annotated[
        str,
        Option("--scenario", metavar="ID", help="A scenario, or `a+b`.", autocompletion=options.scenarios),
    ],
) -> None:
    """Run a scenario from a snapshot, and seal what happened.

    \b
    Example:
      evidence run --scenario test --require-verified
    """
    from evidence.cli.views import markdown
    from evidence.cli.views import record as view
    from evidence.commands.run import record

    given = {name: value for name, value in vars(shared).items() if name not in ("quiet", "as_json")}
    with live_output(quiet=shared.quiet) as output:
        result = record(scenario, output=output, **given)
    write_job_summary(result, markdown.run_summary)
    finish(result, view.run, as_json=shared.as_json)
