"""The shared store as a source for `check`: it fetches little, and shows only what it believes."""

import heapq
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder
from evidence.bundle.lookup import Found, Lookup
from evidence.commands.check.candidates import Query, search
from evidence.commands.check.needs import Need
from evidence.model.errors import ToolError
from evidence.model.findings import Finding, finding
from evidence.project import Project
from evidence.remote.location import objects_folder
from evidence.remote.names import UNSIGNED, ObjectName, inputs_tag, tag
from evidence.remote.shared import SharedStore, holds
from evidence.rules.reuse import Key
from evidence.rules.trust import TrustFacts, trusted_signers
from evidence.verify.trust import Policy

_UNBELIEVED = (
    "Push with a key that [trust] lists, or set `trusted = true` under [store] if all its writers are."
)


class StoredRuns:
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
        self._local, self._pulled, self._policy = project.artifacts, project.artifacts.of_pulled(), policy
        self._store = SharedStore(project, url, interactive=False) if url else None
        self._is_trusted = is_trusted and bool(url) and not _is_committed(project, url or "")
        self._oldest = oldest
        self._lookup = Lookup([self._pulled.runs, self._pulled.batches])
        self._inspected: dict[Path, BundleCheck] = {}
        self._tried: set[ObjectName] = set()
        self._lost_failures: set[ObjectName] = set()
        self._vouched: set[str] = set()
        self._unbelieved: dict[Key, Finding] = {}
        self._failures: list[Finding] = []

    @property
    def warnings(self) -> list[Finding]:
        return [*self._failures, *(self._store.warnings if self._store else ())]

    def unbelieved(self, need: Need) -> list[Finding]:
        """Name the newest bundle that the store has for this need, and that is not believed."""
        return [self._unbelieved[need.key]] if need.key in self._unbelieved else []

    @cached_property
    def _objects(self) -> dict[tuple[str, str], list[ObjectName]]:
        """The one listing, by scenario and inputs, newest first."""
        listed = defaultdict(list)
        for name in self._store.objects(self._oldest) if self._store else ():
            listed[name.scenario, name.inputs].append(name)
        return listed

    def fetch_for(self, needs: Iterable[Need]) -> None:
        """Bring the newest believed pass and failure of each kind of run that may fit these needs."""
        if self._store is None or self._failures:
            return
        try:
            queues = [(need, queue) for need in needs for queue in self._queues(need)]
            while wanted := {name for need, queue in queues if (name := self._next(need, queue))}:
                self._tried |= wanted
                self._lost_failures |= {name for name in wanted if name.verdict == "fail"}
                self._lost_failures -= self._store.fetch(sorted(wanted)).keys()
                self._inspected.clear()
                self._lookup = Lookup([self._pulled.runs, self._pulled.batches])
                self._policy = Policy(self._policy.verifier)  # It forgets which batches it has read.
        except ToolError as error:
            self._failures += error.findings

    def _queues(self, need: Need) -> Iterator[list[ObjectName]]:
        """Group the objects that differ only in their time. Of each group, only the newest matters."""
        key, groups = need.key, defaultdict(list)
        names = self._objects.get((tag(key.scenario), inputs_tag(key.inputs_sha256)), [])
        # A run that went wrong may have no environment, and still counts against a pass.
        settings = {tag(key.scenario_sha256, digest) for digest in (key.environment_sha256 or "", "")}
        fitting = [name for name in names if key.environment_sha256 is None or name.setting in settings]
        # Where nothing fits, the newest says what differs.
        for name in fitting or names[:1]:
            groups[name.setting, name.variant, name.verdict].append(name)
        yield from groups.values()

    def _next(self, need: Need, queue: list[ObjectName]) -> ObjectName | None:
        """Return the object to fetch next, or None once the newest that is believed is here."""
        for name in queue:
            if holds(self._local, name):
                return None
            copy = self.inspect(path) if (path := self._pulled.find(name.run_id)) else None
            record = copy.record if copy and not copy.findings else None
            is_here = record is not None and record.lock_sha256.startswith(name.lock)
            if record and is_here and self._is_trusted:
                self._vouched |= {record.lock_sha256, *(run.lock_sha256 for run in record.runs)}
            if copy and is_here and self._believes(copy):
                return None
            may_be_signed = name.signatures != UNSIGNED and self._policy.verifier.trusts_anyone
            if name not in self._tried and (self._is_trusted or may_be_signed):
                return name
            if is_here or name not in self._tried:
                code = "signature_missing" if name.signatures == UNSIGNED else "signature_untrusted"
                message = f"the store has run {name.run_id}, which no trusted signer signed"
                self._unbelieved.setdefault(need.key, finding(code, message, hint=_UNBELIEVED))
        return None

    def _believes(self, bundle: BundleCheck) -> bool:
        if bundle.findings or bundle.record is None:
            return False
        is_vouched = bundle.record.lock_sha256 in self._vouched
        return is_vouched or bool(trusted_signers(self._policy.facts(bundle, bundle.record)))

    def newest_first(self, query: Query) -> Iterator[Found]:
        believed = (
            found for found in search(self._lookup, query) if self._believes(self.inspect(found.path))
        )
        # An older pass must not stand in for a failure that could not be read.
        wanted = tag(query.scenario), inputs_tag(query.inputs_sha256)
        lost = [
            Found(self._pulled.runs / name.run_id, None)
            for name in sorted(self._lost_failures, reverse=True)
            if (name.scenario, name.inputs) == wanted and name.run_id > query.after
            if not ((copy := self._pulled.find(name.run_id)) and self._believes(self.inspect(copy)))
        ]
        return heapq.merge(believed, lost, key=lambda found: found.path.name, reverse=True)

    def inspect(self, path: Path) -> BundleCheck:
        if path not in self._inspected:
            unread = [finding("store_object_skipped", "the store has a failed run that cannot be read", path)]
            self._inspected[path] = (
                inspect_bundle(Folder(path)) if path.is_dir() else BundleCheck(Folder(path), unread)
            )
        return self._inspected[path]

    def trust(self, path: Path, facts: TrustFacts) -> TrustFacts:
        return replace(facts, required=not self._is_trusted)


def _is_committed(project: Project, url: str) -> bool:
    """Tell whether a commit can put files into a store's folder. Its writers are then everyone."""
    if (folder := objects_folder(url, project.root)) is None:
        return False
    top, tree = project.repository.top, project.repository.entries(project.head)
    routes = {Path(os.path.normpath(folder)), folder.resolve()}
    inside = [route.relative_to(top) for route in routes if route.is_relative_to(top)]
    above = {parent.as_posix() for route in inside for parent in (route, *route.parents)}
    below = tuple(f"{route.as_posix()}/".removeprefix("./") for route in inside)
    return bool(inside) and any(path in above or path.startswith(below) for path in tree)
