"""The report of `rspec --format json`."""

import re
from collections import Counter
from typing import Any, BinaryIO

from evidence.model.scenario import ResultSpec
from evidence.model.tally import Status, Tally
from evidence.readers.cases import (
    check_totals,
    count,
    note_failure,
    note_not_loaded,
    note_problem,
    qualified,
    seconds,
)
from evidence.readers.json_stream import JsonStream, Shape, array, table

_START = r'\{\s*"version"\s*:\s*"[^"]{1,30}"\s*,\s*"(?:messages|seed|examples)"\s*:'
_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed", "pending": "skipped"}


def read(stream: BinaryIO, tally: Tally, _spec: ResultSpec) -> None:
    """Count the examples of every report into `tally`. Raises BadReportError if there is none."""
    json = JsonStream(stream)
    shape: Shape = dict.fromkeys(("version", "summary", "messages")) | {
        "examples": lambda: Counter(_count_example(table(each), tally) for each in json.values())
    }
    for report in json.documents(_START, shape, "holds no report of `rspec --format json`"):
        _check_report(report, tally)


def _check_report(header: dict[str, Any], tally: Tally) -> None:
    listed = header.get("examples", Counter())
    summary = table(header.get("summary"))
    if summary.get("errors_outside_of_examples_count"):
        note_failure(tally, "RSpec failed outside its examples", str(header.get("messages", "")))
        for message in map(str, array(header.get("messages"))):
            if found := re.search(
                r"An error occurred while loading (\S+)\.\s|While loading (\S+) a ", message
            ):
                note_not_loaded(
                    tally, "", message.replace("Error:\n  ", "Error: "), file=found[1] or found[2]
                )
    shown = {
        "example_count": listed.total(),
        "failure_count": listed["failed"],
        "pending_count": listed["skipped"],
    }
    check_totals(tally, summary, shown)


def _count_example(example: dict[str, Any], tally: Tally) -> str:
    file = str(example.get("id") or example.get("file_path", "")).partition("[")[0].removeprefix("./")
    name = qualified(file, str(example.get("full_description", "")))
    status = _STATUSES.get(str(example.get("status")))
    if status is None:
        note_problem(tally, f"{name} never ended, as happens when an example calls `exit`")
        return ""
    exception = table(example.get("exception"))
    own_frames = [str(frame) for frame in array(exception.get("backtrace")) if file in str(frame)]
    message = "\n".join([str(exception.get("message") or example.get("pending_message") or ""), *own_frames])
    count(tally, name, status, seconds(example.get("run_time")), message)
    return status
