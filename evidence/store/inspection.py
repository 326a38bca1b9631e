"""The whole check of one bundle by itself: seal, form, consistency and secrets. It needs no git."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

from evidence.model import layout
from evidence.model.config import Redaction
from evidence.model.errors import Refusal
from evidence.model.findings import Finding, finding
from evidence.model.limits import LIMITS
from evidence.model.manifest import FIXED_FORM_KEYS, BatchManifest, RunManifest
from evidence.model.records import Batch, EffectiveConfig, Record, Run
from evidence.model.rows import CaseRow, MetricRow, ProductRow, SlotRow, StepRow
from evidence.rules.consistency import batch_contradictions, run_contradictions
from evidence.store.files import BundleFiles
from evidence.store.logs import log_names
from evidence.store.rescan import Rescan, free_text
from evidence.store.seal import SealedFiles
from evidence.store.tables import (
    S,
    parse_json,
    parse_manifest,
    parse_pairs,
    parse_stored,
    parse_table,
    parse_tests,
)


@dataclass
class Inspection:
    """What was found. The record may be trusted only if there are no findings."""

    files: BundleFiles
    findings: list[Finding]
    manifest: RunManifest | BatchManifest | None = None
    record: Record | None = None
    children: list["Inspection"] = field(default_factory=list)
    digests: dict[str, str] = field(default_factory=dict)

    def sound(self) -> Record:
        """The record of an undamaged bundle. Raises a Refusal for any other."""
        if self.findings or self.record is None:
            raise Refusal(self.findings)
        return self.record

    def family(self) -> list["Inspection"]:
        """A batch's children, then the bundle itself."""
        return [*self.children, self]

    def tests(self) -> Iterator[CaseRow]:
        """The tests of a sound run, or of each run of a sound batch."""
        for run in self.children if isinstance(self.sound(), Batch) else [self]:
            with run.files.open(layout.TESTS) as stream:
                yield from parse_tests(stream)


def inspect_bundle(files: BundleFiles, *, clean: Collection[str] = (), as_child: bool = False) -> Inspection:
    """`clean` names files that their own recorder has just scanned without a match."""
    sealed = SealedFiles(files)
    inspection = Inspection(files, sealed.findings, digests=sealed.digests)
    try:
        with sealed.reporting(""):
            sealed.verify()
            with sealed.reporting(layout.MANIFEST):
                pairs = parse_pairs(sealed.read(layout.MANIFEST))
                manifest = inspection.manifest = parse_manifest(pairs)
                if isinstance(manifest, RunManifest):
                    inspection.record = _inspect_run(sealed, manifest, pairs, clean)
                elif as_child:
                    raise Refusal.of(
                        "contradiction", "a batch names it as one of its runs, but it is a batch"
                    )
                else:
                    inspection.record = _inspect_batch(sealed, manifest, pairs, inspection.children)
    except OSError as error:
        sealed.findings.append(
            finding("io_failed", f"cannot be read: {error.strerror}", error.filename or "")
        )
    # A bundle that could not be parsed is never without a finding.
    if inspection.record is None and not sealed.findings:
        sealed.report("malformed", "", "it could not be read")
    return inspection


def _table(sealed: SealedFiles, name: str, kind: type[S], *, optional: bool = False) -> list[S] | None:
    if optional and name not in sealed.present:
        return []
    with sealed.reporting(name):
        return parse_table(kind, sealed.read(name))
    return None


def _free_values(pairs: Mapping[str, str]) -> list[str]:
    return [value for key, value in pairs.items() if key not in FIXED_FORM_KEYS]


def _inspect_run(
    sealed: SealedFiles, manifest: RunManifest, pairs: Mapping[str, str], clean: Collection[str]
) -> Run | None:
    steps = _table(sealed, layout.RESULTS, StepRow)
    metrics = _table(sealed, layout.METRICS, MetricRow, optional=True)
    products = _table(sealed, layout.PRODUCTS, ProductRow, optional=True)
    config = None
    with sealed.reporting(layout.EFFECTIVE_CONFIG):
        config_tree = parse_json(sealed.read(layout.EFFECTIVE_CONFIG))
        config = parse_stored(EffectiveConfig, config_tree)
    if steps is None or metrics is None or products is None or config is None:
        return None
    run = Run(manifest, steps, config, metrics, products, sealed.digests.get(layout.LOCK, ""))
    if len({step.step for step in steps}) != len(steps):
        sealed.report("duplicate_key", layout.RESULTS, "a step is listed twice")
    for step in steps:
        if step.ending != "not_run" and not log_names(step.step, sealed.present):
            sealed.report("missing_file", f"{step.step}.log", "the step ran, and its log is absent")

    rescan = Rescan(sealed, config.redaction, manifest.redaction_rules)
    rescan.values(layout.MANIFEST, _free_values(pairs))
    rescan.values(layout.RESULTS, [step.detail for step in steps])
    rescan.values(layout.METRICS, [text for metric in metrics for text in (metric.name, metric.unit)])
    rescan.values(layout.PRODUCTS, [product.name for product in products])
    rescan.values(layout.EFFECTIVE_CONFIG, free_text(config_tree))
    rescan.files(steps, clean)
    with sealed.reporting(layout.TESTS):
        tests = _count_tests(sealed, rescan)
        for name, message in run_contradictions(run, tests, sealed.digests[layout.EFFECTIVE_CONFIG]):
            sealed.report("contradiction", name, message)
    return run


def _count_tests(sealed: SealedFiles, rescan: Rescan) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    with sealed.open(layout.TESTS) as stream:
        cases = parse_tests(stream)
        while batch := list(islice(cases, 100)):
            counts.update((case.step, case.status) for case in batch)
            rescan.values(layout.TESTS, [text for case in batch for text in (case.name, case.message)])
    return counts


def _inspect_batch(
    sealed: SealedFiles, manifest: BatchManifest, pairs: Mapping[str, str], children: list[Inspection]
) -> Batch | None:
    if len(manifest.seed_list) * manifest.runs > LIMITS.batch_runs:
        raise Refusal.of("limit_exceeded", f"its plan has more than {LIMITS.batch_runs} runs")
    if (slots := _table(sealed, layout.RUNS, SlotRow)) is None:
        return None
    if len({row.run_id for row in slots}) != len(slots):
        sealed.report("duplicate_key", layout.RUNS, "a run is listed twice")
        return None
    runs = []
    for row in slots:
        if (files := sealed.files.child(row.run_id)) is None:
            hint = "Keep a batch with its runs. `evidence pack` moves them together."
            sealed.report("missing_file", layout.RUNS, f"its run {row.run_id} is absent", hint)
            continue
        children.append(child := inspect_bundle(files, as_child=True))
        sealed.findings += child.findings
        if isinstance(child.record, Run):
            runs.append(child.record)
            if child.record.lock_sha256 != row.lock_sha256:
                sealed.report("lock_mismatch", layout.RUNS, f"run {row.run_id} is not the one that it sealed")
    rescan = Rescan(sealed, runs[0].config.redaction if runs else Redaction(), manifest.redaction_rules)
    rescan.values(layout.MANIFEST, _free_values(pairs))
    rescan.files([], clean=[layout.RUNS])
    if len(runs) != len(slots):
        return None
    batch = Batch(manifest, slots, runs, sealed.digests.get(layout.LOCK, ""))
    for name, message in batch_contradictions(batch):
        sealed.report("contradiction", name, message)
    return batch
