"""Redacting streams and single values, and scanning what was sealed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from evidence.model.config import Redaction
from evidence.model.limits import CHUNK
from evidence.redact.aliases import Aliases, AliasStage, ReportStage
from evidence.redact.masker import Hit, Masker
from evidence.redact.patterns.builtin import RULES_VERSION
from evidence.redact.ruleset import SMALL, RuleSet
from evidence.redact.values.collect import KnownSecret

__all__ = ["Hit", "RedactingStream", "Redactor"]

_BATCH = 2048


class RedactingStream:
    """One stream's state. Its output and hits do not depend on how the input is split."""

    def __init__(self, scanner: RuleSet, stages: Sequence[AliasStage | ReportStage]) -> None:
        # Masking comes last, so that it reads the very text that the validator will.
        self._stages = stages
        self._masker = Masker(scanner)

    def feed(self, chunk: bytes) -> bytes:
        """What can be shown so far: all but a tail that could still become a match."""
        pieces = (chunk[start : start + CHUNK] for start in range(0, len(chunk), CHUNK))
        return b"".join([self._pass(piece, last=False) for piece in pieces])

    def finish(self) -> bytes:
        return self._pass(b"", last=True)

    def _pass(self, data: bytes, *, last: bool) -> bytes:
        for stage in self._stages:
            data = stage.feed(data, last=last)
        return self._masker.feed(data, last=last)

    @property
    def hits(self) -> list[Hit]:
        return list(self._masker.hits.values())


class Redactor:
    """Can be shared between threads. Raises UsageError for a pattern that can match empty text."""

    def __init__(
        self,
        table: Redaction,
        known: Sequence[KnownSecret] = (),
        aliases: Mapping[str, str] = {},
        version: str = RULES_VERSION,
    ) -> None:
        self._aliases = Aliases(aliases)
        aliased = [
            replace(secret, value=os.fsdecode(self._aliases.replace(os.fsencode(secret.value))))
            for secret in known
        ]
        self._scanner = RuleSet(table, list(dict.fromkeys([*known, *aliased])), version)

    def stream(self, *, aliases: bool = True, report: bool = False) -> RedactingStream:
        """`report` also blanks the host and user names in JUnit XML."""
        stages: list[AliasStage | ReportStage] = [ReportStage()] if report else []
        if aliases and self._aliases.names:
            stages.append(AliasStage(self._aliases))
        return RedactingStream(self._scanner, stages)

    def text(self, text: str) -> tuple[str, list[Hit]]:
        masker = Masker(self._scanner)
        output = masker.feed(self._aliases.replace(_encode(text)), last=True)
        return output.decode(errors="surrogatepass"), list(masker.hits.values())

    def texts(self, texts: Sequence[str]) -> tuple[list[str], list[Hit]]:
        """`text` on each value. A hit's line is the number of the first value that had it."""
        outputs = list(texts)
        hits: dict[str, Hit] = {}
        small = sum(map(len, texts)) <= SMALL // 16
        pending = [(start, min(start + _BATCH, len(texts))) for start in range(0, len(texts), _BATCH)][::-1]
        while pending:
            start, end = pending.pop()
            joined = _encode("\n".join(texts[start:end]))
            aliased = self._aliases.replace(joined)
            rules, known = self._scanner.candidate_rules(aliased, small=small)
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
        """The secrets in a stream. There are none in what a stream of the same table and version wrote."""
        stream = self.stream(aliases=False)
        for chunk in chunks:
            stream.feed(chunk)
        stream.finish()
        return stream.hits


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
