"""Whether the work tree differs from HEAD, whatever settings or index flags would hide."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from evidence.bundle.disk import temporary_folder
from evidence.model.layout import OwnOutputs
from evidence.model.startup import dataclass, lazy_regex
from evidence.source.git.command import Git, finish, join_records, split_records
from evidence.source.git.repository import GITLINK, Repository

_STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=all", "--ignore-submodules=dirty"),  # their insides get this same treatment
)
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10}
_TRUST_NOTHING = (
    "core.trustctime=true",
    "core.checkStat=default",
    "core.ignoreStat=false",
    "core.untrackedCache=false",
    "core.splitIndex=false",
)
# In `ls-files -v --stage`, a small letter is assume-unchanged and S is skip-worktree.
_FLAGGED_OR_GITLINK = lazy_regex(rb"\0((?:[a-zS] |. 160000 )[^\0]*)")


@dataclass(frozen=True)
class WorkingState:
    """HEAD, and the paths that differ from it, relative to the repository's top."""

    commit: str | None
    changed: tuple[str, ...]
    untracked: tuple[str, ...]

    @property
    def dirty(self) -> tuple[str, ...]:
        return self.changed + self.untracked


class Status(NamedTuple):
    """HEAD, and what differs from it. A path that was removed from the index can be in both sets."""

    commit: str | None
    changed: set[str]
    untracked: set[str]


def working_state(repository: Repository, own: OwnOutputs) -> WorkingState:
    """Return the status of the work tree, leaving out the tool's own outputs."""
    commit, changed, untracked = status_of(repository)
    return WorkingState(
        commit,
        tuple(sorted(path for path in changed if path not in own)),
        tuple(sorted(path for path in untracked - changed if path not in own)),
    )


def is_sparse(repository: Repository) -> bool:
    return repository.git.line("config", "--type=bool", "--default=false", "core.sparseCheckout") == "true"


def status_of(repository: Repository) -> Status:
    """Compare the work tree and its submodules with HEAD."""
    with temporary_folder("evidence-status") as scratch:
        git = strict_git(repository, scratch)
        with git.start(*_STATUS) as process:
            # Expanding a sparse index touches the user's objects, so only a folder that is there earns it.
            unusual = _unusual_records(git, "--sparse")
            if any(each[-1] == "/" and os.path.lexists(repository.top / _path_of(each)) for each in unusual):
                unusual = _unusual_records(git)
            status = finish("status", process).checked()
        if hidden := _hidden(repository, unusual):
            status = _without_flags(git, repository, hidden, scratch).output(*_STATUS)
    commit, changed, untracked = _read_status(status)
    for path in {_path_of(record) for record in unusual if record[2:8] == GITLINK}:
        folder = repository.top / path
        if submodule := repository.checked_out(path):
            _, inner_changed, inner_untracked = status_of(submodule)
            changed.update(f"{path}/{inner}" for inner in inner_changed)
            untracked.update(f"{path}/{inner}" for inner in inner_untracked)
        elif folder.is_dir() and not folder.is_symlink():  # git never looks into an absent submodule
            untracked.update(f"{path}/{name}" for name in os.listdir(folder))
    # Status calls a damaged branch unborn; `head` tells the two apart.
    return Status(commit or repository.head(), changed, untracked)


def strict_git(repository: Repository, scratch: Path) -> Git:
    """Return a git whose settings can neither hide a change nor write to the repository."""
    settings = [
        *_TRUST_NOTHING,
        # The LFS filter stores whatever it is shown, and installs hooks.
        f"lfs.storage={scratch / 'lfs'}",
        f"core.hooksPath={scratch / 'hooks'}",
    ]
    # These two settings are believed only on a file system that needs them.
    if not os.access(repository.common_dir / "config", os.X_OK):
        settings.append("core.fileMode=true")
    if not os.path.lexists(repository.top / ".GIT"):
        settings.append("core.ignoreCase=false")
    return replace(repository.git, settings=tuple(settings))


def _unusual_records(git: Git, *options: str) -> list[str]:
    """List the index records of submodules, and those that are flagged to be skipped."""
    index = b"\0" + git.output("ls-files", "-z", "-v", "--stage", *options)
    return [os.fsdecode(record) for record in _FLAGGED_OR_GITLINK.findall(index)]


def _path_of(index_record: str) -> str:
    return index_record.partition("\t")[2]


def _hidden(repository: Repository, records: list[str]) -> list[str]:
    """List the index records that git would not compare. What a sparse checkout leaves out is no change."""
    flagged = [record for record in records if record[0] not in "HM"]
    if not flagged or not is_sparse(repository):
        return flagged
    top = repository.top
    return [record for record in flagged if record[0] not in "Ss" or os.path.lexists(top / _path_of(record))]


def _without_flags(git: Git, repository: Repository, records: list[str], scratch: Path) -> Git:
    """Return git on a copy of the index in which these entries have neither flags nor cached times."""
    index = shutil.copy2(repository.git_dir / "index", scratch / "index")
    git = Git(git.folder, {"GIT_INDEX_FILE": str(index)}, (*git.settings, "index.sparse=false"))
    git.output("update-index", "-z", "--index-info", feed=join_records([record[2:] for record in records]))
    return git


def _read_status(status: bytes) -> Status:
    commit, changed, untracked = None, set(), set()
    for record in split_records(status):
        if record.startswith("# branch.oid ") and not record.endswith("(initial)"):
            commit = record.rpartition(" ")[2]
        elif record[0] == "?":
            untracked.add(record[2:])
        elif record[0] != "#":
            changed.add(record.split(" ", _FIELDS_BEFORE_PATH[record[0]])[-1])
    return Status(commit, changed, untracked)
