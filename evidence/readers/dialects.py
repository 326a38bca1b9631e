"""What each test runner prints, as data for `console.py`.

A dialect is a list of rules: what a line means, and the pattern that finds it. Every rule that matches a
line applies, in order. Patterns must suit both `re` and RE2. A rule's kind is one of:

- `start`: a run begins.
- `heading`: a suite's `name`, which covers the tests with a deeper `indent`.
- `test`: a test, by `name` and perhaps `group`. Lines with the same `key` are about one test.
- `outcome`: how the latest test ended.
- `recap`: the same for the test that it names, if it names one. The lines after it are the message.
- `summary`: the summary's first line.
- `end`: the line that makes the summary complete.
- `count`: any other line that adds to the summary.
- `stop`: the run was stopped early.
- `mute`, `unmute`: the lines between them repeat others, and are passed over.

The group `outcome` holds one of the dialect's words. `seconds` and `reason` are kept with the test. The
groups `total`, `passed`, `failed` and `skipped` add to the summary, and an empty one adds 1. An ending such
as `_2` lets a pattern have several of one kind.
"""

from typing import Literal, NamedTuple

Kind = Literal[
    "start", "heading", "test", "outcome", "recap", "summary", "end", "count", "stop", "mute", "unmute"
]


class Dialect(NamedTuple):
    """The lines that one runner prints, and what its words for a test's status mean."""

    summary: str
    """An example, for the message that says it is missing."""
    rules: list[tuple[Kind, str]]
    passed: tuple[str, ...]
    skipped: tuple[str, ...]
    """Any word that is not listed here, or as passed or retried, is a failure."""
    retried: tuple[str, ...] = ()
    retries_failures: bool = False
    """A test that failed may be listed again, and its last outcome holds."""


def _count(name: str) -> str:
    return rf"(?P<{name}>\d{{1,15}})"


_TOTAL, _PASSED, _FAILED, _SKIPPED = map(_count, ("total", "passed", "failed", "skipped"))
_PASSED_2, _FAILED_2, _FAILED_3, _SKIPPED_2 = map(_count, ("passed_2", "failed_2", "failed_3", "skipped_2"))
_SECONDS = r"(?P<seconds>\d+\.\d+)"

_FIXTURE = r"(?:setUp|tearDown)(?:Class|Module)"
UNITTEST = Dialect(
    "Ran 3 tests",
    [
        ("test", rf"^(?P<name>test\S*|runTest|{_FIXTURE}) \((?P<group>[^\s(]+)\)(?: \.\.\. |$)"),
        ("test", r"^(?P<name>[^t\s]\S*) \((?P<group>unittest\.loader\.\S+)\) \.\.\. "),
        ("test", r"^Doctest: (?P<name>\S+) \.\.\. "),
        # A class that is skipped or fails as a whole is not among the tests that "ran".
        ("count", rf"^{_FIXTURE} \(\S+\) \.\.\. (?P<total>)"),
        ("outcome", r"(?P<outcome>ok|expected failure|unexpected success)$"),
        ("outcome", r"(?P<outcome>skipped) ['\"](?P<reason>.*)['\"]$"),
        ("outcome", r" \.\.\. (?P<outcome>FAIL|ERROR)$"),
        ("recap", r"^(?P<outcome>FAIL|ERROR): (?P<name>\S+) \((?P<group>[^\s(]+)\)"),
        ("summary", rf"^Ran {_TOTAL} tests? in \d+\.\d+s$"),
        (
            "end",
            rf"^(?:OK|FAILED|NO TESTS RAN)(?: \((?:(?:failures={_FAILED}|errors={_FAILED_2}"
            rf"|skipped={_SKIPPED}|expected failures={_SKIPPED_2}|unexpected successes={_FAILED_3})"
            r"(?:, )?)+\))?$",
        ),
    ],
    passed=("ok",),
    skipped=("skipped", "expected failure"),
)

