"""VERIFIED, from facts alone. The recorder and the validator both call `run_verdicts`.

There is one rule for each reason. It returns the cause, or "" where the reason does not apply.
The rules are frozen for schema version 1.
"""

from collections.abc import Callable, Iterable, Sequence

from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.manifest import COMPLETE, RunManifest
from evidence.model.rows import StepRow
from evidence.rules.results import run_counts, run_result

Steps = Sequence[StepRow]

_ABNORMAL_ENDINGS = {"not_started", "crashed", "timeout", "killed", "unclean_stop"}
_ALWAYS_REQUIRED = (
    "tool_version",
    "scenario_sha256",
    "config_sha256",
    "isolated_workdir",
    "timestamp_utc",
    "finished_at_utc",
    "os",
    "arch",
)
_REQUIRED_OF_A_COMMIT = ("tree_sha", "inputs_sha256", "build_version")


def _dirty(state: str, files: str, when: str) -> str:
    return f"uncommitted changes at the {when}: {files or 'not named'}" if state == "dirty" or files else ""


def dirty_at_start(facts: RunManifest, steps: Steps) -> str:
    return _dirty(facts.working_tree_state, facts.dirty_files, "start")


def dirty_at_end(facts: RunManifest, steps: Steps) -> str:
    return _dirty(facts.working_tree_state_end, facts.dirty_files_end, "end")


def commit_changed(facts: RunManifest, steps: Steps) -> str:
    if facts.commit_sha == facts.finished_commit_sha:
        return ""
    start, end = (sha[:12] or "no commit" for sha in (facts.commit_sha, facts.finished_commit_sha))
    return f"HEAD moved from {start} to {end}"


def commit_unavailable(facts: RunManifest, steps: Steps) -> str:
    return "" if facts.commit_sha else "the repository has no commit"


def config_not_committed(facts: RunManifest, steps: Steps) -> str:
    return "" if facts.config_state == "committed" else "this evidence.toml is not in the commit"


def snapshot_mismatch(facts: RunManifest, steps: Steps) -> str:
    if facts.source_snapshot != "git_archive" and facts.commit_sha and facts.working_tree_state == "clean":
        return "the snapshot was not made from the commit"
    return facts.snapshot_problems


def live_worktree_used(facts: RunManifest, steps: Steps) -> str:
    return facts.worktree_leaks


def not_ready(facts: RunManifest, steps: Steps) -> str:
    waited = (step for step in steps if step.ready == "no" or step.ending == "not_ready")
    return join_truncated(f"step `{step.step}` never became ready" for step in waited)


def abnormal_exit(facts: RunManifest, steps: Steps) -> str:
    abnormal = (step for step in steps if step.ending in _ABNORMAL_ENDINGS)
    return join_truncated(f"step `{step.step}`: {step.detail or step.ending}" for step in abnormal)


def interrupted(facts: RunManifest, steps: Steps) -> str:
    if facts.interrupted or any(step.ending == "interrupted" for step in steps):
        return f"{facts.interrupted or 'a signal'} reached the recorder"
    return ""


def seed_unconfirmed(facts: RunManifest, steps: Steps) -> str:
    if facts.requested_seed and not facts.actual_seed:
        return f"seed {facts.requested_seed} was requested, and `seed.pattern` found none in the log"
    return ""


def seed_mismatch(facts: RunManifest, steps: Steps) -> str:
    if facts.requested_seed and facts.actual_seed not in ("", facts.requested_seed):
        return f"seed {facts.requested_seed} was requested, and the log shows {facts.actual_seed}"
    return ""


def runtime_unverified(facts: RunManifest, steps: Steps) -> str:
    if facts.runtime_problem or facts.runtime or facts.input_source == "fixture":
        return facts.runtime_problem
    return "no executable was identified"


def metadata_missing(facts: RunManifest, steps: Steps) -> str:
    required = _ALWAYS_REQUIRED + (_REQUIRED_OF_A_COMMIT if facts.commit_sha else ())
    absent = [key for key in required if not getattr(facts, key)]
    return facts.version_problem or (f"no value for {join_truncated(absent)}" if absent else "")


def fixture_input(facts: RunManifest, steps: Steps) -> str:
    if facts.input_source == "fixture" or any(step.ending == "fixture" for step in steps):
        return "a given log was sealed, and nothing ran"
    return ""


def secret_redacted(facts: RunManifest, steps: Steps) -> str:
    if facts.secret_redactions or facts.secret_hits:
        return f"secrets were replaced: {facts.secret_hits or facts.secret_redactions}"
    return ""


RULES: tuple[Callable[[RunManifest, Steps], str], ...] = (
    dirty_at_start,
    dirty_at_end,
    commit_changed,
    commit_unavailable,
    config_not_committed,
    snapshot_mismatch,
    live_worktree_used,
    not_ready,
    abnormal_exit,
    interrupted,
    seed_unconfirmed,
    seed_mismatch,
    runtime_unverified,
    metadata_missing,
    fixture_input,
    secret_redacted,
)


def run_reasons(facts: RunManifest, steps: Steps) -> list[Finding]:
    """Return why a run is UNVERIFIED. With no reason, it is VERIFIED."""
    return [finding(rule.__name__, cause) for rule in RULES if (cause := rule(facts, steps))]


def state_fields(reasons: Iterable[Finding]) -> dict[str, object]:
    """Return the manifest's `evidence_state` and `verification_reason` for these reasons."""
    codes = ",".join(dict.fromkeys(reason.code for reason in reasons))
    return {"evidence_state": "UNVERIFIED" if codes else "VERIFIED", "verification_reason": codes or COMPLETE}


def run_verdicts(facts: RunManifest, steps: Steps) -> dict[str, object]:
    """Compute every manifest value that follows from the facts. It reads none of those values."""
    return {
        "result": run_result(facts, steps),
        **run_counts(steps)._asdict(),
        **state_fields(run_reasons(facts, steps)),
    }
