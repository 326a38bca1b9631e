"""Conversions between units."""

import pytest

from evidence.rules.units import converted


@pytest.mark.parametrize(
    ("value", "unit", "wanted", "expected"),
    [
        (1500, "ms", "s", 1.5),
        (2, "Seconds", "milliseconds", 2000),
        (3, "µs/op", "ns/op", 3000),
        (1, "min", "sec", 60),
        (1, "h", "min", 60),
        (1, "ns", "ps", 1000),
        (1, "PS", "ps", None),
        (1, "MiB", "bytes", 2**20),
        (1, "GB", "kB", 10**6),
        (8, "Mbit/s", "MB/s", 1),
        (1, "ops/ms", "op/s", 1000),
        (1, "MiB per ms", "KiB per s", 1024000),
        (7, "widgets", "widgets", 7),
        (1, "s", "MiB", None),
        (1, "", "s", None),
        (1, "ns/op", "ns", None),
        (1, "ops/s", "s/op", None),
        (1, "Mb", "MB", None),
    ],
)
def test_converts_only_between_units_of_one_kind(value, unit, wanted, expected):
    assert converted(value, unit, wanted) == expected
