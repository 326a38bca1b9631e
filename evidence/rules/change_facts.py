"""The facts by which a change is compared with its base: the files that it touches, and each side's tests."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from typing import NamedTuple

from evidence.model.check import EditedFile, NamedTest
from evidence.model.outcome import FailingTest
from evidence.model.rows import CaseRow, LoadFailureRow
from evidence.model.startup import dataclass
from evidence.rules.inline_tests import Parts
from evidence.rules.removed_tests import Cases, Cells
from evidence.rules.test_files import has_test_name

_EXAMPLE = re.compile(r"(^|/)examples?/")


@dataclass(frozen=True, kw_only=True)
class Touched:
    """The files that a change touches, by their paths from the repository's top."""

    tests: Sequence[EditedFile] = ()
    code: Collection[str] = ()
    test_files: Collection[str] = ()
    """Every test file, whether the change touches it or not."""
    is_compared: bool = False
    """Whether old tests are run at all. An empty `test_files` switches that off."""
    keeps_packages: bool = False
    """Whether the manifests differ in nothing but the project's own version."""

    @property
    def both(self) -> bool:
        return bool(self.tests and self.code)


class Exchanged(NamedTuple):
    """The run of one side's code with the other side's test files."""

    cells: Cells
    path: str
    set_aside: Sequence[LoadFailureRow] = ()
    """The test files that stopped the runner in an earlier attempt, and so were not exchanged."""


@dataclass(frozen=True, kw_only=True)
class ChangeFacts:
    """All that is known of one capability's tests before and after a change."""

    capability: str
    base: Cells
    """A cell that could not be run has only its `problem`."""
    head: Cells
    counterparts: Mapping[str, str] = field(default_factory=dict)
    """The base's name for each cell of HEAD."""
    touched: Touched = field(default_factory=Touched)
    old: Exchanged | None = None
    """The base's tests on the new code, if the change touches both tests and code."""
    quarantine: Sequence[str] = ()
    """The base's patterns that have not expired."""
    base_path: str = ""
    runner_settings: Sequence[str] = ()
    """The files in which the change edits how tests are chosen. The run of the old tests has those edits."""


def sort_change(
    changed: Sequence[EditedFile],
    test_files: Collection[str],
    renames: Mapping[str, str],
    rust: Mapping[str, tuple[Parts, Parts]],
) -> Touched:
    """Sort the changed files into tests and code. A Rust file may be both: `rust` has its two versions."""
    # A test that leaves the test files is still a test.
    files = {*test_files, *(new for old, new in renames.items() if old in test_files and has_test_name(old))}
    tests, code = [], set()
    for file in changed:
        before, after = rust.get(file.path, (None, None))
        if file.path in files:
            tests.append(file)
        elif before is None or after is None:
            code.add(file.path)
        else:
            if before.tests != after.tests:
                tests.append(EditedFile(file.path, "edited") if before.tests and after.tests else file)
            if before.code != after.code or file.how != "edited":
                code.add(file.path)
    return Touched(tests=tests, code=frozenset(code), test_files=frozenset(files), is_compared=True)


def near_inputs(touched: Touched, inputs: Collection[str]) -> Touched:
    """Keep the test files among a scenario's inputs, and those in the folders above, as a conftest.py is."""
    above = {"", *(path[: end + 1] for path in inputs for end, letter in enumerate(path) if letter == "/")}
    kept = [
        each
        for each in touched.tests
        if each.path in inputs or each.path[: each.path.rfind("/") + 1] in above
    ]
    return replace(touched, tests=kept)


def without_examples(touched: Touched, runs: Iterable[Cases]) -> Touched:
    """Leave out the files below `examples/` that are only named like tests: neither side ran one there.

    A new one stays in, as a runner may load a file that holds no test.
    """
    files = {test.file for cases in runs for test in cases.named.values()}
    if not files or "" in files or any(map(_EXAMPLE.search, files)):
        return touched
    kept = [
        each
        for each in touched.tests
        if each.how == "added" or not (_EXAMPLE.search(each.path) and has_test_name(each.path))
    ]
    return replace(touched, tests=kept)


def passing_tests(cells: Cells) -> Iterator[CaseRow]:
    """Yield the tests that passed, in every cell."""
    return (test for cases in cells.values() for test in cases.named.values() if test.status == "passed")


def named_tests(capability: str, tests: Iterable[CaseRow]) -> tuple[NamedTest, ...]:
    """Describe these tests for the summary of a check."""
    return tuple(named_test(capability, test) for test in tests)


def named_test(capability: str, test: CaseRow, status: str = "") -> NamedTest:
    """Describe a test for the summary of a check."""
    place = FailingTest.of(test)
    return NamedTest(
        capability=capability,
        name=test.label,
        file=place.file,
        line=place.line,
        status=status,
        message=test.message if test.status != "passed" else "",
    )
