"""Turns a project's test command into steps.

A command is run whole where it can be. It is taken apart, one level at a time, only to give a linter its
own capability or to hand a runner the options that make it report.
"""

import json
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import Any

from evidence.commands.init.detection import Proposal, in_steps
from evidence.commands.init.runners import Runner, runner_in, uncounted
from evidence.model.startup import dataclass
from evidence.source.scripts import Command, plain_words

LEFT_OUT = r"\b(?:docker|podman|vagrant|sudo)\b|^(?:npm|npx|pnpm|yarn|bun) "
_PROGRAM = r"^(?:(?:npx|exec|run|-m|python[\d.]*|uvx?|poetry|pdm|pnpm|yarn|bunx?|bundle|php) +)*(?:\S*/)?"
_LINTER = re.compile(
    _PROGRAM + r"(?:[\w-]*lint[\w-]*|flake8|ruff|black|isort|mypy|\w*pyright|ty|py(?:code|doc)style|pyflakes"
    r"|bandit|codespell|pre-commit run|xo|(?:semi|ts-)?standard|prettier|biome|oxfmt|jshint|tsd|knip|attw"
    r"|(?:vue-)?tsc .*--noEmit|svelte-check|go (?:vet|fmt)|gofmt|staticcheck|cargo (?:clippy|fmt)|rubocop"
    r"|shellcheck|shfmt|phpcs|phpstan|psalm|php-cs-fixer|pint|tstyche|vermin"
    r"|(?:p?npm|yarn|bun|turbo) .* lint$)(?:\s|$)"
)
_LINT_SCRIPT = re.compile(r"lint|(?<![a-z])(?:format|fmt|style|type-?check|types)(?![a-z])")
_ONLINE = re.compile(r"(?<![\w./-])(?:(?:pip-)?aud(?:it)?|codecov|coveralls)(?![\w./:-])")
_STARTS_NO_RUNNER = re.compile(
    r"(?:if +)?(?:rm|mkdir|cp|mv|cat|find|test|\[+|command|which|export|tar"
    r"|ssh|scp|git|gh|curl|wget|kubectl) "
    r"|(?:[\w.-]+ +){1,3}(?:install|require) "
)
# These touch only the snapshot. Any other command of a CI job may publish, deploy or wipe a database.
_HARMLESS = re.compile(
    _PROGRAM + r"(?:mkdir|coverage|cargo (?:build|check|doc)|go (?:build|generate)"
    r"|(?:manage\.py|django-admin) (?:check|collectstatic|compilemessages))(?:\s|$)"
)
_THEN_ANOTHER = re.compile(r"\|\|(?! *(?:true|:|exit)(?!\w))|(?<!\|)\|(?!\|)(?=.*\|)")
_PIPE = re.compile(r"([^|]*?)\s*(?:2>&1\s*)?\|(?!\|)[^|]*")
_ENCLOSED = re.compile(r"""\\.|"(?:[^"\\]|\\.)*"|'[^']*'|`[^`]*`|\$\((?:[^()]|\([^()]*\))*\)""")
# These variables carry a runner's options through make, tox and shell scripts.
_OPTION_VARIABLES = {"pytest": "PYTEST_ADDOPTS", "go": "GOFLAGS", "rspec": "SPEC_OPTS"}


def is_on_path(text: str) -> bool:
    """Whether a command's program is installed. A path, or a word of the shell's own, is taken to be."""
    program = text.split()[0]
    is_name = re.fullmatch(
        r"(?!(?:if|then|else|elif|fi|for|while|do|done|cd|export|exit|exec)$)[\w.+-]+", program
    )
    return not is_name or bool(shutil.which(program))


