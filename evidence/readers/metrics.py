"""Measurements from a step's files, or from its log."""

from collections.abc import Iterable
from importlib import import_module

from evidence.model.formats import METRICS_READERS, MetricsFormat
from evidence.model.limits import LIMITS
from evidence.model.tally import MAX_NAME, Measurements, Metric, Source
from evidence.readers.cases import printable
from evidence.readers.streams import BadReportError


def read_metrics(format: MetricsFormat, sources: Iterable[Source]) -> Measurements:
    """Collect the metrics in these sources. Bad input raises nothing, and gives a `problem`."""
    reader = METRICS_READERS[format]
    module = import_module(f"evidence.readers.{reader.module}")
    metrics: dict[str, Metric] = {}
    counts: list[object] = []
    for source, stream in sources:
        before = len(metrics) + len(counts)
        try:
            for found in getattr(module, reader.function)(stream):
                if reader.combine:
                    counts.append(found)
                else:
                    _add(metrics, found)
        except BadReportError as damage:
            return Measurements([], f"{source}: {damage}")
        if len(metrics) + len(counts) == before:
            return Measurements([], f"{source}: holds no metric in the `{format}` format")
    if not metrics and not counts:
        return Measurements([], "the metrics file is missing: no new file matches `path`")
    return Measurements(list(getattr(module, reader.combine)(counts) if counts else metrics.values()))


def _add(metrics: dict[str, Metric], metric: Metric) -> None:
    name = printable(metric.name)[:MAX_NAME]
    if not name:
        raise BadReportError("a metric has no name")
    if name in metrics:
        raise BadReportError(f"two metrics are named `{name}`")
    if len(metrics) >= LIMITS.tests:
        raise BadReportError(f"limit_exceeded: more than {LIMITS.tests} metrics")
    metrics[name] = Metric(name, metric.value, printable(metric.unit)[:MAX_NAME])
