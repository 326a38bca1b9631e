"""Recognises the names of secrets, and masks a configuration by them."""

import re
from collections.abc import Iterator
from typing import TypeVar, cast

from evidence.model.startup import lazy_regex
from evidence.redact.patterns.builtin import SLASH_LOGIN
from evidence.redact.values.entropy import looks_random

T = TypeVar("T")

MASK = "***"

_WORD = lazy_regex(r"[Ss]3(?![A-Za-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = lazy_regex(
    r"\w*(?:password|passwd|passphrase|passcode|secret|token|credential)s?|creds"
    r"|\w*(?:api|access|secret|private|priv|signing|auth|master|license|app)keys?|pass|sshpass|pwd|pw|pats?"
    r"|jwts?|psk|auth|authorization|bearer|cookie|webhook|keys?"
)
# A secret word that is joined to another, as in DBPASS or TOKENPROD, may be there by chance.
_JOINED_WORD = lazy_regex(
    r"(?!tokeni[sz]|secretar|passwordless|(?:old|ask|by|com|pub|public|cache|sort|host|gpg|hot|mon)[kp])"
    r"(?:\w+(?:key|pass|pwd|jwt|pat)|\w*(?:password|passwd|secret|token|apikey)\w+)"
)
_DEPLOYMENTS = frozenset(
    ["prod", "production", "staging", "stage", "dev", "qa", "uat", "ci", "live", "old", "new"]
)
# Keys and tokens in the plural are often counts or a dictionary's, unless one of these comes first.
_SECRET_KINDS = frozenset(["api", "access", "auth", "bearer", "secret", "private", "signing", "encryption"])
# After the secret word, these say that the value is about the secret.
_ABOUT = frozenset(
    """file files path paths dir directory folder home url uri endpoint host hostname port server address addr
    sock socket name names id ids arn type kind format method mode provider backend helper store manager
    source length len size count limit max min budget rate ttl timeout expiry expires expiration lifetime age
    enabled disabled required header prefix suffix field env var variable algorithm alg version policy
    pattern regex command cmd user username email domain issuer audience scope scopes region fingerprint
    location through usage ref cache""".split()  # noqa: SIM905
)
# Before a secret word, these make it public.
_PUBLIC_KEYS = """public pub publishable gpg pgp cache sort primary foreign partition idempotency hash index
    lookup row object host hot short group project site page step plan job build result matrix config
    restore authorized trusted"""
_PUBLIC_TOKENS = "public publishable eos bos pad unk sep cls mask page next cancellation"
_PUBLIC_KIND = {"key": _PUBLIC_KEYS.split(), "token": _PUBLIC_TOKENS.split()}
_UNCLEAR_KEYS = frozenset(["routing", "s3"])
_SWITCHES = frozenset(["use", "has", "is", "no", "skip", "enable", "disable", "require", "max", "min", "num"])
_PATH_LIKE = lazy_regex(r"[a-z_-]+/")
_FIELD = lazy_regex(r"""(?<![^\s;,"'=])([\w.-]{1,64})=(?=\S)""")
# Quoted, or up to the next field or option: it may hold spaces, as `Bearer x` and a PEM key do.
_FIELD_VALUE = lazy_regex(
    r""""([^"]{1,8192})"|'([^']{1,8192})'|\{([^}]{1,512})\}"""
    r"""|(.{1,8192}?)(?=[;"']|\s{1,64}--?[A-Za-z]|[\s,]{1,64}[A-Za-z_][\w.-]{0,64}=[^=\s]|\Z)""",
    re.DOTALL,
)
_JSON_FIELD = lazy_regex(r'"([\w.-]{1,64})"\s{0,8}:\s{0,8}"((?:[^"\\]|\\.){1,8192})"')
_PASSWORD_FIELD = lazy_regex(r"(?i).*(?:password|passwd|passphrase|pwd|secret)")
_LOGIN = lazy_regex(r"(?<=://)([^\s/:@?#]*(?:@[^\s/:@?#]+(?=:[^\s/]+@))?)(?::([^\s/]+))?@")
_LOGIN_WITH_SLASH = lazy_regex(SLASH_LOGIN.pattern)
_PARAMETER = lazy_regex(r"(?<=[?&;])([\w.-]{1,64})=([^&;#\s\"']+)")
_PUBLIC_USERS = frozenset(["git", "hg", "svn", "root", "postgres", "anonymous"])


