import csv

import pytest

from tests.readers.reading import outcome, read
from tests.support import SHARED, needs_shared

REPORTS = SHARED / "reports"
# Where the table leaves the counts open: one test counts once, and a TODO is never a pass.
DIFFERENT_COUNTS = {
    "junit/pytest-fail-plus-teardown-duplicate.xml": ("FAIL", 1, 1, 0),
    "tap/perl-subtests-todo-skip.tap": ("PASS", 4, 0, 3),
    "tap/vitest-brace-subtests.tap": ("FAIL", 1, 1, 2),
}


def expectations():
    if not REPORTS.is_dir():
        return []
    with (REPORTS / "expected.tsv").open(newline="") as table:
        rows = csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [pytest.param(row, id=row["file"]) for row in rows]


@needs_shared
@pytest.mark.parametrize("row", expectations())
def test_gives_the_expected_answer_as_a_file_and_inside_a_log(row):
    report = (REPORTS / row["file"]).read_bytes()
    expected = (row["result"], int(row["passed"]), int(row["failed"]), int(row["skipped"]))
    expected = DIFFERENT_COUNTS.get(row["file"], expected)
    assert expected[0] == row["result"]
    assert "DEBATABLE" in row["note"] or row["file"] not in DIFFERENT_COUNTS
    assert outcome(read(row["format"], report)) == expected
    log = b"\n> shop@1.0.0 test\n> a < b && c\n\n" + report + b"\nnpm notice <done> & gone\n"
    assert outcome(read(row["format"], log)) == expected
