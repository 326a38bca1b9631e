"""`evidence log`: validate a bundle or release file, and read one step's log."""

from collections.abc import Iterator
from contextlib import contextmanager

from evidence.bundle.check import BundleCheck
from evidence.bundle.logs import log_chunks, log_names
from evidence.commands.show import open_named
from evidence.model.bundles import Batch
from evidence.model.errors import UsageError
from evidence.model.findings import did_you_mean, finding, join_truncated
from evidence.model.outcome import Outcome
from evidence.model.startup import dataclass
from evidence.store.project import AnyPath


@dataclass(frozen=True, kw_only=True)
class LogResult(Outcome):
    """One step's log, and the run that it is from."""

    path: str
    run_id: str
    step: str
    log: str = ""
    """The log as UTF-8 text, with U+FFFD for other bytes. It is filled in as it is printed."""


@contextmanager
def open_log(
    path: AnyPath, step: str | None, *, project: AnyPath = "."
) -> Iterator[tuple[LogResult, Iterator[bytes]]]:
    """Open a step's log: that of `step`, or of the first that did not pass, or of the last that ran.

    Of a release file it takes the first pinned run that has that step, and names the others in a warning.
    """
    with open_named(path, project) as (bundle, located):
        warnings = []
        if not isinstance(bundle, BundleCheck):
            pins = bundle.pins
            runs = {run.files.label: run for pin in pins.values() for run in pin.runs}
            fitting = (run for run in runs.values() if log_names(step or "", run.digests))
            bundle = next(fitting, next(iter(runs.values())))
            if len(runs) > 1:
                message = (
                    f"this is the log of {bundle.require_valid().manifest.run_id}, one of {len(runs)} runs"
                )
                hint = f"Name another as {path}:CAPABILITY or {path}:RUN_ID. It has {join_truncated(pins)}."
                warnings.append(finding("choice_needed", message, hint=hint))
        record = bundle.require_valid()
        if isinstance(record, Batch):
            hint = f"Name one of its runs: {join_truncated(row.run_id for row in record.slots)}."
            raise UsageError.of("bad_usage", "a batch has no log of its own", path, hint)
        ran = {row.step: row.result for row in record.steps if row.ending != "not_run"}
        not_passing = (name for name, result in ran.items() if result != "PASS")
        step = step or next(not_passing, next(reversed(ran), ""))
        if step not in ran:
            raise UsageError.of("unknown_name", f"no step `{step}` ran in it", path, did_you_mean(step, ran))
        result = LogResult(
            ok=True, warnings=tuple(warnings), path=located, run_id=record.manifest.run_id, step=step
        )
        yield result, log_chunks(bundle.files, log_names(step, bundle.digests)[0])
