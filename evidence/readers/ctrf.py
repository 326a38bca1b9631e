"""The Common Test Report Format, a JSON report that many runners have a plugin for."""

from collections import Counter
from typing import Any, BinaryIO

from evidence.model.scenario import ResultSpec
from evidence.model.tally import MAX_NAME, Status, Tally
from evidence.readers.cases import check_totals, count, note_problem, printable, qualified, seconds
from evidence.readers.json_stream import JsonStream, Shape, table

_START = r'\{\s*"(?:reportFormat|specVersion|reportId|generatedBy|results|\$schema)"\s*:'
_STATUSES: dict[str, Status] = {
    "passed": "passed",
    "failed": "failed",
    "skipped": "skipped",
    "pending": "skipped",
    "other": "skipped",
}


def read(stream: BinaryIO, tally: Tally, _spec: ResultSpec) -> None:
    """Count the tests of every CTRF report into `tally`. Raises BadReportError if there is none."""
    json = JsonStream(stream)
    results: Shape = {
        "summary": None,
        "tests": lambda: Counter(_count_test(table(test), tally) for test in json.values()),
    }
    for report in json.documents(_START, {"results": results}, "holds no CTRF report: there is no `results`"):
        listed = report["results"].get("tests", Counter())
        shown = {"tests": listed.total(), "passed": listed["passed"], "failed": listed["failed"]}
        check_totals(tally, table(report["results"].get("summary")), shown)


def _count_test(test: dict[str, Any], tally: Tally) -> str:
    status, name = _STATUSES.get(str(test.get("status")).lower()), str(test.get("name") or "")
    if status is None or not name:
        note_problem(tally, "a test has no name or no known status", str(test))
        return ""
    suite = test.get("suite") or []
    groups = [str(part) for part in (suite if isinstance(suite, list) else [suite])]
    count(
        tally,
        qualified(*(group for group in groups if group not in name), name),
        status,
        seconds(test.get("duration"), 1000),
        "\n".join(str(test[key]) for key in ("message", "trace") if test.get(key)),
        retried=bool(test.get("flaky") or test.get("retries")),
        file=printable(str(test.get("filePath") or test.get("file_path") or ""))[:MAX_NAME],
    )
    return status
