"""The file of `hyperfine --export-json`."""

from collections.abc import Iterator
from typing import BinaryIO

from evidence.model.tally import Metric
from evidence.readers.json_stream import Shape, number, records
from evidence.readers.streams import BadReportError

_SHAPE: Shape = {"command": None, "median": None, "exit_codes": None}


def read(stream: BinaryIO) -> Iterator[Metric]:
    """Yield each command's median, in seconds. Raises BadReportError if one failed while it was timed."""
    for result in records(stream, r'\{\s*"results"\s*:', "results", _SHAPE):
        name = str(result.get("command", ""))
        # With --ignore-failure, a command that breaks at once would look fast.
        codes = result.get("exit_codes", [])
        if not isinstance(codes, list) or any(code != 0 for code in codes):
            raise BadReportError(f"the command {name[:200]!r} failed while it was being timed")
        yield Metric(name, number(result.get("median", ""), f"the median of {name}"), "s")
