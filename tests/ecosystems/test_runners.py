"""What every test runner must give, with the scenario that `init` writes. An absent one is skipped."""

import shutil
from pathlib import Path

import pytest

from tests.ecosystems.proving import with_jars
from tests.ecosystems.runner_projects import NODE, PROJECTS, SCRIPTS, Project, log, report, written
from tests.readers.reading import outcome, read
from tests.recorder.running import configure
from tests.support import read_table

pytestmark = pytest.mark.ecosystem
each_runner = pytest.mark.parametrize("project", PROJECTS.values(), ids=PROJECTS)


def files_in(repo, project, mood):
    files = with_jars(repo, project.files) if project.needs in ("mvn", "gradle") else project.files
    return {
        name: text.replace("MOOD", mood) if isinstance(text, str) else text for name, text in files.items()
    }


def prepare(repo, project, monkeypatch, mood="pass"):
    if not (program := shutil.which(project.needs)):
        pytest.skip(f"{project.needs} is not installed")
    repo.commit(files_in(repo, project, mood) | {".gitignore": "__pycache__\ntarget\n"})
    if project.scenario:
        configure(repo, tables={"capabilities": {"tests": {"scenario": "test"}}}, **project.scenario)
    else:
        assert repo.ask("init").status == 0
        print((repo.path / "evidence.toml").read_text())
    if (modules := Path(program).parent.parent).name == "node_modules":
        # The runners are installed once, and Node finds them in a folder above the snapshot.
        (above := repo.path.parent / "above").mkdir()
        (above / "node_modules").symlink_to(modules)
        monkeypatch.setattr("tempfile.tempdir", str(above))
    repo.commit()


def run_in(repo, project, mood):
    repo.commit(files_in(repo, project, mood))
    return repo.run()


def counts(done):
    return tuple(done.json[key] for key in ("result", "passed", "failed", "skipped"))


def rows_of(done):
    return read_table(done.path / "tests.tsv")


def log_of(repo, done):
    return repo.cli("log", done.path).stdout


@each_runner
def test_names_files_and_causes(repo, project, monkeypatch):
    prepare(repo, project, monkeypatch)
    passing = repo.run()
    assert (counts(passing), passing.warnings) == (("PASS", 2, 0, 1), set()), log_of(repo, passing)
    assert all(row["file"] in project.files for row in rows_of(passing)) is ("file" in project.shows)

    failing = run_in(repo, project, "fail")
    assert counts(failing) == ("FAIL", 1, 1, 1), log_of(repo, failing)
    assert {(row["name"], row["file"]) for row in rows_of(failing)} == {
        (row["name"], row["file"]) for row in rows_of(passing)
    }
    [test] = failing.json["failing_tests"]
    # These lead with their own words for the assertion, and give the values below.
    cause = test["message"] if project.needs in ("prove", "tap", "tape") else test["message"].splitlines()[0]
    assert "moody" in test["name"] and "bad mood" in cause, log_of(repo, failing)
    file = next(iter(project.files))
    assert test["file"] == (file if project.shows else "")
    if "line" in project.shows:
        assert "mood" in (repo.path / file).read_text().splitlines()[test["line"] - 1]

    config = (repo.path / "evidence.toml").read_text().replace("\nmin_passed", "\n# min_passed")
    entry = f"{{ test = '{test['name']}', reason = 'r', owner = 'o', until = 2999-01-01 }}"
    repo.commit({"evidence.toml": f"{config}\nmin_passed = 1\nquarantine = [{entry}]\n"})
    pinned = repo.ask("pin", "tests", failing.path)
    # Automake's make enters no further folder after a failure, and does not say so.
    assert pinned.codes == ({"not_passing"} if project.needs == "automake" else set()), pinned.stdout

    # A report that is cut off either loses nothing that counts, or is noticed.
    step = read_table(passing.path / "result.tsv")[-1]
    stored = next(passing.path.glob("reports/*"), passing.path / f"{step['step']}.log").read_bytes()
    for end in range(0, len(stored), 13):
        result, passed, *_ = outcome(read(step["reader"], stored[:end]))
        assert result == "ERROR" or (result, passed) == ("PASS", 2), stored[:end]


