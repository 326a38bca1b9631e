"""What the HTML report shows of one sound bundle."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from evidence.bundle.check import BundleCheck
from evidence.bundle.logs import log_chunks, log_names
from evidence.model.bundles import Batch, Record
from evidence.model.codes import REASONS
from evidence.model.findings import Finding
from evidence.model.limits import KIB
from evidence.model.manifest import Manifest
from evidence.model.outcome import Summary, summarise
from evidence.model.rows import ProductRow, SlotRow, StepRow
from evidence.recorder.batch import flaky_tests
from evidence.recorder.summaries import (
    FailingTest,
    StepSummary,
    failing_tests,
    step_summaries,
    why_not_passing,
)
from evidence.rules.batches import reasons_of, slots_of
from evidence.rules.changes import MetricMove, metric_moves
from evidence.rules.provenance import RULES

_RUNS_OF_A_BATCH = 3
_LOGS_OF_A_RUN = 3
_LOG_END_BYTES = 4 * KIB


class LogEnd(NamedTuple):
    step: str
    data: bytes
    is_whole: bool


@dataclass(frozen=True)
class RunDetails:
    summary: Summary
    causes: tuple[Finding, ...]
    """Of a FAIL or an ERROR."""
    steps: tuple[StepSummary, ...]
    failing_tests: tuple[FailingTest, ...]
    log_ends: tuple[LogEnd, ...]


@dataclass(frozen=True)
class BundleView:
    summary: Summary
    facts: Manifest
    checklist: dict[str, Finding | None]
    """Each reason for UNVERIFIED, with its cause where it applies."""
    runs: tuple[RunDetails, ...]
    """The run itself. Of a batch, a few runs that did not pass, or else its first run."""
    grid: dict[str, list[SlotRow | None]]
    """A batch's planned runs, by seed. None is one that never ran."""
    flaky_tests: dict[str, tuple[str, ...]]
    metrics: tuple[MetricMove, ...]
    products: tuple[ProductRow, ...]


def contents_of(bundle: BundleCheck, path: str, most_tests: int) -> BundleView:
    record = bundle.require_valid()
    is_batch = isinstance(record, Batch)
    telling = _telling(bundle.children) if is_batch else [bundle]
    reasons = {reason.code: reason for reason in reasons_of(record)}
    codes = list(REASONS) if is_batch else [rule.__name__ for rule in RULES]
    return BundleView(
        summary=summarise(record.manifest, path),
        facts=record.manifest,
        checklist={code: reasons.get(code) for code in codes},
        runs=tuple(_run_details(run, max(1, most_tests // len(telling))) for run in telling),
        grid=_grid(record),
        flaky_tests=flaky_tests(bundle),
        metrics=metric_moves(None, record),
        products=tuple(dict.fromkeys(product for run in record.runs for product in run.products)),
    )


def _telling(runs: list[BundleCheck]) -> list[BundleCheck]:
    """The first run to go wrong in each way on each seed. FAIL and ERROR take turns."""
    firsts: dict[str, dict[str, BundleCheck]] = {"FAIL": {}, "ERROR": {}}
    for run in runs:
        if (facts := run.require_valid().manifest).result != "PASS":
            firsts[facts.result].setdefault(facts.requested_seed, run)
    turns = zip_longest(firsts["FAIL"].values(), firsts["ERROR"].values())
    return [run for turn in turns for run in turn if run][:_RUNS_OF_A_BATCH] or runs[:1]


def _grid(record: Record) -> dict[str, list[SlotRow | None]]:
    by_seed = defaultdict(list)
    if isinstance(record, Batch):
        ran = {row.slot: row for row in record.slots}
        for slot, seed in slots_of(record.manifest).items():
            by_seed[seed].append(ran.get(slot))
    return dict(by_seed)


def _run_details(bundle: BundleCheck, most_tests: int) -> RunDetails:
    [run] = bundle.require_valid().runs
    tests = failing_tests(bundle, most_tests)
    explained = {test.step for test in tests if test.message}

    def needs_log(step: StepRow) -> bool:
        is_told_by_tests = step.step in explained and not step.fault and step.ending == "exited"
        return step.result == "ERROR" or (step.result == "FAIL" and not is_told_by_tests)

    logged = [step.step for step in run.steps if needs_log(step)][:_LOGS_OF_A_RUN]
    return RunDetails(
        summary=summarise(run.manifest, run.manifest.run_id),
        causes=tuple(why_not_passing(run)),
        steps=step_summaries(run),
        failing_tests=tests,
        log_ends=tuple(_log_end(bundle, step) for step in logged),
    )


def _log_end(bundle: BundleCheck, step: str) -> LogEnd:
    end, size = b"", 0
    for chunk in log_chunks(bundle.files, log_names(step, bundle.digests)[0]):
        end, size = (end + chunk[-_LOG_END_BYTES:])[-_LOG_END_BYTES:], size + len(chunk)
    if size > len(end):
        end = end.partition(b"\n")[2] or end  # Its first line was cut.
    return LogEnd(step, end, size == len(end))
