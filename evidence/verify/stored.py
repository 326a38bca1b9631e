"""The shared store as a place to search. It fetches what may matter, and offers only what is believed."""

import heapq
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from operator import attrgetter
from pathlib import Path

from evidence.bundle.check import BundleCheck
from evidence.bundle.files import Folder
from evidence.bundle.lookup import Lookup, Query, Unvalidated
from evidence.model.bundles import Record
from evidence.model.errors import ToolError
from evidence.model.findings import Finding, finding
from evidence.rules.other_runs import newest_run_id
from evidence.rules.reuse import Key
from evidence.rules.trust import Origin
from evidence.store.project import Project
from evidence.store.shared.location import local_paths
from evidence.store.shared.names import UNSIGNED, ObjectName, inputs_tag, tag
from evidence.store.shared.store import SharedStore, holds
from evidence.verify.search import Pulled
from evidence.verify.trust import Policy

_MOST_RECENT, _MOST_FAILURES = 8, 20
_KIND = attrgetter("inputs", "setting", "variant", "verdict")
"""Of the objects that share these, only the newest matters."""
_BUNDLE = attrgetter("run_id", "lock")
"""One bundle may be stored several times, with other signatures."""
_UNBELIEVED = (
    "Push with a key that [trust] lists, or set `trusted = true` under [store] if all its writers are."
)


class StoredRuns(Pulled):
    """Bundles that were pulled, now or earlier. One counts if a trusted signer signed it.

    With `[store] trusted`, one also counts while the store lists it, so `pull` from elsewhere proves nothing.
    """

    def __init__(
        self,
        project: Project,
        url: str | None,
        is_trusted: bool,
        policy: Policy,
        oldest: str,
    ) -> None:
        is_trusted = is_trusted and bool(url) and not _is_committed(project, url or "")
        super().__init__(project.artifacts, policy, is_trusted=is_trusted)
        self._local = project.artifacts
        self._store = SharedStore(project, url, interactive=False) if url else None
        self._oldest = oldest
        self._tried: set[ObjectName] = set()
        self._lost_failures: set[ObjectName] = set()
        """The failures that the store lists, and that could not be fetched."""
        self._vouched: set[str] = set()
        """The seals of the bundles that a trusted store lists."""
        self._unbelieved: set[ObjectName] = set()
        self.errors: list[Finding] = []
        """Why the store could not be read."""

    @property
    def warnings(self) -> list[Finding]:
        return [*self.errors, *(self._store.warnings if self._store else ())]

    @property
    def may_be_believed(self) -> bool:
        """Whether anything in the store could count."""
        return self._is_trusted or self._policy.verifier.trusts_anyone

    def unbelieved(self, key: Key) -> list[Finding]:
        """Name the newest bundle that the store has for this key, and that is not believed."""
        return self._newest_unbelieved(_of_inputs(key.scenario, key.inputs_sha256, self._unbelieved))

    def unbelieved_failures(self, record: Record) -> list[Finding]:
        """Name the newest failure of a bundle's inputs that came after it, and that is not believed."""
        names = _of_inputs(record.manifest.scenario, record.manifest.inputs_sha256, self._unbelieved)
        return self._newest_unbelieved(name for name in names if name.run_id > newest_run_id(record))

    def _newest_unbelieved(self, names: Iterable[ObjectName]) -> list[Finding]:
        # A bundle that was pushed unsigned may be there again, signed.
        if (name := next((name for name in names if not self._has_believed(name)), None)) is None:
            return []
        code = "signature_missing" if name.signatures == UNSIGNED else "signature_untrusted"
        kind = "run" if name.verdict == "pass" else "the failed run"
        return [
            finding(
                code, f"the store has {kind} {name.run_id}, which no trusted signer signed", hint=_UNBELIEVED
            )
        ]

    @cached_property
    def _objects(self) -> dict[str, list[ObjectName]]:
        """The one listing, by scenario, newest first. It is empty if the store cannot be read."""
        listed = defaultdict(list)
        try:
            for name in self._store.objects(self._oldest) if self._store else ():
                listed[name.scenario].append(name)
        except ToolError as error:
            self.errors += error.findings
        return listed

    def _of_setting(self, key: Key) -> list[ObjectName]:
        """List the objects of the key's scenario and environment, whatever their inputs."""
        # A run that went wrong may have no environment, and still counts against a pass.
        settings = {tag(key.scenario_sha256, digest) for digest in (key.environment_sha256 or "", "")}
        names = self._objects.get(tag(key.scenario), [])
        return [name for name in names if key.environment_sha256 is None or name.setting in settings]

    def _listed(self, scenario: str, inputs_sha256: str) -> list[ObjectName]:
        return _of_inputs(scenario, inputs_sha256, self._objects.get(tag(scenario), []))

    def fetch_for(self, keys: Iterable[Key]) -> None:
        """Bring the newest believed pass and failure of each kind of run that may fit these keys."""
        self._fetch([queue for key in keys for queue in self._queues(key)])

    def fetch_recent(self, key: Key, base_inputs: str | None) -> None:
        """Bring the runs of other inputs that may serve too: this setting's newest few, and the base's."""
        of_base = self._queues(replace(key, inputs_sha256=base_inputs)) if base_inputs else []
        self._fetch(_grouped(self._of_setting(key), _KIND)[:_MOST_RECENT] + of_base)

    def fetch_later_failures(self, key: Key, after: str) -> str | None:
        """Bring this setting's failures after a run id. If they are too many, return the newest's id."""
        later = takewhile(lambda name: name.run_id > after, self._of_setting(key))
        queues = _grouped(
            (name for name in later if name.verdict == "fail" and self._may_count(name)), _BUNDLE
        )
        if len(queues) > _MOST_FAILURES:
            return queues[0][0].run_id
        self._fetch(queues)
        # After an error nothing more is fetched, and what is missing may be the failure that matters.
        return next((name.run_id for name in map(self._next, queues) if name), None)

    def fetch_failures(self, records: Iterable[Record]) -> None:
        """Bring every believed failure of these bundles' inputs. The newest alone may be an excused one."""
        manifests = (record.manifest for record in records)
        names = {name for each in manifests for name in self._listed(each.scenario, each.inputs_sha256)}
        self._fetch(_grouped((name for name in sorted(names) if name.verdict == "fail"), _BUNDLE))

    def _fetch(self, queues: list[list[ObjectName]]) -> None:
        """Bring the first believed object of each queue, in as few transfers as can be."""
        if self._store is None or self.errors:
            return
        try:
            while wanted := set(filter(None, map(self._next, queues))):
                self._tried |= wanted
                self._lost_failures |= {name for name in wanted if name.verdict == "fail"}
                self._lost_failures -= self._store.fetch(sorted(wanted)).keys()
                self._inspected.clear()
                self._lookup = Lookup([self._pulled.runs, self._pulled.batches])
                self._policy.forget_batches()
        except ToolError as error:
            self.errors += error.findings

    def _queues(self, key: Key) -> list[list[ObjectName]]:
        """Group the objects of the key's inputs. Where none has its setting, the newest says what differs."""
        fitting = _of_inputs(key.scenario, key.inputs_sha256, self._of_setting(key))
        return _grouped(fitting or self._listed(key.scenario, key.inputs_sha256)[:1], _KIND)

    def _next(self, queue: list[ObjectName]) -> ObjectName | None:
        """Return the object to fetch next, or None once the newest that is believed is here."""
        for name in queue:
            if holds(self._local, name):
                return None
            copy = self.inspect(path) if (path := self._pulled.find(name.run_id)) else None
            record = copy.record if copy and not copy.findings else None
            is_here = record is not None and record.lock_sha256.startswith(name.lock)
            if record and is_here and self._is_trusted:
                self._vouched |= {record.lock_sha256, *(run.lock_sha256 for run in record.runs)}
            if path and is_here and self._believes(path):
                return None
            if name not in self._tried and self._may_count(name):
                return name
            if is_here or name not in self._tried:
                self._unbelieved.add(name)
        return None

    def _may_count(self, name: ObjectName) -> bool:
        return self._is_trusted or (name.signatures != UNSIGNED and self._policy.verifier.trusts_anyone)

    def _has_believed(self, name: ObjectName) -> bool:
        path = self._pulled.find(name.run_id)
        return path is not None and self._believes(path)

    def newest_first(self, query: Query) -> Iterator[Unvalidated]:
        # An older pass must not stand in for a failure that could not be read.
        lost = [
            Unvalidated(self._pulled.runs / name.run_id, None)
            for name in _of_inputs(query.scenario, query.inputs_sha256, self._lost_failures)
            if name.run_id > query.after and not self._has_believed(name)
        ]
        return heapq.merge(super().newest_first(query), lost, key=lambda found: found.path.name, reverse=True)

    def inspect(self, path: Path) -> BundleCheck:
        unread = finding("store_object_skipped", "the store has a failed run that cannot be read", path)
        return super().inspect(path) if path.is_dir() else BundleCheck(Folder(path), [unread])

    def origin(self, path: Path) -> Origin:
        record = self.inspect(path).record
        return Origin.TRUSTED_STORE if record and record.lock_sha256 in self._vouched else Origin.STORE

    def is_known_failure(self, path: Path) -> bool:
        return True  # A damaged bundle is never believed, so only a lost failure is offered unread.


