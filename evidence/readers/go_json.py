"""The events of `go test -json`."""

import re
from collections import defaultdict
from dataclasses import field
from json import JSONDecodeError
from typing import Any, BinaryIO

from evidence.model.limits import LIMITS
from evidence.model.patterns import compile_pattern
from evidence.model.scenario import ResultSpec
from evidence.model.startup import dataclass
from evidence.model.tally import MAX_MESSAGE, MAX_NAME, WORST_LAST, Case, Status, Tally
from evidence.readers.cases import (
    Excerpt,
    cause_first,
    count,
    kept_message,
    note_failure,
    note_not_loaded,
    note_problem,
    qualified,
    seconds,
)
from evidence.readers.json_stream import decode
from evidence.readers.streams import BadReportError, lines

_EVENT = r'\{ ?"(?:Time|Action|ImportPath|Package|Test)" ?:'
# Before 1.24, Go printed this line and the compiler's errors as plain text among the events.
_NOT_BUILT = r"FAIL\s+(\S+) \[(?:build|setup) failed\]"
_ENDINGS: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FRAMING = ("=== RUN", "=== PAUSE", "=== CONT", "=== NAME", "--- PASS", "--- FAIL", "--- SKIP")
_CAUSES = (
    r"^(panic: .*)",
    r"^ *\tError: +\t(.*(?:\n *\t +\t.*)*)",  # testify
    r"\A(got:\n(?s:.*))",  # An example
    # t.Log and t.Error print alike, and what a test logs comes before its failure.
    r"\A(?s:.*)^ +(\S+\.go:\d+: .*(?:\n {8}.*)*)",
)


@dataclass(slots=True)
class _Test:
    output: Excerpt = field(default_factory=Excerpt)
    is_parent: bool = False
    failed_child: int | None = None
    """Where its last failed subtest is among the tally's cases."""


@dataclass
class _Package:
    running: dict[str, _Test] = field(default_factory=dict)
    output: Excerpt = field(default_factory=Excerpt)
    failed: bool = False
    has_summary: bool = False
    """Its test program printed FAIL, which it does only after the last test."""

    def parent_of(self, name: str) -> _Test | None:
        """Find the nearest running test above this one. A subtest's own name may hold slashes."""
        while name := name.rpartition("/")[0]:
            if name in self.running:
                return self.running[name]
        return None


def read(stream: BinaryIO, tally: Tally, _spec: ResultSpec) -> None:
    """Count the tests of every package into `tally`. Raises BadReportError unless all have ended."""
    first = len(tally.cases)
    try:
        _read_events(stream, tally)
    finally:
        _count_once(tally, first)


def _count_once(tally: Tally, first: int) -> None:
    """Keep the worst outcome of each test that -count ran several times. Go keeps names unique."""
    if len({case.name for case in tally.cases[first:]}) == len(tally.cases) - first:
        return
    worst: dict[str, Case] = {}
    for case in tally.take_back(first):
        if WORST_LAST.index(case.status) > WORST_LAST.index(worst.setdefault(case.name, case).status):
            worst[case.name] = case
    for case in worst.values():
        tally.add(case)


def _read_events(stream: BinaryIO, tally: Tally) -> None:
    run = _Run(tally)
    event_start, not_built = re.compile(_EVENT), re.compile(_NOT_BUILT)
    for line in lines(stream, compile_pattern(f"{_EVENT}|^{_NOT_BUILT}|^# |\\.go:").search):
        if found := event_start.search(line):
            try:
                run.handle(decode(line, found.start())[0])
            except JSONDecodeError:
                note_problem(tally, "an event is cut off or garbled", line)
            except BadReportError as damage:
                note_problem(tally, str(damage))
        elif found := not_built.match(line):
            run.not_built(found[1], found[1])
        else:
            run.add_plain_build_output(line)
    if not run.has_events:
        raise BadReportError("holds no events of `go test -json`")
    if run.packages:
        name, package = next(iter(run.packages.items()))
        raise BadReportError(f"is cut off: {qualified(name, next(iter(package.running), ''))} never ended")


