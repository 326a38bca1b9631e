"""Finds what became of the tests that passed in one run in another, and judges that: `tests_removed`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from evidence.model.bundles import Run
from evidence.model.findings import Judgement, Subject, finding, join_truncated
from evidence.model.rows import WHOLE, CaseRow, LoadFailureRow, StepRow
from evidence.model.tally import NOT_LOADED
from evidence.rules.results import counts_tests, tests_counted
from evidence.rules.test_names import Key, Tests, aligned, keyed

_WHOLE_ENDINGS = ("exited", "stopped")
_TELLING_LAST = ("skipped", "passed", "failed")
_LOG_SHOWN = 1000
_DOCTEST = re.compile(r".*\.rs - .*\(line \d+\).*|[\w-]+::doc::\S+\.(?:rs|md)\b.*|([\w.]+)::\1(\..*)?")


class Cases(NamedTuple):
    """The tests of a run or batch."""

    named: Tests
    unnamed_passes: int = 0
    """The passes of the steps whose readers count tests and do not name them."""
    unnamed_failures: int = 0
    load_failures: tuple[LoadFailureRow, ...] = ()
    problem: str = ""
    """Why a step gave none or only some of its tests."""
    log: str = ""
    """The end of that step's log."""
    is_missing: bool = False
    """Whether nobody has tried the run, so that `problem` says nothing of the commit."""
    altered: str = ""
    """How the files that it ran differed from its tree, as when a step rewrote a snapshot."""
    has_ended: bool = True
    """False if a test failed, and nothing shows that the runner went on to its end."""

    @property
    def passing(self) -> set[Key]:
        return {key for key, test in self.named.items() if test.status == "passed"}

    @property
    def passes(self) -> int:
        return len(self.passing) + self.unnamed_passes

    @property
    def has_run(self) -> bool:
        """Whether the runner got to any test."""
        return bool(self.named or self.unnamed_passes)

    @property
    def error(self) -> str:
        """The problem, with the last words of the log."""
        return f"{self.problem}\n{self.log[-_LOG_SHOWN:]}".strip()


Cells = Mapping[str, Cases]
"""The runs of one capability, by the name of each cell of its matrix. Most have only one."""


def tests_of(runs: Sequence[Run], cases: Iterable[Iterable[CaseRow]], min_pass_rate: float = 0) -> Cases:
    """Gather the tests of a run, or of a batch's runs. Where no reader counts any, each step is a test.

    A test of a batch has passed if it did in any run, and failed in no more than `min_pass_rate` allows.
    """
    if all("live_worktree_used" in run.manifest.reasons for run in runs):
        return Cases(
            {}, problem=f"it tested the checkout, not its own files: {runs[0].manifest.worktree_leaks}"
        )
    named: dict[Key, CaseRow] = {}
    unnamed, failed = [], defaultdict[Key, list[CaseRow]](list)
    for run, rows in zip(runs, cases, strict=True):
        counting = [step for step in run.steps if counts_tests(step)]
        names = {step.step for step in counting}
        listed = [row for row in rows if row.step in names] if counting else _steps_as_tests(run.steps)
        own = aligned(named, keyed(row for row in listed if row.verdict != NOT_LOADED))
        named |= {key: row for key, row in own.items() if key not in named or named[key].status != "passed"}
        for key in (key for key, row in own.items() if row.status == "failed"):
            failed[key].append(own[key])
        naming = {row.step for row in listed}
        only_counted = [step for step in counting if step.step not in naming]
        unnamed.append(
            (sum(step.passed for step in only_counted), -sum(step.failed for step in only_counted))
        )
    may_fail = int(len(runs) * (1 - Fraction(str(min_pass_rate))))
    named |= {key: rows[0] for key, rows in failed.items() if len(rows) > may_fail}
    passes, failures = max(sorted(unnamed)[: may_fail + 1], default=(0, 0))
    problems = [_problem(run) for run in runs]
    unloaded = {(row.name, row.file): row for run in runs for row in run.load_failures}
    found = Cases(named, passes, -failures, tuple(unloaded.values()), problems[0] if all(problems) else "")
    has_ended = all(step.whole in (None, WHOLE) for run in runs for step in run.steps)
    return found._replace(altered=max(run.manifest.snapshot_problems for run in runs), has_ended=has_ended)


