"""The lines of TAP, and what one test point says."""

import re
import textwrap
from dataclasses import field

from evidence.model.startup import dataclass
from evidence.model.tally import Status
from evidence.readers.cases import Excerpt, seconds

_LONGEST_CAUSE = 200

LINE = re.compile(
    r"(?P<point>(?P<negation>not )?ok(?:\s+(?P<number>[0-9]{1,15}))?(?:\s+(?P<rest>.*)|$))"
    r"|(?P<plan>1\.\.(?P<planned>[0-9]{1,15})\s*(?:#|$))"
    r"|(?P<bail>(?i:bail out!))|(?P<version>TAP version [0-9]+$)|(?P<open>\{$)|(?P<close>\}$)"
)
_DIRECTIVE = re.compile(r"(?:^|\s)#\s*(?:(?P<skip>skip\S*)|todo\b:?)", re.IGNORECASE)
_TIME = re.compile(r"(?:^|\s)# time=([0-9.]{1,20})(m?)s$")
_ESCAPE = re.compile(r"\\([\\#])")
_CAUSE = re.compile(r"^(message|error|details):(.*(?:\n(?: .*|$))*)", re.MULTILINE)
_QUOTES_OR_BLOCK_MARK = re.compile(r""" '([^'\n]*?):?'(?=:|$)| "([^"\n]*)"$| [|>][-+]?$""", re.MULTILINE)


@dataclass
class Point:
    """One `ok` or `not ok` line."""

    name: str
    status: Status
    duration: str
    braced: bool
    """Whether the line ends in `{`, so that subtests may follow."""
    depth: int
    child_failed: bool = False
    is_group: bool = False
    file: str = ""
    output: str = ""
    """The comments before it, in which Node shows what a file printed."""
    message: Excerpt = field(default_factory=Excerpt)

    def explanation(self) -> str:
        """Return the message with its cause on the first line, where summaries look for it.

        In a YAML block, AVA and Node put other keys first, such as the error's name or its location.
        """
        if self.status != "failed":
            return self.message.text
        text = textwrap.dedent(self.message.text)
        values = _CAUSE.findall(_QUOTES_OR_BLOCK_MARK.sub(r" \1\2", text))
        said = {key: " ".join(value.split()) for key, value in values}
        cause, details = said.get("message") or said.get("error", ""), said.get("details", "")
        cause = details if details.startswith(cause) else f"{cause} {details}"
        return f"{cause.strip()[:_LONGEST_CAUSE]}\n{text}"


def parse_point(text: str, number: int, ok: bool, depth: int) -> Point:
    """Parse one point. `text` is what follows `ok 3` or `not ok 3` on its line."""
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
