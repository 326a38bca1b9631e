"""Finds what a scenario's `copy` names in the checkout."""

import os
from collections.abc import Sequence
from pathlib import Path

from evidence.model.errors import UsageError
from evidence.model.layout import CONFIG_FILE
from evidence.model.startup import lazy_regex
from evidence.source.git.repository import Repository

_INSTALL = "Install or build it first, as you do for the tests, or take it out of `copy` in evidence.toml."
_STAY_INSIDE = "In `copy`, name ignored files or folders inside the repository, such as node_modules."
# Each developer has their own or none, and CI sets variables instead.
_LOCAL_SETTINGS = lazy_regex(r"\.env(?:\..*)?")


def resolve_copies(repository: Repository, patterns: Sequence[str]) -> list[str]:
    """Return what the paths and globs name, relative to the project root. Raises UsageError for none."""
    paths = []
    for pattern in patterns:
        if not pattern or "\0" in pattern:
            raise _refusal(repr(pattern), "is no path", _STAY_INSIDE)
        # Before expanding it, so that a glob never walks the rest of the disk.
        if not Path(os.path.normpath(repository.root / pattern)).is_relative_to(repository.top):
            raise _refusal(pattern, "is outside the repository", _STAY_INSIDE)
        matches = _expand(repository.root, pattern)
        if not matches and not _LOCAL_SETTINGS.fullmatch(os.path.basename(pattern)):
            raise _refusal(pattern, "matches nothing in the checkout", _INSTALL)
        for match in matches:
            _check_place(repository, match)
            paths.append(os.path.relpath(match, repository.root))
    return list(dict.fromkeys(paths))


def _expand(root: Path, pattern: str) -> list[Path]:
    """Return the outermost matches. A name that exists is never read as a glob."""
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
