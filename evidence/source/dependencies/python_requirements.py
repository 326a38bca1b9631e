"""Reads what a commit asks of a Python environment: its lock files, requirements files and manifests."""

import ast
import json
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from evidence.model.startup import lazy_regex
from evidence.rules.installs import Demand
from evidence.source.dependencies.python import canonical
from evidence.source.dependencies.tree import Tree
from evidence.source.files import table

MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
LOCKS = {
    "uv.lock": "uv sync",
    "poetry.lock": "poetry install",
    "pdm.lock": "pdm sync",
    "Pipfile.lock": "pipenv sync --dev",
    "pylock.toml": "uv pip install -r pylock.toml",
}
"""Each lock file, with the command that installs it."""
REQUIREMENT_ENDINGS = (".txt", ".lock", ".pip")

# Parsing a lock file whole would cost every run a tenth of a second.
_LOCKED = lazy_regex(
    r'(?m)^\[\[packages?\]\]\s+name = "(.+)"\s+version = "(.+)"(?!\s+source = \{ (?!registry))'
)
_SEEDED = ("pip", "setuptools", "wheel")  # A new environment comes with these, whatever is locked.
_REQUIREMENTS = lazy_regex(r"(?i)(?:(tests?)/|([\w.-]+)[-_.])?requirements?(?:[-_./]([\w.-]+))?\.\w+")
_ALWAYS_INSTALLED = ("base", "common", "main", "lock", "locked", "frozen")
_INCLUDE = lazy_regex(r"(?:-[rc]|--requirement|--constraint)[ =]*(\S+)")
_SCRIPT_GROUPS = {"scripts": "console_scripts", "gui-scripts": "gui_scripts"}


class Manifest(NamedTuple):
    """What a project's pyproject.toml, setup.cfg or setup.py declares."""

    name: str
    demands: list[Demand]
    entry_points: dict[str, str] | None
    """By `group/name`. None where the build works them out."""


class PythonRequirements:
    """Reads a tree's demands on an environment with this version of Python."""

    def __init__(self, tree: Tree, python: str) -> None:
        self._tree = tree
        release = re.findall(r"[0-9]+", python)[:3]
        self._markers = {"python_version": ".".join(release[:2]), "python_full_version": ".".join(release)}

    def locked(self, files: Iterable[str]) -> list[Demand]:
        """Return the versions in these lock files. Where several have a package, any of them will do."""
        found: dict[str, Demand] = {}
        for file in files:
            for name, version in self._versions(file):
                if version and name not in _SEEDED:
                    known = found.get(name := canonical(name), Demand(name, (), file))
                    found[name] = known._replace(ranges=(*known.ranges, f"=={str(version).lstrip('=')}"))
        return list(found.values())

    def _versions(self, file: str) -> Iterator[tuple[str, object]]:
        if file.endswith("Pipfile.lock"):
            for group in ("default", "develop"):
                packages = table(self._tree.document(file), group)
                yield from ((name, table(packages, name).get("version")) for name in packages)
            return
        versions = _LOCKED.findall(text := self._tree.text(file))
        # The last entry shows whether the file was cut off. One in another layout is parsed whole.
        start = max(text.rfind("\n[[package"), 0) if versions else 0
        document = self._tree.document(file, is_toml=True, start=start)
        entries = [] if versions else document.get("package") or document.get("packages")
        for entry in map(table, entries if isinstance(entries, list) else ()):
            if "source" not in entry or "registry" in table(entry, "source"):
                versions.append((str(entry.get("name")), entry.get("version")))
        yield from versions

    def required(self, folder: str) -> Iterator[Demand]:
        """Yield the demands of a folder's requirements files. One like requirements-dev.txt is a group."""
        for file in self._tree.below(folder, REQUIREMENT_ENDINGS):
            if named := _REQUIREMENTS.fullmatch(posixpath.relpath(file, folder or ".")):
                group = (named[3] or named[2] or named[1] or "").lower()
                lines = self._lines(file, set())
                yield from self._demands(lines, file, "" if group in _ALWAYS_INSTALLED else group)

    def _lines(self, file: str, seen: set[str]) -> Iterator[str]:
        seen.add(file)
        for line in self._tree.text(file).replace("\\\n", " ").splitlines():
            if not (included := _INCLUDE.match(line.strip())):
                yield re.split(r"(?:^|\s)(?:#|--)", line)[0]
            elif (path := posixpath.normpath(posixpath.join(file, "..", included[1]))) not in seen:
                yield from self._lines(path, seen)

    def _demands(self, lines: object, file: str, group: str = "") -> Iterator[Demand]:
        """Yield the requirements that apply here. Options, paths and URLs ask for no version."""
        lines = lines.splitlines() if isinstance(lines, str) else lines
        for line in lines if isinstance(lines, Iterable) else ():
            from packaging.requirements import Requirement

            with suppress(ValueError, LookupError):
                each = Requirement(str(line).strip())
                if not each.marker or each.marker.evaluate(self._markers):
                    yield Demand(canonical(each.name), [str(each.specifier)], file, group)

    def manifest(self, folder: str) -> Manifest:
        """Read the manifest of the project in a folder."""
        pyproject, config, script = (posixpath.join(folder, name) for name in MANIFESTS)
        declared = self._pyproject(self._tree.document(pyproject, is_toml=True), pyproject)
        for file, read in ((config, _setup_cfg), (script, _setup_py)):
            if not declared.name and (keys := read(self._tree.text(file))).get("name"):
                demands = [*declared.demands, *self._demands(keys.get("install_requires"), file)]
                for extra, lines in table(keys, "extras_require").items():
                    demands += self._demands(lines, file, str(extra))
                points = _entry_points(table(keys, "entry_points")) or None  # The other file may have them.
                declared = Manifest(canonical(str(keys["name"])), demands, points)
        return declared

    def _pyproject(self, document: Mapping[str, Any], file: str) -> Manifest:
        project, poetry, uv = (
            table(document, "project"),
            *(table(document, "tool", t) for t in ("poetry", "uv")),
        )
        groups = [("", project.get("dependencies")), ("dev", uv.get("dev-dependencies"))]
        groups += [
            *table(project, "optional-dependencies").items(),
            *table(document, "dependency-groups").items(),
        ]
        demands = [each for group, lines in groups for each in self._demands(lines, file, group)]
        of_poetry = {"": poetry, **table(poetry, "group")}
        demands += [
            Demand(canonical(name), [allowed], file, group)
            for group in of_poetry
            for name, asked in table(of_poetry, group, "dependencies").items()
            if name != "python" and (allowed := _poetry_range(asked))
        ]
        overridden = {each.name for each in self._demands(uv.get("override-dependencies"), file)}
        points = {group: table(project, key) for key, group in _SCRIPT_GROUPS.items()}
        points["console_scripts"] = {**table(poetry, "scripts"), **points["console_scripts"]}
        points |= {**table(poetry, "plugins"), **table(project, "entry-points")}
        name = canonical(str(project.get("name") or poetry.get("name") or ""))
        is_computed = re.search(
            r"scripts|entry-points|\{",
            json.dumps([project.get("dynamic"), *table(poetry, "scripts").values()], default=str),
        )
        return Manifest(
            name,
            [each for each in demands if each.name not in overridden],
            None if is_computed else _entry_points(points),
        )


