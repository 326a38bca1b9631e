"""However this project is installed, a step loads the snapshot or the run says so."""

import shutil
import zipfile

import pytest

from evidence.recorder.isolation.python import distributions
from tests.recorder.isolation_support import BASE_PYTHON, OLD, SHOW, Environment, Run, staged_project
from tests.support import Repo


def egg_link(env, origin):
    (env.site / "demo.egg-link").write_text(f"{origin}/src\n../")
    (env.site / "easy-install.pth").write_text(f"{origin}/src\n")


def symlinked(env, origin):
    env.install({}, origin=origin, editable=True)
    (env.site / "demo").symlink_to(origin / "src/demo")


def link_tree(env, origin):
    tree = origin / "build/__editable__.demo-1-py3-none-any"
    (tree / "demo").mkdir(parents=True)
    (tree / "demo/__init__.py").symlink_to(origin / "src/demo/__init__.py")
    env.path_style(origin, tree)


STYLES = {
    "pth": Environment.path_style,
    "pth without direct_url": lambda env, origin: env.install({"demo.pth": f"{origin}/src\n"}),
    "finder": lambda env, origin: env.finder_style(origin, {"demo": "src/demo"}),
    "finder that comes first": lambda env, origin: env.finder_style(origin, {"demo": "src/demo"}, position=0),
    "egg-link": egg_link,
    "symlink": symlinked,
    "link tree": link_tree,
    "plain": lambda env, origin: env.install(OLD, origin=origin),
    "from an index": lambda env, origin: env.install(OLD),
}


@pytest.mark.parametrize(
    ("style", "source"),
    [(style, "checkout") for style in STYLES] + [(style, "another clone") for style in list(STYLES)[:7]],
)
def test_an_install_loads_the_snapshot(repo, env, tmp_path, style, source):
    staged_project(repo)
    origin = (
        repo.path
        if source == "checkout"
        else shutil.copytree(repo.path, tmp_path / "clone", ignore=shutil.ignore_patterns(".*"))
    )
    STYLES[style](env, origin)
    run = Run(repo)
    run.assert_isolated(run.python())
    assert not list(origin.glob("src/**/__pycache__"))


@pytest.mark.parametrize("style", ["pth", "finder", "plain"])
def test_a_module_that_the_commit_lacks_does_not_load(repo, env, style):
    staged_project(repo).write({"src/demo/_version.py": ""})
    STYLES[style](env, repo.path)
    if style == "plain":
        (env.site / "demo/_version.py").touch()
    run = Run(repo)
    run.python("import demo._version")
    assert "No module named 'demo._version'" in run.errors
    assert run.leaks == []


@pytest.mark.parametrize("style", ["pth", "finder"])
def test_a_generated_module_is_named_with_its_cure(repo, env, style):
    staged_project(repo).write({"src/demo/_version.py": "print(1)"})
    STYLES[style](env, repo.path)
    run = Run(repo)
    assert run.python("import importlib.util as u; print(u.find_spec('demo._version'))") == "None"
    run.python("import demo._version")
    assert "src/demo/_version.py is not in the commit" in run.errors
    cured = Run(repo, copy=["src/demo/_version.py"])
    cured.assert_isolated(cured.python("import demo._version"), "1")


def test_a_deleted_top_level_module_of_an_installed_copy_is_a_leak(repo, env):
    env.install({**OLD, "gone.py": ""}, origin=staged_project(repo).path)
    run = Run(repo)
    run.python("import gone")
    run.assert_leak("module gone", "installed copy of demo in .venv/")


def test_an_installed_copy_with_compiled_code_is_a_leak_once_it_loads(repo, env):
    env.install({**OLD, "demo/fast.so": ""}, origin=staged_project(repo).path)
    run = Run(repo)
    run.step(["python", "--version"])
    assert run.leaks == []
    assert [certain for leak, certain in run.isolation.foreseen().items() if "build and install" in leak] == [
        False
    ]
    assert run.python() == "installed"
    run.assert_leak("module demo")


