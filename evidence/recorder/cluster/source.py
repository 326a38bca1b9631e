"""A commit as one archive for workers, and the checkout that a worker makes of it.

The archive has the commit's tree, submodules and LFS objects, and the commits and tags before it, so that
`git describe` gives the same answer. It has no older or ignored file, no other branch and no git settings.
"""

import io
import shutil
import tarfile
from pathlib import Path

from evidence.bundle.disk import temporary_folder
from evidence.source.files import file_digest
from evidence.source.git.command import Git
from evidence.source.git.repository import Repository
from evidence.source.snapshot.build import Snapshot, snapshot_commit


def archive_commit(repository: Repository, commit: str) -> tuple[bytes, Snapshot]:
    """Pack a commit for `check_out`, as a tar of git folders without work trees.

    The snapshot's files are gone on return. Its `problems` say what this clone lacks of the commit.
    """
    with temporary_folder("evidence-source") as scratch:
        # A snapshot finds the submodules and LFS objects, exactly as a run would.
        snapshot = snapshot_commit(repository, commit, scratch / "snapshot")
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for number, part in enumerate(snapshot.repositories):
                git_dir = scratch / f"git-{number}"
                _write_git_dir(part.repository, part.commit, git_dir)
                for path in part.lfs_files:
                    _add_lfs_object(snapshot.top / part.prefix / path, git_dir)
                tar.add(git_dir, f"{part.prefix}.git")
    return buffer.getvalue(), snapshot


def _write_git_dir(repository: Repository, commit: str, git_dir: Path) -> None:
    git = repository.git
    for name in ("objects/pack", "refs"):
        (git_dir / name).mkdir(parents=True)
    # The length of a short id depends on the number of objects, and is part of what `git describe` says.
    abbrev = len(git.line("rev-parse", "--short", commit))
    (git_dir / "config").write_text(
        f"[core]\nrepositoryformatversion = 1\nabbrev = {abbrev}\n"
        f"[extensions]\nobjectformat = {repository.hash_name}\n"
    )
    (git_dir / "HEAD").write_text(f"{commit}\n")
    if shallow := repository.shallow():
        (git_dir / "shallow").write_bytes(shallow)
    tags = repository.tags(f"--merged={commit}")
    (git_dir / "packed-refs").write_bytes(tags)
    listing = ("rev-list", "--objects", "--missing=allow-any", "--stdin")
    tips = b"\n".join([commit.encode(), *(line.split()[0] for line in tags.splitlines()), b""])
    whole = f"{commit}\n{repository.real_commit(commit) or commit}\n"
    objects = git.output(*listing, "--no-walk", feed=whole.encode())
    objects += git.output(*listing, "--filter=tree:0", feed=tips)
    pack = git.output("pack-objects", "--quiet", "--stdout", "--delta-base-offset", feed=objects)
    Git(git_dir, {"GIT_DIR": str(git_dir)}, user_settings=False).output("index-pack", "--stdin", feed=pack)


def _add_lfs_object(file: Path, git_dir: Path) -> None:
    oid = file_digest(str(file))
    (folder := git_dir / "lfs/objects" / oid[:2] / oid[2:4]).mkdir(parents=True, exist_ok=True)
    file.replace(folder / oid)


def check_out(archive: bytes, commit: str, folder: Path) -> Snapshot:
    """Unpack an archive in an empty folder, and return a checkout of its commit there."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            target = folder / "objects" / member.name
            if content := tar.extractfile(member):
                with open(target, "xb") as file:
                    shutil.copyfileobj(content, file)
            else:
                target.mkdir(parents=True)
    return snapshot_commit(Repository.open(folder / "objects"), commit, folder / "checkout")
