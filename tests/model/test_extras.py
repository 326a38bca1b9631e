"""The command that installs an extra names the place that this copy came from."""

import json
import shlex
import sys

import pytest

from evidence.model.extras import install_command

GIT = {"url": "https://code.example.test/evidence.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("origin", "target"),
    [
        ({"url": "file:///src/my%20copy", "dir_info": {}}, ["evidence[sigstore] @ file:///src/my%20copy"]),
        ({"url": "file:///src/my%20copy", "dir_info": {"editable": True}}, ["-e", "/src/my copy[sigstore]"]),
        (GIT, ["evidence[sigstore] @ git+https://code.example.test/evidence.git@abc"]),
        ({}, ["evidence[sigstore] @ PATH_OR_GIT_URL"]),
    ],
)
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_command_for_each_kind_of_installation(tmp_path, monkeypatch, origin, target, installer):
    (folder := tmp_path / "evidence-1.0.dist-info").mkdir()
    (folder / "direct_url.json").write_text(json.dumps(origin))
    (folder / "INSTALLER").write_text(installer + "\n")
    monkeypatch.syspath_prepend(tmp_path)
    words = shlex.split(install_command("sigstore"))
    assert words[-len(target) :] == target and sys.executable in words
    assert (words[0] == "uv") == (installer == "uv")
