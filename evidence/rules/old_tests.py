"""Judges a change by the tests that it started from, which were run on its code.

That run is judged test by test, and never by its exit status or its metrics.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from evidence.model.check import Changes, OldTests, UnloadedFile
from evidence.model.findings import Finding, Judgement, Subject, finding, join_truncated
from evidence.model.rows import CaseRow, LoadFailureRow
from evidence.rules.change_facts import (
    ChangeFacts,
    Exchanged,
    Touched,
    named_test,
    named_tests,
    passing_tests,
)
from evidence.rules.named_tests import is_ambiguous, names_test
from evidence.rules.removed_tests import (
    Cells,
    Fate,
    Outcomes,
    is_doctest,
    outcomes,
    removed_tests,
    subject_of,
    without,
)
from evidence.rules.stopping_files import is_package
from evidence.rules.test_files import has_test_name, is_manifest

_MISSING_PACKAGE = re.compile(
    r"No module named|Cannot find (module|package)|ERR_MODULE_NOT_FOUND|Failed to resolve import|ELSPROBLEMS"
    r"|cannot load such file|Can't locate \S+ in @INC|no required module provides|missing go\.sum entry"
)
_EXPECTATION = re.compile(
    r"(?i)(expected|received|actual|got|want|left|right)( \w+)? ?:|snapshot:|assertion `"
)
_CAUSE_SHOWN, _NAMED = 300, 5


def compare_tests(facts: ChangeFacts) -> tuple[Judgement, Changes]:
    """Return what the comparison holds against a change, and its summary."""
    name, touched = facts.capability, facts.touched
    # A change that touches no test file has just run the old tests on the new code.
    old = facts.old or (Exchanged(facts.head, "") if touched.is_compared and not touched.tests else None)
    is_doubtful = _may_lack_packages(facts)
    problem = next((cases.error for cases in facts.base.values() if cases.problem), "")
    base, findings, summaries = facts.base, [], []
    has_stand_in = bool(old and is_doubtful and any(cases.passes for cases in old.cells.values()))
    if old and has_stand_in:
        base = _stand_in(facts, old)
        if facts.runner_settings and (problem or any(cases.load_failures for cases in facts.base.values())):
            message = (
                "the base does not run with today's packages, and the change edits how tests are run in "
                f"{_few(facts.runner_settings)}, so a test that it leaves out would not show"
            )
            hint = "Change the packages and those settings in separate changes, or have a reviewer accept it."
            findings.append(finding("base_unusable", message, facts.base_path, hint, [Subject(name)]))
    elif problem:
        message = f"the base has no tests to compare with: {_cause(problem, with_last=True)}"
        findings.append(finding("base_unusable", message, facts.base_path, subjects=[Subject(name)]))
        base = {}
    same_tests = touched.is_compared and not touched.tests
    judged = found = outcomes(base, facts.head, facts.counterparts, same_tests=same_tests)
    if facts.old:
        summary, unloaded = _judge_old_tests(facts, base, findings, strict=is_doubtful or bool(problem))
        summaries.append(summary)
        if excused := unloaded & {fate.before for fate in found.fates}:  # They raise nothing else.
            judged = outcomes(
                without(base, excused.__contains__), facts.head, facts.counterparts, same_tests=False
            )
    elif same_tests:
        findings.extend(_replaced(replace(facts, old=old), base, found))
    removed = removed_tests(name, judged, lambda test: same_tests and test.file in touched.test_files)
    changes = Changes(
        added=named_tests(name, found.added if base else ()),
        removed=named_tests(name, (fate.before for fate in found.fates if fate.status == "absent")),
        skipped=named_tests(name, (fate.before for fate in found.fates if fate.status == "skipped")),
        test_files=tuple(touched.tests),
        old_tests=tuple(summaries),
        not_compared=tuple(f"{name}: {note}" for note in _notes(facts, base, found, has_stand_in)),
    )
    return Judgement(findings + removed.findings, removed.warnings), changes


def missing_old_run(facts: ChangeFacts) -> list[Finding]:
    """Demand the run of the old tests of a change that touches tests and code. A release needs none."""
    is_missing = facts.touched.both and not facts.old
    return [finding("no_evidence", "the base's tests were not run on the new code")] if is_missing else []


def summary_of_failed(facts: ChangeFacts) -> Changes:
    """Return the summary for a capability that does not pass. It is blocked, so its old tests are not run."""
    judgement, changes = compare_tests(facts)
    notes = [found.message for found in judgement.findings if found.code == "base_unusable"]
    if facts.touched.both:
        notes.append("it does not pass, so its old tests were not run")
    if changes.removed and not all(cases.has_ended for cases in facts.head.values()):
        notes.append("its runner may have stopped early, so a removed test may only not have run")
    said = (f"{facts.capability}: {note}" for note in notes)
    return replace(changes, not_compared=(*changes.not_compared, *said))


def _notes(facts: ChangeFacts, base: Cells, found: Outcomes, has_stand_in: bool) -> Iterator[str]:
    """Say what the comparison left out, or could not do in the usual way."""
    touched = facts.touched
    if has_stand_in:
        yield "the base does not pass with today's packages, so its tests on the new code stand for it"
    if found.is_counted and base:
        was, now = (sum(cases.passes for cases in side.values()) for side in (base, facts.head))
        yield f"its reader only counts, so only the counts were compared: {was} passed, and now {now}"
    if not touched.code:
        return
    if shared := sorted(
        {test.file or "doctests" for test in passing_tests(base) if _shares_a_file(test, touched)}
    ):
        yield f"these tests share a file with the code, and ran as they are now: {_few(shared)}"
    elif not touched.is_compared:
        yield "its `test_files` is empty, so no old tests were run"
    elif not (touched.test_files or any(path.endswith(".rs") for path in touched.code)):
        yield "none of its files counts as a test file, so no old tests were run; set `test_files`"


def _may_lack_packages(facts: ChangeFacts) -> bool:
    """Tell whether something is wrong at the base that may only come from the packages of the change."""
    if any(cases.is_missing for cases in facts.base.values()):
        return False
    texts = []
    for cases in facts.base.values():
        texts += [test.message for test in cases.named.values() if test.status == "failed"]
        texts += [row.message for row in cases.load_failures]
        texts += [cases.error + cases.log] if cases.problem or cases.unnamed_failures else []
    has_other_packages = any(map(is_manifest, facts.touched.code)) and not facts.touched.keeps_packages
    return bool(texts) and (has_other_packages or any(map(_MISSING_PACKAGE.search, texts)))


def _stand_in(facts: ChangeFacts, old: Exchanged) -> Cells:
    """Return the base's tests, with those that pass on the new code counted as having passed at the base."""
    base = dict(facts.base)
    for cell, cases in old.cells.items():
        if (theirs := base.get(name := facts.counterparts.get(cell, cell))) is not None:
            passing = {key: cases.named[key] for key in cases.passing}
            lost = {
                fate.before for fate in outcomes({name: theirs}, {name: cases}, {}, same_tests=True).fates
            }
            passing |= {key: test for key, test in theirs.named.items() if test in lost}
            base[name] = theirs._replace(
                named=passing, unnamed_passes=max(cases.unnamed_passes, theirs.unnamed_passes), problem=""
            )
    return base


