"""What a commit names and does not hold: folders beside the repository, and submodules."""

import pytest

from evidence.source.dependencies.siblings import find_siblings
from evidence.source.git.objects import read_objects
from evidence.source.git.repository import Repository
from tests.support import Repo


def config(command, keys=""):
    return {"evidence.toml": f"[scenarios.test]\ncommand = '{command}'\n{keys}\n"}


def siblings(repo, files):
    head, repository = repo.commit(files), Repository.open(repo.path)
    return find_siblings(repository, repository.entries(head))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("package.json", '{"dependencies": {"lib": "file:../lib"}}'),
        ("web/package.json", '{"dependencies": {"lib": "link:../../lib/"}}'),
        ("pyproject.toml", '[tool.uv.sources]\nlib = { path = "../lib", editable = true }'),
        ("requirements-dev.txt", b"pytest\r\n-e ../lib[test]\r\n"),
        ("Cargo.toml", "[dependencies.lib]\npath = '../lib'"),
        ("go.mod", "replace example.com/lib => ../lib"),
        ("go.work", "use (\n\t.\n\t../lib\n)"),
        ("composer.json", '{"repositories": [{"type": "path", "url": "../lib"}]}'),
        ("Gemfile", 'gem "lib", path: "../lib"'),
        ("pnpm-workspace.yaml", "overrides:\n  lib: link:../lib"),
        ("pom.xml", "<parent><relativePath>../lib</relativePath></parent>"),
        ("settings.gradle.kts", 'includeBuild("../lib")'),
    ],
)
def test_each_kind_of_manifest_can_name_a_sibling(repo, tmp_path, name, text):
    (tmp_path / "lib").mkdir()
    assert siblings(repo, {name: text}) == ["../lib"]


def test_the_commit_names_the_siblings_whatever_the_checkout_holds(repo, tmp_path):
    for name in "abcd":
        (tmp_path / name).mkdir()
    head = repo.commit({f"{name}/go.mod": f"replace x => ../../{name}" for name in "abc"})
    repo.write({"a/go.mod": "replace x => ../../d"})
    (repo.path / "b/go.mod").unlink()
    repository = Repository.open(repo.path)
    assert find_siblings(repository, repository.entries(head)) == ["../a", "../b", "../c"]


def test_only_a_dependency_that_exists_apart_from_the_repository_is_a_sibling(repo, tmp_path):
    for name in ("lib", "lib/inner", "its-own", "site"):
        (tmp_path / name).mkdir()
    (tmp_path / "lib/Cargo.toml").write_text('a = { path = "../its-own" }\nb = { path = "../lib" }')
    repo.commit()
    repo.git("worktree", "add", "-q", tmp_path / "twin")
    names = ("../lib", "../lib/inner", "../absent", "../", "../repo/web", "../twin")
    manifests = {"Cargo.toml": "\n".join(f'x = {{ path = "{name}" }}' for name in names)}
    manifests["package.json"] = '{"scripts": {"deploy": "cp -r dist ../site"}}'
    assert siblings(repo, manifests) == ["../its-own", "../lib"]


def test_steps_find_siblings_and_the_environment_covers_them(tmp_path):
    repo, near, far = Repo(tmp_path / "apps/app"), Repo(tmp_path / "apps/near"), Repo(tmp_path / "libs/far")
    near.write({"a": "one"})
    far.write({"a": "one"})
    repo.commit(config("rm ../near/a ../../libs/far/a") | {"requirements.txt": "../near\n../../libs/far\n"})
    before = repo.run()
    far.write({"a": "two"})
    after = repo.run()
    assert before.verdicts == after.verdicts == ("PASS", "VERIFIED")
    assert before.manifest["environment_sha256"] != after.manifest["environment_sha256"]
    assert (near.path / "a").exists()


def test_a_copied_link_out_of_the_repository_still_leads_there(repo, tmp_path):
    Repo(tmp_path / "linked").write({"a": ""})
    repo.commit(config("cat deps/linked/a", "copy = ['deps']") | {".gitignore": "deps", "deps/other": ""})
    (repo.path / "deps/linked").symlink_to("../../linked")
    assert repo.run().verdicts == ("PASS", "VERIFIED")


def test_a_submodule_that_inputs_leave_out_need_not_be_checked_out(nested, tmp_path):
    nested.commit(config("true"))
    clone = nested.clone(tmp_path / "plain")
    assert clone.run().codes == {"snapshot_mismatch"}
    clone.git("submodule", "update", "-q", "--init")  # Its own submodule is still absent.
    assert clone.run().codes == {"snapshot_mismatch"}
    clone.commit(config("true", "inputs = [':/', ':!vendor']"))
    assert clone.run().verdicts == ("PASS", "VERIFIED")


def test_init_leaves_out_the_submodules_that_the_checkout_lacks(nested, tmp_path):
    nested.commit({"Makefile": "test:\n\ttrue\n"})
    clone = nested.clone(tmp_path / "plain")
    assert "not checked out: vendor/lib" in clone.cli("init").stdout
    clone.commit()
    assert clone.run().verdicts == ("PASS", "VERIFIED")
    assert "submodule" not in nested.cli("init").stdout


def test_init_leaves_out_a_submodule_that_lies_in_another(nested, tmp_path):
    nested.commit({"Makefile": 'test:\n\ttest -n "`ls vendor/lib`"\n'})
    clone = nested.clone(tmp_path / "plain")
    clone.git("submodule", "update", "-q", "--init")
    assert "not checked out: vendor/lib/" in clone.cli("init").stdout
    clone.commit()
    assert clone.run().verdicts == ("PASS", "VERIFIED")


def test_no_test_can_come_to_depend_on_a_submodule_that_inputs_exclude(nested):
    nested.commit(config("ls vendor/lib/*", "inputs = [':/', ':!vendor/lib/']"))
    done = nested.cli("run", "--scenario", "test")
    assert "FAIL" in done.stdout and "The submodule vendor/lib is empty" in done.stdout


def test_git_answers_for_every_name_whatever_it_or_the_content_looks_like(repo):
    (repo.path / "nowhere").symlink_to("absent")
    head = repo.commit({"a": "abc blob 3\nx missing\n", "empty": ""})
    names = [f"{head}:{path}" for path in ("a", "b\nabc blob 1\n", "nowhere", "empty", "")]
    found = read_objects(Repository.open(repo.path).git, names, "--follow-symlinks")
    assert [each.blob for each in found] == [b"abc blob 3\nx missing\n", None, None, b"", None]
    assert [each.kind for each in found] == ["blob", "missing", "dangling", "blob", "tree"]
