import codecs

import pytest

from evidence.model.config_file import parse_config
from evidence.model.errors import UsageError

BASE = '[scenarios.a]\ncommand = "true"\n'
STEP = '[[scenarios.b.steps]]\nname = "s"\ncommand = "true"\n'
COMPARE = '[scenarios.b.compare]\ncases = "*"\nrunners = { x = "a", y = "b" }\n'


def mistakes(text):
    with pytest.raises(UsageError) as caught:
        parse_config(text.encode() if isinstance(text, str) else text)
    return caught.value.findings


def digest(text, reference="a"):
    return parse_config(text.encode() if isinstance(text, str) else text).scenario_sha256(
        reference, "strict", "deterministic"
    )


@pytest.mark.parametrize(
    ("text", "key", "nearest"),
    [
        (BASE + "timout = 5", "scenarios.a.timout", "timeout"),
        (BASE + "Copy = []", "scenarios.a.Copy", "copy"),
        (BASE + "[capability.x]", "capability", "capabilities"),
        (BASE + 'result = { fromat = "tap" }', "scenarios.a.result.fromat", "format"),
        (
            BASE + STEP + 'console = [{ send = "x", expct = "y" }]',
            "scenarios.b.steps[0].console[0].expct",
            "expect",
        ),
        (BASE + '[capabilities.c]\nscenario = "a"\nmin_pased = 1', "capabilities.c.min_pased", "min_passed"),
        (
            BASE + '[capabilities.c]\nscenario = "a"\nrequires = { oss = "x" }',
            "capabilities.c.requires.oss",
            "os",
        ),
    ],
)
def test_an_unknown_key_is_named_with_the_nearest_known_one(text, key, nearest):
    [found] = mistakes(text)
    assert found.code == "bad_config"
    assert found.message.startswith(f"{key}:")
    assert found.hint.startswith(f"Did you mean `{nearest}`?")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no scenario has a command"),
        ("scenarios = 1", "should be a table"),
        ("schema_version = 2\n" + BASE, "reads only 1"),
        ("[scenarios.a]\ncommand = []", "is empty"),
        ('[scenarios.a]\ncommand = ["sleep", 1]', "put numbers in quotes"),
        ('[scenarios."a b"]\ncommand = "true"', "an id is"),
        ("[scenarios.a]\ncommand = \u201ctrue\u201d", "not valid TOML"),
        (BASE + 'timeout = "5"', "without quotes"),
        (BASE + "timeout = 0", "greater than 0"),
        (BASE + "settings = { x = nan }", "not a usable number"),
        (BASE + 'env = { A = "\\u0000" }', "NUL"),
        (BASE + "env = { A = 1 }", "in quotes"),
        (BASE + 'pass_env = ["EVIDENCE_SIGNING_KEY"]', "signing key"),
        (BASE + 'ready = "("', "invalid pattern"),
        (BASE + "seed = { default = 18446744073709551616 }", "less than or equal"),
        (BASE + "seed = { pattern = 'seed' }", "needs a group"),
        (BASE + 'result = { format = "summary", pattern = "x" }', "needs a `pattern` with two of the groups"),
        (BASE + 'result = { path = "x.xml" }', "needs a `format`"),
        (BASE + "attachments = ['out\\a.png']", "with `/`"),
        (BASE + 'attachments = ["/etc/*"]', "relative"),
        (BASE + 'modes = ["llm"]', "no mode `llm`"),
        (BASE + 'extends = "b"\n[scenarios.b]\nextends = "a"', "cycle: a -> b -> a"),
        (BASE + 'extends = "z"', "no scenario `z`"),
        (BASE + STEP + STEP, "two steps are named"),
        (BASE + '[scenarios.b]\ncommand = "x"\n' + STEP, "belongs in a step"),
        (BASE + COMPARE, "either `oracle` or `expected`"),
        (BASE + COMPARE + 'oracle = "z"', "not one of the runners"),
        (BASE + COMPARE + 'oracle = "x"\nexempt = [{ case = "c", reason = " " }]', "needs a reason"),
        (BASE + '[paths]\nartifacts = "../out"', "below the project root"),
        (BASE + '[paths]\nbaselines = "artifacts/pins"', "separate folders"),
        (BASE + '[paths]\nmatrix = "src/main.py"', "Markdown"),
        (BASE + '[project]\ndefault_profile = "x"', "no profile `x`"),
        (BASE + '[modes.deterministic]\nsecrets = ["K"]', "gets no secrets"),
        (BASE + f"[redaction]\npatterns = {['x'] * 501}", "more than 500 patterns"),
        (BASE + "[scenarios.b]\nready_port = true\n" + COMPARE + 'oracle = "x"', "cannot be a server"),
        (BASE + "[capabilities.c]", "needs a `scenario`"),
        (BASE + '[capabilities.c]\nscenario = "a+z"', "no scenario `z`"),
        (BASE + '[capabilities.c]\nscenario = "a+a"', "twice"),
        (BASE + '[capabilities.c]\nscenario = "a"\nseeds = [1, 1]', "repeats a seed"),
        (BASE + '[capabilities.c]\nscenario = "a"\n[capabilities.C]\nscenario = "a"', "is taken"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(text, cause):
    [found] = mistakes(text)
    assert found.code == "bad_config"
    assert cause in found.message


def test_all_mistakes_are_reported_and_no_value_is_echoed():
    found = mistakes(BASE + 'timeout = "hunter2"\nnope = "hunter2"\n')
    assert len(found) == 2
    assert "hunter2" not in repr(found)


def test_deep_nesting_is_past_the_limit():
    for depth in (101, 5000):
        assert mistakes(BASE + "settings.x = " + "[" * depth + "]" * depth)[0].code == "limit_exceeded"


def test_a_file_as_windows_saves_it_is_the_same_file():
    text = '[scenarios.a]\ncommand = """\necho é\necho two\n"""\n'
    assert digest(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()) == digest(text)
    for encoding in ("utf-16", "cp1252"):
        assert "not UTF-8" in mistakes(text.encode(encoding))[0].message


def test_a_formats_letter_case_does_not_matter():
    assert (
        parse_config((BASE + 'result = { format = "JUnit" }').encode()).config.scenarios["a"].result.format
        == "junit"
    )


def test_extends_replaces_each_key_whole_through_a_chain():
    text = '[scenarios.c]\nextends = "b"\nenv = { C = "3" }\n[scenarios.b]\nextends = "a"\ntimeout = 5\n'
    written = parse_config((text + BASE + 'env = { A = "1" }').encode()).raw["scenarios"]
    assert written["c"] == {"command": "true", "timeout": 5, "env": {"C": "3"}}


def test_the_scenario_digest_sees_what_was_written_and_nothing_else():
    plain = digest(BASE)
    assert digest('# note\n[scenarios.z]\ncommand = "true"\n[scenarios.a]\nextends = "z"') == plain
    assert digest(BASE + "timeout = 3600") != plain
    assert digest(BASE + '[profiles.strict]\nenv = { A = "1" }') != plain
    assert digest(BASE + STEP, "a+b") != digest(BASE + STEP, "b+a")
