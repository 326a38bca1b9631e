"""A failure's message starts with its cause, whatever the test printed before it."""

import json

import pytest

from tests.readers.reading import read


def go(output):
    events = [{"Action": "run"}, {"Action": "output", "Output": output}, {"Action": "fail"}]
    return "go-json", "".join(json.dumps({"Package": "p", "Test": "TestA"} | each) + "\n" for each in events)


def cargo(output):
    summary = "test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured"
    return "cargo", f"running 1 test\ntest a ... FAILED\nfailures:\n---- a stdout ----\n{output}\n{summary}\n"


def junit(output):
    return "junit", f"<testsuite><testcase name='a'><failure>{output}</failure></testcase></testsuite>"


def ctest(output):
    summary = "0% tests passed, 1 tests failed out of 1\nTotal Test time (real) = 0.01 sec"
    return "ctest", f"1/1 Test #1: a ....***Failed 0.01 sec\nnoise\n{output}\n{summary}\n"


TRACEBACK = "Traceback (most recent call last):\n  File 'a.py', line 1\n    f()\n"


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        (go("    a_test.go:3: starting\nnoise\n    a_test.go:4: got 1\n"), "a_test.go:4: got 1"),
        (go("    a_test.go:4: diff:\n        -1\n        +2\n"), "a_test.go:4: diff: -1 +2"),
        (go("    a_test.go:3: starting\npanic: nil map\n\ngoroutine 1\n"), "panic: nil map"),
        (go("got:\na\nwant:\nb\n"), "got: a want: b"),
        (
            go(
                "    a_test.go:5: \n        \tError Trace:\ta_test.go:5\n"
                "        \tError:      \tNot equal: \n"
                "        \t            \texpected: 1\n        \tTest:       \tTestA\n"
            ),
            "Not equal: expected: 1",
        ),
        (cargo('noise\nError: "no db"'), 'Error: "no db"'),
        (cargo("noise\nnote: test did not panic as expected"), "test did not panic as expected"),
        (
            cargo("Error: noise\nthread 'a' panicked at a.rs:1:1:\nunequal\n  left: 1\n right: 2"),
            "unequal left: 1 right: 2",
        ),
        (junit(f"{TRACEBACK}KeyError: 1\n\nDuring...\n\n{TRACEBACK}ValueError: 2\nmore"), "ValueError: 2"),
        (junit("--- expected\n+++ actual\n@@ -1 +1 @@\n a\n-b\n+c\n a"), "-b +c"),
        (junit("expected: 2\n     got: 1\n\n(compared using ==)"), "expected: 2 got: 1"),
        (
            ctest("a.cc:5: Failure\nValue of: x\n  Actual: false\n[  FAILED  ] A.b"),
            "a.cc:5: Failure Value of: x Actual: false",
        ),
        (ctest("a: a.c:3: main: Assertion `0' failed."), "a: a.c:3: main: Assertion `0' failed."),
        (("tap", "not ok 1 a\n  ---\n  error: \"no 'x'\"\n  ...\n1..1\n"), "no 'x'"),
    ],
)
def test_the_cause_is_the_first_line_and_not_the_second_too(report, cause):
    first, second, *_ = read(*report).cases[0].message.splitlines()
    assert first == cause != second
