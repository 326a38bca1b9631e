"""Gathers what a repository says about a bundle, for `rules/freshness.py`."""

from dataclasses import replace
from functools import lru_cache

from evidence.git.inputs import changed_inputs
from evidence.model.errors import UsageError
from evidence.model.manifest import Manifest
from evidence.project import Project
from evidence.rules.freshness import CommitFacts, SourceFacts


def source_facts(project: Project, manifest: Manifest) -> SourceFacts:
    """Gather the digests of HEAD and of the bundle's commit. What cannot be computed is a `problem`."""
    commit, scenario = manifest.commit_sha, manifest.scenario
    try:
        prefix = project.repository.prefix
        head = commit_facts(project, project.head, scenario, manifest.profile, manifest.mode)
    except UsageError as error:  # There is no repository, or no commit.
        head = CommitFacts(problem=error.findings[0].message)
        return SourceFacts(project_dir=manifest.project_dir, head=head, recorded=None)
    if not project.holds(commit):
        return SourceFacts(project_dir=prefix, head=head, recorded=None)
    recorded = commit_facts(project, commit, scenario, manifest.profile, manifest.mode)
    changed: list[str] = []
    if head.inputs_sha256 and recorded.inputs_sha256 and head.inputs_sha256 != recorded.inputs_sha256:
        then, now = (project.inputs_of(project.config_at(at), scenario, at) for at in (commit, project.head))
        changed = changed_inputs(then, now)
    recorded = replace(recorded, tree_sha=_tree_sha(project, commit))
    return SourceFacts(project_dir=prefix, head=head, recorded=recorded, changed_files=tuple(changed))


def commit_facts(project: Project, commit: str, scenario: str, profile: str, mode: str) -> CommitFacts:
    """Compute a commit's input and scenario digests, from that commit's own evidence.toml."""
    inputs_sha256 = ""
    try:
        parsed = project.config_at(commit)
        inputs_sha256 = project.inputs_of(parsed, scenario, commit).sha256
        scenario_sha256 = parsed.scenario_sha256(scenario, profile, mode)
    except UsageError as error:
        return CommitFacts(inputs_sha256=inputs_sha256, problem=error.findings[0].message)
    return CommitFacts(inputs_sha256=inputs_sha256, scenario_sha256=scenario_sha256)


@lru_cache(maxsize=64)
def _tree_sha(project: Project, commit: str) -> str:
    return project.repository.tree_sha(commit)
