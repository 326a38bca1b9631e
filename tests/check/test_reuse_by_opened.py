"""Under reuse, a run serves a later tree that differs only in files which no test opened."""

import json
import os
import shutil
import subprocess
import sys
from unittest import mock

import pytest

from evidence.store.shared.backend import failure
from evidence.store.shared.folder import FolderStore
from tests.check.check_support import SCRIPT, capability, only, redate, scenario
from tests.support import EVIDENCE, Repo, overwrite

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can watch")
FILES = {"README": "1", "uv.lock": "", "docs/guide": "1"}


@pytest.fixture
def passed(it):
    assert it.start(**FILES).check().status == 0
    return it


@pytest.fixture
def shared(it, tmp_path, request):
    if kind := getattr(request, "param", ""):
        Repo(tmp_path / "store", "--bare")
    it.start(
        scenario() + capability() + f"[store]\nurl = '{kind}{tmp_path}/store'\ntrusted = true\n", **FILES
    )
    assert (it.check().status, it.repo.ask("push").status) == (0, 0)
    return it


def fail_on_a_branch(it, *flags, **files):
    """Fail on a commit with these edits, which this clone then forgets."""
    it.repo.git("switch", "-qc", "other")
    it.commit(**files)
    it.cue("fail-b")
    assert it.check("--no-reuse", *flags).status == 1
    it.cue("fail-b", on=False)
    it.repo.git("switch", "-q", "-")
    it.repo.git("branch", "-qD", "other")


def test_an_edit_that_no_test_opened_costs_no_run_and_the_row_says_why(passed):
    passed.commit(README="2")
    done = passed.check()
    assert (done.status, done.warnings) == (0, set())
    assert only(done) == ("reused", "README changed, and no test opened it")
    passed.commit(README="3", cases="a\nb\nc\nd\n")
    assert (only(passed.check()), len(passed.ran)) == (("recorded", "cases changed"), 2)


@pytest.mark.parametrize(
    "change",
    ["touch new", "git rm -q README", "git mv README READ", "chmod +x README", "echo '#' >> uv.lock"],
)
def test_what_a_test_can_see_without_opening_always_runs(passed, change):
    passed.repo.git("-c", f"alias.change=!{change}", "change")
    passed.commit(**{"docs/guide": "2"})
    action, why = only(passed.check())
    assert action == "recorded" and change.split()[-1] in why and "guide" not in why


def test_an_opened_file_counts_though_inputs_leave_it_out(it):
    it.start(scenario(keys='inputs = ["test.sh"]') + capability()).check()
    it.commit(cases="a\nb\nc\nd\n")
    assert it.check("--no-run").codes == {"no_evidence"}
    assert only(it.check()) == ("recorded", "cases changed")


def test_with_reuse_off_nothing_is_watched_and_no_other_tree_is_served(it):
    it.start(scenario(keys="# reuse") + capability(), **FILES).check()
    assert not list(it.repo.path.glob("artifacts/evidence/*/opened.tsv"))
    it.commit(README="2")
    assert only(it.check("--reuse"))[0] == "recorded"
    it.commit(README="3")
    assert (it.check("--no-run").codes, it.check("--no-run", "--reuse").status) == ({"no_evidence"}, 0)


def test_a_pin_serves_a_later_commit_but_stays_fresh_by_its_inputs_alone(it, tmp_path):
    it.start(**FILES).check("--pin")
    it.commit(README="2")
    clone = it.repo.clone(tmp_path / "clone", "--depth=1")
    assert only(clone.ask("check")) == ("reused", "only files that no test opened have changed")
    assert clone.ask("gate").codes == {"stale"}
    assert only(it.check("--pin", "--reuse")) == ("recorded", "a pin needs a run of these very inputs")
    assert it.repo.ask("gate").status == 0


def test_tests_that_read_git_run_again_for_a_new_commit_or_tag(it):
    it.start(**FILES | {"test.sh": "git log -1 >/dev/null" + SCRIPT})
    assert [only(it.check())[0] for _ in range(2)] == ["recorded", "reused"]
    it.repo.git("tag", "v2")
    assert "`.git`" in only(it.check())[1]
    it.commit(README="2")
    assert (only(it.check())[0], len(it.ran)) == ("recorded", 3)


def test_another_value_of_a_masked_variable_runs_again(it):
    it.start(scenario().replace("FLAVOUR", "PROXY_AUTH") + capability())
    actions = [only(it.check(env={"PROXY_AUTH": value}))[0] for value in ("off", "on", "off")]
    assert actions == ["recorded", "recorded", "reused"]


