"""Run a command line in a forked child whose every write to the file system passes through a hook.

The product knows nothing of this. Python's audit events report most writes; the rest are wrapped.
"""

import builtins
import errno
import io
import json
import os
import pkgutil
import signal
import stat
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from functools import cache
from importlib import import_module
from itertools import count

import evidence
from tests.support import Done, cli

REMOVALS = {"os.remove", "os.rmdir"}
_AUDITED = REMOVALS | {
    "os.mkdir",
    "os.rename",
    "os.chmod",
    "os.link",
    "os.symlink",
    "os.truncate",
    "os.utime",
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
KILLED = -signal.SIGKILL


@cache
def preload():
    for module in pkgutil.walk_packages(evidence.__path__, "evidence."):
        if not module.name.endswith("__main__") and ".hook" not in module.name:
            with suppress(ModuleNotFoundError):  # It needs an extra.
                import_module(module.name)
    import_module("git")


def _is_on_disk(descriptor):
    return stat.S_ISREG(os.fstat(descriptor).st_mode)


def _install(before_write):
    """`before_write(operation, path)` may raise, die or wait."""

    def audit(event, args):
        if event in _AUDITED or (
            event == "open" and args[2] & _WRITING and not isinstance(args[0], int) and args[0] != os.devnull
        ):
            before_write(event, str(args[0]))

    class WatchedFile(io.FileIO):
        def write(self, data):
            if not _is_on_disk(self.fileno()):
                return super().write(data)
            # Half of it lands first, as in a torn write.
            landed = super().write(data[: len(data) // 2])
            before_write("write", str(self.name))
            return landed + super().write(data[landed:])

    def watched_open(
        file, mode="r", buffering=-1, encoding=None, errors=None, newline=None, *more, **options
    ):
        if not set(mode) & set("wxa+"):
            return real_open(file, mode, buffering, encoding, errors, newline, *more, **options)
        raw = WatchedFile(file, mode.replace("t", ""), *more, **options)
        buffered = raw if buffering == 0 else (io.BufferedRandom if "+" in mode else io.BufferedWriter)(raw)
        return buffered if "b" in mode else io.TextIOWrapper(buffered, encoding, errors, newline)

    def watched_write(descriptor, data):
        if _is_on_disk(descriptor):
            before_write("write", "")
        return real_write(descriptor, data)

    def watched_fsync(descriptor):
        before_write("fsync", "")  # The real one would change nothing that a test can see.

    real_open, real_write = io.open, os.write
    builtins.open = io.open = watched_open
    os.write, os.fsync = watched_write, watched_fsync
    sys.addaudithook(audit)


class Child:
    """A command line with `--json`, started at once. `notes` is a list that its hook may add to."""

    def __init__(self, repo, args, before_write=lambda operation, path: None, *, notes=(), prepare=None):
        preload()
        tempfile.gettempdir()
        self._answer, theirs = os.pipe()
        self.pid = os.fork()
        if self.pid:
            os.close(theirs)
            return
        try:
            sys.dont_write_bytecode = True
            if prepare:
                prepare()
            _install(before_write)
            done = cli(*args, "--json", cwd=repo.path)
            with open(theirs, "w") as pipe:
                json.dump([done.status, done.stdout, done.stderr, notes], pipe)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)

    def wait(self):
        with open(self._answer) as pipe:
            answer = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        if not answer:
            assert status, "the child raised"
            return Done(status, "", "")
        *printed, self.notes = json.loads(answer)
        return Done(*printed)


def writes_of(repo, args):
    """Run the command to its end, and list its writes."""
    writes = []
    child = Child(repo, args, lambda *write: writes.append(write), notes=writes)
    done = child.wait()
    assert done.status == 0, done.stdout
    return child.notes


def kill_at(point):
    numbers = count()

    def hook(operation, path):
        if next(numbers) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    return hook


def fill_disk_at(point, *, removals_fail):
    """This write and all later ones fail. On a copy-on-write file system, removing fails too."""
    numbers = count()

    def hook(operation, path):
        if next(numbers) >= point and (removals_fail or operation not in REMOVALS):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)

    return hook


class Paused:
    """A live command, held just before the first write that `is_the_moment(operation, path)`."""

    def __init__(self, repo, args, is_the_moment):
        (reached, tell), (go_on, self._release) = os.pipe(), os.pipe()
        once = threading.Lock()

        def hook(operation, path):
            if is_the_moment(operation, path) and once.acquire(blocking=False):
                os.write(tell, b".")
                os.read(go_on, 1)

        self._child = Child(repo, args, hook, prepare=lambda: os.close(self._release))
        os.close(tell)
        os.close(go_on)
        with open(reached, "rb") as pipe:
            assert pipe.read(1), f"it never paused: {self._child.wait().stdout}"

    def finish(self):
        os.write(self._release, b".")
        os.close(self._release)
        return self._child.wait()
