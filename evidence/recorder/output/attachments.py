"""What is kept of a scenario's files: attachments in the bundle, products beside it."""

from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

from evidence.bundle.files import open_regular
from evidence.bundle.streams import chunks_of
from evidence.bundle.write.run import BundleWriter
from evidence.model.findings import Finding, finding
from evidence.model.limits import LIMITS
from evidence.model.rows import ProductRow
from evidence.recorder.context import ScenarioContext
from evidence.recorder.output.capture import OverLimit
from evidence.source.files import FileVersion, version_of

T = TypeVar("T")


class _Refused(Exception):
    """Why a file is not kept."""


class KeptProducts(NamedTuple):
    """The products that were copied, and why others were not. A problem makes the run an ERROR."""

    rows: list[ProductRow]
    problems: list[str]


def _open(context: ScenarioContext, path: Path) -> BinaryIO:
    """Open a file that is to be kept. A link or FIFO is never opened, and nothing outside the run is read."""
    if not path.parent.resolve().is_relative_to(context.run_context.workdir):
        raise _Refused(f"{context.label(path)}: outside the run's folder")
    try:
        return open_regular(path)
    except OSError as error:
        raise _Refused(f"{context.label(path)}: {error.strerror}") from None


def _until_interrupted(context: ScenarioContext, items: Iterable[T]) -> Iterator[T]:
    return takewhile(lambda _: not context.run_context.interrupt.name, items)


def attach(context: ScenarioContext) -> Iterator[Finding]:
    """Store the attachments, and yield a warning for each that was left out, or one if they are too many."""
    capture, paths = context.run_context.capture, context.matches(context.scenario.attachments)
    if len(paths) > (room := capture.room_for_files):
        message = f"limit_exceeded: {len(paths)} attachments, and the bundle has room for {room}"
        yield finding("not_attached", message, hint="Attach fewer files, or an archive of them.")
        return
    for path in _until_interrupted(context, paths):
        try:
            with _open(context, path) as file:
                chunks = _until_interrupted(context, chunks_of(file))
                name = capture.file("attachments", context.label(path), chunks)
            if context.run_context.interrupt.name:  # It may have been cut short.
                capture.writer.discard(name)
        except _Refused as refusal:
            yield finding("not_attached", str(refusal))
        except OverLimit as error:
            yield finding("not_attached", str(error), hint="Attach fewer or smaller files.")


def keep_products(
    context: ScenarioContext, product_writer: BundleWriter, unwritten: Collection[FileVersion | None]
) -> KeptProducts:
    """Copy the products, byte for byte.

    `unwritten` are the files as they were before the first step. One that is still so is no product.
    """
    rows, problems = [], []
    for pattern in context.scenario.products:
        if not (matches := context.matches([pattern])):
            problems.append(f"no product matches {pattern}")
        elif all(version_of(path) in unwritten for path in matches):
            problems.append(f"no product matches {pattern}: no step wrote {context.label(matches[0])}")
    paths = [path for path in context.matches(context.scenario.products) if version_of(path) not in unwritten]
    if len(product_writer.names) + len(paths) > LIMITS.files:
        return KeptProducts([], [f"limit_exceeded: the run has more than {LIMITS.files} products"])
    for path in _until_interrupted(context, paths):
        name = context.run_context.capture.text(context.label(path).replace("../", ""), "a product's name")
        # {out}, the snapshot and other scenarios may use one name, for a file or for a folder.
        while (product_writer.folder / name).exists() or any(
            str(up) in product_writer.names for up in Path(name).parents
        ):
            name = f"{len(product_writer.names)}-{name}"
        try:
            file = _open(context, path)
        except _Refused as refusal:
            problems.append(f"product {refusal}")
            continue
        with file:
            chunks = _until_interrupted(context, chunks_of(file))
            digest = product_writer.write(name, chunks, executable=bool(path.stat().st_mode & 0o100))
            if context.run_context.interrupt.name:
                product_writer.discard(name)
                break
            rows.append(ProductRow.model_construct(name=name, sha256=digest, bytes=file.tell()))
    return KeptProducts(rows, problems)
