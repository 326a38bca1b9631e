"""A scenario's `copy`: ignored dependencies, brought from the checkout into the snapshot."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evidence.git.repository import Repository
from evidence.model.errors import UsageError
from evidence.model.layout import CONFIG_FILE
from evidence.snapshot.build import Snapshot
from evidence.snapshot.files import copy_file, is_real_folder

_INSTALL = "Install or build it first, as you do for the tests, or take it out of `copy` in evidence.toml."
_STAY_INSIDE = "In `copy`, name ignored files or folders inside the repository, such as node_modules."


def resolve_copies(repository: Repository, patterns: Sequence[str]) -> list[str]:
    """What the paths and globs name, relative to the project root."""
    paths = []
    for pattern in patterns:
        if not pattern or "\0" in pattern:
            raise _refusal(repr(pattern), "is no path", _STAY_INSIDE)
        # Before expanding it, so that a glob never walks the rest of the disk.
        if not Path(os.path.normpath(repository.root / pattern)).is_relative_to(repository.top):
            raise _refusal(pattern, "is outside the repository", _STAY_INSIDE)
        matches = _expand(repository.root, pattern)
        if not matches:
            raise _refusal(pattern, "matches nothing in the checkout", _INSTALL)
        for match in matches:
            _check_place(repository, match)
            paths.append(os.path.relpath(match, repository.root))
    return list(dict.fromkeys(paths))


def copy_dependencies(repository: Repository, snapshot: Snapshot, paths: Sequence[str]) -> None:
    """Make real copies, with their times. Whatever the snapshot already has stays as it is."""
    for path in paths:
        source = Path(os.path.normpath(repository.root / path))
        # Where a tracked link is on the way, the copy belongs at the place that it leads to.
        for place in (source, source.parent.resolve() / source.name):
            relative = place.relative_to(repository.top)
            if _make_folders(snapshot.top, relative.parent):
                _copy(str(source.resolve()), str(snapshot.top / relative), repository.top, snapshot.top)
                break


def _expand(root: Path, pattern: str) -> list[Path]:
    """The outermost matches. A name that exists is never read as a glob."""
    if os.path.lexists(root / pattern):
        found = [root / pattern]
    else:
        try:
            found = [path for path in root.glob(pattern) if ".git" not in path.relative_to(root).parts]
        except (ValueError, NotImplementedError, OSError) as error:
            raise _refusal(pattern, f"is no valid glob: {error}", _STAY_INSIDE) from error
    matches = {Path(os.path.normpath(path)) for path in found if os.path.isdir(path) or os.path.isfile(path)}
    return sorted(match for match in matches if matches.isdisjoint(match.parents))


def _check_place(repository: Repository, path: Path) -> None:
    name = os.path.relpath(path, repository.root)
    real = path.resolve()
    if repository.top.is_relative_to(real):
        raise _refusal(name, "holds the whole repository", _STAY_INSIDE)
    if not (path.is_relative_to(repository.top) and path.parent.resolve().is_relative_to(repository.top)):
        raise _refusal(name, "is outside the repository", _STAY_INSIDE)
    if ".git" in path.relative_to(repository.top).parts or real.is_relative_to(repository.common_dir):
        raise _refusal(name, "is in .git, of which a snapshot has its own", _STAY_INSIDE)


def _refusal(name: str, fault: str, hint: str) -> UsageError:
    return UsageError.of("bad_config", f"`copy` path `{name}` {fault}", CONFIG_FILE, hint)


def _make_folders(top: Path, relative: Path) -> bool:
    return all(_make_folder(str(top / folder)) for folder in (*reversed(relative.parents), relative))


def _make_folder(path: str) -> bool:
    """False if a file or a link has that name."""
    try:
        os.mkdir(path)
    except FileExistsError:
        return is_real_folder(path)
    return True


def _copy(source: str, target: str, checkout: Path, snapshot: Path) -> None:
    if not os.path.isdir(source):
        with suppress(FileExistsError):
            copy_file(source, target, keep_times=True)
        return
    pending, made = [(source, target)], []
    while pending:
        source, target = pending.pop()
        # A link may name a folder above the snapshot, which must not be copied into itself.
        if source != str(snapshot.parent.resolve()) and _make_folder(target):
            made.append((target, os.stat(source)))
            pending += _copy_level(source, target, checkout, snapshot)
    for folder, status in made:
        os.utime(folder, ns=(status.st_atime_ns, status.st_mtime_ns))


def _copy_level(source: str, target: str, checkout: Path, snapshot: Path) -> list[tuple[str, str]]:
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
                    copy_file(child.path, copy, keep_times=True)
                elif child.is_symlink():
                    os.symlink(_repointed(os.readlink(child), checkout, snapshot), copy)
                    status = child.stat(follow_symlinks=False)
                    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)
    return folders


def _repointed(link: str, checkout: Path, snapshot: Path) -> str:
    """An absolute link into the checkout would load the checkout's code."""
    if os.path.isabs(link):
        for spelling in (Path(os.path.normpath(link)), Path(os.path.realpath(link))):
            if spelling.is_relative_to(checkout):
                return str(snapshot / spelling.relative_to(checkout))
    return link
