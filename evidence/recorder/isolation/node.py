"""Finds the installed copies of the repository's own npm packages, and the links that lead to its code."""

import filecmp
import os
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from evidence.model.rows import JAVASCRIPT_SUFFIXES
from evidence.recorder.isolation.hook.paths import RunPaths, below, join, read
from evidence.recorder.isolation.python import own_manifests
from evidence.source.dependencies.npm import package_folders
from evidence.source.files import read_json, walk

_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "corepack")  # Their own tests are started by a release.


class NodePackages:
    """The repository's npm packages. `files` are the snapshot's, relative to its top."""

    def __init__(self, places: RunPaths, files: Collection[str]) -> None:
        self._places, self._files = places, files
        self.compared: set[str] = set()
        """The snapshot's files for which an installed copy may stand in."""

    @cached_property
    def _manifests(self) -> dict[str, dict[str, object]]:
        """Each package.json, by its folder in the snapshot."""
        paths = own_manifests(self._files, ("package.json",), self._places.prefix)
        folders = (join(self._places.snapshot, os.path.dirname(path)) for path in paths)
        return {folder: read_json(folder + "/package.json") for folder in folders}

    def copied_leaks(self) -> Iterator[str]:
        """Yield a leak for each package that a copied node_modules holds with other content."""
        installations = list(filter(os.path.isdir, (folder + "/node_modules" for folder in self._manifests)))
        for folder, manifest in self._manifests.items():
            name = str(manifest.get("name") or "")
            for modules in installations if name else ():
                copy = os.path.realpath(join(modules, name))
                installed = "node_modules" in (below(copy, self._places.snapshot) or "").split("/")
                if not installed or not os.path.isdir(copy) or self._is_copy_of(copy, folder):
                    continue
                # A development tool may depend on a published release of the very package that it serves.
                beside_itself = modules == folder + "/node_modules"
                if beside_itself and ("exports" in manifest or not self._is_imported(name)):
                    continue
                yield (
                    f"{self._places.shown(join(modules, name))} is an installed copy of this project's "
                    f"{name}; link it as a workspace, or install in a step in place of `copy`"
                )

    def program_leak(self, what: str, program: str) -> str | None:
        """Return the leak of running `program`, if it is part of an installed copy with other content."""
        found = re.fullmatch(r"(?s)(.*/node_modules/((?:@[^/]+/)?[^/]+))/.*", program)
        if not found or found[2] in _PACKAGE_MANAGERS:
            return None
        copy, name = found.groups()
        sources = [folder for folder, manifest in self._manifests.items() if manifest.get("name") == name]
        if not sources or any(self._is_copy_of(copy, source) for source in sources):
            return None
        return f"{what} is an installed copy of this project's {name}; name it by a relative path"

    def _is_copy_of(self, copy: str, source: str) -> bool:
        names = [os.path.relpath(entry.path, copy) for entry in walk(copy)]
        own = [name for name in names if not name.startswith("node_modules/")]
        if is_copy := len(filecmp.cmpfiles(copy, source, own, shallow=False)[0]) == len(own):
            self.compared.update(os.path.relpath(join(source, name), self._places.snapshot) for name in own)
        return is_copy

    def _is_imported(self, name: str) -> bool:
        statement = re.compile(
            rf"""(?m)^(?![ \t]*(?:\*|//)).*\b(?:require|import|from)[ (]*["']{re.escape(name)}["'/]"""
        )
        scripts = (path for path in self._files if path.endswith(JAVASCRIPT_SUFFIXES))
        return any(statement.search(read(join(self._places.snapshot, path))) for path in scripts)


def link_leaks(places: RunPaths, links: list[str]) -> Iterator[str]:
    """Yield a leak for each of `links` that leads to project code in a worktree."""
    for link in links:
        target = os.path.realpath(link)
        if below(target, places.snapshot) is not None or not os.path.exists(target):
            continue
        # Node resolves a package's own imports from where it really is, which is among the workspaces.
        top = places.worktree_of(target)
        if places.in_snapshot(target) or (top and "/node_modules/" in target[len(top) :] + "/"):
            yield (
                f"the link {places.shown(link)} leads to {places.shown(target)} in the checkout; "
                "make it a relative link, or a real folder that `copy` brings in"
            )
        elif os.path.basename(link) == "node_modules":
            yield from link_leaks(places, linked_packages(places, link))


def linked_packages(places: RunPaths, node_modules: str) -> list[str]:
    """List the packages in a node_modules folder that are links to the checkout's code."""
    found = package_folders(node_modules) if os.path.isabs(node_modules) else []
    return [path for path in found if os.path.islink(path) and places.in_snapshot(os.path.realpath(path))]
