"""The one search for a project's bundles, and for the runs that failed after one of them.

It merges the places where bundles lie, newest first. It reads no shared store unless it is given one.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder, read_document
from evidence.bundle.lookup import Lookup, Query, Unvalidated
from evidence.bundle.named_tests import tests_for
from evidence.bundle.parse import parse_opened
from evidence.model.bundles import Record, Run
from evidence.model.config import Capability, Config
from evidence.model.errors import Refusal
from evidence.model.layout import OPENED
from evidence.model.manifest import BatchManifest, Manifest, RunManifest
from evidence.model.startup import dataclass
from evidence.rules.named_tests import excusable_tests
from evidence.rules.opened import Objects, opened_by
from evidence.rules.other_runs import KnownFailure, failed_in_setup, is_failure_of, unreadable_failure
from evidence.rules.trust import Origin, needs_signature, trusted_signers
from evidence.source.git.committed import Committed, tracked_bundles
from evidence.store.artifacts import Artifacts
from evidence.store.baselines import Baselines
from evidence.store.project import Project
from evidence.verify.trust import Policy


class Place:
    """Some folders of bundles, as they were when the place was made."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self._lookup = Lookup(folders)
        self._inspected: dict[Path, BundleCheck] = {}

    def newest_first(self, query: Query) -> Iterator[Unvalidated]:
        """Yield the bundles that count, by falling run id."""
        return self._lookup.newest_first(query)

    def inspect(self, path: Path) -> BundleCheck:
        """Validate a bundle that `newest_first` gave."""
        if path not in self._inspected:
            self._inspected[path] = inspect_bundle(Folder(path))
        return self._inspected[path]

    def origin(self, path: Path) -> Origin:
        return Origin.BROUGHT

    def is_known_failure(self, path: Path) -> bool:
        """Tell whether a bundle that cannot be read is known to be a failure of the inputs asked for."""
        return False


class LocalRuns(Place):
    """The runs and batches in an artifacts folder."""

    def __init__(self, project: Project, artifacts: Artifacts) -> None:
        super().__init__([artifacts.runs, artifacts.batches])
        self._project = project

    def origin(self, path: Path) -> Origin:
        return Origin.BROUGHT if path in self._tracked else Origin.HERE

    @cached_property
    def _tracked(self) -> Committed:
        return tracked_bundles(self._project.repository, self._project.head)


class Pins(Place):
    """The bundles that the index names. Of the others in its folders, only failures still count."""

    def __init__(self, root: Path, config: Config) -> None:
        self._baselines = Baselines(root, config.paths.baselines)
        super().__init__(self._baselines.root / name for name in config.capabilities)
        try:
            rows = self._baselines.index().pins.values()
        except Refusal:
            rows = {}.values()  # `gate` reports a broken index. Here it only means more runs.
        self._rows = {self._baselines.path_of(row): row for row in rows}

    def newest_first(self, query: Query) -> Iterator[Unvalidated]:
        for found in super().newest_first(query):
            if found.path in self._rows or (found.manifest and found.manifest.result != "PASS"):
                yield found

    def inspect(self, path: Path) -> BundleCheck:
        return self._baselines.inspect(self._rows[path]) if path in self._rows else super().inspect(path)


class Pulled(Place):
    """The bundles that were pulled from a shared store, and that are believed."""

    def __init__(self, artifacts: Artifacts, policy: Policy, *, is_trusted: bool) -> None:
        self._pulled, self._policy, self._is_trusted = artifacts.of_pulled(), policy, is_trusted
        super().__init__([self._pulled.runs, self._pulled.batches])

    def newest_first(self, query: Query) -> Iterator[Unvalidated]:
        return (found for found in super().newest_first(query) if self._believes(found.path))

    def origin(self, path: Path) -> Origin:
        return Origin.TRUSTED_STORE if self._is_trusted else Origin.STORE

    def _believes(self, path: Path) -> bool:
        if (bundle := self.inspect(path)).findings or bundle.record is None:
            return False
        if needs_signature(self.origin(path), is_demanded=self._policy.required):
            return bool(trusted_signers(self._policy.facts(bundle, bundle.record)))
        return True


class Copy(NamedTuple):
    """A bundle in one place. It has not been validated yet."""

    path: Path
    manifest: RunManifest | BatchManifest | None
    """None if it is damaged."""
    place: Place

    def inspect(self) -> BundleCheck:
        return self.place.inspect(self.path)


