import base64
import hashlib
import json
import pprint

import pytest

from evidence.redact.patterns.builtin import (
    ALIAS_NAMES,
    KNOWN_VERSIONS,
    MARKER,
    RULES_VERSION,
    SHAPES,
    STAND_IN_LOGIN,
)
from evidence.redact.redactor import Redactor
from tests.redact.fakes import HIDDEN, knowing, login, noise, pem, split, streamed, table
from tests.support import SHARED, needs_shared

UPPER = "ABCDEFGHJKLMNPQRSTUVWXYZ234567"
HEX = "0123456789abcdef"
HEADER = "Authorization" + ": "


def b64(text):
    return base64.b64encode(text.encode()).decode()


# The rule, the text before the secret, the secret, the text after it.
SHAPED = [
    ("github-token", "", "ghp_" + "0" * 36, ""),
    ("github-token", "x", "github_pat_" + noise(82), ""),
    ("gitlab-token", "", "glpat-" + noise(20), ""),
    ("aws-access-key", "id%3D", "AKIA" + noise(16, UPPER), "&x"),
    ("aws-secret-key", '"SecretAccessKey": "', noise(40), '"'),
    ("slack-token", "", "xoxb-" + "1234-5678-" + noise(24), ""),
    ("slack-webhook", "https://hooks.slack.com/services/T0A/B0B/", noise(24), ""),
    ("sk-key", "", "sk-" + noise(48), ""),
    ("sk-key", "\x1b[31m", "sk-ant-api03-" + noise(90), "\x1b[0m"),
    ("sk-key", "line\\n", "sk-" + noise(32, HEX), ""),
    ("stripe-key", "", "sk_live_" + noise(24), ""),
    ("google-key", "?key=", "AIza" + noise(35), ""),
    ("npm-token", "", "npm_" + noise(36), ""),
    ("pypi-token", "", "pypi-AgE" + noise(90), ""),
    ("huggingface-token", "", "hf_" + noise(34), ""),
    ("sendgrid-key", "", f"SG.{noise(22)}.{noise(43)}", ""),
    ("docker-token", "", "dckr_pat_" + noise(27), ""),
    ("digitalocean-token", "", "dop_v1_" + noise(64, HEX), ""),
    ("shopify-token", "", "shpat_" + noise(32, HEX), ""),
    ("vault-token", "", "hvs." + noise(95), ""),
    ("age-key", "", "AGE-SECRET-KEY-1" + noise(58, UPPER), ""),
    ("azure-key", "AccountKey=", noise(86) + "==", ";x"),
    ("jwt", "", f"eyJ{noise(17)}.eyJ{noise(40)}.{noise(43)}", "."),
    ("url-password", "redis://:", "hunter2x", "@cache"),
    ("url-password", "https:\\/\\/me:", "h@nter2x", "@example.com"),
    ("authorization-header", HEADER + "Bearer ", noise(12), ""),
    ("authorization-header", "{'authorization': b'token ", noise(40, HEX), "'}"),
    ("authorization-header", '\\"Authorization\\":[\\"Basic ', b64("me:hunter2x"), '\\"]'),
    ("authorization-header", '"name": "Authorization", "value": "Basic ', b64("deploy:hunter2x"), '"'),
    ("url-password", "https://me@corp.example:", noise(20), "@host/x"),
    ("url-password", "jdbc:postgresql://db/app?password=", noise(20), "&ssl=true"),
    ("authorization-header", HEADER + 'Token token="', noise(32), '"'),
    ("authorization-header", HEADER + "Bearer ", "12|" + noise(40), ""),
    ("authorization-header", HEADER + "SSWS ", noise(32), ""),
    ("authorization-header", "JOB-TOKEN: ", noise(32), ""),
    ("authorization-header", "X-Api-Key: ", noise(32), ""),
    ("private-key", "key: ", b64(pem()), ""),
]
SINCE_VERSION_2 = [
    *(("gitlab-token", "", f"gl{kind}-" + noise(20), "") for kind in ("rtr", "wt", "ffct")),
    ("gitlab-token", "", "GR134" + "8941" + noise(20), ""),
    ("gitlab-token", "", f"glrtr-{noise(40)}.01.{noise(9, HEX)}", ""),
    ("gitlab-token", "", f"glwt-{noise(40)}.{noise(9, HEX)}", "."),
    ("google-key", "key=", "AQ." + noise(50), ""),
    ("google-key", "", "ya29.c." + noise(400), ""),
    ("google-key", '"refresh_token": "', f"1//0{noise(30)}-{noise(68)}", '"'),
    *(("vault-token", "", f"hv{kind}." + noise(24), "") for kind in "sbr"),
    ("vault-token", "Root Token: ", "s." + noise(24), ""),
    ("age-key", "", "AGE-SECRET-KEY-PQ-1" + noise(58, UPPER), ""),
    ("aws-bedrock-key", "", "ABSK" + b64("BedrockAPIKey-" + noise(70)), ""),
    ("azure-key", "abc", "8Q~" + noise(34), ""),
    ("slack-token", "", "xoxc-1-" + noise(40), ""),
    ("slack-webhook", "https://hooks.slack.com/triggers/T0A/123/", noise(32, HEX), ""),
    ("service-token", "", "gsk_" + noise(52), ""),
    ("service-token", "", "sb_secret_" + noise(31), ""),
    ("service-token", "", f"tskey-auth-{noise(12)}-{noise(32)}", ""),
    *(
        ("url-password", "postgres://app:", password, "@db/shop")
        for password in [
            "Vt7q/Lm2x",
            "/Vt7qLm2x=",
            "Vt7qLm2x/",
            "7qV+t/L/m2x",
            "Vt/7q@Lm2x",
            "$t7Q/Lm2x",
            "k9/pl4z",
            "7/Vt7qLm2x",
        ]
    ),
    ("url-password", "https:\\/\\/me@corp.example:", "Vt7q\\/Lm2x", "@host"),
    ("url-password", "http://host:80/go?to=amqp://app:", "Vt7q/Lm2x", "@host"),
]
SHAPED += SINCE_VERSION_2


