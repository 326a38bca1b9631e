"""Coverage reports, as the metrics `coverage.lines` and `coverage.branches`, in percent.

Each reader yields the counts of one report. A report that measures no line is refused, as producers write
100% for it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import BinaryIO, NamedTuple

from evidence.model.tally import Metric
from evidence.readers.json_stream import JsonStream, table
from evidence.readers.streams import BadReportError, lines
from evidence.readers.xml_stream import documents

_GO_BLOCK = re.compile(r"(.+:\d+\.\d+,\d+\.\d+) (\d{1,15}) (\d{1,20})")
_GO_MODE = re.compile(r"mode: (?:set|count|atomic)")
_LCOV_LINE = re.compile(r"DA:(\d+),(-?[\d.e+]+)(?:,.*)?|BRDA:(\d+,.*),(-|-?[\d.e+]+)")
_SOME_HITS = re.compile(r"[0.]*[1-9][\d.eE+]*")
_CONDITIONS = re.compile(r"\((\d{1,15})/(\d{1,15})\)")


class Covered(NamedTuple):
    """How many lines and branches one report says were reached, and how many there are."""

    lines: int
    all_lines: int
    branches: int = 0
    all_branches: int = 0


def percentages(reports: Iterable[Covered]) -> Iterator[Metric]:
    """Add the reports up, as those of a project's modules should be, and give the percentages."""
    total = Covered(*map(sum, zip(*reports, strict=True)))
    yield Metric("coverage.lines", 100 * total.lines / total.all_lines, "%")
    if total.all_branches:
        yield Metric("coverage.branches", 100 * total.branches / total.all_branches, "%")


def _count(value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", str(value)):
        raise BadReportError("its totals are missing, or are not counts")
    return int(str(value))


def _covered(*counts: object) -> Covered:
    covered = Covered(*map(_count, counts))
    if not covered.all_lines:
        raise BadReportError("measures no line; check which sources the coverage tool was given")
    if covered.lines > covered.all_lines or covered.branches > covered.all_branches:
        raise BadReportError("claims to cover more than it measures")
    return covered


def read_json(stream: BinaryIO) -> Iterator[Covered]:
    """Read `coverage json` of coverage.py, or Istanbul's `json-summary`."""
    json = JsonStream(stream)
    while json.find(r'\n\{\s*"'):
        report = json.select({"totals": None, "total": None})
        if totals := table(report.get("totals")):
            branches = (totals.get(key, 0) for key in ("covered_branches", "num_branches"))
            yield _covered(totals.get("covered_lines"), totals.get("num_statements"), *branches)
        elif total := table(report.get("total")):
            kinds = (table(total.get(kind)) for kind in ("lines", "branches"))
            yield _covered(*(kind.get(key, 0) for kind in kinds for key in ("covered", "total")))


def read_go(stream: BinaryIO) -> Iterator[Covered]:
    """Read `go test -coverprofile`.

    Go measures statements. With -coverpkg, each package lists every block.
    """
    statements: dict[str, int] = {}
    reached: set[str] = set()
    has_mode = False
    for line in filter(None, map(str.strip, lines(stream, bool))):
        if _GO_MODE.fullmatch(line):
            has_mode = True
        elif has_mode and (block := _GO_BLOCK.fullmatch(line)):
            statements[block[1]] = int(block[2])
            if int(block[3]):
                reached.add(block[1])
        elif has_mode:
            raise BadReportError(f"is cut off, or is no Go coverage profile, at {line[:100]!r}")
    if has_mode:
        yield _covered(sum(statements[block] for block in reached), sum(statements.values()))


def read_lcov(stream: BinaryIO) -> Iterator[Covered]:
    """Read an LCOV tracefile. A source has a record for each test name, and any of them may cover a line."""
    hits: dict[str, defaultdict[str, dict[str, bool]]] = {"DA": defaultdict(dict), "BRDA": defaultdict(dict)}
    source, has_begun = None, False
    for line in filter(None, map(str.strip, lines(stream, bool))):
        if line.startswith("SF:"):
            if source is not None:
                break
            source, has_begun = line, True
        elif line == "end_of_record":
            source, has_begun = None, False
        elif line.startswith(("DA:", "BRDA:")):
            if source is None or not (found := _LCOV_LINE.fullmatch(line)):
                raise BadReportError(f"is cut off, or is no LCOV tracefile, at {line[:100]!r}")
            places, place = hits[line.partition(":")[0]][source], found[1] or found[3]
            places[place] = places.get(place, False) or bool(_SOME_HITS.fullmatch(found[2] or found[4]))
        elif line.startswith("TN:") or "TN:".startswith(line) or "SF:".startswith(line):
            has_begun = True
    if has_begun:
        raise BadReportError("is cut off: a record has no `end_of_record`")
    if hits["DA"]:
        yield _covered(*_hit_and_all(hits["DA"].values()), *_hit_and_all(hits["BRDA"].values()))


def _hit_and_all(sources: Collection[dict[str, bool]]) -> tuple[int, int]:
    return sum(sum(places.values()) for places in sources), sum(map(len, sources))


def read_cobertura(stream: BinaryIO) -> Iterator[Covered]:
    """Read the totals in Cobertura's root element, or count its lines where an older producer gives none."""
    names = ("lines-covered", "lines-valid", "branches-covered", "branches-valid")
    header: dict[str, str] = {}
    counted: Counter[str] = Counter()

    def element(path: list[str], attributes: dict[str, str]) -> None:
        if len(path) == 1:
            header.update(attributes)
        elif path[-3:] == ["class", "lines", "line"]:
            counted["lines-valid"] += 1
            counted["lines-covered"] += bool(_SOME_HITS.fullmatch(attributes.get("hits", "")))
            if found := _CONDITIONS.search(attributes.get("condition-coverage", "")):
                counted["branches-covered"] += int(found[1])
                counted["branches-valid"] += int(found[2])

    for _ in documents(stream, "coverage", element):
        has_totals = header.keys() >= set(names[:2])
        yield _covered(*(header.get(name, 0) if has_totals else counted[name] for name in names))
        header.clear()
        counted.clear()


def read_jacoco(stream: BinaryIO) -> Iterator[Covered]:
    """Read JaCoCo's counters for the whole report, which include those of its packages and classes."""
    counts: dict[str, tuple[int, int]] = {}

    def element(path: list[str], attributes: dict[str, str]) -> None:
        if path == ["report", "counter"]:
            covered, missed = (_count(attributes.get(name)) for name in ("covered", "missed"))
            counts[attributes.get("type", "")] = covered, covered + missed

    for _ in documents(stream, "report", element):
        yield _covered(*counts.get("LINE", (0, 0)), *counts.get("BRANCH", (0, 0)))
        counts.clear()
