"""Starts git on the local repository, shielded from hooks, the caller's GIT_ variables and the network."""

import os
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field
from pathlib import Path
from typing import NamedTuple

from evidence.bundle.key_variables import SIGNING_VARIABLES
from evidence.model import debug
from evidence.model.errors import ToolError
from evidence.model.startup import dataclass

# Any other inherited GIT_ variable could redirect git, or change what it matches or prints.
_INSTALLATION = ("GIT_EXEC_PATH",)
_USER_SETTINGS = (
    "GIT_CONFIG_",
    "GIT_CEILING_DIRECTORIES",
    "GIT_DISCOVERY_ACROSS_FILESYSTEM",
    "GIT_TEST_ASSUME_DIFFERENT_OWNER",
)

_ALWAYS = {
    "LC_ALL": "C",  # Some of git's messages are recognised by their English words.
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",  # stops a partial clone's fetch where git predates the line above
}
_NO_USER_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}

# These write no index and no ref, so they fire no hook, and are spared the search for configured ones.
_FIRE_NO_HOOK = frozenset(
    {"cat-file", "check-attr", "check-ignore", "config", "diff-tree", "for-each-ref", "ls-files", "ls-tree"}
    | {"describe"}  # which is never asked whether the files on disk are dirty
    | {"archive", "index-pack", "merge-base", "pack-objects", "ls-remote", "rev-list", "rev-parse", "status"}
)
_OFF_VARIABLE = "EVIDENCE_GIT_OFF"


class Reply(NamedTuple):
    """How a git command ended."""

    command: str
    status: int
    output: bytes
    errors: bytes

    @property
    def reason(self) -> str:
        return " ".join(self.errors.decode(errors="replace").split()) or f"exit status {self.status}"

    def failure(self) -> ToolError:
        return ToolError.of("git_failed", f"git {self.command} failed: {self.reason}")

    def checked(self) -> bytes:
        """Return the output. Raises ToolError (`git_failed`) if the command failed."""
        if self.status:
            raise self.failure()
        return self.output


@dataclass(frozen=True)
class Git:
    """Runs git in one folder. It holds no process, so threads may share it."""

    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    settings: tuple[str, ...] = ()
    user_settings: bool = True

    def output(self, *arguments: str, feed: bytes | None = None) -> bytes:
        """Return what a command prints. Raises ToolError (`git_failed`) if it fails."""
        return self.attempt(*arguments, feed=feed).checked()

    def line(self, *arguments: str) -> str:
        """Return what a command prints as text, without its last line break."""
        return os.fsdecode(self.output(*arguments)).removesuffix("\n")

    def attempt(self, *arguments: str, feed: bytes | None = None) -> Reply:
        """Run a command, and return how it ended, even if it failed."""
        with self.start(*arguments, fed=feed is not None) as process:
            return finish(arguments[0], process, feed)

    @contextmanager
    def start(self, *arguments: str, fed: bool = False) -> Iterator["subprocess.Popen[bytes]"]:
        """Let git work while the caller does something else. Leaving the block ends it."""
        # Before git 2.42, core.useReplaceRefs outranks GIT_NO_REPLACE_OBJECTS.
        settings = ("core.useReplaceRefs=false", *self.settings)
        options = self.hooks_off(arguments[0]) + [part for setting in settings for part in ("-c", setting)]
        started = time.monotonic()
        try:
            process = subprocess.Popen(
                ["git", "-C", str(self.folder), *options, *arguments],
                stdin=subprocess.PIPE if fed else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=os.sep,  # The current folder may have been deleted.
                env=self._environment(),
                start_new_session=True,  # Ctrl-C must spare it: an interrupted run is still sealed
            )
        except OSError as error:
            hint = "Install git 2.39 or later, on PATH."
            raise ToolError.of("git_failed", f"git could not be started: {error}", hint=hint) from error
        with debug.timed(f"git -C {self.folder} {' '.join(arguments)}", started), process:
            try:
                yield process
            finally:
                process.kill()

    def hooks_off(self, command: str) -> list[str]:
        """Return the options under which a command runs no hook. It needs `child_environment` too."""
        options = ["-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false"]
        if command in _FIRE_NO_HOOK:
            return options
        # Git 2.54 also takes hooks from its configuration, and can switch those off only by name.
        keys = self.attempt("config", "-z", "--name-only", "--get-regexp", r"^hook\..*\.event$").output
        hooks = dict.fromkeys(key.removesuffix(".event") for key in split_records(keys))
        # Unlike `-c`, this option takes a name with `=` in it.
        return options + [f"--config-env={hook}.enabled={_OFF_VARIABLE}" for hook in hooks]

    def _environment(self) -> dict[str, str]:
        kept = _INSTALLATION + (_USER_SETTINGS if self.user_settings else ())
        inherited = {
            name: value
            for name, value in child_environment().items()
            if not name.startswith("GIT_") or name.startswith(kept)
        }
        return inherited | _ALWAYS | ({} if self.user_settings else _NO_USER_SETTINGS) | dict(self.variables)


def child_environment() -> dict[str, str]:
    """Return what any git process may inherit: never the signing key, even where a library's user has it."""
    inherited = {name: value for name, value in os.environ.items() if name not in SIGNING_VARIABLES}
    return inherited | {_OFF_VARIABLE: "false"}


def finish(command: str, process: "subprocess.Popen[bytes]", feed: bytes | None = None) -> Reply:
    """Wait for a command from `Git.start`, and return how it ended."""
    output, errors = process.communicate(feed)
    return Reply(command, process.returncode, output, errors)


def split_records(output: bytes) -> list[str]:
    """Split the records that git prints under `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def join_records(records: list[str]) -> bytes:
    return os.fsencode("\0".join([*records, ""]))
