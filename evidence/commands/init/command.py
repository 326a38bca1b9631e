"""Writes a first evidence.toml for the project that is found, or adds its package to one."""

import os
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

from evidence.bundle.disk import replace_file
from evidence.commands.init import coverage, variables
from evidence.commands.init import package as packaging
from evidence.commands.init.detection import ProjectFiles, Proposal
from evidence.commands.init.ecosystems import ECOSYSTEMS
from evidence.commands.init.monorepo import Part, find_projects, from_root
from evidence.commands.init.template import UNKNOWN, Entry, render
from evidence.model.config import Paths
from evidence.model.config_file import parse_config
from evidence.model.errors import Refusal, ToolError, UsageError
from evidence.model.layout import CONFIG_FILE
from evidence.model.outcome import Outcome
from evidence.model.startup import dataclass
from evidence.rules.test_files import conventional_pathspecs
from evidence.source.git.repository import Repository
from evidence.source.snapshot.submodules import absent_submodules
from evidence.store.baselines import Baselines
from evidence.store.pinning import refuse_adoption

_TITLES = {
    "test": "The tests{} pass",
    "lint": "The linters{} find nothing",
    "online": "The commands{} that call a service succeed",
    "package": "The package{} works as it ships",
}
_SETTINGS_FILES = (".env", ".env.local", ".env.test", ".env.test.local", ".env.testing")


@dataclass(frozen=True, kw_only=True)
class InitResult(Outcome):
    """The evidence.toml that was written."""

    path: str
    notes: tuple[str, ...]
    """What the user should know or do first."""
    scenarios: dict[str, str]
    """The kind of project behind each scenario that was added."""


def init(folder: Path, *, package: bool = False) -> InitResult:
    """Write evidence.toml in the nearest project at or above `folder`, or else at the repository's top.

    Each project there or below gets a scenario and a capability. With `package`, so does what it ships, and
    an existing file gains only that. Without it, an existing file raises UsageError.
    """
    project = ProjectFiles(Repository.open(_find_root(Repository.open(folder))))
    path = project.root / CONFIG_FILE
    is_new = not os.path.lexists(path)
    if not is_new and not package:
        raise _exists(path)
    try:
        notes = list(project.broken_documents())
        parts = find_projects(project, notes if is_new else []) or [Part("", "", project, deepcopy(UNKNOWN))]
        entries = [entry for part in parts if is_new for entry in _entries("test", part, notes)]
        if package:
            entries += [
                entry for part in _packages(project, parts) for entry in _entries("package", part, notes)
            ]
        if absent := list(absent_submodules(project.repository, project.repository.head())):
            for entry in entries:
                entry.scenario["inputs"] = [":/", *(f":(top,exclude,literal){path}" for path in absent)]
            notes.append(
                f"`inputs` leave out the submodules that are not checked out: {', '.join(absent)}. "
                "If the tests need one, run `git submodule update --init`, and take it out of that list."
            )
        if is_new:
            with path.open("x", encoding="utf-8", errors="replace") as file:
                file.write(render(entries, _free_paths(project.root)))
        else:
            _append(path.resolve(), entries)
    except FileExistsError:
        raise _exists(path) from None
    except OSError as error:
        raise ToolError.of("io_failed", f"{error.strerror}: {error.filename or path}", path) from error
    if project.repository.is_ignored(path):
        notes.append(f"git ignores {CONFIG_FILE}: commit it with `git add -f`.")
    scenarios = {entry.name: entry.kind for entry in entries if not entry.is_offer}
    return InitResult(ok=True, path=str(path), notes=tuple(dict.fromkeys(notes)), scenarios=scenarios)


