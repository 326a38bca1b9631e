"""What a run depends on that its commit does not fix: packages, programs, copied files and variables."""

import json
from collections.abc import Iterable
from dataclasses import field
from functools import cached_property
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from evidence.model.digests import json_sha256, sha256
from evidence.model.startup import dataclass

UNKNOWN = "unknown"
"""Stands for a version or a digest that damaged metadata does not give."""

# Where a package was found: the scenario's `venv`, its `copy`, elsewhere on the machine, or in the
# snapshot after a step installed it.
VENV, COPY, MACHINE, STEP = "venv", "copy", "machine", "step"


class Package(NamedTuple):
    """A row of dependencies.tsv."""

    purl: str
    sha256: str
    origin: str

    @classmethod
    def of(cls, ecosystem: str, name: str, version: str, sha256: str, origin: str) -> Self:
        """Build the row from a name and a version, which may hold any text."""
        name, version = (text[:214].encode(errors="replace").decode() for text in (name, version))
        suffix = f"@{quote(version, safe='')}" if version else ""
        return cls(f"pkg:{ecosystem}/{quote(name or UNKNOWN)}{suffix}", sha256, origin)

    @property
    def ecosystem(self) -> str:
        return self.purl.removeprefix("pkg:").partition("/")[0]

    @property
    def name(self) -> str:
        return unquote(self.purl.partition("/")[2].partition("@")[0])

    @property
    def version(self) -> str:
        return unquote(self.purl.partition("@")[2])


class Component(NamedTuple):
    """A row of environment.tsv: a `runtime`, `program`, `file`, `copy` or `variable`."""

    kind: str
    name: str
    value: str
    """A version or a variable's masked value, for people to read."""
    sha256: str
    """Covers the name and the value, so masking those two columns leaves the environment's digest alone."""

    @classmethod
    def of(cls, kind: str, name: str, value: str = "", content: str = "") -> Self:
        return cls(kind, name, value, sha256(json.dumps([kind, name, value, content]).encode()))


@dataclass(frozen=True)
class Environment:
    """The rows of both tables. One with no components is unknown, as in a bundle of an older release."""

    packages: tuple[Package, ...] = ()
    components: tuple[Component, ...] = ()
    local_sha256: str = field(default="", compare=False)
    """Covers what `sha256` leaves out: the modes of copied files and masked values. Empty with neither."""

    @classmethod
    def of(cls, packages: Iterable[Package], components: Iterable[Component], local_sha256: str = "") -> Self:
        return cls(tuple(sorted(set(packages))), tuple(sorted(set(components))), local_sha256)

    @cached_property
    def sha256(self) -> str:
        """The manifest's `environment_sha256`, or "" if unknown. What steps installed is left out."""
        if not self.components:
            return ""
        packages = {f"{each.purl} {each.sha256}" for each in self.packages if each.origin != STEP}
        return json_sha256(sorted(packages | {each.sha256 for each in self.components}))
