"""The supervisor: a small process that starts one command at a time and ends all that it leaves behind.

On Linux it is a child subreaper, so even a daemon that called setsid stays its descendant, and
every descendant is ours to signal. If the recorder dies, the socket closes and the supervisor cleans up.
It runs as a script in a bare interpreter, so it imports nothing of this package. Its stdin is the socket.
"""

import marshal
import os
import select
import signal
import socket
import sys
import time

TYPE_CHECKING = False  # Importing `typing` would slow every start.
if TYPE_CHECKING:
    from typing import Any

    import psutil

_PR_SET_CHILD_SUBREAPER = 36
_LENGTH_BYTES = 4
# Leftovers first get a moment to flush, then a request, then no choice.
_MOMENT = 0.2
_SECONDS_TO_PAUSE = 0.5
_SECONDS_AFTER_SIGTERM, _SECONDS_AFTER_SIGKILL = 1.0, 5.0


def _is_clean_stop(status: int) -> bool:
    return status == 0 or any(
        status in (-number, 128 + number) for number in (signal.SIGTERM, signal.SIGPIPE)
    )


def send(channel: socket.socket, message: "tuple[Any, ...]", descriptors: "list[int] | None" = None) -> None:
    """Send one message, with any open descriptors."""
    data = marshal.dumps(message)
    length = len(data).to_bytes(_LENGTH_BYTES, "big")
    if descriptors:
        socket.send_fds(channel, [length], descriptors)
        length = b""
    channel.sendall(length + data)


def receive(channel: socket.socket) -> "tuple[bytes, list[int]]":
    """A marshalled message and its descriptors. Raises ConnectionError once the other side is gone."""
    length, descriptors, _, _ = socket.recv_fds(channel, _LENGTH_BYTES, 3)
    data = b""
    while missing := int.from_bytes(length, "big") - len(data) if length else 1:
        if not (part := channel.recv(missing)):
            raise ConnectionResetError
        data += part
    return data, descriptors


