"""Finds the Python behind a program, and its copies of the project, without starting either."""

from __future__ import annotations

import os

from .installs import Install, installs_in, path_entries
from .paths import RunPaths, is_executable, join, names_in, read

SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
_SITE_PATTERNS = (
    "{prefix}/lib*/py*/*-packages",
    "{prefix}/local/lib/py*/*-packages",
    "{prefix}/versions/*/lib/py*/site-packages",  # behind a pyenv shim
    "{prefix}/installs/python/*/lib/py*/site-packages",  # behind an asdf or mise shim
    "{home}/.local/lib/py*/site-packages",
    "{home}/Library/Python/*/lib/python/site-packages",
)


def which(word: str, path: str, cwd: str) -> str | None:
    for folder in [""] if "/" in word else path.split(os.pathsep):
        candidate = os.path.join(cwd, folder, word)
        if is_executable(candidate):
            return os.path.normpath(candidate)
    return None


def is_python(word: str) -> bool:
    return os.path.basename(word).rstrip("0123456789.tdw") in ("python", "pypy")


def python_of(program: str, path: str) -> tuple[str, list[str]] | None:
    """The Python that runs `program`, and what its `#!` line puts before the program's arguments."""
    if is_python(program):
        return program, []
    head = read(program, 1024)
    if not head.startswith("#!"):
        return None
    first, _, rest = head[2:].partition("\n")
    if rest.startswith("'''exec' "):  # how installers spell an interpreter whose path is long or has spaces
        return rest[9:].partition(' "$0"')[0].strip("\"'"), [program]
    words = first.split()
    for index, word in enumerate(words):
        python = which(word, path, "/") if is_python(word) else None
        if python:
            return python, [*words[index + 1 :], program]
    if os.path.basename(os.path.dirname(program)) == "shims":
        return os.path.dirname(program) + "/python", [program]
    return None


class Sites:
    """The site-packages folders of Python installations, and what they hold of this project."""

    def __init__(self, places: RunPaths) -> None:
        self.places = places
        self._installs: dict[tuple[str, int], list[Install]] = {}

    def folders_of(self, programs: str) -> list[str]:
        """The site-packages folders of the Pythons in a `bin` folder."""
        from glob import escape, glob

        prefix = os.path.dirname(programs)
        settings = read(prefix + "/pyvenv.cfg").replace(" ", "").lower()
        patterns = [escape(prefix) + "/lib/py*/site-packages"] if settings else []
        if not settings or "include-system-site-packages=true" in settings:
            for python in filter(os.path.exists, (programs + "/python3", programs + "/python")):
                base = os.path.dirname(os.path.dirname(os.path.realpath(python)))
                patterns += [
                    each.format(prefix=escape(base), home=escape(self.places.home)) for each in _SITE_PATTERNS
                ]
        return [os.path.realpath(site) for each in dict.fromkeys(patterns) for site in sorted(glob(each))]

    def installs(self, site: str) -> list[Install]:
        """What leads from `site` to this project, other than what a step installed from the snapshot."""
        key = site, os.stat(site).st_mtime_ns if os.path.isdir(site) else 0
        if key not in self._installs:
            found = [each for each in installs_in(self.places, site) if not each.from_snapshot]
            known = {entry for each in found for entry in each.path_entries}
            for file in (join(site, name) for name in names_in(site) if name.endswith(".pth")):
                entries = filter(self.places.in_snapshot, set(path_entries(file)) - known)
                tops = set(map(self.places.worktree_of, entries))
                found += [Install(self.places, file, "", top, editable=True) for top in tops]
            self._installs[key] = found
        return self._installs[key]
