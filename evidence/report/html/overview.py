"""The words at the top of the page: the answer, and the bundles behind it in brief."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from evidence.model.check import Changes, CheckResult
from evidence.model.findings import Finding, join_truncated
from evidence.model.rows import label_of
from evidence.model.startup import dataclass
from evidence.model.tally import FLAKY
from evidence.report import check_words, gate_words
from evidence.report.bundles import ShownBundle
from evidence.report.content import FAILURE_CODES, ReleaseFile, Report, ShownCapability
from evidence.report.html.text import line, moment, prose
from evidence.report.saved_check import LastCheck
from evidence.report.text import counted, short
from evidence.rules.trust import trusted_signers

# Where the page says more of a finding.
_DETAILS = {
    "old_test_fails": ("old-tests", "See the old tests"),
    "old_tests_unusable": ("old-tests", "See the old tests"),
    "tests_removed": ("changes", "See the tests"),
}


class Remark(NamedTuple):
    """A capability's findings of one code, at the top of the page."""

    name: str
    findings: Sequence[Finding]
    tone: str
    target: str | ShownBundle | None
    """The section, or the bundle whose failures, show the cause."""
    link: str


@dataclass(frozen=True)
class Answer:
    """The answer for a check or for the gate."""

    question: str
    title: str
    tone: str
    sentences: Sequence[str]
    facts: Sequence[tuple[str, str]] = ()
    findings: Sequence[Finding] = ()
    warnings: Sequence[Finding] = ()
    command: str = ""


class Tile(NamedTuple):
    """One figure in the strip below the answer, and the section that it links to."""

    label: str
    value: str
    detail: str
    anchor: str


def answer(report: Report) -> Answer:
    """Return the answer for the page's subject."""
    return _check(report.check, report.head) if report.check else gate_answer(report)


def _check(check: LastCheck, head: str) -> Answer:
    result = check.result
    cautions = list(check_words.cautions(result))
    if result.commit_sha != head:
        cautions.append(f"This answer is not for HEAD, `{short(head)}`.")
    if allowances := [f"`{flag}`" for flag in check.flags if flag.startswith("--allow")]:
        cautions.append(f"It ran with {' and '.join(allowances)}.")
    changes = result.changes or Changes()
    findings, warnings = check_words.general(result)
    facts = list(check_words.changes_in_words(result))
    for row in result.capabilities:
        facts += (("Changed lines", f"{row.capability}: {said}") for said in check_words.lines_in_words(row))
    tally = f"Check {'PASSED' if result.ok else 'FAILED'} {check_words.decision(result)}"
    return Answer(
        question=f"{'This change' if result.base_sha else 'The last check'}, {moment(check.finished_at_utc)}",
        title=check_words.headline(result),
        tone="bad"
        if not result.ok
        else "doubt"
        if cautions or changes.removed or changes.skipped
        else "good",
        sentences=[tally if result.base_sha else f"F{check_words.decision(result)[1:]}", *cautions],
        facts=facts,
        findings=findings,
        warnings=warnings,
        command=result.accept_command,
    )


def gate_answer(report: Report) -> Answer:
    """Return the gate's answer, which on the page of a check heads a part of its own."""
    question, title, file = "May this ship?", f"Gate {report.gate_word}", report.release
    if (gate := report.gate) is None:
        said = "The gate could not be evaluated, so nothing on this page backs a release."
        return Answer(question, title, "doubt", [said], findings=report.problems)
    gated = [row for row in gate.capabilities if row.gated]
    words = Counter(map(check_words.standing, gated))
    tally = f"{words['OK']} of {len(gated)} required capabilities proven"
    tally += f", {words['WAIVED']} WAIVED" * bool(words["WAIVED"])
    cautions = ["This is not a release decision."] * (not gate.release_decision)
    if faults := file.faults if file else ():
        cautions.append("But this release file is not valid: `evidence validate` refuses it.")
    reply = "No: " if not gate.ok else "" if cautions else "Yes: "
    sentences = [f"{reply}{tally}.", *cautions * gate.ok]
    sentences += ["This is what the release file states." if file else f"Commit `{short(gate.commit_sha)}`."]
    if not gate.ok and all(found.code == "not_pinned" for found in gate.findings):
        sentences.append("Only pinned evidence backs a release.")
    cures = (row.cure for row in gated if row.cure and not row.ok)
    findings, warnings = gate_words.general(gate)
    return Answer(
        question=question,
        title=title,
        tone="bad" if not gate.ok else "doubt" if cautions else "good",
        sentences=sentences,
        facts=list(_about_the_file(report, file)) if file else (),
        findings=[*findings, *report.index_damage, *faults],
        warnings=file.contents.warnings if file else warnings,
        command=min(cures, default=""),  # `check` sorts before `sign`, which must follow it.
    )


