"""The report as one HTML page, which loads nothing and can be read without its script.

Its size is bounded by construction: every text is clipped, every list goes through `fitting`, and the
list of tests takes the room that the rest has left.
"""

import base64
import hashlib
import re
import shlex
from collections.abc import Sequence
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from evidence.bundle.release import ReleaseCheck
from evidence.model.findings import Finding, join_truncated
from evidence.model.numbers import distinct_numbers
from evidence.model.rows import SlotRow
from evidence.model.version import VERSION
from evidence.report import text as wording
from evidence.report.bundles import ShownBundle
from evidence.report.check_words import distinct, lines_in_words
from evidence.report.content import Report
from evidence.report.from_facts import release_report
from evidence.report.html import text
from evidence.report.html.charts import charts
from evidence.report.html.listing import list_tests
from evidence.report.html.overview import accepted_tests, answer, gate_answer, remarks, tiles
from evidence.report.outcomes import STATUSES
from evidence.rules.batches import wilson_interval

_HEADING = re.compile(r'<section id="([a-z-]+)"[^>]*>\s*<div class="heading"><h2>([^<]+)')
PAGE_BYTES = 9_600_000
# Kilobytes for each section but the tests.
_ROOM = {
    "capabilities": 900,
    "failures": 2000,
    "old_tests": 600,
    "lines": 300,
    "excused": 150,
    "changes": 400,
    "charts": 600,
    "evidence": 2000,
}

# What holds when each reason for UNVERIFIED does not apply.
CHECKS = {
    "dirty_at_start": "Clean tree at the start",
    "dirty_at_end": "Clean tree at the end",
    "commit_changed": "HEAD did not move",
    "commit_unavailable": "There is a commit",
    "config_not_committed": "evidence.toml is committed",
    "snapshot_mismatch": "Snapshot matches the commit",
    "live_worktree_used": "No code from the checkout",
    "not_ready": "No step failed to get ready",
    "abnormal_exit": "Steps ended normally",
    "interrupted": "Not interrupted",
    "seed_unconfirmed": "Any seed was read back",
    "seed_mismatch": "No other seed was used",
    "runtime_unverified": "Runtime identified",
    "metadata_missing": "Required facts recorded",
    "fixture_input": "A real run, not a fixture",
    "secret_redacted": "No secret was captured",
    "batch_incomplete": "Every planned run is there",
}

_TONES = {
    **dict.fromkeys(("PASS", "VERIFIED", "OK", "passed"), "good"),
    **dict.fromkeys(("FAIL", "ERROR", "BLOCKED", "DAMAGED", "EXPIRED", "failed"), "bad"),
    **dict.fromkeys(
        ("UNVERIFIED", "UNDECIDED", "WAIVED", "QUARANTINED", "ACCEPTED", "EXCUSED", "flaky"), "doubt"
    ),
}
# A verdict has a word and a sign as well as a colour.
_SIGNS = {"good": "✓", "bad": "✕", "doubt": "!", "change": "•", "plain": "\N{EN DASH}"}


def report_page(report: Report) -> str:
    """Render the page. The files of the report's bundles must still be open."""
    pages = _templates()
    style, script = (_asset(f"report.{kind}") for kind in ("css", "js"))
    body = pages.get_template("sections.html").render(report=report)
    listed = [it for it in report.bundles if (it.is_current or it.pins or it.purpose) and not it.damage]
    return pages.get_template("report.html").render(
        report=report,
        sections=Markup(body),
        headings=_HEADING.findall(body),
        listed=listed,
        tests=list_tests(listed, PAGE_BYTES - len(body.encode())),
        style=style,
        script=script,
        version=VERSION,
    )


def page_of_release(
    check: ReleaseCheck, signers: Sequence[str] | None = None, faults: Sequence[Finding] = ()
) -> bytes:
    """Render an undamaged file's page. With `check` alone it is the one that the file itself holds.

    `signers` are the file's signers whom the caller trusts, and `faults` why `validate` refuses the file.
    """
    return report_page(release_report(check, signers, faults)).encode(errors="backslashreplace")


def _templates() -> Environment:
    pages = Environment(
        loader=PackageLoader("evidence.report.html"),
        autoescape=True,
        finalize=text.as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        prose=text.prose,
        message=text.message_of,
        output=text.output,
        log_text=text.log_text,
        gist=text.gist,
        duration=text.duration,
        moment=text.moment,
        short=wording.short,
        counts=wording.counts,
        counted=wording.counted,
        anchor=_anchor,
        cell=_cell,
        csp_hash=_csp_hash,
        shell_word=shlex.quote,
        distinct=distinct,
        few=join_truncated,
    )
    pages.globals.update(
        answer=answer,
        gate_answer=gate_answer,
        accepted_tests=accepted_tests,
        lines_in_words=lines_in_words,
        remarks=remarks,
        tiles=tiles,
        charts=charts,
        fitting=text.fitting,
        numbers=distinct_numbers,
        pass_rate=wording.pass_rate,
        wilson_interval=wilson_interval,
        seeds=_seeds,
        statuses=STATUSES,
        tones=_TONES,
        signs=_SIGNS,
        checks=CHECKS,
        room=_ROOM,
    )
    return pages


def _asset(name: str) -> Markup:
    return Markup(files("evidence.report.html").joinpath(f"templates/{name}").read_text("utf-8"))


def _csp_hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()


def _anchor(bundle: ShownBundle, section: str) -> str:
    return f"{section}-{hashlib.sha256(wording.visible(bundle.path).encode()).hexdigest()[:12]}"


def _cell(slot: SlotRow | None) -> str:
    if slot is None:
        return "not run"
    return "UNVERIFIED" if (slot.result, slot.evidence_state) == ("PASS", "UNVERIFIED") else slot.result


def _seeds(grid: dict[str, list[SlotRow | None]]) -> Sequence[tuple[str, list[SlotRow | None]]]:
    """Order a batch's seeds. In a long list those that went wrong come first, so they are never left out."""
    rows = list(grid.items())
    return rows if len(rows) <= 50 else sorted(rows, key=lambda row: {*map(_cell, row[1])} == {"PASS"})
