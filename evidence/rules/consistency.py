"""Do a bundle's files agree with each other? No stored verdict is believed.

Each function yields (file, what contradicts it).
"""

from collections import Counter
from collections.abc import Iterator, Mapping

from evidence.model.layout import EFFECTIVE_CONFIG, MANIFEST, RESULTS, RUNS, TESTS
from evidence.model.manifest import NO_CAPABILITIES, Stored
from evidence.model.records import Batch, Run
from evidence.rules.batches import batch_verdicts, differing_keys, plan_sha256, slots_of
from evidence.rules.provenance import run_verdicts
from evidence.rules.results import step_counts, step_result, tests_counted

Contradictions = Iterator[tuple[str, str]]

_READERS_THAT_NAME_TESTS = {"junit", "tap", "go-json", "jest-json", "compare"}


def _disagreements(stored: Stored, expected: Mapping[str, object], source: str) -> Iterator[str]:
    for key, value in expected.items():
        if getattr(stored, key) != value:
            yield f"{key} is `{getattr(stored, key)}`, but {source} `{value}`"


def run_contradictions(run: Run, tests: Counter[tuple[str, str]], config_sha256: str) -> Contradictions:
    """`tests` counts the rows of tests.tsv by (step, status)."""
    for message in _disagreements(run.manifest, run_verdicts(run.manifest, run.steps), "the facts give"):
        yield MANIFEST, message
    yield from _steps_against_themselves(run)
    yield from _steps_against_tests(run, tests)
    yield from _against_config(run, config_sha256)


def _steps_against_themselves(run: Run) -> Contradictions:
    counted = tests_counted(run.steps)
    for step in run.steps:
        expected = {"result": step_result(step), **step_counts(step, counted)._asdict()}
        for message in _disagreements(step, expected, "its facts give"):
            yield RESULTS, f"step `{step.step}`: {message}"
        if step.ending == "stopped" and step.exit_code not in ("0", "143", "-15"):
            yield RESULTS, f"step `{step.step}` stopped cleanly, but its exit status is `{step.exit_code}`"


def _steps_against_tests(run: Run, tests: Counter[tuple[str, str]]) -> Contradictions:
    for name in sorted({step for step, _ in tests} - {step.step for step in run.steps}):
        yield TESTS, f"it lists tests of `{name}`, which is no step"
    for step in run.steps:
        listed = {status: tests[step.step, status] for status in ("passed", "failed", "skipped")}
        if any(listed.values()) or step.reader in _READERS_THAT_NAME_TESTS:
            for message in _disagreements(step, listed, f"{TESTS} lists"):
                yield RESULTS, f"step `{step.step}`: {message}"


def _against_config(run: Run, config_sha256: str) -> Contradictions:
    config = run.config
    expected = {
        "config_sha256": config_sha256,
        "scenario": config.scenario,
        "profile": config.profile,
        "mode": config.mode,
        "operator_capabilities": ",".join(config.operator_capabilities) or NO_CAPABILITIES,
        "requested_seed": config.seed,
    }
    for message in _disagreements(run.manifest, expected, f"{EFFECTIVE_CONFIG} gives"):
        yield MANIFEST, message
    configured = [(step.name, step.role, step.reader) for step in config.steps]
    if configured != [(step.step, step.role, step.reader) for step in run.steps]:
        yield RESULTS, f"its steps are not those of {EFFECTIVE_CONFIG}"


def batch_contradictions(batch: Batch) -> Contradictions:
    facts = batch.manifest
    digest = plan_sha256(facts.commit_sha, facts.scenario_sha256, facts.seed_list, facts.runs, facts.shards)
    expected = {"plan_sha256": digest, **batch_verdicts(facts, batch.runs)}
    for message in _disagreements(facts, expected, "the facts give"):
        yield MANIFEST, message
    open_slots = slots_of(facts)
    for row, child in zip(batch.slots, batch.runs, strict=True):
        if open_slots.pop(row.slot, None) != row.seed:
            yield RUNS, f"slot {row.slot} with seed `{row.seed}` is repeated, or not in the plan"
        of_child = child.manifest.model_dump(include={"slot", "run_id", "result", "evidence_state"})
        for message in _disagreements(row, of_child | {"seed": child.manifest.requested_seed}, "the run has"):
            yield RUNS, f"slot {row.slot}: {message}"
        if keys := differing_keys(facts, child.manifest):
            yield MANIFEST, f"run {row.run_id} differs from the batch in {', '.join(keys)}"
