"""The command line of `evidence list`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.screen import Screen, verdict

if TYPE_CHECKING:
    from evidence.commands.list import Listed, ListResult


def list_command(
    scenario: options.AnyScenario = None,
    result: Annotated[
        Literal["PASS", "FAIL", "ERROR"] | None, Option("--result", case_sensitive=False, help="Only these.")
    ] = None,
    state: Annotated[
        Literal["VERIFIED", "UNVERIFIED", "DAMAGED"] | None,
        Option("--state", case_sensitive=False, help="Only these."),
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

    finish(list_bundles(scenario=scenario, result=result, state=state), _view, as_json=as_json)


def _view(screen: Screen, result: "ListResult") -> None:
    """Print the table of `list`."""
    header = ("id", "kind", "scenario", "result", "state", "passed", "commit", "")
    screen.table([_list_row(item) for item in result.bundles], header)
    if not result.bundles:
        screen.line("No bundle is listed.")
        screen.next("evidence check, or evidence run --scenario ID")
    screen.remarks(result)


def _list_row(item: "Listed") -> tuple[str, ...]:
    pins = f"pinned: {', '.join(item.pinned_as)}" if item.pinned_as else ""
    if (own := item.summary) is None:
        return item.run_id, "", "", "", verdict("DAMAGED"), "", "", f"{item.damage} {pins}"
    verdicts = (verdict(own.result), verdict(own.evidence_state))
    notes = " ".join(filter(None, [f"seed {own.seed}" if own.seed else "", pins]))
    return (
        item.run_id,
        own.kind,
        own.scenario,
        *verdicts,
        f"{own.passed}/{own.total}",
        own.commit_sha[:7],
        notes,
    )
