"""Checks a bundle's tables, configuration and logs. Each check runs if its own files parse."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from evidence.bundle.check_secrets import Rescan, free_text, require_few_patterns
from evidence.bundle.logs import log_names
from evidence.bundle.parse import (
    S,
    parse_components,
    parse_json,
    parse_opened,
    parse_packages,
    parse_stored,
    parse_table,
    parse_tests,
)
from evidence.bundle.seal import SealedFiles
from evidence.model import layout
from evidence.model.bundles import Declarations, EffectiveConfig, Run
from evidence.model.config import Redaction
from evidence.model.environment import Component, Environment, Package
from evidence.model.formats import RESULT_READERS
from evidence.model.limits import CHUNK
from evidence.model.manifest import FIXED_FORM_KEYS, Manifest, RunManifest
from evidence.model.rows import EXIT_CODE, LoadFailureRow, MetricRow, ProductRow, StepRow
from evidence.model.tally import FLAKY, MAX_NAME
from evidence.rules import consistency
from evidence.rules.declarations import run_against_scenarios

_READERS = {*RESULT_READERS, EXIT_CODE, "compare"}
_FREE_COLUMNS = {
    layout.RESULTS: ["detail"],
    layout.METRICS: ["name", "unit", "full_name"],
    layout.PRODUCTS: ["name"],
    layout.LOAD_FAILURES: ["name", "file", "message"],
}
_TEXTS_AT_A_TIME = 1000
_RETRIED_TESTS_KEPT = 1000


class RunChecker:
    """Parses and scans a bundle's files. One that cannot be parsed gives a finding, and None."""

    def __init__(self, sealed: SealedFiles) -> None:
        self.sealed = sealed
        self._rescan = Rescan(sealed)
        self._free_text: defaultdict[str, list[str]] = defaultdict(list)
        """The values to search for secrets, by each file that was parsed. All others are scanned whole."""
        self.retried_tests: list[str] = []

    def deny(self, contradictions: consistency.Contradictions) -> None:
        """Report each of these as a `contradiction`."""
        for name, message in contradictions:
            self.sealed.report("contradiction", name, message)

    def table(self, name: str, kind: type[S], *, optional: bool = False) -> list[S] | None:
        """Parse one table. An `optional` one that was never sealed has no rows."""
        if optional and name not in self.sealed.sealed_names:
            return []
        texts = self._free_text[name]
        with self.sealed.reporting(name):
            rows = parse_table(kind, self.sealed.read(name), texts.extend)
            texts += (getattr(row, column) or "" for row in rows for column in _FREE_COLUMNS.get(name, ()))
            return rows
        return None

    def environment(self) -> Environment | None:
        """Parse the tables of packages and components, which bundles of older releases lack."""
        packages: tuple[Package, ...] | None = ()
        components: tuple[Component, ...] | None = ()
        if layout.DEPENDENCIES in self.sealed.sealed_names:
            packages, texts = None, self._free_text[layout.DEPENDENCIES]
            with self.sealed.reporting(layout.DEPENDENCIES):
                packages = parse_packages(self.sealed.read(layout.DEPENDENCIES), texts.extend)
        if layout.ENVIRONMENT in self.sealed.sealed_names:
            components, texts = None, self._free_text[layout.ENVIRONMENT]
            with self.sealed.reporting(layout.ENVIRONMENT):
                components = parse_components(self.sealed.read(layout.ENVIRONMENT), texts.extend)
                texts += (text for each in components for text in (each.name, each.value))
        return None if packages is None or components is None else Environment(packages, components)

    def opened(self) -> dict[str, str] | None:
        """Parse opened.tsv, which only a watched run has."""
        if layout.OPENED in self.sealed.sealed_names:
            texts = self._free_text[layout.OPENED]
            with self.sealed.reporting(layout.OPENED):
                opened = parse_opened(self.sealed.read(layout.OPENED), texts.extend)
                texts += opened
                return opened
        return None

    def config(self) -> tuple[EffectiveConfig, Declarations] | None:
        """Parse the effective configuration, and the scenarios that it quotes."""
        texts = self._free_text[layout.EFFECTIVE_CONFIG]
        with self.sealed.reporting(layout.EFFECTIVE_CONFIG):
            tree = parse_json(self.sealed.read(layout.EFFECTIVE_CONFIG))
            require_few_patterns(tree)
            parsed = parse_stored(EffectiveConfig, tree), parse_stored(Declarations, tree)
            texts += free_text(tree)
            return parsed
        return None

    def check_steps(self, steps: Sequence[StepRow]) -> None:
        """Report a step that is listed twice, or has a reader that this release lacks."""
        if len({step.step for step in steps}) != len(steps):
            self.sealed.report("duplicate_key", layout.RESULTS, "a step is listed twice")
        for step in steps:
            if step.reader not in _READERS:
                message = f"step `{step.step}`: this release does not know the reader `{step.reader}`"
                self.sealed.report("unknown_schema", layout.RESULTS, message)

    def check_logs(self, steps: Sequence[StepRow]) -> None:
        """Demand one log for each step that ran, and no other: a step cut from the tables leaves its log."""
        names = self.sealed.sealed_names
        spare = {name for name in names if "/" not in name and name.endswith((".log", ".log.zst"))}
        for step in (step for step in steps if step.ending != "not_run"):
            if not (own := log_names(step.step, names)):
                self.sealed.report("missing_file", f"{step.step}.log", "the step ran, and its log is absent")
            spare.difference_update(own[:1])
        for name in sorted(spare):
            self.sealed.report("contradiction", name, "it is not the one log of a step that ran")

    def scan(self, table: Redaction, manifest: Manifest, pairs: Mapping[str, str]) -> None:
        """Search what has been parsed so far for secrets, and keep the rules for the rest."""
        self._free_text[layout.MANIFEST] += (pairs[key] for key in pairs if key not in FIXED_FORM_KEYS)
        with self.sealed.reporting(""):
            self._rescan.use(table, manifest.redaction_rules)
        for name, texts in self._free_text.items():
            self._rescan.values(name, texts)

    def count_tests(self) -> Counter[tuple[str, str]] | None:
        """Count the rows of tests.tsv by (step, status). They are scanned on the way, and not kept."""
        counts: Counter[tuple[str, str]] = Counter()
        texts, held = self._free_text[layout.TESTS], 0
        with self.sealed.reporting(layout.TESTS), self.sealed.open(layout.TESTS) as stream:
            for case in parse_tests(stream, texts.extend):
                counts[case.step, case.status] += 1
                if case.verdict == FLAKY and len(self.retried_tests) < _RETRIED_TESTS_KEPT:
                    self.retried_tests.append(case.name[:MAX_NAME])
                texts += filter(None, (case.name, case.message, case.file, case.failed_at))
                held += len(case.name) + len(case.message) + len(case.file) + len(case.failed_at)
                if len(texts) >= _TEXTS_AT_A_TIME or held >= CHUNK:
                    self._rescan.values(layout.TESTS, texts)
                    del texts[:]
                    held = 0
            self._rescan.values(layout.TESTS, texts)
            return counts
        return None

    def scan_files(self, steps: Sequence[StepRow], clean: Collection[str] = ()) -> None:
        """Search the files that were not parsed for secrets, except the `clean` ones."""
        self._rescan.files(steps, but={*self._free_text, *clean})


