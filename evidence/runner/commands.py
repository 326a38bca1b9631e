"""From a configured command to what is started, and what its exit status means."""

import hashlib
import os
import re
import signal
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from evidence.model.placeholders import PLACEHOLDER, fill
from evidence.model.records import Executable
from evidence.model.rows import Ending

SHELL = ["bash", "-eo", "pipefail", "-c"]

_PLAIN_WORD = re.compile(r"[\w@%+:,./-]+", re.ASCII)
_SHELL_SYNTAX = re.compile(rf"{PLACEHOLDER.pattern}|\$\(|.", re.DOTALL)
_REFERENCE = {"'": "'\"${%s}\"'", '"': "${%s}"}


@dataclass(frozen=True)
class Launch:
    command: str | list[str]
    """With its placeholders filled."""
    env: dict[str, str]
    cwd: Path
    executable: str | None

    @property
    def argv(self) -> list[str]:
        return [*SHELL, self.command] if isinstance(self.command, str) else self.command

    def ending(self, status: int | None, start_error: str) -> tuple[Ending, str]:
        """How a command that ended by itself ended, and that in words."""
        in_shell = isinstance(self.command, str)
        if status is None:
            return "not_started", f"could not start `{self.argv[0]}`: {start_error}"
        if in_shell and status in (126, 127):
            return "not_started", f"the shell could not start a command (status {status})"
        if status < 0 or (in_shell and 129 <= status <= 159):
            number = -status if status < 0 else status - 128
            name = next((known.name for known in signal.Signals if known == number), f"signal {number}")
            return "crashed", f"died of {name}"
        return "exited", f"exit status {status}" if status else ""


def _fill_shell(template: str, values: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The script, and variables for it.

    A value with any special character goes by variable, so the shell never parses it, even where
    this scanner misjudges the quoting around its placeholder.
    """
    script: list[str] = []
    variables: dict[str, str] = {}
    opened = [""]
    escaped = False
    for token in _SHELL_SYNTAX.finditer(template):
        text = token[0]
        if token[1] in values:
            text = values[token[1]]
            if not _PLAIN_WORD.fullmatch(text):
                variables[name := f"EVIDENCE_ARG_{len(variables) + 1}"] = text
                text = _REFERENCE.get(opened[-1], '"${%s}"') % name
        elif not escaped:
            _follow_quoting(opened, token)
        escaped = not escaped and text == "\\" and opened[-1] not in ("'", "#")
        script.append(text)
    return "".join(script), variables


def _follow_quoting(opened: list[str], token: re.Match[str]) -> None:
    text, inside = token[0], opened[-1]
    if text == {"'": "'", '"': '"', "(": ")", "#": "\n"}.get(inside):
        opened.pop()
    elif inside in ("'", "#"):
        return
    elif text == "$(" or (inside != '"' and text in ("'", '"', "(")):
        opened.append(text[-1])
    elif inside != '"' and text == "#" and not token.string[token.start() - 1 : token.start()].strip():
        opened.append("#")


def _resolve(program: str, path: str, cwd: Path) -> str | None:
    for folder in [""] if "/" in program else path.split(os.pathsep):
        candidate = os.path.join(cwd, folder, program)
        if os.path.isfile(candidate) and ("/" in program or os.access(candidate, os.X_OK)):
            return candidate
    return None


def prepare(command: str | list[str], values: Mapping[str, str], env: dict[str, str], cwd: Path) -> Launch:
    path = env.get("PATH", os.defpath)
    if isinstance(command, str):
        script, variables = _fill_shell(command, values)
        return Launch(script, env | variables, cwd, _resolve(SHELL[0], f"{path}:{os.defpath}", cwd))
    argv = [fill(word, values) for word in command]
    return Launch(argv, env, cwd, _resolve(argv[0], path, cwd))


@lru_cache(maxsize=64)
def _digest(path: str, version: tuple[int, ...]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def identify(executable: str | None) -> Executable | None:
    """The file behind any links, and its digest."""
    if executable is None:
        return None
    path = os.path.realpath(executable)
    try:
        status = os.stat(path)
        digest = _digest(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError:
        return None
    return Executable.model_construct(path=path, sha256=digest)
