"""The metric `coverage.changed`, and the bounds on the metrics of a change."""

import posixpath
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from evidence.model.bundles import Run
from evidence.model.config import CHANGED_COVERAGE, NEW_FINDINGS, MetricCheck
from evidence.model.findings import Finding, Judgement, Subject, finding, join_truncated
from evidence.model.lines import (
    ChangedCoverage,
    ChangedLines,
    CoverageReport,
    FileChange,
    FileCoverage,
    Hunk,
    LineRange,
    NewFinding,
)
from evidence.model.rows import MetricRow
from evidence.rules.metrics import missed_bounds
from evidence.rules.report_paths import SourceTree

_LANGUAGES = (
    ".js .jsx .mjs .cjs .ts .tsx .mts .cts .vue .svelte",
    ".c .h .cc .cpp .cxx .hh .hpp .hxx .m .mm",
    ".java .kt .scala .groovy",
)
"""The suffixes that one coverage tool measures together."""
_NO_SOURCE = (".d.ts", ".d.mts", ".d.cts")
_NO_STATEMENT = re.compile(rb"[\s{}(),]*(?://.*)?")
_RUNS = re.compile(
    rb"\s*(?:(?:export|default|pub\S*|async)\s+)*"
    rb"(?:(?:def|func|function|fun|fn)[ *].*[^;\s]\s*$|(?:return|throw|raise|if|for|while) "
    rb"|(?:const|let|var) [^:]*=.*=>|(?:module\.)?exports\b.*(?:=>|function))"
)
"""How a line starts that only a file with behaviour has, and one of types or constants does not."""
_WITH_LINES = (
    "Give `metrics` a report with lines: `lcov` (Istanbul's and c8's reporter `lcovonly`), `cobertura`, "
    "`jacoco`, `go-cover`, or coverage.py's `coverage-json`."
)


class Measured(NamedTuple):
    """What coverage reports say of a commit's files."""

    files: Mapping[str, Sequence[FileCoverage]]
    ambiguous: Mapping[str, Sequence[str]]
    """The files that a path may mean, for each path that could mean several."""
    endings: frozenset[str]
    """How the paths of source files end, in the languages that the reports are of."""
    example: str
    """A path as one of the reports gives it, to show in a message."""


def endings_of(paths: Iterable[str]) -> frozenset[str]:
    """Return how these paths end, and those of other source files of the same languages."""
    endings = {posixpath.splitext(path)[1] or posixpath.basename(path) for path in paths} - {""}
    related = (suffixes for suffixes in map(str.split, _LANGUAGES) if endings.intersection(suffixes))
    return frozenset(endings.union(*related))


def has_only_totals(report: CoverageReport) -> bool:
    """Tell whether a report measures lines, and does not say which."""
    is_empty = (
        not report.stated.all_lines
        if report.stated
        else not any(file.lines for file in report.files.values())
    )
    return not (report.has_lines or is_empty)


def measured_files(reports: Iterable[CoverageReport], tree: SourceTree) -> Measured:
    """Assign the reports' lines to the commit's files."""
    files, ambiguous, paths = defaultdict(list), {}, list[str]()
    for report in reports:
        for path, meant in tree.resolve(report.files, report.roots, report.near).items():
            paths.append(path.replace("\\", "/"))
            if meant[1:]:
                ambiguous[path] = meant
            elif meant:
                files[meant[0]].append(report.files[path])
    return Measured(dict(files), ambiguous, endings_of(paths), paths[0] if paths else "")


def changed_coverage(
    measured: Measured, changes: Iterable[FileChange], should_be_measured: Callable[[str], bool]
) -> ChangedCoverage:
    """Find which added and changed lines ran. `should_be_measured` tells source files from others."""
    covered, count, uncovered, lacking = 0, 0, list[LineRange](), []
    for change in sorted(changes, key=lambda change: change.new_path):
        path, added = change.new_path, _added_lines(change.hunks)
        if path in measured.files:
            ran = _ran(measured.files[path], added)
            covered, count = covered + sum(ran.values()), count + len(ran)
            uncovered += _ranges(path, sorted(line for line in ran if not ran[line]))
        elif any(map(bytes.strip, added.values())) and not path.endswith(_NO_SOURCE):
            lacking += [path] if should_be_measured(path) else []
    return ChangedCoverage(
        percent=100 * covered / count if count else None,
        covered=covered,
        measured=count,
        uncovered=tuple(uncovered),
        not_measured=tuple(lacking),
    )


def _added_lines(hunks: Iterable[Hunk]) -> dict[int, bytes]:
    return {line: text for hunk in hunks for line, text in enumerate(hunk.new, hunk.new_start)}


def _ran(reports: Iterable[FileCoverage], added: Mapping[int, bytes]) -> dict[int, bool]:
    """Tell for each added line that is measured whether it ran, according to any report."""
    ran: dict[int, bool] = {}
    code: list[int] | None = None
    for report in reports:
        for line in added.keys() & report.lines.keys():
            ran[line] = report.lines[line] or ran.get(line, False)
        for block, (statements_ran, statements) in report.blocks.items():
            if code is None:  # A block also spans comments, blank lines and its own brackets.
                code = [line for line, text in added.items() if not _NO_STATEMENT.fullmatch(text)]
            first, last = (int(place.partition(".")[0]) for place in block.split(","))
            for line in code[bisect_left(code, first) : bisect_right(code, last)] if statements else ():
                ran[line] = bool(statements_ran) or ran.get(line, False)
    return ran


def _ranges(path: str, lines: Sequence[int]) -> Iterator[LineRange]:
    start = 0
    for index, line in enumerate(lines, 1):
        if index == len(lines) or lines[index] != line + 1:
            yield LineRange(path, lines[start], line)
            start = index


