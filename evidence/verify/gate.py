"""`evidence gate`: the release decision for HEAD."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from evidence.bundle.check import BundleCheck
from evidence.git.status import working_state
from evidence.model.bundles import Record
from evidence.model.config import Capability
from evidence.model.errors import Refusal, UsageError, explaining_io_errors
from evidence.model.findings import Finding, finding, join_truncated, with_path
from evidence.model.layout import INDEX, SIGNATURE_SUFFIX
from evidence.model.outcome import Outcome, Summary, summarise
from evidence.model.rows import PinRow
from evidence.project import AnyPath, Project, as_list
from evidence.rules.capability import (
    hard_failures,
    pin_warnings,
    recording_command,
    unrecorded_product,
    waivable_failures,
)
from evidence.store.baselines import Baselines, Index, parse_index
from evidence.verify.freshness import commit_is_lost, source_findings, staleness
from evidence.verify.trust import load_policy

_WAIVED_FOR_PULL_REQUESTS = {"stale", "worktree_dirty"}


@dataclass(frozen=True, kw_only=True)
class CapabilityStatus(Outcome):
    capability: str
    title: str
    gated: bool
    """False for one that is only shown."""
    pin: Summary | None
    """None without a sound pin."""
    cure: str
    """The command to type next, if anything is wrong."""


@dataclass(frozen=True, kw_only=True)
class GateResult(Outcome):
    """`ok` is an open gate. It backs a release only where `release_decision` is true too."""

    release_decision: bool
    commit_sha: str
    capabilities: tuple[CapabilityStatus, ...]


@explaining_io_errors()
def gate(
    *capabilities: str,
    project: AnyPath = ".",
    allow_stale: bool = False,
    trust: AnyPath | Sequence[AnyPath] = (),
    products: AnyPath | Sequence[AnyPath] = (),
) -> GateResult:
    """Decide whether HEAD may be released: for these capabilities, or else for all required ones."""
    keeper = _Gatekeeper(Project.find(project), allow_stale, as_list(trust))
    digests = {str(path): _product_digest(path) for path in as_list(products)}
    parsed = keeper.parsed
    shown = {name: parsed.capability(name) for name in capabilities} or parsed.config.capabilities
    rows = [
        keeper.assess(name, wanted, gated=bool(capabilities) or wanted.required)
        for name, wanted in shown.items()
    ]
    gated = [row for row in rows if row.gated]

    findings, warnings = keeper.waive(list(keeper.tracked_changes()))
    warnings += keeper.untracked_files()
    if allow_stale:
        warnings.append(
            finding("not_a_release_decision", "--allow-stale was given: this is not a release decision")
        )
    if not gated:
        hint = "Add a [capabilities.ID] table with a `scenario` to evidence.toml, and commit it."
        findings.append(finding("nothing_to_check", "HEAD's evidence.toml requires no capability", hint=hint))
    records = [keeper.records[row.capability] for row in gated if row.capability in keeper.records]
    for name, digest in digests.items():
        findings += unrecorded_product(name, digest, records)
    for row in gated:
        findings += [replace(found, message=f"{row.capability}: {found.message}") for found in row.findings]
        warnings += [replace(found, message=f"{row.capability}: {found.message}") for found in row.warnings]
    return GateResult(
        ok=not findings,
        findings=tuple(findings),
        warnings=tuple(warnings),
        release_decision=not allow_stale,
        commit_sha=keeper.project.head,
        capabilities=tuple(rows),
    )


def _product_digest(path: AnyPath) -> str:
    if not os.path.isfile(path):
        raise UsageError.of("not_found", "there is no such file", path, "Give --product the file that ships.")
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Gatekeeper:
    """evidence.toml and the trusted keys come from HEAD; the pins come from disk."""

    def __init__(self, project: Project, allow_stale: bool, key_files: Sequence[AnyPath]) -> None:
        self.project, self._allow_stale = project, allow_stale
        self.parsed = project.config_at(project.head)
        config, repository = self.parsed.config, project.repository
        self._baselines = Baselines(project.root, config.paths.baselines)
        self._policy = load_policy(key_files, config.trust, self._committed_key)
        self._state = working_state(repository, config.paths.own_outputs(repository.prefix))
        self.records: dict[str, Record] = {}

    def _committed(self, path: str) -> bytes | None:
        repository = self.project.repository
        return repository.read_file(self.project.head, repository.prefix + path)

    def _committed_key(self, path: str) -> bytes:
        if (data := self._committed(path)) is None:
            raise UsageError.of(
                "bad_key", "this trusted key is not in HEAD", path, "Commit it, or pass --trust."
            )
        return data

    def tracked_changes(self) -> Iterator[Finding]:
        if self._state.changed:
            yield finding(
                "worktree_dirty", f"tracked files differ from HEAD: {join_truncated(self._state.changed)}"
            )

    def untracked_files(self) -> Iterator[Finding]:
        if self._state.untracked:
            yield finding("untracked_files", f"untracked files: {join_truncated(self._state.untracked)}")

    def waive(self, found: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
        waived = _WAIVED_FOR_PULL_REQUESTS if self._allow_stale else set()
        return [f for f in found if f.code not in waived], [f for f in found if f.code in waived]

    def assess(self, name: str, capability: Capability, *, gated: bool) -> CapabilityStatus:
        if capability.scenario and gated:
            self.project.inputs_of(self.parsed, capability.scenario, self.project.head)  # a typo is exit 2
        summary = None
        notes: list[Finding] = []
        try:
            row = self._index.row(name)
            bundle, path = self._baselines.inspect(row), self._baselines.path_of(row)
            found, notes = self._judge(capability, row, bundle)
            found, notes = with_path(found, path), with_path(notes, path)
            if not bundle.findings:
                self.records[name] = bundle.require_valid()
                summary = summarise(bundle.require_valid().manifest, path)
        except Refusal as refusal:
            found = refusal.findings
        findings, waived = self.waive(found)
        return CapabilityStatus(
            ok=not findings,
            findings=tuple(findings),
            warnings=(*waived, *notes),
            capability=name,
            title=capability.title,
            gated=gated,
            pin=summary,
            cure=_cure(name, capability, found),
        )

    @cached_property
    def _index(self) -> Index:
        return self._baselines.index()

    def _judge(
        self, capability: Capability, row: PinRow, bundle: BundleCheck
    ) -> tuple[list[Finding], list[Finding]]:
        if (record := bundle.record) is None:
            return bundle.findings, []
        facts = record.manifest
        unsigned, notes = self._policy.judge(bundle, record)
        stale = staleness(self.project, facts)
        # A lost commit with other inputs is what every old pin looks like in a shallow clone: stale.
        is_just_old = (
            stale
            and commit_is_lost(self.project, facts)
            and facts.project_dir == self.project.repository.prefix
        )
        found = [
            *bundle.findings,
            *hard_failures(capability, record, self.parsed.config.project.default_profile),
            *waivable_failures(capability, record),
            *([] if is_just_old else source_findings(self.project, facts)),
            *stale,
            *unsigned,
        ]
        return found, [*notes, *pin_warnings(record), *self._uncommitted(row, bundle)]

    @cached_property
    def _committed_pins(self) -> dict[str, PinRow]:
        try:
            return parse_index(self._committed(f"{self._baselines.relative}/{INDEX}") or b"").pins
        except Refusal:
            return {}

    def _uncommitted(self, row: PinRow, bundle: BundleCheck) -> Iterator[Finding]:
        repository = self.project.repository
        tree = repository.entries(self.project.head)
        folder = f"{repository.prefix}{self._baselines.relative}/{row.capability_id}"
        files = (
            f"{folder}/{os.path.basename(member.files.label)}/{name}"
            for member in bundle.with_children()
            for name in member.digests
        )
        if self._committed_pins.get(row.capability_id) != row or not all(file in tree for file in files):
            yield finding("pin_not_committed", "the pin is not committed whole")
            return
        signature = f"{self._baselines.relative}/{row.capability_id}/{row.run_id}{SIGNATURE_SUFFIX}"
        with suppress(Refusal):  # An unreadable one is for the trust policy to judge.
            if (envelopes := bundle.files.signatures()) and envelopes != self._committed(signature):
                yield finding("pin_not_committed", "the pin's signature is not committed")


def _cure(name: str, capability: Capability, found: Sequence[Finding]) -> str:
    codes = {item.code for item in found}
    if not codes or not capability.scenario:
        return ""
    if codes <= {"signature_missing", "signature_untrusted"}:
        return f"evidence sign {name} --key KEY"
    return f"{recording_command(name, capability)} && evidence pin {name}"
