"""Which project, commit and bundle a command takes to be meant."""

import shutil

import pytest

from tests.support import TAP_PROJECT, Repo, cli


def test_a_linked_worktree_is_not_part_of_the_checkout_around_it(repo):
    before = repo.commit({".gitignore": "inner"})
    repo.commit(TAP_PROJECT)
    repo.git("worktree", "add", "-q", "inner", before)
    done = cli("gate", "--json", cwd=repo.path / "inner")
    assert (done.status, done.codes) == (2, {"config_missing"})


def test_a_submodule_is_part_of_the_project_around_it(project, tmp_path):
    (library := Repo(tmp_path / "library")).commit({"a": ""})
    project.git("submodule", "add", "-q", library.path, "library")
    project.commit()
    assert cli("gate", "--json", cwd=project.path / "library").codes == {"not_pinned"}


def test_a_blobless_clone_opens_the_gate_without_the_old_configuration(pinned, tmp_path):
    pinned.commit({"evidence.toml": (pinned.path / "evidence.toml").read_text() + 'title = "New"\n'})
    pinned.git("config", "uploadpack.allowFilter", "true")
    done = pinned.clone(tmp_path / "clone", "--filter=blob:none").ask("gate")
    assert (done.status, done.codes) == (0, set())


@pytest.mark.parametrize("command", ["validate", "show", "reproduce"])
def test_a_capability_never_stands_for_a_bundle_that_took_its_pins_place(pinned, command):
    [pin] = pinned.path.glob("baselines/tests/2*")
    shutil.rmtree(pin)
    shutil.copytree(pinned.run().path, pin)
    done = pinned.ask(command, "tests")
    assert done.status == 1 and "pin_mismatch" in done.codes


def test_an_empty_capability_does_not_drop_the_thresholds(project):
    shard = project.ask("batch", "--scenario", "test", "--shard", "1/1")
    for arguments in (("merge", shard.path), ("batch", "--scenario", "test")):
        assert project.ask(*arguments, "--capability", "").status == 2
