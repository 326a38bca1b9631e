"""The text that `cargo test` prints: for each target, `running N tests`, the tests and a summary."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import field
from typing import BinaryIO, NamedTuple

from evidence.model.limits import LIMITS
from evidence.model.patterns import compile_pattern
from evidence.model.scenario import ResultSpec
from evidence.model.startup import dataclass
from evidence.model.tally import MAX_MESSAGE, MAX_NAME, Status, Tally
from evidence.readers.cases import (
    Excerpt,
    cause_first,
    count,
    kept_message,
    note_failure,
    note_not_loaded,
    note_problem,
    qualified,
)
from evidence.readers.streams import BadReportError, lines

_ANY_CARGO = (
    r"^(?:running |test |error|---- |failures:|successes:| +Running | +Doc-tests )| --- FAILED$| \.\.\. "
)
_LINE = re.compile(
    r"running (?P<announced>[0-9]{1,15}) tests?$"
    r"|test result: (?P<verdict>ok|FAILED)\. (?P<passed>[0-9]{1,15}) passed; (?P<failed>[0-9]{1,15}) failed; "
    r"(?P<skipped>[0-9]{1,15}) ignored; (?P<measured>[0-9]{1,15}) measured"
    r"|test (?P<test>.+?) \.\.\. (?P<outcome>ok|FAILED|ignored)(?:, (?P<reason>.*)| [<(].*)?$"
    r"|(?P<quiet_failure>\S.*) --- FAILED$"
    r"|---- (?P<output_of>.+) stdout ----$"
    r"|(?P<recap>failures|successes):$"
    r"| +Running (?!.* --crate-name )(?P<binary>.+)| +Doc-tests (?P<crate>\S+)$"
    r"|error: (?:(?P<not_built>could not compile)|(?P<target_failed>(?:doc)?test failed))"
)
# What a test or its child process prints may come before or inside its line.
_GARBLED = re.compile(
    r"test (\S{1,1000}|\S+ - .{0,1000}\(line \d+\))(?: - [a-z ]{1,20})? \.\.\.(?: (ignored)?|$)"
)
_BINARY = re.compile(r"[/\\]([\w-]{1,200})-[0-9a-f]{16}\b")
_MODE = re.compile(r" - (?:should panic|compile fail|compile)$")
_DOC_LINE = re.compile(r"(?: -)? \(line ([0-9]{1,9})\)$")
# A test that fails without a panic says so after all that it printed.
_CAUSES = (r"^note: (test did not panic.*)", r"\A(?s:.*)^(Error: .+)")
_STATUSES: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


@dataclass
class _Target:
    label: str
    announced: int
    tests: dict[str, Status] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    garbled: set[str] = field(default_factory=set)
    """Tests whose line does not show how they ended. They passed unless the recap lists them."""
    lists_failures: bool = False
    in_recap: bool = False
    """Past the list of tests, where their captured output may look like anything."""
    summary: Counter[Status] | None = None
    inner: list["_Target"] = field(default_factory=list)
    """Targets that ended while this one was open. If this one ends too, they were its tests' output."""


class _Quote(NamedTuple):
    """A failed test whose captured output is being printed."""

    target: _Target
    name: str
    output: Excerpt


def read(stream: BinaryIO, tally: Tally, _spec: ResultSpec) -> None:
    """Count the tests of every target into `tally`. Raises BadReportError if there is no target."""
    log = _Log(tally)
    try:
        for line in lines(
            stream, lambda block: log.is_listening or compile_pattern(_ANY_CARGO).search(block)
        ):
            log.feed(line.rstrip())
    finally:
        log.end()
    if not log.has_targets:
        raise BadReportError("holds no output of `cargo test`: there is no `running N tests`")


