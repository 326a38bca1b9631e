"""Finds the folders beside the repository that its manifests name as dependencies, such as `file:../lib`."""

import os
from collections.abc import Mapping
from pathlib import Path

from evidence.model.startup import lazy_regex
from evidence.source.files import entries_of, read_small
from evidence.source.git.repository import Repository, TreeEntry

_MANIFEST = lazy_regex(
    r"(?:^|/)(?:(?:package|composer)\.json|(?:pyproject|Cargo)\.toml|go\.(?:mod|work)|Gemfile|Pipfile"
    r"|requirements[^/]*\.txt|pnpm-workspace\.yaml|pom\.xml|settings\.gradle(?:\.kts)?)$"
)
_BY_PATH = lazy_regex(
    r"""(?m)(?:\b(?:file|link|portal):|\b(?:path|url)"?[ \t]*(?:=>?|:)[ \t]*["']|=>[ \t]*"""
    r"""|<(?:relativePath|module)>\s*|\b(?:includeBuild|file)[ (]+["']"""
    r"""|^[ \t]*(?:(?:-e|--editable|use)[ \t=]+)?)(?:\./)?(\.\./[^\s"',;#\[)<\0]*)"""
)


def find_siblings(repository: Repository, files: Mapping[str, TreeEntry]) -> list[str]:
    """List, by relative path from the top, what the manifests among `files` name outside the repository.

    What those folders' own manifests name comes too. A worktree of this repository never does.
    """
    blobs = repository.read_entries({path: files[path] for path in files if _MANIFEST.search(path)})
    manifests = [(repository.top / path, blob or b"") for path, blob in blobs.items()]
    found: set[Path] = set()
    for manifest, content in manifests:
        for named in _BY_PATH.findall(os.fsdecode(content)):
            place = Path(os.path.normpath(manifest.parent / named))
            if place not in found and os.path.exists(place) and _is_apart(repository, place):
                found.add(place)
                own = (entry.path for entry in entries_of(str(place)) if _MANIFEST.search(entry.name))
                manifests += [(Path(path), read_small(path)) for path in own]
    outermost = (place for place in found if found.isdisjoint(place.parents))
    return sorted(os.path.relpath(place, repository.top) for place in outermost)


def parts_of(sibling: str) -> list[str]:
    """List what a run gets of a sibling: an archive, or a folder's children less its history and caches."""
    if not os.path.isdir(sibling):
        return [sibling]
    marks = ("pyvenv.cfg", "CACHEDIR.TAG")  # Cargo's `target` has the second, as most caches do.
    return [
        entry.path
        for entry in entries_of(sibling)
        if entry.name not in (".git", "__pycache__")
        and (entry.is_file() or entry.is_dir())
        and not any(os.path.exists(f"{entry.path}/{mark}") for mark in marks)
    ]


def _is_apart(repository: Repository, place: Path) -> bool:
    if place.is_relative_to(repository.top):
        return False
    real = place.resolve()
    return not any(real.is_relative_to(top) or top.is_relative_to(real) for top in repository.worktrees())
