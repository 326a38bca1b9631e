"""Ways back into the checkout that any language has: variables, PATH, arguments and links."""

import os

import pytest

from evidence.recorder.isolation.environment import Variables
from evidence.recorder.isolation.hook.paths import RunPaths
from evidence.recorder.isolation.node import NodePackages
from tests.recorder.isolation_support import IGNORED, Run
from tests.support import Repo

TOOL = "#!/bin/sh\necho original\n"


@pytest.fixture
def repo(repo):
    return stage(
        repo, {".gitignore": IGNORED + "data/\n.tools/\n", "bin/tool": TOOL, "lib/code.js": "original"}
    )


def stage(repo, files=None):
    repo.write(files or {})
    repo.git("add", "-A")
    return repo


def on_path(*folders):
    return os.pathsep.join([*map(str, folders), os.defpath])


def test_a_project_without_python_gets_only_a_ceiling(repo):
    run = Run(repo)
    assert set(run.env) == {"PATH", "HOME", "EVIDENCE_OUT", "GIT_CEILING_DIRECTORIES"}
    assert run.env["GIT_CEILING_DIRECTORIES"] == str(run.snapshot.parent)
    assert run.env["PATH"] == os.defpath


def test_variables_are_repointed(repo, tmp_path):
    (tmp_path / "alias").symlink_to(repo.path)
    repo.write({"data/big": ""})
    run = Run(
        repo,
        PATH=on_path(repo.path / "bin"),
        NODE_PATH=f"/elsewhere:{tmp_path}/alias/lib",
        CFLAGS=f"-O2 -I{repo.path}/lib/ -I{repo.path}-other/lib",
        DATA=f"{repo.path}/data",
    )
    run.assert_isolated(run.step("tool"))
    assert run.env["NODE_PATH"] == f"/elsewhere:{run.snapshot}/lib"
    assert run.env["CFLAGS"] == f"-O2 -I{run.snapshot}/lib/ -I{repo.path}-other/lib"
    assert run.env["DATA"] == f"{repo.path}/data"


def test_a_variable_that_names_build_output_is_a_leak(repo):
    repo.write({"build/server": TOOL})
    Run(repo, SERVER=f"{repo.path}/build/server").assert_leak("variable SERVER", "build/server")


@pytest.mark.parametrize(
    "command",
    [
        "{}/bin/tool",
        "cd {} && bin/tool",
        "{}/build/server",
        "~/repo/bin/tool",
        "sh outer.sh",
    ],
)
@pytest.mark.usefixtures("each_watch")
def test_an_absolute_path_is_a_leak_once_it_is_used(repo, command):
    repo.write({"build/server": TOOL})
    stage(repo, {"outer.sh": "cd lib; sh inner.sh", "lib/inner.sh": '"$HOME"/repo/bin/tool'})
    run, command = Run(repo, HOME=str(repo.path.parent)), command.format(repo.path)
    run.assert_isolated(run.step(f"if false; then {command}; fi; bin/tool"))
    assert run.step(command) == "original"
    run.assert_leak("an absolute path", "in the checkout")


def test_paths_that_are_not_code(repo):
    repo.write({"data/big": "", ".tools/lint": TOOL})
    run = Run(repo)
    command = "cat {0}/data/big >{0}/data/new; {0}/.tools/lint; echo {0} http://host{0} >/dev/null"
    run.assert_isolated(run.step(command.format(repo.path)), "original")


@pytest.mark.parametrize("command", ["tool", "echo tool | xargs -I% env %"])
def test_a_link_on_path_is_a_leak_only_when_it_runs(repo, tmp_path, command):
    (tmp_path / "local").mkdir()
    (tmp_path / "local/tool").symlink_to(repo.path / "bin/tool")
    run = Run(repo, PATH=on_path(tmp_path / "local"))
    run.assert_isolated(run.step("bin/tool"))
    assert run.step(command) == "original"
    run.assert_leak("command tool on PATH", "bin/tool")


@pytest.mark.parametrize("differs", [True, False])
def test_a_global_npm_install_is_a_leak_when_it_differs_and_runs(repo, tmp_path, differs):
    package = {"package.json": '{"name": "@own/tool"}', "bin/tool": TOOL}
    stage(repo, package)
    repo.write({f"../global/lib/node_modules/@own/tool/{name}": text for name, text in package.items()})
    (folder := repo.path.parent / "global/bin").mkdir()
    (folder / "tool").symlink_to("../lib/node_modules/@own/tool/bin/tool")
    run = Run(repo, differs=differs, PATH=on_path(folder))
    run.assert_isolated(run.step("echo idle"), "idle")
    assert run.step("tool") == "original"
    assert ["installed copy of this project's @own/tool" in leak for leak in run.leaks] == [True] * differs


