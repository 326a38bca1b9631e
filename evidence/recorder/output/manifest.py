"""Gathers the facts of a run's manifest.tsv."""

import os
import platform
from typing import Any

from evidence.model import layout
from evidence.model.findings import join_truncated
from evidence.model.manifest import NO_CAPABILITIES
from evidence.model.version import VERSION
from evidence.recorder.context import RunContext
from evidence.recorder.environment import ci_job_url, machine_id
from evidence.recorder.plan import Plan
from evidence.recorder.probes import Probed
from evidence.recorder.scenarios import Execution
from evidence.redact.patterns.builtin import RULES_VERSION
from evidence.redact.values.names import mask_config
from evidence.rules.installs import summary_of
from evidence.source.git.status import WorkingState
from evidence.store.project import Project


def planned_facts(project: Project, plan: Plan, tree: str) -> dict[str, str]:
    """Return the facts that are fixed before a run starts. `tree` is a commit, or a private one."""
    repository, made = project.repository, project.repository.private.trees.get(tree)
    return {
        "tool_version": VERSION,
        "commit_sha": repository.real_commit(tree) or "",
        "tree_sha": repository.tree_sha(tree),
        "tree_source": made.source if made else "",
        "source_snapshot": "worktree" if made else "git_archive",
        "project_dir": repository.prefix,
        "inputs_sha256": project.inputs_of(plan.parsed, plan.reference, tree).sha256,
        "scenario": plan.reference,
        "scenario_sha256": plan.scenario_sha256,
        "profile": plan.profile_name,
        "mode": plan.mode_name,
        "operator_capabilities": ",".join(plan.operator_capabilities) or NO_CAPABILITIES,
        "os": platform.system().lower(),
        "arch": platform.machine(),
    }


def observed_facts(
    run: RunContext, execution: Execution, start: WorkingState, end: WorkingState, copied: list[str]
) -> dict[str, Any]:
    """Return what a finished run showed, redacted. `start` and `end` are the checkout's states around it.

    Call it once all else is in the bundle, as it counts the secrets that were masked.
    """
    plan, capture, repository = run.plan, run.capture, run.project.repository
    runtime_problem = join_truncated(
        probed.problem for probed in execution.runtimes.values() if probed.problem
    )
    runtimes = dict.fromkeys(probed.value for probed in execution.runtimes.values() if probed.value)
    commit = repository.real_commit(run.tree)
    version = execution.version or Probed(repository.describe(commit) if commit else "")
    altered = [f"a step changed {join_truncated(execution.altered)}"] if execution.altered else []
    free_text = {
        "actual_seed": execution.actual_seed,
        "build_version": version.value,
        "version_problem": version.problem,
        "runtime": "" if runtime_problem else "; ".join(runtimes),
        "runtime_problem": runtime_problem,
        "dirty_files": join_truncated(start.dirty, 20),
        "dirty_files_end": join_truncated(end.dirty, 20),
        "snapshot_problems": join_truncated(run.snapshot.problems + altered),
        "worktree_leaks": "; ".join(execution.leaks),
        "run_error": "; ".join(execution.errors),
        "outdated_installs": summary_of(execution.outdated),
        "withheld_variables": join_truncated(dict.fromkeys(execution.withheld)),
        "copied": join_truncated(copied, 50),
        "ci_job_url": mask_config(ci_job_url(os.environ)),
    }
    return {
        **{key: capture.text(text, layout.MANIFEST) for key, text in free_text.items()},
        "requested_seed": plan.seed,
        "finished_commit_sha": end.commit or "",
        "working_tree_state": "dirty" if start.dirty else "clean",
        "working_tree_state_end": "dirty" if end.dirty else "clean",
        "input_source": "fixture" if plan.options.fixture_log else "live",
        "isolated_workdir": run.workdir.name,
        "sandbox": execution.sandbox,
        "network": execution.network,
        "machine_id": machine_id(),
        "finished_at_utc": layout.utc_now(),
        "interrupted": run.interrupt.name,
        "redaction_rules": RULES_VERSION,
        # Last, as redacting the facts above may add to them.
        "secret_redactions": capture.secret_redactions,
        "secret_hits": capture.secret_hits,
    }
