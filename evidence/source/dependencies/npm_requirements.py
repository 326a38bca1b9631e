"""Compares copied packages, in node_modules or Composer's vendor, with a commit's manifest and lock file."""

import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from evidence.rules.installs import Demand, Mismatch, composer_admits, excluded, semver_admits
from evidence.source.dependencies.npm import (
    PLUG_AND_PLAY_FILES,
    package_at,
    package_folders,
    plug_and_play_packages,
)
from evidence.source.dependencies.tree import Tree
from evidence.source.files import read_json, table

# Each lock file, with the command that installs it and the marks which that leaves in node_modules.
_LOCKS = {
    "npm-shrinkwrap.json": ("npm ci", (".package-lock.json",)),
    "package-lock.json": ("npm ci", (".package-lock.json",)),
    "pnpm-lock.yaml": ("pnpm install", (".modules.yaml",)),
    "yarn.lock": ("yarn install", (".yarn-integrity", ".yarn-state.yml")),
    "bun.lock": ("bun install", ()),
}
_NAME, _VERSION = r"((?:@[\w.-]+/)?[\w.-]+)", r"([0-9]+\.[0-9]+\.[0-9]+[A-Za-z0-9.+-]*)"
_LOCKED = {
    "pnpm-lock.yaml": rf"(?m)^  ['\"]?/?{_NAME}[@/]{_VERSION}",
    "yarn.lock": rf'(?m)^"?{_NAME}@.*:\n  version:? "?{_VERSION}',
    "bun.lock": rf'\["{_NAME}@{_VERSION}"',
}
_KINDS = ("dependencies", "devDependencies", "optionalDependencies")


def outdated_copy(tree: Tree, top: str, path: str) -> Iterator[Mismatch]:
    """Yield the mismatches of something that `copy` names. `path` is relative to `top`, which holds it."""
    folder, name = posixpath.split(path)
    if name == "vendor":
        yield from _composer(tree, folder, f"{top}/{path}")
    elif name in ("node_modules", *PLUG_AND_PLAY_FILES):
        yield from _node(tree, top, folder, f"{top}/{path}")


def _node(tree: Tree, top: str, folder: str, copy: str) -> Iterator[Mismatch]:
    # A project may have committed the lock files of two managers. The one that installed it counts.
    locks = tree.nearest(folder, _LOCKS)
    marked = (
        each
        for each in locks
        if any(
            os.path.exists(f"{top}/{posixpath.dirname(each)}/node_modules/{mark}")
            for mark in _LOCKS[posixpath.basename(each)][1]
        )
    )
    lock = next(marked, locks[0] if locks else "")
    lock_folder, lock_name = posixpath.split(lock)
    cure = (
        tree.command_in(lock_folder, _LOCKS[lock_name][0]) if lock else tree.command_in(folder, "npm install")
    )
    manifest = posixpath.join(folder, "package.json")
    asked = {
        name: str(text) for kind in _KINDS for name, text in table(tree.document(manifest), kind).items()
    }
    if copy.endswith(PLUG_AND_PLAY_FILES):
        packages = [{each.name: each.version} for each in plug_and_play_packages(copy)]
    else:
        packages = [_versions_in(copy), _versions_in(f"{copy}/.pnpm/node_modules")]
        overridden = _overrides(tree, lock, [folder, lock_folder])
        ranges = [Demand(name, [text], manifest) for name, text in asked.items() if name not in overridden]
        yield from excluded(packages[0], ranges, semver_admits, cure)
    if lock_name in _LOCKED:
        locked: dict[str, list[str]] = defaultdict(list)
        for name, version in re.findall(_LOCKED[lock_name], tree.text(lock)):
            if "/" not in asked.get(name, ""):  # From a URL or a folder, it is locked by no version.
                locked[name].append(version)
        for installed in packages:
            demands = [Demand(name, sorted(set(locked[name])), lock) for name in installed if name in locked]
            yield from excluded(installed, demands, str.__eq__, cure)
    elif lock:
        yield from _by_place(tree, lock, posixpath.normpath(f"{top}/{lock_folder}"), copy, cure)


def _versions_in(node_modules: str) -> dict[str, str]:
    """Return the versions of the packages in a folder, less aliases and links to workspaces."""

    found = (package_at(path) for path in package_folders(node_modules) if _is_installed(path))
    return {each.name: each.version for each in found if each and each.path == f"{node_modules}/{each.name}"}


def _is_installed(path: str) -> bool:
    return not os.path.islink(path) or "node_modules/" in os.readlink(path)


def _by_place(tree: Tree, lock: str, root: str, copy: str, cure: str) -> Iterator[Mismatch]:
    """Compare each package with npm's lock file, which says what belongs in each folder."""
    document = tree.document(lock)
    first_format = {f"node_modules/{name}": each for name, each in table(document, "dependencies").items()}
    places: Mapping[str, object] = table(document, "packages") or first_format
    for place in places:
        version = str(table(places, place).get("version"))
        if f"{root}/{place}".startswith(f"{copy}/") and re.fullmatch(_VERSION, version):
            package = None if os.path.islink(f"{root}/{place}") else package_at(f"{root}/{place}")
            if package and os.path.isfile(f"{package.path}/package.json"):
                demands = [Demand(package.name, [version], lock)]
                yield from excluded({package.name: package.version}, demands, _is_same_version, cure)


def _is_same_version(locked: str, installed: str) -> bool:
    return locked.lstrip("v=").partition("+")[0] == installed.lstrip("v=").partition("+")[0]


def _overrides(tree: Tree, lock: str, folders: list[str]) -> set[str]:
    """Return the names in the project's overrides, which may force a version outside a declared range."""
    manifests = (tree.document(posixpath.join(folder, "package.json")) for folder in folders)
    text = json.dumps([each.get(key) for each in manifests for key in ("overrides", "resolutions", "pnpm")])
    in_lock = re.findall(r"(?m)^overrides:\n((?:  .*\n)*)", tree.text(lock))
    return set(re.findall(_NAME, " ".join([text, *in_lock])))


def _composer(tree: Tree, folder: str, vendor: str) -> Iterator[Mismatch]:
    def versions(document: Mapping[str, object]) -> dict[str, str]:
        lists = [each for key in ("packages", "packages-dev") if isinstance(each := document.get(key), list)]
        return {
            str(table(each).get("name")): str(table(each).get("version")) for one in lists for each in one
        }

    lock = posixpath.join(folder, "composer.lock")
    demands = [Demand(name, [version], lock) for name, version in versions(tree.document(lock)).items()]
    installed = versions(read_json(f"{vendor}/composer/installed.json"))
    yield from excluded(installed, demands, _is_same_version, tree.command_in(folder, "composer install"))
    if not demands:  # A library commits no lock file.
        manifest = posixpath.join(folder, "composer.json")
        asked = table(tree.document(manifest), "require") | table(tree.document(manifest), "require-dev")
        demands = [Demand(name.lower(), [str(allowed)], manifest) for name, allowed in asked.items()]
        yield from excluded(installed, demands, composer_admits, tree.command_in(folder, "composer update"))