def _steps_as_tests(steps: Sequence[StepRow]) -> list[CaseRow]:
    return [
        CaseRow(step.step, step.step, "passed" if step.result == "PASS" else "failed", "", "", step.detail)
        for step in steps
        if step.role == "test" and step.result != "not_run"
    ]


def broken_step(run: Run) -> StepRow | None:
    """Return the step that kept a run from giving all its tests, if one did. Failing tests do not."""
    is_counted = tests_counted(run.steps)
    for step in run.steps:
        is_cut_short = counts_tests(step) and not (step.total and step.ending in _WHOLE_ENDINGS)
        if is_cut_short or (not is_counted and step.role == "setup" and step.result != "PASS"):
            return next(iter(run.failed_steps), step) if step.ending == "not_run" else step
    return None


def names_every_test(run: Run) -> bool:
    """Tell whether a run counted tests, with no sign that a failure kept others from running."""
    is_cut_short = any(
        step.fault or step.whole == "stopped_early" or step.result in ("ERROR", "not_run")
        for step in run.steps
    )
    return tests_counted(run.steps) and not (is_cut_short or run.load_failures or broken_step(run))


def has_every_test(cells: Iterable[str], runs: Mapping[str, Sequence[Run]]) -> bool:
    """Tell whether each cell of a capability has runs, and all of those name every test."""
    return all(cell in runs and all(map(names_every_test, runs[cell])) for cell in cells)


def _problem(run: Run) -> str:
    if step := broken_step(run):
        gave = "only some of its" if run.manifest.total and tests_counted(run.steps) else "no"
        return f"it gave {gave} tests (step `{step.step}`: {step.detail or step.ending})"
    return ""


def is_doctest(test: CaseRow) -> bool:
    """Tell from its name whether a test is an example in the documentation of Rust or Python code."""
    return bool(_DOCTEST.fullmatch(test.name))


class Fate(NamedTuple):
    """A test that passed in one run and not in the other."""

    before: CaseRow
    after: CaseRow | None
    """The test in the later run. None if it is absent there."""

    @property
    def status(self) -> str:
        return self.after.status if self.after else "absent"


class Outcomes(NamedTuple):
    """What became of one capability's tests."""

    fates: list[Fate]
    added: list[CaseRow]
    fewer: str
    """How the passes fell in all, if they did. A test that now fails is not gone, so it counts as before."""
    fewer_counted: str
    """How the passes fell where a reader only counts, so that no name can show a loss."""
    is_counted: bool


def without(cells: Cells, is_left_out: Callable[[CaseRow], bool]) -> Cells:
    return {
        cell: cases._replace(named={key: test for key, test in cases.named.items() if not is_left_out(test)})
        for cell, cases in cells.items()
    }


def _by_cell_before(before: Cells, after: Cells, counterparts: Mapping[str, str], same_tests: bool) -> Cells:
    """Name the cells and tests of `after` as `before` does. Cells that a new axis split count as one."""
    joined: dict[str, Cases] = {}
    for cell, cases in after.items():
        name = counterparts.get(cell, cell)
        named = aligned(before[name].named if name in before else {}, cases.named, same_tests=same_tests)
        cases = cases._replace(named=named)
        joined[name] = _joined(joined[name], cases) if name in joined else cases
    return joined


def across_environments(runs: Iterable[Cases]) -> Cases:
    """Join the runs of one tree in several environments, as some tests run in only one of them."""
    return reduce(
        lambda one, other: _joined(one, other._replace(named=aligned(one.named, other.named))), runs
    )


def _joined(one: Cases, other: Cases) -> Cases:
    """Make one run of two whose keys agree. A failure in either shows, and a skip only if neither ran it."""
    named = {**one.named, **other.named}
    for key, test in one.named.items():
        named[key] = max(test, named[key], key=lambda each: _TELLING_LAST.index(each.status))
    return max(one, other, key=lambda each: (bool(each.problem), bool(each.log)))._replace(
        named=named,
        unnamed_passes=min(one.unnamed_passes, other.unnamed_passes),
        unnamed_failures=max(one.unnamed_failures, other.unnamed_failures),
        load_failures=one.load_failures + other.load_failures,
        altered=one.altered or other.altered,
        has_ended=one.has_ended and other.has_ended,
    )


