"""Each result reader on the real output of its runner. A runner that is not on PATH is skipped."""

import shutil
from pathlib import Path

import pytest

from tests.ecosystems.runner_projects import NODE, PROJECTS, SCRIPTS, Project, log, report
from tests.readers.reading import outcome, read
from tests.recorder.running import configure
from tests.support import read_table

pytestmark = pytest.mark.ecosystem


def prepare(repo, project):
    if not (program := shutil.which(project.needs)):
        pytest.skip(f"{project.needs} is not installed")
    command = project.command
    if "package.json" in project.files:
        command = f"ln -s {Path(program).parent.parent} node_modules && {command}"
    configure(repo, project.files, command=command, result=project.result, pass_env=["MOOD"])


def record(repo, project):
    prepare(repo, project)
    return repo.run(env={"MOOD": "pass"})


def counts(done):
    return tuple(done.json[key] for key in ("result", "passed", "failed", "skipped"))


def rows_of(done):
    return read_table(done.path / "tests.tsv")


@pytest.mark.parametrize("name", PROJECTS)
def test_passing_failing_exiting_and_crashing(repo, name):
    project = PROJECTS[name]
    passing = record(repo, project)
    assert counts(passing) == ("PASS", 2, 0, 1), passing.stderr
    failing = repo.run(env={"MOOD": "fail"})
    assert counts(failing) == ("FAIL", 1, 1, 1), failing.stderr
    assert ["moody" in test["name"] for test in rows_of(failing) if test["status"] == "failed"] == [True]
    assert {test["name"] for test in rows_of(failing)} == {test["name"] for test in rows_of(passing)}
    for mood in ["crash"] if SCRIPTS.keys() <= project.files.keys() else ["crash", "exit"]:
        assert counts(repo.run(env={"MOOD": mood}))[0] in ("FAIL", "ERROR"), mood

    if "path" in project.result:
        whole = next((passing.path / "reports").iterdir()).read_bytes()
    else:
        whole = repo.cli("log", passing.path).stdout.encode()
    # A cut either loses nothing that counts, or is noticed.
    for end in range(0, len(whole), 7):
        result, passed, *_ = outcome(read(project.result["format"], whole[:end]))
        assert result == "ERROR" or (result, passed) == ("PASS", 2), whole[:end]


FLAKY_PYTEST = """\
import pytest
attempts = []
def test_steady(subtests):
    for size in range(2):
        with subtests.test(size=size): pass
@pytest.mark.flaky(reruns=3)
def test_third_time():
    attempts.append(1)
    assert len(attempts) == 3
"""
FLAKY_JS = (
    'let n = 0;\nit("steady", () => {});\nit("third_time", () => { if (++n < 3) throw Error("no"); });\n'
)
FLAKY_CMAKE = """\
cmake_minimum_required(VERSION 3.16)
project(flaky NONE)
enable_testing()
add_test(NAME steady COMMAND true)
add_test(NAME third_time COMMAND sh -c "echo >> tries; test $(wc -l < tries) = 3")
"""
PYTEST = "pytest -p no:flaky"
RETRIED = {
    "junit": Project(
        "pytest", PYTEST + " --junitxml={out}/report", report("junit"), {"test_a.py": FLAKY_PYTEST}
    ),
    "pytest": Project("pytest", PYTEST + " -v", log("pytest"), {"test_a.py": FLAKY_PYTEST}),
    "xdist": Project("pytest", PYTEST + " -v -n 1", log("pytest"), {"test_a.py": FLAKY_PYTEST}),
    "vitest": Project(
        "vitest",
        "vitest --run --globals --retry=3 --reporter=json --outputFile={out}/report",
        report("jest-json"),
        {"a.test.js": FLAKY_JS, "package.json": "{}"},
    ),
    "jest": Project(
        "jest",
        "jest --json",
        log("jest-json"),
        {"a.test.js": "jest.retryTimes(3);\n" + FLAKY_JS, "package.json": "{}"},
    ),
    "ctest": Project(
        "ctest",
        "cmake -B build && ctest --test-dir build --repeat until-pass:4",
        log("ctest"),
        {"CMakeLists.txt": FLAKY_CMAKE},
    ),
}


@pytest.mark.parametrize("name", RETRIED)
def test_a_retried_test_counts_once_and_is_marked(repo, name):
    done = record(repo, RETRIED[name])
    assert counts(done) == ("PASS", 2, 0, 0), done.stderr
    assert "flaky_test" in done.warnings
    assert [test["name"][-10:] for test in rows_of(done) if test["verdict"] == "flaky"] == ["third_time"]


HEALTHY = 'require("node:test").it("fine", () => {});'


@pytest.mark.parametrize(
    ("options", "source", "result"),
    [
        (
            "",
            NODE
            + 'it("late", async () => { await new Promise((go) => setTimeout(go, 50)); process.exit(); });',
            "FAIL",
        ),
        ("", 'import { it } from "node:test";\nit("exits", () => process.exit(0));', "FAIL"),
        (
            "",
            'const t = require("node:test"); '
            't.describe("s", () => { t.after(() => x); t.it("a", () => {}); });',
            "FAIL",
        ),
        ("--test-force-exit", HEALTHY + "setInterval(() => {}, 1000);", "PASS"),
        ("", 'require("node:assert").ok(true); process.exit(0);', "PASS"),
        ("", HEALTHY + 'require("child_process").execFileSync("node", ["-e", "process.exit(0)"]);', "PASS"),
    ],
)
def test_node_fails_only_a_file_whose_tests_did_not_all_end_well(repo, options, source, result):
    files = {"a.test.js": HEALTHY, "b.test.mjs" if source.startswith("import") else "b.test.js": source}
    done = record(repo, Project("node", f"node --test {options} --test-reporter=tap", log("tap"), files))
    assert done.verdicts == (result, "VERIFIED"), done.stderr


@pytest.mark.parametrize(
    ("suite", "result"),
    [
        ("t.after(() => x); t.it('a', () => {});", "FAIL"),
        ("t.describe('in', () => { t.after(async () => x); t.it('a', () => {}); });", "FAIL"),
        ("t.after(() => {}); t.it('a', () => {}); t.it.todo('b', () => x);", "PASS"),
    ],
)
def test_nodes_junit_shows_a_failed_hook(repo, suite, result):
    files = {"a.test.js": f"const t = require('node:test'); t.describe('s', () => {{ {suite} }});"}
    command = "node --test --test-reporter=junit --test-reporter-destination={out}/j.xml || true"
    done = record(repo, Project("node", command, {"format": "junit", "path": "{out}/j.xml"}, files))
    assert done.verdicts == (result, "VERIFIED"), done.stderr
