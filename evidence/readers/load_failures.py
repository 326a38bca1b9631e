"""Finds in a log the test files that did not load, where the runner's report does not have them."""

from contextlib import suppress
from itertools import islice
from typing import BinaryIO

from evidence.model.patterns import compile_pattern, group_numbers
from evidence.model.tally import MAX_LOAD_FAILURES, NOT_LOADED, Tally
from evidence.readers.cases import note_not_loaded, qualified
from evidence.readers.streams import BadReportError, matches

# These runners go on with their other files. `unit` is the file or module, and `error` its output.
_ONE_FILE = {
    "pytest": r"^_+ ERROR collecting (?P<unit>\S+) _+\n(?P<error>(?:[^_=\n].*\n|\n){0,200})",
    "unittest": r"^ERROR: (?P<unit>\S+) \(unittest\.loader\._FailedTest.*\n-+\n"
    r"(?:ImportError: Failed to import.*\n)?"
    r"(?P<error>(?:[^-=\n].*\n|\n){0,200})",
    "jest": r"^ ?FAIL +(?:\./)?(?P<unit>\S+).*\n +● Test suite failed to run\n"
    r"(?P<error>(?:  .*\n|\n){0,200})",
    "vitest": r"^ FAIL  (?P<unit>\S+) \[ \S+ \]\n(?P<error>(?:[^⎯\n].*\n|\n){0,200})",
}
# pytest with a broken conftest.py, Mocha, tape, PHPUnit, Maven, Gradle and Ruby's runners run nothing.
_EVERY_FILE = (
    r"(?P<error>(?:^ImportError while loading conftest|Exception during run: |^PHP (?:Fatal|Parse) error: "
    r"|^An error occurred inside PHPUnit|^\S+\.rb>?:\d+:.*\(\w+Error\)$"
    r"|^\[ERROR\] \S+\.java:\[\d|^\S+\.java:\d+: error: |^(?:\[ERROR\]|e:) \S+\.kt:"
    r"|^Error.*: Cannot find (?:module|package) |^SyntaxError: )(?:.*\n){0,60})"
)
_STAND_IN = "unittest.loader._FailedTest"


def find_load_failures(log: BinaryIO, tally: Tally, reader: str) -> None:
    """Add the load failures that a failed step's log shows to its tally."""
    ran_tests = tally.passed or tally.failed or tally.skipped
    signs = _ONE_FILE.get(reader) if ran_tests or reader in ("jest", "vitest") else _EVERY_FILE
    if not signs or tally.load_failures:
        return
    pattern, seen = compile_pattern(signs), set()
    groups = group_numbers(pattern)
    with suppress(BadReportError):
        for found in islice(matches(pattern, log), MAX_LOAD_FAILURES):
            said = {name: found.group(number).decode(errors="replace") for name, number in groups.items()}
            if (unit := qualified(said.get("unit", ""))) not in seen:
                seen.add(unit)
                note_not_loaded(tally, unit, said["error"], file=unit)
    if seen:
        tally.cases = [
            case._replace(verdict=NOT_LOADED) if case.name.startswith(_STAND_IN) else case
            for case in tally.cases
        ]
