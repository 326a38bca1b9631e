"""What a reader is given, and what it finds there."""

from dataclasses import field
from typing import BinaryIO, Literal, NamedTuple

from evidence.model.limits import LIMITS
from evidence.model.startup import dataclass

Status = Literal["passed", "failed", "skipped"]
WORST_LAST: tuple[Status, ...] = ("passed", "skipped", "failed")

Doubt = Literal["stopped_early", "other_failure", "later_command", "end_not_shown"]

FLAKY = "flaky"
"""The verdict of a test that passed only when its runner tried it again."""
NOT_LOADED = "not_loaded"
"""The verdict of a failed test that only stands for a file which did not load, as some runners count one."""

MAX_LOAD_FAILURES = 1000
MAX_NAME = 1000
MAX_MESSAGE = 4000


class Source(NamedTuple):
    """A report, a metrics file or a log, with the name that messages call it by."""

    name: str
    stream: BinaryIO


class Case(NamedTuple):
    """One test. `message` is a failure's output or a skip's reason; `verdict` is as in tests.tsv."""

    name: str
    status: Status
    seconds: str = ""
    verdict: str = ""
    message: str = ""
    file: str = ""
    """As the runner names it, until `readers/places.py` has resolved it."""
    failed_at: str = ""


class LoadFailure(NamedTuple):
    """A file or package whose tests could not be built or loaded. See `LoadFailureRow`."""

    name: str
    file: str
    message: str


class Metric(NamedTuple):
    """One measurement, as a reader found it."""

    name: str
    value: float
    unit: str
    full_name: str = ""
    """A benchmark's name with its package or file, which stays when another one takes the short name."""
    uncovered: int | None = None
    """Of coverage: how many lines or branches did not run."""


class Measurements(NamedTuple):
    """The metrics of one step."""

    metrics: list[Metric]
    problem: str | None = None
    """Why the sources are no usable answer. No metric can then be relied on."""


@dataclass
class Tally:
    """Counts, and the tests by name. `cases` is either empty or names every counted test."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    cases: list[Case] = field(default_factory=list)
    failure: str | None = None
    """A failure that belongs to no counted test, such as a failed TAP parent. The step is FAIL."""
    problem: str | None = None
    """Why the report is no usable answer. The step is ERROR, unless something failed."""
    load_failures: list[LoadFailure] = field(default_factory=list)
    doubt: Doubt | None = None
    """Why its failed tests may not be all that went wrong."""

    def add(self, case: Case) -> None:
        """Count one test, keeping its text within what tests.tsv holds."""
        if len(self.cases) >= LIMITS.tests:
            self.problem = self.problem or f"limit_exceeded: more than {LIMITS.tests} tests"
            if case.status == "failed":
                self.failure = self.failure or f"{case.name[:MAX_NAME]} failed"
            return
        if len(case.name) > MAX_NAME or len(case.message) > MAX_MESSAGE:
            case = case._replace(name=case.name[:MAX_NAME], message=shorten(case.message))
        self.cases.append(case)
        self.passed += case.status == "passed"
        self.failed += case.status == "failed"
        self.skipped += case.status == "skipped"

    def take_back(self, first: int) -> list[Case]:
        """Remove the cases from this index on, with their counts, and return them."""
        taken = self.cases[first:]
        del self.cases[first:]
        self.passed -= sum(case.status == "passed" for case in taken)
        self.failed -= sum(case.status == "failed" for case in taken)
        self.skipped -= sum(case.status == "skipped" for case in taken)
        return taken


def abridged(name: str, most: int) -> str:
    """Cut a test's name to `most` characters. Its suites' names give way before its own."""
    if len(name) <= most:
        return name
    suites, separator, own = name.rpartition("::")
    end = f"...{separator}{own}"[: most // 2] if len(suites) > most // 2 else ""
    return name[: most - len(end)] + end


def shorten(message: str) -> str:
    """Cut the middle out of a long message: some runners put the cause first, and some last."""
    half = MAX_MESSAGE // 2 - 4
    return message if len(message) <= MAX_MESSAGE else f"{message[:half]}\n[...]\n{message[-half:]}"