def _entries(purpose: str, part: Part, notes: list[str]) -> Iterator[Entry]:
    """Name a project's scenarios, and give them what the tests get from the user's own environment."""
    named = variables.named_variables(part.files.repository)
    loader = [name for name in ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH") if os.environ.get(name)]
    settings = [path for name in _SETTINGS_FILES for path in part.files.upwards(name)]
    settings = [path for path in settings if os.path.isfile(part.files.root / path)]
    # `npm pack` could put them into what ships.
    if part.proposal.kind != "npm package" and (settings := list(filter(part.files.is_left_out, settings))):
        part.proposal.scenario["copy"] = [*part.proposal.scenario.get("copy", []), *settings]
        part.proposal.notes.append(
            f"The tests get your {', '.join(settings)}, as they do by hand: see `copy`."
        )
    proposal = from_root(part.proposal, part.folder)
    notes += proposal.notes
    for name, scenario in ({purpose: proposal.scenario} | proposal.beside).items():
        passed = [*scenario.get("pass_env", []), *loader, *named.plain * (name == purpose)]
        scenario |= {"pass_env": list(dict.fromkeys(passed)), "unset_env": ["NO_COLOR"]}
        capability: dict[str, Any] = {"title": _TITLES[name].format(part.label and f" of {part.label}")}
        if name == "online":
            capability["required"] = False
        if name == "test" and not any("result" in step for step in scenario.get("steps") or [scenario]):
            capability["test_files"] = conventional_pathspecs([part.folder + p for p in part.files.files])
        suffix = part.label and f"-{part.label}"
        kind, remarks = (
            (proposal.kind, variables.secrets_comment(named.secret)) if name == purpose else (name, "")
        )
        yield Entry(
            name + suffix, kind, scenario, name + "s" * (name == "test") + suffix, capability, remarks
        )
        if name == "test" and (measuring := coverage.propose(part.files, part.proposal, part.folder)):
            keys = from_root(measuring, part.folder).scenario
            keys |= {key: scenario[key] for key in ("pass_env", "unset_env")}
            name = f"coverage{suffix}"
            yield Entry(name, kind, keys, name, {"checks": coverage.CHECKS}, is_offer=True)


def _packages(root: ProjectFiles, parts: list[Part]) -> list[Part]:
    """Return the package that the root ships, or else those of the projects below it."""
    for candidates in ([Part("", "", root, Proposal("", {}))], [part for part in parts if part.folder]):
        found = {part.folder: (part, packaging.propose(part.files)) for part in candidates}
        if shipped := [part._replace(proposal=proposal) for part, proposal in found.values() if proposal]:
            return shipped if len(shipped) > 1 else [shipped[0]._replace(label="")]
    hint = "Declare it in pyproject.toml, setup.py or package.json, or list what ships under `products`."
    raise UsageError.of("not_found", "there is no Python or npm package here", root.root, hint)


def _append(path: Path, entries: list[Entry]) -> None:
    """Add entries to an existing file, which keeps every byte. They take the environment of its tests."""
    data = path.read_bytes()
    parsed = parse_config(data)
    for entry in entries:
        if entry.name in {*parsed.config.scenarios, *parsed.config.capabilities, *parsed.cells.scenarios}:
            hint = "Rename or remove it first."
            raise UsageError.of("already_exists", f"{CONFIG_FILE} already has `{entry.name}`", path, hint)
        own = parsed.raw["scenarios"].get(entry.name.replace("package", "test", 1), {})
        entry.scenario.update({key: own[key] for key in ("venv", "unset_env") if key in own})
        # A search path would lead to the sources, and a placeholder to a server that is not started here.
        env = {
            name: text
            for name, text in own.get("env", {}).items()
            if name != "PYTHONPATH" and "{" not in text
        }
        entry.scenario["env"] = env | entry.scenario.get("env", {})
        entry.scenario["pass_env"] = list(
            dict.fromkeys([*entry.scenario["pass_env"], *own.get("pass_env", [])])
        )
    added = "\n" * (1 if data.endswith(b"\n") else 2) + render(entries, {}, is_whole_file=False)
    data += added.replace("\n", "\r\n" if b"\r\n" in data else "\n").encode(errors="replace")
    parse_config(data)
    replace_file(path, data)


def _find_root(repository: Repository) -> Path:
    folder = repository.root
    while not os.path.lexists(folder / CONFIG_FILE):
        is_project = any(ecosystem.is_in(folder) for ecosystem in ECOSYSTEMS)
        # An installed dependency has marker files too.
        if folder == repository.top or (is_project and not repository.is_ignored(folder)):
            return folder
        folder = folder.parent
    return folder


def _free_paths(root: Path) -> dict[str, str]:
    """Choose another baselines folder where the project has its own, which `pin` would refuse to adopt."""
    paths = Paths()
    try:
        refuse_adoption(Baselines(root, paths.baselines), root / paths.matrix)
    except (UsageError, Refusal, NotADirectoryError):
        return {"baselines": f"evidence-{paths.baselines}"}
    return {}


def _exists(path: Path) -> UsageError:
    return UsageError.of("already_exists", f"{path} already exists", path, "Edit it, or move it away first.")
