"""The runners whose printed output is read by a dialect's rules."""

# ruff: noqa: RUF001

import pytest

from tests.readers.reading import names, outcome, read

RAN = ("\n" + "-" * 70 + "\nRan {} tests in 0.001s\n\n{}\n").format


def unittest(*lines, ran, verdict="OK"):
    return "\n".join(lines) + "\n" + RAN(ran, verdict)


A, B = "test_a (m.C.test_a) ... ", "test_b (m.C.test_b) ... "
PYTEST = "=== test session starts ===\nt.py::test_a PASSED [ 50%]\n"
MINITEST = "Run options: -v\n\nA#test_a = 0.01 s = .\n"
MINITEST_END = "{} runs, 1 assertions, {} failures, 0 errors, {} skips\n".format
PARALLEL = (
    "A#test_a = outA#test_b = A#test_c = 0.01 s = S0.01 s = F\n0.01 s = .\n\n"
    "  1) Failure:\nA#test_a [a.rb:3]:\nboom\n\n  2) Skipped:\nA#test_b [a.rb:4]:\nlater\n\n"
) + MINITEST_END(3, 1, 1)
JEST = "Tests:       {}\nSnapshots:   0 total\nTime:        0.4 s\n".format
VITEST = " RUN  v3.0.0 /p\n Test Files  1 passed (1)\n      Tests  {}\n   Duration  1s\n".format
CTEST = "Test project /b\n1/2 Test #1: a .....   Passed    0.01 sec\n"
CTEST_END = "\n{}% tests passed, {} tests failed out of {}\n\nTotal Test time (real) = 0.1 sec\n".format
AUTOMAKE = "# TOTAL: {}\n# PASS:  {}\n# SKIP:  0\n# XFAIL: {}\n# FAIL:  0\n# XPASS: {}\n# ERROR: 0\n".format


