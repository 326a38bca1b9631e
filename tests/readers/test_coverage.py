"""Coverage reports and SARIF logs, as metrics."""

import codecs
import json
import random
import re

import pytest

from evidence.model.lines import FileCoverage
from evidence.readers.metrics import read_metrics, read_source
from evidence.rules.report_paths import SourceTree
from tests.readers.reading import sources
from tests.readers.samples import COVERAGE, GO, LCOV, METRICS

THREE_QUARTERS = {"coverage.lines": 75, "coverage.branches": 50}


NOT_PARSED = {"level": "error", "message": {"text": "syntax error"}}


def sarif(*results, **run):
    rules = [{"id": "A", "defaultConfiguration": {"level": "error"}}, {"id": "B"}]
    return json.dumps({"runs": [{"results": results, "tool": {"driver": {"rules": rules}}} | run]}, indent=1)


def measured(format, *contents):
    metrics, problem = read_metrics(format, sources(*contents))
    return problem or {metric.name: metric.value for metric in metrics}


@pytest.mark.parametrize("format", COVERAGE)
def test_gives_lines_and_branches_in_percent(format):
    assert measured(format, COVERAGE[format]) == THREE_QUARTERS


def test_a_go_block_counts_once_however_many_packages_list_it():
    assert measured("go-cover", GO) == {"coverage.lines": 75}


def test_lcov_merges_the_records_of_one_source():
    assert measured("lcov", LCOV + "\nSF:a.c\nDA:1,0\nDA:4,1\nend_of_record")["coverage.lines"] == 100


def test_the_reports_of_several_modules_are_added_up():
    assert measured("lcov", LCOV, "SF:b.c\nDA:1,0\nend_of_record")["coverage.lines"] == 60


def test_cobertura_without_totals_is_counted_by_its_lines_and_not_again_by_methods():
    hit, missed = '<line hits="2" condition-coverage="50% (1/2)"/>', '<line hits="0"/>'
    method = f"<methods><method><lines>{hit}</lines></method></methods>"
    report = f'<coverage line-rate="1"><class>{method}<lines>{hit * 3}{missed}</lines></class></coverage>'
    assert measured("cobertura", report) == THREE_QUARTERS


@pytest.mark.parametrize("format", METRICS)
def test_reads_a_file_as_windows_saves_it(format):
    saved = codecs.BOM_UTF8 + METRICS[format].replace("\n", "\r\n").encode() + b"\r\n\r\n"
    assert measured(format, saved) == measured(format, METRICS[format])
    assert "UTF-16" in measured(format, METRICS[format].encode("utf-16"))


@pytest.mark.parametrize("format", METRICS)
def test_a_cut_off_file_gives_no_metric(format):
    whole = METRICS[format].encode()
    # A Go profile has no end mark, so a cut between two of its lines cannot be seen.
    ends = [end for end in range(len(whole)) if format != "go-cover" or b"\n" not in whole[end - 1 : end + 1]]
    assert all(isinstance(measured(format, whole[:end]), str) for end in ends)


@pytest.mark.parametrize(
    ("format", "report", "why"),
    [
        ("cobertura", '<coverage line-rate="1" lines-valid="0" lines-covered="0"/>', "measures no line"),
        ("cobertura", '<coverage lines-valid="1" lines-covered="2"/>', "more than it measures"),
        ("cobertura", '<coverage lines-valid="NaN" lines-covered="2"/>', "not counts"),
        ("cobertura", COVERAGE["jacoco"], "holds no metric"),
        ("jacoco", '<report name="empty"/>', "measures no line"),
        ("coverage-json", '{"totals": {"covered_lines": 0, "num_statements": 0}}', "measures no line"),
        ("coverage-json", '{"total": {"lines": {"total": 0, "covered": 0, "pct": 100}}}', "measures no line"),
        ("go-cover", "mode: atomic\n", "measures no line"),
        ("lcov", "TN:\nSF:a.c\nend_of_record\n", "measures no line"),
        ("lcov", LCOV + "\nSF:b.c\nDA:1,0\n" + LCOV, "cut off"),
        ("lcov", LCOV + "\nS", "cut off"),
        ("sarif", '{"version": "2.1.0", "runs": []}', "holds no metric"),
        ("sarif", sarif(results=None), "did not finish"),
        ("sarif", sarif(invocations=[{"executionSuccessful": False}]), "analysis failed"),
        ("sarif", sarif(invocations=[{"toolExecutionNotifications": [NOT_PARSED]}]), "syntax error"),
        ("sarif", sarif(invocations=[{"toolConfigurationNotifications": [NOT_PARSED]}]), "syntax error"),
        ("sarif", sarif(externalPropertyFileReferences={"results": [{"guid": "1"}]}), "other files"),
        ("sarif", sarif({"level": "fatal"}), "unknown level"),
    ],
)
def test_refuses_what_measures_nothing_or_is_unsound(format, report, why):
    assert why in measured(format, report)


