"""What a command may load, and that tuning the interpreter changes no behaviour."""

import json
import subprocess
import sys

import pytest

NEVER = (
    *("rich", "jinja2", "cryptography", "psutil", "git", "sigstore", "obstore", "zstandard", "tomli_w"),
    *("logging", "concurrent", "multiprocessing", "asyncio", "tarfile", "xml", "html"),
    *("evidence.scaffold", "evidence.conformance", "evidence.recorder.sandbox"),
)
WRITERS = ("evidence.snapshot", "evidence.recorder.recorder", "evidence.store.writer")
JUDGING = (*WRITERS, "evidence.recorder", "evidence.readers", "evidence.redact.values", "evidence.remote")

LIST_MODULES = """
import atexit, json, sys
atexit.register(lambda: print(json.dumps(list(sys.modules)), file=sys.stderr))
from evidence.cli.main import main
main()
"""


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("run --scenario test --quiet", ("evidence.signing", "evidence.remote", "evidence.verify")),
        ("gate", JUDGING),
        ("validate", (*JUDGING, "evidence.git")),
        ("check", (*WRITERS, "evidence.readers")),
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


def after_tuning(code):
    script = f"from evidence.cli.startup import tune_interpreter\ntune_interpreter()\n{code}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_dataclasses_still_compare_hash_print_and_stay_frozen():
    assert after_tuning("""
import sys
from dataclasses import FrozenInstanceError, dataclass, field, replace
from inspect import signature

sys.modules["evidence.ours"] = sys.modules["__main__"]
__name__ = "evidence.ours"

@dataclass(frozen=True, order=True)
class Pair:
    "With a docstring, nothing asks for its signature."
    name: str
    secret: str = field(default="x", repr=False)

print(*signature(Pair).parameters)
one = Pair("a")
print(one, one == Pair("a"), one == replace(one, secret="y"), one < Pair("b"), len({one, Pair("a")}))
for change in (lambda: setattr(one, "name", "b"), lambda: delattr(one, "name")):
    try:
        change()
    except FrozenInstanceError:
        print("frozen")
""") == ["name secret", "Pair(name='a') True False True 1", "frozen", "frozen"]


def test_a_librarys_dataclasses_are_left_alone():
    assert after_tuning("""
from dataclasses import dataclass

@dataclass
class Theirs:
    name: str

print(type(vars(Theirs)["__init__"]).__name__)
""") == ["function"]
