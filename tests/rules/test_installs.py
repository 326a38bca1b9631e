import pytest

from evidence.rules.installs import (
    Demand,
    Mismatch,
    changed_entry_points,
    composer_admits,
    excluded,
    pep440_admits,
    semver_admits,
    summary_of,
)


@pytest.mark.parametrize(
    ("allowed", "inside", "outside"),
    [
        ("^1.2.3", "1.2.3 1.9.0", "1.2.2 2.0.0"),
        ("^0.2.3", "0.2.9", "0.3.0"),
        ("^0.0.3", "0.0.3", "0.0.4"),
        ("^0.x", "0.9.0", "1.0.0"),
        ("~1.2.3", "1.2.9", "1.3.0"),
        ("~1", "1.9.0", "2.0.0"),
        ("1.x || >= 3.1 <4", "1.0.0 3.1.0", "2.0.0 4.0.0"),
        ("1.2 - 2.3", "1.2.0 2.3.9", "2.4.0"),
        (">1.2", "1.3.0", "1.2.9"),
        ("1.2.3", "1.2.3", "1.2.4"),
        ("<2.0.0", "1.9.0", "2.0.0"),
        ("<2.0.0-beta", "2.0.0-alpha", "2.0.1"),
        ("^2.0.0-beta.1", "2.0.0-beta.2 2.1.0", "1.9.0"),
        *(
            (anything, "0.0.1 9.9.9", "")
            for anything in ("*", "", "latest", "workspace:^2", "a/b#v2", "catalog:")
        ),
    ],
)
def test_npm_ranges(allowed, inside, outside):
    assert all(semver_admits(allowed, version) for version in inside.split())
    assert not any(semver_admits(allowed, version) for version in outside.split())


def test_a_local_version_meets_its_pin():
    assert not list(excluded({"a": "2.1+cpu"}, [Demand("a", ["==2.1"], "f")], pep440_admits, ""))


@pytest.mark.parametrize(
    ("admits", "allowed", "inside", "outside"),
    [
        (pep440_admits, ">=1.2,<2", "1.2 1.5rc1 odd", "1.1 2.0"),
        (pep440_admits, "==1.2", "1.2", "1.3"),
        (pep440_admits, "~=1.2", "1.9", "2.0"),
        (pep440_admits, "^1.2,<1.5", "1.4", "1.5 1.1"),
        (pep440_admits, "1.2.*", "1.2 1.2.9", "1.3"),
        (pep440_admits, "^1.2.1", "1.3", "1.2"),
        (semver_admits, ">= 2", "2.1.0 3.0.0", "1.9.0"),
        (composer_admits, "~1.2", "1.9.0 2.0.x-dev", "1.1.0 2.0.0"),
        (composer_admits, "~1.2.3@dev|>=3,<4", "v1.2.9 3.1.0 dev-main", "1.3.0 4.0.0"),
    ],
)
def test_python_and_composer_ranges(admits, allowed, inside, outside):
    assert all(admits(allowed, version) for version in inside.split())
    assert not any(admits(allowed, version) for version in outside.split())


@pytest.mark.parametrize(
    ("demands", "is_excluded"),
    [
        ([("dep", ">=2", "")], True),
        ([("absent", ">=2", "")], False),
        ([("dep", ">=1", ""), ("dep", ">=2", ""), ("dep", ">=3", "")], True),
        ([("dep", ">=1", ""), ("dep", ">=2", "fast")], False),
        ([("dep", ">=2", "fast")], True),
        ([("dep", ">=2", "docs"), ("absent", "", "docs")], False),
        ([("dep", ">=2", "test"), ("absent", "", "test")], True),
        ([("dep", ">=2", "test"), ("dep", "<2", "dev")], False),
    ],
)
def test_which_demands_an_installed_version_must_meet(demands, is_excluded):
    asked = [Demand(name, [allowed], "pyproject.toml", group) for name, allowed, group in demands]
    assert [each.name for each in excluded({"dep": "1.0"}, asked, pep440_admits, "")] == ["dep"] * is_excluded


def test_an_entry_point_that_came_went_or_changed_is_a_mismatch():
    assert not list(changed_entry_points("app", {"a": "x"}, {"a": "x"}, ""))
    [found] = changed_entry_points("app", {"a": "x", "b": "x"}, {"b": "y", "c": "x"}, "")
    assert found.message.endswith(": a, b, c")


def test_a_summary_names_three_mismatches_and_each_cure_once():
    many = [Mismatch(name, name, "uv sync") for name in "abcd"]
    summaries = [summary_of(many[:count]) for count in (0, 3, 4)]
    assert summaries == ["", "a; b; c; run `uv sync`", "a; b; c; and 1 more; run `uv sync`"]
