"""The recorder's side of a supervisor (see supervisor_main.py)."""

import marshal
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from evidence.recorder.interrupts import Interrupt
from evidence.recorder.process import supervisor_main
from evidence.recorder.process.launch import Launch

_NEEDED_BY_PYTHON = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


class SupervisorClient:
    """Runs one command at a time. When it has `ended`, so has every process that it started."""

    def __init__(self, interrupt: Interrupt) -> None:
        self._interrupt = interrupt
        self._channel, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-ISB",
                    supervisor_main.__file__,
                    str(theirs.fileno()),
                    *filter(os.path.isabs, sys.path),
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={name: os.environ[name] for name in _NEEDED_BY_PYTHON if name in os.environ},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._poller = select.poll()
        self._poller.register(self._channel, select.POLLIN)
        self._leader = 0
        self.lost = False
        self.ended = True
        self.status: int | None = None
        """The exit status, negative for a signal; None while the command runs, or if it did not start."""
        self.start_error = ""

    def start(self, launch: Launch, stdin: int, stdout: int, stderr: int) -> None:
        self.ended, self.status, self.start_error, self._leader = False, None, "", 0
        if launch.executable is None:
            self.ended, self.start_error = True, "no such executable on PATH or in the snapshot"
            return
        env = {os.fsencode(name): os.fsencode(value) for name, value in launch.env.items()}
        argv = [os.fsencode(word) for word in launch.argv]
        message = (
            "start",
            os.fsencode(launch.executable),
            argv,
            env,
            bytes(launch.cwd),
            launch.wraps_its_server,
        )
        self._send(message, [stdin, stdout, stderr])

    def fileno(self) -> int:
        """Readable when `wait` has news."""
        return self._channel.fileno()

    def _send(self, message: tuple[object, ...], descriptors: list[int] | None = None) -> None:
        with suppress(ConnectionError):  # `wait` finds out
            supervisor_main.send(self._channel, message, descriptors)

    def signal(self, number: int) -> None:
        """Signal the command's process group."""
        self._send(("signal", int(number)))

    def linger(self) -> None:
        """Give what the command left behind another moment."""
        self._send(("linger",))

    def wait(self, seconds: float) -> bool:
        """True once the command has ended. May return sooner than asked."""
        while not self.ended and self._poller.poll(seconds * 1000):
            try:
                verb, value = marshal.loads(supervisor_main.receive(self._channel)[0])
            except ConnectionError:
                self._abandon()
                break
            if verb == "started":
                self._leader = value
            elif verb == "interrupt":
                self._interrupt.trip(value)
                break
            elif verb == "exited":
                self.status = value
            elif verb == "failed":
                self.ended, self.start_error = True, value
            else:
                self.ended, self.status = True, value
        return self.ended

    def _abandon(self) -> None:
        """Something killed the supervisor. The command's group is all that we can still reach."""
        self.lost = self.ended = True
        self.status = -signal.SIGKILL
        if self._leader:
            with suppress(OSError):
                os.killpg(self._leader, signal.SIGKILL)

    def close(self) -> None:
        """Returns once the supervisor and all below it are gone."""
        self._channel.close()
        self._process.wait()


class SupervisorPool:
    """The supervisors of one run. The first starts early, while the snapshot is being made."""

    def __init__(self, interrupt: Interrupt) -> None:
        self._interrupt = interrupt
        self._idle = [SupervisorClient(interrupt)]

    @contextmanager
    def borrowed(self) -> Iterator[SupervisorClient]:
        try:
            supervisor = self._idle.pop()
        except IndexError:
            supervisor = SupervisorClient(self._interrupt)
        try:
            yield supervisor
        finally:
            if supervisor.ended and not supervisor.lost:
                self._idle.append(supervisor)
            else:
                supervisor.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
