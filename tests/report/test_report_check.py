"""The last `check` on the page: shown while it holds for HEAD, and never as a release decision."""

import json
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tests.report.reporting import junit_project, page_of
from tests.support import ROOT, TAP_PROJECT, overwrite

LAST = "artifacts/check/last.json"


def test_a_passed_check_shows_with_no_pin_and_the_gate_stays_closed(project):
    assert project.ask("check").status == 0
    before = sorted(project.path.rglob("LOCKED"))
    page = page_of(project)
    assert re.search("Check PASSED</h1>.*Gate CLOSED</h3>", page.source, re.DOTALL)
    assert "A check is not a release decision" in page.section("gate").text
    assert re.search("OK tests ✓ PASS ✓ VERIFIED 3 passed.* Recorded: ", page.section("capabilities").text)
    assert "passed three" in page.section("tests").text
    assert sorted(project.path.rglob("LOCKED")) == before, "report records nothing"
    assert project.git("status", "--porcelain") == ""


def test_the_comparison_with_the_base(repo):
    base = repo.commit(junit_project([(name, "passed", "") for name in "abc"], "min_passed = 3"))
    repo.commit(junit_project([("a", "passed", ""), ("b", "skipped", ""), ("new", "passed", "")]))
    assert repo.ask("check", "--base", base).codes == {"tests_removed", "policy_weakened"}
    page = page_of(repo)
    assert re.search(f"FAILED .* against {base[:12]}.* policy_weakened: ", page.section("check").text)
    changes = "! 1 test removed c ! 1 test newly skipped b • 1 test added new"
    assert changes in page.section("changes").text
    repo.ask("check", "--base", base, "--allow-weaker")
    allowed = page_of(repo).section("check")
    assert re.search("PASSED .* It ran with --allow-weaker", allowed.text)
    assert 'class="answer doubt"' in allowed.source


def test_a_refused_check_leaves_no_older_yes_on_the_page(project):
    assert project.ask("check", "--base", "HEAD").status == 0
    project.write({"untracked": ""})
    assert project.ask("check", "--base", "HEAD").codes == {"worktree_dirty"}
    assert "May merge" not in page_of(project).source


@pytest.mark.parametrize("call", ["--commit nowhere", "--staged --worktree", "--accept nothing", "--ci"])
def test_a_wrong_call_leaves_no_older_yes_for_the_page(project, call):
    assert project.ask("check", "--base", "HEAD").status == 0
    assert project.ask("check", *call.split(), env={"GITHUB_ACTIONS": "true"}).status == 2
    assert not (project.path / LAST).exists()


def test_backticks_in_the_name_of_a_test_stay_text(repo):
    base = repo.commit(junit_project([(name, "passed", "") for name in ("a", "takes `null`")]))
    repo.commit(junit_project([("a", "passed", "")], 'must_pass = ["* `null`"]'))
    assert "required_test_missing" in repo.ask("check", "--base", base).codes
    assert "* `null`" in page_of(repo).section("check").text
    repo.commit(junit_project([("a", "passed", "")]))
    assert repo.ask("check", "--base", base).codes == {"tests_removed"}
    page = page_of(repo)
    assert "takes `null`" in page.section("check").text and "<code>null</code>" not in page.source


def test_a_yes_for_another_commit_than_head_is_not_green(project):
    assert project.ask("check", "--commit", "HEAD", "--base", "HEAD").status == 0
    assert 'class="answer good"' in page_of(project).section("check").source
    head = project.commit({"test.sh": "exit 1"})
    answer = page_of(project).section("check")
    assert 'class="answer doubt"' in answer.source and f"not for HEAD, {head[:12]}" in answer.text


def test_a_check_of_some_capabilities_names_the_others(repo):
    other = '\n        [capabilities.other]\n        scenario = "test"'
    repo.commit(TAP_PROJECT | {"evidence.toml": TAP_PROJECT["evidence.toml"] + other})
    repo.ask("check", "tests")
    page = page_of(repo)
    assert "It left out: other." in page.section("check").text
    assert "not checked other" in page.section("capabilities").text


def test_an_open_gate_leads_unless_the_check_failed(repo, tmp_path):
    repo.commit(TAP_PROJECT | {"test.sh": f"echo 1..1; cat {tmp_path / 'fault'} 2>&-; echo ok 1 - moody"})
    optional = '[scenarios.no]\ncommand = "false"\n[capabilities.no]\nscenario = "no"\nrequired = false\n'
    repo.commit({"evidence.toml": (repo.path / "evidence.toml").read_text() + optional})
    repo.ask("check", "--pin")
    repo.ask("check", "no")
    assert re.search("Check FAILED</h1>.*Gate OPEN</h3>", page_of(repo).source, re.DOTALL)
    repo.ask("check")
    assert re.search("Gate OPEN</h1>.*last check of this commit passed too", page_of(repo).source, re.DOTALL)
    (tmp_path / "fault").write_text("not ")
    repo.run()
    assert "a later run of tests did not pass" in page_of(repo).section("check").text


