"""JUnit XML, in the dialects that runners write."""

from collections import Counter
from dataclasses import field
from typing import BinaryIO

from evidence.model.scenario import ResultSpec
from evidence.model.startup import dataclass
from evidence.model.tally import FLAKY, MAX_NAME, Case, Status, Tally
from evidence.readers.cases import (
    Excerpt,
    count,
    note_failure,
    note_not_loaded,
    note_problem,
    printable,
    qualified,
    seconds,
)
from evidence.readers.streams import BadReportError
from evidence.readers.xml_stream import Elements, documents

_COLLECTION_FAILURE = "\ncollection failure\n"
_SUITES = {"testsuites", "testsuite", "testrun"}
_FAILURES = {"failure", "error", "rerunFailure", "rerunError"}
_FLAKES = {"flakyFailure", "flakyError"}
# The values of a case's `status` and `result`, in lower case and without separators.
_PASSED_STATES = {"", "run", "completed", "pass", "passed", "ok", "success", "successful", "flaky"}
_FAILED_STATES = {"fail", "failed", "failure", "error", "errored", "timeout", "timedout", "crashed", "broken"}
_SKIPPED_STATES = {
    *("notrun", "notexecuted", "untested", "disabled", "ignored", "suppressed"),
    *("skip", "skipped", "pending", "todo", "inconclusive", "incomplete"),
}
_KNOWN_STATES = _PASSED_STATES | _FAILED_STATES | _SKIPPED_STATES
# Before version 10, PHPUnit writes an error for a test that passed and, for one, asserted nothing.
_RISKY = ("\\RiskyTestError", "\\OutputError", "\\UnintentionallyCoveredCodeError")
_SEPARATORS = str.maketrans("", "", " _-")


@dataclass
class _Suite:
    name: str
    claimed_failures: int
    """As the header claims, less the failed attempts and todos, which fail no test."""
    unshown_skips: int
    """Skips that the header claims, less those that the cases show."""
    tests: int
    """The number of tests that the suite's header claims."""
    first_case: int
    failed: bool = False
    is_parent: bool = False


@dataclass
class _Test:
    name: str
    classname: str
    duration: str
    failed: bool
    skipped: bool
    retried: bool
    unknown_state: str
    file: str
    todo: bool = False
    is_parent: bool = False
    message: Excerpt = field(default_factory=Excerpt)


def read(stream: BinaryIO, tally: Tally, _spec: ResultSpec) -> None:
    """Count the tests of every JUnit document into `tally`. Raises BadReportError for an unusable one."""
    if not sum(1 for _ in documents(stream, lambda: _Report(tally))):
        raise BadReportError("holds no JUnit XML: there is no <testsuite>")


