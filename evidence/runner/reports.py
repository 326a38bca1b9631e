"""A step's reports and metrics: only what that step wrote is stored and read."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from evidence.model.findings import some
from evidence.model.limits import CHUNK, LIMITS
from evidence.model.patterns import literal
from evidence.model.placeholders import fill
from evidence.model.scenario import MetricsSpec, ResultSpec
from evidence.model.tally import Metric, Tally
from evidence.runner.capture import OverLimit
from evidence.runner.stage import Stage
from evidence.store.files import open_regular
from evidence.store.streams import chunks_of


def _start_of(path: Path, size: int) -> tuple[int, bytes] | None:
    """The length and digest of a file's first bytes."""
    digest, length = hashlib.sha256(), 0
    try:
        with open_regular(path) as file:
            while chunk := file.read(min(CHUNK, size - length)):
                digest.update(chunk)
                length += len(chunk)
    except OSError:
        return None
    return length, digest.digest()


class StepFiles:
    """Made before the step starts, to know what was there already."""

    def __init__(self, stage: Stage, step: str, patterns: Sequence[str]) -> None:
        self._stage, self._step, self._patterns = stage, step, patterns
        self._before = {path: _start_of(path, LIMITS.report_bytes) for path in stage.matches(patterns)}
        self.problems: list[str] = []

    def _is_old(self, path: Path) -> bool:
        """Touching a file, or adding to it, does not make it this step's."""
        before = self._before.get(path)
        return before is not None and before[0] > 0 and _start_of(path, before[0]) == before

    def sources(self) -> Iterator[tuple[str, BinaryIO]]:
        """Each new file as it was stored, so redacted; or else the step's log."""
        capture = self._stage.site.capture
        if not self._patterns:
            with capture.open_log(self._step) as log:
                yield "the log", log
        for label, name in self._store():
            with capture.files.open(name) as stream:
                yield label, stream

    def _store(self) -> list[tuple[str, str]]:
        stage, stored = self._stage, []
        for pattern in self._patterns:
            matched = stage.matches([pattern])
            if not matched:
                self.problems.append(f"no report matches {pattern}")
            elif all(map(self._is_old, matched)):
                self.problems.append(
                    f"{some(map(stage.label, matched))} was there before the step, so is not read"
                )
        for path in (path for path in stage.matches(self._patterns) if not self._is_old(path)):
            label = stage.label(path)
            try:
                file = open_regular(path)
            except OSError as error:
                self.problems.append(f"{label}: {error.strerror}")
                continue
            try:
                with file:
                    stored.append((label, stage.site.capture.file("reports", label, chunks_of(file))))
            except OverLimit as error:
                self.problems.append(str(error))
        return stored


def count_tests(stage: Stage, spec: ResultSpec, files: StepFiles) -> Tally:
    from evidence.readers.results import read_results

    if spec.pattern:
        spec = spec.model_copy(update={"pattern": fill(spec.pattern, stage.values, literal)})
    tally = read_results(spec, files.sources())
    tally.problem = some(files.problems) or tally.problem
    return tally


def measure(spec: MetricsSpec, files: StepFiles) -> tuple[list[Metric], str]:
    from evidence.readers.metrics import read_metrics

    metrics, problem = read_metrics(spec.format, files.sources())
    return metrics, some(files.problems) or problem