@pytest.mark.parametrize(
    ("result", "metric"),
    [
        ({"ruleId": "A", "level": "note"}, "note"),
        ({"ruleId": "A"}, "error"),
        ({"ruleIndex": 0}, "error"),
        ({"rule": {"id": "A"}}, "error"),
        ({"ruleId": "A/sub", "ruleIndex": 0}, "error"),
        ({"ruleId": "B"}, "warning"),
        ({"ruleId": "A", "kind": "informational"}, "none"),
        ({"ruleId": "A", "kind": "pass"}, None),
        ({"ruleId": "A", "baselineState": "absent"}, None),
        ({"ruleId": "A", "suppressions": []}, "error"),
        ({"ruleId": "A", "suppressions": [{"kind": "inSource"}]}, "suppressed"),
        ({"ruleId": "A", "suppressions": [{"status": "rejected"}]}, "error"),
    ],
)
def test_sarif_counts_a_finding_at_its_own_or_its_rules_level(result, metric):
    found = measured("sarif", sarif(result), sarif(result))
    assert found.pop("findings.total") == (0 if metric in (None, "suppressed") else 2)
    assert len(found) == 5
    assert {name: value for name, value in found.items() if value} == (
        {f"findings.{metric}": 2} if metric else {}
    )


def test_sarif_follows_an_invocations_override():
    override = {"descriptor": {"index": 1}, "configuration": {"level": "error"}}
    log = sarif({"ruleId": "B"}, invocations=[{"ruleConfigurationOverrides": [override]}])
    assert measured("sarif", log)["findings.error"] == 1


def test_sarif_reads_a_log_whose_tool_only_warns_and_a_rule_id_with_a_suffix():
    log = sarif({"ruleId": "A/md5"}, invocations=[{"toolExecutionNotifications": [{"level": "warning"}, {}]}])
    assert measured("sarif", log)["findings.error"] == 1


def test_a_line_is_covered_only_by_a_positive_number_of_hits():
    lines = "".join(f'<line hits="{hits}"/>' for hits in ("1e+21", "", "NaN", "undefined", "0e0"))
    report = f"<coverage><class><lines>{lines}</lines></class></coverage>"
    assert measured("cobertura", report) == {"coverage.lines": 20}


def lcov(path, *hits):
    return f"SF:{path}\n" + "".join(f"DA:{n},{hit}\n" for n, hit in enumerate(hits, 1)) + "end_of_record\n"


def cobertura(path, *hits, root=""):
    lines = "".join(f'<line number="{n}" hits="{hit}"/>' for n, hit in enumerate(hits, 1))
    return (
        f'<coverage lines-covered="{sum(hits)}" lines-valid="{len(hits)}"><sources><source>{root}</source>'
        f'</sources><classes><class filename="{path}"><lines>{lines}</lines></class></classes></coverage>'
    )


def python_json(path, *hits):
    ran, missed = ([n for n, hit in enumerate(hits, 1) if hit == wanted] for wanted in (1, 0))
    file = {"executed_lines": [*ran, 99], "missing_lines": missed, "excluded_lines": [99]}
    return json.dumps(
        {"files": {path: file}, "totals": {"covered_lines": len(ran), "num_statements": len(hits)}}
    )


