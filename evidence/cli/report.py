"""The command line of `evidence report`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument

from evidence.bundle.signing.options import TrustOptions
from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.screen import Screen, near, verdict

if TYPE_CHECKING:
    from evidence.commands.report import ReportResult


def report_command(
    output: options.Output,
    file: Annotated[
        str | None, Argument(metavar="[FILE]", help="A release file, in place of the project.")
    ] = None,
    trust: options.Trust = None,
    identity: options.Identity = None,
    issuer: options.Issuer = None,
    sigstore_config: options.SigstoreConfig = None,
    as_json: options.Json = False,
) -> None:
    """Write the last check, or else the gate, as an HTML page.

    \b
    Example:
      evidence report --output ../report.html
    """
    from evidence.commands.report import report_project, report_release

    trusted = TrustOptions(trust or (), identity or (), issuer, sigstore_config)
    result = report_project(output, trusted) if file is None else report_release(file, output, trusted)
    finish(result, _view, as_json=as_json)


def _view(screen: Screen, result: "ReportResult") -> None:
    screen.findings(result.warnings, warn=True, indent="")
    answer = (result.check,) if result.check else ("gate ", verdict(result.gate))
    screen.line(f"Wrote {near(result.path)}: ", *answer)
