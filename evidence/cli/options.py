"""Arguments and options that several commands share, and their shell completion."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from evidence.model.errors import EvidenceError, UsageError

if TYPE_CHECKING:
    from evidence.store.project import Project


def conflict(one: str, other: str) -> UsageError:
    """Return the error for two options that cannot be given together."""
    return UsageError.of("bad_usage", f"{one} and {other} exclude each other", hint="Leave one out.")


def _completing(names: Callable[["Project"], Iterable[str]]) -> Callable[[str], list[str]]:
    def complete(incomplete: str) -> list[str]:
        from evidence.store.project import Project

        try:
            return [name for name in names(Project.find(".")) if name.startswith(incomplete)]
        except (EvidenceError, OSError):
            return []  # Completion has nowhere to show an error.

    return complete


def _bundle_names(project: "Project") -> list[str]:
    return [*(path.name for path in reversed(project.artifacts.bundles())), *project.baselines.index().pins]


scenarios = _completing(lambda project: project.parsed.config.scenarios)
capabilities = _completing(lambda project: project.parsed.config.capabilities)
bundles = _completing(_bundle_names)
profiles = _completing(lambda project: ["strict", *project.parsed.config.profiles])
modes = _completing(lambda project: ["deterministic", *project.parsed.config.modes])

BUNDLE_HELP = "A bundle's folder or pack, a run id, or a pinned capability."

Json = Annotated[bool, Option("--json", help="Print one JSON object on stdout.")]
Bundle = Annotated[str, Argument(metavar="PATH", help=BUNDLE_HELP, autocompletion=bundles)]
Bundles = Annotated[list[str] | None, Argument(metavar="[PATH...]", help=BUNDLE_HELP, autocompletion=bundles)]
Capabilities = Annotated[
    list[str] | None,
    Argument(metavar="[CAPABILITY...]", help="Default: all required.", autocompletion=capabilities),
]
Capability = Annotated[str, Argument(metavar="CAPABILITY", help="A capability.", autocompletion=capabilities)]
Output = Annotated[str, Option("--output", "-o", metavar="FILE", help="The file to write.")]
Products = Annotated[
    list[str] | None, Option("--product", metavar="FILE", help="Demand that a gated pin recorded this file.")
]
RequireTested = Annotated[
    bool, Option("--require-tested", help="Demand that what ships was tested, and not only built.")
]
Trust = Annotated[
    list[str] | None,
    Option("--trust", metavar="KEYFILE", help="Demand a signature by this public key, in place of [trust]."),
]
Identity = Annotated[
    list[str] | None,
    Option("--identity", metavar="SUBJECT", help="Demand a keyless signature by it, in place of [trust]."),
]
Issuer = Annotated[str | None, Option("--issuer", metavar="URL", help="The OIDC issuer of --identity.")]
SigstoreConfig = Annotated[
    str | None, Option("--sigstore-config", metavar="FILE", help="A private Sigstore instance.")
]
Key = Annotated[
    str | None,
    Option("--key", metavar="KEY", help="A private key file, or the public key of one in ssh-agent."),
]
Keyless = Annotated[bool, Option("--keyless", help="Sign as this CI job, through Sigstore.")]
AnyScenario = Annotated[
    str | None, Option("--scenario", metavar="ID", help="A scenario, or `a+b`.", autocompletion=scenarios)
]
WithSecrets = Annotated[
    bool, Option("--with-llm", "--with-secrets", help="Pass the mode's secrets to the steps.")
]
Timeout = Annotated[float | None, Option("--timeout", metavar="SECONDS", help="For all steps of a scenario.")]
StartupTimeout = Annotated[
    float | None, Option("--startup-timeout", metavar="SECONDS", help="For a server to become ready.")
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Do not show the scenario's output.")]
KeepWorkdir = Annotated[
    bool, Option("--keep-workdir", help="Leave the snapshot on disk. It is not redacted.")
]
Accept = Annotated[
    list[str] | None,
    Option("--accept", metavar="CODE[=PATTERN]", help="Accept a finding of the comparison. May be repeated."),
]
AllowWeaker = Annotated[
    bool, Option("--allow-weaker", help="Accept all findings on old tests, the policy and the base.")
]
Dask = Annotated[
    str | None, Option("--dask", metavar="ADDRESS", help="Record on the workers of this Dask scheduler.")
]
AllowUnverified = Annotated[bool, Option("--allow-unverified", help="Exit 0 though the batch is UNVERIFIED.")]
