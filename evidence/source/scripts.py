"""Reads shell scripts, Makefiles and the scripts of package.json into trees of commands. Nothing is run.

It follows only the calls that are certain, so a tree shows what does run, not all that may.
"""

import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import field, replace
from fnmatch import fnmatchcase

from evidence.model.startup import dataclass, lazy_regex
from evidence.source.script_files import MAKEFILES, is_shell_script, package_scripts

_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
# One command reaches up to a `&&`, `;` or line end that is not in quotes.
_STATEMENT = lazy_regex(rf"(?:{_QUOTED}|(?<!\S)#.*|\\.|&(?!&)(?<!&&)|[^&;\n])+")
_SETTING = lazy_regex(r"""(?:(?:export|env|cross-env) +)?(\w+)=("[^"$`]*"|'[^']*'|[^\s"'$`(]*)(?:\s+|$)""")
_SILENT = lazy_regex(r"#.*|set [-+].*|(?:echo|printf)\b[^>|]*|true|:")
# The commands after these depend on the state of the shell that runs them.
_STATEFUL = lazy_regex(
    r"(?:if|for|while|case|function|cd|pushd|export|source|trap|\.)\s|\w+ *\(\)|[({]|\w+=\S*$|.*<<"
)
_HERE_DOCUMENT = lazy_regex(r"""(<<-? *['"]?(\w+)\b.*)\n(?:.*\n){0,1000}?\t*\2$""", re.M)
_ACTIVATE = lazy_regex(r"(?:source|\.) +\S*bin/activate")
_MAKE_VARIABLE = lazy_regex(r"\$\$|\$[({](\w+)[)}]")
_PACKAGE_SCRIPT = lazy_regex(
    r"(?P<wrapper>.* )??(?P<manager>npm|pnpm|yarn|bun(?= run)|node --run)(?: run(?:-script)?)?"
    r"(?: -s| --silent)? (?P<name>\w[\w:.-]*)(?: -s| --silent)?(?P<dashes> --(?= |$))?(?P<arguments> [^|]*)?"
)
_SEVERAL_SCRIPTS = lazy_regex(r"(?:run-[sp]|npm-run-all)((?: +['\"]?[\w:*.-]+['\"]?)+)")
_MOST_COMMANDS = 2000


@dataclass(frozen=True)
class Command:
    """A shell command. If it calls a script of the project, `parts` holds what that script runs."""

    text: str
    """This is empty for a group of commands that can only be run one by one."""
    folder: str = "."
    env: Mapping[str, str] = field(default_factory=dict)
    parts: tuple["Command", ...] = ()
    name: str = ""
    """The name of the innermost script that holds it."""
    is_divisible: bool = True
    """Whether its parts do the same when each is run alone."""
    forwards: str | None = None
    """What must follow `text` for further arguments to reach its last part, if they can."""

    @property
    def leaves(self) -> list["Command"]:
        """The commands that it runs in the end, in order."""
        return [leaf for part in self.parts for leaf in part.leaves] if self.parts else [self]


def plain_words(text: str) -> list[str] | None:
    """Split a command into words, or return None if it needs a shell."""
    bare = re.sub(r"""'[^']*'|"[^"$`\\]*\"""", "x", text)
    return None if re.search(r"""[|&;<>()$`*?\[~{\n!#\\'"]|^\w+=""", bare) else shlex.split(text)


def script_call(manager: str, name: str) -> str:
    """Return the command that runs a script of package.json."""
    # `pnpm test` takes the runner's options for its own in some versions, and `bun test` is a runner.
    return f"{manager} test" if name == "test" and manager in ("npm", "yarn") else f"{manager} run {name}"


