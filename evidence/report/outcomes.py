"""Each test of a bundle, once, however many runs of a batch had it."""

from collections import Counter, defaultdict
from dataclasses import field
from typing import NamedTuple

from evidence.bundle.check import BundleCheck
from evidence.model.rows import CaseRow
from evidence.model.startup import dataclass
from evidence.model.tally import FLAKY

STATUSES = ("failed", FLAKY, "skipped", "passed")


class CaseOutcome(NamedTuple):
    """How one test came out, in a run or over the runs of a batch."""

    name: str
    status: str
    """One of STATUSES. A test that failed in any run is `failed`."""
    seconds: str
    note: str
    message: str
    """A failure's output or a skip's reason."""


def outcomes_of(bundle: BundleCheck) -> list[CaseOutcome]:
    """List a valid bundle's tests. Tests of one run that share a name are listed separately."""
    has_steps = len(bundle.require_valid().runs[0].steps) > 1
    if not bundle.children:
        return [_outcome(case, has_steps) for case in bundle.tests()]
    tests: dict[tuple[str, str, int], _OverRuns] = {}
    for run in bundle.children:
        seed = run.require_valid().manifest.requested_seed
        namesakes: Counter[tuple[str, str]] = Counter()
        for case in run.tests():
            namesakes[test := (case.step, case.label)] += 1
            key, outcome = (*test, namesakes[test]), _outcome(case, has_steps)
            tests.setdefault(key, _OverRuns(outcome)).add(outcome, seed)
    return [each.outcome(len(bundle.children)) for each in tests.values()]


def _outcome(case: CaseRow, has_steps: bool) -> CaseOutcome:
    is_retried = case.status == "passed" and case.verdict == FLAKY
    notes = (f"step {case.step}" * has_steps, "passed when tried again" if is_retried else case.verdict)
    status = FLAKY if is_retried else case.status
    return CaseOutcome(case.label, status, case.seconds, ", ".join(filter(None, notes)), case.message)


@dataclass
class _OverRuns:
    """Collects one test's outcomes over the runs of a batch."""

    worst: CaseOutcome
    counts: Counter[str] = field(default_factory=Counter)
    seeds: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By status, the seeds on which the test had it."""

    def add(self, outcome: CaseOutcome, seed: str) -> None:
        self.worst = min(self.worst, outcome, key=lambda each: STATUSES.index(each.status))
        self.counts[outcome.status] += 1
        self.seeds[outcome.status].add(seed)

    def outcome(self, runs: int) -> CaseOutcome:
        worst = self.worst
        varies = bool(self.seeds["failed"] & self.seeds["passed"])
        notes = (
            worst.note,
            f"{worst.status} in {self.counts[worst.status]} of {runs} runs",
            "flaky: it both passed and failed on one seed" * varies,
        )
        return worst._replace(note=", ".join(filter(None, notes)))