_PYTEST_WORD = r"(?P<outcome>PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN)"
_PYTEST_END = r" in \d+\.\d+(?:s| seconds)(?: \([^)]+\))?(?: =+)?$"
PYTEST = Dialect(
    "3 passed in 0.12s",
    [
        ("start", r"^=+ test session starts =+$"),
        (
            "test",
            rf"^(?P<key>(?P<name>[^\s:]+::.+?))(?: <- \S+)? {_PYTEST_WORD}"
            r"(?: \((?P<reason>.*)\))?(?: +\[.{3,20}\])?$",
        ),
        ("test", rf"^\[gw\d+\] (?:\[.{{3,20}}?\] )?{_PYTEST_WORD} (?P<key>(?P<name>[^\s:]+::.+))$"),
        ("recap", r"^(?P<outcome>FAILED|ERROR) (?P<name>[^\s:]+::.+?)(?: - (?P<reason>.*))?$"),
        ("stop", r"^!+ (?:KeyboardInterrupt|Interrupted: |_pytest\.outcomes\.Exit).*"),
        (
            "summary",
            rf"^(?:=+ )?(?:no tests ran|(?:(?:{_PASSED} passed|{_PASSED_2} xpassed|{_FAILED} failed"
            rf"|{_FAILED_2} errors?|{_SKIPPED} skipped|{_SKIPPED_2} xfailed"
            rf"|\d+ (?:deselected|warnings?|rerun|retried|subtests [a-z]+))(?:, )?)+"
            rf"(?:, \d+ [a-z ]+)*){_PYTEST_END}",
        ),
        ("end", _PYTEST_END),
    ],
    passed=("PASSED", "XPASS"),
    skipped=("SKIPPED", "XFAIL"),
    retried=("RERUN",),
)

MOCHA = Dialect(
    "3 passing (12ms)",
    [
        ("heading", r"^(?P<indent>(?:  )+)(?P<name>[^\s✔✓√\d-].*)"),
        ("test", r"^(?P<indent>(?:  )+)(?P<outcome>✔|✓|√) (?P<name>.*?)(?: \(\d+ms\))?$"),
        # The recap of failures is numbered too, and indented by only two.
        ("test", r"^(?P<indent>  (?:  )+)\d+(?P<outcome>\)) (?P<name>.*)"),
        ("test", r"^(?P<indent>(?:  )+)(?P<outcome>-) (?P<name>.*)"),
        ("summary", rf"^  {_PASSED} passing \(\d+[a-z]+\)$"),
        ("end", r"^  \d+ passing \(.*\)$"),
        ("count", rf"^  (?:{_SKIPPED} pending|{_FAILED} failing)$"),
    ],
    passed=("✔", "✓", "√"),
    skipped=("-",),
)

# Jest and Vitest name their tests only with an option, and where that can be given, `jest-json` serves.
JEST = Dialect(
    "Tests: 3 passed, 3 total",
    [
        ("stop", r"^ +● Test suite failed to run$"),
        (
            "summary",
            rf"^Tests: +(?:(?:{_FAILED} failed|{_SKIPPED} skipped|{_SKIPPED_2} todo|{_PASSED} passed), )*"
            rf"{_TOTAL} total$",
        ),
        ("end", r"^Time:"),
    ],
    passed=(),
    skipped=(),
)

VITEST = Dialect(
    "Tests  3 passed (3)",
    [
        ("start", r"^ RUN +v\d"),
        ("stop", r"^⎯+ (?:Failed Suites \d+|Unhandled Errors) ⎯+$"),
        (
            "summary",
            rf"^ +Tests  (?:no tests|(?:(?:{_FAILED} failed|{_PASSED} passed|{_SKIPPED} skipped"
            rf"|{_SKIPPED_2} todo|{_count('skipped_3')} expected fail)(?: \| )?)* \(\d+\))$",
        ),
        # The total also holds tests that never ended, so it must not stand in for a missing `passed`.
        ("count", rf"^ +Tests  .*\d passed.* \({_TOTAL}\)$"),
        ("end", r"^ +Duration"),
    ],
    passed=(),
    skipped=(),
)

MINITEST = Dialect(
    "3 runs, 5 assertions, 0 failures, 0 errors, 0 skips",
    [
        ("start", r"^Run options: "),
        ("test", r"^(?P<group>\S.*?)#(?P<name>test_.*?)(?: \d+\.\d+)? = "),
        ("outcome", rf"{_SECONDS} (?:s )?= (?P<outcome>[.FES])$"),
        ("recap", r"^(?P<group>\S.*?)#(?P<name>test_.*?)(?: \[.*:\d+\])?:$"),
        ("stop", r"^Interrupted\. Exiting"),
        (
            "summary",
            rf"^{_TOTAL} (?:runs|tests), \d+ assertions, {_FAILED} failures, "
            rf"{_FAILED_2} errors, {_SKIPPED} skips",
        ),
        ("end", r" errors, \d+ skips"),
    ],
    passed=(".",),
    skipped=("S",),
)

