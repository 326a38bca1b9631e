"""The options that the verbs which record have in common."""

from collections.abc import Callable
from inspect import Signature, signature
from typing import Annotated, Any

from typer import Option

from evidence.cli import options
from evidence.model.startup import dataclass

OfCapability = Annotated[
    str | None,
    Option(
        "--capability",
        metavar="ID",
        help="Use this capability's scenario, seeds, runs and thresholds.",
        autocompletion=options.capabilities,
    ),
]
_Seed = Annotated[str | None, Option("--seed", metavar="N", help="A 64-bit seed, in place of the default.")]
_Profile = Annotated[
    str | None, Option("--profile", metavar="ID", help="A profile.", autocompletion=options.profiles)
]
_Powers = Annotated[
    str | None,
    Option("--operator-capabilities", metavar="all|none|A,B", help="Which of the profile's powers to grant."),
]
_Mode = Annotated[str | None, Option("--mode", metavar="ID", help="A mode.", autocompletion=options.modes)]
_FixtureLog = Annotated[
    str | None, Option("--fixture-log", metavar="FILE", help="Seal this log and run nothing. Never VERIFIED.")
]
_RequireVerified = Annotated[bool, Option("--require-verified", help="Exit 1 unless it is VERIFIED.")]


@dataclass(frozen=True)
class Shared:
    """The options that `run` and `batch` both take."""

    seed: _Seed = None
    profile: _Profile = None
    operator_capabilities: _Powers = None
    mode: _Mode = None
    with_secrets: options.WithSecrets = False
    timeout: options.Timeout = None
    startup_timeout: options.StartupTimeout = None
    fixture_log: _FixtureLog = None
    require_verified: _RequireVerified = False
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
