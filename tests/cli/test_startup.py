"""What a command may load."""

import json
import subprocess
import sys

import psutil
import pytest

NEVER = (
    *("rich", "jinja2", "cryptography", "psutil", "git", "sigstore", "obstore", "zstandard", "tomli_w"),
    *("logging", "concurrent", "multiprocessing", "asyncio", "tarfile", "xml", "html"),
    *("evidence.commands.init", "evidence.commands.self_test", "evidence.recorder.sandbox"),
)
WRITERS = ("evidence.source.snapshot", "evidence.recorder.recorder", "evidence.bundle.write.run")
JUDGING = (
    *WRITERS,
    "evidence.recorder",
    "evidence.readers",
    "evidence.redact.values",
    "evidence.store.shared",
)

LIST_MODULES = """
import atexit, json, sys
atexit.register(lambda: print(json.dumps(list(sys.modules)), file=sys.stderr))
from evidence.cli.main import main
main()
"""


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        (
            "run --scenario test --quiet",
            ("evidence.bundle.signing", "evidence.store.shared", "evidence.verify"),
        ),
        ("gate", JUDGING),
        ("validate", (*JUDGING, "evidence.source.git")),
        ("check --reuse", (*WRITERS, "evidence.readers", "evidence.rules.old_tests")),
    ],
)
def test_a_usual_command_loads_only_what_it_needs(pinned, command, unwanted):
    done = subprocess.run(
        [sys.executable, "-c", LIST_MODULES, *command.split()],
        cwd=pinned.path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    loaded = json.loads(done.stderr.splitlines()[-1])
    assert "evidence.bundle.check" in loaded
    packages = tuple(f"{name}." for name in (*NEVER, *unwanted))
    assert [name for name in loaded if f"{name}.".startswith(packages)] == []


@pytest.mark.parametrize("users_own", [{}, {"PYDANTIC_DISABLE_PLUGINS": "logfire"}])
def test_a_step_gets_no_variable_that_the_tool_set_for_itself(repo, users_own):
    command = f'test "$PYDANTIC_DISABLE_PLUGINS" = "{"".join(users_own.values())}"'
    repo.commit({"evidence.toml": f"[scenarios.test]\ncommand = '{command}'\npass_env = ['PYDANTIC_*']"})
    with repo.spawn("run", "--scenario", "test", env=users_own) as process:
        assert process.wait() == 0


@pytest.mark.parametrize("command", ["run --scenario test", "run --scenario absent", "check --reuse"])
def test_the_supervisor_that_starts_early_ends_with_the_command(pinned, command):
    before = set(psutil.Process().children())
    assert pinned.cli(*command.split()).status == (2 if "absent" in command else 0)
    assert set(psutil.Process().children()) <= before
