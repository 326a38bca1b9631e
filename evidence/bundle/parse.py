"""Parsing a bundle's small files. Each parser raises a Refusal that says what is wrong."""

import io
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO, TypeVar

from pydantic import ValidationError

from evidence.model.environment import Component, Package
from evidence.model.errors import Refusal
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.limits import KIB, LIMITS
from evidence.model.manifest import BatchManifest, RunManifest, Stored
from evidence.model.rows import CaseRow
from evidence.model.startup import lazy_regex
from evidence.model.trees import depth_of
from evidence.model.tsv import decode_plain_rows, decode_row
from evidence.model.version import SCHEMA_VERSION

S = TypeVar("S", bound=Stored)
Unknown = Callable[[Iterable[str]], object] | None
"""Is given each row's values in the columns that this release does not know."""

OPENED_COLUMNS = ("path", "object")

_MISTAKES_NAMED = 20
_BLOCK_BYTES = 16 * KIB
_PACKAGE = lazy_regex(
    r"pkg:[a-z]+/[\w.~%/-]+(?:@[\w.~%-]+)?\t(?:[0-9a-f]{64}|unknown)\t[a-z]{1,20}", re.ASCII
)
_OBJECT = lazy_regex(r"[0-9a-f]{40}|[0-9a-f]{64}")
_COMPONENT = lazy_regex(r"[a-z]{1,20}\t[0-9a-f]{64}")


def _rows(stream: BinaryIO) -> Iterator[list[str]]:
    return chain.from_iterable(_blocks(stream))


def _blocks(stream: BinaryIO) -> Iterator[Iterable[list[str]]]:
    """Yield the rows many at a time, which is several times faster than one by one."""
    number = 1
    while block := stream.read(_BLOCK_BYTES):
        block += stream.readline(LIMITS.line_bytes + 1)
        rows = decode_plain_rows(block) if len(block) <= LIMITS.line_bytes else None
        yield rows or _one_by_one(block, number)
        number += len(rows) if rows else block.count(b"\n")


def _one_by_one(block: bytes, first_number: int) -> Iterator[list[str]]:
    for number, line in enumerate(io.BytesIO(block), first_number):
        if len(line) > LIMITS.line_bytes:
            raise Refusal.of("limit_exceeded", f"line {number} is longer than {LIMITS.line_bytes} bytes")
        try:
            yield decode_row(line)
        except ValueError as error:
            raise Refusal.of("malformed", f"line {number}: {error}") from None


def _require_unique(keys: Collection[str]) -> None:
    if len(set(keys)) != len(keys):
        repeated = (f"`{key}`" for key, count in Counter(keys).items() if count > 1)
        raise Refusal.of("duplicate_key", f"{join_truncated(repeated)} stands more than once")


def parse_pairs(data: bytes) -> dict[str, str]:
    """Parse `key<TAB>value` lines, each key once."""
    rows = list(_rows(io.BytesIO(data)))
    for number, row in enumerate(rows, 1):
        if len(row) != 2:
            raise Refusal.of("malformed", f"line {number} is not `key<TAB>value`")
    return _unique_keys([(key, value) for key, value in rows])


def require_known_schema(pairs: Mapping[str, str]) -> None:
    if "schema_version" not in pairs:
        raise Refusal.of("malformed", "schema_version is absent")
    if pairs["schema_version"] != str(SCHEMA_VERSION):
        message = f"schema_version is `{pairs['schema_version'][:20]}`; this release reads {SCHEMA_VERSION}"
        raise Refusal.of("unknown_schema", message)


