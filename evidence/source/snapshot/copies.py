"""Copies the dependencies that no commit holds: a scenario's `copy`, and folders beside the repository."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evidence.model.startup import lazy_regex
from evidence.source.dependencies.siblings import parts_of
from evidence.source.git.repository import Repository
from evidence.source.snapshot.build import Snapshot
from evidence.source.snapshot.files import copy_file, is_real_folder

# These names beside a snapshot are taken.
_OF_THE_RECORDER = lazy_regex(r"\.\./(?:snapshot|isolation|node|logs|(?:out|outputs)(?:-[^/]*)?)(?:/|$)")


def copy_dependencies(repository: Repository, snapshot: Snapshot, paths: Sequence[str]) -> None:
    """Make real copies, with their times. Whatever the snapshot already has stays as it is."""
    for path in paths:
        source = Path(os.path.normpath(repository.root / path))
        # Where a tracked link is on the way, the copy belongs at the place that it leads to.
        for place in (source, source.parent.resolve() / source.name):
            relative = place.relative_to(repository.top)
            if _make_folders(snapshot.top, relative.parent):
                _copy(str(source.resolve()), str(snapshot.top / relative), repository.top, snapshot)
                break


def copy_siblings(repository: Repository, snapshot: Snapshot, paths: Sequence[str]) -> None:
    """Copy dependencies such as `../lib` to the same place beside the snapshot. Call it before the rest."""
    for path in (path for path in paths if not _OF_THE_RECORDER.match(path)):
        snapshot.siblings.append(sibling := os.path.normpath(repository.top / path))
        for part in parts_of(sibling):
            target = os.path.normpath(snapshot.top / os.path.relpath(part, repository.top))
            os.makedirs(os.path.dirname(target), exist_ok=True)
            _copy(os.path.realpath(part), target, repository.top, snapshot)


def _make_folders(top: Path, relative: Path) -> bool:
    return all(_make_folder(str(top / folder)) for folder in (*reversed(relative.parents), relative))


def _make_folder(path: str) -> bool:
    """Make a folder if it is absent. Returns False if a file or a link has that name."""
    try:
        os.mkdir(path)
    except FileExistsError:
        return is_real_folder(path)
    return True


def _copy(source: str, target: str, checkout: Path, snapshot: Snapshot) -> None:
    if not os.path.isdir(source):
        with suppress(FileExistsError):
            copy_file(source, target)
        return
    pending, made = [(source, target)], []
    while pending:
        source, target = pending.pop()
        # A link may name a folder above the snapshot, which must not be copied into itself.
        if source != str(snapshot.top.parent.resolve()) and _make_folder(target):
            made.append((target, os.stat(source)))
            pending += _copy_level(source, target, checkout, snapshot)
    for folder, status in made:
        os.utime(folder, ns=(status.st_atime_ns, status.st_mtime_ns))


def _copy_level(source: str, target: str, checkout: Path, snapshot: Snapshot) -> list[tuple[str, str]]:
    """Copy one folder's files and links, and return its subfolders. FIFOs and devices stay behind."""
    folders = []
    with os.scandir(source) as children:
        for child in children:
            copy = f"{target}/{child.name}"
            is_folder = child.is_dir(follow_symlinks=False)
            # A `.git` file or link leads to the user's repository; one that exists is the snapshot's own.
            if child.name == ".git" and (not is_folder or os.path.lexists(copy)):
                continue
            with suppress(FileExistsError):
                if is_folder:
                    folders.append((child.path, copy))
                elif child.is_file(follow_symlinks=False):
                    copy_file(child.path, copy)
                elif child.is_symlink():
                    os.symlink(_repointed(child.path, checkout, snapshot), copy)
                    status = child.stat(follow_symlinks=False)
                    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)
    return folders


def _repointed(path: str, checkout: Path, snapshot: Snapshot) -> str:
    """Return the target for the copy of a link.

    An absolute link into the checkout must lead into the snapshot, or it would load the checkout's code.
    A relative link out of the checkout must still lead to the same place, or to its copy.
    """
    link = os.readlink(path)
    if os.path.isabs(link):
        for spelling in (Path(os.path.normpath(link)), Path(os.path.realpath(link))):
            if spelling.is_relative_to(checkout):
                return str(snapshot.top / spelling.relative_to(checkout))
    elif Path(path).is_relative_to(checkout):
        target = Path(os.path.normpath(Path(path).parent / link))
        return link if any(map(target.is_relative_to, [str(checkout), *snapshot.siblings])) else str(target)
    return link
