import pytest

from evidence.model.codes import HINTS
from evidence.model.errors import UsageError
from evidence.model.findings import Judgement, Subject, finding
from evidence.rules.acceptance import ACCEPTABLE, acceptances, accepting, check_acceptances, narrowest
from evidence.rules.labels import LABELS


def failing(*tests):
    return [finding("old_test_fails", name, subjects=[Subject(name, file)]) for name, file in tests]


def blocking(findings, *accept, **options):
    return accepting(Judgement(findings, []), acceptances(accept, **options)).findings


@pytest.mark.parametrize(
    ("tests", "patterns"),
    [
        ([("test_a::one", "t/test_a.py")], ["test_a::one"]),
        ([("works", "a.test.js")], ["a.test.js::works"]),
        ([("a=b\nc", "")], ["a=b*c"]),
        ([(f"case {number}", "a.test.js") for number in range(20)], ["a.test.js"]),
        ([(f"p::T/{number}", "") for number in range(20)], ["p::T/*"]),
        ([(letter, "") for letter in "abcdefghijk"], [None]),
    ],
)
def test_the_narrowest_line_accepts_its_findings(tests, patterns):
    line = narrowest(failing(*tests))
    assert [each.pattern for each in line] == patterns
    assert blocking(failing(*tests), *map(str, line)) == []


def test_a_pattern_accepts_no_namesake_and_no_other_code():
    found = [
        *failing(("works", "a.js"), ("works", "b.js")),
        finding("tests_removed", "", subjects=[Subject("a.js")]),
    ]
    assert blocking(found, "old_test_fails=a.js::works") == found[1:]


def test_only_findings_of_the_comparison_can_be_accepted():
    others = [finding(code, "") for code in ("not_passing", "metric_out_of_bounds")]
    assert (blocking(others, "not_passing", "metric_out_of_bounds"), narrowest(others)) == (others, [])
    unproven = [finding(code, "") for code in ("change_unproven", "metric_regressed")]
    assert blocking([*unproven, *failing(("a", ""))], allow_weaker=True) == unproven


@pytest.mark.parametrize("text", ["not_passing", "old_tests_fail=a", "tests_removed=", ""])
def test_an_option_that_could_accept_nothing_is_refused(text):
    with pytest.raises(UsageError) as raised:
        check_acceptances([text])
    assert raised.value.findings[0].code == "bad_usage"


def test_a_sound_option_is_not_refused():
    assert check_acceptances(["tests_removed", "old_test_fails=a"]) is None


def test_an_accepted_finding_stays_as_a_marked_warning():
    findings, [warning] = accepting(Judgement(failing(("a", "")), []), acceptances(["old_test_fails"]))
    assert (findings, warning.accepted) == ([], True)


def test_a_folder_accepts_only_what_lies_in_it():
    found = failing(("a", "unit/a.py"), ("b", "units/b.py"), ("c", ""))
    assert blocking(found, "old_test_fails=unit") == blocking(found, "old_test_fails=unit/") == found[1:]
    assert blocking(found, "old_test_fails=::c") == found


def test_a_bound_on_the_change_can_be_accepted_by_its_file():
    found = [finding("metric_out_of_bounds", "", subjects=[Subject("coverage.changed", "a.py")])]
    assert blocking(found, "metric_out_of_bounds=a.py") == []


def test_the_narrowest_line_adds_only_what_is_still_open():
    line = narrowest(failing(("a", ""), ("b", "")), acceptances(["old_test_fails=a", "tests_removed=b"]))
    assert list(map(str, line)) == ["old_test_fails=b"]
    unnamed = [*failing(("a", "")), finding("old_test_fails", "")]
    assert list(map(str, narrowest(unnamed))) == ["old_test_fails"]


def test_each_acceptable_code_exists_and_has_one_label():
    assert set(ACCEPTABLE) <= HINTS.keys()
    assert sorted([*LABELS["accept-tests"], *LABELS["accept-policy"]]) == sorted(ACCEPTABLE)
