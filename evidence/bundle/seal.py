"""Checks that every byte is as it was sealed. LOCKED binds the checksums, which bind the files."""

import hashlib
import io
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from itertools import islice
from typing import BinaryIO

from evidence.bundle.files import BundleFiles, FileEntry, is_safe_name
from evidence.bundle.parse import parse_pairs, parse_stored, require_known_schema
from evidence.bundle.streams import chunks_of
from evidence.model import layout
from evidence.model.errors import Refusal
from evidence.model.findings import Finding, finding
from evidence.model.limits import KIB, LIMITS
from evidence.model.manifest import Lock
from evidence.model.startup import lazy_regex
from evidence.model.tsv import encode_pairs

_CHECKSUM_LINE = lazy_regex(r"([0-9a-f]{64})  ([^\r\n]+)\n")
_SEAL = {layout.CHECKSUMS, layout.LOCK}
_KEPT_FILES, _KEPT_BYTES = 32, 128 * KIB


def size_limit(name: str) -> int:
    """Return the most bytes that a bundle's file of this name may have."""
    if name in (layout.MANIFEST, layout.LOCK):
        return LIMITS.manifest_bytes
    if name == layout.TESTS:
        return LIMITS.tests_bytes
    if name.startswith("reports/"):
        return LIMITS.report_bytes
    if "/" in name:
        return LIMITS.attachment_bytes
    # Output that does not compress grows a little.
    return LIMITS.log_bytes * 101 // 100 if name.endswith((".log", ".log.zst")) else LIMITS.document_bytes


class SealedFiles:
    """A bundle's files, checked against its seal. It gathers the findings of all later checks too."""

    def __init__(self, files: BundleFiles) -> None:
        self.files = files
        self.findings: list[Finding] = []
        self.digests: dict[str, str] = {}
        """The digest of each sealed file that is safe to read, by its name."""
        self.lock: Lock | None = None
        self.sealed_names: set[str] = set()
        """The files that the seal lists, and the seal's own two. Without a list, all files that are there."""
        self._kept: dict[str, bytes] = {}
        """The first few small files, as they were hashed, so that each is read only once."""

    def report(self, code: str, name: str, message: str, hint: str = "") -> None:
        """Add a finding about the file `name`, or about the whole bundle if that is empty."""
        found = finding(code, message, f"{self.files.label}/{name}".rstrip("/"), hint)
        if found not in self.findings[-10:]:
            self.findings.append(found)

    @contextmanager
    def reporting(self, name: str) -> Iterator[None]:
        """Turn a refusal of this file into findings, and go on with the next check."""
        try:
            yield
        except Refusal as refusal:
            for found in refusal.findings:
                self.report(found.code, name, found.message, found.hint)
        except OSError as error:
            self.report("io_failed", name, f"it cannot be read: {error.strerror}")

    def open(self, name: str) -> BinaryIO:
        """Open a file that `verify` has hashed.

        Raises a Refusal for any other, with a finding unless one was made before.
        """
        if name not in self.digests:
            absent = Refusal.of("missing_file", "it is absent, or was not sealed")
            raise Refusal([]) if name in self.sealed_names else absent
        return io.BytesIO(self._kept[name]) if name in self._kept else self.files.open(name)

    def read(self, name: str) -> bytes:
        with self.open(name) as stream:
            return stream.read()

    def verify(self, only: Set[str] | None = None) -> None:
        """Check the seal, and hash every file or `only` these. No other can then be read.

        Raises a Refusal where nothing more can be said of the bundle.
        """
        entries = self.files.entries()
        if self.files.is_staged:
            self.report("not_sealed", "", "it is a staging folder, which was never published")
        if layout.LOCK not in entries:
            raise Refusal.of("not_sealed", f"it has no {layout.LOCK}, so it is no sealed bundle")
        if sum(entry.size for entry in entries.values()) > LIMITS.bundle_bytes:
            raise Refusal.of("limit_exceeded", f"it holds more than {LIMITS.bundle_bytes} bytes")
        usable = {name for name, entry in entries.items() if self._is_usable(name, entry)}
        self.sealed_names = set(entries)
        self._hash(usable & _SEAL)
        self._verify_lock()
        listed = None
        with self.reporting(layout.CHECKSUMS):
            listed = self._listed_digests()
        if listed is not None:
            self.sealed_names = listed.keys() | _SEAL
        self._hash((usable if only is None else usable & only) & self.sealed_names - _SEAL)
        for name, digest in (listed or {}).items():
            if name not in entries:
                self.report("missing_file", name, "it was sealed, and is absent")
            elif self.digests.get(name, digest) != digest:
                self.report("checksum_mismatch", name, "it has changed since it was sealed")
        # An extra file is never opened, and takes no part in any later check.
        for name in sorted(usable - self.sealed_names):
            self.report("unexpected_file", name, "it is an extra file, which was not sealed")

    def _is_usable(self, name: str, entry: FileEntry) -> bool:
        if entry.kind == "symlink":
            self.report("symlink", name, "it is a link")
        elif entry.kind == "special":
            self.report("unexpected_file", name, "it is a FIFO, socket or device")
        elif entry.size > size_limit(name):
            self.report("limit_exceeded", name, f"it is larger than {size_limit(name)} bytes")
        else:
            return True
        return False

    def _hash(self, names: Iterable[str]) -> None:
        for name in sorted(names):
            with self.reporting(name), self.files.open(name) as stream:
                digest = hashlib.sha256(start := stream.read(_KEPT_BYTES))
                if len(start) == _KEPT_BYTES:
                    for chunk in chunks_of(stream):
                        digest.update(chunk)
                elif "/" not in name and len(self._kept) < _KEPT_FILES:
                    self._kept[name] = start
                self.digests[name] = digest.hexdigest()

    def _verify_lock(self) -> None:
        pairs = None
        with self.reporting(layout.LOCK):
            pairs = parse_pairs(self.read(layout.LOCK))
        if pairs is None:
            return
        require_known_schema(pairs)
        with self.reporting(layout.LOCK):
            lock = self.lock = parse_stored(Lock, pairs)
            # Nothing else in the bundle binds these bytes, so they may have only one spelling.
            if self.read(layout.LOCK) != encode_pairs(lock.fields()):
                self.report("malformed", layout.LOCK, "it must hold exactly its three keys, in order")
            if self.digests.get(layout.CHECKSUMS, lock.checksums_sha256) != lock.checksums_sha256:
                raise Refusal.of("lock_mismatch", f"it does not match {layout.CHECKSUMS}")

    def _listed_digests(self) -> dict[str, str]:
        with self.open(layout.CHECKSUMS) as stream:
            lines = list(islice(stream, LIMITS.files + 1))
        if len(lines) > LIMITS.files:
            raise Refusal.of("limit_exceeded", f"it lists more than {LIMITS.files} files")
        listed: dict[str, str] = {}
        for number, line in enumerate(lines, 1):
            if not (parsed := _CHECKSUM_LINE.fullmatch(line.decode(errors="surrogateescape"))):
                cause = "ends in CRLF; was it converted?" if b"\r" in line else "is not `<sha256>  <name>`"
                raise Refusal.of("malformed", f"line {number} {cause}")
            digest, name = parsed.groups()
            if not is_safe_name(name):
                self.report("unsafe_path", layout.CHECKSUMS, f"line {number} names `{name}`")
            elif name in listed:
                self.report("duplicate_key", layout.CHECKSUMS, f"`{name}` is listed twice")
            else:
                listed[name] = digest
        return listed
