"""From a configured command to what is started, and what its exit status means."""

import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from evidence.model.bundles import Executable
from evidence.model.environment import UNKNOWN
from evidence.model.placeholders import fill
from evidence.model.rows import Ending
from evidence.model.startup import dataclass, lazy_regex
from evidence.recorder.process.shell_quoting import fill_shell
from evidence.source.files import file_digest, is_executable
from evidence.source.script_files import SHELLS, is_shell_script

SHELL = ["bash", "-eo", "pipefail", "-c"]

# Left to die of SIGTERM, the shell may take its server's status with it. 141 is a pipe that closed first.
_REPORT_ON_SIGTERM = (
    """trap 'for s in "${PIPESTATUS[@]}"; do case $s in 0|141|143) ;; *) exit $s;; esac; done; """
    "exit 143' TERM; "
)
_COMPOUND = lazy_regex(r"[;&|(<>\n]")  # bash replaces itself with any simpler command
_WRAPPERS = {*SHELLS, "env", "npm", "npx", "pnpm", "yarn", "uv", "poetry", "cargo", "go"}
_BACKGROUND_JOB = lazy_regex(r"(?<![&<>|])&(?![&>])")
_FIRST_WORD = lazy_regex(r"\s*(?:\w+=[\w./-]*\s+)*(?:exec\s+)?([\w./+-]+)(?:\s|$)")


class CommandEnd(NamedTuple):
    """How a command ended: the word for result.tsv, and what a person should know of it."""

    ending: Ending
    detail: str


def describe_status(status: int) -> str:
    """An exit status in words. A negative one is the signal that ended the process."""
    if status >= 0:
        return f"exit status {status}"
    return "died of " + next(
        (known.name for known in signal.Signals if known == -status), f"signal {-status}"
    )


@dataclass(frozen=True)
class Launch:
    """A command that is ready to be started."""

    command: str | list[str]
    """The command, with its placeholders filled."""
    env: dict[str, str]
    cwd: Path
    executable: str | None
    awaits_sigterm: bool = False
    """Whether it is a server with no `stop` line, which SIGTERM is to end."""

    @property
    def argv(self) -> list[str]:
        if isinstance(self.command, str):
            return [*SHELL, _REPORT_ON_SIGTERM + self.command if self._traps_sigterm else self.command]
        return self.command

    @property
    def _traps_sigterm(self) -> bool:
        command = self.command
        return self.awaits_sigterm and isinstance(command, str) and bool(_COMPOUND.search(command.strip()))

    @property
    def reports_its_children(self) -> bool:
        """Whether it is our own shell, which on SIGTERM passes on a failure of any child."""
        return self._traps_sigterm and not _BACKGROUND_JOB.search(str(self.command))

    @property
    def wraps_its_server(self) -> bool:
        """Whether the processes below it are the server. Below any other program, they are only helpers."""
        if not self.awaits_sigterm or not self.executable:
            return False
        if os.path.basename(self.executable) in _WRAPPERS:
            return True
        with suppress(OSError), open(self.executable, "rb") as file:
            return is_shell_script(os.fsdecode(file.read(100)))
        return False

    @property
    def program(self) -> str | None:
        """The executable; for a shell string, the one that it starts with, where that is plain to see."""
        first = _FIRST_WORD.match(self.command) if isinstance(self.command, str) else None
        return (first and _resolve(first[1], self.env.get("PATH", os.defpath), self.cwd)) or self.executable

    def not_started(self, reason: str) -> CommandEnd:
        return CommandEnd("not_started", f"could not start `{self.argv[0]}`: {reason}")

    def ending(self, status: int) -> CommandEnd:
        """What this exit status means, for a command that ended by itself."""
        in_shell = isinstance(self.command, str)
        if in_shell and status in (126, 127):
            return CommandEnd("not_started", f"the shell could not start a command (status {status})")
        if status < 0 or (in_shell and 129 <= status <= 159):
            return CommandEnd("crashed", describe_status(status if status < 0 else 128 - status))
        return CommandEnd("exited", describe_status(status) if status else "")


def _resolve(program: str, path: str, cwd: Path) -> str | None:
    if "/" in program:  # If it is not executable, starting it will say so.
        return file if os.path.isfile(file := os.path.join(cwd, program)) else None
    files = (os.path.join(cwd, folder, program) for folder in path.split(os.pathsep))
    return next(filter(is_executable, files), None)


def prepare(command: str | list[str], values: Mapping[str, str], env: dict[str, str], cwd: Path) -> Launch:
    """Fill a command's placeholders with `values`, and find its executable."""
    path = env.get("PATH", os.defpath)
    if isinstance(command, str):
        script, variables = fill_shell(command, values)
        return Launch(script, env | variables, cwd, _resolve(SHELL[0], f"{path}:{os.defpath}", cwd))
    argv = [fill(word, values) for word in command]
    return Launch(argv, env, cwd, _resolve(argv[0], path, cwd))


@lru_cache(maxsize=64)
def _digest(path: str, version: tuple[int, ...]) -> str:
    """Digest a file once for each `version` of it."""
    return file_digest(path)


def identify(executable: str | None) -> Executable | None:
    """The executable's real path and digest, or None if it cannot be read."""
    if executable is None:
        return None
    try:
        status = os.stat(path := os.path.realpath(executable))
    except OSError:
        return None
    digest = _digest(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    return None if digest == UNKNOWN else Executable.model_construct(path=path, sha256=digest)
