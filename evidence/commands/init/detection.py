"""A project's files as `init` sees them, and the scenario that it proposes."""

import itertools
import json
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli

from evidence.model.limits import LIMITS
from evidence.model.startup import dataclass
from evidence.source.files import table as table
from evidence.source.git.command import Git, split_records
from evidence.source.git.repository import Repository
from evidence.source.scripts import Command, Scripts

# What lies in such a folder is a sample, tooling or someone else's code.
_FOREIGN = re.compile(
    r"(?:^|/)(?:\.[^/]*|_*(?:\w+[-_])?(?:examples?|samples?|demos?|fixtures?|templates?|mocks|vendor(?:ed)?)_*"
    r"|docs?|documentation|bench(?:es|marks?)?|fuzz(?:ing)?|test[-_]?data|third[-_]?party|3rdparty"
    r"|extern(?:al)?|deps|subprojects|contrib|node_modules|site-packages|[^/]*\{\{[^/]*)/",
    re.I,
)
# For steps that install packages.
PROXIES = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"]


@dataclass
class Proposal:
    """A scenario's keys as evidence.toml spells them, and what the user should know or do first."""

    kind: str
    scenario: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    beside: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Further scenarios by name, such as `lint`. Each gets a capability of its own."""
    is_own_command: bool = False
    """Whether it follows a command of the project's, which may leave the folders below alone."""


@dataclass(frozen=True)
class ProjectFiles:
    """Paths are relative to the project root."""

    repository: Repository
    others: tuple[str, ...] = ()
    """The folders of the projects below this one."""

    @cached_property
    def root(self) -> Path:
        return self.repository.root

    @cached_property
    def files(self) -> frozenset[str]:
        """What is committed or could be. `init` often runs before the first commit."""
        listing = Git(self.root).output("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return frozenset(split_records(listing))

    @cached_property
    def own_files(self) -> list[str]:
        """`files` in order, without other projects, examples, fixtures and vendored code."""
        return sorted(
            path for path in self.files if not (_FOREIGN.search(path) or path.startswith(self.others))
        )

    @cached_property
    def ignored(self) -> list[str]:
        """Ignored paths. A wholly ignored folder is one item, `dir/`."""
        return self.repository.ignored_files()

    @cached_property
    def scripts(self) -> Scripts:
        """Follows calls of make and of shell scripts, but not into a runner or a Node project's scripts."""
        closed = ("package.json", "mvnw", "gradlew", "bin/bats")
        return Scripts({path for path in self.files if not path.endswith(closed)}, self.text)

    def group(self, lines: str, folder: str = ".", env: dict[str, str] | None = None) -> Command:
        """Read lines of shell that stand in another tool's settings, and so cannot be called by a name."""
        command = self.scripts.read(Command("", folder, env or {}), lines)
        return command if command.is_divisible else replace(command, text=lines.strip())

    def is_left_out(self, path: str) -> bool:
        """Whether the checkout has this path and git ignores it, so that a snapshot lacks it."""
        return self.has(path) and self.repository.is_ignored(Path(path))

    def matching(self, pattern: str) -> list[str]:
        """The own files whose path holds this pattern."""
        return list(filter(re.compile(pattern).search, self.own_files))

    def mentions(self, pattern: str, *paths: str) -> bool:
        """Whether any of these files holds this pattern."""
        return any(re.search(pattern, self.text(path), re.M) for path in paths)

    def has(self, path: str) -> bool:
        return os.path.exists(self.root / path)

    def upwards(self, name: str) -> Iterator[str]:
        """Each path of this name, here and in the folders above, where a workspace keeps shared files."""
        for height in range(self.repository.prefix.count("/") + 1):
            if self.has(path := "../" * height + name):
                yield path

    def nearest(self, name: str) -> str | None:
        """The nearest file of this name, if a snapshot will have it."""
        path = next(self.upwards(name), None)
        return path if path and not self.repository.is_ignored(Path(path)) else None

    def text(self, path: str) -> str:
        if not os.path.isfile(self.root / path):
            return ""
        with (self.root / path).open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(LIMITS.document_bytes)

    def document(self, path: str) -> dict[str, Any]:
        """A JSON or TOML file. One that is missing or broken is empty."""
        try:
            return table(self._parse(path))
        except (ValueError, RecursionError):
            return {}

    def broken_documents(self) -> Iterator[str]:
        """A note for each project file that cannot be parsed."""
        for path in self.matching(r"(?:^|/)(?:package\.json|(?:pyproject|Cargo|tox|hatch)\.toml)$"):
            try:
                self._parse(path)
            except (ValueError, RecursionError) as error:
                yield f"{path} was passed over: {error}. Mend it, delete evidence.toml and run `init` again."

    def _parse(self, path: str) -> object:
        return (json.loads if path.endswith(".json") else tomli.loads)(self.text(path))

    def unignored(self, *folders: str) -> list[str]:
        """A note for each folder of generated files that would make the tree dirty."""
        return [
            f"Add {folder}/ to .gitignore: untracked files make a run UNVERIFIED."
            for folder in folders
            if not self.repository.is_ignored(Path(folder, "file"))
        ]


def setup_step(name: str, command: str | list[str], **keys: Any) -> dict[str, Any]:
    return {"name": name, "command": command, "setup": True, **keys}


def in_steps(steps: list[dict[str, Any]]) -> dict[str, Any]:
    """A scenario's keys for these steps: the short form if there is one. Those with no name are tests."""
    if len(steps) == 1:
        return {key: value for key, value in steps[0].items() if key not in ("name", "setup")}
    steps = [step if "setup" in step else step | {"keep_going": True} for step in steps[:-1]] + steps[-1:]
    names = (f"test-{n}" if n > 1 else "test" for n in itertools.count(1))
    return {"steps": [step if "name" in step else {"name": next(names)} | step for step in steps]}


def missing(program: str) -> list[str]:
    """A note, if this program is not installed."""
    return [] if shutil.which(program) else [f"Install {program}: it is not on PATH."]
