"""Secrets reach neither the store nor the terminal, whatever way they take."""

import base64
import json
import string
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.recorder.running import (
    PYTHON,
    TAP,
    configure,
    everything_kept,
    log,
    made_up_secret,
    outcome,
    run,
    step,
)
from tests.support import Repo

MODE = {"modes": {"live": {"secrets": ["KEY"]}}}
WITH_SECRET = ("--mode", "live", "--with-llm")
SECRET = made_up_secret()
TOKEN = "ghp" + "_" + made_up_secret(1, 36)
OUT = "{out}/"


def assert_hidden(repo, secret, *finished):
    kept = everything_kept(repo, *finished)
    assert not [start for start in range(len(secret) - 11) if secret[start : start + 12].encode() in kept]


def compared(command, **keys):
    return {"compare": {"cases": "case", "runners": {"a": command, "b": "echo 1"}, "oracle": "b", **keys}}


WAYS = {
    "log": {"command": "echo $KEY >&2"},
    "compressed log": {"command": "seq 200000; printf $KEY"},
    "report": {"command": 'printf "1..1\\nnot ok - $KEY" > {out}/r', "result": TAP | {"path": OUT + "r"}},
    "test name": {"command": 'echo 1..1; echo "not ok 1 - $KEY"', "result": TAP},
    "attachment": {"command": "printf '\\0\\377%s' $KEY > {out}/a", "attachments": OUT + "a"},
    "attachment name": {"command": "touch {out}/$KEY", "attachments": OUT + "*"},
    "refused attachment": {"command": "mkfifo {out}/$KEY", "attachments": OUT + "*"},
    "product name": {"command": "touch {out}/$KEY", "products": OUT + "*"},
    "metric name": {"command": """echo "{\\"$KEY\\": 1}" """, "metrics": {"format": "json"}},
    "probe": {"command": "true", "runtime": "echo $KEY"},
    "seed": {"command": "echo seed $KEY", "seed": {"default": 1, "pattern": r"seed (\S+)"}},
    "captured": {
        "steps": [
            step("a", "echo $KEY; read", ready=r"(?P<key>\w+)\n", stop=""),
            step("b", ["echo", "{captured.key}"], env={"COPY": "{captured.key}"}, ready="{captured.key}x"),
        ]
    },
    "diff": compared("echo $KEY"),
    "sorted diff": compared("echo $KEY | fold -w 20", sort_lines=True),
    "normalized diff": compared("echo $KEY", normalize=[{"pattern": "[a-m]", "replace": "-", "reason": "r"}]),
    "cut diff": compared("printf '%185s%s' . $KEY"),
    "runner's stderr": compared("printf '%185s%s' . $KEY >&2; false"),
    "case name": {"command": "touch {out}/$KEY"} | compared("echo 2", cases=OUT + "*"),
}


@pytest.mark.parametrize("scenario", WAYS.values(), ids=WAYS)
def test_a_modes_secret_is_hidden(repo, scenario):
    done = run(repo, *WITH_SECRET, files={"case": ""}, tables=MODE, environ={"KEY": SECRET}, **scenario)
    assert_hidden(repo, SECRET, done)
    assert "secret_redacted" in outcome(done) or "not_attached" in done.warnings
    assert repo.ask("validate", done.path).status == 0


def test_a_token_in_the_arguments_or_the_configuration_is_hidden(repo):
    settings = {"note": TOKEN, TOKEN: 1, "headers": {"Authorization": f"Bearer {SECRET}"}}
    done = run(repo, command=["true", TOKEN], env={"NOTE": TOKEN}, settings=settings)
    assert outcome(done) == ("PASS", "secret_redacted")
    assert_hidden(repo, TOKEN, done)
    assert_hidden(repo, SECRET, done)


def test_masking_a_secret_name_in_the_configuration_is_routine(repo):
    keys = {"env": {"DB_PASSWORD": SECRET}, "settings": {"db": {"password": SECRET}}}
    done = run(repo, command="true", pass_env=["API_KEY"], environ={"API_KEY": TOKEN}, **keys)
    assert outcome(done) == ("PASS",)
    assert_hidden(repo, SECRET, done)
    assert_hidden(repo, TOKEN, done)


