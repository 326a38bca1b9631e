"""Judges the calls that a step's command makes."""

import os
from collections.abc import Iterator

from evidence.recorder.isolation.hook.arguments import Arguments
from evidence.recorder.isolation.hook.installs import installs_in
from evidence.recorder.isolation.hook.paths import RunPaths, join
from evidence.recorder.isolation.hook.programs import (
    Programs,
    python_of,
    unhooked_leak,
    which,
)
from evidence.recorder.isolation.paths import is_built_code, mentions
from evidence.recorder.isolation.shell import Call

# These start no Python from PATH. Other programs may.
_NO_PYTHON = {
    *("cat", "cd", "chmod", "cp", "diff", "echo", "exit", "git", "grep", "ln", "ls", "mkdir", "mv", "printf"),
    *("rm", "sed", "set", "sleep", "tar", "tee", "test", "touch", "true", "false", "[", "uv", "unset"),
}
_PRINTERS = {"echo", "printf"}


def path_leaks(places: RunPaths, call: Call) -> Iterator[str]:
    """Words that name the checkout's code by an absolute path."""
    name = os.path.basename(call.words[0]) if call.words else ""
    words = [] if name in _PRINTERS else call.words
    if name in ("docker", "podman"):  # of all the paths, only a mount's source is one of this machine
        words = [word.partition(":")[0] for word in words if ":/" in word]
    for word in (*call.assigned, *words):
        for _, target, twin in mentions(places, word):
            if os.path.exists(twin) or is_built_code(places, target):
                yield places.checkout_leak("an absolute path in the command", target)


def unhooked_leaks(programs: Programs, call: Call) -> Iterator[str]:
    """Pythons that start without the hook, and have another copy of this project within reach.

    Asked after the step, since the step may have made the environment or installed into it.
    """
    places, path = programs.places, call.env.get("PATH", os.defpath)
    if os.path.basename(call.words[0]) in _NO_PYTHON:
        return
    python, leading = (call.program and python_of(call.program, path)) or (None, [])
    arguments = Arguments(leading + call.words[1:] if python else [])
    if not arguments.may_import_the_project:
        return
    entries = [join(call.cwd, entry) for entry in call.env.get("PYTHONPATH", "").split(os.pathsep)]
    first = next((entry for entry in entries if os.path.isfile(entry + "/sitecustomize.py")), None)
    if option := arguments.isolating_option:
        cause = f"python {option}"
    elif first != places.hook_folder and _may_run_the_project(call):
        cause = "replacing PYTHONPATH in the command"
    else:
        return
    python = python or which("python3", path, call.cwd) or which("python", path, call.cwd)
    if python and (copy := programs.foreign_copy(python)):
        own = [install for entry in entries for install in installs_in(places, entry) if install.files]
        covered = {install.project for install in own if install.from_snapshot and not option}
        exposed = {install.project for install in programs.exposed(python)}
        if not exposed or exposed - covered:  # `pip install --target` puts its own copy first
            yield unhooked_leak(cause, copy)


def _may_run_the_project(call: Call) -> bool:
    """A word that is no program is one of the shell's own, unless it hides behind an unknown variable."""
    name = os.path.basename(call.words[0])
    return "$" in name if call.program is None else not name.startswith("pip")


def foreseen_leaks(programs: Programs, python: str) -> Iterator[str]:
    """What the hook would note if this Python imported the project."""
    for install in programs.exposed(python):
        if install.rebuilds or install.compiled:
            yield install.leak(f"the package {install.name}")
