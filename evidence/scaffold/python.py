"""Python projects. pytest runs unittest's tests too."""

import glob
import re
import shutil
from pathlib import PurePosixPath
from typing import Any

from evidence.model.findings import join_truncated
from evidence.scaffold.detection import JUNIT, ProjectFiles, Proposal, missing, table

_RESULT = {"format": "junit", "path": JUNIT}
_SITE = "{out}/site"
_NEEDS_A_BUILD = re.compile(r"(?:\.so|^_\w+_editable(?:_loader)?\.py),", re.M)
_NO_DATA = re.compile(r"\..*|__pycache__|.*\.(?:py|pyc|so|c|egg-info)")
_ENVIRONMENTS = (".venv", "venv", "env", ".env")
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "pytest.toml")
_PYTEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
_UNITTEST_FILE = re.compile(r"(?:^|/)test(?:s|[A-Z0-9][^/]*)?\.py$")


def has_tests(project: ProjectFiles) -> bool:
    return any(_PYTEST_FILE.search(path) or _UNITTEST_FILE.search(path) for path in project.files)


def propose(project: ProjectFiles) -> Proposal:
    arguments = ["-m", "pytest", f"--junitxml={JUNIT}"]
    has_settings = project.has("pytest.ini") or any(
        re.search(r"^\[(?:tool[.:])?pytest", project.text(name), re.M) for name in _PYTEST_SETTINGS
    )
    if not has_settings and any(map(_UNITTEST_FILE.search, project.files)):
        arguments += ["-o", "python_files=test*.py *_test.py"]  # unittest finds files that pytest would not
    found = (path for name in _ENVIRONMENTS for path in project.upwards(f"{name}/pyvenv.cfg"))
    existing = min(found, key=lambda path: path.count("/"), default="").removesuffix("/pyvenv.cfg")
    has_lock = project.has("pyproject.toml") and any(project.upwards("uv.lock"))
    if has_lock and not _is_ready_without_uv(project, existing):
        return _uv(project, arguments)
    return _pytest(project, arguments, existing)


def _has_pytest(project: ProjectFiles, venv: str) -> bool:
    return any((project.root / venv).glob("lib/*/site-packages/pytest"))


def _is_ready_without_uv(project: ProjectFiles, venv: str) -> bool:
    """A project may ship uv.lock to someone who works with pip."""
    made_by_uv = re.search(r"^uv *=", project.text(f"{venv}/pyvenv.cfg"), re.M)
    return bool(venv) and _has_pytest(project, venv) and not (made_by_uv and shutil.which("uv"))


def _pytest(project: ProjectFiles, arguments: list[str], existing: str) -> Proposal:
    venv = existing or ".venv"
    python = "python" if existing or shutil.which("python") else "python3"
    scenario: dict[str, Any] = {
        "command": [python, *arguments],
        "result": _RESULT,
        "runtime": [python, "--version"],
        "venv": venv,
    }
    notes = project.unignored(venv) if existing else []
    if not existing:
        notes.append(
            f"There is no {venv}, so the tests run with the `{python}` on PATH, which needs pytest and the "
            "project's dependencies. Set `venv` if your environment is elsewhere."
        )
    elif not _has_pytest(project, venv):
        notes.append(f"Install pytest: `{venv}/bin/python -m pip install pytest`.")
    packages = {PurePosixPath(path).parent for path in project.files if path.endswith("/__init__.py")}
    ignored = list(map(PurePosixPath, project.repository.ignored_files()))
    if existing and _is_installed_with_extensions(project, venv):
        scenario = _building_first(scenario)
        notes.append("This project has compiled code, so a first step builds the snapshot with pip.")
    elif generated := _generated_modules(ignored, packages):
        scenario["copy"] = generated
        notes.append("Ignored modules are listed under `copy`. Build them again when their sources change.")
    if data := _ignored_data(ignored, packages):
        notes.append(
            "The snapshot lacks ignored files. If tests need these, list them under `copy`: "
            + join_truncated(data)
        )
    if any("__pycache__/" in path for path in project.files):
        notes += project.unignored("__pycache__")
    return Proposal("pytest", scenario, notes)


