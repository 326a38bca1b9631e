"""Reads a command as far as its text allows: through shell strings, scripts, make and npm.

This only looks for trouble, so it follows every branch, and skips what it cannot make out.
"""

import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from evidence.model.limits import KIB
from evidence.recorder.isolation.hook.paths import below, join, read
from evidence.recorder.isolation.hook.programs import SHELLS, which
from evidence.recorder.isolation.makefiles import recipes

_TOKEN = (
    r"""(?s)#[^\n]*|[;&|()\n]|"""
    r"""(?:\$\([^()]*\)|[<>]&|[^\s;&|()'"\\]|\\.|'[^']*'|"(?:\\.|[^"\\])*+")++"""
)
_KEYWORDS = {"if", "then", "elif", "else", "while", "until", "do", "!", "{", "time", "exec", "command"}
_WRAPPERS = {"env", "timeout", "nice", "nohup", "setsid", "stdbuf", "xvfb-run", "xargs", "cross-env"}
_RUNNERS = {"poetry", "pdm", "pipenv", "hatch"}
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn"}
_MAX_SCRIPT = 64 * KIB  # a longer one is generated, like `configure`
_MAX_TEXTS = 200  # scripts, recipes and substitutions read for one command


class Call(NamedTuple):
    words: list[str]
    program: str | None
    env: dict[str, str]
    cwd: str
    assigned: list[str]  # the values given to variables in front of the words


class Reader:
    def __init__(self, snapshot: str) -> None:
        self._snapshot = snapshot
        self._texts = 0

    def text(self, text: str, env: dict[str, str]) -> Iterator[Call]:
        """The calls of a shell script. `env`, with its PWD, changes as the script would change it."""
        self._texts += 1
        if self._texts > _MAX_TEXTS:
            return
        words: list[str] = []
        text = re.sub(r"\$\(pwd\)|`pwd`", "${PWD}", text.replace("\\\n", " ").replace("\0", ""))
        for token in [*re.findall(_TOKEN, text), "\n"]:
            if token in ";&|()\n":
                yield from self.words(words, env)
                words = []
            elif not token.startswith("#"):
                for inner in re.findall(r"\$\(([^()]*)\)", token):
                    yield from self.text(inner, dict(env))
                words.append(_expand(token, env))

    def words(self, words: list[str], shell: dict[str, str]) -> Iterator[Call]:
        if not words:
            return
        env, cwd = dict(shell), shell["PWD"]
        words, assigned = _unwrap(words, env)
        env["PWD"] = cwd
        program = which(words[0], env.get("PATH", os.defpath), cwd) if words else None
        yield Call(words, program, env, cwd, assigned)
        if not words:
            shell.update(env)
        elif words[0] == "unset":
            for name in set(words[1:]) - {"PWD"}:
                shell.pop(name, None)
        elif words[0] in ("cd", "pushd") and len(words) > 1:
            shell["PWD"] = join(cwd, words[-1])
        elif words[0] in (".", "source") and len(words) > 1:
            yield from self._source(join(cwd, words[1]), shell)
        else:
            yield from self._inside(words, program, dict(env))

    def _source(self, path: str, shell: dict[str, str]) -> Iterator[Call]:
        if path.endswith("/bin/activate"):
            shell["PATH"] = os.path.dirname(path) + os.pathsep + shell.get("PATH", "")
        else:
            yield from self.text(self._read(path), shell)

    def _inside(self, words: list[str], program: str | None, env: dict[str, str]) -> Iterator[Call]:
        name, cwd = os.path.basename(words[0]), env["PWD"]
        operands = [word for word in words[1:] if not word.startswith("-") and word != "pipefail"]
        if name in SHELLS and operands:
            inline = any(re.fullmatch(r"-\w*c\w*", word) for word in words[1:])
            yield from self.text(operands[0] if inline else self._read(join(cwd, operands[0])), env)
        elif name in ("make", "gmake"):
            for line in recipes(words[1:], env, self._read):
                yield from self.text(line, dict(env))
        elif name in _PACKAGE_MANAGERS:
            for script in _package_scripts(self._read(cwd + "/package.json"), operands):
                yield from self.text(script, dict(env))
        elif program:
            script = self._read(program)
            if re.match(r"#!.*\b(?:ba|da|z|k)?sh\b(?!.*\n'''exec')", script):
                yield from self.text(script, env)

    def _read(self, path: str) -> str:
        return read(path, _MAX_SCRIPT) if below(path, self._snapshot) else ""


def _expand(token: str, env: dict[str, str]) -> str:
    def variable(found: re.Match[str]) -> str:
        name, operator, other = found[1] or found[2], found[3], found[4]
        value = env.get(name, "")
        if operator and (operator.endswith("+") == bool(value)):
            return re.sub(r"\$(\w+)", lambda inner: env.get(inner[1], ""), other)
        return value if name in env or operator else found[0]

    def piece(found: re.Match[str]) -> str:
        if found[1] is not None:
            return found[1]
        text = found[2] or found[3] or found[4] or ""
        return re.sub(r"\$(?:(\w+)|\{(\w+)(?:(:?[-+=])([^{}]*))?\})", variable, text)

    token = re.sub(r"(?:^|(?<==))~(?=/)", "${HOME}", token)
    return re.sub(r"""(?s)'([^']*)'|"((?:\\.|[^"\\])*+)"|\\(.)|([^'"\\]+)""", piece, token)


def _unwrap(words: list[str], env: dict[str, str]) -> tuple[list[str], list[str]]:
    """Take the assignments, keywords and wrappers off the front of a call, and apply them to `env`."""
    assigned, wrapper, index = [], "", 0
    while index < len(words):
        word = words[index]
        name, equals, value = word.partition("=")
        if equals and name.isidentifier():
            env[name] = value
            assigned.append(value)
        elif os.path.basename(word) in _WRAPPERS or word in ("export", "declare", "local"):
            wrapper = os.path.basename(word)
        elif word in _RUNNERS and words[index + 1 : index + 2] == ["run"]:
            index += 1
        elif wrapper == "env" and word in ("-i", "-", "--ignore-environment"):
            env.clear()
        elif wrapper == "env" and name.startswith(("-u", "--unset")):
            attached = value if name == "--unset" else word[2:]
            index += not attached
            env.pop(attached or "".join(words[index : index + 1]), None)
        elif word not in _KEYWORDS and not (wrapper and re.match(r"-|\d", word)):
            break
        index += 1
    return words[index:], assigned


def _package_scripts(manifest: str, operands: list[str]) -> list[str]:
    name = next((word for word in operands if word not in ("run", "run-script")), "")
    try:
        scripts = json.loads(manifest)["scripts"]
        return [str(scripts[key]) for key in ("pre" + name, name, "post" + name) if key in scripts]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []
