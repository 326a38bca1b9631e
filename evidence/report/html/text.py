"""Users' text as HTML that stays text, and lists that keep to their room on the page."""

import re
from collections.abc import Callable, Iterable, Sized
from typing import Any

from markupsafe import Markup, escape

from evidence.model.findings import Finding
from evidence.report.bundles import Log
from evidence.report.text import counted, harmless, visible

_LONGEST_LINE = 1000
_LONGEST_SENTENCE = 4000
_KILOBYTES_OF_OUTPUT = 24
# These findings quote the names or the output of tests, as do those that have subjects.
_ABOUT_TESTS = ("required_test_missing", "quarantined", "quarantine_expired", "flaky_test", "change_unproven")


def line(value: object, most: int = _LONGEST_LINE) -> str:
    """Clip a value to one line, with control codes and direction marks spelled out."""
    text = str(value)
    return visible(text[:most]) + "…" * (len(text) > most)


def as_text(value: object) -> object:
    """Apply `line` to all that a template prints, before it is escaped."""
    return value if isinstance(value, Markup) else line(value)


def prose(sentence: str) -> Markup:
    """Mark up one of the tool's sentences, which put commands and names in backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(line(sentence, _LONGEST_SENTENCE)))))


def message_of(found: Finding, most: int = _LONGEST_SENTENCE) -> Markup:
    """Mark up a finding's message, unless its backticks may be a test's own."""
    message = line(found.message, most)
    return escape(message) if found.subjects or found.code in _ABOUT_TESTS else prose(message)


def plain_output(output: str | bytes) -> str:
    """Drop a program's colours, and spell out its other control codes."""
    data = output.encode(errors="backslashreplace") if isinstance(output, str) else output
    lines = harmless(data, colour=False).strip(b"\r\n").splitlines()
    return "\n".join(visible(each.decode(errors="backslashreplace").expandtabs()) for each in lines)


def gist(message: str) -> str:
    """Return the start of a message's first line."""
    return plain_output(message[:_LONGEST_LINE]).strip().partition("\n")[0][:200]


def output(message: str) -> Markup:
    """Mark up a test's output, cut in the middle if it is long."""
    return log_text(Log(message.encode(errors="backslashreplace"), 0, b""), _KILOBYTES_OF_OUTPUT)


def log_text(log: Log, kilobytes: float) -> Markup:
    """Show all of a log that fits, or else its start and a longer end, and say how much lies between."""
    room = int(kilobytes * 1000)
    if not log.bytes_left_out and len((whole := escape(plain_output(log.start))).encode()) <= room:
        return whole
    size = len(log.start) + log.bytes_left_out + len(log.end)
    kept = min(room, len(log.start))
    while True:
        start, end = log.start[: kept // 4], (log.end or log.start)[kept // 4 - kept :]
        start, end = start.rpartition(b"\n")[0] or start, end.partition(b"\n")[2] or end
        text = Markup("{}\n<mark>[{} bytes left out]</mark>\n{}").format(
            plain_output(start), size - len(start) - len(end), plain_output(end)
        )
        if len(text.encode()) <= room or kept < 200:
            return text
        kept = kept * 2 // 3


def fitting(
    items: Iterable[Any],
    noun: str,
    kilobytes: float,
    *,
    caller: Callable[[Any], Markup],
    total: int = 0,
    where: str = "",
    columns: int = 0,
) -> Markup:
    """Loop, in a template, over the first item and those after it that fit. Say how many are left out.

    `total` is needed for an iterator. `columns` is that of the table whose rows these are.
    """
    parts: list[Markup] = []
    room = kilobytes * 1000
    for item in items:
        room -= len((part := caller(item)).encode())
        if room < 0 and parts:
            break
        parts.append(part)
    if (left_out := max(total, len(items) if isinstance(items, Sized) else 0) - len(parts)) > 0:
        note = prose(f"Not shown: {counted(left_out, f'more {noun}')}. {where}".rstrip())
        note = Markup('<p class="left-out">{}</p>').format(note)
        parts.append(Markup('<tr><td colspan="{}">{}</td></tr>').format(columns, note) if columns else note)
    return Markup().join(parts)


def duration(seconds: str) -> str:
    """Word a stored time in milliseconds or seconds. One that cannot be read is left out."""
    try:
        value = float(seconds)
    except ValueError:
        return ""
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:.1f} s"


def moment(utc: str) -> str:
    return f"{utc[:10]} {utc[11:16]} UTC" if utc else ""
