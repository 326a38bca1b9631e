"""A step's reports and metrics: only what that step wrote is stored and read."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from evidence.bundle.files import open_regular
from evidence.bundle.logs import log_names
from evidence.bundle.streams import chunks_of
from evidence.model.findings import join_truncated
from evidence.model.limits import CHUNK, LIMITS
from evidence.model.scenario import MetricsSpec, ResultSpec
from evidence.model.tally import Doubt, Measurements, Source, Tally
from evidence.recorder.context import ScenarioContext
from evidence.recorder.output.capture import OverLimit
from evidence.recorder.process.launch import Launch
from evidence.source.files import FileVersion, read_small, version_of


class _FileStart(NamedTuple):
    length: int
    digest: bytes


def _start_of(path: Path, size: int) -> _FileStart | None:
    """The length and digest of a file's first bytes."""
    digest, length = hashlib.sha256(), 0
    try:
        with open_regular(path) as file:
            while chunk := file.read(min(CHUNK, size - length)):
                digest.update(chunk)
                length += len(chunk)
    except OSError:
        return None
    return _FileStart(length, digest.digest())


class _OldFile(NamedTuple):
    version: FileVersion | None
    start: _FileStart | None


class StepFiles:
    """Finds the files that one step wrote. Make it before the step starts, to know what was there already."""

    def __init__(self, context: ScenarioContext, step: str, patterns: Sequence[str]) -> None:
        self._context, self._step, self._patterns = context, step, patterns
        self._before = {
            os.path.realpath(path): _OldFile(version_of(path), _start_of(path, LIMITS.report_bytes))
            for path in context.matches(patterns)
        }
        self.problems: list[str] = []
        self._stored: list[tuple[str, str]] | None = None

    def _is_new(self, path: Path) -> bool:
        """Whether this step wrote the file. Touching it, or adding to it, is not enough."""
        if (old := self._before.get(os.path.realpath(path))) is None:
            return True
        untouched = old.version == version_of(path)
        if old.start is None or not old.start.length:
            return not untouched
        if _start_of(path, old.start.length) != old.start:
            return True
        if not untouched:
            # It may hold this step's failures, so the step cannot pass on its other reports.
            label = self._context.label(path)
            self.problems.append(f"{label} was there before the step and keeps that text, so is not read")
        return False

    def log(self) -> BinaryIO:
        return self._context.run.capture.open_log(self._step)

    def sources(self) -> Iterator[Source]:
        """Each new file as it was stored, so redacted; or else the step's log."""
        capture = self._context.run.capture
        if not self._patterns:
            with self.log() as log:
                yield Source("the log", log)
        if self._stored is None:
            self._stored = self._store()
        for label, name in self._stored:
            with capture.files.open(name) as stream:
                yield Source(label, stream)

    def stored(self) -> list[tuple[str, str]]:
        """Return the label of each source that was read, with its name in the bundle."""
        if self._patterns:
            return self._stored or []
        return [("", name) for name in log_names(self._step, self._context.run.capture.writer.names)]

    def _store(self) -> list[tuple[str, str]]:
        context, stored = self._context, []
        new = dict.fromkeys(filter(self._is_new, context.matches(self._patterns)))
        for pattern in self._patterns:
            matched = context.matches([pattern])
            if not matched:
                self.problems.append(f"no report matches {pattern}")
            elif not self.problems and not any(map(self._is_new, matched)):
                names = join_truncated(map(context.label, matched))
                self.problems.append(f"{names} was there before the step, so is not read")
        for path in new:
            label = context.label(path)
            if context.is_hidden(path):
                self.problems.append(f"{label} is outside the sandbox")
                continue
            try:
                file = open_regular(path)
            except OSError as error:
                self.problems.append(f"{label}: {error.strerror}")
                continue
            try:
                with file:
                    if os.fstat(file.fileno()).st_size > LIMITS.report_bytes:
                        raise OverLimit(f"limit_exceeded: {label} is larger than {LIMITS.report_bytes} bytes")
                    stored.append((label, context.run.capture.file("reports", label, chunks_of(file))))
            except OverLimit as error:
                self.problems.append(str(error))
        return stored


def count_tests(context: ScenarioContext, spec: ResultSpec, files: StepFiles) -> Tally:
    """Read the step's reports, or its log. Whatever is wrong with them is the tally's `problem`."""
    from evidence.readers.load_failures import find_load_failures
    from evidence.readers.places import Places
    from evidence.readers.results import has_too_many_tests, read_results

    if has_too_many_tests(spec.format, files.sources()):
        return Tally(problem=f"limit_exceeded: more than {LIMITS.tests} tests")
    if spec.pattern:
        spec = spec.model_copy(update={"pattern": context.log_pattern(spec.pattern)})
    tally = read_results(spec, files.sources())
    tally.problem = join_truncated(files.problems) or tally.problem
    run = context.run
    if tally.failed or tally.failure or tally.problem:
        with files.log() as log:
            find_load_failures(log, tally, spec.format)
    Places(set(run.files), partial(_text_of, context), run.project.repository.prefix).fill_in(
        tally, spec.format
    )
    return tally


def doubt_about(
    context: ScenarioContext, name: str, reader: str, launch: Launch, status: int | None
) -> Doubt | None:
    """Return why a step's failed tests may not be all that went wrong in it."""
    from evidence.recorder.steps.whole import FailedStep

    run = context.run
    log, files = partial(run.capture.open_log, name), run.files
    text, folder = partial(_text_of, context), run.project.repository.prefix
    return FailedStep(launch.command, launch.env, status, reader, log, files, text, folder).doubt()


def _text_of(context: ScenarioContext, path: str) -> str:
    """Read a file of the snapshot. One that cannot be read is empty."""
    run = context.run
    file = run.snapshot.root / os.path.relpath(f"/{path}", f"/{run.project.repository.prefix}")
    return "" if context.is_hidden(file) else read_small(str(file)).decode(errors="replace")


def measure(context: ScenarioContext, spec: MetricsSpec, files: StepFiles) -> Measurements:
    """The step's metrics, and what is wrong with their sources, if anything."""
    from evidence.readers.metrics import read_metrics
    from evidence.rules.report_paths import SourceTree

    tree = partial(SourceTree, context.run.files, context.run.project.repository.prefix)
    metrics, problem = read_metrics(spec.format, files.sources(), tree)
    return Measurements(metrics, join_truncated(files.problems) or problem)
