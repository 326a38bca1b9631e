"""The command line of `evidence matrix`."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.markdown import escaped, table
from evidence.cli.views.screen import Screen
from evidence.report.text import counts, short

if TYPE_CHECKING:
    from evidence.commands.matrix import MatrixResult, MatrixRow


_ROWS_OF_A_REQUIREMENT = 200


def matrix_command(
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write it to this file.")
    ] = None,
    check: Annotated[
        str | None, Option("--check", metavar="FILE", help="Exit 1 if this file is outdated.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Print, write or check the capability table, in Markdown.

    \b
    Example:
      evidence matrix --output docs/CAPABILITY_MATRIX.md
    """
    from evidence.bundle.write.output import write_page
    from evidence.commands.matrix import matrix, outdated

    if output is not None and check is not None:
        raise options.conflict("--output", "--check")
    result = matrix()
    text = _markdown(result)
    if output is not None:
        write_page(output, text)
    if check is not None and (findings := outdated(check, text)):
        result = replace(result, ok=False, findings=findings)

    def view(screen: Screen, shown: "MatrixResult") -> None:
        if output is None and check is None:
            sys.stdout.write(text)
        elif shown.ok:
            screen.line(f"Wrote {output}." if output else f"{check} is up to date.")
        screen.findings(shown.findings, indent="")

    finish(result, view, as_json=as_json)


def _markdown(result: "MatrixResult") -> str:
    """Render the capability matrix. `matrix --check` compares against it, so its form is a stored format."""
    header = (
        "Capability",
        "Title",
        "Required",
        "Maturity",
        "Scenario",
        "State",
        "Result",
        "Commit",
        "Evidence",
        "Note",
    )
    lines = [
        "# Capability matrix",
        "",
        "Written by `evidence matrix` from `evidence.toml` and the pins. Do not edit it by hand.",
        "It shows what was pinned. Whether that still holds for a commit is for `evidence gate` to say.",
        "",
        *(table(header, map(_matrix_row, result.rows), escaped) or ["No capability is registered.", ""]),
        *_policy_sections(result.rows),
    ]
    return "\n".join(lines)


def _matrix_row(row: "MatrixRow") -> tuple[str, ...]:
    pin = row.pin
    result = f"{pin.result}: {counts(pin)}" if pin else f"legacy: {row.legacy}" if row.legacy else ""
    problems = f"does not meet the policy: {', '.join(row.problems)}" if row.problems else ""
    if pin and pin.result == "FAIL" and not problems and any(note.key == "quarantine" for note in row.policy):
        problems = "meets the policy, with its quarantine"
    waivers = [f"WAIVED until {note.until}" for note in row.policy if note.key == "waiver"]
    return (
        row.capability,
        row.title,
        "; ".join(["yes" if row.required else "no", *waivers]),
        row.maturity,
        row.scenario,
        row.state,
        "; ".join(filter(None, [result, problems])),
        f"{short(pin.commit_sha)}, {pin.timestamp_utc[:10]}" if pin else "",
        pin.path if pin else "",
        row.note,
    )


def _requirement_rows(row: "MatrixRow") -> Iterator[tuple[str, ...]]:
    for requirement in row.requirements:
        tests = sorted(requirement.tests.items(), key=lambda test: test[1] == "passed") or [("", "missing")]
        if rest := tests[_ROWS_OF_A_REQUIREMENT:]:
            tests[_ROWS_OF_A_REQUIREMENT:] = [
                (f"and {len(rest)} more", ", ".join(sorted({status for _, status in rest})))
            ]
        for test in tests:
            yield row.capability, row.title, requirement.pattern, *test, row.pin.path if row.pin else ""


def _policy_sections(rows: Sequence["MatrixRow"]) -> list[str]:
    """Return the matrix's tables of requirements and exceptions, or nothing for a project that has none."""
    requirements = table(
        ("Capability", "Title", "Must pass", "Test", "Status", "Evidence"),
        (each for row in rows for each in _requirement_rows(row)),
        escaped,
    )
    notes = table(
        ("Capability", "Key", "Detail", "Until", "Owner", "Reason"),
        ((row.capability, *astuple(note)) for row in rows for note in row.policy),
        escaped,
    )
    sections = {"Requirements": requirements, "Policy": notes}
    return [line for title, table in sections.items() if table for line in (f"## {title}", "", *table)]
