"""Talks to a git remote with the user's settings and credentials, and leaves the clone as it was."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from git import RemoteProgress

from evidence.model import debug
from evidence.model.startup import dataclass
from evidence.source.git.command import Git, Reply, child_environment

OnProgress = Callable[[float], object]

# A remote of our own has no fetch rules, so git updates no tracking ref and applies no filter.
ALIAS = "evidence-store"
_URL_VARIABLE = "EVIDENCE_GIT_URL"
LOW_MEMORY = ("core.packedGitWindowSize=8m", "core.packedGitLimit=32m", "pack.threads=1")
_SETTINGS = (
    *LOW_MEMORY,
    # Each of these would write refs or settings into the clone.
    *("fetch.bundleURI=", "promisor.acceptFromServer=none", f"remote.{ALIAS}.followRemoteHEAD=never"),
    *("gc.auto=0", "maintenance.auto=false", "fetch.writeCommitGraph=false"),
    *("fetch.negotiationAlgorithm=noop", "push.negotiate=false", "fetch.unpackLimit=1"),
    *("pack.compression=0", "pack.window=0"),  # Packs are compressed already.
    *("http.lowSpeedLimit=1", "http.lowSpeedTime=60"),
)
# A hook that calls us sets these. They would lead git to another repository, or write objects into it.
_LOCATIONS = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")


class _Transfer(RemoteProgress):
    """Passes on how far git is with sending or receiving, and keeps its other messages."""

    def __init__(self, report: OnProgress) -> None:
        super().__init__()
        self._report = report

    def update(self, op_code: int, cur_count: Any, max_count: Any = None, message: str = "") -> None:
        if op_code & (self.WRITING | self.RECEIVING) and max_count:
            self._report(float(cur_count) / float(max_count))


@dataclass(frozen=True)
class Remote:
    """A remote's name, a URL or a path, as git takes it in `folder`."""

    name: str
    folder: Path
    interactive: bool

    def url(self, direction: Literal["fetch", "push"]) -> str:
        """Return the URL or path that git would use for this remote."""
        if ":" in self.name:  # No remote has such a name, and a URL's password must stay out of the log.
            return self.name
        options = ["--push"] if direction == "push" else []
        reply = Git(self.folder).attempt("remote", "get-url", *options, "--", self.name)
        if reply.status == 0:
            return os.fsdecode(reply.output).removesuffix("\n")
        return str(self.folder / self.name) if (self.folder / self.name).exists() else self.name

    def run(
        self,
        url: str,
        arguments: Sequence[str],
        *,
        objects: Path | None = None,
        progress: OnProgress | None = None,
        seconds: float | None = None,
    ) -> Reply:
        """Run a git command in which `ALIAS` stands for `url`, and return how it ended.

        `objects` replaces the clone's folder of objects. `seconds` is a time limit, unless git may prompt.
        """
        # Through a variable, a password in the URL stays off this command's line.
        options = [f"--config-env=remote.{ALIAS}.url={_URL_VARIABLE}"]
        options += Git(self.folder).hooks_off(arguments[0])
        options += [part for setting in _SETTINGS for part in ("-c", setting)]
        env = {name: value for name, value in child_environment().items() if name not in _LOCATIONS}
        env |= {_URL_VARIABLE: url, "LC_ALL": "C", "GIT_NO_LAZY_FETCH": "1"}
        if objects:
            env["GIT_OBJECT_DIRECTORY"] = str(objects)
        if not self.interactive:
            env |= {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
        process = subprocess.Popen(
            ["git", "-C", str(self.folder), *options, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=os.sep,
            env=env,
            start_new_session=not self.interactive,  # Without a terminal, ssh cannot ask either.
        )
        transfer = _Transfer(progress or (lambda _: None))
        assert process.stdout and process.stderr
        with debug.timed(f"git {arguments[0]} {ALIAS}"), process, ThreadPoolExecutor(1) as pool:
            timer = threading.Timer(seconds or 0, self._end, [process])
            try:
                if seconds and not self.interactive:
                    timer.start()
                output = pool.submit(process.stdout.read)
                parse = transfer.new_message_handler()
                # Universal newlines split git's progress lines, which end in a carriage return.
                with open(process.stderr.fileno(), errors="replace", closefd=False) as messages:
                    for line in messages:
                        parse(line)
                status = process.wait()
            finally:
                timer.cancel()
                self._end(process)
            errors = " ".join(transfer.other_lines + transfer.error_lines)
            silence = f"it gave no answer in {seconds} s" if seconds and status == -signal.SIGKILL else ""
            return Reply(arguments[0], status, output.result(), (silence or errors).encode())

    def _end(self, process: "subprocess.Popen[bytes]") -> None:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                process.kill() if self.interactive else os.killpg(process.pid, signal.SIGKILL)