def outcomes(before: Cells, after: Cells, counterparts: Mapping[str, str], *, same_tests: bool) -> Outcomes:
    """Follow each test that passed `before`. It may have moved from one cell to another.

    `counterparts` has the earlier name of each later cell. `same_tests` says that no test file differs.
    """
    after = _by_cell_before(before, after, counterparts, same_tests)
    old = {cell: cases.passing for cell, cases in before.items()}
    passed = {key: test for cell in old for key, test in before[cell].named.items() if key in old[cell]}
    failing, skipped, new = {}, {}, {}
    for cell, cases in after.items():
        new[cell], own = cases.passing, before[cell].named if cell in before else {}
        for key, test in cases.named.items():
            if test.status == "failed" and key in passed and (key not in own or key in old[cell]):
                failing[key] = test
                new[cell].add(key)
            elif test.status == "skipped":
                skipped[key] = test
    # An added cell may take tests over, but repeating others makes up for no loss.
    if old.keys() < new.keys():
        stayed = set().union(*(new[cell] for cell in old))
        new = {cell: keys if cell in old else keys - stayed for cell, keys in new.items()}
    was, now = (Counter(key for keys in side.values() for key in keys) for side in (old, new))
    lost = set(was - now) | {
        key for cell in old if cell in after for key in old[cell] - new[cell] if key in after[cell].named
    }
    is_counted = any(cases.unnamed_passes for side in (before, after) for cases in side.values())
    if is_counted and not all(cases.named for cases in after.values()):
        lost = set()  # They may be among those that were only counted.
    known = {key for cases in before.values() for key in cases.named}
    added = {key: test for cases in after.values() for key, test in cases.named.items() if key not in known}
    unnamed = [sum(cases.unnamed_passes for cases in side.values()) for side in (before, after)]
    totals = [(was.total(), now.total()), (len(was), len(now))]
    return Outcomes(
        [
            *(Fate(passed[key], failing[key]) for key in failing),
            *(Fate(passed[key], skipped.get(key)) for key in sorted(lost)),
        ],
        [] if is_counted and not known else list(added.values()),
        _fall((earlier + unnamed[0], later + unnamed[1]) for earlier, later in totals),
        _fall(
            (before[cell].passes, len(new[cell]) + after[cell].unnamed_passes)
            for cell in before
            if cell in after and (before[cell].unnamed_passes or after[cell].unnamed_passes)
        ),
        is_counted,
    )


def _fall(counts: Iterable[tuple[int, int]]) -> str:
    return next((f"{was} passed at the base, and {now} pass now" for was, now in counts if now < was), "")


def subject_of(test: CaseRow) -> Subject:
    return Subject(test.name, test.file)


def removed_tests(
    name: str, found: Outcomes, is_as_written: Callable[[CaseRow], bool] = lambda _: False
) -> Judgement:
    """Name the tests of a capability that passed at the base, and are now gone or skipped.

    It is a finding if fewer pass in all, and otherwise a warning, as after a rename. A test that keeps its
    name and is skipped was not renamed, and neither was one whose file `is_as_written`.
    """
    lost = [fate for fate in found.fates if fate.status != "failed"]
    fewer = found.fewer or found.fewer_counted
    certain = [
        fate
        for fate in lost
        if fewer or (fate.after and fate.after.name == fate.before.name) or is_as_written(fate.before)
    ]
    result = Judgement([], [])
    if certain or fewer:
        subjects = [subject_of(fate.before) for fate in certain]
        subjects += [Subject(name)] if found.fewer_counted or not subjects else []
        message = "; ".join(filter(None, [_listed(certain), fewer]))
        result.findings.append(finding("tests_removed", message, subjects=subjects))
    elif lost:
        hint = "If they were only renamed or moved, there is nothing to do."
        result.warnings.append(finding("tests_removed", f"{_listed(lost)}; no fewer pass in all", hint=hint))
    return result


def _listed(fates: Iterable[Fate]) -> str:
    return join_truncated(
        (f"{each.before.label} ({'skipped' if each.after else 'gone'})" for each in fates), 20
    )