@pytest.mark.parametrize("case", range(len(SHAPED)))
def test_a_shape_is_masked_wherever_the_stream_is_split(case):
    rule, before, secret, after = SHAPED[case]
    data = f"one\n {before}{secret}{after} two".encode()
    expected = f"one\n {before}{HIDDEN}{after} two".encode(), [(rule, 2, 1)]
    redactor = knowing()
    for cut in range(0, len(data), 1 + len(data) // 100):
        assert streamed(redactor, split(data, [cut])) == expected
    assert knowing().scan([data]) == expected[1]


@pytest.mark.parametrize("case", range(len(SINCE_VERSION_2)))
def test_version_1_finds_nothing_that_was_added_later(case):
    assert Redactor(table(), version="1").scan(["".join(SINCE_VERSION_2[case][1:]).encode()]) == []


HARMLESS = [
    "http://localhost:5173/@vite/client http://registry:4873/x/@babel/core https://host:443/u/a@b.example",
    "http://localhost:${PORT}/@fs/x http://host:{port}/A@b http://host:PORT/u/A@b http://host:%d/u/A@b",
    "git+ssh://git@example.com:Owner/Repo@v1 ssh://example.com:owner/repo@main",
    "file://C:/Users/Me/@types/x webpack://app:./node_modules/@x/y oci://host:v1/Image@sha256:" + HEX * 4,
    login("user", "pass/word") + " " + login("user", "password") + "/@scope/name",
    "hvs.read_secret_version_metadata hvs." + "x" * 24 + " AQ.SOME_VERY_LONG_CONSTANT_NAME_OF_A_QUEUE_MODULE",
    "token = s.getAuthorizationTokenForUser sb_secret_replace_this_with_your_own_key xai-grok-code-fast-1",
    "http://localhost:0/@fs/x http://127.0.0.1:1/u/a@b.example",
    "+1//0" + noise(90),
    "AKIA" + "IOSFODNN7EXAMPLE",
    "aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCY" + "EXAMPLEKEY",
    *(
        login("user", word)
        for word in ["pass", "password", "user", "pass%20pass", "pa@ss", "p%40ss", "***", "xxxxx"]
    ),
    *(login("user", word) for word in ["${PW}", "$DB_PW", "{password}", "%s", "%(pw)s", "&lt;pw&gt;"]),
    login("postgres", "postgres", "postgres"),
    login("app", "[REDACTED]"),
    "http://localhost:8080?to=a@example.com http://[::1]:80/@x ssh://git@host:22/x",
    '{"url":"http://host:80","to":"a@example.com"}',
    *(HEADER + value for value in ["Bearer invalid_token", "Bearer test-token-123", "Basic authentication"]),
    HEADER + "Basic " + b64("user:pass"),
    HEADER + "Basic " + b64("Aladdin:open sesame"),
    "task-scheduler-thread-pool-executor-1 sk-learn-compatible-estimator sk-container-id-12",
    "npm_config_user_agent hf_hub_download sk-ecdsa-sha2-nistp256-cert-v01@openssh.com",
    "docker://alpine:3.18@sha256:" + noise(64, HEX),
    "read ACCA" + noise(16, "ACGT") + " Basic internationalization",
    HEADER + "Bearer mockAccessToken, " + HEADER + "AuthorizationDeniedException",
    "sk-ssh-ed25519-cert-v01@openssh.com acme/sk-operator-controller-v1alpha1 sk-SK-C5VTKIMK-BGr3XyQz.js",
    "[http://localhost:3000](mailto:a@b.c) " + login("app", "app_password", "postgresql"),
    pem(label="CERTIFICATE"),
    pem().splitlines()[0] + "\n" + noise(64, HEX) + "\n",
    pem().splitlines()[0] + "\\nnot a key\\n" + pem().splitlines()[-1],
]


@pytest.mark.parametrize("case", range(len(HARMLESS)))
def test_placeholders_and_lookalikes_stay(case):
    assert knowing().text(HARMLESS[case]) == (HARMLESS[case], [])


KEY_STYLES = {
    "plain": lambda key: key,
    "crlf": lambda key: key.replace("\n", "\r\n"),
    "json": json.dumps,
    "spaces": lambda key: key.replace("\n", " "),
    "xml": lambda key: key.replace("\n", "&#10;"),
    "encrypted": lambda key: key.replace("\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\n", 1),
    "logged": lambda key: "".join(f"12:00:01 INFO {line}\n" for line in key.splitlines()),
    "events": lambda key: "".join(json.dumps({"Output": line + "\n"}) + "\n" for line in key.splitlines()),
    "pprint": lambda key: "\n ".join(map(repr, key.splitlines(keepends=True))),
    "readlines": lambda key: repr(key.splitlines(keepends=True)),
    "splitlines": lambda key: json.dumps(key.splitlines()),
    "joined": lambda key: " +\n  ".join(map(json.dumps, key.splitlines(keepends=True))),
    "cut-off": lambda key: key[:200],
}


@pytest.mark.parametrize("style", KEY_STYLES)
def test_every_line_of_a_private_key_is_masked(style):
    data = KEY_STYLES[style](pem()).encode()
    output, hits = streamed(knowing(), [data])
    assert [hit.rule for hit in hits] == ["private-key"]
    assert not [line for line in pem().splitlines()[1:-1] if line[:16].encode() in output]
    assert output.count(b"\n") == data.count(b"\n")
    assert streamed(knowing(), split(data, range(0, len(data), 3))) == (output, hits)
    assert knowing().scan([output]) == []
    if style == "events":
        assert all(json.loads(line)["Output"] for line in output.splitlines())


@pytest.mark.parametrize("width", [70, 80, 100, 0])
def test_no_piece_of_a_wrapped_or_shortened_key_is_left(width):
    key = pem(1200)
    text = pprint.pformat(key.encode(), width=width) if width else repr(key)[:110] + "..." + repr(key)[-120:]
    output, _ = knowing().text(text)
    body = "".join(key.splitlines()[1:-1])
    assert not [place for place in range(len(body) - 8) if body[place : place + 8] in output]


def test_a_token_between_the_lines_of_a_long_key_is_masked():
    token = "ghp_" + noise(36)
    lines = [f"log {line}" for line in pem(6000).splitlines()]
    lines[100] += f" {token}"
    output, hits = knowing("a-b c-d").text("\n".join(lines).replace(lines[110], lines[110] + " a-b c-d"))
    assert token not in output and "a-b" not in output
    assert len(hits) == 3


@needs_shared
def test_real_logs_and_reports_come_out_unchanged():
    redactor = knowing(noise(32), "my-test-password-1", pem(), login("app", noise(14)), of_mode=False)
    files = [
        path for name in ("clean-logs", "reports") for path in (SHARED / name).rglob("*") if path.is_file()
    ]
    assert len(files) > 48
    for path in files:
        assert streamed(redactor, [path.read_bytes()], aliases=False) == (path.read_bytes(), []), path.name


@pytest.mark.parametrize(("version", "digest"), [("1", "963c25e232f2869d"), ("2", "542eacc82e61a4d5")])
def test_a_version_never_changes(version, digest):
    """Sealed bundles are rescanned under it. Add a version; do not update this digest."""
    frozen = json.dumps([MARKER.decode(), ALIAS_NAMES, STAND_IN_LOGIN, SHAPES[version]])
    assert hashlib.sha256(frozen.encode()).hexdigest()[:16] == digest
    assert {version, RULES_VERSION} <= KNOWN_VERSIONS
