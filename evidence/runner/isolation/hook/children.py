"""Carries the hook into the processes that a step's Python starts with an environment of their own."""

from __future__ import annotations

import _posixsubprocess
import os
import sys

from .places import Places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .programs import Programs


class Children:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.programs: Programs | None = None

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
            if repaired is not None:
                env = [os.fsencode(f"{name}={value}") for name, value in repaired.items()]
            return start(argv, files, close, keep, cwd, env, *rest)

        return fork_exec

    def around_spawn(self, start: Callable[..., int]) -> Callable[..., int]:
        def spawn(path: Any, argv: Any, env: Any, **options: Any) -> int:
            return start(path, argv, self.prepare([path], argv, None, env) or env, **options)

        return spawn

    def prepare(self, files: Any, argv: Any, cwd: Any, env: Any) -> dict[str, str] | None:
        """The child's environment if it has to change."""
        try:
            given = os.environ if env is None else env
            variables = {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
            folder = os.path.abspath(os.fsdecode(cwd or "."))
            candidates = (os.path.join(folder, os.fsdecode(file)) for file in files)
            program = next(filter(os.path.isfile, candidates), None)
            arguments = [os.fsdecode(word) for word in argv[1:]]
            return self.examine(program, arguments, variables) if program else None
        except (OSError, TypeError, ValueError, AttributeError):
            return None  # a bad call, which the real function reports in its own words

    def examine(self, program: str, arguments: list[str], env: dict[str, str]) -> dict[str, str] | None:
        from .programs import SHELLS, Programs, isolating_option, python_of, unhooked_leak, which

        programs = self.programs = self.programs or Programs(self.places)
        leak = programs.leak(program)
        if leak:
            self.places.note(leak)
        path = env.get("PATH", os.defpath)
        python, leading = python_of(program, path) or (None, [])
        option = isolating_option(leading + arguments) if python else None
        if not option and self.is_hooked(env):
            return None
        if not python and os.path.basename(program) in (*SHELLS, "make", "env"):
            python = which("python3", path, "/")
        copy = programs.foreign_copy(python) if python else None
        if not copy:
            return None
        if option:
            self.places.note(unhooked_leak(f"python {option}, started by a step,", copy))
        entries = filter(None, (self.places.hook_folder, env.get("PYTHONPATH")))
        return {**env, "PYTHONPATH": os.pathsep.join(entries)}

    def is_hooked(self, env: dict[str, str]) -> bool:
        for entry in env.get("PYTHONPATH", "").split(os.pathsep):
            if os.path.exists(os.path.join(entry, "sitecustomize.py")):
                return entry == self.places.hook_folder
        return False
