"""Names npm packages, as npm, pnpm and Yarn lay them out. Lock files are not read: they may be stale."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from evidence.model.environment import UNKNOWN
from evidence.model.startup import lazy_regex
from evidence.source.files import entries_of, read_json, read_small

PLUG_AND_PLAY_FILES = (".pnp.cjs", ".pnp.data.json")

_PACKAGE_FOLDER = lazy_regex(r"(?s).*/node_modules/((?:@[^/]+/)?[^/.@][^/]*)")
_PLUG_AND_PLAY_ENTRY = lazy_regex(
    r'npm(?::|%3A)([\w.+-]+)[^"\n]*", \{\\?\s*"packageLocation": '
    r'"([^"]*)/node_modules/((?:@[^/"]+/)?[^/"]+)/"'
)


class NpmPackage(NamedTuple):
    """One installed npm package."""

    name: str
    version: str
    path: str
    """Its folder, or the archive that Yarn keeps it in."""


def package_around(path: str) -> str | None:
    """Return the folder of the innermost package that holds `path`, if there is one."""
    found = _PACKAGE_FOLDER.match(path)
    return found[0] if found else None


def package_folders(node_modules: str) -> list[str]:
    """List what a node_modules folder holds, with the packages of each scope in the scope's place."""
    return sorted(
        inner.path
        for entry in entries_of(node_modules)
        for inner in (entries_of(entry.path) if entry.name.startswith("@") else [entry])
    )


def package_at(folder: str) -> NpmPackage | None:
    """Name the package whose folder this is. A damaged package.json gives the version `unknown`."""
    if not (place := _PACKAGE_FOLDER.fullmatch(folder)):
        return None
    manifest = read_json(f"{folder}/package.json")
    name, version = manifest.get("name"), manifest.get("version")
    return NpmPackage(
        name if name and isinstance(name, str) else place[1],
        version if version and isinstance(version, str) else UNKNOWN,
        folder,
    )


def plug_and_play_packages(path: str) -> Iterator[NpmPackage]:
    """List the packages in the table of Yarn's Plug'n'Play, without running it."""
    for version, location, name in _PLUG_AND_PLAY_ENTRY.findall(os.fsdecode(read_small(path))):
        if "__virtual__" not in location:  # another name for a package that is listed anyway
            place = os.path.normpath(os.path.join(os.path.dirname(path), location))
            yield NpmPackage(
                name, version, place if place.endswith(".zip") else f"{place}/node_modules/{name}"
            )
