"""Decides when `check` may take an earlier run in place of a new one: only the newest that fits counts."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import field, replace
from datetime import datetime, timedelta
from enum import IntEnum
from typing import NamedTuple, Protocol, TypeVar

from evidence.model.bundles import Record
from evidence.model.config import DETERMINISTIC, Capability
from evidence.model.findings import Finding, join_truncated
from evidence.model.manifest import NO_CAPABILITIES, BatchManifest, Manifest
from evidence.model.startup import dataclass
from evidence.rules.capability import unmet_requirements
from evidence.rules.caveats import overrides
from evidence.rules.opened import Objects, could_have_served, serves
from evidence.rules.other_runs import is_failure
from evidence.rules.provenance import is_of_known_tree

REUSE_DAYS = 7
_MOST_NAMED = 3
_MOST_COMPARED = 20
"""So many runs of other inputs are compared with today's tree, newest first."""
_MOST_FAILURES = 100
"""With more failures after it than this, a pass is not reused: a new run costs less than ruling them out."""
_OTHER_LOCAL_VALUES = "a masked variable, or the mode of a copied file, is not the same"
_CLOCK_SKEW = timedelta(minutes=5)


class Platform(NamedTuple):
    """An operating system and architecture, as a manifest names them."""

    os: str
    arch: str


@dataclass(frozen=True, kw_only=True)
class Key:
    """What identifies a run that is made now. Capabilities with equal keys share one run."""

    project_dir: str
    scenario: str
    inputs_sha256: str
    scenario_sha256: str
    profile: str
    seeds: tuple[str, ...]
    """The seeds, sorted. An unseeded scenario has one: the empty one."""
    runs: int | None
    """How many runs each seed must have. None where a single run will do."""
    platform: Platform | None = None
    environment_sha256: str | None = None
    """This, `platform` and `local_sha256` are None for judging what other machines recorded."""
    local_sha256: str | None = None
    paths_sha256: str = ""
    """The digest of the inputs' paths and modes. It is set only where reuse is on, and a run of an
    uncommitted tree, or of other content, may then serve."""
    is_for_pin: bool = False
    """Whether the run is to be pinned. Only a VERIFIED run of these very inputs will do then."""


@dataclass(frozen=True, kw_only=True)
class Today:
    """The facts of today, beyond its `Key`, that a run must agree with. None means that it need not."""

    commit_sha: str | None = None
    machine_id: str | None = None
    build_version: str | None = None
    has_products: bool = True
    history_sha256: str | None = None
    is_served: bool = True
    """Whether the run would have read the same bytes in today's tree."""
    changed_files: Sequence[str] = ()
    """The files that differ from the run's, as far as they can be named."""
    later_failure: str | None = None
    """The id of a newer run that failed where this one could have served."""


class Standing(IntEnum):
    """What the newest run of an environment is good for. Of several environments, the lowest decides."""

    REFUSED = 0
    UNVERIFIED = 1
    """Nothing else is wrong with it, so --allow-unverified may take it."""
    REUSABLE = 2
    OLD = 3
    """Its age alone rules it out, so it is left out where another environment has a younger run."""


class Verdict(NamedTuple):
    """Whether a run may be reused, and the reason to show."""

    standing: Standing
    why: str
    is_evidence: bool
    """Whether the run goes to the gate, which will accept it or say what is wrong."""


def no_reuse(keys: Collection[bool | None], option: bool | None, *, is_pinning: bool = False) -> str | None:
    """Say why a scenario runs whatever is on record, or return None if reuse is on for it.

    `keys` has the `reuse` of each part of the scenario. `option` is --reuse, --no-reuse or neither.
    """
    if option is False:
        return "--no-reuse was given"
    if False in keys:
        return "it has `reuse = false`"
    if option:
        return None
    if is_pinning:
        return "--pin records afresh"
    return None if all(keys) else "reuse is off"


def platform_of(manifest: Manifest) -> Platform:
    return Platform(manifest.os, manifest.arch)


def is_elsewhere(capability: Capability, here: Platform) -> bool:
    """Tell whether the capability's `requires` names another platform."""
    return bool(unmet_requirements(capability, here._asdict()))