class Candidate(NamedTuple):
    """All the copies of one bundle, such as a local run and its pin."""

    run_id: str
    copies: Sequence[Copy]

    @property
    def manifest(self) -> RunManifest | BatchManifest | None:
        """The bundle's manifest, or None if it is damaged in every copy."""
        return next((copy.manifest for copy in self.copies if copy.manifest), None)

    def sound(self) -> BundleCheck | None:
        """Return the first copy that is valid, if one is."""
        return next((bundle for bundle in map(Copy.inspect, self.copies) if not bundle.findings), None)

    def opened(self) -> Objects | None:
        """Read which files it opened, if it says. The answer is unchecked, and only for sifting."""
        if isinstance(self.manifest, BatchManifest):
            return opened_by(bundle.require_valid()) if (bundle := self.sound()) else None
        for path in (copy.path / OPENED for copy in self.copies):
            with suppress(Refusal):
                if data := read_document(path):
                    return parse_opened(data)
        return None

    @property
    def is_lost_failure(self) -> bool:
        """Whether a store lists the bundle as a failure, and no copy of it can be read."""
        return not self.manifest and any(copy.place.is_known_failure(copy.path) for copy in self.copies)


@dataclass(frozen=True)
class Search:
    """Several places as one. `committed` has the bundles that a change brings, which prove nothing."""

    places: Sequence[Place]
    committed: Committed | None = None

    @classmethod
    def of_checkout(cls, project: Project, config: Config, policy: Policy) -> "Search":
        """Search all that is on disk. It is for finding failures: no store confirms what was pulled."""
        artifacts = Artifacts(project.root / config.paths.artifacts)
        pulled = Pulled(artifacts, policy, is_trusted=config.store.trusted)
        return cls([LocalRuns(project, artifacts), Pins(project.root, config), pulled])

    def newest_first(self, query: Query) -> Iterator[Candidate]:
        streams = [self._copies(place, query) for place in self.places]
        merged = heapq.merge(*streams, key=lambda copy: copy.path.name, reverse=True)
        for run_id, copies in groupby(merged, key=lambda copy: copy.path.name):
            # One that the change brings must not speak for another bundle of its id.
            yield Candidate(run_id, sorted(copies, key=lambda copy: self.is_committed(copy.path)))

    def _copies(self, place: Place, query: Query) -> Iterator[Copy]:
        for path, manifest in place.newest_first(query):
            has_passed = manifest is not None and manifest.result == "PASS"
            if not (has_passed and self.is_committed(path)):
                yield Copy(path, manifest, place)

    def is_committed(self, path: Path) -> bool:
        return self.committed is not None and path in self.committed

    def suspects(self, record: Record, after: str) -> Iterator[Candidate]:
        """Yield the failures of a bundle's inputs after a run id, and each bundle too damaged to tell."""
        query = Query(record.manifest.scenario, record.manifest.inputs_sha256, after, skip_passing=True)
        for candidate in self.newest_first(query):
            if candidate.manifest is None or is_failure_of(record, candidate.manifest):
                yield candidate

    def failures(self, capability: Capability, record: Record, after: str) -> tuple[KnownFailure, ...]:
        """Describe the failures of a bundle's inputs after a run id, for `rules/other_runs.py` to judge."""
        return tuple(
            known_failure(capability, each.manifest, each.sound())
            if each.manifest
            else unreadable_failure(record, each.run_id)
            for each in self.suspects(record, after)
            if each.manifest or each.is_lost_failure
        )


def known_failure(capability: Capability, manifest: Manifest, bundle: BundleCheck | None) -> KnownFailure:
    """Describe a run that did not pass. Without a valid `bundle` nothing can excuse it."""
    excusable: tuple[str, ...] = ()
    in_setup = False
    if bundle and isinstance(bundle.record, Run) and bundle.record.manifest == manifest:
        in_setup = failed_in_setup(bundle.record)
        if capability.quarantine:
            excusable = excusable_tests(capability, bundle.record, tests_for([capability], bundle))
    return KnownFailure(
        run_id=manifest.run_id,
        result=manifest.result,
        seed=manifest.requested_seed,
        passed=manifest.passed,
        excusable_tests=excusable,
        in_setup=in_setup,
    )
