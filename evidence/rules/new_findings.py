"""The metric `findings.new`: which of an analyser's results the base of a change did not have."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import NamedTuple

from evidence.model.config import MetricCheck
from evidence.model.findings import Finding, finding
from evidence.model.lines import (
    SUPPRESSED,
    FileChange,
    NewFinding,
    Result,
    Scan,
)
from evidence.model.manifest import Manifest
from evidence.rules.metrics import new_metric
from evidence.rules.provenance import is_of_known_tree
from evidence.rules.report_paths import SourceTree

_NUMBER = re.compile(r"\b\d+\b")


class Placed(NamedTuple):
    """An analyser's result, and whether its path is that of one file of its commit."""

    result: Result
    is_known: bool


def placed_results(scans: Iterable[Scan], tree: SourceTree) -> list[Placed]:
    """Give the results that are not suppressed their paths from the repository's top, where that is clear."""
    placed = []
    for scan in scans:
        files = tree.resolve({result.path for result in scan.results if result.path}, near=scan.near)
        for result in scan.results:
            if result.level != SUPPRESSED:
                is_known = len(meant := files.get(result.path, [])) == 1
                placed.append(Placed(result._replace(path=meant[0]) if is_known else result, is_known))
    return placed


class _Position(NamedTuple):
    """Where a result is, in terms that the base and the change share."""

    file: str
    """Its path after the change."""
    line: int | None = None
    """Its number after the change, if the change left the line alone."""
    hunk: int | None = None
    text: bytes | None = None
    """The line without its white space, if the change touched it."""


def _position(placed: Placed, changes: Mapping[str, FileChange], *, at_base: bool) -> _Position:
    path, line = placed.result.path, placed.result.line
    if not placed.is_known:
        return _Position(path, 0)
    if (change := changes.get(path)) is None:
        return _Position(path, line)
    file = change.new_path or path
    index = (
        bisect_right(change.hunks, line, key=lambda hunk: hunk.old_start if at_base else hunk.new_start) - 1
    )
    if index < 0:
        return _Position(file, line)
    hunk = change.hunks[index]
    start, lines = (hunk.old_start, hunk.old) if at_base else (hunk.new_start, hunk.new)
    if line < start + len(lines):
        return _Position(file, None, index, b"".join(lines[line - start].split()))
    return _Position(file, line - start - len(lines) + hunk.new_start + len(hunk.new))


_SAME_PLACE: tuple[Callable[[_Position], Hashable], ...] = (
    lambda at: at.line is not None and (at.file, at.line),
    lambda at: at.text is not None and (at.file, at.text),
    lambda at: at.hunk is not None and (at.file, at.hunk),
    lambda at: at.text is not None and (at.text,),
)
"""How a result stays the same one, surest first: its line is untouched, has moved within its file, was
edited, or has moved to another file. A key is False where it does not apply."""


def new_findings(
    before: Iterable[Placed], after: Iterable[Placed], changes: Collection[FileChange]
) -> list[NewFinding]:
    """Return the results that the base did not have. Each of the base's answers for one result at most.

    Two results can be the same if their rules are, and their messages but for numbers.
    """

    def described(results: Iterable[Placed], at_base: bool) -> list[tuple[Result, Hashable, _Position]]:
        by_path = {change.old_path if at_base else change.new_path: change for change in changes}
        return [
            (each.result, (each.result.rule, _NUMBER.sub("0", each.result.message)), position)
            for each in results
            for position in [_position(each, by_path, at_base=at_base)]
        ]

    theirs, ours = described(before, True), described(after, False)
    for place_of in _SAME_PLACE:
        waiting = defaultdict(list)
        for each in theirs:
            waiting[each[1], place_of(each[2])].append(each)
        unmatched = []
        for each in ours:
            if (place := place_of(each[2])) and (same := waiting.get((each[1], place))):
                same.pop()
            else:
                unmatched.append(each)
        theirs, ours = [each for left in waiting.values() for each in left], unmatched
    return [
        NewFinding(file=each.path, line=each.line, level=each.level, rule=each.rule, message=each.message)
        for each in sorted(each[0] for each in ours)
    ]


def lack_of_scans(name: str) -> Finding:
    """Refuse a bound on new findings where the change's run has no SARIF log."""
    message = f"`{name}` needs a SARIF log, and no step's `metrics` gave one"
    hint = 'Give the analyser\'s step `metrics = { format = "sarif", path = "..." }`.'
    return finding("metric_out_of_bounds", message, hint=hint)


def lack_of_base_scans(name: str, base_runs: Iterable[Manifest], *, is_new: bool) -> Finding:
    """Refuse a base that has no SARIF log, as one may be lost. It only warns where the metric is new.

    That is so if the base has no such capability (`is_new`), or a run of its known tree passed without a log.
    """
    if is_new or any(is_of_known_tree(each) and each.result == "PASS" for each in base_runs):
        return new_metric(MetricCheck.model_construct(metric=name))
    return finding("base_unusable", f"the base's run has no SARIF log for `{name}`")
