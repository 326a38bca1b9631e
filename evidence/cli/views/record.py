"""Terminal views of runs, batches and their steps."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from evidence.cli.views.screen import Screen, bold, dim, near, verdict
from evidence.model.tally import abridged
from evidence.report.text import counts, pass_rate, short

if TYPE_CHECKING:
    from evidence.commands.run import RunResult
    from evidence.model.outcome import FailingTest, Summary
    from evidence.recorder.batch import BatchResult
    from evidence.recorder.summaries import StepSummary

_NAME_SHOWN = 300
_CAUSE_SHOWN = 160
_MOST_LISTED = 20


def headline(screen: Screen, summary: "Summary", lead: Sequence[object] = ()) -> None:
    seed = f", seed {summary.seed}" if summary.seed else ""
    verdicts = (verdict(summary.result), " ", verdict(summary.evidence_state))
    screen.line(
        *lead, *verdicts, f"  {summary.scenario} at {short(summary.commit_sha)}{seed}: {counts(summary)}"
    )


def headlines(screen: Screen, bundles: Sequence["Summary"]) -> None:
    """Print a line for each of the last few bundles."""
    if len(bundles) > _MOST_LISTED:
        screen.line(dim(f"and {len(bundles) - _MOST_LISTED} older ones"))
    for bundle in bundles[-_MOST_LISTED:]:
        headline(screen, bundle, [dim(f"{bundle.run_id}  ")])


def step_table(screen: Screen, steps: Sequence["StepSummary"]) -> None:
    """Print a row for each step."""
    rows = [
        (
            step.name,
            verdict(step.result),
            "" if step.seconds is None else f"{step.seconds:.1f} s",
            step.detail,
        )
        for step in steps
    ]
    screen.table(rows, indent="  ")


def failures(screen: Screen, tests: Sequence["FailingTest"], total: int) -> None:
    """Print these failing tests, and how many more of `total` there are."""
    for test in tests:
        cause = dim(f"  {test.cause[:_CAUSE_SHOWN]}".rstrip())
        screen.line("  ", verdict("FAIL"), " ", abridged(test.name, _NAME_SHOWN), cause)
    if tests and total > len(tests):
        screen.line(dim(f"  and {total - len(tests)} more in tests.tsv"))


def directory_line(screen: Screen, summary: "Summary") -> None:
    screen.variable("EVIDENCE_BATCH_DIR" if summary.kind == "batch" else "EVIDENCE_DIR", summary.path)


def _next_step(summary: "Summary", pinnable: Sequence[str]) -> str:
    if pinnable:
        return f"evidence pin {pinnable[0]} {summary.run_id}"
    if summary.result == "PASS" and summary.evidence_state != "VERIFIED" and summary.kind == "run":
        return f"cure the reasons above, then evidence run --scenario {summary.scenario}"
    return f"evidence show {summary.run_id}"


def run(screen: Screen, result: "RunResult") -> None:
    """Print the result of `run`."""
    headline(screen, result)
    if len(result.steps) > 1:
        step_table(screen, result.steps)
    failures(screen, result.failing_tests, result.failed)
    screen.remarks(result)
    if result.result == "ERROR" and not result.interrupted:
        screen.line(dim("  Steps get no ignored file and few variables; `copy` and `pass_env` add them."))
    for label, folder in (("Products", result.products_dir), ("Work folder", result.workdir)):
        if folder:
            screen.line(dim(f"{label}: "), near(folder))
    screen.next(_next_step(result, result.pinnable))
    directory_line(screen, result)


def seed_rows(runs: Sequence["Summary"]) -> list[tuple[str, ...]]:
    """Return a row for each seed, under SEED_HEADER."""
    by_seed = defaultdict(list)
    for each in runs:
        by_seed[each.seed].append(each)
    return [
        (
            seed or "-",
            *(str(sum(each.result == result for each in group)) for result in ("PASS", "FAIL", "ERROR")),
            f"{sum(each.evidence_state == 'VERIFIED' for each in group)}/{len(group)}",
            next((each.run_id for each in group if each.result != "PASS" or each.reasons), ""),
        )
        for seed, group in by_seed.items()
    ]


SEED_HEADER = ("seed", "pass", "fail", "error", "verified", "first to look at")


def batch(screen: Screen, result: "BatchResult") -> None:
    """Print the result of `batch` or `merge`."""
    screen.table(seed_rows(result.runs), SEED_HEADER)
    headline(screen, result, [bold(f"Shard {result.shard}: ")] if result.shard else [])
    screen.line("  ", pass_rate(result.pass_rate, result.pass_rate_interval))
    screen.remarks(result)
    screen.names("Work folders", result.workdirs)
    if result.shard:
        screen.next(f"evidence pack {result.run_id} --output FILE, then evidence merge with every shard")
    else:
        screen.next(_next_step(result, result.pinnable))
    directory_line(screen, result)
