"""The tool, installed outside this checkout under each Python in $TEST_PYTHONS, on a real C extension."""

import json
import os
import subprocess
import tarfile

import pytest

from tests.support import ROOT, Repo

PYTHONS = [path for path in os.environ.get("TEST_PYTHONS", "").split(os.pathsep) if path]

pytestmark = [pytest.mark.ecosystem, pytest.mark.skipif(not PYTHONS, reason="run `nox -s pythons`")]


def install(python, folder, *requirements):
    subprocess.run(["uv", "venv", "--quiet", "--seed", "--python", python, folder], check=True)
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", folder, *requirements], check=True)


@pytest.mark.parametrize("python", PYTHONS)
def test_markupsafe_from_init_to_an_open_gate(tmp_path, python):
    install(python, tool := tmp_path / "tool", ROOT)
    download = ["download", "--quiet", "--no-deps", "--no-binary", "markupsafe", "markupsafe==3.0.2"]
    subprocess.run([tool / "bin/pip", *download], cwd=tmp_path, check=True)
    with tarfile.open(tmp_path / "markupsafe-3.0.2.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    repo = Repo(tmp_path / "markupsafe-3.0.2")
    repo.commit({".gitignore": ".venv/\n__pycache__/\n*.egg-info/\n*.so\nbuild/\n"})
    install(python, repo.path / ".venv", "-r", repo.path / "requirements/tests.txt", "-e", repo.path)

    def evidence(*arguments, status=0):
        command = [tool / "bin/evidence", *arguments, "--json"]
        done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout)

    evidence("demo")
    evidence("init")
    repo.commit()
    evidence("doctor")
    recorded = evidence("run", "--scenario", "test", "--require-verified")
    assert recorded["passed"] > 70  # Half of them are the C code's.
    evidence("pin", "tests", recorded["path"])
    repo.commit()
    evidence("gate")
    source = "src/markupsafe/_speedups.c"
    repo.commit({source: (repo.path / source).read_bytes().replace(b"'3'", b"'7'")})
    assert evidence("run", "--scenario", "test", status=1)["result"] == "FAIL"
    evidence("gate", status=1)