def test_an_import_hook_that_rebuilds_is_a_leak(repo, env):
    env.finder_style(staged_project(repo).path, {"demo": "src/demo"}, "_demo_editable_loader", position=0)
    loader = env.site / "_demo_editable_loader.py"
    own_loader = "from importlib.machinery import SourceFileLoader\nclass Own(SourceFileLoader): pass\n"
    loader.write_text(
        own_loader + loader.read_text().replace("(name, file)", "(name, file, loader=Own(name, file))")
    )
    run = Run(repo)
    assert run.python() == "original"
    run.assert_leak("import hook builds the checkout")
    assert not list(repo.path.glob("src/**/__pycache__"))


def test_a_tree_of_hard_links_is_a_leak(repo, env):
    staged_project(repo).write({"build/tree/demo/__init__.py": "WHERE = 'original'"})
    env.path_style(repo.path, "build/tree")
    run = Run(repo)
    run.python()
    run.assert_leak("build/tree/demo/__init__.py in the checkout")


def test_an_import_made_by_a_path_file_is_a_leak(repo, env):
    env.path_style(staged_project(repo).path)
    (env.site / "zz.pth").write_text("import demo\n")
    run = Run(repo)
    run.python()
    run.assert_leak("module demo")


def test_loading_a_file_of_the_checkout_by_hand_is_a_leak(repo, env):
    load = (
        "import importlib.util as u, sys; u.module_from_spec(u.spec_from_file_location('x', sys.argv[1][1:]))"
    )
    run = Run(staged_project(repo))
    run.step(["python", "-c", load, f"_{repo.path}/src/demo/__init__.py"])
    run.assert_leak("module x", "src/demo/__init__.py")


def test_flat_layout_from_another_folder(repo, env):
    env.path_style(staged_project(repo, root="").path, "")
    run = Run(repo)
    run.assert_isolated(run.step(f"cd / && python -c '{SHOW}'"))


def test_a_package_whose_folder_has_another_name(repo, env):
    staged_project(repo, {"lib/__init__.py": "from .part import WHERE", "lib/part.py": "WHERE = 'original'"})
    env.finder_style(repo.path, {"renamed": "lib"})
    run = Run(repo)
    run.assert_isolated(run.python("import renamed; print(renamed.WHERE)"))


@pytest.mark.parametrize("editable", [True, False])
def test_a_namespace_shared_by_a_monorepo_and_a_third_party(repo, env, editable):
    for name in ("a", "b"):
        manifest = f'[project]\nname = "ns-{name}"'
        staged_project(
            repo, {f"libs/{name}/pyproject.toml": manifest, f"libs/{name}/src/ns/{name}.py": "W = 'original'"}
        )
        if editable:
            env.path_style(repo.path / "libs" / name, name=f"ns_{name}")
        else:
            env.install({f"ns/{name}.py": "W = 'installed'"}, f"ns_{name}")
    env.install({"ns/c.py": "W = 'theirs'"}, "ns_c")
    run = Run(repo, prefix="libs/a/", venv="../../.venv")
    run.assert_isolated(
        run.python("from ns import a, b, c; print(a.W, b.W, c.W)"), "snapshot snapshot theirs"
    )


@pytest.mark.parametrize("is_shared", [False, True])
def test_an_installed_namespace_package_reads_the_snapshots_data(repo, env, is_shared):
    staged_project(repo, {"src/ns/part.py": "", "src/ns/data.txt": "committed"})
    env.install({"ns/part.py": "", "ns/data.txt": "installed"}, origin=repo.path)
    if is_shared:
        env.install({"ns/theirs.py": ""}, "other")
    run = Run(repo)
    read = "from importlib.resources import files; print((files('ns') / 'data.txt').read_text())"
    run.assert_isolated(run.python("import ns.theirs; " * is_shared + read), "committed")


def test_deleted_data_that_a_shared_namespace_still_offers_is_a_leak(repo, env):
    staged_project(repo, {"src/ns/part.py": ""})
    env.install({"ns/part.py": "", "ns/gone.txt": ""}, origin=repo.path)
    env.install({"ns/theirs.py": ""}, "other")
    run = Run(repo)
    run.python("import ns")
    run.assert_leak("ns/gone.txt")


def test_python_dash_m(repo, env):
    staged_project(repo, {"src/tool.py": "print('original')"})
    env.finder_style(repo.path, {"tool": "src/tool"})
    run = Run(repo)
    run.assert_isolated(run.step("python -m tool"))


