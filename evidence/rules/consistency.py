"""Checks that a bundle's files agree with each other. No stored verdict is believed.

Each function yields the name of a file, with a message that says what contradicts it.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from evidence.model.bundles import EffectiveConfig, Run
from evidence.model.environment import Environment
from evidence.model.findings import join_truncated
from evidence.model.formats import RESULT_READERS
from evidence.model.layout import DEPENDENCIES, EFFECTIVE_CONFIG, ENVIRONMENT, MANIFEST, RESULTS, RUNS, TESTS
from evidence.model.manifest import NO_CAPABILITIES, BatchManifest, RunManifest, Stored
from evidence.model.rows import SlotRow, StepRow
from evidence.rules.batches import batch_verdicts, differing_keys, is_planned_shard, plan_sha256, slots_of
from evidence.rules.provenance import run_verdicts
from evidence.rules.results import step_counts, step_result, tests_counted

Contradictions = Iterator[tuple[str, str]]

_READERS_THAT_NAME_TESTS = {
    "compare",
    *(name for name, its in RESULT_READERS.items() if its.names_every_test),
}
_OWN_EXITS = frozenset(map(str, range(256)))
_CLEAN_STOPS = frozenset({"0", "143", "-15"})
# The other endings are ERROR and UNVERIFIED whatever the status, so nothing could hide behind them.
_EXIT_CODES = {
    "exited": _OWN_EXITS,
    "ended_early": _OWN_EXITS,
    "stopped": _CLEAN_STOPS,
    "unclean_stop": _OWN_EXITS - _CLEAN_STOPS,
}
_NOTHING_HAPPENED = {"total": 0, "exit_code": "", "ready": "", "fault": "", "log_bytes": 0}
_OF_RUNS_ONLY = dict.fromkeys(["requested_seed", "actual_seed", "config_sha256", "isolated_workdir"], "")
_MASKED = "***"


def _disagreements(stored: Stored, expected: Mapping[str, object], source: str) -> Iterator[str]:
    for key, value in expected.items():
        if getattr(stored, key) != value:
            yield f"{key} is `{getattr(stored, key)}`, but {source} `{value}`"


def manifest_against_steps(manifest: RunManifest, steps: Sequence[StepRow]) -> Contradictions:
    """Check the manifest's result, counts and state against those that its facts and steps give."""
    for message in _disagreements(manifest, run_verdicts(manifest, steps), "the facts give"):
        yield MANIFEST, message
    if bool(manifest.slot) != bool(manifest.plan_sha256):
        yield MANIFEST, "it has only one of slot and plan_sha256"


def steps_against_themselves(steps: Sequence[StepRow]) -> Contradictions:
    """Check each step's result, counts and exit status against how it ended."""
    counted = tests_counted(steps)
    for step in steps:
        expected = {"result": step_result(step), **step_counts(step, counted)._asdict()}
        for message in _disagreements(step, expected, "its facts give"):
            yield RESULTS, f"step `{step.step}`: {message}"
        if step.ending in _EXIT_CODES and step.exit_code not in _EXIT_CODES[step.ending]:
            yield RESULTS, f"step `{step.step}`: `{step.ending}` cannot have exit_code `{step.exit_code}`"
        if step.ending == "not_run":
            for message in _disagreements(step, _NOTHING_HAPPENED, "a step that did not run has"):
                yield RESULTS, f"step `{step.step}`: {message}"


def steps_against_tests(steps: Sequence[StepRow], tests: Counter[tuple[str, str]]) -> Contradictions:
    """Check each step's counts against `tests`, which counts the rows of tests.tsv by (step, status)."""
    if unknown := sorted({step for step, _ in tests} - {step.step for step in steps}):
        yield TESTS, f"it lists tests of what is no step: {join_truncated(unknown)}"
    for step in steps:
        listed = {status: tests[step.step, status] for status in ("passed", "failed", "skipped")}
        if any(listed.values()) or step.reader in _READERS_THAT_NAME_TESTS:
            for message in _disagreements(step, listed, f"{TESTS} lists"):
                yield RESULTS, f"step `{step.step}`: {message}"


