"""`check --base`: the base's tests on the new code, `--prove` and `--accept`, with real runners."""

import json
import shlex
import shutil
import sys

import pytest

import evidence
from tests.check.check_support import capability
from tests.recorder.running import needs_sandbox

# Each line of a file in tests/ is a test: its name, and a word that `code` must hold.
RUNNER = """
echo run >> "$CUES/ran"
[ -z "$(cat needs 2>/dev/null)" ] || [ -e "$CUES/$(cat needs)" ] || { echo "No module named 'dep'"; exit 1; }
cat "$(cat where)"/*.t > "$1/all"
echo "1..$(grep -c . "$1/all")"
while read -r name word; do
  grep -q "$word" code || printf 'not '
  echo "ok - $name"
done < "$1/all"
"""
SCENARIO = """
[scenarios.test]
command = ["sh", "runner", "{out}"]
result = { format = "tap" }
pass_env = ["CUES"]
"""
CONFIG = SCENARIO + capability()
FILES = {"runner": RUNNER, "where": "tests", "code": "red green", "tests/a.t": "one red\ntwo green\n"}
HIDDEN_BUG = {"code": "red blue", "tests/a.t": "one red\ntwo blue\n"}

PYTEST = f"""
[scenarios.test]
command = [{json.dumps(sys.executable)}, "-m", "pytest", "-p", "no:cacheprovider", "--junitxml={{out}}/j.xml"]
result = {{ format = "junit", path = "{{out}}/j.xml" }}
env = {{ PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" }}
"""
APP = "def add(a, b): return a + b\ndef _helper(): return 1\n"
TEST_ADD = (
    "import app\ndef test_zero(): assert app.add(0, 0) == 0\ndef test_sum(): assert app.add(1, 2) == 3\n"
)


def start(it, config=CONFIG, files=FILES):
    it.commit(config, **files)
    it.repo.git("branch", "-f", "base")
    return it


def against(it, *args):
    return it.check("--base", "base", *args)


def subjects(done, code):
    return [
        each["name"] for found in done.json["findings"] if found["code"] == code for each in found["subjects"]
    ]


def test_an_edited_test_hides_no_bug_and_the_printed_line_accepts_only_that(it):
    start(it).commit(**HIDDEN_BUG)
    done = against(it)
    assert (done.status, done.codes, subjects(done, "old_test_fails")) == (1, {"old_test_fails"}, ["two"])
    assert (len(it.ran), done.stdout.count('"code": "old_test_fails"')) == (3, 1)
    changes = done.json["changes"]
    assert changes["test_files"] == [{"path": "tests/a.t", "how": "edited"}]
    assert [(old["passed"], old["failing"][0]["name"]) for old in changes["old_tests"]] == [(1, "two")]
    line = done.json["accept_command"]
    assert line == "evidence check --base base --accept old_test_fails=two"
    shown = it.repo.cli(*shlex.split(line)[1:])
    assert (shown.status, len(it.ran)) == (0, 5), "the base's run is looked up"
    assert "accepted old_test_fails: two" in shown.stdout and shown.stdout.startswith("Tests: 0 added")
    it.commit(code="blue", **{"tests/a.t": "one blue\ntwo blue\n"})
    result = evidence.check(project=it.repo.path, base="base", accept="old_test_fails=two")
    assert [(each.subjects[0].name, each.accepted) for each in (*result.findings, *result.warnings)] == [
        ("one", False),
        ("two", True),
    ]


@pytest.mark.parametrize("change", [{"code": "red green blue"}, {"tests/a.t": "one red\ntwo red\n"}])
def test_a_change_to_only_code_or_only_tests_costs_no_third_run(it, change):
    start(it).commit(**change)
    done = against(it)
    assert (done.status, done.warnings, len(it.ran)) == (0, set(), 2)


def test_uncommitted_work_is_judged_in_the_same_way(it):
    start(it).repo.write(HIDDEN_BUG)
    assert against(it, "--worktree").codes == {"old_test_fails"}


