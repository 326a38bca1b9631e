"""The shell lines that a call of make would run, as far as plain rules and variables tell."""

import re
from collections.abc import Callable

from evidence.recorder.isolation.hook.paths import join

_ASSIGNMENT = r"(?:(export|override)\s+)?([\w.-]+)\s*([:?+!]*)=\s*(.*)"
_MAX_VALUE = 1 << 16  # variables that double each other stop growing here


def recipes(arguments: list[str], env: dict[str, str], read: Callable[[str], str]) -> list[str]:
    """The recipe lines of the goals and their prerequisites. `env` becomes what make gives them."""
    files, goals, overrides = _options(arguments, env)
    makefile = _Makefile(env, overrides, read)
    makefile.parse(next(filter(None, (read(join(env["PWD"], name)) for name in files)), ""))
    lines = []
    waiting = goals or [name for name in makefile.rules if not name.startswith(".")][:1]
    while waiting:
        prerequisites, recipe = makefile.rules.pop(waiting.pop(), ([], []))
        waiting += prerequisites
        lines += [makefile.expand(line).lstrip("@-+ \t").replace("$$", "$") for line in recipe]
    # A variable that came from the environment goes back into it, exported or not.
    env.update({name: makefile.expand(value) for name, value in makefile.values.items() if name in env})
    return lines


def _options(arguments: list[str], env: dict[str, str]) -> tuple[list[str], list[str], dict[str, str]]:
    files, goals, overrides = ["GNUmakefile", "makefile", "Makefile"], [], {}
    words = iter(arguments)
    for word in words:
        if word.startswith("-C"):
            env["PWD"] = join(env["PWD"], word[2:] or next(words, ""))
        elif word.startswith("-f"):
            files = [word[2:] or next(words, "")]
        elif "=" in word:
            name, _, value = word.partition("=")
            overrides[name] = value
        elif not word.startswith("-") and not word.isdigit():
            goals.append(word)
    return files, goals, overrides


class _Makefile:
    def __init__(self, env: dict[str, str], overrides: dict[str, str], read: Callable[[str], str]) -> None:
        self.values = {**env, "CURDIR": env["PWD"], "MAKE": "make", **overrides}
        self.rules: dict[str, tuple[list[str], list[str]]] = {}
        self._overrides = overrides
        self._read = read
        self._included: set[str] = set()

    def parse(self, text: str) -> None:
        targets: list[str] = []
        for line in text.replace("\\\n", " ").splitlines():
            if line.startswith("\t"):
                for target in targets:
                    self.rules[target][1].append(line)
                continue
            line = line.partition("#")[0].strip()
            if assignment := re.fullmatch(_ASSIGNMENT, line):
                self._assign(*assignment.group(2, 3, 4))
            elif line.startswith(("include ", "-include ")):
                for name in sorted(set(self.expand(line).split()[1:]) - self._included):
                    self._included.add(name)
                    self.parse(self._read(join(self.values["CURDIR"], name)))
            elif ":" in line:
                targets = self._rule(line)

    def expand(self, text: str) -> str:
        for _ in range(4):  # values name other variables, seldom deeper than this
            text = re.sub(r"(?<!\$)\$[({]([\w.-]+)[)}]", lambda name: self.values.get(name[1], ""), text)
            text = text[:_MAX_VALUE]
        return re.sub(r"\$\(shell pwd\)", "${PWD}", text)

    def _assign(self, name: str, operator: str, value: str) -> None:
        if name in self._overrides or (operator == "?" and name in self.values):
            return
        if operator == "+":
            value = f"{self.values.get(name, '')} {value}"
        self.values[name] = self.expand(value) if ":" in operator else value

    def _rule(self, line: str) -> list[str]:
        names, _, rest = self.expand(line).partition(":")
        needs, _, inline = rest.lstrip(":").strip().partition(";")
        if assignment := re.fullmatch(_ASSIGNMENT, needs):  # for this target alone, which may be the goal
            self._assign(*assignment.group(2, 3, 4))
            return []
        for target in names.split():
            prerequisites, recipe = self.rules.setdefault(target, ([], []))
            prerequisites += needs.split()
            recipe.append(inline)
        return names.split()
