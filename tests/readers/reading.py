"""Reading reports from memory, and judging them as a step that exited 0 is judged."""

import io
import textwrap

from evidence.model.scenario import ResultSpec
from evidence.readers.results import read_results


def stream(content):
    return io.BytesIO(textwrap.dedent(content).encode() if isinstance(content, str) else content)


def sources(*contents):
    return ((f"report{number}", stream(content)) for number, content in enumerate(contents, 1))


def read(format, *contents, **options):
    tally = read_results(ResultSpec(format=format, **options), sources(*contents))
    assert len(tally.cases) in (0, tally.passed + tally.failed + tally.skipped)
    return tally


def outcome(tally):
    failed, doubtful = tally.failed or tally.failure, tally.problem or not tally.passed
    return "FAIL" if failed else "ERROR" if doubtful else "PASS", tally.passed, tally.failed, tally.skipped


def names(tally):
    return [case.name for case in tally.cases]
