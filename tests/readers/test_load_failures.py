"""A file or package that does not build or load is told from a test that fails, and its cause comes first."""

import json

import pytest

from evidence.bundle.check import inspect_bundle
from evidence.bundle.files import Folder
from evidence.model.rows import CaseRow, LoadFailureRow
from evidence.model.tally import MAX_NAME
from evidence.readers.load_failures import find_load_failures
from tests.readers.reading import read, stream
from tests.support import ROOT


def junit(case):
    return f'<testsuite name="pytest" tests="1">{case}</testsuite>'


def go(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


COLLECTION = junit(
    '<testcase classname="" name="tests.test_b"><error message="collection failure">Traceback:\n'
    "    import nope\nE   ModuleNotFoundError: nope</error></testcase>"
)
JEST_FILE = {
    "name": "b.test.js",
    "status": "failed",
    "message": "● Test suite failed to run\n\n  Cannot find nope",
}
GO_BUILD = go(
    {
        "ImportPath": "app/lib",
        "Action": "build-output",
        "Output": "# app/lib\nlib/a.go:3:1: undefined: nope\n",
    },
    {"ImportPath": "app/lib", "Action": "build-fail"},
    {"Action": "fail", "Package": "app/b", "FailedBuild": "app/lib"},
)
OLD_GO_BUILD = "# app/b [app/b.test]\nb/b_test.go:3:1: undefined: nope\nFAIL\tapp/b [build failed]\n"
CARGO = "error[E0425]: no `nope`\n --> tests/b.rs:1:1\nerror: could not compile `app`\n"
NODE = "1..1\n# loader.js:1\n# Error: nope\nnot ok 1 - b.js\n  ---\n  exitCode: 1\n  ...\n"


@pytest.mark.parametrize(
    ("format", "output", "name", "cause"),
    [
        ("junit", COLLECTION, "tests.test_b", "ModuleNotFoundError: nope"),
        (
            "jest-json",
            json.dumps({"numTotalTests": 0, "testResults": [JEST_FILE]}),
            "b.test.js",
            "Cannot find nope",
        ),
        ("go-json", GO_BUILD, "app/b", "lib/a.go:3:1: undefined: nope"),
        ("go-json", OLD_GO_BUILD, "app/b", "b/b_test.go:3:1: undefined: nope"),
        ("cargo", CARGO, "", "error[E0425]: no `nope`"),
        ("tap", NODE, "b.js", "Error: nope"),
        (
            "junit",
            "ImportError while loading conftest 'conftest.py'.\nE   KeyError: 'nope'\n",
            "",
            "KeyError: 'nope'",
        ),
        ("minitest", "a.rb:1:in `require': nope (LoadError)\n", "", "a.rb:1:in `require': nope (LoadError)"),
        (
            "unittest",
            "ERROR: test_b (unittest.loader._FailedTest.test_b)\n---\nTraceback (most recent call last):\n"
            "  File 'b.py', line 1\nconf.ImproperlyConfigured: nope\n"
            "\n---\nRan 1 test in 0.1s\nFAILED (errors=1)",
            "test_b",
            "conf.ImproperlyConfigured: nope",
        ),
        ("junit", "[ERROR] /a/B.java:[2,1] no nope\n[INFO] 1 error\n", "", "[ERROR] /a/B.java:[2,1] no nope"),
    ],
)
def test_a_load_failure_has_its_name_and_its_cause(format, output, name, cause):
    tally = read(format, output)
    find_load_failures(stream(output), tally, format)
    assert [(each.name, each.message.splitlines()[0]) for each in tally.load_failures] == [(name, cause)]
    assert all(case.verdict == "not_loaded" for case in tally.cases)


def test_a_file_of_node_tap_whose_test_failed_did_load():
    tally = read("tap", "1..1\n    not ok 1 - a\n    1..1\nnot ok 1 - b.js\n  ---\n  exitCode: 1\n  ...\n")
    assert (tally.failed, tally.load_failures) == (1, [])


@pytest.mark.parametrize(
    ("name", "expected"),
    [("tests.test_b::a", True), ("tests.test_b.Class::a", True), ("tests.test_bb::a", False)],
)
def test_a_load_failure_covers_its_own_tests(name, expected):
    failure = LoadFailureRow(step="run", name="tests.test_b", file="", message="")
    assert failure.covers(CaseRow("run", name, "passed", "", "", "")) is expected


def test_a_message_holds_none_of_pytests_escaped_colour_codes():
    report = junit('<testcase name="a"><failure message="#x1B[91m- b#x1B[39;49;00m"/></testcase>')
    assert read("junit", report).cases[0].message == "- b"


def test_a_tests_own_name_outlasts_a_long_suites():
    [case] = read("junit", junit(f'<testcase classname="{"suite " * 400}" name="test_tax"/>')).cases
    assert len(case.name) <= MAX_NAME and case.name.endswith("::test_tax")


def test_the_stored_sample_keeps_its_facts():
    bundle = inspect_bundle(Folder(ROOT / "tests/samples/v3/not-loaded"))
    run = bundle.require_valid()
    assert ([each.file for each in run.load_failures], run.steps[0].whole) == (
        ["test_app.py"],
        "later_command",
    )
    assert [case.failed_at for case in bundle.tests()] == ["", "", "test_shop.py:2"]