def _is_installed_with_extensions(project: ProjectFiles, venv: str) -> bool:
    """No snapshot can stand in for such a copy, nor for one whose import hook builds the checkout."""
    if not any((project.root / venv).glob("lib/*/site-packages/pip")):
        return False
    return any(
        project.document(str(origin)).get("url") == project.root.as_uri()
        and _NEEDS_A_BUILD.search(project.text(str(origin.with_name("RECORD"))))
        for origin in (project.root / venv).glob("lib/*/site-packages/*.dist-info/direct_url.json")
    )


def _building_first(scenario: dict[str, Any]) -> dict[str, Any]:
    """The build goes to {out}, so that the user's environment stays as it is."""
    install = ["python", "-m", "pip", "install", "--quiet", "--no-deps", "--target", _SITE, "."]
    test = {"command": scenario["command"], "env": {"PYTHONPATH": _SITE}, "result": _RESULT}
    steps = [{"name": "build", "command": install, "setup": True}, {"name": "test", **test}]
    return {"runtime": scenario["runtime"], "venv": scenario["venv"], "pass_env": ["PIP_*"], "steps": steps}


def _generated_modules(ignored: list[PurePosixPath], packages: set[PurePosixPath]) -> list[str]:
    """Ignored modules in the project's packages, such as _version.py, and extensions built in place."""
    modules = set()
    for path in ignored:
        if path.suffix == ".py" and path.parent in packages and not _PYTEST_FILE.search(path.name):
            modules.add(glob.escape(str(path)))
        elif path.suffix == ".so" and (path.parent in packages or str(path.parent) in (".", "src")):
            # The rest of the name says which Python and machine it was built for.
            stem, tagged, _ = path.stem.partition(".")
            modules.add(glob.escape(str(path.parent / stem)) + (".*.so" if tagged else ".so"))
    return sorted(modules)


def _ignored_data(ignored: list[PurePosixPath], packages: set[PurePosixPath]) -> list[str]:
    """Ignored files inside the project's packages that are no modules, such as compiled translations."""
    return [
        str(path)
        for path in ignored
        if not _NO_DATA.fullmatch(path.name) and not packages.isdisjoint(path.parents)
    ]


def _uv(project: ProjectFiles, arguments: list[str]) -> Proposal:
    pyproject = project.document("pyproject.toml")
    options = ["--locked"] if project.nearest("uv.lock") else []
    if table(pyproject, "tool", "uv", "workspace"):
        options.append("--all-packages")
    scenario = {
        "command": ["uv", "run", *options, *_pytest_options(pyproject), "python", *arguments],
        "result": _RESULT,
        "runtime": ["uv", "run", "--quiet", "--no-sync", "python", "--version"],
    }
    notes = missing("uv") + (project.unignored(".venv") if project.has(".venv") else [])
    return Proposal("uv", scenario, notes)


def _pytest_options(pyproject: dict[str, Any]) -> list[str]:
    """What makes uv install pytest, which by default it takes only from the dependencies and `dev`."""
    groups = table(pyproject, "dependency-groups")
    by_default = (
        table(pyproject, "project").get("dependencies"),
        table(pyproject, "tool", "uv").get("dev-dependencies"),
        groups.get("dev"),
    )
    if any(map(_holds_pytest, by_default)):
        return []
    extras = table(pyproject, "project", "optional-dependencies")
    for option, choices in (("--group", groups), ("--extra", extras)):
        if names := [name for name in choices if _holds_pytest(choices[name])]:
            return [option, min(names, key=lambda name: not name.startswith("test"))]
    return ["--with", "pytest"]


def _holds_pytest(requirements: object) -> bool:
    return isinstance(requirements, list) and any(str(each).startswith("pytest") for each in requirements)
