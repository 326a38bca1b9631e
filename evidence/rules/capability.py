"""Holds a bundle to what a capability demands: its plan, its results and its age."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from fractions import Fraction

from evidence.model.bundles import Batch, Record, Run
from evidence.model.config import DETERMINISTIC, Capability, Config
from evidence.model.findings import Finding, Judgement, Subject, finding, join_truncated, prefixed
from evidence.model.manifest import NO_CAPABILITIES, BatchManifest, Manifest, RunManifest
from evidence.model.patterns import compile_pattern
from evidence.rules.batches import reasons_of
from evidence.rules.metrics import out_of_bounds
from evidence.rules.named_tests import (
    Tests,
    judge_quarantine,
    missing_tests,
    passing_runs,
    quarantine_cure,
    required_tests,
)
from evidence.rules.provenance import reasons_beyond_checkout
from evidence.rules.unfit_runs import unfit_environment


def unverified(record: Record, *, any_tree: bool = False) -> list[Finding]:
    """Return one `unverified` for each reason why the bundle is not VERIFIED. The reason is its subject."""
    return [
        finding("unverified", f"{reason.code}: {reason.message}", "", reason.hint, [Subject(reason.code)])
        for reason in reasons_of(record)
        if not any_tree or reason.code in reasons_beyond_checkout(record.manifest)
    ]


def hard_failures(
    capability: Capability, record: Record, default_profile: str, *, any_tree: bool = False
) -> list[Finding]:
    """Return why the bundle is not a VERIFIED record of the experiment that the capability asks for.

    With `any_tree` it is enough to know exactly what ran, committed or not.
    """
    special = _special_conditions(record.manifest, default_profile)
    return [*unverified(record, any_tree=any_tree), *special, *plan_mismatches(capability, record)]


def plan_mismatches(capability: Capability, record: Record) -> list[Finding]:
    """Return where the bundle has another scenario, plan or platform than the capability's."""
    found = []
    if record.manifest.scenario != capability.scenario:
        wanted = f"`{capability.scenario}`" if capability.scenario else "none"
        message = f"it ran scenario `{record.manifest.scenario}`, and the capability names {wanted}"
        found.append(finding("pin_mismatch", message))
    found += _another_plan(capability, record)
    facts = ({key: getattr(run.manifest, key) for key in capability.requires} for run in record.runs)
    unmet = (message for each in facts for message in unmet_requirements(capability, each))
    return found + [finding("requirement_unmet", message) for message in dict.fromkeys(unmet)]


def _special_conditions(manifest: Manifest, default_profile: str) -> Iterator[Finding]:
    """Report a profile, mode or operator capability other than the default."""
    if manifest.profile != default_profile:
        message = f"it ran under profile `{manifest.profile}`, not the default `{default_profile}`"
        yield finding("requirement_unmet", message, hint="Record it without --profile.")
    if manifest.operator_capabilities != NO_CAPABILITIES:
        message = f"it ran with the operator capabilities {manifest.operator_capabilities}"
        yield finding("requirement_unmet", message, hint="Record it with --operator-capabilities none.")
    if manifest.mode != DETERMINISTIC:
        message = f"it ran in mode `{manifest.mode}`, not `{DETERMINISTIC}`"
        yield finding("requirement_unmet", message, hint="Record it without --mode.")


def _another_plan(capability: Capability, record: Record) -> Iterator[Finding]:
    """Report a bundle that lacks the capability's `seeds` and `runs`."""
    runs = capability.runs or 1
    seeds = sorted(map(str, capability.seeds or ()))
    wanted = f"seeds {join_truncated(seeds)} x {runs} runs" if seeds else f"{runs} runs"
    if not isinstance(record, Batch):
        if capability.needs_batch:
            yield finding("seeds_mismatch", f"it is one run, and the capability needs a batch of {wanted}")
        return
    manifest = record.manifest
    if manifest.shard:
        message = f"it is only shard {manifest.shard}/{manifest.shards} of a batch"
        yield finding("seeds_mismatch", message, hint="Join the shards with `evidence merge`, and pin that.")
    elif capability.needs_batch and (manifest.runs != runs or not _has_seeds(manifest.seed_list, seeds)):
        actual = f"seeds {join_truncated(manifest.seed_list) or 'none'} x {manifest.runs} runs"
        yield finding("seeds_mismatch", f"it has {actual}, and the capability needs {wanted}")


def _has_seeds(actual: Sequence[str], wanted: list[str]) -> bool:
    """Tell whether a batch has the wanted seeds.

    Where none are fixed it may have only one, as further seeds would be a way to add passing runs.
    """
    return sorted(actual) == wanted if wanted else len(actual) <= 1