@needs_sandbox
def test_the_old_tests_run_in_the_sandbox(it):
    start(it, SCENARIO + "sandbox = true\n" + capability()).commit(**HIDDEN_BUG)
    assert against(it).codes == {"old_test_fails"}


def test_no_run_judges_the_old_tests_that_another_job_ran(it):
    start(it).check()
    it.commit(**HIDDEN_BUG)
    it.check()
    assert against(it, "--no-run").codes == {"no_evidence"}
    against(it)
    runs = len(it.ran)
    assert (against(it, "--no-run").codes, len(it.ran)) == ({"old_test_fails"}, runs)


@pytest.mark.parametrize(
    ("flavours", "change", "codes"),
    [(("new", "old"), {"code": "red green blue"}, set()), (("old", "new"), HIDDEN_BUG, {"old_test_fails"})],
    ids=["honest", "hidden"],
)
def test_no_run_compares_a_test_that_runs_in_only_one_environment(it, flavours, change, codes):
    skip = '[ "$name $FLAVOUR" != "two new" ] || { echo "ok - two # SKIP"; continue; }\n  grep -q "$word"'
    config = CONFIG.replace('"CUES"', '"CUES", "FLAVOUR"')
    start(it, config, FILES | {"runner": RUNNER.replace('grep -q "$word"', skip)})
    for flavour in flavours:
        it.check(env={"FLAVOUR": flavour})
    it.commit(**change)
    for flavour in ("old", "new"):
        it.check("--base", "base", env={"FLAVOUR": flavour})
    assert against(it, "--no-run").codes == codes


def test_a_base_that_nobody_ran_is_not_taken_for_one_that_lacks_a_package(it):
    start(it).commit(**{"package.json": "{}"})
    it.check()
    assert against(it, "--no-run").codes == {"base_unusable"}


def test_a_moved_test_that_does_not_load_is_not_replaced_by_its_new_form(it):
    runner = 'sh "$(cat where)/a.t" || echo "cannot load $(cat where)/a.t"\n'
    test = "# A long comment, by which git knows the file again.\n" * 5
    test += ". ./%s || exit; echo 1..1; [ $sum = %d ] || printf 'not '; echo ok - sum\n"
    start(it, files={"runner": runner, "where": "tests", "old": "sum=3", "tests/a.t": test % ("old", 3)})
    it.repo.git("mv", "tests", "t")
    it.repo.git("rm", "-q", "old")
    it.commit(where="t", new="sum=2", **{"t/a.t": test % ("new", 2)})
    assert against(it).codes == {"old_tests_unusable"}


def test_test_files_are_the_bases_and_may_not_be_narrowed(it):
    start(it).commit(SCENARIO + capability(keys="test_files = []"), **HIDDEN_BUG)
    done = against(it)
    assert (done.codes, subjects(done, "policy_weakened")) == (
        {"old_test_fails", "policy_weakened"},
        ["capabilities.tests.test_files"],
    )
    it.repo.git("branch", "-f", "base")
    it.commit(code="red green", **{"tests/a.t": FILES["tests/a.t"]})
    assert against(it).status == 0


def test_a_moved_test_folder_passes_and_hides_nothing(it):
    tests = "".join(f"{name} red\n" for name in "abcdefgh") + "two green\n"
    start(it, files=FILES | {"tests/a.t": tests}).repo.git("mv", "tests", "checks")
    it.commit(where="checks")
    assert against(it).codes == set()
    it.commit(code="red blue", **{"checks/a.t": tests.replace("green", "blue")})
    assert subjects(against(it), "old_test_fails") == ["two"]


def test_a_base_that_lacks_a_package_passes_and_hides_nothing(it):
    start(it, files=FILES | {"needs": "dep"}).commit(needs="")
    done = against(it)
    assert (done.status, "today's packages" in done.json["changes"]["not_compared"][0]) == (0, True)
    it.commit(**HIDDEN_BUG)
    assert against(it).codes == {"old_test_fails"}
    it.commit(code="red green", **{"tests/a.t": "one red\n"})
    assert against(it).codes == {"tests_removed"}


