"""Where a checkout differs from the blobs: line ends, encodings and `$Id$` by attribute, and LFS."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from evidence.model.startup import lazy_regex
from evidence.source.files import file_digest
from evidence.source.git.command import join_records, split_records
from evidence.source.git.repository import SYMLINK, Repository
from evidence.source.snapshot.files import HashedFile
from evidence.source.snapshot.git_dir import PrivateGit

_MAY_CONVERT = lazy_regex(rb"eol=crlf|ident|working-tree-encoding|filter=lfs")
_POINTER_BYTES = 1024
_POINTER = lazy_regex(
    rb"version https://\S+/spec/v1\r?\n(?:.*\n)*?oid sha256:([0-9a-f]{64})\r?\nsize (\d+)\s*"
)


class Conversions(NamedTuple):
    """The paths that a checkout would not write as their blobs."""

    converted: list[str]
    in_lfs: list[str]


def find_conversions(
    private: PrivateGit, hashed: Mapping[str, HashedFile], has_unseen_rules: bool
) -> Conversions:
    """Find the files that git converts, and those that LFS holds, by the committed attributes alone."""
    rules = [
        path for path in hashed if path.endswith(".gitattributes") and hashed[path].entry.mode != SYMLINK
    ]
    if not has_unseen_rules and not any(
        _MAY_CONVERT.search((private.top / path).read_bytes()) for path in rules
    ):
        return Conversions([], [])
    files = [path for path, file in hashed.items() if file.entry.mode != SYMLINK]
    fields = split_records(
        private.git.output("check-attr", "--all", "-z", "--stdin", feed=join_records(files))
    )
    converted, in_lfs = set(), set()
    for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        if (name, value) == ("filter", "lfs"):
            in_lfs.add(path)
        elif (name, value) in (("eol", "crlf"), ("ident", "set")) or (
            name == "working-tree-encoding" and value not in ("set", "unset")
        ):
            converted.add(path)
    return Conversions(sorted(converted - in_lfs), sorted(in_lfs))


def fill_from_lfs(repository: Repository, top: Path, paths: list[str]) -> dict[str, str]:
    """Replace pointers with their content, from this machine. Returns the cause of each failure."""
    storage = repository.common_dir / (repository.git.line("config", "--default=", "lfs.storage") or "lfs")
    causes = {}
    for path in paths:
        target = top / path
        pointer = _POINTER.fullmatch(target.read_bytes()) if target.stat().st_size <= _POINTER_BYTES else None
        if pointer is None:  # committed whole, before the rule was there
            continue
        oid, size = pointer[1].decode(), int(pointer[2])
        # The digest decides, so the checkout's own copy is as good as the stored one.
        places = (storage / "objects" / oid[:2] / oid[2:4] / oid, repository.top / path)
        if not any(_copy_if_intact(place, target, oid, size) for place in places):
            target.write_bytes(pointer[0])
            causes[path] = f"LFS object {oid[:7]} is not available"
    return causes


def _copy_if_intact(source: Path, target: Path, oid: str, size: int) -> bool:
    if not os.path.isfile(source) or source.stat().st_size != size:
        return False
    shutil.copyfile(source, target)
    return file_digest(str(target)) == oid