def test_a_forged_record_is_damage_and_serves_nothing(passed):
    [record] = passed.repo.path.glob("artifacts/evidence/*/opened.tsv")
    overwrite(record, "".join(line for line in record.read_text().splitlines(True) if "cases" not in line))
    passed.commit(cases="a\n")
    action, why = only(passed.check())
    assert action == "recorded" and why.endswith("is damaged")


def test_the_age_limit_holds_across_commits(passed):
    redate(next(passed.repo.path.glob("artifacts/evidence/2*")), 8)
    passed.commit(README="2")
    assert only(passed.check())[0] == "recorded"


def test_a_batch_serves_a_later_commit(it):
    it.start(scenario() + capability(keys="runs = 2"), **FILES).check()
    it.commit(README="2")
    assert (only(it.check())[0], len(it.ran)) == ("reused", 2)


@pytest.mark.parametrize(("files", "action"), [({"README": "2"}, "recorded"), ({"cases": "b\n"}, "reused")])
@pytest.mark.parametrize("is_watched", [True, False])
def test_a_failure_ends_the_reuse_of_a_pass_that_could_have_served_it(it, files, action, is_watched):
    it.start(scenario(keys="" if is_watched else "# reuse") + capability(), **FILES).check("--reuse")
    fail_on_a_branch(it, **files)
    assert only(it.check("--reuse"))[0] == action


def test_a_crash_on_a_tree_that_the_pass_serves_ends_its_reuse(passed):
    passed.commit(README="2")
    passed.cue("crash")
    passed.check("--no-reuse")
    passed.cue("crash", on=False)
    passed.commit(README="3")
    assert only(passed.check())[0] == "recorded"


@pytest.mark.parametrize(("files", "action"), [({"README": "2"}, "recorded"), ({"cases": "b\n"}, "reused")])
def test_a_failure_of_uncommitted_work_ends_reuse_and_contradicts_no_pin(it, files, action):
    it.start(**FILES).check("--pin")
    it.commit()
    it.repo.write(files)
    it.cue("fail")
    assert it.check("--worktree", "--no-reuse").status == 1
    it.cue("fail", on=False)
    it.repo.git("checkout", ".")
    assert (it.repo.ask("gate").status, only(it.check())[0]) == (0, action)


def test_a_run_of_staged_files_serves_them_once_committed_but_is_never_pinned(passed):
    passed.repo.write({"cases": "a\nb\nc\nd\n"})
    passed.repo.git("add", "cases")
    assert only(passed.check("--staged"))[0] == "recorded"
    passed.commit()
    done = passed.check()
    assert (done.status, done.warnings, only(done)[0]) == (0, set(), "reused")
    assert (only(passed.check("--pin", "--reuse"))[0], passed.repo.ask("gate").status) == ("recorded", 0)


def test_the_reason_names_this_changes_files_and_the_bases_run_is_found_among_many(passed):
    passed.repo.git("switch", "-qc", "other")
    passed.commit(cases="a\nb\nc\nd\n", **{"docs/guide": "2"})
    passed.check()
    passed.repo.git("switch", "-qc", "prose", "base")
    passed.commit(README="2")
    with mock.patch("evidence.rules.reuse._MOST_COMPARED", 0):
        assert only(passed.check("--base", "base")) == ("reused", "README changed, and no test opened it")
    passed.commit(**{"test.sh": SCRIPT + "\n"})
    assert only(passed.check("--base", "base")) == ("recorded", "test.sh changed")
    passed.repo.git("rm", "-q", "README")
    passed.commit()
    assert only(passed.check("--base", "HEAD~")) == ("recorded", "README changed")
    passed.commit(**{"docs/guide": "3"})
    assert "guide" not in only(passed.check(env={"FLAVOUR": "mint"}))[1]


@pytest.mark.parametrize("shared", ["", "git:"], indirect=True)
def test_a_stored_run_serves_a_later_commit_in_a_shallow_clone(shared, tmp_path):
    shared.commit(README="2")
    done = shared.repo.clone(tmp_path / "clone", "--depth=1").ask("check")
    assert (done.status, only(done)[0], len(shared.ran)) == (0, "reused", 1)


