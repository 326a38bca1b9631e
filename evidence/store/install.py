"""Copies a bundle, its children and their signatures into a folder of bundles, and adds signatures there."""

import errno
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.disk import locked, publish, replace_file, staging, sync_folder
from evidence.bundle.files import Folder
from evidence.bundle.seal import SealedFiles
from evidence.bundle.signatures import joined_envelopes
from evidence.bundle.write.run import copy_bundle
from evidence.model.bundles import Record
from evidence.model.errors import Refusal
from evidence.model.findings import finding
from evidence.model.layout import LOCK

FolderFor = Callable[[str], Path]
"""From a bundle's kind to the folder where it belongs."""


def _target(record: Record, folder_for: FolderFor) -> Path:
    return folder_for(record.manifest.kind) / record.manifest.run_id


def _is_taken(target: Path, record: Record) -> bool:
    """Tell whether something other than this very bundle, byte for byte, is at `target`."""
    if not target.is_dir():
        return os.path.lexists(target)
    there = SealedFiles(Folder(target))
    with there.reporting(""):
        there.verify()
    return bool(there.findings) or there.digests[LOCK] != record.lock_sha256


def _publish_once(staged: Path, target: Path) -> None:
    try:
        publish(staged, target)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # Another command has just installed it.
            raise


def refuse_conflicts(members: Iterable[BundleCheck], folder_for: FolderFor) -> None:
    """Raise a Refusal if installing these bundles would replace a damaged or different one."""
    records = (member.require_valid() for member in members)
    taken = [target for record in records if _is_taken(target := _target(record, folder_for), record)]
    if taken:
        message = "a damaged or different bundle with this id is already there"
        raise Refusal([finding("already_exists", message, target) for target in taken])


def install_bundle(source: BundleCheck, folder_for: FolderFor, stage_in: Path) -> Path:
    """Copy a valid bundle with its runs and signatures into place, and return its new folder.

    The copy is validated first, and runs are published before the batch that needs them. An identical bundle
    that is there stays, and anything else of that name is replaced.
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
            if _is_taken(target, member):
                os.rename(target, stage / f"damaged-{target.name}")
            if not os.path.lexists(target):
                _publish_once(stage / target.name, target)
            add_envelopes(Folder(target), envelopes)
    return _target(record, folder_for)


def add_envelopes(bundle: Folder, envelopes: bytes) -> None:
    """Put signatures beside a bundle, if they are not there yet. The bundle itself stays untouched."""
    if not envelopes:
        return
    with locked(bundle.path):
        before = bundle.signatures()
        if (after := joined_envelopes(before, envelopes, path=bundle.signature_path)) != before:
            replace_file(bundle.signature_path, after)
