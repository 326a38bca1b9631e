"""Coverage reports: which lines and branches ran, and the percentages that follow from them.

A reader that is given `names` may leave out the lines of files that have none of these last names.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from json import loads
from typing import Any, BinaryIO

from evidence.model.lines import Count, CoverageReport, FileCoverage, Totals
from evidence.model.tally import Metric
from evidence.readers.cases import Excerpt
from evidence.readers.json_stream import JsonStream, array, table
from evidence.readers.streams import BadReportError, EmptyReportError, blocks, lines
from evidence.readers.xml_stream import Elements, documents
from evidence.rules.report_paths import SourceTree

_GO_BLOCK = re.compile(r"(.+):(\d{1,15}\.\d+,\d{1,15}\.\d+) (\d{1,15}) (\d{1,20})")
_GO_MODE = re.compile(r"mode: (?:set|count|atomic)")
# Node writes `undefined` where a source map has no line. lcov marks an unreachable branch with `U`.
_LCOV_LINE = re.compile(r"DA:(?:(\d{1,15})|undefined),(-?[\d.e+]+)(?:,.*)?")
_LCOV_BRANCH = re.compile(r"BRDA:((?:\d+|undefined),)[ef]*(U?)[ef]*(.*),(-|-?[\d.e+]+)")
_LCOV_RUN = re.compile(
    r"^((?:DA:[1-9][0-9]{0,14}+,(?:0|[1-9][0-9]{0,30}+)\n)++|(?:BRDA:.*\n)++)", re.MULTILINE
)
_PLAIN_XML_LINES = re.compile(
    rb'(?:<line number="[1-9][0-9]{0,14}+" hits="(?:0|[1-9][0-9]{0,30}+)"(?:/>| branch="false"/>)\s*+)++'
)
_SOME_HITS = re.compile(r"[0.]*[1-9][\d.eE+]*")
_CONDITIONS = re.compile(r"\((\d{1,15})/(\d{1,15})\)")
_RAN: tuple[Count, Count] = ((0, 1), (1, 1))

Names = Container[str] | None


class _Files(dict[str, FileCoverage]):
    """A report's files by their paths, as they are read."""

    def __init__(self, names: Names) -> None:
        self._names, self._last, self._has_lines = names, FileCoverage(), False

    def begin(self, path: str) -> tuple[FileCoverage, bool]:
        """Return a file's entry, and whether its lines are wanted. The first ones always are."""
        self._has_lines = self._has_lines or bool(self._last.lines or self._last.blocks)
        self._last = self.setdefault(path, FileCoverage())
        return self._last, self._names is None or not self._has_lines or _file_name(path) in self._names


def percentages(reports: Sequence[CoverageReport], tree: Callable[[], SourceTree]) -> Iterator[Metric]:
    """Yield `coverage.lines` and `coverage.branches`. Reports of the same source are merged line by line.

    Raises BadReportError if no line is measured, as producers write 100% for that.
    """
    by_line = [report for report in reports if report.has_lines]
    if len(sources := _by_source(by_line, tree)) < sum(len(report.files) for report in by_line):
        parts = [_counted(map(_merged, sources)), *(_own(each) for each in reports if not each.has_lines)]
    else:
        parts = list(map(_own, reports))
    total = Totals(*map(sum, zip(*parts, strict=True)))
    if not total.all_lines:
        raise BadReportError("measures no line; check which sources the coverage tool was given")
    for name, (ran, count) in {"lines": total[:2], "branches": total[2:]}.items():
        if count:
            yield Metric(f"coverage.{name}", 100 * ran / count, "%", uncovered=count - ran)


def _own(report: CoverageReport) -> Totals:
    return report.stated or _counted(report.files.values())


