"""Views of `check` for GitHub Actions: the job summary, and the annotations."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from evidence.cli.views.markdown import document, remarks, table, text
from evidence.model.startup import lazy_regex
from evidence.report.check_words import (
    cautions,
    changes_in_words,
    decision,
    general,
    headline,
    in_brief,
    lines_in_words,
    standing,
)
from evidence.report.text import visible

if TYPE_CHECKING:
    from evidence.model.check import CapabilityCheck, CheckResult
    from evidence.model.lines import ChangedLines

_FILE_AND_LINE = lazy_regex(r"(?<![\w./-])/?(\w[\w./-]*):(\d+)")
_MOST_FINDINGS = 50
_LEVELS = {"error": "error", "warning": "warning"}
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_MESSAGE, _PROPERTY = str.maketrans(_IN_MESSAGE), str.maketrans(_IN_MESSAGE | {":": "%3A", ",": "%2C"})


def summary(result: "CheckResult") -> str:
    """Render a check's job summary in Markdown, in the order of the report's page."""
    rows, old_tests = result.capabilities, result.changes.old_tests if result.changes else ()
    answer = f"Check {'PASSED' if result.ok else 'FAILED'} {decision(result)}"
    opening = [f"### {headline(result)}", "", answer] if result.base_sha else [f"### {answer}", ""]
    failing = [
        (row.capability, test.name, test.verdict or test.message)
        for row in rows
        for test in row.failing_tests
    ]
    old = [
        (each.capability, test.name, test.status, test.message) for each in old_tests for test in each.failing
    ]
    accept = ["If this is meant, a reviewer accepts it with:", "", f"    {visible(result.accept_command)}"]
    cells = [(row.capability, standing(row), row.action, in_brief(row), row.why, row.cure) for row in rows]
    return document(
        [*opening, *map(text, cautions(result))],
        [f"- **{label}:** {text(words)}" for label, words in changes_in_words(result)],
        table(("Capability", "Old test", "On the new code", "Message"), old),
        table(("Capability", "Failing test", "Cause"), failing),
        *_changed_lines(rows),
        _titled("What blocks it", remarks(result.findings, ())),
        accept if result.accept_command else (),  # Indented, it is a block of code that no text can end.
        _titled("Accepted", remarks((), [found for found in result.warnings if found.accepted])),
        _titled("Warnings", remarks((), [found for found in result.warnings if not found.accepted])),
        _titled("Capabilities", table(("Capability", "Status", "Action", "Result", "Why", "Next"), cells)),
    )


def _titled(title: str, lines: Sequence[str]) -> list[str]:
    return [f"#### {title}", "", *lines] if lines else []


def _changed_lines(rows: Sequence["CapabilityCheck"]) -> Iterator[list[str]]:
    """Yield the metrics of the change, the changed lines that did not run, and the new findings."""
    said = [f"- **{text(row.capability)}:** {text(words)}" for row in rows for words in lines_in_words(row)]
    measured = [row.lines for row in rows if row.lines]
    uncovered = (file for each in measured if each.coverage for file in each.coverage.by_file())
    new = (found for each in measured for found in each.new_findings or ())
    yield _titled("Changed lines", said)
    yield table(("File", "Changed lines that did not run"), uncovered)
    header = ("New finding", "Level", "Rule", "Message")
    yield table(header, ((found.place, found.level, found.rule, found.message) for found in new))


def _place(file: str, first: int | None = None, last: int | None = None) -> str:
    """Return an annotation's file and lines. The file's path is from the repository's top."""
    parts = {"file": visible(file).translate(_PROPERTY), "line": first, "endLine": last != first and last}
    return "".join(f"{key}={value}," for key, value in parts.items() if value) if file else ""


def _place_in(message: str) -> str:
    """Return the first place in a test's message that the checkout has, where its runner gives none."""
    for name, line in _FILE_AND_LINE.findall(message):
        if os.path.isfile(name):
            return _place(os.path.relpath(name, os.environ.get("GITHUB_WORKSPACE", ".")), int(line[:9]))
    return ""


def _annotation(title: str, message: str, place: str = "", level: str = "error") -> str:
    lines = "\n".join(visible(line.expandtabs()) for line in message.splitlines())
    return f"::{level} {place}title={visible(title).translate(_PROPERTY)}::{lines.translate(_MESSAGE)}\n"


def annotations(result: "CheckResult") -> Iterator[str]:
    """Yield a workflow command for each failing test, and for each other finding."""
    for found in general(result).findings:
        yield _annotation(found.code, f"{found.message}\n{found.hint}")
    for row in result.capabilities:
        for test in row.failing_tests:
            yield _annotation(
                f"{row.capability}: {test.name}",
                test.message or test.verdict or "It failed.",
                _place(test.file, test.line) or _place_in(test.message),
            )
        for found in row.findings[:_MOST_FINDINGS]:
            if not (row.failing_tests and found.code == "not_passing" and not row.log_tail):
                tail = row.log_tail if found.code == "not_passing" else ()
                file = next((each.file for each in found.subjects if each.file), "")
                title = f"{row.capability}: {found.code}"
                yield _annotation(title, "\n".join([found.message, *tail]), _place(file))
        if row.lines:
            yield from _on_changed_lines(row.capability, row.lines)


def _on_changed_lines(name: str, lines: "ChangedLines") -> Iterator[str]:
    """Annotate the first of each kind: uncovered ranges, files that no report has, and new findings."""
    if coverage := lines.coverage:
        for span in coverage.uncovered[:_MOST_FINDINGS]:
            said = f"No test ran {'line' if span.first == span.last else 'lines'} {span}."
            yield _annotation(
                f"{name}: not covered", said, _place(span.file, span.first, span.last), "warning"
            )
        for file in coverage.not_measured[:_MOST_FINDINGS]:
            said = "No coverage report has this file."
            yield _annotation(f"{name}: not measured", said, _place(file), "warning")
    for found in (lines.new_findings or ())[:_MOST_FINDINGS]:
        said, level = found.message or "A new finding.", _LEVELS.get(found.level, "notice")
        yield _annotation(f"{name}: new {found.rule}", said, _place(found.file, found.line), level)
