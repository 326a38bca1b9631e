"""The comment in which `init` offers coverage of the changed lines."""

import json
import re
import shutil
import subprocess
import tomllib

import pytest

from evidence.commands.init.command import init
from evidence.model.config_file import parse_config
from tests.ecosystems import runner_projects
from tests.ecosystems.proving import need, with_jars


def turn_on(repo, files):
    """Run `init`, and uncomment its offer. Return the new scenarios."""
    repo.write(files)
    result = init(repo.path)
    above, _, offer = (repo.path / "evidence.toml").read_text().partition("to the tables above.\n")
    text = f"{above}\n{re.sub(r'(?m)^# ', '', offer)}"
    parse_config(text.encode())
    repo.write({"evidence.toml": text})
    return {
        name: each for name, each in tomllib.loads(text)["scenarios"].items() if name not in result.scenarios
    }


def python(*tools, **more):
    files = {"src/shop/__init__.py": "def one():\n    return 1\n", ".gitignore": "__pycache__\n"}
    files["tests/test_a.py"] = "import shop\ndef test_one():\n    assert shop.one()\n"
    settings = f"[dependency-groups]\ndev = {list(tools)}\n[tool.pytest.ini_options]\npythonpath = ['src']\n"
    return files | {"pyproject.toml": settings} | more


def node(script, *tools, test="require('assert')(require('../lib/a.js')());"):
    manifest = {"name": "a", "scripts": {"test": script}, "devDependencies": dict.fromkeys(tools, "*")}
    source = "module.exports = function () {\n  return 1;\n};\n"
    files = {"lib/a.js": source, "test/a.test.js": f"it('runs', async () => {{ {test} }});\n"}
    return files | {"package.json": json.dumps(manifest), ".gitignore": "node_modules\n"}


GO = {
    "go.mod": "module example.com/m\ngo 1.21\n",
    "a.go": "package m\n\nfunc One() int {\n\treturn 1\n}\n",
    "a_test.go": 'package m\nimport "testing"\nfunc TestOne(t *testing.T) { One() }\n',
}
VITEST = node(
    "vitest --globals", "vitest", "@vitest/coverage-v8", test="(await import('../lib/a.js')).default();"
)
PROJECTS = {
    "pytest-cov": (python("pytest", "pytest-cov"), "--cov=shop"),
    "coverage": (python("pytest", "coverage"), "coverage run --source=shop -m pytest"),
    "go": (GO, "-coverprofile={out}/coverage.out"),
    "jest": (node("jest", "jest"), "--coverageReporters=lcovonly"),
    "vitest": (VITEST, "--coverage.provider=v8"),
    "c8": (node("mocha", "mocha", "c8"), "c8 report --all --src=lib"),
    "nyc": (node("nyc mocha", "mocha", "nyc"), "nyc report --reporter=lcovonly"),
}
UNTESTED = {
    "src/shop/__init__.py": "def two():\n    a = 1\n    b = 2\n    return a + b\n",
    "a.go": "func Two() int {\n\treturn 2\n}\n",
    "lib/a.js": "function two() {\n  var a = 1;\n  return a;\n}\n",
}


@pytest.mark.parametrize("tool", PROJECTS)
def test_offers_the_projects_own_tool(repo, tool):
    files, words = PROJECTS[tool]
    [scenario] = turn_on(repo, files).values()
    step = scenario.get("steps", [scenario])[-1]
    assert words in (step["command"] if isinstance(step["command"], str) else " ".join(step["command"]))
    assert "metrics" in step and "result" not in step


@pytest.mark.parametrize("files", [python("pytest"), node("mocha", "mocha"), node("vitest", "vitest")])
def test_offers_nothing_without_a_tool(repo, files):
    assert turn_on(repo, files) == {}


RUST = {"Cargo.toml": "", "src/lib.rs": "#[test]\nfn a() {}\n"}
MAVEN = {"pom.xml": "<artifactId>jacoco-maven-plugin</artifactId>", "src/test/A.java": ""}
GRADLE = {"build.gradle.kts": "plugins {\n    java\n    jacoco\n}\n", "src/test/A.java": ""}
JACOCO = "org.jacoco:jacoco-maven-plugin"


