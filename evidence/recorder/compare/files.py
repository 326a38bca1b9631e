"""Comparing two output files without holding either in memory."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from evidence.model.errors import ToolError
from evidence.model.limits import CHUNK, LIMITS
from evidence.model.patterns import compile_pattern
from evidence.model.scenario import Comparison, Normalization

_BLOCK = 64 * 1024


class Difference(NamedTuple):
    """How two outputs differ, and at which byte."""

    verdict: str
    offset: int


def is_readable(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def is_blank(path: Path) -> bool:
    with open(path, "rb") as file:
        return all(block.isspace() for block in _line_blocks(file))


def first_difference(expected: Path, actual: Path) -> Difference | None:
    """Find the first byte at which two files differ. None if they are equal."""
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


def _replaced(block: bytes, rule: Normalization) -> bytes:
    """Replace each match that is not empty. Given as a function, the new text is not read as a template."""
    replacement = rule.replace.encode()
    return compile_pattern(rule.pattern).sub(lambda found: replacement if found[0] else b"", block)


def canonical(source: Path, target: Path, comparison: Comparison) -> Path:
    """The output after `normalize` and `sort_lines`."""
    if comparison.normalize:
        with open(source, "rb") as raw, open(target, "wb") as normal:
            for block in _line_blocks(raw):
                for rule in comparison.normalize:
                    block = _replaced(block, rule)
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
