"""Reads the last `check`, and tells whether its answer still holds for what it judged."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.files import Folder, read_document
from evidence.model.check import CapabilityCheck
from evidence.model.config import Config
from evidence.model.errors import EvidenceError, Refusal
from evidence.model.startup import dataclass
from evidence.report.paths import RelativePaths
from evidence.report.saved_check import LastCheck, last_check_path
from evidence.report.text import short
from evidence.rules import last_check as rules
from evidence.source.git.status import working_state
from evidence.source.git.trees import tree_of_index, tree_of_worktree
from evidence.store.project import Project
from evidence.verify.drift import installed_facts
from evidence.verify.search import Search
from evidence.verify.trust import Policy

_TEXTS_WITH_PATHS = ("message", "hint", "why", "path", "base_path")


@dataclass(frozen=True)
class CurrentCheck:
    """The last check while it holds, with the policy and the bundles that it judged."""

    last: LastCheck
    config: Config
    bundles: dict[str, BundleCheck]
    """By capability."""

    @property
    def is_plain(self) -> bool:
        """Whether it judged HEAD, and compared it with nothing."""
        result = self.last.result
        return result.judged == "commit" and not (result.base_sha or "--commit" in self.last.flags)


def read_last_check(project: Project, now: datetime) -> tuple[CurrentCheck | None, str]:
    """Return the last check if it holds. Otherwise say why not, unless there is none that can be read."""
    try:
        last = _parse(read_document(last_check_path(project)))
    except (Refusal, OSError, ValueError, LookupError, TypeError, RecursionError):
        return None, ""
    if last.schema_version != 1:
        return None, ""
    try:
        tree = _tree_today(last, project)
        if not (cause := next(_changes_of_the_tree(last, project, tree, now), "")):
            rows = last.result.capabilities
            judged = {row.capability: row.path for row in rows if row.summary}
            by_path = {path: inspect_bundle(Folder(project.root / path)) for path in set(judged.values())}
            bundles = {name: by_path[path] for name, path in judged.items()}
            check = CurrentCheck(last, project.config_at(tree).config, bundles)
            search = Search.of_checkout(project, check.config, Policy())
            causes = (each for row in rows for each in _changes_of_a_row(row, check, project, search, now))
            if not (cause := next(causes, "")):
                return check, ""
    except EvidenceError as error:
        cause = RelativePaths(project.root).text(error.findings[0].message)
    commit = short(last.result.commit_sha)
    return None, f"No current check. The last one, at `{commit}`, is not shown: {cause}."


def _parse(data: bytes) -> LastCheck:
    """Read check/last.json, with each path made relative to where the project was."""
    paths = RelativePaths(Path("/", json.loads(data)["root"]))

    def relative(part: dict[str, Any]) -> dict[str, Any]:
        notes = (
            {"not_compared": list(map(paths.text, part["not_compared"]))} if "not_compared" in part else {}
        )
        return part | notes | {key: paths.text(part[key]) for key in _TEXTS_WITH_PATHS if key in part}

    return TypeAdapter(LastCheck).validate_python(json.loads(data, object_hook=relative))


def _tree_today(last: LastCheck, project: Project) -> str:
    """Return the commit, or a private one, that the same check would judge now."""
    repository = project.repository
    if last.result.judged == "worktree":
        return tree_of_worktree(repository, project.parsed.config.paths.own_outputs(repository.prefix))
    if last.result.judged == "index":
        return tree_of_index(repository)
    named = repository.commit_named(last.result.commit_sha) if "--commit" in last.flags else None
    return named or project.head


def _changes_of_the_tree(last: LastCheck, project: Project, tree: str, now: datetime) -> Iterator[str]:
    """Yield each reason why the whole check no longer answers for what it judged."""
    repository = project.repository
    commit = repository.real_commit(tree) or ""
    yield from rules.other_source(last.result.commit_sha, last.tree_sha, commit, repository.tree_sha(tree))
    own = project.parsed.config.paths.own_outputs(repository.prefix)
    if rules.judged_checkout(last.result.judged, last.flags):
        yield from rules.edited_since(working_state(repository, own).changed)
    yield from rules.out_of_date(last.finished_at_utc, now)


def _changes_of_a_row(
    row: CapabilityCheck, check: CurrentCheck, project: Project, search: Search, now: datetime
) -> Iterator[str]:
    """Yield each reason why the check's answer for one capability no longer holds."""
    name, last, bundle = row.capability, check.last, check.bundles.get(row.capability)
    policy = check.config.capabilities.get(name)
    record = bundle.require_valid() if bundle and not bundle.findings else None
    yield from rules.other_policy(name, policy, last.finished_at_utc, now)
    yield from rules.other_bundle(row, record)
    if policy and record and row.ok and not row.waived:
        failures = search.failures(policy, record, last.run_id)
        yield from rules.no_longer_proven(name, policy, record, failures, now)
        if "--no-run" not in last.flags:
            yield from rules.other_packages(name, record, installed_facts(project, record))
