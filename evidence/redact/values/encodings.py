"""Turns a known secret into the short strings to search for: its pieces, in each encoding."""

import base64
import os
from collections.abc import Iterator
from typing import NamedTuple

from evidence.redact.escapes import ELLIPSIS, Span, fold, undone
from evidence.redact.values.collect import KnownSecret
from evidence.redact.values.fragments import LONGEST_WHOLE, EntropyModel, Part, parts_of

_CASE_MATTERS_BELOW = 8
_LONG = 256
# As node, od and hexdump print bytes; as Go does; as Rust, Java and Python do; as JSON has them.
_BYTE_LISTS = ((b"%02x", b" "), (b"%d", b" "), (b"%d", b", "), (b"%d", b","))


class EncodedFragment(NamedTuple):
    """A string whose presence in unescaped text shows that a secret was printed."""

    text: bytes
    """In its own case, which only counts where it is short."""
    secret: KnownSecret
    before: int = 0
    """This many bytes at the start are an ellipsis, and the fragment counts only after another."""
    after: int = 0
    """This many bytes at the end are an ellipsis."""
    quoted: bool = False
    """A document, whose quotes stay."""
    is_list: bool = False
    """A list of byte values, which no format escapes."""

    def accepts(self, text: bytes) -> bool:
        return len(text) >= _CASE_MATTERS_BELOW or text == self.text


def fragments_of(secret: KnownSecret) -> Iterator[EncodedFragment]:
    """Yield every string to search for on behalf of one secret."""
    for part in parts_of(secret):
        quoted = not part.in_pieces and '"' in part.text
        for number, text in enumerate(_spellings(part.text)):
            entropy = EntropyModel(text)
            spans = _spans(part, text, entropy, secret)
            if number == 0:
                yield from (EncodedFragment(piece, secret) for piece in _encoded(text, spans))
                yield from (EncodedFragment(piece, secret, is_list=True) for piece in _listed(text, spans))
            if fold(text) != text.replace(b"+", b" "):
                text = fold(text)
                spans = _spans(part, text, entropy := EntropyModel(text), secret)
            text = fold(text)
            yield from (EncodedFragment(text[start:end], secret, quoted=quoted) for start, end in spans)
            if part.whole and part.in_pieces:
                yield from _truncated(text, entropy, secret)


def _spellings(value: str) -> list[bytes]:
    """List the forms that unescaping does not decode. The first is the value as a process gets it."""
    texts = [
        value,
        *(value.replace("'", quoted) for quoted in ("'\"'\"'", "'\\''", "''")),
        value.replace('"', '""'),
    ]
    spellings = [os.fsencode(value), *(text.encode(errors="surrogatepass") for text in texts)]
    # Escapes inside the secret are undone with those around them.
    spellings += [undone(text).replace(b" ", b"+") for text in spellings if undone(text) != fold(text)]
    if not value.isascii():
        spellings += [text.encode(errors="surrogatepass") for text in (value.upper(), value.lower())]
        spellings += [value.encode(codec, "surrogatepass") for codec in ("utf-16-le", "utf-16-be")]
        spellings += [spellings[0].decode(errors="replace").encode(), spellings[0].decode("latin-1").encode()]
        if max(value) <= "\xff":
            spellings.append(value.encode("latin-1"))
    return list(dict.fromkeys(spellings))


def _spans(part: Part, text: bytes, entropy: EntropyModel, secret: KnownSecret) -> list[Span]:
    """Choose the pieces of a text that are unlikely to appear by chance."""
    spans = entropy.windows(words_count=secret.of_mode and part.whole) if part.in_pieces else []
    # A piece starts with a letter or a digit, so that a prompt's last space is never held back.
    spans = [(start, end) for start, end in spans if text[start] > 127 or text[start : start + 1].isalnum()]
    if part.whole and 0 < len(text) <= LONGEST_WHOLE:
        spans.append((0, len(text)))
    elif part.whole and text and not spans:
        starts = [*range(0, len(text) - LONGEST_WHOLE, LONGEST_WHOLE // 2), len(text) - LONGEST_WHOLE]
        spans += [(start, start + LONGEST_WHOLE) for start in starts]
    return spans


def _thinned(text: bytes, spans: list[Span]) -> list[Span]:
    """Use fewer and longer pieces for a long value."""
    if len(text) <= _LONG:
        return spans
    return [(start, min(end + 12, len(text))) for start, end in [*spans[::8], *spans[-1:]]]


def _listed(text: bytes, spans: list[Span]) -> Iterator[bytes]:
    """Yield each piece as a list of byte values."""
    spans = [(start, end) for start, end in _thinned(text, spans) if end - start >= 6]
    for number, separator in _BYTE_LISTS:
        listed = [number % byte for byte in text]
        yield from (separator.join(listed[start:end]) for start, end in spans)


def _encoded(text: bytes, spans: list[Span]) -> Iterator[bytes]:
    """Hex, and the base64 characters that depend on a span alone, at each alignment."""
    spans = _thinned(text, spans)
    digits = text.hex().encode()
    yield from (digits[2 * start : 2 * end] for start, end in spans if end - start >= 5)
    for shift in range(3):
        padded = bytes(shift) + text
        for encoded in {fold(base64.b64encode(padded)), base64.urlsafe_b64encode(padded)}:
            for start, end in spans:
                if end - start >= 4:
                    yield encoded[-(-(start + shift) * 4 // 3) : (end + shift) * 4 // 3]
    if spans and len(text) <= LONGEST_WHOLE and spans[-1] == (0, len(text)):
        yield fold(base64.b64encode(text))


def _truncated(text: bytes, entropy: EntropyModel, secret: KnownSecret) -> Iterator[EncodedFragment]:
    """The two ends that test runners keep of a long value."""
    for size in range(max(4, entropy.shortest_before_ellipsis()), min(len(text), 32)):
        yield EncodedFragment(text[:size] + ELLIPSIS, secret, after=len(ELLIPSIS))
    for size in range(2, min(len(text), 32)):
        yield EncodedFragment(ELLIPSIS + text[-size:], secret, before=len(ELLIPSIS))
