"""Ways to load code that the environment's digest must follow, beside a package's own files."""

import os

import pytest

from tests.packages import install_python, make_venv
from tests.recorder.test_fingerprint import changes, configure, tool


@pytest.fixture
def site(repo):
    configure(repo, "command = ['python']\nvenv = '.venv'")
    install_python(site := make_venv(repo.path / ".venv"), "Flask", "3.0.3")
    return site


@pytest.mark.parametrize("route", ["PYTHONPATH", "a .pth file"])
def test_an_archive_on_the_path_counts(repo, site, tmp_path, route):
    (archive := tmp_path / "library.zip").write_text("one")
    if route == "PYTHONPATH":
        configure(repo, f"command = ['true']\nenv.PYTHONPATH = '{archive}'")
    else:
        (site / "easy-install.pth").write_text(f"{archive}\n")
    assert changes(repo, lambda: archive.write_text("two")) == ["the installed file library.zip changed"]


def add_to_record(site, name, text):
    (site / name).parent.mkdir(exist_ok=True)
    (site / name).write_text(text)
    with open(site / "flask-3.0.3.dist-info/RECORD", "a") as record:
        record.write(f"{name},sha256=unchecked,{len(text)}\n")


def test_shipped_bytecode_counts_and_cached_bytecode_does_not(repo, site):
    assert changes(repo, lambda: add_to_record(site, "flask/__pycache__/a.pyc", "x")) == []
    assert changes(repo, lambda: add_to_record(site, "flask/core.pyc", "x")) == ["flask 3.0.3 changed"]


def test_a_folder_that_a_package_s_own_pth_file_adds_is_followed(repo, site, tmp_path):
    (tmp_path / "library").mkdir()
    add_to_record(site, "library.pth", f"{tmp_path}/library\nflask\n")
    assert changes(repo, (tmp_path / "library/new.py").touch) == ["the installed file new.py is new"]


def test_a_copied_folder_is_not_passed_over_for_holding_a_pyvenv_cfg(repo):
    configure(repo, "command = ['true']\ncopy = ['data']", {"data/pyvenv.cfg": "", "data/a": "1"})
    assert changes(repo, lambda: repo.write({"data/a": "2"})) == ["the copied data changed"]


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("./go", {"go": "#!/bin/sh\ncd sub && ./inner\n"}),
        ("sub/go", {"sub/go": '#!/bin/sh\n. "$(dirname "$0")/lib.sh"\n', "sub/lib.sh": "linter"}),
        ("npm test", {"package.json": '\ufeff{"scripts": {"test": "linter"}}'}),
    ],
    ids=["cd", "dirname", "BOM"],
)
def test_a_program_behind_a_script_counts(repo, tmp_path, monkeypatch, command, files):
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.defpath}")
    configure(repo, f"command = '{command}'", {"sub/inner": "#!/bin/sh\nlinter\n", **files})
    tool(tmp_path / "bin", "linter", "true")
    assert changes(repo, lambda: tool(tmp_path / "bin", "linter", "true 2")) == ["the program linter changed"]
