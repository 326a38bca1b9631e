"""Whether a keyless signer is one of the trusted identities."""

from collections.abc import Iterable
from typing import NamedTuple

from evidence.rules.named_tests import matches


class Identity(NamedTuple):
    """Who signed, and which OIDC issuer vouched for that. In a trusted one, `subject` is a pattern."""

    issuer: str
    subject: str

    def __str__(self) -> str:
        return f"{self.subject} (issuer {self.issuer})"


def is_trusted(signer: Identity, trusted: Iterable[Identity]) -> bool:
    """Tell whether a trusted identity has this very issuer, and a pattern for the whole subject."""
    return any(
        signer.issuer == each.issuer and _subject_matches(signer.subject, each.subject) for each in trusted
    )


def _subject_matches(subject: str, pattern: str) -> bool:
    # The first `@` of each must line up, or `.../*@refs/tags/*` would match the branch `a@refs/tags/b`.
    splits = 1 if "@" in pattern else 0
    parts, patterns = subject.split("@", splits), pattern.split("@", splits)
    return len(parts) == len(patterns) and all(map(matches, patterns, parts))
