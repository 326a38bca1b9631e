"""The command line of `evidence release`."""

import shlex
from typing import TYPE_CHECKING, Annotated

from typer import Option

from evidence.bundle.signing.options import TrustOptions
from evidence.cli import options
from evidence.cli.gate import gate_summary, print_gate
from evidence.cli.output import finish, write_job_summary
from evidence.cli.views.screen import Screen, near

if TYPE_CHECKING:
    from evidence.commands.release.command import ReleaseResult


def release_command(
    output: options.Output,
    products_to: Annotated[
        str | None, Option("--products-to", metavar="DIR", help="Copy out the pins' products, checked.")
    ] = None,
    products: options.Products = None,
    require_tested: options.RequireTested = False,
    base: Annotated[
        str | None, Option("--base", metavar="REF", help="Also compare with REF, such as the last release.")
    ] = None,
    accept: options.Accept = None,
    allow_weaker: options.AllowWeaker = False,
    trust: options.Trust = None,
    identity: options.Identity = None,
    issuer: options.Issuer = None,
    key: options.Key = None,
    keyless: options.Keyless = False,
    sigstore_config: options.SigstoreConfig = None,
    as_json: options.Json = False,
) -> None:
    """Run the gate, and if it is open write one file that proves it.

    With --key, --keyless or $EVIDENCE_SIGNING_KEY it signs the file. `sign` can do that in another job.

    \b
    Example:
      evidence release --output ../v2.tar.zst --products-to ../dist
    """
    from evidence.commands.release.command import release

    result = release(
        output,
        products_to=products_to,
        products=products or (),
        require_tested=require_tested,
        trust=TrustOptions(trust or (), identity or (), issuer, sigstore_config),
        base=base,
        accept=accept or (),
        allow_weaker=allow_weaker,
        key=key,
        keyless=keyless,
        sigstore_config=sigstore_config,
    )
    write_job_summary(result, gate_summary)
    finish(result, _view, as_json=as_json)


def _view(screen: Screen, result: "ReleaseResult") -> None:
    """Print the gate's answer, and what `release` wrote."""
    print_gate(screen, result)
    if not result.ok:
        screen.line("Nothing was written.")
        return
    screen.names("Products", [near(path) for path in result.products])
    screen.line(f"Wrote {near(result.path)}", f", signed by {result.signer}" if result.signer else "")
    if result.needs_signature:
        screen.line("It is not valid until a trusted signer has signed it.")
        screen.next(f"evidence sign {shlex.quote(near(result.path))} --key KEY")