def edit(repo, **changes):
    (repo.path / LAST).write_text(json.dumps(json.loads((repo.path / LAST).read_text()) | changes))


OUTDATING = {
    "HEAD is another commit": lambda repo: repo.commit(),
    "tracked files have changed": lambda repo: repo.write({"test.sh": "exit 1"}),
    "an earlier release made it": lambda repo: edit(repo, tree_sha=""),
    "not from the last 7 days": lambda repo: edit(repo, finished_at_utc="2001-01-01T00:00:00Z"),
    "gone or damaged": lambda repo: overwrite(next(repo.path.rglob("run.log")), "edited"),
    "is gone": lambda repo: shutil.rmtree(repo.path / "artifacts/evidence"),
}


@pytest.mark.parametrize("cause", OUTDATING)
def test_an_outdated_check_gives_no_answer(project, cause):
    project.ask("check")
    OUTDATING[cause](project)
    page = page_of(project)
    assert re.search(f"No current check.*{cause}", page.section("check").text)
    assert "PASSED" not in page.text
    assert "BLOCKED" in page.section("capabilities").text


@pytest.mark.parametrize("option", ["--worktree", "--staged"])
def test_a_check_of_uncommitted_files_holds_until_they_change(project, option):
    def write(files):
        project.write(files)
        project.git("add", "-A")

    config = (project.path / "evidence.toml").read_text()
    write({"evidence.toml": config + '[capabilities.added]\nscenario = "test"\n'})
    assert project.ask("check", option, "--base", "main").status == 0
    objects = project.git("count-objects")
    page = page_of(project)
    assert re.search("May merge once committed Check PASSED for the .*files", page.section("check").text)
    assert "OK added" in page.section("capabilities").text
    assert project.git("count-objects") == objects
    write({"test.sh": "exit 1"})
    assert "the files have changed since" in page_of(project).section("check").text


def test_a_check_shows_before_the_first_commit(repo):
    repo.write(TAP_PROJECT)
    repo.ask("check", "--worktree")
    assert re.search("Check PASSED</h1>.*Gate UNDECIDED</h3>", page_of(repo).source, re.DOTALL)


def test_a_check_of_another_commit_holds_whatever_the_checkout_has(pinned):
    pinned.git("switch", "-qc", "other")
    other = pinned.commit({"test.sh": "echo 1..1; echo not ok 1 - broken"})
    pinned.git("switch", "-q", "main")
    pinned.ask("check", "--commit", "other", "--base", "main")
    page = page_of(pinned)
    assert f"May not merge Check FAILED for {other[:12]}" in page.section("check").text
    assert (
        f"Gate OPEN Yes: 1 of 1 required capabilities proven. Commit {pinned.git('rev-parse', 'HEAD')[:12]}"
        in page.text
    )
    assert "broken" not in page.section("gate").text
    assert pinned.cli("report", "--output", "../page.html").stdout.endswith(": May not merge\n")
    pinned.write({"test.sh": "edited"})
    assert "May not merge" in page_of(pinned).text


def test_a_check_is_outdated_once_its_waiver_has_ended(repo):
    yesterday = (datetime.now(UTC) - timedelta(1)).date()
    waiver = f'waiver = {{ reason = "The rig is being mended", owner = "devices", until = {yesterday} }}'
    repo.commit(junit_project([("a", "passed", "")], waiver))
    repo.ask("check")
    edit(repo, finished_at_utc=f"{yesterday}T12:00:00Z")
    assert "a waiver or quarantine of tests has ended" in page_of(repo).section("check").text


def test_a_check_that_does_not_end_leaves_no_older_answer(project):
    project.ask("check")
    assert project.ask("check", "--base", "no-such-branch").status == 2
    assert 'id="check"' not in page_of(project).source


@pytest.mark.parametrize("content", [b"", b"\xff", b"[]", b'{"result": 1}', b"[" * 100_000], ids=range(5))
def test_an_unreadable_record_is_no_check(project, content):
    project.write({LAST: content})
    assert 'id="check"' not in page_of(project).source
    assert project.ask("check").status == 0
    assert "Check PASSED" in page_of(project).text


def test_the_stored_sample_opens(project):
    project.write({LAST: (ROOT / "tests/samples/v2/check/last.json").read_bytes()})
    assert "HEAD is another commit" in page_of(project).section("check").text
