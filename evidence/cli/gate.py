"""The command line of `evidence gate`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from evidence.bundle.signing.options import TrustOptions
from evidence.cli import options
from evidence.cli.output import finish, write_job_summary
from evidence.cli.views.markdown import document, remarks, table
from evidence.cli.views.screen import Screen, dim, verdict
from evidence.report.gate_words import (
    decision,
    general,
    pin_in_brief,
    products_in_brief,
    standing,
)

if TYPE_CHECKING:
    from evidence.rules.gate import GateResult


def gate_command(
    capabilities: options.Capabilities = None,
    allow_stale: Annotated[
        bool, Option("--allow-stale", help="Stale pins only warn. Not a release decision.")
    ] = False,
    trust: options.Trust = None,
    identity: options.Identity = None,
    issuer: options.Issuer = None,
    sigstore_config: options.SigstoreConfig = None,
    products: options.Products = None,
    require_tested: options.RequireTested = False,
    as_json: options.Json = False,
) -> None:
    """Decide whether HEAD may be released.

    \b
    Example:
      evidence gate
    """
    from evidence.commands.gate import gate

    result = gate(
        *capabilities or (),
        allow_stale=allow_stale,
        trust=TrustOptions(trust or (), identity or (), issuer, sigstore_config),
        products=products or (),
        require_tested=require_tested,
    )
    write_job_summary(result, gate_summary)
    finish(result, print_gate, as_json=as_json)


def print_gate(screen: Screen, result: "GateResult") -> None:
    """Print a row for each capability, and the gate's answer."""
    width = max((len(row.capability) for row in result.capabilities), default=0)
    for row in result.capabilities:
        word, known = standing(row), row.pin.path if row.pin else ""
        screen.line(
            verdict(word), " " * (9 - len(word)), row.capability.ljust(width), "  ", pin_in_brief(row)
        )
        for signer in row.signers:
            screen.line(dim("  Signed by "), signer)
        if row.gated:
            for line in products_in_brief(row.products):
                screen.line("  ", line)
            for term in row.policy:
                screen.line(dim(f"  {term}"))
            screen.remarks(row, known)
        elif row.pin and row.findings:
            screen.line(dim("  " + ", ".join(dict.fromkeys(found.code for found in row.findings))))
        if row.gated and row.cure and all(row.cure not in found.hint for found in row.findings):
            screen.line(dim("  Cure: "), row.cure)
    screen.remarks(general(result), indent="")
    screen.line("Gate ", verdict("OPEN" if result.ok else "CLOSED"), " ", decision(result))


def gate_summary(result: "GateResult") -> str:
    """Render the gate's job summary."""
    rows = [
        (
            row.capability,
            standing(row),
            "; ".join([pin_in_brief(row), *products_in_brief(row.products)]),
            "; ".join([*(f"{f.code}: {f.message}" for f in (*row.findings, *row.warnings)), *row.policy]),
            row.cure if row.gated else "",
        )
        for row in result.capabilities
    ]
    return document(
        [f"### Gate {'OPEN' if result.ok else 'CLOSED'} {decision(result)}"],
        table(("Capability", "Status", "Pin", "Findings", "Cure"), rows),
        remarks(*general(result)),
    )