def test_build_output_on_path_is_a_leak_unless_a_step_builds_it(repo):
    repo.write({"build/server": TOOL})
    run = Run(repo, PATH=on_path(repo.path / "build"))
    run.step("server")
    run.assert_leak("command server", "build it in a step")
    run = Run(repo, PATH=on_path(repo.path / "build"))
    run.assert_isolated(run.step("mkdir build; cp bin/tool build/server; server"))


def test_the_repository_is_the_home_folder(repo, monkeypatch):
    monkeypatch.setenv("HOME", str(repo.path))
    stage(repo, {".local/bin/mine": TOOL})
    repo.write(dict.fromkeys((".local/bin/a", ".cargo/bin/b", "go/bin/c"), TOOL))
    run = Run(repo, PATH=on_path(*(repo.path / name / "bin" for name in (".local", ".cargo", "go"))))
    run.assert_isolated(run.step("mine; a; b; c").split(), ["snapshot", *["original"] * 3])
    assert run.env["HOME"] == str(repo.path)


def test_the_repository_is_slash_app(tmp_path):
    places = RunPaths(["/app"], str(tmp_path), "", str(tmp_path / "scratch"), "/root", {})
    variables = Variables(places, NodePackages(places, ()), pytest.fail)
    assert variables.repoint("BASE_URL", "/app") == "/app"
    assert variables.repoint("PYTHONPATH", "/app") == places.snapshot


@pytest.mark.parametrize("place", ["../linked", "build/nested"])
def test_every_worktree_is_the_checkout(repo, place):
    repo.commit()
    repo.git("worktree", "add", "-q", place)
    linked = Repo((repo.path / place).resolve())
    for here, there in ((linked, repo), (repo, linked)):
        run = Run(here, PATH=on_path(there.path / "bin"), REFERENCE=f"{there.path}/bin/tool")
        run.assert_isolated(run.step("tool"))
        assert run.step("$REFERENCE") == "original"  # never quietly the snapshot's own
        run.assert_leak(f"{there.path}/bin/tool")
    (linked.path / "link").symlink_to(repo.path / "lib")
    stage(linked)
    Run(linked).assert_leak("link link", f"{repo.path}/lib")


@pytest.mark.parametrize(
    ("home", "committed", "env", "replaced"),
    [
        ("", "", {}, []),
        ('target-dir = "/shared"', "", {}, ["CARGO_TARGET_DIR"]),
        ('target-dir = "beside"', "", {}, ["CARGO_TARGET_DIR"]),
        ('target-dir = "/shared"', 'target-dir = "own"', {}, []),
        ("", 'target-dir = "../../shared"', {}, ["CARGO_TARGET_DIR"]),
        ("", "", {"CARGO_TARGET_DIR": "/shared"}, ["CARGO_TARGET_DIR"]),
        ('build-dir = "{cargo-cache-home}/all"', "", {}, ["CARGO_BUILD_BUILD_DIR"]),
        ("target-dir = 1", "not TOML", {}, []),
    ],
)
def test_cargo_builds_inside_the_run(repo, tmp_path, home, committed, env, replaced):
    (tmp_path / "config.toml").write_text(f"[build]\n{home}")
    stage(repo, {"Cargo.toml": "", ".cargo/config.toml": f"[build]\n{committed}"})
    run = Run(repo, CARGO_HOME=str(tmp_path), **env)
    folders = {name: value for name, value in run.env.items() if name.endswith("_DIR")}
    assert folders == dict.fromkeys(replaced, str(run.root / "target"))


def test_the_checkouts_own_target_folder_is_replaced_too(repo):
    stage(repo, {"Cargo.toml": ""}).write({"target/debug/app": TOOL})
    run = Run(repo, CARGO_TARGET_DIR=f"{repo.path}/target")
    assert (run.env["CARGO_TARGET_DIR"], run.leaks) == (str(run.root / "target"), [])


