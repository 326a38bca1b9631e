"""The command line of `evidence history`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from evidence.cli import options
from evidence.cli.output import finish
from evidence.cli.views.screen import Screen, bold, dim, verdict
from evidence.report.text import counted, numbers, short

if TYPE_CHECKING:
    from evidence.commands.history import HistoryResult
    from evidence.rules.history import CaseTrend, MetricTrend, PastRun, Trend


_RUNS_SHOWN = 20
_ROWS_SHOWN = 100
_MOST_IN_FULL = 3
"""Up to this many matches are listed run by run."""
_WORDS = {"P": "PASS", "R": "PASS on a retry", "F": "FAIL", "S": "skipped"}


def history_command(
    pattern: Annotated[
        str, Argument(metavar="PATTERN", help="A name, a part of one, or a pattern in which * is any text.")
    ],
    metric: Annotated[bool, Option("--metric", help="Follow metrics in place of tests.")] = False,
    scenario: options.AnyScenario = None,
    as_json: options.Json = False,
) -> None:
    """Show how tests or metrics came out over time.

    \b
    Example:
      evidence history '*::test_refund*'
      evidence history --metric coverage.lines
    """
    from evidence.commands.history import history

    finish(history(pattern, metric=metric, scenario=scenario), _view, as_json=as_json)


def _view(screen: Screen, result: "HistoryResult") -> None:
    """Print a few trends in full, or many as a table."""
    trends: Sequence[Trend] = result.tests or result.metrics
    if len(trends) <= _MOST_IN_FULL:
        for trend in trends:
            _in_full(screen, trend, [run for run in result.runs if run.scenario == trend.scenario])
    elif result.tests:
        header = ("test", "scenario", "newest last", "last passed", "began to fail", "differed")
        screen.table([_test_row(test) for test in result.tests[:_ROWS_SHOWN]], header)
        screen.line(dim("P passed, R passed on a retry, F failed, S skipped, - absent"))
    else:
        columns = ("metric", "scenario", "latest", "min", "median", "max", "unit", "differed")
        screen.table([_metric_row(metric) for metric in result.metrics[:_ROWS_SHOWN]], columns)
    screen.left_out(len(trends) - _ROWS_SHOWN, "")
    screen.remarks(result, indent="")


def _when(run: "PastRun | None", otherwise: str) -> str:
    if run is None:
        return otherwise
    edited = " with uncommitted changes" if "dirty_at_start" in run.reasons else ""
    return f"{run.timestamp_utc[:10]} at {short(run.commit_sha)}{edited}"


def _differed(trend: "Trend") -> str:
    return f"{trend.differed} of {trend.repeated}" if trend.repeated else "-"


def _test_row(test: "CaseTrend") -> tuple[str, ...]:
    recent = test.outcomes[-_RUNS_SHOWN:]
    dates = _when(test.last_passed, "never"), _when(test.began_to_fail, "-")
    return test.name, test.scenario, recent, *dates, _differed(test)


def _metric_row(metric: "MetricTrend") -> tuple[str, ...]:
    figures = numbers(metric.latest, metric.minimum, metric.median, metric.maximum)
    return metric.name, metric.scenario, *figures, metric.unit, _differed(metric)


def _in_full(screen: Screen, trend: "Trend", runs: Sequence["PastRun"]) -> None:
    from evidence.rules.history import CaseTrend, MetricTrend

    screen.line(bold(trend.name), dim(f"  scenario {trend.scenario}, step {trend.step}"))
    if isinstance(trend, CaseTrend):
        cells = [verdict(_WORDS[letter]) if letter in _WORDS else "" for letter in trend.outcomes]
        lines = [f"{trend.passed} passed, {trend.failed} failed, {trend.skipped} skipped"]
        lines.append(f"last passed: {_when(trend.last_passed, 'never')}")
        if trend.began_to_fail:
            lines.append(
                f"began to fail: {_when(trend.began_to_fail, '')}{'' if trend.failing else ', since mended'}"
            )
    else:
        assert isinstance(trend, MetricTrend)
        least, median, most, *values = numbers(trend.minimum, trend.median, trend.maximum, *trend.values)
        cells = ["" if value == "-" else f"{value} {trend.unit}" for value in values]
        lines = [f"min {least}, median {median}, max {most}"]
    rows = [
        (run.run_id, short(run.commit_sha), run.source, verdict(run.evidence_state), cell)
        for run, cell in zip(runs, cells, strict=True)
        if cell
    ]
    if len(rows) > _RUNS_SHOWN:
        screen.line(dim(f"  {counted(len(rows) - _RUNS_SHOWN, 'earlier run')}; --json lists them all"))
    screen.table(rows[-_RUNS_SHOWN:], indent="  ")
    if trend.repeated:
        lines.append(f"differed on the same inputs: {_differed(trend)} that ran more than once")
    for line in lines:
        screen.line("  ", line)
