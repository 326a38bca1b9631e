"""Writes a finished run's tables, redacting all their free text."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from evidence.bundle.parse import OPENED_COLUMNS
from evidence.model import layout
from evidence.model.environment import Component, Environment, Package
from evidence.model.limits import LIMITS
from evidence.model.manifest import Stored
from evidence.model.rows import CaseRow, LoadFailureRow, MetricRow, StepRow
from evidence.model.tally import MAX_LOAD_FAILURES
from evidence.model.tsv import encode_row
from evidence.recorder.output.capture import Capture
from evidence.recorder.scenarios import Execution
from evidence.recorder.steps.sequence import StepFacts
from evidence.redact.patterns.builtin import MARKER
from evidence.rules.products import testers
from evidence.rules.results import step_counts, tests_counted

_BATCH = 1000
_TESTS_NAMED = 3
_MARK = MARKER.decode()


def write_tables(capture: Capture, execution: Execution) -> list[StepRow]:
    """Write the tables of a run's tests, steps and measurements. Return the rows of the steps."""
    writer = capture.writer
    _fit_limits(execution.steps)
    writer.write(layout.TESTS, _test_lines(capture, execution.steps))
    rows = [facts.row() for facts in execution.steps]
    counted = tests_counted(rows)
    rows = [
        row.model_copy(
            update=step_counts(row, counted)._asdict() | {"detail": capture.text(row.detail, layout.RESULTS)}
        )
        for row in rows
    ]
    writer.write_table(layout.RESULTS, StepRow, rows)
    metrics = [
        MetricRow.model_construct(
            name=capture.text(metric.name, layout.METRICS),
            value=metric.value,
            unit=capture.text(metric.unit, layout.METRICS),
            step=facts.name,
            full_name=capture.text(metric.full_name, layout.METRICS),
            uncovered="" if metric.uncovered is None else str(metric.uncovered),
        )
        for facts in execution.steps
        for metric in facts.metrics
    ]
    _write_if_it_fits(capture, execution, layout.METRICS, metrics)
    unloaded = [
        LoadFailureRow(step=facts.name, name=name, file=file, message=message)
        for facts in execution.steps
        for each in facts.tally.load_failures
        for name, file, message in [capture.texts(each, layout.LOAD_FAILURES)]
    ]
    _write_if_it_fits(capture, execution, layout.LOAD_FAILURES, unloaded[:MAX_LOAD_FAILURES])
    tested = testers(execution.products.uses, rows)
    products = [
        row.model_copy(update={"tested_by": tested.get(row.sha256, "")}) for row in execution.products.rows
    ]
    _write_if_it_fits(capture, execution, layout.PRODUCTS, products)
    return rows


def _write_if_it_fits(capture: Capture, execution: Execution, name: str, rows: Sequence[Stored]) -> None:
    if not rows:
        return
    capture.writer.write_table(name, type(rows[0]), rows)
    if (capture.writer.folder / name).stat().st_size > LIMITS.document_bytes:
        capture.writer.discard(name)
        execution.errors.append(f"limit_exceeded: {name} is larger than {LIMITS.document_bytes} bytes")


def _fit_limits(steps: Sequence[StepFacts]) -> None:
    """Drop what the validator would refuse, and make the run an ERROR for it."""
    tests, metrics = LIMITS.tests, LIMITS.files
    for facts in steps:
        tally = facts.tally
        if len(tally.cases) > tests:
            tally.failure = tally.failure or (f"{tally.failed} tests failed" if tally.failed else None)
            tally.cases, tally.passed, tally.failed, tally.skipped = [], 0, 0, 0
            tally.problem = f"limit_exceeded: the run has more than {LIMITS.tests} tests"
        if len(facts.metrics) > metrics:
            facts.metrics, tally.problem = [], f"limit_exceeded: the run has more than {LIMITS.files} metrics"
        tests, metrics = tests - len(tally.cases), metrics - len(facts.metrics)


def _test_lines(capture: Capture, steps: Sequence[StepFacts]) -> Iterator[bytes]:
    yield encode_row(CaseRow._fields)
    # Messages and then long names give way, so that every test keeps its row within the limit.
    written = 0
    for facts in steps:
        for start in range(0, len(facts.tally.cases), _BATCH):
            cases = facts.tally.cases[start : start + _BATCH]
            has_room = written < LIMITS.tests_bytes // 4
            names = [case.name if written < LIMITS.tests_bytes // 2 else case.name[-20:] for case in cases]
            messages = [case.message if has_room else "" for case in cases]
            texts = capture.texts(names + messages, layout.TESTS)
            if capture.secret_redactions and len(capture.tests_with_secrets) < _TESTS_NAMED:
                pairs = zip(texts, texts[len(cases) :], strict=False)
                capture.tests_with_secrets += [name[:300] for name, text in pairs if _MARK in name + text]
                del capture.tests_with_secrets[_TESTS_NAMED:]
            places = list({place for case in cases for place in (case.file, case.failed_at) if has_room})
            shown = defaultdict(str, zip(places, capture.texts(places, layout.TESTS), strict=True))
            lines = b"".join(
                encode_row((facts.name, name, *case[1:4], message, shown[case.file], shown[case.failed_at]))
                for case, name, message in zip(cases, texts, texts[len(cases) :], strict=False)
            )
            written += len(lines)
            yield lines


def write_environment(capture: Capture, environment: Environment) -> str:
    """Write dependencies.tsv and environment.tsv. Return their digest, or nothing if they are too large."""
    rows = environment.components
    # A secret among these is counted where the step's environment or the manifest shows it.
    texts = capture.redactor.texts([each.name for each in rows] + [each.value for each in rows])[0]
    masked = [
        each._replace(name=name, value=value)
        for each, name, value in zip(rows, texts, texts[len(rows) :], strict=False)
    ]
    tables: dict[str, list[tuple[str, ...]]] = {
        layout.DEPENDENCIES: [Package._fields, *environment.packages],
        layout.ENVIRONMENT: [Component._fields, *masked],
    }
    files = {name: b"".join(map(encode_row, table)) for name, table in tables.items()}
    if any(len(tables[name]) > LIMITS.files or len(files[name]) > LIMITS.document_bytes for name in tables):
        return ""
    for name, data in files.items():
        capture.writer.write(name, [data])
    return environment.sha256


def write_opened(capture: Capture, files: Mapping[str, str]) -> None:
    """Write opened.tsv, unless it cannot be stored whole and unmasked: a shorter list would be false."""
    data = b"".join(map(encode_row, [OPENED_COLUMNS, *files.items()]))
    fits = len(files) < LIMITS.files and len(data) <= LIMITS.document_bytes
    if fits and not capture.redactor.texts(list(files))[1]:
        capture.writer.write(layout.OPENED, [data])
