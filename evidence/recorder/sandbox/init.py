"""A sandbox's first process. It starts supervisors inside, and looks at the sandbox's own loopback.

Its stdin is a socket to the recorder. When that closes it exits, and the kernel ends all else in the sandbox.
"""

import ctypes
import marshal
import os
import signal
import socket
from contextlib import suppress

from evidence.recorder.process.supervisor_main import Supervisor, receive, send
from evidence.recorder.steps.ports import is_listening

_PR_SET_DUMPABLE = 4


def _fork_supervisor(descriptor: int) -> None:
    if os.fork() == 0:
        try:
            os.dup2(descriptor, 0)
            os.close(descriptor)
            os.setsid()
            Supervisor(socket.socket(fileno=0)).serve()
        finally:
            os._exit(0)
    os.close(descriptor)


def main() -> None:
    """Answer the recorder's requests until its socket closes."""
    # Steps run as the same user, and must not be able to trace us or take our sockets.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps orphans for us.
    channel = socket.socket(fileno=0)
    with suppress(ConnectionError):
        send(channel, (True,))
        while True:
            data, descriptors = receive(channel)
            verb, number = marshal.loads(data)
            if verb == "supervisor":
                _fork_supervisor(descriptors[0])
            elif verb == "kill":
                with suppress(OSError):
                    os.killpg(number, signal.SIGKILL)
            send(channel, (verb != "listening" or is_listening(number),))
    os._exit(0)