def _names_a_secret(name: str) -> bool | None:
    """Whether a name says that its value is a secret. None where it could mean either."""
    words = [word.lower() for word in _WORD.findall(name)]
    places = [place for place, word in enumerate(words) if _SECRET_WORD.fullmatch(word)]
    if not places:
        return None if any(map(_JOINED_WORD.fullmatch, words)) and words[-1] not in _ABOUT else False
    place = places[-1]
    word, kind = words[place], words[place - 1] if place else ""
    after = words[place + 1 :]
    is_plural = word in ("keys", "tokens")
    word = word[:-1] if is_plural else word
    if word == "webhook":
        return set(after) <= {"url", *_DEPLOYMENTS}
    if kind in _PUBLIC_KIND.get(word, ()) or (word in ("key", "pwd") and not kind):
        return False
    if word in ("auth", "cookie") and after in (["config"], ["header"], ["value"], ["string"]):
        return True
    if after and after[-1] in _ABOUT:
        return None if (word, after) == ("secret", ["id"]) or after[0] == "for" else False
    if word in ("auth", "jwt", "cookie") and set(after) - _DEPLOYMENTS:
        return False
    is_unclear = (
        words[0] in _SWITCHES
        or (word in ("pass", "pw", "pat", "auth", "jwt", "cookie") and after)
        or (word == "key" and kind in _UNCLEAR_KEYS)
        or (is_plural and kind not in _SECRET_KINDS)
    )
    return None if is_unclear else True


def holds_secret(name: str, value: object) -> bool:
    """Whether a variable or a settings key holds a secret itself. Under an unclear name, random text does."""
    if (announced := _names_a_secret(name)) is not None:
        return announced
    return isinstance(value, str) and " " not in value and not _PATH_LIKE.match(value) and looks_random(value)


def secret_fields(text: str) -> Iterator[str]:
    """The secrets among the `name=value` fields of a connection string or a list of options."""
    position = 0
    while field := _FIELD.search(text, position):
        name, position = field[1], field.end()
        is_named = _names_a_secret(name) is not False or (name.lower() == "pwd" and ";" in text)
        if is_named and (found := _FIELD_VALUE.match(text, position)):
            value, position = found[found.lastindex or 0], found.end()
            if _PASSWORD_FIELD.fullmatch(name) or looks_random(value):
                yield value
        elif is_named:
            yield text[position:]
            return


def secret_json_fields(text: str) -> Iterator[str]:
    """The secrets among the `"name": "value"` members of JSON text."""
    for name, value in _JSON_FIELD.findall(text):
        if _names_a_secret(name) is not False and (_PASSWORD_FIELD.fullmatch(name) or looks_random(value)):
            yield value


def url_credentials(text: str) -> list[tuple[int, int]]:
    """Where the URLs in a text hold a password, a token in place of a user, or a secret parameter."""
    if "://" not in text:
        return []
    spans = []
    for login in _LOGIN.finditer(text):
        user, password = login[1], login[2]
        if (len(user) >= 20 and "@" not in user) or (user and user not in _PUBLIC_USERS and not password):
            spans.append(login.span(1))
        if password and password != "x-oauth-basic":
            spans.append(login.span(2))
    spans += [
        login.span(1)
        for login in _LOGIN_WITH_SLASH.finditer(text)
        if not re.match(SLASH_LOGIN.harmless, login[0])
    ]
    return spans + [
        parameter.span(2)
        for parameter in _PARAMETER.finditer(text)
        if holds_secret(parameter[1], parameter[2]) or parameter[1].lower() in ("key", "sig", "signature")
    ]


def mask_config(value: T) -> T:
    """The same tree, with `***` for values under secret names and for credentials inside others."""
    return cast("T", _masked(value, secret=False))


def _masked(value: object, *, secret: bool) -> object:
    if isinstance(value, dict):
        return {
            key: _masked(item, secret=secret or holds_secret(str(key), item)) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return type(value)(_masked(item, secret=secret) for item in value)
    if secret and value is not None and not isinstance(value, bool):
        return MASK
    if not isinstance(value, str):
        return value
    pieces, position = [], 0
    for start, end in sorted(url_credentials(value)):
        if start >= position:
            pieces += [value[position:start], MASK]
        position = max(position, end)
    masked = "".join([*pieces, value[position:]])
    # Where a field ends is a guess, and what was left of a secret would no longer look like one.
    return (
        MASK
        if any(field != MASK and not field.startswith(MASK + "&") for field in secret_fields(masked))
        else masked
    )
