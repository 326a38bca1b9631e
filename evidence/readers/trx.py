"""Visual Studio's test results, as `dotnet test --logger trx` writes them."""

from dataclasses import field
from typing import BinaryIO

from evidence.model.limits import LIMITS
from evidence.model.scenario import ResultSpec
from evidence.model.startup import dataclass
from evidence.model.tally import MAX_NAME, Status, Tally
from evidence.readers.cases import Excerpt, count, note_failure, note_problem, qualified, seconds
from evidence.readers.streams import BadReportError
from evidence.readers.xml_stream import Elements, documents

_RESULTS = {"UnitTestResult", "TestResultAggregation", "TestResult", "WebTestResult", "GenericTestResult"}
_STATUSES: dict[str, Status] = {
    "passed": "passed",
    **dict.fromkeys(["failed", "error", "timeout", "aborted", "notrunnable"], "failed"),
    **dict.fromkeys(["notexecuted", "inconclusive", "pending", "warning"], "skipped"),
}
_FAILURE_COUNTERS = ("failed", "error", "timeout", "aborted", "passedButRunAborted", "disconnected")


@dataclass(slots=True)
class _Result:
    name: str
    test_id: str
    outcome: str
    duration: str
    failed_before: int
    is_parent: bool = False
    message: Excerpt = field(default_factory=Excerpt)


def read(stream: BinaryIO, tally: Tally, _spec: ResultSpec) -> None:
    """Count the tests of every TRX document into `tally`. Raises BadReportError if there is none."""
    if not sum(1 for _ in documents(stream, lambda: _Report(tally))):
        raise BadReportError("holds no TRX report: there is no <TestRun>")


class _Report(Elements):
    """Counts one document. The classes of its tests may be defined before or after their results."""

    root = "TestRun"

    def __init__(self, tally: Tally) -> None:
        super().__init__()
        self._tally = tally
        self._first_case, self._failed_before = len(tally.cases), tally.failed
        self._open: list[_Result] = []
        self._test_ids: list[str] = []
        self._classes: dict[str, str] = {}
        self._defined = ""
        self._summary: dict[str, str] = {}
        self._parents = 0
        self._run_info = Excerpt()

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in _RESULTS:
            self._start_result(attributes)
        elif tag in ("Message", "StackTrace") and self._open:
            self._open[-1].message.add("\n")
            self.read_text(self._open[-1].message)
        elif tag == "Text":
            self.read_text(self._run_info)
        elif tag == "UnitTest":
            self._defined = attributes.get("id", "")
        elif tag == "TestMethod" and len(self._classes) < LIMITS.tests:
            self._classes[self._defined] = attributes.get("className", "").partition(", ")[0][:MAX_NAME]
        elif tag in ("ResultSummary", "Counters"):
            self._summary |= attributes

    def end(self, tag: str) -> None:
        if self.recognised and not self.parents:
            self._finish()
        if tag not in _RESULTS or not self._open:
            return
        result, tally = self._open.pop(), self._tally
        status = _STATUSES.get(result.outcome.lower())
        if status is None or not result.name:
            note_problem(tally, f"the test `{result.name}` has no name or no known outcome", result.outcome)
        elif not result.is_parent:
            count(tally, qualified(result.name), status, result.duration, result.message.text)
            self._test_ids.append(result.test_id)
        elif status == "failed" and tally.failed == result.failed_before:
            note_failure(tally, f"{result.name} failed", result.message.text)
        self._parents += result.is_parent

    def _start_result(self, attributes: dict[str, str]) -> None:
        if self._open:
            self._open[-1].is_parent = True
        name, test_id, outcome = (attributes.get(key, "") for key in ("testName", "testId", "outcome"))
        duration = _seconds(attributes.get("duration", ""))
        self._open.append(_Result(name[:MAX_NAME], test_id, outcome, duration, self._tally.failed))

    def _finish(self) -> None:
        """Add the classes to the names, and hold the results against the summary."""
        tally, summary = self._tally, self._summary
        for index, test_id in zip(range(self._first_case, len(tally.cases)), self._test_ids, strict=False):
            case, group = tally.cases[index], self._classes.get(test_id, "")
            tally.cases[index] = case._replace(name=qualified(group, case.name.removeprefix(group + ".")))
        if tally.failed > self._failed_before:
            return
        passed = sum(case.status == "passed" for case in tally.cases[self._first_case :])
        outcome = summary.get("outcome", "missing")
        if outcome.lower() not in ("completed", "passed", "warning", "inconclusive"):
            note_problem(tally, f"the run's outcome is {outcome}, and no test failed", self._run_info.text)
        elif any(summary.get(name, "0") != "0" for name in _FAILURE_COUNTERS):
            note_problem(tally, "<Counters> claims failures that no result shows")
        elif summary.get("passed", "").isdecimal() and int(summary["passed"][:15]) > passed + self._parents:
            note_problem(
                tally, f"<Counters> claims {summary['passed']} passed, but the report lists {passed}"
            )
        elif summary.get("passed") == "0" and passed:
            note_problem(tally, f"<Counters> claims that no test passed, but the report lists {passed}")


def _seconds(duration: str) -> str:
    """Turn a duration such as `00:01:02.5` into seconds. One that cannot be read is left out."""
    try:
        hours, minutes, rest = map(float, duration.split(":"))
    except ValueError:
        return ""
    return seconds(hours * 3600 + minutes * 60 + rest)
