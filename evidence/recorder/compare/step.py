"""A comparison step: cases x runners, in parallel, with results in a fixed order."""

import os
import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from fnmatch import fnmatchcase

from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.placeholders import fill
from evidence.model.scenario import Step
from evidence.model.tally import Case, Tally
from evidence.recorder.compare.case import (
    CannotStart,
    CaseFile,
    CaseResult,
    CaseWorker,
    RunnerVerdict,
    can_read,
    case_file,
)
from evidence.recorder.context import ScenarioContext
from evidence.recorder.output.capture import Log, OverLimit
from evidence.recorder.steps.deadlines import StepDeadlines
from evidence.recorder.steps.lifecycle import StepOutcome

_ORACLE_FAILED = "oracle_failed"


class Comparer:
    """Runs one `compare` step, and counts each case and runner as a test."""

    def __init__(self, context: ScenarioContext, step: Step, deadlines: StepDeadlines) -> None:
        assert step.compare
        self._context, self._spec = context, step.compare
        self._env = context.environment(step.env)
        self._cutoff = deadlines.cutoff
        self._abandoned = False
        self._used_exemptions: set[int] = set()
        self._cases = [case_file(context, self._spec, path) for path in context.matches(self._spec.cases)]
        first = self._cases[0].values if self._cases else {}
        self.launches = {
            name: context.launch(cmd, step.env, **first) for name, cmd in self._spec.runners.items()
        }
        self.warnings: list[Finding] = []

    def _halted(self) -> bool:
        return self._abandoned or self._cutoff() is not None

    def _obstacle(self) -> str | None:
        """Return the reason why the comparison cannot start, if there is one."""
        unmatched = [pattern for pattern in self._spec.cases if not self._context.matches([pattern])]
        if unmatched or not self._cases:
            return f"no case matches {join_truncated(unmatched)}"
        # Every runner would fail alike on these.
        if unreadable := [case.name for case in self._cases if not can_read(self._context, case.path)]:
            return f"the case is not a readable file: {join_truncated(unreadable)}"
        absent = [
            case.golden for case in self._cases if case.golden and not can_read(self._context, case.golden)
        ]
        if absent:
            return f"the golden file is missing: {join_truncated(map(self._context.label, absent))}"
        return None

    def run(self, log: Log) -> tuple[StepOutcome, Tally]:
        """Try every case, and return how the step ended and its tests."""
        done, tally = StepOutcome("exited", 0), Tally()
        if obstacle := self._obstacle():
            return done, Tally(problem=obstacle)
        try:
            tried, had_output = self._try_all(tally, log)
        except CannotStart as error:
            return StepOutcome("not_started", detail=str(error)), tally
        if tried < len(self._cases) and (cutoff := self._cutoff()):
            return StepOutcome(
                cutoff.ending, detail=f"{cutoff.detail}, at case {tried + 1} of {len(self._cases)}"
            ), tally
        if had_output:
            self._report_unused_exemptions()
            return done, tally
        left = " that `normalize` leaves" if self._spec.normalize else ""
        if self._spec.oracle:
            # Two sides that break alike prove nothing, and a runner is not wrong to differ from a broken one.
            problem = f"the oracle `{self._spec.oracle}` failed or printed nothing{left} on every case"
            return done, Tally(problem=problem)
        tally.problem = f"the golden files hold nothing{left}"
        return done, tally

    def _try_all(self, tally: Tally, log: Log) -> tuple[int, bool]:
        """Try the cases in parallel. Return how many were tried, and whether the reference ever printed."""
        jobs = min(self._spec.jobs or os.cpu_count() or 1, len(self._cases))
        workers: queue.SimpleQueue[CaseWorker] = queue.SimpleQueue()

        def try_case(case: CaseFile) -> CaseResult | None:
            worker = workers.get()
            try:
                result = None if self._halted() else worker.try_case(case)
                return None if self._halted() else result
            finally:
                workers.put(worker)

        tried, had_output = 0, False
        with ExitStack() as stack:
            for _ in range(jobs):
                workers.put(CaseWorker(self._context, self._spec, self._env, stack, self._halted))
            pool = stack.enter_context(ThreadPoolExecutor(jobs))
            stack.callback(setattr, self, "_abandoned", True)
            for case, result in zip(self._cases, pool.map(try_case, self._cases), strict=True):
                if result is None:
                    break
                tried, had_output = tried + 1, had_output or result.reference_had_output
                for judged in result.verdicts:
                    self._count(tally, case, judged, result.oracle_failure, log)
        return tried, had_output

    def _count(
        self, tally: Tally, case: CaseFile, judged: RunnerVerdict, oracle_failure: str | None, log: Log
    ) -> None:
        verdict = _ORACLE_FAILED if oracle_failure else judged.verdict
        test = Case(f"{case.name}::{judged.runner}", "passed", f"{judged.seconds:.3f}", verdict)
        blamed = {judged.runner, self._spec.oracle if oracle_failure else None}
        if verdict and (reason := self._exemption(case, blamed)):
            test = test._replace(status="skipped", message=f"exempt: {reason}")
        elif oracle_failure:
            test = test._replace(status="skipped", message=f"the oracle {oracle_failure}")
            tally.problem = tally.problem or f"the oracle {oracle_failure} on {case.name}"
        elif verdict:
            test = test._replace(status="failed", message=judged.message)
            self._attach(f"{case.name}.{judged.runner}.diff", judged.message)
        tally.add(test)
        explanation = f" {verdict}\n{test.message}" if verdict else ""
        log.write(os.fsencode(f"{test.status} {test.name}{explanation}\n"))

    def _attach(self, label: str, text: str) -> None:
        try:
            self._context.run.capture.file("attachments", label, [os.fsencode(text + "\n")])
        except OverLimit:
            self.warnings = [finding("not_attached", "there are too many diffs to attach; see tests.tsv")]

    def _exemption(self, case: CaseFile, runners: set[str | None]) -> str:
        reason = ""
        for number, exemption in enumerate(self._spec.exempt):
            wanted = fill(exemption.case.removeprefix("{out}/").removeprefix("./"), self._context.values)
            is_case = case.name == wanted or fnmatchcase(case.name, wanted)
            if is_case and (exemption.runner is None or exemption.runner in runners):
                self._used_exemptions.add(number)
                reason = reason or exemption.reason
        return reason

    def _report_unused_exemptions(self) -> None:
        for number, exemption in enumerate(self._spec.exempt):
            if number not in self._used_exemptions:
                who = f" for `{exemption.runner}`" if exemption.runner else ""
                message = f"unused exemption: {exemption.case}{who} no longer hides anything"
                self.warnings.append(finding("unused_exemption", message))
