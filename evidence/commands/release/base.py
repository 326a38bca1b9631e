"""`release --base`: what `check --base` would find, with the pins as HEAD's evidence."""

from collections.abc import Sequence

from evidence.commands.check.base import Base
from evidence.commands.check.base_policy import BaseCommit, compare_policy
from evidence.commands.check.jobs import Scheduler, ThisMachine
from evidence.commands.check.needs import Planner
from evidence.commands.check.touched import ChangedFiles
from evidence.commands.release.facts import Gathered, as_remarks, as_unicode
from evidence.model.errors import UsageError
from evidence.model.findings import prefixed
from evidence.recorder.interrupts import catching_interrupts
from evidence.rules.counterparts import families, has_relative_check
from evidence.rules.metrics import comparable_values, compared_values
from evidence.rules.old_tests import compare_tests
from evidence.rules.release_document import BaseFacts
from evidence.store.project import Project
from evidence.verify.sources import Sources


def compare_with_base(
    project: Project,
    commit: BaseCommit,
    gathered: Gathered,
    proven: Sequence[str],
    accept: tuple[str, ...],
    *,
    allow_weaker: bool,
) -> tuple[BaseFacts, str]:
    """Compare the policy and the `proven` capabilities' pins with the base, whose evidence it may record.

    Returns what that found, and the name of the signal that ended it early, if one did. The base's metrics
    are added to `gathered`, as the gate judges those.
    """
    parsed = project.config_at(project.head)
    required = {name: each for name, each in parsed.config.capabilities.items() if each.required}
    change = ChangedFiles(project, commit.sha)
    findings, warnings = compare_policy(change, commit, parsed, required)
    with catching_interrupts() as interrupt:
        if commit.parsed:
            here = ThisMachine(project, has_base=True)
            planner = Planner(project, here.environment)
            chooser = Sources(project, parsed.config, commit).base_chooser(commit.sha)
            base = Base(chooser, parsed, planner, Scheduler(here, interrupt), reuse=True)
            _measure(base, planner, gathered, [name for name in proven if has_relative_check(required[name])])
            finished = {
                name: {cell: [gathered.pins[cell]] for cell in cells}
                for name, cells in families(parsed, required).items()
                if all(cell in proven for cell in cells)
            }
            # Each change since the base was judged by its own old tests.
            for name, each in base.facts(change, finished, runs_old_tests=False).items():
                judged, _ = compare_tests(each)
                findings += prefixed(name, judged.findings)
                warnings += prefixed(name, judged.warnings)
    facts = BaseFacts(
        commit_sha=commit.real_sha,
        allow_weaker=allow_weaker,
        accept=tuple(map(as_unicode, accept)),
        findings=as_remarks(findings, project),
        warnings=as_remarks(warnings, project),
    )
    return facts, interrupt.name


def _measure(base: Base, planner: Planner, gathered: Gathered, names: Sequence[str]) -> None:
    """Give each of these pins the base's metrics. With none, the gate finds `base_unusable`."""
    project, needs = planner.project, []
    for name in names:
        try:
            needs.append(planner.need(project.config_at(project.head), project.head, name))
        except UsageError:  # It cannot run here, so nothing can be measured.
            gathered.amend(name, base_metrics={})
    for need in base.measure(needs):
        runs = gathered.pins[need.name].require_valid().runs
        if need.is_own_base:
            gathered.amend(need.name, base_metrics=compared_values(need.capability, runs))
        else:
            values = comparable_values(need.base_metrics, need.machine_id, runs)
            gathered.amend(need.name, base_metrics=dict(values))
