"""Takes a small project from `init` through three runs: as written, with a bug, and with no test left."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import EVIDENCE, read_pairs

DEBIAN_JARS = Path("/usr/share/maven-repo")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def with_jars(repo, files):
    """Replace JARS in these files by a copy of Debian's repository, so that Maven and Gradle work offline."""
    plugins = (
        f"org/apache/maven/plugins/maven-{name}-plugin" for name in ("resources", "compiler", "surefire")
    )
    if not all((DEBIAN_JARS / folder).is_dir() for folder in ("junit", "org/jacoco", *plugins)):
        pytest.skip("needs Debian's junit4, JaCoCo and Maven plugins")
    if not (jars := repo.path.parent / "jars").exists():
        shutil.copytree(DEBIAN_JARS, jars, copy_function=os.symlink)
    return {name: text.replace("JARS", str(jars)) for name, text in files.items()}


def call(repo, *command):
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def initialise(repo, folder="."):
    subprocess.run([*EVIDENCE, "init"], cwd=repo.path / folder, check=True)
    print((repo.path / folder / "evidence.toml").read_text())
    repo.commit()


def record(repo, folder=".", scenario="test"):
    """The result, the reason for its state, and the passed, failed and skipped counts."""
    folder = repo.path / folder
    done = subprocess.run(
        [*EVIDENCE, "run", "--scenario", scenario], cwd=folder, capture_output=True, text=True
    )
    print(done.stdout, done.stderr)
    manifest = read_pairs(
        folder / done.stdout.splitlines()[-1].removeprefix("EVIDENCE_DIR=") / "manifest.tsv"
    )
    assert repo.git("status", "--porcelain") == ""
    return " ".join(manifest[key] for key in ("result", "verification_reason", "passed", "failed", "skipped"))


def plant(repo, source, bug="41"):
    repo.commit({source: (repo.path / source).read_text().replace("42", bug)})


def prove(repo, source, tests=(), folder=".", counts="2 0 1"):
    """Two tests pass and one is skipped. One of them needs the 42 that is in `source`."""
    initialise(repo, folder)
    assert record(repo, folder) == f"PASS complete {counts}"
    plant(repo, source)
    assert record(repo, folder).startswith("FAIL complete")
    if tests:
        repo.git("rm", "-rq", *tests)
        repo.commit()
        assert record(repo, folder).startswith("ERROR")
