"""Counts and names tests from what a runner prints, by the rules in `dialects.py`.

The runner's summary gives the counts. Its lines for single tests give the names, and are kept only if they
agree with the summary, since the tests' own output is mixed in with them.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import BinaryIO

from evidence.model.limits import LIMITS
from evidence.model.patterns import compile_pattern
from evidence.model.scenario import ResultSpec
from evidence.model.tally import MAX_NAME, WORST_LAST, Status, Tally
from evidence.readers.cases import Excerpt, count, note_failure, note_problem, qualified, seconds
from evidence.readers.dialects import DIALECTS, Dialect, Kind
from evidence.readers.streams import BadReportError, lines

_COUNTS = ("total", "passed", "failed", "skipped")
_RULER = re.compile(r"([-=])\1{20,}")
_MOST_MESSAGES = 2000

Groups = dict[str, str]


@dataclass(slots=True)
class _Test:
    name: str
    status: Status | None = None
    """None until a line says how it ended."""
    duration: str = ""
    retried: bool = False
    message: Excerpt | None = None


@dataclass
class _Run:
    """One start of the runner. A log may hold several."""

    has_start: bool = False
    has_summary: bool = False
    is_complete: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    tests: list[_Test] = field(default_factory=list)
    by_key: dict[str, _Test] = field(default_factory=dict)
    by_name: dict[str, _Test] = field(default_factory=dict)


def read(stream: BinaryIO, tally: Tally, spec: ResultSpec) -> None:
    """Count the tests that a runner printed into `tally`, in the dialect of `spec.format`."""
    dialect = DIALECTS[spec.format]
    unnamed = re.sub(r"\(\?P<\w+>", "(?:", "|".join(pattern for _, pattern in dialect.rules))
    any_rule = compile_pattern(unnamed)
    log = _Log(dialect, tally)
    try:
        for line in lines(stream, lambda block: log.quoting or any_rule.search(block)):
            # `re` may backtrack, so it sees only the ends of a long line.
            log.feed(line if len(line) <= 2 * MAX_NAME else line[:MAX_NAME] + line[-MAX_NAME:])
    finally:
        log.end_run()
    if not log.has_runs:
        raise BadReportError(f"holds no summary of {spec.format}, such as `{dialect.summary}`")


class _Log:
    def __init__(self, dialect: Dialect, tally: Tally) -> None:
        self.has_runs = False
        self.quoting: Excerpt | None = None
        """The message that the next lines belong to."""
        self._dialect, self._tally = dialect, tally
        self._rules = [(kind, re.compile(pattern)) for kind, pattern in dialect.rules]
        self._run = _Run()
        self._headings: dict[int, str] = {}
        self._messages = 0
        self._is_muted = False

    def feed(self, line: str) -> None:
        is_text = True
        for kind, pattern in self._rules:
            if found := pattern.search(line):
                groups = {name: text for name, text in found.groupdict().items() if text is not None}
                is_text &= not self._apply(kind, groups, line)
        if is_text and self.quoting and not _RULER.fullmatch(line):
            self.quoting.add(line + "\n")

    def _apply(self, kind: Kind, groups: Groups, line: str) -> bool:
        """Follow one rule. False if the line proves to be other output."""
        run = self._run
        if kind in ("mute", "unmute"):
            self._is_muted = kind == "mute"
        if self._is_muted or kind == "unmute":
            return False
        if kind == "heading":
            self._headings = self._headings_above(groups) | {len(groups["indent"]): groups["name"]}
            return False
        if kind == "test":
            return self._add_test(groups)
        if kind in ("outcome", "recap"):
            return self._add_outcome(groups, quote=kind == "recap")
        if kind == "end" and not run.has_summary:
            return False
        self.quoting = None
        if kind == "stop":
            note_problem(self._tally, "the run was stopped early", line)
        elif kind == "start" or (kind == "summary" and run.has_summary):
            run = self.end_run()
        run.has_start |= kind == "start"
        run.has_summary |= kind == "summary"
        run.is_complete |= kind == "end"
        for name, text in groups.items():
            if (name := name.partition("_")[0]) in _COUNTS:
                run.counts[name] += int(text or 1)
        return True

    def _headings_above(self, groups: Groups) -> dict[int, str]:
        indent = len(groups.get("indent", ""))
        return {depth: name for depth, name in self._headings.items() if depth < indent}

    def _name(self, groups: Groups) -> str:
        group = groups.get("group", "").removesuffix("." + groups["name"])
        return qualified(*self._headings_above(groups).values(), group, groups["name"])

    def _add_test(self, groups: Groups) -> bool:
        run = self._run
        if run.has_summary:
            if "indent" in groups and groups.get("outcome") in self._dialect.skipped:
                return False  # Mocha's mark for a skip also starts a diff's lines, in its recap.
            run = self.end_run()
        self.quoting = None
        if (test := run.by_key.get(groups.get("key", ""))) is None:
            if len(run.tests) >= LIMITS.tests:
                raise BadReportError(f"limit_exceeded: more than {LIMITS.tests} tests")
            run.tests.append(test := _Test(self._name(groups)))
            run.by_name[test.name] = test
            if "key" in groups:
                run.by_key[groups["key"]] = test
        elif self._dialect.retries_failures and test.status == "failed":
            test.status, test.retried = None, True
        self._set_outcome(test, groups)
        return True

    def _add_outcome(self, groups: Groups, *, quote: bool) -> bool:
        run = self._run
        latest = run.tests[-1] if run.tests else None
        test = run.by_name.get(self._name(groups)) if "name" in groups else latest
        if test is None or run.has_summary or (self.quoting and not quote):
            return False
        if test.status == "skipped" and groups.get("outcome") in self._dialect.skipped:
            run.counts["skipped"] -= 1  # The summary counts each skipped subtest.
        self._set_outcome(test, groups)
        if quote:
            self.quoting = self._message_of(test)
        return True

    def _set_outcome(self, test: _Test, groups: Groups) -> None:
        dialect, word = self._dialect, groups.get("outcome")
        if word in dialect.retried:
            test.retried = True
        elif word:
            status: Status = (
                "passed" if word in dialect.passed else "skipped" if word in dialect.skipped else "failed"
            )
            test.status = max(status, test.status or status, key=WORST_LAST.index)
        if "seconds" in groups:
            test.duration = seconds(groups["seconds"])
        if groups.get("reason") and not test.message and (message := self._message_of(test)):
            message.add(groups["reason"] + "\n")

    def _message_of(self, test: _Test) -> Excerpt | None:
        if not test.message and test.status != "passed" and self._messages < _MOST_MESSAGES:
            test.message = Excerpt()
            self._messages += 1
        return test.message

    def end_run(self) -> _Run:
        """Count the current run, and return the next."""
        run, self._run, self.quoting = self._run, _Run(), None
        if run.is_complete:
            self.has_runs = True
            _count_run(run, self._tally)
        elif run.has_start or run.has_summary or run.tests:
            self.has_runs = True
            last = f" after {run.tests[-1].name}" if run.tests else ""
            note_problem(self._tally, f"a run has no summary{last}: it crashed, exited early or was cut off")
            _add_tests([test for test in run.tests if test.status == "failed"], self._tally)
        return self._run


def _count_run(run: _Run, tally: Tally) -> None:
    said = run.counts
    failed, skipped = said["failed"], max(said["skipped"], 0)
    if not said.keys() & {"passed", "skipped"} and len(run.tests) == said["total"]:
        # The summary may be cut off before its skips, which must not become passes.
        skipped = sum(test.status == "skipped" for test in run.tests)
    passed = said["passed"] if "passed" in said else max(said["total"] - failed - skipped, 0)
    total = said["total"] if "total" in said else passed + failed + skipped
    if "passed" in said and passed + failed + skipped != total:
        note_problem(tally, "the summary does not add up")
    # A test's output may hide how it ended. The summary then decides whether it can have passed.
    listed = Counter(test.status or "passed" for test in run.tests)
    unnamed_skips = skipped - listed["skipped"]
    agrees = (listed["passed"], listed["failed"]) == (passed, failed) and unnamed_skips >= 0
    if run.tests and agrees and unnamed_skips <= _MOST_MESSAGES:
        _add_tests(run.tests + [_Test("(unnamed)", "skipped")] * unnamed_skips, tally)
    elif failed and listed["failed"] and len(run.tests) == total:
        _add_tests(run.tests, tally)  # The summary counts each failed subtest or teardown.
    else:
        unfinished = next((test for test in run.tests if not test.status), None)
        if unfinished and len(run.tests) - listed["skipped"] > total:
            note_problem(tally, f"{unfinished.name} never ended, and no summary counts it")
        if failed and (names := [test.name for test in run.tests if test.status == "failed"]):
            note_failure(tally, ", ".join(names[:20]) + " failed")
        tally.passed += passed
        tally.failed += failed
        tally.skipped += skipped


def _add_tests(tests: list[_Test], tally: Tally) -> None:
    for test in tests:
        message = test.message.text if test.message else ""
        count(tally, test.name, test.status or "passed", test.duration, message, retried=test.retried)
