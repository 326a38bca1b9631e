"""`check --base` on the lines that a change touched, and on metrics whose names or units move."""

import hashlib
import json
import sys
from pathlib import Path

import pytest

from tests.check.check_support import rows
from tests.support import cli, overwrite, reseal

# A line of a .src file ran if it says `ran`, and has a finding if it says `bad`. Others are comments.
TOOL = """
import glob, json, os, sys
files = {path: open(path).read().splitlines() for path in glob.glob("**/*.src", recursive=True)}
with open(sys.argv[1] + "/lcov", "w") as out:
    for path, lines in files.items():
        if "unloaded" not in path:
            hits = [f"DA:{n},{int('ran' in line)}" for n, line in enumerate(lines, 1) if "#" not in line]
            print(f"SF:{path}", *hits, "end_of_record", sep="\\n", file=out)
results = [
    {"ruleId": "R1", "level": "error", "message": {"text": line}, "locations": [{"physicalLocation": {
        "artifactLocation": {"uri": "file://" + os.path.abspath(path)}, "region": {"startLine": n}}}]}
    for path, lines in files.items() for n, line in enumerate(lines, 1) if "bad" in line
]
json.dump({"runs": [{"results": results}]}, open(sys.argv[1] + "/sarif", "w"))
"""
OLD = "".join(f"ran {number}\n" for number in range(9)) + "missed\nbad import\n"
COVERED, CLEAN = '{ metric = "coverage.changed", min = 80 }', '{ metric = "findings.new", max = 0 }'


def config(format="lcov", checks=COVERED, command=f'"{sys.executable}" tool.py {{out}}', keys=""):
    return f"""
[scenarios.test]
command = '{command}'
metrics = {{ format = "{format}", path = "{{out}}/{format}" }}
reuse = true
[capabilities.tests]
scenario = "test"
checks = [{checks}]
{keys}
"""


def start(repo, text, folder="", **files):
    files = {"evidence.toml": text, "tool.py": TOOL, "a.src": OLD} | files
    repo.commit({folder + name: content for name, content in files.items()})
    repo.git("branch", "base")


def against(repo, *args):
    return repo.ask("check", "--base", "base", *args)


def uncovered(done):
    return [tuple(each.values()) for each in rows(done)["tests"]["lines"]["coverage"]["uncovered"]]


def test_uncovered_lines_are_named_in_every_view_and_can_be_accepted(repo, tmp_path):
    start(repo, config())
    repo.commit({"a.src": OLD + "ran\nnew\nnew\n# comment\n", "unloaded.src": "new\n", "README": "new\n"})
    assert (repo.ask("check").status, repo.ask("check").warnings) == (0, {"not_compared"})
    done = against(repo)
    assert (done.codes, done.warnings) == ({"metric_out_of_bounds"}, {"file_not_measured"})
    assert (rows(done)["tests"]["action"], uncovered(done)) == ("reused", [("a.src", 13, 14)])
    assert rows(done)["tests"]["lines"]["coverage"]["not_measured"] == ["unloaded.src"]
    summary = tmp_path / "summary"
    on_github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    shown = repo.cli("check", "--base", "base", env=on_github)
    assert "33.3%, 1 of 3 changed lines ran" in shown.stdout and "a.src:13-14" in shown.stdout
    assert "::warning file=a.src,line=13,endLine=14," in shown.stdout + shown.stderr
    assert "| a.src | 13-14 |" in summary.read_text()
    for wrong in ("--allow-weaker", "--accept=metric_out_of_bounds=b.src"):
        assert against(repo, wrong).status == 1
    for right in ("a.src", "coverage.changed"):
        accepted = against(repo, f"--accept=metric_out_of_bounds={right}")
        assert (accepted.status, uncovered(accepted)) == (0, [("a.src", 13, 14)])


def test_a_new_module_that_no_test_loads_blocks_unless_the_bound_holds_all_the_same(repo):
    start(repo, config())
    repo.commit({"unloaded.src": "def f():\n    return 1\n"})
    done = against(repo)
    assert done.codes == {"metric_out_of_bounds"} and "unloaded.src" in done.json["findings"][0]["message"]
    assert against(repo, "--accept=metric_out_of_bounds=unloaded.src").status == 0
    repo.commit({"a.src": OLD + "ran\n" * 8})
    done = against(repo)
    assert (done.status, done.warnings) == (0, {"file_not_measured"})


