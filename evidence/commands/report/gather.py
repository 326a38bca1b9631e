"""`evidence report`: gather the gate's decision and the bundles behind it. Nothing is decided here."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder, read_document
from evidence.bundle.parse import parse_table
from evidence.commands.matrix import write_page
from evidence.commands.report.bundles import BundleView, contents_of
from evidence.model.config import Capability
from evidence.model.errors import EvidenceError, Refusal
from evidence.model.findings import Finding
from evidence.model.layout import RUNS, utc_now
from evidence.model.outcome import Outcome, Summary, summarise
from evidence.model.rows import SlotRow
from evidence.project import AnyPath, Project
from evidence.rules.changes import metric_values
from evidence.signing.options import AnyTrust, TrustOptions
from evidence.store.artifacts import Artifacts, peek_manifest
from evidence.store.baselines import Baselines
from evidence.store.index import Index
from evidence.verify.gate import CapabilityStatus, GateResult, gate

LOCAL_BUNDLES = 12
PINS_CHARTED = 20
_OLD_RUNS_CHECKED = 2000  # for all charts together, as each earlier pin is validated too
_FAILING_TESTS = 1200  # shared among the bundles

Judged = TypeVar("Judged", bound=Outcome)


@dataclass(frozen=True)
class ShownBundle:
    run_id: str
    path: str
    damage: tuple[Finding, ...]
    contents: BundleView | None
    """None for a damaged bundle: nothing that it says of itself is believed."""
    pinned_as: list[str]


@dataclass(frozen=True)
class PastPin:
    run_id: str
    summary: Summary | None
    """None for a damaged bundle."""
    metrics: Mapping[str, tuple[float | None, str]]


@dataclass(frozen=True)
class ShownCapability:
    name: str
    registered: Capability
    status: CapabilityStatus | None
    """None where the gate could not be evaluated."""
    pin: ShownBundle | None
    history: tuple[PastPin, ...]
    """Oldest first."""
    history_left_out: int


@dataclass(frozen=True, kw_only=True)
class Report:
    project_name: str
    written_at_utc: str
    gate: GateResult | None
    problems: tuple[Finding, ...]
    """Why the gate could not be evaluated."""
    index_damage: tuple[Finding, ...]
    capabilities: tuple[ShownCapability, ...]
    """What blocks the gate comes first."""
    pins: tuple[ShownBundle, ...]
    local: tuple[ShownBundle, ...]
    """Newest first, without those that are among the pins."""
    local_left_out: int


@dataclass(frozen=True, kw_only=True)
class ReportResult(Outcome):
    """`ok` says that the page was written, whatever is on it."""

    path: str
    gate: str
    """OPEN, CLOSED or UNDECIDED."""


def gate_word(report: Report) -> str:
    return "UNDECIDED" if report.gate is None else "OPEN" if report.gate.ok else "CLOSED"


def write_report(report: Report, output: AnyPath, text: str) -> ReportResult:
    path = write_page(output, text)
    return ReportResult(ok=True, warnings=report.problems, path=str(path), gate=gate_word(report))


def gather_report(*, project: AnyPath = ".", trust: AnyTrust = ()) -> Report:
    """Every bundle is validated before anything in it is read, and every path is relative to the project."""
    found = Project.find(project)
    paths = _Paths(found.root)
    decision, problems = None, []
    try:
        decision = gate(project=found.root, trust=trust)
    except EvidenceError as error:
        if TrustOptions.of(trust).given and any(
            item.code in ("bad_key", "missing_extra") for item in error.findings
        ):
            raise  # The call is wrong, not the project.
        problems = error.findings
    if decision is not None:
        decision = replace(
            paths.outcome(decision), capabilities=tuple(map(paths.outcome, decision.capabilities))
        )
    config = (found.parsed if decision is None else found.config_at(decision.commit_sha)).config
    statuses = {} if decision is None else {row.capability: row for row in decision.capabilities}
    names = sorted(config.capabilities, key=lambda name: _urgency(statuses.get(name)))

    shelf = _Shelf(Baselines(found.root, config.paths.baselines), paths)
    capabilities = [shelf.capability(name, config.capabilities[name], statuses.get(name)) for name in names]
    local = _without_children(Artifacts(found.root / config.paths.artifacts).bundles())[::-1]
    newest = [shelf.show(inspect_bundle(Folder(path))) for path in local[:LOCAL_BUNDLES]]
    return Report(
        project_name=found.root.name,
        written_at_utc=utc_now(),
        gate=decision,
        problems=paths.findings(problems),
        index_damage=paths.findings(shelf.index_damage),
        capabilities=tuple(capabilities),
        pins=tuple(bundle for bundle in shelf.shown.values() if bundle.pinned_as),
        local=tuple(bundle for bundle in newest if not bundle.pinned_as),
        local_left_out=len(local) - len(newest),
    )


def _urgency(status: CapabilityStatus | None) -> tuple[bool, bool]:
    return (True, True) if status is None else (not status.gated, status.ok)


def _without_children(bundles: Sequence[Path]) -> list[Path]:
    """A batch stands for its runs. The run must agree, or a damaged batch could hide any other."""
    claimed: set[str] = set()
    for path in bundles:
        with suppress(Refusal, OSError):
            if table := read_document(path / RUNS):
                claimed.update(row.run_id for row in parse_table(SlotRow, table))

    def is_child(path: Path) -> bool:
        with suppress(Refusal):
            return path.name in claimed and bool(getattr(peek_manifest(path), "slot", 0))
        return False

    return [path for path in bundles if not is_child(path)]


class _Paths:
    """Findings name places on this machine, in their text too, and the page is made to be passed on."""

    def __init__(self, root: Path) -> None:
        self._root = root
        folders = "|".join(re.escape(str(folder)) for folder in (root, *root.parents[:-1]))
        self._absolute = re.compile(rf"(?<![\w./$}}-])(?:{folders})(?![\w.-])/?")

    def relative(self, text: str) -> str:
        def from_root(match: re.Match[str]) -> str:
            way = os.path.relpath(match[0], self._root)
            return f"{way}/".removeprefix("./") if match[0].endswith("/") else way

        return self._absolute.sub(from_root, text)

    def findings(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(Finding(f.code, *map(self.relative, (f.message, f.path, f.hint))) for f in findings)

    def outcome(self, outcome: Judged) -> Judged:
        return replace(
            outcome, findings=self.findings(outcome.findings), warnings=self.findings(outcome.warnings)
        )


class _Shelf:
    """The bundles of one report. Sound copies of a bundle are shown once; a damaged copy stands alone."""

    def __init__(self, baselines: Baselines, paths: _Paths) -> None:
        self._baselines, self._paths = baselines, paths
        try:
            self._index = baselines.index()
            self.index_damage = list(self._index.broken.values())
        except Refusal as refusal:
            self._index, self.index_damage = Index({}, {}, {}), refusal.findings
        self._tests_each = max(3, _FAILING_TESTS // (len(self._index.pins) + LOCAL_BUNDLES))
        self._old_runs_left = _OLD_RUNS_CHECKED
        self.shown: dict[str, ShownBundle] = {}

    def show(self, bundle: BundleCheck) -> ShownBundle:
        path = self._paths.relative(bundle.files.label)
        key = path if bundle.findings else bundle.require_valid().lock_sha256
        if key not in self.shown:
            contents = None if bundle.findings else contents_of(bundle, path, self._tests_each)
            damage = self._paths.findings(bundle.findings)
            self.shown[key] = ShownBundle(os.path.basename(path), path, damage, contents, [])
        return self.shown[key]

    def capability(
        self, name: str, registered: Capability, status: CapabilityStatus | None
    ) -> ShownCapability:
        if (row := self._index.pins.get(name)) is None:
            return ShownCapability(name, registered, status, None, (), 0)
        pin = self.show(bundle := self._baselines.inspect(row))
        pin.pinned_as.append(name)
        every = [] if (self._baselines.root / name).is_symlink() else self._baselines.history(name)
        others = [path for path in _without_children(every) if path.name != row.run_id]
        history = [_past_pin(bundle)]
        for path in others[::-1][: PINS_CHARTED - 1]:
            if self._old_runs_left > 0:
                history.append(_past_pin(old := inspect_bundle(Folder(path))))
                self._old_runs_left -= len(old.with_children())
        history.sort(key=lambda past: past.run_id)
        return ShownCapability(name, registered, status, pin, tuple(history), len(others) + 1 - len(history))


def _past_pin(bundle: BundleCheck) -> PastPin:
    run_id = os.path.basename(bundle.files.label)
    if bundle.findings:
        return PastPin(run_id, None, {})
    return PastPin(
        run_id, summarise(bundle.require_valid().manifest, run_id), metric_values(bundle.require_valid())
    )
