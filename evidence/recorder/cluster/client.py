"""The connection to a Dask scheduler: checks its workers, and sends them commits."""

import logging
import pickle
import secrets
import threading
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import cloudpickle
import dask.config
from dask.utils import parse_timedelta
from distributed import Client

from evidence.model import debug
from evidence.model.environment import Environment
from evidence.model.errors import EvidenceError, ToolError, UsageError
from evidence.recorder.cluster import plugins
from evidence.recorder.cluster.messages import Order
from evidence.recorder.cluster.source import archive_commit
from evidence.rules.workers import Machine, unfit_worker
from evidence.source.git.repository import Repository
from evidence.source.snapshot.build import Snapshot

T = TypeVar("T")

_SECONDS_TO_ANSWER = 10


class SentCommit(NamedTuple):
    """A commit that the workers have been given."""

    name: str
    """The name of its scheduler plugin and its worker plugin."""
    snapshot: Snapshot
    """It shows what the client's clone lacks of the commit."""


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    """Connect, and check the workers. Raises ToolError or UsageError, before anything is sent."""
    cloudpickle.register_pickle_by_value(plugins)
    with ExitStack() as stack:
        stack.enter_context(_quiet())
        with explaining_dask_errors(f"the scheduler at {address} does not answer"):
            client = _new_client(address)
        stack.callback(_close, client)
        cluster = Cluster(client)
        cluster.check_workers()
        yield cluster


def _new_client(address: str) -> Any:
    """Connect on another thread: Dask waits for ever on a port that accepts and then stays silent."""
    made: Future[Any] = Future()

    def make() -> None:
        try:
            made.set_result(Client(address, timeout=_SECONDS_TO_ANSWER, set_as_default=False))
        except Exception as error:
            made.set_exception(error)

    threading.Thread(target=make, daemon=True).start()
    return made.result(timeout=_SECONDS_TO_ANSWER + 5)


def _close(client: Any) -> None:
    with suppress(OSError):
        client.close(timeout=_SECONDS_TO_ANSWER)


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep Dask's tracebacks and tables of versions off stderr, unless --verbose asks for them."""
    logger = logging.getLogger("distributed")
    loggers = {each: each.level for each in (logger, logger.getChild("client"))}
    with warnings.catch_warnings():
        if not debug.is_on():
            warnings.filterwarnings("ignore", module="distributed")
            for each in loggers:
                each.setLevel(logging.CRITICAL + 1)
        try:
            yield
        finally:
            for each, level in loggers.items():
                each.setLevel(level)


@contextmanager
def explaining_dask_errors(what: str) -> Iterator[None]:
    """Turn Dask's errors, which are of any type, into `cluster_failed`."""
    try:
        yield
    except EvidenceError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0][:200] or type(error).__name__
        raise ToolError.of("cluster_failed", f"{what}: {cause}") from error


def workerless_seconds(default: float) -> float:
    """Return how many seconds the cluster may have no worker: Dask's own setting, or else `default`."""
    return parse_timedelta(dask.config.get("distributed.scheduler.no-workers-timeout", None)) or default


def _check_worker(address: str, identity: tuple[str, str, float], asked: Machine) -> None:
    if found := unfit_worker(Machine(*identity), asked, Machine(*plugins.identify())):
        raise UsageError([replace(found, message=f"worker {address}: {found.message}")])


def open_answer(address: str, answer: bytes, expected: type[T]) -> T | None:
    """Return a worker's answer, or raise the error that it stands for."""
    value = pickle.loads(answer)
    if isinstance(value, EvidenceError):
        raise type(value)([replace(f, message=f"worker {address}: {f.message}") for f in value.findings])
    if value is None or isinstance(value, expected):
        return value
    _check_worker(address, value, Machine(*value))
    raise ToolError.of("cluster_failed", f"worker {address} changed while it was running")


class Cluster:
    """A connected cluster. Threads may share it, once their commits have been sent."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._sent: dict[str, SentCommit] = {}

    def check_workers(self) -> None:
        """Wait for a worker. Raises UsageError if any differs from this machine in what matters."""
        seconds = workerless_seconds(_SECONDS_TO_ANSWER)
        with explaining_dask_errors("the workers could not be checked"):
            try:
                self.client.wait_for_workers(1, timeout=seconds)
            except TimeoutError:
                raise ToolError.of("cluster_failed", f"no worker joined in {seconds:g} s") from None
            # First, as code that is sent by value may crash another Python.
            versions = self.client.get_versions()
            others = {"the scheduler": versions["scheduler"]}
            others |= {f"worker {address}": each for address, each in versions["workers"].items()}
            ours = _python(versions["client"])
            for name in (name for name, each in others.items() if _python(each) != ours):
                message = f"{name} has Python {_python(others[name])}, and Dask needs the client's {ours}"
                raise UsageError.of("worker_mismatch", message)
            asked = Machine(*plugins.identify())
            for address, identity in self._on_workers(plugins.identify).items():
                _check_worker(address, identity, asked)

    def _on_workers(self, function: Any, *arguments: object) -> dict[str, Any]:
        """Call a function on each worker, and return the answers of those that are still alive."""
        answers = self.client.run(function, *arguments, on_error="return")
        for error in answers.values():
            if isinstance(error, Exception) and not isinstance(error, OSError):
                raise error
        return {address: answer for address, answer in answers.items() if not isinstance(answer, OSError)}

    def send(self, repository: Repository, commit: str) -> SentCommit:
        """Give a commit to every worker, unless they have it."""
        if commit not in self._sent:
            archive, snapshot = archive_commit(repository, commit)
            name = f"evidence_{secrets.token_hex(8)}"
            with (
                explaining_dask_errors("the commit could not be sent"),
                debug.timed(f"sending {len(archive)} bytes"),
            ):
                self.client.register_plugin(plugins.AttemptCounter(name, self.client.id))
                self.client.register_plugin(plugins.CommitPlugin(name, commit, archive))
            self._sent[commit] = SentCommit(name, snapshot)
        return self._sent[commit]

    def prepare(self, sent: SentCommit, order: Order) -> list[Environment]:
        """Return each worker's environment. Raises UsageError if one of them cannot run the order."""
        with explaining_dask_errors("the workers could not get ready"):
            answers = self._on_workers(plugins.prepare, sent.name, pickle.dumps(order))
        return list(
            filter(None, (open_answer(address, each, Environment) for address, each in answers.items()))
        )

    def attempts(self, sent: SentCommit, *, stop: bool = False) -> dict[str, int]:
        """Return how often each task has started. With `stop`, no more will."""
        with explaining_dask_errors("the scheduler was lost"):
            handler = getattr(self.client.scheduler, sent.name)
            counts: dict[str, int] = self.client.sync(handler, action="stop" if stop else "count")
        return counts

    def interrupt(self, sent: SentCommit, number: int) -> None:
        """Pass a signal on to the runs of this commit, on every worker."""
        with explaining_dask_errors("the scheduler was lost"):
            self._on_workers(plugins.interrupt, sent.name, int(number))


def _python(versions: Mapping[str, Any]) -> str:
    return ".".join(versions["host"]["python"].split(".")[:2])