def test_an_ambient_secret_is_hidden_though_it_was_not_passed(repo, tmp_path):
    (tmp_path / "file").write_text(SECRET)
    done = run(repo, command=["cat", str(tmp_path / "file")], environ={"DEPLOY_TOKEN": SECRET})
    assert outcome(done) == ("PASS", "secret_redacted")
    assert_hidden(repo, SECRET, done)


def test_patterns_and_allowances(repo):
    table = {"patterns": ["ACME-[0-9]+"], "allow": [{"pattern": "ACME-0+", "reason": "a placeholder"}]}
    done = run(repo, command="echo ACME-{000,123}", tables={"redaction": table})
    assert log(done) == b"ACME-000 (REDACTED)\n"
    assert repo.ask("validate", done.path).status == 0


@pytest.mark.parametrize("pattern", ["[0-9a-f]{32}", r"\d{3}", "passed", r"\w+\s+\w+", '": "', r"\\"])
def test_a_pattern_that_matches_the_bundles_own_words_still_gives_a_bundle(repo, pattern):
    command = "echo 1..1; echo ok 1 - é a\\\\b; echo x > {out}/p"
    done = run(
        repo, command=command, result=TAP, products=OUT + "p", tables={"redaction": {"patterns": [pattern]}}
    )
    assert outcome(done)
    assert repo.ask("validate", done.path).status == 0


def encodings(secret):
    raw = secret.encode()
    texts = [secret, quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1]]
    aligned = [base64.b64encode(b"x" * shift + raw) for shift in range(3)]
    return [*(text.encode() for text in [*texts, escape(secret, {'"': "&quot;"})]), *aligned]


# Each piece is written only once the recorder has read the one before it. The filler keeps earlier
# secrets out of the text that the scanner looks back over, which would only slow the test.
SPLIT_WRITER = """
import fcntl, os, sys, termios, time
for text in open(sys.argv[1], "rb").read().split(b"\\0"):
    for cut in range(1, len(text)):
        for piece in (b"<" + text[:cut], text[cut:] + b">\\n" + b"filler\\n" * 1000):
            os.write(1, piece)
            while any(fcntl.ioctl(1, termios.FIONREAD, bytes(4))):
                time.sleep(0.0002)
"""


@settings(max_examples=2)
@given(seed=st.integers(0, 99), marks=st.text(' +/&<"\\%=é' + string.digits, min_size=1, max_size=4))
def test_a_secret_in_each_encoding_and_split_at_any_offset_is_hidden(tmp_path_factory, seed, marks):
    secret = made_up_secret(seed, 12) + marks + made_up_secret(seed + 100, 12)
    folder = tmp_path_factory.mktemp("split")
    (folder / "texts").write_bytes(b"\0".join(forms := encodings(secret)))
    repo = Repo(folder / "repo")
    configure(repo, tables=MODE, command=[*PYTHON, SPLIT_WRITER, str(folder / "texts")])
    done = repo.run("test", *WITH_SECRET, env={"KEY": secret})
    assert outcome(done) == ("PASS", "secret_redacted")
    assert log(done).count(b"(REDACTED)") >= sum(len(form) - 1 for form in forms)
    for form in forms:
        assert_hidden(repo, form.decode(), done)


def test_a_redaction_table_that_spells_out_a_modes_secret_is_sealed_without_it(repo):
    secret = made_up_secret()
    table = {"patterns": [secret], "allow": [{"pattern": secret, "reason": "a mistake"}]}
    tables = {"modes": {"llm": {"secrets": ["LLM"]}}, "redaction": table}
    done = run(
        repo, "--mode", "llm", "--with-llm", command="echo $LLM", tables=tables, environ={"LLM": secret}
    )
    assert outcome(done) == ("PASS", "secret_redacted")
    assert secret.encode() not in everything_kept(repo, done)
