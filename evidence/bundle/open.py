"""Opens and checks the bundle, pack or release file at a path."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder
from evidence.model.bundles import Batch
from evidence.model.errors import Refusal, UsageError
from evidence.model.findings import finding, join_truncated
from evidence.model.layout import RELEASE_FOLDER

if TYPE_CHECKING:
    from evidence.bundle.release import ReleaseCheck


@contextmanager
def opened(path: Path) -> Iterator["BundleCheck | ReleaseCheck"]:
    """Check a folder, a pack or a release file. Damage is never raised: it is in the findings."""
    if path.is_dir():
        yield inspect_bundle(Folder(path))
    elif path.is_file():
        with ExitStack() as stack:
            yield _inspect_pack(path, stack)
    else:
        yield BundleCheck(Folder(path), [finding("malformed", "it is neither a folder nor a pack", path)])


@contextmanager
def inspected(path: Path) -> Iterator[BundleCheck]:
    """Check a bundle's folder or pack. Damage is in the findings. Raises UsageError for a release file."""
    with opened(path) as check:
        if not isinstance(check, BundleCheck):
            hint = "`validate`, `show`, `log`, `report` and `sign` read it. `tar` unpacks its bundles."
            raise UsageError.of("bad_usage", "it is a release file, not a bundle", path, hint)
        yield check


def _inspect_pack(path: Path, stack: ExitStack) -> "BundleCheck | ReleaseCheck":
    from evidence.bundle.pack import open_pack

    try:
        packed = stack.enter_context(open_pack(path))
    except Refusal as refusal:
        return BundleCheck(Folder(path), refusal.findings)
    if packed.run_id == RELEASE_FOLDER:
        from evidence.bundle.release import inspect_release

        return inspect_release(packed)
    check = inspect_bundle(packed)
    if record := check.record:
        children = {row.run_id for row in record.slots} if isinstance(record, Batch) else set()
        if strays := sorted(packed.companions - children):
            message = f"it also holds {join_truncated(strays)}, which is no part of {packed.run_id}"
            check.findings.append(finding("unexpected_file", message, path))
    return check
