"""Decides whether what is installed is what a commit asks for.

Only an installed version that the commit excludes is a mismatch. A package that is absent is not, as
the tests show whether they need it. A range that cannot be read admits every version, but a whole
file that cannot be read is a mismatch.
"""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from evidence.model.findings import join_truncated
from evidence.model.startup import lazy_regex

_FOR_TESTS = lazy_regex(r"(?i)(?:unit[-_]?)?test(?:s|ing)?|dev(?:el(?:op(?:ment)?)?)?")
_COMPARATOR = lazy_regex(
    r"(<=|>=|[<>=^~]?)v?([0-9]+|[xX*])(?:\.([0-9]+|[xX*]))?(?:\.([0-9]+|[xX*]))?([-+]\S+)?"
)
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Admits = Callable[[str, str], bool]
"""Tells whether a range, the first argument, holds a version."""


class Demand(NamedTuple):
    """What one file asks of one package."""

    name: str
    ranges: Sequence[str]
    """Any of them will do. A lock file may have one version for each platform."""
    file: str
    group: str = ""
    """The extra or dependency group that asks it. Empty if every installation must meet it."""


class Mismatch(NamedTuple):
    """One way in which an installation is not the commit's, with the command that cures it, if any does."""

    name: str
    message: str
    cure: str


def pep440_admits(specifier: str, version: str) -> bool:
    """Whether a Python version specifier holds a version. Poetry's `^` and `~` are read as npm's."""
    if specifier in ("", f"=={version}"):
        return True
    if re.match(r"\^|~[^=]|[0-9*]", specifier):
        return semver_admits(specifier.replace(",", " "), version)
    from packaging.specifiers import SpecifierSet
    from packaging.version import Version

    try:
        return SpecifierSet(specifier).contains(Version(version), prereleases=True)
    except ValueError:
        return True


def semver_admits(allowed: str, version: str) -> bool:
    """Whether an npm range holds a version. A pre-release counts as the release that it leads to."""
    if not (parts := re.match(r"v?([0-9]+)\.([0-9]+)(?:\.([0-9]+))?", version)):
        return True
    number = tuple(int(part or 0) for part in parts.groups())
    allowed = re.sub(r"(?<=[<>=^~])\s+", "", re.sub(r"(\S+) - (\S+)", r">=\1 <=\2", allowed))
    return any(all(_meets(number, each) for each in choice.split()) for choice in allowed.split("||"))


def composer_admits(allowed: str, version: str) -> bool:
    """Whether a Composer constraint holds a version. Unlike npm's, its `~1.2` holds 1.9."""
    if version.endswith("-dev"):  # A branch, such as 2.0.x-dev, has no one version.
        return True
    allowed = re.sub(r"~\s*v?([0-9]+)\.([0-9]+)(?![.0-9])", r">=\1.\2 <=\1", re.sub(r"@\w+", "", allowed))
    return semver_admits(re.sub(r"\|+", "||", allowed).replace(",", " "), version)


def _meets(number: tuple[int, ...], comparator: str) -> bool:
    if not (found := _COMPARATOR.fullmatch(comparator)):
        return True
    sign, *parts, prerelease = found.groups()
    bound = tuple(int(part) for part in parts if part and part.isdigit())
    if sign in _COMPARE:
        return (
            not bound or _COMPARE[sign](number[: len(bound)], bound) or bool(prerelease and number == bound)
        )
    first_not_zero = next((place for place, part in enumerate(bound) if part), len(bound))
    fixed = {"^": first_not_zero + 1, "~": 2}.get(sign, 3)
    return number >= bound and number[: min(fixed, len(bound))] == bound[:fixed]


def excluded(
    installed: Mapping[str, str], demands: Iterable[Demand], admits: Admits, cure: str
) -> Iterator[Mismatch]:
    """Yield each installed package whose version the demands exclude.

    Extras and groups may contradict each other, so one that admits the version is enough. Those for tests
    always count. Another counts only if all of it is installed, and nothing else names the package.
    """
    by_name: dict[str, list[Demand]] = defaultdict(list)
    unused = set()
    for demand in demands:
        by_name[demand.name].append(demand)
        if demand.name not in installed:
            unused.add((demand.file, demand.group))
    for name in sorted(by_name.keys() & installed.keys()):
        version, named = installed[name], by_name[name]
        required = [each for each in named if not each.group]
        optional = [each for each in named if _FOR_TESTS.fullmatch(each.group)]
        if not required and not optional:
            optional = [each for each in named if (each.file, each.group) not in unused]
        for choices in filter(None, [*([each] for each in required), optional]):
            if not any(admits(allowed, version) for each in choices for allowed in each.ranges):
                wanted = " or ".join(each.removeprefix("==") for each in choices[0].ranges)
                yield Mismatch(
                    name, f"{name} {version} is installed, and {choices[0].file} asks for {wanted}", cure
                )
                break


def changed_entry_points(
    name: str, installed: Mapping[str, str], declared: Mapping[str, str], cure: str
) -> Iterator[Mismatch]:
    """Yield a mismatch if the project was installed with other entry points than it declares now."""
    if changed := sorted(key for key in {*installed, *declared} if installed.get(key) != declared.get(key)):
        message = (
            f"{name} was installed with other entry points than it declares: {join_truncated(changed, 3)}"
        )
        yield Mismatch(name, message, cure)


def summary_of(mismatches: Sequence[Mismatch]) -> str:
    """Name the first few mismatches and the commands that cure them, or nothing if there is none."""
    rest = [f"and {len(mismatches) - 3} more"] if len(mismatches) > 3 else []
    cures = " and ".join(dict.fromkeys(f"`{each.cure}`" for each in mismatches if each.cure))
    return "; ".join([*(each.message for each in mismatches[:3]), *rest, *[f"run {cures}"] * bool(cures)])
