"""One case of a comparison: run every runner on it, and judge each against the reference."""

import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from evidence.bundle.streams import chunks_of
from evidence.model.limits import LIMITS
from evidence.model.placeholders import fill, names_in
from evidence.model.scenario import Comparison, words
from evidence.model.startup import dataclass
from evidence.recorder.compare.diff import is_binary, last_lines, short_diff
from evidence.recorder.compare.files import canonical, first_difference, is_blank, is_readable
from evidence.recorder.context import ScenarioContext
from evidence.recorder.process.launch import Launch, prepare
from evidence.recorder.process.short_commands import NOTHING, Streams, collect
from evidence.source.files import version_of


class CannotStart(Exception):
    """A case could not be tried, so the comparison cannot pass."""


class CaseFile(NamedTuple):
    """One case, with the placeholders that runners get for it, and its golden file if it has one."""

    name: str
    path: Path
    values: dict[str, str]
    golden: Path | None


def case_file(context: ScenarioContext, spec: Comparison, path: Path) -> CaseFile:
    """A case with its name, its placeholders and its golden file."""
    name = context.label(path)
    argument = (
        str(path) if path.is_relative_to(context.out) else f"./{name}" if name.startswith("-") else name
    )
    values = {"case": argument, "case_stem": path.stem}
    golden = spec.expected and context.run.snapshot.root / fill(spec.expected, context.values | values)
    return CaseFile(name, path, values, golden or None)


class RunnerFailure(NamedTuple):
    """Why a runner gave no usable output."""

    verdict: str
    """`crash`, `timeout` or `extra_output`."""
    detail: str


@dataclass(frozen=True)
class RunnerOutput:
    """What one runner, or the golden file, gives for a case."""

    streams: dict[str, Path]
    status: int | None
    failure: RunnerFailure | None = None
    stderr: Path = NOTHING
    """Its stderr, unless that is compared with an oracle's."""


class RunnerVerdict(NamedTuple):
    """How one runner did on one case."""

    runner: str
    seconds: float
    verdict: str = ""
    """Empty where the runner agrees with the reference."""
    message: str = ""


class CaseResult(NamedTuple):
    """How all the runners did on one case."""

    verdicts: list[RunnerVerdict]
    oracle_failure: str | None
    reference_had_output: bool
    """On this case or an earlier one, the reference printed something and did not fail."""


def can_read(context: ScenarioContext, path: Path) -> bool:
    """Whether a case or a golden file is a file that the runners could read themselves."""
    return is_readable(path) and not context.is_hidden(path)


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


