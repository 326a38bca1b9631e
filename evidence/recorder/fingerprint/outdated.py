"""Finds where the packages that a plan's steps would use are not those that the commit asks for."""

import hashlib
import os
import posixpath
import shlex
import shutil
from collections import ChainMap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from evidence.model.environment import Package
from evidence.model.rows import EXIT_CODE
from evidence.model.scenario import Scenario, words
from evidence.model.startup import lazy_regex
from evidence.recorder.fingerprint.part import PartSurvey
from evidence.recorder.fingerprint.programs import FOLDER_CHANGE
from evidence.recorder.fingerprint.runtimes import Runtime
from evidence.recorder.fingerprint.survey import Survey
from evidence.recorder.plan import commands_of
from evidence.rules.installs import Demand, Mismatch, changed_entry_points, excluded, pep440_admits
from evidence.source.dependencies.npm_requirements import outdated_copy
from evidence.source.dependencies.python import editable_source, metadata_in
from evidence.source.dependencies.python_requirements import (
    LOCKS,
    MANIFESTS,
    REQUIREMENT_ENDINGS,
    PythonRequirements,
    installed_entry_points,
)
from evidence.source.dependencies.tree import Tree
from evidence.source.dependencies.venv import serves_a_tool
from evidence.source.files import read_small
from evidence.source.scripts import Scripts

# These run the tests in an environment of their own, whichever Python starts them.
_OWN_ENVIRONMENT = lazy_regex(
    r"(?:(?<![\w./=-])|(?<=bin/))(?:tox|nox|uvx|-m ?venv|virtualenv"
    r"|(?:hatch|uv|pixi|conda|poetry|pdm|pipenv|docker(?:-compose)?)"
    r" (?:[^\n;&|]* )?(?:run|exec|test|activate)(?![^\n;&|]* (?:-d|--detach)\b))(?![\w./-])"
)
_RUNS_TASKS = lazy_regex(r"(?:^|[\s/])(?:g?make|just|task|npm|pnpm|yarn|\S+\.sh)(?:\s|$)")
_INSTALLS = lazy_regex(
    r"\b(?:pip[0-9.]*|uv|npm|pnpm|yarn|bun|poetry|pdm|pipenv|composer)\b[^\n;&|]*"
    r"[ -](?<!run )(?:install|ci|i|sync|add|update)(?![\w:-])"
)


