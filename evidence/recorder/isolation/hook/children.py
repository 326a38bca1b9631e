"""Carries the hook into the processes that a step's Python starts with an environment of their own."""

from __future__ import annotations

import _posixsubprocess
import os
import sys

from .arguments import Arguments
from .paths import RunPaths
from .programs import SHELLS, Sites, python_of, which

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Launch = tuple[str, list[str], dict[str, str]]  # program, argv, environment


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
            runnable = (path for path in candidates if os.access(path, os.X_OK) and os.path.isfile(path))
            program = next(runnable, None)
            return self.examine(program, [os.fsdecode(word) for word in argv], variables) if program else None
        except Exception:  # a bad call, which the real function reports in its own words
            return None

    def examine(self, program: str, argv: list[str], env: dict[str, str]) -> Launch | None:
        real = os.path.realpath(program)
        if self.places.in_snapshot(real):
            self.places.note(self.places.checkout_leak(f"the command {os.path.basename(program)}", real))
        path = env.get("PATH", os.defpath)
        python, leading = python_of(program, path) or (None, [])
        arguments = Arguments(leading + argv[1:] if python else [])
        option = arguments.isolating_option
        if not arguments.may_import_the_project or (not option and self.is_hooked(env)):
            return None
        if not python and os.path.basename(program) in (*SHELLS, "make", "env"):
            python = which("python3", path, "/")
        if not python or not self.sites.has_a_copy(python):
            return None
        if not option:
            entries = filter(None, (self.places.hook_folder, env.get("PYTHONPATH")))
            return program, argv, {**env, "PYTHONPATH": os.pathsep.join(entries)}
        if arguments.target in ("", "-"):
            return None  # its code comes from stdin, so the recorder's watch has to catch it
        return python, [python, *arguments.options, "-c", self.detour(arguments), *arguments.rest], env

    def detour(self, arguments: Arguments) -> str:
        """Code that starts the hook by hand, and then does what `arguments` asked for."""
        return (
            f"__import__('sys').path.insert(0, {self.places.hook_folder!a}); "
            f"__import__({__package__!a} + '.startup').startup"
            f".resume({vars(self.places)!a}, {arguments.kind!a}, {arguments.target!a})"
        )

    def is_hooked(self, env: dict[str, str]) -> bool:
        for entry in env.get("PYTHONPATH", "").split(os.pathsep):
            if os.path.exists(os.path.join(entry, "sitecustomize.py")):
                return entry == self.places.hook_folder
        return False