@pytest.mark.parametrize(
    ("format", "log", "expected", "named"),
    [
        ("unittest", unittest("..s", ran=3, verdict="OK (skipped=1)"), ("PASS", 2, 0, 1), False),
        ("unittest", unittest("test_a (m.C) ... ok", ran=1) * 2, ("PASS", 2, 0, 0), True),
        ("unittest", unittest(A + "ok", B + "skipped 'x'", ran=2), ("PASS", 1, 0, 1), True),
        ("unittest", unittest("", ran=0, verdict="NO TESTS RAN"), ("ERROR", 0, 0, 0), False),
        ("unittest", unittest(A + "OK", "FAILED", "ERROR: x (y)", "ok", ran=1), ("PASS", 1, 0, 0), True),
        (
            "unittest",
            unittest(A + "ok", B + "expected failure", ran=2, verdict="OK (expected failures=1)"),
            ("PASS", 1, 0, 1),
            True,
        ),
        (
            "unittest",
            unittest(A + "unexpected success", ran=1, verdict="FAILED (unexpected successes=1)"),
            ("FAIL", 0, 1, 0),
            True,
        ),
        (
            "unittest",
            unittest(A + "ok", "setUpClass (m.D) ... skipped 'no db'", ran=1, verdict="OK (skipped=1)"),
            ("PASS", 1, 0, 1),
            True,
        ),
        (
            "unittest",
            unittest(A + "ok", "setUpModule (n) ... ERROR", ran=1, verdict="FAILED (errors=1)"),
            ("FAIL", 1, 1, 0),
            True,
        ),
        (
            "unittest",
            unittest(A + "ok", B, *[f"  {B}skipped 'odd'"] * 2, ran=2, verdict="OK (skipped=2)"),
            ("PASS", 1, 0, 1),
            True,
        ),
        (
            "unittest",
            unittest(*[f"{name} (unittest.loader.ModuleSkipped) ... skipped 'x'" for name in "st"], ran=2),
            ("ERROR", 0, 0, 2),
            True,
        ),
        # The second skip is that of a test whose name is not recognised, and no subtest's.
        (
            "unittest",
            unittest(A + "skipped 'x'", "check (m.C) ... skipped 'x'", ran=2, verdict="OK (skipped=2)"),
            ("ERROR", 0, 0, 2),
            True,
        ),
        ("unittest", unittest(A + "ok", "f (m)", "Doctest: m.f ... ok", ran=2), ("PASS", 2, 0, 0), True),
        # The first of two runs ended its process with status 0.
        ("unittest", unittest(A, "next command", B + "ok", ran=1), ("ERROR", 1, 0, 0), False),
        ("unittest", unittest(A + "ok", ran=1) + B + "FAIL\n", ("FAIL", 1, 1, 0), True),
        (
            "pytest",
            ".s\n1 passed, 1 xfailed, 2 deselected, 1 warning in 61.00s (0:01:01)",
            ("PASS", 1, 0, 1),
            False,
        ),
        ("pytest", PYTEST + "=== 1 passed, 2 skipped in 0.10s ===", ("PASS", 1, 0, 2), True),
        ("pytest", PYTEST + "=== 1 passed, 1 error in 0.10s ===", ("FAIL", 1, 1, 0), False),
        (
            "pytest",
            PYTEST + "!!! _pytest.outcomes.Exit: bye !!!\n=== 1 passed in 0.10s ===",
            ("ERROR", 1, 0, 0),
            True,
        ),
        ("pytest", PYTEST + PYTEST + "=== 1 passed in 0.10s ===", ("ERROR", 1, 0, 0), True),
        ("pytest", "=== no tests ran in 0.01s ===", ("ERROR", 0, 0, 0), False),
        ("mocha", "  ...\n\n  2 passing (3ms)\n  1 pending\n", ("PASS", 2, 0, 1), False),
        (
            "mocha",
            "  s\n    ✔ a (50ms)\n    1) b\n  1 passing (1s)\n  1 failing\n"
            "  1) s\n       b:\n      - actual\n",
            ("FAIL", 1, 1, 0),
            True,
        ),
        (
            "minitest",
            MINITEST + "1 runs, 1 assertions, 0 failures, 0 errors, 0 skips",
            ("PASS", 1, 0, 0),
            True,
        ),
        ("minitest", "4 tests, 9 assertions, 0 failures, 1 errors, 1 skips", ("FAIL", 2, 1, 1), False),
        (
            "minitest",
            MINITEST + "Interrupted. Exiting...\n1 runs, 1 assertions, 0 failures, 0 errors, 0 skips",
            ("ERROR", 1, 0, 0),
            True,
        ),
        (
            "test-unit",
            "27 tests, 399 assertions, 0 failures, 0 errors, 1 pendings, 2 omissions, 0 notifications",
            ("PASS", 24, 0, 3),
            False,
        ),
        (
            "ctest",
            CTEST + "2/2 Test #2: b .....***Not Run (Disabled)   0.00 sec" + CTEST_END(100, 0, 1),
            ("PASS", 1, 0, 1),
            True,
        ),
        (
            "ctest",
            CTEST + "2/2 Test #2: b .....***Not Run   0.00 sec" + CTEST_END(50, 1, 2),
            ("FAIL", 1, 1, 0),
            True,
        ),
        (
            "ctest",
            CTEST + "2/2 Test #2: b .....Subprocess aborted***Exception:   0.00 sec" + CTEST_END(50, 1, 2),
            ("FAIL", 1, 1, 0),
            True,
        ),
        ("jest", JEST("1 failed, 1 skipped, 1 todo, 2 passed, 5 total"), ("FAIL", 2, 1, 2), False),
        ("jest", JEST("2 passed, 2 total") * 2, ("PASS", 4, 0, 0), False),
        ("jest", "  ● Test suite failed to run\n" + JEST("2 passed, 2 total"), ("ERROR", 2, 0, 0), False),
        ("jest", JEST("1 passed, 1 total") + "  ✓ another program\n", ("PASS", 1, 0, 0), False),
        ("jest", JEST("1 passed, 1 total") + "PASS b.js\n  ✓ cut off\n", ("ERROR", 1, 0, 0), False),
        ("vitest", VITEST("1 passed (1)") + "   ✓ another program\n", ("PASS", 1, 0, 0), False),
        (
            "vitest",
            "  Duration  1s\n⎯ Unhandled Errors ⎯\n" + VITEST("2 passed (2)"),
            ("ERROR", 2, 0, 0),
            False,
        ),
        ("vitest", VITEST("1 failed | 2 passed | 1 skipped | 1 todo (5)"), ("FAIL", 2, 1, 2), False),
        ("vitest", VITEST("2 passed | 1 expected fail (3)") * 2, ("PASS", 4, 0, 2), False),
        ("vitest", "⎯⎯ Failed Suites 1 ⎯⎯\n" + VITEST("2 passed (2)"), ("ERROR", 2, 0, 0), False),
        ("vitest", VITEST("2 passed (3)"), ("ERROR", 2, 0, 0), False),
        ("vitest", VITEST("1 skipped (3)"), ("ERROR", 0, 0, 1), False),
        ("vitest", " RUN  v3.0.0\n" + VITEST("2 passed (2)"), ("ERROR", 2, 0, 0), False),
        ("ctest", "Test project /b\nNo tests were found!!!\n", ("ERROR", 0, 0, 0), False),
        (
            "meson",
            "1/2 p:s / a OK  0.01s\n2/2 b TIMEOUT 30.01s   killed\n"
            "Ok: 1\nFail: 0\nTimeout: 1\nFull log written to x",
            ("FAIL", 1, 1, 0),
            True,
        ),
        ("automake", ("PASS: a\nXFAIL: b\n" + AUTOMAKE(2, 1, 1, 0)) * 2, ("PASS", 2, 0, 2), True),
        (
            "automake",
            "XPASS: a\n   p 1: ./test-suite.log\n{0}XPASS: a\nTestsuite summary for p\n{0}".format(
                AUTOMAKE(1, 0, 0, 1)
            ),
            ("FAIL", 0, 1, 0),
            True,
        ),
        ("automake", "XPASS: a\n" + AUTOMAKE(1, 0, 0, 1), ("FAIL", 0, 1, 0), True),
        ("automake", "PASS: a\n" + AUTOMAKE(2, 1, 0, 0), ("ERROR", 1, 0, 0), True),
        ("automake", "PASS: a\nSKIP: b\n1 test passed\n(1 test was not run)\n", ("PASS", 1, 0, 1), True),
        ("automake", "PASS: a\nFAIL: b\n1 of 2 tests failed\n", ("FAIL", 1, 1, 0), True),
    ],
)
def test_counts(format, log, expected, named):
    tally = read(format, log.encode())
    assert (outcome(tally), bool(tally.cases)) == (expected, named)


