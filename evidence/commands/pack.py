"""`evidence pack`: write a bundle as one file, to move it between machines."""

import re
from contextlib import suppress
from pathlib import Path

import zstandard

from evidence.bundle.disk import new_file, publish, staging
from evidence.bundle.open import inspected
from evidence.bundle.write.output import writable
from evidence.bundle.write.pack import write_pack
from evidence.model.errors import UsageError
from evidence.model.layout import RUN_ID
from evidence.model.outcome import Outcome, Summary, summary_fields
from evidence.model.startup import dataclass
from evidence.store.project import AnyPath, Project, locate


@dataclass(frozen=True, kw_only=True)
class FiledResult(Summary, Outcome):
    """A bundle that was packed or unpacked. `path` is what was written."""


def pack(path: AnyPath, output: AnyPath, *, project: AnyPath = ".") -> FiledResult:
    """Write a bundle, its runs and their signatures as one file, which replaces only an earlier pack.

    Raises a Refusal for a damaged bundle, and UsageError for another file in the way.
    """
    with inspected(locate(Project.search(project), path)) as bundle:
        manifest = bundle.require_valid().manifest
        target = writable(output)
        if target.exists() and target.stat().st_size and not _is_pack(target):
            raise UsageError.of("already_exists", "it exists, and is not a pack", target)
        with staging(target.parent) as folder:
            with new_file(folder / "pack") as file:
                write_pack(bundle, file)
            publish(folder / "pack", target)
    return FiledResult(**summary_fields(manifest, target), ok=True)


def _is_pack(path: Path) -> bool:
    """Tell whether a file starts as a pack does. Any other may be the user's own, such as a product."""
    with suppress(zstandard.ZstdError), zstandard.open(path) as tar:
        return re.match(f"{RUN_ID}/".encode(), tar.read(100)) is not None
    return False
