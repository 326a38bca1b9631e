"""Redacting streams and single values, and scanning what was sealed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from evidence.model.config import Redaction
from evidence.model.limits import CHUNK
from evidence.redact.aliases import Aliases, AliasStage, ReportStage
from evidence.redact.masker import Hit, Masker
from evidence.redact.passwords import MaskedPasswords
from evidence.redact.patterns.builtin import RULES_VERSION
from evidence.redact.ruleset import SMALL, RuleSet

if TYPE_CHECKING:
    from evidence.redact.values.collect import KnownSecret

__all__ = ["Hit", "RedactingStream", "Redactor"]

_BATCH = 2048


class RedactingStream:
    """Redacts one stream. Its output and hits do not depend on how the input is split."""

    def __init__(self, rules: RuleSet, stages: Sequence[AliasStage | ReportStage]) -> None:
        # Masking comes last, so that it reads the very text that the validator will.
        self._stages = stages
        self._masker = Masker(rules)

    def feed(self, chunk: bytes) -> bytes:
        """Take a chunk, and return all that is safe to show. A tail that may become a match is held back."""
        pieces = (chunk[start : start + CHUNK] for start in range(0, len(chunk), CHUNK))
        return b"".join([self._pass(piece, last=False) for piece in pieces])

    def finish(self) -> bytes:
        """End the stream, and return what was held back."""
        return self._pass(b"", last=True)

    def _pass(self, data: bytes, *, last: bool) -> bytes:
        for stage in self._stages:
            data = stage.feed(data, last=last)
        return self._masker.feed(data, last=last)

    @property
    def hits(self) -> list[Hit]:
        return list(self._masker.hits.values())


class Redactor:
    """Masks built-in shapes, the table's patterns and known values, and replaces folders by aliases.

    `passwords` collects the passwords that it masks. Threads may share one.
    Raises UsageError for a pattern that can match empty text.
    """

    def __init__(
        self,
        table: Redaction,
        known: Sequence["KnownSecret"] = (),
        aliases: Mapping[str, str] = {},
        version: str = RULES_VERSION,
        passwords: MaskedPasswords | None = None,
    ) -> None:
        self.passwords = passwords
        self._aliases = Aliases(aliases)
        aliased = [
            replace(secret, value=os.fsdecode(self._aliases.replace(os.fsencode(secret.value))))
            for secret in known
        ]
        self._rules = RuleSet(table, list(dict.fromkeys([*known, *aliased])), version, passwords)

    def stream(self, *, aliases: bool = True, report: bool = False) -> RedactingStream:
        """Start a stream. `report` also blanks the host and user names in JUnit XML."""
        stages: list[AliasStage | ReportStage] = [ReportStage()] if report else []
        if aliases and self._aliases.names:
            stages.append(AliasStage(self._aliases))
        return RedactingStream(self._rules, stages)

    def text(self, text: str) -> tuple[str, list[Hit]]:
        """Return one redacted value, and the rules that hit it."""
        masker = Masker(self._rules)
        output = masker.feed(self._aliases.replace(_encode(text)), last=True)
        return output.decode(errors="surrogatepass"), list(masker.hits.values())

    def texts(self, texts: Sequence[str]) -> tuple[list[str], list[Hit]]:
        """Redact many values, faster than one by one. A hit's line is the number of its first value."""
        outputs = list(texts)
        hits: dict[str, Hit] = {}
        small = sum(map(len, texts)) <= SMALL // 16
        pending = [(start, min(start + _BATCH, len(texts))) for start in range(0, len(texts), _BATCH)][::-1]
        while pending:
            start, end = pending.pop()
            joined = _encode("\n".join(texts[start:end]))
            aliased = self._aliases.replace(joined)
            rules, known = self._rules.candidate_rules(aliased, small=small)
            if not known and all(rule.kind == "allowance" for rule in rules):
                if aliased != joined:
                    outputs[start:end] = self._aliased(texts[start:end], aliased)
            elif end - start > 1:
                step = max(1, (end - start) // 16)
                pending += [(place, min(place + step, end)) for place in range(start, end, step)][::-1]
            else:
                outputs[start], found = self.text(texts[start])
                for hit in found:
                    first = hits.get(hit.rule, Hit(hit.rule, start + 1, 0))
                    hits[hit.rule] = first._replace(count=first.count + hit.count)
        return outputs, list(hits.values())

    def _aliased(self, texts: Sequence[str], joined: bytes) -> list[str]:
        lines = joined.decode(errors="surrogatepass").split("\n")
        if len(lines) == len(texts):
            return lines
        return [self._aliases.replace(_encode(text)).decode(errors="surrogatepass") for text in texts]

    def scan(self, chunks: Iterable[bytes]) -> list[Hit]:
        """Return the secrets in a stream. What this table and version redacted has none."""
        stream = self.stream(aliases=False)
        for chunk in chunks:
            stream.feed(chunk)
        stream.finish()
        return stream.hits


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
