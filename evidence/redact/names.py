"""Names that announce a secret, and masking a configuration by them."""

import re
from typing import TypeVar, cast

T = TypeVar("T")

MASK = "***"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"\w*(?:password|passwd|passphrase|secret|token|credential)|passwords|secrets|credentials|creds"
    r"|(?:api|access|secret|private|signing|auth|master|license|app)key|pass|sshpass|pwd|pw|pat|jwt"
    r"|auth|authorization|bearer|cookie|webhook|key"
)
# After the secret word, these say that the value is about the secret.
_ABOUT = frozenset(
    """file files path paths dir directory folder home url uri endpoint host hostname port server address addr
    sock socket name names id ids arn type kind format method mode provider backend helper store manager
    source length len size count limit max min budget rate ttl timeout expiry expires expiration lifetime age
    enabled disabled required header prefix suffix field env var variable algorithm alg version policy
    pattern regex command cmd user username email domain issuer audience scope scopes region fingerprint
    location through usage ref cache""".split()  # noqa: SIM905
)
# Before `key` or `token`, these make it no secret.
_HARMLESS_KIND = frozenset(
    """public pub publishable gpg pgp cache sort primary foreign partition idempotency hash index lookup
    row object host hot short group project routing site eos bos pad unk sep cls mask page next
    cancellation step plan job build result s matrix""".split()  # noqa: SIM905
)
_SWITCHES = frozenset(["use", "has", "is", "no", "skip", "enable", "disable", "require", "max", "min", "num"])
_LOGIN = re.compile(r"(?<=://)([^\s/:@?#]*)(?::([^\s/]+))?@")
_PARAMETER = re.compile(r"(?<=[?&;])([\w.-]{1,64})=([^&;#\s\"']+)")
_PUBLIC_USERS = frozenset(["git", "hg", "svn", "root", "postgres", "anonymous"])


def is_secret_name(name: str) -> bool:
    """Whether a variable or a settings key of this name holds a secret itself."""
    words = [word.lower() for word in _WORD.findall(name)]
    places = [place for place, word in enumerate(words) if _SECRET_WORD.fullmatch(word)]
    if not places or words[0] in _SWITCHES:
        return False
    place = places[-1]
    word, before, after = words[place], words[:place], words[place + 1 :]
    if word == "webhook":
        return after in ([], ["url"])
    if word in ("key", "token") and before and before[-1] in _HARMLESS_KIND:
        return False
    if word in ("key", "pwd") and not before:
        return False
    if word in ("pass", "auth", "jwt", "cookie", "pw", "pat") and after:
        return after in (["config"], ["header"], ["value"], ["string"]) and word in ("auth", "cookie")
    return not (after and after[-1] in _ABOUT)


def url_credentials(text: str) -> list[tuple[int, int]]:
    """Where the URLs in a text hold a password, a token in place of a user, or a secret parameter."""
    if "://" not in text:
        return []
    spans = []
    for login in _LOGIN.finditer(text):
        user, password = login[1], login[2]
        if len(user) >= 20 or (user and user not in _PUBLIC_USERS and not password):
            spans.append(login.span(1))
        if password and password != "x-oauth-basic":
            spans.append(login.span(2))
    return spans + [
        parameter.span(2)
        for parameter in _PARAMETER.finditer(text)
        if is_secret_name(parameter[1]) or parameter[1].lower() in ("key", "sig", "signature")
    ]


def mask_config(value: T) -> T:
    """The same tree, with `***` for values under secret names and for credentials in URLs."""
    return cast("T", _masked(value, secret=False))


def _masked(value: object, *, secret: bool) -> object:
    if isinstance(value, dict):
        return {key: _masked(item, secret=secret or is_secret_name(str(key))) for key, item in value.items()}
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
    return "".join([*pieces, value[position:]])
