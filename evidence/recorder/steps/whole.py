"""Tells whether a step's failed tests are all that went wrong in it. Only then may a quarantine excuse it."""

import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import BinaryIO

from evidence.model.startup import dataclass
from evidence.model.tally import Doubt
from evidence.readers.endings import ENDINGS, Ending, doubt_in_log
from evidence.source.scripts import Command, Scripts

# These test nothing, so nothing is lost if a failure cuts them off.
_CHORE = re.compile(
    r"(?:exit|export|unset|source|\.|trap|rm|mkdir|cp|mv|cat|cd|popd|pushd|touch|fi|[})])(?:\s|$)|\w+=\S*$"
)
# These run lists of commands that are not followed here, and stop at the first that fails.
_TASK_RUNNER = re.compile(
    r"(?:^|[\s/])(?:g?make|tox|nox|just|task|poe|invoke|turbo|nx|lerna|concurrently|xargs)(?:\s|$)"
    r"|^(?:pnpm|yarn) .*(?:(?<!\S)-r\b|--recursive|foreach|--filter)"
)
_UNREAD_SCRIPT = re.compile(
    r"(?:^|[\s/])(?:npm|pnpm|yarn|run-[sp]|npm-run-all|hatch|pdm|composer|(?:ba)?sh) "
    r"|(?:^|[\s/])(?:(?:pipenv|pixi|mise|bun) run|grunt|gulp|mage|rake(?! test(?: \w+=\S*)*$))(?:\s|$)"
)
_INSTALLS = re.compile(r"\b(?:pip3?|npm|pnpm|yarn|gem|apt-get|uv) +(?:install|add|i)\b")
_INNER_SHELL = re.compile(r"""(?:\b(?:ba)?sh(?: -\w+)* -\w*c|--call) ((?:'[^']*'|"(?:[^"\\]|\\.)*")+)""")
_OTHER_FOLDER = re.compile(r"(npm|pnpm|yarn|make) (?:--prefix|--dir|--cwd|-C)[ =](\S+)( .*)")
_KEEPS_A_STATUS = re.compile(r"\$\?|\|\|(?! *(?:true|:|exit)(?!\w))")
_RUNNER_SCRIPT = re.compile(r"(?:^|/)(?:mvnw|gradlew|bin/bats)$")
_STARTS_PROGRAMS = re.compile(r"\b(?:subprocess|child_process|execa|Open3)\b|\bsystem\b ?[(\"']")
_PRINTS_TAP = re.compile(r"""(?:^|[\s'"]|\\n)1\.\.[\d$%]""")
_HOLDS_TESTS = re.compile(rf"{_PRINTS_TAP.pattern}|TestCase\b|Minitest|Test::More|node:test|['\"]tape?['\"]")
_COMMENT = re.compile(r"^[ \t]*(?:#|//).*", re.MULTILINE)
_FAILS_FAST_IN_CODE = re.compile(r"\b(?:bail|fail_?[fF]ast) *[:=] *(?:[Tt]rue|1)\b")
_FIRST_SIGNAL_STATUS = 126
_MOST_SETTINGS = 200
_MOST_FOLLOWED = 20


