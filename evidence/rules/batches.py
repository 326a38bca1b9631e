"""Lays out a batch's plan, and derives the batch's verdicts from its runs, its children."""

import math
from collections.abc import Sequence
from dataclasses import replace

from evidence.model.bundles import Batch, Record, Run
from evidence.model.digests import json_sha256
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.manifest import BatchManifest, Manifest
from evidence.rules.provenance import run_reasons, state_fields
from evidence.rules.results import worst

# What makes runs the same experiment. A batch and all its children agree on these.
SHARED_KEYS = (
    "plan_sha256",
    "commit_sha",
    "tree_sha",
    "tree_source",
    "project_dir",
    "inputs_sha256",
    "scenario_sha256",
    "scenario",
    "profile",
    "mode",
    "operator_capabilities",
    "os",
    "arch",
    "sandbox",
    "network",
)


def plan_sha256(commit: str, scenario_sha256: str, seeds: Sequence[str], runs: int, shards: int) -> str:
    """Return the digest of a batch's plan, which all of its shards and runs carry."""
    plan = {
        "commit": commit,
        "scenario": scenario_sha256,
        "seeds": list(seeds),
        "runs": runs,
        "shards": shards,
    }
    return json_sha256(plan)


def planned_slots(seeds: Sequence[str], runs: int, shard: int, shards: int) -> dict[int, str]:
    """Return each slot's seed, by its number from 1. Shard I takes every Nth slot; shard 0 takes all."""
    slots = range(1, len(seeds) * runs + 1)
    return {slot: seeds[(slot - 1) // runs] for slot in (slots[shard - 1 :: shards] if shard else slots)}


def slots_of(batch: BatchManifest) -> dict[int, str]:
    """Return the seed of each slot that this batch or shard is to have."""
    return planned_slots(batch.seed_list, batch.runs, batch.shard, batch.shards)


def absent_slots(batch: BatchManifest, runs: Sequence[Run]) -> str:
    """List, for a message, the slots of a batch or shard that have no run. It is empty if all have one."""
    return join_truncated(map(str, sorted(slots_of(batch).keys() - {run.manifest.slot for run in runs})))


def is_planned_shard(batch: BatchManifest) -> bool:
    """Tell whether a plan has runs enough for its shards, and this shard is one of them."""
    return batch.shard <= batch.shards <= len(batch.seed_list) * batch.runs


def differing_keys(one: Manifest, other: Manifest) -> list[str]:
    """Name the keys in which two bundles are not the same experiment."""
    return [key for key in SHARED_KEYS if getattr(one, key) != getattr(other, key)]


def _incompleteness(batch: BatchManifest, children: Sequence[Run]) -> list[Finding]:
    if absent := absent_slots(batch, children):
        return [finding("batch_incomplete", f"no run for slot {absent}")]
    if batch.interrupted or not children:
        return [finding("batch_incomplete", "the batch did not finish")]
    return []


def batch_reasons(batch: BatchManifest, children: Sequence[Run]) -> list[Finding]:
    """Return why a batch is UNVERIFIED.

    Its own reasons come first, then each reason of its runs once, from the first run that has it.
    """
    reasons = _incompleteness(batch, children)
    if batch.interrupted:
        reasons.append(finding("interrupted", f"{batch.interrupted} reached the recorder"))
    for child in children:
        for reason in run_reasons(child.manifest, child.steps):
            if all(reason.code != known.code for known in reasons):
                reasons.append(replace(reason, message=f"run {child.manifest.run_id}: {reason.message}"))
    return reasons


def batch_verdicts(batch: BatchManifest, children: Sequence[Run]) -> dict[str, object]:
    """Compute every manifest value that follows from the children. A batch counts runs, not tests."""
    manifests = [child.manifest for child in children]
    results: list[str] = [manifest.result for manifest in manifests]
    passed = results.count("PASS")
    return {
        "result": worst(results + ["ERROR"] * len(_incompleteness(batch, children))),
        "passed": passed,
        "failed": len(children) - passed,
        "skipped": 0,
        "total": len(children),
        "secret_redactions": sum(manifest.secret_redactions for manifest in manifests),
        **{key: _worst_fact(manifests, key, good, bad) for key, (good, bad) in _INHERITED.items()},
        **state_fields(batch_reasons(batch, children)),
        "finished_commit_sha": next(
            (run.finished_commit_sha for run in manifests if run.finished_commit_sha != batch.commit_sha),
            batch.commit_sha,
        ),
    }


_INHERITED = {
    "working_tree_state": ("clean", "dirty"),
    "working_tree_state_end": ("clean", "dirty"),
    "source_snapshot": ("git_archive", "worktree"),
}


def _worst_fact(manifests: Sequence[Manifest], key: str, good: str, bad: str) -> str:
    return good if all(getattr(manifest, key) == good for manifest in manifests) else bad


def reasons_of(record: Record) -> list[Finding]:
    """Return why a run or batch is UNVERIFIED, computed afresh."""
    if isinstance(record, Batch):
        return batch_reasons(record.manifest, record.runs)
    return run_reasons(record.manifest, record.steps)


def wilson_interval(passed: int, total: int) -> tuple[float, float]:
    """Return the 95% Wilson score interval of a pass rate."""
    z = 1.959963984540054
    centre = passed + z * z / 2
    margin = z * math.sqrt(passed * (total - passed) / total + z * z / 4)
    return max(0.0, (centre - margin) / (total + z * z)), min(1.0, (centre + margin) / (total + z * z))
