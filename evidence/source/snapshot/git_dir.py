"""A snapshot's own `.git`. It borrows the user's objects, and has no remote, hook or credential."""

import hashlib
import os
import struct
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from evidence.source.git.command import Git, join_records
from evidence.source.git.objects import read_objects
from evidence.source.git.private import as_alternate
from evidence.source.git.repository import Repository, TreeEntry
from evidence.source.snapshot.files import HashedFile

_CONFIG = """\
[core]
\trepositoryformatversion = {version}
\tbare = false
\tfilemode = true
\tautocrlf = false
\teol = lf
\tfsmonitor = false
\tattributesFile = /dev/null
[gc]
\tauto = 0
[maintenance]
\tauto = false
[submodule]
\tactive = .
"""
_AS_COMMITTED = "* -export-ignore -export-subst -text -eol -ident -filter -working-tree-encoding\n"
_INDEX_ENTRY = struct.Struct(">10I")
_ASSUME_UNCHANGED = 0x8000
_LOW = 0xFFFFFFFF


class PrivateGit:
    """Writes a snapshot's `.git`. `git init` and its kin would cost five processes, and copy templates."""

    def __init__(self, source: Repository, commit: str, top: Path) -> None:
        self.top = top
        self._source = source
        self._folder = top / ".git"
        self.git = Git(top, {"GIT_DIR": str(self._folder), "GIT_WORK_TREE": str(top)}, user_settings=False)
        for name in ("objects/info", "refs/heads", "refs/tags", "info"):
            (self._folder / name).mkdir(parents=True)
        config = _CONFIG.format(version=int(source.hash_name != "sha1"))
        if source.hash_name != "sha1":
            config += f"[extensions]\n\tobjectformat = {source.hash_name}\n"
        (self._folder / "config").write_text(config)
        # Uncommitted work shows as staged on its commit, so that `git describe --dirty` tells the truth.
        made = source.private.trees.get(commit)
        head = made.commit if made and made.source != "combined" else commit
        (self._folder / "HEAD").write_text(f"{head or 'ref: refs/heads/main'}\n")
        alternate = as_alternate(source.common_dir / "objects")
        (self._folder / "objects/info/alternates").write_bytes(alternate + b"\n")
        if made:
            source.private.copy_to(self._folder / "objects")
        if shallow := source.shallow():
            (self._folder / "shallow").write_bytes(shallow)

    def copy_tags(self) -> None:
        staged = self._folder / "packed-refs.new"  # git may be reading this folder
        staged.write_bytes(self._source.tags())
        staged.rename(self._folder / "packed-refs")

    @contextmanager
    def as_committed(self) -> Iterator[None]:
        """Switch off every attribute that drops a file or changes its bytes."""
        attributes = self._folder / "info/attributes"
        attributes.write_text(_AS_COMMITTED)
        yield
        attributes.unlink()

    def absent_objects(self, entries: Mapping[str, TreeEntry], paths: list[str]) -> list[str]:
        """Return those of `paths` whose blobs a partial clone never fetched."""
        found = read_objects(self.git, [entries[path].oid for path in paths], content=False)
        return [path for path, each in zip(paths, found, strict=True) if each.kind == "missing"]

    def check_out(self, paths: list[str]) -> None:
        """Write these files from the index."""
        self.git.output("checkout-index", "--force", "-z", "--stdin", feed=join_records(paths))

    def write_index(
        self,
        entries: Mapping[str, TreeEntry],
        hashed: Mapping[str, HashedFile],
        assumed: Collection[str] = (),
    ) -> None:
        """Write index format 2 from entries in path order.

        With the statuses in `hashed`, even plumbing finds the tree clean, and git hashes nothing again.
        """
        parts = [b"DIRC", struct.pack(">II", 2, len(entries))]
        for path, (mode, oid) in entries.items():
            name = os.fsencode(path)
            flags = min(len(name), 0xFFF) | (_ASSUME_UNCHANGED if path in assumed else 0)
            facts = _index_facts(int(mode, 8), hashed.get(path))
            record = b"".join((facts, bytes.fromhex(oid), flags.to_bytes(2), name))
            parts.append(record + bytes(8 - len(record) % 8))
        index = b"".join(parts)
        (self._folder / "index").write_bytes(index + hashlib.new(self._source.hash_name, index).digest())


def _index_facts(mode: int, hashed: HashedFile | None) -> bytes:
    if hashed is None:
        return _INDEX_ENTRY.pack(0, 0, 0, 0, 0, 0, mode, 0, 0, 0)
    status = hashed.status
    changed, changed_ns = divmod(status.st_ctime_ns, 10**9)
    modified, modified_ns = divmod(status.st_mtime_ns, 10**9)
    return _INDEX_ENTRY.pack(
        changed & _LOW,
        changed_ns,
        modified & _LOW,
        modified_ns,
        status.st_dev & _LOW,
        status.st_ino & _LOW,
        mode,
        status.st_uid,
        status.st_gid,
        status.st_size & _LOW,
    )
