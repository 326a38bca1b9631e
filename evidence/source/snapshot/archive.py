"""Extract a commit with `git archive`, and check the files blob for blob."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from typing import NamedTuple

from evidence.model.errors import ToolError
from evidence.model.startup import lazy_regex
from evidence.source.git.repository import GITLINK, Repository, TreeEntry
from evidence.source.snapshot.files import HashedFile, hash_file, parent_of, real_folders
from evidence.source.snapshot.git_dir import PrivateGit

# -m stamps the current time: with the commit's, a build tool would take old outputs for fresh.
_TAR = ("tar", "-x", "-m", "--no-same-owner", "--no-same-permissions", "-f", "-")
_TAR_VARIABLES = {"LC_ALL": "en_US.UTF-8" if sys.platform == "darwin" else "C", "COPYFILE_DISABLE": "1"}
_PARTIAL_CLONE = (
    " in this partial clone (`git sparse-checkout disable` fetches the rest; or set `inputs_only`)"
)
_UNSAFE_NAME = lazy_regex(r"/(?:\.|\.\.|\.git)/", re.IGNORECASE)


class Extracted(NamedTuple):
    """The files of a commit that were written, by path."""

    intact: dict[str, HashedFile]
    causes: dict[str, str]
    """Why each file that is not in `intact` differs from the commit's."""


def extract(
    repository: Repository,
    commit: str,
    private: PrivateGit,
    only: Collection[str] | None,
    meanwhile: Callable[[], object] | None,
) -> Extracted:
    """Write the commit's files, or `only` these. Raises ToolError if git cannot."""
    entries = repository.entries(commit)
    if _UNSAFE_NAME.search(f"/{'/'.join(entries)}/"):
        name = next(path for path in entries if _UNSAFE_NAME.search(f"/{path}/"))
        raise ToolError.of("git_failed", f"commit {commit[:7]} holds {name}, which git cannot check out")
    blobs = {path: entry for path, entry in entries.items() if entry.mode != GITLINK}
    if only is not None:
        blobs = {path: entry for path, entry in blobs.items() if path in only}
    with private.as_committed():
        with _unpacking(private, commit) if only is None else nullcontext():
            private.copy_tags()
            if meanwhile:
                meanwhile()
        hashed = _verify(private, blobs, repository.hash_name)
        if len(hashed) == len(blobs):
            return Extracted(hashed, {})
        # The archive stops at an absent blob, and some tars mangle some names. Git writes the rest
        # itself, and fails with its own reason if the cause was the disk or a damaged object.
        wrong = [path for path in blobs if path not in hashed]
        absent = private.absent_objects(blobs, wrong)
        private.write_index(entries, {})
        private.check_out(sorted(set(wrong).difference(absent)))
    hashed = _verify(private, blobs, repository.hash_name)
    causes = {path: "differs from its committed blob" for path in blobs if path not in hashed}
    causes |= {path: f"blob {blobs[path].oid[:7]} is not available" for path in absent}
    if absent and repository.git.attempt("config", "--get-regexp", r"\.promisor$|partialclone$").output:
        causes[absent[0]] += _PARTIAL_CLONE
    return Extracted(hashed, causes)


@contextmanager
def _unpacking(private: PrivateGit, commit: str) -> Iterator[None]:
    """Run `git archive | tar` during the block. The files are judged afterwards, so its status is not."""
    # --worktree-attributes only spares git building an index; `as_committed` outranks them all.
    command = ("archive", "--format=tar", "--worktree-attributes", commit)
    with private.git.start(*command) as archive, ExitStack() as stack:
        assert archive.stdout and archive.stderr
        with archive.stdout, suppress(FileNotFoundError):
            tar = subprocess.Popen(
                _TAR,
                stdin=archive.stdout,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=private.top,
                env={"PATH": os.environ.get("PATH", os.defpath), **_TAR_VARIABLES},
                start_new_session=True,
            )
            stack.enter_context(tar)
        try:
            yield
            archive.stderr.read()  # a pipe full of warnings would stall it
        except BaseException:
            archive.kill()  # which ends tar too
            raise


def _verify(private: PrivateGit, blobs: Mapping[str, TreeEntry], hash_name: str) -> dict[str, HashedFile]:
    top = f"{private.top}/"
    folders = real_folders(private.top, blobs)
    return {
        path: hashed
        for path, entry in blobs.items()
        if parent_of(path) in folders
        and (hashed := hash_file(top + path, hash_name))
        and hashed.entry == entry
    }
