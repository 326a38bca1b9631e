import json

import pytest

from tests.readers.reading import names, outcome, read


def events(script):
    """`run A, pass A, pass`: each action, its test if any, and its output if any."""
    steps = (
        dict(zip(("Action", "Test", "Output"), step.split(), strict=False)) for step in script.split(",")
    )
    return "".join(json.dumps(step | {"Package": "m/p"}) + "\n" for step in steps)


ONE = events("start, run A, pass A, pass")


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (events("run A, run A/x/y, pass A/x/y, run A/z, skip A/z, pass A, pass"), ("PASS", 1, 0, 1)),
        (events("run A, run A/x, fail A/x, fail A, fail"), ("FAIL", 0, 1, 0)),
        (events("run A, run A/x, pass A/x, fail A, fail"), ("FAIL", 1, 0, 0)),
        (events("run A, pass A, fail"), ("FAIL", 1, 0, 0)),
        (events("run A, pass A, run B, run B/x, fail"), ("FAIL", 1, 1, 0)),
        (events("run A, pass A, run B, pass"), ("ERROR", 1, 0, 0)),
        (events("run A, pass A"), ("ERROR", 1, 0, 0)),
        (events("run A, run A, pass A, pass"), ("ERROR", 1, 0, 0)),
        (events("run A, pass A, run A, fail A, pass"), ("FAIL", 0, 1, 0)),
        (events("run A, pass A, run A, pass A, pass"), ("PASS", 1, 0, 0)),
        (events("run A, pass A, run BenchmarkA, pass"), ("PASS", 1, 0, 0)),
        (events("start, skip"), ("ERROR", 0, 0, 0)),
        (ONE + events("start"), ("ERROR", 1, 0, 0)),
        (ONE + '{"ImportPath":"m/q","Action":"build-fail"}\n', ("ERROR", 1, 0, 0)),
        (ONE + "FAIL\tm/q [build failed]\n", ("ERROR", 1, 0, 0)),
        (ONE + '{"Time":"2026', ("ERROR", 1, 0, 0)),
        (ONE + '{"Action":"fail","Action":"pass"}\n', ("ERROR", 1, 0, 0)),
        ('{"Time":"noon","msg":"hello"}\ngo: downloading ' + ONE, ("PASS", 1, 0, 0)),
    ],
)
def test_counts(log, expected):
    assert outcome(read("go-json", log)) == expected


def test_a_panic_is_the_message_of_the_subtest_that_failed():
    tally = read("go-json", events("run A, run A/x, fail A/x, output A panic!, fail A, fail"))
    assert (names(tally), tally.cases[0].message) == (["m/p::A/x"], "panic!")
