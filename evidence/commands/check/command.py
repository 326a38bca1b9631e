"""The course of one `check`: plan, reuse, record, judge, compare, pin."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from evidence.bundle.check import BundleCheck
from evidence.commands.check.base import Base
from evidence.commands.check.candidates import Candidates, Committed, LocalRuns, Pins, Source
from evidence.commands.check.jobs import Scheduler, ThisMachine, jobs_for
from evidence.commands.check.needs import Planner
from evidence.commands.check.result import Action, CapabilityCheck, CheckResult, Event, Progress
from evidence.commands.check.reuse import Choice, Chooser, Need
from evidence.commands.check.rows import with_failure
from evidence.git.merge_base import files_changed, merge_base
from evidence.git.status import WorkingState, working_state
from evidence.model.config import Capability, Config
from evidence.model.errors import UsageError, explaining_io_errors
from evidence.model.findings import Finding, Judgement, finding, join_truncated
from evidence.model.layout import CONFIG_FILE
from evidence.model.parsed_config import ParsedConfig
from evidence.project import AnyPath, Project
from evidence.recorder.interrupts import Interrupt, catching_interrupts
from evidence.rules.gate import CapabilityStatus, decide
from evidence.rules.gate_facts import Evidence, GateFacts
from evidence.rules.other_runs import contradictions, failure_warnings, unexcused
from evidence.store.folders import block_prune
from evidence.verify.facts import FactGatherer
from evidence.verify.gate import committed_key
from evidence.verify.trust import Policy, load_policy

AGAINST_THE_BASE = frozenset({"tests_removed", "policy_weakened", "base_unusable"})
# A run of a dirty tree has all three, and UNVERIFIED says it all.
_OF_A_DIRTY_TREE = frozenset({"stale", "source_unknown"})


@dataclass(frozen=True, kw_only=True)
class CheckOptions:
    base: str | None
    allow_weaker: bool
    pin: bool
    reuse: bool
    run: bool
    allow_unverified: bool
    jobs: int


@explaining_io_errors()
def check(
    *capabilities: str,
    project: AnyPath = ".",
    base: str | None = None,
    allow_weaker: bool = False,
    pin: bool = False,
    reuse: bool | None = None,
    run: bool = True,
    allow_unverified: bool = False,
    jobs: int = 1,
    progress: Progress | None = None,
) -> CheckResult:
    """Decide whether HEAD meets the policy: for these capabilities, or else for all required ones.

    Each one's evidence is reused or recorded, and then judged as the gate would. A no is a result, never an
    exception. `reuse` defaults to true, except with `pin`. SIGINT and SIGTERM seal what is running and set
    `interrupted`. Raises UsageError, before anything runs, for a wrong call or configuration.
    """
    options = CheckOptions(
        base=base,
        allow_weaker=allow_weaker,
        pin=pin,
        reuse=not (pin and run) if reuse is None else reuse,
        run=run,
        allow_unverified=allow_unverified,
        jobs=jobs,
    )
    _check_options(options)
    found = Project.find(project)
    repository = found.repository
    state = working_state(repository, found.parsed.config.paths.own_outputs(repository.prefix))
    # A job that only judges may have downloads lying about, and runs none of them.
    dirty = state.dirty if run else state.changed
    if dirty and not allow_unverified:
        return _refuse_dirty_tree(found.parsed, capabilities, state)
    parsed = found.parsed if dirty else found.config_at(found.head)
    with ExitStack() as stack:
        interrupt = stack.enter_context(catching_interrupts())
        if pin:
            stack.enter_context(block_prune(found.artifacts))
        return _Check(found, parsed, capabilities, options, bool(dirty), interrupt, progress).result()


def _check_options(options: CheckOptions) -> None:
    conflicts = {
        "--pin and --allow-unverified": options.pin and options.allow_unverified,
        "--no-run and --no-reuse": not options.run and not options.reuse,
    }
    for flags in (flags for flags, given in conflicts.items() if given):
        raise UsageError.of("bad_usage", f"{flags} exclude each other", hint="Leave one out.")
    if options.jobs < 1:
        raise UsageError.of("bad_usage", "--jobs must be at least 1")


def _selected(parsed: ParsedConfig, names: tuple[str, ...]) -> dict[str, Capability]:
    required = {name: each for name, each in parsed.config.capabilities.items() if each.required}
    selected = parsed.select(names) or required
    for name in (name for name, capability in selected.items() if capability.scenario is None):
        hint = f"Give [capabilities.{name}] a `scenario`."
        raise UsageError.of("bad_config", f"capability `{name}` has no scenario", CONFIG_FILE, hint)
    return selected


def _refuse_dirty_tree(parsed: ParsedConfig, names: tuple[str, ...], state: WorkingState) -> CheckResult:
    hint = "Commit, stash or ignore them. To try the tree as it is, add --allow-unverified."
    dirty = finding("worktree_dirty", f"these differ from HEAD: {join_truncated(state.dirty)}", hint=hint)
    rows = (
        CapabilityCheck(ok=False, capability=name, action="none", why="the tree is dirty", path="")
        for name in _selected(parsed, names)
    )
    return CheckResult(ok=False, findings=(dirty,), commit_sha=state.commit or "", capabilities=tuple(rows))


@dataclass
class _Row:
    """What is known of one capability so far."""

    need: Need | None
    """None for a waived one that cannot run."""
    choice: Choice
    action: Action = "none"


@dataclass
class _Check:
    project: Project
    parsed: ParsedConfig
    names: tuple[str, ...]
    options: CheckOptions
    is_dirty: bool
    interrupt: Interrupt
    progress: Progress | None
    general: Judgement = field(default_factory=lambda: Judgement([], []))

    def __post_init__(self) -> None:
        project, options = self.project, self.options
        self.now = datetime.now(UTC)
        self.selected = _selected(self.parsed, self.names)
        self.planner = Planner(project, options.run)
        progress = self.progress or (lambda _: None)
        self.scheduler = Scheduler(ThisMachine(project), self.interrupt, options.jobs, progress)
        self.base_sha = (
            "" if options.base is None else merge_base(project.repository, options.base, project.head)
        )
        theirs = self._base_configuration()
        # A change must not choose whom to believe about itself.
        trusted = (
            (theirs.config if theirs else Config.model_construct()) if self.base_sha else self.parsed.config
        )
        self.policy = _signers(project, trusted, self.base_sha or project.head)
        changed = files_changed(project.repository, self.base_sha, project.head) if self.base_sha else ()
        committed = Committed(project.repository.top, changed)
        sources = self._sources(trusted)
        self.chooser = self._chooser(project, Candidates(sources, committed))
        self.base: Base | None = None
        if theirs:
            candidates = Candidates([*sources, LocalRuns(project.artifacts.of_base())], committed)
            chooser = self._chooser(project.at(self.base_sha), candidates)
            self.base = Base(
                *(project, self.base_sha, theirs, self.parsed, self.selected if self.names else ()),
                *(self.planner, chooser, self.scheduler, options.reuse),
            )

    def _base_configuration(self) -> ParsedConfig | None:
        repository = self.project.repository
        if not self.base_sha or repository.prefix + CONFIG_FILE not in repository.entries(self.base_sha):
            return None
        try:
            return self.project.config_at(self.base_sha)
        except UsageError as error:
            message = f"the base's {CONFIG_FILE} cannot be read: {error.findings[0].message}"
            self.general.findings.append(finding("base_unusable", message))
            return None

    def _sources(self, trusted: Config) -> list[Source]:
        """List where evidence is looked for. `trusted` is the configuration that says whom to believe."""
        return [LocalRuns(self.project.artifacts), Pins(self.project.root, self.parsed.config)]

    def _chooser(self, project: Project, candidates: Candidates) -> Chooser:
        return Chooser(project, candidates, FactGatherer(project, project.artifacts, self.policy), self.now)

    def result(self) -> CheckResult:
        rows = {name: self._plan(name, capability) for name, capability in self.selected.items()}
        if self.base:
            weakened, changed = self.base.policy()
            self.general.findings.extend(weakened)
            self.general.warnings.extend(changed)
            self._measure_base(self.base, rows)
        self._reuse_or_record(rows)
        judged = self._judge(rows)
        if self.base and not self.interrupt.name:
            judged = self._compare(self.base, rows, judged)
        if self.interrupt.name:
            hint = "Run `evidence check` again. It goes on from what finished."
            self.general.findings.append(
                finding("interrupted", f"{self.interrupt.name} ended the check", hint=hint)
            )
        general, git_add = self._tolerated(self.general), ""
        if self.options.pin and not general.findings and all(judged):
            judged, git_add = self._pin(judged)
        return CheckResult(
            ok=not general.findings and all(judged),
            findings=(*general.findings, *(_of(row, found) for row in judged for found in row.findings)),
            warnings=(*general.warnings, *(_of(row, found) for row in judged for found in row.warnings)),
            commit_sha=self.project.head,
            base_sha=self.base_sha,
            capabilities=tuple(judged),
            git_add=git_add,
            interrupted=self.interrupt.name,
        )

    def _plan(self, name: str, capability: Capability) -> _Row:
        try:
            return _Row(self.planner.need(self.parsed, self.project.head, name, capability), Choice(""))
        except UsageError as error:
            if capability.waiver is None:
                raise
            return _Row(None, Choice(f"it cannot run: {error.findings[0].message}"))

    def _measure_base(self, base: Base, rows: Mapping[str, _Row]) -> None:
        """The base's metrics come first, as they decide whether HEAD's last run still meets the policy."""
        measured = {
            name: theirs
            for name, row in rows.items()
            if row.need and any(check.is_relative for check in row.need.capability.checks)
            if (theirs := base.counterpart(name))
        }
        needs = {theirs: base.need(theirs) for theirs in measured.values()}
        # Where the change leaves a scenario alone, one run stands for both sides.
        same = {
            name
            for name, theirs in measured.items()
            if (ours := rows[name].need)
            and (need := needs[theirs])
            and ours.key == need.key
            and not self.is_dirty
        }
        wanted = {theirs for name, theirs in measured.items() if name not in same}
        base.gather(
            need._replace(on_this_machine=True) for name, need in needs.items() if need and name in wanted
        )
        for name, theirs in measured.items():
            if ours := rows[name].need:
                metrics = None if name in same else base.metrics(theirs, ours.capability)
                rows[name].need = ours._replace(
                    base_metrics=metrics, on_this_machine=name not in same, is_own_base=name in same
                )

    def _reuse_or_record(self, rows: Mapping[str, _Row]) -> None:
        for row in rows.values():
            if row.need:
                row.choice = self._choose(row.need)
        runnable = [(row.need, row.choice) for row in rows.values() if row.need and row.need.environment]
        # One run answers for all who share it: an older pass must not stand beside a newer failure.
        asked = {need.key: need.name for need, choice in reversed(runnable) if not choice.is_reusable}
        wanted = [
            (need, f"it shares a run with `{asked[need.key]}`" if choice.is_reusable else choice.why)
            for need, choice in runnable
            if need.key in asked
        ]
        prepared = [self.scheduler.prepare(job) for job in jobs_for(wanted)]
        for need, why in wanted:
            rows[need.name].choice = Choice(why, warnings=rows[need.name].choice.warnings)
        for name, row in rows.items():
            row.action = "reused" if row.choice.is_reusable else "none"
            if not (row.need and row.need.key in asked):
                self.scheduler.report(Event(name, row.action, row.choice.why))
        for name, (bundle, warnings) in self.scheduler.record_all(prepared).items():
            row = rows[name]
            assert row.need
            evidence = self.chooser.evidence(row.need, bundle)
            evidence = replace(evidence, trust=replace(evidence.trust, required=False))
            row.action = "recorded"
            row.choice = Choice(row.choice.why, bundle, evidence, warnings=[*row.choice.warnings, *warnings])

    def _choose(self, need: Need) -> Choice:
        if self.is_dirty:
            return Choice("the tree is dirty")
        if need.environment and not self.options.reuse:
            return Choice("--pin records afresh" if self.options.pin else "--no-reuse was given")
        if need.environment and not all(part.reuse for part in need.plan.parts.values()):
            return Choice("it has `reuse = false`")
        return self.chooser.choose(need)

    def _judge(self, rows: Mapping[str, _Row]) -> list[CapabilityCheck]:
        tolerated = {"base_unusable"} if self.options.allow_weaker else set()
        if self.options.allow_unverified:
            tolerated |= {"unverified", *(_OF_A_DIRTY_TREE if self.is_dirty else ())}
        decision = decide(
            GateFacts(
                commit_sha=self.project.head,
                config=self.parsed.config,
                now=datetime.now(UTC),
                evidence={name: row.choice.evidence for name, row in rows.items() if row.choice.evidence},
                named=list(self.selected),
                tolerated=frozenset(tolerated),
            )
        )
        statuses = [status for status in decision.capabilities if status.gated]
        of_rows = sum(len(status.findings) for status in statuses)
        self.general.findings.extend(decision.findings[: len(decision.findings) - of_rows])
        return [self._row(status, rows[status.capability]) for status in statuses]

    def _row(self, status: CapabilityStatus, row: _Row) -> CapabilityCheck:
        choice = row.choice
        why = choice.why
        if row.action == "none" and row.need and row.need.environment:
            why = "the check was interrupted before it ran"
        elif row.action == "none" and row.need and self.options.run:
            why = f"it runs on another platform, and {why}"
        missing = finding("too_old" if choice.is_only_old else "no_evidence", why)
        hidden = {"other_run_failed", *(_OF_A_DIRTY_TREE if self.is_dirty else ())}
        findings, warnings = (
            [missing if found.code == "not_pinned" else found for found in side if found.code not in hidden]
            for side in (status.findings, status.warnings)
        )
        warnings += [found for found in choice.warnings if found not in findings]
        if status.ok and row.need and choice.evidence and not self.is_dirty:
            warnings += self._other_failures(row.need, choice.evidence)
        result = CapabilityCheck(
            ok=status.ok,
            findings=tuple(findings),
            warnings=tuple(dict.fromkeys(warnings)),
            capability=status.capability,
            title=status.title,
            action=row.action,
            why=why,
            path=choice.evidence.path if choice.evidence else "",
            summary=status.pin,
            waived=status.waived,
        )
        return with_failure(result, choice.bundle) if choice.bundle and not status.ok else result

    def _other_failures(self, need: Need, evidence: Evidence) -> list[Finding]:
        """Name recent failures of the same key, and newer ones of the same inputs in any environment."""
        record, today = evidence.record, self.now.date()
        if record is None or evidence.checkout is None:
            return []
        failures = unexcused(need.capability, record, self.chooser.known_failures(need, record), today)
        failures += contradictions(need.capability, record, evidence.checkout.failures, today)
        hint = "Find out why before you rely on this pass. `evidence batch` measures flakiness."
        return [replace(found, hint=hint) for found in failure_warnings(list(dict.fromkeys(failures)))]

    def _compare(
        self, base: Base, rows: Mapping[str, _Row], judged: list[CapabilityCheck]
    ) -> list[CapabilityCheck]:
        # What a failing run did not get to is not removed.
        whole: dict[str, BundleCheck] = {
            row.capability: bundle
            for row in judged
            if (bundle := rows[row.capability].choice.bundle) and row.summary
            if row.summary.result == "PASS" or (row.ok and not row.waived)
        }
        compared = base.compare_tests(whole, list(rows))
        result = []
        for row in judged:
            findings, warnings = self._tolerated(compared.get(row.capability, Judgement([], [])))
            row = replace(row, findings=(*row.findings, *findings), warnings=(*row.warnings, *warnings))
            result.append(replace(row, ok=not row.findings, base_path=base.path_for(row.capability)))
        return result

    def _tolerated(self, judgement: Judgement) -> Judgement:
        allowed = AGAINST_THE_BASE if self.options.allow_weaker else frozenset()
        return Judgement(
            [found for found in judgement.findings if found.code not in allowed],
            [*(found for found in judgement.findings if found.code in allowed), *judgement.warnings],
        )

    def _pin(self, judged: list[CapabilityCheck]) -> tuple[list[CapabilityCheck], str]:
        from evidence.commands.pin import pin_bundle

        rows, git_add = [], ""
        for row in judged:
            if not row.waived:
                pinned = pin_bundle(self.project, row.capability, Path(row.path))
                lost = [found for found in pinned.warnings if found.code == "tests_removed"]
                row, git_add = (
                    replace(row, pin_path=pinned.path, warnings=(*row.warnings, *lost)),
                    pinned.git_add,
                )
            rows.append(row)
        return rows, git_add


def _of(row: CapabilityCheck, found: Finding) -> Finding:
    return replace(found, message=f"{row.capability}: {found.message}")


def _signers(project: Project, config: Config, commit: str) -> Policy:
    """Load a commit's trusted keys. Where they cannot be had, nothing that needs a signature is reused."""
    with suppress(UsageError):
        return load_policy((), config.trust, partial(committed_key, project, commit))
    return Policy(required=True)