def _poetry_range(asked: object) -> str:
    """Return the range of one of Poetry's dependencies, unless it is optional or has a condition."""
    if table(asked).keys() <= {"version", "extras", "source"}:
        asked = table(asked).get("version", asked)
    return asked if isinstance(asked, str) else ""


def installed_entry_points(text: str) -> dict[str, str]:
    """Parse an installed package's entry_points.txt, into the form of `Manifest.entry_points`."""
    return _entry_points(_sections(text))


def _entry_points(groups: Mapping[str, Any]) -> dict[str, str]:
    """Flatten the groups. Each is a table, or `name = target` lines as a list or as one text."""
    lines = [
        (group, line)
        for group, points in groups.items()
        for line in (
            [f"{name}={target}" for name, target in points.items()]
            if isinstance(points, Mapping)
            else (points if isinstance(points, list | tuple) else str(points).splitlines())
        )
    ]
    pairs = ((group, *re.sub(r"\s|\[.*\]\s*$", "", str(line)).partition("=")) for group, line in lines)
    return {f"{group}/{name}": target for group, name, _, target in pairs if target}


def _sections(text: str) -> dict[str, dict[str, str]]:
    import configparser

    parser = configparser.RawConfigParser(delimiters=("=",), strict=False, inline_comment_prefixes=("#",))
    parser.optionxform = str  # type: ignore[method-assign, assignment]
    with suppress(configparser.Error):
        parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _setup_cfg(text: str) -> dict[str, Any]:
    """Return what a setup.cfg declares, under the names that `setup()` takes."""
    sections = _sections(text)
    tables = {key: table(sections, f"options.{key}") for key in ("extras_require", "entry_points")}
    return {**table(sections, "metadata"), **table(sections, "options"), **tables}


def _setup_py(text: str) -> dict[str, Any]:
    """Return those arguments of a setup.py's `setup()` call that are written out. Nothing is run."""
    keys: dict[str, Any] = {}
    with suppress(SyntaxError, ValueError, RecursionError):
        for call in ast.walk(ast.parse(os.fsencode(text))):
            if isinstance(call, ast.Call) and ast.unparse(call.func) in ("setup", "setuptools.setup"):
                for keyword in call.keywords:
                    with suppress(ValueError, TypeError):
                        keys[keyword.arg or ""] = ast.literal_eval(keyword.value)
    return keys