def jacoco(path, *hits):
    lines = "".join(f'<line nr="{n}" mi="1" ci="{hit}" mb="0" cb="0"/>' for n, hit in enumerate(hits, 1))
    return f'<report><package name=""><sourcefile name="{path}">{lines}</sourcefile></package></report>'


def go(path, *hits):
    return "mode: set\n" + "".join(f"{path}:{n}.1,{n}.9 1 {hit}\n" for n, hit in enumerate(hits, 1))


WRITERS = {
    "lcov": lcov,
    "cobertura": cobertura,
    "coverage-json": python_json,
    "jacoco": jacoco,
    "go-cover": go,
}


@pytest.mark.parametrize(("format", "write"), WRITERS.items())
def test_reports_of_one_source_are_merged_line_by_line(format, write):
    [metric], _ = read_metrics(format, sources(write("a", 1, 1, 0, 0), write("a", 0, 1, 1, 0), write("b", 1)))
    assert (metric.value, metric.uncovered) == (80, 1)


@pytest.mark.parametrize(("format", "write"), WRITERS.items())
def test_a_module_without_code_does_not_spoil_the_total(format, write):
    assert measured(format, write("types"), write("a", 1, 0)) == {"coverage.lines": 50}
    assert "measures no line" in measured(format, write("types"), write("more"))


def test_an_empty_tracefile_is_a_module_without_code():
    assert measured("lcov", "", lcov("a", 1)) == {"coverage.lines": 100}


def test_modules_whose_files_share_a_name_are_added_up():
    tree = SourceTree({"one/src/index.js", "two/src/index.js"})
    [metric], _ = read_metrics(
        "lcov", sources(lcov("src/index.js", 1), lcov("src/index.js", 0)), lambda: tree
    )
    assert metric.value == 50
    reports = (cobertura("a.py", 1, root="/one"), cobertura("a.py", 0, root="/two"))
    assert measured("cobertura", *reports) == {"coverage.lines": 50}


def test_a_line_that_two_classes_list_counts_once():
    one = '<class filename="Cart.kt"><lines><line number="2" hits="%d"/></lines></class>'
    assert measured("cobertura", f"<coverage>{one % 0}{one % 5}</coverage>") == {"coverage.lines": 100}


def test_lcov_as_node_and_lcov_2_write_it():
    branches = "BRDA:undefined,2,0,1\nBRDA:1,U0,1,0\nBRDA:1,eU0,2,-\nBRDA:1,e0,3,0\n"
    report = f"SF:a.ts\nFN:undefined,f\nDA:undefined,0\nDA:1,1\n{branches}end_of_record\n"
    assert measured("lcov", report) == {"coverage.lines": 100, "coverage.branches": 50}


def test_a_doctype_may_have_brackets_but_no_definitions():
    report = '<!DOCTYPE report PUBLIC "-//JACOCO//DTD Report 1.1//EN" "report.dtd"[%s]>' + jacoco("A.java", 1)
    assert measured("jacoco", report % "") == {"coverage.lines": 100}
    assert "definitions" in measured("jacoco", report % '<!ATTLIST line ci CDATA "1">')


def test_sarif_rules_that_share_an_id_are_told_apart_by_index():
    rules = [{"id": "R", "defaultConfiguration": {"level": level}} for level in ("error", "note")]
    found = measured("sarif", sarif({"ruleId": "R", "ruleIndex": 0}, tool={"driver": {"rules": rules}}))
    assert (found["findings.error"], found["findings.note"]) == (1, 0)


def test_sarif_may_leave_out_results_only_if_it_says_that_it_succeeded():
    run = {"invocations": [{"executionSuccessful": True}]}
    assert measured("sarif", json.dumps({"runs": [run]}))["findings.total"] == 0
    for unfinished in (run | {"results": None}, {"invocations": [{}]}, {}):
        assert "did not finish" in measured("sarif", json.dumps({"runs": [unfinished]}))


