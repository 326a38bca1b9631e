"""Finds the bundles of a scenario in some folders, newest first.

There is no index, as one that fell behind would hide a failure. Run ids sort by time, so a search
reads only the manifests that are newer than what it is looking for.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from evidence.bundle.parse import parse_manifest, parse_pairs
from evidence.model import layout
from evidence.model.errors import Refusal
from evidence.model.limits import LIMITS
from evidence.model.manifest import BatchManifest, RunManifest
from evidence.model.startup import lazy_regex

_SCENARIO = lazy_regex(rb"\nscenario\t([^\n]*)")
# Neither a link nor a FIFO in a bundle may lead the search astray, or hold it up.
_FLAGS = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


class Query(NamedTuple):
    """Which bundles a search asks for."""

    scenario: str
    inputs_sha256: str = ""
    """The digest of the wanted inputs. If it is empty, any will do."""
    after: str = ""
    """A bound below the run ids."""
    skip_passing: bool = False
    paths_sha256: str = ""
    """Also ask for the bundles of other inputs that have these paths."""


class Unvalidated(NamedTuple):
    """A bundle that has not been validated: good for choosing, never for a yes."""

    path: Path
    manifest: RunManifest | BatchManifest | None
    """None if it is damaged. The bundle may then be of any scenario."""


class _Listed(NamedTuple):
    run_id: str
    folder: str


class Lookup:
    """Searches the bundles that some folders held when it was made."""

    def __init__(self, folders: Iterable[Path]) -> None:
        is_run_id = re.compile(layout.RUN_ID).fullmatch
        listed = [
            _Listed(name, os.path.join(folder, name))
            for folder in map(str, folders)
            if os.path.isdir(folder)
            for name in os.listdir(folder)
            if is_run_id(name)
        ]
        self._bundles = sorted(listed, reverse=True)
        self._positions: dict[bytes | None, list[int]] = {None: []}
        """Where the bundles read so far stand in the list, by scenario. Damaged ones are under None."""
        self._manifests: dict[int, bytes] = {}

    def newest_first(self, query: Query) -> Iterator[Unvalidated]:
        """Yield the bundles that the query asks for, and each whose manifest is damaged."""
        inputs = f"\ninputs_sha256\t{query.inputs_sha256}".encode()
        paths = f"\npaths_sha256\t{query.paths_sha256}".encode() if query.paths_sha256 else inputs
        for position in self._of_scenario(query.scenario.encode(), query.after):
            data = self._manifests[position]
            is_skipped = query.skip_passing and b"\nresult\tPASS\n" in data
            if not data or (not is_skipped and (inputs in data or paths in data)):
                path = Path(self._bundles[position].folder)
                try:
                    yield Unvalidated(path, parse_manifest(parse_pairs(data)))
                except Refusal:
                    yield Unvalidated(path, None)

    def _of_scenario(self, scenario: bytes, after: str) -> Iterator[int]:
        """Yield positions in the list of bundles. Each manifest is read once, however many scenarios ask."""
        seen = len(self._manifests)
        known = sorted(self._positions[None] + self._positions.get(scenario, []))
        yield from (position for position in known if self._bundles[position].run_id > after)
        for position in range(seen, len(self._bundles)):
            run_id, folder = self._bundles[position]
            if run_id <= after:
                return
            if position not in self._manifests:  # Another search may have read on meanwhile.
                data = self._manifests[position] = _sealed_manifest(folder)
                self._positions.setdefault(_scenario_of(data), []).append(position)
            if _scenario_of(self._manifests[position]) in (None, scenario):
                yield position


def _scenario_of(manifest: bytes) -> bytes | None:
    found = _SCENARIO.search(manifest)
    return found[1] if found else None


def _read(path: str, limit: int) -> bytes:
    descriptor = os.open(path, _FLAGS)
    try:
        return os.read(descriptor, min(os.fstat(descriptor).st_size, limit))
    finally:
        os.close(descriptor)


def _sealed_manifest(folder: str) -> bytes:
    """Read the manifest's bytes, or none if they are not the ones that the checksums name."""
    try:
        data = _read(f"{folder}/{layout.MANIFEST}", LIMITS.manifest_bytes)
        checksums = _read(f"{folder}/{layout.CHECKSUMS}", LIMITS.document_bytes)
    except OSError:
        return b""
    return data if f"{hashlib.sha256(data).hexdigest()}  {layout.MANIFEST}\n".encode() in checksums else b""
