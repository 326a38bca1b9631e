"""Finds the files that the steps' programs need, wherever they are installed.

An installation's top folder is never taken whole. That is where credentials lie, as in
~/.cargo/credentials.toml or a virtual environment's pip.conf.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from evidence.source.files import entries_of, is_executable

_PROGRAM_FOLDERS = ("bin", "sbin", "shims")
_USUAL_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "share")
# What else an installation has, by a name that only its kind holds.
_PARTS_BY_MARKER = {
    "pyvenv.cfg": ("pyvenv.cfg",),
    "conda-meta": ("conda-meta", "ssl", "compiler_compat", "*-conda-linux-gnu"),
    "shims": ("shims", "versions", "version", "installs", "plugins", "*env.d"),  # pyenv, rbenv, asdf, mise
    "tools/image": ("tools", "layout.*"),  # Volta
    "pkg/tool": ("pkg", "src", "go.env", "VERSION"),  # Go
    "release": ("release", "conf", "jmods"),  # a JDK
    "bin/m2.conf": ("boot", "conf/logging"),  # Maven
}
_INSTALLATION_VARIABLES = (
    "JAVA_HOME",
    "MAVEN_HOME",
    "GOROOT",
    "PYENV_ROOT",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
)
# Compilers and fetched packages that no PATH leads to: the variable, its default below home, and the parts.
_DATA_FOLDERS = (
    ("RUSTUP_HOME", ".rustup", ("toolchains", "settings.toml")),
    ("CARGO_HOME", ".cargo", ("registry", "git/checkouts", "git/db")),
    ("GOPATH", "go", ("pkg/mod",)),
    ("GOMODCACHE", None, (".",)),
    ("DOTNET_ROOT", None, ("dotnet", "host", "packs", "sdk", "shared")),
    (None, ".m2", ("repository",)),
)


def search_path(env: Mapping[str, str], name: str) -> list[Path]:
    """The absolute folders in a variable such as PATH."""
    return [Path(entry) for entry in env.get(name, "").split(os.pathsep) if os.path.isabs(entry)]


class ToolchainFinder:
    """Searches each folder once. `is_system` says whether a path lies in a folder that is shown anyway."""

    def __init__(self, home: Path, is_system: Callable[[str], bool]) -> None:
        self._home, self._is_system = home, is_system
        self._searched: set[Path] = set()

    def of_environment(self, env: Mapping[str, str]) -> Iterator[Path]:
        """The files and folders that the programs on this environment's PATH need. Some may not exist."""
        for folder in search_path(env, "PATH"):
            yield from self._of_folder(folder)
        yield from search_path(env, "LD_LIBRARY_PATH")
        for name in _INSTALLATION_VARIABLES:
            for top in search_path(env, name):
                yield from self._of_folder(top / "bin")
        for variable, default, parts in _DATA_FOLDERS:
            tops = search_path(env, variable or "") or ([self._home / default] if default else [])
            yield from (top / part for top in tops for part in parts)

    def of_program(self, program: Path) -> Iterator[Path]:
        """An executable, and the installations of its folder, of its link's target and of its interpreter."""
        if program in self._searched or not is_executable(program):
            return
        self._searched.add(program)
        yield program
        for file in (program, Path(os.path.realpath(program))):
            if file.parent.name in (*_PROGRAM_FOLDERS, "libexec"):
                yield from self._of_folder(file.parent)
        with suppress(OSError), open(program, "rb") as script:
            if (line := script.readline(512)).startswith(b"#!") and (words := line[2:].split()):
                interpreter = os.fsdecode(words[0])
                if os.path.isabs(interpreter) and not self._is_system(interpreter):
                    yield from self.of_program(Path(interpreter))

    def _of_folder(self, folder: Path) -> Iterator[Path]:
        if folder in self._searched:
            return
        self._searched.add(folder)
        yield folder
        real = Path(os.path.realpath(folder))
        in_system = self._is_system(str(real))
        if real.name in _PROGRAM_FOLDERS and not in_system:
            yield from self._parts(real.parent)
        for entry in entries_of(str(real)):
            # A system folder may hold links to programs elsewhere, but holds too many files to open each.
            if not in_system or (entry.is_symlink() and self._leads_out_of_system(entry.path)):
                yield from self.of_program(Path(entry.path))

    def _leads_out_of_system(self, link: str) -> bool:
        return not self._is_system(os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link))))

    def _parts(self, top: Path) -> Iterable[Path]:
        if top == self._home or top.parent in (Path("/"), Path("/home")):
            return []  # ~/bin is part of no installation.
        if top.name == ".local":
            return [top / "lib"]  # Its `share` holds keyrings and the data of every other program.
        more = [
            part
            for marker, parts in _PARTS_BY_MARKER.items()
            if os.path.exists(top / marker)
            for part in parts
        ]
        return [*(top / part for part in _USUAL_PARTS), *(path for part in more for path in top.glob(part))]
