"""Whose signatures count, and whether one is demanded."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder
from evidence.bundle.signatures import check_signatures
from evidence.model.bundles import Batch, Record
from evidence.model.config import Trust
from evidence.model.errors import UsageError
from evidence.model.findings import Finding
from evidence.model.layout import BATCHES_FOLDER, RUNS, RUNS_FOLDER
from evidence.model.limits import LIMITS
from evidence.project import AnyPath
from evidence.store.artifacts import bundles_in

if TYPE_CHECKING:
    from evidence.bundle.keys import PublicKey

# A key that was pasted in place of its path, with its armour or without.
_KEY_MATERIAL = re.compile(r"PRIVATE KEY|\A[A-Za-z0-9+/=\s]{43,}\Z")


def read_key_file(path: AnyPath) -> bytes:
    """It may be a pipe, as in `--key <(vault read ...)`."""
    shown = "" if _KEY_MATERIAL.search(str(path)) else path
    try:
        with open(path, "rb") as file:
            data = file.read(LIMITS.manifest_bytes + 1)
    except OSError as error:
        hint = "Give the path of a readable key file."
        raise UsageError.of(
            "bad_key", f"the key file cannot be read: {error.strerror}", shown, hint
        ) from None
    if len(data) > LIMITS.manifest_bytes:
        raise UsageError.of("bad_key", "it is too large for a key file", shown)
    return data


@dataclass(frozen=True)
class Policy:
    keys: Sequence["PublicKey"] = ()
    required: bool = False
    _covered: dict[Path, set[str]] = field(default_factory=dict)
    """By folder, so that checking all the runs of a batch reads that batch once."""

    def judge(self, bundle: BundleCheck, record: Record) -> tuple[list[Finding], list[Finding]]:
        """Findings and warnings. Where no signature is demanded, only a false one is a finding."""
        if not self.keys:
            return [], []
        found = check_signatures(bundle.files, record, self.keys)
        if not found or self._signed_through_batch(bundle, record):
            return [], []
        if self.required:
            return found, []
        false = [fault for fault in found if fault.code == "signature_invalid"]
        return false, [
            fault for fault in found if fault.code not in ("signature_invalid", "signature_missing")
        ]

    def _signed_through_batch(self, bundle: BundleCheck, record: Record) -> bool:
        if isinstance(record, Batch) or not record.manifest.slot or not isinstance(bundle.files, Folder):
            return False
        beside = bundle.files.path.parent
        folders = [beside, beside.with_name(BATCHES_FOLDER)] if beside.name == RUNS_FOLDER else [beside]
        return any(record.lock_sha256 in self._runs_of_signed_batches(folder) for folder in folders)

    def _runs_of_signed_batches(self, folder: Path) -> set[str]:
        """The digests of their LOCKED files."""
        if folder not in self._covered:
            covered = self._covered[folder] = set()
            for files in map(Folder, bundles_in(folder)):
                if (files.path / RUNS).exists() and files.signature_path.exists():
                    batch = inspect_bundle(files)
                    if not batch.findings and not check_signatures(files, batch.require_valid(), self.keys):
                        covered.update(run.lock_sha256 for run in batch.require_valid().runs)
        return self._covered[folder]


def load_policy(key_files: Sequence[AnyPath], table: Trust | None, read: Callable[[str], bytes]) -> Policy:
    """`--trust` replaces the configured keys, and demands a signature."""
    sources = {str(path): read_key_file(path) for path in key_files}
    if not sources and table:
        sources = {path: read(path) for path in table.keys}
    if not sources and table and table.required:
        hint = "Pass --trust KEYFILE, or list `keys` under [trust]."
        raise UsageError.of("bad_key", "a signature is required, and no key is trusted", hint=hint)
    if not sources:
        return Policy()
    from evidence.bundle.keys import load_public_keys

    keys = [key for name, data in sources.items() for key in load_public_keys(data, name)]
    return Policy(keys, bool(key_files) or bool(table and table.required))
