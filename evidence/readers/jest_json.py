"""The JSON report of Jest, which Vitest writes too."""

from collections import Counter
from typing import Any, BinaryIO

from evidence.model.scenario import ResultSpec
from evidence.model.tally import MAX_NAME, Status, Tally
from evidence.readers.cases import (
    check_totals,
    count,
    note_failure,
    note_not_loaded,
    note_problem,
    prefix_names,
    printable,
    qualified,
    seconds,
)
from evidence.readers.json_stream import JsonStream, Shape, array

_START = r'\{\s*(?:"success"\s*:\s*\w+\s*,\s*)?"(?:num[A-Z][a-zA-Z]{1,20}Test(?:Suite)?s|testResults)"\s*:'
_HEADER = ("success", "wasInterrupted", "numTotalTests", "numPassedTests")
_FAILURE_COUNTS = ("numFailedTests", "numFailedTestSuites", "numRuntimeErrorTestSuites")
_STATUSES: dict[str, Status] = {
    "passed": "passed",
    "failed": "failed",
    "pending": "skipped",
    "skipped": "skipped",
    "todo": "skipped",
    "disabled": "skipped",
}


def read(stream: BinaryIO, tally: Tally, spec: ResultSpec) -> None:
    """Count the tests of every Jest report into `tally`. Raises BadReportError if there is none."""
    json = JsonStream(stream)
    shape: Shape = dict.fromkeys((*_HEADER, *_FAILURE_COUNTS)) | {
        "testResults": lambda: sum((_read_file(json, tally) for _ in json.items()), Counter[Status]())
    }
    cure = "; Vitest 5 prints none, so add --outputFile={out}/tests.json and set `result.path` to it"
    for header in json.documents(_START, shape, "holds no Jest JSON report" + ("" if spec.path else cure)):
        _check_header(header, header.get("testResults", Counter()), tally)


def _check_header(header: dict[str, Any], found: Counter[Status], tally: Tally) -> None:
    if header.get("wasInterrupted"):
        note_problem(tally, "the run was interrupted")
    check_totals(tally, header, {"numTotalTests": found.total(), "numPassedTests": found["passed"]})
    if tally.failed or tally.failure:
        return
    for key in _FAILURE_COUNTS:
        if header.get(key):
            note_problem(tally, f"`{key}` is {header[key]}, but the report shows no failure")
    if header.get("success") is not True and found.total():
        note_problem(tally, "`success` is not true, but the report shows no failure")


def _read_file(json: JsonStream, tally: Tally) -> Counter[Status]:
    """Count one test file. Its name comes after its tests."""
    first = len(tally.cases)
    shape: Shape = dict.fromkeys(("name", "status", "message")) | {
        "assertionResults": lambda: Counter(_count_test(test, tally) for test in json.values())
    }
    facts = json.select(shape)
    found: Counter[Status] = facts.get("assertionResults", Counter())
    path, message = printable(str(facts.get("name", "")))[:MAX_NAME], str(facts.get("message", ""))
    prefix_names(tally, first, file := qualified(path), path)
    if facts.get("status") == "failed" and not found["failed"]:
        note_failure(tally, f"{file} failed outside its tests", message)
        if not found:
            note_not_loaded(tally, file, message.replace("● Test suite failed to run", ""), file=path)
    return found


def _count_test(test: Any, tally: Tally) -> Status:
    status = _STATUSES.get(str(test.get("status"))) if isinstance(test, dict) else None
    if status is None:
        note_problem(tally, "a test has no known status", str(test))
        return "skipped"
    if test["status"] == "pending" and "meta" in test:
        tally.doubt = "stopped_early"  # Jest's word for a skip is Vitest's for a test that it never reached.
    name = qualified(*_texts(test.get("ancestorTitles")), str(test.get("title", test.get("fullName", ""))))
    message = "\n".join(_texts(test.get("failureMessages")))
    # Jest counts the attempts. Vitest only keeps the messages of those that failed.
    retried = bool(message or test.get("retryReasons")) or test.get("invocations") not in (None, 0, 1)
    duration = seconds(test.get("duration"), 1000)
    count(tally, name, status, duration, message or test["status"], retried=retried)
    return status


def _texts(value: object) -> list[str]:
    return [str(item) for item in array(value)]