def test_a_change_with_no_measured_line_holds(repo):
    start(repo, config())
    repo.commit({"a.src": "# comment\n" + OLD.removeprefix("ran 0\n")})
    done = against(repo)
    assert (done.status, done.warnings, rows(done)["tests"]["lines"]["coverage"]["percent"]) == (
        0,
        set(),
        None,
    )


@pytest.mark.parametrize("option", ["--worktree", "--staged"])
def test_uncommitted_lines_of_a_renamed_file_in_a_project_below_the_top(repo, option):
    start(repo, config(), "web/")
    repo.git("mv", "web/a.src", "web/b.src")
    repo.write({"web/b.src": "new\n" + OLD, "b.src": "another project's\n"})
    repo.git("add", "-A")
    done = cli("check", "--base", "base", option, "--json", cwd=repo.path / "web")
    assert (done.codes, uncovered(done)) == ({"metric_out_of_bounds"}, [("web/b.src", 1, 1)])


def test_the_change_that_brings_the_policy_is_judged_too_and_a_waiver_covers_it(repo):
    repo.commit({"a.src": OLD})
    repo.git("branch", "base")
    repo.commit({"evidence.toml": config(), "tool.py": TOOL, "a.src": OLD + "new\n"})
    assert against(repo).codes == {"metric_out_of_bounds"}
    waiver = (
        'waiver = { reason = "r", owner = "o", until = 2999-01-01 }\n[capabilities.other]\nscenario = "test"'
    )
    repo.commit({"evidence.toml": config(keys=waiver)})
    assert rows(against(repo))["tests"]["waived"]


@pytest.mark.parametrize(
    ("format", "report", "says"),
    [
        ("coverage-json", '{"total": {"lines": {"total": 2, "covered": 2}}}', "lcov"),
        ("lcov", "SF:dist/built.src\nDA:1,1\nend_of_record\n", "dist/built.src"),
        ("json", '{"seconds": 1}', "no step's `metrics`"),
    ],
)
def test_a_report_that_cannot_show_the_lines_blocks_with_its_cause(repo, format, report, says):
    start(repo, config(format, command=f"cp report {{out}}/{format}"), report=report)
    repo.commit({"a.src": OLD + "new\n"})
    done = against(repo)
    assert done.codes == {"metric_out_of_bounds"} and says in done.stdout


def test_a_run_that_does_not_say_where_its_metrics_came_from_still_serves(repo):
    start(repo, config())
    repo.commit({"a.src": OLD + "new\n"})
    path = Path(rows(repo.ask("check"))["tests"]["path"], "effective-config.redacted.json")
    effective = json.loads(path.read_text())
    del effective["steps"][0]["measured"]
    overwrite(path, json.dumps(effective))
    reseal(path.parent, config_sha256=hashlib.sha256(path.read_bytes()).hexdigest())
    done = against(repo)
    assert (rows(done)["tests"]["action"], uncovered(done)) == ("reused", [("a.src", 12, 12)])


def test_a_fixed_finding_does_not_hide_a_new_one_and_a_moved_one_is_not_new(repo):
    start(repo, config("sarif", CLEAN))
    repo.git("mv", "a.src", "b.src")
    repo.commit({"b.src": "# moved down\n" + OLD})
    done = against(repo)
    assert (done.status, done.warnings, rows(done)["tests"]["lines"]["new_findings"]) == (0, set(), [])
    repo.commit({"b.src": OLD.replace("bad import", "bad name")})
    done = against(repo)
    found = {"file": "b.src", "line": 11, "level": "error", "rule": "R1", "message": "bad name"}
    assert (done.codes, rows(done)["tests"]["lines"]["new_findings"]) == ({"metric_out_of_bounds"}, [found])
    shown = repo.cli("check", "--base", "base", env={"GITHUB_ACTIONS": "true"})
    assert "b.src:11 R1 bad name" in shown.stdout
    assert "::error file=b.src,line=11," in shown.stdout + shown.stderr


