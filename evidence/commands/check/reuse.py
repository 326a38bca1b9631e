"""Looks for evidence that a capability may reuse, or says why there is none. `rules/reuse.py` decides."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from evidence.bundle.check import BundleCheck
from evidence.bundle.files import open_regular
from evidence.bundle.named_tests import tests_for
from evidence.commands.check.candidates import Candidate, Candidates, Query
from evidence.model.bundles import Record, Run
from evidence.model.config import Capability
from evidence.model.environment import Environment
from evidence.model.errors import UsageError
from evidence.model.findings import Finding, finding, join_truncated, with_path
from evidence.model.manifest import Manifest
from evidence.project import Project
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.machine import machine_id
from evidence.recorder.plan import Plan
from evidence.recorder.recorder import Recorder
from evidence.rules import reuse as rules
from evidence.rules.drift import environment_changes
from evidence.rules.gate import judge_capability
from evidence.rules.gate_facts import Evidence, GateFacts
from evidence.rules.metrics import compared_values
from evidence.rules.named_tests import excusable_tests
from evidence.rules.other_runs import KnownFailure, is_failure_of, newest_run_id
from evidence.verify.facts import FactGatherer
from evidence.verify.freshness import source_facts

_MOST_NAMED = 3
_MOST_EXPLAINING = 50


class Need(NamedTuple):
    """The evidence that one capability needs, at HEAD or at the base."""

    name: str
    capability: Capability
    plan: Plan
    key: rules.Key
    environment: Environment | None
    """Today's. None where others have recorded it, and nothing is to run here."""
    base_metrics: Mapping[str, float] | None = None
    on_this_machine: bool = False
    """Its metrics will be compared with those of another run."""
    is_own_base: bool = False
    """The base has the same key, so a run's metrics are the base's too."""
    at_base: bool = False


@dataclass
class Choice:
    why: str
    bundle: BundleCheck | None = None
    evidence: Evidence | None = None
    """Present for a bundle that may be reused, and for one that the gate refuses."""
    is_reusable: bool = False
    is_only_old: bool = False
    warnings: list[Finding] = field(default_factory=list)


