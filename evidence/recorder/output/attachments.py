"""Stores the files that a scenario names as `attachments` in the bundle."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO, TypeVar

from evidence.bundle.files import open_regular
from evidence.bundle.streams import chunks_of
from evidence.model.findings import Finding, finding
from evidence.recorder.context import ScenarioContext
from evidence.recorder.output.capture import OverLimit

T = TypeVar("T")


class NotKept(Exception):
    """A file cannot be kept. The message says why."""


def open_to_keep(context: ScenarioContext, path: Path) -> BinaryIO:
    """Open a file that is to be kept. A link or FIFO is never opened, and nothing outside the run is read."""
    if not path.parent.resolve().is_relative_to(context.run.workdir):
        raise NotKept(f"{context.label(path)}: outside the run's folder")
    try:
        return open_regular(path)
    except OSError as error:
        raise NotKept(f"{context.label(path)}: {error.strerror}") from None


def until_interrupted(context: ScenarioContext, items: Iterable[T]) -> Iterator[T]:
    """Yield the items, and stop early if the run is interrupted."""
    return takewhile(lambda _: not context.run.interrupt.name, items)


def attach(context: ScenarioContext) -> Iterator[Finding]:
    """Store the attachments, and yield a warning for each that was left out, or one if they are too many."""
    capture, paths = context.run.capture, context.matches(context.scenario.attachments)
    if len(paths) > (room := capture.room_for_files):
        message = f"limit_exceeded: {len(paths)} attachments, and the bundle has room for {room}"
        yield finding("not_attached", message, hint="Attach fewer files, or an archive of them.")
        return
    for path in until_interrupted(context, paths):
        try:
            with open_to_keep(context, path) as file:
                chunks = until_interrupted(context, chunks_of(file))
                name = capture.file("attachments", context.label(path), chunks)
            if context.run.interrupt.name:  # It may have been cut short.
                capture.writer.discard(name)
        except NotKept as refusal:
            yield finding("not_attached", str(refusal))
        except OverLimit as error:
            yield finding("not_attached", str(error), hint="Attach fewer or smaller files.")
