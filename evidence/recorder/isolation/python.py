"""Names the repository's Python distributions, and lays out the hook for the steps' Pythons."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import tomli

from evidence.recorder.isolation.hook.installs import MANIFESTS, NOT_SOURCE, canonical
from evidence.recorder.isolation.hook.paths import RunPaths, join, names_in, read
from evidence.source.files import table

VENDORED = ("vendor", "_vendor", "vendored", "third_party", "third-party", "node_modules", "site-packages")
# A manifest below one of these describes a sample or someone else's code.
FOREIGN = {
    *NOT_SOURCE,
    *("fixtures", "__fixtures__", "__tests__", "__mocks__", "testdata", "test_data", "templates"),
    *VENDORED,
}
# These hold the members of a workspace, so packages/testing is no folder of samples.
_MEMBER_FOLDERS = ("packages", "libs", "apps", "crates", "modules", "plugins", "projects", "services")
_NAME_PATTERNS = {
    "setup.cfg": r"(?m)^\[metadata\].*\n(?:(?!\[).*\n)*?name[ \t]*[=:][ \t]*([\w.-]+)",
    "setup.py": r"""\bsetup\((?:[^()]|\([^()]*\))*?\bname\s*=\s*["']([\w.-]+)["']""",
}
_NAME_KEYS = (("project", "name"), ("tool", "poetry", "name"), ("tool", "flit", "metadata", "module"))
_HOOK_FOLDER = Path(__file__).parent / "hook"

# Every Python can parse this. It hands over to the sitecustomize that it stands in front of.
_SITECUSTOMIZE = """\
import sys
if sys.version_info >= (3, 7):
    quiet, sys.dont_write_bytecode = sys.dont_write_bytecode, False
    from {package}.startup import RunPaths, start
    sys.dont_write_bytecode = quiet
sys.path[:] = [entry for entry in sys.path if entry != {folder!a}]
if sys.version_info >= (3, 7):
    start(RunPaths(*{places!a}))
this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError as error:
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", this)
"""


def own_manifests(files: Iterable[str], names: tuple[str, ...], prefix: str) -> list[str]:
    """The manifests with these file names that describe this repository's packages, outermost first."""
    found = [path for path in files if path.endswith(names) and os.path.basename(path) in names]
    own = [path for path in found if _is_own(path.removeprefix(prefix).split("/")[:-1])]
    return sorted(own, key=lambda path: (not path.startswith(prefix), path.count("/"), path))


def _is_own(folders: list[str]) -> bool:
    is_member = len(folders) > 1 and folders[-2] in _MEMBER_FOLDERS and folders[-1] not in VENDORED
    return FOREIGN.isdisjoint(folders[:-1] if is_member else folders)


def distributions(snapshot: str, files: Iterable[str], prefix: str) -> dict[str, str]:
    """Each distribution's canonical name, with its folder."""
    found: dict[str, str] = {}
    for manifest in own_manifests(files, MANIFESTS, prefix):
        folder, file = os.path.split(manifest)
        if folder in found.values():
            continue
        if declared := _declared_name(file, read(join(snapshot, manifest)).removeprefix("\ufeff")):
            found.setdefault(canonical(declared), folder)
        elif file == "setup.py":
            for name in _likely_names(join(snapshot, folder)):
                found.setdefault(canonical(name), folder)
    return found


def _declared_name(file: str, text: str) -> str | None:
    if file in _NAME_PATTERNS:
        named = re.search(_NAME_PATTERNS[file], text)
        return named[1] if named else None
    with suppress(tomli.TOMLDecodeError, RecursionError):
        tables = tomli.loads(text)
        for *keys, key in _NAME_KEYS:
            if name := table(tables, *keys).get(key):
                return str(name)
    return None


def _likely_names(project: str) -> list[str]:
    """Guess the name that a setup.py computes: it comes from a constant, or from its package."""
    constant = r"""(?im)^[ \t]*["']?\w*name_*["']?[ \t]*[=:][ \t]*["']([\w.-]+)["']"""
    names = re.findall(constant, read(project + "/setup.py"))
    for root in (project, project + "/src", project + "/lib"):
        packages = [name for name in names_in(root) if os.path.isfile(f"{root}/{name}/__init__.py")]
        names += [name for name in packages if name not in FOREIGN]
    return names


def write_hook(places: RunPaths) -> None:
    """Copy the hook into the run's scratch folder, behind a `sitecustomize` module."""
    # A step may itself record a run, so two hooks of two releases can meet in one process.
    package = "_evidence_" + os.urandom(4).hex()
    folder = Path(places.hook_folder)
    (folder / package / "__pycache__").mkdir(parents=True)
    for file in (*_HOOK_FOLDER.glob("*.py"), *_HOOK_FOLDER.glob("__pycache__/*.pyc")):
        shutil.copy2(file, folder / package / file.relative_to(_HOOK_FOLDER))  # times keep the bytecode valid
    text = _SITECUSTOMIZE.format(package=package, folder=str(folder), places=places.arguments)
    (folder / "sitecustomize.py").write_text(text)
