"""`evidence history`: how tests or metrics came out over pins, local runs and the store."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from evidence.bundle.files import Folder
from evidence.bundle.parse import parse_manifest, parse_pairs, parse_table, read_tests
from evidence.bundle.seal import SealedFiles
from evidence.model import layout
from evidence.model.errors import Refusal, ToolError, UsageError
from evidence.model.findings import Finding, finding
from evidence.model.manifest import RunManifest
from evidence.model.outcome import Outcome, summary_fields
from evidence.model.rows import MetricRow, label_of
from evidence.model.startup import dataclass
from evidence.model.tally import FLAKY
from evidence.rules import history as rules
from evidence.rules.history import CaseTrend, MetricKey, MetricTrend, PastRun, Source
from evidence.rules.named_tests import matches
from evidence.store.artifacts import bundles_in
from evidence.store.project import AnyPath, Project
from evidence.store.shared.location import store_url
from evidence.store.shared.names import tag
from evidence.store.shared.store import SharedStore

_MOST_PULLED = 1000
_LETTERS = {"passed": rules.PASSED, "failed": rules.FAILED, "skipped": rules.SKIPPED}
_SEVERITY = rules.ABSENT + rules.SKIPPED + rules.PASSED + rules.RETRIED + rules.FAILED


@dataclass(frozen=True, kw_only=True)
class HistoryResult(Outcome):
    """`ok` means that something matched. A damaged run is a warning, and is left out."""

    runs: tuple[PastRun, ...]
    """Oldest first, of each scenario in which something matched."""
    tests: tuple[CaseTrend, ...]
    """Those that fail now come first, then those that differed on the same inputs."""
    metrics: tuple[MetricTrend, ...]


class _RunRows(NamedTuple):
    """The wanted rows of one run."""

    manifest: RunManifest
    tests: dict[tuple[str, str], str]
    """Each test's letter, by step and name. There may be a million, so the keys are plain tuples."""
    metrics: list[MetricRow]


class _Series:
    """One scenario's runs so far. A test costs one byte for each run."""

    def __init__(self) -> None:
        self.runs: list[PastRun] = []
        self._manifests: list[RunManifest] = []
        self._tests: dict[tuple[str, str], str] = {}
        """Every test so far, in the order of a row's letters, with its letter in the newest run."""
        self._rows: list[str] = []
        self._metrics: defaultdict[MetricKey, dict[int, float]] = defaultdict(dict)

    def add(self, run: PastRun, read: _RunRows) -> None:
        """Append the next run."""
        for row in read.metrics:
            self._metrics[MetricKey(row.step, row.name, row.unit)][len(self.runs)] = row.value
        self.runs.append(run)
        self._manifests.append(read.manifest)
        self._tests = dict.fromkeys(self._tests, rules.ABSENT) | read.tests
        self._rows.append("".join(self._tests.values()))

    def case_trends(self) -> Iterator[CaseTrend]:
        groups, width = rules.same_inputs(self._manifests), len(self._tests)
        table = "".join(row.ljust(width, rules.ABSENT) for row in self._rows)
        for column, (step, name) in enumerate(self._tests):
            yield rules.case_trend(step, name, table[column::width], self.runs, groups)

    def metric_trends(self) -> Iterator[MetricTrend]:
        groups, positions = rules.same_inputs(self._manifests), range(len(self.runs))
        for key, values in self._metrics.items():
            yield rules.metric_trend(self.runs[0].scenario, key, list(map(values.get, positions)), groups)


def history(
    pattern: str, *, project: AnyPath = ".", metric: bool = False, scenario: str | None = None
) -> HistoryResult:
    """Follow each test, or each metric, whose name fits `pattern`.

    Only `*` is special. Without one, the pattern is a whole name or, failing that, a part of a name.
    """
    found = Project.find(project)
    is_wanted = cache(lambda name: matches(pattern if "*" in pattern else f"*{pattern}*", name))
    scenarios = list(found.parsed.cells.scenarios.get(scenario, [scenario])) if scenario else []
    bundles, warnings = _bundles(found, scenarios)
    every: defaultdict[str, _Series] = defaultdict(_Series)
    for path, source in bundles:
        try:
            read = _read(path, scenarios, layout.METRICS if metric else layout.TESTS, is_wanted)
        except Refusal as refusal:
            warnings += refusal.findings[:1]
            continue
        if read:
            run = PastRun(**summary_fields(read.manifest, path), source=source)
            every[run.scenario].add(run, read)
    if scenario and not every:
        found.parsed.scenarios(scenarios[0])  # A misspelt name is a usage error.
    tests = [trend for series in every.values() for trend in series.case_trends()]
    metrics = [trend for series in every.values() for trend in series.metric_trends()]
    tests = [each for each in tests if each.name == pattern] or tests
    metrics = [each for each in metrics if each.name == pattern] or metrics
    shown = {each.scenario for each in (*tests, *metrics)}
    searched = sum(len(series.runs) for series in every.values())
    return HistoryResult(
        ok=bool(shown),
        findings=() if shown else (_nothing_matches(pattern, metric, searched),),
        warnings=tuple(warnings),
        runs=tuple(sorted((run for name in shown for run in every[name].runs), key=lambda run: run.run_id)),
        tests=tuple(sorted(tests, key=lambda each: (not each.failing, -each.differed, each.name))),
        metrics=tuple(metrics),
    )


