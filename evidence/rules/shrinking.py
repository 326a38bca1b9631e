"""Decides whether a smaller case fails in the same way as the one that it was cut from."""

import re
from collections.abc import Sequence
from dataclasses import replace

from evidence.model.startup import dataclass

_WORD = re.compile(rb"[A-Za-z_]{2,}")
_ADDRESS = re.compile(rb"0x[0-9a-fA-F]+")


@dataclass(frozen=True)
class Failure:
    """How one runner differed from the oracle on a case."""

    verdict: str
    runner_status: int | None
    oracle_status: int | None
    oracle_printed: bool
    error_words: frozenset[bytes]
    """The words on the runner's stderr."""

    @staticmethod
    def merged(repeats: Sequence["Failure"]) -> "Failure":
        """Return one failure for several tries of one case, whose stderr may vary."""
        return replace(repeats[0], error_words=frozenset().union(*(each.error_words for each in repeats)))


def words_in(text: bytes) -> frozenset[bytes]:
    """Return the words of an error. Numbers and addresses are left out, as they move when a case is cut."""
    return frozenset(_WORD.findall(_ADDRESS.sub(b"", text)))


def is_same_failure(original: Failure, found: Failure, case: bytes) -> bool:
    """Tell whether the verdict and exit statuses are the same, and the oracle has not fallen silent.

    One exit status covers many causes, so a runner that ends in an error must also keep to the words of its
    first error. It may quote the `case`.
    """
    endings = [(each.verdict, each.runner_status, each.oracle_status) for each in (original, found)]
    if endings[0] != endings[1] or (original.oracle_printed and not found.oracle_printed):
        return False
    if original.runner_status == original.oracle_status or original.verdict == "timeout":
        return True
    new_words = found.error_words - original.error_words
    return bool(found.error_words) == bool(original.error_words) and all(word in case for word in new_words)
