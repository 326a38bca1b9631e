"""How Python is started: by a script, a shell, make or another Python, with the hook or without."""

import shutil

import pytest

from tests.recorder.isolation_support import SHOW, Environment, Run, staged_project
from tests.support import Repo

ABOUT = "import abc, sys; print(__name__, sys.argv, sys.path[0], sys.flags.isolated); sys.exit(3)"
FILES = {
    "about.py": ABOUT,
    "show.py": SHOW,
    "sub/Makefile": b"export PYTHONPATH := lib\ntest:\n\tpython ../show.py\n",
    "good.sh": '#!/bin/sh\n# PYTHONPATH=src python\nexport PYTHONPATH="a${PYTHONPATH:+:$PYTHONPATH}"\nshow\n',
    "bad.sh": "#!/usr/bin/env bash\nexport PYTHONPATH=$(pwd)/lib\nif true; then show; fi\n",
    "custom/sitecustomize.py": "",
}


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    repo = staged_project(Repo(tmp_path_factory.mktemp("commands") / "repo"), FILES)
    Environment(repo.path / ".venv").path_style(repo.path).script("show", SHOW)
    return repo


def skip_without_program(command):
    if command.startswith("make") and not shutil.which(command.split()[0]):
        pytest.skip("the program is absent")


@pytest.mark.parametrize(
    "command",
    [
        "show",
        "{repo}/.venv/bin/python show.py",
        "PYTHONPATH=lib:$PYTHONPATH show",
        "PYTHONPATH=src show",
        "if false; then python -I show.py; fi; show",
        "python -I -c 'import sys'; python -IS -c pass; python -E -V >/dev/null; show -I",
        "./good.sh",
    ],
)
def test_commands_that_load_the_snapshot(repo, command):
    skip_without_program(command)
    run = Run(repo)
    run.assert_isolated(run.step(command.format(repo=repo.path)))


@pytest.mark.parametrize(
    "command",
    [
        "python -I show.py",
        "python -X dev -uEBm show",
        "python -c pass; find . -name show.py -exec python -I {{}} +",
        "PYTHONPATH=custom:$PYTHONPATH show",
        "env -i {repo}/.venv/bin/show",
        "./bad.sh",
        "make -s -C sub test",
    ],
)
def test_commands_that_skip_the_hook(repo, command):
    skip_without_program(command)
    run = Run(repo)
    assert run.step(command.format(repo=repo.path)) == "original"
    run.assert_leak("Python loaded", "demo in .venv/")


def test_children_load_the_snapshot(repo):
    starts = [
        "subprocess.run(argv)",
        "subprocess.run(argv, env={})",
        "subprocess.run(argv, env={}, close_fds=False)",
        "subprocess.run(argv, env={**os.environ, 'PYTHONPATH': 'custom'})",
        "subprocess.run('show', shell=True, env={'PATH': os.environ['PATH']})",
        "subprocess.run([argv[0], '-I', 'show.py'])",
        "subprocess.run([argv[0], '-W', 'ignore', '-Em', 'show'])",
        "subprocess.run([argv[0], '-Ic', open('show.py').read()], close_fds=False)",
        "os.environ['PYTHONPATH'] = 'lib'; subprocess.run(['show'])",
        "os.execve(argv[0], argv, {})",
    ]
    run = Run(repo)
    output = run.python(
        "\n".join(["import os, subprocess, sys; argv = [sys.executable, 'show.py']", *starts])
    )
    run.assert_isolated(output.split(), ["snapshot"] * len(starts))


@pytest.mark.parametrize(
    ("option", "what"),
    [("-E", ["about.py"]), ("-I", ["-c", ABOUT]), ("-E", ["-m", "about"])],
    ids=["file", "c", "m"],
)
def test_an_isolated_child_sees_what_it_would_have_seen(repo, option, what):
    run = Run(repo)
    argv = ["python", option, *what, "a", "-b"]
    through_the_hook = run.python(f"import subprocess; exit(subprocess.call({argv}))"), run.status
    assert run.leaks == []
    assert through_the_hook == (run.step(argv), run.status)


def test_an_isolated_child_that_reads_its_code_from_stdin_is_a_leak(repo):
    run = Run(repo)
    run.python("import subprocess, sys; subprocess.run([sys.executable, '-I'], input=b'import demo')")
    run.assert_leak("Python loaded")


def test_unrelated_children_keep_their_environment(repo, tmp_path):
    argv = [str(Environment(tmp_path / "other").python), "-c", "import os; print('PYTHONPATH' in os.environ)"]
    run = Run(repo)
    output = run.python(
        f"import subprocess; subprocess.run({argv}, env={{}}); subprocess.run('true', env={{}})"
    )
    run.assert_isolated(output, "False")


def test_a_reused_tox_environment(tmp_path):
    repo = staged_project(Repo(tmp_path / "repo"))
    Environment(repo.path / ".venv")
    reused = Environment(repo.path / ".tox/py").install({"demo/__init__.py": "WHERE = 'installed'"})
    run = Run(repo)
    run.assert_isolated(
        run.python(f"import subprocess; subprocess.run({[str(reused.python), '-c', SHOW]}, env={{}})")
    )


@pytest.mark.usefixtures("each_watch")
def test_an_installed_script_is_a_leak_once_it_differs(tmp_path):
    repo = staged_project(
        Repo(tmp_path / "repo"), {"bin/old": "#!/bin/sh\necho 2\n", "bin/same": "#!/bin/sh\necho 1\n"}
    )
    scripts = {f"../../../bin/{name}": "#!/bin/sh\necho 1\n" for name in ("old", "same", "entry")}
    Environment(repo.path / ".venv").install(scripts, entry_points="[console_scripts]\nentry = demo:main\n")
    run = Run(repo)
    run.assert_isolated(run.step("same; entry"), "1\n1")
    run.step("old")
    run.assert_leak("command old", "installed copy of demo")


def test_scripts_that_call_themselves(tmp_path):
    run = Run(staged_project(Repo(tmp_path / "repo"), {"loop.sh": "#!/bin/sh\n./loop.sh; ./loop.sh\n"}))
    run.isolation.inspect("./loop.sh \0 ${ '/", run.env)
    assert run.leaks == []
