"""Counting the tests in a step's reports, or in its log."""

from collections.abc import Iterable
from importlib import import_module
from typing import BinaryIO

from evidence.model.scenario import ResultSpec
from evidence.model.tally import Tally
from evidence.readers.streams import BadReportError

# Each module has `read(stream, tally, spec)`, which adds what it finds and may raise BadReportError.
_MODULES = {
    "junit": "junit",
    "tap": "tap",
    "go-json": "go_json",
    "jest-json": "jest_json",
    "cargo": "cargo",
    "summary": "summary",
}


def read_results(spec: ResultSpec, sources: Iterable[tuple[str, BinaryIO]]) -> Tally:
    """Add up the sources. Bad input sets `problem`, and never hides a failure in any source."""
    read = import_module(f"evidence.readers.{_MODULES[spec.format]}").read
    tally = Tally()
    problems = []
    name = None
    for name, stream in sources:
        try:
            read(stream, tally, spec)
        except BadReportError as damage:
            tally.problem = tally.problem or str(damage)
        if tally.problem:
            problems.append(f"{name}: {tally.problem}")
            tally.problem = ""
    if name is None:
        problems.append(f"the report is missing: no new file matches {', '.join(spec.path)}")
    if problems:
        tally.problem = problems[0] + (f" (and {len(problems) - 1} more)" if problems[1:] else "")
    if len(tally.cases) != tally.passed + tally.failed + tally.skipped:
        tally.cases.clear()
    return tally
