"""What is kept of a scenario's files: attachments in the bundle, products beside it."""

from collections.abc import Iterator
from pathlib import Path

from evidence.model.findings import Finding, finding
from evidence.model.rows import ProductRow
from evidence.runner.capture import OverLimit
from evidence.runner.stage import Stage
from evidence.store.files import open_regular
from evidence.store.streams import chunks_of
from evidence.store.writer import BundleWriter


def _refusal(stage: Stage, path: Path) -> str:
    """Why a file may not be kept: a link or FIFO is never opened, and nothing outside the run is read."""
    if path.is_symlink() or not path.is_file():
        return "is not a regular file"
    return "" if path.resolve().is_relative_to(stage.site.workdir) else "is outside the run's folder"


def attach(stage: Stage) -> Iterator[Finding]:
    """Store the attachments, and yield a warning for each that was left out."""
    for path in stage.matches(stage.scenario.attachments):
        label = stage.label(path)
        try:
            if refusal := _refusal(stage, path):
                yield finding("not_attached", f"{label} {refusal}")
                continue
            with open_regular(path) as file:
                stage.site.capture.file("attachments", label, chunks_of(file))
        except (OverLimit, PermissionError) as error:
            yield finding("not_attached", str(error), hint="Attach fewer or smaller readable files.")


def keep_products(stage: Stage, shelf: BundleWriter) -> tuple[list[ProductRow], list[str]]:
    """Copy the products, byte for byte. Returns their rows, and what makes the run an ERROR."""
    rows, problems = [], []
    for pattern in stage.scenario.products:
        if not stage.matches([pattern]):
            problems.append(f"no product matches {pattern}")
    for path in stage.matches(stage.scenario.products):
        name = stage.label(path).replace("../", "")
        if refusal := _refusal(stage, path):
            problems.append(f"product {name} {refusal}")
            continue
        if name in shelf.names:
            name = f"{stage.name}/{len(shelf.names)}/{name}"
        with open_regular(path) as file:
            digest = shelf.write(name, chunks_of(file), executable=bool(path.stat().st_mode & 0o100))
            safe_name = stage.site.capture.text(name, "a product's name")
            rows.append(ProductRow.model_construct(name=safe_name, sha256=digest, bytes=file.tell()))
    return rows, problems