def test_unittest_names_a_test_alike_on_every_python_and_keeps_its_traceback():
    recap = "=" * 70 + "\nFAIL: test_b (m.C.test_b)\n" + "-" * 70 + "\nAssertionError: not ok"
    log = unittest("test_a (m.C) ... ok", B + "FAIL", recap, ran=2, verdict="FAILED (failures=1)")
    tally = read("unittest", log)
    assert names(tally) == ["m.C::test_a", "m.C::test_b"]
    assert tally.cases[1].message == "AssertionError: not ok"


def test_nested_headings_name_a_test():
    log = "log:\n  outer\n    inner\n      ✔ a\n    ✔ b\n  other\n    - c\n  2 passing (1ms)\n  1 pending"
    assert names(read("mocha", log)) == ["outer::inner::a", "outer::b", "other::c"]


def test_another_runners_output_names_the_summary_that_is_missing():
    assert "Ran 3 tests" in read("unittest", "3 passed in 0.12s").problem


VITEST_RECAP = " FAIL  a.js > s > bad\nError: why\n⎯⎯⎯⎯⎯[1/1]⎯\n Test Files  1 failed (1)\n"
VITEST_END = VITEST_RECAP + "      Tests  1 failed | 1 passed | 1 skipped (3)\n   Duration  1s\n"


@pytest.mark.parametrize(
    ("format", "log"),
    [
        (
            "jest",
            "FAIL ./a.js (5.1 s)\n  ✓ top (2 ms)\n  s\n    ✕ bad\n    ○ skipped later\n\n  ● s › bad\n"
            "    Error: why\nTest Suites: 1 failed\n" + JEST("1 failed, 1 skipped, 1 passed, 3 total"),
        ),
        ("vitest", " ✓ a.js > top 1ms\n × a.js > s > bad 2ms\n   → why\n ↓ a.js > s > later\n" + VITEST_END),
        (
            "vitest",
            " ❯ a.js (3 tests | 1 failed) 9ms\n   ✓ top  400ms\n   ❯ s (2)\n     × bad 2ms\n     ↓ later\n"
            + VITEST_END,
        ),
    ],
)
def test_jest_and_vitest_name_their_tests_as_their_json_does(format, log):
    assert [(case.name, case.status, case.message) for case in read(format, log.encode()).cases] == [
        ("a.js::top", "passed", ""),
        ("a.js::s::bad", "failed", "Error: why"),
        ("a.js::s::later", "skipped", ""),
    ]