def test_setup_py_develop_keeps_its_metadata(repo, env):
    staged_project(repo).write({"src/demo.egg-info/PKG-INFO": "Name: demo\nVersion: 7\n"})
    egg_link(env, repo.path)
    run = Run(repo)
    run.assert_isolated(run.python("from importlib.metadata import version; print(version('demo'))"), "7")


def test_an_editable_install_of_a_clone_that_is_gone(repo, env, tmp_path):
    env.path_style(tmp_path / "gone")
    run = Run(staged_project(repo))
    run.assert_isolated(run.python())


@pytest.mark.parametrize("place", ["src/demo", "src/demo/__init__", "src/demo/__init__.py"])
def test_a_finder_whose_sources_are_hidden_or_gone(repo, env, place):
    env.finder_style(staged_project(repo).path, {"demo": place})
    run = Run(repo)
    shutil.rmtree(repo.path / "src")
    run.assert_isolated(run.python())


def test_a_checkout_with_an_odd_name(tmp_path):
    repo = staged_project(Repo(tmp_path / "caf\u00e9 {it's} 100%"))
    Environment(repo.path / ".venv").install(OLD, "former_name", origin=repo.path)
    run = Run(repo)
    run.assert_isolated(run.python())


def test_a_copied_environment(repo, env):
    env.install(OLD, origin=staged_project(repo).path)
    run = Run(repo, copy=[".venv"], venv=None)
    run.assert_isolated(run.step([".venv/bin/python", "-c", SHOW]))
    run.step([".venv/bin/python", "-I", "-c", SHOW])
    run.assert_leak("Python loaded")


def install_in_a_step(run, files, origin):
    """Returns the interpreter of an environment that is younger than the run."""
    run.step("sleep 0.02")
    return str(Environment(run.out / "fresh").install(files, origin=origin).python)


@pytest.mark.parametrize("options", [[], ["-I"]])
@pytest.mark.parametrize("through_a_wheel", [True, False])
def test_what_a_step_installs_from_the_snapshot_is_not_shadowed(repo, env, options, through_a_wheel):
    env.path_style(staged_project(repo).path)
    run = Run(repo)
    run.step("sleep 0.02; touch built.whl")
    origin = run.root / "built.whl" if through_a_wheel else run.root
    python = install_in_a_step(run, {"demo/__init__.py": "WHERE = 'built'", "demo/fast.so": ""}, origin)
    run.assert_isolated(run.step([python, *options, "-c", SHOW]), "built")


@pytest.mark.parametrize("origin", ["an index", "the checkout", "a copied wheel"])
def test_what_a_step_installs_from_elsewhere_is_a_leak(repo, origin):
    staged_project(repo).write({"build/old.whl": ""})
    run = Run(repo, copy=["build"])
    source = {"the checkout": repo.path, "a copied wheel": run.root / "build/old.whl"}.get(origin)
    run.step([install_in_a_step(run, OLD, source), "-c", SHOW])
    run.assert_leak("installed copy of demo")


def test_an_install_of_unknown_origin_with_the_snapshots_bytes(repo):
    run = Run(staged_project(repo))
    python = install_in_a_step(run, {"demo/__init__.py": "WHERE = 'snapshot'\n"}, None)
    run.assert_isolated(run.step([python, "-c", SHOW]))
    run.assert_isolated(run.step([python, "-I", "-c", SHOW]))


@pytest.mark.parametrize(
    ("from_checkout", "built", "is_leak"),
    [(False, None, True), (True, "code", True), (False, "other code", True), (False, "code", False)],
)
def test_compiled_code_that_a_step_installs_must_have_been_built_in_the_run(
    repo, from_checkout, built, is_leak
):
    run = Run(staged_project(repo))
    files = {"demo/__init__.py": "WHERE = 'snapshot'\n", "demo/fast.so": "code"}
    python = install_in_a_step(run, files, repo.path if from_checkout else None)
    if built:
        with zipfile.ZipFile(run.root / "demo-1-cp3-none-any.whl", "w") as wheel:
            wheel.writestr("demo/fast.so", built)
    run.step([python, "-c", "import demo.fast"])
    assert bool(run.leaks) == is_leak


