"""`init` with each project's own way of testing, on real toolchains. Each has a bug planted."""

import json
import sys

import pytest

from tests.ecosystems.proving import call, initialise, need, plant, prove, record
from tests.ecosystems.test_init_projects import PYPROJECT, PYTHON, package

pytestmark = pytest.mark.ecosystem

SHOP = PYTHON | {"pyproject.toml": PYPROJECT}
SOURCE = "src/shop/__init__.py"


@pytest.fixture(autouse=True)
def _as_a_new_user(monkeypatch, tmp_path):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    for name in ("POETRY_VIRTUALENVS_PATH", "HATCH_DATA_DIR", "XDG_DATA_HOME", "WORKON_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "environments"))
    monkeypatch.setenv("POETRY_KEYRING_ENABLED", "false")
    monkeypatch.setenv("PDM_CHECK_UPDATE", "false")
    monkeypatch.setenv("PDM_VENV_IN_PROJECT", "false")


def install(repo, *requirements, venv=".venv"):
    need("uv")
    call(repo, "uv", "venv", "--python", sys.executable, venv)
    if requirements:
        call(repo, "uv", "pip", "install", "--python", venv, *requirements)


@pytest.mark.parametrize("start", ["manage.py", "tox.ini"])
def test_django(repo, start):
    starts = {
        "manage.py": """
            import os, sys
            from django.core.management import execute_from_command_line
            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.conf")
            execute_from_command_line(sys.argv)
            """,
        "tox.ini": "[testenv]\ncommands = python -m django test --settings=tests.conf {posargs}\n",
    }
    tests = PYTHON["tests/test_shop.py"].replace("import unittest", "import unittest, django.test")
    repo.write(SHOP | {start: starts[start], "tests/__init__.py": "", "tests/conf.py": "SECRET_KEY = 'x'\n"})
    repo.write({"tests/test_shop.py": tests.replace("unittest.TestCase", "django.test.SimpleTestCase")})
    install(repo, "django", "-e", ".")
    prove(repo, SOURCE, ["tests/test_shop.py"])


LAUNCHED = {
    "tox": {"tox.ini": "[tox]\nenvlist = py3{11,12,13,14}\n[testenv]\ndeps = pytest\ncommands = pytest -q"},
    "tox with TOML": {"tox.toml": "[env_run_base]\ndeps = ['pytest']\ncommands = [['pytest']]\n"},
    "tox with unittest": {"tox.ini": "[testenv]\ncommands = python -m unittest discover -s tests {posargs}"},
    "nox": {
        "noxfile.py": """
            import nox

            @nox.session
            def lint(session):
                session.error("not wanted")

            @nox.session(python=["3.8", "3.9"])
            def tests(session):
                session.install("pytest", ".")
                session.run("pytest")
            """
    },
}


@pytest.mark.parametrize("way", LAUNCHED)
def test_tox_and_nox(repo, way):
    repo.write(SHOP | LAUNCHED[way])
    install(repo, way.split()[0])
    prove(repo, SOURCE)


MANAGED = {
    "poetry": ("[tool.poetry.group.dev.dependencies]\npytest = '*'", ["install"]),
    "hatch": ("[tool.hatch.envs.test]\ndependencies = ['pytest']", ["env", "create", "test"]),
    "pdm": ("[tool.pdm]\ndistribution = true\n[dependency-groups]\ndev = ['pytest']", ["install"]),
    "pipenv": ("", ["install", "--dev", "pytest", "-e", "."]),
}


@pytest.mark.parametrize("tool", MANAGED)
def test_an_environment_outside_the_checkout(repo, tool, tmp_path):
    need(tool)
    settings, command = MANAGED[tool]
    repo.write(
        SHOP | {"pyproject.toml": PYPROJECT + settings, ".gitignore": PYTHON[".gitignore"] + ".pdm-*\n"}
    )
    call(repo, tool, *command)
    prove(repo, SOURCE)
    text = (repo.path / "evidence.toml").read_text()
    assert f'venv = "{tool}:' in text and str(tmp_path) not in text


EXTENSION = {
    "setup.py": """
        from setuptools import Extension, setup
        setup(ext_modules=[Extension("shop._fast", ["src/shop/_fast.c"], optional=True)])
        """,
    SOURCE: "try:\n    from ._fast import ANSWER\nexcept ImportError:\n    ANSWER = 6 * 7\n",
    "src/shop/_fast.c": """
        #include <Python.h>
        static struct PyModuleDef fast = {PyModuleDef_HEAD_INIT, "_fast", 0, -1, 0};
        PyMODINIT_FUNC PyInit__fast(void) {
            PyObject *module = PyModule_Create(&fast);
            PyModule_AddIntConstant(module, "ANSWER", 42);
            return module;
        }
        """,
    ".gitignore": PYTHON[".gitignore"] + "*.so\nbuild/\n",
}


@pytest.mark.parametrize("way", ["pip in place", "uv pip in place", "installed", "uv"])
def test_an_extension_is_built_and_may_not_fall_back_to_python(repo, way):
    need("cc")
    repo.write(SHOP | EXTENSION)
    if way == "uv":
        need("uv")
        call(repo, "uv", "add", "--dev", "pytest")
    else:
        install(repo, "pytest", *["pip"] * (way != "uv pip in place"), *["-e"] * (way != "installed"), ".")
    prove(repo, "src/shop/_fast.c")
    repo.commit({"src/shop/_fast.c": "no longer C"})
    assert record(repo).startswith("ERROR")


ANSWER = 'if (require("../shop.cjs").answer !== 42) throw Error("wrong");'
JAVASCRIPT = {
    "mocha": f'it("answer", () => {{ {ANSWER} }}); it("other", () => {{}}); it.skip("later", () => {{}});',
    "ava": f"""const test = require("ava");
        test("answer", t => {{ {ANSWER} t.pass(); }}); test("other", t => t.pass());
        test.skip("later", t => {{}});
        """,
    "tap": """const t = require("tap");
        t.equal(require("../shop.cjs").answer, 42, "answer");
        t.pass("other"); t.pass("later", { skip: true });
        """,
    "node": ANSWER,
}


@pytest.mark.parametrize(
    ("manager", "script"),
    [
        ("pnpm", "mocha --reporter spec && echo done"),
        ("yarn", "ava && ls *.json"),
        ("pnpm", "ava && ls *.json"),
        ("npm", "ava && ls *.json"),
        ("npm", "tap --disable-coverage --allow-empty-coverage"),
        ("npm", "node test/shop.js"),
    ],
)
def test_node_runners(repo, manager, script):
    need("node", manager)
    runner = script.split()[0]
    versions = {"mocha": {"mocha": "11"}, "ava": {"ava": "6"}, "tap": {"tap": "21"}, "node": {}}[runner]
    manifest = {"name": "shop", "version": "1.0.0", "scripts": {"test": script}, "devDependencies": versions}
    repo.write({"package.json": json.dumps(manifest), ".gitignore": "node_modules/\n.tap/\n"})
    repo.write({"shop.cjs": "exports.answer = 42;\n", "test/shop.js": JAVASCRIPT[runner]})
    call(repo, manager, "install")
    prove(repo, "shop.cjs", counts="1 0 0" if runner == "node" else "2 0 1")


def test_an_npm_workspace_that_holds_its_own_top_is_still_checked_for_missing_dependencies(repo):
    need("npm")
    top = {"name": "shop", "version": "1.0.0", "workspaces": ["./", "demo"]}
    demo = {"name": "demo", "version": "1.0.0", "dependencies": {"shop": "1.0.0"}}
    repo.write({"package.json": json.dumps(top | {"scripts": {"test": "node --test"}})})
    repo.write({"demo/package.json": json.dumps(demo), ".gitignore": "node_modules/\n"})
    repo.write({"shop.cjs": "exports.answer = 42;\n", "test/shop.js": ANSWER})
    call(repo, "npm", "install")
    prove(repo, "shop.cjs", counts="1 0 0")
    repo.commit({"demo/package.json": json.dumps(demo | {"dependencies": {"not-installed": "1"}})})
    assert record(repo).startswith("ERROR")


C = {
    "shop.h": "#define ANSWER 42\n",
    "answer.c": '#include "shop.h"\nint main(void) { return ANSWER != 6 * 7; }\n',
    "other.c": "int main(void) { return 0; }\n",
    "later.c": "int main(void) { return 77; }\n",
}
BUILD_SYSTEMS = {
    "cmake": {
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(shop C)
            option(SHOP_BUILD_TESTS "" OFF)
            if(SHOP_BUILD_TESTS)
              enable_testing()
              foreach(name answer other later)
                add_executable(${name} ${name}.c)
                add_test(NAME ${name} COMMAND ${name})
              endforeach()
              set_tests_properties(later PROPERTIES SKIP_RETURN_CODE 77)
            endif()
            """
    },
    "meson": {
        "meson.build": """
            project('shop', 'c')
            foreach name : ['answer', 'other', 'later']
              test(name, executable(name, name + '.c'))
            endforeach
            """
    },
    "automake": {
        "configure.ac": "AC_INIT([shop], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\n"
        "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        "Makefile.am": "check_PROGRAMS = answer other later\nTESTS = $(check_PROGRAMS)\n",
    },
    "make": {"Makefile": b"test: answer\n\t./answer\n"},
}


@pytest.mark.parametrize("tool", BUILD_SYSTEMS)
def test_c(repo, tool):
    need("cc", tool)
    repo.write(C | BUILD_SYSTEMS[tool])
    prove(repo, "shop.h", counts="1 0 0" if tool == "make" else "2 0 1")


def test_each_half_of_a_monorepo_has_its_own_scenario_and_pin(repo):
    need("npm")
    repo.write({f"api/{name}": text for name, text in SHOP.items()} | package("jest", "web/"))
    install(repo, "pytest", "-e", "api", venv="api/.venv")
    call(repo, "npm", "--prefix", "web", "install")
    initialise(repo)
    for half in ("api", "web"):
        assert record(repo, scenario=f"test-{half}") == "PASS complete 2 0 1"
        assert repo.ask("pin", f"tests-{half}").status == 0
        repo.commit()
    assert repo.ask("gate").status == 0
    plant(repo, "web/shop.cjs")
    assert repo.ask("gate", "tests-api").codes == {"stale"}  # A test may read the other half.
    assert record(repo, scenario="test-api") == "PASS complete 2 0 1"
    assert record(repo, scenario="test-web").startswith("FAIL complete")
    plant(repo, f"api/{SOURCE}")
    assert record(repo, scenario="test-api").startswith("FAIL complete")


@pytest.mark.parametrize("script", ["bun test", "bun test && ls *.json"])
def test_bun(repo, script):
    need("bun")
    manifest = {"name": "shop", "scripts": {"test": script}, "dependencies": {"ms": "2"}}
    tests = "import { it } from 'bun:test';" + JAVASCRIPT["mocha"]
    repo.write({"package.json": json.dumps(manifest), ".gitignore": "node_modules/\n"})
    repo.write({"shop.cjs": "exports.answer = 42;\n", "test/shop.test.js": tests})
    call(repo, "bun", "install")
    prove(repo, "shop.cjs")