@dataclass
class Chooser:
    """Chooses among the candidates for one commit: HEAD, or the base."""

    project: Project
    """Its `head` is that commit."""
    candidates: Candidates
    gatherer: FactGatherer
    now: datetime

    def choose(self, need: Need) -> Choice:
        """Look at the newest bundle that fits: on this platform, or for others' runs on each platform."""
        key, damaged, chosen = need.key, [], {}
        for copies in self.candidates.newest_first(Query(key.scenario, key.inputs_sha256)):
            if (manifest := _manifest(copies)) is None:
                if not chosen or copies[0].path.name > rules.oldest_run_id(need.capability, self.now):
                    damaged.append(copies[0])
            elif rules.fits(key, need.capability, manifest) and rules.platform_of(manifest) not in chosen:
                chosen[rules.platform_of(manifest)] = self._examine(need, copies)
                if key.platform:
                    break
        if not chosen:
            return self._explain(need)
        if damaged:  # It may have been a newer failure.
            return Choice(f"run {damaged[0].path.name} is damaged", warnings=_damage(damaged))
        choices = list(chosen.values())
        refused = [choice for choice in choices if not (choice.is_reusable or choice.is_only_old)]
        return (refused or [choice for choice in choices if choice.is_reusable] or choices)[0]

    def _examine(self, need: Need, copies: Sequence[Candidate]) -> Choice:
        """One bundle may be both a local run and a pin. Any copy that is sound and trusted will do."""
        choices = []
        for copy in copies:
            choices.append(self._examine_copy(need, copy))
            if choices[-1].is_reusable:
                break
        best = next((choice for choice in reversed(choices) if choice.bundle), choices[0])
        return replace(best, warnings=[warning for choice in choices for warning in choice.warnings])

    def _examine_copy(self, need: Need, copy: Candidate) -> Choice:
        bundle = copy.source.inspect(copy.path)
        if bundle.findings:
            damage = with_path(bundle.findings[:_MOST_NAMED], copy.path)
            evidence = Evidence(path=str(copy.path), damage=bundle.findings)
            return Choice(f"run {copy.path.name} is damaged", evidence=evidence, warnings=damage)
        record = bundle.require_valid()
        if not rules.fits(need.key, need.capability, record.manifest) or self.candidates.is_committed(
            copy.path
        ):
            return Choice("the last run comes with the change itself")
        evidence = self.evidence(need, bundle)
        evidence = replace(evidence, trust=copy.source.trust(evidence.trust))
        if refusal := self._refusal(need, evidence):
            return Choice(refusal, bundle, evidence)
        if later := next(self._failures(need, record, newest_run_id(record)), None):
            return Choice(f"run {later.path.name} did not pass")
        if age := rules.age_obstacle(need.capability, record, self.now):
            return Choice(age, is_only_old=True)
        if obstacle := next(
            rules.obstacles(need.key, need.capability, record, self._today(need, record)), None
        ):
            return Choice(obstacle)
        return Choice(
            f"unchanged since {record.manifest.commit_sha[:12]}", bundle, evidence, is_reusable=True
        )

    def evidence(self, need: Need, bundle: BundleCheck) -> Evidence:
        """Gather the gate's facts about a sound bundle."""
        runs = bundle.require_valid().runs
        metrics = compared_values(need.capability, runs) if need.is_own_base else need.base_metrics
        return self.gatherer.evidence(need.capability, bundle, metrics)

    def _refusal(self, need: Need, evidence: Evidence) -> str | None:
        """Say why the gate would not accept it. A waiver does not make it fit for reuse."""
        assert evidence.record
        strict = {need.name: need.capability.model_copy(update={"waiver": None})}
        facts = GateFacts(
            commit_sha=self.project.head,
            config=need.plan.parsed.config.model_copy(update={"capabilities": strict}),
            now=self.now,
            evidence={need.name: evidence},
            tolerated=frozenset({"base_unusable"}),
        )
        found, manifest = judge_capability(need.name, facts).findings, evidence.record.manifest
        if not found:
            return None
        last = "the last run" if need.key.platform else f"the last run on {manifest.os} {manifest.arch}"
        if manifest.interrupted:
            return f"{last} was interrupted"
        if not manifest.verified:
            return f"{last} was {manifest.result} UNVERIFIED ({join_truncated(manifest.reasons)})"
        if found[0].code in ("not_passing", "pass_rate_too_low"):
            return f"{last} was {manifest.result}"
        return f"{last} does not meet the policy ({found[0].code})"

    def _today(self, need: Need, record: Record) -> rules.Today:
        parts = need.plan.parts.values()
        has_products = any(part.products for part in parts) and not need.at_base
        return rules.Today(
            commit_sha=None if all(part.reuse for part in parts) else self.project.head,
            machine_id=machine_id() if need.on_this_machine and need.environment else None,
            build_version=self._build_version(need.plan) if has_products else None,
            has_products=not has_products or all(map(self._has_products, record.runs)),
        )

    @cached_property
    def _versions(self) -> dict[str, str]:
        return {}

    def _build_version(self, plan: Plan) -> str:
        if plan.reference not in self._versions:
            self._versions[plan.reference] = Recorder(self.project, plan, Interrupt()).build_version()
        return self._versions[plan.reference]

    def _has_products(self, run: Run) -> bool:
        folder = self.project.artifacts.products / run.manifest.run_id
        try:
            for product in run.products:
                with open_regular(folder / product.name) as file:
                    if hashlib.file_digest(file, "sha256").hexdigest() != product.sha256:  # type: ignore[arg-type]
                        return False
        except OSError:
            return False
        return True

    def _failures(self, need: Need, record: Record, after: str) -> Iterator[Candidate]:
        key = replace(need.key, platform=rules.platform_of(record.manifest))
        query = Query(key.scenario, key.inputs_sha256, after, skip_passing=True)
        for copies in self.candidates.newest_first(query):
            if (
                (other := _manifest(copies))
                and is_failure_of(record, other)
                and rules.fits(key, need.capability, other)
            ):
                yield next(copy for copy in copies if copy.manifest)

    def known_failures(self, need: Need, record: Record) -> Iterator[KnownFailure]:
        """Yield the recent failures that a bundle's own key has had."""
        for copy in self._failures(need, record, rules.oldest_run_id(need.capability, self.now)):
            assert copy.manifest
            excusable: tuple[str, ...] = ()
            if need.capability.quarantine and not (bundle := copy.source.inspect(copy.path)).findings:
                excusable = excusable_tests(
                    bundle.require_valid().runs[0], tests_for([need.capability], bundle)
                )
            yield KnownFailure(
                run_id=copy.manifest.run_id,
                result=copy.manifest.result,
                seed=copy.manifest.requested_seed,
                passed=copy.manifest.passed,
                excusable_tests=excusable,
            )

    def _explain(self, need: Need) -> Choice:
        """Compare today with the closest bundle: the newest of the same inputs, or else the newest."""
        key = need.key
        damaged: dict[str, Candidate] = {}
        for inputs in (key.inputs_sha256, ""):
            for copies in islice(self.candidates.newest_first(Query(key.scenario, inputs)), _MOST_EXPLAINING):
                if (manifest := _manifest(copies)) is None:
                    damaged[copies[0].path.name] = copies[0]
                elif rules.is_comparable(key, manifest):
                    newer = [copy for run_id, copy in damaged.items() if run_id > manifest.run_id]
                    return Choice(self._differences(need, copies, manifest), warnings=_damage(newer))
        if damaged:
            return Choice(f"run {max(damaged)} is damaged", warnings=_damage(list(damaged.values())))
        return Choice("there is no earlier run")

    def _differences(self, need: Need, copies: Sequence[Candidate], manifest: Manifest) -> str:
        files: Sequence[str] = ()
        packages: list[str] = []
        if manifest.inputs_sha256 != need.key.inputs_sha256:
            with suppress(UsageError):
                files = source_facts(self.project, manifest).changed_files
        is_same_scenario = manifest.scenario_sha256 == need.key.scenario_sha256
        if need.environment and is_same_scenario and manifest.environment_sha256 != need.environment.sha256:
            bundle = copies[0].source.inspect(copies[0].path)
            if not bundle.findings:
                packages = environment_changes(bundle.require_valid().runs[0].environment, need.environment)
        causes = rules.differences(need.key, manifest, files, packages)
        return "; ".join(causes) or "the last run does not meet `requires`"


def _manifest(copies: Sequence[Candidate]) -> Manifest | None:
    return next((copy.manifest for copy in copies if copy.manifest), None)


def _damage(damaged: Sequence[Candidate]) -> list[Finding]:
    """The validator's first finding about each of the newest few."""
    unreadable = finding("malformed", "its manifest cannot be read")
    return [
        with_path([*copy.source.inspect(copy.path).findings, unreadable], copy.path)[0]
        for copy in damaged[:_MOST_NAMED]
    ]