@pytest.mark.parametrize(
    ("location", "path"),
    [
        ({"uri": "src/a%20b.py"}, "src/a b.py"),
        ({"uri": "file:///app/a.py", "uriBaseId": "SRC"}, "/app/a.py"),
        ({"uri": "file://$WORKDIR/snapshot/a.py"}, "$WORKDIR/snapshot/a.py"),
        ({"uri": "a.py", "uriBaseId": "SRC"}, "/app/src/a.py"),
        ({"uri": "a.py", "uriBaseId": "%SRCROOT%"}, "a.py"),
        ({"index": 0}, "/app/listed.py"),
        ({"index": 7}, ""),
    ],
)
def test_sarif_gives_each_result_its_place(location, path):
    place = {"physicalLocation": {"artifactLocation": location, "region": {"startLine": 3}}}
    log = sarif(
        {"ruleIndex": 0, "message": {"text": "Oh"}, "locations": [place]},
        artifacts=[{"location": {"uri": "listed.py", "uriBaseId": "TOP"}}],
        originalUriBaseIds={"TOP": {"uri": "file:///app/"}, "SRC": {"uri": "src/", "uriBaseId": "TOP"}},
    )
    [scan] = read_source("sarif", next(sources(log)))
    assert scan.results == [(path, 3, "error", "A", "Oh")]


@pytest.mark.parametrize("format", WRITERS)
def test_a_reader_may_pass_over_the_lines_of_files_that_are_not_wanted(format):
    texts = [WRITERS[format](path, 1, 0) for path in ("first", "src/other", "src/wanted")]
    if format == "coverage-json":
        parts = [json.loads(text) for text in texts]
        text = json.dumps(parts[0] | {"files": {k: v for part in parts for k, v in part["files"].items()}})
    else:
        text = re.sub("</(coverage|report)><(coverage|report)[^>]*>", "", "".join(texts))
    [whole], [part] = (read_source(format, next(sources(text)), names=names) for names in (None, {"wanted"}))
    assert part.files == whole.files | {"src/other": FileCoverage()} != whole.files


def test_cobertura_gives_the_same_lines_however_they_are_spelled():
    choose = random.Random(1)
    spellings = ('number="%d" hits="%d"', 'number="%d" hits="%d" branch="false"', "number='%d' hits='%d' ")
    hits = {number: choose.choice([0, 0, 1, 10, 205]) for number in range(1, 40_000)}  # More than one chunk.
    lines = "\n\t".join(f"<line {choose.choice(spellings) % each}/>" for each in hits.items())
    ignored = '<!-- <line number="1" hits="1"/> -->'
    text = f'<coverage><class filename="a"><lines>{ignored}{lines}</lines></class></coverage>'
    [report] = read_source("cobertura", next(sources(text.encode())))
    assert report.files["a"].lines == {number: count > 0 for number, count in hits.items()}


@pytest.mark.parametrize(
    ("format", "start", "line", "end"),
    [
        ("lcov", "SF:a\n", "DA:{},{}\n", "end_of_record\n"),
        (
            "cobertura",
            '<coverage><class filename="a"><lines>',
            '<line number="{}" hits="{}"/>\r\n',
            "</lines></class></coverage>",
        ),
    ],
)
def test_a_line_ran_if_any_of_its_entries_has_hits(format, start, line, end):
    entries = [(1, 2), (1, 0), (2, 0), ("03", 1), (2, 1), (3, 0), (4, "9" * 5000), (5, "00"), (6, 0)]
    text = start + "".join(line.format(*each) for each in entries) + end
    [report] = read_source(format, next(sources(text)))
    assert report.files["a"].lines == {1: True, 2: True, 3: True, 4: True, 5: False, 6: False}


def test_a_report_with_only_totals_is_added_to_those_that_are_merged():
    totals = '{"files": {"b": {"summary": {}}}, "totals": {"covered_lines": 0, "num_statements": 2}}'
    reports = (python_json("a", 1, 0), python_json("a", 0, 1), totals)
    assert measured("coverage-json", *reports) == {"coverage.lines": 50}
