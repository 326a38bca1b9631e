"""Counting the tests in a step's reports, or in its log."""

import re
from collections.abc import Iterable
from importlib import import_module

from evidence.model.formats import RESULT_READERS
from evidence.model.limits import CHUNK, KIB, LIMITS
from evidence.model.patterns import compile_pattern
from evidence.model.scenario import ResultSpec
from evidence.model.tally import Source, Tally
from evidence.readers.streams import BadReportError


def has_too_many_tests(format: str, sources: Iterable[Source]) -> bool:
    """Whether the sources list more tests than a bundle holds. This is far quicker than parsing them."""
    if not (marker := RESULT_READERS[format].test_marker):
        return False
    # RE2 is the quicker to find that there is no match, and `re` to count many.
    has_marker, find_all = compile_pattern(marker).search, re.compile(marker.encode()).findall
    found = 0
    for _, stream in sources:
        overlap = b"\n"
        while chunk := stream.read(CHUNK):
            if has_marker(window := overlap + chunk):
                found += len(find_all(window)) - len(find_all(overlap))
            if found > LIMITS.tests:
                return True
            overlap = window[-KIB:]
    return False


def read_results(spec: ResultSpec, sources: Iterable[Source]) -> Tally:
    """Count the tests in these sources, and add them up.

    Bad input raises nothing: it sets the tally's `problem`, and never hides a failure in any source.
    """
    read = import_module(f"evidence.readers.{RESULT_READERS[spec.format].module}").read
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
            tally.problem = None
    if name is None:
        problems.append(f"the report is missing: no new file matches {', '.join(spec.path)}")
    if problems:
        tally.problem = problems[0] + (f" (and {len(problems) - 1} more)" if problems[1:] else "")
    if len(tally.cases) != tally.passed + tally.failed + tally.skipped:
        tally.cases.clear()
    return tally
