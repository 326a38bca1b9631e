"""`evidence check`, in five steps: what to judge, find or record, judge, compare with the base, and pin."""

import shlex
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from evidence.commands.check.gather import Gatherer
from evidence.commands.check.rows import judge
from evidence.commands.check.scope import CheckOptions, Scope, choose_what_to_judge, select
from evidence.model.check import CapabilityCheck, CheckResult, Progress
from evidence.model.errors import Refusal, explaining_io_errors
from evidence.model.findings import finding, join_truncated, of_capability
from evidence.recorder.interrupts import catching_interrupts
from evidence.report.saved_check import forget_last_check, save_last_check
from evidence.rules.acceptance import narrowest
from evidence.store.folders import block_prune
from evidence.store.project import AnyPath, Project


def check(
    *capabilities: str,
    project: AnyPath = ".",
    worktree: bool = False,
    staged: bool = False,
    commit: str | None = None,
    base: str | None = None,
    accept: str | Iterable[str] = (),
    allow_weaker: bool = False,
    prove: bool = False,
    pin: bool = False,
    reuse: bool | None = None,
    run: bool = True,
    allow_unverified: bool = False,
    jobs: int = 1,
    dask: str | None = None,
    progress: Progress | None = None,
) -> CheckResult:
    """Decide whether HEAD meets the policy: for these capabilities, or else for all required ones.

    `worktree` judges the files on disk in its place, `staged` what `git commit` would record, and `commit`
    that revision.

    Each one's evidence is reused or recorded, and then judged as the gate would. A no is a result, never an
    exception. `reuse` defaults to each scenario's own key. Each of `accept` is `CODE` or `CODE=PATTERN`.
    SIGINT and SIGTERM seal what is running and set `interrupted`. `dask` is the address of a scheduler whose
    workers then do the recording. Raises UsageError, before anything runs, for a wrong call, and for a
    configuration under which no capability can run.
    """
    options = CheckOptions(
        capabilities=capabilities,
        worktree=worktree,
        staged=staged,
        commit=commit,
        base=base,
        accept=(accept,) if isinstance(accept, str) else tuple(accept),
        allow_weaker=allow_weaker,
        prove=prove,
        pin=pin,
        reuse=reuse,
        run=run,
        allow_unverified=allow_unverified,
        jobs=jobs,
        dask=dask,
    )
    return run_check(options, project, progress)


@explaining_io_errors()
def run_check(options: CheckOptions, folder: AnyPath, progress: Progress | None) -> CheckResult:
    """Do what `check` describes. With `options.ci`, the CI job gives the base and what its labels accept."""
    if found := Project.search(folder):  # First of all, so that no wrong call leaves an older answer.
        forget_last_check(found)
    options.require_consistent()
    if not found:
        needs_checkout = not options.staged and options.commit is None
        found = Project.find(folder) if needs_checkout else Project(Path(folder).resolve())
    if not options.ci:
        return _check(found, options, progress)
    from evidence.commands.check.ci.review import review_of_job
    from evidence.source.git.versions import origin_branches_at

    review = review_of_job(
        partial(origin_branches_at, found.repository), author_may_accept=options.author_may_accept
    )
    accept, prove = (*options.accept, *review.accept), options.prove and bool(review.base)
    return review.annotate(
        _check(found, replace(options, base=review.base, accept=accept, prove=prove), progress)
    )


def _check(checkout: Project, options: CheckOptions, progress: Progress | None) -> CheckResult:
    with checkout, ExitStack() as stack:
        found, source, dirty = choose_what_to_judge(checkout, options)
        forget_last_check(found)  # Without a readable evidence.toml on disk, only now is its place known.
        if dirty:
            return _refuse_dirty_tree(found, options.capabilities, dirty)
        parsed = found.config_at(found.head)
        selected, base_commit = select(parsed, options.capabilities), None
        if options.base is not None:
            from evidence.commands.check.base_policy import find_base

            base_commit = find_base(found, options.base)
        scope = Scope(
            project=found,
            parsed=parsed,
            selected=selected,
            base=base_commit,
            options=options,
            source=source,
        )
        interrupt, cluster = stack.enter_context(catching_interrupts()), None
        if options.pin:
            stack.enter_context(block_prune(found.artifacts))
        if options.dask is not None:
            from evidence.recorder.cluster.recorder import connected

            cluster = stack.enter_context(connected(options.dask))
        result = _answer(scope, Gatherer(scope, interrupt, progress, cluster))
        save_last_check(found, result, options.words)
        return result


