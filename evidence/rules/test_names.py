"""Tells which test of one run is which test of another, though names hold times, addresses and positions.

Tests are paired by their names first. Those that are left are paired within their family, which is the name
less its unstable parts, so that one of them is lost only if the family has fewer passes.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping

from evidence.model.rows import CaseRow

_UNSTABLE = re.compile(
    r"""(?:/private)?/(?:tmp|var/tmp|var/folders)/[^\s\]]* | [^\s\[]*evidence-work[^/]*  # work folders
    | \b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|AM|PM)\b
    | [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12} | 0x[0-9a-fA-F]+ | \b(?=[a-f]*\d)[0-9a-f]{6,}\b
    | \#?\d+(?:\.\d+)?(?:[nµum]?s\b)? | @[\w-]+$  # Go numbers repeated names, and xdist adds a group
    """,
    re.VERBOSE,
)
# pytest names a case that it cannot print `args0`, and Go the second case of one name `#01`.
_POSITION = re.compile(r"#\d+|\[(?:.*-)?[A-Za-z_]\w*\d(?:-.*)?\]")
_CASE = re.compile(r"\[.*\]$|(?<=Test)(\w*)/.*")
_CONTAINER = re.compile(r"^[^\[]*(?:::| > |\.)(?=[^\[])")


Key = tuple[str, str, int]
"""What tells a test from the others of its run: its file, its name, and its place among its namesakes."""

Tests = Mapping[Key, CaseRow]


def keyed(tests: Iterable[CaseRow]) -> dict[Key, CaseRow]:
    """Give each test of one run its key."""
    seen: Counter[tuple[str, str]] = Counter()
    result = {}
    for test in tests:
        seen[test.file, test.name] += 1
        result[test.file, test.name, seen[test.file, test.name]] = test
    return result


def family(name: str) -> str:
    """Return a name less its times, addresses, line numbers and positions."""
    return _UNSTABLE.sub("", name)


def is_positional(name: str) -> bool:
    """Tell whether a name may pass to another test when a case is put in before it."""
    return bool(_POSITION.search(name))


_Likeness = Callable[[CaseRow], Hashable]
_LIKENESSES: tuple[_Likeness, ...] = (
    lambda test: (test.file, test.name),
    lambda test: test.name,
    lambda test: (test.file, family(test.name)),
    lambda test: family(test.name),
)
# Where the test files are the same, only the code can have renamed a test: by its cases, or by its module.
_OF_THE_SAME_TESTS: tuple[_Likeness, ...] = (
    lambda test: family(_CASE.sub(r"\1", test.name)),
    lambda test: family(_CONTAINER.sub("", test.name)),
)


def aligned(before: Tests, after: Tests, *, same_tests: bool = False) -> dict[Key, CaseRow]:
    """Return the tests of `after`, each under the key of the test of `before` that it is, if it is any."""
    paired = {key: test for key, test in after.items() if key in before and before[key].status == test.status}
    old = {key: test for key, test in before.items() if key not in paired}
    new = {key: test for key, test in after.items() if key not in paired}
    for number, likeness in enumerate((*_LIKENESSES, *(_OF_THE_SAME_TESTS if same_tests else ()))):
        groups: defaultdict[Hashable, tuple[list[Key], list[Key]]] = defaultdict(lambda: ([], []))
        for side, tests in enumerate((old, new)):
            for key, test in tests.items():
                if number > 1 or not is_positional(test.name):
                    groups[likeness(test)][side].append(key)
        for keys in groups.values():
            # Passes go with passes. A pass that is left over goes with a failure, which says why.
            ours, theirs = _passes_first(keys[0], old), _passes_first(keys[1], new)
            for key, other in zip(ours, theirs, strict=False):
                del old[key]
                paired[key] = new.pop(other)
    for (file, name, place), test in new.items():
        paired[file, name, -place if (file, name, place) in before else place] = test
    return paired


def _passes_first(keys: list[Key], tests: Tests) -> list[Key]:
    return sorted(keys, key=lambda key: ("passed", "failed", "skipped").index(tests[key].status))