def _judge_old_tests(
    facts: ChangeFacts, base: Cells, findings: list[Finding], *, strict: bool
) -> tuple[OldTests, set[CaseRow]]:
    """Add `old_test_fails` and `old_tests_unusable`. Return the summary, and the tests that did not load.

    Under `strict`, nothing shows which tests passed at the base, so every one that fails counts.
    """
    assert facts.old
    name, old, touched = facts.capability, facts.old, facts.touched
    found = _old_outcomes(facts, base)
    fates, fewer = found.fates, found.fewer_counted
    if _has_other_names(found, base):
        fates, fewer, strict = [], found.fewer, True
    known = {fate.after for fate in fates}
    failures = (
        test for cases in old.cells.values() for test in cases.named.values() if test.status == "failed"
    )
    fates += [Fate(test, test) for test in dict.fromkeys(failures) if strict and test not in known]
    unloaded = _unloaded(name, old, base, fates, touched, strict=strict or bool(fewer))
    quarantine = [
        pattern
        for pattern in facts.quarantine
        if not any(is_ambiguous(pattern, cases.named.values()) for cases in base.values())
    ]
    excused = {test for tests in unloaded.values() for test in tests}
    fates = [
        fate
        for fate in fates
        if fate.before not in excused
        if not any(names_test(pattern, fate.before.name, fate.before.file) for pattern in quarantine)
    ]
    uncounted = [sum(cases.unnamed_failures for cases in side.values()) for side in (base, old.cells)]
    if uncounted[1] > (0 if strict else uncounted[0]):
        fewer = f"{uncounted[1]} of the old tests fail on the new code"
    elif fewer:
        fewer = "" if unloaded else f"of the old tests, {fewer}"

    edited = f"the change edited {_few(each.path for each in touched.tests)}"
    findings.extend(_failures(name, fates, fewer, edited, is_assumed=strict))
    has_run = any(cases.has_run for cases in old.cells.values())
    is_all = not has_run or (bool(excused) and excused >= set(passing_tests(base)))
    findings.extend(_unusable(name, list(unloaded), edited, is_all=is_all))
    summary = OldTests(
        capability=name,
        path=old.path,
        passed=sum(cases.passes for cases in old.cells.values()),
        failing=tuple(named_test(name, fate.after or fate.before, fate.status) for fate in fates),
        unusable=tuple(unloaded),
    )
    return summary, excused


