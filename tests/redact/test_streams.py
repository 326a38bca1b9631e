import json
import random
import tracemalloc
from xml.etree import ElementTree
from xml.sax.saxutils import escape, quoteattr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evidence.model.errors import UsageError
from evidence.model.limits import KIB, MIB
from evidence.redact import masker
from tests.redact.fakes import HIDDEN, knowing, login, noise, pem, split, streamed

SECRET = noise(24)
AWKWARD = 'n"<&\\ é' + noise(9) + '"'
TOKEN = "ghp_" + noise(36)
PLACEHOLDER = login("postgres", "postgres", "postgres")
PIECES = [
    *(SECRET, SECRET[:9], SECRET[9:], SECRET[-3:], AWKWARD, json.dumps(AWKWARD), "zq", TOKEN, TOKEN[:20]),
    *("ghp_" + "0" * 36, "sk-" + noise(24), "AKIA" + "IOSFODNN7EXAMPLE", PLACEHOLDER, login("a", "hunter2x")),
    *("Authorization: Bearer ", "://", pem(100), pem(100)[:32], "/home/u", "/home/u/repo", "$HOME", HIDDEN),
    *(HIDDEN[:4], "\x1b[0m", "...", "&amp;", "%41", "]]>", "</", "é", "key=", "ab", "12", "1234"),
    *' \n"\\:@/.,a]\0',
]
PATTERNS = [
    *("[A-Z]{4,}", r"\$\w+", r"key=\S+", r"\bab", r"ab\b", r"\d{4}", "a|ab", "^a", "b$", r"\(.*\)", "é+"),
    *('"[^"]+"', r"key=.*", r"(?s)12.*?ab", r"\Ba", "(?i)RED", r"ab(12)?"),
]
ALLOWANCES = ["ghp_0{36}", "1234", "key=ab", "ab12", r"key=\w+ "]

texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
tables = st.fixed_dictionaries(
    {
        "patterns": st.lists(st.sampled_from(PATTERNS), max_size=3),
        "allow": st.lists(st.sampled_from(ALLOWANCES), max_size=2),
    }
)


@settings(max_examples=150)
@given(texts, tables, st.lists(st.integers(0, 999), max_size=12))
def test_splitting_changes_nothing_and_the_validator_accepts_the_output(text, table, cuts):
    recorder, validator = knowing(SECRET, AWKWARD, "zq", **table), knowing(aliases={}, **table)
    data = text.encode()
    output, hits = streamed(recorder, [data])
    assert streamed(recorder, split(data, [cut % (len(data) + 1) for cut in cuts])) == (output, hits)
    assert recorder.text(text) == (output.decode(), hits)
    assert validator.scan([output]) == []
    assert validator.texts([output.decode()])[1] == []
    assert not [secret for secret in (SECRET, TOKEN, "zq") if secret.encode() in output]


@settings(max_examples=60)
@given(st.lists(texts, max_size=40), tables)
def test_texts_is_text_on_each(values, table):
    redactor = knowing(SECRET, **table)
    each = [redactor.text(value) for value in values]
    outputs, hits = redactor.texts(values)
    assert outputs == [output for output, _ in each]
    for rule, line, count in hits:
        counts = [sum(hit.count for hit in found if hit.rule == rule) for _, found in each]
        assert count == sum(counts)
        assert counts[line - 1] and not any(counts[: line - 1])
    assert {hit.rule for hit in hits} == {hit.rule for _, found in each for hit in found}


@settings(max_examples=100)
@given(texts, tables)
def test_repeated_placeholders_hide_nothing(text, table):
    redactor = knowing(**table)
    data = f"x {PLACEHOLDER} ghp_{'0' * 36} 1234 key=ab \n{text}\n".encode() * 2
    expected = streamed(redactor, [data])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(masker, "_STEP", 1)
        assert streamed(redactor, [data]) == expected


@given(st.binary(max_size=300), st.lists(st.integers(0, 300), max_size=5))
def test_clean_bytes_come_out_as_they_went_in(data, cuts):
    assert streamed(knowing(SECRET, patterns=["ACME-[0-9]+"]), split(data, cuts)) == (data, [])


def test_any_string_survives():
    text = "\ud800 \udcff \ud83d\ude00 \0 é"
    assert knowing(SECRET).text(text + SECRET)[0] == text + HIDDEN


@settings(max_examples=150)
@given(texts.map(lambda text: text.replace("\0", "").replace("\x1b", "")))
def test_json_and_xml_stay_well_formed(text):
    redactor = knowing(SECRET, AWKWARD, patterns=[r"key=\S+", "ab..", "12[^ ]{1,3}"])
    text = text.replace("key=", "key=v").replace("ab", "abcd").replace("12", "123")
    document = json.dumps({"a": text, "b": [text, 1], "c": None}, separators=(",", ":"))
    assert list(json.loads(redactor.text(document)[0])) == ["a", "b", "c"]
    cdata = text.replace("]]>", "").replace("<", "").replace('"', "")
    report = f"<r><a b={quoteattr(text)}/><c>{escape(text)}</c><d><![CDATA[[{cdata}]>]]></d></r>"
    if "]]>]" not in report:
        assert [child.tag for child in ElementTree.fromstring(redactor.text(report)[0])] == ["a", "c", "d"]


