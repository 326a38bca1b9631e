"""Writing a first evidence.toml for the project that is found."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evidence.git.repository import Repository
from evidence.model.config import Paths
from evidence.model.errors import Refusal, ToolError, UsageError
from evidence.model.layout import CONFIG_FILE
from evidence.model.outcome import Outcome
from evidence.scaffold import compiled, node, python
from evidence.scaffold.detection import ProjectFiles, Proposal
from evidence.scaffold.template import UNKNOWN, render
from evidence.store.baselines import Baselines
from evidence.store.pinning import refuse_adoption


@dataclass(frozen=True, kw_only=True)
class InitResult(Outcome):
    path: str
    kind: str
    notes: tuple[str, ...]
    """What the user should know or do first."""


class _Ecosystem(NamedTuple):
    markers: tuple[str, ...]
    sources: tuple[str, ...]
    propose: Callable[[ProjectFiles], Proposal | None]

    def is_in(self, folder: Path) -> bool:
        return any(os.path.isfile(folder / marker) for marker in self.markers)


_JVM = (".java", ".kt", ".groovy", ".scala")
_PYTHON = _Ecosystem(
    ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "Pipfile", "manage.py"),
    (".py",),
    python.propose,
)
_ECOSYSTEMS = (
    _Ecosystem(("Cargo.toml",), (".rs",), compiled.cargo),
    _Ecosystem(("go.mod", "go.work"), (".go",), compiled.go),
    _Ecosystem(("pom.xml",), _JVM, compiled.maven),
    _Ecosystem(
        ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"), _JVM, compiled.gradle
    ),
    _Ecosystem(("package.json",), (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx"), node.propose),
    _PYTHON,
)


def init(folder: Path) -> InitResult:
    """Write evidence.toml in the nearest project at or above `folder`, or else at the repository's top."""
    project = ProjectFiles(Repository.open(_find_root(Repository.open(folder))))
    path = project.root / CONFIG_FILE
    try:
        proposal, *others = _proposals(project) or [UNKNOWN]
        with path.open("x", encoding="utf-8", errors="replace") as file:
            file.write(render(proposal, _free_paths(project.root)))
    except FileExistsError:
        raise _exists(path) from None
    except OSError as error:
        raise ToolError.of("io_failed", f"{error.strerror}: {error.filename or path}", path) from error
    notes = [
        *proposal.notes,
        *(f"Add a scenario for the {other.kind} tests here, if any." for other in others),
    ]
    if project.repository.is_ignored(path):
        notes.append(f"git ignores {CONFIG_FILE}: commit it with `git add -f`.")
    return InitResult(ok=True, path=str(path), kind=proposal.kind, notes=tuple(notes))


def _find_root(repository: Repository) -> Path:
    folder = repository.root
    while not os.path.lexists(folder / CONFIG_FILE):
        is_project = any(ecosystem.is_in(folder) for ecosystem in _ECOSYSTEMS)
        # An installed dependency has marker files too.
        if folder == repository.top or (is_project and not repository.is_ignored(folder)):
            return folder
        folder = folder.parent
    raise _exists(folder / CONFIG_FILE)


def _proposals(project: ProjectFiles) -> list[Proposal]:
    """The language with the most files comes first: the others' markers often serve only tooling."""
    present = [ecosystem for ecosystem in _ECOSYSTEMS if ecosystem.is_in(project.root)]
    if not present and python.has_tests(project):
        present = [_PYTHON]
    present.sort(key=lambda ecosystem: -sum(path.endswith(ecosystem.sources) for path in project.files))
    return [proposal for ecosystem in present if (proposal := ecosystem.propose(project))]


def _free_paths(root: Path) -> dict[str, str]:
    """Many projects have a baselines folder of their own, which `pin` would refuse to adopt."""
    paths = Paths()
    try:
        refuse_adoption(Baselines(root, paths.baselines), root / paths.matrix)
    except (UsageError, Refusal, NotADirectoryError):
        return {"baselines": f"evidence-{paths.baselines}"}
    return {}


def _exists(path: Path) -> UsageError:
    return UsageError.of("already_exists", f"{path} already exists", path, "Edit it, or move it away first.")
