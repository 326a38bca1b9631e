"""Keeps the commit's code from running when a sandboxed scenario's runtimes are asked for their versions.

They are asked before there is a snapshot, and so outside the sandbox.
"""

import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from evidence.model.startup import lazy_regex
from evidence.source.files import read_small

# Through a path or a template, a version file can name a program for its version manager to run.
_PLAIN_LINE = lazy_regex(rb"""[\w \t.,=+@"'\[\]-]*""")
_READ_BY_THE_RECORDER = ("PYTHONPATH", "NODE_PATH")


def is_tracked(path: str, top: str, trees: Iterable[Collection[str]]) -> bool:
    """Whether `path` or its target is in one of these trees, or below a link or submodule of one."""
    places = [Path(each) for each in (path, os.path.realpath(path)) if Path(each).is_relative_to(top)]
    names = {
        str(each) for place in places for each in (place.relative_to(top), *place.relative_to(top).parents)
    }
    return any(name in tree for tree in trees for name in names)


def inherited_only(env: Mapping[str, str]) -> dict[str, str]:
    """Leave out what the configuration set, such as LD_PRELOAD. Search paths stay, to find programs in."""
    kept = ("PATH", *_READ_BY_THE_RECORDER)
    return {name: value for name, value in env.items() if name in kept or os.environ.get(name) == value}


def for_a_runtime(env: Mapping[str, str], holds_commit: Callable[[str], bool]) -> dict[str, str]:
    """Leave the commit's folders out of the search paths, as a shim looks its own helpers up there."""
    folders = filter(os.path.isabs, env.get("PATH", os.defpath).split(os.pathsep))
    path = os.pathsep.join(folder for folder in folders if not holds_commit(folder)) or os.defpath
    return {name: value for name, value in env.items() if name not in _READ_BY_THE_RECORDER} | {"PATH": path}


@contextmanager
def folder_with_versions(files: Iterable[str]) -> Iterator[str]:
    """Give a temporary folder that holds nothing but the plain lines of these version files."""
    with tempfile.TemporaryDirectory(prefix="evidence-probe-") as folder:
        for file in files:
            lines = (line.partition(b"#")[0] for line in read_small(file).splitlines())
            if plain := b"".join(line + b"\n" for line in lines if _PLAIN_LINE.fullmatch(line)):
                Path(folder, os.path.basename(file)).write_bytes(plain)
        yield folder
