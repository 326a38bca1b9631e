"""One step's running command: its pipes, its output, and ending it."""

import os
import select
import signal
import sys
import threading
import time
from contextlib import suppress

from evidence.model.limits import CHUNK
from evidence.recorder.output.capture import Log
from evidence.recorder.process.launch import Launch
from evidence.recorder.process.short_commands import LEFT_IN_A_PIPE, TICK
from evidence.recorder.process.supervisor import SupervisorClient
from evidence.recorder.steps.console_buffer import ConsoleBuffer

_GRACE = 3.0
LINGER = 3.0
"""How long a command's leftovers, such as a filter on its output, may go on writing."""


class Process:
    """Starts a command and logs its output. After the `with` block it has ended, and its log is complete."""

    def __init__(
        self, supervisor: SupervisorClient, launch: Launch, log: Log, console_buffer: ConsoleBuffer | None
    ) -> None:
        self.supervisor, self.launch, self.log, self.console_buffer = supervisor, launch, log, console_buffer
        self.was_cut_off = False
        """Whether a process that it left behind was ended while still writing."""
        self._has_news = False
        self._linger_until = 0.0
        self._error: Exception | None = None
        self._output, their_output = os.pipe()
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # A large pipe means few, large reads; the system may refuse it.
                fcntl.fcntl(self._output, fcntl.F_SETPIPE_SZ, CHUNK)
        if console_buffer:
            their_input, self._input = os.pipe()
            os.set_blocking(self._input, False)
        else:
            their_input, self._input = os.open(os.devnull, os.O_RDONLY), -1
        supervisor.start(launch, their_input, their_output, their_output)
        os.close(their_input)
        os.close(their_output)
        self._pump = threading.Thread(target=self._read_output, daemon=True)
        self._pump.start()

    def _read_output(self) -> None:
        poller = select.poll()
        poller.register(self._output, select.POLLIN)
        left_to_drain = LEFT_IN_A_PIPE
        while left_to_drain > 0:
            ended = self.supervisor.ended
            if not poller.poll(0 if ended else TICK * 1000):
                if ended:
                    return
                continue
            if not (chunk := os.read(self._output, CHUNK)):
                return
            self._has_news = True
            left_to_drain -= len(chunk) if ended else 0
            try:
                if not self._error:
                    self.log.write(chunk)
            except Exception as error:
                self._error = error
            if console_buffer := self.console_buffer:
                console_buffer.put(chunk)

    def tick(self) -> bool:
        """Wait a moment. Returns whether the command has ended and all its output has been read."""
        if self._error:
            raise self._error
        self._wait_for_writers()
        if self.console_buffer is None:
            return self.supervisor.wait(TICK)
        ended = self.supervisor.wait(0)
        silent = not self._pump.is_alive()
        return not self.console_buffer.poll(0.001 if silent else TICK / 5) and ended and silent

    def _wait_for_writers(self) -> None:
        """Let leftover processes live while they write, for up to LINGER seconds."""
        if self.supervisor.status is None or self.supervisor.ended or not self._has_news:
            return
        self._has_news = False
        self._linger_until = self._linger_until or time.monotonic() + LINGER
        if time.monotonic() < self._linger_until:
            self.supervisor.linger()
        else:
            self.was_cut_off = True

    def stop_listening(self) -> None:
        if self.console_buffer:
            self.console_buffer.close()
            self.console_buffer = None

    def is_running(self) -> bool:
        """Whether the command itself still runs, whatever it left behind."""
        return not self.supervisor.wait(0) and self.supervisor.status is None

    def wait(self, seconds: float) -> bool:
        """Wait for the command to end, and return whether it did in that time."""
        deadline = time.monotonic() + seconds
        while self.is_running() and time.monotonic() < deadline:
            self.tick()
        return not self.is_running()

    def write(self, data: bytes) -> bytes:
        """Write to its stdin, without waiting. Returns what is left to write. Raises BrokenPipeError."""
        try:
            return data[os.write(self._input, data) :]
        except BlockingIOError:
            return data

    def terminate(self, grace: float = _GRACE) -> None:
        """Send SIGTERM, and SIGKILL if the command is still there after `grace` seconds."""
        self.stop_listening()
        for number, seconds in ((signal.SIGTERM, min(grace, _GRACE)), (signal.SIGKILL, 30)):
            deadline = time.monotonic() + seconds
            if not self.supervisor.ended:
                self.supervisor.signal(number)
            while not self.supervisor.wait(TICK) and time.monotonic() < deadline:
                pass

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *exception: object) -> None:
        self.terminate()
        self._pump.join(None if self.supervisor.ended else TICK)
        for descriptor in {self._output, self._input} - {-1}:
            os.close(descriptor)
        if self._error and exception[0] is None:
            raise self._error
