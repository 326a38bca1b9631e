"""Shrinks one case of a comparison, in a scenario whose earlier steps have run."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from evidence.model.errors import Refusal
from evidence.model.limits import CHUNK, LIMITS, MIB
from evidence.model.scenario import Comparison, Step
from evidence.recorder.compare.case import CannotStart, CaseFile, CaseWorker, case_file
from evidence.recorder.compare.files import is_readable
from evidence.recorder.compare.reduction import Reduction
from evidence.recorder.context import ScenarioContext
from evidence.rules.shrinking import Failure, is_same_failure, words_in

_REPEATS = 5
"""How often a case must fail in a row before it is believed to."""
_SLOWEST_FACTOR, _SHORTEST_TIMEOUT = 10, 1.0
"""A cut often makes an endless loop, which must not cost the whole `case_timeout` each time."""


class Target(NamedTuple):
    """The failed test to keep failing."""

    step: str
    case: str
    runner: str
    verdict: str


class Progress(NamedTuple):
    """How far the search has come."""

    original_bytes: int
    best_bytes: int
    tries: int


class Shrunk(NamedTuple):
    """The smallest case found, beside the original."""

    original: bytes
    case: bytes
    oracle_output: bytes
    """What a golden file for `case` would hold."""
    oracle_status: int
    tries: int
    is_minimal: bool
    """False if the time or an interrupt ended the search."""
    dropped_flaky: bool
    """A smaller case was found and given up, as it failed only sometimes."""


class _Slot(NamedTuple):
    """Where one candidate at a time is tried."""

    worker: CaseWorker
    case: CaseFile


class Shrinker:
    """Cuts one case down while it fails alike.

    `out_of_time` ends the search, and the best case so far is kept.
    """

    def __init__(
        self,
        context: ScenarioContext,
        step: Step,
        target: Target,
        out_of_time: Callable[[], bool],
        progress: Callable[[Progress], object],
    ) -> None:
        assert step.compare
        self._context, self._spec, self._target = context, step.compare, target
        self._env = context.environment(step.env)
        self._interrupt = context.run.interrupt
        self._out_of_time, self._progress = out_of_time, progress
        self._stack = ExitStack()
        self._history: list[bytes] = []
        self._tries = 0

    def run(self, jobs: int | None) -> Shrunk:
        """Search with up to `jobs` candidates at a time.

        Raises Refusal if the case is absent, outside the snapshot, too large, or does not fail every time.
        """
        path = self._find_case()
        self._history = [original := path.read_bytes()]
        with self._stack:
            home = self._slot(path, self._spec)
            started = time.monotonic()
            self._failure = self._confirm(home, original)
            spec = self._spec
            if self._target.verdict != "timeout":
                allowed = max(_SHORTEST_TIMEOUT, _SLOWEST_FACTOR * (time.monotonic() - started) / _REPEATS)
                spec = spec.model_copy(update={"case_timeout": min(allowed, spec.case_timeout)})
            # Copies stand beside the case, to find what it finds. One that needs its own name works alone.
            copies = range(1, jobs or spec.jobs or os.cpu_count() or 1)
            slots = [self._slot(path.with_name(f"shrink{n}_{path.name[-200:]}"), spec) for n in copies]
            slots = [self._slot(path, spec), *(slot for slot in slots if self._fails(slot, original))]
            tests = [lambda case, slot=slot: self._fails(slot, case) for slot in slots]
            smallest = Reduction(original, tests, self._history.append, self._halted).run()
            is_minimal = not self._halted()
            best = self._steadiest(home)
            output, status = self._oracle_on(path, best)
        return Shrunk(original, best, output, status, self._tries, is_minimal, best != smallest)

    def _halted(self) -> bool:
        return bool(self._interrupt.name) or self._out_of_time()

    def _find_case(self) -> Path:
        name, context = self._target.case, self._context
        path = next((path for path in context.matches(self._spec.cases) if context.label(path) == name), None)
        if path is None or not is_readable(path):
            hint = "Have the step that generates it take all its randomness from {seed}."
            raise Refusal.of("not_reproducible", f"the run's steps did not make {name} again", hint=hint)
        # Candidates are written in its place, so it must be this run's own copy.
        if not path.parent.resolve().is_relative_to(context.run.workdir.resolve()):
            message = f"{name} lies outside the snapshot, and shrinking would overwrite it"
            hint = "Commit the case, or have a step copy it to {out}, and record that."
            raise Refusal.of("not_reproducible", message, hint=hint)
        if path.stat().st_size > LIMITS.document_bytes:
            message = f"{name} is over {LIMITS.document_bytes // MIB} MiB"
            raise Refusal.of("limit_exceeded", message, hint="Cut it roughly yourself, and record that.")
        return path

    def _slot(self, path: Path, spec: Comparison) -> _Slot:
        already_interrupted = self._interrupt.name  # The oracle still answers for the best case so far.
        worker = CaseWorker(
            self._context, spec, self._env, self._stack, lambda: self._interrupt.name != already_interrupted
        )
        return _Slot(worker, case_file(self._context, spec, path))

    def _observe(self, slot: _Slot, case: bytes, oracle_status: int | None = None) -> Failure | None:
        """How the runner differs on `case`. None if it does not, or if the oracle ends otherwise."""
        assert self._spec.oracle
        _place(slot.case.path, case)
        reference = slot.worker.run(self._spec.oracle, slot.case)
        if reference.failure or oracle_status not in (None, reference.status):
            return None
        _place(slot.case.path, case)  # The oracle may have changed it.
        answer = slot.worker.run(self._target.runner, slot.case)
        if not (verdict := slot.worker.verdict(reference, answer)):
            return None
        with open(answer.streams.get("stderr", answer.stderr), "rb") as errors:
            words = words_in(errors.read(CHUNK))
        return Failure(verdict, answer.status, reference.status, slot.worker.has_output(reference), words)

    def _confirm(self, slot: _Slot, case: bytes) -> Failure:
        """Return how the case fails. Raises Refusal unless it does so every time."""
        target = self._target
        try:
            seen = [self._observe(slot, case) for _ in range(_REPEATS)]
        except CannotStart as error:
            raise Refusal.of("not_reproducible", str(error), hint="Make the runner start again.") from None
        if self._interrupt.name:
            raise KeyboardInterrupt
        failures = [each for each in seen if each and each.verdict == target.verdict]
        about = f"`{target.runner}` gave {target.verdict} on {target.case}"
        if not failures:
            hint = "Compare the environments with `evidence reproduce`. Generate cases from {seed} alone."
            raise Refusal.of("not_reproducible", f"{about}, but not in {_REPEATS} new tries", hint=hint)
        if len(failures) < _REPEATS:
            raise Refusal.of("flaky_case", f"{about} in only {len(failures)} of {_REPEATS} new tries")
        return Failure.merged(failures)

    def _fails(self, slot: _Slot, case: bytes) -> bool:
        self._tries += 1
        self._progress(Progress(len(self._history[0]), len(self._history[-1]), self._tries))
        try:
            found = self._observe(slot, case, self._failure.oracle_status)
        except CannotStart:  # As when the case is a script that names no such program.
            return False
        return found is not None and not self._interrupt.name and is_same_failure(self._failure, found, case)

    def _steadiest(self, slot: _Slot) -> bytes:
        """Return the smallest case found that fails every time, as a cut may have failed by chance."""
        while len(self._history) > 1 and not self._interrupt.name:
            if all(self._fails(slot, self._history[-1]) for _ in range(_REPEATS)) or self._interrupt.name:
                break
            self._history.pop()
        return self._history[-1]

    def _oracle_on(self, path: Path, case: bytes) -> tuple[bytes, int]:
        """The oracle's output and status, taken as a comparison with golden files would take them."""
        assert self._spec.oracle
        interrupted = self._interrupt.name
        slot = self._slot(path, self._spec.model_copy(update={"oracle": None}))
        _place(path, case)
        answer = slot.worker.run(self._spec.oracle, slot.case)
        if self._interrupt.name != interrupted:  # It was cut short, and a part is no golden file.
            return self._oracle_on(path, case)
        return answer.streams["output"].read_bytes(), answer.status or 0


def _place(path: Path, case: bytes) -> None:
    """Write a candidate as a new file, so that nothing is written through a link."""
    mode = path.stat().st_mode if path.exists() else 0o755
    path.unlink(missing_ok=True)
    path.write_bytes(case)
    path.chmod(mode)