def unmet_requirements(capability: Capability, facts: Mapping[str, object]) -> list[str]:
    """Describe each pattern of `requires` that fails on one of these facts, which have a manifest's keys."""
    return [
        f"{key} is `{facts[key]}`, which does not contain `{pattern}`"
        for key, pattern in capability.requires.items()
        if key in facts and not compile_pattern(pattern).search(str(facts[key]).encode(errors="replace"))
    ]


def judge_results(capability: Capability, record: Record, tests: Tests, today: date) -> Judgement:
    """Hold a bundle to PASS, the thresholds and `must_pass`. A run that a quarantine excuses passes."""
    manifest, passing = record.manifest, passing_runs(capability, record, tests, today)
    found = []
    if isinstance(record, Run):
        if not passing:
            message = f"its result is {manifest.result} ({manifest.passed} passed, {manifest.failed} failed)"
            found.append(
                finding("not_passing", message, hint=quarantine_cure(capability, record, tests, today))
            )
        found += _missed_thresholds(capability, record)
    else:
        passed = manifest.passed + sum(run.manifest.result != "PASS" for run in passing)
        if not passed or passed < Fraction(str(capability.min_pass_rate)) * manifest.total:
            rate = f"{passed} of {manifest.total} runs passed; min_pass_rate is {capability.min_pass_rate:g}"
            found.append(finding("pass_rate_too_low", rate))
        for run in passing:
            found += prefixed(f"run {run.manifest.run_id}", _missed_thresholds(capability, run))
    found += unfit_environment(record)
    found += missing_tests(capability, record, passing, tests)
    quarantine = judge_quarantine(capability, record, tests, today)
    return Judgement(found + quarantine.findings, quarantine.warnings)


def _missed_thresholds(capability: Capability, run: Run) -> Iterator[Finding]:
    manifest = run.manifest
    if capability.min_passed is not None and manifest.passed < capability.min_passed:
        note = ", and a quarantined failure is no pass" if capability.quarantine and manifest.failed else ""
        message = f"{manifest.passed} tests passed; min_passed is {capability.min_passed}{note}"
        yield finding("too_few_tests", message)
    if capability.max_skipped is not None and manifest.skipped > capability.max_skipped:
        message = f"{manifest.skipped} tests were skipped; max_skipped is {capability.max_skipped}"
        yield finding("too_many_skips", message)
    yield from out_of_bounds(capability, run)


def too_old(capability: Capability, record: Record, now: datetime) -> list[Finding]:
    """Return `too_old` if a run began more than `max_age_days` ago, or cannot be dated."""
    if (days := capability.max_age_days) is None:
        return []
    # Compared as text, since a stored time has the form of a date and need not be one.
    oldest, newest = (f"{now + timedelta(days=offset):%Y-%m-%dT%H:%M:%SZ}" for offset in (-days, 1))
    began = sorted(run.manifest.timestamp_utc for run in record.runs)
    if began[0] < oldest:
        return [finding("too_old", f"it was recorded at {began[0]}; max_age_days is {days:g}")]
    if began[-1] > newest:
        hint = "Correct the clock, record a new run and pin it."
        return [finding("too_old", f"its age is unknown: it is dated {began[-1]}, in the future", hint=hint)]
    return []


def policy_terms(capability: Capability, tests: Tests) -> tuple[str, ...]:
    """Describe the keys that give no finding or warning when they are met, so that they still show."""
    terms = []
    for pattern in capability.must_pass:
        statuses = list(required_tests(pattern, tests).values())
        outcome = f"{statuses.count('passed')} of {len(statuses)} passed" if statuses else "no test"
        terms.append(f"must_pass `{pattern}`: {outcome}")
    if capability.max_age_days is not None:
        terms.append(f"max_age_days {capability.max_age_days:g}")
    return tuple(terms)


def is_candidate(capability: Capability, manifest: Manifest, default_profile: str) -> bool:
    """Tell whether `pin` may choose this bundle unasked. It never takes a batch's run, or a shard."""
    if any(_special_conditions(manifest, default_profile)):
        return False
    if isinstance(manifest, RunManifest):
        return not manifest.slot and not capability.needs_batch
    return isinstance(manifest, BatchManifest) and not manifest.shard


def pinnable(config: Config, record: Record, tests: Tests, today: date) -> tuple[str, ...]:
    """Name the capabilities for which this bundle could be pinned."""
    return tuple(
        name
        for name, capability in config.capabilities.items()
        if capability.scenario == record.manifest.scenario
        and not hard_failures(capability, record, config.project.default_profile)
        and not judge_results(capability, record, tests, today).findings
    )


def recording_command(name: str, capability: Capability) -> str:
    """Return the command that records evidence for a capability."""
    if capability.needs_batch:
        return f"evidence batch --capability {name}"
    return f"evidence run --scenario {capability.scenario}"
