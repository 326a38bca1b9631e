"""A commit is not tested against packages that it excludes."""

import hashlib
import json
import os
import sys

import pytest

from evidence.rules.installs import excluded, pep440_admits
from evidence.source.dependencies.npm_requirements import outdated_copy
from evidence.source.dependencies.python_requirements import PythonRequirements, installed_entry_points
from evidence.source.dependencies.tree import Tree
from tests.recorder.running import configure

CAPABILITY = {"capabilities": {"tests": {"scenario": "test"}}}
SITE = f".venv/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"


def tree_of(files):
    return Tree(files, lambda path: files[path].encode(), "")


def project(text):
    return {"pyproject.toml": f"[project]\nname = 'app'\n{text}"}


EXTRAS = "[project.optional-dependencies]\n"
UV = '[[package]]\nname = "dep"\nversion = "%s"\nsource = { registry = "r" }\n'
EXCLUDING = {
    "a pin": {"requirements.txt": "\ufeffDep[x]==2 \\\r\n  --hash=sha256:0 # why\r\n"},
    "an included file": {
        "requirements.txt": "-r pins/a.in\n-e .",
        "pins/a.in": "dep>1\n-r ../requirements.txt",
    },
    "a file for tests": {"requirements/test.txt": "dep>=2\nabsent"},
    "a file among the tests": {"tests/requirements.txt": "dep>=2\nabsent"},
    "a file in capitals": {"Requirements.txt": "dep==2"},
    "a file with a longer name": {"requirements-ci-py3.12.txt": "dep==2"},
    "Rye's": {"requirements-dev.lock": "-e file:.\ndep==2\nabsent==1"},
    "Poetry's group": {"pyproject.toml": "[tool.poetry.group.test.dependencies]\ndep = {version = '^2.0'}"},
    "a dependency": project("dependencies = ['dep>=2']"),
    "a group for tests": project("[dependency-groups]\ndev = ['dep>=2', 'absent', {include-group = 'x'}]"),
    "an extra that is installed": project(EXTRAS + "fast = ['dep>=2']"),
    "a lock file": {"uv.lock": UV % 2},
    "a lock file that was edited": {"uv.lock": (UV % 2).replace("\n", " \r\n")},
    "a lock file in another layout": {"uv.lock": "[[package]]\nversion = '2'\nname = 'dep'"},
    "Pipenv's": {"Pipfile.lock": '{"develop": {"dep": {"version": "==2"}}}'},
    "Poetry's range": {"pyproject.toml": "[tool.poetry.dependencies]\ndep = '^2.0'"},
    "setup.cfg": {"setup.cfg": "[metadata]\nname = app\n[options]\ninstall_requires =\n  dep>=2\n"},
    "setup.py": {"setup.py": "setup(name='app', version=f(), install_requires=['dep>=2'])"},
}
ADMITTING = {
    "an absent package": {"requirements.txt": "absent==2\ndep"},
    "another platform": {"requirements.txt": "dep==2; sys_platform == 'win32'"},
    "another Python": project("dependencies = ['dep>=2; python_version > \"3.9\"']"),
    "an extra that is not installed": project(EXTRAS + "docs = ['dep>=2', 'absent']"),
    "extras that contradict": project(EXTRAS + "old = ['dep<2']\nnew = ['dep>=2']"),
    "an extra that narrows": project("dependencies = ['dep']\n" + EXTRAS + "new = ['dep>=2']"),
    "an override": project("dependencies = ['dep>=2']\n[tool.uv]\noverride-dependencies = ['dep==1']"),
    "one of two locked versions": {"uv.lock": UV % 2 + UV % "1.0"},
    "a locked folder": {"uv.lock": (UV % 2).replace("registry", "editable")},
    "Poetry's condition": {
        "pyproject.toml": "[tool.poetry.dependencies]\ndep = {version = '2', python = '3'}"
    },
    "another folder's file": {"docs/requirements.txt": "dep==2"},
    "files that only their own tool can judge": {
        "pyproject.toml": "\ufeff\r\n",
        "setup.py": "(",
        "setup.cfg": "[flake8]\nignore: E1",
        "Pipfile.lock": "[]",
        "requirements.txt": "dep=?",
    },
}


@pytest.mark.parametrize("kind", [*EXCLUDING, *ADMITTING])
def test_what_excludes_a_python_package(kind):
    asked = PythonRequirements(tree := tree_of((EXCLUDING | ADMITTING)[kind]), "3.9.2")
    demands = [*asked.locked(["uv.lock", "Pipfile.lock"]), *asked.required(""), *asked.manifest("").demands]
    found = [each.name for each in excluded({"dep": "1.0"}, demands, pep440_admits, "")]
    assert (found, tree.take_damage()) == (["dep"] if kind in EXCLUDING else [], [])


