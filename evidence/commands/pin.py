"""`evidence pin`: choose, on purpose, the bundle that stands for a capability."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from evidence.bundle.check import BundleCheck
from evidence.bundle.lookup import Lookup, Query
from evidence.bundle.open import inspected
from evidence.model.config import DETERMINISTIC, Capability
from evidence.model.errors import Refusal, UsageError, explaining_io_errors
from evidence.model.findings import Finding, finding, prefixed, with_path
from evidence.model.layout import INDEX
from evidence.model.manifest import Manifest
from evidence.model.outcome import Outcome, Summary, summary_fields
from evidence.model.startup import dataclass
from evidence.rules.capability import is_candidate, policy_terms, recording_command
from evidence.rules.changes import MetricMove, metric_moves
from evidence.rules.freshness import SourceFacts, staleness
from evidence.rules.gate import judge_pin
from evidence.rules.gate_facts import GateFacts
from evidence.rules.removed_tests import outcomes, removed_tests, tests_of
from evidence.source.git.versions import merge_base_of
from evidence.store.folders import lock_products
from evidence.store.pinning import add_pin, rewrite_index
from evidence.store.project import AnyPath, Project, locate
from evidence.verify.facts import evidence_of
from evidence.verify.freshness import commit_facts
from evidence.verify.pins import require_index_on_disk
from evidence.verify.search import Search
from evidence.verify.trust import Policy, committed_policy


@dataclass(frozen=True, kw_only=True)
class PinResult(Summary, Outcome):
    """A new pin. `path` is its copy in the baselines folder."""

    capability: str
    git_add: str
    """The command that stages the pin whole."""
    metrics: tuple[MetricMove, ...]
    """How each metric has moved since the previous pin."""
    policy: tuple[str, ...] = ()
    """The capability's `must_pass` and `max_age_days`, in words."""


@dataclass(frozen=True, kw_only=True)
class PinnedMatrix(Outcome):
    """The new pins of a matrix, one for each cell."""

    capability: str
    git_add: str
    cells: tuple[PinResult, ...]


@explaining_io_errors()
def pin(
    capability: str,
    path: AnyPath | None = None,
    *,
    project: AnyPath = ".",
    allow_failure: bool = False,
    latest: bool = False,
) -> PinResult | PinnedMatrix:
    """Make a run or batch the capability's baseline, and return the new pin.

    The name of a matrix stands for all its cells, or with `path` for the one that the bundle ran.
    Without `path` there must be exactly one fresh VERIFIED candidate; `latest` takes the newest fresh one
    instead, whatever its outcome. Raises Refusal, with every reason, if the bundle may not be pinned, and
    UsageError if the choice is not clear. Either way the baselines stay as they were.
    """
    if latest and path is not None:
        raise UsageError.of("bad_usage", "--latest and PATH exclude each other", hint="Leave one out.")
    found = Project.find(project)
    wanted = found.parsed.select([capability])
    if any(each.scenario is None for each in wanted.values()):
        hint = f"Give [capabilities.{capability}] a `scenario`."
        raise UsageError.of("bad_config", f"capability `{capability}` has no scenario", hint=hint)
    found.repository  # noqa: B018 - outside a repository, that is the first thing to say
    if path is None:
        sources = {name: _choose(found, name, each, latest) for name, each in wanted.items()}
    else:
        source = locate(found, path)
        sources = {capability if capability in wanted else _cell_of(source, wanted): source}
    pins = pin_bundles(found, sources, allow_failure=allow_failure)
    if len(pins) == 1:
        return pins[0]
    warnings = tuple(note for each in pins for note in prefixed(each.capability, each.warnings))
    return PinnedMatrix(
        ok=True, warnings=warnings, capability=capability, git_add=pins[0].git_add, cells=tuple(pins)
    )


def _cell_of(source: Path, cells: Mapping[str, Capability]) -> str:
    """Name the cell whose scenario a bundle ran, or else the first cell, for which it is then refused."""
    with inspected(source) as bundle:
        scenario = bundle.require_valid().manifest.scenario
    return next((name for name, cell in cells.items() if cell.scenario == scenario), next(iter(cells)))


