"""`evidence pack` and `unpack`: move a bundle between machines as one file."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from evidence.bundle.open import inspected
from evidence.disk import new_file, publish, staging
from evidence.model.errors import UsageError
from evidence.model.layout import CHECKSUMS, CONFIG_FILE, INDEX, LOCK, RUN_ID, SIGNATURE_SUFFIX
from evidence.model.outcome import Outcome, Summary, summary_fields
from evidence.project import AnyPath, Project, locate
from evidence.store.folders import block_prune, ensure_folder
from evidence.store.install import install_bundle, refuse_conflicts
from evidence.store.pack import write_pack


@dataclass(frozen=True, kw_only=True)
class FiledResult(Summary, Outcome):
    """A bundle that was packed or unpacked. `path` is what was written."""


def writable(output: AnyPath) -> Path:
    """Resolve a command's `--output`, and make its folder.

    Raises UsageError where it would land in a bundle, or on another of the tool's own files.
    """
    target = Path(os.path.realpath(output))
    if target.exists() and not target.is_file():
        raise UsageError.of("bad_usage", "--output must name a regular file", output)
    if target.name in (CONFIG_FILE, INDEX) or target.name.endswith(SIGNATURE_SUFFIX):
        raise UsageError.of(
            "bad_usage", "--output names one of the tool's own files", output, "Write it elsewhere."
        )
    if any((folder / LOCK).exists() and (folder / CHECKSUMS).exists() for folder in target.parents):
        raise UsageError.of("bad_usage", "--output is inside a sealed bundle", output, "Write it elsewhere.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise UsageError.of(
            "bad_usage", "--output's folder is a file", output, "Write it elsewhere."
        ) from None
    return target


def is_replaceable(path: Path, first_member: str) -> bool:
    """Tell whether a file is empty, or a .tar.zst whose first member's name matches this pattern.

    Any other file may be the user's own, such as a product, and must not be overwritten.
    """
    import zstandard

    try:
        with zstandard.open(path) as tar:
            return not path.stat().st_size or re.match(first_member.encode(), tar.read(100)) is not None
    except zstandard.ZstdError:
        return False


def pack(path: AnyPath, output: AnyPath, *, project: AnyPath = ".") -> FiledResult:
    """Write a bundle, its runs and their signatures as one file, which replaces only an earlier pack.

    Raises a Refusal for a damaged bundle, and UsageError for another file in the way.
    """
    with inspected(locate(Project.search(project), path)) as bundle:
        manifest = bundle.require_valid().manifest
        target = writable(output)
        if target.exists() and not is_replaceable(target, f"{RUN_ID}/"):
            raise UsageError.of("already_exists", "it exists, and is not a pack", target)
        with staging(target.parent) as folder:
            with new_file(folder / "pack") as file:
                write_pack(bundle, file)
            publish(folder / "pack", target)
    return FiledResult(**summary_fields(manifest, target), ok=True)


def unpack(file: AnyPath, *, project: AnyPath = ".") -> FiledResult:
    """Copy a pack's bundles into the artifacts. Raises a Refusal if it is damaged, or an id is taken."""
    found = Project.find(project)
    if not os.path.isfile(file):
        raise UsageError.of(
            "not_found", "there is no such pack", file, "Name a file made by `evidence pack`."
        )
    artifacts = found.artifacts
    with inspected(Path(file)) as bundle:
        manifest = bundle.require_valid().manifest
        refuse_conflicts(bundle.with_children(), artifacts.folder_for)
        with block_prune(artifacts):
            stage_in = ensure_folder(artifacts.folder_for(manifest.kind))
            target = install_bundle(bundle, artifacts.folder_for, stage_in)
    return FiledResult(**summary_fields(manifest, target), ok=True)
