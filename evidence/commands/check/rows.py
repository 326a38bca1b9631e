"""Step 3 of `check`: judge each capability as the gate would, and add what a person needs to act on it."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

from evidence.bundle.check import BundleCheck
from evidence.bundle.logs import log_tail
from evidence.commands.check.gather import Row
from evidence.commands.check.scope import Scope
from evidence.model.bundles import Run
from evidence.model.check import CapabilityCheck
from evidence.model.config import CHANGE_METRICS
from evidence.model.findings import Judgement, finding
from evidence.model.lines import ChangedLines
from evidence.recorder.summaries import failing_tests, why_not_passing
from evidence.rules.gate import CapabilityStatus, judge_capability, judge_commit
from evidence.rules.gate_facts import GateFacts
from evidence.rules.metrics import bounds_any
from evidence.rules.named_tests import quarantine_cure
from evidence.store.project import Project
from evidence.verify.reuse import Chooser

_FAILURES_SHOWN = 50


def judge(scope: Scope, rows: Mapping[str, Row], chooser: Chooser) -> tuple[list[CapabilityCheck], Judgement]:
    """Ask the gate about each capability, and about the commit as a whole."""
    lines = {name: _measure_lines(scope, row) for name, row in rows.items()}
    facts = GateFacts(
        commit_sha=scope.project.head,
        config=scope.parsed.config,
        now=datetime.now(UTC),
        evidence={name: row.choice.evidence for name, row in rows.items() if row.choice.evidence},
        named=list(scope.selected),
        tolerated=frozenset(["unverified"] if scope.options.allow_unverified else ()),
        accepted=scope.options.accepted,
    )
    statuses = [judge_capability(name, facts) for name in rows]
    judged = [_row_of(each, rows[each.capability], chooser) for each in statuses]
    judged = [replace(row, lines=lines[row.capability]) for row in judged]
    warnings = list(chooser.stored.warnings) if chooser.stored else []
    return judged, Judgement(judge_commit(statuses, facts).findings, warnings)


def _measure_lines(scope: Scope, row: Row) -> ChangedLines | None:
    """Work out the metrics of the change that a row's checks name. Their findings join its evidence."""
    need, bundle, evidence = row.need, row.choice.bundle, row.choice.evidence
    if not (scope.base and need and bundle and evidence and bounds_any(need.capability, CHANGE_METRICS)):
        return None
    from evidence.commands.check.lines import ChangeMetrics

    change = ChangeMetrics(scope.project, scope.base.sha, need, bundle)
    row.choice = replace(row.choice, evidence=replace(evidence, lines=change.judge()))
    return change.lines()


def _row_of(status: CapabilityStatus, row: Row, chooser: Chooser) -> CapabilityCheck:
    """Join what the gate says of a capability with whether its evidence was reused or recorded, and why."""
    choice = row.choice
    why = choice.why
    if row.action == "none" and row.need and row.need.environment:
        why = "the check was interrupted before it ran"
    missing = finding("too_old" if choice.is_only_old else "no_evidence", why)
    if row.obstacle:
        missing, why = row.obstacle.findings[0], why if status.waived else "it cannot run"
    findings, warnings = (
        [missing if found.code == "not_pinned" else found for found in side]
        for side in (status.findings, status.warnings)
    )
    # The recorder may have given the same warning as the gate, only without the bundle's path.
    said = {*findings, *(replace(found, path="") for found in warnings)}
    # It names retried tests for each run, and the gate names them once for the whole bundle.
    warnings += [found for found in choice.warnings if found not in said and found.code != "flaky_test"]
    if status.ok and not status.waived and row.need and choice.evidence:
        warnings += chooser.failure_warnings(row.need, choice.evidence)
    result = CapabilityCheck(
        ok=status.ok,
        findings=tuple(findings),
        warnings=tuple(dict.fromkeys(warnings)),
        capability=status.capability,
        title=status.title,
        action=row.action,
        why=why,
        path=choice.evidence.path if choice.evidence else "",
        summary=status.pin,
        waived=status.waived,
    )
    if status.ok or not (choice.bundle and choice.evidence and row.need):
        return result
    record, tests, today = choice.evidence.record, choice.evidence.tests, chooser.now.date()
    cure = quarantine_cure(row.need.capability, record, tests, today) if isinstance(record, Run) else ""
    return _with_failure(result, choice.bundle, chooser.project, cure)


def _with_failure(row: CapabilityCheck, bundle: BundleCheck, project: Project, cure: str) -> CapabilityCheck:
    """Add the failing tests, or the end of the log, and the command that shows more.

    `cure` says what would let a quarantine excuse the run, if anything would.
    """
    from evidence.recorder.hints import missing_things

    failing = [each for each in bundle.runs if each.require_valid().manifest.result != "PASS"]
    if not failing or not any(found.code in ("not_passing", "pass_rate_too_low") for found in row.findings):
        return replace(row, cure=f"evidence show {bundle.require_valid().manifest.run_id}")
    [run] = (first := failing[0]).require_valid().runs
    tests = failing_tests(first, _FAILURES_SHOWN)
    broken = [step.step for step in run.failed_steps]
    silent = [step for step in broken if all(test.step != step for test in tests)]
    causes = "; ".join(found.message for found in why_not_passing(run))
    # What a step lacked is judged by this machine, so only for a run that was just made.
    lacked = missing_things(project, first) if row.action == "recorded" else {}
    hint = cure or " ".join(dict.fromkeys(lacked.values())) or "Fix it, and check again."
    return replace(
        row,
        findings=tuple(
            replace(found, message=causes, hint=hint) if found.code == "not_passing" and causes else found
            for found in row.findings
        ),
        failing_tests=tests,
        log_tail=log_tail(first.files, silent[0], first.digests) if silent else (),
        cure=f"evidence log {run.manifest.run_id}" + (f" --step {(silent or broken)[0]}" if broken else ""),
    )