def _grouped(names: Iterable[ObjectName], by: Callable[[ObjectName], Hashable]) -> list[list[ObjectName]]:
    groups = defaultdict(list)
    for name in names:
        groups[by(name)].append(name)
    return list(groups.values())


def _of_inputs(scenario: str, inputs_sha256: str, names: Iterable[ObjectName]) -> list[ObjectName]:
    """Keep the objects of this scenario and these inputs, newest first. No digest stands for any inputs."""
    ours, inputs = tag(scenario), inputs_sha256 and inputs_tag(inputs_sha256)
    return sorted(
        (name for name in names if name.scenario == ours and inputs in ("", name.inputs)), reverse=True
    )


def _is_committed(project: Project, url: str) -> bool:
    """Tell whether a commit can put files into a store's folder. Its writers are then everyone."""
    if not (paths := local_paths(url, project.root)):
        return False
    top, tree = project.repository.top, project.repository.entries(project.head)
    routes = {route for path in paths for route in (Path(os.path.normpath(path)), path.resolve())}
    inside = [route.relative_to(top) for route in routes if route.is_relative_to(top)]
    above = {parent.as_posix() for route in inside for parent in (route, *route.parents)}
    below = tuple(f"{route.as_posix()}/".removeprefix("./") for route in inside)
    return bool(inside) and any(path in above or path.startswith(below) for path in tree)