class CaseWorker:
    """Tries one case at a time, with a scratch folder of its own and a supervisor that `stack` gives back."""

    def __init__(
        self,
        context: ScenarioContext,
        spec: Comparison,
        env: dict[str, str],
        stack: ExitStack,
        halted: Callable[[], bool],
    ) -> None:
        self._context, self._spec, self._env, self._halted = context, spec, env, halted
        self._supervisor = stack.enter_context(context.supervisors.borrowed())
        self._folder = folder = Path(tempfile.mkdtemp(prefix="compare-", dir=context.run.workdir))
        self._placeholders = {name: names_in(*words(command)) for name, command in spec.runners.items()}
        context.runner_outputs.mkdir(exist_ok=True)
        # Only the last is the runner's to write. In a sandbox, it cannot reach the others.
        self._files = {
            name: [
                folder / f"{number}.stdout",
                folder / f"{number}.stderr",
                context.runner_outputs / f"{folder.name}-{number}.output",
            ]
            for number, name in enumerate(spec.runners)
        }
        self._reference_had_output = False

    def try_case(self, case: CaseFile) -> CaseResult:
        """Run every runner on a case, and judge each. Raises CannotStart."""
        spec, answers, seconds = self._spec, {}, {}
        case_version, golden_version = version_of(case.path), case.golden and version_of(case.golden)
        for name in spec.runners:
            if version_of(case.path) != case_version:
                raise CannotStart(f"{case.name} was changed or removed before runner `{name}` saw it")
            started = time.monotonic()
            answers[name] = self.run(name, case)
            seconds[name] = time.monotonic() - started
        if case.golden and version_of(case.golden) != golden_version:
            raise CannotStart(f"a runner changed or removed the golden file of {case.name}")
        reference = answers[spec.oracle] if spec.oracle else self._golden(case)
        names = [name for name in spec.runners if name != spec.oracle]
        if reference.failure:
            judgements = [RunnerVerdict(name, seconds[name]) for name in names]
            return CaseResult(judgements, reference.failure.detail, reference_had_output=False)
        verdicts = {name: self.verdict(reference, answers[name]) for name in names}
        odd = self._odd_one_out(answers) if len(answers) > 2 and any(verdicts.values()) else ""
        judgements = [
            RunnerVerdict(name, seconds[name], verdict, odd + self._explain(name, reference, answers[name]))
            if verdict
            else RunnerVerdict(name, seconds[name])
            for name, verdict in verdicts.items()
        ]
        self._reference_had_output = self._reference_had_output or (
            not (spec.oracle and reference.status) and self.has_output(reference)
        )
        return CaseResult(judgements, None, self._reference_had_output)

    def has_output(self, reference: RunnerOutput) -> bool:
        """True if anything but white space is left after `normalize`."""
        printed = [path for path in reference.streams.values() if path.stat().st_size]
        if not self._spec.normalize:
            return bool(printed)
        return not all(is_blank(canonical(path, self._folder / "_expected", self._spec)) for path in printed)

    def _golden(self, case: CaseFile) -> RunnerOutput:
        if case.golden and not can_read(self._context, case.golden):
            raise CannotStart(f"a runner removed the golden file of {case.name}")
        return RunnerOutput({"output": case.golden or NOTHING}, self._spec.expected_exit or 0)

    def run(self, name: str, case: CaseFile) -> RunnerOutput:
        """Run one runner on a case. Raises CannotStart."""
        spec, supervisor = self._spec, self._supervisor
        stdout, stderr, output = self._files[name]
        if names_output := "output" in self._placeholders[name]:
            shutil.rmtree(output, ignore_errors=True)
            output.unlink(missing_ok=True)
        values = self._context.values | case.values | {"output": str(output)}
        launch = prepare(spec.runners[name], values, self._env, self._context.run.snapshot.root)
        # A runner that is not told the case would pass every one without having seen it.
        stdin = NOTHING if self._placeholders[name] & case.values.keys() else case.path
        # A golden file is one text, so with `stderr` it holds both streams as they were printed.
        if spec.stderr and not spec.oracle and not names_output:
            stderr = stdout
        if not can_read(self._context, case.path):
            raise CannotStart(f"{case.name} was removed before runner `{name}` saw it")
        failure = self._collect(launch, Streams(stdin, stdout, stderr), output)
        ending, detail = supervisor.ending()
        if ending == "not_started" or supervisor.lost:
            said = last_lines(self._redacted(stderr, "_safe-actual"))
            raise CannotStart(f"runner `{name}` on {case.name}: {detail}" + (f": {said}" if said else ""))
        if names_output:
            stdout = output if is_readable(output) and not output.is_symlink() else NOTHING
        failure = failure or (RunnerFailure("crash", detail) if ending == "crashed" else None)
        if spec.stderr and spec.oracle:
            return RunnerOutput({"output": stdout, "stderr": stderr}, supervisor.status, failure)
        return RunnerOutput({"output": stdout}, supervisor.status, failure, stderr)

    def _collect(self, launch: Launch, files: Streams, output: Path) -> RunnerFailure | None:
        deadline, flooded = time.monotonic() + self._spec.case_timeout, False

        def must_end(printed: int) -> bool:
            nonlocal flooded
            flooded = printed + _size(output) > LIMITS.attachment_bytes
            return flooded or time.monotonic() > deadline or self._halted()

        if not collect(self._supervisor, launch, files, must_end):
            return None
        if flooded:
            return RunnerFailure("extra_output", f"printed more than {LIMITS.attachment_bytes} bytes")
        return RunnerFailure("timeout", f"timed out after {self._spec.case_timeout:g} s")

    def _canonical(self, expected: Path, actual: Path) -> tuple[Path, Path]:
        return (
            canonical(expected, self._folder / "_expected", self._spec),
            canonical(actual, self._folder / "_actual", self._spec),
        )

    def verdict(self, reference: RunnerOutput, answer: RunnerOutput) -> str:
        """How the answer differs from the reference, as the `verdict` column of tests.tsv has it."""
        if answer.failure:
            return answer.failure.verdict
        for stream, expected in reference.streams.items():
            actual = answer.streams[stream]
            if first_difference(expected, actual) and (
                found := first_difference(*self._canonical(expected, actual))
            ):
                return found.verdict
        return "" if answer.status == reference.status else "wrong_exit"

    def _odd_one_out(self, answers: dict[str, RunnerOutput]) -> str:
        for suspect, suspects_answer in answers.items():
            first, *others = (answer for name, answer in answers.items() if name != suspect)
            agreed = not first.failure and not any(self.verdict(first, other) for other in others)
            if agreed and self.verdict(first, suspects_answer):
                return f"odd one out: {suspect}\n"
        return ""

    def _explain(self, name: str, reference: RunnerOutput, answer: RunnerOutput) -> str:
        account = answer.failure.detail if answer.failure else self._differences(name, reference, answer)
        if answer.status == reference.status or not _size(answer.stderr):
            return account
        return f"{account}\nits stderr ends:\n{last_lines(self._redacted(answer.stderr, '_safe-actual'))}"

    def _differences(self, name: str, reference: RunnerOutput, answer: RunnerOutput) -> str:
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
            parts.append(f"its {stream} differs")  # The first line stands for the whole in a list.
            suffix = "" if stream == "output" else f" {stream}"
            parts.append(short_diff(*self._canonical(*safe), (label + suffix, name + suffix)))
        return "\n".join(parts)

    def _redacted(self, source: Path, name: str) -> Path:
        capture = self._context.run.capture
        stream = capture.redactor.stream()
        with open(source, "rb") as raw, open(self._folder / name, "wb") as safe:
            safe.writelines(map(stream.feed, chunks_of(raw)))
            safe.write(stream.finish())
        capture.note_hits(stream.hits, "a runner's output")
        return self._folder / name
