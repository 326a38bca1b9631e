"""Gathers the gate, the last check and their bundles for a checkout's page. It runs and decides nothing."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder
from evidence.bundle.lookup import Lookup, Query
from evidence.bundle.signing.options import AnyTrust, TrustOptions
from evidence.model.config import Capability
from evidence.model.errors import EvidenceError, Refusal, explaining_io_errors
from evidence.model.findings import Finding
from evidence.model.layout import RUNS
from evidence.model.manifest import Manifest
from evidence.report.bundles import Bundles, ShownBundle, Signing
from evidence.report.check_words import standing
from evidence.report.content import Report, ShownCapability
from evidence.report.from_facts import add_terms, as_subject, by_urgency, gate_row
from evidence.report.history import History, compare, point_of
from evidence.report.last_check import CurrentCheck, read_last_check
from evidence.report.paths import RelativePaths
from evidence.rules.gate import CapabilityStatus, decide
from evidence.rules.gate_facts import GateFacts
from evidence.store.artifacts import Artifacts, peek_manifest, runs_of
from evidence.store.baselines import Baselines
from evidence.store.index import Index
from evidence.store.project import AnyPath, Project
from evidence.verify.gate import gate_facts

LOCAL_BUNDLES = 12
PINS_CHARTED = 20
_OLD_RUNS_CHECKED = 2000  # for all charts together, as each earlier pin is validated too


def gather_report(*, project: AnyPath = ".", trust: AnyTrust = ()) -> Report:
    """Gather a checkout's report. Each bundle is validated before it is read, and each path is relative.

    A gate that cannot be evaluated is part of the report. Raises UsageError for unusable `trust`.
    """
    with Project.find(project) as found:
        try:
            with explaining_io_errors():
                facts = gate_facts(found, trust=trust)
        except EvidenceError as error:
            is_about_keys = any(item.code in ("bad_key", "missing_extra") for item in error.findings)
            if is_about_keys and TrustOptions.of(trust).given:
                raise  # The call is wrong, not the project.
            return _Gatherer(found, None).report(error.findings)
        return _Gatherer(found, facts).report(())


class _Gatherer:
    """Gathers one report. `facts` is None where the gate could not be evaluated."""

    def __init__(self, project: Project, facts: GateFacts | None) -> None:
        self._project, self._facts, self._paths = project, facts, RelativePaths(project.root)
        self._config = facts.config if facts else project.parsed.config
        self._now = facts.now if facts else datetime.now(UTC)
        self._bundles, self._old_runs_left = Bundles(), _OLD_RUNS_CHECKED

        self._baselines = Baselines(project.root, self._config.paths.baselines)
        try:
            self._index = self._baselines.index()
            self._index_damage = list(self._index.broken.values())
        except Refusal as refusal:
            self._index, self._index_damage = Index({}, {}, {}), refusal.findings

        artifacts = Artifacts(project.root / self._config.paths.artifacts)
        self._local = dict.fromkeys(_without_children(artifacts.bundles())[::-1])
        self._lookup = Lookup([artifacts.runs, artifacts.batches])
        self._opened: dict[Path, ShownBundle] = {}

    def report(self, problems: Sequence[Finding]) -> Report:
        gate, statuses = None, {}
        if self._facts:
            gate = self._paths.outcome(decide(self._facts))
            statuses = {row.capability: self._paths.outcome(row) for row in gate.capabilities}
        check, aside = read_last_check(self._project, self._now)
        if check and gate and check.last.result.ok and check.is_plain:  # The open gate says more.
            check, aside = None, "The last check of this commit passed too."
        checked = self._check_rows(check) if check else None
        gate_rows = [
            self._gate_row(name, policy, statuses.get(name), is_subject=not check)
            for name, policy in self._config.capabilities.items()
        ]
        if not check:
            self._add_local_runs({row.policy.scenario for row in gate_rows})
        return Report(
            project_name=self._project.root.name,
            now=self._now,
            gate=gate,
            capabilities=as_subject(gate_rows if checked is None else checked),
            gate_rows=by_urgency(gate_rows) if check else (),
            bundles=self._bundles.in_order(),
            problems=self._paths.findings(problems),
            index_damage=self._paths.findings(self._index_damage),
            check=check.last if check else None,
            head=(self._project.repository.head() or "") if check else "",
            aside=aside,
            local_left_out=0 if check else len(self._local) - len(self._opened),
        )

    def _show(self, bundle: BundleCheck) -> ShownBundle:
        path = self._paths.text(bundle.files.label)
        return self._bundles.add(bundle, path, self._paths.findings(bundle.findings))

    def _open(self, path: Path) -> ShownBundle:
        if path not in self._opened:
            self._opened[path] = self._show(inspect_bundle(Folder(path)))
        return self._opened[path]

    def _check_rows(self, check: CurrentCheck) -> list[ShownCapability]:
        """Give a row to each capability of the policy that was judged, which need not be HEAD's."""
        result, root = check.last.result, self._project.root
        rows = {
            name: ShownCapability(name=name, policy=each, word="not checked" if each.required else "optional")
            for name, each in check.config.capabilities.items()
        }
        for own in result.capabilities:
            row = rows[own.capability]
            row.word, row.findings, row.warnings = standing(own), own.findings, own.warnings
            row.origin = "" if own.action == "none" else f"{own.action.capitalize()}: {own.why}"
            if bundle := check.bundles.get(row.name):
                row.bundle = self._show(bundle)
                row.bundle.checked_as.append(row.name)
                if own.base_path:
                    row.comparison = compare(inspect_bundle(Folder(root / own.base_path)), bundle)
        for row in rows.values():
            add_terms(row, self._now)
        for old in result.changes.old_tests if result.changes else ():
            is_there = old.path and (root / old.path).is_dir()
            if is_there and not (run := self._open(root / old.path)).checked_as:
                run.purpose, run.checked_as = "old tests on the new code", [old.capability]
        return list(rows.values())

    def _gate_row(
        self, name: str, policy: Capability, status: CapabilityStatus | None, *, is_subject: bool
    ) -> ShownCapability:
        pin = None
        if (pin_row := self._index.pins.get(name)) is not None:
            pin = self._show(copy := self._baselines.inspect(pin_row))
            evidence = self._facts.evidence.get(name) if self._facts else None
            pin.pins[name] = Signing.of(copy, evidence.trust if evidence else None)
        row = gate_row(name, policy, status, pin, self._now)
        if pin:
            self._trace_pins(row, pin)
        # The newest run of this commit and, if that passed, the newest failure of its inputs.
        last = self._newest(row) if is_subject else None
        is_contradicted = any(found.code == "contradicted" for found in (*row.findings, *row.warnings))
        passed = pin if is_contradicted else last
        is_pass = passed and not passed.damage and (is_contradicted or passed.summary.result == "PASS")
        inputs = passed.record.manifest.inputs_sha256 if passed and is_pass else ""
        row.newer = list(dict.fromkeys(filter(None, (last, self._newest(row, inputs) if inputs else None))))
        return row

    def _is_of_head(self, manifest: Manifest) -> bool:
        return not self._facts or manifest.commit_sha == self._facts.commit_sha

    def _newest(self, row: ShownCapability, inputs: str = "") -> ShownBundle | None:
        """Find the newest local run after a row's pin: of this commit, or else a failure of these inputs."""
        after = row.bundle.run_id if row.bundle else ""
        query = Query(row.policy.scenario or "", inputs, after, skip_passing=bool(inputs))
        for path, manifest in self._lookup.newest_first(query):
            if manifest and path in self._local and (inputs or self._is_of_head(manifest)):
                return self._open(path)
        return None

    def _add_local_runs(self, scenarios: set[str | None]) -> None:
        """List this commit's newest runs. A scenario that no capability names is shown by its newest."""
        for path in list(self._local)[:LOCAL_BUNDLES]:
            with suppress(Refusal):
                if not self._is_of_head(peek_manifest(path)):
                    continue
            if not (bundle := self._open(path)).damage and bundle.summary.scenario not in scenarios:
                scenarios.add(bundle.summary.scenario)
                bundle.is_current = True

    def _trace_pins(self, row: ShownCapability, pin: ShownBundle) -> None:
        """Fill in the row's history, and compare its pin with the one before."""
        points, previous = [point_of(pin.check, pin.run_id, "pin", row.policy)], None
        is_link = (self._baselines.root / row.name).is_symlink()
        every = _without_children([] if is_link else self._baselines.history(row.name))
        others = [path for path in every if path.name != pin.run_id][::-1]
        for path in others[: PINS_CHARTED - 1]:
            if self._old_runs_left > 0:
                old = inspect_bundle(Folder(path))
                points.append(point_of(old, path.name, "earlier pin", row.policy))
                previous = previous or (old if path.name < pin.run_id else None)
                self._old_runs_left -= len(old.with_children())
        row.history = History(sorted(points, key=lambda point: point.run_id), len(others) + 1 - len(points))
        row.comparison = compare(previous, pin.check) if previous else None


def _without_children(bundles: Sequence[Path]) -> list[Path]:
    """Leave out the runs of batches. A run must say so itself too, or a damaged batch could hide any run."""
    claimed = {run_id for path in bundles if (path / RUNS).exists() for run_id in runs_of(path) or ()}

    def is_child(path: Path) -> bool:
        with suppress(Refusal):
            return path.name in claimed and bool(getattr(peek_manifest(path), "slot", 0))
        return False

    return [path for path in bundles if not is_child(path)]
