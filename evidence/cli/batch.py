"""The command line of `evidence batch`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from evidence.cli import options
from evidence.cli.output import finish, live_output, write_job_summary
from evidence.cli.run_options import OfCapability, Shared, with_shared_options


@with_shared_options
def batch_command(
    shared: Shared,
    scenario: options.AnyScenario = None,
    capability: OfCapability = None,
    seeds: Annotated[str | None, Option("--seeds", metavar="A,B,C", help="The seeds.")] = None,
    runs: Annotated[int | None, Option("--runs", metavar="N", help="Runs of each seed (1).")] = None,
    jobs: Annotated[int, Option("--jobs", "-j", metavar="N", help="Runs at a time.")] = 1,
    shard: Annotated[str | None, Option("--shard", metavar="I/N", help="Record only every Nth run.")] = None,
    dask: options.Dask = None,
    allow_unverified: options.AllowUnverified = False,
) -> None:
    """Record seeds x repeats from one commit, keeping every outcome.

    \b
    Example:
      evidence batch --scenario test --runs 5 --jobs 2
    """
    from evidence.cli.views import markdown
    from evidence.cli.views import record as view
    from evidence.cli.views.progress import batch_progress
    from evidence.commands.batch import batch
    from evidence.recorder.plan import RunOptions

    seed = shared.seed
    if seed is not None and seeds is not None:
        raise options.conflict("--seed", "--seeds")
    if shared.require_verified and allow_unverified:
        raise options.conflict("--require-verified", "--allow-unverified")
    chosen = seeds.split(",") if seeds is not None else None if seed is None else [seed]
    given = {name: value for name, value in vars(shared).items() if name in RunOptions.__annotations__}
    given["fixture_log"] = Path(shared.fixture_log) if shared.fixture_log else None
    # Output would tear the progress bar, and that of parallel runs would be mixed.
    with (
        live_output(quiet=shared.quiet or jobs > 1 or sys.stderr.isatty()) as output,
        batch_progress(sys.stderr) as progress,
    ):
        result = batch(
            RunOptions(**given),
            scenario=scenario,
            capability=capability,
            seeds=chosen,
            runs=runs,
            jobs=jobs,
            shard=shard,
            dask=dask,
            allow_unverified=allow_unverified,
            output=output,
            progress=progress,
        )
    write_job_summary(result, markdown.batch_summary)
    finish(result, view.batch, as_json=shared.as_json)
