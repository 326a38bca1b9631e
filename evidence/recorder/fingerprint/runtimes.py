"""Asks interpreters and compilers for their versions, as two builds of one version differ in their bytes."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from evidence.model.placeholders import names_in
from evidence.model.scenario import Scenario, words
from evidence.model.startup import lazy_regex
from evidence.recorder.process.launch import SHELL, prepare
from evidence.recorder.process.short_commands import ask
from evidence.recorder.process.supervisor import SupervisorPool
from evidence.source.dependencies.venv import site_folders, venv_settings

_PYTHON = lazy_regex(r"(?:python|pypy)[0-9.]*t?")
_VERSION = lazy_regex(r"[0-9]+(?:\.[0-9]+)+[\w+-]*")
_VERSION_OPTIONS = {
    **dict.fromkeys(("node", "deno", "bun", "ruby", "perl", "php", "dotnet", "rustc", "cargo"), "--version"),
    **dict.fromkeys(("cc", "c++", "gcc", "g++", "clang", "clang++", "bash", "zsh"), "--version"),
    "java": "-version",
    "go": "version",
}
# Under -S no `.pth` file runs, and so no package's code. Every Python can parse this.
_ASK_PYTHON = """\
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import site
kind = getattr(getattr(sys, "implementation", None), "name", "cpython")
build = getattr(sys, "abiflags", "") + ("" if kind == "cpython" else "-" + kind)
lines = [sys.version.split()[0] + build, sys.executable, site.getusersitepackages()]
print("\\n".join(lines + site.getsitepackages([getattr(sys, "base_prefix", sys.prefix)])))
"""
# Outside the project, these would download what they are asked about.
INSTALLERS = {"npx", "pnpx", "bunx", "npm", "pnpm", "yarn", "uv", "uvx", "pipx", "poetry", "hatch", "pdm"}
_NEEDS_SNAPSHOT = lazy_regex(r"cd [^/]|[\w.-]+/")


class Runtime(NamedTuple):
    """What an interpreter or a compiler says of itself."""

    name: str
    version: str
    site_folders: Sequence[str] = ()
    executable: str = ""

    @property
    def is_shell(self) -> bool:
        return self.name in ("bash", "zsh")


def is_python(path: str) -> bool:
    return _PYTHON.fullmatch(os.path.basename(path)) is not None


def output_of(
    supervisors: SupervisorPool,
    argv: list[str],
    env: Mapping[str, str],
    cwd: str,
    *,
    with_stderr: bool = True,
) -> str:
    """Return what a program prints, or nothing if it fails. Raises TimeoutError if it had to be killed."""
    answer = ask(supervisors, prepare(argv, {}, dict(env), Path(cwd)), with_stderr=with_stderr)
    if answer.was_killed:
        raise TimeoutError(argv[0])
    return "" if answer.failure else answer.text


def ask_runtime(supervisors: SupervisorPool, path: str, env: Mapping[str, str], cwd: str) -> Runtime | None:
    """Ask a program for its version. Return None if it is no known runtime, or gives no version."""
    name = os.path.basename(path)
    if is_python(path):
        return _ask_python(supervisors, path, env, cwd)
    # A version manager's shim is the same file for every version.
    option = _VERSION_OPTIONS.get(name, "--version" if "/shims/" in path else None)
    version = _VERSION.search(output_of(supervisors, [path, option], env, cwd)) if option else None
    return Runtime(name, version[0]) if version else None


def _ask_python(supervisors: SupervisorPool, path: str, env: Mapping[str, str], cwd: str) -> Runtime | None:
    # Without -I, Python 3.13 imports a `linecache.py` of the working folder. Python 2 has only -E.
    answers = (
        output_of(supervisors, [path, flags, "-c", _ASK_PYTHON], env, cwd, with_stderr=False)
        for flags in ("-IS", "-ES")
    )
    lines = next(filter(None, answers), "").splitlines()
    if len(lines) < 3:
        return None
    version, executable, *folders = lines
    if env.get("PYTHONNOUSERSITE"):
        del folders[0]
    prefix = os.path.dirname(os.path.dirname(executable))
    if settings := venv_settings(prefix):
        sees_system = settings.get("include-system-site-packages", "true").lower() == "true"
        folders = site_folders(prefix) + (folders if sees_system else [])
    return Runtime("python", version, folders, executable)


def runtime_command(scenario: Scenario) -> tuple[str, ...] | None:
    """Return a scenario's `runtime` command, if it can be run in an empty folder and tells something new."""
    command = scenario.runtime
    if not command or scenario.sandbox or names_in(*words(command)):
        return None
    text = " ".join(words(command))
    if _NEEDS_SNAPSHOT.match(text) or not INSTALLERS.isdisjoint(re.findall(r"\w+", text)):
        return None
    if isinstance(command, str):
        return (*SHELL, command)
    # `ask_runtime` has asked a known runtime for its version already.
    option = "--version" if is_python(command[0]) else _VERSION_OPTIONS.get(os.path.basename(command[0]))
    return None if command[1:] == [option] else tuple(command)