def test_a_committed_link_into_the_checkout_is_a_leak(repo):
    (repo.path / "relative").symlink_to("lib")
    (repo.path / "system").symlink_to("/bin/sh")
    (repo.path / "loop").symlink_to("loop")
    stage(repo)
    assert Run(repo).leaks == []
    (repo.path / "lib/absolute").symlink_to(repo.path / "lib/code.js")
    stage(repo)
    Run(repo).assert_leak("link lib/absolute", "lib/code.js")


@pytest.fixture
def workspaces(repo):
    stage(repo, {"package.json": '{"name": "top"}', "packages/a/package.json": '{"name": "@x/a"}'})
    stage(repo, {"packages/a/index.js": "original"})
    (repo.path / "node_modules/@x").mkdir(parents=True)
    return repo


def test_workspace_links(workspaces):
    link = workspaces.path / "node_modules/@x/a"
    link.symlink_to("../../packages/a")
    assert Run(workspaces, copy=["node_modules"]).leaks == []
    link.unlink()
    link.symlink_to(workspaces.path / "packages/a")
    Run(workspaces, copy=["node_modules"]).assert_leak("link node_modules/@x/a")


def test_a_linked_node_modules_is_a_leak(workspaces):
    (workspaces.path / "lib/node_modules").symlink_to(workspaces.path / "node_modules")
    Run(workspaces, copy=["lib/node_modules"]).assert_leak("link lib/node_modules")


def test_npm_link_in_a_step_is_a_leak(workspaces, tmp_path):
    (tmp_path / "global").symlink_to(workspaces.path / "packages/a")
    run = Run(workspaces)
    (run.root / "node_modules").mkdir()
    (run.root / "node_modules/a").symlink_to(tmp_path / "global")
    run.assert_leak("link node_modules/a")


@pytest.mark.parametrize("start", ["", "\ufeff"], ids=["plain", "BOM"])
def test_a_copy_of_a_workspace_is_a_leak_once_it_differs(workspaces, start):
    stage(workspaces, {"packages/a/package.json": start + '{"name": "@x/a"}'})
    workspaces.write({"node_modules/@x/a/index.js": "snapshot"})
    assert Run(workspaces, copy=["node_modules"]).leaks == []
    workspaces.write({"node_modules/@x/a/index.js": "old"})
    Run(workspaces, copy=["node_modules"]).assert_leak("node_modules/@x/a is an installed copy")


@pytest.mark.parametrize(
    ("folder", "is_own"),
    [
        ("packages/testing", True),
        ("js/libs/templates", True),
        ("packages/templates/react", False),
        ("packages/a/test", False),
        ("packages/vendor", False),
        ("fixtures/packages/testing", False),
    ],
)
def test_a_workspace_may_be_named_like_a_folder_of_samples(workspaces, folder, is_own):
    stage(workspaces, {f"{folder}/package.json": '{"name": "@x/b"}'})
    workspaces.write({"node_modules/@x/b/index.js": "old"})
    leaks = Run(workspaces, copy=["node_modules"]).leaks
    assert ["@x/b is an installed copy" in leak for leak in leaks] == [True] * is_own


def test_a_published_release_of_the_project_is_a_leak_only_if_the_project_imports_it(workspaces):
    workspaces.write({"node_modules/top/index.js": "old"})
    assert Run(workspaces, copy=["node_modules"]).leaks == []
    stage(workspaces, {"test.js": "const top = require('top')"})
    Run(workspaces, copy=["node_modules"]).assert_leak("node_modules/top")


def test_node_path_to_the_checkouts_workspace_links_is_a_leak(workspaces):
    node_path = str(workspaces.path / "node_modules")
    assert Run(workspaces, NODE_PATH=node_path).leaks == []
    (workspaces.path / "node_modules/@x/a").symlink_to("../../packages/a")
    Run(workspaces, NODE_PATH=node_path).assert_leak("node_modules/@x/a", "packages/a")
    assert Run(workspaces, copy=["node_modules"], NODE_PATH=node_path).leaks == []


@pytest.mark.parametrize(
    ("runner", "file"), [("just", "justfile"), ("task", "Taskfile.yml"), ("tox", "tox.ini")]
)
def test_an_absolute_path_in_a_task_file_is_a_leak(repo, runner, file):
    run = Run(stage(repo, {file: f"{repo.path}/bin/tool"}))
    assert run.step(f"{runner}() {{ sh {file[:2]}*; }}; {runner}") == "original"
    run.assert_leak("an absolute path", "bin/tool")
