"""Finds leaks in the snapshot's own files: links into the checkout, and old copies of its npm packages."""

import filecmp
import json
import os
import re
from collections.abc import Callable, Collection, Iterator

from evidence.recorder.isolation.hook.paths import RunPaths, below, join, names_in, read

SCRIPT_SUFFIXES = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")


def walk(top: str, enters: Callable[[str], bool] = bool) -> Iterator[os.DirEntry[str]]:
    """Every file and link below `top`, outside .git and the folders that `enters` refuses."""
    folders = [top]
    while folders:
        try:
            entries = list(os.scandir(folders.pop()))
        except OSError:
            continue
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield entry
            elif entry.name != ".git" and enters(entry.path):
                folders.append(entry.path)


def link_leaks(places: RunPaths, links: list[str]) -> Iterator[str]:
    """A leak for each of `links` that leads to project code in a worktree."""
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
    """The packages in a node_modules folder that are links to the checkout's code."""
    found = []
    for name in names_in(node_modules) if os.path.isabs(node_modules) else ():
        path = os.path.join(node_modules, name)
        found += [os.path.join(path, inner) for inner in names_in(path)] if name.startswith("@") else [path]
    return [path for path in found if os.path.islink(path) and places.in_snapshot(os.path.realpath(path))]


def node_copy_leaks(places: RunPaths, manifests: list[str], files: Collection[str]) -> Iterator[str]:
    """Packages of this repository that a copied node_modules holds as real folders with other content."""
    folders = [join(places.snapshot, os.path.dirname(manifest)) for manifest in manifests]
    stores = [folder + "/node_modules" for folder in folders if os.path.isdir(folder + "/node_modules")]
    for folder in folders if stores else ():
        manifest = _manifest(folder)
        name = str(manifest.get("name") or "")
        for store in stores if name else ():
            copy = os.path.realpath(join(store, name))
            installed = "node_modules" in (below(copy, places.snapshot) or "").split("/")
            if not installed or not os.path.isdir(copy) or _is_copy_of(copy, folder):
                continue
            # A development tool may depend on a published release of the very package that it serves.
            beside_itself = store == folder + "/node_modules"
            if beside_itself and ("exports" in manifest or not _is_imported(name, places, files)):
                continue
            yield (
                f"{places.shown(join(store, name))} is an installed copy of this project's {name}; "
                "link it as a workspace, or install in a step in place of `copy`"
            )


def _manifest(folder: str) -> dict[str, object]:
    try:
        manifest = json.loads(read(folder + "/package.json"))
    except (ValueError, RecursionError):
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _is_copy_of(copy: str, source: str) -> bool:
    names = [os.path.relpath(entry.path, copy) for entry in walk(copy)]
    own = [name for name in names if not name.startswith("node_modules/")]
    return len(filecmp.cmpfiles(copy, source, own, shallow=False)[0]) == len(own)


def _is_imported(name: str, places: RunPaths, files: Collection[str]) -> bool:
    statement = re.compile(
        rf"""(?m)^(?![ \t]*(?:\*|//)).*\b(?:require|import|from)[ (]*["']{re.escape(name)}["'/]"""
    )
    scripts = (path for path in files if path.endswith(SCRIPT_SUFFIXES))
    return any(statement.search(read(join(places.snapshot, path))) for path in scripts)
