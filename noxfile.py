"""`nox` runs every check that CI does. The other sessions are run by name."""

import json
import os
import shutil
from pathlib import Path

import nox

nox.options.sessions = ["lint", "types", "layers", "schemas", "tests", "build", "self_gate"]
nox.options.reuse_venv = "yes"

MATRIX = "docs/CAPABILITY_MATRIX.md"
OFFLINE_TESTS = ("-m", "not ecosystem and not firefox and not interop and not minio and not dask")


@nox.session
def tests(session: nox.Session) -> None:
    """The test suite. It needs no network."""
    session.install("-e", ".[test]")
    cached = {"PYTHONDONTWRITEBYTECODE": None}  # The tests start the tool hundreds of times.
    session.run("pytest", "-q", "-n", "auto", *OFFLINE_TESTS, *session.posargs, env=cached)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff, on all code."""
    session.install("ruff~=0.17.8")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def types(session: nox.Session) -> None:
    """Strict mypy, on the source."""
    session.install("-e", ".[cloud,sigstore]", "mypy~=2.5.0", "types-psutil", "types-PyYAML")
    session.run("mypy")


@nox.session
def layers(session: nox.Session) -> None:
    """Imports point down the layers."""
    session.install("import-linter>=2.18")
    session.run("lint-imports", "--no-cache")


@nox.session
def schemas(session: nox.Session) -> None:
    """schemas/ matches the models. `nox -s schemas -- --write` makes it so."""
    session.install("-e", ".")
    session.run("python", "tools/schemas.py", *session.posargs)


@nox.session(reuse_venv=False)
def build(session: nox.Session) -> None:
    """Build the wheel, and use it away from the source."""
    session.install("build")
    scratch = Path(session.create_tmp()).resolve()
    session.run("python", "-m", "build", "--outdir", str(scratch), silent=True)
    session.install(*map(str, scratch.glob("*.whl")))
    with session.chdir(scratch):
        session.run("evidence", "demo", silent=True)
        session.run("evidence", "validate", "--self-test", silent=True)


@nox.session
def self_gate(session: nox.Session) -> None:
    """This project's own pins hold, and its matrix is current. No release decision."""
    session.install("-e", ".")
    session.run("evidence", "gate", "--allow-stale")
    session.run("evidence", "matrix", "--check", MATRIX)


@nox.session
def release(session: nox.Session) -> None:
    """Check, pin and release this project with itself. Commit baselines/ and the matrix afterwards."""
    session.install(
        "-e", ".[test]", "ruff~=0.17.8", "mypy~=2.5.0", "types-psutil", "types-PyYAML", "import-linter>=2.18"
    )
    # The bundles are committed, so they get a PATH that says nothing of this machine.
    env = {"PATH": "/usr/local/bin:/usr/bin:/bin"}
    env |= {
        name: None
        for name in os.environ
        if "CERT" in name or "_CA" in name or name.endswith(("_HOME", "_ROOT"))
    }
    session.run("evidence", "check", "--pin", env=env)
    output = Path(session.create_tmp()) / "release.tar.zst"
    session.run("evidence", "release", "--output", str(output), *session.posargs, env=env)
    session.run("evidence", "validate", str(output))
    session.run("evidence", "matrix", "--output", MATRIX)


@nox.session
def ecosystems(session: nox.Session) -> None:
    """`init` and `run` on real projects and toolchains, installed from package registries."""
    runners = ("coverage", "django", "nox", "pytest-json-ctrf", "pytest-rerunfailures", "ruff", "tox")
    session.install("-e", ".[test]", "uv", *runners)
    # These go last on PATH, each in an environment of its own. Compilers, Node and Ruby are the system's.
    tools = session.cache_dir.resolve() / "ecosystems"
    places = {"UV_TOOL_DIR": str(tools / "environments"), "UV_TOOL_BIN_DIR": str(tools / "bin")}
    for tool in ("poetry", "hatch", "pdm[locked]", "pipenv", "meson", "ninja"):
        if not shutil.which(tool.partition("[")[0]):
            session.run("uv", "tool", "install", "--quiet", tool, env=places)
    managers = [name for name in ("pnpm@9", "yarn@1") if not shutil.which(name.partition("@")[0])]
    if managers and shutil.which("npm"):
        session.run("npm", "install", "--silent", "--global", f"--prefix={tools}", *managers, external=True)
    if shutil.which("npm"):
        packages = "ava bun c8 eslint @microsoft/eslint-formatter-sarif jest mocha tap tape vitest"
        session.run(
            "npm", "install", "--silent", f"--prefix={tools / 'js'}", *packages.split(), external=True
        )
    last = (tools / "bin", tools / "js" / "node_modules" / ".bin")
    env = {"PATH": os.pathsep.join([session.bin, os.environ["PATH"], *map(str, last)])}
    chosen = ("-m", "ecosystem", "--ignore=tests/check/test_real_projects.py")  # `services` runs those.
    session.run("pytest", "-q", "-rs", "-n", "auto", *chosen, *session.posargs, env=env)


def conda_forge(session: nox.Session, name: str, *packages: str) -> Path:
    """Install packages once, in a folder of their own. Returns its `bin`."""
    folder = session.cache_dir.resolve() / name
    if not (folder / "conda-meta").is_dir():
        session.run(
            "micromamba",
            "create",
            "-y",
            "-q",
            "-p",
            str(folder),
            "-c",
            "conda-forge",
            *packages,
            external=True,
        )
    return folder / "bin"


