"""Finds the command with which a project runs its own tests, in its Makefile, scripts or workflows."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evidence.commands.init.detection import ProjectFiles, table
from evidence.commands.init.steps import Plan, Toolchain
from evidence.commands.init.workflows import jobs_with_tests
from evidence.model.findings import join_truncated
from evidence.source.scripts import Command

_SCRIPT = r"^(?:(?:scripts?|bin|tools|tests?)/)?(?:run[-_]?)?tests?(?:\.sh)?$|^tests?/run(?:\.sh)?$"
_TASKS = (
    ("pdm", "scripts"),
    ("poe", "tasks"),
    ("taskipy", "tasks"),
    ("hatch", "envs", "default", "scripts"),
)


def plan_tests(project: ProjectFiles, tools: Toolchain, usual: Sequence[Command]) -> Plan:
    """Plan the first of the project's own commands that can run here, or else the `usual` ones.

    A `make test` that starts no known runner is run as well.
    """
    tools = replace(tools, others=project.others)
    plan, chosen, unknown = Plan(tools), list(usual), []
    sources = _own_commands(project, tools)
    for source, command in sources:
        has_runner = any(map(tools.runner, command.leaves))
        if not has_runner and source != "make test":
            continue
        # tox and CI install programs for themselves, so a user who lacks one has done nothing wrong.
        may_lack = source.endswith((".ini", ".yml", ".yaml")) or not has_runner
        careful = replace(tools, is_for_ci=source.startswith(".github"))
        pieces = list(careful.pieces(command))
        fit = [piece for piece in pieces if _can_run(piece, careful, may_lack=may_lack)]
        kept = command if fit == pieces else Command("", parts=tuple(fit))
        if not has_runner and fit == pieces:
            unknown = [command]
        elif not tools.running(kept) or tools.running(kept) != tools.running(command):
            plan.notes.append(f"`{source}` is not followed: a part of it cannot run here, or may be unsafe.")
        else:
            chosen, plan.is_own_command = [kept], True
            plan.notes.append(f"The tests are run as in `{source}`.")
            plan.notes += [
                f"`{p.text}` is left out: it is another project's, cannot run here, or may be unsafe."
                for p in pieces
                if p not in fit
            ]
            break
    for command in [*chosen, *unknown]:
        plan.add(command)
    # What is left of `sources` was not needed, but its other jobs may run tests of their own.
    taken = {call.text for call in plan.calls}
    jobs = (command for source, command in sources if source.startswith(".github"))
    if others := {call.text for job in jobs for call, _ in tools.running(job)} - taken:
        plan.notes.append(
            f"Add steps for what else CI runs, if you need it: {join_truncated(sorted(others))}"
        )
    return plan


def _can_run(piece: Command, tools: Toolchain, *, may_lack: bool) -> bool:
    """Whether a step could run this. Unless programs may be lacking, only a runner must be installed."""
    return all(
        tools.kind(leaf) != "left out"
        and not (may_lack and not piece.parts and re.search(r"\$(?!PWD|\(pwd\))|://", leaf.text))
        and "${{" not in leaf.text
        and (piece.is_divisible or (runner := tools.runner(leaf)) is None or runner.can_be_wrapped)
        and not (piece.parts and re.search(tools.needs_rewriting, leaf.text))
        and (not (may_lack or tools.runner(leaf)) or tools.is_installed(leaf.text))
        for leaf in piece.leaves
    )


def _own_commands(project: ProjectFiles, tools: Toolchain) -> Iterator[tuple[str, Command]]:
    """Yield each test command of the project with its source, those that contributors use first."""
    for target in ("test", "tests", "check"):
        if (command := project.scripts.follow(Command(f"make {target}"))).parts:
            yield command.text, command
    if recipe := re.search(
        r"^@?test(?![\w-])[^:\n]*:(?!=).*((?:\n[ \t]+.*)+)", project.text("justfile"), re.M
    ):
        yield "justfile", project.group(re.sub(r"\{\{.*?\}\}|(?<=\s)@", "", recipe[1]))
    for keys in _TASKS:
        task = table(project.document("pyproject.toml"), "tool", *keys).get("test", "")
        env = {name: str(value) for name, value in table(task, "env").items()}
        task = table(task).get("cmd") or table(task).get("shell") or task
        if isinstance(task, str):
            yield "pyproject.toml", project.group(_with_defaults(task), env=env)
    for path in project.matching(_SCRIPT):
        shell = "./" if os.access(project.root / path, os.X_OK) else "bash "
        yield path, project.scripts.follow(Command(shell + path))
    yield from jobs_with_tests(project, tools)
    yield "tox.ini", _tox_commands(project)


def tox_settings(project: ProjectFiles) -> dict[str, str]:
    """Return what tox.ini sets for every environment. The keys have no underscores."""
    text = _with_defaults(
        "".join(re.findall(r"^\[testenv\]((?:\n(?!\[).*)*)", project.text("tox.ini"), re.M))
    )
    text = re.sub(r"\{tox_?(?:inidir|root)\}", ".", re.sub(r"\{env_?python\}", "python", text))
    text = re.sub(r"\\\n", " ", text)
    # A line that starts with a factor, as in `py38: pytest`, is for some environments only.
    text = re.sub(r"^[ \t]+[\w{},!.-]+: .*\n?", "", text, flags=re.M)
    pairs = re.findall(r"^(\w+) *=(.*(?:\n[ \t#].*)*)", text, re.M)
    return {key.replace("_", ""): value.strip() for key, value in pairs}


def _tox_commands(project: ProjectFiles) -> Command:
    """Return what tox runs in each environment, or an empty command if only tox can tell."""
    values = tox_settings(project)
    commands, folder = values.get("commands", ""), values.get("changedir", ".")
    env = dict(re.findall(r"^\s*(\w+) *= *([^{\n]*)$", values.get("setenv", ""), re.M))
    return project.group("" if "{" in commands + folder else commands, folder, env)


def _with_defaults(text: str) -> str:
    """Replace each place for further arguments, such as `{posargs:tests}`, with its default."""
    return re.sub(r"\{(?:pos)?args:?([^{}]*)\}|\[\]", r"\1", text)