@dataclass(frozen=True)
class Toolchain:
    """How the commands of one kind of project are run in a snapshot."""

    runners: tuple[Runner, ...]
    start: Callable[[str], str] = str
    """Rewrites a command so that it runs in the project's environment."""
    needs_rewriting: str = "(?!)"
    """A pattern for commands that do not work inside their script, but do after `start`."""
    left_out: str = LEFT_OUT
    """A pattern for commands that prepare the machine, or that another scenario runs."""
    is_installed: Callable[[str], bool] = is_on_path
    """Whether the program and the plugins that a command uses are there."""
    others: tuple[str, ...] = ()
    """The folders of other projects, which have their own scenarios."""
    is_for_ci: bool = False
    """Whether the commands were written for a machine of CI, and so may not be safe on the user's."""

    def runner(self, leaf: Command) -> Runner | None:
        """Return the runner that a command starts."""
        return None if _STARTS_NO_RUNNER.match(leaf.text) else runner_in(leaf.text, self.runners)

    def running(self, command: Command) -> list[tuple[Command, Runner]]:
        """Return each call of a runner that a command leads to."""
        tests = (leaf for leaf in command.leaves if self.kind(leaf) == "test")
        return [(leaf, runner) for leaf in tests if (runner := self.runner(leaf))]

    def kind(self, leaf: Command) -> str:
        """Class a command as `test`, `lint`, `online` or `left out`."""
        if re.search(self.left_out, leaf.text) or f"{leaf.folder}/".startswith(self.others):
            return "left out"
        if self.is_for_ci and _THEN_ANOTHER.search(leaf.text):
            return "left out"
        if self.runner(leaf):
            return "test"
        if _ONLINE.search(leaf.text):
            return "online"
        if _LINTER.match(leaf.text) or (_LINT_SCRIPT.search(leaf.name) and not self.is_for_ci):
            return "lint"
        return "left out" if self.is_for_ci and not _HARMLESS.match(leaf.text) else "test"

    def pieces(self, command: Command) -> Iterator[Command]:
        """Yield the largest parts of a command that can each be one step."""
        is_one_step = command.text and self._works_whole(command) and self._reports_whole(command)
        if is_one_step or not command.parts or not command.is_divisible:
            yield command
        else:
            for part in command.parts:
                yield from self.pieces(part)

    def _works_whole(self, command: Command) -> bool:
        """Whether a script runs in a snapshot as it is, and does only one kind of thing."""
        is_foreign = any(re.search(self.needs_rewriting, leaf.text) for leaf in command.leaves)
        return len(set(map(self.kind, command.leaves))) == 1 and not is_foreign

    def _reports_whole(self, command: Command) -> bool:
        running = self.running(command)
        if len(running) != 1:
            return not running
        [(leaf, runner)] = running
        return "|" not in _bare(leaf) and (
            not runner.options or _forwards_to(command, leaf) or _takes_variable(command, runner)
        )


@dataclass
class Plan:
    """The steps that commands became, by their kind, and what the user should know about them."""

    tools: Toolchain
    steps: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    calls: list[Command] = field(default_factory=list)
    """The commands that start a runner."""
    runner: Runner | None = None
    """The first runner that a step starts."""
    is_own_command: bool = False

    def add(
        self, command: Command, label: str = "", *, likely: Runner | None = None, prepares: bool = False
    ) -> None:
        """Add the steps for a command.

        `likely` is the runner to assume if the command names none. With `prepares`, the tests come later.
        """
        pieces = list(self.tools.pieces(command))
        kinds = [self._kind(piece) for piece in pieces]
        last_run = max((n for n, piece in enumerate(pieces) if self.tools.running(piece)), default=-1)
        for number, (piece, kind) in enumerate(zip(pieces, kinds, strict=True)):
            if kind == "left out":
                continue
            is_setup = kind == "test" and (prepares or number < last_run) and not self.tools.running(piece)
            name = self._free_name(("script" if is_setup else kind) + label)
            if self.tools.running(piece):
                step = self._counted(piece, name)
            elif kind == "test" and likely and kinds.count("test") == 1:
                self.notes.append(f"`{piece.text}` is taken to run {likely.name}, whose output is counted.")
                step = likely.wrapped_step([]) | self._step(piece, env=likely.env)
            else:
                step = self._step(piece) | ({"setup": True} if is_setup else {})
                self.notes += [uncounted(piece.text)] * (kind == "test" and last_run < 0 and not is_setup)
            if kind != "test":
                step["result"] = {"format": "exit-code"}
            self.steps.setdefault(kind, []).append({"name": name} | step)
        if (
            command.text
            and command.parts
            and any(not p.parts and self._kind(p) != "left out" for p in pieces)
        ):
            self.notes.append(
                f"Steps hold copies of commands of `{command.text}`: keep them in line with it."
            )

    def proposal(self, kind: str, before: Sequence[dict[str, Any]], keys: dict[str, Any]) -> Proposal:
        """Make a scenario of each kind of step. Each starts with the steps `before`, and has these keys."""
        if "test" not in self.steps:
            self.notes.append("The test command runs no tests, so only its exit status is used.")
            first = self.steps.pop(next(iter(self.steps)))
            self.steps["test"] = [{key: step[key] for key in step if key != "result"} for step in first]
        scenarios = {each: in_steps([*before, *steps]) for each, steps in self.steps.items()}
        for scenario in scenarios.values():
            scenario |= keys | {"env": keys.get("env", {}) | scenario.get("env", {})}
        if "online" in scenarios:
            self.notes.append("Commands that call a service are in `online`, which runs only when named.")
        return Proposal(kind, scenarios.pop("test"), self.notes, scenarios, self.is_own_command)

    def _kind(self, piece: Command) -> str:
        kinds = set(map(self.tools.kind, piece.leaves))
        return kinds.pop() if len(kinds) == 1 else "test"

    def _free_name(self, name: str) -> str:
        taken = {step["name"] for steps in self.steps.values() for step in steps}
        names = (f"{name}-{number}" if number > 1 else name for number in range(1, len(taken) + 2))
        return next(each for each in names if each not in taken)

    def _counted(self, piece: Command, name: str) -> dict[str, Any]:
        """Make the step for a command that starts a runner, with a report of its own."""
        [(leaf, runner), *others] = self.tools.running(piece)
        self.runner = self.runner or runner
        self.calls += [call for call, _ in self.tools.running(piece)]
        if name != "test":
            own = json.dumps([runner.result, runner.options, runner.env]).replace(
                "{out}/", f"{{out}}/{name}-"
            )
            runner = runner._replace(**dict(zip(("result", "options", "env"), json.loads(own), strict=True)))
        given = leaf.text.split() if all(option[0] == "-" for option in runner.options) else []
        options = [option for option in runner.options if option not in given]
        env, result = dict(runner.env), {"result": dict(runner.result)}
        if not piece.parts and (piped := _PIPE.fullmatch(_bare(piece))) and runner.is_in(piped[1]):
            # The reader takes the formatter's place.
            piece = leaf = replace(piece, text=piece.text[: piped.end(1)])
        if runner.name == "node" and not others:
            both = f"{piece.env.get('NODE_OPTIONS', '')} {_node_reporters(leaf.text, runner)}"
            return result | self._step(piece, env={"NODE_OPTIONS": both.lstrip()})
        if not others and "|" not in _bare(leaf) and (piece is leaf or _forwards_to(piece, leaf)):
            text, dashes, rest = (
                piece.text.partition(" -- ") if runner.name == "cargo" else (piece.text, "", "")
            )
            more = f"{piece.forwards or ''} {shlex.join(options)}" if options else ""
            return result | self._step(replace(piece, text=text + more + dashes + rest), env=env)
        if not others and _takes_variable(piece, runner):
            words = (f'"{option}"' if "{out}" in option else option for option in options)
            return result | self._step(piece, env=env | {_OPTION_VARIABLES[runner.name]: " ".join(words)})
        if not runner.can_be_wrapped:
            self.notes.append(uncounted(piece.text))
            return self._step(piece)
        verbose = {"PYTEST_ADDOPTS": "-vv"} if runner.name == "pytest" else {}
        return runner.wrapped_step([]) | self._step(piece, env=env | verbose)

    def _step(self, piece: Command, env: Mapping[str, str] | None = None) -> dict[str, Any]:
        text = self.tools.start(piece.text)
        return {
            "command": in_folder(plain_words(text) or text, piece.folder),
            "env": {**piece.env, **(env or {})},
        }


