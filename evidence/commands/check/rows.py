"""Turns the gate's answer for a capability into a row of `check`, with what a person needs to act on it."""

from collections import deque
from dataclasses import replace
from itertools import islice

from evidence.bundle.check import BundleCheck
from evidence.bundle.logs import log_chunks, log_names
from evidence.commands.check.result import CapabilityCheck
from evidence.model.patterns import plain
from evidence.recorder.summaries import FailingTest, why_not_passing

_FAILURES_SHOWN = 50
_TAIL_LINES, _TAIL_BYTES = 20, 8192


def with_failure(row: CapabilityCheck, bundle: BundleCheck) -> CapabilityCheck:
    """Add the failing tests, or the end of the log, and the command that shows more."""
    members = bundle.children or [bundle]
    failing = [each for each in members if each.require_valid().manifest.result != "PASS"]
    if not failing or not any(found.code in ("not_passing", "pass_rate_too_low") for found in row.findings):
        return replace(row, cure=f"evidence show {bundle.require_valid().manifest.run_id}")
    [run] = (first := failing[0]).require_valid().runs
    cases = (case for case in first.tests() if case.status == "failed")
    tests = tuple(
        FailingTest(case.step, case.name, case.verdict, case.message)
        for case in islice(cases, _FAILURES_SHOWN)
    )
    broken = [step.step for step in run.steps if step.result in ("FAIL", "ERROR")]
    silent = [step for step in broken if all(test.step != step for test in tests)]
    causes = "; ".join(found.message for found in why_not_passing(run))
    hint = "Fix it, commit, and check again."
    return replace(
        row,
        findings=tuple(
            replace(found, message=causes, hint=hint) if found.code == "not_passing" and causes else found
            for found in row.findings
        ),
        failing_tests=tests,
        log_tail=_tail(first, silent[0]) if silent else (),
        cure=f"evidence log {run.manifest.run_id}" + (f" --step {(silent or broken)[0]}" if broken else ""),
    )


def _tail(bundle: BundleCheck, step: str) -> tuple[str, ...]:
    chunks = deque(
        (chunk for name in log_names(step, bundle.digests) for chunk in log_chunks(bundle.files, name)), 2
    )
    text = plain(b"".join(chunks)[-_TAIL_BYTES:]).decode(errors="replace")
    return tuple(line.expandtabs() for line in text.splitlines() if line.strip())[-_TAIL_LINES:]
