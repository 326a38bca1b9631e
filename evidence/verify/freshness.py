"""A bundle against the repository: is its source known, and is it still what HEAD holds?"""

from evidence.git.inputs import Inputs, changed_inputs
from evidence.model.errors import UsageError
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.manifest import Manifest
from evidence.project import Project


def _inputs_at(project: Project, commit: str, facts: Manifest) -> Inputs:
    return project.inputs_of(project.config_at(commit), facts.scenario, commit)


def _same_scenario(project: Project, commit: str, facts: Manifest) -> bool:
    digest = project.config_at(commit).scenario_sha256(facts.scenario, facts.profile, facts.mode)
    return digest == facts.scenario_sha256


def commit_is_lost(project: Project, facts: Manifest) -> bool:
    return not project.holds(facts.commit_sha)


def _source_mismatch(project: Project, facts: Manifest) -> str:
    commit, repository = facts.commit_sha, project.repository
    if facts.project_dir != repository.prefix:
        return f"it was recorded for the project in `{facts.project_dir or './'}`, not for this one"
    if commit_is_lost(project, facts):
        if _inputs_at(project, project.head, facts).sha256 == facts.inputs_sha256:
            return ""
        return f"commit {commit[:12] or '(none)'} is not in this repository, and HEAD has other inputs"
    agreements = {
        "tree": repository.tree_sha(commit) == facts.tree_sha,
        "inputs": _inputs_at(project, commit, facts).sha256 == facts.inputs_sha256,
        "scenario": _same_scenario(project, commit, facts),
    }
    differing = [name for name, agrees in agreements.items() if not agrees]
    return (
        f"commit {commit[:12]} differs from the manifest in its {' and '.join(differing)}"
        if differing
        else ""
    )


def source_findings(project: Project, facts: Manifest) -> list[Finding]:
    """Empty if this repository holds what the bundle says that it ran."""
    try:
        cause = _source_mismatch(project, facts)
    except UsageError as error:
        cause = f"it cannot be tied to a repository: {error.findings[0].message}"
    return [finding("source_unknown", cause)] if cause else []


def _changes_since(project: Project, facts: Manifest) -> list[str]:
    if facts.source_snapshot != "git_archive":
        return ["it ran on uncommitted files"]
    if facts.project_dir != project.repository.prefix:
        return ["it was recorded for another project"]
    causes = []
    if (now := _inputs_at(project, project.head, facts)).sha256 != facts.inputs_sha256:
        since = f"since {facts.commit_sha[:12]}"
        if commit_is_lost(project, facts):
            causes.append(f"its inputs changed {since}, which is not in this clone")
        else:
            files = changed_inputs(_inputs_at(project, facts.commit_sha, facts), now)
            causes.append(f"changed {since}: {join_truncated(files, 20) or 'its inputs'}")
    if not _same_scenario(project, project.head, facts):
        causes.append(f"scenario `{facts.scenario}`, its profile or its mode changed in evidence.toml")
    return causes


def staleness(project: Project, facts: Manifest) -> list[Finding]:
    """Empty if HEAD has the same inputs and scenario. Ancestry plays no part."""
    try:
        causes = _changes_since(project, facts)
    except UsageError as error:
        causes = [f"it cannot be matched with HEAD: {error.findings[0].message}"]
    return [finding("stale", "; ".join(causes))] if causes else []
