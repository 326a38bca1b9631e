"""`check` on projects with real toolchains and servers: `nox -s services`."""

import os
import shlex
import shutil
import subprocess

import pytest

from tests.check.check_support import rows
from tests.support import ROOT, Repo

pytestmark = pytest.mark.ecosystem

MONOREPO = {
    ".gitignore": ".venv/\nnode_modules/\n__pycache__/\n",
    "api/prices.py": "def gross(net):\n    return net * 107 // 100\n",
    "api/test_prices.py": "from prices import gross\n\n\ndef test_gross():\n    assert gross(100) == 107\n",
    "web/package.json": '{"name": "web", "private": true, "dependencies": {"is-number": ">=6"}}',
    "web/cart.js": "exports.total = (items) => items.filter(require('is-number')).reduce((a, b) => a + b);\n",
    "web/cart.test.js": """
        const { total } = require('./cart.js');
        require('node:test')('adds up', () => require('node:assert').equal(total([1, 'x', 2]), 3));
        """,
    "evidence.toml": """
        [scenarios.api]
        command = ["python", "-m", "pytest", "api", "--junitxml={out}/junit.xml"]
        result = { format = "junit", path = "{out}/junit.xml" }
        venv = ".venv"
        inputs = ["api"]

        [scenarios.web]
        command = ["node", "--test", "--test-reporter=tap", "web/cart.test.js"]
        result = { format = "tap" }
        copy = ["web/node_modules"]
        inputs = ["web"]

        [capabilities.api]
        scenario = "api"

        [capabilities.web]
        scenario = "web"
        """,
}


def need(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"not on PATH: {', '.join(missing)}")


def install(repo, folder, python, *packages):
    for command in (["venv", "--allow-existing", folder], ["pip", "install", *packages]):
        chosen = python if command[0] == "venv" else folder
        subprocess.run(["uv", *command, "--quiet", "--python", chosen], cwd=repo.path, check=True)


def npm_install(repo, *arguments):
    command = ["npm", "install", "--silent", "--no-package-lock", "--no-audit", *arguments]
    subprocess.run(command, cwd=repo.path / "web", check=True)


def recorded(done):
    assert done.status == 0, done.stdout
    return {name: row["why"] for name, row in rows(done).items() if row["action"] == "recorded"}


def test_a_change_to_one_half_of_a_monorepo_runs_that_half_and_says_why(repo):
    need("uv", "node", "npm")
    repo.commit(MONOREPO)
    install(repo, ".venv", "python3", "pytest", "six==1.16.0")
    npm_install(repo, "--no-save", "is-number@6.0.0")
    assert recorded(repo.ask("check", "--reuse", "--jobs", "2")).keys() == {"api", "web"}
    repo.commit({"web/cart.js": MONOREPO["web/cart.js"] + "// a note\n"})
    assert recorded(repo.ask("check", "--reuse", "--base", "HEAD~1")) == {"web": "web/cart.js changed"}
    repo.commit({"api/prices.py": MONOREPO["api/prices.py"] + "# a note\n"})
    assert recorded(repo.ask("check", "--reuse", "--base", "HEAD~1")) == {"api": "api/prices.py changed"}
    install(repo, ".venv", "python3", "six==1.17.0")
    assert recorded(repo.ask("check", "--reuse")) == {"api": "six 1.16.0 is now 1.17.0"}
    npm_install(repo, "--no-save", "is-number@7.0.0")
    [(name, why)] = recorded(repo.ask("check", "--reuse")).items()
    assert (name, "is-number 6.0.0 is now 7.0.0" in why) == ("web", True)


def test_a_service_with_two_servers_and_two_pythons_is_checked_by_one_command(tmp_path, monkeypatch):
    need("uv", "initdb", "postgres", "redis-server", "python3.11", "python3.12")
    if os.geteuid() == 0:  # Postgres refuses root, so it gets a user namespace in which it is not.
        for name in ("initdb", "postgres"):
            command = shlex.join(["unshare", "--map-user=65534", "--map-group=65534", shutil.which(name)])
            (tmp_path / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    repo = Repo(shutil.copytree(ROOT / "examples/service", tmp_path / "service"))
    repo.commit()
    for version in ("3.11", "3.12"):
        install(repo, f".venv-{version}", f"python{version}", "-r", "requirements.txt")
    every = {"tests-3.11", "tests-3.12", "lint", "speed"}
    first = repo.ask("check", "--reuse", "--jobs", "2")
    assert recorded(first).keys() == every
    assert [rows(first)[f"tests-{version}"]["summary"]["passed"] for version in ("3.11", "3.12")] == [3, 3]
    assert recorded(repo.ask("check", "--reuse")) == {}

    source = (repo.path / "shop/__init__.py").read_text()
    slower = source.replace("    return net", "    sum(range(100_000))\n    return net")
    untested = "\n\ndef spare():\n" + "    print(os)\n" * 9
    repo.commit({"shop/__init__.py": slower + untested})
    done = repo.ask("check", "--reuse", "--base", "HEAD~1")
    assert {found["capability"]: [found["code"]] for found in done.json["findings"]} == {
        "tests-3.11": ["metric_out_of_bounds"],
        "tests-3.12": ["metric_out_of_bounds"],
        "lint": ["not_passing"],
        "speed": ["metric_regressed"],
    }