def _nothing_matches(pattern: str, metric: bool, runs: int) -> Finding:
    message = f"no {'metric' if metric else 'test'} in {runs} runs matches `{pattern}`"
    hint = "The pattern '*' lists them all." if runs else "Record a run with `evidence check`."
    file, _, test = pattern.rpartition("::")
    if runs and ("/" in file or ".py" in file):
        hint = f"Reports often name a test by its module, not its file. Try '*::{test}'."
    return finding("not_found", message, hint=hint)


def _bundles(project: Project, scenarios: list[str]) -> tuple[list[tuple[Path, Source]], list[Finding]]:
    """List each bundle once, oldest first, with where it was found. Also return the store's warnings."""
    found: dict[str, tuple[Path, Source]] = {
        path.name: (path, "local") for path in project.artifacts.bundles()
    }
    for folder in sorted(project.baselines.root.glob("*/")):
        found |= {path.name: (path, "pin") for path in bundles_in(folder)}
    warnings = _pull(project, scenarios, found)
    for path in project.artifacts.of_pulled().bundles():
        found.setdefault(path.name, (path, "store"))
    return [found[run_id] for run_id in sorted(found)], warnings


def _pull(project: Project, scenarios: list[str], known: Collection[str]) -> list[Finding]:
    """Fetch the shared store's newest bundles that are not here yet. A store that fails gives a warning."""
    if not (url := store_url(project.parsed.config)):
        return []
    try:
        store, tags = SharedStore(project, url, interactive=False), set(map(tag, scenarios))
        have = {*known, *(path.name for path in store.pulled.bundles())}
        newest = {name.run_id: name for name in store.objects() if not tags or name.scenario in tags}
        store.fetch([name for name in list(newest.values())[:_MOST_PULLED] if name.run_id not in have])
    except (ToolError, UsageError) as error:
        return error.findings
    return store.warnings


def _read(path: Path, scenarios: list[str], table: str, is_wanted: Callable[[str], bool]) -> _RunRows | None:
    """Read the wanted rows of a run's table, checked against the seal. None means: leave it out."""
    sealed = SealedFiles(Folder(path))
    read = None
    with sealed.reporting(""):
        sealed.verify(only={layout.MANIFEST, table})
        manifest = parse_manifest(parse_pairs(sealed.read(layout.MANIFEST)))
        is_ours = not scenarios or manifest.scenario in scenarios
        if isinstance(manifest, RunManifest) and manifest.input_source == "live" and is_ours:
            tests = _outcomes(sealed, is_wanted) if table == layout.TESTS else {}
            metrics = list(_metrics(sealed, is_wanted)) if table == layout.METRICS else []
            read = _RunRows(manifest, tests, metrics)
    if sealed.findings:
        raise Refusal(sealed.findings)
    return read


def _outcomes(sealed: SealedFiles, is_wanted: Callable[[str], bool]) -> dict[tuple[str, str], str]:
    """Return each wanted test's letter. Tests of one name in a step count as one, with their worst."""
    outcomes: dict[tuple[str, str], str] = {}
    with sealed.open(layout.TESTS) as stream:
        for step, title, status, _, verdict, _, file, _ in read_tests(stream):
            if is_wanted(title) or (file and is_wanted(label_of(title, file))):
                name = label_of(title, file)
                letter = rules.RETRIED if verdict == FLAKY and status == "passed" else _LETTERS[status]
                if (earlier := outcomes.setdefault((step, name), letter)) != letter:
                    outcomes[step, name] = max(earlier, letter, key=_SEVERITY.index)
    return outcomes


def _metrics(sealed: SealedFiles, is_wanted: Callable[[str], bool]) -> Iterator[MetricRow]:
    if layout.METRICS in sealed.sealed_names:
        rows = parse_table(MetricRow, sealed.read(layout.METRICS))
        yield from (row for row in rows if is_wanted(row.name) and math.isfinite(row.value))