@dataclass(frozen=True)
class FailedStep:
    """A step in which tests failed. `text` reads the commit's `files`, and `folder` is the project's."""

    command: str | list[str]
    env: Mapping[str, str]
    status: int | None
    reader: str
    log: Callable[[], AbstractContextManager[BinaryIO]]
    files: Collection[str]
    text: Callable[[str], str]
    folder: str

    def doubt(self) -> Doubt | None:
        """Return why more than the tests may have gone wrong, or None if it is shown that nothing did.

        A command that exits 0 though tests failed has itself said that its runner reached the end.
        """
        tree = Scripts(self.files, self.text).of_step(self.command, self.folder)
        followed: list[Command] = []
        parts = [list(self._leaves(part, followed)) for part in tree.parts]
        leaves = [leaf for part in parts for leaf in part]
        commands = [leaf for leaf in leaves if not _CHORE.match(leaf.text)]
        candidates = [each for each in ENDINGS if self.reader in each.formats]
        index, runner = self._find_runner(commands, candidates)
        has_exited_0 = self.status == 0

        all_ran = has_exited_0 and "&&" not in tree.text and len(leaves) == len(parts)
        if commands[index + 1 :] and not all_ran:
            return "later_command"
        possible = [runner] if runner and runner.command else candidates or [Ending(())]
        if any(self._fails_fast(each, commands[index:]) for each in possible):
            return "stopped_early"
        if doubt := doubt_in_log(possible, self.log, runner.ended if runner and not has_exited_0 else ""):
            return doubt
        if has_exited_0:
            return None
        if runner is None:
            return "end_not_shown"
        earlier = leaves[: leaves.index(commands[index])] if commands else []
        is_mixed = any(_KEEPS_A_STATUS.search(leaf.text) for leaf in earlier)
        return "other_failure" if is_mixed or (self.status or 0) >= _FIRST_SIGNAL_STATUS else None

    def _leaves(self, command: Command, followed: list[Command]) -> Iterator[Command]:
        """Yield the commands that this one runs in the end. `followed` bounds a recursion."""
        scripts = Scripts(self.files, self.text)
        if self._is_harness(command):
            command = replace(command, parts=())
        elif not command.parts and len(followed) < _MOST_FOLLOWED:
            if inner := _INNER_SHELL.search(command.text):
                command = scripts.read(command, "".join(shlex.split(inner[1])))
            elif call := _OTHER_FOLDER.fullmatch(command.text):
                folder = posixpath.normpath(f"{command.folder}/{call[2]}")
                command = scripts.follow(replace(command, text=call[1] + call[3], folder=folder))
            followed += [command] * bool(command.parts)
        if not command.parts:
            yield command
        for part in command.parts:
            yield from self._leaves(part, followed)

    def _is_harness(self, command: Command) -> bool:
        """Tell whether a command calls a shell script that is itself a runner, as one that prints TAP is."""
        path = posixpath.normpath(f"{command.folder}/{command.name}")
        calls_it = path in self.files and command.name in command.text.split()[:2]
        return calls_it and bool(_RUNNER_SCRIPT.search(path) or _PRINTS_TAP.search(self.text(path)))

    def _program(self, command: Command) -> str:
        """Return the text of the first file of the commit that a command names, as `python run.py` does."""
        paths = (posixpath.normpath(f"{command.folder}/{word}") for word in command.text.split())
        return next((_COMMENT.sub("", self.text(path)) for path in paths if path in self.files), "")

    def _find_runner(self, commands: list[Command], candidates: list[Ending]) -> tuple[int, Ending | None]:
        """Find the first command that starts a known runner. Without one, any may be the runner."""
        for index, command in enumerate(commands):
            if not (_TASK_RUNNER.search(command.text) or _INSTALLS.search(command.text)) and (
                runner := next((each for each in candidates if each.is_in(command.text)), None)
            ):
                return index, runner
        others = (each.text for each in commands if not self._is_harness(each))
        is_hidden = any(_TASK_RUNNER.search(text) or _UNREAD_SCRIPT.search(text) for text in others)
        for program in map(self._program, commands):  # It may start a runner, and then something else.
            is_hidden |= bool(_STARTS_PROGRAMS.search(program) and not _HOLDS_TESTS.search(program))
        return 0, None if is_hidden else next((each for each in candidates if not each.command), None)

    def _fails_fast(self, runner: Ending, commands: list[Command]) -> bool:
        """Tell whether a runner is set to stop at a failure: by its command, a variable or a file."""
        said = [f"{each.text} {' '.join(each.env.values())}" for each in commands]
        said += (value for name, value in self.env.items() if name.endswith(("OPTS", "FLAGS")))
        if not runner.command:  # The project's own program may set it in code, as in `failfast=True`.
            said += (found for each in commands for found in _FAILS_FAST_IN_CODE.findall(self._program(each)))
        folders = tuple("" if each.folder == "." else f"{each.folder}/" for each in commands)
        is_settings = re.compile(runner.settings).search
        files = [file for file in self.files if file.startswith(folders) and is_settings(file)]
        if not any("--no-bail" in text or "--no-fail-fast" in text for text in said):
            for file in sorted(files)[:_MOST_SETTINGS]:
                text = _COMMENT.sub("", self.text(file))
                # The options in a package.json are those of its other scripts.
                said.append(text.replace("-", "_") if file.endswith("package.json") else text)
        return bool(re.search(runner.fail_fast, " " + "\n".join(said)))
