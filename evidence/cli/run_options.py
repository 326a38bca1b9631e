"""The options that the verbs which record have in common."""

from collections.abc import Callable
from dataclasses import fields
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from evidence.cli import options
from evidence.model.startup import dataclass

if TYPE_CHECKING:
    from evidence.recorder.plan import RunOptions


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

    seed: Annotated[
        str | None, Option("--seed", metavar="N", help="A 64-bit seed, in place of the default.")
    ] = None
    profile: Annotated[
        str | None, Option("--profile", metavar="ID", help="A profile.", autocompletion=options.profiles)
    ] = None
    operator_capabilities: Annotated[
        str | None,
        Option(
            "--operator-capabilities", metavar="all|none|A,B", help="Which of the profile's powers to grant."
        ),
    ] = None
    mode: Annotated[
        str | None, Option("--mode", metavar="ID", help="A mode.", autocompletion=options.modes)
    ] = None
    with_secrets: options.WithSecrets = False
    timeout: options.Timeout = None
    startup_timeout: options.StartupTimeout = None
    fixture_log: Annotated[
        str | None,
        Option("--fixture-log", metavar="FILE", help="Seal this log and run nothing. Never VERIFIED."),
    ] = None
    require_verified: Annotated[bool, Option("--require-verified", help="Exit 1 unless it is VERIFIED.")] = (
        False
    )
    quiet: options.Quiet = False
    keep_workdir: options.KeepWorkdir = False
    as_json: options.Json = False


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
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


def run_options(shared: Shared) -> "RunOptions":
    from evidence.recorder.plan import RunOptions

    names = [field.name for field in fields(RunOptions) if hasattr(shared, field.name)]
    values: dict[str, Any] = {name: getattr(shared, name) for name in names}
    values["fixture_log"] = Path(shared.fixture_log) if shared.fixture_log else None
    return RunOptions(**values)
