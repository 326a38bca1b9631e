"""XML documents in a file or among other output, as events. No entity is ever expanded."""

import re
from collections.abc import Callable, Iterator
from typing import BinaryIO, TypeVar
from xml.parsers import expat

from evidence.model.limits import KIB, LIMITS, MIB
from evidence.model.patterns import compile_pattern, without_colour
from evidence.readers.cases import Excerpt
from evidence.readers.streams import BadReportError, chunks

# XML forbids these characters, yet runners copy them from a test's name or output, raw or as references.
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\r"))
_FORBIDDEN_REFERENCE = re.compile(
    rb"&#(?:x0{0,4}(?:[0-8bcef]|1[0-9a-f]|d[89a-f][0-9a-f]{2}|fff[ef])|[0-8]|1[124-9]|2[0-9]|3[01]);", re.I
)
_ESCAPE_REFERENCE = re.compile(rb"&#(?:x1b|27);|#x1B(?=\[)", re.I)  # The last is pytest's spelling.
_UNFINISHED_REFERENCE = re.compile(rb"(?:&(?:#\w{0,9})?|#(?:x(?:1B?)?)?)\Z")
_LOST_DATA = bytes(16)
"""A crash leaves a run of NULs in a file. It is kept, so that the parser refuses it."""
_LONGEST_START = KIB
_FIRST_FEED = KIB
_UTF8_ALIAS = re.compile(rb"""<\?xml[^>]{1,100}encoding\s*=\s*["']utf_?8""", re.IGNORECASE)
"""Python's names for UTF-8, which expat does not know."""


class _RootClosed(Exception):
    """Stops the parser at the root's end, and carries that offset: what follows need not be XML."""


def _legal_chunks(stream: BinaryIO) -> Iterator[bytes]:
    """Yield the bytes without colour codes, or the characters that XML forbids."""
    held = b""
    for chunk in chunks(stream):
        chunk = held + chunk
        unfinished = _UNFINISHED_REFERENCE.search(chunk[-11:])
        held = unfinished[0] if unfinished else b""
        chunk = chunk.removesuffix(held)
        # Looking for one byte is far faster than either pattern.
        chunk = without_colour(_ESCAPE_REFERENCE.sub(b"\x1b", chunk) if b"#" in chunk else chunk)
        controls = _CONTROLS[1:] if b"\0" in chunk and _LOST_DATA in chunk else _CONTROLS
        yield (_FORBIDDEN_REFERENCE.sub(b"", chunk) if b"#" in chunk else chunk).translate(None, controls)


class _XmlStream:
    """Finds and parses XML documents in a stream, a piece at a time."""

    def __init__(self, stream: BinaryIO, rewrite: Callable[[bytes], bytes]) -> None:
        self._chunks = map(rewrite, _legal_chunks(stream))
        self._buffer = b""
        self._position = 0

    def find(self, start: str) -> bool:
        """Move to the next match of the pattern."""
        while not (found := compile_pattern(start).search(self._buffer, self._position)):
            self._position = max(self._position, len(self._buffer) - _LONGEST_START)
            if not self._refill(self._position):
                return False
        self._position = found.start()
        return True

    def parse(self, elements: "Elements") -> None:
        """Read the document that starts here. Broken XML of another kind is passed over."""
        parser = _parser("UTF-8" if _UTF8_ALIAS.match(self._buffer, self._position) else None)
        elements.listen(parser)
        try:
            self._feed(parser)
        except _RootClosed as closed:
            self._position += closed.args[0]
        except expat.ExpatError as error:
            if elements.recognised:
                raise BadReportError(f"is not well-formed XML: {error}") from None
            self._position += max(parser.ErrorByteIndex, 1)
        except (LookupError, ValueError) as error:
            raise BadReportError(
                f"declares an encoding that cannot be read ({error}); write it as UTF-8"
            ) from None
        self._position = max(self._position, 0)

    def _feed(self, parser: expat.XMLParserType) -> None:
        """Give the parser the rest of the stream.

        The position stays at the document's start, and goes below zero as that leaves the buffer.
        """
        fed = parsed = 0
        while True:
            start = self._position + fed
            # Growing pieces keep many small documents, and one huge tag, from taking quadratic time.
            if piece := self._buffer[start : start + max(fed, _FIRST_FEED)]:
                parser.Parse(piece, False)
                fed += len(piece)
                parsed = max(parsed, parser.CurrentByteIndex)
                if fed - parsed > LIMITS.document_bytes:
                    raise BadReportError(
                        f"limit_exceeded: an XML tag is over {LIMITS.document_bytes // MIB} MiB"
                    )
            elif not self._refill(self._position + parsed):
                break
        try:
            parser.Parse(b"", True)
        except expat.ExpatError:
            raise BadReportError("is cut off: the XML does not end") from None

    def _refill(self, keep_from: int) -> bool:
        chunk = next(self._chunks, None)
        if chunk is not None:
            self._buffer = self._buffer[keep_from:] + chunk
            self._position -= keep_from
        return chunk is not None