def _old_outcomes(facts: ChangeFacts, base: Cells) -> Outcomes:
    """Follow the base's tests into their run on the new code. No test of the change stands for one."""
    assert facts.old
    cells = without(facts.old.cells, lambda test: _shares_a_file(test, facts.touched))
    before = without(base, lambda test: _shares_a_file(test, facts.touched))
    return outcomes(before, cells, facts.counterparts, same_tests=True)


def _replaced(facts: ChangeFacts, base: Cells, found: Outcomes) -> Iterator[Finding]:
    """Report the tests of untouched files that only seem to run, as the change's code has their namesakes."""
    if not any(_shares_a_file(test, facts.touched) for test in passing_tests(facts.head)):
        return
    known, fates = {fate.before for fate in found.fates}, _old_outcomes(facts, base).fates
    lost = [
        each for each in fates if each.before not in known and each.before.file in facts.touched.test_files
    ]
    yield from _failures(facts.capability, lost, "", "the change runs another test in its place")


def _has_other_names(found: Outcomes, base: Cells) -> bool:
    """Tell whether the same tests ran under names of another kind, as after a change of reader."""
    is_all_absent = {fate.before for fate in found.fates if not fate.after} == set(passing_tests(base))
    return bool(found.added and found.fates) and is_all_absent and not found.fewer


def _shares_a_file(test: CaseRow, touched: Touched) -> bool:
    """Tell whether a test lies in code that the change touches, so that its old form was not run."""
    if test.file and not test.file.endswith(".rs"):
        return test.file in touched.code
    return is_doctest(test) and (not test.file or test.file in touched.code)


