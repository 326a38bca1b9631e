"""Measurements from a step's files, or from its log."""

from collections.abc import Iterable
from importlib import import_module
from typing import BinaryIO

from evidence.model.limits import LIMITS
from evidence.model.scenario import MetricsFormat
from evidence.model.tally import MAX_NAME, Metric
from evidence.readers.cases import printable
from evidence.readers.streams import BadReportError

# Each module has `read(stream)`, which yields metrics and may raise BadReportError.
_MODULES = {
    "json": "json_metrics",
    "hyperfine": "hyperfine",
    "pytest-benchmark": "pytest_benchmark",
    "go-bench": "go_bench",
}


def read_metrics(format: MetricsFormat, sources: Iterable[tuple[str, BinaryIO]]) -> tuple[list[Metric], str]:
    """The metrics, and a problem or "". With a problem there are no metrics: none could be relied on."""
    read = import_module(f"evidence.readers.{_MODULES[format]}").read
    metrics: dict[str, Metric] = {}
    for source, stream in sources:
        before = len(metrics)
        try:
            for metric in read(stream):
                _add(metrics, metric)
        except BadReportError as damage:
            return [], f"{source}: {damage}"
        if len(metrics) == before:
            return [], f"{source}: holds no metric in the `{format}` format"
    return list(
        metrics.values()
    ), "" if metrics else "the metrics file is missing: no new file matches `path`"


def _add(metrics: dict[str, Metric], metric: Metric) -> None:
    name = printable(metric.name)[:MAX_NAME]
    if not name:
        raise BadReportError("a metric has no name")
    if name in metrics:
        raise BadReportError(f"two metrics are named `{name}`")
    if len(metrics) >= LIMITS.tests:
        raise BadReportError(f"limit_exceeded: more than {LIMITS.tests} metrics")
    metrics[name] = Metric(name, metric.value, printable(metric.unit)[:MAX_NAME])
