"""A project's files as `init` sees them, and the scenario that it proposes."""

import json
import os
import shutil
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from evidence.git.command import Git, split_records
from evidence.git.repository import Repository
from evidence.model.limits import LIMITS

JUNIT = "{out}/junit.xml"


@dataclass
class Proposal:
    """A scenario's keys as evidence.toml spells them, and what the user should know or do first."""

    kind: str
    scenario: dict[str, Any]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ProjectFiles:
    """Paths are relative to the project root."""

    repository: Repository

    @cached_property
    def root(self) -> Path:
        return self.repository.root

    @cached_property
    def files(self) -> frozenset[str]:
        """What is committed or could be. `init` often runs before the first commit."""
        listing = Git(self.root).output("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return frozenset(split_records(listing))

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
        """A JSON or TOML file. One that is broken says nothing; the project's own tools will say why."""
        parse: Callable[[str], Any] = json.loads if path.endswith(".json") else tomllib.loads
        try:
            return table(parse(self.text(path)))
        except (ValueError, RecursionError):
            return {}

    def unignored(self, *folders: str) -> list[str]:
        """A note for each folder of generated files that would make the tree dirty."""
        return [
            f"Add {folder}/ to .gitignore: untracked files make a run UNVERIFIED."
            for folder in folders
            if not self.repository.is_ignored(Path(folder, "file"))
        ]


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table under these keys, or an empty one."""
    for key in keys:
        value = table(value).get(key)
    return value if isinstance(value, dict) else {}


def missing(program: str) -> list[str]:
    return [] if shutil.which(program) else [f"Install {program}: it is not on PATH."]