def in_folder(command: str | list[str], folder: str) -> str | list[str]:
    """Make a command run in a folder below the project root."""
    if folder in ("", "."):
        return command
    text = command if isinstance(command, str) else shlex.join(command)
    return f"cd {shlex.quote(('./' if folder[0] == '-' else '') + folder.rstrip('/'))} && {text}"


def quoted_script(text: str) -> str:
    """Quote a command for an inner shell, which must not parse the value of `{out}` again."""
    return shlex.quote(text.replace("{out}", "'\"$EVIDENCE_OUT\"'"))


def _bare(command: Command) -> str:
    """Blank out a command's quotes and substitutions, in which a `|` is no pipe of the command itself."""
    return _ENCLOSED.sub(lambda enclosed: "x" * len(enclosed[0]), command.text)


def _forwards_to(command: Command, leaf: Command) -> bool:
    """Whether arguments that are added to a script's call reach this command."""
    # A script with hooks holds its own commands as a part of the same name.
    body = next((part for part in command.parts if part.parts and part.name == command.name), command)
    return command.forwards is not None and body.parts[-1] is leaf


def _takes_variable(command: Command, runner: Runner) -> bool:
    """Whether a variable can carry the options: the command overrides none, and nothing else reads it."""
    variable = _OPTION_VARIABLES.get(runner.name)
    return bool(variable) and not any(
        variable in leaf.env or re.search(rf"--junit|{variable}|\bgo (?!test)", leaf.text)
        for leaf in command.leaves
    )


def _node_reporters(text: str, runner: Runner) -> str:
    """Return NODE_OPTIONS for `node --test`, which takes options after a list of files for files.

    Each reporter needs a destination, the command's own too.
    """
    tap = f'--test-reporter=tap --test-reporter-destination="{runner.result["path"]}"'
    if "--test-reporter-destination" in text:
        return tap
    spec = "" if "--test-reporter" in text else " --test-reporter=spec"
    return f"{tap}{spec} --test-reporter-destination=stdout"
