"""The seeds that a log says were used."""

import re
from contextlib import suppress
from typing import BinaryIO

from evidence.model.patterns import compile_pattern, group_numbers
from evidence.readers.streams import BadReportError, matches

_MOST_SEEDS = 10
_LONGEST_SEED = 100


def read_seeds(pattern: str, stream: BinaryIO) -> list[str]:
    """Return the distinct values of the group `seed`, or else of group 1, in order of appearance."""
    compiled = compile_pattern(pattern)
    group = group_numbers(compiled).get("seed", 1)
    seeds: list[str] = []
    with suppress(BadReportError):  # A log that cannot be read confirms no seed.
        for found in matches(compiled, stream):
            seed = _normal((found.group(group) or b"").decode(errors="replace").strip())
            if seed and seed not in seeds:
                seeds.append(seed)
                if len(seeds) == _MOST_SEEDS:
                    break
    return seeds


def _normal(text: str) -> str:
    if len(text) > _LONGEST_SEED:
        return text[:_LONGEST_SEED] + "..."
    return str(int(text)) if re.fullmatch(r"[+-]?[0-9]+", text) else text
