"""Isolation against what real installers and build backends leave behind."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.recorder.isolation_support import IGNORED, SHOW, Environment, Run

pytestmark = pytest.mark.ecosystem

MODULE = "WHERE = 'original'\ndef main():\n    print(WHERE)\n"
BACKENDS = {
    "setuptools": ("setuptools", "setuptools.build_meta"),
    "hatchling": ("hatchling", "hatchling.build"),
    "flit": ("flit_core", "flit_core.buildapi"),
    "poetry": ("poetry-core", "poetry.core.masonry.api"),
    "pdm": ("pdm-backend", "pdm.backend"),
    "uv": ("uv_build", "uv_build"),
    "meson": ("meson-python", "mesonpy"),
    "scikit-build": ("scikit-build-core", "scikit_build_core.build"),
}
PURE = list(BACKENDS)[:6]
# Installers need the machine's settings to reach a registry.
REGISTRY = {
    name: value
    for name, value in os.environ.items()
    if name.upper().startswith(("PIP_", "UV_", "SSL_", "REQUESTS_")) or name.upper().endswith("_PROXY")
}


def commit(repo, backend="setuptools", package="src/demo", settings="", files=None):
    requirement, module = BACKENDS[backend]
    manifest = (
        f'[build-system]\nrequires = ["{requirement}"]\nbuild-backend = "{module}"\n'
        '[project]\nname = "demo"\nversion = "1"\ndescription = "x"\nrequires-python = ">=3.9"\n'
        f'[project.scripts]\ndemo = "demo:main"\n{settings}\n'
    )
    repo.commit(
        {".gitignore": IGNORED, "pyproject.toml": manifest, f"{package}/__init__.py": MODULE, **(files or {})}
    )


def pip(repo, *arguments):
    environment = repo.path / ".venv"
    if not environment.exists():
        Environment(environment)
    command = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        environment / "bin/python",
        "install",
        "-q",
        *arguments,
    ]
    path = f"{environment}/bin{os.pathsep}{os.environ['PATH']}"
    subprocess.run(command, cwd=repo.path, env={**os.environ, "PATH": path}, check=True)


def start(repo, **options):
    return Run(repo, PATH=os.environ["PATH"], **REGISTRY, **options)


def assert_loads_snapshot(repo):
    run = start(repo)
    run.assert_isolated(run.step(f"cd /; demo; python -c '{SHOW}'"), "snapshot\nsnapshot")
    assert not [path for path in repo.path.glob("**/demo/__pycache__") if ".venv" not in path.parts]
    run.step("python -I -c 'import demo'")
    run.assert_leak("Python loaded")


@pytest.mark.parametrize("backend", PURE)
@pytest.mark.parametrize("layout", ["src", "flat", "plain"])
def test_backends(repo, backend, layout):
    settings = '[tool.uv.build-backend]\nmodule-root = ""' if layout == "flat" else ""
    commit(repo, backend, "demo" if layout == "flat" else "src/demo", settings)
    pip(repo, "." if layout == "plain" else "-e.")
    assert_loads_snapshot(repo)


@pytest.mark.parametrize(
    ("backend", "package", "settings", "options"),
    [
        (
            "setuptools",
            "lib",
            '[tool.setuptools]\npackages = ["demo"]\npackage-dir = {demo = "lib"}',
            ["-e."],
        ),
        ("setuptools", "src/demo", "", ["-e.", "--config-settings=editable_mode=strict"]),
        ("hatchling", "src/demo", "[tool.hatch.build]\ndev-mode-exact = true", ["-e."]),
        ("pdm", "src/demo", '[tool.pdm.build]\neditable-backend = "editables"', ["-e."]),
    ],
    ids=["remap", "strict", "exact", "editables"],
)
def test_other_styles(repo, backend, package, settings, options):
    commit(repo, backend, package, settings)
    pip(repo, *options)
    assert_loads_snapshot(repo)


def test_setup_py_develop(repo):
    setup = "from setuptools import setup\nsetup(name='demo', package_dir={'': 'src'}, packages=['demo'],"
    scripts = " entry_points={'console_scripts': ['demo = demo:main']})"
    repo.commit({".gitignore": IGNORED, "setup.py": setup + scripts, "src/demo/__init__.py": MODULE})
    pip(repo, "setuptools<70")
    subprocess.run([repo.path / ".venv/bin/python", "setup.py", "-q", "develop"], cwd=repo.path, check=True)
    assert_loads_snapshot(repo)


def test_a_namespace_package_behind_a_finder(repo):
    settings = '[tool.setuptools.packages.find]\ninclude = ["ns*"]'
    commit(repo, package="ns/demo", settings=settings)
    pip(repo, "-e.")
    run = start(repo)
    run.assert_isolated(run.step("cd /; python -c 'import ns.demo; ns.demo.main()'"))


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
@pytest.mark.parametrize("backend", ["meson", "scikit-build"])
def test_backends_that_build_the_checkout(repo, backend):
    extension = (
        '#include <Python.h>\nstatic PyModuleDef m = {PyModuleDef_HEAD_INIT, "fast", "original"};\n'
        "PyMODINIT_FUNC PyInit_fast(void) { return PyModule_Create(&m); }\n"
    )
    meson = (
        "project('demo', 'c')\npy = import('python').find_installation(pure: false)\n"
        "py.install_sources('src/demo/__init__.py', subdir: 'demo')\n"
        "py.extension_module('fast', 'fast.c', install: true, subdir: 'demo')\n"
    )
    cmake = (
        "cmake_minimum_required(VERSION 3.18)\nproject(demo C)\n"
        "find_package(Python COMPONENTS Interpreter Development.Module)\n"
        "python_add_library(fast MODULE fast.c WITH_SOABI)\ninstall(TARGETS fast DESTINATION demo)\n"
    )
    commit(repo, backend, files={"fast.c": extension, "meson.build": meson, "CMakeLists.txt": cmake})
    pip(repo, BACKENDS[backend][0], "ninja")
    pip(repo, "--no-build-isolation", "-e.")
    show = "-c 'import demo.fast; print(demo.fast.__doc__)'"
    run = start(repo)
    assert run.step(f"python {show}") == "original", run.errors
    run.assert_leak("installed copy of demo")
    run = start(repo)
    run.assert_isolated(
        run.step(f"python -m venv fresh; fresh/bin/pip -q install .; fresh/bin/python {show}")
    )


TOX = f'[tox]\nenv_list = py\n[testenv]\ncommands = python -c "{SHOW}"\n'
NOX = f"import nox\n@nox.session\ndef t(s):\n    s.install('.')\n    s.run('python', '-c', {SHOW!r})\n"


@pytest.mark.parametrize(
    ("tool", "command"),
    [
        (
            "pip",
            "V=$EVIDENCE_OUT/v; python -m venv $V; $V/bin/pip -q install .; $V/bin/demo",
        ),
        (
            "pip",
            "T=$EVIDENCE_OUT/t; pip -q install --target $T .; PYTHONPATH=$T $T/bin/demo",
        ),
        (
            "build",
            "pyproject-build >&2; python -m venv .; bin/pip -q install dist/*.whl; bin/python -I bin/demo",
        ),
        ("uv", "uv lock -q; uv run -q --locked demo"),
        ("uv", "uv run -q --no-editable demo"),
        ("tox", "tox -qq | head -n 1 || true"),
        ("nox", "nox"),
        ("poetry", "poetry run demo"),
        ("pdm", "pdm run demo"),
    ],
    ids=["venv", "target", "wheel", "uv", "uv wheel", "tox", "nox", "poetry", "pdm"],
)
def test_a_tool_prepares_the_environment(repo, tool, command):
    commit(repo, files={"tox.ini": TOX, "noxfile.py": NOX})
    pip(repo, "-e.", tool)
    run = start(repo, **({"VIRTUAL_ENV": str(repo.path / ".venv")} if tool in ("poetry", "pdm") else {}))
    run.assert_isolated(run.step(command))


def test_a_reused_tox_environment(repo):
    commit(repo, files={"tox.ini": TOX})
    pip(repo, "tox")
    subprocess.run([repo.path / ".venv/bin/tox", "-qq"], cwd=repo.path, check=True)
    run = start(repo)
    run.assert_isolated(run.step(f"tox -qq --skip-pkg-install --workdir {repo.path}/.tox").splitlines()[0])
