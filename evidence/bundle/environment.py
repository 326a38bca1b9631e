"""Parses a run's dependencies.tsv and environment.tsv."""

import io
import re
from collections.abc import Iterator

from evidence.bundle.parse import Unknown, read_columns
from evidence.model.environment import Component, Package
from evidence.model.errors import Refusal
from evidence.model.limits import LIMITS

_PACKAGE = re.compile(
    r"pkg:[a-z]+/[\w.~%/-]+(?:@[\w.~%-]+)?\t(?:[0-9a-f]{64}|unknown)\t[a-z]{1,20}", re.ASCII
)
_COMPONENT = re.compile(r"[a-z]{1,20}\t[0-9a-f]{64}")


def parse_packages(data: bytes, unknown: Unknown = None) -> tuple[Package, ...]:
    """Return the rows of dependencies.tsv. Raises a Refusal if one is malformed."""
    packages = tuple(map(Package._make, _rows(data, Package._fields, unknown)))
    for line, package in enumerate(packages, 2):
        if not _PACKAGE.fullmatch("\t".join(package)):
            raise Refusal.of("malformed", f"line {line} is not a package URL, a digest and an origin")
    return packages


def parse_components(data: bytes, unknown: Unknown = None) -> tuple[Component, ...]:
    """Return the rows of environment.tsv. Raises a Refusal if one is malformed."""
    components = tuple(map(Component._make, _rows(data, Component._fields, unknown)))
    for line, component in enumerate(components, 2):
        if not _COMPONENT.fullmatch(f"{component.kind}\t{component.sha256}"):
            raise Refusal.of("malformed", f"line {line} lacks a kind or a digest")
    return components


def _rows(data: bytes, columns: tuple[str, ...], unknown: Unknown) -> Iterator[list[str]]:
    return read_columns(io.BytesIO(data), columns, LIMITS.files, unknown)
