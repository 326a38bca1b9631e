"""Names the repository's Python distributions, and lays out the hook for the steps' Pythons."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from evidence.recorder.isolation.hook.installs import NOT_SOURCE, canonical
from evidence.recorder.isolation.hook.paths import RunPaths, join, names_in, read
from evidence.recorder.isolation.hook.programs import Programs

# A manifest below one of these describes a sample or someone else's code.
_FOREIGN = {
    *NOT_SOURCE,
    *("fixtures", "__fixtures__", "__tests__", "__mocks__", "testdata", "test_data", "templates"),
    *("vendor", "_vendor", "vendored", "third_party", "third-party", "node_modules", "site-packages"),
}
_NAMES = {
    "pyproject.toml": (
        r"""(?m)^[ \t]*\[[ \t]*(?:project|tool\.poetry|tool\.flit\.metadata)[ \t]*\].*\n(?:(?!\[).*\n)*?"""
        r"""[ \t]*["']?(?:name|module)["']?[ \t]*=[ \t]*["']([\w.-]+)"""
    ),
    "setup.cfg": r"(?m)^\[metadata\].*\n(?:(?!\[).*\n)*?name[ \t]*[=:][ \t]*([\w.-]+)",
    "setup.py": r"""\bsetup\((?:[^()]|\([^()]*\))*?\bname\s*=\s*["']([\w.-]+)["']""",
}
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
    start(RunPaths(**{places!a}))
else:
    with open({too_old!a}, "a") as file:
        file.write(sys.executable + "\\n")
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
    own = [path for path in found if _FOREIGN.isdisjoint(path.removeprefix(prefix).split("/"))]
    return sorted(own, key=lambda path: (not path.startswith(prefix), path.count("/"), path))


def distributions(snapshot: str, files: Iterable[str], prefix: str) -> dict[str, str]:
    """Each distribution's canonical name, with its folder."""
    found: dict[str, str] = {}
    for manifest in own_manifests(files, tuple(_NAMES), prefix):
        folder, file = os.path.split(manifest)
        if folder in found.values():
            continue
        named = re.search(_NAMES[file], read(join(snapshot, manifest)))
        if named:
            found.setdefault(canonical(named[1]), folder)
        elif file == "setup.py":
            for name in _likely_names(join(snapshot, folder)):
                found.setdefault(canonical(name), folder)
    return found


def _likely_names(project: str) -> list[str]:
    """A setup.py that computes its name takes it from a constant or from its package."""
    constant = r"""(?im)^[ \t]*["']?\w*name_*["']?[ \t]*[=:][ \t]*["']([\w.-]+)["']"""
    names = re.findall(constant, read(project + "/setup.py"))
    for root in (project, project + "/src", project + "/lib"):
        packages = [name for name in names_in(root) if os.path.isfile(f"{root}/{name}/__init__.py")]
        names += [name for name in packages if name not in _FOREIGN]
    return names


def write_hook(places: RunPaths) -> None:
    # A step may itself record a run, so two hooks of two releases can meet in one process.
    package = "_evidence_" + os.urandom(4).hex()
    folder = Path(places.hook_folder)
    (folder / package).mkdir(parents=True)
    for name in os.listdir(_HOOK_FOLDER):
        if name.endswith(".py"):
            (folder / package / name).write_bytes((_HOOK_FOLDER / name).read_bytes())
    text = _SITECUSTOMIZE.format(
        package=package, folder=str(folder), places=vars(places), too_old=_too_old_file(places)
    )
    (folder / "sitecustomize.py").write_text(text)


def too_old_leaks(programs: Programs) -> Iterator[str]:
    """Pythons that ran and could not run the hook, with another copy of this project within reach."""
    for python in sorted(set(read(_too_old_file(programs.places)).splitlines())):
        if copy := programs.foreign_copy(python):
            yield f"a Python older than 3.7 can load this project from {copy}; install the snapshot in a step"


def _too_old_file(places: RunPaths) -> str:
    return places.scratch + "/too-old"