class _Run:
    def __init__(self, tally: Tally) -> None:
        self.has_events = False
        self.packages: defaultdict[str, _Package] = defaultdict(_Package)
        """The packages that have begun and not ended."""
        self._tally = tally
        self._build_output: defaultdict[str, Excerpt] = defaultdict(Excerpt)
        """What the compiler printed, by the package that was being built."""
        self._building = ""

    def add_plain_build_output(self, line: str) -> None:
        if line.startswith("# "):
            self._building = line[2:].partition(" ")[0].removesuffix("_test")
        elif self._building:
            self._build_output[self._building].add(line + "\n")

    def not_built(self, package: str, culprit: str) -> None:
        """Record a package whose tests were not built. The `culprit` may be one that it imports."""
        output = self._build_output[culprit if culprit in self._build_output else self._building].text
        note_not_loaded(self._tally, qualified(package), output or "it could not be built")
        note_problem(self._tally, "a package could not be built", output)
        self.packages.pop(package, None)

    def handle(self, event: dict[str, Any]) -> None:
        action, package, test, built = (
            str(event.get(key, "")) for key in ("Action", "Package", "Test", "ImportPath")
        )
        if action == "build-output":
            self._build_output[built].add(str(event.get("Output", "")))
        elif action == "build-fail":
            note_problem(self._tally, "a package could not be built", self._build_output[built].text)
        elif event.get("FailedBuild"):
            self.not_built(package, str(event["FailedBuild"]))
        elif action == "output":
            self._add_output(self.packages[package], test, str(event.get("Output", "")))
        elif action in ("start", "run"):
            self._start(self.packages[package], test)
        elif action in _ENDINGS and test:
            self._end_test(package, test, _ENDINGS[action], seconds(event.get("Elapsed")))
        elif action in _ENDINGS:
            self._end_package(package, _ENDINGS[action])
        else:
            return
        self.has_events = True

    def _start(self, package: _Package, name: str) -> None:
        # A benchmark that succeeds has no ending, and is no test.
        if not name or name.startswith("Benchmark"):
            return
        if name in package.running:
            note_problem(self._tally, f"{name} started again before it ended")
        if len(package.running) >= LIMITS.tests:
            raise BadReportError(f"limit_exceeded: more than {LIMITS.tests} tests")
        if parent := package.parent_of(name[:MAX_NAME]):
            parent.is_parent = True
        package.running[name] = _Test()

    def _add_output(self, package: _Package, name: str, output: str) -> None:
        package.has_summary |= output == "FAIL\n"
        if not output.lstrip().startswith(_FRAMING):
            package.running.get(name, package).output.add(output)

    def _end_test(self, package_name: str, name: str, status: Status, duration: str) -> None:
        package = self.packages[package_name]
        test = package.running.pop(name, None) or _Test()
        package.failed |= status == "failed"
        cases, failed_at = self._tally.cases, test.failed_child
        if failed_at is not None and ".go:" in test.output.text:
            self._tally.doubt = "other_failure"  # What it logged may be a failure of its own.
        output = cause_first(test.output.text, _CAUSES) if status == "failed" else test.output.text
        if not test.is_parent:
            count(self._tally, qualified(package_name, name), status, duration, output)
            failed_at = len(cases) - 1 if status == "failed" else None
        elif failed_at is not None and not cases[failed_at].message:
            # Go credits a subtest's panic to the outermost test.
            message = kept_message(output[:MAX_MESSAGE], self._tally.failed)
            cases[failed_at] = cases[failed_at]._replace(message=message)
        elif failed_at is None and status == "failed":
            note_failure(self._tally, f"{qualified(package_name, name)} failed", output)
        if failed_at is not None and (parent := package.parent_of(name[:MAX_NAME])):
            parent.failed_child = failed_at

    def _end_package(self, name: str, status: Status) -> None:
        package = self.packages[name]
        if status == "failed":
            if package.running or not package.has_summary:
                self._tally.doubt = "stopped_early"
            # A timeout, os.Exit or a panic in another goroutine ends the process under its tests.
            for test in reversed(list(package.running)):
                package.running[test].output.add("\nThe test did not finish.")
                self._end_test(name, test, "failed", "")
            if not package.failed:
                note_failure(self._tally, f"{name} failed outside its tests", package.output.text)
        elif package.running:
            note_problem(self._tally, f"{qualified(name, next(iter(package.running)))} never ended")
        del self.packages[name]