@each_runner
def test_a_test_that_ends_its_process_is_no_pass(repo, project, monkeypatch):
    prepare(repo, project, monkeypatch)
    for mood in ["crash"] if SCRIPTS.keys() <= project.files.keys() else ["crash", "exit"]:
        assert counts(run_in(repo, project, mood))[0] in ("FAIL", "ERROR"), mood


@pytest.mark.parametrize("name", [name for name, project in PROJECTS.items() if project.broken])
def test_a_file_that_does_not_load_is_told_from_a_test_that_fails(repo, name, monkeypatch):
    prepare(repo, project := PROJECTS[name], monkeypatch)
    repo.commit(project.broken)
    done = repo.run()
    [failure] = done.json["failing_tests"]
    assert (failure["verdict"], failure["file"]) == ("not_loaded", *project.broken), log_of(repo, done)
    assert "nope" in failure["message"].splitlines()[0], failure["message"]
    assert done.json["result"] != "PASS" and done.json["passed"] == (2 if project.goes_on else 0)
    [row] = read_table(done.path / "load-failures.tsv")
    assert bool(row["name"]) is project.goes_on


def record(repo, monkeypatch, needs, command, result, files):
    prepare(repo, Project(needs, files, scenario=written(command, result)), monkeypatch)
    return repo.run()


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
    "junit": ("pytest", PYTEST + " --junitxml={out}/report", report("junit"), {"test_a.py": FLAKY_PYTEST}),
    "pytest": ("pytest", PYTEST + " -v", log("pytest"), {"test_a.py": FLAKY_PYTEST}),
    "xdist": ("pytest", PYTEST + " -v -n 1", log("pytest"), {"test_a.py": FLAKY_PYTEST}),
    "vitest": (
        "vitest",
        "vitest --run --globals --retry=3 --reporter=json --outputFile={out}/report",
        report("jest-json"),
        {"a.test.js": FLAKY_JS, "package.json": "{}"},
    ),
    "jest": (
        "jest",
        "jest --json",
        log("jest-json"),
        {"a.test.js": "jest.retryTimes(3);\n" + FLAKY_JS, "package.json": "{}"},
    ),
    "ctest": (
        "ctest",
        "cmake -B build && ctest --test-dir build --repeat until-pass:4",
        log("ctest"),
        {"CMakeLists.txt": FLAKY_CMAKE},
    ),
}


@pytest.mark.parametrize("name", RETRIED)
def test_a_retried_test_counts_once_and_is_marked(repo, name, monkeypatch):
    done = record(repo, monkeypatch, *RETRIED[name])
    assert counts(done) == ("PASS", 2, 0, 0), done.stderr
    assert "flaky_test" in done.warnings
    assert [test["name"][-10:] for test in rows_of(done) if test["verdict"] == "flaky"] == ["third_time"]


HEALTHY = 'require("node:test").it("fine", () => {});'


@pytest.mark.parametrize(
    ("options", "source", "result"),
    [
        (
            "",
            NODE.replace("MOOD", "pass")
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
def test_node_fails_only_a_file_whose_tests_did_not_all_end_well(repo, monkeypatch, options, source, result):
    files = {"a.test.js": HEALTHY, "b.test.mjs" if source.startswith("import") else "b.test.js": source}
    done = record(repo, monkeypatch, "node", f"node --test {options} --test-reporter=tap", log("tap"), files)
    assert done.verdicts == (result, "VERIFIED"), done.stderr


@pytest.mark.parametrize(
    ("suite", "result"),
    [
        ("t.after(() => x); t.it('a', () => {});", "FAIL"),
        ("t.describe('in', () => { t.after(async () => x); t.it('a', () => {}); });", "FAIL"),
        ("t.after(() => {}); t.it('a', () => {}); t.it.todo('b', () => x);", "PASS"),
    ],
)
def test_nodes_junit_shows_a_failed_hook(repo, monkeypatch, suite, result):
    files = {"a.test.js": f"const t = require('node:test'); t.describe('s', () => {{ {suite} }});"}
    command = "node --test --test-reporter=junit --test-reporter-destination={out}/j.xml || true"
    done = record(repo, monkeypatch, "node", command, {"format": "junit", "path": "{out}/j.xml"}, files)
    assert done.verdicts == (result, "VERIFIED"), done.stderr