def _by_source(
    reports: Sequence[CoverageReport], tree: Callable[[], SourceTree]
) -> Collection[list[FileCoverage]]:
    """Group what the reports say by source file. An ambiguous path is taken for a file of its own."""
    names = Counter(name for report in reports for name in set(map(_file_name, report.files)))
    known = tree() if max(names.values(), default=0) > 1 else SourceTree(())
    sources = defaultdict(list)
    for number, report in enumerate(reports):
        for path, files in known.resolve(report.files, report.roots, report.near).items():
            source = (number, path) if files[1:] else files[0] if files else (path, *report.roots)
            sources[source].append(report.files[path])
    return sources.values()


def _file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def _merged(files: Iterable[FileCoverage]) -> FileCoverage:
    whole = FileCoverage()
    for file in files:
        whole.lines |= {line: ran or whole.lines.get(line, False) for line, ran in file.lines.items()}
        for ours, theirs in ((whole.blocks, file.blocks), (whole.branches, file.branches)):
            for key, count in theirs.items():
                _keep_most(ours, key, count)
    return whole


def _keep_most(counts: dict[Any, Count], key: object, count: Count) -> None:
    """Keep the higher counts. Where a report only counts a line's branches, no more is known to have run."""
    old = counts.setdefault(key, count)
    if old != count:
        counts[key] = max(old[0], count[0]), max(old[1], count[1])


def _counted(files: Iterable[FileCoverage]) -> Totals:
    ran = count = branches_ran = branches = 0
    for file in files:
        ran += sum(file.lines.values()) + sum(each[0] for each in file.blocks.values())
        count += len(file.lines) + sum(each[1] for each in file.blocks.values())
        branches_ran += sum(each[0] for each in file.branches.values())
        branches += sum(each[1] for each in file.branches.values())
    return _totals(ran, count, branches_ran, branches)


def _count(value: object) -> int:
    text = str(value)
    if not (text.isdigit() and text.isascii() and len(text) < 16):
        raise BadReportError("its totals or line numbers are missing, or are not counts")
    return int(text)


def _totals(*counts: object) -> Totals:
    totals = Totals(*map(_count, counts))
    if totals.lines > totals.all_lines or totals.branches > totals.all_branches:
        raise BadReportError("claims to cover more than it measures")
    return totals


def read_json(stream: BinaryIO, names: Names = None) -> Iterator[CoverageReport]:
    """Read `coverage json` of coverage.py, or Istanbul's `json-summary`, which has no lines."""
    json = JsonStream(stream)
    while json.find(r'\n\{\s*"'):
        report = CoverageReport(files := _Files(names))
        for key in json.members():
            if key == "files" and json.peek() == "{":
                for path in json.members():
                    _python_file(json, *files.begin(path))
            elif key == "totals" and (totals := table(json.value())):
                branches = (totals.get(key, 0) for key in ("covered_branches", "num_branches"))
                report.stated = _totals(totals.get("covered_lines"), totals.get("num_statements"), *branches)
            elif key == "total" and (total := table(json.value())):
                kinds = (table(total.get(kind)) for kind in ("lines", "branches"))
                report.stated = _totals(*(kind.get(key, 0) for kind in kinds for key in ("covered", "total")))
            elif key not in ("totals", "total"):
                json.skip()
        if report.stated:
            yield report


def _python_file(json: JsonStream, file: FileCoverage, is_wanted: bool) -> None:
    keys = ("executed_lines", "missing_lines", "excluded_lines", "executed_branches", "missing_branches")
    if not is_wanted or json.peek() != "{":
        json.skip()
        return
    lists = json.select(dict.fromkeys(keys))
    ran, missed, excluded = (map(_count, array(lists.get(key))) for key in keys[:3])
    file.lines = dict.fromkeys(set(ran).difference(excluded, [0]), True) | dict.fromkeys(missed, False)
    for key, count in zip(keys[3:], reversed(_RAN), strict=True):
        file.branches |= dict.fromkeys(map(str, array(lists.get(key))), count)