def _answer(scope: Scope, gatherer: Gatherer) -> CheckResult:
    """Take the steps that follow the choice of what to judge."""
    rows, repository = gatherer.plan(), scope.project.repository
    comparison = None
    if scope.base:
        from evidence.commands.check.compare import Comparison

        comparison = Comparison(scope, gatherer)
        comparison.measure(rows)
    gatherer.find_or_record(rows)
    judged, (findings, warnings) = judge(scope, rows, gatherer.chooser)
    changes = None
    if comparison:
        judged, whole, changes = comparison.compare(rows, judged)
        findings, warnings = whole.findings + findings, whole.warnings + warnings
    if interrupted := gatherer.scheduler.interrupt.name:  # A later one comes too late to change the answer.
        findings.append(finding("interrupted", f"{interrupted} ended the check", hint="Check again."))
    git_add = ""
    if scope.options.pin and not findings and all(judged):
        try:
            judged, git_add = _pin(scope.project, judged)
        except Refusal as refusal:  # The index is broken, or is not checked out.
            findings += refusal.findings
    for row in judged:
        findings += of_capability(row.capability, row.findings)
        warnings += of_capability(row.capability, row.warnings)
    policies = scope.parsed.config.capabilities.items()
    more = [word for each in narrowest(findings, scope.options.accepted) for word in ("--accept", str(each))]
    return CheckResult(
        ok=not findings and all(judged),
        findings=tuple(findings),
        warnings=tuple(warnings),
        commit_sha=repository.real_commit(scope.project.head) or "",
        judged=scope.source,
        left_out=tuple(name for name, each in policies if each.required and name not in scope.selected),
        base_sha=scope.base.real_sha if scope.base else "",
        capabilities=tuple(judged),
        changes=changes,
        accept_command=shlex.join(["evidence", "check", *scope.options.words, *more]) if more else "",
        git_add=git_add,
        interrupted=interrupted,
    )


def _pin(project: Project, judged: list[CapabilityCheck]) -> tuple[list[CapabilityCheck], str]:
    """Pin the bundles that were judged. Return the rows with their pins, and the command that stages them."""
    from evidence.commands.pin import pin_bundles

    sources = {row.capability: Path(row.path) for row in judged if not row.waived}
    pins = {each.capability: each for each in pin_bundles(project, sources)}
    rows = []
    for row in judged:
        if pinned := pins.get(row.capability):
            # Only pinning looks at the previous pin, and at failures in other environments.
            codes = {"tests_removed", *{"other_run_failed"} - {found.code for found in row.warnings}}
            more = [found for found in pinned.warnings if found.code in codes]
            row = replace(row, pin_path=pinned.path, warnings=(*row.warnings, *more))
        rows.append(row)
    return rows, next(iter(pins.values())).git_add


def _refuse_dirty_tree(project: Project, names: tuple[str, ...], paths: tuple[str, ...]) -> CheckResult:
    hint = "Add --worktree to judge the files on disk, or `--commit HEAD` to leave them out. Or commit them."
    dirty = finding("worktree_dirty", f"these differ from HEAD: {join_truncated(paths)}", hint=hint)
    rows = (
        CapabilityCheck(ok=False, capability=name, action="none", why="the tree is dirty", path="")
        for name in select(project.parsed, names)
    )
    commit = project.repository.head() or ""
    return CheckResult(ok=False, findings=(dirty,), commit_sha=commit, capabilities=tuple(rows))
