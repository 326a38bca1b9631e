"""Find a submodule's recorded commit on this machine."""

from collections.abc import Iterator

from evidence.source.git.command import split_records
from evidence.source.git.repository import GITLINK, Repository


def find_submodule(
    parent: Repository, parent_commit: str | None, path: str, commit: str
) -> Repository | None:
    """Return a repository that has the commit of the submodule at `path`, or None."""
    places = _places(parent, parent_commit, path)
    return next((place for place in places if place and place.has_commit(commit)), None)


def absent_submodules(repository: Repository, commit: str | None) -> Iterator[str]:
    """Yield, by path from the top, a commit's submodules and theirs whose commits are not on this machine."""
    for path, entry in (repository.entries(commit) if commit else {}).items():
        if entry.mode != GITLINK:
            continue
        if submodule := find_submodule(repository, commit, path, entry.oid):
            yield from (f"{path}/{inner}" for inner in absent_submodules(submodule, entry.oid))
        else:
            yield path


def _places(parent: Repository, parent_commit: str | None, path: str) -> Iterator[Repository | None]:
    yield parent.checked_out(path)
    # A submodule that was moved, removed or never set up in this linked worktree is kept by its name.
    listing = parent.git.attempt("config", "-z", "--list", f"--blob={parent_commit}:.gitmodules")
    for record in split_records(listing.output):
        key, _, value = record.partition("\n")
        name = key.removeprefix("submodule.").removesuffix(".path")
        if key == f"submodule.{name}.path" and value == path and ".." not in name.split("/"):
            for git_dir in dict.fromkeys((parent.git_dir, parent.common_dir)):
                yield Repository.open_objects(git_dir / f"modules/{name}", parent.top / path)
    # Under extensions.submodulePathConfig git chooses the folder's name, and `deinit` forgets its choice.
    for git_dir in dict.fromkeys((parent.git_dir, parent.common_dir)):
        for folder in sorted(git_dir.glob("modules/*")):
            yield Repository.open_objects(folder, parent.top / path)
