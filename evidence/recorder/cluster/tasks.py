"""The tasks that record slots. Dask alone decides where they run."""

import asyncio
import pickle
import queue
import secrets
import signal
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import suppress
from typing import Any, NamedTuple

from distributed import KilledWorker

from evidence.model.errors import EvidenceError, ToolError
from evidence.model.startup import dataclass
from evidence.recorder.cluster import plugins
from evidence.recorder.cluster.client import (
    Cluster,
    SentCommit,
    explaining_dask_errors,
    open_answer,
    workerless_seconds,
)
from evidence.recorder.cluster.messages import PackedRun, Slot
from evidence.recorder.interrupts import Interrupt

_SECONDS_WITHOUT_WORKERS = 60
_SECONDS_TO_SEAL = 120
_POLL = 0.1


class Arrival(NamedTuple):
    """A slot's run, and the address of the worker that recorded it."""

    slot: Slot
    worker: str
    run: PackedRun


@dataclass
class Tasks:
    """The Dask tasks of one batch or run: submits them, watches the cluster, and collects their runs."""

    cluster: Cluster
    sent: SentCommit
    slots: list[Slot]
    interrupt: Interrupt

    def __post_init__(self) -> None:
        group = f"evidence-{secrets.token_hex(8)}"
        self._slots = {f"{group}-{slot.number}": slot for slot in self.slots}
        self._pending: dict[str, Any] = {}
        self._finished: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._stopped_at: float | None = None
        self._looked_at = self._had_workers_at = time.monotonic()
        self.failures: list[EvidenceError] = []
        """The errors so far. Once there is one, no more slots start."""

    def results(self) -> Iterator[Arrival]:
        """Submit all slots, and yield each run as it arrives."""
        if self.interrupt.name:
            return
        try:
            self._submit()
            while self._pending:
                self._watch()
                with suppress(queue.Empty):
                    key = self._finished.get(timeout=_POLL)
                    if arrived := self._take(key):
                        yield arrived
        except EvidenceError as error:
            self.failures.append(error)
        finally:
            for future in self._pending.values():
                future.release()  # Its worker then stops the run.

    def started(self) -> int:
        """Return the number of attempts that workers began."""
        counts = self.cluster.attempts(self.sent)
        return sum(counts.get(key, 0) for key in self._slots)

    def _submit(self) -> None:
        keys, slots = list(self._slots), [pickle.dumps(slot) for slot in self.slots]
        with explaining_dask_errors("the runs could not be submitted"):
            futures = self.cluster.client.map(
                plugins.recording_task(), [self.sent.name] * len(keys), keys, slots, key=keys, retries=0
            )
        self._pending = dict(zip(keys, futures, strict=True))
        for future in futures:
            future.add_done_callback(lambda done: self._finished.put(done.key))

    def _take(self, key: str) -> Arrival | None:
        """Fetch a finished task's run. None if it gave no run."""
        if key not in self._pending:
            return None
        client, future = self.cluster.client, self._pending[key]

        async def fetch() -> Any:
            return await client.gather(future, asynchronous=True)

        # If its worker has died meanwhile, this lasts until another has run it again.
        fetching = asyncio.run_coroutine_threadsafe(fetch(), client.loop.asyncio_loop)
        try:
            while not wait([fetching], _POLL).done:
                self._watch()
            with explaining_dask_errors(f"no run came back for slot {self._slots[key].number}"):
                if isinstance(fetching.exception(), KilledWorker):
                    raise ConnectionError("every worker that was given it died")
                address, answer = fetching.result()
            run = open_answer(address, answer, PackedRun)
        except EvidenceError as error:
            self.failures.append(error)
            return None
        finally:
            fetching.cancel()
            self._pending.pop(key, None)
            future.release()
        return run and Arrival(self._slots[key], address, run)

    def _watch(self) -> None:
        """Pass on an interrupt or a failure. Raises ToolError once waiting is of no use."""
        now = time.monotonic()
        if self.interrupt.name and self._stopped_at is None:
            self._stopped_at = now
            self._drop_unstarted()
            self.cluster.interrupt(self.sent, signal.Signals[self.interrupt.name])
        if self._stopped_at is not None and now - self._stopped_at > _SECONDS_TO_SEAL:
            raise ToolError.of("cluster_failed", f"the workers did not stop in {_SECONDS_TO_SEAL} s")
        if now - self._looked_at < 1:
            return
        self._looked_at = now
        if self.failures:
            self._drop_unstarted()
        with explaining_dask_errors("the scheduler was lost"):
            if self.cluster.client.nthreads():
                self._had_workers_at = now
        seconds = 0 if self.interrupt.name else workerless_seconds(_SECONDS_WITHOUT_WORKERS)
        if now - self._had_workers_at > seconds:
            raise ToolError.of("cluster_failed", "the last worker is gone, and no other has joined")

    def _drop_unstarted(self) -> None:
        started = self.cluster.attempts(self.sent, stop=True)
        for key in self._pending.keys() - started.keys():
            self._pending.pop(key).release()