class InstallCheck:
    """Compares what is installed with what the commit asks for. `locked = false` exempts a part."""

    def __init__(self, survey: Survey) -> None:
        repository, commit = survey.known.repository, survey.commit
        self._survey, self._top, self._prefix = survey, repository.top, repository.prefix
        self.compared: set[str] = set()
        """The commit's files that were read for that comparison."""

        def read(path: str) -> bytes | None:
            self.compared.add(path)
            data = repository.read_file(commit, path)
            if data and data.startswith(b"version https://"):  # An LFS pointer, which names its content.
                content = read_small(f"{repository.top}/{path}")
                return content if hashlib.sha256(content).hexdigest().encode() in data else data
            return data

        self._tree = Tree(repository.entries(commit), read, self._prefix)
        self.mismatches = self._find(repository.top)

    @property
    def steps_may_install(self) -> bool:
        """Whether the steps may cure the mismatches, so that only `remaining` can tell."""
        texts = [part.command_text() for part in self._survey.parts.values()]
        return any(_INSTALLS.search(text) or _OWN_ENVIRONMENT.search(text) for text in texts)

    def remaining(self, snapshot: Path, packages: Iterable[Package], *, made_python: bool) -> list[Mismatch]:
        """Return the mismatches that are still there after the steps, which installed these `packages`."""
        if not self.mismatches:
            return []
        by_steps = {each.name for each in packages}
        still = self._find(snapshot, with_python=not made_python)
        return [each for each in self.mismatches if each in still and each.name not in by_steps]

    def _find(self, top: Path, *, with_python: bool = True) -> list[Mismatch]:
        found: list[Mismatch] = []
        for part in (part for part in self._survey.parts.values() if part.scenario.locked):
            for path in self._survey.known.copies(tuple(part.scenario.copied)):
                found += outdated_copy(self._tree, str(top), posixpath.normpath(self._prefix + path))
            found += self._tree.take_damage()
            found += self._of_python(part) if with_python else ()
        return list({each.name: each for each in found}.values())

    def _python(self, part: PartSurvey) -> Runtime | None:
        """Return the Python that runs a part's tests, unless a tool makes or keeps its environment."""
        if python := part.python_of_venv():
            return python
        # A script that is found by its name alone may be another's, so it counts only if nothing else tells.
        if first := _first_runtime(certain := replace(part, by_name=False)):
            commands = self._test_commands(certain)
        else:
            first, commands = _first_runtime(part), part.command_text()
        if not first or not first.site_folders or _OWN_ENVIRONMENT.search(commands):
            return None
        return None if serves_a_tool(Path(first.executable).parent.parent) else first

    def _test_commands(self, part: PartSurvey) -> str:
        """Return the commands that a part's tests reach. A script that cannot be followed counts whole."""
        scripts = Scripts(self._tree.paths, self._tree.plain_text)
        commands = (command for step in part.test_steps for command in commands_of(step))
        lines = (line for each in commands for line in scripts.of_step(each, self._prefix).parts)
        text = "\n".join(leaf.text for line in lines for leaf in line.leaves)
        return part.command_text() if _RUNS_TASKS.search(text) else text

    def _folders(self, part: Scenario) -> list[str]:
        """Return the folders of the Python projects that a part tests, going by its `cd` and its `venv`."""
        folders = []
        named = FOLDER_CHANGE.findall("\n".join(" ".join(words(step.command)) for step in part.all_steps()))
        if part.venv or not named:
            named.append((part.venv or "").rpartition(":")[2])  # as in `backend/.venv` and `poetry:backend`
        for each in named:
            start = self._prefix if each.startswith(("/", "~")) else posixpath.normpath(self._prefix + each)
            files = self._tree.nearest(start, (*MANIFESTS, *LOCKS, "requirements.txt"))
            folders.append(posixpath.dirname(files[0] if files else self._prefix))
        return list(dict.fromkeys(folders))

    def _of_python(self, part: PartSurvey) -> Iterator[Mismatch]:
        asks_anything = self._tree.has_any((*MANIFESTS, *LOCKS, *REQUIREMENT_ENDINGS))
        if not (asks_anything and (python := self._python(part))):
            return
        found = dict(ChainMap(*map(metadata_in, python.site_folders)))
        asked, folders = PythonRequirements(self._tree, python.version), self._folders(part.scenario)
        # The members of a workspace are installed as editable.
        sources = (Path(source) for each in found.values() if (source := editable_source(each.path)))
        members = [str(each.relative_to(self._top)) for each in sources if self._top in each.parents]
        manifests = {folder: asked.manifest(folder) for folder in dict.fromkeys([*folders, *members])}
        locks = list(dict.fromkeys(lock for folder in folders for lock in self._tree.nearest(folder, LOCKS)))
        locked = asked.locked(locks)
        in_lock = {each.name for each in locked}
        demands = [each for folder in folders for each in asked.required(folder) if each.name not in in_lock]
        demands += [each for manifest in manifests.values() for each in manifest.demands]
        damage = self._tree.take_damage()
        if not self._is_the_projects(part.scenario, set(found), demands):
            return
        yield from damage
        own = {each.name for each in manifests.values()}
        installed = {key: each.version for key, each in found.items() if key not in own}
        pip, sync = _pip_for(shlex.quote(python.executable), has_pip="pip" in found), ""
        if locks:
            folder, lock = posixpath.split(locks[0])
            sync = self._tree.command_in(folder, LOCKS[lock])
        for each in excluded(installed, [*locked, *demands], pep440_admits, sync):
            yield each if sync else each._replace(cure=f"{pip} {self._to_install(each.name, demands)}")
        for folder, manifest in manifests.items():
            if manifest.name in found and manifest.entry_points is not None:
                points = installed_entry_points(
                    os.fsdecode(read_small(f"{found[manifest.name].path}/entry_points.txt"))
                )
                cure = sync or f"{pip} -e {self._tree.shown(folder)}"
                yield from changed_entry_points(manifest.name, points, manifest.entry_points, cure)

    def _is_the_projects(self, part: Scenario, installed: set[str], demands: Sequence[Demand]) -> bool:
        """Tell the project's environment from a machine's Python that only runs a script for it."""
        required = {each.name for each in demands if not each.group}
        counts_tests = any(step.reader != EXIT_CODE for step in part.all_steps())
        return bool(part.venv or counts_tests or (required and required <= installed))

    def _to_install(self, package: str, demands: Sequence[Demand]) -> str:
        """Return pip's arguments for the file that asks for a package."""
        demand = next(each for each in demands if each.name == package and any(each.ranges))
        if demand.file.endswith(REQUIREMENT_ENDINGS):
            return f"-r {self._tree.shown(demand.file)}"
        if demand.group:
            return shlex.quote(package + demand.ranges[0])
        return f"-e {self._tree.shown(posixpath.dirname(demand.file))}"


def _first_runtime(part: PartSurvey) -> Runtime | None:
    return next((each for each in part.runtimes_of(part.test_steps) if not each.is_shell), None)


def _pip_for(python: str, *, has_pip: bool) -> str:
    if has_pip:
        return f"{python} -m pip install"
    return f"uv pip install --python {python}" if shutil.which("uv") else f"pip --python {python} install"
