"""Absolute paths into the checkout, in the text of a command or a variable."""

import os
import re
from collections.abc import Iterator

from evidence.recorder.isolation.hook.paths import BUILD_FOLDERS, RunPaths, below

_CODE_SUFFIXES = (".py", ".js", ".cjs", ".mjs", ".jar", ".so", ".dylib", ".a", ".whl", ".wasm", ".sh", ".rb")


def mentions(places: RunPaths, text: str) -> Iterator[tuple[re.Match[str], str, str]]:
    """Each path in `text` that is project code: its match (group 1), where it leads, and its twin."""
    if "/" not in text or "\0" in text:
        return
    start = r"""(?:^|(?<=[\s=:,;'"(\[<>@])|(?<=file://)|(?:^|(?<=\s))-[A-Za-z])"""
    path = rf"""((?:{re.escape(places.checkout)}|/(?!/))[^\s:,;'"()\[\]<>|&*?]*)"""
    for found in re.finditer(start + path, text):
        target = os.path.realpath(found[1])
        twin = places.in_snapshot(target)
        if twin:
            yield found, target, twin


def is_built_code(places: RunPaths, path: str) -> bool:
    """Whether an ignored `path` is something to run, and not data, a cache or a place for output."""
    if os.path.isfile(path):
        return os.access(path, os.X_OK) or path.endswith(_CODE_SUFFIXES)
    return os.path.isdir(path) and not BUILD_FOLDERS.isdisjoint(
        (below(path, places.checkout) or "").split("/")
    )