@pytest.mark.parametrize(("files", "action"), [({"README": "2"}, "recorded"), ({"cases": "b\n"}, "reused")])
@pytest.mark.parametrize("shared", ["", "git:"], indirect=True)
def test_a_stored_failure_of_a_commit_that_the_clone_lacks(shared, tmp_path, files, action):
    fail_on_a_branch(shared, **files)
    shared.repo.ask("push")
    assert only(shared.repo.clone(tmp_path / "clone", "--depth=1").ask("check"))[0] == action


@pytest.mark.parametrize("trouble", ["damaged", "offline", "too many"])
def test_a_stored_failure_that_is_not_read_ends_reuse(shared, monkeypatch, tmp_path, trouble):
    fail_on_a_branch(shared, cases="b\n")
    shared.repo.ask("push")
    [stored] = (tmp_path / "store").glob("*_fail_*")
    shutil.rmtree(shared.repo.path / "artifacts/evidence" / stored.name.partition("_")[0])
    if trouble == "damaged":
        overwrite(stored, "junk")
    elif trouble == "offline":
        monkeypatch.setattr(FolderStore, "download", mock.Mock(side_effect=failure("read", "no network")))
    else:
        monkeypatch.setattr("evidence.verify.stored._MOST_FAILURES", 0)
    assert only(shared.check())[0] == "recorded"


def test_the_old_tests_run_is_reused_by_the_same_rule(it):
    it.start(scenario() + capability(keys='test_files = ["cases"]'), **FILES).check()
    it.commit(cases="a\nb\nc\nd\n", **{"test.sh": SCRIPT + "\n"})
    assert (it.check("--base", "base").status, len(it.ran)) == (0, 3)
    it.commit(README="2")
    assert (it.check("--base", "base").status, it.check("--base", "base", "--no-run").status) == (0, 0)
    assert len(it.ran) == 3
    it.commit(**{"test.sh": SCRIPT + "\n\n"})
    assert (it.check("--base", "base").status, len(it.ran)) == (0, 5)


def test_heads_new_run_serves_as_the_old_tests_run_if_it_opened_no_edited_test_file(it):
    it.start(scenario() + capability(keys='test_files = ["cases", "docs/guide"]'), **FILES).check()
    it.commit(**{"test.sh": SCRIPT + "\n", "docs/guide": "2"})
    assert (it.check("--base", "base").status, len(it.ran)) == (0, 2)


@pytest.mark.parametrize("keys", ["", "sandbox = true"])
def test_it_works_for_an_ordinary_user_and_in_the_sandbox(it, keys):
    as_user = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    probe = [*as_user, *(["bwrap", "--dev-bind", "/", "/"] if keys else []), "true"]
    if subprocess.run(" ".join(probe), shell=True, capture_output=True).returncode:
        pytest.skip("no ordinary user, or no bubblewrap, can be had here")

    def check(**files):
        it.commit(**files)
        done = subprocess.run([*as_user, *EVIDENCE, "check", "--json"], cwd=it.repo.path, capture_output=True)
        return done.returncode, json.loads(done.stdout)["capabilities"][0]["action"]

    script = {"test.sh": "test $(id -u) != 0 && echo 1..1 && echo $(cat cases) - a", "cases": "ok"}
    it.start(scenario(keys=keys) + capability(), **FILES | script)
    assert [check(), check(README="2"), check(cases="not ok")] == [
        (0, "recorded"),
        (0, "reused"),
        (1, "recorded"),
    ]


def with_node_modules(it, **files):
    installed = {"node_modules/dep/package.json": '{"name": "dep", "version": "1.0.0"}'}
    files |= installed | FILES | {".gitignore": "node_modules\n"}
    assert it.start(scenario(keys='copy = ["node_modules"]') + capability(), **files).check().status == 0
    it.commit(README="2")
    assert only(it.check())[0] == "reused"


def test_a_source_counts_if_the_tests_load_an_installed_copy_of_it(it):
    package = {"package.json": '{"name": "lib"}', "index.js": "right"}
    copies = {f"{at}/{name}": text for at in ("lib", "node_modules/lib") for name, text in package.items()}
    with_node_modules(it, **copies, **{"package.json": "{}"})
    it.commit(**{"lib/index.js": "wrong"})
    done = it.check()
    assert (done.codes, only(done)) == ({"unverified"}, ("recorded", "lib/index.js changed"))


def test_a_manifest_counts_if_the_installed_packages_were_held_to_it(it):
    with_node_modules(it, **{"package.json": '{"dependencies": {"dep": "^1.0.0"}}'})
    it.commit(**{"package.json": '{"dependencies": {"dep": "^2.0.0"}}'})
    assert it.check().codes == {"install_outdated"}
