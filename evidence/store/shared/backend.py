"""What all kinds of shared store have in common: the protocol, and messages that hold no credentials."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol, TypeVar
from urllib.parse import unquote

from evidence.model.errors import ToolError
from evidence.redact.values.names import MASK, mask_config

Progress = Callable[[float], object]
"""Called with the fraction of a transfer that is done."""

T = TypeVar("T")

_AT_ONCE = 100


GONE = "it is no longer in the store"
_CREDENTIAL_VARIABLE = re.compile(r"(?i)KEY|TOKEN|SECRET|PASSWORD|CONNECTION_STRING")
_SHORTEST_CREDENTIAL = 6
_SHORTEST_PIECE = 4
# All up to the last `@`, since a password that was pasted in may hold any character.
_LOGIN = re.compile(r"(?s)(?!file:)(?:[\w+.:-]+://(.+)|([^/@:]+:.+))@")


class Backend(Protocol):
    """A flat set of named objects. Each method raises ToolError (`store_failed`) if the store does."""

    def names(self, after: str = "") -> Sequence[str]:
        """List the whole objects, in any order. Those that sort before `after` may be left out."""

    def upload(self, files: Sequence[Path], progress: Progress) -> None:
        """Store each file under its own name, whole or not at all. An object that exists stays."""

    def download(
        self, names: Sequence[str], folder: Path, limit: int, progress: Progress
    ) -> Mapping[str, str]:
        """Write objects to `folder`. Return why, for each that is gone, no file or over `limit` bytes."""

    def delete(self, names: Sequence[str]) -> None:
        """Remove objects. One that is gone already is no failure."""


def too_large(limit: int) -> str:
    return f"it is larger than {limit} bytes"


def batches(items: Sequence[T], progress: Progress) -> Iterator[tuple[Sequence[T], Progress]]:
    """Split the items into batches that fit a command line, each with a callback for its own progress."""
    for start in range(0, len(items), _AT_ONCE):
        batch = items[start : start + _AT_ONCE]

        def advance(fraction: float, start: int = start, count: int = len(batch)) -> None:
            progress((start + fraction * count) / len(items))

        yield batch, advance
        advance(1)


def failure(action: str, cause: object, url: str = "") -> ToolError:
    """Build the `store_failed` error for a store that could not be listed, read, written or pruned."""
    return ToolError.of("store_failed", f"the store could not be {action}: {masked(str(cause), url)[:600]}")


def masked(text: str, url: str = "") -> str:
    """Return the text on one line, without the credentials of `url`, of other URLs and of the environment."""
    for secret in sorted(_credentials(url), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return " ".join(mask_config(word) for word in re.sub(r"(?<=://)\S+@", f"{MASK}@", text).split())


def _credentials(url: str) -> set[str]:
    values = (value.strip() for name, value in os.environ.items() if _CREDENTIAL_VARIABLE.search(name))
    found = {value for value in values if len(value) >= _SHORTEST_CREDENTIAL}
    if match := _LOGIN.match(url.removeprefix("git:")):
        for login in {match[1] or match[2], unquote(match[1] or match[2])}:
            # ssh and curl repeat a login without its scheme, or take a piece of it for the host.
            pieces = [login, *re.split(r"[:@/?#\s]", login)]
            found.update(piece for piece in pieces if len(piece) >= _SHORTEST_PIECE)
    return found