def doubts(
    name: str, measured: Measured, changes: Iterable[FileChange], coverage: ChangedCoverage
) -> Judgement:
    """Name the changed files that the reports lack, or may not mean.

    A file that is lacking only warns here, unless the reports have no file at all. See `unloaded_modules`.
    """
    changed = {change.new_path for change in changes if any(hunk.new for hunk in change.hunks)}
    unclear = {path: files for path, files in measured.ambiguous.items() if changed.intersection(files)}
    blocking = [
        finding(
            "metric_out_of_bounds",
            f"`{name}` is in doubt: the report's `{path}` is ambiguous, and may be {join_truncated(files)}",
            hint="Have the coverage tool write full paths, or paths from the project's folder.",
            subjects=[Subject(name, file) for file in files if file in changed],
        )
        for path, files in unclear.items()
    ]
    named = {file for files in unclear.values() for file in files}
    if not (lacking := [file for file in coverage.not_measured if file not in named]):
        return Judgement(blocking, [])
    message = f"`{name}` leaves out changed files that no report has: {join_truncated(lacking)}"
    subjects = [Subject(name, file) for file in lacking]
    if measured.files or measured.ambiguous:
        return Judgement(blocking, [finding("file_not_measured", message, subjects=subjects)])
    message += f"; no path in the reports, such as `{measured.example}`, is a file of the commit"
    hint = "Have the tool report the committed sources: by source maps, if the tests run built files."
    return Judgement([finding("metric_out_of_bounds", message, "", hint, subjects)], [])


def unloaded_modules(
    measured: Measured, changes: Iterable[FileChange], coverage: ChangedCoverage, sources: Iterable[str]
) -> dict[str, int]:
    """Count the lines of each new file that no report has, and that would be there had a test loaded it.

    Such a file has behaviour, and the nearest files of its kind are measured. So types, migrations, stories
    and settings that the project leaves out are not among them, nor is a file that the base had.
    """

    def place(path: str) -> tuple[str, tuple[str, ...]]:
        folder, name = posixpath.split(path)
        return folder, tuple(name.split(".")[1:-1])  # the kind, as in `cart.stories.tsx`

    lacking, endings = set(coverage.not_measured), tuple(measured.endings)
    new = {each.new_path: each.hunks for each in changes if not each.old_path and each.new_path in lacking}
    others = (path for path in sources if path not in new and path.endswith(endings)) if new else ()
    is_measured = dict.fromkeys(map(place, others), False) | dict.fromkeys(map(place, measured.files), True)
    found = {}
    for path, hunks in new.items():
        (folder, kind), lines = place(path), _added_lines(hunks).values()
        while folder and (folder, kind) not in is_measured:
            folder = posixpath.dirname(folder)
        if is_measured.get((folder, kind)) and any(map(_RUNS.match, lines)):
            found[path] = sum(not _NO_STATEMENT.fullmatch(line) for line in lines)
    return found


def unproven_minimum(
    name: str, least: float | None, coverage: ChangedCoverage, unloaded: Mapping[str, int]
) -> Iterator[Finding]:
    """Refuse a minimum that would be missed if the lines of `unloaded_modules` were counted as not run."""
    if least and unloaded and 100 * coverage.covered < least * (coverage.measured + sum(unloaded.values())):
        yield finding(
            "metric_out_of_bounds",
            f"`{name}` is not shown to reach {least:g}: no report has the new {join_truncated(unloaded)}",
            hint="Test the new code. A file that you leave out of coverage on purpose needs accepting once.",
            subjects=[Subject(name, file) for file in unloaded],
        )


def missed_change_bounds(
    check: MetricCheck, run: Run, values: Mapping[str, float], files: Iterable[str]
) -> Iterator[Finding]:
    """Hold a check to its bounds, with these values for the metrics of the change.

    `files` are those with uncovered lines or new results, by which the finding can be accepted.
    """
    rows = [MetricRow.model_construct(name=name, value=values[name], unit="", step="") for name in values]
    subjects = tuple(Subject(check.metric, file) for file in dict.fromkeys(files)) or (Subject(check.metric),)
    hint = "Test the uncovered lines." if check.min is not None else "Fix the new findings."
    for found in missed_bounds(check, replace(run, metrics=[*run.metrics, *rows])):
        yield replace(found, hint=hint, subjects=subjects)


def lack_of_lines(name: str, reports: Collection[CoverageReport]) -> Finding | None:
    """Say why these reports cannot give the coverage of changed lines, if they cannot."""
    if reports and not any(map(has_only_totals, reports)):
        return None
    lack = "a report has only totals" if reports else "no step's `metrics` gave a coverage report"
    return finding("metric_out_of_bounds", f"`{name}` needs coverage by line, and {lack}", hint=_WITH_LINES)


def judge_unmeasured(check: MetricCheck, why: Finding) -> Judgement:
    """Judge a check whose metric has no value. Only `not_compared` lets it pass."""
    found = [replace(why, subjects=(Subject(check.metric),))]
    return Judgement([], found) if why.code == "not_compared" else Judgement(found, [])


def lines_to_show(
    coverages: Mapping[str, ChangedCoverage], found: Mapping[str, tuple[NewFinding, ...]]
) -> ChangedLines:
    """Sum up the measured metrics. Of several steps' coverage, that of all wins, or else the lowest."""
    lowest = min(coverages.values(), key=lambda each: (each.percent is None, each.percent), default=None)
    every = tuple(each for results in found.values() for each in results)
    return ChangedLines(
        coverage=coverages.get(CHANGED_COVERAGE, lowest),
        new_findings=found.get(NEW_FINDINGS, every) if found else None,
    )
