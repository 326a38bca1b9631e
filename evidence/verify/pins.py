"""What git knows about the pins, beyond the index on disk."""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evidence.bundle.files import read_document
from evidence.bundle.parse import parse_pairs
from evidence.model import layout
from evidence.model.config import Paths
from evidence.model.errors import Refusal, UsageError
from evidence.source.git.versions import is_left_out, tips
from evidence.store.baselines import Baselines
from evidence.store.project import Project

_ROW = re.compile(rf"({layout.ID})\t({layout.RUN_ID})\t".encode())


class Pinned(NamedTuple):
    """What pruning must leave."""

    run_ids: set[str]
    """The ids of the pins and their runs. Their local folders stay, to ship products and repair a pin."""
    oldest: dict[tuple[str, str], str]
    """By scenario and inputs, the last run of the oldest pin. Any failure after it contradicts that pin."""


def require_index_on_disk(project: Project, baselines: Baselines) -> None:
    """Raise a Refusal if a sparse checkout leaves out the index, which would then pass for an empty one."""
    folder = project.repository.prefix + baselines.relative
    if is_left_out(project.repository, f"{folder}/{layout.INDEX}"):
        hint = f"In the repository's top folder, run `git sparse-checkout add {shlex.quote(folder)}`."
        raise Refusal.of("missing_file", "this sparse checkout leaves it out", baselines.index_path, hint)


def _run_ids_in(documents: Iterable[bytes | None]) -> set[str]:
    """Return every run id in these files, so that a broken row still protects its bundle."""
    return {
        found.decode() for each in set(documents) for found in re.findall(layout.RUN_ID.encode(), each or b"")
    }


def pinned_on_unmerged_branches(project: Project) -> set[str]:
    """Return the runs and batches that a merge of another branch could pin here."""
    indexes = _indexes_at(project, tips(project.repository, unmerged_branches=True))
    return _run_ids_in([*indexes, *_read_from_pins(project, indexes, layout.RUNS)])


def pinned_anywhere(project: Project) -> Pinned:
    """Return what this checkout, a branch, a tag, git's index or any worktree pins, without validating it.

    Raises a Refusal if this checkout's index cannot be read, as nobody could then say what is pinned.
    """
    project.baselines.index()
    folders = {project.baselines.root}
    indexes: list[bytes | None] = []
    manifests: list[bytes | None] = []
    tables: list[bytes | None] = []
    with suppress(UsageError):  # There is no repository.
        repository = project.repository
        folders |= {top / repository.prefix / project.baselines.relative for top in repository.worktrees()}
        committed = _indexes_at(project, [*tips(repository), ":0"])
        indexes += committed
        manifests += _read_from_pins(project, committed, layout.MANIFEST)
        tables += _read_from_pins(project, committed, layout.RUNS)
    for folder in folders:
        indexes.append(index := read_document(folder / layout.INDEX))
        for pin in _pins(index):
            manifests.append(_read_if_sound(folder / pin / layout.MANIFEST))
            tables.append(read_document(folder / pin / layout.RUNS))
    newest_first = sorted(filter(None, map(_inputs_of, manifests, tables)), reverse=True)
    return Pinned(_run_ids_in([*indexes, *tables]), dict(newest_first))


def _read_if_sound(path: Path) -> bytes | None:
    with suppress(Refusal):
        return read_document(path)
    return None


def _inputs_of(manifest: bytes | None, runs: bytes | None) -> tuple[tuple[str, str], str] | None:
    with suppress(Refusal, KeyError):  # A pin this damaged opens no gate.
        keys = parse_pairs(manifest or b"")
        newest = max(_run_ids_in([runs]), default=keys["run_id"])
        return (keys["scenario"], keys["inputs_sha256"]), newest
    return None


def _indexes_at(project: Project, commits: Sequence[str]) -> dict[bytes | None, str]:
    """Map each different index of these commits to a `COMMIT:FOLDER` that holds it."""
    repository, prefix = project.repository, project.repository.prefix
    configs = repository.read_blobs([f"{commit}:{prefix}{layout.CONFIG_FILE}" for commit in commits])
    relative = {config: _baselines_folder(config) for config in set(configs)}
    folders = [
        f"{commit}:{prefix}{relative[config]}" for commit, config in zip(commits, configs, strict=True)
    ]
    indexes = repository.read_blobs([f"{folder}/{layout.INDEX}" for folder in folders])
    return dict(zip(indexes, folders, strict=True))


def _read_from_pins(project: Project, indexes: Mapping[bytes | None, str], name: str) -> list[bytes | None]:
    """Read one file of each pin that these committed indexes name."""
    paths = [f"{folder}/{pin}/{name}" for index, folder in indexes.items() for pin in _pins(index or b"")]
    return project.repository.read_blobs(paths)


def _pins(index: bytes) -> list[str]:
    """Return the folder of each pin, relative to the index."""
    rows = filter(None, map(_ROW.match, index.splitlines()))
    return [f"{row[1].decode()}/{row[2].decode()}" for row in rows]


def _baselines_folder(config: bytes | None) -> str:
    """Read only this key, as another branch's evidence.toml may be for another release of this tool."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        folder: str = posixpath.normpath(
            tomllib.loads((config or b"").decode("utf-8-sig"))["paths"]["baselines"]
        )
        if "\0" not in folder and not folder.startswith(("/", "..")):
            return folder
    return Paths.model_construct().baselines
