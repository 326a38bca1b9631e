"""The report as one HTML page, which runs no script and loads nothing.

Its size is bounded by construction: every text is clipped, and every list goes through `fitting`.
"""

import base64
import hashlib
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from evidence.bundle.check import BundleCheck
from evidence.commands.report.bundles import contents_of
from evidence.commands.report.gather import Report, ReportResult, ShownBundle, ShownCapability, gate_word
from evidence.model.findings import join_truncated
from evidence.model.rows import SlotRow
from evidence.model.version import VERSION
from evidence.render import text
from evidence.render.html import charts
from evidence.render.terminal import verify
from evidence.render.terminal.screen import Screen, near, verdict
from evidence.rules.batches import wilson_interval
from evidence.rules.gate import GateResult, decide
from evidence.rules.gate_facts import GateFacts

# Kilobytes for each part of the page. With the frame around them they stay under 5 MB.
_ROOM = {"capabilities": 1000, "trends": 500, "pins": 2000, "local": 1200}
_LONGEST_TEXT = 1000
_LINES_OF_OUTPUT = 60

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

# A verdict has a word and a sign as well as a colour.
_TONES = {
    **dict.fromkeys(("PASS", "VERIFIED", "OPEN", "OK"), ("good", "✓")),
    **dict.fromkeys(("FAIL", "CLOSED", "BLOCKED", "DAMAGED"), ("bad", "✕")),
    **dict.fromkeys(("UNVERIFIED", "UNDECIDED", "STALE", "WAIVED"), ("doubt", "?")),
    "ERROR": ("bad", "!"),
}


def _as_text(value: object) -> object:
    """Applied to all that a template prints, before it is escaped."""
    if isinstance(value, Markup):
        return value
    line = str(value)
    return text.visible(line[:_LONGEST_TEXT]) + "…" * (len(line) > _LONGEST_TEXT)


def _prose(sentence: str) -> Markup:
    """Our sentences put commands and names in backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(_as_text(sentence)))))


def _lines(output: str | bytes) -> list[str]:
    data = output.encode(errors="backslashreplace") if isinstance(output, str) else output
    lines = text.harmless(data, colour=False).strip(b"\r\n").splitlines()
    return [text.visible(line.decode(errors="backslashreplace").expandtabs()) for line in lines]


def _output(output: str | bytes) -> Markup:
    lines, half = _lines(output), _LINES_OF_OUTPUT // 2
    if len(lines) > _LINES_OF_OUTPUT + 1:
        lines[half:-half] = [f"[{len(lines) - 2 * half} lines left out]"]
    return escape("\n".join(lines))


def _gist(message: str) -> str:
    return next((line.strip()[:160] for line in _lines(message) if line.strip()), "")


def _fitting(
    items: Collection[Any],
    noun: str,
    kilobytes: float,
    *,
    caller: Callable[[Any], Markup],
    total: int = 0,
    where: str = "",
) -> Markup:
    """A template's loop over the first item and all others that fit. It says how many are left out."""
    parts: list[Markup] = []
    room = kilobytes * 1000
    for item in items:
        size = len((part := caller(item)).encode())
        if size <= room or not parts:
            parts.append(part)
            room -= size
    if left_out := max(total, len(items)) - len(parts):
        note = f"Not shown: {text.counted(left_out, f'more {noun}')}. {where}"
        parts.append(Markup('<p class="left-out">{}</p>').format(_prose(note.rstrip())))
    return Markup().join(parts)


def _cell(slot: SlotRow | None) -> str:
    if slot is None:
        return "not_run"
    return "UNVERIFIED" if (slot.result, slot.evidence_state) == ("PASS", "UNVERIFIED") else slot.result


def _is_troubled(bundle: ShownBundle) -> bool:
    own = bundle.contents
    return own is None or own.summary.result != "PASS" or bool(own.summary.reasons)


def _seeds(grid: dict[str, list[SlotRow | None]]) -> Sequence[tuple[str, list[SlotRow | None]]]:
    """In a long list, the seeds that went wrong come first, so that they are not the ones left out."""
    rows = list(grid.items())
    return rows if len(rows) <= 50 else sorted(rows, key=lambda row: {*map(_cell, row[1])} == {"PASS"})


def _newer_run(report: Report, row: ShownCapability) -> ShownBundle | None:
    """The newest local bundle of the capability's scenario, if it came after the pin."""
    since = row.pin.run_id if row.pin else ""
    for bundle in report.local:
        if bundle.contents and bundle.contents.summary.scenario == row.registered.scenario:
            return bundle if bundle.run_id > since else None
    return None


def _anchor(bundle: ShownBundle) -> str:
    return "b" + hashlib.sha256(text.visible(bundle.path).encode()).hexdigest()[:12]


def report_page(report: Report) -> str:
    pages = Environment(
        loader=PackageLoader("evidence.render.html"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(prose=_prose, output=_output, gist=_gist, cell=_cell, anchor=_anchor)
    pages.tests.update(troubled=_is_troubled)
    pages.globals.update(
        charts=charts,
        deciding=verify,
        text=text,
        join_truncated=join_truncated,
        quote=shlex.quote,
        wilson_interval=wilson_interval,
        fitting=_fitting,
        seeds=_seeds,
        newer_run=_newer_run,
        tones=_TONES,
        checks=CHECKS,
        room=_ROOM,
    )
    style = files("evidence.render.html").joinpath("templates/report.css").read_text("utf-8")
    # Failing tests share half of a part's room, so that no bundle crowds out the rest.
    troubled = sum(map(_is_troubled, report.pins))
    return pages.get_template("report.html").render(
        report=report,
        word=gate_word(report),
        room_of_a_pin=min(100, max(4, _ROOM["pins"] / 2 / max(1, troubled))),
        room_of_a_run=_ROOM["local"] / 2 / max(6, len(report.local)),
        style=Markup(style),
        style_sha256=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        version=VERSION,
    )


def report_written(screen: Screen, result: ReportResult) -> None:
    screen.findings(result.warnings, warn=True, indent="")
    screen.line(f"Wrote {near(result.path)}: gate ", verdict(result.gate))


def release_page(
    facts: GateFacts,
    bundles: Mapping[str, BundleCheck],
    *,
    project_name: str,
    decision: GateResult | None = None,
    failures: Sequence[BundleCheck] = (),
    base_sha: str = "",
    file_signers: Sequence[str] | None = None,
) -> str:
    """Render the page of a release from the gate's facts and each capability's pin, with no repository."""
    decision = decide(facts) if decision is None else decision

    def shown(bundle: BundleCheck, path: str, names: list[str]) -> ShownBundle:
        contents = None if bundle.findings else contents_of(bundle, path, 100)
        return ShownBundle(path, path, tuple(bundle.findings), contents, names)

    pins = {name: shown(bundle, facts.evidence[name].path, [name]) for name, bundle in bundles.items()}
    rows = [
        ShownCapability(name := row.capability, facts.config.capabilities[name], row, pins.get(name), (), 0)
        for row in decision.capabilities
    ]
    return report_page(
        Report(
            project_name=project_name,
            written_at_utc=facts.now.isoformat(),
            gate=decision,
            problems=(),
            index_damage=(),
            capabilities=tuple(rows),
            pins=tuple(pins.values()),
            local=tuple(shown(each, each.files.label.rpartition("/")[2], []) for each in failures),
            local_left_out=0,
        )
    )
