import pytest

from evidence.model.rows import CaseRow
from evidence.rules.test_names import aligned, keyed


def run_of(text):
    """`a b!`: a passed and b failed."""
    statuses = ("passed", "failed")
    return keyed(CaseRow("run", word.rstrip("!"), statuses["!" in word], "", "", "") for word in text.split())


def successors(before, after, **options):
    paired = aligned(run_of(before), run_of(after), **options)
    return " ".join(paired[key].name if key in paired else "-" for key in run_of(before))


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("a b", "b! a", "a b"),
        ("a b", "a c", "a -"),
        ("at_0x1f", "at_0x2e", "at_0x2e"),
        ("t[args0] t[args1]!", "t[args0]! t[args1]", "t[args1] t[args0]"),
        ("t[1] t[2]!", "t[1]! t[2]", "t[1] t[2]"),
        ("old::a", "new::a", "-"),
    ],
)
def test_a_test_is_followed_by_its_name_or_else_within_its_family(before, after, expected):
    assert successors(before, after) == expected


def test_only_where_the_test_files_are_the_same_may_a_module_or_a_case_be_renamed():
    assert successors("old::a t[x]", "new::a t[y]", same_tests=True) == "new::a t[y]"
    assert successors("TestA/x TestB/x", "TestB/y TestA/y", same_tests=True) == "TestA/y TestB/y"


def test_a_numbered_case_is_followed_within_its_own_file_first():
    def cases(*files):
        return keyed(CaseRow("run", f"t#{n}", "passed", "", "", "", file) for file, n in files)

    before = cases(("a", 1), ("b", 1))
    paired = aligned(before, cases(("b", 2), ("a", 2)))
    assert [paired[key].file for key in before] == ["a", "b"]


def test_a_new_test_does_not_displace_the_one_whose_name_it_took():
    paired = aligned(run_of("t[args0]"), run_of("t[args0]! t[args1]"))
    assert sorted(test.status for test in paired.values()) == ["failed", "passed"]
