"""The rules by which `console.py` reads what a test runner prints. `dialects.py` has each runner's.

A rule is what a line means, and the pattern that finds it. Every rule that matches a line applies, in order,
but no `heading` or `test` after one that named a test or suite.
Patterns must suit both `re` and RE2. A rule's kind is one of:

- `start`: a run begins.
- `heading`: a suite's `name`, which covers the tests with a deeper `indent`.
- `test`: a test, by `name` and perhaps `group`. Lines with the same `key` are about one test.
- `outcome`: how the latest test ended.
- `recap`: the same for the test that has its `name`, `key` or `stem`, if it gives one. The lines after it
  are the message. A `stem` is a name less its extension.
- `break`: that message ends.
- `join`: a `break` that is read again, as the start of the next line.
- `summary`: the summary's first line.
- `end`: the line that makes the summary complete.
- `count`: any other line that adds to the summary.
- `stop`: the run was stopped early.
- `mute`, `unmute`: the lines between them repeat others, or are another program's, and are passed over.
  A `recap` by `stem` is read there, and only there.

The group `outcome` holds one of the dialect's words. `seconds` and `file` are kept with the test. Its
message starts with `reason` and ends with `footer`. The groups `total`, `passed`, `failed` and `skipped` add
to the summary, and an empty one adds 1. An ending such as `_2` lets a pattern have several of one kind.
"""

from typing import Literal, NamedTuple

from evidence.model.tally import Status
from evidence.readers.cases import SEPARATOR

Kind = Literal[
    "start",
    "heading",
    "test",
    "outcome",
    "recap",
    "break",
    "join",
    "summary",
    "end",
    "count",
    "stop",
    "mute",
    "unmute",
]


class Dialect(NamedTuple):
    """The lines that one runner prints, and what its words for a test's status mean."""

    summary: str
    """An example, for the message that says it is missing."""
    rules: list[tuple[Kind, str]]
    passed: tuple[str, ...]
    skipped: tuple[str, ...]
    """Any word that is not listed here, or as passed or retried, is a failure."""
    retried: tuple[str, ...] = ()
    retries_failures: bool = False
    """A test that failed may be listed again, and its last outcome holds."""
    separator: str = SEPARATOR
    """What it prints between a test's name and its suite's."""
    splits: str = ""
    """A pattern for `re` of where to split a line that tests which run at once have shared."""

    def status_of(self, word: str) -> Status:
        return "passed" if word in self.passed else "skipped" if word in self.skipped else "failed"
