"""The few lines of a runner's output that explain a failure, read without holding the output."""

import codecs
import difflib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from evidence.model.limits import CHUNK, KIB
from evidence.recorder.compare.files import first_difference

_CONTEXT, _LINES_AFTER, _WIDTH = 3, 16, 200
_REACH = 16 * KIB


class _Excerpt(NamedTuple):
    first_line: int
    lines: list[str]
    goes_on: bool


def is_binary(path: Path, offset: int) -> bool:
    """Whether the bytes around `offset` are not text."""
    with open(path, "rb") as file:
        file.seek(start := max(0, offset - _REACH))
        around = file.read(2 * _REACH)
    # Either edge may cut a character in two.
    whole = around.lstrip(bytes(range(0x80, 0xC0))) if start else around
    try:
        codecs.getincrementaldecoder("utf-8")().decode(whole, final=len(around) < 2 * _REACH)
    except UnicodeDecodeError:
        return True
    return b"\0" in around


def _shown(line: bytes) -> str:
    text = line.decode(errors="ignore").replace("\r", "\\r")
    return text if len(text) <= _WIDTH else text[:_WIDTH] + "..."


def _excerpt(path: Path, offset: int) -> _Excerpt:
    start = max(0, offset - _REACH)
    with open(path, "rb") as file:
        line = 1 + sum(file.read(min(CHUNK, start - at)).count(b"\n") for at in range(0, start, CHUNK))
        *earlier, lead = file.read(offset - start).split(b"\n")
        after = file.read(_REACH)
    context = earlier[bool(start) :][-_CONTEXT:]
    if len(lead) > _WIDTH // 2:
        lead = b"..." + lead[-_WIDTH // 2 :]
    *later, unfinished = (lead + after).split(b"\n")
    lines = [_shown(text) for text in context + later[:_LINES_AFTER]]
    goes_on = len(after) == _REACH or len(later) + bool(unfinished) > _LINES_AFTER
    if unfinished and not (goes_on and later):
        lines.append(_shown(unfinished) + ("" if goes_on else " [no line end]"))
    return _Excerpt(line + len(earlier) - len(context), lines, goes_on)


def _hunks(wanted: _Excerpt, got: _Excerpt) -> Iterator[str]:
    matcher = difflib.SequenceMatcher(None, wanted.lines, got.lines, autojunk=False)
    changes = [change for change in matcher.get_opcodes() if change[0] != "equal"]
    # Where an excerpt is cut off, lines that it seems to lack may well follow.
    if (wanted.goes_on or got.goes_on) and len(changes) > 1 and matcher.get_opcodes()[-1] == changes[-1]:
        _, wanted_end, _, got_end, _ = changes[-1]
        matcher.set_seqs(wanted.lines[:wanted_end], got.lines[:got_end])
    for group in matcher.get_grouped_opcodes(_CONTEXT):
        (_, left, _, right, _), (_, _, left_end, _, right_end) = group[0], group[-1]
        first = wanted.first_line
        yield f"@@ -{first + left},{left_end - left} +{first + right},{right_end - right} @@"
        for kind, left, left_end, right, right_end in group:
            yield from ((" " if kind == "equal" else "-") + line for line in wanted.lines[left:left_end])
            yield from ("+" + line for line in got.lines[right:right_end] if kind != "equal")


def short_diff(expected: Path, actual: Path, labels: tuple[str, str]) -> str:
    """A unified diff of the lines around the first difference."""
    if (difference := first_difference(expected, actual)) is None:
        return "they differ only in text that was redacted, or in the run's own paths"
    wanted, got = _excerpt(expected, difference.offset), _excerpt(actual, difference.offset)
    lines = [f"--- {labels[0]}", f"+++ {labels[1]}", *_hunks(wanted, got)]
    left, right = ([line.removesuffix("\\r") for line in side.lines] for side in (wanted, got))
    if wanted.lines != got.lines and left == right:
        lines.insert(0, "they differ in line ends: CRLF against LF")
    return "\n".join(lines + ["[later lines are not shown]"] * (wanted.goes_on or got.goes_on))


def last_lines(path: Path) -> str:
    with open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _REACH))
        return "\n".join(map(_shown, file.read().splitlines()[-5:]))
