"""Compares the tests of a change with those of its base: `tests_removed` and `base_unusable`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from evidence.model.bundles import Record, Run
from evidence.model.findings import Finding, Judgement, finding, join_truncated
from evidence.model.rows import CaseRow
from evidence.model.statuses import statuses
from evidence.rules.results import counts_tests

_WHOLE_ENDINGS = ("exited", "stopped")
_BEST_LAST = ("skipped", "failed", "passed")


class Cases(NamedTuple):
    """The tests of a run or batch."""

    named: Mapping[str, str]
    """Each test's status."""
    unnamed_passes: int
    """From readers that only count."""

    @property
    def passing(self) -> set[str]:
        return {name for name, status in self.named.items() if status == "passed"}


class _Passes(NamedTuple):
    """Two counts of a matrix's passing tests. Neither may fall."""

    in_all_cells: int
    distinct: int


def tests_of(runs: Sequence[Run], cases: Iterable[Iterable[CaseRow]]) -> Cases:
    """Gather the tests of a run, or of a batch's runs. One that passed in any of them has passed."""
    named: dict[str, str] = {}
    unnamed = 0
    for run, rows in zip(runs, cases, strict=True):
        counting = {step.step for step in run.steps if counts_tests(step)}
        own = statuses([(row for row in rows if row.step in counting)], with_step=False)
        named |= {name: status for name, status in own.items() if named.get(name) != "passed"}
        counted = sum(step.passed for step in run.steps if step.step in counting)
        unnamed = max(unnamed, counted - Counter(own.values())["passed"])
    return Cases(named, unnamed)


def unusable_base(record: Record, path: str) -> Finding | None:
    """Return `base_unusable` if no run of the base gave all its tests. Whether they passed plays no part."""
    causes = [_why_unusable(run) for run in record.runs]
    return finding("base_unusable", f"the base's run {causes[0]}", path) if all(causes) else None


def _why_unusable(run: Run) -> str | None:
    if "live_worktree_used" in run.manifest.reasons:
        return f"tested the checkout, not the base: {run.manifest.worktree_leaks}"
    for step in run.steps:
        is_whole = step.total and step.ending in _WHOLE_ENDINGS
        if counts_tests(step) and not is_whole:
            broken = next((row for row in run.steps if row.result in ("FAIL", "ERROR")), step)
            gave = "only some of its" if step.total else "no"
            return (
                f"gave {gave} tests in step `{step.step}` (`{broken.step}`: {broken.detail or broken.ending})"
            )
    return None


def by_base_cell(cells: Mapping[str, Cases], counterparts: Mapping[str, str]) -> dict[str, Cases]:
    """Name HEAD's cells as the base does. Those into which a new axis split one cell count as that one."""
    joined: dict[str, Cases] = {}
    for cell, tests in cells.items():
        name = counterparts.get(cell, cell)
        named, unnamed = joined.get(name, Cases({}, 0))
        best = {
            test: max(status, named.get(test, status), key=_BEST_LAST.index)
            for test, status in tests.named.items()
        }
        joined[name] = Cases({**named, **best}, unnamed + tests.unnamed_passes)
    return joined


def removed_tests(before: Mapping[str, Cases], after: Mapping[str, Cases]) -> Judgement:
    """Name the tests that passed at the base and are now gone or skipped.

    That is a finding if fewer pass in all, and a warning otherwise, as after a rename. Both sides hold the
    cells of one capability, by name. A test may move from one cell to another.
    """
    old = {cell: tests.passing for cell, tests in before.items()}
    new = {cell: tests.passing | _newly_failing(cell, tests, before) for cell, tests in after.items()}
    # An added cell may take tests over, but repeating others makes up for no loss.
    if old.keys() < new.keys():
        stayed = set().union(*(new[cell] for cell in old))
        new = {cell: names if cell in old else names - stayed for cell, names in new.items()}
    lost = _lost(old, new, after)
    counts = zip(_passes(before, old), _passes(after, new), strict=True)
    fewer = next((f"{was} passed at the base, and {now} pass now" for was, now in counts if now < was), None)
    if not all(tests.named for tests in after.values()) and _have_unnamed(before, after):
        lost = {}  # They may be among those that were only counted.
    names = join_truncated((f"{name} ({fate})" for name, fate in lost.items()), 20)
    if fewer:
        return Judgement([finding("tests_removed", f"{names}; {fewer}" if names else fewer)], [])
    return Judgement([], [finding("tests_removed", f"{names}; no fewer pass in all")] if names else [])


def _have_unnamed(*sides: Mapping[str, Cases]) -> bool:
    return any(tests.unnamed_passes for side in sides for tests in side.values())


def _newly_failing(cell: str, tests: Cases, before: Mapping[str, Cases]) -> set[str]:
    """Return the tests that passed at the base and fail now. They are excused, and not lost."""
    own = before[cell].named if cell in before else {}
    return {
        name
        for name, status in tests.named.items()
        if status == "failed"
        and own.get(name, "passed") == "passed"
        and any(each.named.get(name) == "passed" for each in before.values())
    }


def _lost(
    old: Mapping[str, set[str]], new: Mapping[str, set[str]], after: Mapping[str, Cases]
) -> dict[str, str]:
    """Say what became of each test that passes in fewer cells, or that its own cell now skips."""
    was, now = (Counter(name for names in side.values() for name in names) for side in (old, new))
    skipped = {
        name for tests in after.values() for name, status in tests.named.items() if status == "skipped"
    }
    lost = {name: "skipped" if name in skipped else "gone" for name in sorted(was - now)}
    for cell in (cell for cell in old if cell in after):
        lost |= {name: "skipped" for name in sorted(old[cell]) if after[cell].named.get(name) == "skipped"}
    return lost


def _passes(cells: Mapping[str, Cases], passing: Mapping[str, set[str]]) -> _Passes:
    """Count how many pass over all cells, and how many different ones: a new cell must not hide a loss."""
    unnamed = [tests.unnamed_passes for tests in cells.values()]
    return _Passes(
        sum(map(len, passing.values())) + sum(unnamed), len(set().union(*passing.values())) + sum(unnamed)
    )
