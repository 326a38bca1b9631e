"""`init`, commit and `run` with each real toolchain: as written, with a test broken, and with none left."""

import json
import sys

import pytest

from tests.ecosystems.proving import call, need, prove, with_jars
from tests.ecosystems.runner_projects import GRADLE, MAVEN

pytestmark = pytest.mark.ecosystem


PYTHON = {
    ".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n_version.py\n",
    "src/shop/__init__.py": "ANSWER = 42\n",
    "tests/test_shop.py": """
        import unittest
        import shop

        class Shop(unittest.TestCase):
            def test_answer(self): assert shop.ANSWER == 42
            def test_other(self): pass
            @unittest.skip("later")
            def test_later(self): pass
        """,
}
PYPROJECT = """
    [build-system]
    requires = ["setuptools"]
    build-backend = "setuptools.build_meta"
    [project]
    name = "shop"
    version = "1"
    requires-python = ">=3.11"
    """


def install_editable(repo):
    call(repo, sys.executable, "-m", "venv", ".venv")
    call(repo, ".venv/bin/python", "-m", "pip", "install", "pytest", "-e", ".")


def test_pytest_with_a_generated_module(repo):
    generated = {"src/shop/_version.py": "", "src/shop/__init__.py": "from . import _version\nANSWER = 42\n"}
    repo.write(PYTHON | generated | {"pyproject.toml": PYPROJECT})
    install_editable(repo)
    prove(repo, "src/shop/__init__.py", ["tests"])


def test_unittest_with_only_setup_py(repo):
    repo.write(PYTHON | {"setup.py": "import setuptools\nsetuptools.setup(name='shop')\n"})
    (repo.path / "tests/test_shop.py").rename(repo.path / "tests/tests.py")
    install_editable(repo)
    prove(repo, "src/shop/__init__.py", ["tests"])


@pytest.mark.parametrize("place", ["--dev", "--optional=test"])
def test_uv(repo, place):
    need("uv")
    repo.write(PYTHON | {"pyproject.toml": PYPROJECT})
    call(repo, "uv", "add", place, "pytest")
    prove(repo, "src/shop/__init__.py", ["tests"])


VERSIONS = {"jest": "30", "vitest": "4"}
HEADERS = {
    "jest": "",
    "vitest": 'import { test } from "vitest";',
    "node": 'const test = require("node:test");',
}


def package(script, folder=""):
    runner = script.split()[0]
    manifest = {"name": "shop", "version": "1.0.0", "scripts": {"test": script}}
    if runner != "node":
        manifest["devDependencies"] = {runner: VERSIONS[runner]}
    return {
        ".gitignore": "node_modules/\n",
        f"{folder}package.json": json.dumps(manifest),
        f"{folder}shop.cjs": "exports.answer = 42;\n",
        f"{folder}test/shop.test.js": f"""
            {HEADERS[runner]}
            test("answer", () => {{ if (require("../shop.cjs").answer !== 42) throw Error("wrong"); }});
            test("other", () => {{}});
            test.skip("later", () => {{}});
            """,
    }


@pytest.mark.parametrize(
    ("manager", "script"),
    [
        ("npm", "jest && echo done"),
        ("npm", "node --test --test-reporter=dot test/*.js"),
        ("pnpm", "vitest run"),
        ("yarn", "jest"),
    ],
)
def test_node(repo, manager, script):
    need("node", manager)
    repo.write(package(script))
    call(repo, manager, "install")
    prove(repo, "shop.cjs", ["test"])


@pytest.mark.parametrize("folder", [".", "packages/shop"])
@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn"])
def test_node_workspace(repo, manager, folder):
    need("node", manager)
    top = {"package.json": json.dumps({"private": True, "workspaces": ["packages/*"]})}
    if manager == "pnpm":
        top = {"package.json": "{}", "pnpm-workspace.yaml": "packages:\n  - 'packages/*'\n"}
    repo.write(package("vitest run", "packages/shop/") | top)
    call(repo, manager, "install")
    prove(repo, "packages/shop/shop.cjs", ["packages/shop/test"], folder)


def test_cargo_workspace(repo):
    need("cargo")
    repo.write(
        {
            ".gitignore": "/target\n",
            "Cargo.toml": '[package]\nname = "app"\nedition = "2021"\n[workspace]\nmembers = ["shop"]\n',
            "src/main.rs": "fn main() {}\n",
            "shop/Cargo.toml": '[package]\nname = "shop"\nedition = "2021"\n',
            "shop/src/lib.rs": "pub const ANSWER: u8 = 42;\n",
            "shop/tests/shop.rs": """
                #[test] fn answer() { assert_eq!(shop::ANSWER, 42); }
                #[test] #[should_panic] fn other() { panic!(); }
                #[test] #[ignore] fn later() {}
                """,
        }
    )
    call(repo, "cargo", "generate-lockfile")
    prove(repo, "shop/src/lib.rs", ["shop/tests"])


@pytest.mark.parametrize("module", ["", "shop/"])
def test_go(repo, module):
    need("go")
    repo.write({"go.work": "go 1.21\nuse ./shop\n"} if module else {})
    repo.write(
        {
            f"{module}go.mod": "module shop\ngo 1.21\n",
            f"{module}shop.go": "package shop\nconst Answer = 42\n",
            f"{module}shop_test.go": """
                package shop
                import "testing"
                func TestAnswer(t *testing.T) { if Answer != 42 { t.Fail() } }
                func TestGroup(t *testing.T) {
                    t.Run("other", func(t *testing.T) {})
                    t.Run("later", func(t *testing.T) { t.Skip() })
                }
                """,
        }
    )
    prove(repo, f"{module}shop.go", [f"{module}shop_test.go"])


JAVA = {
    ".gitignore": "target/\nbuild/\n.gradle/\n",
    "src/main/java/Shop.java": "class Shop { static int answer() { return 42; } }\n",
    "src/test/java/ShopTest.java": """
        import org.junit.*;
        public class ShopTest {
            @Test public void answer() { Assert.assertEquals(42, Shop.answer()); }
            @Test public void other() {}
            @Ignore @Test public void later() {}
        }
        """,
}


@pytest.mark.parametrize(("program", "build"), [("mvn", MAVEN), ("gradle", GRADLE)], ids=["maven", "gradle"])
def test_java(repo, program, build):
    need(program)
    repo.write(JAVA | with_jars(repo, build))
    prove(repo, "src/main/java/Shop.java", ["src/test"])
