"""`evidence diff`: what differs between two bundles."""

import json
import re
from collections.abc import Iterator

from evidence.bundle.check import BundleCheck
from evidence.bundle.open import inspected
from evidence.model.bundles import Batch, Record
from evidence.model.errors import EvidenceError
from evidence.model.manifest import Manifest
from evidence.model.outcome import Outcome, Summary, summarise
from evidence.model.startup import dataclass
from evidence.rules.changes import (
    CaseChanges,
    Change,
    MetricMove,
    case_changes,
    changes,
    metric_moves,
    statuses,
)
from evidence.rules.drift import recorded_changes
from evidence.store.project import AnyPath, Project, locate

# These differ between any two runs, or merely repeat what is shown in full.
_NOT_COMPARED = {
    "run_id",
    "timestamp_utc",
    "finished_at_utc",
    "finished_commit_sha",
    "isolated_workdir",
    "config_sha256",
    "reproduced_from",
    "slot",
}


@dataclass(frozen=True, kw_only=True)
class DiffResult(Outcome):
    """What differs between two bundles. `facts` are the values of their manifests."""

    before: Summary
    after: Summary
    facts: tuple[Change, ...]
    steps: tuple[Change, ...]
    configuration: tuple[Change, ...]
    """What differs in the scenario, the commands, their executables and their variables."""
    environment: tuple[str, ...]
    """Each package, runtime, program, copied file and variable that changed, in words."""
    source_files: tuple[str, ...] | None
    """What changed between the two commits; None where this clone lacks one, or a tree was dirty."""
    files: tuple[Change, ...]
    """Attachments and products, by digest."""
    tests: CaseChanges
    metrics: tuple[MetricMove, ...]


def _flatten(value: object, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and value:
        named = {str(item["name"]): item for item in value if isinstance(item, dict) and "name" in item}
        value = named if len(named) == len(value) else value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flatten(item, f"{name}.{key}".lstrip("."))
    else:
        yield name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _configuration(record: Record) -> dict[str, str]:
    """Flatten the effective configuration of a run, or of a batch's first run.

    Ports differ on purpose, so each is replaced by `{port}`.
    """
    if not record.runs:
        return {}
    config = record.runs[0].config
    ports = {
        value
        for step in config.steps
        for name, value in step.environment.items()
        if name.startswith("EVIDENCE_PORT") and value.isdecimal()
    }
    port = re.compile(rf"\b(?:{'|'.join(ports) or '(?!)'})\b")
    tree = config.model_dump(include={"scenarios", "steps", "redaction"})
    return {name: port.sub("{port}", text) for name, text in _flatten(tree, "")}


def _files(bundle: BundleCheck) -> dict[str, str]:
    attached = {name: digest for name, digest in bundle.digests.items() if name.startswith("attachments/")}
    return attached | {
        f"products/{p.name}": p.sha256 for run in bundle.require_valid().runs for p in run.products
    }


def _steps(record: Record) -> dict[str, str]:
    rows = [] if isinstance(record, Batch) else record.steps
    return {r.step: f"{r.result} ({r.passed} passed, {r.failed} failed, {r.skipped} skipped)" for r in rows}


def _source_files(project: Project | None, manifests: list[Manifest]) -> tuple[str, ...] | None:
    if any(manifest.source_snapshot != "git_archive" for manifest in manifests):
        return None
    commits = [manifest.commit_sha for manifest in manifests]
    try:
        if project is None or not all(map(project.repository.has_commit, commits)):
            return None
    except EvidenceError:
        return None  # Two bundles can be compared without a repository, or git.
    own = project.parsed.config.paths.own_outputs(project.repository.prefix)
    old, new = map(project.repository.entries, commits)
    return tuple(
        sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path) and path not in own)
    )


def compare(project: Project | None, before: BundleCheck, after: BundleCheck) -> DiffResult:
    """Compare two checked bundles. Raises a Refusal if one is damaged."""
    old, new = before.require_valid(), after.require_valid()
    with_step = any(sum(step.total > 0 for step in run.steps) > 1 for run in (*old.runs, *new.runs))
    tests = [
        statuses((run.tests() for run in bundle.runs), with_step=with_step) for bundle in (before, after)
    ]
    return DiffResult(
        ok=True,
        before=summarise(old.manifest, before.files.label),
        after=summarise(new.manifest, after.files.label),
        facts=changes(*(record.manifest.model_dump(exclude=_NOT_COMPARED) for record in (old, new))),
        steps=changes(_steps(old), _steps(new)),
        configuration=changes(_configuration(old), _configuration(new)),
        environment=tuple(recorded_changes(old, new)),
        source_files=_source_files(project, [old.manifest, new.manifest]),
        files=changes(_files(before), _files(after)),
        tests=case_changes(*tests),
        metrics=metric_moves(old, new),
    )


def diff(first: AnyPath, second: AnyPath, *, project: AnyPath = ".") -> DiffResult:
    """Validate and compare two bundles, each given as a path, a run id or a pinned capability."""
    found = Project.search(project)
    with inspected(locate(found, first)) as before, inspected(locate(found, second)) as after:
        return compare(found, before, after)
