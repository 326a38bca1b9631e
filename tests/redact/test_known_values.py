import base64
import json
import os
import shlex
import string
import textwrap
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evidence.redact import masker
from evidence.redact.values.collect import KnownSecret, known_secrets
from evidence.redact.values.matcher import ValueMatcher
from tests.redact.fakes import ALNUM, HIDDEN, knowing, login, noise, pem, split, streamed

SECRET = noise(40)


def in_json(value):
    return json.dumps(value)[1:-1]


def lower_escapes(value):
    return "".join(char if char in ALNUM else "%" + char.encode().hex("%") for char in value)


ESCAPED = {
    "raw": lambda value: value,
    "url": lambda value: quote(value, safe=""),
    "url-plus": quote_plus,
    "url-partly": lambda value: quote(value, safe="/!*'()"),
    "url-lower": lower_escapes,
    "url-twice": lambda value: quote(quote(value)),
    "json": in_json,
    "json-twice": lambda value: in_json(in_json(value)),
    "json-php": lambda value: in_json(value).replace("/", "\\/"),
    "json-go": lambda value: in_json(value).replace("<", "\\u003c").replace("&", "\\u0026"),
    "json-all": lambda value: "\\u" + value.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u"),
    "xml": lambda value: escape(value, {'"': "&quot;", "'": "&apos;"}),
    "xml-decimal": lambda value: "".join(f"&#{ord(char)};" for char in value),
    "xml-hex": lambda value: "".join(char if char in ALNUM else f"&#x{ord(char):X};" for char in value),
    "repr-in-xml": lambda value: escape(repr(value)[1:-1]),
    "repr-bytes": lambda value: repr(value.encode())[2:-1],
    "shell": lambda value: shlex.quote(value),
    "bash-trace": lambda value: value.replace("'", "'\\''"),
    "bash-q": lambda value: "".join("\\" + char if char in string.punctuation else char for char in value),
    "hex": lambda value: value.encode().hex(),
    "hex-upper": lambda value: value.encode().hex().upper(),
    "hex-spaced": lambda value: value.encode().hex(" "),
    "decimal-spaced": lambda value: " ".join(map(str, value.encode())),
    "decimal-list": lambda value: str(list(value.encode()))[1:-1],
    "decimal-json": lambda value: ",".join(map(str, value.encode())),
    "upper": str.upper,
    "lower": str.lower,
    "coloured": lambda value: "\x1b[1;31m".join(value),
    "utf-16": lambda value: value.encode("utf-16-le").decode(errors="surrogateescape"),
}
SPECIAL = string.punctuation + " é€😀"
values = st.builds(
    lambda size, specials, seed: "k" + noise(size, ALNUM + specials * 4, seed) + "Z",
    st.integers(10, 48),
    st.text(SPECIAL, max_size=5),
    st.integers(0, 999),
)


@pytest.fixture(params=["direct", "sieved"])
def _either_path(request, monkeypatch):
    if request.param == "sieved":
        monkeypatch.setattr(masker, "SMALL", 0)


@pytest.mark.usefixtures("_either_path")
@settings(max_examples=25)
@given(values, st.integers(0, 400))
def test_no_spelling_of_a_secret_gets_through(value, cut):
    redactor = knowing(value)
    for name, spell in ESCAPED.items():
        data = os.fsencode(f"<< {spell(value)} >>\n")
        output, hits = streamed(redactor, split(data, [cut % len(data)]))
        assert output.replace(b"'", b"").replace(b"\0", b"") == f"<< {HIDDEN} >>\n".encode(), name
        assert (output, hits) == streamed(redactor, [data]), name


@pytest.mark.usefixtures("_either_path")
@settings(max_examples=20)
@given(values, st.integers(0, 99))
def test_base64_is_masked_at_every_alignment(value, cut):
    redactor = knowing(value)
    for shift in range(3):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            data = encode(b"u" * (6 + shift) + value.encode() + b"tail")
            output, _ = streamed(redactor, split(data, [cut % len(data)]))
            before, after = output.split(HIDDEN.encode())
            assert len(before) <= 11 and len(after) <= 9


@pytest.mark.parametrize("offset", range(0, 57, 4))
def test_wrapped_base64_keeps_at_most_a_scrap_before_the_line_break(offset):
    data = base64.encodebytes(bytes(offset) + SECRET.encode() + bytes(30))
    output, _ = streamed(knowing(SECRET), split(data, range(0, len(data), 7)))
    assert len(output.replace(HIDDEN.encode(), b"").translate(None, b"A=\n")) <= 12


def test_a_secret_is_masked_at_every_split():
    value = 's3 "é/' + noise(10)
    redactor = knowing(value)
    for spell in (in_json, quote_plus, ESCAPED["xml-hex"], ESCAPED["coloured"]):
        data = f"= {spell(value)} =".encode()
        for cut in range(len(data)):
            assert streamed(redactor, split(data, [cut]))[0] == f"= {HIDDEN} =".encode()


RESTYLED = {
    "pytest": (f"'{SECRET[:12]}...{SECRET[-13:]}'", f"'{HIDDEN}...{HIDDEN}'"),
    "short-ends": (f"'{SECRET[:4]}...{SECRET[-4:]}'", f"'{HIDDEN}...{HIDDEN}'"),
    "unittest": (f"'{SECRET[:5]}[30 chars]{SECRET[-5:]}'", f"'{HIDDEN}[30 chars]{HIDDEN}'"),
    "vitest": (f"'{SECRET[:20]}…'", f"'{HIDDEN}…'"),
    "prefix": (f"using {SECRET[:6]}", f"using {HIDDEN}"),
    "middle": (f"- {SECRET[11:21]}\n", f"- {HIDDEN}\n"),
    "diff": (f"+ {SECRET[:20]}#{SECRET[21:]}", f"+ {HIDDEN}#{HIDDEN}"),
    "wrapped": (textwrap.fill(SECRET, 19, subsequent_indent=" "), f"{HIDDEN}\n {HIDDEN}\n {HIDDEN}"),
}