@pytest.mark.parametrize(
    "files",
    [
        project("[project.scripts]\nApp = 'app:main'"),
        {"pyproject.toml": "[tool.poetry]\nname = 'app'\nscripts.App = 'app:main'"},
        {"setup.cfg": "[metadata]\nname=app\n[options.entry_points]\nconsole_scripts=\n  App = app:main\n"},
        {"setup.py": "setup(name='app', entry_points={'console_scripts': ['App=app:main [x]']})"},
    ],
)
def test_entry_points_are_read_alike_from_every_manifest(files):
    declared = PythonRequirements(tree_of(files), "3.12").manifest("").entry_points
    assert declared == installed_entry_points("[console_scripts]\nApp = app:main\n") != {}


LOCKS = {
    "package-lock.json": '{"packages": {"node_modules/@s/dep": {"version": "%s"}}}',
    "pnpm-lock.yaml": "packages:\n\n  '@s/dep@%s(peer@9.0.0)':\n",
    "yarn.lock": '"@s/dep@^1.0.0", "@s/dep@^1":\r\n  version "%s"\r\n',
    "bun.lock": '{"packages": {"@s/dep": ["@s/dep@%s", ""],}}',
    "package.json": '{"devDependencies": {"@s/dep": "~%s"}}',
}


@pytest.mark.parametrize("file", LOCKS)
def test_what_excludes_an_npm_package(repo, file):
    repo.write({"node_modules/@s/dep/package.json": json.dumps({"name": "@s/dep", "version": "1.0.0"})})
    same, newer = (
        list(outdated_copy(tree_of({file: LOCKS[file] % version}), str(repo.path), "node_modules"))
        for version in ("1.0.0", "1.1.0")
    )
    assert (same, [each.name for each in newer]) == ([], ["@s/dep"])


def test_an_override_may_leave_the_declared_range(repo):
    repo.write({"node_modules/dep/package.json": '{"name": "dep", "version": "1.0.0"}'})
    files = {"package.json": '{"dependencies": {"dep": "^2"}, "overrides": {"dep": "1.0.0"}}'}
    assert not list(outdated_copy(tree_of(files), str(repo.path), "node_modules"))


def test_composer_is_held_to_its_lock_file(repo):
    packages = '{"packages": [{"name": "a/b", "version": "%s"}]}'
    repo.write({"web/vendor/composer/installed.json": packages % "v1.0.0"})
    [found] = outdated_copy(tree_of({"web/composer.lock": packages % "v1.1.0"}), str(repo.path), "web/vendor")
    assert found.cure == "cd web && composer install"


@pytest.mark.parametrize(
    ("allowed", "is_excluded"),
    [("~1.2", False), ("^2|^1.5@dev", False), ("dev-main", False), ("~1.2.0", True), (">=1.6,<2 | ^3", True)],
)
def test_without_a_lock_file_composer_is_held_to_its_manifest(repo, allowed, is_excluded):
    repo.write({"vendor/composer/installed.json": '{"packages": [{"name": "a/b", "version": "v1.5.0"}]}'})
    tree = tree_of({"composer.json": json.dumps({"require-dev": {"a/b": allowed, "php": "^9"}})})
    assert [each.name for each in outdated_copy(tree, str(repo.path), "vendor")] == ["a/b"] * is_excluded


@pytest.fixture
def with_venv(repo):
    """A project whose `.venv` has dep 1, and the project itself with the script `app`."""
    repo.write(
        {
            ".gitignore": ".venv",
            ".venv/pyvenv.cfg": "include-system-site-packages = false\n",
            f"{SITE}/dep-1.dist-info/METADATA": "Name: dep\nVersion: 1\n",
            f"{SITE}/app-1.dist-info/METADATA": "Name: app\nVersion: 1\n",
            f"{SITE}/app-1.dist-info/entry_points.txt": "[console_scripts]\napp = app:main\n",
        }
    )
    (repo.path / ".venv/bin").mkdir()
    (repo.path / ".venv/bin/python").symlink_to(sys.executable)
    return repo


def test_an_outdated_venv_blocks_only_its_capability(with_venv):
    tables = {"capabilities": {"tests": {"scenario": "test"}, "lint": {"scenario": "lint"}}}
    tables["scenarios"] = {"test": {"command": "true", "venv": ".venv"}, "lint": {"command": "true"}}
    configure(with_venv, {"requirements.txt": "dep==2"}, tables)
    done = with_venv.ask("check")
    assert (done.status, done.codes) == (1, {"install_outdated"})
    assert {row["capability"]: row["ok"] for row in done.json["capabilities"]} == {
        "tests": False,
        "lint": True,
    }
    assert "install" in done.stdout and "-r requirements.txt" in done.stdout
    assert with_venv.run().codes == with_venv.ask("doctor").codes == {"install_outdated"}


