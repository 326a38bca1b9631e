"""May this bundle stand for this capability? `pin` and `gate` ask the same questions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from evidence.model.bundles import Batch, Record, Run
from evidence.model.config import DETERMINISTIC, Capability, Config, MetricCheck
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.manifest import NO_CAPABILITIES, Manifest
from evidence.model.patterns import compile_pattern
from evidence.model.rows import MetricRow
from evidence.rules.batches import reasons_of
from evidence.rules.results import tests_counted


def unverified(record: Record) -> list[Finding]:
    return [
        finding("unverified", f"{reason.code}: {reason.message}", hint=reason.hint)
        for reason in reasons_of(record)
    ]


def hard_failures(capability: Capability, record: Record, default_profile: str) -> list[Finding]:
    """What nothing waives: the bundle is not the experiment that the registry asks for."""
    special = _special_conditions(record.manifest, default_profile)
    return [*unverified(record), *special, *plan_mismatches(capability, record)]


def plan_mismatches(capability: Capability, record: Record) -> list[Finding]:
    """Another scenario, plan or platform than the capability's."""
    found = []
    if record.manifest.scenario != capability.scenario:
        wanted = f"`{capability.scenario}`" if capability.scenario else "none"
        message = f"it ran scenario `{record.manifest.scenario}`, and the capability names {wanted}"
        found.append(finding("pin_mismatch", message))
    found += _another_plan(capability, record)
    unmet = (message for run in record.runs for message in _unmet_requirements(capability, run.manifest))
    return found + [finding("requirement_unmet", message) for message in dict.fromkeys(unmet)]


def _special_conditions(facts: Manifest, default_profile: str) -> Iterator[Finding]:
    if facts.profile != default_profile:
        message = f"it ran under profile `{facts.profile}`, not the default `{default_profile}`"
        yield finding("requirement_unmet", message, hint="Record it without --profile.")
    if facts.operator_capabilities != NO_CAPABILITIES:
        message = f"it ran with the operator capabilities {facts.operator_capabilities}"
        yield finding("requirement_unmet", message, hint="Record it with --operator-capabilities none.")
    if facts.mode != DETERMINISTIC:
        message = f"it ran in mode `{facts.mode}`, not `{DETERMINISTIC}`"
        yield finding("requirement_unmet", message, hint="Record it without --mode.")


def _another_plan(capability: Capability, record: Record) -> Iterator[Finding]:
    runs = capability.runs or 1
    seeds = sorted(map(str, capability.seeds or ()))
    wanted = f"seeds {join_truncated(seeds)} x {runs} runs" if seeds else f"{runs} runs"
    if not isinstance(record, Batch):
        if capability.needs_batch:
            yield finding("seeds_mismatch", f"it is one run, and the capability needs a batch of {wanted}")
        return
    facts = record.manifest
    if facts.shard:
        message = f"it is only shard {facts.shard}/{facts.shards} of a batch"
        yield finding("seeds_mismatch", message, hint="Join the shards with `evidence merge`, and pin that.")
    elif capability.needs_batch and (facts.runs != runs or not _has_seeds(facts.seed_list, seeds)):
        actual = f"seeds {join_truncated(facts.seed_list) or 'none'} x {facts.runs} runs"
        yield finding("seeds_mismatch", f"it has {actual}, and the capability needs {wanted}")


def _has_seeds(actual: Sequence[str], wanted: list[str]) -> bool:
    """Where none are fixed, further seeds would be a way to add passing runs."""
    return sorted(actual) == wanted if wanted else len(actual) <= 1


def _unmet_requirements(capability: Capability, facts: Manifest) -> Iterator[str]:
    for key, pattern in capability.requires.items():
        value = str(getattr(facts, key))
        if not compile_pattern(pattern).search(value.encode(errors="replace")):
            yield f"{key} is `{value}`, which does not contain `{pattern}`"


