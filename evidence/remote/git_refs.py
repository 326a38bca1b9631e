"""A store in a git remote: one ref under refs/evidence/ for each object, and no server of its own.

Each ref names a commit with no parent, whose files are the object's parts, in the order of their names.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from evidence.disk import temporary_folder
from evidence.git.command import Git, finish
from evidence.git.remote import ALIAS, Remote
from evidence.git.repository import Repository
from evidence.model.limits import CHUNK, MIB
from evidence.remote.backend import GONE, Progress, batches, failure, too_large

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
_SMALL_WINDOWS = ("core.compression=0", "core.packedGitWindowSize=8m", "core.packedGitLimit=32m")


class GitRefs:
    """The backend that keeps each object as a commit, under a ref of its own."""

    def __init__(self, remote: str, root: Path, interactive: bool) -> None:
        self._remote, self._root = Remote(remote, root, interactive), root
        self._commits: dict[str, str] = {}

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
            raise failure("listed", reply.reason)
        rows = (line.partition("\t") for line in os.fsdecode(reply.output).splitlines())
        return {ref.removeprefix(_PREFIX): commit for commit, _, ref in rows if ref.startswith(_PREFIX)}

    @contextmanager
    def _scratch_objects(self) -> Iterator[Git]:
        """Yield a git that writes objects to a temporary folder, so that the user's clone does not grow."""
        objects = str(Repository.open(self._root).common_dir / "objects")
        with temporary_folder("evidence-objects") as folder:
            (folder / "info").mkdir()
            (folder / "info/alternates").write_bytes(os.fsencode(objects) + b"\n")
            yield Git(self._root, {"GIT_OBJECT_DIRECTORY": str(folder)}, _SMALL_WINDOWS)

    def upload(self, files: Sequence[Path], progress: Progress) -> None:
        for batch, advance in batches([str(file) for file in files], progress):
            with self._scratch_objects() as git:
                self._create({Path(file).name: _commit(git, file) for file in batch}, git, advance)

    def _create(self, commits: dict[str, str], git: Git, progress: Progress) -> None:
        for _ in range(_ATTEMPTS):
            # A lease with no value lets a ref be made, and never moved.
            leases = [f"--force-with-lease={_PREFIX}{name}:" for name in commits]
            refspecs = [f"{commit}:{_PREFIX}{name}" for name, commit in commits.items()]
            arguments = [*_PUSH, *leases, ALIAS, *refspecs]
            reply = self._remote.run(
                self._push_url, arguments, variables=dict(git.variables), progress=progress
            )
            if reply.status == 0:
                return
            there = self._list(self._push_url)  # Another may have pushed the same, or held a lock.
            if not (commits := {name: commit for name, commit in commits.items() if name not in there}):
                return
        refusals = re.findall(r"(?m)^!.*\t(.*)", os.fsdecode(reply.output))
        raise failure("written", " ".join([*refusals[:1], reply.reason]))

    def download(
        self, names: Sequence[str], folder: Path, limit: int, progress: Progress
    ) -> Mapping[str, str]:
        skipped = {}
        for batch, advance in batches(names, progress):
            with self._scratch_objects() as git:
                self._fetch(batch, git, advance)
                for name in batch:
                    commit = self._commits.get(name)
                    if cause := _join_parts(git, commit, folder / name, limit) if commit else GONE:
                        skipped[name] = cause
        return skipped

    def _fetch(self, names: Sequence[str], git: Git, progress: Progress) -> None:
        if not self._commits.keys() >= set(names):
            self.names()
        for _ in range(_ATTEMPTS):
            if not (refs := [_PREFIX + name for name in names if name in self._commits]):
                return
            arguments = [*_FETCH, ALIAS, *refs]
            reply = self._remote.run(
                self._fetch_url, arguments, variables=dict(git.variables), progress=progress
            )
            if reply.status == 0:
                return
            self.names()  # One that was pruned meanwhile fails the whole fetch.
        raise failure("read", reply.reason)

    def delete(self, names: Sequence[str]) -> None:
        for batch, _ in batches(names, lambda _: None):
            reply = self._remote.run(
                self._push_url, [*_PUSH, ALIAS, *(f":{_PREFIX}{name}" for name in batch)]
            )
            if reply.status and not self._list(self._push_url).keys().isdisjoint(batch):
                raise failure("pruned", reply.reason)


def _commit(git: Git, file: str) -> str:
    size = os.path.getsize(file)
    part_bytes = min(_PART_BYTES, size // _PARTS + 1) if size > MIB else MIB
    with git.start("fast-import", "--quiet", "--depth=0", fed=True) as process, open(file, "rb") as stream:
        assert process.stdin
        parts = 0
        with suppress(BrokenPipeError):  # Git says why below.
            while part := stream.read(part_bytes):
                parts += 1
                process.stdin.writelines([b"blob\nmark :%d\ndata %d\n" % (parts, len(part)), part])
        questions = b"".join(b"get-mark :%d\n" % number for number in range(1, parts + 1))
        blobs = finish("fast-import", process, questions).checked().split()
    entries = [b"100644 blob %s\t%06d\n" % (blob, number) for number, blob in enumerate(blobs)]
    tree = git.output("mktree", feed=b"".join(entries)).decode().strip()
    commit = git.output("hash-object", "-w", "-t", "commit", "--stdin", feed=_COMMIT.format(tree).encode())
    return commit.decode().strip()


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
