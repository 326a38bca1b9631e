"""Comparing two output files without holding either in memory."""

import difflib
import os
import subprocess
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from evidence.model.errors import ToolError
from evidence.model.limits import CHUNK, LIMITS
from evidence.model.patterns import compile_pattern
from evidence.model.scenario import Comparison

_BLOCK = 64 * 1024
_DIFF_LINES, _DIFF_WIDTH, _CONTEXT = 40, 200, 3


class Difference(NamedTuple):
    verdict: str
    offset: int


def first_difference(expected: Path, actual: Path) -> Difference | None:
    offset = 0
    with open(expected, "rb", buffering=0) as left, open(actual, "rb", buffering=0) as right:
        while (wanted := left.read(_BLOCK)) == (got := right.read(_BLOCK)):
            if not wanted:
                return None
            offset += len(wanted)
    same = next((at for at, (a, b) in enumerate(zip(wanted, got, strict=False)) if a != b), None)
    if same is not None:
        return Difference("wrong_output", offset + same)
    verdict = "extra_output" if len(got) > len(wanted) else "missing_output"
    return Difference(verdict, offset + min(len(wanted), len(got)))


def _line_blocks(file: BinaryIO) -> Iterator[bytes]:
    while block := file.read(CHUNK):
        yield block + file.readline(LIMITS.line_bytes)


def canonical(source: Path, target: Path, comparison: Comparison) -> Path:
    """The output after `normalize` and `sort_lines`."""
    if comparison.normalize:
        with open(source, "rb") as raw, open(target, "wb") as normal:
            for block in _line_blocks(raw):
                for rule in comparison.normalize:
                    # The replacement is plain text: a backslash in it means itself.
                    replacement = rule.replace.encode().replace(b"\\", b"\\\\")
                    block = compile_pattern(rule.pattern).sub(replacement, block)
                normal.write(block)
        source = target
    if comparison.sort_lines:
        # sort(1) spills to disk, which keeps a huge output out of memory.
        command = ["sort", "-S", "16M", "-T", str(target.parent), "-o", str(target), str(source)]
        env = {"LC_ALL": "C", "PATH": os.defpath}
        if (done := subprocess.run(command, env=env, capture_output=True, start_new_session=True)).returncode:
            raise ToolError.of("io_failed", done.stderr.decode(errors="replace").strip())
        source = target
    return source


def _window(path: Path, offset: int) -> tuple[int, bytes]:
    """The lines around an offset, and the number of the first."""
    start = max(0, offset - _CONTEXT * _DIFF_WIDTH)
    with open(path, "rb") as file:
        line = 1 + sum(file.read(min(CHUNK, start - at)).count(b"\n") for at in range(0, start, CHUNK))
        before = file.read(offset - start).split(b"\n")
        context = before[-_CONTEXT - 1 : -1] if not start or len(before) > _CONTEXT + 1 else before[1:-1]
        lead = b"\n".join([*context, before[-1][-_DIFF_WIDTH // 2 :]])
        return line + len(before) - 1 - len(context), lead + file.read(_DIFF_LINES * _DIFF_WIDTH)


def is_binary(path: Path, offset: int) -> bool:
    around = _window(path, offset)[1]
    # The window's edges may cut a character in two.
    return b"\0" in around or "\ufffd" in around.decode(errors="replace")[3:-1]


def _shown(window: bytes) -> list[str]:
    lines = window.decode(errors="replace").replace("\r", "\\r").split("\n")
    last = [lines[-1] + " [no line end]"] if lines[-1] and len(window) < _DIFF_LINES * _DIFF_WIDTH else []
    return [line[:_DIFF_WIDTH] for line in lines[:-1] + (last or lines[-1:] * bool(lines[-1]))]


def short_diff(expected: Path, actual: Path, labels: tuple[str, str]) -> str:
    """A unified diff of the lines around the first difference."""
    if (difference := first_difference(expected, actual)) is None:
        return "they differ only in text that was redacted, or in the run's own paths"
    (line, wanted), (_, got) = _window(expected, difference.offset), _window(actual, difference.offset)
    names = [f"{label} (from line {line})" if line > 1 else label for label in labels]
    diff = difflib.unified_diff(_shown(wanted), _shown(got), names[0], names[1], lineterm="", n=_CONTEXT)
    note = (
        "they differ in line ends: CRLF against LF\n"
        if wanted.replace(b"\r", b"") == got.replace(b"\r", b"")
        else ""
    )
    return note + "\n".join(islice(diff, _DIFF_LINES))
