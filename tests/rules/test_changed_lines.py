"""`coverage.changed` and `findings.new`, from reports and hunks in memory."""

import difflib
import random

import pytest

from evidence.model.config import MetricCheck
from evidence.model.lines import (
    SUPPRESSED,
    ChangedCoverage,
    CoverageReport,
    FileChange,
    FileCoverage,
    Hunk,
    Result,
    Scan,
    Totals,
)
from evidence.rules import changed_lines as rules
from evidence.rules.new_findings import (
    Placed,
    lack_of_base_scans,
    lack_of_scans,
    new_findings,
    placed_results,
)
from evidence.rules.report_paths import SourceTree
from tests.rules.facts import codes, manifest, run


def change(before, after, old="a.py", new="a.py"):
    sides = [text.encode().splitlines() for text in (before, after)]
    steps = difflib.SequenceMatcher(None, *sides, autojunk=False).get_opcodes()
    hunks = [Hunk(i + 1, sides[0][i:j], k + 1, sides[1][k:m]) for how, i, j, k, m in steps if how != "equal"]
    return FileChange(old, new, hunks)


def coverage(changes, *reports, files=("a.py",)):
    measured = rules.measured_files([CoverageReport(each) for each in reports], SourceTree(files))
    found = rules.changed_coverage(measured, changes, lambda path: "test" not in path)
    return found, rules.doubts("coverage.changed", measured, changes, found)


def spans(found):
    return [(each.first, each.last) for each in found.uncovered]


def test_counts_only_changed_lines_that_are_measured_and_any_report_may_cover_one():
    unit = {"a.py": FileCoverage({1: False, 2: True, 3: False, 4: False, 6: False, 7: False})}
    other = {"./a.py": FileCoverage({2: False, 3: False, 7: True})}
    found, doubts = coverage([change("old\n", "old\n2\n3\n4\n# 5\n6\n7\n")], unit, other)
    assert (found.percent, found.covered, found.measured, spans(found)) == (40, 2, 5, [(3, 4), (6, 6)])
    assert doubts == ([], [])


def test_a_change_of_no_measured_line_has_no_percentage():
    found, _ = coverage([change("a\nb\n", "a\n# new\n")], {"a.py": FileCoverage({1: False})})
    assert (found.percent, found.uncovered, found.not_measured) == (None, (), ())


def test_a_go_block_leaves_out_its_comments_and_brackets():
    source = "func F(n int) int {\n\tif n < 0 {\n\t\t// why\n\t\treturn -1\n\t}\n\n\treturn 1\n}\n"
    blocks = {"1.19,2.11": (1, 1), "2.11,5.3": (0, 1), "7.2,7.10": (1, 1), "8.1,999999999999.1": (0, 0)}
    found, _ = coverage([change("", source)], {"a.py": FileCoverage(blocks=blocks)})
    assert (found.covered, found.measured, spans(found)) == (3, 4, [(4, 4)])


def test_names_source_files_that_no_report_has():
    added = [change("", "x\n", "", path) for path in ("b.py", "test_b.py", "types.d.ts")]
    added += [change("", "\n", "", "__init__.py"), change("x\n", "", "gone.py", "")]
    found, (blocking, [warning]) = coverage(added, {"a.py": FileCoverage({1: True})})
    assert (found.not_measured, blocking, warning.code) == (("b.py",), [], "file_not_measured")


def unloaded(path, text, old=""):
    reported = {name: FileCoverage({1: True}) for name in ("app/a.py", "src/a.ts", "go/a.go")}
    files = [*reported, "setup.py", "app/migrations/0001.py", path]
    measured, changes = (
        rules.measured_files([CoverageReport(reported)], SourceTree(files)),
        [change("", text, old, path)],
    )
    return rules.unloaded_modules(measured, changes, rules.changed_coverage(measured, changes, bool), files)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("app/b.py", "def f():\n\n    pass\n"),
        ("app/new/b.py", "async def f():\r\n    pass\r\n"),
        ("src/b.tsx", "export const f = (a: A) =>\n  <b />\n"),
        ("src/b.js", "// why\nexport default function () {\n  g()\n}\n"),
        ("src/b.ts", "class B {\n  return 1\n"),
        ("go/new/b.go", "package b\nfunc F() {}\n"),
    ],
)
def test_a_new_module_among_measured_ones_was_not_loaded(path, text):
    assert unloaded(path, text) == {path: 2}
    assert unloaded(path, text, old=path) == {}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("src/types.ts", "export interface A {\n  if: () => void\n  return: 1\n}\ntype F = () => A\n"),
        ("src/host.ts", "declare function f(): void\nexport function g(): void;\nlet h: () => void\n"),
        ("go/types.go", "package a\ntype F func(int) int\nconst N = 1\n"),
        ("app/new/__init__.py", "from a import b\n"),
        ("app/migrations/0002.py", "def f(): pass\n"),
        ("docs/conf.py", "def f(): pass\n"),
        ("src/a.stories.ts", "export const f = () => 1\n"),
    ],
)
def test_types_and_the_kinds_of_file_that_a_project_leaves_out_are_no_unloaded_modules(path, text):
    assert unloaded(path, text) == {}


