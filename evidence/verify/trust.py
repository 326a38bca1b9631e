"""Loads the trusted signers, and gathers who signed a bundle for `rules/trust.py`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder
from evidence.bundle.signatures import read_signatures
from evidence.model.bundles import Batch, Record
from evidence.model.config import Trust
from evidence.model.errors import UsageError
from evidence.model.layout import BATCHES_FOLDER, RUNS, RUNS_FOLDER
from evidence.model.limits import LIMITS
from evidence.project import AnyPath
from evidence.rules.trust import TrustFacts, trusted_signers
from evidence.store.artifacts import bundles_in

if TYPE_CHECKING:
    from evidence.bundle.keys import PublicKey

# A key that was pasted in place of its path, with its armour or without.
_KEY_MATERIAL = re.compile(r"PRIVATE KEY|\A[A-Za-z0-9+/=\s]{43,}\Z")


def read_key_file(path: AnyPath) -> bytes:
    """Read a key's file, or raise UsageError. It may be a pipe, as in `--key <(vault read ...)`."""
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
    """The trusted signers, and whether one of them must have signed. The default trusts and demands none."""

    keys: Sequence["PublicKey"] = ()
    required: bool = False
    _covered: dict[Path, dict[str, TrustFacts]] = field(default_factory=dict)
    """By folder, so that checking all the runs of a batch reads that batch once."""

    def facts(self, bundle: BundleCheck, record: Record) -> TrustFacts:
        """Find who signed a bundle. A trusted signature on a batch counts for each of its runs."""
        if not self.keys:
            return TrustFacts(required=self.required)
        own = read_signatures(bundle.files, record, self.keys)
        signed = own if trusted_signers(own) else self._through_batch(bundle, record) or own
        return replace(signed, required=self.required)

    def _through_batch(self, bundle: BundleCheck, record: Record) -> TrustFacts | None:
        if isinstance(record, Batch) or not record.manifest.slot or not isinstance(bundle.files, Folder):
            return None
        beside = bundle.files.path.parent
        folders = [beside, beside.with_name(BATCHES_FOLDER)] if beside.name == RUNS_FOLDER else [beside]
        found = (self._runs_of_signed_batches(folder).get(record.lock_sha256) for folder in folders)
        return next(filter(None, found), None)

    def _runs_of_signed_batches(self, folder: Path) -> dict[str, TrustFacts]:
        """Return their batches' signatures, by the digest of each run's LOCKED file."""
        if folder not in self._covered:
            covered = self._covered[folder] = {}
            for files in map(Folder, bundles_in(folder)):
                if (files.path / RUNS).exists() and files.signature_path.exists():
                    if (batch := inspect_bundle(files)).findings:
                        continue
                    record = batch.require_valid()
                    if trusted_signers(signed := read_signatures(files, record, self.keys)):
                        covered.update((run.lock_sha256, signed) for run in record.runs)
        return self._covered[folder]


def load_policy(key_files: Sequence[AnyPath], table: Trust | None, read: Callable[[str], bytes]) -> Policy:
    """Load the trusted keys. Those of `--trust` replace the configured ones, and demand a signature."""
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
