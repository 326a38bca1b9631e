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
