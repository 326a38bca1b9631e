"""Gathers what a release is decided from: the gate's facts, and every known failure of each pin's inputs."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import field, replace
from itertools import islice

from evidence.bundle.check import BundleCheck
from evidence.bundle.files import read_document
from evidence.bundle.signing.options import AnyTrust
from evidence.model.bundles import Record
from evidence.model.codes import HINTS
from evidence.model.digests import sha256
from evidence.model.errors import Refusal
from evidence.model.findings import Finding, Subject, finding, prefixed
from evidence.model.layout import LOCK
from evidence.model.startup import dataclass
from evidence.recorder.environment import ci_job_url, machine_id
from evidence.rules.gate_facts import GateFacts
from evidence.rules.other_runs import newest_run_id
from evidence.rules.release import is_from_this_job
from evidence.rules.release_document import BaseFacts, Remark
from evidence.rules.trust import Origin
from evidence.store.baselines import Baselines
from evidence.store.project import AnyPath, Project
from evidence.verify.gate import gate_facts
from evidence.verify.sources import Sources

FAILURES_CARRIED = 20
"""For each pin, so many of its newest known failures come with their bundles. The facts name them all."""


@dataclass
class Gathered:
    """The gate's facts, with the bundles that go into the file."""

    facts: GateFacts
    pins: dict[str, BundleCheck] = field(default_factory=dict)
    """The undamaged pins, by capability. `facts.evidence` has the damaged ones too."""
    recorded_here: set[str] = field(default_factory=set)
    failures: dict[str, BundleCheck] = field(default_factory=dict)
    """The bundles of the known failures that go into the file, by run id."""
    base: BaseFacts | None = None
    warnings: list[Finding] = field(default_factory=list)
    store_errors: Sequence[Finding] = ()
    """Why a store whose failures would count could not be read."""

    def amend(self, name: str, **checkout: object) -> None:
        """Replace some of a pin's `CheckoutFacts`."""
        evidence = self.facts.evidence[name]
        assert evidence.checkout
        amended = replace(evidence, checkout=replace(evidence.checkout, **checkout))  # type: ignore[arg-type]
        self.facts = replace(self.facts, evidence={**self.facts.evidence, name: amended})


def gather(project: Project, trust: AnyTrust, products: Sequence[AnyPath]) -> Gathered:
    """Gather HEAD's pins and every known failure of their inputs: local, pinned or in the shared store."""
    facts = gate_facts(project, trust=trust, products=products)
    baselines = Baselines(project.root, facts.config.paths.baselines)
    gathered, evidence = Gathered(facts), dict(facts.evidence)
    for name, pin in facts.evidence.items():
        if pin.record and not pin.damage:
            gathered.pins[name] = baselines.inspect(baselines.index().row(name))
            if _was_recorded_here(project, pin.record):
                gathered.recorded_here.add(name)
                evidence[name] = replace(pin, trust=pin.trust.of(Origin.HERE))
    gathered.facts = replace(facts, evidence=evidence, now=facts.now.replace(microsecond=0))

    sources = Sources(project, facts.config, trust=trust, any_age=True)
    if stored := sources.stored:
        stored.fetch_failures([bundle.require_valid() for bundle in gathered.pins.values()])
        gathered.warnings += stored.warnings
        gathered.store_errors = stored.errors if stored.may_be_believed else ()
    for name in gathered.pins:
        _add_failures(gathered, name, sources)
    return gathered


def _was_recorded_here(project: Project, record: Record) -> bool:
    """Tell whether a pin is among the local runs, and was recorded by the job that makes the release."""
    local = project.artifacts.find(record.manifest.run_id)
    if local and is_from_this_job(record, project.head, ci_job_url(os.environ), machine_id()):
        with suppress(Refusal):
            return sha256(read_document(local / LOCK)) == record.lock_sha256
    return False


def _add_failures(gathered: Gathered, name: str, sources: Sources) -> None:
    """Add the failures of one pin's inputs, and warn of newer runs that may be failures."""
    capability, record = gathered.facts.config.capabilities[name], gathered.pins[name].require_valid()
    suspects = list(sources.search.suspects(record, after=""))
    sound = (each.sound() for each in suspects if each.manifest)
    for bundle in islice(filter(None, sound), FAILURES_CARRIED):
        gathered.failures[bundle.require_valid().manifest.run_id] = bundle
    doubts = sources.stored.unbelieved_failures(record) if sources.stored else []
    doubts += [
        finding("other_run_failed", "a newer run is damaged, and may have failed", each.copies[0].path)
        for each in suspects
        if not each.manifest and each.run_id > newest_run_id(record)
    ]
    gathered.amend(name, failures=sources.search.failures(capability, record, after=""), uncommitted=None)
    gathered.warnings += prefixed(name, doubts)


def as_unicode(text: str) -> str:
    """Replace the bytes of a file's name that are not UTF-8, which JSON cannot hold."""
    return text.encode(errors="replace").decode()


def as_remarks(findings: Sequence[Finding], project: Project) -> tuple[Remark, ...]:
    """Put findings in their stored form. The file is passed on, so it names no place on this machine."""

    def stored(text: str) -> str:
        return as_unicode(text.replace(f"{project.root}{os.sep}", ""))

    return tuple(
        Remark(
            code=each.code,
            message=stored(each.message),
            hint="" if each.hint == HINTS[each.code] else stored(each.hint),
            subjects=tuple(Subject(as_unicode(one.name), as_unicode(one.file)) for one in each.subjects),
        )
        for each in findings
    )
