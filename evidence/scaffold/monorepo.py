"""Finds each project at or below a folder, and makes its scenario work from there."""

import copy
import glob
import posixpath
import re
import shlex
from dataclasses import dataclass
from typing import Any

from evidence.git.repository import Repository
from evidence.model.layout import CONFIG_FILE
from evidence.recorder.venvs import MANAGERS
from evidence.scaffold import node
from evidence.scaffold.detection import ProjectFiles, Proposal, table
from evidence.scaffold.ecosystems import ECOSYSTEMS, NODE, PYTHON, Ecosystem, proposals
from evidence.scaffold.inputs import Part, unused_folders
from evidence.scaffold.native import MAKEFILES
from evidence.scaffold.template import Entry

_MARKERS = {marker for ecosystem in ECOSYSTEMS for marker in ecosystem.markers} | {
    "requirements.txt",
    *MAKEFILES,
}
_INSIDE_TESTS = re.compile(r"(?:^|/)(?:_*tests?_*|testing|spec|t|e2e|integration[^/]*)(?:/|$)")


@dataclass(frozen=True)
class _Project:
    folder: str
    """From the root, with a closing slash; empty for the root."""
    ecosystem: Ecosystem
    files: ProjectFiles
    proposal: Proposal


def find_projects(root: ProjectFiles, notes: list[str]) -> list[Entry]:
    """One entry for each project with tests. It adds to `notes` what it leaves out."""
    folders = _project_folders(root)
    apart = tuple(path.removesuffix(CONFIG_FILE) for path in root.files if path.endswith(f"/{CONFIG_FILE}"))
    projects: list[_Project] = []
    without_tests = None
    for folder in ["", *(each for each in folders if not each.startswith(apart))]:
        files = _files_of(root, folder, folders)
        is_first = True
        for found in proposals(files):
            project = _Project(folder, found.ecosystem, files, found.proposal)
            if any(_covers(outer, project) for outer in projects):
                continue
            # A second language's markers often serve only the first one's build.
            if found.has_tests and (is_first or _stands_alone(project)):
                projects.append(project)
            elif is_first and not folder:
                without_tests = project
            elif not folder:
                notes.append(f"Add a scenario for the {found.proposal.kind} tests here, if any.")
            is_first = False
    projects = projects or ([without_tests] if without_tests else [])
    parts = [Part(each.folder, each.ecosystem, _package_name(each)) for each in projects]
    unused = unused_folders(root, parts) if len(projects) > 1 else [[]] * len(projects)
    labels = _labels(projects)
    return list(map(Entry, labels, map(_from_root, projects, unused)))


def _project_folders(root: ProjectFiles) -> list[str]:
    folders = {posixpath.dirname(path) for path in root.own_files if posixpath.basename(path) in _MARKERS}
    packages = {posixpath.dirname(path) for path in root.files if path.endswith("/__init__.py")}
    return sorted(f"{each}/" for each in folders - packages if each and not _INSIDE_TESTS.search(each))


def _files_of(root: ProjectFiles, folder: str, folders: list[str]) -> ProjectFiles:
    """A project's files. Those of the projects below it do not say what it is."""
    # A Makefile alone does not take a folder away from the project around it.
    marked = [each for each in folders if any(ecosystem.is_in(root.root / each) for ecosystem in ECOSYSTEMS)]
    below = tuple(each.removeprefix(folder) for each in marked if each.startswith(folder) and each != folder)
    repository = Repository.open(root.root / folder) if folder else root.repository
    is_one_build = any(each.covers_folders_below and each.is_in(repository.root) for each in ECOSYSTEMS)
    is_workspace = (repository.root / "go.work").exists() or "[tool.uv.workspace]" in root.text(
        f"{folder}pyproject.toml"
    )
    return ProjectFiles(repository, () if is_one_build or is_workspace else below)


