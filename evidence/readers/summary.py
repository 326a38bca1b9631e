"""Counts from a line of the user's own harness, such as "summary 9/10"."""

import re
from collections import deque
from collections.abc import Iterable
from typing import BinaryIO

from evidence.model.patterns import compile_pattern, group_numbers
from evidence.model.scenario import ResultSpec
from evidence.model.tally import Tally
from evidence.readers.cases import note_problem
from evidence.readers.streams import BadReportError, matches

_GROUPS = ("passed", "failed", "skipped", "total", "errors")
_COUNT = re.compile(rb"[0-9]{0,15}|[0-9]{1,3}(?:,[0-9]{3}){1,4}")


def read(stream: BinaryIO, tally: Tally, spec: ResultSpec) -> None:
    """Count by the last match of `spec.pattern`, or with `spec.sum` by all of them."""
    pattern = compile_pattern(spec.pattern or "")
    groups = {name: number for name, number in group_numbers(pattern).items() if name in _GROUPS}
    summaries: Iterable[re.Match[bytes]] = matches(pattern, stream)
    found = None
    for found in summaries if spec.sum else deque(summaries, maxlen=1):
        texts = {name: (found.group(number) or b"").strip() for name, number in groups.items()}
        if unread := [name for name, text in texts.items() if not _COUNT.fullmatch(text)]:
            text = texts[unread[0]].decode(errors="replace")
            note_problem(tally, f"the group `{unread[0]}` matched something that is not a count", text)
        else:
            counts = {name: int(text.replace(b",", b"") or 0) for name, text in texts.items()}
            if "errors" in counts:
                counts["failed"] = counts.get("failed", 0) + counts.pop("errors")
            _add(tally, counts)
    if found is None:
        raise BadReportError(f"nothing matches the summary pattern `{spec.pattern}`")


def _add(tally: Tally, counts: dict[str, int]) -> None:
    passed, failed, skipped = (counts.get(name, 0) for name in _GROUPS[:3])
    if "passed" not in counts:
        passed = max(counts["total"] - failed - skipped, 0)
    if "total" in counts:
        shortfall = counts["total"] - passed - skipped
        if shortfall < 0 or counts.get("failed", shortfall) != shortfall:
            said = ", ".join(f"{name} {number}" for name, number in counts.items())
            note_problem(tally, "the summary does not add up", said)
        failed = max(failed, shortfall)
    tally.passed += passed
    tally.failed += failed
    tally.skipped += skipped