@pytest.mark.parametrize(
    ("command", "is_held"),
    [
        ("make test", True),
        ("docker run -d db || true; python -c '' -m 'not docker' tests/tox", True),
        ("make matrix", False),
        ("python -c '' uv --quiet run pytest", False),
        ("sh ci/with_helper.sh", True),
        ("sh ci/all_versions.sh", False),
    ],
)
def test_only_a_tool_that_the_tests_reach_exempts_the_python_on_path(with_venv, command, is_held):
    files = {"requirements.txt": "dep==2", "Makefile": "test:\n\tpython -V\nmatrix:\n\tpython -c '' -m tox\n"}
    files |= {
        "ci/with_helper.sh": "cd ci; . ./helper.sh\npython -V",
        "ci/helper.sh": "true",
        "deploy/helper.sh": "docker run app",
        "ci/all_versions.sh": '. "$(dirname "$0")/matrix.sh"',
        "ci/matrix.sh": "python -c '' -m tox",
    }
    configure(with_venv, files | {"bin/docker": "#!/bin/sh\n"}, CAPABILITY, command=command)
    done = with_venv.ask(
        "check", env={"PATH": f"{with_venv.path}/.venv/bin:{with_venv.path}/bin:{os.defpath}"}
    )
    assert ("install_outdated" in done.codes) == is_held


CONFLICT = "<<<<<<< HEAD\n%s\n=======\n%s\n>>>>>>> main\n"
DAMAGED = {
    "uv.lock": UV % 1 + '[[package]]\nname = "cut',
    "poetry.lock": CONFLICT % (UV % 1, UV % 2),
    "pyproject.toml": "[project\ndependencies = ['dep>=2']",
    "Pipfile.lock": '{"default": {',
    "package.json": '{"dependencies": {"dep": "^2",}}',
    "yarn.lock": CONFLICT % ("", ""),
}


@pytest.mark.parametrize("file", DAMAGED)
def test_a_damaged_lock_file_or_manifest_blocks(with_venv, file):
    with_venv.write({".gitignore": ".venv\nnode_modules", "node_modules/a": ""})
    keys = {"command": "true", "venv": ".venv", "copy": ["node_modules"]}
    configure(with_venv, {file: DAMAGED[file]}, CAPABILITY, **keys)
    done = with_venv.ask("check")
    assert done.codes == {"install_outdated"} and f"{file} " in done.stdout
    assert ("valid TOML" in done.stdout) == (file in ("uv.lock", "pyproject.toml"))


def test_a_manifest_in_toml_1_1_is_read(with_venv):
    files = project('urls = {\n  home = "https://example.test",\n}\nscripts = { app = "app:main" }\n')
    configure(with_venv, files, CAPABILITY, command="true", venv=".venv")
    assert with_venv.ask("check").status == 0


def test_a_damaged_file_that_no_installation_is_held_to_is_no_fault(with_venv):
    files = {"tests/data/pyproject.toml": "[", "package.json": "{"}
    configure(with_venv, files, CAPABILITY, command="true", venv=".venv")
    assert with_venv.ask("check").status == 0


def test_a_lock_file_in_lfs_is_read_by_its_content(with_venv):
    content = UV % 2
    oid = hashlib.sha256(content.encode()).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(content)}\n"
    configure(with_venv, {"uv.lock": pointer}, CAPABILITY, command="true", venv=".venv")
    with_venv.write({"uv.lock": content})
    assert "uv.lock asks for 2" in with_venv.ask("check", "--commit", "HEAD").stdout


def test_a_changed_entry_point_blocks(with_venv):
    configure(with_venv, project("scripts.app = 'app:mian'"), CAPABILITY, command="true", venv=".venv")
    assert with_venv.ask("check").codes == {"install_outdated"}


def test_locked_false_allows_other_versions_and_weakens_the_policy(with_venv):
    base = configure(with_venv, {"requirements.txt": "dep==2"}, CAPABILITY, command="true", venv=".venv")
    configure(with_venv, {}, CAPABILITY, command="true", venv=".venv", locked=False)
    assert with_venv.ask("check", "--base", base).codes == {"policy_weakened"}


def test_the_base_runs_with_todays_packages(with_venv):
    keys = {"command": "echo 1..1; echo ok", "result": {"format": "tap"}, "venv": ".venv"}
    base = configure(with_venv, {"requirements.txt": "dep==0.9"}, CAPABILITY, **keys)
    with_venv.commit({"requirements.txt": "dep==1"})
    assert with_venv.ask("check", "--base", base).status == 0


@pytest.mark.parametrize(("version", "codes"), [("2.0.0", set()), ("1.0.0", {"install_outdated"})])
def test_where_a_step_may_install_what_it_leaves_decides(repo, version, codes):
    installed = '{"name": "dep", "version": "%s"}'
    repo.write({".gitignore": "node_modules", "node_modules/dep/package.json": installed % "1.0.0"})
    files = {
        "package.json": '{"dependencies": {"dep": "^2"}}',
        "npm": f"#!/bin/sh\necho '{installed % version}' > node_modules/dep/package.json\n",
    }
    configure(repo, files, CAPABILITY, command="./npm ci", copy=["node_modules"])
    assert repo.ask("check").codes == codes
