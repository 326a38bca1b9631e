"""A store in S3, GCS or Azure, through obstore. Credentials come from each cloud's own variables."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from obstore.exceptions import AlreadyExistsError, BaseError, GenericError, NotSupportedError
from obstore.store import from_url

from evidence.model.errors import UsageError
from evidence.model.limits import CHUNK, MIB
from evidence.store.shared.backend import GONE, Progress, failure, too_large
from evidence.store.shared.google import credential_provider

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_PART_BYTES = 8 * MIB
_AT_ONCE = 4
_ATTEMPTS = 4
_SILENCE_SECONDS = 30
# The client cannot tell how far a request's body has got, so an upload gets the time that this rate needs.
_SLOWEST_BYTES_A_SECOND = 4096
# The defaults go on trying for three minutes, which is too long for `check` to learn of an outage.
_RETRIES: Any = {"max_retries": _ATTEMPTS - 1, "retry_timeout": timedelta(seconds=_SILENCE_SECONDS)}
_VARIABLE_PREFIXES = {"s3": "AWS_", "gs": "GOOGLE_", "az": "AZURE_"}
_CLIENT_OPTIONS = (
    *("allow_http", "allow_invalid_certificates", "default_content_type", "randomize_addresses"),
    *("proxy_url", "proxy_ca_certificate", "proxy_excludes", "pool_idle_timeout", "pool_max_idle_per_host"),
    *("timeout", "connect_timeout", "read_timeout", "http1_only", "http2_only", "http2_keep_alive_interval"),
    *("http2_keep_alive_timeout", "http2_keep_alive_while_idle", "user_agent"),
)
# How services answer a header that they do not know.
_NOT_UNDERSTOOD = re.compile(r"status code: (?:400|501)\b")


class Bucket:
    """The backend for S3, GCS and Azure. Making it raises UsageError for a URL with credentials."""

    def __init__(self, url: str) -> None:
        if re.search(r"\?|://.*:.*@", url):
            hint = "Put them in the variables of that cloud, such as AWS_SECRET_ACCESS_KEY."
            raise UsageError.of("bad_config", "a store's URL takes no credentials or options", hint=hint)
        self._url = url.rstrip("/")
        self._sizes: dict[str, int] = {}
        self._has_conditional_puts = True

    def _client(self, **limits: str) -> "ObjectStore":
        """Make a client. That is done on first use, so that settings which it refuses are `store_failed`."""
        # Given any options, obstore drops those of the environment, such as AWS_ALLOW_HTTP.
        prefix = _VARIABLE_PREFIXES[self._url[:2]]
        chosen = {name: value for name in _CLIENT_OPTIONS if (value := os.environ.get(prefix + name.upper()))}
        options: dict[str, Any] = {"retry_config": _RETRIES, "client_options": limits | chosen}
        if self._url.startswith("gs://"):
            options["credential_provider"] = credential_provider()
        store: ObjectStore = from_url(self._url, **options)
        return store

    @cached_property
    def _store(self) -> "ObjectStore":
        """The client for all but uploads. It waits for as long as an answer keeps coming."""
        return self._client(timeout="1day", read_timeout=f"{_SILENCE_SECONDS}s")

    def names(self, after: str = "") -> Sequence[str]:
        with _failing("listed"):
            chunks = self._store.list(offset=after or None, chunk_size=1000)
            self._sizes = {entry["path"]: entry["size"] for chunk in chunks for entry in chunk}
        return [name for name in self._sizes if "/" not in name]

    def upload(self, files: Sequence[Path], progress: Progress) -> None:
        with _failing("written"):
            in_flight = min(max((file.stat().st_size for file in files), default=0), _AT_ONCE * _PART_BYTES)
            writer = self._client(timeout=f"{_SILENCE_SECONDS + in_flight // _SLOWEST_BYTES_A_SECOND}s")
            for done, file in enumerate(files):
                self._create(writer, file, lambda share, done=done: progress((done + share) / len(files)))  # type: ignore[misc]
                progress((done + 1) / len(files))

    def _create(self, writer: "ObjectStore", file: Path, progress: Progress) -> None:
        """Return only once the store has taken the file, or has been seen to hold an object of its name."""
        for attempt in range(_ATTEMPTS):
            # A conditional put is held in memory whole. Without one, a race still writes the same bundle.
            is_conditional = self._has_conditional_puts and file.stat().st_size <= _PART_BYTES
            if not is_conditional and self._size(file.name) is not None:
                return
            try:
                _interruptibly(partial(_put, writer, file, is_conditional, progress))
                return
            except (AlreadyExistsError, GenericError, NotImplementedError, NotSupportedError) as error:
                refusal = error
            # obstore takes every 409 for "exists", though S3 means by it that nothing was written.
            if self._size(file.name) is not None:
                return
            if isinstance(refusal, AlreadyExistsError):
                time.sleep(0.1 * 3**attempt)
            elif not is_conditional:
                break  # The client has repeated these requests itself.
            elif not isinstance(refusal, GenericError) or _NOT_UNDERSTOOD.search(str(refusal)):
                self._has_conditional_puts = False
        if isinstance(refusal, AlreadyExistsError):
            raise failure("written", f"it answered each of {_ATTEMPTS} tries for {file.name} with a conflict")
        raise refusal

    def download(
        self, names: Sequence[str], folder: Path, limit: int, progress: Progress
    ) -> Mapping[str, str]:
        shares = dict.fromkeys(names, 0.0)

        def fetch(name: str) -> str | None:
            size = self._sizes[name] if name in self._sizes else self._size(name)
            if size is None or size > limit:
                return GONE if size is None else too_large(limit)
            try:
                with open(folder / name, "wb") as file:
                    for chunk in self._store.get(name).stream(min_chunk_size=CHUNK):
                        file.write(chunk)
                        if file.tell() > limit:  # It was replaced since it was listed.
                            return too_large(limit)
                        shares[name] = file.tell() / max(size, file.tell(), 1)
                        progress(sum(shares.values()) / len(names))
            except FileNotFoundError:
                return GONE
            return None

        with _failing("read"), ThreadPoolExecutor(_AT_ONCE) as pool:
            return {name: cause for name, cause in zip(names, pool.map(fetch, names), strict=True) if cause}

    def delete(self, names: Sequence[str]) -> None:
        for name in names:
            with _failing("pruned"), suppress(FileNotFoundError):
                self._store.delete(name)

    def _size(self, name: str) -> int | None:
        try:
            return self._store.head(name)["size"]
        except FileNotFoundError:
            return None


def _put(writer: "ObjectStore", file: Path, is_conditional: bool, progress: Progress) -> None:
    if file.stat().st_size <= _PART_BYTES:
        mode: Any = "create" if is_conditional else "overwrite"
        writer.put(file.name, file.read_bytes(), mode=mode, use_multipart=False)
    else:
        writer.put(file.name, _parts(file, progress), chunk_size=_PART_BYTES, max_concurrency=_AT_ONCE)


def _interruptibly(call: Callable[[], None]) -> None:
    """Make a call on a thread of its own, since Python handles no signal while the client works."""
    outcome: Future[None] = Future()

    def work() -> None:
        try:
            call()
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    outcome.result()


def _parts(file: Path, progress: Progress) -> Iterator[bytes]:
    size = file.stat().st_size
    with open(file, "rb") as stream:
        while part := stream.read(_PART_BYTES):
            yield part
            progress(stream.tell() / size)


@contextmanager
def _failing(action: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, NotImplementedError, OSError, ValueError) as error:
        raise failure(action, str(error).partition("\n\nDebug source")[0]) from None
    except BaseException as error:
        # The client panics where it cannot put a setting into a request. That class cannot be imported.
        if type(error).__name__ != "PanicException":
            raise
        cause = "a variable is malformed, such as an endpoint without https:// or a key with a line break"
        raise failure(action, cause) from None
