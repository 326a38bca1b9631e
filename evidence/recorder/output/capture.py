"""The one way into a bundle for anything that a run produced: redact, hash, compress."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import BinaryIO

from evidence.bundle.files import Folder
from evidence.bundle.logs import log_chunks, log_names
from evidence.bundle.seal import size_limit
from evidence.bundle.streams import as_stream
from evidence.bundle.write.run import PLAIN_LOG_BYTES, BundleWriter, Write
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.limits import LIMITS
from evidence.recorder.output.committed_passwords import CommittedPasswords
from evidence.recorder.output.skip_notices import SkipNotices
from evidence.redact.passwords import PASSWORD_RULES
from evidence.redact.redactor import Hit, RedactingStream, Redactor

Sink = Callable[[bytes], object]

_MAX_TEXT = 8000
_MAX_FILE_NAME = 120
_FILES_KEPT_FOR_LOGS = 1000


class OverLimit(Exception):
    """The bundle cannot hold this file."""


class Log:
    """A step's output on its way to the bundle and the live view."""

    def __init__(self, stream: RedactingStream, store: Write, sink: Sink | None, limit: int) -> None:
        self._stream, self._store, self._sink, self.limit = stream, store, sink, limit
        self.size = 0
        self.overflowed = False

    def write(self, raw: bytes) -> None:
        self.pass_on(self._stream.feed(raw))

    def pass_on(self, redacted: bytes) -> None:
        self.overflowed = self.overflowed or self.size + len(redacted) > self.limit
        if self.overflowed or not redacted:
            return
        self.size += len(redacted)
        self._store(redacted)
        try:
            if self._sink:
                self._sink(redacted)
        except OSError:
            self._sink = None  # Nobody is watching any more; the record goes on.


class Capture:
    """Redacts and stores one run's output, and counts the secrets in it."""

    def __init__(
        self,
        writer: BundleWriter,
        redactor: Redactor,
        sink: Sink | None,
        committed: CommittedPasswords | None = None,
    ) -> None:
        self.writer = writer
        self.redactor = redactor
        self.files = Folder(writer.folder, publishing=True)
        self.untouched: set[str] = set()
        """Large files stored just as the scanner read them, so that a second scan would find nothing."""
        self.named_by_skips: dict[str, set[str]] = {}
        """For each step, the user's variables that its log names where it tells of a skip."""
        self.tests_with_secrets: list[str] = []
        """The redacted names of the first few tests that held a secret, to help the user find it."""
        self._sink = sink
        self._guard = threading.Lock()
        self._hits: Counter[str] = Counter()
        self._password_hits: Counter[str] = Counter()
        self._committed = committed
        self._names: Counter[str] = Counter()
        self._room = LIMITS.bundle_bytes * 9 // 10

    def note_hits(self, hits: Iterable[Hit], where: str, *, with_line: bool = False) -> None:
        with self._guard:
            for hit in hits:
                hits_of_kind = self._password_hits if hit.rule in PASSWORD_RULES else self._hits
                hits_of_kind[f"{hit.rule} in {where}" + (f":{hit.line}" if with_line else "")] += hit.count

    def _passwords_are_made_up(self) -> bool:
        masked = self.redactor.passwords
        return bool(self._password_hits and masked and self._committed and self._committed.holds_all(masked))

    def _secrets(self) -> Counter[str]:
        return self._hits if self._passwords_are_made_up() else self._hits + self._password_hits

    @property
    def secret_redactions(self) -> int:
        """How many secrets were masked. Passwords do not count if the commit holds them all."""
        return self._secrets().total()

    @property
    def warnings(self) -> list[Finding]:
        """The warning for passwords that were masked and do not count."""
        if not self._passwords_are_made_up():
            return []
        where = join_truncated(self._password_hits)
        return [finding("committed_password", f"passwords that the commit itself holds were masked: {where}")]

    @property
    def secret_hits(self) -> str:
        """Lists which rule found a secret in which file. It never holds the secret."""
        tests = f"; see the tests {', '.join(self.tests_with_secrets)}" if self.tests_with_secrets else ""
        secrets = self._secrets()
        return self.redactor.text(join_truncated(secrets, 20) + tests)[0] if secrets else ""

    def texts(self, values: Sequence[str], where: str) -> list[str]:
        redacted, hits = self.redactor.texts(values)
        self.note_hits(hits, where)
        return redacted

    def text(self, value: str, where: str) -> str:
        """Redact a value, and then cut it to length: half a secret would not be found."""
        redacted = self.texts([value], where)[0] if value else ""
        return self.texts([redacted[:_MAX_TEXT]], where)[0] if len(redacted) > _MAX_TEXT else redacted

    @contextmanager
    def log(self, step: str) -> Iterator[Log]:
        stream, notices = self.redactor.stream(), SkipNotices()
        with self.writer.log(step) as write:

            def store(redacted: bytes) -> None:
                write(redacted)
                notices.feed(redacted)

            log = Log(stream, store, self._sink, min(LIMITS.log_bytes, self._room))
            yield log
            log.pass_on(stream.finish())
        self._room -= log.size
        self.named_by_skips[step] = notices.finish()
        self.note_hits(stream.hits, f"{step}.log", with_line=True)
        if not stream.hits and not log.overflowed:
            self.untouched.add(f"{step}.log.zst")

    def open_log(self, step: str) -> BinaryIO:
        """A finished step's redacted log."""
        [name] = log_names(step, self.writer.names)
        return as_stream(log_chunks(self.files, name))

    def file(self, folder: str, label: str, chunks: Iterable[bytes]) -> str:
        """Store a report or an attachment, and return its name in the bundle. Raises OverLimit."""
        name = self._free_name(folder, label)
        # Replacing a path inside a binary attachment would corrupt it.
        stream = self.redactor.stream(aliases=folder == "reports", report=folder == "reports")
        with self.writer.create(name) as store:
            file = Log(stream, store, None, min(size_limit(name), self._room))
            for chunk in chunks:
                file.write(chunk)
                if file.overflowed:
                    break
            file.pass_on(stream.finish())
        if file.overflowed:
            self.writer.discard(name)
            raise OverLimit(f"limit_exceeded: {label} is larger than {file.limit} bytes")
        self._room -= file.size
        self.note_hits(stream.hits, name, with_line=True)
        if not stream.hits and file.size > PLAIN_LOG_BYTES:
            self.untouched.add(name)
        return name

    @property
    def room_for_files(self) -> int:
        """How many more reports and attachments the bundle can hold."""
        return LIMITS.files - _FILES_KEPT_FOR_LOGS - len(self.writer.names)

    def _free_name(self, folder: str, label: str) -> str:
        """Return an unused name in `folder`, of characters that git and every file system keep."""
        if self.room_for_files <= 0:
            raise OverLimit(f"limit_exceeded: no room for {label}; a bundle holds {LIMITS.files} files")
        flat = self.text(label, f"a name in {folder}/").replace("/", "--")
        wanted = re.sub(r"^[.-]|\.$|[^\w.+=@-]", "_", flat[-_MAX_FILE_NAME:], flags=re.ASCII)
        stem, dot, suffix = wanted.partition(".")
        key = f"{folder}/{wanted}".lower()
        for number in count(self._names[key] + 1):
            name = f"{folder}/{wanted if number == 1 else f'{stem}-{number}{dot}{suffix}'}"
            if not self._names[name.lower()]:
                break
        self._names[name.lower()], self._names[key] = 1, number
        return name
