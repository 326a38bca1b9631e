"""The stand-ins for `dataclass` and `re.compile` behave as the originals do."""

import copy
import dataclasses
import re

import pytest

from evidence.model import startup


@pytest.mark.parametrize("dataclass", [dataclasses.dataclass, startup.dataclass])
def test_a_dataclass_compares_prints_and_stays_frozen(dataclass):
    @dataclass(frozen=True)
    class Point:
        x: int
        note: str = dataclasses.field(default="", compare=False, repr=False)

    @dataclass(frozen=True, kw_only=True)
    class Named(Point):
        name: str = ""

    @dataclass
    class Counter:
        count: int = 0

    assert {Point(1, "a"), Point(1, "b"), copy.copy(Point(1))} == {Point(1)}
    assert Point(1) not in (Point(2), Named(1), (1,))
    assert Named(1, name="a") != Named(1, name="b")
    assert repr(dataclasses.replace(Named(1), name="a")).endswith(".Named(x=1, name='a')")
    for name in ("x", "note", "other"):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(Named(1), name, 2)
    with pytest.raises(dataclasses.FrozenInstanceError):
        del Point(1).x
    (counter := Counter()).count += 1
    assert counter == Counter(1)
    with pytest.raises(TypeError):
        hash(counter)


def test_a_pattern_is_compiled_at_its_first_use():
    letters, broken = startup.lazy_regex("[a-c]+", re.IGNORECASE), startup.lazy_regex("(")
    assert letters.findall("AB-c") == re.findall(letters, "AB-c") == ["AB", "c"]
    with pytest.raises(re.error):
        broken.search("")
