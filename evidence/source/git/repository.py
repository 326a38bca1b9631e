"""What a git repository says about its commits. Nothing here writes to it or fetches."""

import hashlib
import os
import posixpath
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path
from typing import NamedTuple, Self

from evidence.model.digests import sha256
from evidence.model.errors import ToolError, UsageError
from evidence.model.startup import dataclass
from evidence.source.files import read_small
from evidence.source.git.command import Git, join_records, split_records
from evidence.source.git.objects import read_objects
from evidence.source.git.private import PrivateObjects

REGULAR = "100644"
EXECUTABLE = "100755"
SYMLINK = "120000"
GITLINK = "160000"

_NO_WORK_TREE = ("not a git repository (or any", "must be run in a work tree")
_LOCATION = (
    *("--show-toplevel", "--show-prefix", "--git-dir", "--git-common-dir"),
    *("--show-object-format", "--is-inside-work-tree"),
)


class _Location(NamedTuple):
    """Git's answers to `_LOCATION`."""

    top: str
    prefix: str
    git_dir: str
    common_dir: str
    hash_name: str
    inside_work_tree: str


class TreeEntry(NamedTuple):
    """A file, a symlink or a submodule's commit in a tree."""

    mode: str
    oid: str


@dataclass(frozen=True, eq=False)
class Repository:
    """A work tree, and the project's place in it. Threads may share one."""

    git: Git
    top: Path
    prefix: str
    git_dir: Path
    common_dir: Path
    hash_name: str
    private: PrivateObjects
    _trees: dict[str, Mapping[str, TreeEntry]] = field(default_factory=dict, repr=False)

    @classmethod
    def open(cls, root: Path, private: PrivateObjects | None = None) -> Self:
        """Find the work tree around a project's root.

        Raises UsageError (`not_a_repository`) outside one, and ToolError (`git_failed`) for a damaged one.
        """
        root = Path(os.path.realpath(root))
        outside = UsageError.of("not_a_repository", f"{root} is not in a git work tree", root)
        if not root.is_dir():
            raise outside
        found = _locate(Git(root))
        # Git takes a repository with a damaged HEAD for none, and carries on in the parent folder.
        if (found is None or found.prefix) and (root / ".git" / "HEAD").exists():
            raise ToolError.of("git_failed", f"git does not accept {root / '.git'}: it is damaged", root)
        if found is None or found.inside_work_tree != "true":
            raise outside
        top, private = Path(found.top), private or PrivateObjects()
        git_dirs = Path(found.git_dir), Path(found.common_dir)
        return cls(Git(top, private.variables), top, found.prefix, *git_dirs, found.hash_name, private)

    @classmethod
    def open_objects(cls, git_dir: Path, top: Path) -> Self | None:
        """Open a submodule's stored history, which outlives its checkout at `top`."""
        if not (git_dir / "HEAD").is_file():
            return None
        git = Git(git_dir, {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(git_dir)})
        hash_name = git.line("rev-parse", "--show-object-format")
        return cls(git, top, "", git_dir, git_dir, hash_name, PrivateObjects())

    @property
    def root(self) -> Path:
        return self.top / self.prefix

    @property
    def empty_tree(self) -> str:
        return hashlib.new(self.hash_name, b"tree 0\0").hexdigest()

    def real_commit(self, commit: str) -> str | None:
        """Return the commit that a private one was made from. Any other commit is its own."""
        return made.commit if (made := self.private.trees.get(commit)) else commit

    def temporary_parent(self) -> Path:
        """Choose a temporary folder outside every worktree, so that nothing finds one by walking up."""
        worktrees = self.worktrees()
        for place in (Path(name).resolve() for name in (tempfile.gettempdir(), "/tmp", "/var/tmp")):
            if not any(map(place.is_relative_to, worktrees)):
                return place
        raise UsageError.of("bad_usage", "the temporary folder is inside the repository", hint="Set TMPDIR.")

    def worktrees(self) -> list[Path]:
        """List the top of every worktree of the repository, this one first."""
        if not (self.common_dir / "worktrees").is_dir():
            return [self.top]
        entries = os.fsdecode(self.git.output("worktree", "list", "--porcelain")).split("\n\n")
        # A bare repository's entry has no HEAD.
        listed = (re.match(r"(?s)worktree (.*?)\nHEAD ", entry) for entry in entries)
        return list(dict.fromkeys([self.top, *(Path(found[1]).resolve() for found in listed if found)]))

    def checked_out(self, path: str) -> "Repository | None":
        """Open the submodule or nested repository whose work tree is at `path`, if there is one."""
        folder = self.top / path
        if not os.path.exists(folder / ".git") or folder.resolve() != folder:
            return None
        inner = Repository.open(folder, self.private)
        return inner if inner.top == folder else None

    def head(self) -> str | None:
        """Return the current commit, or None on a branch that has none yet."""
        reply = self.git.attempt("rev-parse", "--verify", "HEAD^{commit}")
        if reply.status == 0:
            return reply.output.decode().strip()
        names_object = self.git.attempt("rev-parse", "--verify", "--quiet", "HEAD").status == 0
        if not names_object and self.git.attempt("symbolic-ref", "--quiet", "HEAD").status == 0:
            return None
        raise ToolError.of("git_failed", f"HEAD names no readable commit: {reply.reason}")

    def commit_named(self, reference: str) -> str | None:
        """Return the commit that a branch, a tag or any other revision names, or None."""
        reply = self.git.attempt("rev-parse", "--verify", "-q", "--end-of-options", f"{reference}^{{commit}}")
        return None if reply.status else reply.output.decode().strip()

    def has_commit(self, sha: str) -> bool:
        """Tell whether this full id is a commit whose tree is here. `sha` may be hostile."""
        if not re.fullmatch("[0-9a-f]{40}" if self.hash_name == "sha1" else "[0-9a-f]{64}", sha):
            return False
        found = read_objects(self.git, [sha, f"{sha}^{{tree}}"], content=False)
        return [each.kind for each in found] == ["commit", "tree"]

    def lacks_blob(self, commit: str, path: str) -> bool:
        """Tell whether the commit has this file, and a partial clone never fetched it."""
        entry = self.entries(commit).get(path)
        return entry is not None and read_objects(self.git, [entry.oid], content=False)[0].kind == "missing"

    def tree_sha(self, commit: str) -> str:
        return self.git.line("rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}")

    def read_file(self, commit: str, path: str) -> bytes | None:
        """Read a committed file, through any symlinks that stay in the tree. Returns None if it is absent."""
        path = posixpath.normpath(path)
        if path.startswith("../") or "\0" in path:
            return None
        return read_objects(self.git, [f"{commit}:{path}"], "--follow-symlinks")[0].blob

    def read_blobs(self, names: Sequence[str]) -> list[bytes | None]:
        """Read files that are named by id or as `COMMIT:PATH`. One that this clone lacks is None."""
        return [found.blob for found in read_objects(self.git, names)]

    def read_entries(self, entries: Mapping[str, TreeEntry]) -> dict[str, bytes | None]:
        """Read a tree's files, by path. Git is started only for those whose bytes the checkout lacks."""
        found: dict[str, bytes | None] = {}
        for path, entry in entries.items():
            data = read_small(f"{self.top}/{path}")
            if hashlib.new(self.hash_name, b"blob %d\0%b" % (len(data), data)).hexdigest() == entry.oid:
                found[path] = data
        others = [path for path in entries if path not in found]
        return found | dict(zip(others, self.read_blobs([entries[path].oid for path in others]), strict=True))

    def tags(self, *selection: str) -> bytes:
        """List the tags with the objects that they name, in the format of `packed-refs`."""
        return self.git.output("for-each-ref", *selection, "--format=%(objectname) %(refname)", "refs/tags")

    def shallow(self) -> bytes:
        """List the commits at which a shallow clone's history is cut off, one a line."""
        file = self.common_dir / "shallow"
        return file.read_bytes() if file.is_file() else b""

    def history_digest(self, commit: str, tags: bytes | None = None) -> str:
        """Digest what git can tell a step beyond the files: the commit, its ancestors and the tags.

        This is the manifest's `history_sha256`. `commit` may be a private one, and `tags` default to today's.
        """
        made = self.private.trees.get(commit)
        name = f"{made.commit} {self.tree_sha(commit)}" if made else commit
        return sha256(b"\0".join([name.encode(), self.tags() if tags is None else tags, self.shallow()]))

    def describe(self, commit: str) -> str:
        return self.git.output("describe", "--tags", "--always", commit).decode(errors="replace").strip()

    def entries(self, commit: str) -> Mapping[str, TreeEntry]:
        """Return the whole tree of a commit, given by its id, in the order of the paths' bytes."""
        if commit not in self._trees:
            tree = {}
            for record in split_records(self.git.output("ls-tree", "-rz", "--full-tree", commit)):
                facts, _, path = record.partition("\t")
                mode, _, oid = facts.split(" ")
                tree[path] = TreeEntry(mode, oid)
            self._trees[commit] = tree
        return self._trees[commit]

    def is_ignored(self, path: Path) -> bool:
        """Tell whether git ignores this path, which is absolute or relative to the project root."""
        path = Path(os.path.normpath(self.root / path))
        if not path.is_relative_to(self.top):
            path = Path(os.path.realpath(path.parent), path.name)
        if self.top not in path.parents:
            return False
        parts = path.relative_to(self.top).parts
        # Git answers neither beyond a symlink nor inside a submodule.
        for depth in range(1, len(parts)):
            above = "/".join(parts[:depth])
            if (self.top / above).is_symlink():
                return self._ignores(above)
            if inner := self.checked_out(above):
                return self._ignores(above) or inner.is_ignored(path)
        return self._ignores("/".join(parts))

    def _ignores(self, path: str) -> bool:
        reply = self.git.attempt("check-ignore", "-z", "--stdin", feed=join_records([f"./{path}"]))
        if reply.status not in (0, 1) and "is in submodule" not in reply.reason:
            raise reply.failure()
        return reply.status == 0

    def ignored_files(self) -> list[str]:
        """List ignored paths under the project root. A wholly ignored folder is one item, `dir/`."""
        options = ("-z", "--others", "--ignored", "--exclude-standard", "--directory", "--full-name")
        listing = self.git.output("ls-files", *options, "--", f":(literal){self.prefix}")
        outermost: list[str] = []
        for path in sorted(split_records(listing)):
            if path != self.prefix and path.startswith(self.prefix):
                path = path.removeprefix(self.prefix)
                if not (outermost and outermost[-1].endswith("/") and path.startswith(outermost[-1])):
                    outermost.append(path)
        return outermost


def _locate(git: Git) -> _Location | None:
    asking = ("rev-parse", "--path-format=absolute")
    reply = git.attempt(*asking, *_LOCATION)
    if reply.status and any(phrase in reply.reason for phrase in _NO_WORK_TREE):
        return None
    lines = os.fsdecode(reply.checked()).split("\n")[:-1]
    if len(lines) != len(_LOCATION):  # a folder's name holds a newline
        lines = [git.line(*asking, question) for question in _LOCATION]
    return _Location(*lines)
