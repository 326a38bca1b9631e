"""Makes a tree that nobody committed: from the files on disk, from the index, or by editing a commit's.

Each function returns the id of a private commit (see `private.py`), which the `Repository` then reads like
any other. Where nothing differs, it returns the commit that it started from.
"""

import os
import stat
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evidence.bundle.disk import scratch_folder
from evidence.model.errors import UsageError
from evidence.model.findings import join_truncated
from evidence.model.layout import OwnOutputs
from evidence.source.git.command import join_records, split_records
from evidence.source.git.private import MadeTree
from evidence.source.git.repository import GITLINK, REGULAR, Repository, TreeEntry
from evidence.source.git.status import is_sparse, status_of, strict_git

_LARGEST_TEXT = 16 << 20


def tree_of_worktree(repository: Repository, own: OwnOutputs, prefix: str = "") -> str:
    """Make the tree that `git add --all` would stage, with the edits inside submodules too.

    The tool's own outputs stay as they are staged. `prefix` is the path of a submodule, for `own`.
    """
    head, changed, untracked = status_of(repository)
    dirty = {path.removesuffix("/") for path in changed | untracked if prefix + path not in own}
    if head and not dirty:
        return head
    entries, left_out = _read_index(repository)
    nested = {path for path, entry in entries.items() if entry.mode == GITLINK}
    nested |= {path.removesuffix("/") for path in untracked if path.endswith("/")}
    # What lies in another repository is that one's to report.
    dirty = {next((above for above in _folders_above(path) if above in nested), path) for path in dirty}
    on_disk = []
    for path in sorted(dirty - left_out):
        if path not in entries and path not in untracked and path not in nested:
            continue  # It was removed from the index, and is now ignored.
        mode = _mode_on_disk(repository.top, path)
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            on_disk.append(path)
        elif not (stat.S_ISDIR(mode) and path in nested):
            entries.pop(path, None)
        elif inner := repository.checked_out(path):
            entries[path] = TreeEntry(GITLINK, tree_of_worktree(inner, own, f"{prefix}{path}/"))
    return _commit(repository, MadeTree("worktree", head, ()), head, entries, on_disk)


def tree_of_index(repository: Repository) -> str:
    """Make the tree that `git commit` would record. Raises UsageError while a conflict is unresolved."""
    head, git = repository.head(), repository.git
    # `commit -a` and `commit FILE` give their hooks a temporary index. Another repository's is not ours.
    if index := os.environ.get("GIT_INDEX_FILE"):
        folder = (repository.top / index).parent.resolve()
        if folder == repository.git_dir.resolve() or not (folder / "HEAD").exists():
            git = replace(git, variables={**git.variables, "GIT_INDEX_FILE": str(repository.top / index)})
    options = ("--cached", "-z", "--no-renames", "--ita-invisible-in-index", "--ignore-submodules=none")
    records = split_records(git.output("diff-index", *options, head or repository.empty_tree, "--"))
    entries, conflicts = dict(repository.entries(head)) if head else {}, []
    for facts, path in zip(records[::2], records[1::2], strict=True):
        _, mode, _, oid, status = facts.split(" ")
        entries.pop(path, None)
        if status == "U":
            conflicts.append(path)
        elif status != "D":
            entries[path] = TreeEntry(mode, oid)
    if conflicts:
        message = f"these have conflicts, so nothing can be committed: {join_truncated(conflicts)}"
        raise UsageError.of("bad_usage", message, hint="Resolve them, and `git add` them.")
    return _commit(repository, MadeTree("index", head, ()), head, entries)


def edit_tree(repository: Repository, commit: str, changes: Mapping[str, TreeEntry | bytes | None]) -> str:
    """Make a commit's tree with these paths, from the repository's top, changed.

    Bytes are a file's new content, and None removes it. A new file replaces a folder that is in its way.
    """
    before = repository.entries(commit)
    entries = {path: entry for path, entry in before.items() if path not in changes}
    for path, change in changes.items():
        if isinstance(change, bytes):
            _private_folder(repository)
            oid = repository.private.write("blob", change, repository.hash_name)
            entries[path] = TreeEntry(before[path].mode if path in before else REGULAR, oid)
        elif change:
            entries[path] = change
    return _commit(repository, MadeTree("combined", repository.real_commit(commit), ()), commit, entries)


def moved_here(repository: Repository, commit: str, prefix: str) -> str:
    """Make a commit's tree with the project moved from the folder `prefix`, such as `old/`, to today's."""
    entries = {path: entry for path, entry in repository.entries(commit).items() if path.startswith(prefix)}
    moved = {repository.prefix + path.removeprefix(prefix): entry for path, entry in entries.items()}
    return edit_tree(repository, commit, {**dict.fromkeys(entries), **moved})