def test_a_scenario_with_no_reader_takes_part_only_with_test_files(it):
    scenario = "[scenarios.test]\ncommand = 'for t in t/*; do sh $t || exit 1; done'\n"
    config = scenario + capability("lint") + capability(keys='test_files = ["t"]')
    start(
        it, config, {"t/a": "true", "t/b": "grep -q good code || { echo bad code; exit 1; }", "code": "good"}
    )
    it.repo.git("rm", "-q", "t/b")
    it.commit(code="bad")
    [found] = against(it).json["findings"]
    assert (found["code"], found["capability"], "bad code" in found["message"]) == (
        "old_test_fails",
        "tests",
        True,
    )


def test_the_old_run_is_judged_by_its_tests_in_every_step_and_cell(it):
    config = """
        [scenarios.test]
        matrix = { n = [1, 2] }
        pass_env = ["CUES"]
        steps = [
          { name = "cover", command = "test -e tests/new.t || ! grep -q blue code" },
          { name = "unit", command = "sh runner {out}", result = { format = "tap" } },
        ]
        [capabilities.tests]
        scenario = "test"
        """
    start(it, config).commit(code="red green blue", **{"tests/new.t": "three blue\n"})
    assert against(it, "--jobs", "2").status == 0
    it.commit(**HIDDEN_BUG)
    assert subjects(against(it, "--jobs", "2"), "old_test_fails") == ["two"]


def test_a_runner_that_updates_its_snapshots_proves_nothing(it):
    check = "echo 1..1; cmp -s code tests/a.snap || printf 'not '; echo ok - same\n"
    start(it, files={"runner": check, "code": "good", "tests/a.snap": "good"})
    update = "cmp -s code tests/a.snap || cp code tests/a.snap\n"
    it.commit(runner=update + check, code="bad", **{"tests/a.snap": "bad"})
    assert against(it).codes == {"old_tests_unusable"}


def test_prove_demands_a_test_that_fails_without_the_change(it):
    start(it).commit(code="red green blue", **{"tests/b.t": "trivial red\n"})
    done = against(it, "--prove")
    assert (done.codes, len(it.ran)) == ({"change_unproven"}, 4)
    it.commit(**{"tests/b.t": "trivial red\nthree blue\n"})
    [proof] = (done := against(it, "--prove")).json["changes"]["proof"]
    named = [[test["name"] for test in proof[key]] for key in ("fail_without", "pass_anyway")]
    assert (done.status, named) == (0, [["three"], ["trivial"]])


def test_a_project_whose_folder_moved_is_still_compared(it):
    files = {
        f"api/{name}": text for name, text in (FILES | {"evidence.toml": SCENARIO + capability()}).items()
    }
    start(it, None, files).repo.git("mv", "api", "server")
    it.commit(**{f"server/{name}": text for name, text in HIDDEN_BUG.items()})
    result = evidence.check(project=it.repo.path / "server", base="base")
    assert [found.code for found in result.findings] == ["old_test_fails"]
    assert result.base_sha == it.repo.git("rev-parse", "base")


def test_a_base_that_holds_head_says_that_nothing_was_compared(it):
    done = against(start(it))
    assert (done.status, done.warnings, len(it.ran)) == (0, {"not_compared"}, 1)


def test_a_shallow_history_that_may_hide_the_true_base_is_refused(it, tmp_path):
    git = start(it).repo.git
    git("branch", "side")
    it.commit(notes="0")
    git("branch", "pr")
    for number in range(1, 6):
        it.commit(notes=str(number))
    for branch in ("side", "pr"):
        git("switch", "-q", branch)
        it.commit(**{branch: ""})
    git("switch", "-q", "main")
    git("merge", "-q", "--no-edit", "side")
    clone = it.repo.clone(tmp_path / "clone", "--depth", "4", "--no-single-branch", "-b", "pr")
    done = clone.ask("check", "--base", "origin/main")
    assert (done.status, done.codes, "--unshallow" in done.stdout) == (2, {"not_found"}, True)


def test_a_capability_that_cannot_run_blocks_only_itself(it):
    web = '[scenarios.web]\ncommand = "true"\ncopy = ["node_modules"]\n' + capability("web", "web")
    done = start(it, SCENARIO + capability() + web).check()
    assert (done.status, done.codes) == (1, {"bad_config"})
    assert [row["ok"] for row in done.json["capabilities"]] == [True, False]
    assert it.check("web").status == 2


