"""Measures the lines that a change touched, from a run's sealed reports and the difference of two commits."""

import posixpath
import re
from functools import cached_property
from typing import Any, BinaryIO

from evidence.bundle.check import BundleCheck
from evidence.bundle.logs import log_chunks
from evidence.bundle.streams import as_stream
from evidence.commands.check.needs import Need
from evidence.model.config import CHANGED_COVERAGE, MetricCheck
from evidence.model.findings import Finding, Judgement, finding
from evidence.model.formats import METRICS_READERS
from evidence.model.lines import ChangedCoverage, ChangedLines, NewFinding, Scan
from evidence.model.tally import Source
from evidence.readers.metrics import read_source
from evidence.readers.streams import BadReportError
from evidence.rules import changed_lines as rules
from evidence.rules.metrics import change_metrics
from evidence.rules.new_findings import (
    lack_of_base_scans,
    lack_of_scans,
    new_findings,
    placed_results,
)
from evidence.rules.provenance import is_of_known_tree
from evidence.rules.report_paths import SourceTree
from evidence.rules.test_files import by_convention
from evidence.source.git.diff import changed_files
from evidence.store.project import Project

_GO_MODULE = re.compile(rb'^\s*module\s+"?([^\s"]+)', re.MULTILINE)


class _NotMeasured(Exception):
    """A metric of the change has no value. The finding says why."""

    def __init__(self, found: Finding) -> None:
        self.found = found


class ChangeMetrics:
    """Works out `coverage.changed` and `findings.new` for one capability, each only once."""

    def __init__(self, project: Project, base: str, need: Need, bundle: BundleCheck) -> None:
        self._project, self._base, self._need = project, base, need
        self._runs = _measuring_runs(bundle)
        self._judgement = Judgement([], [])
        self._coverages: dict[str, ChangedCoverage] = {}
        self._unloaded: dict[str, dict[str, int]] = {}
        self._found: dict[str, tuple[NewFinding, ...]] = {}

    def lines(self) -> ChangedLines:
        """Return the uncovered lines and the new findings. Call `judge` first, which measures them."""
        return rules.lines_to_show(self._coverages, self._found)

    def judge(self) -> Judgement:
        """Hold the change to each check that names one of its metrics."""
        findings, warnings = self._judgement
        for check in self._need.capability.checks:
            try:
                findings += self._missed_bounds(check)
            except _NotMeasured as error:
                blocking, warning = rules.judge_unmeasured(check, error.found)
                findings += blocking
                warnings += warning
        return Judgement(list(dict.fromkeys(findings)), list(dict.fromkeys(warnings)))

    def _missed_bounds(self, check: MetricCheck) -> list[Finding]:
        """Return a finding for each bound that is missed. Raises _NotMeasured if a metric has no value."""
        [run] = self._runs[0].require_valid().runs
        values, files = {}, list[str]()
        for name in () if check.is_relative else change_metrics(check, run):
            if name.endswith(CHANGED_COVERAGE):
                coverage = self._coverages[name] = self._coverages.get(name) or self._coverage(name)
                doubts = rules.unproven_minimum(name, check.min, coverage, self._unloaded[name])
                self._judgement.findings.extend(doubts)
                if coverage.percent is None:
                    return []
                values[name] = coverage.percent
                files += (each.file for each in coverage.uncovered)
            else:
                if name not in self._found:
                    self._found[name] = self._new_findings(name)
                values[name] = float(len(self._found[name]))
                files += (each.file for each in self._found[name])
        return list(rules.missed_change_bounds(check, run, values, files)) if values else []

    @cached_property
    def _tree(self) -> SourceTree:
        repository, head = self._project.repository, self._project.head
        files, modules = repository.entries(head), dict[str, list[str]]()
        for path in (path for path in files if posixpath.basename(path) == "go.mod"):
            if module := _GO_MODULE.search(repository.read_file(head, path) or b""):
                modules.setdefault(module[1].decode(errors="replace"), []).append(path.removesuffix("go.mod"))
        return SourceTree(files, repository.prefix, modules)

    def _coverage(self, name: str) -> ChangedCoverage:
        project, repository, plan = self._project, self._project.repository, self._need.plan
        before, after = repository.entries(self._base), repository.entries(project.head)
        names = {posixpath.basename(path) for path, entry in after.items() if before.get(path) != entry}
        reports = [each for run in self._runs for each in _reports(run, name, "percentages", names=names)]
        if lack := rules.lack_of_lines(name, reports):
            raise _NotMeasured(lack)
        measured = rules.measured_files(reports, self._tree)
        changes = changed_files(repository, self._base, project.head, measured.endings)
        sources = set(project.inputs_of(plan.parsed, plan.reference, project.head).entries)
        sources -= by_convention(before, after, repository.prefix)
        coverage = rules.changed_coverage(measured, changes, sources.__contains__)
        self._unloaded[name] = rules.unloaded_modules(measured, changes, coverage, sources)
        for side, found in zip(self._judgement, rules.doubts(name, measured, changes, coverage), strict=True):
            side += found
        return coverage

    def _new_findings(self, name: str) -> tuple[NewFinding, ...]:
        repository = self._project.repository
        scans = [scans for run in self._runs if (scans := _reports(run, name, "totals"))]
        if not scans:
            raise _NotMeasured(lack_of_scans(name))
        if self._need.is_own_base:
            return ()
        base_scans, folder = self._base_scans(name)
        before = placed_results(base_scans, SourceTree(repository.entries(self._base), folder))
        afters = [placed_results(each, self._tree) for each in scans]
        paths = {each.result.path for results in (before, *afters) for each in results if each.is_known}
        # Git's usual algorithm pairs the like lines of two functions that changed places.
        changes = changed_files(
            repository, self._base, self._project.head, rules.endings_of(paths), "patience"
        )
        found = [tuple(new_findings(before, after, changes)) for after in afters]
        return max(found, key=len)

    def _base_scans(self, name: str) -> tuple[list[Scan], str]:
        """Return the base's scans, and the folder that its project had."""
        manifests = []
        for bundle in _measuring_runs(self._need.base_bundle) if self._need.base_bundle else ():
            manifests.append(manifest := bundle.require_valid().manifest)
            if is_of_known_tree(manifest) and (scans := _reports(bundle, name, "totals")):
                return scans, manifest.project_dir
        is_new = self._need.base_metrics is None
        raise _NotMeasured(lack_of_base_scans(name, manifests, is_new=is_new))