def _covers(outer: _Project, inner: _Project) -> bool:
    """Whether the scenario of one project runs the tests of another."""
    if not inner.folder.startswith(outer.folder) or inner.folder == outer.folder:
        return False
    folder = inner.folder.removeprefix(outer.folder).rstrip("/")
    if outer.ecosystem.name != inner.ecosystem.name:
        return inner.ecosystem.name in ("c", "make") or folder in _crates(outer)
    if outer.ecosystem is NODE:
        return folder in node.members_of(outer.files)
    if outer.ecosystem is PYTHON:
        # pytest collects every folder, unless it is told which or the project has an environment of its own.
        is_limited = outer.files.mentions(
            r"^testpaths", "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini"
        )
        return outer.proposal.kind in ("pytest", "uv") and not is_limited and not inner.files.has(".venv")
    if outer.ecosystem.name == "go":
        return f"./{folder}/..." in outer.proposal.scenario["command"]
    if outer.ecosystem.name == "rust":
        return "workspace" in outer.files.document("Cargo.toml")
    return outer.ecosystem.covers_folders_below


def _crates(project: _Project) -> list[str]:
    """The Rust code that is part of a Python package's build."""
    tools = table(project.files.document("pyproject.toml"), "tool")
    manifest = table(tools, "maturin").get("manifest-path")
    return [posixpath.dirname(str(manifest))] if manifest else []


def _stands_alone(project: _Project) -> bool:
    is_counted = project.proposal.kind not in ("npm", "pnpm", "yarn")
    return project.ecosystem is PYTHON or (project.ecosystem is NODE and is_counted)


def _package_name(project: _Project) -> str:
    files = project.files
    pyproject = files.document("pyproject.toml")
    tables = (files.document("package.json"), table(pyproject, "project"), table(pyproject, "tool", "poetry"))
    return str(next((each["name"] for each in tables if "name" in each), ""))


def _labels(projects: list[_Project]) -> list[str]:
    """Names that differ in more than letter case. The root's main project, or an only one, has none."""
    labels: list[str] = []
    for project in projects:
        label = re.sub(r"[^a-z0-9_]+", "-", project.folder.lower()).strip("-")[-70:]
        if len(projects) == 1:
            label = ""
        elif label in labels or (project.folder and not label):
            label = f"{label}-{project.ecosystem.name}".lstrip("-")
        labels.append(f"{label}-{len(labels)}" if label in labels else label)
    return labels


def _from_root(project: _Project, unused: list[str]) -> Proposal:
    """The project's scenario, for a configuration in a folder above it."""
    folder, scenario = project.folder, copy.deepcopy(project.proposal.scenario)
    if folder:
        for step in scenario.get("steps", [scenario]):
            _move_step(step, folder)
        if scenario["runtime"][0] not in ("python", "python3", "node"):
            scenario["runtime"] = _in_folder(scenario["runtime"], folder)
        scenario["copy"] = [
            posixpath.normpath(glob.escape(folder) + path) for path in scenario.get("copy", [])
        ]
        if venv := scenario.get("venv"):
            tool, _, name = venv.partition(":")
            is_managed = tool in MANAGERS
            scenario["venv"] = (
                f"{tool}:{folder}{name}".rstrip("/") if is_managed else posixpath.normpath(folder + venv)
            )
    if unused:
        excluded = [f":(exclude,literal){each}" if glob.has_magic(each) else f":!{each}" for each in unused]
        scenario |= {"inputs": [":/", *excluded]}
    notes = [f"In {folder}: {note}" if folder else note for note in project.proposal.notes]
    return Proposal(project.proposal.kind, scenario, notes)


def _move_step(step: dict[str, Any], folder: str) -> None:
    step["command"] = _in_folder(step["command"], folder)
    if not step.get("result", {}).get("path", "{out}").startswith("{out}"):
        step["result"]["path"] = glob.escape(folder) + step["result"]["path"]


def _in_folder(command: str | list[str], folder: str) -> str:
    text = command if isinstance(command, str) else shlex.join(command)
    return f"cd {shlex.quote(('./' if folder[0] == '-' else '') + folder.rstrip('/'))} && {text}"
