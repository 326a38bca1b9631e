"""Real projects and servers in the sandbox, with the toolchains where this machine has them."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.recorder.running import counts, needs_sandbox, outcome, run, step

pytestmark = [pytest.mark.ecosystem, needs_sandbox]

JUNIT = {"format": "junit", "path": "{out}/junit.xml"}
PYTEST = ["python", "-m", "pytest", "--junitxml={out}/junit.xml"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def call(repo, *command):
    subprocess.run(command, cwd=repo.path, check=True)


def python_project(repo, files, *requirements):
    repo.write({".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n"} | files)
    call(repo, sys.executable, "-m", "venv", ".venv")
    call(repo, ".venv/bin/python", "-m", "pip", "install", "--quiet", "pytest", *requirements)


def init_and_run(repo):
    """Record what `init` writes, with only `sandbox = true` added."""
    assert repo.ask("init").status == 0
    config = (repo.path / "evidence.toml").read_text()
    repo.commit({"evidence.toml": config.replace("[scenarios.test]\n", "[scenarios.test]\nsandbox = true\n")})
    done = repo.run()
    print(done.stderr)
    assert (done.manifest["sandbox"], done.manifest["network"]) == ("bubblewrap", "none")
    return outcome(done), counts(done)


def test_pytest_with_an_editable_install(repo):
    files = {
        "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
        "src/shop/__init__.py": "ANSWER = 42\n",
        "tests/test_shop.py": "import shop\ndef test_answer(tmp_path): assert shop.ANSWER == 42\n",
    }
    python_project(repo, files, "-e", ".")
    assert init_and_run(repo) == (("PASS",), (1, 0, 0))
    repo.commit({"src/shop/__init__.py": "ANSWER = 41\n"})
    assert outcome(repo.run()) == ("FAIL",)


@needs("npm")
def test_jest(repo):
    manifest = {"name": "shop", "scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}}
    test = 'test("answer", () => expect(6 * 7).toBe(42));\n'
    repo.write({".gitignore": "node_modules/\n", "package.json": json.dumps(manifest), "shop.test.js": test})
    call(repo, "npm", "install", "--silent")
    assert init_and_run(repo) == (("PASS",), (1, 0, 0))


@needs("cargo")
def test_cargo(repo):
    manifest = '[package]\nname = "shop"\nedition = "2021"\n'
    repo.write({".gitignore": "/target\n", "Cargo.toml": manifest, "src/lib.rs": "#[test] fn answer() {}\n"})
    call(repo, "cargo", "generate-lockfile")
    assert init_and_run(repo) == (("PASS",), (1, 0, 0))


@needs("redis-server")
def test_a_service_with_redis(repo):
    test = """
        import os, redis
        def test_counter():
            client = redis.Redis("127.0.0.1", int(os.environ["REDIS_PORT"]))
            assert [client.incr("visits"), client.incr("visits")] == [1, 2]
        """
    python_project(repo, {"test_counter.py": test}, "redis")
    server = ["redis-server", "--bind", "127.0.0.1", "--port", "{port.cache}", "--dir", "{out}"]
    listed = [
        step("redis", server, background=True, ready_port="cache"),
        step("test", PYTEST, result=JUNIT, env={"REDIS_PORT": "{port.cache}"}),
    ]
    done = run(repo, sandbox=True, venv=".venv", ports=["cache"], steps=listed)
    assert (outcome(done), counts(done)) == (("PASS",), (1, 0, 0)), done.stderr
