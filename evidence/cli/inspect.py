"""Commands that show and remove recorded bundles: list, show, log, diff, report and prune."""

import sys
from typing import Annotated

from typer import Argument, Option

from evidence.cli import options
from evidence.cli.output import RawOutput, finish, print_json_with_text, tolerating_closed_pipe
from evidence.render.terminal.screen import Screen
from evidence.signing.options import TrustOptions


def list_command(
    scenario: options.AnyScenario = None,
    result: Annotated[str | None, Option("--result", metavar="RESULT", help="PASS, FAIL or ERROR.")] = None,
    state: Annotated[
        str | None, Option("--state", metavar="STATE", help="VERIFIED, UNVERIFIED or DAMAGED.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List the local runs, batches and pins, oldest first.

    It reads only manifests. `evidence validate` checks a whole bundle.

    \b
    Example:
      evidence list --scenario test --result FAIL
    """
    from evidence.commands.list import list_bundles
    from evidence.render.terminal import inspect

    finish(list_bundles(scenario=scenario, result=result, state=state), inspect.listing, as_json=as_json)


def show_command(path: options.Bundle, as_json: options.Json = False) -> None:
    """Show what a bundle or a release file holds.

    That is a bundle's facts, steps, failing tests and metrics, or a release's decision.

    \b
    Example:
      evidence show tests
    """
    from evidence.commands.show import ShowResult, show
    from evidence.render.terminal import inspect, release

    if isinstance(result := show(path), ShowResult):
        finish(result, inspect.details, as_json=as_json)
    finish(result, release.details, as_json=as_json)


def log_command(
    path: options.Bundle,
    step: Annotated[
        str | None,
        Option("--step", metavar="NAME", help="Default: the first that did not pass, or the last."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Print one step's log, decompressed.

    \b
    Example:
      evidence log tests --step run
    """
    from evidence.commands.show import open_log

    with tolerating_closed_pipe(), open_log(path, step) as (result, chunks):
        if as_json:
            print_json_with_text(result, "log", chunks)
        else:
            Screen(sys.stderr).findings(result.warnings, warn=True, indent="")
            output = RawOutput(sys.stdout)
            for chunk in chunks:
                output(chunk)


def diff_command(
    first: Annotated[str, Argument(metavar="A", help=options.BUNDLE_HELP, autocompletion=options.bundles)],
    second: Annotated[str, Argument(metavar="B", help="The same.", autocompletion=options.bundles)],
    as_json: options.Json = False,
) -> None:
    """List what differs between two bundles.

    \b
    Example:
      evidence diff tests ../tests.tar.zst
    """
    from evidence.commands.diff import diff
    from evidence.render.terminal import inspect

    finish(diff(first, second), inspect.difference, as_json=as_json)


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
    """Write the gate, the last check and their tests as an HTML page.

    \b
    Example:
      evidence report --output ../report.html
    """
    from evidence.commands.report.gather import gather_report, write_report
    from evidence.render.html.page import report_page, report_written

    trusted = TrustOptions(trust or (), identity or (), issuer, sigstore_config)
    if file is not None:
        from evidence.commands.release.report import report_release
        from evidence.render.release import page_of_release

        finish(report_release(file, output, trusted, page_of_release), report_written, as_json=as_json)
    report = gather_report(trust=trusted)
    finish(write_report(report, output, report_page(report)), report_written, as_json=as_json)


def prune_command(
    keep: Annotated[
        int, Option("--keep", metavar="N", help="Newest bundles to keep for each scenario.")
    ] = 10,
    older_than: Annotated[
        float, Option("--older-than", metavar="DAYS", help="Keep all that are younger.")
    ] = 0,
    pins: Annotated[bool, Option("--pins", help="Also remove superseded pins from the baselines.")] = False,
    store: Annotated[bool, Option("--store", help="Prune the shared store, and nothing here.")] = False,
    yes: Annotated[bool, Option("--yes", help="Really remove them.")] = False,
    as_json: options.Json = False,
) -> None:
    """Remove old local runs. Without --yes, only say which.

    It never removes what a pin on any branch needs, a kept batch's run or a live run.

    \b
    Example:
      evidence prune --keep 3 --yes
    """
    from evidence.commands.prune import prune
    from evidence.render.terminal import inspect

    if store:
        from evidence.commands.prune_store import prune_store
        from evidence.render.terminal import sharing

        if pins:
            raise options.conflict("--store", "--pins")
        finish(prune_store(keep=keep, older_than=older_than, yes=yes), sharing.pruned, as_json=as_json)
    finish(
        prune(keep=keep, older_than=older_than, pins=pins, yes=yes),
        inspect.pruning,
        as_json=as_json,
        failure=3,
    )