def inspect_run(
    checker: RunChecker, manifest: RunManifest, pairs: Mapping[str, str], clean: Collection[str]
) -> Run | None:
    """Parse a run's files, and check them against each other. Returns None if too little parses."""
    digests = checker.sealed.digests
    steps = checker.table(layout.RESULTS, StepRow)
    metrics = checker.table(layout.METRICS, MetricRow, optional=True)
    unloaded = checker.table(layout.LOAD_FAILURES, LoadFailureRow, optional=True)
    products = checker.table(layout.PRODUCTS, ProductRow, optional=True)
    if environment := checker.environment():
        checker.deny(consistency.manifest_against_environment(manifest, environment))
    opened = checker.opened()
    config, declared = checker.config() or (None, None)
    if config:
        checker.deny(consistency.manifest_against_config(manifest, config, digests[layout.EFFECTIVE_CONFIG]))
        checker.scan(config.redaction, manifest, pairs)
    tests = checker.count_tests()
    checker.scan_files(steps or [], clean)
    if steps is None:
        return None
    checker.check_steps(steps)
    checker.check_logs(steps)
    checker.deny(consistency.manifest_against_steps(manifest, steps))
    checker.deny(consistency.steps_against_themselves(steps))
    if tests is not None:
        checker.deny(consistency.steps_against_tests(steps, tests))
    if config is None or declared is None:
        return None
    lock = digests.get(layout.LOCK, "")
    environment, retried = environment or Environment(), tuple(checker.retried_tests)
    run = Run(
        manifest,
        steps,
        config,
        metrics or [],
        products or [],
        lock,
        environment,
        retried,
        tuple(unloaded or ()),
        opened=opened,
    )
    checker.deny(consistency.steps_against_config(steps, config))
    checker.deny(run_against_scenarios(run, declared.scenarios))
    return run