def _signal_group(leader: int, number: int) -> bool:
    try:
        os.killpg(leader, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _adopt_orphans() -> bool:
    """Become the parent of each descendant whose own parent ends. Returns whether this system allows it."""
    if sys.platform != "linux":
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


class Supervisor:
    """Obeys the recorder's messages until the socket closes."""

    def __init__(self, channel: socket.socket) -> None:
        self.channel = channel
        self.adopts_orphans = _adopt_orphans()
        self.leader = 0
        self.status: int | None = None
        self.asked_to_stop = self.is_wrapper = self.reports_children = self.hides_a_status = False
        self.orphan_status = 0
        """The first failing status of a process that was asked to stop and outlived its parent."""
        self.signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup)
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)

    def serve(self) -> None:
        try:
            while True:
                self.take_event()
                self.report_end()
        except ConnectionError:
            if self.leader:
                self.end_leftovers()

    def take_event(self) -> None:
        lingering = self.leader and self.status is not None
        sources = [self.channel.fileno(), self.signals]
        readable, _, _ = select.select(sources, [], [], 0.02 if lingering else None)
        if self.signals in readable:
            for number in set(os.read(self.signals, 4096)) - {signal.SIGCHLD}:
                send(self.channel, ("interrupt", number))
        if self.channel.fileno() in readable:
            data, descriptors = receive(self.channel)
            verb, *arguments = marshal.loads(data)
            if verb == "start":
                self.start(descriptors, *arguments)
            elif verb == "signal" and self.leader:
                self.asked_to_stop = arguments[0] == signal.SIGTERM
                if self.asked_to_stop and self.is_wrapper:
                    self.terminate_wrapper()
                else:
                    _signal_group(self.leader, arguments[0])

    def terminate_wrapper(self) -> None:
        """Send SIGTERM to a wrapper and its server, without losing the server's status.

        A dying shell that is still in `wait` takes the status of a quick child with it. Pausing the group
        first gets every shell out of that call.
        """
        import psutil

        self.hides_a_status = not self.adopts_orphans
        try:
            leader = psutil.Process(self.leader)
            below = leader.children(recursive=True)
            self.hides_a_status &= len(below) > (len(leader.children()) if self.reports_children else 0)
            if below:
                _signal_group(self.leader, signal.SIGSTOP)
                self.await_pause([leader, *below])
        except psutil.Error:
            pass
        _signal_group(self.leader, signal.SIGTERM)
        _signal_group(self.leader, signal.SIGCONT)

    def await_pause(self, processes: "list[psutil.Process]") -> None:
        import contextlib

        import psutil

        deadline = time.monotonic() + _SECONDS_TO_PAUSE
        for process in processes:
            with contextlib.suppress(psutil.Error, OSError):
                while os.getpgid(process.pid) == self.leader and time.monotonic() < deadline:
                    if process.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE):
                        break
                    time.sleep(0.002)

    def start(
        self,
        descriptors: "list[int]",
        path: bytes,
        argv: "list[bytes]",
        env: "dict[bytes, bytes]",
        cwd: bytes,
        is_wrapper: bool,
        reports_children: bool,
    ) -> None:
        self.is_wrapper, self.reports_children = is_wrapper, reports_children
        self.status, self.asked_to_stop, self.hides_a_status, self.orphan_status = None, False, False, 0
        try:
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            os.chdir(cwd)
            self.leader = os.posix_spawn(
                path,
                argv,
                env,
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, source, target) for target, source in enumerate(descriptors)
                ],
                # Not `setsid`, which Pythons built for an old glibc lack. Our session has no terminal.
                setpgroup=0,
                setsigmask=(),
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGHUP, signal.SIGQUIT),
            )
        except (OSError, ValueError) as error:
            send(self.channel, ("failed", getattr(error, "strerror", None) or str(error)))
        else:
            send(self.channel, ("started", self.leader))
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def reap(self) -> bool:
        """Collect the statuses of children that ended. Returns whether any child is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                status = os.waitstatus_to_exitcode(ended[1])
                if ended[0] == self.leader and self.status is None:
                    self.status = status
                elif self.asked_to_stop and not _is_clean_stop(status):
                    self.orphan_status = self.orphan_status or status
        except ChildProcessError:
            return False
        return True

    def report_end(self) -> None:
        """Once the command has ended, end what it left and send its status, or None if that is hidden."""
        self.reap()
        if not self.leader or self.status is None:
            return
        # A shell or `npm start` dies of SIGTERM at once. The server below it has not stopped until its group
        # has, and it is that server's status that counts.
        gave_way = self.status == -signal.SIGTERM or (self.is_wrapper and self.status == 128 + signal.SIGTERM)
        if self.asked_to_stop and gave_way:
            if _signal_group(self.leader, 0):
                return
            if self.is_wrapper:
                self.status = self.orphan_status or self.status
        status = None if gave_way and self.hides_a_status else self.status
        if self.anything_left():
            send(self.channel, ("exited", status))
            self.let_leftovers_flush()
            self.end_leftovers()
        self.leader = 0
        send(self.channel, ("ended", status))

    def anything_left(self) -> bool:
        return self.reap() or (not self.adopts_orphans and _signal_group(self.leader, 0))

    def let_leftovers_flush(self) -> None:
        """Wait a moment for leftovers. A "linger" message starts it again, and any other ends it."""
        deadline = time.monotonic() + _MOMENT
        while self.anything_left() and time.monotonic() < deadline:
            if select.select([self.channel], [], [], 0.005)[0]:
                if marshal.loads(receive(self.channel)[0]) != ("linger",):
                    return
                deadline = time.monotonic() + _MOMENT

    def end_leftovers(self) -> None:
        for number, seconds in (
            (signal.SIGTERM, _SECONDS_AFTER_SIGTERM),
            (signal.SIGKILL, _SECONDS_AFTER_SIGKILL),
        ):
            deadline, unsent = time.monotonic() + seconds, True
            while self.anything_left() and time.monotonic() < deadline:
                if unsent or number == signal.SIGKILL:
                    self.signal_descendants(number)
                    unsent = False
                time.sleep(0.005)

    def signal_descendants(self, number: int) -> None:
        import contextlib

        import psutil

        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)
        if not self.adopts_orphans:
            _signal_group(self.leader, number)


def main() -> None:
    sys.path += sys.argv[1:]  # where the recorder finds psutil
    Supervisor(socket.socket(fileno=0)).serve()
    os._exit(0)


if __name__ == "__main__":
    main()