@pytest.mark.parametrize(
    ("files", "words", "metrics"),
    [
        (
            RUST | {"Makefile": b"cover:\n\tcargo llvm-cov --html\n"},
            "cargo llvm-cov test --lcov --output-path '{out}/coverage.info' --no-fail-fast",
            ("lcov", "{out}/coverage.info"),
        ),
        (
            RUST | {"tarpaulin.toml": ""},
            "cargo tarpaulin --out Lcov --output-dir '{out}/a/coverage' --no-fail-fast",
            ("lcov", "{out}/a/coverage/lcov.info"),
        ),
        (
            MAVEN,
            f"mvn {JACOCO}:prepare-agent -B test {JACOCO}:report",
            ("jacoco", "a/**/target/site/jacoco*/jacoco.xml"),
        ),
        (GRADLE, " jacocoTestReport --init-script", ("jacoco", "a/**/build/reports/jacoco/**/*.xml")),
    ],
)
def test_offers_the_tools_of_rust_and_java(repo, files, words, metrics):
    [scenario] = turn_on(repo, {f"a/{path}": text for path, text in files.items()}).values()
    step = scenario.get("steps", [scenario])[-1]
    assert words in step["command"] and "result" not in step
    assert (step["metrics"]["format"], step["metrics"]["path"]) == metrics


@pytest.mark.parametrize("files", [RUST, MAVEN | {"pom.xml": ""}, GRADLE | {"build.gradle.kts": "// jacoco"}])
def test_offers_nothing_to_rust_and_java_without_a_tool(repo, files):
    assert turn_on(repo, files) == {}


def test_each_project_of_a_monorepo_gets_its_own(repo):
    projects = {"api": python("pytest", "pytest-cov"), "web": node("jest", "jest")}
    found = turn_on(
        repo, {f"{name}/{path}": text for name in projects for path, text in projects[name].items()}
    )
    assert found.keys() == {"coverage-api", "coverage-web"}
    assert found["coverage-web"]["steps"][-1]["metrics"]["path"] == "{out}/web/coverage-test/lcov.info"


@pytest.mark.ecosystem
@pytest.mark.parametrize("tool", PROJECTS)
def test_uncommenting_is_enough(repo, tool):
    files = PROJECTS[tool][0]
    if not shutil.which("go" if tool == "go" else "npm" if "package.json" in files else "uv"):
        pytest.skip("its toolchain is not installed")
    repo.write(files | {".gitignore": files.get(".gitignore", "") + ".venv\n"})
    if "package.json" in files:
        install = "npm install --silent --no-audit --no-fund"
    else:
        install = "true" if tool == "go" else f"uv venv -q && uv pip install -q -p .venv pytest {tool}"
    subprocess.run(install, shell=True, cwd=repo.path, check=True)
    [path] = UNTESTED.keys() & files.keys()
    assert_finds_untested(repo, path, files[path] + UNTESTED[path])


@pytest.mark.ecosystem
def test_uncommenting_is_enough_for_cargo_llvm_cov(repo):
    need("cargo-llvm-cov")
    source = "pub fn one() -> i32 {\n    1\n}\n#[test]\nfn a() {\n    one();\n}\n"
    repo.write({"Cargo.toml": runner_projects.RUST["Cargo.toml"], "src/lib.rs": source})
    repo.write({"cover.sh": "cargo llvm-cov --html\n", ".gitignore": "target\n"})
    assert_finds_untested(repo, "src/lib.rs", source + "pub fn two() -> i32 {\n    2\n}\n")


@pytest.mark.ecosystem
def test_uncommenting_is_enough_for_gradle(repo):
    need("gradle")
    path, source = "src/main/java/shop/Shop.java", "package shop;\nclass Shop {}\n"
    test = "package shop;\npublic class ShopTest { @org.junit.Test public void a() { new Shop(); } }\n"
    files = with_jars(repo, runner_projects.GRADLE)
    files["build.gradle"] += "apply plugin: 'jacoco'\njacoco { toolVersion = 'debian' }\n"
    repo.write(files | {path: source, "src/test/java/shop/ShopTest.java": test})
    assert_finds_untested(repo, path, source + "class Two {\n  int two() { return 2; }\n}\n")


def assert_finds_untested(repo, path, changed):
    turn_on(repo, {})
    base = repo.commit()
    repo.commit({path: changed})
    done = repo.ask("check", "coverage", "--base", base)
    assert (done.codes, done.warnings) == ({"metric_out_of_bounds"}, set()), done.stdout
    assert [each["file"] for each in done.json["capabilities"][0]["lines"]["coverage"]["uncovered"]] == [path]