def _commit(
    repository: Repository,
    origin: MadeTree,
    parent: str | None,
    entries: Mapping[str, TreeEntry],
    on_disk: Sequence[str] = (),
) -> str:
    """Write `entries`, with the files `on_disk` added as git would add them, as a child of `parent`."""
    if parent and not on_disk and entries == repository.entries(parent):
        return parent
    tree = _write_tree(repository, entries, on_disk)
    if parent and tree == repository.tree_sha(parent):
        return parent
    parents = [parent] if parent else []
    # The commit that ends a merge has both parents, and they decide its merge base with a branch.
    if origin.source != "combined" and (merging := repository.git_dir / "MERGE_HEAD").is_file():
        parents += merging.read_text().split()
    who = f"evidence <> {int(time.time())} +0000"
    lines = [f"tree {tree}", *(f"parent {each}" for each in parents), f"author {who}", f"committer {who}"]
    text = "\n".join([*lines, "", f"Uncommitted tree ({origin.source})", ""])
    commit = repository.private.write("commit", text.encode(), repository.hash_name)
    before = repository.entries(origin.commit) if origin.commit else {}
    changed = {path for path, _ in before.items() ^ repository.entries(commit).items()}
    if origin.commit and not changed:
        return origin.commit
    repository.private.trees[commit] = origin._replace(changed=tuple(sorted(changed)))
    return commit


def _private_folder(repository: Repository) -> Path:
    return repository.private.create(
        lambda: scratch_folder(repository.temporary_parent(), "evidence-objects", 0o700)
    )


def _write_tree(repository: Repository, entries: Mapping[str, TreeEntry], on_disk: Sequence[str]) -> str:
    objects = _private_folder(repository)
    with tempfile.TemporaryDirectory(dir=objects.parent) as scratch:
        # It sees none of the user's objects, as git would touch each one that it finds already there.
        variables = {"GIT_OBJECT_DIRECTORY": str(objects), "GIT_INDEX_FILE": f"{scratch}/index"}
        git = strict_git(repository, Path(scratch))
        settings = (*git.settings, "core.sparseCheckout=false", "core.safecrlf=false", "core.fsync=none")
        git = replace(git, variables=variables, settings=settings)
        records = [f"{mode} {oid}\t{path}" for path, (mode, oid) in entries.items()]
        git.output("update-index", "-z", "--index-info", feed=join_records(records))
        if on_disk:
            _copy_what_git_consults(repository, entries, set(on_disk))
            options = ("--add", "--remove", "--replace", "-z", "--stdin")
            git.output("update-index", *options, feed=join_records(list(on_disk)))
        return git.line("write-tree", "--missing-ok")


def _copy_what_git_consults(
    repository: Repository, entries: Mapping[str, TreeEntry], on_disk: Collection[str]
) -> None:
    """Copy the blobs that decide how a file is added: attributes, and an old version that has CRLF."""
    wanted = [
        entry.oid
        for path, entry in entries.items()
        if path.endswith(".gitattributes")
        or (path in on_disk and os.lstat(repository.top / path).st_size < _LARGEST_TEXT)
    ]
    for blob in repository.read_blobs(wanted):
        if blob is not None:
            repository.private.write("blob", blob, repository.hash_name)


def _read_index(repository: Repository) -> tuple[dict[str, TreeEntry], set[str]]:
    """Return the staged entries, and those of them that a sparse checkout leaves out."""
    entries, skipped = {}, set()
    for record in split_records(repository.git.output("ls-files", "-z", "-t", "--stage")):
        facts, _, path = record.partition("\t")
        tag, mode, oid, _ = facts.split(" ")
        entries[path] = TreeEntry(mode, oid)
        if tag == "S" and not os.path.lexists(repository.top / path):
            skipped.add(path)
    return entries, skipped if skipped and is_sparse(repository) else set()


def _folders_above(path: str) -> list[str]:
    return [path[:end] for end, character in enumerate(path) if character == "/"]


def _mode_on_disk(top: Path, path: str) -> int:
    """Return a path's `st_mode`, or 0 if it is gone or lies beyond a symlink."""
    try:
        is_reached = all(stat.S_ISDIR(os.lstat(top / above).st_mode) for above in _folders_above(path))
        return os.lstat(top / path).st_mode if is_reached else 0
    except (FileNotFoundError, NotADirectoryError):
        return 0
