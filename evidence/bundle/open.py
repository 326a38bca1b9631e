"""From a path to an inspected bundle, be it a folder or a pack."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder
from evidence.model.bundles import Batch
from evidence.model.errors import Refusal
from evidence.model.findings import finding, join_truncated


@contextmanager
def inspected(path: Path) -> Iterator[BundleCheck]:
    """Damage is never raised: it is in the findings."""
    if path.is_dir():
        yield inspect_bundle(Folder(path))
    elif path.is_file():
        with ExitStack() as stack:
            yield _inspect_pack(path, stack)
    else:
        yield BundleCheck(Folder(path), [finding("malformed", "it is neither a folder nor a pack", path)])


def _inspect_pack(path: Path, stack: ExitStack) -> BundleCheck:
    from evidence.bundle.pack import open_pack

    try:
        packed = stack.enter_context(open_pack(path))
    except Refusal as refusal:
        return BundleCheck(Folder(path), refusal.findings)
    inspection = inspect_bundle(packed)
    if record := inspection.record:
        children = {row.run_id for row in record.slots} if isinstance(record, Batch) else set()
        if strays := sorted(packed.companions - children):
            message = f"it also holds {join_truncated(strays)}, which is no part of {packed.run_id}"
            inspection.findings.append(finding("unexpected_file", message, path))
    return inspection
