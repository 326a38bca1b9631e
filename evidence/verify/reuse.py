"""Looks for a run that a capability may reuse, or says why there is none. `rules/reuse.py` decides."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from evidence.bundle.check import BundleCheck
from evidence.bundle.lookup import Query
from evidence.model.bundles import Record, Run
from evidence.model.config import Capability
from evidence.model.environment import Environment
from evidence.model.errors import UsageError
from evidence.model.findings import Finding, with_path
from evidence.model.manifest import Manifest
from evidence.model.startup import dataclass
from evidence.rules import reuse as rules
from evidence.rules.gate import shortfalls
from evidence.rules.gate_facts import Evidence, GateFacts
from evidence.rules.metrics import BaseValues, compared_values
from evidence.rules.opened import Objects, changed_since, opened_by
from evidence.rules.other_runs import is_failure_of, judge_failures, newest_run_id
from evidence.rules.reuse import Standing
from evidence.rules.trust import Origin
from evidence.store.project import Project
from evidence.verify.explain import changed_files, damage_findings, explain, objects_of
from evidence.verify.facts import evidence_of, product_digest
from evidence.verify.search import Candidate, Copy, Search, known_failure
from evidence.verify.trust import Policy

if TYPE_CHECKING:
    from evidence.verify.stored import StoredRuns

_MOST_NAMED = 3


class Wanted(Protocol):
    """What a capability needs of a run.

    `environment` is that of a run made here, or None where none can be. `base_metrics` are the values that
    its metrics are compared with, unless `is_own_base`: the change leaves its scenario as the base has it.
    """

    @property
    def capability(self) -> Capability: ...
    @property
    def key(self) -> rules.Key: ...
    @property
    def environment(self) -> Environment | None: ...
    @property
    def base_metrics(self) -> BaseValues | None: ...
    @property
    def is_own_base(self) -> bool: ...
    def today(self) -> rules.Today: ...


@dataclass
class Choice:
    """The bundle that was chosen for a capability, if any, and why it may or may not be reused."""

    why: str
    bundle: BundleCheck | None = None
    evidence: Evidence | None = None
    """The gate's facts about a bundle that may be reused, or that the gate refuses."""
    standing: Standing = Standing.REFUSED
    warnings: list[Finding] = field(default_factory=list)
    others: Sequence[BundleCheck] = ()
    """Where the runs of others are judged, the newest of each further environment that is in use."""

    @property
    def bundles(self) -> list[BundleCheck]:
        return [self.bundle, *self.others] if self.bundle else []

    @property
    def is_reusable(self) -> bool:
        return self.standing is Standing.REUSABLE

    @property
    def is_only_old(self) -> bool:
        return self.standing is Standing.OLD


