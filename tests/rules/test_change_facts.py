import pytest

from evidence.model.check import EditedFile
from evidence.rules.change_facts import Touched, near_inputs, sort_change
from evidence.rules.inline_tests import Parts


def edited(*paths):
    return [EditedFile(path, "edited") for path in paths]


def test_a_file_is_a_test_or_else_code():
    touched = sort_change(edited("app.py", "test_app.py"), {"test_app.py", "test_other.py"}, {}, {})
    assert (touched.tests, touched.code) == (edited("test_app.py"), {"app.py"})
    assert touched.test_files == {"test_app.py", "test_other.py"} and touched.is_compared


def test_a_test_that_moves_away_stays_one_and_a_helper_does_not():
    renames = {"tests/test_a.py": "a.py", "tests/helper.py": "helper.py", "lib/test_b.py": "b.py"}
    changed = [EditedFile(path, "added") for path in renames.values()]
    touched = sort_change(changed, {"tests/test_a.py", "tests/helper.py"}, renames, {})
    assert (touched.tests, touched.code) == (changed[:1], {"helper.py", "b.py"})


@pytest.mark.parametrize(
    ("how", "before", "after", "tests", "is_code"),
    [
        ("edited", Parts(b"a", b"t"), Parts(b"b", b"t"), [], True),
        ("edited", Parts(b"a", b"t"), Parts(b"a", b"u"), ["edited"], False),
        ("added", Parts(b"", b""), Parts(b"a", b"t"), ["added"], True),
        ("added", Parts(b"a", b"t"), Parts(b"a", b"u"), ["edited"], True),  # It moved here.
    ],
)
def test_a_rust_file_may_be_both(how, before, after, tests, is_code):
    touched = sort_change([EditedFile("lib.rs", how)], (), {}, {"lib.rs": (before, after)})
    assert ([each.how for each in touched.tests], bool(touched.code)) == (tests, is_code)


def test_narrow_inputs_keep_their_own_test_files_and_those_above():
    own = edited("conftest.py", "parts/conftest.py", "parts/a/tests/test_a.py")
    touched = Touched(tests=[*own, *edited("parts/b/test_b.py")])
    assert near_inputs(touched, {"parts/a/tests/test_a.py"}).tests == own
