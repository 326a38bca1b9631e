"""Sealing a batch from its runs, and summing it up. `batch` and `merge` share this."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from evidence.bundle.check import BundleCheck
from evidence.bundle.named_tests import pinnable_as, tests_for
from evidence.bundle.write.run import BundleWriter
from evidence.model import layout
from evidence.model.bundles import Run
from evidence.model.config import Capability
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.manifest import BatchManifest, Manifest
from evidence.model.outcome import Outcome, Summary, summarise, summary_fields
from evidence.model.rows import SlotRow
from evidence.model.startup import dataclass
from evidence.model.version import VERSION
from evidence.recorder.recorder import seal_and_publish
from evidence.rules.batches import batch_verdicts, reasons_of, slots_of, wilson_interval
from evidence.rules.capability import judge_results, plan_mismatches
from evidence.rules.changes import statuses
from evidence.rules.workers import environment_warnings, lost_attempt_warnings
from evidence.store.project import Project

_AS_STATUS = {"PASS": "passed", "FAIL": "failed"}


@dataclass(frozen=True, kw_only=True)
class BatchResult(Summary, Outcome):
    """A sealed batch.

    `passed` and `total` count runs. `findings` has each cause of UNVERIFIED, even when `ok`.
    """

    shard: str
    """`I/N`, or empty for a whole batch."""
    pass_rate: float
    pass_rate_interval: tuple[float, float]
    """The 95% Wilson interval."""
    runs: tuple[Summary, ...]
    flaky_tests: dict[str, tuple[str, ...]]
    """By seed: the tests that both passed and failed on it."""
    pinnable: tuple[str, ...]
    interrupted: str
    workdirs: tuple[str, ...] = ()
    """The folders that hold the runs' snapshots, if those were kept."""


def seal_batch(folder: Path, children: Sequence[Run], **own_facts: object) -> BundleCheck:
    """Write a batch's files from its runs, and seal it.

    `own_facts` are the plan and the times. What the runs have in common is taken from the first.
    """
    children = sorted(children, key=lambda child: child.manifest.slot)
    common = {key: getattr(children[0].manifest, key) for key in Manifest.model_fields}
    own = {"kind": "batch", "run_id": layout.new_run_id(), "tool_version": VERSION}
    unshared = dict.fromkeys(["requested_seed", "actual_seed", "config_sha256", "isolated_workdir"], "")
    for key in ("environment_sha256", "machine_id", "local_sha256"):
        if len({getattr(child.manifest, key) for child in children}) > 1:
            unshared[key] = ""
    common["history_sha256"] = max(child.manifest.history_sha256 for child in children)
    runtimes = join_truncated(dict.fromkeys(child.manifest.runtime for child in children))
    facts = BatchManifest.model_validate(common | own | unshared | {"runtime": runtimes} | own_facts)
    rows = [
        SlotRow.model_construct(
            **child.manifest.model_dump(include={"slot", "run_id", "result", "evidence_state"}),
            seed=child.manifest.requested_seed,
            lock_sha256=child.lock_sha256,
        )
        for child in children
    ]
    writer = BundleWriter(folder)
    writer.write_table(layout.RUNS, SlotRow, rows)
    return seal_and_publish(writer, facts.model_copy(update=batch_verdicts(facts, children)))


def _outcomes(child: BundleCheck) -> dict[str, str]:
    """Each test's status. A step that names no tests stands for them."""
    [run] = child.require_valid().runs
    cases = list(child.tests())
    named = {case.step for case in cases}
    of_steps = {
        f"step {step.step}": _AS_STATUS[step.result]
        for step in run.steps
        if step.step not in named and step.result in _AS_STATUS
    }
    return statuses([cases], with_step=len(run.steps) > 1) | of_steps


def flaky_tests(batch: BundleCheck) -> dict[str, tuple[str, ...]]:
    """Return, by seed, the tests that both passed and failed on it."""
    by_seed = defaultdict(list)
    for child in batch.children:
        by_seed[child.require_valid().manifest.requested_seed].append(child)
    flaky = {}
    for seed, children in by_seed.items():
        if len(children) < 2 or all(child.require_valid().manifest.result == "PASS" for child in children):
            continue
        seen = defaultdict(set)
        for child in children:
            for name, status in _outcomes(child).items():
                seen[name].add(status)
        if names := tuple(name for name, each in seen.items() if each >= {"passed", "failed"}):
            flaky[seed] = names
    return flaky


def batch_result(
    project: Project,
    batch: BundleCheck,
    capability: Capability | None,
    allow_unverified: bool,
    warnings: Sequence[Finding] = (),
) -> BatchResult:
    """Sum up a sealed batch as the result of `batch` or `merge`."""
    record = batch.require_valid()
    facts = record.manifest
    assert isinstance(facts, BatchManifest)
    if facts.shard:
        refusals = []  # The result is for `merge` to judge.
    elif capability:
        results = judge_results(capability, record, tests_for([capability], batch), datetime.now(UTC).date())
        refusals = plan_mismatches(capability, record) + results.findings
        warnings = [*warnings, *results.warnings]
    else:
        message = f"{facts.passed} of {len(slots_of(facts))} planned runs passed"
        refusals = [] if facts.result == "PASS" else [finding("not_passing", message)]
    if not facts.verified and (facts.interrupted or not allow_unverified):
        refusals.append(finding("unverified", "the batch is UNVERIFIED"))
    flaky = flaky_tests(batch)
    flaky_warnings = [
        finding(
            "flaky_test",
            "both passed and failed" + (f" on seed {seed}" if seed else "") + f": {join_truncated(names)}",
        )
        for seed, names in flaky.items()
    ]
    return BatchResult(
        **summary_fields(facts, batch.files.label),
        ok=not refusals,
        findings=(*reasons_of(record), *refusals),
        warnings=(
            *dict.fromkeys(warnings),
            *flaky_warnings,
            *lost_attempt_warnings(record),
            *environment_warnings(record.runs),
        ),
        shard=f"{facts.shard}/{facts.shards}" if facts.shard else "",
        pass_rate=facts.passed / facts.total,
        pass_rate_interval=wilson_interval(facts.passed, facts.total),
        runs=tuple(summarise(child.require_valid().manifest, child.files.label) for child in batch.children),
        flaky_tests=flaky,
        pinnable=pinnable_as(project.parsed.config, batch),
        interrupted=facts.interrupted,
    )
