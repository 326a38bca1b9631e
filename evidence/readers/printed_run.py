"""One run of a test runner as it was printed, and how its summary and its lines for single tests are counted.

The summary gives the counts. The lines give the names, and are kept only if they agree with the summary,
since the tests' own output is mixed in with them.
"""

from collections import Counter
from dataclasses import field

from evidence.model.findings import join_truncated
from evidence.model.startup import dataclass
from evidence.model.tally import Status, Tally
from evidence.readers.cases import Excerpt, count, error_first, note_failure, note_problem

_MOST_UNNAMED_SKIPS = 2000


@dataclass(slots=True)
class PrintedTest:
    """What the lines about one test said."""

    name: str
    status: Status | None = None
    """None until a line says how it ended."""
    recapped: Status | None = None
    """How it ended according to the recap, which names it and so cannot mean another test."""
    duration: str = ""
    retried: bool = False
    message: Excerpt | None = None
    file: str = ""
    footer: str = ""
    is_raw_output: bool = False
    """Whether the message is all that the test printed, and so may not start with the cause."""


@dataclass
class PrintedRun:
    """What one start of the runner printed. A log may hold several."""

    has_start: bool = False
    has_summary: bool = False
    is_complete: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    """The summary's `total`, `passed`, `failed` and `skipped`, as far as it gives them."""
    tests: list[PrintedTest] = field(default_factory=list)
    by_key: dict[str, PrintedTest] = field(default_factory=dict)
    by_name: dict[str, PrintedTest] = field(default_factory=dict)
    repeated_skips: int = 0
    """Further skips of a test that was skipped already. The summary counts each skipped subtest."""
    unlisted_failures: dict[str, Status | None] = field(default_factory=dict)
    """The names that only the recap of failures gives, as without the verbose option, and its word."""

    @property
    def has_begun(self) -> bool:
        return self.has_start or self.has_summary or bool(self.tests)

    def count_into(self, tally: Tally) -> None:
        """Add this run's tests. Of one without a whole summary, only the failures count."""
        if self.is_complete:
            self._count_by_summary(tally)
        elif self.has_begun:
            last = f" after {self.tests[-1].name}" if self.tests else ""
            note_problem(tally, f"a run has no summary{last}: it crashed, exited early or was cut off")
            _add_tests([test for test in self.tests if test.status == "failed"], tally)

    def _follow_recap(self) -> None:
        """Where the recap names as many failures or skips as the summary counts, no other test is one.

        An outcome beside another test's name was that test's output, or is of a test that ran with it.
        """
        recapped = Counter([*(test.recapped for test in self.tests), *self.unlisted_failures.values()])
        for status in ("failed", "skipped"):
            if recapped[status] == self.counts[status] and (status == "failed" or recapped[status]):
                self.repeated_skips *= status == "failed"
                for test in self.tests:
                    test.status = (test.recapped or "passed") if test.status == status else test.status

    def _count_by_summary(self, tally: Tally) -> None:
        self._follow_recap()
        said, tests = self.counts, self.tests
        # A test's output may hide how it ended. The summary then decides whether it can have passed.
        listed = Counter(test.status or "passed" for test in tests)
        failed, skipped = said["failed"], said["skipped"]
        if len(tests) == said["total"]:
            # The summary may be cut off before its skips, which must not become passes.
            is_silent = not said.keys() & {"passed", "skipped"}
            skipped = listed["skipped"] if is_silent else max(skipped - self.repeated_skips, 0)
        passed = said["passed"] if "passed" in said else max(said["total"] - failed - skipped, 0)
        total = said["total"] if "total" in said else passed + failed + skipped
        if "passed" in said and passed + failed + skipped != total:
            note_problem(tally, "the summary does not add up")
        unnamed_skips = skipped - listed["skipped"]
        agrees = (listed["passed"], listed["failed"]) == (passed, failed)
        if tests and agrees and 0 <= unnamed_skips <= _MOST_UNNAMED_SKIPS:
            _add_tests(tests + [PrintedTest("(unnamed)", "skipped")] * unnamed_skips, tally)
        elif failed and listed["failed"] and len(tests) == total and not self.unlisted_failures:
            _add_tests(tests, tally)  # The summary counts each failed subtest or teardown.
        else:
            unfinished = next((test for test in tests if not test.status), None)
            if unfinished and len(tests) - listed["skipped"] > total:
                note_problem(tally, f"{unfinished.name} never ended, and no summary counts it")
            names = self.unlisted_failures or [test.name for test in tests if test.status == "failed"]
            if failed and names:
                note_failure(tally, f"{join_truncated(names, 20)} failed")
            tally.passed += passed
            tally.failed += failed
            tally.skipped += skipped


def _add_tests(tests: list[PrintedTest], tally: Tally) -> None:
    for test in tests:
        message = f"{test.message.text.rstrip()}\n{test.footer}" if test.message else test.footer
        if test.is_raw_output:
            message = error_first(message)
        count(
            tally,
            test.name,
            test.status or "passed",
            test.duration,
            message,
            retried=test.retried,
            file=test.file,
        )
