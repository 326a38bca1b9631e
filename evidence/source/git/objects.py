"""Asks `git cat-file` for many objects at once."""

import io
import os
from collections.abc import Sequence
from typing import NamedTuple

from evidence.model.startup import lazy_regex
from evidence.source.git.command import Git, join_records

# Under --follow-symlinks, a link that leads nowhere is answered with a word and a size, but no id.
_HEADER = lazy_regex(rb"(?:[0-9a-f]+ )?([a-z]+) ([0-9]+)\n")


class GitObject(NamedTuple):
    """Git's answer for one name. `kind` is `missing` for what is absent, or was never fetched."""

    kind: str
    content: bytes = b""

    @property
    def blob(self) -> bytes | None:
        return self.content if self.kind == "blob" else None


def read_objects(git: Git, names: Sequence[str], *options: str, content: bool = True) -> list[GitObject]:
    """Read objects that are named by id or as `COMMIT:PATH`. Without `content`, only tell their kinds."""
    if not names:
        return []
    mode = "--batch" if content else "--batch-check"
    reply = git.attempt("cat-file", mode, "-z", *options, feed=join_records(list(names)))
    if reply.status and "promisor remote" in reply.reason:  # A partial clone dies at the first such object.
        if not (half := len(names) // 2):
            return [GitObject("missing")]
        halves = (names[:half], names[half:])
        return [each for part in halves for each in read_objects(git, part, *options, content=content)]
    answers, found = io.BytesIO(reply.checked()), []
    for name in names:
        start, absent = answers.tell(), os.fsencode(name) + b" missing\n"
        if answers.read(len(absent)) != absent:  # The name may hold line breaks.
            answers.seek(start)
            if header := _HEADER.fullmatch(answers.readline()):
                data = answers.read(int(header[2]) + 1)[:-1] if content else b""
                found.append(GitObject(header[1].decode(), data))
                continue
        found.append(GitObject("missing"))
    return found
