"""Counts and names tests from what a runner prints, by its rules in `dialects.py`."""

import re
from typing import BinaryIO

from evidence.model.limits import LIMITS
from evidence.model.patterns import compile_pattern
from evidence.model.scenario import ResultSpec
from evidence.model.tally import MAX_NAME, WORST_LAST, Tally
from evidence.readers.cases import SEPARATOR, Excerpt, note_problem, qualified, seconds
from evidence.readers.dialect import Dialect, Kind
from evidence.readers.dialects import DIALECTS
from evidence.readers.printed_run import PrintedRun, PrintedTest
from evidence.readers.streams import BadReportError, lines

_COUNTS = ("total", "passed", "failed", "skipped")
_RULER = re.compile(r"([-=])\1{6,}")
_MOST_MESSAGES = 2000

Groups = dict[str, str]


def read(stream: BinaryIO, tally: Tally, spec: ResultSpec) -> None:
    """Count the tests that a runner printed into `tally`, in the dialect of `spec.format`."""
    dialect = DIALECTS[spec.format]
    unnamed = re.sub(r"\(\?P<\w+>", "(?:", "|".join(pattern for _, pattern in dialect.rules))
    any_rule = compile_pattern(unnamed)
    log = _Log(dialect, tally)
    try:
        for line in lines(stream, lambda block: log.quoting or log.held or any_rule.search(block)):
            # `re` may backtrack, so it sees only the ends of a long line.
            ends = line if len(line) <= 2 * MAX_NAME else line[:MAX_NAME] + line[-MAX_NAME:]
            for piece in re.split(dialect.splits, ends) if dialect.splits and not log.quoting else [ends]:
                log.feed(piece)
    finally:
        log.end_run()
    if not log.has_runs:
        raise BadReportError(f"holds no summary of {spec.format}, such as `{dialect.summary}`")


class _Log:
    """Applies a dialect's rules to each line, and counts each run as it ends."""

    def __init__(self, dialect: Dialect, tally: Tally) -> None:
        self.has_runs = False
        self.quoting: Excerpt | None = None
        """The message that the next lines belong to."""
        self.held = ""
        """The line that a `join` puts before the next."""
        self._dialect, self._tally = dialect, tally
        self._rules = [(kind, re.compile(pattern)) for kind, pattern in dialect.rules]
        self._run = PrintedRun()
        self._headings: dict[int, str] = {}
        self._messages = 0
        self._is_muted = False

    def feed(self, line: str) -> None:
        line, self.held = self.held + line, ""
        is_text, is_named = True, False
        for kind, pattern in self._rules:
            names = kind in ("heading", "test")
            if not (names and is_named) and (found := pattern.search(line)):
                is_named |= names or kind == "recap"
                groups = {name: text for name, text in found.groupdict().items() if text is not None}
                is_text &= not self._apply(kind, groups, line)
        if is_text and self.quoting and not _RULER.fullmatch(line):
            self.quoting.add(line + "\n")

    def _apply(self, kind: Kind, groups: Groups, line: str) -> bool:
        """Follow one rule. False if the line proves to be other output."""
        run = self._run
        if kind in ("mute", "unmute"):
            self._is_muted, self.quoting = kind == "mute", None
        if self._is_muted != ("stem" in groups) or kind == "unmute":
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
        self.quoting, self.held = None, line[-MAX_NAME:] if kind == "join" else self.held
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
        group, name = groups.get("group", ""), groups["name"]
        # From Python 3.11 the group ends in the name, and so shows where other output ends.
        outer, dot, last = group.rpartition(".")
        if dot and (name == last or (last.startswith("test") and name.endswith(last) and "." in outer)):
            group, name = outer, last
        name = name.replace(self._dialect.separator, SEPARATOR)
        return qualified(*self._headings_above(groups).values(), group, name)

    def _add_test(self, groups: Groups) -> bool:
        run = self._run
        if run.has_summary:
            if "indent" in groups and groups.get("outcome") in self._dialect.skipped:
                return False  # Mocha's mark for a skip also starts a diff's lines, in its recap.
            run = self.end_run()
        self.quoting = None
        test, name = run.by_key.get(groups.get("key", "")), self._name(groups)
        if "after_output" in groups and run.tests and run.tests[-1].name == name and not run.tests[-1].status:
            return False  # The test printed its own name.
        if test is None:
            if len(run.tests) >= LIMITS.tests:
                raise BadReportError(f"limit_exceeded: more than {LIMITS.tests} tests")
            run.tests.append(test := PrintedTest(name, file=groups.get("file", "")))
            run.by_name[test.name] = test
            if test.file:
                run.by_name.setdefault(test.file.rpartition(".")[0], test)
            if "key" in groups:
                run.by_key[groups["key"]] = test
        elif self._dialect.retries_failures and test.status == "failed":
            test.status, test.retried = None, True
        self._set_outcome(test, groups)
        return True

    def _add_outcome(self, groups: Groups, *, quote: bool) -> bool:
        run = self._run
        if (run.has_summary and "key" not in groups) or (self.quoting and not quote):
            return False
        test = run.tests[-1] if run.tests else None
        status = self._dialect.status_of(groups["outcome"]) if "outcome" in groups else None
        if "key" in groups:
            test = run.by_key.get(groups["key"])
        elif "stem" in groups:
            test, self.quoting = run.by_name.get(groups["stem"]), None
        elif "name" in groups:
            test = run.by_name.get(name := self._name(groups))
            if test is None and status != "skipped" and len(run.unlisted_failures) < _MOST_MESSAGES:
                run.unlisted_failures[name] = status
        if test is None:
            return False
        run.repeated_skips += test.status == status == "skipped" and not quote
        self._set_outcome(test, groups)
        if quote:
            self.quoting = self._message_of(test)
            test.is_raw_output = not status and "name" not in groups
            test.recapped = "failed" if test.recapped == "failed" else status
        return True

    def _set_outcome(self, test: PrintedTest, groups: Groups) -> None:
        word = groups.get("outcome")
        if word in self._dialect.retried:
            test.retried = True
        elif word:
            status = self._dialect.status_of(word)
            test.status = max(status, test.status or status, key=WORST_LAST.index)
        test.footer = groups.get("footer", test.footer)
        if "seconds" in groups:
            test.duration = seconds(groups["seconds"])
        if groups.get("reason") and not test.message and (message := self._message_of(test)):
            message.add(groups["reason"] + "\n")

    def _message_of(self, test: PrintedTest) -> Excerpt | None:
        if not test.message and test.status != "passed" and self._messages < _MOST_MESSAGES:
            test.message = Excerpt()
            self._messages += 1
        return test.message

    def end_run(self) -> PrintedRun:
        """Count the current run, and return the next."""
        run, self._run, self.quoting = self._run, PrintedRun(), None
        self.has_runs |= run.has_begun
        run.count_into(self._tally)
        return self._run