class Elements:
    """Takes the elements of one XML document, from the one that shows it to be of the wanted kind."""

    root = ""
    """The tag of its root, or a pattern for those that it may have."""

    def __init__(self) -> None:
        self.recognised = False
        self.parents: list[str] = []
        """The tags around the element that starts or ends."""

    def recognises(self, tag: str) -> bool:
        return tag == self.root and not self.parents

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        raise NotImplementedError

    def end(self, tag: str) -> None:
        """Take an element's end."""

    def abandon(self) -> None:
        """Learn that the document is broken, and that no more of it will come."""

    def read_text(self, into: Excerpt) -> None:
        """Collect the text of the element that starts, up to the next end tag."""
        self._parser.CharacterDataHandler = into.add

    def skip(self, tag: str) -> None:
        """Pass over what the element that starts holds, up to the next end of this tag."""
        parser, start, end = self._parser, self._parser.StartElementHandler, self._parser.EndElementHandler

        def look_for_end(ended: str) -> None:
            if ended.endswith(tag) and ended.rpartition(":")[2] == tag and end:
                parser.StartElementHandler, parser.EndElementHandler = start, end
                end(tag)

        parser.StartElementHandler, parser.EndElementHandler = None, look_for_end

    def listen(self, parser: expat.XMLParserType) -> None:
        """Take a parser's events. Tags lose the prefix of their namespace."""
        self._parser, parents, deepest = parser, self.parents, LIMITS.nesting
        visit, leave = self.start, self.end

        def start(tag: str, attributes: dict[str, str]) -> None:
            tag = tag.rpartition(":")[2] if ":" in tag else tag
            if self.recognised or self.recognises(tag):
                self.recognised = True
                visit(tag, attributes)
            parents.append(tag)
            if len(parents) > deepest:
                raise BadReportError(f"limit_exceeded: the XML is nested more than {deepest} deep")

        def end(_tag: str) -> None:
            if parser.CharacterDataHandler:
                parser.CharacterDataHandler = None
            leave(parents.pop())
            if not parents:
                raise _RootClosed(parser.CurrentByteIndex)

        parser.StartElementHandler, parser.EndElementHandler = start, end


E = TypeVar("E", bound=Elements)


def documents(
    stream: BinaryIO, kind: Callable[[], E], rewrite: Callable[[bytes], bytes] = bytes
) -> Iterator[E]:
    """Read each document with a new object from `kind`, and yield those that recognised theirs.

    `rewrite` gets each chunk of the stream before the parser does.
    """
    xml, elements = _XmlStream(stream, rewrite), kind()
    while xml.find(rf"<\?xml\s|<!DOCTYPE\s+(?:{elements.root})|<(?:{elements.root})[\s/>]"):
        try:
            xml.parse(elements)
        except BadReportError:
            elements.abandon()
            raise
        if elements.recognised:
            yield elements
        elements = kind()


def _parser(encoding: str | None) -> expat.XMLParserType:
    def definition(*_: object) -> None:
        raise BadReportError("has a DOCTYPE with its own definitions; entities are never expanded")

    def skipped_entity(name: str, _is_parameter: bool) -> None:
        raise BadReportError(f"uses the entity &{name[:100]};, and entities are never expanded")

    parser = expat.ParserCreate(encoding)
    parser.buffer_text = True
    parser.EntityDeclHandler = parser.AttlistDeclHandler = definition
    parser.SkippedEntityHandler = skipped_entity
    return parser
