"""Metrics in a bundle, and a capability's checks on them."""

import pytest

from tests.recorder.running import configure, outcome, run, run_together, steps
from tests.support import read_table

JSON = {"format": "json", "path": "{out}/m.json"}
MEASURED = '{"ours": {"value": 2, "unit": "ms"}, "peer": 8, "zero": 0, "nan": NaN, "huge": Infinity}'


def measuring(repo, checks):
    tables = {"capabilities": {name: {"scenario": "test", "checks": [c]} for name, c in checks.items()}}
    configure(repo, {"m.json": MEASURED}, tables, command="cp m.json {out}", metrics=JSON)


def test_checks_on_a_value_or_a_ratio_decide_a_pin(repo):
    holding = {
        "value": {"metric": "ours", "min": 2, "max": 2},
        "ratio": {"metric": "ours", "over": "peer", "max": 0.25},
    }
    failing = {
        "above": {"metric": "ours", "max": 1.9},
        "below": {"metric": "ours", "over": "peer", "min": 0.3},
        "missing": {"metric": "absent", "max": 1},
        "missing_divisor": {"metric": "ours", "over": "absent", "max": 1},
        "nan": {"metric": "nan", "max": 1},
        "zero_divisor": {"metric": "ours", "over": "zero", "min": 1},
        "infinite_divisor": {"metric": "ours", "over": "huge", "max": 1},
    }
    measuring(repo, holding | failing)
    done = repo.run()
    assert (outcome(done), done.json["pinnable"]) == (("PASS",), list(holding))
    first = read_table(done.path / "metrics.tsv")[0]
    assert (first["name"], float(first["value"]), first["unit"]) == ("ours", 2, "ms")
    for name in failing:
        assert repo.ask("pin", name, done.path).codes == {"metric_out_of_bounds"}


@pytest.mark.parametrize("waived", [False, True], ids=["tightened later", "allow failure"])
def test_the_gate_applies_todays_checks(repo, waived):
    measuring(repo, {"fast": {"metric": "ours", "max": 1 if waived else 3}})
    assert repo.ask("pin", "fast", repo.run().path, *["--allow-failure"] * waived).status == 0
    assert repo.ask("gate").status == waived
    measuring(repo, {"fast": {"metric": "ours", "max": 1}})
    assert repo.ask("gate").codes == {"metric_out_of_bounds"}


def test_unusable_metrics_are_an_error(repo):
    scenarios = {
        "missing": {"command": "true", "metrics": JSON},
        "cut_off": {"command": """echo '{"a": 1, "b' > {out}/m.json""", "metrics": JSON},
        "none": {"command": "echo {} > {out}/m.json", "metrics": JSON},
        "old": {"command": "true", "metrics": JSON | {"path": "m.json"}},
    }
    done = run_together(repo, scenarios, files={"m.json": MEASURED})
    assert {row["result"] for row in steps(done).values()} == {"ERROR"}
    assert not (done.path / "metrics.tsv").exists()


def test_metrics_can_come_from_the_log(repo):
    done = run(
        repo, command="echo 'BenchmarkSort-8 100 12.5 ns/op'; echo PASS", metrics={"format": "go-bench"}
    )
    [row] = read_table(done.path / "metrics.tsv")
    assert (row["name"], row["value"], row["unit"]) == ("BenchmarkSort", "12.5", "ns/op")
