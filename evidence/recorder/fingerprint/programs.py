"""Finds the programs that a scenario may start. It errs towards too many: that only costs a reuse."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from evidence.model.startup import lazy_regex
from evidence.recorder.fingerprint.runtimes import is_python
from evidence.source.files import file_digest, is_executable, read_small
from evidence.source.script_files import (
    SHELL_SUFFIXES,
    TASK_FILE_NAMES,
    TASK_FILES,
    is_shell_script,
    package_scripts,
)

# How pip and uv begin a script whose Python has a path that is too long for `#!`, or holds a space.
_PYTHON_LAUNCHER = lazy_regex(r"""#!/bin/sh\n'''exec' ["']?(.+?)["']? "\$0" "\$@"\n' '''""")

_WORD = lazy_regex(r"[\w./+@~$-]+")
FOLDER_CHANGE = lazy_regex(r"(?:\bcd|\s-C|--prefix|--dir|--cwd)[ =]+['\"]?([\w./-]+)")
_ACTIVATE = lazy_regex(
    r"(?<![^\s;&(@])(?:source|\.)\s+(\S+/bin)/activate\b|\bPATH ?:?= ?([^\s;]+?):\$+[{(]?PATH\b"
)
_COMMENT = lazy_regex(r"(?m)^\s*#(?!!).*")
_SCRIPT_SUFFIXES = (*SHELL_SUFFIXES, ".py", ".js", ".mjs", ".cjs", ".rb", ".pl", ".jar")
_LONGEST_SCRIPT = 256 * 1024

_JVM_TOOLS = ("mvn", "mvnw", "gradle", "gradlew", "sbt", "ant")
# What a program starts without any command naming it.
_STARTS = {"cargo": ("rustc",), **dict.fromkeys(_JVM_TOOLS, ("java",))}
# Tests start interpreters and compilers too, so the inputs' file names also count.
_TOOLCHAINS = {
    (".py",): ("python", "python3"),
    ("package.json", ".mjs", ".cjs"): ("node",),
    ("Cargo.toml", ".rs"): ("cargo",),
    ("go.mod",): ("go",),
    (".java", ".kt", ".scala"): ("java",),
    (".c",): ("cc",),
    (".cc", ".cpp"): ("c++",),
    (".rb",): ("ruby",),
    (".pl", ".pm"): ("perl",),
    (".php",): ("php",),
    (".csproj",): ("dotnet",),
}
_TAKES_FILES = lazy_regex(
    r"python[0-9.]*|pytest|pip3?|node|npm|cargo|go|make|git|@?echo|printf|rm|cp|mv|mkdir|cd|cat|grep|test"
)
_START_NOTHING = {"true", "false", "echo", "cat", "cmp", "diff", "grep", "sleep", "test"}
# pip and uv word the script of an entry point differently, and both write the environment's path into it.
_ENTRY_POINT = lazy_regex(
    rb"(?s)#!.{0,600}\nfrom (\S+) import (\S+)\s+if __name__.{0,300}sys\.exit\([\w.]+\(\)\)\s*"
)


def toolchains_of(paths: Iterable[str]) -> list[str]:
    """Name the interpreters and compilers that these files are written for."""
    listing = "\n".join(paths) + "\n"
    return [
        name
        for ends, names in _TOOLCHAINS.items()
        if any(f"{end}\n" in listing for end in ends)
        for name in names
    ]


def may_start_others(command: str | list[str]) -> bool:
    """Whether a command may start a program that it does not name."""
    return isinstance(command, str) or command[0] not in _START_NOTHING


