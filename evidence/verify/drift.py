"""Gathers the packages that the checkout has for a scenario, for the gate's `dependency_drift`."""

import platform
from contextlib import suppress
from functools import lru_cache

from evidence.model.bundles import Record
from evidence.model.environment import COPY, VENV, Package
from evidence.model.errors import UsageError
from evidence.rules.drift import InstalledFacts
from evidence.source.dependencies.inventory import Inventory
from evidence.source.dependencies.venv import site_folders, venv_folder
from evidence.source.git.copies import resolve_copies
from evidence.store.project import Project


def installed_facts(project: Project, record: Record) -> InstalledFacts:
    """Read the packages in the scenario's `venv` and `copy`, where the checkout has those.

    It only reads files, as the gate runs in jobs that hold keys.
    """
    packages: dict[str, list[Package]] = {}
    recorded = {package.origin for package in record.runs[0].environment.packages}
    with suppress(UsageError):  # The scenario or what it copies is gone.
        parts = project.config_at(project.head).scenarios(record.manifest.scenario).values()
        venvs = [venv_folder(project.root, part.venv) for part in parts if part.venv]
        if venvs and all(venvs) and record.runs[0].environment.sha256:
            sites = [site for venv in venvs for site in site_folders(str(venv))]
            packages[VENV] = [
                each for site in sites for each in _inventory(project).site(site, VENV).packages
            ]
        if COPY in recorded:
            copies = resolve_copies(
                project.repository, [pattern for part in parts for pattern in part.copied]
            )
            trees = [_inventory(project).tree(str(project.root / path), COPY) for path in copies]
            packages[COPY] = [each for tree in trees for each in tree.packages]
    return InstalledFacts(packages, platform.system().lower(), platform.machine())


@lru_cache(maxsize=1)
def _inventory(project: Project) -> Inventory:
    repository = project.repository
    return Inventory(
        str(repository.top), repository.entries(project.head), repository.worktrees(), contents=False
    )
