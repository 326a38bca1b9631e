"""JSON objects in a file or among other output, walked a piece at a time."""

import codecs
import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, BinaryIO

from evidence.model.limits import KIB, LIMITS, MIB
from evidence.model.patterns import without_colour
from evidence.readers.streams import BadReportError, chunks

_SPACE = re.compile(r"[ \t\r\n]*")
_LONGEST_START = KIB
_LONGEST_NUMBER = 100
_CUT_OFF = "is cut off: the JSON does not end"

Shape = Mapping[str, "Shape | Callable[[], object] | None"]
"""How to read each wanted member of an object: as an object of that shape, with that function, or whole."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            _add_key(seen, key)
    return members


def _add_key(seen: set[str], key: str) -> None:
    if key in seen:
        raise BadReportError(f"repeats the JSON key {key[:100]!r}")
    seen.add(key)


def _integer(digits: str) -> int:
    if len(digits) > _LONGEST_NUMBER:
        raise BadReportError(f"limit_exceeded: a JSON integer has more than {_LONGEST_NUMBER} digits")
    return int(digits)


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_int=_integer)


def decode(text: str, start: int = 0) -> tuple[Any, int]:
    """Parse one value, and return it with the index of its end.

    Raises JSONDecodeError, or BadReportError where more text would not help.
    """
    try:
        return _DECODER.raw_decode(text, start)
    except RecursionError:
        raise BadReportError("limit_exceeded: the JSON is nested too deeply") from None


class JsonStream:
    """Walks JSON a piece at a time.

    Each time `members` or `items` yields, the caller must read that value with one of the methods.
    All raise BadReportError for JSON that is invalid, cut off or past a limit.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self._chunks = codecs.iterdecode(map(without_colour, chunks(stream)), "utf-8", "replace")
        self._text = "\n" + next(self._chunks, "").lstrip()
        self._position = 0
        self._depth = 0

    def find(self, start: str) -> bool:
        """Move to the next match of the pattern, or return False. `\\n` also matches the stream's start."""
        while not (found := re.compile(start).search(self._text, self._position)):
            self._position = max(self._position, len(self._text) - _LONGEST_START)
            if not self._refill():
                return False
        self._position = found.start()
        return True

    def peek(self) -> str:
        """Return the next character that is not white space."""
        while True:
            if space := _SPACE.match(self._text, self._position):
                self._position = space.end()
            if self._position < len(self._text):
                return self._text[self._position]
            if not self._refill():
                raise BadReportError(_CUT_OFF)

    def value(self) -> Any:
        """Read the next value whole."""
        self.peek()
        while True:
            try:
                value, end = decode(self._text, self._position)
            except json.JSONDecodeError as error:
                near_end = len(self._text) - error.pos < _LONGEST_NUMBER
                if not near_end and not error.msg.startswith("Unterminated string"):
                    raise self._invalid(error.pos) from None
                if not self._refill():
                    cut_off = "}" not in self._text[error.pos :] or not near_end
                    raise (BadReportError(_CUT_OFF) if cut_off else self._invalid(error.pos)) from None
                continue
            # A number near the end may go on in the next chunk.
            if len(self._text) - end >= _LONGEST_NUMBER or not self._refill():
                self._position = end
                return value

    def members(self) -> Iterator[str]:
        """Yield the keys of the next object."""
        seen: set[str] = set()
        for _ in self._container("{", "}"):
            if self.peek() != '"':
                raise self._invalid(self._position)
            key = self.value()
            _add_key(seen, key)
            self._take(":")
            yield key

    def items(self) -> Iterator[None]:
        """Yield at each item of the next array."""
        return self._container("[", "]")

    def values(self) -> Iterator[Any]:
        """Yield the items of the next array, each read whole."""
        return (self.value() for _ in self.items())

    def select(self, shape: Shape) -> dict[str, Any]:
        """Read the members of the next object that `shape` names. The others are never held whole."""
        selected = {}
        for key in self.members():
            if key not in shape:
                self.skip()
            elif callable(inner := shape[key]):
                selected[key] = inner()
            else:
                selected[key] = self.select(inner) if inner else self.value()
        return selected

    def documents(self, start: str, shape: Shape, missing: str = "") -> Iterator[dict[str, Any]]:
        """Select from each object that begins with `start`. If that gives nothing, `missing` is raised."""
        while self.find(start):
            if selected := self.select(shape):
                missing = ""
                yield selected
        if missing:
            raise BadReportError(missing)

    def skip(self) -> None:
        """Pass over a value that may be large, such as a map of coverage by file."""
        opening = self.peek()
        for _ in self.members() if opening == "{" else self.items() if opening == "[" else [None]:
            self.value()

    def _container(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        self._depth += 1
        if self._depth > LIMITS.nesting:
            raise BadReportError("limit_exceeded: the JSON is nested too deeply")
        if self.peek() != closing:
            yield
            while self.peek() != closing:
                self._take(",")
                yield
        self._depth -= 1
        self._take(closing)

    def _take(self, expected: str) -> None:
        if self.peek() != expected:
            raise self._invalid(self._position)
        self._position += 1

    def _invalid(self, position: int) -> BadReportError:
        return BadReportError(f"is not the expected JSON at {self._text[position : position + 40]!r}")

    def _refill(self) -> bool:
        if len(self._text) - self._position > LIMITS.document_bytes:
            raise BadReportError(f"limit_exceeded: a JSON value is over {LIMITS.document_bytes // MIB} MiB")
        chunk = next(self._chunks, None)
        if chunk is not None:
            self._text, self._position = self._text[self._position :] + chunk, 0
        return chunk is not None


def records(stream: BinaryIO, start: str, key: str, shape: Shape) -> Iterator[dict[str, Any]]:
    """Yield the objects in the array `key` of each document that begins with the pattern `start`."""
    json = JsonStream(stream)
    for document in json.documents(start, {key: lambda: [json.select(shape) for _ in json.items()]}):
        yield from document[key]


def table(value: object) -> dict[str, Any]:
    """Return the value if it is an object, or else an empty one."""
    return value if isinstance(value, dict) else {}


def array(value: object) -> list[Any]:
    """Return the value if it is an array, or else an empty one."""
    return value if isinstance(value, list) else []


def number(value: object, what: str) -> float:
    """Return the value as a float, or raise BadReportError. null is NaN, as JavaScript and Rust write it."""
    if value is None:
        return float("nan")
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise BadReportError(f"{what[:200]!r} is not a number")
    return float(value)
