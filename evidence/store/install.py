"""Copying a bundle, its children and their signatures into another part of the store."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder
from evidence.bundle.seal import SealedFiles
from evidence.disk import publish, staging, sync_folder
from evidence.model.bundles import Record
from evidence.model.errors import Refusal
from evidence.model.findings import finding
from evidence.model.layout import LOCK
from evidence.store.signatures import add_envelopes
from evidence.store.writer import copy_bundle

FolderFor = Callable[[str], Path]
"""From a bundle's kind to the folder where it belongs."""


def _target(record: Record, folder_for: FolderFor) -> Path:
    return folder_for(record.manifest.kind) / record.manifest.run_id


def _holds(target: Path, record: Record) -> bool:
    """Tell whether this very bundle is there already, byte for byte."""
    if not target.is_dir():
        return False
    there = SealedFiles(Folder(target))
    with there.reporting(""):
        there.verify()
    return not there.findings and there.digests[LOCK] == record.lock_sha256


def refuse_conflicts(members: Iterable[BundleCheck], folder_for: FolderFor) -> None:
    """Refuse before anything is written, if filing these would overwrite something else."""
    targets = [(_target(member.require_valid(), folder_for), member.require_valid()) for member in members]
    taken = [target for target, record in targets if os.path.lexists(target) and not _holds(target, record)]
    if taken:
        message = "a damaged or different bundle with this id is in the store"
        raise Refusal([finding("already_exists", message, target) for target in taken])


def install_bundle(source: BundleCheck, folder_for: FolderFor, stage_in: Path) -> Path:
    """Copy, validate the copy, then publish the children before the batch that needs them.

    What is there already and valid stays. What is there and damaged is replaced.
    """
    record = source.require_valid()
    members = [(member.files, member.require_valid()) for member in source.with_children()]
    signatures = [files.signatures() for files, _ in members]
    with staging(stage_in) as stage:
        for files, member in members:
            copy_bundle(files, stage / member.manifest.run_id)
        copy = inspect_bundle(Folder(stage / record.manifest.run_id, publishing=True)).require_valid()
        if copy.lock_sha256 != record.lock_sha256:
            raise Refusal.of("lock_mismatch", "it changed while it was being copied", source.files.label)
        for (_, member), envelopes in zip(members, signatures, strict=True):
            target = _target(member, folder_for)
            if not target.parent.is_dir():
                target.parent.mkdir(exist_ok=True)
                sync_folder(target.parent.parent)
            if os.path.lexists(target) and not _holds(target, member):
                os.rename(target, stage / f"damaged-{target.name}")
            if not os.path.lexists(target):
                publish(stage / target.name, target)
            add_envelopes(Folder(target), envelopes)
    return _target(record, folder_for)
