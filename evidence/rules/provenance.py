"""Decides from facts alone whether a run is VERIFIED. The recorder and the validator both ask here.

There is one rule for each reason. It returns the cause, or an empty text where the reason does not apply.
The rules are frozen for schema version 1.
"""

from collections.abc import Callable, Iterable, Sequence

from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.manifest import COMPLETE, Manifest, RunManifest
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
_MOVED_ON = ("dirty_at_end", "commit_changed")
_REQUIRED_OF_A_COMMIT = ("tree_sha", "inputs_sha256", "build_version")


def _dirty(state: str, files: str, when: str) -> str:
    return f"uncommitted changes at the {when}: {files or 'not named'}" if state == "dirty" or files else ""


def dirty_at_start(manifest: RunManifest, steps: Steps) -> str:
    return _dirty(manifest.working_tree_state, manifest.dirty_files, "start")


def dirty_at_end(manifest: RunManifest, steps: Steps) -> str:
    return _dirty(manifest.working_tree_state_end, manifest.dirty_files_end, "end")


def commit_changed(manifest: RunManifest, steps: Steps) -> str:
    if manifest.commit_sha == manifest.finished_commit_sha:
        return ""
    start, end = (sha[:12] or "no commit" for sha in (manifest.commit_sha, manifest.finished_commit_sha))
    return f"HEAD moved from {start} to {end}"


def commit_unavailable(manifest: RunManifest, steps: Steps) -> str:
    return "" if manifest.commit_sha else "the repository has no commit"


def config_not_committed(manifest: RunManifest, steps: Steps) -> str:
    return "" if manifest.config_state == "committed" else "this evidence.toml is not in the commit"


def snapshot_mismatch(manifest: RunManifest, steps: Steps) -> str:
    if (
        (manifest.source_snapshot != "git_archive" or manifest.tree_source)
        and manifest.commit_sha
        and manifest.working_tree_state == "clean"
    ):
        return "the snapshot was not made from the commit"
    return manifest.snapshot_problems


def live_worktree_used(manifest: RunManifest, steps: Steps) -> str:
    return manifest.worktree_leaks


def not_ready(manifest: RunManifest, steps: Steps) -> str:
    waited = (step for step in steps if step.ready == "no" or step.ending == "not_ready")
    return join_truncated(f"step `{step.step}` never became ready" for step in waited)


def abnormal_exit(manifest: RunManifest, steps: Steps) -> str:
    abnormal = (step for step in steps if step.ending in _ABNORMAL_ENDINGS)
    return join_truncated(f"step `{step.step}`: {step.detail or step.ending}" for step in abnormal)


def interrupted(manifest: RunManifest, steps: Steps) -> str:
    if manifest.interrupted or any(step.ending == "interrupted" for step in steps):
        return f"{manifest.interrupted or 'a signal'} reached the recorder"
    return ""


def seed_unconfirmed(manifest: RunManifest, steps: Steps) -> str:
    if manifest.requested_seed and not manifest.actual_seed:
        return f"seed {manifest.requested_seed} was requested, and `seed.pattern` found none in the log"
    return ""


def seed_mismatch(manifest: RunManifest, steps: Steps) -> str:
    if manifest.requested_seed and manifest.actual_seed not in ("", manifest.requested_seed):
        return f"seed {manifest.requested_seed} was requested, and the log shows {manifest.actual_seed}"
    return ""


def runtime_unverified(manifest: RunManifest, steps: Steps) -> str:
    is_identified = manifest.runtime or manifest.input_source == "fixture"
    return manifest.runtime_problem or ("" if is_identified else "no executable was identified")


def metadata_missing(manifest: RunManifest, steps: Steps) -> str:
    required = _ALWAYS_REQUIRED + (_REQUIRED_OF_A_COMMIT if manifest.commit_sha else ())
    absent = [key for key in required if not getattr(manifest, key)]
    return manifest.version_problem or (f"no value for {join_truncated(absent)}" if absent else "")


def fixture_input(manifest: RunManifest, steps: Steps) -> str:
    if manifest.input_source == "fixture" or any(step.ending == "fixture" for step in steps):
        return "a given log was sealed, and nothing ran"
    return ""


def secret_redacted(manifest: RunManifest, steps: Steps) -> str:
    if manifest.secret_redactions or manifest.secret_hits:
        return f"secrets were replaced: {manifest.secret_hits or manifest.secret_redactions}"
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


def reasons_beyond_checkout(manifest: Manifest) -> list[str]:
    """Return the reasons for UNVERIFIED that remain where any known tree will do, not only a clean commit."""
    harmless: tuple[str, ...] = ()  # An older release's copy of a dirty checkout does not name its tree.
    if manifest.tree_source:
        harmless = (*_MOVED_ON, "dirty_at_start", "commit_unavailable", "config_not_committed")
    elif manifest.source_snapshot == "git_archive":
        harmless = _MOVED_ON
    return [code for code in manifest.reasons if code not in harmless]


def is_of_known_tree(manifest: Manifest) -> bool:
    """Tell whether it is known exactly what a bundle ran, committed or not. A comparison needs no more."""
    return not reasons_beyond_checkout(manifest)


def run_reasons(manifest: RunManifest, steps: Steps) -> list[Finding]:
    """Return why a run is UNVERIFIED. With no reason, it is VERIFIED."""
    return [finding(rule.__name__, cause) for rule in RULES if (cause := rule(manifest, steps))]


def state_fields(reasons: Iterable[Finding]) -> dict[str, object]:
    """Return the manifest's `evidence_state` and `verification_reason` for these reasons."""
    codes = ",".join(dict.fromkeys(reason.code for reason in reasons))
    return {"evidence_state": "UNVERIFIED" if codes else "VERIFIED", "verification_reason": codes or COMPLETE}


def run_verdicts(manifest: RunManifest, steps: Steps) -> dict[str, object]:
    """Compute every manifest value that follows from the facts. It reads none of those values."""
    return {
        "result": run_result(manifest, steps),
        **run_counts(steps)._asdict(),
        **state_fields(run_reasons(manifest, steps)),
    }
