"""What holds for every format."""

import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evidence.model.formats import RESULT_READERS
from evidence.model.limits import CHUNK
from evidence.model.scenario import ResultSpec
from evidence.readers.results import read_results
from tests.readers.reading import outcome, read
from tests.readers.samples import REPORTS

PASS = ("PASS", 2, 0, 0)

every_format = pytest.mark.parametrize("format", RESULT_READERS)


def read_as(format, *contents):
    options = {"pattern": r"^summary (?P<passed>\d+)/(?P<total>\d+)$"} if format == "summary" else {}
    return read(format, *contents, **options)


@every_format
def test_reads_a_report_as_windows_saves_it(format):
    assert outcome(read_as(format, codecs.BOM_UTF8 + REPORTS[format].replace("\n", "\r\n").encode())) == PASS


@every_format
def test_reads_a_coloured_report_among_other_output(format):
    coloured = "".join(f"\x1b[32m{line}\x1b[0m\n" for line in REPORTS[format].split("\n"))
    assert outcome(read_as(format, b"\n> test <a> {\xff\0\n" + coloured.encode() + b"npm notice }\n")) == PASS


@every_format
def test_a_chunk_may_end_anywhere_in_the_report(format, monkeypatch):
    report = b"noise\n" + REPORTS[format].encode()
    whole = read_as(format, report + b"\n" + report)
    for size in range(3, len(report)):
        monkeypatch.setattr("evidence.readers.streams.CHUNK", size)
        assert read_as(format, report + b"\n" + report) == whole


@every_format
def test_reads_a_report_after_an_endless_line(format):
    assert outcome(read_as(format, b"x" * 3 * CHUNK + b"\n" + REPORTS[format].encode())) == PASS


@every_format
def test_no_cut_off_report_passes(format):
    report = REPORTS[format].encode()
    assert {outcome(read_as(format, report[:end]))[0] for end in range(len(report))} == {"ERROR"}


@every_format
def test_a_bad_source_is_named_and_the_others_are_still_counted(format):
    tally = read_as(format, REPORTS[format].encode("utf-16"), b"", REPORTS[format])
    assert tally.problem == "report1: is UTF-16; write it as UTF-8 (and 1 more)"
    assert tally.passed == 2


def test_a_missing_report_names_the_glob():
    assert "out/*.xml" in read_results(ResultSpec(format="junit", path=["out/*.xml"]), []).problem


def test_an_empty_suite_among_others_is_no_problem():
    assert outcome(read("junit", '<testsuite tests="0"/>', REPORTS["junit"])) == PASS


def test_messages_shrink_once_thousands_of_tests_have_failed():
    tally = read("tap", f"not ok\n# {'x' * 1000}\n" * 2001)
    assert [len(tally.cases[index].message) for index in (0, -1)] == [1000, 200]


@every_format
@settings(max_examples=60)
@given(edits=st.lists(st.tuples(st.integers(0, 200), st.integers(0, 9), st.binary(max_size=4)), max_size=4))
def test_damage_never_raises_or_leaves_text_that_cannot_be_written(format, edits):
    report = bytearray(REPORTS[format].encode())
    for start, length, replacement in edits:
        report[start : start + length] = replacement
    tally = read_as(format, bytes(report))
    text = "".join([f"{tally.problem}{tally.failure}", *(case.name + case.message for case in tally.cases)])
    assert text.encode().decode() == text
