"""The whole check of one bundle by itself: seal, form, consistency and secrets. It needs no git."""

import threading
from collections.abc import Collection, Iterator, Mapping
from dataclasses import field

from evidence.bundle.check_run import RunChecker, inspect_run
from evidence.bundle.files import BundleFiles
from evidence.bundle.parse import parse_manifest, parse_pairs, parse_tests
from evidence.bundle.seal import SealedFiles
from evidence.model import layout
from evidence.model.bundles import Batch, Declarations, EffectiveConfig, Record, Run
from evidence.model.config import Redaction
from evidence.model.errors import Refusal
from evidence.model.findings import Finding
from evidence.model.limits import LIMITS
from evidence.model.manifest import BatchManifest, Lock, RunManifest
from evidence.model.rows import CaseRow, SlotRow, StepRow
from evidence.model.startup import dataclass
from evidence.rules.consistency import batch_against_runs, plan_against_slots, slot_against_run

_BUILDING = threading.Lock()


def build_validators() -> None:
    """Build now, for a caller that has time to spare, what the first check of a run would have to build."""
    with _BUILDING:
        for model in (Lock, RunManifest, StepRow, EffectiveConfig, Declarations):
            model.model_rebuild()


@dataclass
class BundleCheck:
    """The result of checking a bundle. `record` may be trusted only if there are no findings."""

    files: BundleFiles
    findings: list[Finding]
    manifest: RunManifest | BatchManifest | None = None
    record: Record | None = None
    children: list["BundleCheck"] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)

    def require_valid(self) -> Record:
        """Return the record of an undamaged bundle. Raises a Refusal for any other."""
        if self.findings or self.record is None:
            raise Refusal(self.findings)
        return self.record

    def with_children(self) -> list["BundleCheck"]:
        """List a batch's runs, then the bundle itself."""
        return [*self.children, self]

    @property
    def runs(self) -> list["BundleCheck"]:
        """A batch's runs, or else the run itself."""
        return self.children or [self]

    def tests(self) -> Iterator[CaseRow]:
        """Yield the tests of a run, or of each run of a batch. Raises a Refusal if it is damaged."""
        for run in self.children if isinstance(self.require_valid(), Batch) else [self]:
            with run.files.open(layout.TESTS) as stream:
                yield from parse_tests(stream)


def inspect_bundle(files: BundleFiles, *, clean: Collection[str] = (), as_child: bool = False) -> BundleCheck:
    """Check a run, or a batch with its runs. Damage is never raised: it is in the findings.

    `clean` names files that their own recorder has just scanned without a match. `as_child` refuses a batch.
    """
    sealed = SealedFiles(files)
    check = BundleCheck(files, sealed.findings, digests=sealed.digests)
    with sealed.reporting(""):
        sealed.verify()
        # The manifest says which format the other files have, so without it they are not read.
        with sealed.reporting(layout.MANIFEST):
            pairs = parse_pairs(sealed.read(layout.MANIFEST))
            manifest = check.manifest = parse_manifest(pairs)
            if sealed.lock and sealed.lock.sealed_at_utc != manifest.finished_at_utc:
                sealed.report("lock_mismatch", layout.LOCK, "its time is not the manifest's finished_at_utc")
            if isinstance(manifest, RunManifest):
                check.record = inspect_run(RunChecker(sealed), manifest, pairs, clean)
            elif as_child:
                raise Refusal.of("contradiction", "a batch names it as one of its runs, but it is a batch")
            else:
                check.record = _inspect_batch(RunChecker(sealed), manifest, pairs, check.children)
    assert check.record or check.findings, "a bundle that could not be parsed must have a finding"
    return check


def _inspect_child(
    checker: RunChecker, manifest: BatchManifest, row: SlotRow, children: list[BundleCheck]
) -> Run | None:
    sealed = checker.sealed
    if (files := sealed.files.child(row.run_id)) is None:
        hint = "Keep a batch with its runs. `evidence pack` moves them together."
        sealed.report("missing_file", layout.RUNS, f"its run {row.run_id} is absent", hint)
        return None
    children.append(child := inspect_bundle(files, as_child=True))
    sealed.findings += child.findings
    if not isinstance(child.record, Run):
        return None
    if child.record.lock_sha256 != row.lock_sha256:
        sealed.report("lock_mismatch", layout.RUNS, f"run {row.run_id} is not the one that it sealed")
    checker.deny(slot_against_run(manifest, row, child.record.manifest))
    return child.record


def _inspect_batch(
    checker: RunChecker, manifest: BatchManifest, pairs: Mapping[str, str], children: list[BundleCheck]
) -> Batch | None:
    sealed = checker.sealed
    slots = checker.table(layout.RUNS, SlotRow)
    if max(len(manifest.seed_list) * manifest.runs, len(slots or ())) > LIMITS.batch_runs:
        raise Refusal.of("limit_exceeded", f"it has more than {LIMITS.batch_runs} runs")
    if slots == []:
        raise Refusal.of("nothing_to_check", "the batch has no run")
    rows: dict[str, SlotRow] = {}
    for row in slots or ():
        if rows.setdefault(row.run_id, row) is not row:
            sealed.report("duplicate_key", layout.RUNS, f"run {row.run_id} is listed twice")
    checker.deny(plan_against_slots(manifest, list(rows.values())))
    runs = [run for row in rows.values() if (run := _inspect_child(checker, manifest, row, children))]
    checker.check_logs([])
    checker.scan(runs[0].config.redaction if runs else Redaction(), manifest, pairs)
    checker.scan_files([])
    if not slots or len(runs) != len(slots):
        return None
    checker.deny(batch_against_runs(manifest, runs))
    return Batch(manifest, slots, runs, sealed.digests.get(layout.LOCK, ""))
