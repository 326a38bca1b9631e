"""The isolated copy of a project that a scenario runs in."""

import os
from collections.abc import Callable, Collection
from dataclasses import field
from pathlib import Path
from typing import NamedTuple

from evidence.model.startup import dataclass
from evidence.source.git.inputs import Inputs
from evidence.source.git.repository import GITLINK, Repository, TreeEntry
from evidence.source.snapshot.archive import extract
from evidence.source.snapshot.conversions import fill_from_lfs, find_conversions
from evidence.source.snapshot.files import (
    HashedFile,
    hash_file,
    parent_of,
    real_folders,
    settled_before,
)
from evidence.source.snapshot.git_dir import PrivateGit
from evidence.source.snapshot.submodules import find_submodule

IsUnopened = Callable[[str], bool] | None


class SourceRepository(NamedTuple):
    """The repository, or a submodule, from which part of a snapshot was written."""

    prefix: str
    repository: Repository
    commit: str
    lfs_files: list[str]
    """The files whose content came from LFS, by their paths below `prefix`."""


@dataclass
class Snapshot:
    """A copy of the project. With no `problems`, its files are the commit's tree, blob for blob."""

    top: Path
    root: Path
    problems: list[str] = field(default_factory=list)
    _submodule_of: dict[str, str] = field(default_factory=dict)
    """For each problem that is a submodule's absence: the path of that submodule."""
    siblings: list[str] = field(default_factory=list)
    """The folders beside the checkout that were copied beside `top`."""
    repositories: list[SourceRepository] = field(default_factory=list, repr=False)
    _files: dict[str, HashedFile] = field(default_factory=dict, repr=False)
    _settled_before: int = 0
    _empty: Collection[str] = ()

    def problems_for(self, inputs: Inputs) -> list[str]:
        """Return the `problems`, less the absence of submodules that `inputs` leave out."""
        left_out = {
            problem for problem, path in self._submodule_of.items() if not inputs.need_submodule(path)
        }
        return [each for each in self.problems if each not in left_out]

    def changed(self, inputs: Inputs, is_unopened: IsUnopened = None) -> list[str]:
        """List the inputs whose bytes, executable bit or type are no longer what the steps were given.

        A file that is known to be unopened is not read, unless its status has changed.
        """
        submodules = tuple(f"{path}/" for path, entry in inputs.entries.items() if entry.mode == GITLINK)
        paths = [path for path in self._files if path in inputs.entries or path.startswith(submodules)]
        folders = real_folders(self.top, paths)
        top = f"{self.top}/"
        return sorted(
            path
            for path in paths
            if parent_of(path) not in folders
            or not self._is_intact(top + path, self._files[path], is_unopened)
        )

    def _is_intact(self, path: str, before: HashedFile, is_unopened: IsUnopened) -> bool:
        then = before.status
        try:
            now = os.lstat(path)
            # A step can put mtime back, but not ctime.
            looks_the_same = now.st_ctime_ns == then.st_ctime_ns and now[:7] == then[:7]
            if looks_the_same and (
                then.st_ctime_ns < self._settled_before or (is_unopened and is_unopened(path))
            ):
                return True
            after = hash_file(path, "sha1" if len(before.entry.oid) == 40 else "sha256")
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return False
        return after is not None and after.entry == before.entry


def snapshot_commit(
    repository: Repository,
    commit: str,
    destination: Path,
    only: Inputs | None = None,
    empty: Collection[str] = (),
    meanwhile: Callable[[], object] | None = None,
) -> Snapshot:
    """Extract `commit`, or `only` these files of it, into `destination`, a new folder in a private one.

    The submodules in `empty` stay empty, so that no test can depend on one whose changes go unnoticed.
    `meanwhile` is called while git and tar write the files.
    """
    (top := destination.absolute()).mkdir()
    snapshot = Snapshot(top, top / repository.prefix, _empty=empty)
    _add_commit(snapshot, repository, commit, "", only.entries if only else None, meanwhile)
    snapshot.root.mkdir(parents=True, exist_ok=True)
    snapshot._settled_before = settled_before(destination.parent)
    return snapshot


def _add_commit(
    snapshot: Snapshot,
    repository: Repository,
    commit: str,
    prefix: str,
    only: Collection[str] | None = None,
    meanwhile: Callable[[], object] | None = None,
) -> None:
    private = PrivateGit(repository, commit, snapshot.top / prefix)
    entries = repository.entries(commit)
    hashed, causes = extract(repository, commit, private, only, meanwhile)
    left_out = set() if only is None else entries.keys() - only
    # Git reads an absent .gitattributes from the index.
    has_unseen_rules = any(path.endswith(".gitattributes") for path in left_out)
    converted, in_lfs = find_conversions(private, hashed, has_unseen_rules)
    if converted:
        private.write_index(entries, {})
        private.check_out(converted)
    if in_lfs:
        causes |= fill_from_lfs(repository, private.top, in_lfs)
    for path in converted + in_lfs:
        hashed[path] = hash_file(f"{private.top}/{path}", repository.hash_name) or hashed[path]
    # Without the LFS filter, git would call every filled file modified, and it would miss those left out.
    private.write_index(entries, hashed, assumed={*in_lfs, *left_out})
    snapshot._files.update({prefix + path: file for path, file in hashed.items()} if prefix else hashed)
    filled = [path for path in in_lfs if path not in causes]
    snapshot.repositories.append(SourceRepository(prefix, repository, commit, filled))
    snapshot.problems += [f"{prefix}{path}: {cause}" for path, cause in causes.items()]
    for path, entry in entries.items():
        if entry.mode == GITLINK and path not in left_out:
            _add_submodule(
                snapshot, find_submodule(repository, commit, path, entry.oid), entry, prefix + path
            )


def _add_submodule(snapshot: Snapshot, submodule: Repository | None, entry: TreeEntry, path: str) -> None:
    (snapshot.top / path).mkdir(parents=True, exist_ok=True)
    if path in snapshot._empty:
        return
    if submodule:
        _add_commit(snapshot, submodule, entry.oid, f"{path}/")
    else:
        snapshot.problems.append(problem := f"{path}: submodule commit {entry.oid[:7]} is not available")
        snapshot._submodule_of[problem] = path