TEST_UNIT = Dialect(
    "3 tests, 5 assertions, 0 failures, 0 errors, 0 pendings, 0 omissions",
    [
        ("start", r"^Loaded suite "),
        ("heading", r"^(?P<indent>(?:  )*)(?P<name>\S.*): $"),
        ("test", r"^(?P<indent>(?:  )+)(?P<name>test.*?):(?:\t|[.FEOPN](?:: \(|$))"),
        ("outcome", rf"(?P<outcome>\.): \({_SECONDS}\)$"),
        ("recap", r"^(?P<outcome>Failure|Error|Omission|Pending):(?: .*\(.*\).*)?$"),
        (
            "summary",
            rf"^{_TOTAL} tests, \d+ assertions, {_FAILED} failures, {_FAILED_2} errors, "
            rf"{_SKIPPED} pendings, {_SKIPPED_2} omissions",
        ),
        ("end", r" pendings, \d+ omissions"),
    ],
    passed=(".",),
    skipped=("Omission", "Pending"),
)

_CTEST_LINE = r"^ *(?:\d+/\d+)? +Test +#"
CTEST = Dialect(
    "100% tests passed, 0 tests failed out of 3",
    [
        ("start", r"^Test project "),
        (
            "test",
            rf"{_CTEST_LINE}(?P<key>\d+): (?P<name>.+?) \.+(?:   |[A-Za-z ]*\*\*\*)"
            rf"(?P<outcome>Not Run \(Disabled\)|\w+).*? {_SECONDS} sec$",
        ),
        # The total holds the skipped tests, and not the disabled ones.
        ("count", rf"{_CTEST_LINE}.*\*\*\*(?P<skipped>)(?:Skipped|(?P<total>)Not Run \(Disabled\)) "),
        ("summary", rf"^\d+% tests passed(?:, {_FAILED} tests? failed)? out of {_TOTAL}$"),
        ("end", r"^Total Test time \(real\)"),
    ],
    passed=("Passed",),
    skipped=("Skipped", "Not Run (Disabled)"),
    retries_failures=True,
)

MESON = Dialect(
    "Ok: 3",
    [
        (
            "test",
            r"^ *(?P<key>\d+)/\d+ (?P<name>.*?\S) +(?P<outcome>OK|SKIP|IGNORED|FAIL|ERROR|TIMEOUT|INTERRUPT"
            rf"|EXPECTEDFAIL|UNEXPECTEDPASS) +{_SECONDS} ?s(?: +(?P<reason>.*))?$",
        ),
        ("summary", rf"^Ok: +{_PASSED} *$"),
        (
            "count",
            rf"^(?:(?:Fail|Unexpected Pass|Timeout): +{_FAILED}"
            rf"|(?:Expected Fail|Skipped|Ignored): +{_SKIPPED}) *$",
        ),
        ("end", r"^Full log written to "),
    ],
    passed=("OK",),
    skipped=("SKIP", "IGNORED", "EXPECTEDFAIL"),
)

AUTOMAKE = Dialect(
    "# TOTAL: 3",
    [
        ("test", r"^(?P<outcome>X?PASS|X?FAIL|SKIP|ERROR): (?P<name>.+?)(?: # (?P<reason>.*))?$"),
        ("summary", rf"^# TOTAL: +{_TOTAL}$"),
        ("count", rf"^# (?:PASS: +{_PASSED}|(?:SKIP|XFAIL): +{_SKIPPED}|(?:FAIL|XPASS|ERROR): +{_FAILED})$"),
        ("end", r"^# ERROR: +\d+$"),
        # After a failure, VERBOSE=1 prints test-suite.log, which has a summary too.
        ("mute", r"^   \S.*: \S*test-suite\.log$"),
        ("unmute", r"^Testsuite summary for "),
        # With the option serial-tests.
        (
            "summary",
            rf"^(?:All |{_FAILED} of )?{_TOTAL} tests? (?:passed|failed|(?:behaved|did not behave)"
            rf" as expected(?: \((?:{_SKIPPED} expected|\d+ unexpected) [a-z]+\))?)$",
        ),
        ("count", rf"^\((?P<total>{_SKIPPED}) tests? (?:was|were) not run\)$"),
        ("end", r"^(?:All |\d+ of )?\d+ tests? (?:passed|failed|behaved|did not behave)"),
    ],
    passed=("PASS",),
    skipped=("SKIP", "XFAIL"),
)

DIALECTS = {
    "unittest": UNITTEST,
    "pytest": PYTEST,
    "mocha": MOCHA,
    "jest": JEST,
    "vitest": VITEST,
    "minitest": MINITEST,
    "test-unit": TEST_UNIT,
    "ctest": CTEST,
    "meson": MESON,
    "automake": AUTOMAKE,
}