def pin_bundles(
    project: Project, sources: Mapping[str, Path], *, allow_failure: bool = False
) -> list[PinResult]:
    """Pin a bundle or pack for each capability. Raises Refusal, before it pins any, if one may not be."""
    config, baselines = project.parsed.config, project.baselines
    policy = Policy()
    with suppress(UsageError):  # Without the trusted keys, no failure that a store gave is believed.
        policy = committed_policy(project, project.head, config.trust, ())
    search = Search.of_checkout(project, config, policy)
    require_index_on_disk(project, baselines)
    with lock_products(project.artifacts, shared=True), ExitStack() as stack:
        opened = {path: stack.enter_context(inspected(path)) for path in dict.fromkeys(sources.values())}
        records = {path: bundle.require_valid() for path, bundle in opened.items()}
        evidence = {}
        for name, path in sources.items():
            capability = config.capabilities[name]
            failures = search.failures(capability, records[path], after="")
            evidence[name] = evidence_of(project, capability, opened[path], Policy(), failures=failures)
        facts = GateFacts(commit_sha=project.head, config=config, now=datetime.now(UTC), evidence=evidence)
        judged = {name: judge_pin(name, facts, allow_failure=allow_failure) for name in sources}
        if refusals := [each for name in sources for each in with_path(judged[name].findings, sources[name])]:
            raise Refusal(refusals)
        pins, matrix = [], project.root / config.paths.matrix
        for name, path in sources.items():
            previous = _previous_pin(project, name)
            warnings = (*judged[name].warnings, *_lost_tests(previous, opened[path]))
            target = add_pin(baselines, name, opened[path], matrix, _index_before_merge(project))
            pins.append(
                PinResult(
                    **summary_fields(records[path].manifest, target),
                    ok=True,
                    warnings=warnings,
                    capability=name,
                    git_add=f"git add -f -- {shlex.quote(os.path.relpath(baselines.root))}",
                    policy=policy_terms(config.capabilities[name], evidence[name].tests),
                    metrics=metric_moves(previous.record if previous else None, records[path]),
                )
            )
    return pins


def _fresh_bundles(project: Project, capability: Capability) -> Iterator[tuple[Path, Manifest]]:
    """Yield the local bundles that have HEAD's inputs and could stand for the capability, newest first."""
    scenario = capability.scenario
    assert scenario
    parsed = project.config_at(project.head)
    project.inputs_of(parsed, scenario, project.head)  # A typo in `inputs` is exit 2.
    profile = parsed.config.project.default_profile
    head = commit_facts(project, project.head, scenario, profile, DETERMINISTIC)
    source = SourceFacts(project_dir=project.repository.prefix, head=head, recorded=None)
    local = Lookup([project.artifacts.runs, project.artifacts.batches])
    for path, manifest in local.newest_first(Query(scenario, head.inputs_sha256)):
        if manifest and is_candidate(capability, manifest, profile) and not staleness(manifest, source):
            yield path, manifest


def _choose(project: Project, name: str, capability: Capability, latest: bool) -> Path:
    candidates = {}
    for path, manifest in _fresh_bundles(project, capability):
        if latest:
            return path
        if manifest.verified:
            candidates[path] = manifest
    if len(candidates) == 1:
        return next(iter(candidates))
    if not candidates:
        message = f"there is no fresh VERIFIED run of `{capability.scenario}` to pin"
        hint = f"Record one from a clean commit: `{recording_command(name, capability)}`."
        raise UsageError.of("choice_needed", message, hint=hint)
    raise UsageError(
        [
            finding(
                "choice_needed",
                f"one of {len(candidates)} candidates: {each.kind} {each.run_id}, {each.result}, "
                f"{each.passed} of {each.total} passed"
                + (f", seed {s}" if (s := each.requested_seed) else ""),
                hint=f"evidence pin {name} {each.run_id}",
            )
            for each in reversed(candidates.values())
        ]
    )


def _index_before_merge(project: Project) -> bytes | None:
    """Read the index at the merge base of a merge in progress, for settling a conflict in it."""
    repository = project.repository
    return merge_base_of(repository, f"{repository.prefix}{project.baselines.relative}/{INDEX}")


def _previous_pin(project: Project, capability: str) -> BundleCheck | None:
    row = project.baselines.index(allow_conflict=True).pins.get(capability)
    previous = project.baselines.inspect(row) if row else None
    return previous if previous and not previous.findings else None


def _lost_tests(previous: BundleCheck | None, bundle: BundleCheck) -> list[Finding]:
    """Name the tests that `check --base` would find lost, with the previous pin as the base."""
    if previous is None:
        return []
    before, after = (
        {"": tests_of(each.require_valid().runs, (run.tests() for run in each.runs))}
        for each in (previous, bundle)
    )
    hint = "The base here is the previous pin. Make sure that these tests were meant to go."
    findings, warnings = removed_tests("", outcomes(before, after, {}, same_tests=False))
    return [replace(found, hint=hint) for found in findings + warnings]


def rewrite_pins(*, project: AnyPath = ".") -> Outcome:
    """Write the index so that branches can merge it, and settle a conflict that is in it.

    It chooses no pin: a capability that both sides pinned again is a finding. Raises Refusal with no index.
    """
    found = Project.find(project)
    require_index_on_disk(found, found.baselines)
    if not found.baselines.index_path.exists():
        raise Refusal.of("not_pinned", "there is no index yet", found.baselines.index_path)
    broken = rewrite_index(found.baselines, _index_before_merge(found)).broken
    return Outcome(ok=not broken, findings=tuple(broken.values()))
