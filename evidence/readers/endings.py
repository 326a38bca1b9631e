"""How each runner shows that it reached its end, and that nothing but its tests failed.

A runner has one exit status for all that went wrong, and its report rarely says that it stopped early.
Its log and its settings do. Patterns for the log must suit RE2.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import BinaryIO, NamedTuple

from evidence.model.patterns import compile_pattern
from evidence.model.tally import Doubt
from evidence.readers.streams import BadReportError, matches

COMMANDS = {
    "pytest": r"py\.?test",
    "vitest": r"vitest(?:\.mjs)?",
    "jest": r"jest(?:\.js)?|(?:react-scripts|craco) test",
    "mocha": r"_?mocha(?:\.js)?|ts-mocha",
    "phpunit": r"(?:simple-)?phpunit(?:\.phar)?",
    "django": r"(?:manage\.py|django|django-admin(?:\.py)?) +test",
}
"""A pattern for the command of each runner that goes by several names. `init` uses these too."""

_OPTION = r"(?<![\w-])--?(?:fail-?fast|bail|abort|stop-on-\w+|maxfail)\b(?![= ](?:0|false)\b)"
_KEY = r"""\b(?:bail|fail_?[fF]ast)["']?\s*[:=]\s*(?!0|false|\s)"""
_FAIL_FAST = f"{_OPTION}|{_KEY}"
_DASH_F = r"[ =]-[vbcq]*f[vbcq]*\b"
_TOO_LITTLE_COVERAGE = r"^(?:FAIL Required test coverage|ERROR: Coverage |Coverage failure|Jest: .*threshold)"


class Ending(NamedTuple):
    """The signs that one runner gives."""

    formats: tuple[str, ...]
    command: str = ""
    """A pattern for a command that starts it. Without one, it is any program that writes these formats."""
    ended: str = ""
    """A pattern in the log of a runner that reached its end. Without one, a whole report shows that."""
    stopped: str = ""
    """A pattern in the log of a runner that left tests out."""
    also_failed: str = ""
    """A pattern in the log of a run in which something besides a test failed."""
    fail_fast: str = _FAIL_FAST
    """In its command, variables or `settings`, this has it stop at a failure and leave no sign."""
    settings: str = "(?!)"
    """A pattern for the paths of its configuration files."""

    def is_in(self, command: str) -> bool:
        start = rf"(?:^|[\s/'\"(@])(?:{self.command})(?=[\s'\")]|$)"
        return bool(self.command and re.search(start, command))


ENDINGS = (
    Ending(
        ("junit", "pytest", "ctrf"),
        COMMANDS["pytest"],
        ended=r"^(?:=+ (?:FAILURES|ERRORS|short test summary info) ="
        r"|(?:=+ )?\d+ (?:failed|passed|error).* in \d)",
        stopped=r"^!+ .* !+$|^INTERNALERROR>|xdist: maximum crashed workers"
        r"|crashed and worker restarting disabled",
        also_failed=r"\d+ (?:failed|errors?)\b.* in [\d.]+s.*\n(?:.*\n){0,5}.*Traceback \(most recent",
        fail_fast="(?!)",
    ),
    Ending(
        ("jest-json", "vitest", "junit"),
        COMMANDS["vitest"],
        ended=r"^ +Duration  \d",
        also_failed=r"^⎯+ (?:Failed Suites \d+|Unhandled \w+) ⎯+$",
        # After a failed test it does not look at coverage thresholds, unless it is told to.
        fail_fast=_FAIL_FAST
        + r"|(?s:\A(?=.*(?:--coverage|enabled: true))(?=.*\bthresholds\b)(?!.*reportOnFailure))",
        settings=r"vite(?:st)?\.(?:[\w-]+\.)?(?:config|workspace)\.\w+$",
    ),
    Ending(
        ("jest-json", "jest", "junit"),
        COMMANDS["jest"],
        stopped=r"^Test Suites: .*failed.* \d+ of \d+ total",
        also_failed=r"^ +● Test suite failed to run",
        fail_fast="(?!)",
    ),
    Ending(
        ("junit", "mocha", "tap", "ctrf"),
        COMMANDS["mocha"],
        fail_fast=rf"{_FAIL_FAST}| -b\b",
        settings=r"(?:\.mocharc\.\w+|mocha\.opts|package\.json)$",
    ),
    Ending(
        ("junit",),
        r"bun test",
        ended=r"^Ran \d+ tests? ",
        stopped=r"^Bailed out",
        also_failed=r"^ \d+ errors?$",
    ),
    Ending(("junit",), COMMANDS["phpunit"], ended=r"\(100%\)$", fail_fast="(?!)"),
    Ending(("junit", "tap"), r"bats", stopped=r"bats warning: Executed"),
    Ending(
        ("tap", "junit"),
        r"--test",
        stopped=r"evidence: .* ended .*before its tests did",
        also_failed=r"generated asynchronous activity after the test ended",
    ),
    Ending(("tap",), r"ava", settings=r"(?:ava\.config\.\w+|package\.json)$"),
    Ending(("tap",), r"prove", stopped=r"^ +Parse errors: "),
    Ending(("tap",), r"tape?"),
    Ending(
        ("unittest",),
        "unittest|" + COMMANDS["django"],
        fail_fast=f"{_OPTION}|{_DASH_F}",
    ),
    Ending(("cargo",), r"cargo(?: \+\S+)? test", ended=r"^error: \d+ targets? failed:"),
    Ending(("go-json",), r"go test|gotestsum", also_failed=r"race detected outside of test"),
    Ending(("rspec-json",), r"rspec", settings=r"(?:\.rspec|_helper\.rb)$"),
    Ending(
        ("junit",),
        r"mvnw?",
        # Surefire 3 says "There are test failures" only if an assertion failed, and not for an exception.
        ended=r"There are test failures|for the individual test results",
        stopped=r"^\[INFO\] .* SKIPPED$|forked VM terminated|There was an? (?:error|timeout).* in the fork",
        also_failed=r"COMPILATION ERROR",
        fail_fast=r"skipAfterFailureCount|\A.* (?:package|verify|install|deploy)\b"
        # A failure in one of Surefire's executions keeps the next from starting.
        r"|(?s:maven-surefire-plugin(?:(?!</plugin>).)*<execution>)",
        settings=r"pom\.xml$",
    ),
    Ending(
        ("junit",),
        r"gradlew?",
        ended=r"There were failing tests",
        stopped=r"finished with non-zero exit value|JVM exited before its tests ended",
        also_failed=r"Build completed with \d+ failures",
        # Without --continue it starts no other task after a failure.
        fail_fast=_FAIL_FAST + r"|(?s:\A(?=.*gradle)(?!.*--continue))",
        settings=r"\.gradle(?:\.kts)?$",
    ),
    Ending(("ctest",), r"ctest"),
    Ending(("meson",), r"meson test"),
    # These formats end in a plan or a summary that only a runner which reached its end writes.
    Ending(("tap", "go-json", "test-unit")),
    Ending(("unittest", "minitest"), fail_fast=rf"{_FAIL_FAST}|{_DASH_F}"),
)


def doubt_in_log(
    endings: Sequence[Ending], log: Callable[[], AbstractContextManager[BinaryIO]], ended: str
) -> Doubt | None:
    """Search a log for these runners' signs of trouble, and for the sign `ended` if one is given."""

    def has(*signs: str) -> bool:
        with log() as stream, suppress(BadReportError):
            return any(signs) and any(matches(compile_pattern("|".join(filter(None, signs))), stream))
        return False

    if has(*(each.stopped for each in endings)):
        return "stopped_early"
    if has(_TOO_LITTLE_COVERAGE, *(each.also_failed for each in endings)):
        return "other_failure"
    return "end_not_shown" if ended and not has(ended) else None
