"""One bundle on the page. Its tests and logs are read only when there is room to show them."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from evidence.bundle.check import BundleCheck
from evidence.bundle.logs import log_chunks, log_names
from evidence.model.bundles import Batch, Record, Run
from evidence.model.codes import REASONS
from evidence.model.errors import Refusal
from evidence.model.findings import Finding
from evidence.model.outcome import Summary, summarise
from evidence.model.rows import EXIT_CODE, CaseRow, SlotRow, StepRow
from evidence.model.startup import dataclass
from evidence.recorder.summaries import why_not_passing
from evidence.report.outcomes import CaseOutcome, outcomes_of
from evidence.rules.batches import reasons_of, slots_of
from evidence.rules.changes import MetricValue, metric_values
from evidence.rules.named_tests import names_test
from evidence.rules.provenance import RULES
from evidence.rules.trust import TrustFacts

_FAILING_TESTS = 500


class Log(NamedTuple):
    """A log's two ends. `start` is the whole of a short one."""

    start: bytes
    bytes_left_out: int
    end: bytes


class Signing(NamedTuple):
    """The signatures beside one copy of a bundle. Each capability's pin is a copy of its own."""

    trust: TrustFacts | None
    """None where they were not judged."""
    has_envelopes: bool

    @classmethod
    def of(cls, copy: BundleCheck, trust: TrustFacts | None = None) -> "Signing":
        with suppress(Refusal):
            return cls(trust, bool(copy.files.signatures()))
        return cls(trust, True)


@dataclass(frozen=True)
class ShownRun:
    """A valid run, by itself or of a batch."""

    check: BundleCheck

    @property
    def record(self) -> Run:
        return self.check.require_valid().runs[0]

    @property
    def causes(self) -> list[Finding]:
        """Why it is FAIL or ERROR."""
        return why_not_passing(self.record)

    @property
    def logged_steps(self) -> list[StepRow]:
        """The steps that left a log, with those that went wrong first."""
        steps = [step for step in self.record.steps if log_names(step.step, self.check.digests)]
        return sorted(steps, key=lambda step: step.result == "PASS")

    @property
    def named_failures(self) -> int:
        return sum(case.status == "failed" for case in self.check.tests())

    def failing_tests(self) -> Iterator[CaseRow]:
        """Yield the first failing tests. Thousands would slow a browser, and the list of tests has all."""
        return islice((case for case in self.check.tests() if case.status == "failed"), _FAILING_TESTS)

    def log(self, step: str, most_bytes: int) -> Log:
        """Read a step's log. Of a longer one, keep `most_bytes` at each end."""
        start, end, size = b"", b"", 0
        for chunk in log_chunks(self.check.files, log_names(step, self.check.digests)[0]):
            size, taken = size + len(chunk), most_bytes - len(start)
            start, end = start + chunk[:taken], (end + chunk[taken:])[-most_bytes:]
        left_out = size - len(start) - len(end)
        return Log(start, left_out, end) if left_out else Log(start + end, 0, b"")


