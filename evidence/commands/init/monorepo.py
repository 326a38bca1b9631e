"""Finds each project at or below a folder, and makes its scenario work from there."""

import copy
import glob
import posixpath
import re
from functools import cached_property
from typing import NamedTuple

from evidence.commands.init import compiled, node
from evidence.commands.init.detection import ProjectFiles, Proposal
from evidence.commands.init.ecosystems import ECOSYSTEMS, NODE, PYTHON, Ecosystem, proposals
from evidence.commands.init.steps import in_folder
from evidence.model.layout import CONFIG_FILE
from evidence.model.startup import dataclass
from evidence.recorder.venvs import MANAGERS
from evidence.source.git.repository import Repository
from evidence.source.script_files import MAKEFILES

_MARKERS = {marker for ecosystem in ECOSYSTEMS for marker in ecosystem.markers} | {
    "requirements.txt",
    *MAKEFILES,
}
_UNCOUNTED = ("make", "npm", "pnpm", "yarn", "bun")
_INSIDE_TESTS = re.compile(r"(?:^|/)(?:_*tests?_*|testing|spec|t|e2e|integration[^/]*)(?:/|$)")


class Part(NamedTuple):
    """One project of the repository, and the scenario that is proposed for it."""

    label: str
    """It sets the names of its scenarios apart from the others'. The main project has none."""
    folder: str
    files: ProjectFiles
    proposal: Proposal


@dataclass(frozen=True)
class _Project:
    folder: str
    """From the root, with a closing slash; empty for the root."""
    ecosystem: Ecosystem
    files: ProjectFiles
    proposal: Proposal
    has_tests: bool

    @cached_property
    def members(self) -> set[str]:
        return set(node.members_of(self.files))


def find_projects(root: ProjectFiles, notes: list[str]) -> list[Part]:
    """Return each project with tests, and add to `notes` what it leaves out."""
    folders = _project_folders(root)
    apart = tuple(path.removesuffix(CONFIG_FILE) for path in root.files if path.endswith(f"/{CONFIG_FILE}"))
    at_root = _projects_in(root, "", folders, [])
    projects = [each for each in at_root if each.has_tests and _stands_alone(each, at_root)]
    for folder in folders:
        if not folder.startswith(apart):
            found = _projects_in(root, folder, folders, projects)
            projects += [each for each in found if each.has_tests and _stands_alone(each, found)]
    if len(projects) > 1:
        projects = [each for each in projects if not _only_delegates(each)]
    projects = projects or at_root[:1]
    # Settings at the top, with no tests beside them, serve the projects of that language below.
    tested = [each.ecosystem for each in projects]
    others = (each for each in at_root if each.has_tests or each.ecosystem not in tested)
    left_out = (
        each.proposal.kind for each in others if each not in projects and each.proposal.kind != "make"
    )
    notes += [f"Add a scenario for the {kind} tests here, if any." for kind in left_out]
    return [
        Part(label, project.folder, project.files, project.proposal)
        for label, project in zip(_labels(projects), projects, strict=True)
    ]


def _project_folders(root: ProjectFiles) -> dict[str, bool]:
    """Each folder that may be a project, and whether more than a Makefile says so."""
    packages = {posixpath.dirname(path) for path in root.files if path.endswith("/__init__.py")}
    folders: dict[str, bool] = {}
    for folder, name in map(posixpath.split, root.own_files):
        # An application may keep its list of requirements among its sources, and its settings at the top.
        if name == "requirements.txt" and PYTHON.is_in(root.root) and not root.has(f"{folder}/.venv"):
            continue
        if name in _MARKERS and folder and folder not in packages and not _INSIDE_TESTS.search(folder):
            folders[f"{folder}/"] = folders.get(f"{folder}/", False) or name not in MAKEFILES
    return dict(sorted(folders.items()))