def is_comparable(key: Key, manifest: Manifest) -> bool:
    """Tell whether a bundle is of this project's scenario, as the gate wants it run, of a tree that counts.

    A commit always counts, and uncommitted work under reuse. Trees that `check` combined are kept apart.
    """
    if manifest.tree_source:
        counts = bool(key.paths_sha256) or manifest.tree_source == "combined"
    else:
        is_committed = getattr(manifest, "config_state", "committed") == "committed"
        counts = is_committed and manifest.source_snapshot == "git_archive"
    ours = (key.project_dir, key.scenario, key.profile, DETERMINISTIC, NO_CAPABILITIES, "live")
    theirs = (
        *(manifest.project_dir, manifest.scenario, manifest.profile),
        *(manifest.mode, manifest.operator_capabilities, getattr(manifest, "input_source", "live")),
    )
    return counts and ours == theirs


def has_key(key: Key, manifest: Manifest) -> bool:
    """Tell whether a bundle ran this scenario, on this platform and in this environment, on any files."""
    return (
        is_comparable(key, manifest)
        and manifest.scenario_sha256 == key.scenario_sha256
        and key.platform in (None, platform_of(manifest))
        and key.environment_sha256 in (None, manifest.environment_sha256)
    )


def _has_local_values(key: Key, manifest: Manifest) -> bool:
    return key.local_sha256 in (None, manifest.local_sha256)


def may_serve_other_content(key: Key, manifest: Manifest) -> bool:
    """Tell whether a bundle of other inputs is worth comparing with today's tree, file by file.

    One that passed no test may have stopped before it opened what matters.
    """
    has_run_tests = manifest.result == "PASS" or manifest.passed > 0
    return has_run_tests and bool(key.paths_sha256) and manifest.paths_sha256 == key.paths_sha256


def is_worth_comparing(number: int, run_id: str, young_after: str) -> bool:
    """Tell whether the search goes on to this bundle of other inputs, the `number`th from the newest."""
    return number <= _MOST_COMPARED and run_id >= young_after


def stands_for(key: Key, record: Record, tree: Objects) -> bool:
    """Tell whether `check` may judge a tree by this bundle, though it may not be of that very commit."""
    manifest = record.manifest
    is_ours = (manifest.project_dir, manifest.scenario_sha256) == (key.project_dir, key.scenario_sha256)
    return is_ours and serves(record, key.inputs_sha256, key.paths_sha256, tree)


def _has_plan(key: Key, batch: BatchManifest) -> bool:
    return tuple(sorted(batch.seed_list)) == key.seeds and key.runs in (None, batch.runs)


def fits(key: Key, capability: Capability, manifest: Manifest) -> bool:
    """Tell whether a bundle, passing or not, is evidence about this key, given that its files are right.

    A run that went wrong may lack its environment, or what `requires` or a batch's plan asks for. It
    fits all the same, so that an older pass cannot stand in for it.
    """
    went_wrong = manifest.result != "PASS" or not is_of_known_tree(manifest)
    if not has_key(key if manifest.environment_sha256 else replace(key, environment_sha256=None), manifest):
        return False
    if not went_wrong and not _has_local_values(key, manifest):
        return False
    if isinstance(manifest, BatchManifest):
        is_whole = _has_plan(key, manifest) and not manifest.shard and bool(manifest.environment_sha256)
        return is_whole and not is_elsewhere(capability, platform_of(manifest))
    if manifest.requested_seed not in key.seeds:
        return False
    if went_wrong:
        return not is_elsewhere(capability, platform_of(manifest))
    is_single = key.runs is None and bool(manifest.environment_sha256)
    return is_single and not unmet_requirements(capability, manifest.fields())


@dataclass
class Newest:
    """Picks the bundles that decide, from those that it is shown newest first: one for each environment."""

    key: Key
    capability: Capability
    young_after: str
    """A bound below the id of every bundle that is young enough to reuse."""
    _seen: set[tuple[Platform, str]] = field(default_factory=set)

    def counts(self, manifest: Manifest) -> bool:
        """Tell whether this bundle fits, and is the newest of its environment.

        An environment that has had no run within the age limit is no longer in use, unless it is the last
        of its platform. A run that could not name its environment is replaced by its machine's next.
        """
        if not fits(self.key, self.capability, manifest):
            return False
        environment = manifest.environment_sha256 or manifest.machine_id
        platform, is_young = platform_of(manifest), manifest.run_id > self.young_after
        is_first = (platform, environment if is_young else "") not in self._seen
        self._seen |= {(platform, ""), (platform, environment), (platform, manifest.machine_id)}
        return is_first

    def could_count(self, run_id: str) -> bool:
        """Tell whether a bundle that cannot be read stops reuse, as it may be a failure that decides.

        It does if no newer bundle fits, or if it is young enough to speak for another environment.
        """
        return not self._seen or run_id > self.young_after


