"""What each test runner prints, in the rules that `dialect.py` explains."""

# ruff: noqa: RUF001

from evidence.readers.dialect import Dialect


def _count(name: str) -> str:
    return rf"(?P<{name}>\d{{1,15}})"


_TOTAL, _PASSED, _FAILED, _SKIPPED = map(_count, ("total", "passed", "failed", "skipped"))
_PASSED_2, _FAILED_2, _FAILED_3, _SKIPPED_2 = map(_count, ("passed_2", "failed_2", "failed_3", "skipped_2"))
_SECONDS = r"(?P<seconds>\d+\.\d+)"

_FIXTURE = r"(?:setUp|tearDown)(?:Class|Module)"
_RECAP = r"^(?P<outcome>FAIL|ERROR|UNEXPECTED SUCCESS): "
# A test that code generates may have spaces and brackets in its name.
_GENERATED = r"(?P<name>test\S* .*?) \((?P<group>[\w.]+\.test(?:[^()]|\([^()]*\))*)\)"
UNITTEST = Dialect(
    "Ran 3 tests",
    [
        ("recap", rf"{_RECAP}(?P<name>\S+) \((?P<group>[^\s(]+)\)"),
        ("recap", _RECAP + _GENERATED),
        ("test", rf"^(?P<name>test\S*|runTest|{_FIXTURE}) \((?P<group>[^\s(]+)\)(?: \.\.\. |$)"),
        ("test", rf"^{_GENERATED}(?: \.\.\. |$)"),
        ("test", r"^(?P<after_output>\s*\S.*?)(?P<name>test\w*) \((?P<group>[\w.]+)\)(?: \.\.\. |$)"),
        ("test", r"^(?P<name>\S+) \((?P<group>unittest\.loader\.\S+)\) \.\.\. "),
        ("test", r"Doctest: (?P<name>\S+) \.\.\. "),
        # A class that is skipped or fails as a whole is not among the tests that "ran".
        ("count", rf"^{_FIXTURE} \(\S+\) \.\.\. (?P<total>)"),
        ("outcome", r"(?P<outcome>ok|expected failure|unexpected success)$"),
        ("outcome", r"(?P<outcome>skipped) ['\"](?P<reason>.*)['\"]$"),
        ("outcome", r" \.\.\. (?P<outcome>FAIL|ERROR)$"),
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
_PYTEST_NOTES = r"(?: \((?P<reason>.*)\))?(?: +\[.{3,20}\])?$"
_PYTEST_END = r" in \d+\.\d+(?:s| seconds)(?: \([^)]+\))?(?: =+)?$"
PYTEST = Dialect(
    "3 passed in 0.12s",
    [
        ("start", r"^=+ test session starts =+$"),
        (
            "test",
            rf"^(?P<key>(?P<name>[^\s:]+::.+?))(?: <- \S+)? {_PYTEST_WORD}{_PYTEST_NOTES}",
        ),
        ("test", rf"^\[gw\d+\] (?:\[.{{3,20}}?\] )?{_PYTEST_WORD} (?P<key>(?P<name>[^\s:]+::.+?)) ?$"),
        # With -s or live logs, what a test prints stands between its name and its outcome.
        ("test", r"^(?P<key>(?P<name>[^\s:]+\.py(?:::\w+)+\[.*\])) $"),
        ("test", r"^(?P<key>(?P<name>[^\s:]+\.py(?:::\w+)+(?:\[.*?\])?))(?: <- \S+)? "),
        ("outcome", rf"^{_PYTEST_WORD}{_PYTEST_NOTES}"),
        ("outcome", rf"\S(?P<outcome>SKIPPED|XFAIL){_PYTEST_NOTES}"),
        (
            "recap",
            r"^(?P<outcome>FAILED|ERROR) (?P<name>[^\s:]+::[^\[]+?(?:\[.*?\]\S*)?)(?: - (?P<reason>.*))?$",
        ),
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
        ("test", r"^(?P<indent>  (?:  )+)(?P<key>\d+)(?P<outcome>\)) (?P<name>.*)"),
        ("recap", r"^  (?P<key>\d+)\) "),
        ("test", r"^(?P<indent>(?:  )+)(?P<outcome>-) (?P<name>.*)"),
        ("summary", rf"^  {_PASSED} passing \(\d+[a-z]+\)$"),
        ("end", r"^  \d+ passing \(.*\)$"),
        ("count", rf"^  (?:{_SKIPPED} pending|{_FAILED} failing)$"),
    ],
    passed=("✔", "✓", "√"),
    skipped=("-",),
)

_JEST_NOTES = r"(?: \([\d.]+ ?(?:m?s|MB).*\))?$"
JEST = Dialect(
    "Tests: 3 passed, 3 total",
    [
        ("unmute", r"^(?: ?(?:PASS|FAIL) |Test Suites: |Tests: )"),
        ("heading", rf"^(?P<indent>) ?(?:PASS|FAIL) +(?:\./)?(?P<name>.+?){_JEST_NOTES}"),
        ("heading", rf"(?P<indent>)\S(?:PASS|FAIL) (?:\./)?(?P<name>\S+\.[cm]?[jt]sx?){_JEST_NOTES}"),
        (
            "test",
            r"^(?P<indent>(?:  )+)(?P<outcome>✓|✕|○ skipped|✎ todo) (?P<name>.*?)(?: \([\d.]+ ?m?s\))?$",
        ),
        ("heading", r"^(?P<indent>(?:  )+)(?P<name>[^\s●].*)"),
        ("recap", r"^(?P<indent>  )● (?:Console|Test suite failed to run|(?P<name>.+))$"),
        ("stop", r"^ +● Test suite failed to run$"),
        (
            "summary",
            rf"^Tests: +(?:(?:{_FAILED} failed|{_SKIPPED} skipped|{_SKIPPED_2} todo|{_PASSED} passed), )*"
            rf"{_TOTAL} total$",
        ),
        ("end", r"^Time:"),
        ("mute", r"^Time:"),
    ],
    passed=("✓",),
    skipped=("○ skipped", "✎ todo"),
    separator=" › ",
)

_VITEST_NOTES = r"(?:  ?\d+ms)?(?: \((?:retry|repeat) x\d+\))*(?: \d+ MB heap used)?$"
VITEST = Dialect(
    "Tests  3 passed (3)",
    [
        ("unmute", r"^(?: RUN +v\d| +Tests  |⎯)"),
        ("start", r"^ RUN +v\d"),
        # The verbose reporter prints whole names. The others print a tree, whose branches end in a count.
        ("test", rf"^ (?P<outcome>[✓×↓□]) (?P<name>.+ > .*?){_VITEST_NOTES}"),
        ("test", rf"^\S.*? (?P<outcome>[✓×↓□]) (?P<name>\S+\.[cm]?[jt]sx? > .*?){_VITEST_NOTES}"),
        ("heading", rf"^(?P<indent> )[✓❯↓] (?P<name>.+) \(\d+ tests?\b[^)]*\){_VITEST_NOTES}"),
        ("heading", r"^(?P<indent> (?:  )+)[✓❯↓] (?P<name>.+) \(\d+\)$"),
        ("test", rf"^(?P<indent> (?:  )+)(?P<outcome>[✓×↓□]) (?P<name>.+?){_VITEST_NOTES}"),
        ("outcome", r"^ +✓ .* \((?P<outcome>retry) x\d+\)"),
        ("recap", r"^ FAIL  (?P<name>.+ > .*)"),
        ("break", r"^⎯{5}"),
        ("stop", r"^⎯+ (?:Failed Suites \d+|Unhandled Errors) ⎯+$"),
        (
            "summary",
            rf"^ +Tests  (?:no tests|(?:(?:{_FAILED} failed|{_PASSED} passed|{_SKIPPED} skipped"
            rf"|{_SKIPPED_2} todo|{_count('skipped_3')} expected fail)(?: \| )?)* \(\d+\))$",
        ),
        # The total also holds tests that never ended, so it must not stand in for a missing `passed`.
        ("count", rf"^ +Tests  .*\d passed.* \({_TOTAL}\)$"),
        ("end", r"^ +Duration"),
        ("mute", r"^ +Duration  \d"),
    ],
    passed=("✓",),
    skipped=("↓", "□"),
    retried=("retry",),
    separator=" > ",
)

_MINITEST_NAME = r"(?P<group>\S.*?)#(?P<name>test_.*?)"
_MINITEST_RECAP = r"^(?: *\d+\) )?(?P<outcome>Failure|Error|Skipped):"
MINITEST = Dialect(
    "3 runs, 5 assertions, 0 failures, 0 errors, 0 skips",
    [
        ("start", r"^Run options: "),
        ("join", rf"{_MINITEST_RECAP}$"),
        ("recap", rf"{_MINITEST_RECAP}{_MINITEST_NAME}(?: \[(?P<footer>.*:\d+)\])?:$"),
        # A spec's name may hold ` = `.
        ("test", r"^(?P<group>\S.*?)#(?P<name>test_\d{4}_.*) = \d+\.\d+ s = [.FES]$"),
        ("test", rf"^{_MINITEST_NAME}(?: \d+\.\d+)? = "),
        ("outcome", rf"{_SECONDS} (?:s )?= (?P<outcome>[.FES])$"),
        ("stop", r"^Interrupted\. Exiting"),
        (
            "summary",
            rf"^{_TOTAL} (?:runs|tests), \d+ assertions, {_FAILED} failures, "
            rf"{_FAILED_2} errors, {_SKIPPED} skips",
        ),
        ("end", r" errors, \d+ skips"),
    ],
    passed=(".",),
    skipped=("S", "Skipped"),
    splits=r"(?<= s = [.FES])(?=\S)|(?<= = )[^A-Z#=]*(?=[A-Z][\w:]*#test_)",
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
        ("recap", rf"{_CTEST_LINE}(?P<key>\d+): .*\*\*\*"),
        ("break", r"^ +Start +\d+: "),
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
            rf"|EXPECTEDFAIL|UNEXPECTEDPASS) +{_SECONDS} ?s"
            r"(?: +(?:(?P<footer>exit status \d+)|(?P<reason>.*)))?$",
        ),
        ("recap", r"^―+ ✀ +―+$"),
        ("break", r"^―{20,}$"),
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
        ("test", r"^(?P<outcome>X?PASS|X?FAIL|SKIP|ERROR): (?P<file>(?P<name>.+?))(?: # (?P<reason>.*))?$"),
        ("recap", r"^(?:XPASS|X?FAIL|SKIP|ERROR): (?P<stem>\S+)$"),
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
