"""Scenarios written as Python values, and what their runs left behind."""

import os
import random
import string
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
import tomli_w
import zstandard

from tests.support import read_table

PYTHON = [sys.executable, "-IS", "-c"]
TAP = {"format": "tap"}
SUMMARY = {"format": "summary", "pattern": r"summary (?P<passed>\d+)/(?P<total>\d+)"}
FOREVER = "sleep 600"


def _modes_are_ignored():
    with tempfile.NamedTemporaryFile() as file:
        os.chmod(file.name, 0)
        return os.access(file.name, os.R_OK)


not_root = pytest.mark.skipif(_modes_are_ignored(), reason="root can read every file")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a child subreaper")


def _bubblewrap_starts():
    command = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true"
    return subprocess.run(command, shell=True, capture_output=True).returncode == 0


needs_sandbox = pytest.mark.skipif(
    not _bubblewrap_starts(), reason="bubblewrap is missing or cannot start here"
)


def configure(repo, files=None, tables=None, **scenario):
    """Commit the scenario `test`. `tables` is the rest of evidence.toml."""
    config = {"scenarios": {"test": scenario}} | (tables or {})
    return repo.commit((files or {}) | {"evidence.toml": tomli_w.dumps(config).encode()})


def run(repo, *args, files=None, tables=None, environ=None, **scenario):
    configure(repo, files, tables, **scenario)
    return repo.run("test", *args, env=environ)


def run_together(repo, scenarios, *args, files=None, environ=None):
    """Several scenarios as one `a+b` run."""
    configure(repo, files, {"scenarios": scenarios})
    return repo.run("+".join(scenarios), *args, env=environ)


def step(name, command, **keys):
    return {"name": name, "command": command, **keys}


def steps(done):
    return {row["step"]: row for row in read_table(done.path / "result.tsv")}


def endings(done):
    return {name: (row["result"], row["ending"]) for name, row in steps(done).items()}


def cases(done):
    return {row["name"]: row for row in read_table(done.path / "tests.tsv")}


def counts(done):
    return tuple(done.json[key] for key in ("passed", "failed", "skipped"))


def outcome(done):
    """The result, then each reason why the run is UNVERIFIED."""
    assert "result" in done.json, done.stdout
    return (done.json["result"], *done.json["reasons"])


def unpacked(path):
    data = path.read_bytes()
    return zstandard.ZstdDecompressor().decompressobj().decompress(data) if path.suffix == ".zst" else data


def log(done, name="run"):
    [path] = done.path.glob(f"{name}.log*")
    return unpacked(path)


def attachments(done):
    return {path.name: path.read_bytes() for path in done.path.glob("attachments/*")}


def everything_kept(repo, *finished):
    """The names and bytes of the whole store, and what those commands printed."""
    files = [path for path in (repo.path / "artifacts").rglob("*") if path.is_file()]
    printed = [(done.stdout + done.stderr).encode() for done in finished]
    return b"\n".join([*map(bytes, files), *map(unpacked, files), *printed])


def made_up_secret(seed=0, size=32):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=size))


def is_gone(pid_file):
    try:
        return psutil.Process(int(Path(pid_file).read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def has_text(path):
    return path.exists() and path.read_text().endswith("\n")