def as_recorded(key: Key, manifest: Manifest) -> Key:
    """Narrow a key to the platform of a bundle that fits it."""
    return replace(key, platform=platform_of(manifest))


def ran_the_same(key: Key, record: Record) -> bool:
    """Tell whether a bundle has this key and its seeds, however many runs it has."""
    seeds = {run.manifest.requested_seed for run in record.runs}
    has_inputs = record.manifest.inputs_sha256 == key.inputs_sha256
    return has_inputs and has_key(key, record.manifest) and seeds == set(key.seeds)


def is_reuse(key: Key, manifest: Manifest, commit: str) -> bool:
    """Tell whether taking a bundle for `commit` is reuse, and so depends on today's tags and other trees.

    It is not where a job only judges the runs that others recorded of that very commit.
    """
    return key.environment_sha256 is not None or manifest.commit_sha != commit


class _Listed(Protocol):
    """A bundle as a search lists it. It has no `manifest` if it cannot be read."""

    @property
    def run_id(self) -> str: ...
    @property
    def manifest(self) -> Manifest | None: ...
    @property
    def is_lost_failure(self) -> bool: ...


_Later = TypeVar("_Later", bound=_Listed)


def later_failure(
    key: Key,
    capability: Capability,
    record: Record,
    later: Iterable[_Later],
    tree_of: Callable[[_Later, Manifest], Objects],
) -> str | None:
    """Return the id of a run that failed where this bundle could have served, or that may have.

    `later` has the newer bundles that did not pass, and `tree_of` returns what is known of such a one's tree.
    """
    for count, each in enumerate(later):
        if count == _MOST_FAILURES or each.is_lost_failure:
            return each.run_id
        if not ((other := each.manifest) and is_failure(other) and fits(key, capability, other)):
            continue
        if could_have_served(record, other, tree_of(each, other)):
            return each.run_id
    return None


def judge(
    key: Key,
    capability: Capability,
    record: Record,
    shortfalls: Sequence[Finding],
    today: Today,
    now: datetime,
) -> Verdict:
    """Decide whether a valid bundle that fits may be reused, given the gate's `shortfalls` of it."""
    codes = [found.code for found in shortfalls if found.code != "base_unusable"]  # No fault of the run.
    manifest = record.manifest
    if not today.is_served:
        return Verdict(Standing.REFUSED, f"{_names(today.changed_files)} changed", is_evidence=False)
    if key.is_for_pin and (manifest.tree_source or manifest.inputs_sha256 != key.inputs_sha256):
        return Verdict(Standing.REFUSED, "a pin needs a run of these very inputs", is_evidence=False)
    if set(codes) - {"unverified"}:
        return Verdict(Standing.REFUSED, _refusal(key, manifest, codes), is_evidence=True)
    if today.later_failure:
        return Verdict(Standing.REFUSED, f"run {today.later_failure} did not pass", is_evidence=False)
    if age := age_obstacle(capability, record, now):
        return Verdict(Standing.OLD, age, is_evidence=False)
    if obstacle := next(obstacles(key, capability, record, today), None):
        return Verdict(Standing.REFUSED, obstacle, is_evidence=False)
    if codes:
        return Verdict(Standing.UNVERIFIED, _refusal(key, manifest, codes), is_evidence=True)
    return Verdict(Standing.REUSABLE, _why_reused(key, manifest, today.changed_files), is_evidence=True)


def _names(files: Sequence[str]) -> str:
    return join_truncated(files, _MOST_NAMED) or "its inputs"


def _why_reused(key: Key, manifest: Manifest, files: Sequence[str]) -> str:
    if manifest.inputs_sha256 == key.inputs_sha256:
        since = f"run {manifest.run_id}" if manifest.tree_source else manifest.commit_sha[:12]
        return f"unchanged since {since}"
    if not files:
        return "only files that no test opened have changed"
    return f"{_names(files)} changed, and no test opened {'it' if len(files) == 1 else 'them'}"