def test_a_pytest_file_that_does_not_load_is_one_finding_and_the_others_are_judged(it):
    private = "from app import _helper\ndef test_a(): assert _helper()\ndef test_b(): assert _helper()\n"
    start(it, PYTEST + capability(), {"app.py": APP, "test_add.py": TEST_ADD, "test_private.py": private})
    it.repo.git("rm", "-q", "test_private.py")
    it.commit(**{"app.py": "def add(a, b): return a * b\n", "test_add.py": TEST_ADD.replace("== 3", "== 2")})
    done = against(it)
    assert done.codes == {"old_test_fails", "old_tests_unusable"}
    assert subjects(done, "old_tests_unusable") == ["test_private.py"]
    [old] = done.json["changes"]["old_tests"]
    assert [(test["file"], test["line"]) for test in old["failing"]] == [("test_add.py", 3)]


@pytest.mark.ecosystem
@pytest.mark.skipif(not shutil.which("go"), reason="needs go")
def test_a_go_file_that_does_not_build_hides_no_other_of_its_package(it):
    test = 'package a\nimport "testing"\nfunc Test%s(t *testing.T) { if %s { t.Fatal("wrong") } }\n'
    files = {
        "go.mod": "module a\ngo 1.20\n",
        "a.go": "package a\nconst old = 1\nconst Sum = 3\n",
        "old_test.go": test % ("Old", "old != 1"),
        "sum_test.go": test % ("Sum", "Sum != 3"),
        "b/b_test.go": test % ("Other", "false"),
    }
    config = '[scenarios.test]\ncommand = "go test -json ./..."\nresult.format = "go-json"\n'
    start(it, config + capability(), files)
    it.commit(**{name: text.replace("old", "fresh").replace("3", "2") for name, text in files.items()})
    done = against(it)
    assert (subjects(done, "old_tests_unusable"), subjects(done, "old_test_fails")) == (["a"], ["a::TestSum"])
    assert done.json["changes"]["added"] == []


def test_a_new_conftest_hides_no_failure(it):
    start(it, PYTEST + capability(), {"app.py": APP, "test_add.py": TEST_ADD})
    hook = "import app\napp.add = lambda a, b: a + b\n"
    it.commit(**{"app.py": APP.replace("a + b", "a * b"), "conftest.py": hook})
    [found] = against(it).json["findings"]
    assert "test_sum fails on the new code: assert 2 == 3" in found["message"]
    assert "conftest.py" in found["hint"]


@pytest.mark.ecosystem
@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo")
def test_rusts_inline_tests_count_and_one_broken_file_stops_no_other(it):
    lib = "pub fn add(a: u8, b: u8) -> u8 { a + b }\n{old}\n#[cfg(test)]\nmod tests {\n"
    lib += "    #[test]\n    fn sum() { assert_eq!(super::add(1, 2), 3); }\n}\n"
    files = {
        "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": lib.replace("{old}", "pub fn old() {}"),
        "tests/old.rs": "#[test]\nfn calls() { app::old() }\n",
    }
    config = '[scenarios.test]\ncommand = "cargo test --offline --no-fail-fast"\nresult.format = "cargo"\n'
    start(it, config + capability(), files).repo.git("rm", "-q", "tests/old.rs")
    it.commit(**{"src/lib.rs": lib.replace("{old}", "").replace("a + b", "a * b").replace("3);", "2);")})
    done = against(it)
    assert done.codes == {"old_test_fails", "old_tests_unusable"}
    assert subjects(done, "old_tests_unusable") == ["tests/old.rs"]
    assert subjects(done, "old_test_fails")[0].endswith("tests::sum")


def test_an_old_test_must_pass_with_every_seed_that_the_policy_demands(it):
    runner = '[ "$EVIDENCE_SEED" = 2 ] || echo green >> "$1/code"\n' + RUNNER.replace(
        '" code', '" code "$1/code"'
    )
    start(it, CONFIG + "seeds = [1, 2]\n", FILES | {"runner": runner}).commit(**HIDDEN_BUG)
    assert subjects(against(it), "old_test_fails") == ["two"]


