"""Finds the absolute paths that lead from a variable, a command or a script to the checkout's code."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from evidence.model.limits import KIB
from evidence.recorder.isolation.hook.paths import BUILD_FOLDERS, RunPaths, join, read
from evidence.source.files import walk
from evidence.source.script_files import MAKEFILES, TASK_FILES, scripts_by_name

CODE_SUFFIXES = (".py", ".js", ".cjs", ".mjs", ".jar", ".so", ".dylib", ".a", ".wasm", ".sh", ".rb")
_ALWAYS_READ = (*MAKEFILES, "package.json")
_MAX_SCRIPTS = 200
_MAX_SCRIPT_SIZE = 64 * KIB  # a longer one is generated, like `configure`


class Reference(NamedTuple):
    """An absolute path in a text that leads to the project's code in a worktree."""

    match: re.Match[str]  # group 1 is the path
    target: str  # where it leads
    twin: str  # the same place in the snapshot


def references(places: RunPaths, text: str) -> Iterator[Reference]:
    """Each absolute path in `text` that leads to project code in a worktree."""
    if "/" not in text or "\0" in text:
        return
    start = r"""(?:^|(?<=[\s=:,;'"(\[<>@])|(?<=file://)|(?:^|(?<=\s))-[A-Za-z])"""
    tops = "|".join(map(re.escape, places.worktrees))  # these may hold spaces
    for found in re.finditer(rf"""{start}((?:{tops}|/(?!/))[^\s:,;'"()\[\]<>|&*?\\]*)""", text):
        target = os.path.realpath(found[1])
        if twin := places.in_snapshot(target):
            yield Reference(found, target, twin)


def is_built_code(places: RunPaths, path: str) -> bool:
    """Whether an ignored `path` is something to run, and not data, a cache or a place for output."""
    if os.path.isfile(path):
        return os.access(path, os.X_OK) or path.endswith((*CODE_SUFFIXES, ".whl", ".class"))
    return os.path.isdir(path) and not BUILD_FOLDERS.isdisjoint(places.shown(path).split("/"))


def code_at(places: RunPaths, target: str) -> Iterator[str]:
    """The files of project code at or below a path in a worktree."""
    below = walk(target, lambda folder: bool(places.in_snapshot(folder)))
    for path in [target] if os.path.isfile(target) else (entry.path for entry in below):
        name, twin = os.path.basename(path), places.in_snapshot(path)
        read_by_other_runs = name.startswith(".git") or name == "evidence.toml"
        if twin and not read_by_other_runs and (os.path.isfile(twin) or is_built_code(places, path)):
            yield path


class ScriptTexts:
    """Reads the snapshot's scripts and task files, which can hold a path as well as a command can."""

    def __init__(self, snapshot: str, files: Collection[str]) -> None:
        self._snapshot, self._unread = snapshot, scripts_by_name(files)

    def with_command(self, command: str, env: Mapping[str, str]) -> str:
        """Return `command` and the unread scripts that it may lead to, with $HOME and the like filled in."""
        texts = [command, " ".join(_ALWAYS_READ)]
        for text in texts:
            names = (
                name for word in re.findall(r"[\w.-]+", text) for name in (word, *TASK_FILES.get(word, ()))
            )
            paths = [path for name in names for path in self._unread.pop(name, ())]
            paths = sorted(paths, key=len)[: max(0, _MAX_SCRIPTS - len(texts))]
            texts += [read(join(self._snapshot, path), _MAX_SCRIPT_SIZE) for path in paths]
        variable = r"""\$[({]?(\w+)[)}]?"?(?=/)|~(?=/)"""
        text = "\n".join(texts).replace("\0", " ")
        return re.sub(variable, lambda found: env.get(found[1] or "HOME", found[0]), text)
