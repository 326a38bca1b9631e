"""Guards the file that a command's `--output` names, so that nothing of the user's or the tool's is lost."""

import os
from pathlib import Path

from evidence.bundle.disk import replace_file
from evidence.model.errors import UsageError
from evidence.model.layout import CHECKSUMS, CONFIG_FILE, INDEX, LOCK, SIGNATURE_SUFFIX


def writable(output: str | os.PathLike[str]) -> Path:
    """Resolve a command's `--output`, and make its folder.

    Raises UsageError where it would land in a bundle, or on another of the tool's own files.
    """
    target = Path(os.path.realpath(output))
    if target.exists() and not target.is_file():
        raise UsageError.of("bad_usage", "--output must name a regular file", output)
    if target.name in (CONFIG_FILE, INDEX) or target.name.endswith(SIGNATURE_SUFFIX):
        raise UsageError.of(
            "bad_usage", "--output names one of the tool's own files", output, "Write it elsewhere."
        )
    if any((folder / LOCK).exists() and (folder / CHECKSUMS).exists() for folder in target.parents):
        raise UsageError.of("bad_usage", "--output is inside a sealed bundle", output, "Write it elsewhere.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise UsageError.of(
            "bad_usage", "--output's folder is a file", output, "Write it elsewhere."
        ) from None
    return target


def write_page(output: str | os.PathLike[str], text: str) -> Path:
    """Write a rendered page to `output`, and return where that is."""
    replace_file(target := writable(output), text.encode(errors="backslashreplace"))
    return target
