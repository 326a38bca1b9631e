"""What reports say about lines of source, and which lines a change touched."""

from collections.abc import Iterator, Sequence
from dataclasses import field
from itertools import groupby
from typing import NamedTuple

from evidence.model.startup import dataclass

_RANGES_IN_A_ROW = 30

SUPPRESSED = "suppressed"
"""The level of a result that someone has suppressed."""

Count = tuple[int, int]
"""How many lines, statements or branches ran, and how many there are."""


@dataclass
class FileCoverage:
    """What ran of one source file."""

    lines: dict[int, bool] = field(default_factory=dict)
    blocks: dict[str, Count] = field(default_factory=dict)
    """Go measures statements, by blocks that are named `LINE.COLUMN,LINE.COLUMN`."""
    branches: dict[object, Count] = field(default_factory=dict)
    """By the report's name for a branch, or for the line that has them."""


class Totals(NamedTuple):
    """How many lines and branches ran, and how many there are."""

    lines: int = 0
    all_lines: int = 0
    branches: int = 0
    all_branches: int = 0


@dataclass
class CoverageReport:
    """One coverage report. `files` has the paths as its producer wrote them."""

    files: dict[str, FileCoverage] = field(default_factory=dict)
    stated: Totals | None = None
    """The report's own totals, if it gives any."""
    roots: list[str] = field(default_factory=list)
    """The folders that it says its paths start from."""
    near: str = ""
    """The path of the report itself, or the name of its module, which may show where its sources are."""

    @property
    def has_lines(self) -> bool:
        """Whether it says which lines ran. A negative number stands for a line that it gave no number."""
        return any(file.blocks or max(file.lines, default=0) > 0 for file in self.files.values())


class Result(NamedTuple):
    """One result of a static analyser. `path` is empty, and `line` is 0, where it gives none."""

    path: str
    line: int
    level: str
    rule: str
    message: str


@dataclass
class Scan:
    """The results of one run of a static analyser, with the paths as it wrote them."""

    results: list[Result]
    near: str = ""
    """The path of the report itself."""


class Hunk(NamedTuple):
    """Lines that a change replaced. An empty side starts at the line that follows it."""

    old_start: int
    old: Sequence[bytes]
    new_start: int
    new: Sequence[bytes]


class FileChange(NamedTuple):
    """How a file differs from the base. A path is empty on the side that lacks the file."""

    old_path: str
    new_path: str
    hunks: Sequence[Hunk]


@dataclass(frozen=True)
class LineRange:
    """The lines from `first` to `last` of a file, whose path starts at the repository's top."""

    file: str
    first: int
    last: int

    def __str__(self) -> str:
        return str(self.first) if self.first == self.last else f"{self.first}-{self.last}"


@dataclass(frozen=True, kw_only=True)
class ChangedCoverage:
    """Which of the added and changed lines ran. Paths start at the repository's top."""

    percent: float | None
    """`coverage.changed`. None if the reports measure none of these lines."""
    covered: int
    measured: int
    uncovered: tuple[LineRange, ...] = ()
    not_measured: tuple[str, ...] = ()
    """The changed source files that no report has."""

    def by_file(self) -> Iterator[tuple[str, str]]:
        """Yield each file with its uncovered ranges, as in `3-5, 9`. One with many comes several times."""
        for file, group in groupby(self.uncovered, key=lambda lines: lines.file):
            spans = list(map(str, group))
            for start in range(0, len(spans), _RANGES_IN_A_ROW):
                yield file, ", ".join(spans[start : start + _RANGES_IN_A_ROW])


@dataclass(frozen=True, kw_only=True)
class NewFinding:
    """A static analyser's result that the base did not have."""

    file: str
    """From the repository's top, or as the analyser wrote it if the commit has no such file."""
    line: int
    level: str
    rule: str
    message: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True, kw_only=True)
class ChangedLines:
    """The metrics of a change, for one capability. One that no check names, or that has no value, is None."""

    coverage: ChangedCoverage | None = None
    new_findings: tuple[NewFinding, ...] | None = None
