"""Metrics as a JSON object of names and numbers."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from evidence.model.limits import LIMITS
from evidence.model.tally import MAX_NAME, Metric
from evidence.readers.json_stream import JsonStream, number
from evidence.readers.streams import BadReportError


def read(stream: BinaryIO) -> Iterator[Metric]:
    """Yield the numbers of each object that starts a line."""
    json = JsonStream(stream)
    while json.find(r'\n\{\s*"'):
        for name in json.members():
            yield from _flatten(name, json.value(), 1)


def _flatten(name: str, value: Any, depth: int) -> Iterator[Metric]:
    """Yield the numbers below a value, under dotted names.

    Text, booleans and arrays describe the run and are no metrics.
    """
    if depth > LIMITS.nesting:
        raise BadReportError("limit_exceeded: the JSON is nested too deeply")
    if isinstance(value, dict) and "value" in value:
        yield Metric(name, number(value["value"], name), str(value.get("unit") or ""))
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from _flatten(f"{name[:MAX_NAME]}.{key}", inner, depth + 1)
    elif not isinstance(value, str | bool | list):
        yield Metric(name, number(value, name), "")
