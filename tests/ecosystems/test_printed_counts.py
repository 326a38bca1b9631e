"""Jest's and Vitest's own output, which is all there is where a wrapper starts them."""

import os
import shutil
import subprocess

import pytest

from tests.ecosystems.runner_projects import DESCRIBE
from tests.readers.reading import outcome, read

pytestmark = pytest.mark.ecosystem


@pytest.mark.parametrize("command", [["jest"], ["vitest", "--run", "--globals"]], ids=lambda words: words[0])
@pytest.mark.parametrize(
    ("mood", "second_file", "expected"),
    [
        ("pass", 'it.todo("some day");', ("PASS", 2, 0, 2)),
        ("fail", 'it("fine", () => {});', ("FAIL", 2, 1, 1)),
        ("pass", 'throw Error("does not load");', ("ERROR", 2, 0, 1)),
    ],
)
def test_the_output_alone_gives_the_verdict(tmp_path, command, mood, second_file, expected):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    for name, text in {"package.json": "{}", "a.test.js": DESCRIBE, "b.test.js": second_file}.items():
        (tmp_path / name).write_text(text)
    env = os.environ | {"MOOD": mood, "CI": "true"}
    done = subprocess.run(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert outcome(read(command[0], done.stdout)) == expected, done.stdout.decode()