def read_go(stream: BinaryIO, names: Names = None) -> Iterator[CoverageReport]:
    """Read `go test -coverprofile`. With -coverpkg, each package lists every block."""
    files, has_mode, last = _Files(names), False, None
    for line in filter(None, map(str.strip, lines(stream, bool))):
        if has_mode and (block := _GO_BLOCK.fullmatch(line)):
            if block[1] != last:
                file, is_wanted = files.begin(last := block[1])
            if is_wanted:
                _keep_most(file.blocks, block[2], (int(block[3]) if int(block[4]) else 0, int(block[3])))
        elif _GO_MODE.fullmatch(line):
            has_mode = True
        elif has_mode:
            raise BadReportError(f"is cut off, or is no Go coverage profile, at {line[:100]!r}")
    if has_mode:
        yield CoverageReport(files)


def read_lcov(stream: BinaryIO, names: Names = None) -> Iterator[CoverageReport]:
    """Read an LCOV tracefile. A source has a record for each test name, and any of them may cover a line."""
    tracefile = _Tracefile(names)
    try:
        for block in blocks(stream):
            tracefile.read(block.decode(errors="replace"))
    except EmptyReportError:  # Istanbul writes this for a package with no code.
        yield CoverageReport()
    if tracefile.has_begun:
        raise BadReportError(_Tracefile.CUT_OFF)
    if tracefile.files:
        yield CoverageReport(tracefile.files)


class _Tracefile:
    CUT_OFF = "is cut off: a record has no `end_of_record`"

    def __init__(self, names: Names) -> None:
        self.files = _Files(names)
        self.has_begun = self._is_wanted = False
        self._file: FileCoverage | None = None

    def read(self, text: str) -> None:
        # Every second piece is a run of `DA:` or of `BRDA:` lines. They are most of a report.
        for index, piece in enumerate(_LCOV_RUN.split(text)):
            if index % 2 and self._file and not self._is_wanted:
                continue
            if index % 2 and self._file and piece.startswith("DA:"):
                _add_lines(self._file.lines, piece[3:-1].replace("\nDA:", ","))
            else:
                for line in filter(None, map(str.strip, piece.split("\n"))):
                    self._line(line)

    def _line(self, line: str) -> None:
        file = self._file
        if file and (found := _LCOV_BRANCH.fullmatch(line)):
            if not found[2]:
                _keep_most(file.branches, found[1] + found[3], _RAN[bool(_SOME_HITS.fullmatch(found[4]))])
        elif file and (found := _LCOV_LINE.fullmatch(line)):
            if found[1]:
                number = int(found[1])
                file.lines[number] = bool(_SOME_HITS.fullmatch(found[2])) or file.lines.get(number, False)
        elif line.startswith(("DA:", "BRDA:")):
            raise BadReportError(f"is cut off, or is no LCOV tracefile, at {line[:100]!r}")
        elif line.startswith("SF:"):
            if file:
                raise BadReportError(self.CUT_OFF)
            (self._file, self._is_wanted), self.has_begun = self.files.begin(line[3:]), True
        elif line == "end_of_record":
            self._file, self.has_begun = None, False
        elif line.startswith("TN:") or "TN:".startswith(line) or "SF:".startswith(line):
            self.has_begun = True


def read_cobertura(stream: BinaryIO, names: Names = None) -> Iterator[CoverageReport]:
    """Read Cobertura's XML. Several classes may list a line of one source, and so do their methods."""
    for document in documents(stream, lambda: _Cobertura(names), _fold):
        document.report.roots += (source.text.strip() for source in document.sources)
        yield document.report


def _fold(chunk: bytes) -> bytes:
    """Make one element of each run of plain lines, with their numbers and hits, to parse them faster."""

    def folded(run: re.Match[bytes]) -> bytes:
        # The `t` of `hits` and each tag's end become the commas.
        numbers = run[0].translate(bytes.maketrans(b"t>", b",,"), b'<linumberhsacf="/ \t')
        return b'<line folded="%b"/>' % numbers

    return _PLAIN_XML_LINES.sub(folded, chunk)


