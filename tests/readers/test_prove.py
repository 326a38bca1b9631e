import pytest

from tests.readers.reading import names, outcome, read

FILE = "t/a.t .. \n1..2\nok 1 - one\nok 2 - two\nok\n"
END = "Files=2, Tests={},  0 wallclock secs\nResult: {}\n".format


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (FILE * 2 + END(4, "PASS"), ("PASS", 4, 0, 0)),
        ((FILE + END(2, "PASS")) * 2, ("PASS", 4, 0, 0)),
        (
            "[10:00:00] t/a.t .. \nok\nok\n1..2\nok       12 ms ( 0.00 usr)\n" + END(2, "PASS"),
            ("PASS", 2, 0, 0),
        ),
        (FILE + "t/b.t .. skipped: no network\n" + END(2, "PASS"), ("PASS", 2, 0, 0)),
        (FILE + "t/b.t .. \nok 1\nAll 1 subtests passed \n" + END(3, "FAIL"), ("FAIL", 3, 0, 0)),
        (FILE + "Bailout called.  Further testing stopped:  no db\n", ("FAIL", 2, 0, 0)),
        (FILE + END(3, "PASS"), ("ERROR", 2, 0, 0)),
        (FILE + "Result: PASS\n", ("ERROR", 2, 0, 0)),
        ("Building .. \n1..1\nok 1\n", ("PASS", 1, 0, 0)),
    ],
)
def test_counts(log, expected):
    assert outcome(read("tap", log)) == expected


def test_a_test_is_named_by_its_file():
    assert names(read("tap", FILE + END(2, "PASS"))) == ["t/a.t::one", "t/a.t::two"]


def test_output_without_the_tests_names_the_option():
    assert "with -v" in read("tap", "t/a.t .. ok\nAll tests successful.\n" + END(2, "PASS")).problem
