"""Writes Markdown in which users' text stays text, and the job summaries of runs and batches."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING

from evidence.cli.views.record import SEED_HEADER, seed_rows
from evidence.cli.views.screen import near
from evidence.model.findings import Finding
from evidence.model.startup import lazy_regex
from evidence.model.tally import abridged
from evidence.report.text import counts, pass_rate, short

if TYPE_CHECKING:
    from evidence.commands.run import RunResult
    from evidence.model.outcome import Summary
    from evidence.recorder.batch import BatchResult

# An underscore inside a word is no markup. A bare address would become a link.
_MARKUP = lazy_regex(r"[\\`*\[\]|~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# A fixed list: what `str.isprintable` says changes with Python's release, and the matrix must not.
_HIDDEN = lazy_regex(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]"
)
_SPACES = lazy_regex(r"[ \t\r\n]+")
# A forge finds mentions, references and emoji in the rendered text, where a backslash is gone.
_REFERENCE = lazy_regex(
    r"""(\\[@#!~$]|&amp;|(?<![\w&])%|(?<![\w:]):(?=[\w+-]+:)|\b[Gg][Hh]-)(?=[\w"+-]|\\_)"""
)
_CHARACTERS_SHOWN = 500
SUMMARY_BYTES = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""


def escaped(value: object) -> str:
    """Escape users' text as one line, for a table cell, a list item or a heading."""
    line = _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], _SPACES.sub(" ", str(value)).strip(" "))
    return _MARKUP.sub(r"\\\g<0>", line).translate(_ENTITIES)


def text(value: object) -> str:
    """Escape and shorten users' text for a summary. Posted as a comment, it notifies and links nothing."""
    return _REFERENCE.sub(r"\1&#8203;", escaped(abridged(str(value), _CHARACTERS_SHOWN)))


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], cell: Callable[[object], str] = text
) -> list[str]:
    """Return the lines of a table whose cells stay text, or none if it has no rows."""
    lines = [
        " | ".join(header),
        " | ".join(["---"] * len(header)),
        *(" | ".join(map(cell, row)) for row in rows),
    ]
    return [*(f"| {line} |" for line in lines), ""] if len(lines) > 2 else []


def document(*blocks: Sequence[str]) -> str:
    """Join blocks of lines into a summary. Where they do not fit, the longest are cut, and say so."""
    texts: dict[int, str] = {}
    room = SUMMARY_BYTES
    for place, lines in sorted(enumerate(blocks), key=lambda block: len("".join(block[1]).encode())):
        share = room // (len(blocks) - len(texts)) - 100
        kept = sum(size <= share for size in accumulate(len(line.encode()) + 1 for line in lines))
        rest = sum(map(bool, lines[kept:]))
        note = [f"\nAnd {rest} more; `--json` lists them all."] * bool(rest)
        texts[place] = "\n".join([*lines[:kept], *note]).strip("\n")
        room -= len(texts[place].encode()) + 2
    return "".join(f"{texts[place]}\n\n" for place in sorted(texts) if texts[place])


def _remark(found: Finding, kind: str) -> str:
    place = f"{near(found.path)}: " if found.path else ""
    kind, hint = ("accepted ", "") if found.accepted else (kind, f" {text(found.hint)}")
    return f"- {kind}`{found.code}`: {text(place + found.message)}.{hint}"


def remarks(findings: Sequence[Finding], warnings: Sequence[Finding]) -> list[str]:
    return [*(_remark(found, "") for found in findings), *(_remark(found, "warning ") for found in warnings)]


def _heading(summary: "Summary", part: str = "") -> list[str]:
    return [
        f"### {text(summary.scenario)}{part}: {summary.result}, {summary.evidence_state}",
        "",
        f"{counts(summary)}, at {short(summary.commit_sha)}. Bundle `{summary.run_id}`.",
        "",
    ]


def run_summary(result: "RunResult") -> str:
    """Render a run's job summary."""
    steps = [(step.name, step.result, step.detail) for step in result.steps] if len(result.steps) > 1 else []
    failing = [(test.name, test.cause if test.verdict else test.message) for test in result.failing_tests]
    tables = table(("Step", "Result", "Detail"), steps), table(("Failing test", "Cause"), failing)
    return document(_heading(result), *tables, remarks(result.findings, result.warnings))


def batch_summary(result: "BatchResult") -> str:
    rate = pass_rate(result.pass_rate, result.pass_rate_interval)
    lines = [*_heading(result, f", shard {result.shard}" if result.shard else ""), f"Measured {rate}."]
    seeds = table(SEED_HEADER, seed_rows(result.runs))
    return document(lines, seeds, remarks(result.findings, result.warnings))