def test_a_pattern_keeps_the_quotes_inside_its_match():
    output, _ = knowing(patterns=['"pin": "[^"]+"', r"pw=\S+"]).text('{"pin": "1 2"} pw="ab"')
    assert output == f'{{"{HIDDEN}": "{HIDDEN}"}} {HIDDEN}"{HIDDEN}"'


@pytest.mark.parametrize(
    "text", ["Password: ", "> ", "$ ", "Name? ", "....", f"{SECRET[:3]}\n", "key=\n", "/home\n"]
)
def test_prompts_and_whole_lines_show_at_once(text):
    redactor = knowing(SECRET, "pass phrase of words", pem(), patterns=[r"key=\s*\S+", "ACME-[0-9a-f]{32}"])
    assert redactor.stream().feed(text.encode()) == text.encode()


def test_only_the_tail_that_could_match_is_held():
    stream = knowing(patterns=["ACME-[0-9]{4}"]).stream()
    assert [stream.feed(chunk) for chunk in (b"id: ACME-1", b"2", b"! ")] == [b"id: ", b"", b"ACME-12! "]


def test_a_pattern_spans_lines_only_where_it_says_so():
    assert knowing(patterns=[r"a\s+b"]).text("a\nb") == ("a\nb", [])
    assert streamed(knowing(patterns=[r"(?s)a.*?b"]), [b"a\n", b"1\n", b"b"])[0].decode() == "\n".join(
        [HIDDEN] * 3
    )


def test_a_pattern_matches_through_invalid_bytes():
    assert streamed(knowing(patterns=[r"pw=\S+"]), [b"pw=a\xffb c"])[0] == f"{HIDDEN} c".encode()


@pytest.mark.parametrize("pattern", ["x*", r"\b", "^", "a|", "(?:x?)$", r"\400"])
def test_a_pattern_that_can_be_empty_or_names_no_byte_is_refused(pattern):
    for table in ({"patterns": [pattern]}, {"allow": [pattern]}):
        with pytest.raises(UsageError) as refusal:
            knowing(**table)
        assert refusal.value.findings[0].code == "bad_config"


def test_an_allowance_frees_only_what_it_covers():
    zeros = "ghp_" + "0" * 36
    redactor = knowing(allow=["ghp_0{36}", pem().splitlines()[1].replace("+", r"\+")])
    assert redactor.text(f"{zeros} {zeros}1 {TOKEN}")[0] == f"{zeros} {HIDDEN} {HIDDEN}"
    assert redactor.text(pem()) == (pem(), [])


def test_a_marker_does_not_hide_a_token_from_the_validator():
    assert knowing().scan([f"\n{HIDDEN}{TOKEN}{HIDDEN}\n{TOKEN}".encode()]) == [("github-token", 2, 2)]


# What comes first, what repeats for ever, and how many times 256 KiB of it to feed.
ENDLESS = {
    "no-newline": ("", "x", 24),
    "prefixes": ("", "eyJsk_ghp_://a:", 24),
    "token": ("ghp_", "a", 24),
    "key": (pem()[:32], pem().splitlines()[1] + "\n", 8),
    "armour": ("", pem()[:31], 24),
    "pattern": ("key=", "v ", 24),
    "far-apart": ("", "<" * 9000 + ">", 2),
    "dense": ("", "zq" + " " * 200, 1),
    "colours": (SECRET[:5], "\x1b[0m", 2),
}


@pytest.mark.parametrize("kind", ENDLESS)
def test_endless_input_is_not_held(kind):
    start, unit, rounds = ENDLESS[kind]
    redactor = knowing(SECRET, "zq", patterns=["key=.+", "<+>"])
    chunk = unit.encode() * (256 * KIB // len(unit))
    stream = redactor.stream()
    outputs = [stream.feed(start.encode() + chunk)]
    tracemalloc.start()
    for _ in range(rounds - 1):
        outputs[1:] = [stream.feed(chunk)]
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    outputs.append(stream.finish())
    assert kept < MIB and len(outputs[-1]) < 80 * KIB
    if kind in ("token", "key", "pattern"):
        assert unit.encode() * 4 not in b"".join(outputs) and len(stream.hits) == 1


def test_long_matches_do_not_depend_on_the_split():
    chance = random.Random(1)
    redactor = knowing(SECRET, patterns=["key=.+", "<[a-z<]+>"])
    pieces = [
        "key=",
        "<",
        ">",
        "ghp_",
        " ",
        "\n",
        '"',
        SECRET,
        pem()[:32],
        "a" * 3000,
        "A" * 40000,
        pem(9000),
    ]
    for _ in range(6):
        data = "".join(chance.choices(pieces, k=14)).encode()
        output, hits = streamed(redactor, [data])
        assert streamed(redactor, split(data, chance.choices(range(len(data)), k=20))) == (output, hits)
        assert knowing(patterns=["key=.+", "<[a-z<]+>"]).scan([output]) == []
