"""The recorder's side of a supervisor (see supervisor_main.py)."""

import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from evidence.model import debug
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.process import supervisor_main
from evidence.recorder.process.launch import CommandEnd, Launch, describe_status

_NEEDED_BY_PYTHON = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_STATUS_UNSEEN = CommandEnd(
    "killed",
    "this system does not show the exit status of a server below a script or wrapper; "
    "start the server directly or with `exec`, or give it a `stop` line",
)


class SupervisorProcess(Protocol):
    """A running supervisor, on this system or in a sandbox."""

    channel: socket.socket

    def kill_group(self, leader: int) -> None:
        """Kill a process group that the supervisor started and can no longer end."""

    def close(self) -> str:
        """Wait until the supervisor and all below it are gone. Returns how it ended, in words."""


def start_helper(command: list[str]) -> "tuple[subprocess.Popen[bytes], socket.socket]":
    """Start a Python helper with a socket as its stdin. Returns it and our end of the socket."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            command,
            stdin=theirs.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={name: os.environ[name] for name in _NEEDED_BY_PYTHON if name in os.environ},
            start_new_session=True,
        )
    return process, ours


def wait_for_helper(process: "subprocess.Popen[bytes]") -> str:
    """Wait for a helper to end. Returns its status in words, and the last line that it printed."""
    errors = b"" if process.returncode is not None else process.communicate()[1]
    last_line = errors.decode(errors="replace").strip().splitlines()[-1:]
    return ": ".join([describe_status(process.returncode), *last_line])


class LocalSupervisor:
    """A supervisor that is the recorder's own child."""

    def __init__(self) -> None:
        command = [sys.executable, "-ISB", supervisor_main.__file__, *filter(os.path.isabs, sys.path)]
        self._process, self.channel = start_helper(command)

    def kill_group(self, leader: int) -> None:
        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)

    def close(self) -> str:
        self.channel.close()
        return wait_for_helper(self._process)


_started_early: list[LocalSupervisor] = []


@contextmanager
def supervisor_started_early() -> Iterator[None]:
    """Start a supervisor for the block's first pool, so that its Python starts while ours loads the verb."""
    with suppress(OSError):  # A pool will try again, where the failure can be explained.
        _started_early.append(LocalSupervisor())
    try:
        yield
    finally:
        with suppress(IndexError):
            _started_early.pop().close()


def _local_supervisor() -> LocalSupervisor:
    try:
        return _started_early.pop()
    except IndexError:
        return LocalSupervisor()


class SupervisorClient:
    """Runs one command at a time. When it has `ended`, so has every process that it started."""

    def __init__(self, process: SupervisorProcess, interrupt: Interrupt) -> None:
        self._process, self._channel, self._interrupt = process, process.channel, interrupt
        self._descriptor = self._channel.fileno()
        self._poller = select.poll()
        self._poller.register(self._channel, select.POLLIN)
        self._leader = 0
        self._started_at = 0.0
        self._no_status: CommandEnd | None = None
        self.lost = False
        """The supervisor died, so it can run nothing more."""
        self.ended = True
        self.status: int | None = None
        """The exit status, negative for a signal; None while the command runs, or if it has none."""

    def start(self, launch: Launch, stdin: int, stdout: int, stderr: int) -> None:
        """Ask for the command to be started. `wait` and `ending` tell how that went."""
        if self.lost:
            return
        self._launch, self._started_at = launch, time.monotonic()
        self.ended, self.status, self._no_status, self._leader = False, None, None, 0
        if launch.executable is None:
            self._end(launch.not_started("no such executable on PATH or in the snapshot"))
            return
        message = (
            "start",
            os.fsencode(launch.executable),
            [os.fsencode(word) for word in launch.argv],
            {os.fsencode(name): os.fsencode(value) for name, value in launch.env.items()},
            bytes(launch.cwd),
            launch.wraps_its_server,
            launch.reports_its_children,
        )
        self._send(message, [stdin, stdout, stderr])

    def ending(self) -> CommandEnd:
        """How the command ended. Call it once it has."""
        if self._no_status:
            return self._no_status
        assert self.status is not None
        return self._launch.ending(self.status)

    def fileno(self) -> int:
        """A descriptor that is readable when `wait` has news."""
        return self._descriptor

    def _send(self, message: tuple[object, ...], descriptors: list[int] | None = None) -> None:
        if not self.lost:
            with suppress(ConnectionError):  # `wait` finds out
                supervisor_main.send(self._channel, message, descriptors)

    def signal(self, number: int) -> None:
        """Signal the command's process group."""
        debug.log(f"process {self._leader} gets {signal.Signals(number).name}")
        self._send(("signal", int(number)))

    def linger(self) -> None:
        """Give the processes that the command left behind another moment to write."""
        self._send(("linger",))

    def wait(self, seconds: float) -> bool:
        """Wait for the command to end, and return whether it has. May return sooner than asked."""
        while not self.ended and self._poller.poll(seconds * 1000):
            try:
                verb, value = marshal.loads(supervisor_main.receive(self._channel)[0])
            except ConnectionError:
                self._abandon()
                break
            if verb == "started":
                self._leader = value
                if debug.is_on():
                    debug.log(f"process {value} started: {' '.join(self._launch.argv)}")
            elif verb == "interrupt":
                self._interrupt.trip(value)
                break
            elif verb == "exited":
                self.status = value
            elif verb == "failed":
                self._end(self._launch.not_started(value))
            else:
                self._end(_STATUS_UNSEEN if value is None else value)
        return self.ended

    def _end(self, how: int | CommandEnd) -> None:
        self.status, self._no_status = (how, None) if isinstance(how, int) else (None, how)
        self.ended = True
        if debug.is_on():
            said = self.ending().detail or "exit status 0"
            debug.log(
                f"process {self._leader} ended after {time.monotonic() - self._started_at:.3f} s: {said}"
            )

    def _abandon(self) -> None:
        """End the command of a supervisor that died. Its group is all that we can still reach."""
        self.lost = True
        if self._leader:
            self._process.kill_group(self._leader)
        detail = f"the supervisor, with which evidence starts processes, died ({self._process.close()})"
        self._end(CommandEnd("killed" if self._leader else "not_started", detail))

    def close(self) -> None:
        """Wait until the supervisor and all below it are gone."""
        if not self.lost:
            self._process.close()


class SupervisorPool:
    """Idle supervisors. Unless it is `lazy`, the first starts at once, to be ready by the first step."""

    def __init__(
        self,
        interrupt: Interrupt,
        start: Callable[[], SupervisorProcess] = _local_supervisor,
        *,
        lazy: bool = False,
    ) -> None:
        self.interrupt, self._start = interrupt, start
        self._idle = [] if lazy else [SupervisorClient(start(), interrupt)]

    @contextmanager
    def borrowed(self) -> Iterator[SupervisorClient]:
        """Lend an idle supervisor, or a new one. Any thread may call it."""
        try:
            supervisor = self._idle.pop()
        except IndexError:
            supervisor = SupervisorClient(self._start(), self.interrupt)
        try:
            yield supervisor
        finally:
            if supervisor.ended and not supervisor.lost:
                self._idle.append(supervisor)
            else:
                supervisor.close()

    def close(self) -> None:
        """End the idle supervisors. Any thread may call it, and a later `borrowed` starts another."""
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