@pytest.mark.usefixtures("_either_path")
@pytest.mark.parametrize("style", RESTYLED)
def test_parts_of_a_secret_are_masked(style):
    text, expected = RESTYLED[style]
    redactor = knowing(SECRET)
    for cut in range(len(text)):
        assert streamed(redactor, split(text.encode(), [cut]))[0].decode() == expected


ACCOUNT = {"type": "service_account", "token_uri": "https://oauth2.example.com/token", "private_key": pem()}
# The secret, what gives it away when printed alone, and what does not.
STRUCTURED = {
    "url": (login("app", "Tr0ub%40dor"), ["Tr0ub@dor"], ["https://app", "db.example.test/app"]),
    "long-url": (
        f"https://hooks.example.com/services/{'incoming/' * 9}{noise(24)}",
        [noise(24)],
        [f"https://hooks.example.com/services/{'incoming/' * 4}"],
    ),
    "json": (
        json.dumps(ACCOUNT | {"password": "hunter2x", "id": noise(20)}, indent=2),
        ["hunter2x", noise(20), *pem().splitlines()[1:-1]],
        ["{", "}", '"type": "service_account",', ACCOUNT["token_uri"], '"private_key"'],
    ),
    "pem": (pem(), pem().splitlines()[1:-1], [pem().splitlines()[0], pem().splitlines()[-1]]),
    "pem-in-a-line": (in_json(pem()), pem().splitlines()[1:-1], [pem().splitlines()[0]]),
    "lines": (
        "{\nfirst line of it\nand the second\n}",
        ["first line of it", "and the second"],
        ["{", "line"],
    ),
    "ini": (f"[default]\nuser = deployment\nkey = {noise(9)}", [noise(9)], ["[default]", "deployment"]),
    "connection": ("Server=db.example.test;Pwd=hunter2x;", ["hunter2x"], ["Server=db.example.test"]),
    "login": ("deployment:hunter2x", ["hunter2x"], ["deployment"]),
    "words": ("test-secret-password-123", [], ["test-secret", "secret-password", "test_password_123"]),
    "provider": ("sk-ant-api03-" + noise(40), [noise(40)[:9]], ["sk-ant-api03-..."]),
}


@pytest.mark.parametrize("kind", STRUCTURED)
def test_private_parts_are_masked_and_public_parts_are_not(kind):
    value, private, public = STRUCTURED[kind]
    redactor = knowing(value, of_mode=kind != "words")
    assert redactor.texts(private)[0] == [HIDDEN] * len(private)
    assert redactor.texts(public) == (public, [])
    assert redactor.text(value)[1]


@pytest.mark.parametrize("value", ["q", "41", "ab1", "n0t", "%41", "!!", "\udcff\udcfe", "é"], ids=range(8))
def test_a_modes_secret_is_masked_however_short_and_whatever_is_allowed(value):
    redactor = knowing(value, allow=[".+"])
    for before in (b" ", b"%", b"\\"):
        output, hits = streamed(redactor, [before, os.fsencode(value), b" "])
        assert os.fsencode(value) not in output
        assert hits == [("variable V0", 1, 1)]


def test_a_short_secret_keeps_its_case():
    assert knowing("Pass").text("PASSED pass Pass")[0] == f"PASSED pass {HIDDEN}"


def test_allow_frees_an_ambient_value():
    assert knowing(SECRET, of_mode=False, allow=[SECRET]).text(SECRET) == (SECRET, [])


def test_a_secret_that_holds_an_aliased_folder_is_masked():
    assert knowing("/home/u/open sesame").text("/home/u/open sesame")[0] == HIDDEN


def test_a_known_part_of_a_token_does_not_hide_the_rest():
    assert knowing(SECRET).text(f"ghp_{noise(20)}{SECRET[:10]}{noise(6)}")[0] == HIDDEN


@pytest.mark.parametrize("ellipsis", ["...", "\N{HORIZONTAL ELLIPSIS}", "[30 chars]", "\\u2026"])
def test_the_prefilter_takes_a_short_prefix_only_before_an_ellipsis(ellipsis):
    matcher = ValueMatcher([KnownSecret("V", "0Cda" + SECRET)])
    for text, is_suspect in ((b"id=3f0cda91", False), (f"0Cda{ellipsis}".encode(), True)):
        assert bool(list(matcher.regions(text, 0, len(text)))) == is_suspect


def test_twelve_characters_of_a_modes_secret_count_even_as_words():
    wrapped = "password=SuperSecretPas\n0040: sword123!"
    assert knowing("SuperSecretPassword123!").text(wrapped)[0].startswith(f"password={HIDDEN}\n")


def test_a_secret_inside_a_json_value_is_known_whatever_the_variable_is_called():
    password = "q7" + "Zr4mVx9Lk2Tw8p"
    settings = (
        f'{{"db": {{"host": "database.internal", "password": "{password}", "zip_key": "user-profile"}}}}'
    )
    assert [secret.value for secret in known_secrets({"APP_CONFIG": settings}, (), ())] == [password]