def _projects_in(
    root: ProjectFiles, folder: str, folders: dict[str, bool], known: list[_Project]
) -> list[_Project]:
    """The projects in one folder whose tests no known project runs."""

    def is_covered(ecosystem: Ecosystem) -> bool:
        return any(_covers(outer, folder, ecosystem) for outer in known)

    present = [each for each in ECOSYSTEMS if each.is_in(root.root / folder)]
    if present and all(map(is_covered, present)):
        return []
    is_one_build = any(each.covers_folders_below for each in present) or root.has(f"{folder}go.work")
    is_one_build |= root.mentions(r"^\[tool\.uv\.workspace", f"{folder}pyproject.toml")
    below = [each for each, is_marked in folders.items() if is_marked and each.startswith(folder)]
    others = () if is_one_build else tuple(each.removeprefix(folder) for each in below if each != folder)
    files = ProjectFiles(Repository.open(root.root / folder) if folder else root.repository, others)
    return [
        _Project(folder, found.ecosystem, files, found.proposal, found.has_tests)
        for found in proposals(files)
        if not is_covered(found.ecosystem)
    ]


def _covers(outer: _Project, folder: str, ecosystem: Ecosystem) -> bool:
    """Whether a folder's code is built or tested by the scenario of a project above it."""
    if not folder.startswith(outer.folder) or folder == outer.folder:
        return False
    files, inner = outer.files, folder.removeprefix(outer.folder).rstrip("/")
    if outer.ecosystem.name != ecosystem.name:
        is_extension = outer.ecosystem is PYTHON and files.mentions(r"\bpyo3\b", f"{inner}/Cargo.toml")
        return is_extension or ecosystem.name in ("c", "make")
    if ecosystem is NODE:
        return inner in outer.members
    if ecosystem is PYTHON:
        # pytest collects every folder, unless it is told which. An environment of its own sets one apart.
        is_limited = files.mentions(r"^testpaths", "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini")
        is_limited |= outer.proposal.is_own_command and bool(files.others)
        return outer.proposal.kind in ("pytest", "uv") and not is_limited and not files.has(f"{inner}/.venv")
    if ecosystem.name == "go":
        return inner in compiled.go_modules(files)
    if ecosystem.name == "rust":
        return "workspace" in files.document("Cargo.toml")
    return ecosystem.covers_folders_below


def _stands_alone(project: _Project, neighbours: list[_Project]) -> bool:
    """The markers of a folder's second language often serve only the first one's build."""
    is_counted = project.proposal.kind not in _UNCOUNTED
    return project is neighbours[0] or (project.ecosystem in (PYTHON, NODE) and is_counted)


def _only_delegates(project: _Project) -> bool:
    """A script at the top of a monorepo with no code of its own runs the projects' tests once more."""
    has_code = any(
        path.endswith(project.ecosystem.sources) and "/" in path for path in project.files.own_files
    )
    is_script = project.proposal.kind in _UNCOUNTED and not project.members
    return not project.folder and is_script and bool(project.files.others) and not has_code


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


def from_root(proposal: Proposal, folder: str) -> Proposal:
    """Make a project's scenarios work for a configuration in a folder above it."""
    moved = copy.deepcopy(proposal)
    for scenario in [moved.scenario, *moved.beside.values()] if folder else []:
        # Scenarios share their first steps, and each must be moved once.
        steps = scenario["steps"] = copy.deepcopy(scenario.get("steps", []))
        for step in steps or [scenario]:
            step["command"] = in_folder(step["command"], folder)
            if not step.get("result", {}).get("path", "{out}").startswith("{out}"):
                step["result"]["path"] = glob.escape(folder) + step["result"]["path"]
        if scenario["runtime"][0] not in ("python", "python3", "node"):
            scenario["runtime"] = in_folder(scenario["runtime"], folder)
        scenario["copy"] = [
            posixpath.normpath(glob.escape(folder) + path) for path in scenario.get("copy", [])
        ]
        if venv := scenario.get("venv"):
            tool, _, name = venv.partition(":")
            is_managed = tool in MANAGERS
            scenario["venv"] = (
                f"{tool}:{folder}{name}".rstrip("/") if is_managed else posixpath.normpath(folder + venv)
            )
    moved.notes = [f"In {folder}: {note}" if folder else note for note in moved.notes]
    return moved
