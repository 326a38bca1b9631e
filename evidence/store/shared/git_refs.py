"""A store in a git remote: one ref under refs/evidence/ for each object, and no server of its own.

Each ref names a commit with no parent, whose files are the object's parts, in the order of their names.
"""

import hashlib
import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

from evidence.bundle.disk import temporary_folder
from evidence.model.limits import CHUNK, MIB
from evidence.source.git.command import Git
from evidence.source.git.remote import ALIAS, LOW_MEMORY, Remote
from evidence.source.git.repository import Repository
from evidence.store.shared.backend import GONE, Progress, batches, failure, too_large

_PREFIX = "refs/evidence/"
# Hosts refuse large blobs, and git holds a blob in memory whole.
_PART_BYTES = 8 * MIB
# A server keeps a push of over 100 objects as it came. Fewer are searched for deltas at every fetch.
_PARTS = 128
_ATTEMPTS = 3
_LISTING_SECONDS = 60
# With a fixed author and date, two who push one pack make one commit.
_COMMIT = "tree {}\nauthor evidence <> 0 +0000\ncommitter evidence <> 0 +0000\n\nEvidence\n"
_PART = re.compile(rb"100644 blob ([0-9a-f]+) +([0-9]+)\t[0-9]{6}")
_PUSH = ("push", "--progress", "--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
_FETCH = (
    "fetch",
    "--progress",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-prune",
    "--recurse-submodules=no",
)


class GitRefs:
    """The backend that keeps each object as a commit, under a ref of its own."""

    def __init__(self, remote: str, root: Path, interactive: bool) -> None:
        self._remote, self._root = Remote(remote, root, interactive), root
        self._commits: dict[str, str] = {}

    @cached_property
    def _repository(self) -> Repository:
        return Repository.open(self._root)

    @cached_property
    def _fetch_url(self) -> str:
        return self._remote.url("fetch")

    @cached_property
    def _push_url(self) -> str:
        return self._remote.url("push")

    def names(self, after: str = "") -> Sequence[str]:
        self._commits = self._list(self._fetch_url)
        return list(self._commits)

    def _list(self, url: str) -> dict[str, str]:
        reply = self._remote.run(url, ["ls-remote", "--refs", ALIAS, f"{_PREFIX}*"], seconds=_LISTING_SECONDS)
        if reply.status:
            raise failure("listed", reply.reason, url)
        rows = (line.partition("\t") for line in os.fsdecode(reply.output).splitlines())
        return {ref.removeprefix(_PREFIX): commit for commit, _, ref in rows if ref.startswith(_PREFIX)}

    @contextmanager
    def _scratch_objects(self) -> Iterator[Path]:
        """Yield a temporary folder for git's objects, so that the user's clone does not grow."""
        with temporary_folder("evidence-objects") as objects:
            (objects / "info").mkdir()
            (objects / "info/alternates").write_bytes(bytes(self._repository.common_dir / "objects") + b"\n")
            yield objects

    def upload(self, files: Sequence[Path], progress: Progress) -> None:
        for batch, advance in batches(files, progress):
            with self._scratch_objects() as objects:
                write = partial(_write_object, objects, self._repository.hash_name)
                self._create({file.name: _commit(file, write) for file in batch}, objects, advance)

    def _create(self, commits: dict[str, str], objects: Path, progress: Progress) -> None:
        """Push each commit to the ref of its name, unless the store has that ref."""
        for _ in range(_ATTEMPTS):
            # A lease with no value lets a ref be made, and never moved.
            leases = [f"--force-with-lease={_PREFIX}{name}:" for name in commits]
            refspecs = [f"{commit}:{_PREFIX}{name}" for name, commit in commits.items()]
            arguments = [*_PUSH, *leases, ALIAS, *refspecs]
            reply = self._remote.run(self._push_url, arguments, objects=objects, progress=progress)
            if reply.status == 0:
                return
            there = self._list(self._push_url)  # Another may have pushed the same, or held a lock.
            if not (commits := {name: commit for name, commit in commits.items() if name not in there}):
                return
        refusals = re.findall(r"(?m)^!.*\t(.*)", os.fsdecode(reply.output))
        raise failure("written", " ".join([*refusals[:1], reply.reason]), self._push_url)

    def download(
        self, names: Sequence[str], folder: Path, limit: int, progress: Progress
    ) -> Mapping[str, str]:
        skipped = {}
        for batch, advance in batches(names, progress):
            with self._scratch_objects() as objects:
                self._fetch(batch, objects, advance)
                git = Git(self._root, {"GIT_OBJECT_DIRECTORY": str(objects)}, LOW_MEMORY)
                for name in batch:
                    commit = self._commits.get(name)
                    if cause := _join_parts(git, commit, folder / name, limit) if commit else GONE:
                        skipped[name] = cause
        return skipped

    def _fetch(self, names: Sequence[str], objects: Path, progress: Progress) -> None:
        if not self._commits.keys() >= set(names):
            self.names()
        for _ in range(_ATTEMPTS):
            if not (refs := [_PREFIX + name for name in names if name in self._commits]):
                return
            arguments = [*_FETCH, ALIAS, *refs]
            reply = self._remote.run(self._fetch_url, arguments, objects=objects, progress=progress)
            if reply.status == 0:
                return
            self.names()  # One that was pruned meanwhile fails the whole fetch.
        raise failure("read", reply.reason, self._fetch_url)

    def delete(self, names: Sequence[str]) -> None:
        for batch, _ in batches(names, lambda _: None):
            reply = self._remote.run(
                self._push_url, [*_PUSH, ALIAS, *(f":{_PREFIX}{name}" for name in batch)]
            )
            if reply.status and not self._list(self._push_url).keys().isdisjoint(batch):
                raise failure("pruned", reply.reason, self._push_url)


def _write_object(objects: Path, hash_name: str, kind: bytes, content: bytes) -> str:
    """Write a loose git object without compressing it, and return its id.

    `git fast-import` would hash each byte several times, with its slow, collision-detecting SHA-1.
    """
    data = b"%b %d\0%b" % (kind, len(content), content)
    oid = hashlib.new(hash_name, data, usedforsecurity=False).hexdigest()
    (objects / oid[:2]).mkdir(exist_ok=True)
    (objects / oid[:2] / oid[2:]).write_bytes(zlib.compress(data, 0))
    return oid


def _commit(file: Path, write: Callable[[bytes, bytes], str]) -> str:
    """Write a commit that holds the file in parts, and return its id."""
    size = file.stat().st_size
    part_bytes = min(_PART_BYTES, size // _PARTS + 1) if size > MIB else MIB
    with open(file, "rb") as stream:
        blobs = [write(b"blob", part) for part in iter(partial(stream.read, part_bytes), b"")]
    tree = b"".join(b"100644 %06d\0%b" % (number, bytes.fromhex(blob)) for number, blob in enumerate(blobs))
    return write(b"commit", _COMMIT.format(write(b"tree", tree)).encode())


def _join_parts(git: Git, commit: str, target: Path, limit: int) -> str | None:
    """Write the object that a commit holds, or return why not."""
    listing = git.attempt("ls-tree", "--long", "--full-tree", "--end-of-options", commit)
    lines = listing.output.splitlines()
    parts = [part for line in lines if (part := _PART.fullmatch(line))]
    if listing.status or len(parts) != len(lines):
        return "its ref names no commit of a pack's parts"
    if sum(int(part[2]) for part in parts) > limit or len(parts) > limit // _PART_BYTES + _PARTS:
        return too_large(limit)
    with open(target, "wb") as file, git.start("cat-file", "--batch", fed=True) as process:
        assert process.stdin and process.stdout
        for blob, size in ((part[1], int(part[2])) for part in parts):
            process.stdin.write(blob + b"\n")
            process.stdin.flush()
            process.stdout.readline()
            for start in range(0, size, CHUNK):
                file.write(process.stdout.read(min(CHUNK, size - start)))
            process.stdout.readline()
    return None
