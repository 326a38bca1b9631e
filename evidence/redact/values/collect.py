"""Collects the secret values that the environment holds."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import field

from evidence.model.startup import dataclass, lazy_regex
from evidence.redact.patterns.builtin import STAND_IN_LOGIN
from evidence.redact.values.entropy import looks_random
from evidence.redact.values.names import holds_secret, secret_fields, secret_json_fields, url_credentials

SHORTEST_AMBIENT = 12
"""Shorter values, such as `POSTGRES_PASSWORD=postgres`, would mask ordinary text. See `given_secrets`."""

# Base64 can start with a slash too, but hardly with a word between two.
_PATH = lazy_regex(
    r"(?:~/|\.\.?/|[A-Z]:\\|/\.?[A-Z]?[a-z_-]+/).*|/[a-z_.-]+|[\w./-]+\.(?:json|pem|key|txt)"
    r"|[a-z_.-]+(?:/[a-z_.-]+[0-9]*)+|[\w.-]+(?:/[\w.-]+)+\.[a-z]{2,4}"
)
_REFERENCE = lazy_regex(r"\$\{.*\}|\$\(.*\)|\$[A-Z_]+|<[\w -]+>|[*X-]+|(?:op|vault|file)://.*|arn:aws:.*")
# Under a secret's name these are settings, and masking them would garble ordinary text.
_NO_PASSWORD = lazy_regex(
    r"(?s).{0,3}|[a-z]{4,5}|[0-9.]{4,5}"
    r"|(?i:true|false|(?:en|dis)abled?|required|optional|default|bearer|digest|session|oauth2?)"
)
_FOR_TESTS = lazy_regex(r"(?i)(?:test|dummy|fake|example)[-_]")
_PROSE = lazy_regex(r"CI_(?:COMMIT|MERGE_REQUEST)_.*|.*_(?:MESSAGE|TITLE|BODY|DESCRIPTION)")
# A password in base64 may start like a port and a path, which the built-in shapes take it for.
_PORT_LIKE_PASSWORD = lazy_regex(r"[\w+:-]+://(?!localhost:)[\w-]*:([0-9]{1,5}/[A-Za-z0-9+/=]+)@[^@]+")
_PUBLIC = lazy_regex(r"(?i)PUBLIC|PUBLISHABLE|(?:^|_)(?:ID|SHA\d*|COMMIT|VERSION)$")
_LONG_WORD = lazy_regex(r"(?<![\w+-])[\w+-]{16,}(?![\w+.-])")  # Before a dot, it is a host's name.
# Base64 has slashes, and some keys have dots. A class's path starts with a word, and a host ends in one.
_KEY_IN_PARTS = lazy_regex(r"\A(?=.*[A-Z])(?![a-z_]{3,}\.|.*\.[a-z]{2,}(?:/|\Z))[\w+/=.-]{24,}\Z")
_ENDPOINT = lazy_regex(r"[a-z][a-z0-9+.-]*://[^/]*(?:/[a-z._-]*[0-9]{0,2})*")


@dataclass(frozen=True)
class KnownSecret:
    """A secret value, and the variable that holds it."""

    name: str
    value: str = field(repr=False)
    of_mode: bool = False
    """A mode's secret is masked however short it is, and whatever `allow` says."""


def known_secrets(
    environ: Mapping[str, str], mode_secrets: Collection[str], committed: Collection[str]
) -> list[KnownSecret]:
    """Return the mode's secrets, then all others in `environ` that are not among the `committed` values."""
    secrets = [KnownSecret(name, environ[name], True) for name in sorted(mode_secrets) if environ.get(name)]
    seen = {secret.value for secret in secrets} | set(committed)
    for name, value in sorted(environ.items()):
        if value not in seen:
            for secret in _ambient(name, value):
                if len(secret.strip()) >= SHORTEST_AMBIENT and secret not in seen:
                    seen.add(secret)
                    secrets.append(KnownSecret(name, secret))
    return secrets


def given_secrets(variables: Iterable[tuple[str, str]]) -> list[KnownSecret]:
    """Return the secrets, short ones too, in variables that the steps are given on purpose."""
    return [
        KnownSecret(name, secret)
        for name, value in variables
        for secret in _ambient(name, value)
        if not (_NO_PASSWORD.fullmatch(secret.strip()) or is_stand_in(secret))
    ]


def random_values(variables: Iterable[tuple[str, str]]) -> list[KnownSecret]:
    """Return the long random texts in a file of private variables, whose names may not say what they are."""
    return [
        KnownSecret(name, text)
        for name, value in variables
        if not (_PUBLIC.search(name) or _points_elsewhere(value))
        for text in _KEY_IN_PARTS.findall(value) + _LONG_WORD.findall(value)
        if re.search("[0-9]", text) and looks_random(text)
    ]


def _ambient(name: str, value: str) -> list[str]:
    """Return the secrets in one variable: its whole value, or the credentials inside it."""
    if holds_secret(name, value) and not _ENDPOINT.fullmatch(value):
        return [] if _points_elsewhere(value) or (_FOR_TESTS.match(value) and is_stand_in(value)) else [value]
    if _PROSE.fullmatch(name):  # It may quote any URL or option.
        return []
    found = [value[start:end] for start, end in url_credentials(value) if not _is_user(value, start, end)]
    found += [*secret_fields(value), *secret_json_fields(value)]
    if (login := _PORT_LIKE_PASSWORD.fullmatch(value)) and looks_random(login[1]) and "@sha256:" not in value:
        found.append(login[1])
    return [
        text
        for text in found
        if not (is_stand_in(text) or _points_elsewhere(text) or _ENDPOINT.fullmatch(text))
    ]


def _points_elsewhere(value: str) -> bool:
    """Whether a value is a path or a reference to a secret, and not the secret itself."""
    return bool(_REFERENCE.fullmatch(value) or _PATH.fullmatch(value))


def is_stand_in(password: str) -> bool:
    """Whether a password is a placeholder such as `test_password` or `${DB_PASSWORD}`."""
    return len(password) < 128 and bool(re.match(STAND_IN_LOGIN, f":{password}@"))


def _is_user(url: str, start: int, end: int) -> bool:
    """Whether a URL's login is a user's name (`ssh://deploy@host`), not a token (`https://3f9a@host`)."""
    return url.endswith("://", 0, start) and sum(map(str.isdigit, url[start:end])) < 2
