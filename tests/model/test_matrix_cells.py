import pytest

from evidence.model.config_file import parse_config
from evidence.model.errors import UsageError

PYTHONS = """
[scenarios.test]
matrix = { python = ["3.11", "3.12"] }
command = "python{matrix.python} -m pytest ${matrix.python}"
venv = ".venv-{matrix.python}"

[capabilities.tests]
scenario = "test"
requires = { runtime = "Python {matrix.python}" }
"""


def parse(text):
    return parse_config(text.encode())


def test_each_cell_is_a_scenario_and_a_capability():
    parsed = parse(PYTHONS)
    cell = parsed.config.scenarios["test-3.12"]
    assert (cell.command, cell.venv) == ("python3.12 -m pytest ${matrix.python}", ".venv-3.12")
    assert list(parsed.select(["tests"])) == ["tests-3.11", "tests-3.12"]
    assert parsed.capability("tests-3.11").scenario == "test-3.11"
    assert parsed.capability("tests-3.11").requires == {"runtime": r"Python 3\.11"}


def test_a_new_cell_leaves_the_others_fresh():
    wider = parse(PYTHONS.replace('"3.11",', '"3.10", "3.11",'))
    key = ("test-3.11", "strict", "deterministic")
    assert wider.scenario_sha256(*key) == parse(PYTHONS).scenario_sha256(*key)


def test_axes_multiply_and_joined_scenarios_share_theirs():
    parsed = parse("""
        [scenarios.build]
        matrix = { cc = ["gcc", "clang"] }
        command = ["{matrix.cc}"]
        [scenarios.test]
        matrix = { part = [1, 2], cc = ["clang", "gcc"] }
        command = ["t", "{matrix.part}"]
        [capabilities.all]
        scenario = "build+test"
        """)
    assert parsed.capability("all-clang-2").scenario == "build-clang+test-2-clang"
    assert len(parsed.select(["all"])) == 4


def test_without_a_matrix_the_braces_pass_through():
    assert (
        parse('[scenarios.a]\ncommand = "echo {matrix.x}"').config.scenarios["a"].command == "echo {matrix.x}"
    )


def test_a_plain_name_where_one_cell_is_needed_names_the_cells():
    for look_up, name in ((parse(PYTHONS).scenarios, "test"), (parse(PYTHONS).capability, "tests")):
        with pytest.raises(UsageError) as raised:
            look_up(name)
        assert f"{name}-3.11, {name}-3.12" in raised.value.findings[0].hint


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('["3.11", "3.12"]', "[3.10]", "text or a whole number"),
        ('["3.11", "3.12"]', "[]", "list of values"),
        ('["3.11", "3.12"]', '["3.11", "3.11"]', "is taken"),
        ('["3.11", "3.12"]', '["a; rm b"]', "cell's name"),
        ('["3.11", "3.12"]', str(list(range(257))), "at most 256"),
        ('{ python = ["3.11", "3.12"] }', '"3.11"', "table of lists"),
        (".venv-{matrix.python}", "{matrix.pyton}", "no `pyton`"),
    ],
    ids=range(7),
)
def test_a_wrong_matrix_is_refused_with_its_cause(old, new, cause):
    with pytest.raises(UsageError, match=cause):
        parse(PYTHONS.replace(old, new))
