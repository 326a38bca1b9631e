"""TAP 12 to 14, with indented and braced subtests."""

import re
from dataclasses import field
from typing import BinaryIO

from evidence.model.limits import LIMITS
from evidence.model.patterns import compile_pattern
from evidence.model.scenario import ResultSpec
from evidence.model.startup import dataclass
from evidence.model.tally import MAX_NAME, NOT_LOADED, Tally
from evidence.readers.cases import (
    Excerpt,
    count,
    note_failure,
    note_not_loaded,
    note_problem,
    prefix_names,
    printable,
    qualified,
    seconds,
)
from evidence.readers.prove import PROVE_FILE, ProveParser, starts_prove
from evidence.readers.streams import BadReportError, lines
from evidence.readers.tap_points import LINE, Point, parse_point

_INDENT = 4
_FILE = "# evidence: tests of "
"""Node's TAP names no files, so `recorder/steps/node_guard.py` adds this comment before each file's tests."""
_EXIT_OF_A_FILE = re.compile(r"^exitCode: ", re.MULTILINE)
_OWN_FAILURE = re.compile(r"^failureType: '(?!subtestsFailed)", re.MULTILINE)
_AVA_EXIT = re.compile(r"(\S+) exited with a non-zero exit code: \d+")
_ANY_TAP = r"^[ \t]*(?:ok|not ok|1\.\.|(?i:bail out!)|TAP version|[#{}]|---)|" + PROVE_FILE


@dataclass
class _Level:
    """The whole document, or one block of subtests."""

    first_case: int
    failed_before: int
    opener: Point | None = None
    planned: int | None = None
    points: int = 0
    numbers: set[int] = field(default_factory=set)


def read(stream: BinaryIO, tally: Tally, _spec: ResultSpec) -> None:
    """Count the test points of every TAP document into `tally`."""
    parser = _Parser(tally)
    any_tap = compile_pattern(_ANY_TAP)
    try:
        for line in lines(stream, lambda block: parser.prove or parser.yaml_indent or any_tap.search(block)):
            parser.feed(line)
    finally:
        parser.end_document()
    if not parser.has_tap:
        raise BadReportError("holds no TAP: there is no plan and no test point")


