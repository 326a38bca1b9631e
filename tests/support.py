"""Real repositories for tests, and the command line run in them."""

import hashlib
import io
import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from unittest import mock

import pytest

from evidence.cli.dispatch import execute

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public test files are absent")


EVIDENCE = [sys.executable, "-m", "evidence"]

# One capability, whose scenario prints three passing TAP tests.
TAP_PROJECT = {
    "evidence.toml": """
        [scenarios.test]
        command = ["sh", "test.sh"]
        result = { format = "tap" }

        [capabilities.tests]
        scenario = "test"
        """,
    "test.sh": "echo 1..3; echo ok 1 - one; echo ok 2 - two; echo ok 3 - three\n",
}


@dataclass
class Done:
    """A finished command line."""

    status: int
    stdout: str
    stderr: str

    @cached_property
    def json(self):
        return json.loads(self.stdout)

    @property
    def codes(self):
        return {found["code"] for found in self.json["findings"]}

    @property
    def warnings(self):
        return {found["code"] for found in self.json["warnings"]}

    @property
    def path(self):
        """The bundle, from `--json` or from the last line."""
        return Path(
            self.json["path"] if self.stdout[0] == "{" else self.stdout.splitlines()[-1].split("=", 1)[1]
        )

    @property
    def verdicts(self):
        return self.json["result"], self.json["evidence_state"]

    @property
    def manifest(self):
        return read_pairs(self.path / "manifest.tsv")


def cli(*args, cwd, env=None):
    """Run a command line in this process, which saves the start-up. Steps and git are real processes."""
    out, err = (
        io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace", write_through=True) for _ in range(2)
    )
    with chdir(cwd), mock.patch.dict(os.environ, env or {}), redirect_stdout(out), redirect_stderr(err):
        status = execute([str(arg) for arg in args])
    return Done(status, *(stream.buffer.getvalue().decode(errors="replace") for stream in (out, err)))


def read_pairs(path):
    return dict(line.split("\t") for line in path.read_text().splitlines())


def read_table(path):
    header, *rows = (line.split("\t") for line in path.read_text().splitlines() if line)
    return [dict(zip(header, row, strict=True)) for row in rows]


def overwrite(path, data):
    """Change a sealed file, which is read-only."""
    path.unlink(missing_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)


def reseal(bundle, **manifest_changes):
    """Seal a bundle again, as anyone who can write to it could."""
    pairs = read_pairs(bundle / "manifest.tsv") | manifest_changes
    overwrite(bundle / "manifest.tsv", "".join(f"{key}\t{value}\n" for key, value in pairs.items()))
    names = sorted(str(path.relative_to(bundle)) for path in bundle.rglob("*") if path.is_file())
    listing = "".join(
        f"{hashlib.sha256((bundle / name).read_bytes()).hexdigest()}  {name}\n"
        for name in names
        if name not in ("checksums.sha256", "LOCKED")
    )
    overwrite(bundle / "checksums.sha256", listing)
    lock = read_pairs(bundle / "LOCKED") | {"checksums_sha256": hashlib.sha256(listing.encode()).hexdigest()}
    overwrite(bundle / "LOCKED", "".join(f"{key}\t{value}\n" for key, value in lock.items()))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Repo:
    """A git repository in a folder."""

    def __init__(self, path, *init_options):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        if not (self.path / ".git").exists():
            self.git("init", "-q", "-b", "main", *init_options)

    def git(self, *args):
        done = subprocess.run(["git", *map(str, args)], cwd=self.path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """Write {path: content}. Text is dedented; a script with `#!` becomes executable."""
        for name, content in files.items():
            data = textwrap.dedent(content).lstrip("\n").encode() if isinstance(content, str) else content
            target = self.path / name
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
            if data.startswith(b"#!"):
                target.chmod(0o755)

    def commit(self, files=None, message="change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def clone(self, target, *options):
        self.git("clone", "-q", *options, self.path.as_uri(), target)
        return type(self)(target)

    def cli(self, *args, env=None):
        return cli(*args, cwd=self.path, env=env)

    def ask(self, *args, env=None):
        """A command with `--json`."""
        return self.cli(*args, "--json", env=env)

    def run(self, scenario="test", *args, env=None):
        return self.ask("run", "--scenario", scenario, *args, env=env)

    def spawn(self, *args, env=None, **options):
        """The command line as a process of its own, for signals, pipes and terminals."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        return subprocess.Popen(
            [*EVIDENCE, *map(str, args)], cwd=self.path, env=os.environ | (env or {}), **options
        )
