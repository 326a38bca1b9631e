import csv

import pytest

from tests.readers.reading import outcome, read
from tests.support import SHARED, needs_shared

REPORTS = SHARED / "reports"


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
    assert outcome(read(row["format"], report)) == expected
    log = b"\n> shop@1.0.0 test\n> a < b && c\n\n" + report + b"\nnpm notice <done> & gone\n"
    assert outcome(read(row["format"], log)) == expected