def parse_stored(kind: type[S], values: object) -> S:
    """Build a model from stored values, or refuse them as `malformed`."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        if error.error_count() > LIMITS.files:  # Describing each would take a kilobyte.
            raise Refusal.of(
                "malformed", f"{error.error_count()} of its values are of the wrong kind"
            ) from None
        mistakes = error.errors(include_input=False, include_url=False)[:_MISTAKES_NAMED]
        messages = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in mistakes)
        raise Refusal([finding("malformed", message) for message in messages]) from None


def parse_manifest(pairs: Mapping[str, str]) -> RunManifest | BatchManifest:
    """Build the manifest of a run or a batch, as its `kind` says."""
    require_known_schema(pairs)
    if pairs.get("kind") == "batch":
        return parse_stored(BatchManifest, pairs)
    return parse_stored(RunManifest, {"kind": "", **pairs})


def read_columns(
    stream: BinaryIO, columns: Collection[str], most: int, unknown: Unknown, newer: Collection[str] = ()
) -> Iterator[list[str]]:
    """Yield these columns of each row, for at `most` so many rows. A later release may add other columns.

    An earlier release did not write the `newer` ones, which are then empty.
    """
    rows = _rows(stream)
    header = next(rows, [])
    _require_unique(header)
    if absent := [column for column in columns if column not in header and column not in newer]:
        raise Refusal.of("malformed", f"its header lacks {join_truncated(absent)}")
    places = [header.index(column) if column in header else None for column in columns]
    others = [place for place in range(len(header)) if place not in places]
    width, is_as_written = len(header), header == list(columns)
    for number, row in enumerate(rows, 1):
        if number > most:
            raise Refusal.of("limit_exceeded", f"it has more than {most} rows")
        if len(row) != width:
            raise Refusal.of("malformed", f"line {number + 1} has {len(row)} fields, not {width}")
        if others and unknown:
            unknown(row[place] for place in others if row[place])
        yield row if is_as_written else ["" if place is None else row[place] for place in places]


def parse_table(kind: type[S], data: bytes, unknown: Unknown = None) -> list[S]:
    """Parse a table with a header into rows of this kind. Older bundles lack columns that default to None."""
    header = data.partition(b"\n")[0].split(b"\t")
    fields = kind.model_fields
    columns = [name for name in fields if fields[name].default is not None or name.encode() in header]
    parsed: list[S] = []
    mistakes: list[Finding] = []
    for line, row in enumerate(read_columns(io.BytesIO(data), columns, LIMITS.files, unknown), 2):
        try:
            parsed.append(parse_stored(kind, dict(zip(columns, row, strict=True))))
        except Refusal as refusal:
            mistakes += (replace(each, message=f"line {line}: {each.message}") for each in refusal.findings)
            if len(mistakes) >= _MISTAKES_NAMED:
                break
    if mistakes:
        raise Refusal(mistakes)
    return parsed


def parse_packages(data: bytes, unknown: Unknown = None) -> tuple[Package, ...]:
    """Return the rows of dependencies.tsv. Raises a Refusal if one is malformed."""
    packages = tuple(
        map(Package._make, read_columns(io.BytesIO(data), Package._fields, LIMITS.files, unknown))
    )
    for line, package in enumerate(packages, 2):
        if not _PACKAGE.fullmatch("\t".join(package)):
            raise Refusal.of("malformed", f"line {line} is not a package URL, a digest and an origin")
    return packages


def parse_components(data: bytes, unknown: Unknown = None) -> tuple[Component, ...]:
    """Return the rows of environment.tsv. Raises a Refusal if one is malformed."""
    components = tuple(
        map(Component._make, read_columns(io.BytesIO(data), Component._fields, LIMITS.files, unknown))
    )
    for line, component in enumerate(components, 2):
        if not _COMPONENT.fullmatch(f"{component.kind}\t{component.sha256}"):
            raise Refusal.of("malformed", f"line {line} lacks a kind or a digest")
    return components


def parse_opened(data: bytes, unknown: Unknown = None) -> dict[str, str]:
    """Return the object id of each path in opened.tsv. Raises a Refusal if a row is malformed."""
    opened: dict[str, str] = {}
    for line, (path, oid) in enumerate(
        read_columns(io.BytesIO(data), OPENED_COLUMNS, LIMITS.files, unknown), 2
    ):
        if not path or path in opened or not _OBJECT.fullmatch(oid):
            raise Refusal.of("malformed", f"line {line} is not a new path and an object id")
        opened[path] = oid
    return opened


def read_tests(stream: BinaryIO, unknown: Unknown = None) -> Iterator[list[str]]:
    """Yield the rows of tests.tsv as lists, in the order of `CaseRow`, for a caller that reads millions."""
    status = CaseRow._fields.index("status")
    for row in read_columns(stream, CaseRow._fields, LIMITS.tests, unknown, CaseRow._field_defaults):
        if row[status] not in ("passed", "failed", "skipped"):
            raise Refusal.of("malformed", "a test's status is not passed, failed or skipped")
        yield row


def parse_tests(stream: BinaryIO, unknown: Unknown = None) -> Iterator[CaseRow]:
    return map(CaseRow._make, read_tests(stream, unknown))


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(unique := dict(pairs)) != len(pairs):
        _require_unique([key for key, _ in pairs])
    return unique


def parse_json(data: bytes) -> Any:
    """Parse JSON, refusing repeated keys and deep nesting."""
    too_deep = Refusal.of("limit_exceeded", f"its values nest more than {LIMITS.nesting} deep")
    try:
        value = json.loads(data.decode(), object_pairs_hook=_unique_keys)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise Refusal.of("malformed", f"it is not JSON: {error}") from None
    if depth_of(value) > LIMITS.nesting:
        raise too_deep
    return value