@pytest.mark.parametrize(
    ("format", "log", "name"),
    [
        (
            "unittest",
            unittest("F", "FAIL: test_b (m.C)", ran=1, verdict="FAILED (failures=1)"),
            "m.C::test_b",
        ),
        ("pytest", "F\nFAILED t.py::test_b[a - b] - x[0]\n1 failed in 0.1s", "t.py::test_b[a - b]"),
        ("jest", "FAIL a.js\n  ● Console\n  ● s › bad\n" + JEST("1 failed, 1 total"), "a.js::s::bad"),
        ("vitest", VITEST_END, "a.js::s::bad"),
    ],
)
def test_a_run_that_lists_no_tests_still_says_which_failed(format, log, name):
    tally = read(format, log.encode())
    assert (tally.failed, tally.failure) == (1, f"{name} failed")


def test_a_tracebacks_message_starts_with_its_last_exception():
    raised = 'Traceback (most recent call last):\n  File "m.py", line 1\n    f()\n{}\n'.format
    traceback = raised("KeyError: 1") + "\nDuring handling:\n\n" + raised("ValueError: no entry\nmore")
    log = unittest(B + "ERROR", "ERROR: test_b (m.C)", traceback, ran=1, verdict="FAILED (errors=1)")
    assert read("unittest", log).cases[0].message == "ValueError: no entry\n" + traceback.strip()


@pytest.mark.parametrize(
    ("format", "log", "expected"),
    [
        (
            "unittest",
            unittest(
                f"  Applying sessions.0001_initial...{A}ok",
                f"the latest{B}skipped 'x'",
                ran=2,
                verdict="OK (skipped=1)",
            ),
            {"m.C::test_a": "passed", "m.C::test_b": "skipped"},
        ),
        (
            "unittest",
            unittest("Applying...test_a (m.C)", "A docstring. ... running test_a (m.C)", "ok", ran=1),
            {"m.C::test_a": "passed"},
        ),
        (
            "pytest",
            PYTEST + "t.py::test_b[a b] hello\nan ERROR\nPASSED\nt.py::test_c helloSKIPPED (why)\n"
            "t.py::test_d helloFAILED\nFAILED t.py::test_d - boom\n"
            "=== 1 failed, 2 passed, 1 skipped in 0.1s ===\n",
            {
                "t.py::test_a": "passed",
                "t.py::test_b[a b]": "passed",
                "t.py::test_c": "skipped",
                "t.py::test_d": "failed",
            },
        ),
        (
            "unittest",
            unittest(A + "retry ... FAIL", "ok", "test_b (1, 2) (m.C.test_b (1, 2)) ... ok", ran=2),
            {"m.C::test_a": "passed", "m.C::test_b (1, 2)": "passed"},
        ),
        (
            "minitest",
            "A#test_0001_x = y = 0.01 s = .\n" + MINITEST_END(1, 0, 0),
            {"A::test_0001_x = y": "passed"},
        ),
        ("minitest", PARALLEL, {"A::test_a": "failed", "A::test_b": "skipped", "A::test_c": "passed"}),
    ],
)
def test_output_that_runs_into_a_tests_line_does_not_lose_its_name(format, log, expected):
    assert {case.name: case.status for case in read(format, log).cases} == expected


def test_names_are_dropped_where_the_recap_blames_a_test_that_no_line_names():
    tally = read("minitest", PARALLEL.replace("A#test_a = ", "OutputA#test_a = "))
    assert (outcome(tally), names(tally)) == (("FAIL", 1, 1, 1), [])


def test_the_line_that_xdist_prints_as_a_test_starts_is_the_same_test():
    log = "".join(f"{name} \n[gw0] [ 50%] PASSED {name} \n" for name in ("t.py::a", "t.py::b[[1] [2]]"))
    tally = read("pytest", log + "=== 2 passed in 0.1s ===\n")
    assert (outcome(tally), names(tally)) == (("PASS", 2, 0, 0), ["t.py::a", "t.py::b[[1] [2]]"])