class _Log:
    def __init__(self, tally: Tally) -> None:
        self.has_targets = False
        self.quoting: _Quote | None = None
        self.errors: Excerpt | None = None
        """What the compiler has printed since its first error."""
        self._tally = tally
        self._label = ""
        self._open: list[_Target] = []
        self._messages = self._failed_before_target = 0
        self._examples: Counter[str] = Counter()

    @property
    def is_listening(self) -> bool:
        """Whether any line may matter now."""
        return bool(self.quoting or self.errors or (self._open and self._open[-1].lists_failures))

    def feed(self, line: str) -> None:
        found = _LINE.match(line)
        if found is None:
            self._read_other(line)
        elif found["announced"]:
            self._start_target(int(found["announced"]))
        elif found["verdict"]:
            self._end_target(found)
        elif found["binary"] or found["crate"]:
            self._label = _label(found["binary"]) if found["binary"] else qualified(found["crate"], "doc")
        elif self._open:
            self._read_inside(self._open[-1], found)
        else:
            self._read_between_targets(found)

    def _read_other(self, line: str) -> None:
        target = self._open[-1] if self._open else None
        if self.quoting:
            self.quoting.output.add(line + "\n")
        elif target is None:
            if self.errors or line.startswith("error"):
                self.errors = self.errors or Excerpt()
                self.errors.add(line + "\n")
        elif target.lists_failures and line.strip() in target.garbled:
            target.tests[line.strip()] = "failed"
        elif not target.in_recap and " ..." in line and len(target.tests) <= LIMITS.tests:
            for name, ignored in _GARBLED.findall(line[:MAX_MESSAGE] + line[MAX_MESSAGE:][-MAX_MESSAGE:]):
                target.garbled.add(name)
                target.tests.setdefault(name, "skipped" if ignored else "passed")

    def _read_between_targets(self, found: re.Match[str]) -> None:
        tally = self._tally
        if found["not_built"]:
            # Cargo runs no test at all unless every target builds.
            note_problem(tally, found.string)
            if self.errors or not tally.load_failures:
                note_not_loaded(tally, "", self.errors.text if self.errors else found.string)
            self.errors = None
        elif found["target_failed"] or found["outcome"] == "FAILED":
            # A target with a harness of its own has no summary.
            if not tally.failed:
                note_failure(tally, found.string)
            elif tally.failed == self._failed_before_target:
                tally.doubt = "other_failure"
            self._failed_before_target = tally.failed

    def end(self) -> None:
        self._end_quote()
        for target in self._open:
            what = f"{target.label or 'a target'} began {target.announced} tests and has no summary"
            note_problem(self._tally, f"{what}: it crashed, exited early or was cut off")
            for each in (target, *target.inner):
                self._count(each)

    def _start_target(self, announced: int) -> None:
        if len(self._open) >= LIMITS.nesting:
            raise BadReportError(f"limit_exceeded: more than {LIMITS.nesting} targets have no summary")
        self.has_targets, self.errors = True, None
        self._open.append(_Target(self._label, announced))

    def _read_inside(self, target: _Target, found: re.Match[str]) -> None:
        if found["recap"] or found["output_of"]:
            self._end_quote()
            target.in_recap |= bool(found["output_of"])
            if found["recap"]:
                target.lists_failures = found["recap"] == "failures"
            name = (found["output_of"] or "")[:MAX_NAME]
            if target.lists_failures and name in target.garbled:
                target.tests[name] = "failed"
            if target.tests.get(name) == "failed":
                self.quoting = _Quote(target, name, Excerpt())
        elif target.in_recap:
            if self.quoting:
                self.quoting.output.add(found.string + "\n")
        elif (name := found["test"] or found["quiet_failure"]) and len(target.tests) <= LIMITS.tests:
            name = _MODE.sub("", name[:MAX_NAME])
            if target.tests.get(name) != "failed":
                target.tests[name] = _STATUSES[found["outcome"] or "FAILED"]
            if found["reason"]:
                self._keep_message(target, name, found["reason"])

    def _end_quote(self) -> None:
        if self.quoting:
            target, name, output = self.quoting
            self._keep_message(target, name, cause_first(output.text, _CAUSES))
            self.quoting = None

    def _keep_message(self, target: _Target, name: str, message: str) -> None:
        target.messages[name] = kept_message(message, self._messages)
        self._messages += 1

    def _end_target(self, found: re.Match[str]) -> None:
        summary = Counter({status: int(found[status]) for status in _STATUSES.values()})
        total = summary.total() + int(found["measured"])
        failed = found["verdict"] == "FAILED" or summary["failed"]
        owners = [index for index, target in enumerate(self._open) if target.announced == total]
        if not owners:
            note_problem(self._tally, "a summary fits no `running N tests`", found.string)
            if failed:
                note_failure(self._tally, found.string)
            return
        target = self._open[owners[-1]]
        del self._open[owners[-1] :]
        target.summary, self._label = summary, target.label
        if self._open:
            self._open[-1].inner.append(target)
            return
        self._end_quote()
        self._count(target)
        if failed and not summary["failed"]:
            note_failure(self._tally, found.string)

    def _count(self, target: _Target) -> None:
        summary = target.summary
        if summary is None:
            target.tests = {
                name: s for name, s in target.tests.items() if s == "failed" or name not in target.garbled
            }
        if summary is None or summary == Counter(target.tests.values()):
            for name, stable in self._stable_names(target):
                count(self._tally, stable, target.tests[name], "", target.messages.pop(name, ""))
            return
        # With -q or --nocapture the lines do not name every test. The summary is what holds.
        self._tally.passed += summary["passed"]
        self._tally.failed += summary["failed"]
        self._tally.skipped += summary["skipped"]
        if summary["failed"] and (names := [name for name in target.tests if target.tests[name] == "failed"]):
            note_failure(self._tally, ", ".join(sorted(names)) + " failed")

    def _stable_names(self, target: _Target) -> Iterator[tuple[str, str]]:
        """Yield each test's printed and stored names. A stored doc-test has a position, not a line."""
        examples = []
        for name in target.tests:
            if line := _DOC_LINE.search(name):
                examples.append((qualified(target.label, name[: line.start()]), int(line[1]), name))
            else:
                yield name, qualified(target.label, name)
        for item, _, name in sorted(examples):
            self._examples[item] += 1
            yield name, item if self._examples[item] == 1 else f"{item} #{self._examples[item]}"


def _label(running: str) -> str:
    """Name a target: `unittests src/lib.rs (target/debug/deps/shop-0123abcd)` is `shop::src/lib.rs`."""
    source, bracket, _ = running.removeprefix("unittests ").partition(" (")
    binary = _BINARY.search(running)
    return qualified(binary[1] if binary else "", source if bracket else "")
