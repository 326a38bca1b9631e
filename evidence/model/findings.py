"""A finding: one thing that is wrong, and what to do about it."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from evidence.model.codes import HINTS
from evidence.model.startup import dataclass


@dataclass(frozen=True)
class Subject:
    """A test, file, package, metric or key that a finding is about. `--accept` matches its pattern here."""

    name: str
    file: str = ""
    """A test's file, where its runner gives one."""


@dataclass(frozen=True)
class Finding:
    """One problem, with its cure.

    `code` is stable. `message` and `hint`, the cure, are for people. `path` is the file or bundle that it is
    about, and may be empty.
    """

    code: str
    message: str
    path: str
    hint: str
    subjects: tuple[Subject, ...] = ()
    """What a finding of the comparison with a base is about, or the reason of an `unverified`."""
    accepted: bool = False
    """It would block, and `--accept` or `--allow-weaker` has put it among the warnings."""
    capability: str = ""
    """In the answer of `check`, the capability that it belongs to."""


class Judgement(NamedTuple):
    """What a rule found. `findings` make the answer a no; `warnings` never change it."""

    findings: list[Finding]
    warnings: list[Finding]

    def tolerating(self, codes: Collection[str]) -> "Judgement":
        """Return a copy in which the findings with these codes only warn."""
        tolerated = [found for found in self.findings if found.code in codes]
        return Judgement(
            [found for found in self.findings if found.code not in codes], [*tolerated, *self.warnings]
        )


def finding(
    code: str, message: str, path: object = "", hint: str = "", subjects: Iterable[Subject] = ()
) -> Finding:
    """Build a finding. Only catalogued codes exist, and each has a hint to fall back on."""
    usual_hint = HINTS[code]
    return Finding(code, message, str(path), hint or usual_hint, tuple(subjects))


def with_path(findings: Iterable[Finding], path: object) -> list[Finding]:
    """Give a path to the findings that have none."""
    return [found if found.path else replace(found, path=str(path)) for found in findings]


def prefixed(subject: str, findings: Iterable[Finding]) -> list[Finding]:
    """Start each message with what it is about, such as a capability's name."""
    return [replace(found, message=f"{subject}: {found.message}") for found in findings]


def of_capability(name: str, findings: Iterable[Finding]) -> list[Finding]:
    """Mark findings as those of one capability, in their messages too."""
    return [replace(found, capability=name) for found in prefixed(name, findings)]


def join_truncated(names: Iterable[str], most: int = 8) -> str:
    """Name the first few of a possibly huge list."""
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Suggest a next step for a name that is not among the known ones."""
    import difflib

    by_folded = {candidate.lower(): candidate for candidate in known}
    if not by_folded:
        return "None is defined."
    close = difflib.get_close_matches(name.lower(), by_folded, n=1, cutoff=0.5)
    choices = f"Known: {join_truncated(by_folded.values(), 30)}."
    return f"Did you mean `{by_folded[close[0]]}`? {choices}" if close else choices
