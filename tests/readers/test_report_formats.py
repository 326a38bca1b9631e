"""CTRF, TRX and RSpec's JSON."""

import json

import pytest

from tests.readers.reading import names, outcome, read


def ctrf(*statuses, extra=None, **summary):
    tests = [
        {"name": f"t{n}", "status": each, "suite": ["s"], **(extra or {})} for n, each in enumerate(statuses)
    ]
    totals = {"tests": len(tests), "passed": statuses.count("passed"), "failed": statuses.count("failed")}
    return json.dumps({"results": {"tool": {"name": "x"}, "summary": totals | summary, "tests": tests}})


def trx(*results, outcome="Completed", counters=""):
    listed = "".join(
        each
        if "<" in each
        else f'<UnitTestResult testName="t{n}" testId="1" outcome="{each}" duration="00:01:02.5"/>'
        for n, each in enumerate(results)
    )
    return (
        f'<TestRun xmlns="urn:x"><Results>{listed}</Results><TestDefinitions><UnitTest id="1">'
        '<TestMethod className="Shop.Cart, Shop, Version=1.0"/></UnitTest></TestDefinitions>'
        f'<ResultSummary outcome="{outcome}"><Counters {counters}/></ResultSummary></TestRun>'
    )


def parent(outcome, *inner):
    rows = "".join(f'<UnitTestResult testName="row{n}" outcome="{each}"/>' for n, each in enumerate(inner))
    results = f"<InnerResults>{rows}</InnerResults>"
    return f'<UnitTestResult testName="p" outcome="{outcome}">{results}</UnitTestResult>'


def rspec(*statuses, **summary):
    examples = [{"id": "./a_spec.rb[1:1]", "full_description": "it", "status": each} for each in statuses]
    totals = {"example_count": len(examples), "failure_count": statuses.count("failed")}
    totals["pending_count"] = statuses.count("pending")
    return json.dumps({"version": "3.13.0", "seed": 1, "examples": examples, "summary": totals | summary})


@pytest.mark.parametrize(
    ("format", "report", "expected"),
    [
        ("ctrf", ctrf("passed", "skipped", "pending", "other"), ("PASS", 1, 0, 3)),
        ("ctrf", ctrf("passed", "failed"), ("FAIL", 1, 1, 0)),
        ("ctrf", ctrf("passed", failed=1), ("ERROR", 1, 0, 0)),
        ("ctrf", ctrf("passed", tests=2), ("ERROR", 1, 0, 0)),
        ("ctrf", ctrf("passed", "timedOut"), ("ERROR", 1, 0, 0)),
        ("ctrf", '{"reportFormat": "CTRF"}', ("ERROR", 0, 0, 0)),
        ("trx", trx("Passed", "NotExecuted", "Inconclusive", counters='passed="1"'), ("PASS", 1, 0, 2)),
        ("trx", trx("Passed", "Timeout", outcome="Failed"), ("FAIL", 1, 1, 0)),
        ("trx", trx("Passed", outcome="Failed"), ("ERROR", 1, 0, 0)),
        ("trx", trx("Passed", outcome="Aborted"), ("ERROR", 1, 0, 0)),
        ("trx", trx("Passed", "InProgress"), ("ERROR", 1, 0, 0)),
        ("trx", trx("Passed", counters='failed="1"'), ("ERROR", 1, 0, 0)),
        ("trx", trx("Passed", counters='passed="2"'), ("ERROR", 1, 0, 0)),
        ("trx", trx(parent("Passed", "Passed", "Passed"), counters='passed="3"'), ("PASS", 2, 0, 0)),
        ("trx", trx(parent("Failed", "Passed")), ("FAIL", 1, 0, 0)),
        ("rspec-json", rspec("passed", "pending"), ("PASS", 1, 0, 1)),
        ("rspec-json", rspec("passed", errors_outside_of_examples_count=1), ("FAIL", 1, 0, 0)),
        ("rspec-json", rspec("passed", ""), ("ERROR", 1, 0, 0)),
        ("rspec-json", rspec("passed", failure_count=1), ("ERROR", 1, 0, 0)),
    ],
)
def test_counts(format, report, expected):
    assert outcome(read(format, report)) == expected


def test_names_and_times():
    assert names(read("ctrf", ctrf("passed"))) == ["s::t0"]
    assert names(read("rspec-json", rspec("passed"))) == ["a_spec.rb::it"]
    assert read("trx", trx("Passed")).cases[0][:3] == ("Shop.Cart::t0", "passed", "62.5")


@pytest.mark.parametrize(("extra", "verdict"), [({"retries": 0}, ""), ({"retries": 2}, "flaky")])
def test_ctrf_marks_a_retried_test(extra, verdict):
    assert read("ctrf", ctrf("passed", extra=extra)).cases[0].verdict == verdict