class _Report(Elements):
    """Counts one XML document."""

    root = "testsuites?|testrun"

    def __init__(self, tally: Tally) -> None:
        super().__init__()
        self._tally = tally
        self._first_case = len(tally.cases)
        self._suites: list[_Suite] = []
        self._tests: list[_Test] = []
        self._is_pytest = False

    def recognises(self, tag: str) -> bool:
        return tag == "testcase" or tag in _SUITES

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "testcase":
            self._start_test(attributes)
        elif tag in _SUITES:
            self._start_suite(tag, attributes)
        elif self._tests:
            self._start_outcome(self._tests[-1], tag, attributes)
        elif tag in _FAILURES and self._suites:
            what = f"the suite `{self._suites[-1].name}` has an <{tag}> outside any test"
            note_problem(self._tally, what, attributes.get("message", ""))

    def end(self, tag: str) -> None:
        if tag == "testcase":
            self._end_test()
        elif tag in _SUITES:
            self._end_suite(tag)

    def abandon(self) -> None:
        """Drop a broken document's passes and skips. A failure in it still happened."""
        while self._tests:
            self._end_test()
        for case in self._tally.take_back(self._first_case):
            if case.status == "failed":
                self._tally.add(case)

    def _start_suite(self, tag: str, attributes: dict[str, str]) -> None:
        self._is_pytest |= attributes.get("name") in ("pytest", "pytest tests")
        if self._suites:
            self._suites[-1].is_parent = True
        self._suites.append(
            _Suite(
                attributes.get("name", "")[:MAX_NAME] if tag == "testsuite" else "",
                claimed_failures=_claim(attributes, "failures") + _claim(attributes, "errors"),
                unshown_skips=max(_claim(attributes, key) for key in ("skipped", "skips", "disabled")),
                tests=_claim(attributes, "tests"),
                first_case=len(self._tally.cases),
            )
        )

    def _end_suite(self, tag: str) -> None:
        suite, tally = self._suites.pop(), self._tally
        if suite.claimed_failures > 0 and not suite.failed:
            note_problem(tally, f"<{tag}> {suite.name} claims failures that no test case shows")
        if suite.unshown_skips > 0 and len(tally.cases) > suite.first_case:
            note_problem(tally, f"<{tag}> {suite.name} claims skipped tests that no test case shows")
        if not suite.is_parent and self._lists_attempts(suite):
            for case in _last_attempts(tally.take_back(suite.first_case)):
                tally.add(case)

    def _lists_attempts(self, suite: _Suite) -> bool:
        """Whether the suite's cases of one name are attempts at one test, and not different tests."""
        names = Counter(case.name for case in self._tally.cases[suite.first_case :])
        repeated = [name for name, times in names.items() if times > 1]
        if not repeated or len(names) == suite.tests:
            return bool(repeated)
        # pytest's header counts subtests too, but its names are unique unless they were cut or masked.
        are_whole = all(len(name) < MAX_NAME and "(REDACTED)" not in name for name in repeated)
        return self._is_pytest and (are_whole or names.total() > suite.tests)

    def _start_test(self, attributes: dict[str, str]) -> None:
        if self._tests:
            self._tests[-1].is_parent = True
        states = {attributes.get(key, "").lower().translate(_SEPARATORS) for key in ("status", "result")}
        if states & _SKIPPED_STATES:
            self._note_skip()
        name, classname = (attributes.get(key, "").strip()[:MAX_NAME] for key in ("name", "classname"))
        self._tests.append(
            _Test(
                # Surefire writes an empty name for a class that is skipped or fails as a whole.
                name or (classname if "name" in attributes else ""),
                classname,
                seconds(attributes.get("time")),
                failed=bool(states & _FAILED_STATES),
                skipped=bool(states & _SKIPPED_STATES),
                retried="flaky" in states,
                unknown_state=min(states - _KNOWN_STATES, default=""),
                file=printable(attributes.get("file", ""))[:MAX_NAME],
            )
        )

    def _start_outcome(self, test: _Test, tag: str, attributes: dict[str, str]) -> None:
        if tag in _FLAKES:
            test.retried = True
            self._note_harmless_failure()
        elif tag == "rerun":
            test.retried = True
        elif tag == "error" and attributes.get("type", "").endswith(_RISKY):
            self._note_harmless_failure()
        elif tag in _FAILURES or tag == "skipped":
            if tag == "skipped":
                self._note_skip()
            test.failed |= tag != "skipped"
            test.skipped |= tag == "skipped"
            test.todo |= tag == "skipped" and attributes.get("type") == "todo"
            self.read_text(test.message)
            test.message.add(f"\n{attributes.get('message', '')}\n")
        elif tag in ("system-out", "system-err") and test.failed:  # What it printed is often the cause.
            self.read_text(test.message)
            test.message.add("\n")

    def _note_skip(self) -> None:
        for suite in self._suites:
            suite.unshown_skips -= 1

    def _note_harmless_failure(self) -> None:
        for suite in self._suites:
            suite.claimed_failures -= 1

    def _end_test(self) -> None:
        test = self._tests.pop()
        status: Status = (
            "failed" if test.failed and not test.todo else "skipped" if test.skipped else "passed"
        )
        if status == "failed":
            for suite in self._suites:
                suite.failed = True
        elif test.failed:
            self._note_harmless_failure()
        if status == "passed" and test.unknown_state:
            note_problem(self._tally, f"{self._full_name(test)} has an unknown status", test.unknown_state)
        elif status == "failed" and (unit := _unit_not_loaded(test)):
            output = test.message.text.replace(_COLLECTION_FAILURE, "", 1)
            note_not_loaded(self._tally, qualified(unit), output, file=unit, counted_as=self._full_name(test))
        elif test.name and not test.is_parent:
            # pytest's `file` is where a test is defined, which for an inherited one is not where it runs.
            file = ("" if self._is_pytest else test.file) or printable(test.classname)
            name, message = self._full_name(test), test.message.text
            count(self._tally, name, status, test.duration, message, retried=test.retried, file=file)
        elif status == "failed":
            note_failure(
                self._tally, f"{self._full_name(test) or 'a nameless test'} failed", test.message.text
            )
        elif not test.name:
            note_problem(self._tally, "a <testcase> has no name, as happens when a run is interrupted")

    def _full_name(self, test: _Test) -> str:
        """Join suites, class and name, less what repeats or says nothing: pytest's suite and Node's class."""
        classname = "" if test.classname in ("test", test.name) else test.classname
        suites = [
            suite.name
            for suite in self._suites
            if suite.name not in ("pytest", test.name) and not classname.startswith(suite.name)
        ]
        return qualified(*suites, classname, *(parent.name for parent in self._tests), test.name)


def _unit_not_loaded(test: _Test) -> str:
    """Return the module or file that a failed case stands for, if it is not a test."""
    if test.message.text.startswith(_COLLECTION_FAILURE):
        return ".".join(filter(None, (test.classname, test.name)))
    if test.classname.endswith(".bats") and test.name in (test.classname, "setup_file failed"):
        return test.classname
    return test.file if test.name == "(unhandled error)" else ""


def _claim(attributes: dict[str, str], key: str) -> int:
    """Read a total from a suite's header. One that is missing is 0."""
    claim = attributes.get(key, "").strip()
    return int(claim[:15]) if claim.isdecimal() else 0


def _last_attempts(cases: list[Case]) -> list[Case]:
    """Keep one case for each name. pytest-rerunfailures writes a failed attempt as an empty case."""
    last: dict[str, Case] = {}
    for case in cases:
        if (earlier := last.get(case.name)) is None:
            last[case.name] = case
        elif earlier.status != "failed":
            last[case.name] = case._replace(verdict=FLAKY) if case.status == "passed" else case
    return list(last.values())