@pytest.mark.parametrize("options", [[], ["-I"]])
@pytest.mark.parametrize(("text", "is_leak"), [("VERSION = '1'\n", False), ("def parse(): pass\n", True)])
def test_only_a_version_file_without_logic_may_differ(repo, options, text, is_leak):
    run = Run(staged_project(repo, {"src/demo/version.py": "VERSION = '0'\n"}))
    python = install_in_a_step(
        run, {"demo/__init__.py": "WHERE = 'snapshot'\n", "demo/version.py": text}, None
    )
    run.step([python, *options, "-c", "import demo.version"])
    assert bool(run.leaks) == is_leak


def test_other_projects_are_left_alone(repo, env, tmp_path):
    fixture = {"tests/fixtures/x/pyproject.toml": '[project]\nname = "demo-extras"'}
    staged_project(
        repo, {**fixture, "tests/fixtures/x/extras.py": "", "extras.py/notes": "", "tools/extras.py": ""}
    )
    env.install({"extras.py": "print('extras')"}, "demo_extras")
    for name, folder in {"far": tmp_path / "far", "near": env.path / "src/near"}.items():
        folder.mkdir(parents=True)
        (folder / f"{name}.py").write_text(f"print('{name}')")
        env.path_style(folder, "", name)
    run = Run(repo)
    run.assert_isolated(run.step("cd / && python -c 'import extras, far, near'"), "extras\nfar\nnear")
    run.assert_isolated(run.step("cd / && python -I -c 'import far'"), "far")


def test_a_conda_environment_in_the_checkout_is_runtime(repo):
    staged_project(repo, {".gitignore": "env/"}).write(
        {"env/conda-meta/history": "", "env/lib/theirs.py": "print(1)"}
    )
    run = Run(repo, PYTHONPATH=f"{repo.path}/env/lib")
    run.assert_isolated(run.step([BASE_PYTHON, "-c", "import theirs"]), "1")


def test_a_target_folder_in_the_checkout_is_runtime_but_for_its_copy_of_the_project(repo):
    record = {"deps/demo-1.dist-info/RECORD": "demo/__init__.py,,", "deps/demo/__init__.py": "WHERE = 1"}
    staged_project(repo, {".gitignore": "deps/"}).write({**record, "deps/theirs.py": ""})
    for run in (Run(repo, PYTHONPATH=f"{repo.path}/deps"), Run(repo, copy=["deps"], PYTHONPATH="deps")):
        run.assert_isolated(run.step([BASE_PYTHON, "-c", "import theirs; " + SHOW]))


def test_a_system_package_that_lists_no_files(repo, env):
    env.install(OLD)
    (env.site / "demo-1.dist-info/RECORD").unlink()
    run = Run(staged_project(repo))
    run.assert_isolated(run.python())


@pytest.mark.parametrize(
    ("files", "name"),
    [
        (
            {"pyproject.toml": '[x]\nname = "no"\n[project] # x\nby = [\n {name = "no"}]\nname="A.b"'},
            "a_b",
        ),
        ({"pyproject.toml": "[tool.poetry]\r\nname = 'a-b'\r\n"}, "a_b"),
        ({"pyproject.toml": 'project.name = "a"'}, "a"),
        ({"pyproject.toml": '\ufeff[project]\nname = "a"'}, "a"),
        ({"pyproject.toml": '[project]\ndescription = """\n[logo]\n"""\nname = "a"'}, "a"),
        ({"pyproject.toml": "project = [", "setup.py": "setup(name='a')"}, "a"),
        ({"pyproject.toml": "[build-system]\n", "setup.cfg": "[metadata]\nname = a\n"}, "a"),
        ({"setup.py": "E(name='no')\nsetup(\n  ext=E(name='no'),\n  name='a')"}, "a"),
        ({"setup.py": "NAME = 'a'\nsetup(name=NAME)"}, "a"),
        ({"setup.py": "setup(**about)", "src/a/__init__.py": "", "tests/__init__.py": ""}, "a"),
    ],
)
def test_distribution_names(repo, files, name):
    repo.write(files)
    assert distributions(str(repo.path), files, "") == {name: ""}
