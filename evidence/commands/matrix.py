"""`evidence matrix`: the capability table. It depends on evidence.toml and the pins alone."""

import os
import shlex
from collections.abc import Iterator
from datetime import date

from evidence.bundle.named_tests import tests_for
from evidence.model.config import Capability
from evidence.model.errors import Refusal
from evidence.model.findings import Finding, finding
from evidence.model.limits import LIMITS
from evidence.model.outcome import Outcome, Summary, summarise
from evidence.model.startup import dataclass
from evidence.rules.capability import hard_failures, judge_results
from evidence.rules.named_tests import Tests, required_tests
from evidence.store.index import Index
from evidence.store.project import AnyPath, Project


@dataclass(frozen=True)
class Requirement:
    """One `must_pass` pattern, with the status of each test that it names in the pin."""

    pattern: str
    tests: dict[str, str]


@dataclass(frozen=True)
class PolicyNote:
    """One waiver, quarantine entry, age limit or relative check, as evidence.toml has it."""

    key: str
    detail: str
    until: str = ""
    owner: str = ""
    reason: str = ""


@dataclass(frozen=True)
class MatrixRow:
    """One capability, and the state of its pin."""

    capability: str
    title: str
    required: bool
    maturity: str
    note: str
    scenario: str
    state: str
    """VERIFIED or UNVERIFIED; MISSING with no pin or legacy line; DAMAGED if the pin is invalid."""
    pin: Summary | None
    legacy: str
    problems: tuple[str, ...]
    """The codes of what `pin` would hold against the pin, expiry dates aside."""
    requirements: tuple[Requirement, ...] = ()
    policy: tuple[PolicyNote, ...] = ()


@dataclass(frozen=True, kw_only=True)
class MatrixResult(Outcome):
    """The capability table."""

    rows: tuple[MatrixRow, ...]


def _row(project: Project, index: Index, name: str, capability: Capability) -> MatrixRow:
    summary, legacy, found = None, "", []
    tests: Tests = {}
    if name in index.lines:
        try:
            row = index.row(name)
            bundle = project.baselines.inspect(row)
            record = bundle.require_valid()
        except Refusal as refusal:
            state, found = "DAMAGED", refusal.findings
        else:
            state, summary = record.manifest.evidence_state, summarise(record.manifest, row.evidence_path)
            found = hard_failures(capability, record, project.parsed.config.project.default_profile)
            tests = tests_for([capability], bundle)
            # As of a day before any expiry, so that the page does not change by itself.
            found += judge_results(capability, record, tests, date.min).findings
    elif old := capability.legacy:
        state, legacy = "UNVERIFIED", ", ".join(filter(None, [old.result, str(old.date), old.source]))
    else:
        state = "MISSING"
    return MatrixRow(
        capability=name,
        title=capability.title,
        required=capability.required,
        maturity=capability.maturity,
        note=capability.note,
        scenario=capability.scenario or "",
        state=state,
        pin=summary,
        legacy=legacy,
        problems=tuple(dict.fromkeys(item.code for item in found)),
        requirements=tuple(Requirement(each, required_tests(each, tests)) for each in capability.must_pass),
        policy=tuple(_policy_notes(capability)),
    )


def _policy_notes(capability: Capability) -> Iterator[PolicyNote]:
    if waiver := capability.waiver:
        yield PolicyNote("waiver", "WAIVED", str(waiver.until), waiver.owner, waiver.reason)
    for entry in capability.quarantine:
        yield PolicyNote("quarantine", entry.test, str(entry.until), entry.owner, entry.reason)
    if capability.max_age_days is not None:
        yield PolicyNote("max_age_days", f"{capability.max_age_days:g}")
    for check in capability.checks:
        metric = check.metric if check.over is None else f"{check.metric} over {check.over}"
        for key, limit in (("max_increase", check.max_increase), ("max_decrease", check.max_decrease)):
            if limit is not None:
                yield PolicyNote(key, f"{metric}: {limit:g} of the base's value")


def matrix(*, project: AnyPath = ".") -> MatrixResult:
    """Return a row for each capability. Neither the date nor HEAD plays a part."""
    found = Project.find(project)
    index = found.baselines.index()
    capabilities = found.parsed.config.capabilities
    return MatrixResult(ok=True, rows=tuple(_row(found, index, *item) for item in capabilities.items()))


def outdated(file: AnyPath, text: str) -> tuple[Finding, ...]:
    """Return a finding if the file does not hold this text. Line ends and a BOM are no difference."""
    hint = f"Write it again with `evidence matrix --output {shlex.quote(str(file))}`, and commit it."
    if not os.path.isfile(file):
        return (finding("matrix_outdated", "it does not exist", file, hint),)
    with open(file, encoding="utf-8-sig", errors="replace") as page:
        written = page.read(len(text) + LIMITS.line_bytes)
        written = written.replace("meet the registry", "meet the policy")  # A page of 1.x stays current.
        written = written.replace("meets the registry", "meets the policy")
        is_same = written.strip() == text.strip() and not page.read(1)
    if not is_same:
        return (finding("matrix_outdated", "it differs from the capabilities and the pins", file, hint),)
    return ()