def steps_against_config(steps: Sequence[StepRow], config: EffectiveConfig) -> Contradictions:
    configured = [(step.name, step.role, step.reader) for step in config.steps]
    if configured != [(step.step, step.role, step.reader) for step in steps]:
        yield RESULTS, f"its steps are not those of {EFFECTIVE_CONFIG}"


def manifest_against_config(manifest: RunManifest, config: EffectiveConfig, sha256: str) -> Contradictions:
    """Check the manifest against the effective configuration, whose digest is `sha256`."""
    expected = {
        "config_sha256": sha256,
        "scenario": config.scenario,
        "profile": config.profile,
        "mode": config.mode,
        "operator_capabilities": ",".join(config.operator_capabilities) or NO_CAPABILITIES,
        "requested_seed": config.seed,
    }
    for message in _disagreements(manifest, expected, f"{EFFECTIVE_CONFIG} gives"):
        yield MANIFEST, message
    if manifest.secret_redactions:
        return  # Any value of an environment may have been replaced.
    told = {
        "EVIDENCE_PROFILE": manifest.profile,
        "EVIDENCE_MODE": manifest.mode,
        "EVIDENCE_OPERATOR_CAPABILITIES": manifest.operator_capabilities,
        "EVIDENCE_SEED": manifest.requested_seed,
    }
    for step in config.steps:
        for name, value in told.items():
            if (given := step.environment.get(name, "")) not in ("", _MASKED, value):
                yield MANIFEST, f"step `{step.name}` was given {name}={given}, not `{value}`"


def manifest_against_environment(manifest: RunManifest, environment: Environment) -> Contradictions:
    expected = {"environment_sha256": environment.sha256}
    for message in _disagreements(manifest, expected, f"{DEPENDENCIES} and {ENVIRONMENT} give"):
        yield MANIFEST, message


def plan_against_slots(manifest: BatchManifest, slots: Sequence[SlotRow]) -> Contradictions:
    """Check that a batch's plan has its digest, and has a place for each row of runs.tsv."""
    digest = plan_sha256(
        manifest.commit_sha, manifest.scenario_sha256, manifest.seed_list, manifest.runs, manifest.shards
    )
    for message in _disagreements(manifest, {"plan_sha256": digest, **_OF_RUNS_ONLY}, "its plan gives"):
        yield MANIFEST, message
    if len(set(manifest.seed_list)) != len(manifest.seed_list):
        yield MANIFEST, "its plan repeats a seed"
    if not is_planned_shard(manifest):
        yield MANIFEST, f"its plan has no shard {manifest.shard}/{manifest.shards}"
    open_slots = slots_of(manifest)
    for row in slots:
        if open_slots.pop(row.slot, None) != row.seed:
            yield RUNS, f"slot {row.slot} with seed `{row.seed}` is repeated, or not in the plan"


def slot_against_run(manifest: BatchManifest, row: SlotRow, child: RunManifest) -> Contradictions:
    """Check one run against its row of runs.tsv, and against its batch."""
    of_child = child.model_dump(include={"slot", "run_id", "result", "evidence_state"})
    for message in _disagreements(row, of_child | {"seed": child.requested_seed}, "the run has"):
        yield RUNS, f"slot {row.slot}: {message}"
    if keys := differing_keys(manifest, child):
        yield MANIFEST, f"run {row.run_id} differs from the batch in {', '.join(keys)}"


def batch_against_runs(manifest: BatchManifest, children: Sequence[Run]) -> Contradictions:
    """Check a batch's manifest against the values that follow from its runs."""
    for message in _disagreements(manifest, batch_verdicts(manifest, children), "the facts give"):
        yield MANIFEST, message
    if all(child.manifest.build_version != manifest.build_version for child in children):
        yield MANIFEST, "none of its runs has its build_version"
    if not any(manifest.runtime.startswith(child.manifest.runtime) for child in children):
        yield MANIFEST, "none of its runs has its runtime"
    if manifest.environment_sha256 and any(
        child.manifest.environment_sha256 != manifest.environment_sha256 for child in children
    ):
        yield MANIFEST, "not all of its runs have its environment_sha256"
