"""Carries the hook into the processes that a step's Python starts with an environment of their own."""

from __future__ import annotations

import _posixsubprocess
import os
import sys

from .paths import RunPaths, is_executable
from .programs import SHELLS, Sites, python_of, which

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Launch = tuple[str, list[str], dict[str, str]]  # program, argv, environment


def split_arguments(words: list[str]) -> tuple[list[str], str, str, list[str]]:
    """Split Python's `OPTIONS (-c TARGET | -m TARGET | TARGET) REST` into options, kind, target and rest."""
    options, rest = [], list(words)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        word = rest.pop(0)
        if word.startswith("--") or word[1] not in "cmWX":
            options.append(word if word[1] == "-" else word[:2])
            rest[:0] = ["-" + word[2:]] if word[1] != "-" and word[2:] else []  # as in -uIm
        elif word[1] in "WX":
            options += [word[:2], word[2:] or rest.pop(0)]
        else:
            return options, word[1], word[2:] or rest.pop(0), rest
    return options, "file", "".join(rest[:1]), rest[1:]


class Children:
    """The wrappers around the calls that start a process."""

    def __init__(self, places: RunPaths) -> None:
        self.places = places
        self.sites = Sites(places)

    def watch(self) -> None:
        """Wrap the calls below subprocess, asyncio and multiprocessing, which need not be imported."""
        fork_exec = self.around_fork_exec(_posixsubprocess.fork_exec)
        vars(_posixsubprocess)["fork_exec"] = fork_exec
        if hasattr(sys.modules.get("subprocess"), "_fork_exec"):
            vars(sys.modules["subprocess"])["_fork_exec"] = fork_exec
        for name in ("posix_spawn", "execve"):
            if hasattr(os, name):
                setattr(os, name, self.around_spawn(getattr(os, name)))

    def around_fork_exec(self, start: Callable[..., int]) -> Callable[..., int]:
        def fork_exec(argv: Any, files: Any, close: Any, keep: Any, cwd: Any, env: Any, *rest: Any) -> int:
            variables = None if env is None else dict(entry.split(b"=", 1) for entry in env)
            repaired = self.prepare(files, argv, cwd, variables)
            if repaired:
                files, argv = (os.fsencode(repaired[0]),), repaired[1]
                env = [os.fsencode(f"{name}={value}") for name, value in repaired[2].items()]
            return start(argv, files, close, keep, cwd, env, *rest)

        return fork_exec

    def around_spawn(self, start: Callable[..., int]) -> Callable[..., int]:
        def spawn(path: Any, argv: Any, env: Any, **options: Any) -> int:
            return start(*self.prepare([path], argv, None, env) or (path, argv, env), **options)

        return spawn

    def prepare(self, files: Any, argv: Any, cwd: Any, env: Any) -> Launch | None:
        """How to start the child, if that has to change."""
        try:
            given = os.environ if env is None else env
            variables = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
            folder = os.path.abspath(os.fsdecode(cwd or "."))
            candidates = (os.path.join(folder, os.fsdecode(file)) for file in files)
            program = next(filter(is_executable, candidates), None)
            return self.examine(program, [os.fsdecode(word) for word in argv], variables) if program else None
        except Exception:  # a bad call, which the real function reports in its own words
            return None

    def examine(self, program: str, argv: list[str], env: dict[str, str]) -> Launch | None:
        real = os.path.realpath(program)
        if self.places.in_snapshot(real):
            self.places.note(self.places.checkout_leak(f"the command {os.path.basename(program)}", real))
        path = env.get("PATH", os.defpath)
        python, leading = python_of(program, path) or (None, [])
        options, kind, target, rest = split_arguments(leading + argv[1:] if python else [])
        ignores_path = "-I" in options or "-E" in options
        # Without site, nothing that is installed can be imported.
        if "-S" in options or (not ignores_path and self.is_hooked(env)):
            return None
        if not python and os.path.basename(program) in (*SHELLS, "make", "env"):
            python = which("python3", path, "/")
        if not python or not any(map(self.sites.installs, self.sites.folders_of(os.path.dirname(python)))):
            return None
        if not ignores_path:
            entries = filter(None, (self.places.hook_folder, env.get("PYTHONPATH")))
            return program, argv, {**env, "PYTHONPATH": os.pathsep.join(entries)}
        if target in ("", "-"):
            return None  # its code comes from stdin, so the recorder's watch has to catch it
        # This starts the hook by hand, and then does what the arguments asked for.
        detour = (
            f"__import__('sys').path.insert(0, {self.places.hook_folder!a}); "
            f"__import__({__package__!a} + '.startup').startup"
            f".resume({self.places.arguments!a}, {kind!a}, {target!a})"
        )
        return python, [python, *options, "-c", detour, *rest], env

    def is_hooked(self, env: dict[str, str]) -> bool:
        files = (os.path.join(entry, "sitecustomize.py") for entry in env.get("PYTHONPATH", "").split(":"))
        return next(filter(os.path.exists, files), "") == self.places.hook_folder + "/sitecustomize.py"
