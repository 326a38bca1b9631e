"""One case of a comparison: run every runner on it, and judge each against the reference."""

import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from evidence.model.limits import LIMITS
from evidence.model.placeholders import names_in
from evidence.model.scenario import Comparison, words
from evidence.runner.commands import prepare
from evidence.runner.outputs import canonical, first_difference, is_binary, short_diff
from evidence.runner.process import TICK
from evidence.runner.stage import Stage
from evidence.runner.warden import Warden
from evidence.store.streams import chunks_of

_NOTHING = Path(os.devnull)


class CannotStart(Exception):
    """A runner could not start, so the comparison says nothing."""


class CaseFile(NamedTuple):
    name: str
    values: dict[str, str]
    golden: Path | None


@dataclass(frozen=True)
class Answer:
    """What one runner, or the golden file, gives for a case."""

    streams: dict[str, Path]
    status: int | None
    mishap: tuple[str, str] | None = None
    """`crash` or `timeout`, and that in words."""


class Judgement(NamedTuple):
    runner: str
    seconds: float
    verdict: str = ""
    """Empty where the runner agrees with the reference."""
    message: str = ""


class Trial(NamedTuple):
    judgements: list[Judgement]
    oracle_mishap: str
    reference_spoke: bool
    """The reference printed something, and did not fail."""


class Bench:
    """One thread's warden and scratch folder."""

    def __init__(
        self,
        stage: Stage,
        spec: Comparison,
        env: dict[str, str],
        warden: Warden,
        folder: Path,
        halted: Callable[[], bool],
    ) -> None:
        self._stage, self._spec, self._env = stage, spec, env
        self._warden, self._folder, self._halted = warden, folder, halted
        self._names_output = {name: "output" in names_in(*words(cmd)) for name, cmd in spec.runners.items()}

    def try_case(self, case: CaseFile) -> Trial:
        spec, answers, seconds = self._spec, {}, {}
        for name in spec.runners:
            started = time.monotonic()
            answers[name] = self._run(name, case)
            seconds[name] = time.monotonic() - started
        reference = answers[spec.oracle] if spec.oracle else self._golden(case)
        names = [name for name in spec.runners if name != spec.oracle]
        if reference.mishap:
            judgements = [Judgement(name, seconds[name]) for name in names]
            return Trial(judgements, reference.mishap[1], reference_spoke=False)
        verdicts = {name: self._verdict(reference, answers[name]) for name in names}
        odd = self._odd_one_out(answers) if len(answers) > 2 and any(verdicts.values()) else ""
        judgements = [
            Judgement(name, seconds[name], verdict, odd + self._explain(name, reference, answers[name]))
            if verdict
            else Judgement(name, seconds[name])
            for name, verdict in verdicts.items()
        ]
        printed = any(path.stat().st_size for path in reference.streams.values())
        return Trial(judgements, "", printed and (not spec.oracle or reference.status == 0))

    def _golden(self, case: CaseFile) -> Answer:
        return Answer({"output": case.golden or _NOTHING}, self._spec.expected_exit or 0)

    def _run(self, name: str, case: CaseFile) -> Answer:
        spec, warden = self._spec, self._warden
        stdout, stderr, output = (self._folder / f"{name}.{kind}" for kind in ("stdout", "stderr", "output"))
        if self._names_output[name]:
            output.unlink(missing_ok=True)
        values = self._stage.values | case.values | {"output": str(output)}
        launch = prepare(spec.runners[name], values, self._env, self._stage.site.root)
        # A golden file is one text, so with `stderr` it holds both streams as they were printed.
        merged = spec.stderr and not spec.oracle and not self._names_output[name]
        with open(os.devnull, "rb", 0) as nothing, open(stdout, "wb", 0) as out, open(stderr, "wb", 0) as err:
            warden.start(launch, nothing.fileno(), out.fileno(), (out if merged else err).fileno())
            mishap = self._wait(out.fileno())
        ending, detail = launch.ending(warden.status, warden.start_error)
        if ending == "not_started":
            raise CannotStart(f"runner `{name}` on {case.name}: {detail}")
        if self._names_output[name]:
            stdout = output if output.is_file() and not output.is_symlink() else _NOTHING
        streams = {"output": stdout} | ({"stderr": stderr} if spec.stderr and spec.oracle else {})
        return Answer(streams, warden.status, mishap or (("crash", detail) if ending == "crashed" else None))

    def _wait(self, stdout: int) -> tuple[str, str] | None:
        deadline, mishap = time.monotonic() + self._spec.case_timeout, None
        while not self._warden.wait(TICK):
            if os.fstat(stdout).st_size > LIMITS.attachment_bytes:
                mishap = ("extra_output", f"printed more than {LIMITS.attachment_bytes} bytes")
            elif time.monotonic() > deadline or self._halted():
                mishap = ("timeout", f"timed out after {self._spec.case_timeout:g} s")
            if mishap:
                self._warden.signal(signal.SIGKILL)
        return mishap

    def _canonical(self, expected: Path, actual: Path) -> tuple[Path, Path]:
        return (
            canonical(expected, self._folder / "_expected", self._spec),
            canonical(actual, self._folder / "_actual", self._spec),
        )

    def _verdict(self, reference: Answer, answer: Answer) -> str:
        if answer.mishap:
            return answer.mishap[0]
        for stream, expected in reference.streams.items():
            actual = answer.streams[stream]
            if first_difference(expected, actual) and (
                found := first_difference(*self._canonical(expected, actual))
            ):
                return found.verdict
        return "" if answer.status == reference.status else "wrong_exit"

    def _odd_one_out(self, answers: dict[str, Answer]) -> str:
        for suspect, suspects_answer in answers.items():
            first, *others = (answer for name, answer in answers.items() if name != suspect)
            agreed = not first.mishap and not any(self._verdict(first, other) for other in others)
            if agreed and self._verdict(first, suspects_answer):
                return f"odd one out: {suspect}\n"
        return ""

    def _explain(self, name: str, reference: Answer, answer: Answer) -> str:
        if answer.mishap:
            return answer.mishap[1]
        label = self._spec.oracle or "expected"
        parts = [f"exit status {answer.status}, not {reference.status}"] * (answer.status != reference.status)
        for stream, expected in reference.streams.items():
            pair = self._canonical(expected, answer.streams[stream])
            if (difference := first_difference(*pair)) is None:
                continue
            if any(is_binary(path, difference.offset) for path in pair):
                parts.append(f"binary {stream} first differs at offset {difference.offset}")
                continue
            # Redacted whole and first: sorting or cutting a secret would hide it from the scanner.
            safe = (
                self._redacted(expected, "_safe-expected"),
                self._redacted(answer.streams[stream], "_safe-actual"),
            )
            suffix = "" if stream == "output" else f" {stream}"
            parts.append(short_diff(*self._canonical(*safe), (label + suffix, name + suffix)))
        return "\n".join(parts)

    def _redacted(self, source: Path, name: str) -> Path:
        capture = self._stage.site.capture
        stream = capture.redactor.stream()
        with open(source, "rb") as raw, open(self._folder / name, "wb") as safe:
            safe.writelines(map(stream.feed, chunks_of(raw)))
            safe.write(stream.finish())
        capture.note_hits(stream.hits, "a runner's output")
        return self._folder / name
