"""Commands that record: run, batch, merge and reproduce."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from evidence.cli import options
from evidence.cli.output import finish, live_output, write_job_summary

if TYPE_CHECKING:
    from evidence.recorder.plan import RunOptions

RequireVerified = Annotated[bool, Option("--require-verified", help="Exit 1 unless it is VERIFIED.")]
OfCapability = Annotated[
    str | None,
    Option(
        "--capability",
        metavar="ID",
        help="Use this capability's scenario, seeds, runs and thresholds.",
        autocompletion=options.capabilities,
    ),
]


@dataclass(frozen=True)
class Shared:
    """The options that `run` and `batch` both take."""

    seed: options.Seed = None
    profile: options.Profile = None
    operator_capabilities: options.OperatorCapabilities = None
    mode: options.Mode = None
    with_secrets: options.WithSecrets = False
    timeout: options.Timeout = None
    startup_timeout: options.StartupTimeout = None
    fixture_log: options.FixtureLog = None
    require_verified: RequireVerified = False
    quiet: options.Quiet = False
    keep_workdir: options.KeepWorkdir = False
    as_json: options.Json = False


def _with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the fields of `Shared` as options, and give them to the command as its first argument."""
    shared = signature(Shared).parameters
    parameters = [*list(signature(command).parameters.values())[1:], *shared.values()]

    def with_options(**given: Any) -> None:
        values = {name: given.pop(name) for name in shared}
        command(Shared(**values), **given)

    vars(with_options)["__signature__"] = Signature(parameters)
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    with_options.__doc__ = command.__doc__
    return with_options


def _run_options(shared: Shared) -> "RunOptions":
    from evidence.recorder.plan import RunOptions

    values: dict[str, Any] = {field.name: getattr(shared, field.name) for field in fields(RunOptions)}
    values["fixture_log"] = Path(shared.fixture_log) if shared.fixture_log else None
    return RunOptions(**values)


@_with_shared_options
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
    from evidence.commands.run import record
    from evidence.render import markdown
    from evidence.render.terminal import record as view

    given = vars(_run_options(shared))
    with live_output(quiet=shared.quiet) as output:
        result = record(
            scenario, seed=shared.seed, require_verified=shared.require_verified, output=output, **given
        )
    write_job_summary(result, markdown.run_summary)
    finish(result, view.run, as_json=shared.as_json)


@_with_shared_options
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
    from evidence.commands.batch import BatchRequest, batch
    from evidence.render import markdown
    from evidence.render.terminal import record as view
    from evidence.render.terminal.progress import batch_progress

    seed = shared.seed
    if seed is not None and seeds is not None:
        raise options.conflict("--seed", "--seeds")
    if shared.require_verified and allow_unverified:
        raise options.conflict("--require-verified", "--allow-unverified")
    chosen = seeds.split(",") if seeds is not None else None if seed is None else [seed]
    request = BatchRequest(
        scenario=scenario,
        capability=capability,
        seeds=chosen,
        runs=runs,
        jobs=jobs,
        shard=shard,
        dask=dask,
        allow_unverified=allow_unverified,
    )
    # Output would tear the progress bar, and that of parallel runs would be mixed.
    with (
        live_output(quiet=shared.quiet or jobs > 1 or sys.stderr.isatty()) as output,
        batch_progress(sys.stderr) as progress,
    ):
        result = batch(request, _run_options(shared), output=output, progress=progress)
    write_job_summary(result, markdown.batch_summary)
    finish(result, view.batch, as_json=shared.as_json)


def merge_command(
    parts: Annotated[
        list[str],
        Argument(metavar="PART...", help="Shards: folders, packs or ids.", autocompletion=options.bundles),
    ],
    capability: OfCapability = None,
    allow_unverified: options.AllowUnverified = False,
    as_json: options.Json = False,
) -> None:
    """Join the shards of one batch.

    \b
    Example:
      evidence merge shard-1.tar.zst shard-2.tar.zst --capability tests
    """
    from evidence.commands.merge import merge
    from evidence.render import markdown
    from evidence.render.terminal import record as view

    result = merge(parts, capability=capability, allow_unverified=allow_unverified)
    write_job_summary(result, markdown.batch_summary)
    finish(result, view.batch, as_json=as_json)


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
    from evidence.render.terminal import inspect

    run_options = RunOptions(
        with_secrets=with_secrets, timeout=timeout, startup_timeout=startup_timeout, keep_workdir=keep_workdir
    )
    with live_output(quiet=quiet) as output:
        result = reproduce(path, run_options, output=output)
    finish(result, inspect.reproduction, as_json=as_json)
