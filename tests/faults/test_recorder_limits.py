"""A run that passes a limit is sealed as an ERROR, in a bundle that the same limits accept."""

import pytest

from evidence.model.limits import KIB, LIMITS
from tests.faults.injection import preload
from tests.support import read_table

TAP = 'result = { format = "tap" }'
METRICS = 'metrics = { format = "json" }'


@pytest.fixture
def record(repo, monkeypatch):
    preload()  # A module that was first imported under lowered limits could keep them.

    def recorded(script, settings="", env=None, **limits):
        repo.commit(
            {
                "evidence.toml": f'[scenarios.test]\ncommand = ["bash", "t.sh", "{{out}}"]\n{settings}\n',
                "t.sh": script,
            }
        )
        for name, value in limits.items():
            monkeypatch.setitem(vars(LIMITS), name, value)
        done = repo.run("test", "--quiet", env=env)
        assert done.status in (0, 1), done.stdout
        assert repo.ask("validate", done.path).status == 0
        return done

    return recorded


def tap_of(tests, name="t"):
    return f'echo 1..{tests}; for i in $(seq {tests}); do echo "ok $i - {name}$i"; done'


def metrics_of(many, name="m"):
    return f'echo {{; for i in $(seq {many}); do echo \\"{name}$i\\": 1,; done; echo \'"z": 1}}\''


def files_of(many, name="f"):
    return f"for i in $(seq {many}); do echo x > $1/{name}$i; done"


PRODUCTS = 'products = ["{out}/*"]'
JUNIT = 'result = { format = "junit", path = "{out}/r.xml" }'
PAST_A_LIMIT = {
    "log": ("seq 100000", "", {"log_bytes": 10 * KIB}),
    "compressed_log": ("seq 1000000", "", {"log_bytes": 3000 * KIB}),
    "bundle": ("seq 1000000", "", {"bundle_bytes": 500 * KIB}),
    "tests": (tap_of(20), TAP, {"tests": 10}),
    "report": ("seq 10000 > $1/r.xml", JUNIT, {"report_bytes": KIB}),
    "report_nesting": ("printf '<testsuite>%.0s' $(seq 200) > $1/r.xml", JUNIT, {}),
    "metrics": (metrics_of(50), METRICS, {"files": 20}),
    "metrics_table": (metrics_of(300, "m" * 200), METRICS, {"document_bytes": 40 * KIB}),
    "products": (files_of(50), PRODUCTS, {"files": 20}),
    "products_table": (files_of(200, "p" * 200), PRODUCTS, {"document_bytes": 40 * KIB}),
    "settings": ("true", f"settings.a = {[0] * 10_000}", {"document_bytes": 40 * KIB}),
    "environment": ("true", 'pass_env = ["GIANT"]', {"document_bytes": 40 * KIB}),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_run_past_a_limit_is_a_sealed_error(record, name):
    script, settings, limits = PAST_A_LIMIT[name]
    done = record(script, settings, {"GIANT": "a b " * 20_000}, **limits)
    assert done.json["result"] == "ERROR"
    assert "limit_exceeded" in done.stdout


def test_a_value_too_large_for_any_environment_is_a_sealed_error(record):
    done = record("true", 'pass_env = ["GIANT"]\n' + f'env.HUGE = "{"a b " * 1_000_000}"')
    assert done.json["result"] == "ERROR"


@pytest.mark.parametrize("limits", [{"attachment_bytes": 1}, {"files": 1010}], ids=["size", "count"])
def test_attachments_past_a_limit_are_left_out(record, limits):
    assert "not_attached" in record(files_of(20), 'attachments = ["{out}/*"]', **limits).warnings


def test_settings_may_nest_right_up_to_the_limit(record, repo):
    def nested(depth):
        return f"settings.a = {'[' * depth}{']' * depth}"

    deepest = LIMITS.nesting - 4  # the file, scenarios, test and settings
    assert record("true", nested(deepest)).verdicts == ("PASS", "VERIFIED")
    repo.commit({"evidence.toml": f'[scenarios.test]\ncommand = "true"\n{nested(deepest + 1)}'})
    assert repo.run().codes == {"limit_exceeded"}


def test_a_very_long_test_name_is_cut(record):
    done = record("echo 1..1; printf 'ok 1 - '; head -c 3000000 /dev/zero | tr '\\0' '\\1'; echo", TAP)
    assert done.verdicts == ("PASS", "VERIFIED")
    assert len(read_table(done.path / "tests.tsv")) == 1


def test_long_names_give_way_so_that_every_test_keeps_its_row(record):
    done = record(tap_of(8000, "n " * 450), TAP, tests_bytes=4000 * KIB)
    assert done.verdicts == ("PASS", "VERIFIED")
    assert len(read_table(done.path / "tests.tsv")) == 8000
