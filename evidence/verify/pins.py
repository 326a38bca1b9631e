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
from evidence.git.versions import is_left_out, read_blobs, tips
from evidence.model import layout
from evidence.model.config import Paths
from evidence.model.errors import Refusal, UsageError
from evidence.project import Project
from evidence.store.baselines import Baselines

_ROW = re.compile(rf"^({layout.ID})\t({layout.RUN_ID})\t".encode(), re.MULTILINE)


class PinnedInputs(NamedTuple):
    """What a pin tested. A newer failure of the same may contradict it, and so must outlast pruning."""

    scenario: str
    inputs_sha256: str
    newest_run_id: str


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
    pinned = _pinned_at(project, [*tips(project.repository), ":0"])
    for folder in _worktree_folders(project):
        index = read_document(folder / layout.INDEX)
        pinned |= run_ids_in([index, *(read_document(folder / pin / layout.RUNS) for pin in _pins(index))])
    return pinned


def pinned_inputs(project: Project) -> set[PinnedInputs]:
    """Return what each pin of this checkout, a branch, a tag or a worktree tested, without validating it."""
    folders, files = {project.baselines.root}, (layout.MANIFEST, layout.RUNS)
    documents: list[bytes | None] = []
    with suppress(UsageError):  # There is no repository.
        folders.update(_worktree_folders(project))
        committed = _committed_pins(_indexes_at(project, [*tips(project.repository), ":0"]))
        documents += read_blobs(project.repository, [f"{pin}/{name}" for pin in committed for name in files])
    on_disk = [folder / pin for folder in folders for pin in _pins(read_document(folder / layout.INDEX))]
    documents += [_read_if_sound(pin / name) for pin in on_disk for name in files]
    return set(filter(None, map(_inputs_of, documents[::2], documents[1::2])))


def _read_if_sound(path: Path) -> bytes | None:
    with suppress(Refusal):
        return read_document(path)
    return None


def _inputs_of(manifest: bytes | None, runs: bytes | None) -> PinnedInputs | None:
    with suppress(Refusal, KeyError):  # A pin this damaged opens no gate.
        keys = parse_pairs(manifest or b"")
        newest = max(run_ids_in([runs]), default=keys["run_id"])
        return PinnedInputs(keys["scenario"], keys["inputs_sha256"], newest)
    return None


def _worktree_folders(project: Project) -> list[Path]:
    repository = project.repository
    return [top / repository.prefix / project.baselines.relative for top in repository.worktrees()]


def _pinned_at(project: Project, commits: Sequence[str]) -> set[str]:
    indexes = _indexes_at(project, commits)
    tables = [f"{pin}/{layout.RUNS}" for pin in _committed_pins(indexes)]
    return run_ids_in([*indexes, *read_blobs(project.repository, tables)])


def _indexes_at(project: Project, commits: Sequence[str]) -> dict[bytes | None, str]:
    """Map each different index of these commits to a `COMMIT:FOLDER` that holds it."""
    repository, prefix = project.repository, project.repository.prefix
    configs = read_blobs(repository, [f"{commit}:{prefix}{layout.CONFIG_FILE}" for commit in commits])
    relative = {config: _baselines_folder(config) for config in set(configs)}
    folders = [
        f"{commit}:{prefix}{relative[config]}" for commit, config in zip(commits, configs, strict=True)
    ]
    indexes = read_blobs(repository, [f"{folder}/{layout.INDEX}" for folder in folders])
    return dict(zip(indexes, folders, strict=True))


def _committed_pins(indexes: Mapping[bytes | None, str]) -> list[str]:
    return [f"{folder}/{pin}" for index, folder in indexes.items() for pin in _pins(index or b"")]


def _pins(index: bytes) -> list[str]:
    """Return the folder of each pin, relative to the index."""
    return [f"{name.decode()}/{run_id.decode()}" for name, run_id in _ROW.findall(index)]


def _baselines_folder(config: bytes | None) -> str:
    """Read only this key, as another branch's evidence.toml may be for another release of this tool."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        folder: str = posixpath.normpath(
            tomllib.loads((config or b"").decode("utf-8-sig"))["paths"]["baselines"]
        )
        if "\0" not in folder and not folder.startswith(("/", "..")):
            return folder
    return Paths.model_construct().baselines
