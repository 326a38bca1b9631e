"""Reads the versions of a file that are not checked out here: on other refs, staged, or in a merge."""

import os

from evidence.source.git.repository import Repository

_BRANCHES = ("refs/heads", "refs/remotes", "refs/stash")


def tips(repository: Repository, *, unmerged_branches: bool = False) -> list[str]:
    """Return the ids of HEAD, each branch and each tag, or else of only the branches that HEAD lacks."""
    if (head := repository.head()) and unmerged_branches:
        own, selection = [], [f"--no-merged={head}", *_BRANCHES]
    else:
        own, selection = [head] if head else [], [*_BRANCHES, "refs/tags"]
    return sorted({*own, *repository.git.line("for-each-ref", "--format=%(objectname)", *selection).split()})


def origin_branches_at(repository: Repository, commit: str) -> list[str]:
    """Name the fetched branches of `origin` whose tip has this full id."""
    listed = repository.git.line("for-each-ref", "--format=%(objectname) %(refname)", "refs/remotes/origin")
    start = f"{commit} refs/remotes/origin/"
    return [line.removeprefix(start) for line in listed.split("\n") if line.startswith(start)]


def is_left_out(repository: Repository, path: str) -> bool:
    """Tell whether a sparse checkout lacks this tracked file. `path` is from the repository's top."""
    if os.path.lexists(repository.top / path):
        return False
    return repository.git.output("ls-files", "-t", "--", f":(literal){path}").startswith(b"S ")


def merge_base_of(repository: Repository, path: str) -> bytes | None:
    """Return what a file in an unfinished merge held before the sides parted. None if it is not in one."""
    if not repository.git.output("ls-files", "--unmerged", "--", f":(literal){path}"):
        return None
    return repository.read_blobs([f":1:{path}"])[0] or b""
