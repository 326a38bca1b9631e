"""Judges whether a repository holds what a bundle ran, and whether HEAD still has the same."""

from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.manifest import Manifest
from evidence.model.startup import dataclass


@dataclass(frozen=True, kw_only=True)
class CommitFacts:
    """One commit's digests for a bundle's scenario, profile and mode."""

    tree_sha: str = ""
    """The id of the commit's tree. It is empty for HEAD, whose tree is not compared."""
    inputs_sha256: str = ""
    scenario_sha256: str = ""
    plain_inputs_sha256: str = ""
    """The digest of what git alone matches, which the first release recorded. Empty where not needed."""
    plain_misses_files: bool = False
    """Whether that digest leaves out a file that is an input today. Release files store both names."""
    problem: str | None = None
    """Why a digest is missing, as when the commit has no such scenario."""


@dataclass(frozen=True, kw_only=True)
class SourceFacts:
    """What a repository says about one bundle."""

    project_dir: str
    """The project's folder below the repository's top: "" or "sub/"."""
    head: CommitFacts
    recorded: CommitFacts | None
    """The commit that the bundle names. None after a squash, and in a shallow clone."""
    changed_files: tuple[str, ...] = ()
    """The inputs that differ between that commit and HEAD."""


def source_failures(manifest: Manifest, source: SourceFacts) -> list[Finding]:
    """Return `source_unknown`, unless the repository holds what the bundle says that it ran."""
    cause = _source_mismatch(manifest, source)
    return [] if cause is None else [finding("source_unknown", cause)]


def _source_mismatch(manifest: Manifest, source: SourceFacts) -> str | None:
    commit = manifest.commit_sha[:12] or "(none)"
    if manifest.project_dir != source.project_dir:
        return f"it was recorded for the project in `{manifest.project_dir or './'}`, not for this one"
    # A run of an uncommitted tree claims no commit's files, and is both UNVERIFIED and stale.
    if manifest.tree_source or (source.recorded is None and _has_inputs(manifest, source.head)):
        return None
    if problem := (source.recorded or source.head).problem:
        return f"it cannot be tied to a repository: {problem}"
    if source.recorded is None:
        return f"commit {commit} is not in this repository, and HEAD has other inputs"
    agreements = {
        "tree": source.recorded.tree_sha == manifest.tree_sha,
        "inputs": _has_inputs(manifest, source.recorded),
        "scenario": source.recorded.scenario_sha256 == manifest.scenario_sha256,
    }
    if differing := [name for name, agrees in agreements.items() if not agrees]:
        return f"commit {commit} differs from the manifest in its {' and '.join(differing)}"
    return None


def _has_inputs(manifest: Manifest, commit: CommitFacts) -> bool:
    digests = (commit.inputs_sha256, commit.plain_inputs_sha256)
    return bool(manifest.inputs_sha256) and manifest.inputs_sha256 in digests


def _head_has_its_inputs(manifest: Manifest, source: SourceFacts) -> bool:
    """Compare by today's selection of files, even for a bundle whose digest missed some of them."""
    head = source.head
    if source.recorded and _has_inputs(manifest, source.recorded):
        return source.recorded.inputs_sha256 == head.inputs_sha256
    is_partial = head.plain_misses_files and head.inputs_sha256 != manifest.inputs_sha256
    return _has_inputs(manifest, head) and not is_partial


def staleness(manifest: Manifest, source: SourceFacts) -> list[Finding]:
    """Return `stale`, unless HEAD has the bundle's inputs and scenario. Ancestry plays no part."""
    causes = _changes_since(manifest, source)
    return [finding("stale", "; ".join(causes))] if causes else []


def _changes_since(manifest: Manifest, source: SourceFacts) -> list[str]:
    if manifest.source_snapshot != "git_archive":
        return ["it ran on uncommitted files"]
    if manifest.project_dir != source.project_dir:
        return ["it was recorded for another project"]
    if source.head.problem:
        return [f"it cannot be matched with HEAD: {source.head.problem}"]
    causes = []
    if not _head_has_its_inputs(manifest, source):
        since = f"since {manifest.commit_sha[:12]}"
        if source.recorded is None:
            causes.append(f"its inputs changed {since}, which is not in this clone")
        else:
            causes.append(f"changed {since}: {join_truncated(source.changed_files, 20) or 'its inputs'}")
    if source.head.scenario_sha256 != manifest.scenario_sha256:
        causes.append(f"scenario `{manifest.scenario}`, its profile or its mode changed in evidence.toml")
    return causes


def is_only_old(manifest: Manifest, source: SourceFacts) -> bool:
    """Tell whether a bundle is stale and its commit is absent, as with every old pin in a shallow clone."""
    is_ours = manifest.project_dir == source.project_dir
    return is_ours and source.recorded is None and bool(staleness(manifest, source))
