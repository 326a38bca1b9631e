"""JUnit XML, in the dialects that runners write."""

from dataclasses import dataclass, field
from typing import BinaryIO

from evidence.model.scenario import ResultSpec
from evidence.model.tally import MAX_NAME, Status, Tally
from evidence.readers.cases import Excerpt, count, note_failure, note_problem, qualified, seconds
from evidence.readers.streams import BadReportError
from evidence.readers.xml_stream import XmlStream

_START = r"<\?xml\s|<!DOCTYPE\s+testsuite|<(?:testsuites?|testrun)[\s/>]"
_SUITES = {"testsuites", "testsuite", "testrun"}
_FAILURES = {"failure", "error", "rerunFailure", "rerunError"}
_FLAKES = {"flakyFailure", "flakyError"}
_FAILED_STATES = {"fail", "failed", "failure", "error"}
_SKIPPED_STATES = {"notrun", "disabled", "skipped", "suppressed"}


@dataclass
class _Suite:
    name: str
    unexplained: int
    """Failures that the header claims, less those that a case shows and is excused."""
    failed: bool = False


@dataclass
class _Test:
    name: str
    classname: str
    duration: str
    failed: bool
    skipped: bool
    todo: bool = False
    is_parent: bool = False
    message: Excerpt = field(default_factory=Excerpt)


def read(stream: BinaryIO, tally: Tally, _spec: ResultSpec) -> None:
    xml = XmlStream(stream)
    found = False
    while xml.find(_START):
        report = _Report(tally)
        try:
            xml.parse(report)
        except BadReportError:
            report.keep_only_failures()
            raise
        found |= report.recognised
    if not found:
        raise BadReportError("holds no JUnit XML: there is no <testsuite>")


class _Report:
    """Counts one XML document."""

    def __init__(self, tally: Tally) -> None:
        self.recognised = False
        self._tally = tally
        self._first_case = len(tally.cases)
        self._suites: list[_Suite] = []
        self._tests: list[_Test] = []
        self._message: Excerpt | None = None

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "testcase":
            self._start_test(attributes)
        elif tag in _SUITES:
            self.recognised = True
            name = attributes.get("name", "")[:MAX_NAME] if tag == "testsuite" else ""
            self._suites.append(_Suite(name, _claimed_failures(attributes)))
        elif self._tests:
            self._start_outcome(self._tests[-1], tag, attributes)
        elif tag in _FAILURES and self._suites:
            what = f"the suite `{self._suites[-1].name}` has an <{tag}> outside any test"
            note_problem(self._tally, what, attributes.get("message", ""))

    def text(self, text: str) -> None:
        if self._message:
            self._message.add(text)

    def end(self, tag: str) -> None:
        self._message = None
        if tag == "testcase":
            self._end_test()
        elif tag in _SUITES:
            suite = self._suites.pop()
            if suite.unexplained > 0 and not suite.failed:
                note_problem(self._tally, f"<{tag}> {suite.name} claims failures that no test case shows")

    def keep_only_failures(self) -> None:
        """A broken document vouches for nothing, but a failure in it still happened."""
        while self._tests:
            self._end_test()
        tally = self._tally
        found = tally.cases[self._first_case :]
        tally.cases[self._first_case :] = [case for case in found if case.status == "failed"]
        tally.passed -= sum(case.status == "passed" for case in found)
        tally.skipped -= sum(case.status == "skipped" for case in found)

    def _start_test(self, attributes: dict[str, str]) -> None:
        self.recognised = True
        if self._tests:
            self._tests[-1].is_parent = True
        states = {attributes.get("status", "").lower(), attributes.get("result", "").lower()}
        self._tests.append(
            _Test(
                attributes.get("name", "").strip()[:MAX_NAME],
                attributes.get("classname", "").strip()[:MAX_NAME],
                seconds(attributes.get("time")),
                failed=bool(states & _FAILED_STATES),
                skipped=bool(states & _SKIPPED_STATES),
            )
        )

    def _start_outcome(self, test: _Test, tag: str, attributes: dict[str, str]) -> None:
        if tag in _FLAKES:
            self._excuse()
        elif tag in _FAILURES or tag == "skipped":
            test.failed |= tag != "skipped"
            test.skipped |= tag == "skipped"
            test.todo |= tag == "skipped" and attributes.get("type") == "todo"
            self._message = test.message
            test.message.add(f"\n{attributes.get('message', '')}\n")

    def _excuse(self) -> None:
        for suite in self._suites:
            suite.unexplained -= 1

    def _end_test(self) -> None:
        test = self._tests.pop()
        status: Status = (
            "failed" if test.failed and not test.todo else "skipped" if test.skipped else "passed"
        )
        if status == "failed":
            for suite in self._suites:
                suite.failed = True
        elif test.failed:
            self._excuse()
        if test.name and not test.is_parent:
            count(self._tally, self._full_name(test), status, test.duration, test.message.text)
        elif status == "failed":
            note_failure(
                self._tally, f"{self._full_name(test) or 'a nameless test'} failed", test.message.text
            )
        elif not test.name:
            note_problem(self._tally, "a <testcase> has no name, as happens when a run is interrupted")

    def _full_name(self, test: _Test) -> str:
        """Suites, class and name, less what repeats or says nothing: pytest's suite and node's class."""
        classname = "" if test.classname in ("test", test.name) else test.classname
        suites = [
            suite.name
            for suite in self._suites
            if suite.name not in ("pytest", test.name) and not classname.startswith(suite.name)
        ]
        return qualified(*suites, classname, *(parent.name for parent in self._tests), test.name)


def _claimed_failures(attributes: dict[str, str]) -> int:
    claims = (attributes.get(name, "").strip() for name in ("failures", "errors"))
    return sum(int(claim[:15]) for claim in claims if claim.isdecimal())
