"""The command line of `evidence show`."""

import shlex
from typing import TYPE_CHECKING

from evidence.cli import options
from evidence.cli.gate import print_gate
from evidence.cli.output import finish
from evidence.cli.views.record import SEED_HEADER, failures, headline, seed_rows, step_table
from evidence.cli.views.screen import Screen, bold, dim, near, verdict
from evidence.report.gate_words import release_in_brief
from evidence.report.text import counted, movement

if TYPE_CHECKING:
    from evidence.commands.release.show import ShownRelease
    from evidence.commands.show import ShowResult


_FACTS_SHOWN = ("timestamp_utc", "commit_sha", "build_version", "profile", "mode", "os", "arch", "runtime")
_OPTIONAL_FACTS = ("copied", "reproduced_from", "ci_job_url")


def show_command(path: options.Bundle, as_json: options.Json = False) -> None:
    """Show what a bundle or a release file holds.

    That is a bundle's facts, steps, failing tests and metrics, or a release's decision.

    \b
    Example:
      evidence show tests
    """
    from evidence.commands.show import ShowResult, show

    if isinstance(result := show(path), ShowResult):
        finish(result, _bundle, as_json=as_json)
    finish(result, _release, as_json=as_json)


def _bundle(screen: Screen, result: "ShowResult") -> None:
    """Print what `show` says of a bundle."""
    from evidence.model.environment import Package

    headline(screen, result)
    facts = [(key, result.manifest.get(key, "")) for key in (*_FACTS_SHOWN, *_OPTIONAL_FACTS)]
    screen.table(
        [(dim(key), value) for key, value in [("path", near(result.path)), *facts] if value], indent="  "
    )
    if result.steps:
        screen.line(bold("Steps"))
        step_table(screen, result.steps)
    screen.table(seed_rows(result.runs), SEED_HEADER)
    for test in result.failing_tests[:5]:
        screen.line(verdict("FAIL"), " ", test.name, dim(f"  {test.verdict}"))
        for line in test.message.expandtabs().splitlines()[:30]:
            screen.line("    ", line)
    failures(screen, result.failing_tests[5:], result.failed - 5)
    screen.names("Metrics", [f"{move.name}  {movement(move)}" for move in result.metrics], 100)
    screen.names("Products", [f"{digest}  {name}" for name, digest in result.products.items()])
    packages = [Package(purl, "", "") for purl in result.packages]
    screen.names("Packages", [f"{package.name} {package.version}" for package in packages])
    screen.names("Attachments", [name for name in result.files if name.startswith("attachments/")])
    screen.remarks(result)


def _release(screen: Screen, result: "ShownRelease") -> None:
    """Print what `show` says of a release file."""
    screen.line(release_in_brief(result))
    print_gate(screen, result)
    screen.names("Products", [f"{digest}  {name}" for name, digest in result.products.items()])
    screen.names("Known failures", [f"{each.run_id}  {each.result}" for each in result.known_failures])
    screen.line(
        f"It holds {counted(result.signatures, 'signature')}. ", dim("`validate --trust` checks who signed.")
    )
    first = next(row.capability for row in result.capabilities if row.pin)
    screen.next(f"evidence show {shlex.quote(f'{near(result.path)}:{first}')}")
