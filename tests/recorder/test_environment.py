"""What steps get from the environment, and the hints when something is missing."""

import os
import sys

import pytest

from evidence.recorder.environment import inherited


def scenario(repo, keys, files=None):
    repo.commit({"evidence.toml": f"[scenarios.test]\n{keys}\n"} | (files or {}))


def hint(done):
    [found] = [each for each in done.json["findings"] if each["code"] == "not_passing"]
    return found["hint"]


def test_any_variable_can_be_unset_and_set_again(repo):
    check = 'test -z "${NO_COLOR+x}${CI+x}${LC_ALL+x}${EVIDENCE_PORT+x}" && test "$TZ" = UTC'
    unset = 'unset_env = ["NO_COLOR", "CI", "LC_*", "EVIDENCE_PORT", "TZ"]'
    scenario(repo, f"command = '{check}'\n{unset}\nenv = {{ TZ = 'UTC' }}")
    assert repo.run(env={"LC_ALL": "C", "TZ": "CET"}).verdicts == ("PASS", "VERIFIED")


def test_without_unset_env_the_recorders_variables_are_set(repo):
    scenario(repo, """command = 'test "$NO_COLOR $CI" = "1 true"'""")
    assert repo.run().verdicts == ("PASS", "VERIFIED")


def test_a_relative_constraint_names_the_snapshots_file_from_any_folder(repo):
    check = 'cd /; grep -q six "$PIP_CONSTRAINT"; test "$PIP_CONSTRAINT" = {workdir}/ci/pins.txt'
    scenario(repo, f"command = '{check}'\npass_env = ['PIP_CONSTRAINT']", {"ci/pins.txt": "six"})
    assert repo.run(env={"PIP_CONSTRAINT": "ci/pins.txt"}).verdicts == ("PASS", "VERIFIED")


def test_only_the_paths_of_tools_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").touch()
    given = {"UV_CONSTRAINT": "a https://example.invalid/b later", "SSL_CERT_FILE": "a", "MINE": "a"}
    assert inherited(given, ["*"], ()) == given | {
        "UV_CONSTRAINT": f"{tmp_path}/a https://example.invalid/b later",
        "SSL_CERT_FILE": f"{tmp_path}/a",
    }


@pytest.fixture
def manager(repo, tmp_path):
    """A `poetry` that notes its variables and names the folder in $POETRY_PLACE."""
    tools, venv = tmp_path / "tools", tmp_path / "elsewhere"
    repo.write(
        {
            tools / "poetry": f'#!/bin/sh\nenv > {tools}/seen\necho "$POETRY_PLACE"\n',
            venv / "bin/python": "#!/bin/sh\necho from elsewhere\n",
        }
    )
    scenario(repo, "command = 'python | grep elsewhere'\nvenv = 'poetry:'")
    return {"PATH": f"{tools}:{os.environ['PATH']}", "POETRY_PLACE": str(venv)}


def test_a_managers_environment_goes_first_on_path(repo, manager, tmp_path):
    assert repo.run(env=manager | {"DEPLOY_KEY": "private"}).verdicts == ("PASS", "VERIFIED")
    assert "private" not in (tmp_path / "tools/seen").read_text()


@pytest.mark.parametrize("command", [("run", "--scenario", "test"), ("doctor",)])
def test_a_manager_without_an_environment_stops_the_run(repo, manager, command):
    done = repo.ask(*command, env=manager | {"POETRY_PLACE": "/no/such/folder"})
    assert (done.status, done.codes) == (2, {"not_found"})
    assert "poetry install" in done.json["findings"][0]["hint"]


LOADER = "echo 'x: error while loading shared libraries: libx.so' >&2; exit 127"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (f"command = ['sh', '-c', \"{LOADER}\"]", "not get LD_LIBRARY_PATH"),
        ("command = 'echo ${SHOP_URL:?}'", "not get SHOP_URL"),
        (f"command = ['{sys.executable}', '-c', 'import flask9']\nvenv = 'gone'", "gone does not exist"),
        (f"command = ['{sys.executable}', '-c', 'import flask9']", "could not find `flask9`"),
        ("command = 'mocha9'", "could not find `mocha9`"),
        ("command = 'cat local.ini'", "lacks the ignored local.ini"),
        ("command = 'git diff origin/main...HEAD'", "no branches, and so no origin/main"),
    ],
)
def test_the_hint_names_what_is_missing(repo, keys, words):
    scenario(repo, keys, {".gitignore": "local.ini", "local.ini": ""})
    assert words in hint(repo.run(env={"LD_LIBRARY_PATH": "/opt/lib", "SHOP_URL": "here"}))


def test_an_ordinary_failure_gets_no_guess(repo):
    scenario(repo, "command = 'echo 1 is not 2; false'")
    assert hint(repo.run(env={"LD_LIBRARY_PATH": "/opt/lib"})).startswith("Read its log")
