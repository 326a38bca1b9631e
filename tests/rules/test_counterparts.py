import pytest

from evidence.model.check import CapabilityCheck
from evidence.model.config_file import parse_config
from evidence.model.outcome import summarise
from evidence.model.scenario import Step
from evidence.rules import counterparts as rules
from tests.rules.facts import manifest


def parsed(*pythons, policy="", result='result = { format = "tap" }'):
    matrix = f"matrix = {{ python = {list(pythons)} }}" if pythons else ""
    scenario = f'[scenarios.unit]\ncommand = "test"\n{matrix}\n{result}\n'
    return parse_config(f'{scenario}[capabilities.tests]\nscenario = "unit"\n{policy}'.encode())


def test_a_new_axis_splits_a_capability_into_its_cells():
    assert rules.counterparts(parsed(), parsed("a", "b")) == {"tests-a": "tests", "tests-b": "tests"}
    assert rules.families(parsed("a", "b"), ["tests-a", "x", "tests-b"]) == {
        "tests": ["tests-a", "tests-b"],
        "x": ["x"],
    }


def test_only_a_whole_matrix_answers_for_the_cells_that_it_lost():
    base, head = parsed("a", "b", "c"), parsed("a", "b", "d")
    assert rules.cells_at_base(base, head, ["tests-a", "tests-d"]) == ["tests-a"]
    assert rules.cells_at_base(base, head, ["tests-a", "tests-b", "tests-d"]) == list(
        base.config.capabilities
    )


def test_an_optional_capability_is_compared_only_if_it_is_named():
    base = parsed(policy="required = false")
    assert rules.pairs(base, base) == []
    assert [pair.name for pair in rules.pairs(base, base, ["tests"])] == ["tests"]


def test_a_scenario_is_measured_if_a_selected_capability_bounds_a_change():
    timed = parsed(policy='checks = [{ metric = "a", max = 1 }, { metric = "b", max_increase = 0 }]')
    assert rules.measured_scenarios(timed, timed, timed.config.capabilities) == {"unit"}
    assert rules.measured_scenarios(timed, timed, {}) == set()
    assert rules.measured_scenarios(parsed(), parsed(), parsed().config.capabilities) == set()


def test_only_the_commands_that_a_reader_counts_are_the_runners():
    assert rules.runner_calls(parsed(), "tests") == [("test", {})]
    assert rules.runner_calls(parsed(result=""), "tests") == []


@pytest.mark.parametrize(
    ("result", "ok", "waived", "is_finished"),
    [
        ("PASS", False, False, True),
        ("FAIL", True, False, True),
        ("FAIL", True, True, False),
        ("FAIL", False, False, False),
        (None, True, False, False),
    ],
)
def test_a_matrix_is_compared_only_if_every_cell_ran_to_its_end(result, ok, waived, is_finished):
    def row(name, result, **answer):
        summary = result and summarise(manifest(result=result), "")
        return CapabilityCheck(capability=name, action="ran", why="", path="", summary=summary, **answer)

    cells = ["tests-a", "tests-b"]
    judged = [row("tests-a", "PASS", ok=True), row("tests-b", result, ok=ok, waived=waived)]
    found = rules.finished_families(parsed("a", "b"), cells, judged)
    assert found == ({"tests": cells} if is_finished else {})


def test_the_reader_of_a_setup_step_counts_no_tests():
    step = Step.model_validate({"name": "a", "command": "a", "result": {"format": "tap"}})
    assert rules.is_counted(step) and not rules.is_counted(step.model_copy(update={"setup": True}))


def test_a_capability_with_no_scenario_has_nothing_to_compare():
    bare = parse_config(b'[scenarios.unit]\ncommand = "a"\n[capabilities.tests]\nrequired = false\n')
    assert rules.pairs(bare, bare, ["tests"]) == rules.runner_calls(bare, "tests") == []
    assert not rules.has_reader(bare, bare.capability("tests"))
