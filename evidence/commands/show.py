"""`evidence show`: validate one bundle or release file, and describe it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from evidence.bundle.check import BundleCheck
from evidence.bundle.open import opened
from evidence.model.bundles import Run
from evidence.model.errors import UsageError
from evidence.model.findings import did_you_mean
from evidence.model.outcome import FailingTest, Outcome, Summary, summarise, summary_fields
from evidence.model.startup import dataclass
from evidence.recorder.summaries import (
    StepSummary,
    failing_tests,
    step_summaries,
    why_not_passing,
)
from evidence.rules.batches import reasons_of
from evidence.rules.changes import MetricMove, metric_moves
from evidence.store.project import AnyPath, Project, locate

if TYPE_CHECKING:
    from evidence.bundle.release import ReleaseCheck
    from evidence.commands.release.show import ShownRelease

_FAILURES_SHOWN = 100


@dataclass(frozen=True, kw_only=True)
class ShowResult(Summary, Outcome):
    """One bundle in detail. `warnings` has each cause of a FAIL, an ERROR or UNVERIFIED."""

    manifest: dict[str, str]
    steps: tuple[StepSummary, ...]
    runs: tuple[Summary, ...]
    """A batch's runs."""
    failing_tests: tuple[FailingTest, ...]
    metrics: tuple[MetricMove, ...]
    products: dict[str, str]
    files: tuple[str, ...]
    packages: tuple[str, ...]
    """The package URL of each that the steps could load."""


@contextmanager
def open_named(path: AnyPath, project: AnyPath) -> Iterator[tuple["BundleCheck | ReleaseCheck", str]]:
    """Open what a user named, and say where it is. `FILE:NAME` is a pin or a run in a release file."""
    file, _, name = os.fspath(path).rpartition(":")
    if os.path.exists(path) or not os.path.isfile(file):
        file, name = os.fspath(path), ""
    with opened(located := locate(Project.search(project), file)) as check:
        if not name:
            yield check, str(located)
            return
        check.require_valid()
        whole = [check] if isinstance(check, BundleCheck) else check.bundles.values()
        named = {run.require_valid().manifest.run_id: run for each in whole for run in each.with_children()}
        named = named if isinstance(check, BundleCheck) else check.pins | named
        if name not in named:
            raise UsageError.of("unknown_name", f"it holds no `{name}`", file, did_you_mean(name, named))
        yield named[name], named[name].files.label


def show(path: AnyPath, *, project: AnyPath = ".") -> "ShowResult | ShownRelease":
    """Describe a bundle or a release file. Raises a Refusal for a damaged one."""
    with open_named(path, project) as (bundle, located):
        if not isinstance(bundle, BundleCheck):
            from evidence.commands.release.show import show_release

            return show_release(bundle, located)
        record = bundle.require_valid()
        return ShowResult(
            **summary_fields(record.manifest, located),
            ok=True,
            warnings=(*(why_not_passing(record) if isinstance(record, Run) else ()), *reasons_of(record)),
            manifest={key: str(value) for key, value in record.manifest.fields().items()},
            steps=step_summaries(record) if isinstance(record, Run) else (),
            runs=tuple(
                summarise(child.require_valid().manifest, child.files.label) for child in bundle.children
            ),
            failing_tests=failing_tests(bundle, _FAILURES_SHOWN),
            metrics=metric_moves(None, record),
            products={product.name: product.sha256 for run in record.runs for product in run.products},
            files=tuple(bundle.digests),
            packages=tuple(sorted({each.purl for run in record.runs for each in run.environment.packages})),
        )
