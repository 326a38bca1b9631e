import hashlib
from datetime import date

from evidence.model.digests import json_sha256
from evidence.model.tsv import decode_row, encode_row


def test_json_is_hashed_as_the_format_says():
    value = {"é": [60.0, 1e-7, 2**64], "b": date(2026, 1, 2), "B": '"\\\n\x01/\x7f'}
    text = '{"B":"\\"\\\\\\n\\u0001/\x7f","b":"2026-01-02","é":[60.0,1e-07,18446744073709551616]}'
    assert json_sha256(value) == hashlib.sha256(text.encode()).hexdigest()


def test_a_recorded_run_has_the_digests_that_git_and_the_format_give(project):
    project.commit({"a/b": "", "a.c": "", "a0 é": "x", "docs/CAPABILITY_MATRIX.md": ""})
    listing = project.git("ls-tree", "-rz", "HEAD").replace(" blob ", " ").split("\0")[:-1]
    records = [f"{record}\0" for record in listing if not record.endswith((".toml", ".md"))]
    scenario = '{"mode":{},"profile":{},"scenarios":[{"command":["sh","test.sh"],"result":{"format":"tap"}}]}'
    facts = project.run().manifest
    assert facts["inputs_sha256"] == hashlib.sha256("".join(records).encode()).hexdigest()
    assert facts["scenario_sha256"] == hashlib.sha256(scenario.encode()).hexdigest()


def test_a_row_is_written_as_the_format_says():
    fields = ["a\tb\n\r\\", "\x00\x7f\x85\u2028\udcff", "é"]
    line = "a\\tb\\n\\r\\\\\t\\u0000\\u007f\\u0085\\u2028\\udcff\té\n".encode()
    assert encode_row(fields) == line
    assert decode_row(line) == fields