def _measuring_runs(bundle: BundleCheck) -> list[BundleCheck]:
    """Return a bundle's runs: of a batch, those that passed, if any did."""
    return [run for run in bundle.runs if run.require_valid().manifest.result == "PASS"] or bundle.runs


def _reports(bundle: BundleCheck, metric: str, combine: str, **options: object) -> list[Any]:
    """Read a run's reports again, of the formats that `combine` adds up.

    They are those of the step that `metric` starts with, or else of all steps.
    """
    [run], wanted = bundle.require_valid().runs, metric.rpartition(":")[0]
    formats = [name for name, reader in METRICS_READERS.items() if reader.combine == combine]
    measuring = {row.step for row in run.metrics if wanted in ("", row.step)}
    found: list[Any] = []
    for step in (step for step in run.config.steps if step.name in measuring):
        for name in bundle.digests:
            if step.measured:
                label = step.measured.files.get(name)
                tried = (
                    [step.measured.format] if label is not None and step.measured.format in formats else []
                )
            else:  # A bundle of 1.x does not say which of its files the metrics came from.
                label = name.removeprefix("reports/").replace("--", "/")
                tried = formats if name.startswith(("reports/", f"{step.name}.log")) else []
            for format in tried:
                try:
                    with _open(bundle, name) as stream:
                        found += list(read_source(format, Source(label or "", stream), **options))
                except BadReportError as damage:
                    if step.measured:
                        raise _NotMeasured(finding("metric_out_of_bounds", f"{name}: {damage}")) from None
    return found


def _open(bundle: BundleCheck, name: str) -> BinaryIO:
    return bundle.files.open(name) if "/" in name else as_stream(log_chunks(bundle.files, name))
