import pytest

from evidence.model.limits import CHUNK
from tests.readers.reading import outcome, read

TOTAL = r"(?P<passed>\S+)/(?P<total>\d+)(?: skipped (?P<skipped>\d+))?"
ALL = r"(?P<passed>\d+) ok(?: (?P<failed>\d+) bad)? of (?P<total>\d+)"


@pytest.mark.parametrize(
    ("pattern", "log", "expected"),
    [
        (TOTAL, "1/2\n\x1b[32m3\x1b[0m/3\r\n", ("PASS", 3, 0, 0)),
        (TOTAL, "7/10 skipped 1", ("FAIL", 7, 2, 1)),
        (TOTAL, "1,000/1000", ("PASS", 1000, 0, 0)),
        (TOTAL, "11/10", ("ERROR", 11, 0, 0)),
        (TOTAL, "0/0", ("ERROR", 0, 0, 0)),
        (TOTAL, "1/1\n1.000/1000", ("ERROR", 0, 0, 0)),
        (TOTAL, "1/" + "9" * 50, ("ERROR", 0, 0, 0)),
        (ALL, "3 ok of 3", ("PASS", 3, 0, 0)),
        (ALL, "3 ok 1 bad of 3", ("FAIL", 3, 1, 0)),
        (ALL, "3 ok 0 bad of 5", ("FAIL", 3, 2, 0)),
    ],
)
def test_counts(pattern, log, expected):
    assert outcome(read("summary", log, pattern=pattern)) == expected


def test_a_surplus_in_one_summary_does_not_cover_a_shortfall_in_another():
    assert outcome(read("summary", "1/2\n3/2\n", pattern=TOTAL, sum=True)) == ("FAIL", 4, 1, 0)


def test_a_summary_over_several_lines_is_counted_once_wherever_it_falls():
    entry = b"passed 10\n" + b"." * 1000 + b"\nfailed 1\n"
    pattern = r"^passed (?P<passed>\d+)\n.*\nfailed (?P<failed>\d+)$"
    assert outcome(read("summary", entry * 3000, pattern=pattern, sum=True)) == ("FAIL", 30_000, 3000, 0)


def test_finds_the_summary_at_the_end_of_an_endless_line():
    assert outcome(read("summary", b"." * 5 * CHUNK + b" 12/12", pattern=TOTAL)) == ("PASS", 12, 0, 0)