class ProgramFinder:
    """Takes each word of a command for a program, and reads on in the scripts that it names.

    Relative paths are looked up in the checkout's `root`, and count only if a snapshot would have them.
    `read` gives a script's bytes as the snapshot would have them. `named` gives the commit's scripts of a
    file name.
    """

    def __init__(
        self,
        root: str,
        env: Mapping[str, str],
        in_snapshot: Callable[[str], bool],
        read: Callable[[str], bytes],
        named: Callable[[str], list[str]],
    ) -> None:
        self._root, self._env, self._in_snapshot, self._read = root, env, in_snapshot, read
        self._named = named
        self._path = env.get("PATH", os.defpath).split(os.pathsep)
        self._files: dict[tuple[str, str], list[str]] = {}
        self._named_in: dict[str, list[str]] = {}

    def find(self, texts: Iterable[str]) -> list[str]:
        """Return the paths of the programs and scripts, nearest to the command first."""
        text = "\n".join(texts)
        folders = [self._root, *(os.path.join(self._root, name) for name in FOLDER_CHANGE.findall(text))]
        words = list(dict.fromkeys(_words(text)))
        seen = set(words)
        found: dict[str, None] = {}
        for word in words:
            more = [*TASK_FILES.get(word, ()), *_STARTS.get(os.path.basename(word), ())]
            paths = [path for folder in folders for path in self._files_named(word, folder)]
            # A script may call another after a `cd` of its own, or as "$(dirname "$0")/other.sh".
            if not paths and (word.startswith("./") or word.endswith(SHELL_SUFFIXES)):
                paths = list(filter(os.path.isfile, self._named(os.path.basename(word))))
            for path in paths:
                found[path] = None
                more += self._words_in(path)
            words += [each for each in dict.fromkeys(more) if each not in seen]
            seen.update(more)
        return list(found)

    def with_scripts(self, texts: Sequence[str]) -> str:
        """Return these commands and those of the project's scripts that they name, less quotes."""
        scripts = [self._commands_in(path) for path in self.find(texts) if self._in_snapshot(path)]
        return re.sub("['\"]", "", _COMMENT.sub("", "\n".join([*texts, *scripts])))

    def search_paths(self, texts: Sequence[str]) -> list[str]:
        """Return PATH, and each value that it takes as these commands put a folder first on it.

        `source /opt/env/bin/activate` does that, in a project's script too, and so in effect does JAVA_HOME.
        """
        text = self.with_scripts(texts)
        named = [found[1] or found[2] for found in _ACTIVATE.finditer(text)]
        named += ["$JAVA_HOME/bin"] if set(re.findall(r"\w+", text)).intersection(_JVM_TOOLS) else []
        paths = [os.pathsep.join(self._path)]
        for folders in filter(os.path.isabs, dict.fromkeys(map(self._expanded, named))):
            paths.append(folders + os.pathsep + paths[-1])
        return paths

    def _expanded(self, word: str) -> str:
        word = re.sub(r"^~(?=/)", "$HOME", word)
        return re.sub(r"\$\{?(\w+)\}?", lambda name: self._env.get(name[1], name[0]), word)

    def _files_named(self, word: str, folder: str) -> list[str]:
        if (word, folder) not in self._files:
            places = {
                name: os.path.normpath(os.path.join(folder, name)) for name in self._look_up(word, folder)
            }
            self._files[word, folder] = [
                path for name, path in places.items() if os.path.isabs(name) or self._in_snapshot(path)
            ]
        return self._files[word, folder]

    def _look_up(self, word: str, folder: str) -> Iterator[str]:
        word = self._expanded(word)
        for entry in () if "/" in word else self._path:
            if is_executable(os.path.join(folder, entry, word)):
                yield os.path.join(entry, word)
                if os.path.isabs(entry):
                    break
        path = os.path.join(folder, word)
        is_source = word.endswith(_SCRIPT_SUFFIXES) or word in TASK_FILE_NAMES
        if is_executable(path) or (is_source and os.path.isfile(path)):
            yield word

    def _words_in(self, path: str) -> list[str]:
        if path not in self._named_in:
            text = self._commands_in(path)
            launcher = _PYTHON_LAUNCHER.match(text)
            self._named_in[path] = [launcher[1]] if launcher else _words(_COMMENT.sub("", text))
        return self._named_in[path]

    def _commands_in(self, path: str) -> str:
        """Return a script's commands or, for one in another language, its `#!` line."""
        if "/shims/" in path or os.path.getsize(path) > _LONGEST_SCRIPT:
            return ""
        text, name = os.fsdecode(self._read(path)), os.path.basename(path)
        if name == "package.json":
            return "\n".join(package_scripts(text).values())
        is_shell = name.endswith(SHELL_SUFFIXES) or is_shell_script(text)
        if name in TASK_FILE_NAMES or (is_shell and not path.startswith(("/usr/bin/", "/bin/"))):
            return text
        return text.partition("\n")[0] if text.startswith("#!") else ""


def _words(text: str) -> list[str]:
    """Return the words of shell text, less those that are plainly no program, as in `rm -r coverage`."""
    found = []
    for command in re.split(r"[;&|(`\n]", re.sub(r"\$\{(\w+)\}", r"$\1", text)):
        first, *rest = _WORD.findall(command) or [""]
        takes_files = _TAKES_FILES.fullmatch(os.path.basename(first))
        found += [first, *(word for word in rest if not takes_files or "/" in word or "." in word)]
    return list(filter(None, found))


def beside_shim(path: str) -> str:
    """Return pyenv's `python3` for its other shims, each of which starts a script of that Python."""
    if "/shims/" in path and not is_python(path) and b"PYENV_ROOT" in read_small(path):
        return os.path.join(os.path.dirname(path), "python3")
    return path


def is_script(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(2) == b"#!"
    except OSError:
        return False


def program_digest(path: str) -> str:
    """Digest a program, without the interpreter's folder that an installer writes into a script."""
    if not is_script(path) or not (script := read_small(path)):
        return file_digest(path)
    if entry_point := _ENTRY_POINT.fullmatch(script):
        return os.fsdecode(b":".join(entry_point.groups()))
    script = os.fsencode(
        _PYTHON_LAUNCHER.sub(lambda found: f"#!{found[1].rpartition('/')[2]}", os.fsdecode(script))
    )
    return hashlib.sha256(re.sub(rb"\A#!\s*(?:\S*/)?", b"", script)).hexdigest()
