"""Whose signatures count, and whether one is demanded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evidence.actions.project import AnyPath
from evidence.model.config import Trust
from evidence.model.errors import UsageError
from evidence.model.findings import Finding
from evidence.model.layout import BATCHES_FOLDER, RUNS, RUNS_FOLDER
from evidence.model.limits import LIMITS
from evidence.model.records import Batch, Record
from evidence.store.artifacts import bundles_in
from evidence.store.files import Folder
from evidence.store.inspection import Inspection, inspect_bundle
from evidence.store.signatures import check_signatures

if TYPE_CHECKING:
    from evidence.store.keys import PublicKey


def read_key_file(path: AnyPath) -> bytes:
    """It may be a pipe, as in `--key <(vault read ...)`."""
    try:
        with open(path, "rb") as file:
            return file.read(LIMITS.manifest_bytes)
    except OSError as error:
        # A key that was pasted in place of its path must not be echoed.
        shown = "" if "PRIVATE KEY" in str(path) else path
        raise UsageError.of("bad_key", f"the key file cannot be read: {error.strerror}", shown) from None


@dataclass(frozen=True)
class Policy:
    keys: Sequence["PublicKey"] = ()
    required: bool = False

    def judge(self, bundle: Inspection, record: Record) -> tuple[list[Finding], list[Finding]]:
        """Findings and warnings. Where no signature is demanded, only a false one is a finding."""
        if not self.keys:
            return [], []
        found = check_signatures(bundle.files, record, self.keys)
        if found and self._signed_through_batch(bundle, record):
            return [], []
        if self.required:
            return found, []
        return [f for f in found if f.code == "signature_invalid"], [
            f for f in found if f.code == "signature_untrusted"
        ]

    def _signed_through_batch(self, bundle: Inspection, record: Record) -> bool:
        if isinstance(record, Batch) or not record.manifest.slot or not isinstance(bundle.files, Folder):
            return False
        beside = bundle.files.path.parent
        for path in bundles_in(beside.with_name(BATCHES_FOLDER) if beside.name == RUNS_FOLDER else beside):
            if (path / RUNS).exists() and (files := Folder(path)).signature_path.exists():
                batch = inspect_bundle(files)
                is_parent = not batch.findings and record in batch.sound().runs
                if is_parent and not check_signatures(files, batch.sound(), self.keys):
                    return True
        return False


def load_policy(key_files: Sequence[AnyPath], table: Trust | None, read: Callable[[str], bytes]) -> Policy:
    """`--trust` replaces the configured keys, and demands a signature."""
    sources = {str(path): read_key_file(path) for path in key_files}
    if not sources and table:
        sources = {path: read(path) for path in table.keys}
    if not sources:
        return Policy()
    from evidence.store.keys import load_public_keys

    keys = [key for name, data in sources.items() for key in load_public_keys(data, name)]
    return Policy(keys, bool(key_files) or bool(table and table.required))
