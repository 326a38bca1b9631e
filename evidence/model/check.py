"""What `check` answers, and what it reports on the way."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any, ClassVar, Literal, NamedTuple

from evidence.model.lines import ChangedLines
from evidence.model.outcome import FailingTest, Outcome, Summary
from evidence.model.startup import dataclass

Action = Literal["recorded", "reused", "none"]
Source = Literal["commit", "worktree", "index"]


@dataclass(frozen=True, kw_only=True)
class NamedTest:
    """A test that the summary of a change names. `file` and `line` are there if its runner gives them."""

    capability: str
    name: str
    file: str = ""
    line: int | None = None
    status: str = ""
    """In a run of the old tests: `failed`, `skipped` or `absent`."""
    message: str = ""


@dataclass(frozen=True)
class EditedFile:
    """A test file that a change touched, by its path from the repository's top."""

    path: str
    how: Literal["added", "edited", "removed"]


@dataclass(frozen=True, kw_only=True)
class UnloadedFile:
    """A test file or package that did not build or load. `name` is empty if the runner names none."""

    capability: str
    name: str
    tests: int
    """How many tests were lost to it."""
    message: str


@dataclass(frozen=True, kw_only=True)
class OldTests:
    """How the base's tests did on the new code, for one capability."""

    capability: str
    path: str
    """The bundle of that run."""
    passed: int
    failing: tuple[NamedTest, ...] = ()
    unusable: tuple[UnloadedFile, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Proof:
    """How the tests that pass at HEAD did on the base's code, for one capability, under `--prove`."""

    capability: str
    path: str
    """The bundle of that run."""
    fail_without: tuple[NamedTest, ...] = ()
    do_not_load: tuple[NamedTest, ...] = ()
    pass_anyway: tuple[NamedTest, ...] = ()
    """The tests that the change adds, and that pass without it too."""


@dataclass(frozen=True, kw_only=True)
class Changes:
    """What a change did to the tests, and how the tests that it started from did."""

    added: tuple[NamedTest, ...] = ()
    removed: tuple[NamedTest, ...] = ()
    skipped: tuple[NamedTest, ...] = ()
    """The tests that passed at the base, and are skipped now."""
    test_files: tuple[EditedFile, ...] = ()
    old_tests: tuple[OldTests, ...] = ()
    """How the old tests did. It is empty where the change touches only tests or only code."""
    proof: tuple[Proof, ...] = ()
    not_compared: tuple[str, ...] = ()
    """What the comparison left out, or could only count, in words."""

    @classmethod
    def joined(cls, parts: Sequence["Changes"]) -> "Changes":
        """Make one summary of those of several capabilities, which may share their test files."""
        joined: dict[str, Any] = {
            field.name: tuple(each for part in parts for each in getattr(part, field.name))
            for field in fields(cls)
        }
        return cls(**joined | {"test_files": tuple(dict.fromkeys(joined["test_files"]))})


@dataclass(frozen=True, kw_only=True)
class CapabilityCheck(Outcome):
    """The answer for one capability. `ok` means that it is proven, or else `waived`."""

    NOT_IN_JSON: ClassVar = ("findings", "warnings")
    """In JSON each finding stands once, in the lists of the whole answer, with its `capability`."""

    capability: str
    action: Action
    why: str
    """Why it ran, or did not."""
    path: str
    """The bundle that was judged. Empty if there was none."""
    title: str = ""
    summary: Summary | None = None
    waived: bool = False
    failing_tests: tuple[FailingTest, ...] = ()
    """The first few that block; tests.tsv has them all."""
    log_tail: tuple[str, ...] = ()
    """The end of the failing step's log, where no test is to blame."""
    cure: str = ""
    """The command to type next, if anything is wrong."""
    base_path: str = ""
    """The base's bundle, if it was compared with one."""
    pin_path: str = ""
    """Its copy among the pins, under `--pin`."""
    lines: ChangedLines | None = None
    """Under `--base`, if its checks name `coverage.changed` or `findings.new`."""


@dataclass(frozen=True, kw_only=True)
class CheckResult(Outcome):
    """The answer of `check`. `ok` means that the commit meets the policy; it is no release decision.

    In `findings` and `warnings`, those of the commit come first, then those of each capability.
    """

    commit_sha: str
    capabilities: tuple[CapabilityCheck, ...]
    judged: Source = "commit"
    """That commit itself, or the files on disk or in the index, on top of it."""
    left_out: tuple[str, ...] = ()
    """The required capabilities that it was not asked to judge."""
    base_sha: str = ""
    """The merge base that it was compared with."""
    changes: Changes | None = None
    """The summary of that comparison."""
    accept_command: str = ""
    """The narrowest command that accepts what the comparison holds against the change."""
    release_decision: bool = False
    git_add: str = ""
    """Under `--pin`: the command that stages the new pins."""
    interrupted: str = ""


class Event(NamedTuple):
    """A step forward for one capability, or for a run that is only made to compare with."""

    capability: str
    state: Literal["waiting", "running", "recorded", "reused", "none"]
    why: str
    summary: Summary | None = None
    purpose: str = ""
    """What a run of another commit is for: `base`, `old tests` or `proof`."""


Progress = Callable[[Event], object]
"""It may be called from any thread, but from one at a time."""