def waivable_failures(capability: Capability, record: Record) -> list[Finding]:
    """PASS and the thresholds: what `pin --allow-failure` waives and `gate` does not."""
    facts = record.manifest
    if isinstance(record, Run):
        message = f"its result is {facts.result} ({facts.passed} passed, {facts.failed} failed)"
        found = [] if facts.result == "PASS" else [finding("not_passing", message)]
        return found + list(_missed_thresholds(capability, record))
    found = []
    if not facts.passed or Fraction(facts.passed, facts.total) < Fraction(str(capability.min_pass_rate)):
        message = (
            f"{facts.passed} of {facts.total} runs passed; min_pass_rate is {capability.min_pass_rate:g}"
        )
        found.append(finding("pass_rate_too_low", message))
    return found + [
        replace(missed, message=f"run {run.manifest.run_id}: {missed.message}")
        for run in record.runs
        if run.manifest.result == "PASS"
        for missed in _missed_thresholds(capability, run)
    ]


def _missed_thresholds(capability: Capability, run: Run) -> Iterator[Finding]:
    facts = run.manifest
    if capability.min_passed is not None and facts.passed < capability.min_passed:
        yield finding("too_few_tests", f"{facts.passed} tests passed; min_passed is {capability.min_passed}")
    if capability.max_skipped is not None and facts.skipped > capability.max_skipped:
        message = f"{facts.skipped} tests were skipped; max_skipped is {capability.max_skipped}"
        yield finding("too_many_skips", message)
    for check in capability.checks:
        try:
            _check_metric(check, run.metrics)
        except ValueError as error:
            yield finding("metric_out_of_bounds", str(error))


def _metric(name: str, metrics: Sequence[MetricRow]) -> MetricRow:
    named = [metric for metric in metrics if name in (metric.name, f"{metric.step}:{metric.name}")]
    if not named:
        raise ValueError(
            f"metric `{name}` is missing (recorded: {join_truncated(m.name for m in metrics) or 'none'})"
        )
    if len(named) > 1:
        raise ValueError(f"several steps record metric `{name}`; write it as `{named[0].step}:{name}`")
    if not math.isfinite(named[0].value):
        raise ValueError(f"metric `{name}` is {named[0].value}")
    return named[0]


def _check_metric(check: MetricCheck, metrics: Sequence[MetricRow]) -> None:
    metric = _metric(check.metric, metrics)
    label, value = f"`{check.metric}`", metric.value
    if check.over is not None:
        divisor = _metric(check.over, metrics)
        if divisor.value <= 0:  # Tools write -1 for "no value", and any maximum would then hold.
            raise ValueError(f"{label} cannot be divided by `{check.over}`, which is {divisor.value:g}")
        label, value = f"{label} over `{check.over}`", value / divisor.value
    if check.max is not None and value > check.max:
        raise ValueError(f"{label} is {value:.6g}, above the maximum {check.max:g}")
    if check.min is not None and value < check.min:
        raise ValueError(f"{label} is {value:.6g}, below the minimum {check.min:g}")


def pin_warnings(record: Record) -> list[Finding]:
    """What a pin does not prove, though it is allowed."""
    found = []
    if not all(tests_counted(run.steps) for run in record.runs):
        found.append(finding("tests_not_counted", "only an exit status was checked; no tests were counted"))
    if copied := dict.fromkeys(run.manifest.copied for run in record.runs if run.manifest.copied):
        found.append(
            finding("unchecked_copy", f"copied from the checkout, and unchecked: {join_truncated(copied)}")
        )
    return found


def unrecorded_product(name: str, sha256: str, records: Sequence[Record]) -> list[Finding]:
    """A product counts only if a run that passed recorded it."""
    passing = [run for record in records for run in record.runs if run.manifest.result == "PASS"]
    if any(product.sha256 == sha256 for run in passing for product in run.products):
        return []
    return [finding("product_mismatch", f"no gated pin recorded a product with sha256 {sha256}", name)]


def pinnable(config: Config, record: Record) -> tuple[str, ...]:
    """The capabilities for which this bundle could be pinned."""
    return tuple(
        name
        for name, capability in config.capabilities.items()
        if capability.scenario == record.manifest.scenario
        and not hard_failures(capability, record, config.project.default_profile)
        and not waivable_failures(capability, record)
    )


def recording_command(name: str, capability: Capability) -> str:
    """The command that records evidence for a capability."""
    if capability.needs_batch:
        return f"evidence batch --capability {name}"
    return f"evidence run --scenario {capability.scenario}"