def _refusal(key: Key, manifest: Manifest, codes: Sequence[str]) -> str:
    last = "the last run" if key.platform else f"the last run on {manifest.os} {manifest.arch}"
    if manifest.interrupted:
        return f"{last} was interrupted"
    if "unverified" in codes:
        return f"{last} was {manifest.result} UNVERIFIED ({join_truncated(manifest.reasons)})"
    if codes[0] in ("not_passing", "pass_rate_too_low"):
        return f"{last} was {manifest.result}"
    return f"{last} does not meet the policy ({codes[0]})"


def oldest_run_id(capability: Capability, now: datetime) -> str:
    """Return a bound below the id of every bundle that is young enough to reuse."""
    days = capability.max_age_days or REUSE_DAYS
    return f"{now - timedelta(days=days):%Y%m%dT%H%M%S}"


def age_obstacle(capability: Capability, record: Record, now: datetime) -> str | None:
    """Say why a bundle's date rules it out. A batch is as old as its first run."""
    try:
        times = [datetime.fromisoformat(run.manifest.timestamp_utc) for run in record.runs]
    except ValueError:
        return "the last run has no date"
    if max(times) > now + _CLOCK_SKEW or record.manifest.run_id > f"{now + _CLOCK_SKEW:%Y%m%dT%H%M%S}":
        return "the last run is dated in the future"
    if (age := (now - min(times)) / timedelta(days=1)) >= (capability.max_age_days or REUSE_DAYS):
        return f"the last run is {age:.3g} days old"
    return None


def obstacles(key: Key, capability: Capability, record: Record, today: Today) -> Iterator[str]:
    """Yield each reason, other than age, against reusing a bundle that fits and that the gate accepts."""
    for run in record.runs:
        manifest = run.manifest
        if run is not record and not (has_key(key, manifest) and manifest.environment_sha256):
            yield "the environment changed during the last batch"
        for option in overrides(capability, run):
            yield f"the last run was recorded with {option}"
        if today.commit_sha not in (None, manifest.commit_sha) and manifest.tree_source != "combined":
            yield "it has `reuse = false`, and the last run is of another commit"
        if manifest.history_sha256 and today.history_sha256 not in (None, manifest.history_sha256):
            yield "the tests read `.git`, and the commit or the tags have changed"
        if not _has_local_values(key, manifest):
            yield _OTHER_LOCAL_VALUES
        if today.machine_id not in (None, manifest.machine_id):
            yield "its metrics are compared with the base's, and the last run is from another machine"
        if today.build_version not in (None, manifest.build_version):
            now = today.build_version or "unknown"
            yield f"the version {manifest.build_version} is now {now}"
    if not today.has_products:
        yield "its products are not on disk"


def differences(
    key: Key, manifest: Manifest, files: Sequence[str] | None, packages: Sequence[str]
) -> Iterator[str]:
    """Say why a comparable bundle does not fit. `files` and `packages` name what changed since.

    `files` is None if the bundle's files would serve.
    """
    if files is not None:
        yield f"{_names(files)} changed"
    elif manifest.inputs_sha256 != key.inputs_sha256 and not may_serve_other_content(key, manifest):
        yield "the last run passed no test"
    if not (is_same_scenario := manifest.scenario_sha256 == key.scenario_sha256):
        yield f"scenario `{key.scenario}` changed"
    if key.platform not in (None, platform_of(manifest)):
        yield f"the last run was on {manifest.os} {manifest.arch}"
    elif not manifest.environment_sha256:
        yield "the last run did not record its environment"
    elif is_same_scenario and key.environment_sha256 not in (None, manifest.environment_sha256):
        yield join_truncated(packages, _MOST_NAMED) or "the environment changed"
    elif is_same_scenario and not _has_local_values(key, manifest):
        yield _OTHER_LOCAL_VALUES
    if key.runs is not None and not isinstance(manifest, BatchManifest):
        yield "the last run was no whole batch"
    elif isinstance(manifest, BatchManifest):
        if not _has_plan(key, manifest):
            yield "the last batch had other seeds or runs"
    elif manifest.requested_seed not in key.seeds:
        yield f"the last run had seed {manifest.requested_seed or 'none'}"
