"""Parses a run's dependencies.tsv, environment.tsv and opened.tsv."""

import io
import re
from collections.abc import Iterator

from evidence.bundle.parse import Unknown, read_columns
from evidence.model.environment import Component, Package
from evidence.model.errors import Refusal
from evidence.model.limits import LIMITS
from evidence.model.startup import lazy_regex

OPENED_COLUMNS = ("path", "object")

_PACKAGE = lazy_regex(
    r"pkg:[a-z]+/[\w.~%/-]+(?:@[\w.~%-]+)?\t(?:[0-9a-f]{64}|unknown)\t[a-z]{1,20}", re.ASCII
)
_OBJECT = lazy_regex(r"[0-9a-f]{40}|[0-9a-f]{64}")
_COMPONENT = lazy_regex(r"[a-z]{1,20}\t[0-9a-f]{64}")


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


def parse_opened(data: bytes, unknown: Unknown = None) -> dict[str, str]:
    """Return the object id of each path in opened.tsv. Raises a Refusal if a row is malformed."""
    opened: dict[str, str] = {}
    for line, (path, oid) in enumerate(_rows(data, OPENED_COLUMNS, unknown), 2):
        if not path or path in opened or not _OBJECT.fullmatch(oid):
            raise Refusal.of("malformed", f"line {line} is not a new path and an object id")
        opened[path] = oid
    return opened


def _rows(data: bytes, columns: tuple[str, ...], unknown: Unknown) -> Iterator[list[str]]:
    return read_columns(io.BytesIO(data), columns, LIMITS.files, unknown)