class Scripts:
    """Follows the calls from one script of a project to the next.

    `text` returns the content of one of `files`. `manager` runs the scripts that npm-run-all names.
    """

    def __init__(self, files: Collection[str], text: Callable[[str], str], manager: str = "npm") -> None:
        self._files, self._text, self._manager = files, text, manager
        self._entered: list[tuple[str, str]] = []
        self._read = 0

    def of_step(self, command: str | list[str], folder: str) -> Command:
        """Read the command of a step that starts in `folder`."""
        line = command if isinstance(command, str) else shlex.join(command)
        return self.read(Command(line, posixpath.normpath(folder)), line)

    def read(self, call: Command, body: str, *, as_lines: bool = False) -> Command:
        """Give `call` the commands of `body` as its parts. With `as_lines`, each line has its own shell."""
        body = re.sub(r"\s*\\\n\s*", " ", _HERE_DOCUMENT.sub(r"\1", body))
        parts, is_divisible = [], call.is_divisible
        for block in body.splitlines() if as_lines else [body]:
            folder, exported = call.folder, dict(call.env)
            for text in map(str.strip, _STATEMENT.findall(block)):
                text, env = re.sub(rf"({_QUOTED})|\s+#.*", r"\1", text), {}
                while setting := _SETTING.match(text):
                    env[setting[1]] = "".join(shlex.split(setting[2].replace("\\", "\\\\")))
                    is_exported, text = text.startswith("export"), text[setting.end() :]
                    exported |= env if is_exported else {}
                    is_divisible &= bool(text) or is_exported
                words = plain_words(text) or []
                if words[:1] == ["cd"] and len(words) == 2:
                    folder = posixpath.normpath(posixpath.join(folder, words[1]))
                elif text and not _SILENT.fullmatch(text) and not _ACTIVATE.fullmatch(text):
                    is_divisible &= not _STATEFUL.match(text)
                    parts.append(self.follow(Command(text, folder, exported | env, name=call.name)))
        return replace(call, parts=tuple(parts), is_divisible=is_divisible)

    def follow(self, command: Command) -> Command:
        """Give a command its parts, if it calls a script. A script that calls itself is not followed."""
        key = (command.folder, command.text)
        self._read = self._read + 1 if self._entered else 0
        if key in self._entered or len(self._entered) > 20 or self._read > _MOST_COMMANDS:
            return command
        self._entered.append(key)
        try:
            return self._called(command)
        finally:
            self._entered.pop()

    def package_scripts(self, folder: str) -> dict[str, str]:
        return package_scripts(self._file(folder, "package.json"))

    def _file(self, folder: str, name: str) -> str:
        path = posixpath.normpath(f"{folder}/{name}")
        return self._text(path) if path in self._files else ""

    def _called(self, command: Command) -> Command:
        if several := _SEVERAL_SCRIPTS.fullmatch(command.text):
            known, patterns = self.package_scripts(command.folder), re.findall(r"[^\s'\"]+", several[1])
            names = [name for pattern in patterns for name in known if fnmatchcase(name, pattern)]
            return self.read(command, "\n".join(script_call(self._manager, name) for name in names))
        if call := _PACKAGE_SCRIPT.fullmatch(command.text):
            return self._package_script(command, call)
        if target := re.fullmatch(r"make(?: -s| --silent| --no-print-directory)* ([\w./:-]+)", command.text):
            return self._make(command, target[1])
        if script := re.match(r"((?:ba)?sh +)?([\w./-]+)", command.text):
            body = self._file(command.folder, script[2])
            if body and (script[1] or is_shell_script(body)):
                has_arguments = script.end() < len(command.text)
                body = re.sub(r'\s"?\$(?:[@*]|\{[@*]\})"?', "", body)
                is_alone = not has_arguments and not re.search(r"\$\{?[\d@]|BASH_SOURCE", body)
                return self.read(replace(command, name=script[2], is_divisible=is_alone), body)
        return command

    def _package_script(self, command: Command, call: re.Match[str]) -> Command:
        scripts, name, arguments = self.package_scripts(command.folder), call["name"], call["arguments"] or ""
        manager = "npm" if call["manager"] == "node --run" else call["manager"]
        needs_dashes = manager == "npm" and not call["dashes"]
        # The manager's own options may choose other packages.
        if (
            name not in scripts
            or (needs_dashes and arguments)
            or re.search(" --(?:filter|recursive)", arguments)
        ):
            return command
        whole = replace(command, name=name, forwards=" --" * needs_dashes, is_divisible=not call["wrapper"])
        body = self.read(whole, text := scripts[name] + arguments)
        if body.parts and not text.rstrip().endswith(body.parts[-1].text):
            # Further arguments would go to a closing `echo`, `cd` or comment.
            whole, body = replace(whole, forwards=None), replace(body, forwards=None)
        before, after = (
            [self.follow(replace(command, text=script_call(manager, hook)))] if hook in scripts else []
            for hook in (f"pre{name}", f"post{name}")
        )
        if not (before or after):
            return body
        # npm can run a script without its hooks, but then also skips those of the scripts that it calls.
        is_alone = manager == "npm" and not arguments and not any(part.parts for part in body.parts)
        text = f"{script_call(manager, name)} --ignore-scripts" if is_alone else ""
        can_divide = whole.is_divisible and (is_alone or body.is_divisible)
        return replace(whole, parts=(*before, replace(body, text=text), *after), is_divisible=can_divide)

    def _make(self, command: Command, target: str) -> Command:
        makefile = Makefile(next(filter(None, (self._file(command.folder, name) for name in MAKEFILES)), ""))
        if not (rule := makefile.rule(target)):
            return command
        needed, recipe = rule
        inner = replace(command, name=target, env={**makefile.exported, **command.env})
        before = [
            self.follow(replace(inner, text=f"make {name}", name=name))
            for name in needed
            if makefile.rule(name)
        ]
        # `-o` has make take a prerequisite as done.
        alone = "".join(f" -o {each.name}" for each in before)
        is_understood = not re.search(r"\$(?!\$)|^(?:if|else|endif)", recipe.replace("$$", ""), re.M)
        body = self.read(
            replace(inner, text=f"make{alone} {target}", is_divisible=is_understood),
            recipe.replace("$$", "$"),
            as_lines=True,
        )
        return replace(command, name=target, parts=(*before, *[body] * bool(body.parts)))