def test_an_ambiguous_path_blocks_only_if_it_may_be_a_changed_file():
    report, files = {"m.py": FileCoverage({1: True})}, ("x/m.py", "y/m.py", "z.py")
    found, ([blocking], warnings) = coverage([change("", "1\n", "", "x/m.py")], report, files=files)
    assert (found.percent, blocking.code, warnings) == (None, "metric_out_of_bounds", [])
    assert "x/m.py, y/m.py" in blocking.message
    assert [each.file for each in blocking.subjects] == ["x/m.py"]
    edits = FileChange("x/m.py", "x/m.py", [Hunk(1, [b"gone"], 1, []), Hunk(5, [], 4, [b"new"])])
    assert codes(coverage([edits], report, files=files)[1].findings) == ["metric_out_of_bounds"]
    assert coverage([change("", "1\n", "", "z.py")], report, files=files)[1][0] == []


def lint(files):
    """Find each word that starts with `bad`, as an analyser would."""
    results = [
        Result(path, number, "error", "R1", f"`{word}` is bad, see line {number}")
        for path, text in files.items()
        for number, line in enumerate(text.splitlines(), 1)
        for word in line.split()
        if word.startswith("bad")
    ]
    return placed_results([Scan(results)], SourceTree(files))


def new(before, after, *changes):
    changes = changes or [
        change(before.get(path, ""), after.get(path, ""), path, path) for path in before | after
    ]
    return [(each.file, each.line) for each in new_findings(lint(before), lint(after), changes)]


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        ("bad\n", "1\n2\nbad\n", []),
        ("bad\n1\n2\n3\n", "1\n2\n3\n    bad\n", []),
        ("1\nf bad\n2\n", "1\ng bad x\n2\n", []),
        ("bad\n1\n", "bad\n1\nbad\n", [3]),
        ("1\nbad\n", "bad\n1\nbad\n", [1]),
        ("bad_import\n1\n", "bad_name\n1\n", [1]),
        ("f bad\n1\n2\n", "1\n2\ng bad\n", [3]),
        ("bad\n", "", []),
        ("1\n2\nbad\n3\n", "1\nx\ny\n2\nbad\n3\nbad\n", [7]),
    ],
)
def test_a_result_is_new_unless_it_only_moved_or_its_line_was_edited(before, after, lines):
    assert new({"a.py": before}, {"a.py": after}) == [("a.py", line) for line in lines]


def test_a_result_may_move_to_another_file_but_not_be_copied_there():
    assert new({"a.py": "1\nbad\n"}, {"a.py": "1\n", "b.py": "bad\n"}) == []
    assert new({"a.py": "bad\n"}, {"a.py": "bad\n", "b.py": "bad\n"}) == [("b.py", 1)]
    assert new({"a.py": "bad\n"}, {"b.py": "1\nbad\n"}, change("bad\n", "1\nbad\n", "a.py", "b.py")) == []


def test_random_edits_of_other_lines_leave_exactly_the_added_results_new():
    choose = random.Random(1)
    for _ in range(200):
        before = [f"{choose.choice(['bad', 'ok'])} {number}" for number in range(20)]
        after = [line for line in before if "bad" in line or choose.random() < 0.6]
        for number in range(choose.randrange(8)):
            after.insert(choose.randrange(len(after) + 1), f"{choose.choice(['bad', 'ok'])} new{number}")
        expected = [("a.py", n) for n, line in enumerate(after, 1) if line.startswith("bad new")]
        assert new({"a.py": "\n".join(before)}, {"a.py": "\n".join(after)}) == expected


def test_reports_that_name_no_file_of_the_commit_block():
    _, (blocking, warnings) = coverage([change("", "x\n")], {"dist/b.py": FileCoverage({1: True})})
    assert (codes(blocking), warnings) == (["metric_out_of_bounds"], [])
    assert "`dist/b.py`" in blocking[0].message


def test_a_source_file_is_of_a_language_that_the_reports_measure():
    assert rules.endings_of(["src/a.py", "bin/tool"]) == {".py", "tool"}
    assert ".tsx" in rules.endings_of(["a.js"])


@pytest.mark.parametrize(
    ("lines", "stated", "expected"),
    [({1: True}, None, False), ({}, None, False), ({-1: True}, None, True), ({}, 5, True), ({}, 0, False)],
)
def test_a_report_with_totals_alone_cannot_measure_a_change(lines, stated, expected):
    files = {"a.py": FileCoverage(lines), "empty.py": FileCoverage()}
    report = CoverageReport(files, None if stated is None else Totals(0, stated))
    assert rules.has_only_totals(report) is expected