class _Parser:
    def __init__(self, tally: Tally) -> None:
        self.has_tap = False
        self.yaml_indent = 0
        self.prove: ProveParser | None = None
        """Set while the output is that of `prove`, which has a parser of its own."""
        self._tally = tally
        self._levels: list[_Level] = []
        self._point: Point | None = None
        """The last point. It is counted once its diagnostics have been read."""
        self._file = ""
        self._comments = Excerpt()

    def feed(self, line: str) -> None:
        if not self.prove and ".." in line and self._is_between_documents() and starts_prove(line):
            self.end_document()
            self.has_tap, self.prove = True, ProveParser(self._tally)
        if not self.prove:
            self._read_line(line)
        elif self.prove.feed(line):
            self.prove = None

    def _is_between_documents(self) -> bool:
        return not self.yaml_indent and (not self._levels or self._is_complete())

    def _read_line(self, line: str) -> None:
        text = line.strip()
        indent = len(line[: len(line) - len(line.lstrip())].expandtabs(_INDENT))
        found = None if indent % _INDENT else LINE.match(text)
        if self.yaml_indent and (indent >= self.yaml_indent or not found):
            self._read_yaml(line, text, indent)
        elif found:
            self.yaml_indent = 0
            self._read_tap(found, indent // _INDENT)
        elif self._point and text == "---" and indent > self._point.depth * _INDENT:
            self.yaml_indent = indent
        elif text.startswith(_FILE):
            self._file = printable(text.removeprefix(_FILE))[:MAX_NAME]
        elif text.startswith("# Subtest"):
            if self._point:
                self._point.braced &= indent > self._point.depth * _INDENT
        elif text.startswith("#"):
            self._read_comment(text[1:].strip())

    def _read_comment(self, text: str) -> None:
        # In Node's TAP, comments after a YAML block are what the next file printed.
        point = self._point
        is_own = point and point.status == "failed" and not (point.duration and self._file)
        (point.message if point and is_own else self._comments).add(text + "\n")
        if "ended this file before its tests did" in text:
            self._tally.doubt = "stopped_early"
        elif "generated asynchronous activity after the test ended" in text:
            self._tally.doubt = "other_failure"

    def end_document(self) -> None:
        if self.prove:
            note_problem(self._tally, "is cut off: prove's `Result:` line is missing")
        if self.yaml_indent:
            note_problem(self._tally, "is cut off inside a YAML block")
        self._count_point()
        self._abandon_levels(1)
        if self._levels:
            self._check_plan(self._levels.pop(), "")

    def _read_yaml(self, line: str, text: str, indent: int) -> None:
        own = indent == self.yaml_indent
        key, _, value = text.partition(": ")
        if own and text == "...":
            self.yaml_indent = 0
        elif self._point is None:
            return
        elif own and key == "duration_ms":
            self._point.duration = seconds(value, 1000)
        elif own and key == "type":
            self._point.is_group |= value.strip("'\"") == "suite"
        elif self._point.status == "failed":
            self._point.message.add(line[min(indent, self.yaml_indent) :] + "\n")

    def _read_tap(self, found: re.Match[str], depth: int) -> None:
        if found["bail"]:
            note_problem(self._tally, "the run bailed out", found.string[found.end() :])
        elif found["version"]:
            if not depth:
                self.end_document()
                self._level(0)
        elif found["open"]:
            if self._point and self._point.depth == depth:
                self._point.braced = True
        elif found["close"]:
            self._close_brace(depth)
        elif found["plan"]:
            self._read_plan(int(found["planned"]), depth)
        else:
            self._read_point(found, depth)

    def _read_plan(self, planned: int, depth: int) -> None:
        if not depth and self._is_complete():
            self.end_document()
        level = self._level(depth)
        self._abandon_levels(depth + 1)
        if level.planned is not None:
            note_problem(self._tally, "has a second plan before the first was met")
        level.planned = planned

    def _read_point(self, found: re.Match[str], depth: int) -> None:
        if not depth and found["number"] == "1" and self._is_complete():
            self.end_document()
        level = self._level(depth)
        level.points += 1
        number = int(found["number"] or level.points)
        if number in level.numbers:
            note_problem(self._tally, f"has two points numbered {number}")
        if len(level.numbers) < LIMITS.tests:
            level.numbers.add(number)
        point = parse_point(found["rest"] or "", number, not found["negation"], depth)
        point.file, point.output, self._comments = self._file, self._comments.text, Excerpt()
        self._abandon_levels(depth + 2 if self._opener(depth) is None else depth + 1)
        if len(self._levels) > depth + 1:
            self._end_subtests(point)
        self._point = point

    def _close_brace(self, depth: int) -> None:
        if self._point and self._point.braced and self._point.depth == depth:
            self._level(depth + 1).planned = 0
        if opener := self._opener(depth):
            self._count_point()
            self._abandon_levels(depth + 2)
            self._end_subtests(opener)
            opener.braced = False
            self._point = opener

    def _is_complete(self) -> bool:
        """Whether the document has met its plan. Another program's may then follow."""
        return bool(self._levels) and self._levels[0].planned == self._levels[0].points

    def _opener(self, depth: int) -> Point | None:
        return self._levels[depth + 1].opener if len(self._levels) > depth + 1 else None

    def _level(self, depth: int) -> _Level:
        """Return the level at this depth. The previous point opens it if braced, and is counted otherwise."""
        if depth > LIMITS.nesting:
            raise BadReportError(f"limit_exceeded: subtests are nested more than {LIMITS.nesting} deep")
        self.has_tap = True
        opener = None
        if self._point and self._point.braced and self._point.depth < depth:
            opener, self._point = self._point, None
        self._count_point()
        while len(self._levels) <= depth:
            self._levels.append(_Level(len(self._tally.cases), self._tally.failed, opener))
            opener = None
        return self._levels[depth]

    def _end_subtests(self, parent: Point) -> None:
        """End the innermost level, whose tests are this point's subtests."""
        level = self._levels.pop()
        self._check_plan(level, f" in the subtest `{parent.name}`")
        parent.is_group = True
        parent.child_failed = self._tally.failed > level.failed_before
        prefix_names(self._tally, level.first_case, parent.name)

    def _abandon_levels(self, keep: int) -> None:
        """Drop all but the `keep` outermost levels. Each is a block of subtests that never ended."""
        while len(self._levels) > keep:
            note_problem(self._tally, "is cut off: a subtest never ends")
            opener = self._levels.pop().opener
            if opener and opener.status == "failed":
                note_failure(self._tally, f"{opener.name} failed")

    def _check_plan(self, level: _Level, where: str) -> None:
        if level.planned is None:
            note_problem(self._tally, f"has no plan (1..N){where}, so it may be cut off")
        elif level.planned != level.points:
            note_problem(self._tally, f"planned {level.planned} tests{where}, but has {level.points}")
        elif level.numbers and not 1 <= min(level.numbers) <= max(level.numbers) <= level.planned:
            note_problem(self._tally, f"has a point numbered outside the plan 1..{level.planned}{where}")

    def _count_point(self) -> None:
        point, self._point = self._point, None
        if point is None:
            return
        name = qualified(point.name)
        is_top_failure = point.status == "failed" and not (point.depth or point.is_group)
        if is_top_failure and _EXIT_OF_A_FILE.search(point.message.text):
            self._count_file(name, point.file or point.name, point.output or point.explanation())
        elif is_top_failure and (found := _AVA_EXIT.fullmatch(name)):
            # AVA gives the uncaught error a point of its own, just before.
            cases, error = self._tally.cases, name
            if cases and cases[-1].status == "failed" and re.match(r"\w*Error\b", cases[-1].name):
                cases[-1], error = cases[-1]._replace(verdict=NOT_LOADED), cases[-1].message
            self._count_file(name, found[1], error)
        elif not point.is_group:
            count(self._tally, name, point.status, point.duration, point.explanation(), file=point.file)
        elif point.status == "failed" and not point.child_failed:
            note_failure(self._tally, f"{qualified(point.name)} failed", point.explanation())
        elif _OWN_FAILURE.search(point.message.text):
            self._tally.doubt = "other_failure"

    def _count_file(self, name: str, file: str, output: str) -> None:
        """Count the point by which Node or AVA say that a file's process failed."""
        if self._tally.cases and self._tally.cases[-1].file == file:
            count(self._tally, name, "failed", "", output, file=file)  # It did load, as it has tests.
            self._tally.doubt = "stopped_early"
        else:
            note_not_loaded(self._tally, qualified(file), output, file=file, counted_as=name)
