"""Compares the tests of a change with those of its base: `tests_removed` and `base_unusable`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from evidence.model.bundles import Record, Run
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.rows import CaseRow
from evidence.model.statuses import statuses
from evidence.rules.results import counts_tests

_WHOLE_ENDINGS = ("exited", "stopped")


class Cases(NamedTuple):
    """The tests of a run or batch."""

    named: Mapping[str, str]
    """Each test's status."""
    unnamed_passes: int
    """From readers that only count."""

    @property
    def passing(self) -> set[str]:
        return {name for name, status in self.named.items() if status == "passed"}


class Removal(NamedTuple):
    """The report of tests that are gone."""

    finding: Finding
    fails: bool
    """False if as many tests pass as before, as after a rename."""


class _Passes(NamedTuple):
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
    """Say why the base's evidence is no measure of its tests. A base whose tests fail still is one."""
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


def removed_tests(before: Mapping[str, Cases], after: Mapping[str, Cases]) -> Removal | None:
    """Name the tests that passed at the base and are now gone or skipped.

    Both sides hold the cells of one capability, by name. A test may move from one cell to another.
    """
    old, new = ({cell: tests.passing for cell, tests in side.items()} for side in (before, after))
    moved = {name for cell in new for name in new[cell] - old.get(cell, set())}
    failing = {name for tests in after.values() for name, status in tests.named.items() if status == "failed"}
    lost: dict[str, str] = {}
    for cell, passing in old.items():
        now = after[cell].named if cell in after else {}
        for name in sorted(passing - new.get(cell, set())):
            if now.get(name) == "skipped":
                lost[name] = "skipped"
            elif name not in moved and name not in failing:
                lost.setdefault(name, "gone")
    # A test that fails now is still there. The gate has excused it, or there would be no comparison.
    kept = {cell: new[cell] | (old.get(cell, set()) & failing & after[cell].named.keys()) for cell in new}
    was, now_passing = _passes(before, old), _passes(after, kept)
    fewer = [(one, other) for one, other in zip(was, now_passing, strict=True) if other < one]
    has_unnamed = any(tests.unnamed_passes for tests in (*before.values(), *after.values()))
    count = (
        f"{fewer[0][0]} passed at the base, and {fewer[0][1]} pass now" if fewer else "no fewer pass in all"
    )
    if has_unnamed and not (lost and all(tests.named for tests in after.values())):
        return Removal(finding("tests_removed", count), True) if fewer else None
    if not lost:
        return None
    names = join_truncated((f"{name} ({fate})" for name, fate in lost.items()), 20)
    return Removal(finding("tests_removed", f"{names}; {count}"), bool(fewer))


def _passes(cells: Mapping[str, Cases], passing: Mapping[str, set[str]]) -> _Passes:
    """Count how many pass over all cells, and how many different ones: a new cell must not hide a loss."""
    unnamed = [tests.unnamed_passes for tests in cells.values()]
    return _Passes(
        sum(map(len, passing.values())) + sum(unnamed), len(set().union(*passing.values())) + sum(unnamed)
    )
