"""What git knows about the pins, beyond the index on disk."""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterable, Sequence
from contextlib import suppress

from evidence.bundle.files import read_document
from evidence.git.versions import is_left_out, read_blobs, tips
from evidence.model import layout
from evidence.model.config import Paths
from evidence.model.errors import Refusal
from evidence.project import Project
from evidence.store.baselines import Baselines

_ROW = re.compile(rf"^({layout.ID})\t({layout.RUN_ID})\t".encode(), re.MULTILINE)


def require_index_on_disk(project: Project, baselines: Baselines) -> None:
    """Raise a Refusal if a sparse checkout leaves out the index, which would then pass for an empty one."""
    folder = project.repository.prefix + baselines.relative
    if is_left_out(project.repository, f"{folder}/{layout.INDEX}"):
        hint = f"In the repository's top folder, run `git sparse-checkout add {shlex.quote(folder)}`."
        raise Refusal.of("missing_file", "this sparse checkout leaves it out", baselines.index_path, hint)


def run_ids_in(documents: Iterable[bytes | None]) -> set[str]:
    """Return every run id in these files, so that a broken row still protects its bundle."""
    return {
        found.decode() for each in set(documents) for found in re.findall(layout.RUN_ID.encode(), each or b"")
    }


def pinned_on_unmerged_branches(project: Project) -> set[str]:
    """Return the runs and batches that a merge of another branch could pin here."""
    return _pinned_at(project, tips(project.repository, unmerged_branches=True))


def pinned_anywhere(project: Project) -> set[str]:
    """Return the runs and batches that a branch, a tag, git's index or any worktree pins."""
    repository = project.repository
    pinned = _pinned_at(project, [*tips(repository), ":0"])
    for top in repository.worktrees():
        folder = top / repository.prefix / project.baselines.relative
        index = read_document(folder / layout.INDEX)
        pinned |= run_ids_in([index, *(read_document(folder / name) for name in _run_tables(index))])
    return pinned


def _pinned_at(project: Project, commits: Sequence[str]) -> set[str]:
    repository, prefix = project.repository, project.repository.prefix
    configs = read_blobs(repository, [f"{commit}:{prefix}{layout.CONFIG_FILE}" for commit in commits])
    relative = {config: _baselines_folder(config) for config in set(configs)}
    folders = [
        f"{commit}:{prefix}{relative[config]}" for commit, config in zip(commits, configs, strict=True)
    ]
    indexes = read_blobs(repository, [f"{folder}/{layout.INDEX}" for folder in folders])
    one_of_each = dict(zip(indexes, folders, strict=True))
    tables = [
        f"{folder}/{name}" for index, folder in one_of_each.items() for name in _run_tables(index or b"")
    ]
    return run_ids_in([*indexes, *read_blobs(repository, tables)])


def _run_tables(index: bytes) -> list[str]:
    """Return where each pin would list its runs, if it were a batch."""
    return [f"{name.decode()}/{run_id.decode()}/{layout.RUNS}" for name, run_id in _ROW.findall(index)]


def _baselines_folder(config: bytes | None) -> str:
    """Read only this key, as another branch's evidence.toml may be for another release of this tool."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        folder: str = posixpath.normpath(
            tomllib.loads((config or b"").decode("utf-8-sig"))["paths"]["baselines"]
        )
        if "\0" not in folder and not folder.startswith(("/", "..")):
            return folder
    return Paths.model_construct().baselines
