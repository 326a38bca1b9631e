"""The lines of TAP, and what one test point says."""

import re
from dataclasses import dataclass, field

from evidence.model.tally import Status
from evidence.readers.cases import Excerpt, seconds

LINE = re.compile(
    r"(?P<point>(?P<negation>not )?ok(?:\s+(?P<number>[0-9]{1,15}))?(?:\s+(?P<rest>.*)|$))"
    r"|(?P<plan>1\.\.(?P<planned>[0-9]{1,15})\s*(?:#|$))"
    r"|(?P<bail>(?i:bail out!))|(?P<version>TAP version [0-9]+$)|(?P<open>\{$)|(?P<close>\}$)"
)
_DIRECTIVE = re.compile(r"(?:^|\s)#\s*(?:(?P<skip>skip\S*)|todo\b:?)", re.IGNORECASE)
_TIME = re.compile(r"(?:^|\s)# time=([0-9.]{1,20})(m?)s$")
_ESCAPE = re.compile(r"\\([\\#])")


@dataclass
class Point:
    """One `ok` or `not ok` line."""

    name: str
    status: Status
    duration: str
    braced: bool
    """It ends in `{`, so its subtests may follow."""
    depth: int
    child_failed: bool = False
    is_group: bool = False
    message: Excerpt = field(default_factory=Excerpt)


def parse_point(text: str, number: int, ok: bool, depth: int) -> Point:
    """The point that `text` describes: what follows `ok 3` or `not ok 3` on its line."""
    braced = text == "{" or text.endswith(" {")
    text = text[:-1].rstrip() if braced else text
    duration = reason = ""
    if time := _TIME.search(text):
        text, duration = text[: time.start()], seconds(time[1], 1000 if time[2] else 1)
    status: Status = "passed" if ok else "failed"
    # A failure is no skip. An `ok` TODO is no pass: Node, Vitest and tap write it for a test with no body.
    if (directive := _DIRECTIVE.search(text)) and (ok or not directive["skip"]):
        text, reason, status = text[: directive.start()], text[directive.end() :].strip(), "skipped"
    name = _ESCAPE.sub(r"\1", f"{text} ".removeprefix("- ").strip())
    point = Point(name or f"#{number}", status, duration, braced, depth)
    point.message.add(reason)
    return point
