"""The start-up hook lives with other hooks, with mocks, and with every Python."""

import os
from pathlib import Path

import pytest

from tests.recorder.isolation_support import OLD, SHOW, Environment, Run, staged_project
from tests.support import Repo


def test_an_existing_sitecustomize_still_runs(repo, env):
    (env.site / "sitecustomize.py").write_text("MARK = 'theirs'")
    run = Run(staged_project(repo), PYTHONPATH=str(env.site))  # Debian's own would come before site-packages
    run.assert_isolated(run.python("import sitecustomize; print(sitecustomize.MARK)"), "theirs")


def test_the_hook_is_silent_and_loads_no_heavy_module(repo, env):
    env.path_style(staged_project(repo).path)
    run = Run(repo)
    output = run.python("import sys, demo; print({'re', 'json', 'typing', 'subprocess'} & set(sys.modules))")
    run.assert_isolated(output + run.errors, "set()")


def test_mocks_in_a_step_neither_mislead_the_hook_nor_see_it(repo, env):
    env.finder_style(staged_project(repo).path, {"demo": "src/demo"})
    run = Run(repo)
    output = run.python(
        "from unittest.mock import patch; import subprocess\n"
        "with patch('os.path.realpath') as a, patch('os.listdir') as b, patch('builtins.open') as c:\n"
        "    import demo; subprocess.run('true')\n"
        "print(demo.WHERE, a.called, b.called, c.called)"
    )
    run.assert_isolated(output, "snapshot False False False")


def test_a_run_inside_a_run(repo, env, tmp_path):
    env.path_style(staged_project(repo).path)
    inner_repo = Repo(tmp_path / "inner")
    inner_repo.commit({"pyproject.toml": '[project]\nname = "inner"', "src/inner.py": "W = 'original'"})
    env.path_style(inner_repo.path, name="inner")
    outer, inner = Run(repo), Run(inner_repo)
    argv = [str(env.python), "-c", "import demo, inner; print(demo.WHERE, inner.W)"]
    outer.assert_isolated(
        outer.python(f"import subprocess; subprocess.run({argv}, env={inner.env})"), "snapshot snapshot"
    )
    assert inner.leaks == []


def test_pytest_rewrites_a_plugin_from_the_snapshot(repo, env):
    staged_project(repo, {"test_it.py": "import demo\ndef test(): assert demo.WHERE == 'snap' + 'shot'"})
    env.install(OLD, origin=repo.path, entry_points="[pytest11]\ndemo = demo\n")
    (env.site / "tools.pth").write_text(os.path.dirname(os.path.dirname(pytest.__file__)))
    run = Run(repo, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert "1 passed" in run.step("python -m pytest -q -p demo -p no:cacheprovider"), run.errors
    assert run.leaks == []


def pyenv_python(version):
    found = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    return str(found[-1]) if found else pytest.skip(f"pyenv has no Python {version}")


def test_an_older_python_starts_undisturbed(repo):
    run = Run(staged_project(repo))
    run.assert_isolated(run.step([pyenv_python("2.7"), "-c", "print(1)"]) + run.errors, "1")


def test_an_older_python_with_an_editable_install_is_a_leak(repo):
    env = Environment(repo.path / ".venv", pyenv_python("3.6"), "3.6")
    (env.site / "demo.pth").write_text(f"{repo.path}/src")
    run = Run(staged_project(repo))
    assert run.step([str(repo.path / ".venv/bin/python"), "-c", SHOW]) == "original"
    run.assert_leak("Python loaded", "demo.pth")


@pytest.mark.parametrize("version", ["3.7", "3.13", "3.14"])
def test_other_pythons(repo, version):
    env = Environment(repo.path / ".venv", pyenv_python(version), version)
    (env.site / "demo.pth").write_text(f"{repo.path}/src")
    run = Run(staged_project(repo))
    child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {SHOW!r}], env={{}})"
    run.assert_isolated(run.step([str(repo.path / ".venv/bin/python"), "-c", child]))
