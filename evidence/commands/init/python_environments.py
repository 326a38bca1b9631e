"""Finds the environment in which a Python project's contributors run its tests."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from evidence.commands.init.detection import ProjectFiles, table
from evidence.model.errors import UsageError
from evidence.model.startup import dataclass
from evidence.recorder.process.short_commands import ask_once
from evidence.recorder.venvs import venv_path

_FOLDERS = (".venv", "venv", "env", ".env")


@dataclass(frozen=True)
class Environment:
    venv: str
    """As evidence.toml names it. Empty for the Python on PATH."""
    folder: Path | None = None

    @property
    def python(self) -> str:
        return "python" if self.venv or shutil.which("python") else "python3"

    @cached_property
    def sites(self) -> list[Path]:
        """The folders that hold its packages."""
        if self.folder:
            return list(self.folder.glob("lib/*/site-packages"))
        listing = self._printed("import sys; print(*sys.path, sep='\\n')")
        return [Path(line) for line in listing.splitlines() if line]

    @cached_property
    def version(self) -> str:
        """Such as 3.12, or nothing if it does not start."""
        return self._printed("import sys; print(*sys.version_info[:2], sep='.')").strip()

    def has(self, package: str) -> bool:
        return any(os.path.exists(site / name) for site in self.sites for name in (package, f"{package}.py"))

    def can_run(self, tool: str) -> bool:
        return self.has(tool) or bool(shutil.which(tool))

    def _printed(self, code: str) -> str:
        python = self.folder / "bin/python" if self.folder else self.python
        return ask_once([str(python), "-c", code], os.environ, Path.cwd()).text


def find_environment(project: ProjectFiles) -> Environment:
    """The first that has pytest, or else the first: in the checkout, with a manager, then on PATH."""
    first = None
    for environment in _candidates(project):
        if environment.has("pytest"):
            return environment
        first = first or environment
    return first or Environment("")


def environment_of(program: str) -> Environment | None:
    """The environment of a program on PATH. None for pipx's and uv's, which isolation passes over."""
    found = shutil.which(program)
    folder = Path(found).resolve().parent.parent if found else None
    if not folder or any((folder / mark).exists() for mark in ("pipx_metadata.json", "uv-receipt.toml")):
        return None
    return Environment("", folder)


def _candidates(project: ProjectFiles) -> Iterator[Environment]:
    marks = [path for name in _FOLDERS for path in project.upwards(f"{name}/pyvenv.cfg")]
    marks += sorted(f"{mark.parent.name}/{mark.name}" for mark in project.root.glob("*/pyvenv.cfg"))
    for mark in sorted(dict.fromkeys(marks), key=lambda path: path.count("/")):
        folder = mark.removesuffix("/pyvenv.cfg")
        yield Environment(folder, project.root / folder)
    for name in managed_names(project):
        with suppress(UsageError):
            yield Environment(name, Path(venv_path(name, project.root) or ""))


def managed_names(project: ProjectFiles) -> list[str]:
    """The `venv` values that the project's files suggest, for tools that are installed."""
    tools = table(project.document("pyproject.toml"), "tool")
    hatch = [*table(tools, "hatch", "envs"), *table(project.document("hatch.toml"), "envs")]
    names = []
    if "poetry" in tools or project.has("poetry.lock") or project.mentions("poetry.core", "pyproject.toml"):
        names.append("poetry:")
    if "pdm" in tools or project.has("pdm.lock"):
        names.append("pdm:")
    if project.has("Pipfile"):
        names.append("pipenv:")
    if hatch or project.mentions("hatchling", "pyproject.toml"):
        testing = [name for name in hatch if re.search("test", name)]
        names += [f"hatch:{name}" for name in dict.fromkeys([*testing, "default", "hatch-test"])]
    return [name for name in names if shutil.which(name.partition(":")[0])]
