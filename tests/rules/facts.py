"""Facts for the pure rules: a passing, VERIFIED run, with whatever a test changes."""

from evidence.model.bundles import Batch, EffectiveConfig, Run
from evidence.model.manifest import BatchManifest, RunManifest
from evidence.model.rows import MetricRow, ProductRow, StepRow

COMMIT, OTHER_COMMIT, DIGEST = "3" * 40, "4" * 40, "d" * 64
RUN_ID = "20260101T000000000Z-0000000000000001"

_GOOD = {
    **{key: "" for key, field in RunManifest.model_fields.items() if field.is_required()},
    **dict.fromkeys(["inputs_sha256", "scenario_sha256", "config_sha256"], DIGEST),
    **dict.fromkeys(["commit_sha", "finished_commit_sha", "tree_sha"], COMMIT),
    **dict.fromkeys(["timestamp_utc", "finished_at_utc"], "2026-01-01T00:00:00Z"),
    **dict.fromkeys(["failed", "skipped", "secret_redactions", "slot"], 0),
    **dict.fromkeys(["passed", "total"], 1),
    **dict.fromkeys(["working_tree_state", "working_tree_state_end"], "clean"),
    "run_id": RUN_ID,
    "tool_version": "1",
    "result": "PASS",
    "evidence_state": "VERIFIED",
    "verification_reason": "complete",
    "scenario": "unit",
    "profile": "strict",
    "mode": "deterministic",
    "operator_capabilities": "none",
    "source_snapshot": "git_archive",
    "isolated_workdir": "work",
    "build_version": "v1",
    "runtime": "Python 3.11",
    "os": "linux",
    "arch": "x86_64",
    "config_state": "committed",
    "input_source": "live",
}


def manifest(**changes):
    return RunManifest.model_validate(_GOOD | changes)


def step(**changes):
    good = {"step": "run", "result": "PASS", "role": "test", "reader": "exit-code", "ending": "exited"}
    return StepRow.model_validate(good | {"exit_code": "0", "passed": 1, "total": 1} | changes)


def config(**changes):
    good = {"scenario": "unit", "profile": "strict", "mode": "deterministic", "seed": "", "redaction": {}}
    steps = [{"name": "run", "role": "test", "reader": "exit-code"}]
    return EffectiveConfig.model_validate(
        good | {"operator_capabilities": [], "steps": steps, "scenarios": {}} | changes
    )


def run(steps=None, metrics=(), products=(), **changes):
    """`metrics` are (step, name, value), and `products` digests."""
    facts = manifest(**changes)
    return Run(
        facts,
        [step()] if steps is None else steps,
        config(scenario=facts.scenario),
        [MetricRow(step=owner, name=name, value=value, unit="") for owner, name, value in metrics],
        [ProductRow(name="app", sha256=digest, bytes=1) for digest in products],
        DIGEST,
    )


def batch_manifest(**changes):
    plan = {"seeds": "7,8", "runs": 1, "shards": 1, "shard": 0, "passed": 2, "total": 2}
    return BatchManifest.model_validate(
        _GOOD | {"config_sha256": "", "isolated_workdir": ""} | plan | changes
    )


def batch(children=None, **changes):
    return Batch(
        batch_manifest(**changes), [], [run(slot=1), run(slot=2)] if children is None else children, DIGEST
    )


def codes(findings):
    return [found.code for found in findings]


def assert_says(contradictions, says):
    """One contradiction that holds this text; none for an empty text."""
    messages = [message for _, message in contradictions]
    assert [says in message for message in messages] == [True] * bool(says), messages
