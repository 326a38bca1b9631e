import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.signing.stand_in import StandIn
from tests.support import TAP_PROJECT, Repo, cli, wait_until


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    """sigstore could ask for its public root or a cloud's token. That fails here, with no packet sent."""
    resolve, strays = socket.getaddrinfo, []

    def only_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            strays.append(host)
            raise socket.gaierror("tests stay on loopback")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    yield
    assert strays == []


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("signing") / "repo")
    repo.commit(TAP_PROJECT)
    return repo.run().path


@pytest.fixture
def ask(recorded, tmp_path):
    """A command in a folder that holds the bundle `run` and no project."""
    shutil.copytree(recorded, tmp_path / "run")
    return lambda *arguments, **env: cli(*arguments, "--json", cwd=tmp_path, env=env)


@pytest.fixture
def sigstore(tmp_path):
    """A running stand-in, whose configuration is `sigstore.json`."""
    pytest.importorskip("sigstore")
    with StandIn() as stand_in:
        (tmp_path / "sigstore.json").write_text(json.dumps(stand_in.config))
        yield stand_in


@pytest.fixture
def agent(monkeypatch):
    """An empty ssh-agent of this test's own, named by SSH_AUTH_SOCK."""
    if not shutil.which("ssh-agent"):
        pytest.skip("needs ssh-agent")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path must be short.
        address = Path(folder, "agent")
        command = ["ssh-agent", "-D", "-a", address]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, env={"PATH": os.environ["PATH"]}
        ) as process:
            try:
                wait_until(address.exists)
                monkeypatch.setenv("SSH_AUTH_SOCK", str(address))
                yield process
            finally:
                process.terminate()


@pytest.fixture
def agent_key(agent, tmp_path):
    """Make NAME.pub, whose private key only the agent has."""

    def make(name, key_type="ed25519", *add_options):
        subprocess.run(["ssh-keygen", "-q", "-t", key_type, "-N", "", "-f", tmp_path / name], check=True)
        subprocess.run(["ssh-add", "-q", *add_options, tmp_path / name], check=True)
        (tmp_path / name).unlink()
        return tmp_path / f"{name}.pub"

    return make