def _add_lines(known: dict[int, bool], text: str) -> None:
    """Add lines from their numbers and hits in turn, between commas. JSON's parser reads those fastest."""
    try:
        if text.encode().translate(None, b"0123456789, "):
            raise ValueError(text)
        numbers = loads(f"[{text}]")
        new = dict(zip(numbers[::2], map(bool, numbers[1::2]), strict=True))
    except ValueError:
        raise BadReportError("has a line that is not a number and its hits") from None
    if 2 * len(new) == len(numbers) and known.keys().isdisjoint(new.keys()):
        known |= new
    else:
        for number, hits in zip(numbers[::2], numbers[1::2], strict=True):
            known[number] = hits > 0 or known.get(number, False)


class _Cobertura(Elements):
    root = "coverage"
    _TOTALS = ("lines-covered", "lines-valid", "branches-covered", "branches-valid")

    def __init__(self, names: Names) -> None:
        super().__init__()
        self._files = _Files(names)
        self.report = CoverageReport(self._files)
        self._file = FileCoverage()
        self._depth_of_lines = -1
        self.sources: list[Excerpt] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "line":
            if len(self.parents) == self._depth_of_lines:
                self._line(attributes)
        elif tag == "class":
            self._file, is_wanted = self._files.begin(attributes.get("filename", ""))
            if not is_wanted:
                self.skip(tag)
            self._depth_of_lines = len(self.parents) + 2
        elif tag == "source":
            self.sources.append(Excerpt())
            self.read_text(self.sources[-1])
        elif not self.parents and attributes.keys() >= set(self._TOTALS[:2]):
            self.report.stated = _totals(*(attributes.get(name, 0) for name in self._TOTALS))

    def _line(self, attributes: dict[str, str]) -> None:
        known = self._file.lines
        if "folded" in attributes:
            _add_lines(known, attributes["folded"].rstrip(", "))
            return
        try:
            number = int(attributes["number"])
        except (KeyError, ValueError):  # It still counts, as a line that no change can touch.
            number = -1 - len(known)
        known[number] = bool(_SOME_HITS.fullmatch(attributes.get("hits", ""))) or known.get(number, False)
        if found := _CONDITIONS.search(attributes.get("condition-coverage", "")):
            _keep_most(self._file.branches, number, (int(found[1]), int(found[2])))


def read_jacoco(stream: BinaryIO, names: Names = None) -> Iterator[CoverageReport]:
    """Read JaCoCo's XML. Each group of an aggregate report is a module, and counts as a report."""
    for document in documents(stream, lambda: _Jacoco(names)):
        counters = document.counters
        stated = _totals(*counters.get("LINE", (0, 0)), *counters.get("BRANCH", (0, 0)))
        yield from [each for each in document.reports if each.has_lines] or [CoverageReport(stated=stated)]


class _Jacoco(Elements):
    root = "report"

    def __init__(self, names: Names) -> None:
        super().__init__()
        self._names, self._files = names, _Files(names)
        self.reports = [CoverageReport(self._files)]
        self.counters: dict[str, Count] = {}
        self._package, self._file = "", FileCoverage()

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "line":
            number, known = _count(attributes.get("nr")), self._file.lines
            known[number] = attributes.get("ci", "0") != "0" or known.get(number, False)
            ran, missed = attributes.get("cb", "0"), attributes.get("mb", "0")
            if not ran == missed == "0":
                _keep_most(self._file.branches, number, (_count(ran), _count(ran) + _count(missed)))
        elif tag == "sourcefile":
            path = f"{self._package}/{attributes.get('name', '')}".lstrip("/")
            self._file, is_wanted = self._files.begin(path)
            if not is_wanted:
                self.skip(tag)
        elif tag == "class":
            self.skip(tag)
        elif tag == "package":
            self._package = attributes.get("name", "")
        elif tag == "group":
            self._files = _Files(self._names)
            self.reports.append(CoverageReport(self._files, near=attributes.get("name", "")))
        elif tag == "counter" and len(self.parents) == 1:
            covered, uncovered = (_count(attributes.get(name)) for name in ("covered", "missed"))
            self.counters[attributes.get("type", "")] = covered, covered + uncovered
