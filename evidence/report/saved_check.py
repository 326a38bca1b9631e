"""Keeps the answer of the last `check` among the artifacts, for `report`. Nothing is decided from it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from evidence.bundle.disk import replace_file
from evidence.model import layout
from evidence.model.check import CheckResult
from evidence.model.errors import UsageError
from evidence.model.startup import dataclass
from evidence.store.folders import refuse_foreign
from evidence.store.project import Project


@dataclass(frozen=True, kw_only=True)
class LastCheck:
    """check/last.json."""

    schema_version: int = 1
    run_id: str
    """Drawn as the check ended, so a run with a greater id came after it."""
    finished_at_utc: str
    root: str
    """Where the project was, as the result's paths are absolute."""
    tree_sha: str = ""
    """The tree that was judged. Empty before 2.0.0."""
    flags: tuple[str, ...]
    """The arguments that `check` was given."""
    result: CheckResult


def last_check_path(project: Project) -> Path:
    return project.artifacts.runs.with_name(layout.CHECK_FOLDER) / layout.LAST_CHECK


def forget_last_check(project: Project) -> None:
    """Remove it, so that a check which never ends does not leave an older answer standing."""
    with suppress(OSError, UsageError):
        last_check_path(project).unlink()


def save_last_check(project: Project, result: CheckResult, flags: Sequence[str]) -> None:
    """Save it if that can be done. A check's answer does not depend on it."""
    path = last_check_path(project)
    last = LastCheck(
        run_id=layout.new_run_id(),
        finished_at_utc=layout.utc_now(),
        root=str(project.root),
        tree_sha=project.repository.tree_sha(project.head),
        flags=tuple(flags),
        result=result,
    )
    with suppress(OSError, UsageError):
        refuse_foreign(path.parent, lambda name: name in (".gitignore", path.name))
        path.parent.mkdir(parents=True, exist_ok=True)
        if not (ignore := path.with_name(".gitignore")).exists():
            replace_file(ignore, b"*\n")
        replace_file(path, json.dumps(asdict(last)).encode())