def _unloaded(
    name: str, run: Exchanged, before: Cells, fates: Sequence[Fate], touched: Touched, *, strict: bool
) -> dict[UnloadedFile, set[CaseRow]]:
    """Say which files or packages of an exchanged run did not load, each with the tests lost to it."""
    absent = {fate.before for fate in fates if not fate.after}
    # A manifest may list a new test file, which then has to stay. It must not be an old one, moved.
    added = {each.path for each in touched.tests if each.how == "added" and has_test_name(each.path)}
    if any(each.how == "removed" for each in touched.tests):
        added = set()
    units: dict[str, tuple[str, set[CaseRow]]] = {}

    def note(unit: str, message: str, tests: Iterable[CaseRow] = ()) -> None:
        lost = units.setdefault(unit, (message, set()))[1]
        lost.update(tests)
        absent.difference_update(lost)

    rows = [row for cases in run.cells.values() for row in cases.load_failures]
    for row in sorted(rows, key=lambda row: not row.name):
        if (tests := list(filter(row.covers, absent))) or strict:
            note(_unit(row), row.message, tests)
    for row in run.set_aside:
        if row.file not in added:
            own = [test for test in passing_tests(before) if test.file == row.file]
            note(
                _unit(row), row.message, own + [test for test in absent if not test.file and row.covers(test)]
            )
    stopped = next((cases.error for cases in run.cells.values() if cases.problem), "")
    if stopped and (absent or (strict and not units)):  # A step that the change adds may have no old test.
        note("", stopped, absent)
    # A runner that is told to update its snapshots passes whatever the code does.
    altered = max(cases.altered for cases in run.cells.values())
    if altered and not any(cases.altered for cases in before.values()):
        note("", f"they did not stay as they were written: {altered}")
    return {
        UnloadedFile(capability=name, name=unit, tests=len(tests), message=message): tests
        for unit, (message, tests) in units.items()
    }


def _unit(row: LoadFailureRow) -> str:
    return row.name if is_package(row) else row.file or row.name


def _failures(
    name: str, fates: Sequence[Fate], counted: str, edited: str, *, is_assumed: bool = False
) -> Iterator[Finding]:
    """Yield a finding for each old test that fails, and one for all that are skipped or absent."""
    passed = "It is taken to have passed" if is_assumed else "It passed"
    hint = f"{passed} at the base, and {edited}. Fix the code, unless the behaviour changed on purpose."
    failing = {subject_of(fate.after): fate.after for fate in fates if fate.after and fate.status == "failed"}
    for test in failing.values():  # Several steps may run the same test.
        message = (
            f"{test.label} fails on the new code: {_cause(test.verdict or test.message) or 'see its log'}"
        )
        yield finding("old_test_fails", message, hint=hint, subjects=[subject_of(test)])
    if missing := [fate for fate in fates if fate.status != "failed"]:
        names = join_truncated((f"{fate.before.label} ({fate.status})" for fate in missing), 20)
        subjects = [subject_of(fate.before) for fate in missing]
        yield finding("old_test_fails", f"these do not run on the new code: {names}", "", hint, subjects)
    if counted:
        yield finding("old_test_fails", counted, hint=hint, subjects=[Subject(name)])


def _unusable(name: str, files: Sequence[UnloadedFile], edited: str, *, is_all: bool) -> Iterator[Finding]:
    """Yield a finding for each file or package that does not load, or just one if that `is_all` of them."""
    hint = (
        f"The old tests in it were not judged, and {edited}. Keep what they use, unless it went on purpose."
    )
    for group in [files] if is_all and files else [[each] for each in files]:
        what = _few(each.name for each in group if each.name) or "the old tests"
        lost = sum(each.tests for each in group)
        message = f"{what} cannot run on the new code" + (f" ({lost} lost)" if lost else "")
        subjects = [Subject(each.name, each.name) if each.name else Subject(name) for each in group]
        cause = _cause(group[0].message, with_last=not group[0].name)
        yield finding("old_tests_unusable", f"{message}: {cause}", hint=hint, subjects=subjects)


def missed(facts: ChangeFacts) -> int:
    """Count the base's passing tests that did not even run on the new code."""
    found = _old_outcomes(facts, facts.base)
    return sum(not fate.after for fate in found.fates) or bool(found.fewer_counted)


def _few(names: Iterable[str]) -> str:
    return join_truncated(names, _NAMED)


def _cause(message: str, *, with_last: bool = False) -> str:
    """Put a message in one short line: its first, and those that say what was expected and what came."""
    message = re.sub(r": [|>][-+]?\n", ": ", message)  # TAP puts a long value on the next line.
    said = [" ".join(line.split()) for line in message.splitlines() if line.strip()]
    start = said[:2] if said and said[0].endswith(":") else said[:1]
    lines = [*start, *filter(_EXPECTATION.match, said), *(said[-1:] if with_last else ())]
    return "; ".join(dict.fromkeys(lines)).replace(":; ", ": ")[:_CAUSE_SHOWN]