def test_a_reused_run_of_uncommitted_files_gives_the_findings_of_the_base(repo):
    start(repo, config("sarif", CLEAN))
    repo.write({"a.src": OLD + "more\n"})
    assert repo.ask("check", "--worktree").status == 0
    repo.git("branch", "-f", "base", repo.commit())
    repo.commit({"a.src": OLD + "bad name\n"})
    assert against(repo).codes == {"metric_out_of_bounds"}


def test_functions_that_change_places_keep_their_findings(repo):
    first, second = "def f\ntry\nbad\nend\nend\n", "def g\ntry\nok\nend\nend\nmore of g\n"
    start(repo, config("sarif", CLEAN), **{"a.src": first + second})
    repo.commit({"a.src": second + first})
    assert against(repo).status == 0


@pytest.mark.parametrize(("at_base", "expected"), [("true", (0, {"not_compared"})), ("false", (1, set()))])
def test_findings_are_not_compared_with_a_base_that_has_no_scan(repo, at_base, expected):
    step = "[[scenarios.test.steps]]\nname = 'first'\ncommand = 'sh first.sh'\nresult.format = 'exit-code'\n"
    capability = "[capabilities.tests]\nscenario = 'test'\n"
    start(repo, step + capability, **{"first.sh": at_base})
    scan = f"[[scenarios.test.steps]]\nname = 'scan'\ncommand = '\"{sys.executable}\" tool.py {{out}}'\n"
    scan += "metrics = { format = 'sarif', path = '{out}/sarif' }\n"
    repo.commit({"evidence.toml": f"{step}{scan}{capability}checks = [{CLEAN}]", "first.sh": "true"})
    done = against(repo)
    assert (done.status, done.warnings & {"not_compared"}) == expected
    assert done.codes <= {"base_unusable"}


def test_deleting_covered_code_is_no_decrease_and_losing_a_test_is(repo):
    start(repo, config(checks='{ metric = "coverage.lines", max_decrease = 0.01 }'))
    repo.commit({"a.src": "ran\nmissed\nmissed\n"})
    assert against(repo).status == 0
    repo.commit({"a.src": OLD.replace("ran 1", "missed")})
    assert against(repo).codes == {"metric_regressed"}


def test_a_benchmark_is_compared_with_itself_when_another_takes_its_name(repo):
    def printed(**times):
        return "".join(f"pkg: app/{name}\nBenchmarkGet-2\t1\t{time} ns/op\n" for name, time in times.items())

    check = '{ metric = "BenchmarkGet", max_increase = 0.1 }'
    start(repo, config("go-bench", check, "cp printed {out}/go-bench"), printed=printed(cache=100))
    repo.commit({"printed": printed(cache=100, store=900)})
    done = against(repo)
    assert (done.status, done.warnings) == (0, {"not_compared"})
    for slower in (printed(cache=200, store=1), printed(moved=200)):
        repo.commit({"printed": slower})
        assert against(repo).codes == {"metric_regressed"}


def test_units_are_converted_and_a_new_metric_only_warns(repo):
    def measured(value, unit, **more):
        return json.dumps({"build": {"value": value, "unit": unit}} | more)

    def bounds(*names):
        checks = ", ".join(f'{{ metric = "{name}", max_increase = 0.1 }}' for name in names)
        return config("json", checks, "cp figures {out}/json")

    start(repo, bounds("build"), figures=measured(900, "ms"))
    repo.commit({"figures": measured(1.5, "s")})
    done = against(repo)
    assert done.codes == {"metric_regressed"} and "from 900 ms at the base to 1.5 s" in done.stdout
    repo.commit({"figures": measured(1, "MiB")})
    assert against(repo).codes == {"base_unusable"}
    repo.commit({"evidence.toml": bounds("build", "print"), "figures": measured(0.95, "s", print=5)})
    assert (against(repo).status, against(repo).warnings) == (0, {"not_compared"})
    assert repo.ask("check", "--pin").status == 0
    file = repo.path.parent / "release.tar.zst"
    assert repo.ask("release", "--base", "base", "--output", file).status == 0
    assert repo.ask("validate", file).status == 0
