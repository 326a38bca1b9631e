"""Runs short commands under a supervisor: a comparison's runners, and questions such as `--version`."""

import os
import select
import signal
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from evidence.model.findings import Finding, finding
from evidence.model.limits import CHUNK, KIB, MIB
from evidence.model.patterns import without_colour
from evidence.recorder.interrupts import Interrupt
from evidence.recorder.process.launch import Launch, prepare
from evidence.recorder.process.supervisor import SupervisorClient, SupervisorPool

SECONDS = 60
_MOST_PRINTED, _MOST_KEPT = MIB, 16 * KIB
NOTHING = Path(os.devnull)
TICK = 0.05
LEFT_IN_A_PIPE = 2 * CHUNK
"""What is still read after a command's end. A process that may not be signalled could write for ever."""


class Streams(NamedTuple):
    """The files that stand for a command's standard streams."""

    stdin: Path = NOTHING
    stdout: Path = NOTHING
    stderr: Path = NOTHING


def collect(
    supervisor: SupervisorClient,
    launch: Launch,
    files: Streams,
    must_end: Callable[[int], bool],
) -> bool:
    """Run a command to its end, with `files` as its stdin, stdout and stderr.

    It is killed once `must_end(bytes printed)` is true. Returns whether that happened.

    The output goes through pipes. Given the file itself, `echo x > /dev/stdout` would erase all before it.
    """
    stdin, stdout, stderr = files
    poller, targets, theirs = select.poll(), {}, {}
    with ExitStack() as stack:
        with ExitStack() as handed_over:
            for path in {stdout, stderr}:
                ours, theirs[path] = os.pipe()
                stack.callback(os.close, ours)
                handed_over.callback(os.close, theirs[path])
                targets[ours] = stack.enter_context(open(path, "wb"))
                poller.register(ours, select.POLLIN)
            given = handed_over.enter_context(open(stdin, "rb", 0))
            supervisor.start(launch, given.fileno(), theirs[stdout], theirs[stderr])
        poller.register(supervisor.fileno(), select.POLLIN)

        def copy(seconds: float) -> int:
            copied = 0
            for descriptor in targets.keys() & dict(poller.poll(seconds * 1000)):
                if chunk := os.read(descriptor, CHUNK // 16):
                    copied += targets[descriptor].write(chunk)
                else:
                    poller.unregister(descriptor)
            return copied

        printed, killed = 0, False
        while not supervisor.wait(0):
            if not killed and supervisor.status is None and (killed := must_end(printed)):
                supervisor.signal(signal.SIGKILL)
            printed += copy(TICK)
        left = LEFT_IN_A_PIPE
        while left > 0 and (copied := copy(0)):
            left -= copied
    return killed


class Answer(NamedTuple):
    """The start of what a program printed, without colour codes, and why it failed if it did."""

    text: str
    failure: str
    was_killed: bool = False


def ask(supervisors: SupervisorPool, launch: Launch, *, with_stderr: bool = False) -> Answer:
    """Run a command to its end, and end all that it leaves behind.

    It is killed after `SECONDS`, once it has printed a mebibyte, or when the recorder is interrupted.
    """
    deadline = time.monotonic() + SECONDS

    def must_end(printed: int) -> bool:
        return printed > _MOST_PRINTED or bool(supervisors.interrupt.name) or time.monotonic() > deadline

    with tempfile.NamedTemporaryFile(prefix="evidence-probe-") as file, supervisors.borrowed() as supervisor:
        output = Path(file.name)
        killed = collect(
            supervisor, launch, Streams(NOTHING, output, output if with_stderr else NOTHING), must_end
        )
        failure = "it did not end, or printed too much" if killed else supervisor.ending().detail
        return Answer(os.fsdecode(without_colour(file.read(_MOST_KEPT))), failure, killed)


def ask_once(argv: Sequence[str | Path], env: Mapping[str, str], cwd: Path) -> Answer:
    """Do as `ask` does, for a caller that has no supervisors of its own."""
    with closing(SupervisorPool(Interrupt())) as supervisors:
        return ask(supervisors, prepare(list(map(str, argv)), {}, dict(env), cwd))


def try_starting(supervisors: SupervisorPool) -> list[Finding]:
    """Run a command that does nothing, as a step would be run. Returns a finding if that fails."""
    if not (failure := ask(supervisors, Launch(["sh", "-c", ":"], {}, Path("/"), "/bin/sh")).failure):
        return []
    hint = "Install evidence under another Python, and report this one."
    return [finding("abnormal_exit", f"no process can be started: {failure}", hint=hint)]
