"""`evidence shrink`: cut the case of a failed comparison down to what makes it fail."""

import math
import time
from collections.abc import Callable
from pathlib import Path

from evidence.bundle.check import BundleCheck
from evidence.bundle.disk import replace_file
from evidence.bundle.open import inspected
from evidence.bundle.write.output import writable
from evidence.commands.reproduce import plan_again
from evidence.model.errors import Refusal, UsageError
from evidence.model.findings import Finding, did_you_mean, finding
from evidence.model.manifest import RunManifest
from evidence.model.outcome import Outcome
from evidence.model.startup import dataclass
from evidence.recorder.compare.shrinker import Progress, Shrinker, Shrunk, Target
from evidence.recorder.context import RunContext
from evidence.recorder.interrupts import catching_interrupts
from evidence.recorder.output.capture import Sink
from evidence.recorder.plan import RunOptions
from evidence.recorder.recorder import Recorder
from evidence.recorder.scenarios import steps_before
from evidence.redact.redactor import Redactor
from evidence.store.project import AnyPath, Project, locate

_Report = Callable[[Progress], object]


@dataclass(frozen=True, kw_only=True)
class ShrinkResult(Outcome):
    """What `shrink` found. `path` holds the smallest case, on which `runner` still gets `verdict`."""

    path: str
    expected_path: str
    """The oracle's output, if it was asked for."""
    expected_exit: int
    case: str
    runner: str
    verdict: str
    original_bytes: int
    original_lines: int
    bytes: int
    lines: int
    tries: int
    finished: bool
    """False if `--timeout` or an interrupt ended the search."""
    interrupted: str


def shrink(
    path: AnyPath,
    case: str | None,
    output: AnyPath,
    *,
    expected: AnyPath | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
    with_secrets: bool = False,
    project: AnyPath = ".",
    live: Sink | None = None,
    progress: _Report = lambda _: None,
) -> ShrinkResult:
    """Build the run's commit once, and cut `case`, or else the first failing one, while it fails alike.

    `expected` is a file for the oracle's output. `timeout` is for the search, after the earlier steps.
    Raises Refusal if the run cannot be repeated, or the case does not fail every time.
    """
    if timeout is not None and not 0 < timeout < math.inf:
        raise UsageError.of("bad_usage", "--timeout must be a positive number of seconds")
    found = Project.find(project)
    with inspected(locate(found, path)) as bundle:
        bundle.require_valid()
        manifest, target = _choose(bundle, case)
    plan = plan_again(found, manifest, RunOptions(with_secrets=with_secrets))
    comparison = dict(plan.steps())[target.step].compare
    if not comparison or not comparison.oracle:
        message = "a golden file is right only for the whole case, so nothing can judge a part of it"
        raise UsageError.of("bad_usage", message, hint="Compare with an `oracle` to shrink a case.")
    files = _outputs(output, expected)
    with catching_interrupts() as interrupt:
        with Recorder(found, plan, interrupt, reproduces=manifest).unsealed(live) as run_context:
            shrunk = _search(run_context, target, timeout, jobs, progress)
        flaky = "a smaller case failed only sometimes, so a larger one was kept"
        warnings = [finding("flaky_case", flaky)] if shrunk.dropped_flaky else []
        for file, data in zip(files, (shrunk.case, shrunk.oracle_output), strict=False):
            warnings += _write(file, data, run_context.capture.redactor)
    return ShrinkResult(
        ok=True,
        warnings=tuple(warnings),
        path=str(files[0]),
        expected_path=str(files[1]) if expected else "",
        expected_exit=shrunk.oracle_status,
        case=target.case,
        runner=target.runner,
        verdict=target.verdict,
        original_bytes=len(shrunk.original),
        original_lines=len(shrunk.original.splitlines()),
        bytes=len(shrunk.case),
        lines=len(shrunk.case.splitlines()),
        tries=shrunk.tries,
        finished=shrunk.is_minimal,
        interrupted=interrupt.name,
    )


def _choose(bundle: BundleCheck, wanted: str | None) -> tuple[RunManifest, Target]:
    """Find the first failed comparison, in a run or in a batch's runs, of a case or a `case::runner`."""
    names = []
    for member in bundle.runs:
        [run] = member.require_valid().runs
        comparing = {row.step for row in run.steps if row.reader == "compare" and row.failed}
        for test in member.tests() if comparing else ():
            if test.step in comparing and test.status == "failed":
                case, _, runner = test.name.rpartition("::")
                if wanted is None or wanted.removeprefix("./") in (case, test.name):
                    return run.manifest, Target(test.step, case, runner, test.verdict)
                names.append(case)
    if wanted and names:
        raise UsageError.of("unknown_name", f"`{wanted}` did not fail", hint=did_you_mean(wanted, names))
    hint = "Name a run in which a `compare` step has a failing case."
    raise UsageError.of("bad_usage", "no comparison failed in it", bundle.files.label, hint)


def _outputs(output: AnyPath, expected: AnyPath | None) -> list[Path]:
    files = [writable(name) for name in (output, expected) if name is not None]
    if len(set(files)) < len(files):
        raise UsageError.of("bad_usage", "--output and --expected name one file", output, "Name two.")
    for file in files:
        if file.exists() and file.stat().st_size:  # It may be the only copy of a case.
            raise UsageError.of("already_exists", "it exists", file, "Remove it, or name another file.")
    return files


def _search(
    run_context: RunContext, target: Target, timeout: float | None, jobs: int | None, progress: _Report
) -> Shrunk:
    with steps_before(run_context, target.step) as (context, step, stopped_at):
        if run_context.interrupt.name:
            raise KeyboardInterrupt
        if stopped_at:
            hint = "`evidence reproduce` records the run again, and shows what differs."
            raise Refusal.of("not_reproducible", f"the steps now stop short, at `{stopped_at}`", hint=hint)
        deadline = time.monotonic() + (timeout or math.inf)
        return Shrinker(context, step, target, lambda: time.monotonic() > deadline, progress).run(jobs)


def _write(file: Path, data: bytes, redactor: Redactor) -> list[Finding]:
    """Write `data` with its secrets masked, as the file is meant to be committed."""
    stream = redactor.stream(aliases=False)
    replace_file(file, stream.feed(data) + stream.finish())
    if stream.hits:
        return [
            finding("secret_redacted", "it held a secret, which was masked, so it may act otherwise", file)
        ]
    return []
