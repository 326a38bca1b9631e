import pytest

from evidence.model.limits import CHUNK
from evidence.readers.seeds import read_seeds
from tests.readers.reading import stream


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (b"seed=+007\r\nseed=7\nseed=-0\n", ["7", "0"]),
        (b"seed=\x1b[1m18446744073709551615\x1b[0m", ["18446744073709551615"]),
        (b"seed=1e3 seed=1_000 seed=\xff", ["1e3", "1_000"]),
        (b"seed=" + b"9" * 5000, ["9" * 100 + "..."]),
        (b"".join(b"seed=%d\n" % seed for seed in range(50)), [str(seed) for seed in range(10)]),
        (b"\n" * (CHUNK - 7) + b"seed=12345", ["12345"]),
        (b"", []),
    ],
    ids=["decimal", "64 bits", "text", "long", "many", "across chunks", "empty"],
)
def test_values(log, expected):
    assert read_seeds(r"seed=(\S+)", stream(log)) == expected


def test_prefers_the_named_group():
    assert read_seeds(r"(world|run) (?P<seed>\d+)?", stream("run over\nworld 5")) == ["5"]