class Makefile:
    """The rules and variables of a Makefile, as far as they can be known without running make."""

    def __init__(self, text: str) -> None:
        self.text = re.sub(r"[ \t]*\\\n\s*", " ", text)
        self.variables = {"MAKE": "make", "CURDIR": "$$PWD", "PWD": "$$PWD", "RM": "rm -f"}
        names = re.findall(r"^export +(\w+)", self.text, re.M)
        for name, how, value in re.findall(r"^(?:export +)?(\w+) *([:?+]?)= *([^#\n]*)", self.text, re.M):
            if how != "?" or name not in self.variables:
                earlier = self.variables.get(name, "") if how == "+" else ""
                self.variables[name] = f"{earlier} {value}".strip()
        values = {name: self._expand(self.variables.get(name, "$")) for name in names}
        self.exported = {name: value for name, value in values.items() if "$" not in value}

    def rule(self, target: str) -> tuple[list[str], str] | None:
        """Return the prerequisites and the recipe of a target, with their variables filled in."""
        rules = re.findall(
            rf"^(?:[\w./-]+ +)*{re.escape(target)}(?: +[\w./-]+)* *::?(?!:?=)([^#;=\n]*)(?:;(.*)|#.*)?$"
            r"((?:\n(?:\t.*|#.*|(?:ifn?(?:eq|def)|else|endif).*|$))*)",
            self.text,
            re.M,
        )
        needed = self._expand(" ".join(rule[0] for rule in rules)).split()
        return (needed, "\n".join(self._lines(rules))) if rules else None

    def _lines(self, rules: list[tuple[str, str, str]]) -> Iterator[str]:
        for line in "\n".join(rule[1] + rule[2] for rule in rules).splitlines():
            marks, text = re.findall(r"^([\s@+-]*)(.*)", self._expand(line))[0]
            if not text.startswith("#"):
                yield f"{text} || true" if "-" in marks else text

    def _expand(self, text: str) -> str:
        """Fill in variables. One that an included file or make itself may set is left as it is."""
        has_includes = re.search(r"^-?include ", self.text, re.M)

        def value(found: re.Match[str]) -> str:
            is_unknown = not found[1] or has_includes or found[1] in ("CC", "CXX", "HOME", "PATH")
            return self.variables.get(found[1], found[0] if is_unknown else "")

        for _ in range(5):
            text = _MAKE_VARIABLE.sub(value, text)[:10_000]
        return text.replace("$(shell ", "$$(")