@dataclass(eq=False)
class ShownBundle:
    """A bundle as the page shows it.

    Of a damaged one, only `path` and `damage` may be shown: nothing that it says is believed.
    """

    check: BundleCheck
    path: str
    damage: Sequence[Finding]
    pins: dict[str, Signing] = field(default_factory=dict)
    """By each capability that it is pinned for."""
    checked_as: list[str] = field(default_factory=list)
    purpose: str = ""
    """For a run that a check made only to compare with, what ran."""
    is_current: bool = False
    """It was judged for the page's subject, or is a newer run."""
    excusals: list[bool] = field(default_factory=list)
    """For each of the subject's capabilities that depends on it, whether its failures block nothing."""
    quarantines: list[list[str]] = field(default_factory=list)
    """For each capability that depends on it, the patterns of the quarantine that is in force."""

    @property
    def record(self) -> Record:
        return self.check.require_valid()

    @property
    def run_id(self) -> str:
        return os.path.basename(self.path) if self.damage else self.record.manifest.run_id

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.record.manifest, self.path)

    @property
    def label(self) -> str:
        """The capabilities that it stands for, or else its scenario."""
        names = self.checked_as or [*self.pins] or [self.run_id if self.damage else self.summary.scenario]
        return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")

    @property
    def role(self) -> str:
        roles = ["checked"] * bool(self.checked_as) + ["pin"] * bool(self.pins)
        return self.purpose or ", ".join(roles) or "not pinned"

    @property
    def is_excused(self) -> bool:
        return bool(self.excusals) and all(self.excusals)

    @property
    def signings(self) -> dict[Signing, list[str]]:
        """The ways in which its pins are signed, each with those pins' capabilities."""
        signings = defaultdict(list)
        for name, signing in self.pins.items():
            signings[signing].append(name)
        return dict(signings) or {Signing.of(self.check): []}

    @cached_property
    def runs(self) -> list[ShownRun]:
        return [ShownRun(each) for each in self.check.runs]

    @cached_property
    def failing_runs(self) -> list[ShownRun]:
        """The runs that did not pass. The first FAIL and the first ERROR of each seed come before repeats."""
        firsts, repeats, seen = [], [], set()
        for run in [] if self.damage else self.runs:
            if (facts := run.record.manifest).result != "PASS":
                way = facts.requested_seed, facts.result
                if way in seen:
                    repeats.append(run)
                else:
                    firsts.append(run)
                seen.add(way)
        return firsts + repeats

    @cached_property
    def outcomes(self) -> list[CaseOutcome]:
        return outcomes_of(self.check)

    @cached_property
    def unnamed_tests(self) -> Counter[str]:
        """The tests that a reader only counted, by status. Of a batch, those of its worst run."""
        run = (self.failing_runs or self.runs)[0]
        counted: Counter[str] = Counter()
        for step in run.record.steps:
            if step.reader != EXIT_CODE and step.role != "setup":
                counted.update(passed=step.passed, failed=step.failed, skipped=step.skipped)
        if not self.check.children and len(self.outcomes) == counted.total():
            return Counter()
        return counted - Counter(case.status for case in run.check.tests())

    @property
    def metrics(self) -> list[tuple[str, MetricValue]]:
        return list(metric_values(self.record).items())

    @property
    def checklist(self) -> dict[str, Finding | None]:
        """Each reason for UNVERIFIED, with its cause where it applies."""
        reasons = {reason.code: reason for reason in reasons_of(self.record)}
        codes = REASONS if isinstance(self.record, Batch) else [rule.__name__ for rule in RULES]
        return {code: reasons.get(code) for code in codes}

    @property
    def grid(self) -> dict[str, list[SlotRow | None]]:
        """A batch's planned runs, by seed. None is one that never ran."""
        by_seed = defaultdict(list)
        if isinstance(record := self.record, Batch):
            ran = {row.slot: row for row in record.slots}
            for slot, seed in slots_of(record.manifest).items():
                by_seed[seed].append(ran.get(slot))
        return dict(by_seed)

    def is_quarantined(self, label: str) -> bool:
        """Tell whether every capability that depends on this bundle has quarantined this failed test."""
        return bool(self.quarantines) and all(
            any(names_test(pattern, *self._failed.get(label, (label, ""))) for pattern in patterns)
            for patterns in self.quarantines
        )

    @cached_property
    def _failed(self) -> dict[str, tuple[str, str]]:
        """The name and file of each failed test, by its label."""
        cases = (case for run in self.check.runs for case in run.tests() if case.status == "failed")
        return {case.label: (case.name, case.file) for case in cases}


class Bundles:
    """The bundles of one report. Valid copies of a bundle are shown once; a damaged copy stands alone."""

    def __init__(self) -> None:
        self._shown: dict[str, ShownBundle] = {}

    def add(self, check: BundleCheck, path: str, damage: Sequence[Finding]) -> ShownBundle:
        """Return the page's entry for this bundle, which is made the first time that it is added."""
        key = path if damage else check.require_valid().lock_sha256
        return self._shown.setdefault(key, ShownBundle(check, path, damage))

    def in_order(self) -> list[ShownBundle]:
        return sorted(self._shown.values(), key=lambda bundle: (not bundle.is_current, not bundle.purpose))