@dataclass
class Chooser:
    """Chooses among the runs that may serve one commit, which is `project.head`."""

    project: Project
    search: Search
    policy: Policy
    now: datetime
    stored: "StoredRuns | None" = None
    """The shared store, which is also among the places of the search."""
    base_sha: str = ""
    """The commit that the change started from, if one was named."""
    just_recorded: list[BundleCheck] = field(default_factory=list)
    """The runs of this check, which came after the places were listed."""

    def choose(self, wanted: Wanted) -> Choice:
        """Judge the newest bundle that fits: here, or for others' runs in each environment."""
        if self.stored is None:
            return self._choose(wanted)
        key = wanted.key
        self.stored.fetch_for([key])
        choice = self._choose(wanted)
        if key.paths_sha256 and not (choice.is_reusable and key.platform):
            self.stored.fetch_recent(key, self._base_inputs(key))
            choice = self._choose(wanted)
        if not choice.is_reusable:
            choice.warnings += self.stored.unbelieved(key)
        return choice

    def _base_inputs(self, key: rules.Key) -> str | None:
        """Return the digest of the base's inputs, as its run is the likeliest to serve a change too."""
        if self.base_sha:
            with suppress(UsageError):  # The base lacks the scenario.
                parsed = self.project.config_at(self.base_sha)
                return self.project.inputs_of(parsed, key.scenario, self.base_sha).sha256
        return None

    def _candidates(self, key: rules.Key, young_after: str) -> Iterator[Candidate]:
        """Yield, newest first, the bundles of the key's inputs, and those of others that serve as well.

        Of the others only the newest few and the base's are compared, so many stored runs cost little.
        """
        query = Query(key.scenario, key.inputs_sha256, paths_sha256=key.paths_sha256)
        compared, last = 0, None
        for candidate in self.search.newest_first(query):
            if (manifest := candidate.manifest) and manifest.inputs_sha256 != key.inputs_sha256:
                compared += 1
                if not rules.is_worth_comparing(compared, candidate.run_id, young_after):
                    last = candidate.run_id
                    break
            if self._may_serve(key, candidate):
                yield candidate
        if last is None:
            return
        digests = {key.inputs_sha256, self._base_inputs(key) or key.inputs_sha256}
        rest = (self.search.newest_first(Query(key.scenario, digest)) for digest in digests)
        for candidate in heapq.merge(*rest, key=lambda each: each.run_id, reverse=True):
            if candidate.run_id <= last and self._may_serve(key, candidate):
                yield candidate

    def _may_serve(self, key: rules.Key, candidate: Candidate) -> bool:
        """Sift the bundles of other inputs by their unchecked records. What is chosen is checked later."""
        if (manifest := candidate.manifest) is None or manifest.inputs_sha256 == key.inputs_sha256:
            return True
        if not (rules.may_serve_other_content(key, manifest) and rules.has_key(key, manifest)):
            return False
        opened = candidate.opened()
        return opened is not None and not changed_since(opened, self._tree)

    @cached_property
    def _tree(self) -> Objects:
        return objects_of(self.project, self.project.head)

    def _choose(self, wanted: Wanted) -> Choice:
        key, capability = wanted.key, wanted.capability
        newest = rules.Newest(key, capability, rules.oldest_run_id(capability, self.now))
        choices: list[Choice] = []
        damaged: list[Candidate] = []
        for candidate in self._candidates(key, newest.young_after):
            if (manifest := candidate.manifest) is None:
                if newest.could_count(candidate.run_id):
                    damaged.append(candidate)
            elif newest.counts(manifest):
                choices.append(self._examine(wanted, candidate.copies))
                if key.platform:
                    break
        if not choices:
            why, warnings = explain(self.project, self.search, key, wanted.environment, self.base_sha)
            return Choice(why, warnings=warnings)
        if damaged:  # It may have been a newer failure.
            return Choice(f"run {damaged[0].run_id} is damaged", warnings=damage_findings(damaged))
        deciding, *rest = sorted(choices, key=lambda choice: choice.standing)
        return replace(
            deciding, others=[each.bundle for each in rest if each.bundle and not each.is_only_old]
        )

    def _examine(self, wanted: Wanted, copies: Iterable[Copy]) -> Choice:
        """Judge the copies of one bundle, such as a local run and a pin. Any valid, trusted one will do."""
        choices = []
        for copy in copies:
            choices.append(self._examine_copy(wanted, copy))
            if choices[-1].is_reusable:
                break
        best = next((choice for choice in reversed(choices) if choice.bundle), choices[0])
        return replace(best, warnings=[warning for choice in choices for warning in choice.warnings])

    def _examine_copy(self, wanted: Wanted, copy: Copy) -> Choice:
        key, capability, bundle = wanted.key, wanted.capability, copy.inspect()
        if bundle.findings:
            damage = with_path(bundle.findings[:_MOST_NAMED], copy.path)
            evidence = Evidence(path=str(copy.path), damage=bundle.findings)
            return Choice(f"run {copy.path.name} is damaged", evidence=evidence, warnings=damage)
        record = bundle.require_valid()
        if self.search.is_committed(copy.path) or not rules.fits(key, capability, record.manifest):
            return Choice("the last run comes with the change itself")
        evidence = self.evidence(wanted, bundle, copy.place.origin(copy.path))
        config = self.project.config_at(self.project.head).config
        facts = GateFacts(commit_sha=self.project.head, config=config, now=self.now, evidence={})
        found = shortfalls(capability, evidence, facts)
        verdict = rules.judge(key, capability, record, found, self._today(wanted, record), self.now)
        if not verdict.is_evidence:
            return Choice(verdict.why, standing=verdict.standing)
        return Choice(verdict.why, bundle, evidence, verdict.standing)

    def evidence(self, wanted: Wanted, bundle: BundleCheck, origin: Origin = Origin.HERE) -> Evidence:
        """Gather the gate's facts about a valid bundle. Other runs' failures are judged apart."""
        runs = (record := bundle.require_valid()).runs
        metrics = compared_values(wanted.capability, runs) if wanted.is_own_base else wanted.base_metrics
        found = evidence_of(
            self.project, wanted.capability, bundle, self.policy, origin, base_metrics=metrics
        )
        key = wanted.key
        return replace(found, serves_head=not key.is_for_pin and rules.stands_for(key, record, self._tree))

    def _today(self, wanted: Wanted, record: Record) -> rules.Today:
        """Gather what the rules compare a bundle with, as far as it matters to this bundle."""
        key, manifest, today, head = wanted.key, record.manifest, wanted.today(), self.project.head
        opened = opened_by(record) or {}
        if not rules.stands_for(key, record, self._tree):
            return replace(today, is_served=False, changed_files=changed_since(opened, self._tree))
        if manifest.inputs_sha256 != key.inputs_sha256:
            files = changed_files(self.project, manifest, self.base_sha)
            today = replace(today, changed_files=[path for path in files if path not in opened])
        if today.build_version is not None:
            today = replace(today, has_products=all(map(self._has_products, record.runs)))
        is_reused = rules.is_reuse(key, manifest, head)
        if is_reused and any(run.manifest.history_sha256 for run in record.runs):
            today = replace(today, history_sha256=self.project.repository.history_digest(head))
        return replace(today, later_failure=self._later_failure(wanted, record, any_tree=is_reused))

    def _has_products(self, run: Run) -> bool:
        folder = self.project.artifacts.products / run.manifest.run_id
        try:
            return all(product_digest(folder / product.name) == product.sha256 for product in run.products)
        except (UsageError, OSError):
            return False

    def _later_failure(self, wanted: Wanted, record: Record, *, any_tree: bool) -> str | None:
        """Return the id of a newer run that failed where this bundle could have served."""
        key, after = rules.as_recorded(wanted.key, record.manifest), newest_run_id(record)
        any_tree = any_tree and opened_by(record) is not None
        if any_tree and self.stored and (unread := self.stored.fetch_later_failures(key, after)):
            return unread
        query = Query(
            key.scenario, "" if any_tree else record.manifest.inputs_sha256, after, skip_passing=True
        )
        later = self.search.newest_first(query)
        return rules.later_failure(key, wanted.capability, record, later, self._tree_of)

    def _tree_of(self, failure: Candidate, manifest: Manifest) -> Objects:
        """Return what is known of a failed run's tree: its commit, or else the files that it opened."""
        if (bundle := failure.sound()) is None:
            return {}
        if not manifest.tree_source and self.project.holds(manifest.commit_sha):
            return objects_of(self.project, manifest.commit_sha)
        return opened_by(bundle.require_valid()) or {}

    def failure_warnings(self, wanted: Wanted, evidence: Evidence) -> list[Finding]:
        """Name the failures of a pass's inputs: recent ones of its key, newer ones, and this check's."""
        record, capability = evidence.record, wanted.capability
        assert record
        key, newest = rules.as_recorded(wanted.key, record.manifest), newest_run_id(record)
        failures = [
            known_failure(capability, other, each.sound())
            for each in self.search.suspects(record, rules.oldest_run_id(capability, self.now))
            if (other := each.manifest) and (each.run_id > newest or rules.fits(key, capability, other))
        ]
        for run in self.just_recorded:
            if is_failure_of(record, manifest := run.require_valid().manifest):
                failures.append(known_failure(capability, manifest, run))
        newer, older = judge_failures(capability, record, failures, self.now.date())
        hint = "Find out why before you rely on this pass. `evidence batch` measures flakiness."
        return [replace(found, code="other_run_failed", hint=hint) for found in newer + older]