def _about_the_file(report: Report, file: ReleaseFile) -> Iterator[tuple[str, str]]:
    """Yield what a reader of a release must know besides the decision, each as a label and its text."""
    document = file.contents.document
    yield "Commit", document.commit_sha
    if document.tags:
        yield "Tag", join_truncated(document.tags)
    if document.base:
        yield "Compared with", document.base.commit_sha
    for signer in (file.signers or ())[:8]:
        yield "Signature", f"The release file is signed by {signer}, which is trusted."
    if file.signers is None:
        yield "Signature", prose("Not checked. `evidence validate FILE --trust KEY` checks who signed.")
    if failures := sum(not bundle.pins for bundle in report.bundles):
        yield "Also holds", f"{counted(failures, 'failure')} of the same inputs, listed under Evidence"


def remarks(rows: Iterable[ShownCapability]) -> list[Remark]:
    """List what blocks, then what was accepted and which tests are gone, each with the way to its cause."""
    found = []
    for row in rows:
        groups = defaultdict(list)
        for each in row.findings if row.word == "BLOCKED" else ():
            groups[each.code, "bad"].append(each)
        for each in (each for each in row.warnings if each.accepted or each.code == "tests_removed"):
            groups[each.code, "doubt"].append(each)
        found += [Remark(row.name, each, tone, *_cause(row, each[0])) for (_, tone), each in groups.items()]
    return sorted(found, key=lambda remark: remark.tone != "bad")


def _cause(row: ShownCapability, found: Finding) -> tuple[str | ShownBundle | None, str]:
    if found.code == "metric_out_of_bounds" and found.subjects:
        return "lines", "See the lines"
    runs = [row.bundle] if found.code in FAILURE_CODES else row.newer if found.code == "contradicted" else ()
    if failed := next((run for run in runs if run and run.failing_runs), None):
        return failed, "See what failed"
    return _DETAILS.get(found.code, (None, ""))


def accepted_tests(result: CheckResult) -> set[str]:
    """Name each old test, file or package whose finding was accepted."""
    accepted = (found for found in result.warnings if found.accepted and found.code.startswith("old_test"))
    return {label_of(each.name, each.file) for found in accepted for each in found.subjects}


def tiles(report: Report) -> list[Tile]:
    """Sum up the bundles that were judged for the page's subject. Newer runs are no part of it."""
    rows = {row.name: row.bundle for row in report.capabilities if row.bundle and not row.bundle.damage}
    if not (judged := list(dict.fromkeys(rows.values()))):
        return []
    signed = [] if report.check or report.release else [_signed(rows)]
    return [_tested(report, judged), _platforms(judged), *signed, _excused(report)]


def _tested(report: Report, bundles: Sequence[ShownBundle]) -> Tile:
    counts: Counter[str] = Counter()
    for bundle in bundles:
        counts.update(outcome.status for outcome in bundle.outcomes)
        counts.update(bundle.unnamed_tests)
    label = "Tests as they are now" if report.check else "Tests of the pins"
    if not counts.total():
        return Tile(label, "None counted", "no step reported a test", "evidence")
    counts["passed"] += counts[FLAKY]
    is_excused = all(bundle.is_excused for bundle in bundles if bundle.failing_runs)
    order = ["failed", "passed"] if counts["failed"] and not is_excused else ["passed", "failed"]
    order += ["skipped", FLAKY] if counts[FLAKY] else ["skipped"]
    notes = {"failed": ", all excused" * (is_excused and counts["failed"] > 0)}
    first, *others = (f"{counts[status]} {status}{notes.get(status, '')}" for status in order)
    return Tile(label, first, " · ".join(others), "tests")


def _few(names: Iterable[str]) -> str:
    return join_truncated(dict.fromkeys(line(name, 40) for name in names if name), 2)


def _platforms(bundles: Sequence[ShownBundle]) -> Tile:
    runs = [run.manifest for bundle in bundles for run in bundle.record.runs]
    sandboxed = sum(run.sandbox != "none" for run in runs)
    sandbox = "in a sandbox" if sandboxed == len(runs) else "partly sandboxed" if sandboxed else "no sandbox"
    detail = " · ".join(filter(None, (_few(run.runtime for run in runs), sandbox)))
    return Tile("Ran on", _few(f"{run.os} {run.arch}" for run in runs), detail, "evidence")


def _signed(pins: Mapping[str, ShownBundle]) -> Tile:
    trusts, total = [bundle.pins[name].trust for name, bundle in pins.items()], counted(len(pins), "pin")
    if count := sum(bool(each and trusted_signers(each)) for each in trusts):
        return Tile("Signed", f"{count} of {total}", "by a trusted signer", "evidence")
    return Tile("Signed", "No trusted signature", f"on {total}", "evidence")


def _excused(report: Report) -> Tile:
    excuses = [each for row in report.capabilities for each in row.excuses]
    if not (current := [each for each in excuses if each.days_left >= 0]):
        detail = f"{len(excuses)} expired" if excuses else "no waiver or quarantine"
        return Tile("Excused", "Nothing", detail, "excused" if excuses else "capabilities")
    kinds = Counter("quarantine" if each.test else "waiver" for each in current)
    value = ", ".join(counted(count, kind) for kind, count in kinds.items())
    first = min(each.until for each in current)
    return Tile("Excused", value, f"{'the first ends' if current[1:] else 'until'} {first}", "excused")
