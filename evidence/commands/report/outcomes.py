"""Each test of a bundle, once, however many runs of a batch had it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from evidence.bundle.check import BundleCheck
from evidence.model.rows import CaseRow
from evidence.model.tally import FLAKY

STATUSES = ("failed", FLAKY, "skipped", "passed")


class Outcome(NamedTuple):
    """How one test came out, in a run or over the runs of a batch."""

    name: str
    status: str
    """One of STATUSES. A test that failed in any run is `failed`."""
    seconds: str
    note: str
    message: str
    """A failure's output or a skip's reason."""


def outcomes_of(bundle: BundleCheck) -> list[Outcome]:
    """List a valid bundle's tests. Namesakes within a run stay apart."""
    has_steps = len(bundle.require_valid().runs[0].steps) > 1
    if not bundle.children:
        return [_outcome(case, has_steps) for case in bundle.tests()]
    tests: dict[tuple[str, str, int], _OverRuns] = {}
    for run in bundle.children:
        seed = run.require_valid().manifest.requested_seed
        namesakes: Counter[tuple[str, str]] = Counter()
        for case in run.tests():
            namesakes[case.step, case.name] += 1
            key, outcome = (case.step, case.name, namesakes[case.step, case.name]), _outcome(case, has_steps)
            tests.setdefault(key, _OverRuns(outcome)).add(outcome, seed)
    return [each.outcome(len(bundle.children)) for each in tests.values()]


def _outcome(case: CaseRow, has_steps: bool) -> Outcome:
    is_retried = case.status == "passed" and case.verdict == FLAKY
    notes = (f"step {case.step}" * has_steps, "passed when tried again" if is_retried else case.verdict)
    status = FLAKY if is_retried else case.status
    return Outcome(case.name, status, case.seconds, ", ".join(filter(None, notes)), case.message)


@dataclass
class _OverRuns:
    worst: Outcome
    counts: Counter[str] = field(default_factory=Counter)
    seeds: set[tuple[str, str]] = field(default_factory=set)
    """Each seed, with each status that the test had on it."""

    def add(self, outcome: Outcome, seed: str) -> None:
        self.worst = min(self.worst, outcome, key=lambda each: STATUSES.index(each.status))
        self.counts[outcome.status] += 1
        self.seeds.add((seed, outcome.status))

    def outcome(self, runs: int) -> Outcome:
        worst = self.worst
        varies = any(status == "failed" and (seed, "passed") in self.seeds for seed, status in self.seeds)
        notes = (
            worst.note,
            f"{worst.status} in {self.counts[worst.status]} of {runs} runs",
            "flaky: it both passed and failed on one seed" * varies,
        )
        return worst._replace(note=", ".join(filter(None, notes)))
