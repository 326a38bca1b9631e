"""Jest's and Vitest's own output, which is all there is where a wrapper starts them."""

import os
import shutil
import subprocess

import pytest

from tests.ecosystems.runner_projects import DESCRIBE
from tests.readers.reading import names, outcome, read

pytestmark = pytest.mark.ecosystem


@pytest.mark.parametrize(
    "command",
    ["jest", "jest --verbose", "vitest --run --globals", "vitest --run --globals --reporter=verbose"],
)
@pytest.mark.parametrize(
    ("mood", "second_file", "expected"),
    [
        ("pass", 'it.todo("some day");', ("PASS", 2, 0, 2)),
        ("fail", 'it("fine", () => {});', ("FAIL", 2, 1, 1)),
        ("pass", 'throw Error("does not load");', ("ERROR", 2, 0, 1)),
    ],
)
def test_the_output_alone_gives_the_verdict(tmp_path, command, mood, second_file, expected):
    runner, *options = command.split()
    if not shutil.which(runner):
        pytest.skip(f"{runner} is not installed")
    for name, text in {"package.json": "{}", "a.test.js": DESCRIBE, "b.test.js": second_file}.items():
        (tmp_path / name).write_text(text)
    env = os.environ | {"MOOD": mood, "CI": "true"}
    done = subprocess.run(
        [runner, *options], cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    tally = read(runner, done.stdout)
    assert outcome(tally) == expected, done.stdout.decode()
    if "verbose" in command:
        assert sum(name.startswith("a.test.js::") for name in names(tally)) == 3
