"""The test files that keep a runner from running the others."""

from evidence.rules.stopping_files import stopping_files
from tests.rules.changes import cell, unloaded


def test_the_files_that_stopped_a_runner_are_found_by_its_error():
    def stopping(run, exchanged=("tests/a.rs", "tests/b.rs")):
        return [row.file for row in stopping_files(run, exchanged)]

    log = "warning: unused\n --> tests/b.rs:1\nerror: no such function\n --> ./tests/a.rs:3"
    assert stopping(cell(problem="it gave no tests", log=log)) == ["tests/a.rs"]
    assert stopping(cell(log=log)) == []
    assert stopping(cell(load_failures=(unloaded("a", "tests/a.rs"),))) == ["tests/a.rs"]
    assert stopping(cell("b", load_failures=(unloaded("a", "tests/a.rs"),))) == []
    package = cell("b", load_failures=(unloaded("p", "p/a_test.go"),))
    assert stopping(package, ["p/a_test.go", "p/b_test.go"]) == ["p/a_test.go"]
    assert stopping(package, ["p/a_test.go", "q/b_test.go"]) == []
    assert stopping(cell("b", load_failures=(unloaded("", "tests/a.rs"),), problem="x")) == ["tests/a.rs"]
    assert stopping(cell(unnamed_passes=1, load_failures=(unloaded("a", "tests/a.rs"),))) == []


def test_a_log_may_name_a_file_from_a_folder_below_or_above_the_top():
    log = "in main.rs\nerror at tests/a.rs:3\nerror at /work/crate/tests/b.rs:1"
    exchanged = ["crate/tests/a.rs", "crate/tests/b.rs", "crate/tests/c.rs"]
    rows = stopping_files(cell(problem="it gave no tests", log=log), exchanged)
    assert [(row.file, row.message) for row in rows] == list(
        zip(exchanged, log.splitlines()[1:], strict=False)
    )
