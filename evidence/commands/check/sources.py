"""Sets up where `check` looks for evidence, and whom it believes."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from evidence.commands.check.candidates import Candidates, LocalRuns, Pins, Source
from evidence.commands.check.reuse import Chooser
from evidence.git.committed import Committed
from evidence.git.merge_base import files_changed
from evidence.model.config import Config, Paths
from evidence.model.errors import UsageError
from evidence.project import Project
from evidence.remote.location import store_url
from evidence.rules.reuse import oldest_run_id
from evidence.signing.options import AnyTrust
from evidence.verify.facts import FactGatherer
from evidence.verify.gate import committed_key
from evidence.verify.trust import Policy, load_policy

if TYPE_CHECKING:
    from evidence.commands.check.stored import StoredRuns


class Choosers(NamedTuple):
    """The choosers of HEAD's evidence and of the base's."""

    head: Chooser
    base: Chooser
    """Without a base, this is HEAD's too."""


def _stored_runs(project: Project, trusted: Config, policy: Policy, oldest: str) -> "StoredRuns | None":
    url = store_url(trusted)
    if not (url or project.artifacts.of_pulled().runs.is_dir()):
        return None
    from evidence.commands.check.stored import StoredRuns

    return StoredRuns(project, url, trusted.store.trusted, policy, oldest)


def choosers(
    project: Project,
    config: Config,
    trusted: Config,
    base: str,
    *,
    trust: AnyTrust = (),
    any_age: bool = False,
) -> Choosers:
    """Build the choosers for HEAD and for the base.

    `config` is HEAD's. With a `base` commit, `trusted` is that commit's: no change vouches for itself.

    Unless `any_age`, the store is asked only for bundles that are young enough to reuse.
    """
    policy, now = _signers(project, trust, trusted, base or project.head), datetime.now(UTC)
    bounds = () if any_age else (oldest_run_id(each, now) for each in config.capabilities.values())
    repository, stored = project.repository, _stored_runs(project, trusted, policy, min(bounds, default=""))
    local = LocalRuns(project, project.artifacts)
    sources: list[Source] = [
        local,
        Pins(project.root, config),
        *([stored] if stored else []),
    ]
    committed = None
    if base:
        moved = [repository.prefix + folder for folder in _moved_into_artifacts(trusted.paths, config.paths)]
        committed = Committed(repository.top, [*files_changed(repository, base, project.head), *moved])

    def chooser(at: Project, *more: Source) -> Chooser:
        gatherer = FactGatherer(at, at.artifacts, policy, lookup=local.lookup)
        return Chooser(at, Candidates([*sources, *more], committed), gatherer, now, stored)

    head = chooser(project)
    if not base:
        return Choosers(head, head)
    return Choosers(head, chooser(project.at(base), LocalRuns(project, project.artifacts.of_base())))


def _moved_into_artifacts(before: Paths, after: Paths) -> list[str]:
    """Name the folders with which a change would pass off what was pulled as local runs or pins."""
    return [
        folder for folder in (after.artifacts, after.baselines) if folder.startswith(f"{before.artifacts}/")
    ]


def _signers(project: Project, trust: AnyTrust, config: Config, commit: str) -> Policy:
    """Load a commit's trusted keys. Where they cannot be had, nothing that needs a signature is reused."""
    with suppress(UsageError):
        return load_policy(trust, config.trust, partial(committed_key, project, commit))
    return Policy(required=True)
