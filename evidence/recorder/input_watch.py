"""What the steps do to the snapshot's files: which inputs they change, and which files they open."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from evidence.model.startup import lazy_regex
from evidence.recorder.watch import FileWatch
from evidence.source.git.inputs import Inputs
from evidence.source.git.repository import EXECUTABLE, REGULAR, TreeEntry
from evidence.source.snapshot.build import Snapshot

# These shape a run though no test opens them: they fix what is installed, or how files are written.
_ALWAYS_COUNTS = lazy_regex(
    r"(?:[.-]lock(?:b|file|\.[^/.]+)?|(?:^|/)(?:npm-shrinkwrap\.json|go(?:\.work)?\.sum|Package\.resolved"
    r"|pylock[^/]*\.toml|(?i:[^/]*(?:requirements?|constraints)/?[^/]*\.(?:txt|pip))"
    r"|pyproject\.toml|setup\.(?:cfg|py)|composer\.json|\.gitattributes|\.gitmodules))$"
)
# Git and its libraries cannot read a commit, a tag or the list of files without one of these.
_OF_GIT = ("HEAD", "index", "packed-refs", "objects/info/alternates")


class Opened(NamedTuple):
    """What a run read of its tree."""

    files: dict[str, str]
    """The object id of each file that counts, by its path from the top."""
    tags: bytes | None
    """The snapshot's tags if `.git` was opened. Git can show any file unopened, so all count then."""


class InputWatch:
    """Watches a snapshot during a run. `tracked` are the files whose opens matter, or None if none do."""

    def __init__(self, snapshot: Snapshot, inputs: Inputs, tracked: Mapping[str, TreeEntry] | None) -> None:
        self._snapshot, self._inputs, self._tracked = snapshot, inputs, tracked
        self._top = f"{snapshot.top}/"
        self._changed: set[str] = set()
        self._a_step_ran = False
        self._watch: FileWatch | None = None
        self._tags = b""
        self._steps_read_git: bool | None = None

    def check_before_step(self) -> None:
        if self._a_step_ran:  # Until then, the snapshot has just been checked blob for blob.
            self.changed()
        self._a_step_ran = True

    def start(self) -> None:
        """Begin to note opens. Call it just before the first process starts, as the recorder reads too."""
        if self._tracked is not None and self._watch is None:
            self._tags = (self._snapshot.top / ".git/packed-refs").read_bytes()
            files = (
                path
                for path, entry in self._tracked.items()
                if entry.mode in (REGULAR, EXECUTABLE) and not _ALWAYS_COUNTS.search(path)
            )
            self._watch = FileWatch(self._top + path for path in (*(f".git/{n}" for n in _OF_GIT), *files))

    def changed(self) -> list[str]:
        """List the inputs that differ now, or did at an earlier look, even if a later step put them back."""
        is_unopened = self._watch.is_unopened if self._watch else None
        self._changed.update(self._snapshot.changed(self._inputs, is_unopened))
        return sorted(self._changed)

    def end_of_steps(self) -> None:
        """Stop counting reads of `.git`. The version probe makes them, and reuse asks it again if needed."""
        if self._watch:
            self._steps_read_git = not all(self._watch.is_unopened(f"{self._top}.git/{n}") for n in _OF_GIT)

    def finish(self, compared: Iterable[str]) -> Opened | None:
        """End the watch, and return what was opened. None where nothing was watched.

        The `compared` files count too: before the watch began, something installed was compared with them.
        """
        if not (self._watch and self._watch.is_available and self._tracked is not None):
            return None
        if self._steps_read_git is None:
            self.end_of_steps()
        unopened = {path.removeprefix(self._top) for path in self._watch.unopened()}.difference(compared)
        self._watch.close()
        if has_read_git := self._steps_read_git:
            unopened.clear()
        files = {path: entry.oid for path, entry in self._tracked.items() if path not in unopened}
        return Opened(files, self._tags if has_read_git else None)
