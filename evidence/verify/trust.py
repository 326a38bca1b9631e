"""Loads the trusted signers, and gathers who signed a bundle for `rules/trust.py`."""

from dataclasses import field, replace
from pathlib import Path

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import BundleFiles, Folder
from evidence.bundle.signatures import statement_fault
from evidence.bundle.signing.options import AnyTrust, TrustOptions
from evidence.bundle.signing.verifier import ReadFile, Verifier, load_verifier
from evidence.model.bundles import Batch, Record
from evidence.model.config import Trust
from evidence.model.errors import Refusal, UsageError
from evidence.model.layout import BATCHES_FOLDER, RUNS, RUNS_FOLDER, SIGNATURE_SUFFIX
from evidence.model.startup import dataclass
from evidence.rules.trust import Origin, TrustFacts, trusted_signers
from evidence.store.artifacts import bundles_in
from evidence.store.project import Project


def read_signatures(files: BundleFiles, record: Record, verifier: Verifier) -> TrustFacts:
    """Verify each envelope beside a bundle. `rules/trust.py` judges the result."""
    path = files.label + SIGNATURE_SUFFIX
    try:
        found = verifier.signatures(files.signatures(), lambda signed: statement_fault(signed, record), path)
    except Refusal as refusal:
        return TrustFacts(unreadable=tuple(refusal.findings))
    return TrustFacts(signatures=found)


@dataclass(frozen=True)
class Policy:
    """The trusted signers, and whether one of them must have signed. The default trusts and demands none."""

    verifier: Verifier = field(default_factory=Verifier)
    required: bool = False
    _covered: dict[Path, dict[str, TrustFacts]] = field(default_factory=dict)
    """By folder, so that checking all the runs of a batch reads that batch once."""

    def facts(self, bundle: BundleCheck, record: Record, origin: Origin = Origin.BROUGHT) -> TrustFacts:
        """Find who signed a bundle. A trusted signature on a batch counts for each of its runs."""
        if not self.verifier.trusts_anyone:
            return TrustFacts(required=self.required).of(origin)
        own = read_signatures(bundle.files, record, self.verifier)
        signed = own if trusted_signers(own) else self._through_batch(bundle, record) or own
        return replace(signed, required=self.required).of(origin)

    def forget_batches(self) -> None:
        """Read each folder's batches again when next asked, as new ones have arrived."""
        self._covered.clear()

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
                    if trusted_signers(signed := read_signatures(files, record, self.verifier)):
                        covered.update((run.lock_sha256, signed) for run in record.runs)
        return self._covered[folder]


def load_policy(trust: AnyTrust, table: Trust | None, read: ReadFile) -> Policy:
    """Load the trusted signers. Those of the options replace the table's, and demand a signature."""
    options = TrustOptions.of(trust)
    return Policy(load_verifier(options, table, read), options.given or bool(table and table.required))


def committed_policy(project: Project, commit: str, table: Trust, trust: AnyTrust) -> Policy:
    """Load the trusted signers, with the table's files from a commit. Raises UsageError if it lacks one."""

    def read(path: str) -> bytes:
        if (data := project.repository.read_file(commit, project.repository.prefix + path)) is None:
            where = "HEAD" if commit == project.head else f"commit {commit[:12]}"
            hint = "Commit it, or pass --trust."
            raise UsageError.of("bad_key", f"this trusted key is not in {where}", path, hint)
        return data

    return load_policy(trust, table, read)
