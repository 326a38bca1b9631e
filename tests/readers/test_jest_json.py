import json

import pytest

from tests.readers.reading import outcome, read


def report(*statuses, file_status="passed", **header):
    tests = [
        {"ancestorTitles": ["cart"], "title": f"t{number}", "status": status, "failureMessages": []}
        for number, status in enumerate(statuses)
    ]
    file = {"assertionResults": tests, "name": "$WORKDIR/snapshot/a.test.js", "status": file_status}
    totals = {"numTotalTests": len(tests), "numPassedTests": statuses.count("passed"), "success": True}
    return json.dumps(totals | header | {"testResults": [file]})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (report("passed", "pending", "todo", "skipped"), ("PASS", 1, 0, 3)),
        (report("passed", "failed"), ("FAIL", 1, 1, 0)),
        (report("passed", file_status="failed"), ("FAIL", 1, 0, 0)),
        (report("passed", "odd"), ("ERROR", 1, 0, 0)),
        (report("passed", success=False), ("ERROR", 1, 0, 0)),
        (report("passed", wasInterrupted=True), ("ERROR", 1, 0, 0)),
        (report("passed", numTotalTests=2), ("ERROR", 1, 0, 0)),
        (report("passed", numFailedTests=1), ("ERROR", 1, 0, 0)),
        (report("passed", numRuntimeErrorTestSuites=1), ("ERROR", 1, 0, 0)),
        (report("failed", "passed")[:-110], ("FAIL", 0, 1, 0)),
        ('{"success":true} {oops\n' + report("passed") + "\n> b\n" + report("failed"), ("FAIL", 1, 1, 0)),
    ],
)
def test_counts(text, expected):
    assert outcome(read("jest-json", text)) == expected


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        ('"success":false', "repeats the JSON key"),
        ('"a":[{"b":1,"b":2}]', "repeats the JSON key"),
        ('"a":' + "[" * 100_000, "nested"),
        ('"a":' + "9" * 10_000, "digits"),
        ('"a":oops', "not the expected JSON"),
    ],
    ids=["key", "inner key", "nesting", "integer", "syntax"],
)
def test_bad_json_names_the_cause(member, cause):
    assert cause in read("jest-json", report("passed")[:-1] + f",{member}}}").problem


def test_names_hold_the_file_and_can_be_written_as_utf8():
    (case,) = read("jest-json", report("passed").replace("t0", "\\ud800")).cases
    assert case.name == "a.test.js::cart::?"