def test_a_copy_outside_the_test_files_does_not_stand_for_an_old_test(it):
    start(it, PYTEST + capability(), {"app.py": APP, "test_add.py": TEST_ADD})
    settings = '[tool.pytest.ini_options]\npython_files = "check_*.py"\n'
    copy = TEST_ADD.replace("== 3", "== 2")
    it.commit(**{"app.py": APP.replace("a + b", "a * b"), "check_add.py": copy, "pyproject.toml": settings})
    assert "test_add::test_sum" in subjects(against(it), "old_test_fails")


def test_a_new_file_below_examples_hides_no_failure(it):
    start(it, PYTEST + capability(), {"app.py": APP, "test_add.py": TEST_ADD})
    patch = "import app\napp.add = lambda a, b: a + b\n"
    it.commit(**{"app.py": APP.replace("a + b", "a * b"), "examples/test_a.py": patch})
    assert subjects(against(it), "old_test_fails") == ["test_add::test_sum"]


@pytest.mark.parametrize("option", ["--no-run", "--reuse"])
def test_heads_run_is_not_taken_for_the_old_tests_where_inputs_leave_those_out(it, option):
    start(it, SCENARIO + 'inputs = ["code"]\n' + capability(keys='test_files = ["tests"]')).check()
    it.commit(**HIDDEN_BUG)
    it.check()
    assert against(it, option).codes == {"no_evidence" if option == "--no-run" else "old_test_fails"}
    against(it)
    assert against(it, option).codes == {"old_test_fails"}


def test_a_new_version_is_no_reason_to_doubt_a_base_that_fails(it):
    manifest = '{\n  "version": "1.0.0",\n  "dependencies": {"a": "2"}\n}\n'
    start(it, files=FILES | {"tests/a.t": "one red\ntwo typo\n", "package.json": manifest})
    it.commit(**{"tests/a.t": FILES["tests/a.t"], "package.json": manifest.replace("1.0.0", "1.0.1")})
    assert against(it).status == 0
    it.commit(**{"package.json": manifest.replace('"2"', '"3"')})
    assert against(it).codes == {"old_test_fails"}


def test_staged_work_below_the_top_is_judged_with_several_jobs(it):
    config = SCENARIO + "matrix = { n = [1, 2, 3] }\n" + capability(keys='test_files = ["tests"]')
    it.repo.commit({f"sub/{name}": text for name, text in (FILES | {"evidence.toml": config}).items()})
    it.repo.git("branch", "base")
    it.repo.write({f"sub/{name}": text for name, text in HIDDEN_BUG.items()})
    it.repo.git("add", "-A")
    it.repo.write({"sub/code": "red green blue"})
    options = {"project": it.repo.path / "sub", "base": "base", "jobs": 3, "prove": True}
    assert [found.code for found in evidence.check(staged=True, **options).findings] == ["old_test_fails"]
    assert evidence.check(worktree=True, **options).ok


def test_an_old_test_that_fails_in_several_steps_is_one_finding(it):
    step = '{ name = "%s", command = "sh runner {out}", result = { format = "tap" } }'
    config = f'[scenarios.test]\npass_env = ["CUES"]\nsteps = [{step % "a"}, {step % "b"}]\n'
    start(it, config + capability()).commit(**HIDDEN_BUG)
    assert subjects(against(it), "old_test_fails") == ["two"]


@pytest.mark.parametrize("script", ["sh runner", "sh runner --skip two"])
def test_a_base_that_cannot_run_has_no_stand_in_where_the_runners_settings_change(it, script):
    manifest = '{"scripts": {"test": "%s"}, "dependencies": {%s}}'
    start(it, files=FILES | {"needs": "dep", "package.json": manifest % ("sh runner", '"dep": "1"')})
    it.commit(needs="", **{"package.json": manifest % (script, "")})
    assert against(it).codes == ({"base_unusable"} if "skip" in script else set())
