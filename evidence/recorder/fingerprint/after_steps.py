"""Adds to a run's environment what only the end of its steps shows: new packages, and the runtime."""

import glob
import os
from collections.abc import Collection, Sequence
from typing import NamedTuple

from evidence.model.environment import STEP, Environment, Package
from evidence.recorder.fingerprint.outdated import InstallCheck
from evidence.recorder.fingerprint.part import PartSurvey
from evidence.recorder.fingerprint.survey import Survey
from evidence.recorder.scenarios import Execution
from evidence.source.dependencies.inventory import Inventory
from evidence.source.dependencies.npm import PLUG_AND_PLAY_FILES
from evidence.source.dependencies.venv import site_folders, venv_settings
from evidence.source.snapshot.build import Snapshot

_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "tox.ini", "noxfile.py")
_VENVS = ("*", ".*", ".tox/*", ".nox/*")
_TARGETS = ("*.dist-info", "*/*.dist-info")  # as `pip install --target` leaves them


class Installed(NamedTuple):
    """What the steps of a run installed."""

    packages: list[Package]
    pythons: list[str]
    """The version of each virtual environment that a step made."""


def complete_environment(
    survey: Survey, installs: InstallCheck | None, snapshot: Snapshot, execution: Execution
) -> Environment:
    """Return the environment that the run records, with the packages that its steps installed.

    `execution` gains the runtimes that have no probe, and the mismatches that the steps did not cure.
    """
    installed = _installed_by_steps(snapshot, survey.known.repository.entries(survey.commit), survey.copied)
    for name, probed in execution.runtimes.items():
        if probed.value and not survey.plan.parts[name].runtime and survey.before_steps.sha256:
            runtimes = _runtimes(survey.parts[name], installed.pythons)
            execution.runtimes[name] = probed._replace(value=", ".join(runtimes) or probed.value)
    packages = [*installed.packages, *survey.installed_since()]
    if installs:
        execution.outdated = installs.remaining(snapshot.top, packages, made_python=bool(installed.pythons))
    return survey.completed({name: probed.value for name, probed in execution.runtimes.items()}, packages)


def _runtimes(part: PartSurvey, own_pythons: list[str]) -> list[str]:
    """Name the interpreters of the test steps, else those of the other steps, else the shell."""
    named = part.runtimes_of(part.test_steps)
    if all(each.is_shell for each in named):
        named += part.runtimes_of(part.scenario.all_steps())
    # An environment that a step made, as uv and tox do, is the one that ran the tests.
    others = [each for each in named if not each.is_shell and not (own_pythons and each.name == "python")]
    found = [f"python {version}" for version in own_pythons] + [
        f"{each.name} {each.version}" for each in others
    ]
    return list(dict.fromkeys(found or (f"{each.name} {each.version}" for each in named)))


def _installed_by_steps(snapshot: Snapshot, committed: Collection[str], copied: Sequence[str]) -> Installed:
    """Find what the steps installed beside the project's manifests and in each `{out}`.

    `copied` is relative to the project root.
    """
    top, root = str(snapshot.top), str(snapshot.root)
    outputs = glob.glob(f"{glob.escape(str(snapshot.top.parent))}/out*")
    inventory, installed = Inventory(top, committed), Installed([], [])
    before = tuple(os.path.normpath(f"{root}/{path}") + "/" for path in copied)
    projects = {os.path.dirname(f"{top}/{path}") for path in committed if path.endswith(_MANIFESTS)}

    def is_new(path: str) -> bool:
        return os.path.exists(path) and not inventory.is_committed(path) and not f"{path}/".startswith(before)

    for folder in sorted({root, *projects, *outputs}):
        for path in filter(is_new, (f"{folder}/{name}" for name in ("node_modules", *PLUG_AND_PLAY_FILES))):
            installed.packages.extend(inventory.tree(path, STEP).packages)
        for metadata in _TARGETS:
            found = filter(is_new, glob.glob(f"{glob.escape(folder)}/{metadata}"))
            for site in set(map(os.path.dirname, found)):
                installed.packages.extend(inventory.site(site, STEP).packages)
        markers = [
            found for each in _VENVS for found in glob.glob(f"{glob.escape(folder)}/{each}/pyvenv.cfg")
        ]
        for venv in map(os.path.dirname, filter(is_new, sorted(markers))):
            settings = venv_settings(venv)
            if version := settings.get("version") or settings.get("version_info"):
                installed.pythons.append(".".join(version.split(".")[:3]))
            for site in site_folders(venv):
                installed.packages.extend(inventory.site(site, STEP).packages)
    return installed
