"""What all readers use to name a test, and to add it or a problem to a tally."""

import re
from collections.abc import Iterable, Mapping

from evidence.model.patterns import without_colour
from evidence.model.tally import (
    FLAKY,
    MAX_LOAD_FAILURES,
    MAX_MESSAGE,
    MAX_NAME,
    NOT_LOADED,
    Case,
    LoadFailure,
    Status,
    Tally,
    abridged,
    shorten,
)

SEPARATOR = "::"
SNAPSHOT = "$WORKDIR/snapshot/"
"""The repository's top, as stored output spells it."""

_FULL_MESSAGES = 2000
_BRIEF = 200
# These patterns find a failure's cause, where it is not first. It is the group of the first that matches.
_RAISED = r"\A(?s:.*^Traceback \(most recent call last\):\n.*?)^(\S.*)"
_CAUSES = (
    r"\A(?=Traceback)" + _RAISED,
    r"^thread '.{1,1000} panicked at .*:\n(.+(?:\n +left: .*\n +right: .*)?)",  # Rust
    r"\A[\w\\]+::\w+(?: with data set .*)?\n(.+)",  # PHPUnit
    r"\A\((?:in test file|from function) [^)]*\)\n(.+)",  # Bats
    r"\A--- expected\n\+\+\+ actual\n(?:[@ ].*\n)*+((?:[-+].*\n?)+)",  # minitest
    r"\A([Ee]xpected: .*\n +(?:Actual|got): .*)",  # minitest and RSpec
)
_ERRORS = (
    r"\A(?s:.*)^E {3}([\w.]+(?::.*)?)$",  # pytest
    _RAISED,
    # A line that states an error, and is no stack frame or quoted source.
    r"^(?![ \t]*(?:at |raise |throw |>|\d+ \||File |Failure/))"
    r"(.{0,300}?(?:(?:Error|Exception|\berror)(?: ?\[\w+\])?: |\.go:\d+:\d+: |Cannot find |Error\)$).*)",
    # C and C++ frameworks, and `assert`, start with the place. GoogleTest and Catch2 go on below it.
    r"^(\S{1,300}:\d+: (?:Failure|FAILED:)(?:\n[^[\n].*){1,5})",
    r"^(.{0,300}?\.\w+:\d+:.{0,300}(?:FAIL|ERROR|failed).*)",
)


class Excerpt:
    """Collects a text that arrives in pieces, and keeps only its start and its end if it is long."""

    __slots__ = ("text",)

    def __init__(self) -> None:
        self.text = ""

    def add(self, piece: str) -> None:
        self.text += piece
        if len(self.text) > 3 * MAX_MESSAGE:
            self.text = self.text[:MAX_MESSAGE] + self.text[-MAX_MESSAGE:]


def printable(text: str) -> str:
    """Remove colour codes, and replace the lone surrogates that JSON can spell and UTF-8 cannot."""
    return without_colour(text.encode(errors="replace")).decode(errors="replace").strip()


def qualified(*parts: str) -> str:
    """Join a test's groups and its own name, outermost first. Paths become relative to the repository."""
    return abridged(printable(SEPARATOR.join(filter(None, parts)).replace(SNAPSHOT, "")), MAX_NAME)


def seconds(duration: object, per_second: int = 1) -> str:
    """Write a duration as tests.tsv holds it. One that cannot be read is left out."""
    try:
        value = float(str(duration)) / per_second
    except ValueError:
        return ""
    return f"{value:.6f}".rstrip("0").rstrip(".") if 0 <= value < 1e9 else ""


def kept_message(message: str, earlier: int) -> str:
    """Return the message to store. After thousands of `earlier` ones it is cut short, to bound memory."""
    brief = _BRIEF if earlier >= _FULL_MESSAGES else None
    return message and cause_first(printable(message), _CAUSES)[:brief]


def cause_first(message: str, causes: Iterable[str]) -> str:
    """Repeat on the first line, where summaries look for it, what the first matching pattern captures."""
    found = next(filter(None, (re.search(cause, message, re.MULTILINE) for cause in causes)), None)
    cause = " ".join(found[1].split())[:_BRIEF] if found else ""
    return message if message.lstrip().startswith(cause) else f"{cause}\n{message}"


def error_first(output: str) -> str:
    """Lead a program's output with the line that states its error, if it has one."""
    return shorten(cause_first(shorten(printable(output)), _ERRORS))


def count(
    tally: Tally,
    name: str,
    status: Status,
    duration: str = "",
    message: str = "",
    *,
    retried: bool = False,
    file: str = "",
) -> None:
    """Add one test. If it was retried and passed, it is marked as flaky."""
    if status == "passed":
        tally.add(Case(name, status, duration, FLAKY if retried else "", "", file))
    else:
        tally.add(Case(name, status, duration, "", kept_message(message, tally.failed + tally.skipped), file))


def note_not_loaded(tally: Tally, name: str, output: str, *, file: str = "", counted_as: str = "") -> None:
    """Record a file or package whose tests could not be built or loaded.

    `name` is what the names of its tests start with. Some runners count it as a failed test, `counted_as`.
    """
    message = error_first(output)
    if len(tally.load_failures) < MAX_LOAD_FAILURES:
        tally.load_failures.append(LoadFailure(name, printable(file)[:MAX_NAME], message))
    if counted_as:
        tally.add(Case(counted_as, "failed", "", NOT_LOADED, message, printable(file)[:MAX_NAME]))


def prefix_names(tally: Tally, first: int, group: str, file: str = "") -> None:
    """Put a group's name before those of the cases from this index on. Some reports give it after them."""
    tally.cases[first:] = [
        case._replace(name=qualified(group, case.name), file=file or case.file)
        for case in tally.cases[first:]
    ]


def check_totals(tally: Tally, header: Mapping[str, object], listed: Mapping[str, int]) -> None:
    """Note a problem for each total in a report's header that differs from what the report lists."""
    for key, number in listed.items():
        if header.get(key) != number:
            claim = repr(header[key]) if key in header else "missing"
            note_problem(tally, f"`{key}` is {claim}, but the report lists {number}")


def note_failure(tally: Tally, what: str, output: str = "") -> None:
    """Record the first failure that belongs to no counted test."""
    tally.failure = tally.failure or _one_line(what, output)


def note_problem(tally: Tally, what: str, output: str = "") -> None:
    """Record the first reason to doubt the report. Reading goes on, as a failure may follow."""
    tally.problem = tally.problem or _one_line(what, output)


def _one_line(what: str, output: str) -> str:
    output = " ".join(printable(output[:MAX_MESSAGE]).split())[: 2 * _BRIEF]
    return printable(what)[:MAX_NAME] + (f": {output}" if output else "")