@nox.session
def pythons(session: nox.Session) -> None:
    """The installed tool under conda-forge's Pythons and those that uv has. Or name some after `--`."""
    session.install("-e", ".[test]", "uv")
    found = list(session.posargs)
    if not found:
        found += [str(conda_forge(session, f"python{v}", f"python={v}") / "python") for v in ("3.11", "3.14")]
        options = ("--only-installed", "--managed-python", "--output-format=json")
        listed = json.loads(session.run("uv", "python", "list", ">=3.11", *options, silent=True, stderr=None))
        found += {os.path.realpath(python["path"]) for python in listed}
    session.run(
        "pytest", "-q", "tests/ecosystems/test_pythons.py", env={"TEST_PYTHONS": os.pathsep.join(found)}
    )


@nox.session
def sandbox(session: nox.Session) -> None:
    """Real projects, and a real Redis, inside bubblewrap."""
    session.install("-e", ".[test]")
    path = [session.bin, os.environ["PATH"]]
    if not shutil.which("redis-server"):
        path.append(str(conda_forge(session, "redis", "redis-server")))
    session.run(
        "pytest",
        "-q",
        "-rs",
        "tests/ecosystems/test_sandboxed_projects.py",
        env={"PATH": os.pathsep.join(path)},
    )


@nox.session
def services(session: nox.Session) -> None:
    """`check` on a Python and Node monorepo, and on a service with Postgres, Redis and two Pythons."""
    session.install("-e", ".[test]", "uv")
    folders = [session.bin, os.environ["PATH"]]
    for name, packages in {"3.11": ["postgresql", "redis-server", "nodejs"], "3.12": []}.items():
        prefix = session.cache_dir.resolve() / f"services-{name}"
        if not prefix.exists():
            wanted = ("-c", "conda-forge", f"python={name}", *packages)
            session.run("micromamba", "create", "-y", "-q", "-p", str(prefix), *wanted, external=True)
        folders.insert(1, str(prefix / "bin"))
    session.run(
        "pytest", "-q", "-rs", "tests/check/test_real_projects.py", env={"PATH": os.pathsep.join(folders)}
    )


@nox.session
def interop(session: nox.Session) -> None:
    """cosign verifies our signatures, and actionlint accepts our workflows."""
    session.install("-e", ".[test]")
    programs = session.cache_dir.resolve() / "interop"
    path = f"{programs / 'bin'}{os.pathsep}{os.environ['PATH']}"
    if not all(shutil.which(name, path=path) for name in ("cosign", "actionlint")):
        packages = ("-c", "conda-forge", "cosign>=3.0.4", "actionlint")
        session.run("micromamba", "create", "-y", "-q", "-p", str(programs), *packages, external=True)
    session.run("pytest", "-q", "-m", "interop", env={"PATH": f"{session.bin}{os.pathsep}{path}"})


def _path_with_minio(session: nox.Session) -> str:
    programs = session.cache_dir.resolve() / "minio"
    path = os.pathsep.join([session.bin, os.environ["PATH"], str(programs / "bin")])
    if not shutil.which("minio", path=path):
        packages = ("-c", "conda-forge", "minio-server")
        session.run("micromamba", "create", "-y", "-q", "-p", str(programs), *packages, external=True)
    return path


@nox.session
def stores(session: nox.Session) -> None:
    """The stores' tests, against a real MinIO on loopback."""
    session.install("-e", ".[test]")
    session.run("pytest", "-q", "-m", "minio", *session.posargs, env={"PATH": _path_with_minio(session)})


@nox.session
def dask(session: nox.Session) -> None:
    """`--dask`, against a real scheduler and workers on loopback."""
    session.install("-e", ".[test,dask]")
    session.run("pytest", "-q", "-m", "dask", "tests/cluster", *session.posargs)


@nox.session(reuse_venv=False)
def bench(session: nox.Session) -> None:
    """Paired runs against peers. Name benchmarks after `--` to run only those."""
    session.install(".[cloud,dask,test]", "in-toto==3.1.0", "bagit==1.9.0", "diff-cover==12.1.0", "uv")
    peers = session.cache_dir.resolve() / "peers"
    packages = ("--ignore-scripts", "--no-audit", "nx@24.1.1", "turbo@2.11.18", "pnpm@10.34.10")
    session.run("npm", "install", "--prefix", str(peers), *packages, external=True)
    path = os.pathsep.join([_path_with_minio(session), str(peers / "node_modules/.bin")])
    session.run("python", "tools/bench.py", *session.posargs, env={"PATH": path})


@nox.session
def faults(session: nox.Session) -> None:
    """A kill and a full disk at every write of every command, and the slow tests of the limits."""
    session.install("-e", ".[test]")
    session.run("pytest", "-q", "-n", "auto", "tests/faults", env={"FAULT_POINTS": "all"})


@nox.session
def fuzz(session: nox.Session) -> None:
    """Fuzz the parsers for a bounded time."""
    session.install("-e", ".", "atheris")
    session.run("python", "tools/fuzz.py", *session.posargs)


@nox.session
def firefox(session: nox.Session) -> None:
    """Test the report in Firefox, which must be on PATH."""
    if not (shutil.which("firefox-esr") or shutil.which("firefox")):
        session.error("Install Firefox, as with `apt-get install firefox-esr`.")
    session.install("-e", ".[test]")
    session.run("pytest", "-q", "-m", "firefox", "tests/report", *session.posargs)


@nox.session
def screenshot(session: nox.Session) -> None:
    """Remake docs/report.png. It needs chromium."""
    session.install("-e", ".[test]", "coverage", "pillow")
    session.run("python", "-m", "tools.screenshot")


@nox.session
def mutants(session: nox.Session) -> None:
    """Mutation-test the rules and the validator."""
    session.install("-e", ".[test]")
    for arguments in [session.posargs] if session.posargs else [["checks"], ["rules"]]:
        session.run("python", "-m", "tools.mutate", *arguments)
