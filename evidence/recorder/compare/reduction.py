"""Delta debugging: removes pieces of a case for as long as it keeps failing."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, islice

_LINES = rb"[^\n]*\n|[^\n]+"
_TOKENS = rb"[\w\x80-\xff]+|[ \t]+|\r\n|."
_CHARACTERS = rb"[\xc0-\xff][\x80-\xbf]*|."
_BYTES = rb"."

_WIDEST_WINDOW = 8
"""Up to this many neighbours are removed at every offset, as a block seldom starts where a half does."""
_MOST_FOR_PAIRS = 32
"""With no more pieces than this, every two are removed together: `do` and `end`, or two brackets."""

Test = Callable[[bytes], bool]


class Reduction:
    """Shrinks `case`, which must fail. Each of `tests` says whether a candidate fails in the same way.

    The tests run in parallel, and each sees one candidate at a time. The result does not depend on their
    number. `accepted` is told of each smaller case. `halted` is asked between candidates.
    """

    def __init__(
        self,
        case: bytes,
        tests: Sequence[Test],
        accepted: Callable[[bytes], object],
        halted: Callable[[], bool],
    ) -> None:
        self.best = case
        self._tests, self._accepted, self._halted = tests, accepted, halted
        self._rejected: set[bytes] = set()
        self._pool = ThreadPoolExecutor(len(tests))

    def run(self) -> bytes:
        """Cut by lines, then by smaller pieces, until no cut helps. Returns the smallest case found."""
        is_text = self.best.decode(errors="ignore").encode() == self.best and b"\0" not in self.best
        with self._pool:
            before = None
            while before != self.best:
                before = self.best
                for piece in (_LINES, _TOKENS, _CHARACTERS) if is_text else (_LINES, _BYTES):
                    self._cut(re.findall(piece, self.best, re.DOTALL))
        return self.best

    def _cut(self, pieces: list[bytes]) -> None:
        """Remove all the pieces that can go: by halves, then by windows, then by pairs."""
        width = len(pieces)
        while width > 1:
            width = min(width, len(pieces) + 1) // 2
            self._remove_windows(pieces, width, stride=width)
        for width in range(2, _WIDEST_WINDOW + 1):
            self._remove_windows(pieces, width, stride=1)
        while len(pieces) <= _MOST_FOR_PAIRS:
            pairs = combinations(range(len(pieces)), 2)
            if not self._remove_first(pieces, ((range(a, a + 1), range(b, b + 1)) for a, b in pairs)):
                break

    def _remove_windows(self, pieces: list[bytes], width: int, stride: int) -> None:
        """Try removing each `width` pieces, from the end, so that a use goes before its definition."""
        end = len(pieces)
        while removed := self._remove_first(
            pieces, ((range(max(stop - width, 0), stop),) for stop in range(end, 0, -stride))
        ):
            end = removed[0].start if stride > 1 else min(removed[0].stop - 1, len(pieces))

    def _remove_first(self, pieces: list[bytes], cuts: Iterable[Sequence[range]]) -> Sequence[range]:
        """Make the first cut that keeps the failure, and return it. Empty if none does."""
        candidates = self._untried(pieces, cuts)
        while not self._halted() and (group := list(islice(candidates, len(self._tests)))):
            verdicts = list(self._pool.map(lambda test, item: test(item[1]), self._tests, group))
            for (cut, candidate), fails in zip(group, verdicts, strict=True):
                if fails:
                    for span in reversed(cut):
                        del pieces[span.start : span.stop]
                    self.best = candidate
                    self._accepted(candidate)
                    return cut
                self._rejected.add(hashlib.sha256(candidate).digest())
        return ()

    def _untried(
        self, pieces: list[bytes], cuts: Iterable[Sequence[range]]
    ) -> Iterator[tuple[Sequence[range], bytes]]:
        for cut in cuts:
            kept = pieces.copy()
            for span in reversed(cut):
                del kept[span.start : span.stop]
            candidate = b"".join(kept)
            # Many programs break on an empty input, which says nothing of this case.
            is_blank = not candidate or (candidate.isspace() and not self.best.isspace())
            if not is_blank and hashlib.sha256(candidate).digest() not in self._rejected:
                yield cut, candidate
