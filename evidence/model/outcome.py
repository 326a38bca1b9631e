"""What all results of actions share. `--json` prints these objects field for field."""

import re
from typing import Any

from evidence.model.findings import Finding
from evidence.model.manifest import Manifest, Result, State
from evidence.model.rows import CaseRow
from evidence.model.startup import dataclass
from evidence.model.tally import NOT_LOADED


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """The result of a command.

    `ok` is the answer. `findings` say what is wrong; `warnings` never change the answer.
    """

    ok: bool
    findings: tuple[Finding, ...] = ()
    warnings: tuple[Finding, ...] = ()

    def __bool__(self) -> bool:
        """Return `ok`, so that `if gate():` is never a false yes."""
        return self.ok


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A bundle in brief. `seed` is text, because many JSON parsers round 64-bit numbers."""

    path: str
    run_id: str
    kind: str
    scenario: str
    result: Result
    evidence_state: State
    reasons: tuple[str, ...]
    passed: int
    failed: int
    skipped: int
    total: int
    commit_sha: str
    seed: str
    timestamp_utc: str


@dataclass(frozen=True, kw_only=True)
class ReleaseSummary:
    """A release file in brief. Its gate was open."""

    path: str
    project: str
    commit_sha: str
    decided_at_utc: str
    proven: tuple[str, ...]
    waived: tuple[str, ...]
    base_sha: str
    """Empty if it was not compared with a base."""


def summary_fields(manifest: Manifest, path: object) -> dict[str, Any]:
    """Return the arguments of `Summary`, and of the results that extend it."""
    own = {"path": str(path), "reasons": tuple(manifest.reasons), "seed": manifest.requested_seed}
    return {name: getattr(manifest, name) for name in Summary.__annotations__ if name not in own} | own


def summarise(manifest: Manifest, path: object) -> Summary:
    return Summary(**summary_fields(manifest, path))


@dataclass(frozen=True)
class FailingTest:
    """A test that failed, with its output. With the verdict `not_loaded`, a file or package that did."""

    step: str
    name: str
    verdict: str
    message: str
    file: str = ""
    """From the repository's top. Empty if the runner does not show it."""
    line: int | None = None
    """The line of `file` at which it failed."""

    @classmethod
    def of(cls, case: CaseRow) -> "FailingTest":
        file, _, line = case.failed_at.rpartition(":")
        is_there = re.fullmatch("[0-9]{1,9}", line) and case.file in ("", file)
        place = (file, int(line)) if is_there else (case.file, None)
        return cls(case.step, case.label, case.verdict, case.message, *place)

    @property
    def cause(self) -> str:
        """What went wrong, in one line."""
        first = next(filter(None, map(str.strip, self.message.splitlines())), "")
        return ": ".join(
            filter(None, ["did not load" if self.verdict == NOT_LOADED else self.verdict, first])
        )
