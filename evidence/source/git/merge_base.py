"""Finds the commit that a change starts from, and the files that it touches."""

import re
import shlex

from evidence.model.errors import UsageError
from evidence.source.git.command import split_records
from evidence.source.git.repository import Repository


def merge_base(repository: Repository, reference: str, head: str) -> str:
    """Return the merge base. Raises UsageError, with the command that fetches it, if the clone lacks it."""
    if (named := repository.commit_named(reference)) is None:
        message = f"--base `{reference}` names no commit of this clone"
    elif (found := repository.git.attempt("merge-base", named, head)).status:
        message = f"this clone has no commit that `{reference}` and HEAD share"
    elif _may_hide_a_newer(repository, base := found.output.decode().strip(), named, head):
        message = f"this clone is too shallow to show the newest commit that `{reference}` and HEAD share"
    else:
        return base
    raise UsageError.of("not_found", message, hint=f"Fetch it: `{_fetch_command(repository, reference)}`.")


def _may_hide_a_newer(repository: Repository, base: str, *tips: str) -> bool:
    """Tell whether a shallow history is cut off between a merge base and the tips that it was found for."""
    shallow = repository.shallow().decode().split()
    if base in tips or base in map(repository.real_commit, tips) or not shallow:
        return False
    since = repository.git.line("rev-list", *tips, f"^{base}").split()
    return not set(shallow).isdisjoint(since)


def renames(repository: Repository, base: str, head: str) -> dict[str, str]:
    """Map each path that git takes to have moved between two commits to its new path."""
    options = ("-r", "-z", "--find-renames", "--diff-filter=R", "--name-status")
    records = split_records(repository.git.output("diff-tree", *options, base, head, "--"))
    return dict(zip(records[1::3], records[2::3], strict=True))


def _fetch_command(repository: Repository, reference: str) -> str:
    git = repository.git
    remotes = git.line("remote").split() or ["origin"]
    unshallow = ["--unshallow"] if git.line("rev-parse", "--is-shallow-repository") == "true" else []
    name = re.split("[~^]", reference)[0].removeprefix("refs/remotes/")
    remote = next((remote for remote in remotes if name.startswith(f"{remote}/")), None)
    if remote:
        wanted = [f"{name.removeprefix(f'{remote}/')}:refs/remotes/{name}"]
    elif name in ("HEAD", "@", "") or name.startswith("-"):
        wanted = []
    else:  # A commit needs no name; a branch or tag does.
        wanted = [name if re.fullmatch("[0-9a-f]{40,64}", name) else f"{name}:{name}"]
    usual = "origin" if "origin" in remotes else remotes[0]
    return shlex.join(["git", "fetch", *unshallow, remote or usual, *wanted])


def files_changed(repository: Repository, base: str, head: str) -> list[str]:
    """List the paths, from the repository's top, that `head` adds or changes."""
    before = repository.entries(base)
    return [path for path, entry in repository.entries(head).items() if before.get(path) != entry]
