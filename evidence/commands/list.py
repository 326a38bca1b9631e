"""`evidence list`: the local runs, batches and pins. It reads only manifests, and validates nothing."""

import os
from collections import defaultdict
from pathlib import Path

from evidence.model.errors import Refusal
from evidence.model.findings import with_path
from evidence.model.layout import LOCK
from evidence.model.manifest import RunManifest
from evidence.model.outcome import Outcome, Summary, summarise
from evidence.model.startup import dataclass
from evidence.rules.provenance import run_reasons
from evidence.store.artifacts import peek_manifest
from evidence.store.project import AnyPath, Project

DAMAGED = "DAMAGED"


@dataclass(frozen=True)
class Listed:
    """One bundle of the list. `damage` says why it has no summary."""

    run_id: str
    path: str
    summary: Summary | None
    """None for a damaged bundle."""
    damage: str
    pinned_as: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class ListResult(Outcome):
    """The bundles that fit the filters."""

    bundles: tuple[Listed, ...]
    """Oldest first."""


def _listed(path: Path, pinned_as: list[str]) -> Listed:
    try:
        manifest = peek_manifest(path)
        if not os.path.lexists(os.path.join(path, LOCK)):
            raise Refusal.of("not_sealed", f"it has no {LOCK}")
        if manifest.verified and (
            manifest.reasons or (isinstance(manifest, RunManifest) and run_reasons(manifest, []))
        ):
            raise Refusal.of("contradiction", "its own facts do not allow VERIFIED")
        if manifest.result == "PASS" and (manifest.failed or not manifest.passed):
            raise Refusal.of("contradiction", "its own counts do not allow PASS")
    except Refusal as refusal:
        return Listed(path.name, str(path), None, str(Refusal(refusal.findings[:1])), tuple(pinned_as))
    return Listed(path.name, str(path), summarise(manifest, path), "", tuple(pinned_as))


def list_bundles(
    *,
    project: AnyPath = ".",
    scenario: str | None = None,
    result: str | None = None,
    state: str | None = None,
) -> ListResult:
    """List the local, pulled and pinned bundles that fit the filters. Raises UsageError for a wrong one."""
    found = Project.find(project)
    paths = {path.name: path for path in (*found.artifacts.of_pulled().bundles(), *found.artifacts.bundles())}
    pinned_as, warnings = defaultdict(list), []
    try:
        index = found.baselines.index()
    except Refusal as refusal:
        warnings = refusal.findings
    else:
        warnings = list(index.broken.values())
        for name, pin in index.pins.items():
            pinned_as[pin.run_id].append(name)
            paths.setdefault(pin.run_id, found.baselines.path_of(pin))
    bundles = [_listed(paths[run_id], pinned_as.get(run_id, [])) for run_id in sorted(paths)]
    if scenario and not any(item.summary and item.summary.scenario == scenario for item in bundles):
        found.parsed.scenarios(scenario)  # This refuses a name that evidence.toml lacks too.

    def is_wanted(summary: Summary | None) -> bool:
        own = (summary.scenario, summary.result, summary.evidence_state) if summary else ("", "", DAMAGED)
        return all(
            wanted in (None, value) for wanted, value in zip((scenario, result, state), own, strict=True)
        )

    wanted = tuple(item for item in bundles if is_wanted(item.summary))
    return ListResult(ok=True, warnings=tuple(with_path(warnings, found.root)), bundles=wanted)