def test_a_result_gets_the_commits_path_unless_that_is_unclear_or_it_is_suppressed():
    results = [Result(path, 1, "error", "R1", "") for path in ("a.py", "m.py")]
    scan = Scan([*results, Result("src/a.py", 2, SUPPRESSED, "R1", "")])
    placed = placed_results([scan], SourceTree(["src/a.py", "x/m.py", "y/m.py"]))
    assert [(each.result.path, each.is_known) for each in placed] == [("src/a.py", True), ("m.py", False)]


def test_a_result_on_an_untouched_line_does_not_answer_for_one_elsewhere():
    def at(path, line):
        return [Placed(Result(path, line, "error", "R1", ""), True)]

    for other in (at("a.py", 2), at("b.py", 1)):
        assert len(new_findings(at("a.py", 1), other, [])) == 1


def test_a_missed_bound_is_about_the_files_that_miss_it():
    def files(value, *uncovered):
        check = MetricCheck(metric="coverage.changed", min=80)
        found = rules.missed_change_bounds(check, run(), {"coverage.changed": value}, uncovered)
        return [subject.file for each in found for subject in each.subjects]

    assert (files(80, "a.py"), files(79, "a.py", "b.py"), files(79)) == ([], ["a.py", "b.py"], [""])


def test_a_metric_with_no_value_blocks_unless_the_base_never_had_it():
    def sides(why):
        return tuple(map(codes, rules.judge_unmeasured(MetricCheck(metric="findings.new", max=0), why)))

    def of_base(*runs, is_new=False):
        return sides(lack_of_base_scans("findings.new", runs, is_new=is_new))

    assert sides(rules.lack_of_lines("coverage.changed", [])) == (["metric_out_of_bounds"], [])
    assert sides(lack_of_scans("findings.new")) == (["metric_out_of_bounds"], [])
    assert of_base(is_new=True) == of_base(manifest()) == ([], ["not_compared"])
    assert of_base(manifest(verification_reason="dirty_at_end")) == ([], ["not_compared"])
    unverified = manifest(verification_reason="live_worktree_used")
    assert of_base() == of_base(manifest(result="FAIL"), unverified) == (["base_unusable"], [])


def test_the_coverage_of_all_steps_is_shown_or_else_the_lowest():
    def shown(percents):
        rest = {"covered": 0, "measured": 0, "uncovered": (), "not_measured": ()}
        coverages = {name: ChangedCoverage(percent=each, **rest) for name, each in percents.items()}
        return rules.lines_to_show(coverages, {}).coverage.percent

    steps = {"a:coverage.changed": None, "b:coverage.changed": 80, "c:coverage.changed": 50}
    assert (shown(steps), shown(steps | {"coverage.changed": 90})) == (50, 90)


def test_a_block_with_no_statement_measures_no_line():
    found, _ = coverage([change("", "func F() {\n}\n")], {"a.py": FileCoverage(blocks={"1.9,2.1": (0, 0)})})
    assert found.measured == 0


def test_a_new_file_that_is_measured_or_lies_among_other_kinds_is_judged_by_the_sources():
    assert unloaded("app/a.py", "def f(): pass\n") == {}
    measured = rules.measured_files([CoverageReport({"a.py": FileCoverage()})], SourceTree(["a.py"]))
    changes = [change("", "def f(): pass\n", "", "new/b.py")]
    found = rules.changed_coverage(measured, changes, bool)
    assert rules.unloaded_modules(measured, changes, found, ["a.py", "new/README.md"]) == {"new/b.py": 1}


@pytest.mark.parametrize(
    ("least", "covered", "lines", "is_refused"),
    [(80, 8, 2, False), (80.5, 8, 2, True), (80, 8, 3, True), (80, 1, 0, False), (None, 8, 9, False)],
)
def test_a_minimum_must_hold_with_the_lines_of_unloaded_modules(least, covered, lines, is_refused):
    found = ChangedCoverage(percent=0, covered=covered, measured=8, uncovered=(), not_measured=())
    refusals = rules.unproven_minimum("coverage.changed", least, found, {"b.py": lines} if lines else {})
    assert codes(refusals) == ["metric_out_of_bounds"] * is_refused


def test_one_report_with_only_totals_keeps_a_change_from_being_measured():
    by_line, totals = CoverageReport({"a.py": FileCoverage({1: True})}), CoverageReport({}, Totals(0, 5))
    assert rules.lack_of_lines("coverage.changed", [by_line]) is None
    assert rules.lack_of_lines("coverage.changed", [by_line, totals]).code == "metric_out_of_bounds"


def test_a_result_in_a_renamed_file_is_the_same_on_an_edited_line():
    moved = change("f bad\n", "g bad\n", "a.py", "b.py")
    assert new({"a.py": "f bad\n"}, {"b.py": "g bad\n"}, moved) == []


def test_a_result_with_no_clear_file_is_the_same_on_any_line():
    before, after = ([Placed(Result("m.py", line, "error", "R1", ""), False)] for line in (1, 2))
    assert new_findings(before, after, []) == []
