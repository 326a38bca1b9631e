"""Tells which of a project's files hold commands: shell scripts, and the files of task runners."""

import json
import re
from collections.abc import Iterable

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
TASK_FILES = {
    "make": MAKEFILES,
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml",),
    "tox": ("tox.ini",),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}
"""The files from which each task runner takes its commands."""
TASK_FILE_NAMES = {name for names in TASK_FILES.values() for name in names}
SHELL_SUFFIXES = (".sh", ".bash", ".mk")
SHELLS = ("sh", "bash", "dash", "zsh", "ksh")


def is_shell_script(text: str) -> bool:
    """Tell by its `#!` line whether a shell runs a file."""
    return re.match(rf"#!.*\b(?:{'|'.join(SHELLS)})\b", text) is not None


def package_scripts(text: str) -> dict[str, str]:
    """Return the scripts of a package.json, less npm's placeholder for `test`. A damaged file has none."""
    try:
        scripts = json.loads(text.removeprefix("\ufeff"))["scripts"].items()
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return {}
    return {name: str(body) for name, body in scripts if body and "no test specified" not in str(body)}


def scripts_by_name(paths: Iterable[str]) -> dict[str, list[str]]:
    """Group the files that may hold commands by their names, for a call whose folder cannot be told."""
    found: dict[str, list[str]] = {}
    for path in paths:
        name = path.rpartition("/")[2]
        if name in TASK_FILE_NAMES or "." not in name or name.endswith(SHELL_SUFFIXES):
            found.setdefault(name, []).append(path)
    return found
