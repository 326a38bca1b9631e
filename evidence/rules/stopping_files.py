"""Finds the test files that kept a runner from running the others, so that it can try without them."""

import posixpath
import re
from collections.abc import Collection

from evidence.model.rows import LoadFailureRow
from evidence.rules.removed_tests import Cells

_PATH = re.compile(r"[\w@+./-]+\.\w+")
_COMPILER_WARNING = re.compile(r"^warning\b.*(\n\s*(-->|\d*\s*\||=).*)*", re.MULTILINE)


def is_package(row: LoadFailureRow) -> bool:
    """Tell whether one broken file took its whole folder with it, as it does in Go."""
    return bool(row.name) and row.file.endswith(".go")


def stopping_files(run: Cells, exchanged: Collection[str]) -> list[LoadFailureRow]:
    """Name those of the `exchanged` test files that stopped the run, as a broken one does under Cargo."""
    found = {}
    for cases in run.values():
        whole = [
            row
            for row in cases.load_failures
            if not (row.name and cases.has_run) or _hides_others(row, exchanged)
        ]
        if cases.problem and not cases.load_failures:  # Such as a step that compiles them first.
            whole = [LoadFailureRow.model_construct(step="", name="", file="", message=cases.log)]
        for row in whole:
            text = _COMPILER_WARNING.sub("", row.message)
            for path in [row.file] if row.file in exchanged else _mentioned(text, exchanged):
                line = next((line for line in text.splitlines() if posixpath.basename(path) in line), "")
                message = row.message if row.step else line
                found[path] = row.model_copy(update={"file": path, "message": message})
    return list(found.values())


def _hides_others(row: LoadFailureRow, exchanged: Collection[str]) -> bool:
    """Tell whether a package has exchanged files besides the broken one. Its others have passed at HEAD."""
    folder = posixpath.dirname(row.file)
    return is_package(row) and any(
        path != row.file and posixpath.dirname(path) == folder for path in exchanged
    )


def _mentioned(text: str, paths: Collection[str]) -> list[str]:
    """Return the paths that a text names, be it in full or from another folder."""
    words = {f"/{word.removeprefix('./')}" for word in _PATH.findall(text)}
    return [
        path
        for path in paths
        if any(f"/{path}".endswith(word) or word.endswith(f"/{path}") for word in words)
    ]
