"""What a program would load, judged from its files without starting it."""

from __future__ import annotations

import os

from .installs import NOT_SOURCE, Install, installs_in
from .paths import RunPaths, join, names_in, read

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
        if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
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


class Programs:
    def __init__(self, places: RunPaths) -> None:
        self.places = places
        self._sites: dict[str, tuple[int, list[Install]]] = {}

    def exposed(self, python: str) -> list[Install]:
        """The copies of this project, other than the snapshot's, that `python` finds without the hook."""
        found = [install for site in self._site_folders(python) for install in self._installs(site)]
        return [install for install in found if not install.from_snapshot and not _is_same(install)]

    def path_file_into_checkout(self, python: str) -> str | None:
        """A .pth file that puts the checkout on the path of `python`, with or without a distribution."""
        for site in self._site_folders(python):
            for name in names_in(site):
                lines = read(join(site, name)).splitlines() if name.endswith(".pth") else []
                entries = [line for line in lines if line.startswith(("/", "../"))]
                if any(self.places.in_snapshot(os.path.realpath(join(site, entry))) for entry in entries):
                    return self.places.shown(join(site, name))
        return None

    def foreign_copy(self, python: str) -> str | None:
        """What `python` would take this project from if the hook did not run."""
        installs = self.exposed(python)
        return f"the installed {installs[0]}" if installs else self.path_file_into_checkout(python)

    def leak(self, program: str) -> str | None:
        """Why `program` is itself this project's code from outside the snapshot."""
        path = os.path.realpath(program)
        what = f"the command {os.path.basename(program)}"
        if self.places.in_snapshot(path):
            return self.places.checkout_leak(what, path)
        prefix, folder = os.path.split(os.path.dirname(path))
        if folder != "bin" or prefix in ("/", "/usr") or is_python(path):
            return None
        for install in self.exposed(prefix + "/bin/python"):
            if os.path.relpath(path, install.site) in install.files and not _is_current(install, path):
                return install.leak(what)
        return None

    def _installs(self, site: str) -> list[Install]:
        changed = os.stat(site).st_mtime_ns
        if site not in self._sites or self._sites[site][0] != changed:
            self._sites[site] = changed, installs_in(self.places, site)
        return self._sites[site][1]

    def _site_folders(self, python: str) -> list[str]:
        from glob import escape, glob

        prefix = os.path.dirname(os.path.dirname(python))
        settings = read(prefix + "/pyvenv.cfg").replace(" ", "").lower()
        patterns = [escape(prefix) + "/lib/py*/site-packages"] if settings else []
        if not settings or "include-system-site-packages=true" in settings:
            base = os.path.dirname(os.path.dirname(os.path.realpath(python)))
            patterns += [
                pattern.format(prefix=escape(base), home=escape(self.places.home))
                for pattern in _SITE_PATTERNS
            ]
        return [os.path.realpath(folder) for pattern in patterns for folder in sorted(glob(pattern))]


def _is_same(install: Install) -> bool:
    """Whether a step installed it, from somewhere unknown, and its modules are the snapshot's."""
    modules = [join(install.site, name) for name in install.files if name.endswith(".py") and name[0] != "."]
    return (
        install.fresh
        and not install.editable
        and bool(modules)
        and all(map(install.matches_snapshot, modules))
    )


def _is_current(install: Install, script: str) -> bool:
    """An entry point only imports the project. Any other script is a copy, apart from its `#!` line."""
    name = os.path.basename(script)
    entry_points = read(install.metadata + "/entry_points.txt").splitlines()
    if name in [line.partition("=")[0].strip() for line in entry_points]:
        return True
    body = read(script).partition("\n")[2]
    folders = ["", *(folder for folder in names_in(install.project) if folder not in NOT_SOURCE)]
    sources = [os.path.join(install.project, folder, name) for folder in folders]
    return any(os.path.isfile(source) and read(source).partition("\n")[2] == body for source in sources)


def unhooked_leak(cause: str, copy: str) -> str:
    if cause.startswith("python -"):
        cure = "drop that option"
    else:
        cure = "keep the old value (PYTHONPATH=src:$PYTHONPATH) or set it under `env`"
    return f"{cause} lets Python load this project from {copy}; {cure}"
