"""The scenario of `init --package`, which builds the file that ships and tests that file."""

import re
import shlex
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from evidence.commands.init import node, python
from evidence.commands.init.detection import PROXIES, ProjectFiles, Proposal, in_steps, setup_step, table
from evidence.commands.init.own_command import plan_tests, tox_settings
from evidence.commands.init.python_launchers import INSTALLER_SETTINGS, normal_name
from evidence.commands.init.runners import PYTEST
from evidence.commands.init.steps import Plan, in_folder
from evidence.source.scripts import Command

_NO_SOURCE = (
    "test|tests|testing|test_*|tests.py|*_test.py|*_tests|conftest.py|manage.py|run*tests.py"
    "|doc|docs|example|examples|scripts|tools"
)
_PYTHON = "{out}/env/bin/python"
_SETTINGS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "pytest.ini")
# Its arguments are "doctests" or "plain", a pattern for what is no source, and the sources that `init` found.
_REMOVE_SOURCES = r"""import fnmatch, os, pathlib, re, shutil, sys, zipfile
wheel = zipfile.ZipFile(next(pathlib.Path(os.environ["EVIDENCE_OUT"]).glob("*.whl")))
os.chdir(os.environ["EVIDENCE_OUT"] + "/tree")
mode, no_source, *sources = sys.argv[1:]
is_test = re.compile(r"(^|/)(tests?/|test_|tests[.]py$|conftest[.]py$)|_test[.]py$").search
names = {name for name in wheel.namelist() if ".dist-info/" not in name and not is_test(name)}
if not names:
    sys.exit("The wheel holds no code, so the tests cannot test it.")
files = [path for path in pathlib.Path().rglob("*") if not path.is_dir()]
modules = [path for path in files if path.suffix == ".py" and path.is_file() and not is_test(str(path))]
tops = {path.parts[0] for path in modules if path.parts[1:] in ((), ("__init__.py",))}
sources += [top for top in tops if not any(fnmatch.fnmatchcase(top, each) for each in no_source.split("|"))]
# Each module of the wheel shows where its package came from.
homes = set()
for path in modules:
    for depth in range(len(path.parts)):
        if (name := "/".join(path.parts[depth:])) in names and wheel.read(name) == path.read_bytes():
            homes.add(pathlib.Path(*path.parts[: depth + 1]))
            break
kept = set()
for source in sorted({*map(pathlib.Path, sources), *homes}):
    inside = [path for path in files if source == path or source in path.parents]
    if mode == "doctests" or any(path.suffix == ".py" and is_test(str(path)) for path in inside):
        kept.add(source)
    elif source.is_dir() and not source.is_symlink():
        shutil.rmtree(source)
    for path in inside:
        if not (source in kept and is_test(str(path))):
            path.unlink(missing_ok=True)
# Tests and doctests inside a package are run where they stand, among the wheel's files.
for home in homes & kept:
    wheel.extractall(home.parent, [name for name in wheel.namelist() if name.split("/")[0] == home.name])
"""
_LINK_PACKAGES = """\
import glob, importlib.metadata as metadata, os
[site] = glob.glob(os.environ["EVIDENCE_OUT"] + "/env/lib/python*/site-packages")
own = {each.name for each in metadata.distributions(path=[site])}
for each in metadata.distributions():
    for top in {file.parts[0] for file in each.files or ()} - {"..", "__pycache__"}:
        if each.name not in own and not os.path.lexists(f"{site}/{top}"):
            os.symlink(each.locate_file(top), f"{site}/{top}")
"""
_LOAD_ENTRY_POINTS = r"""const fs = require("fs"), { spawnSync } = require("child_process");
const leaves = (each) => (each && typeof each === "object" ? Object.values(each).flatMap(leaves) : [each]);
let count = 0;
for (const name of Object.keys(require("./package.json").dependencies)) {
  const home = `./node_modules/${name}/`, json = JSON.parse(fs.readFileSync(home + "package.json"));
  const files = fs.readdirSync(home, { recursive: true }), bins = leaves(json.bin);
  const entries = leaves([json.exports ?? json.main ?? (json.bin ? null : "index.js"), json.types, json.bin]);
  for (const entry of new Set(entries.filter(Boolean))) {
    const [start, end] = entry.replace(/^\.\//, "").split("*");
    const matches = files.filter((it) => it.startsWith(start) && it.endsWith(end) && /\.\w+$/.test(it));
    for (const file of end === undefined || !matches.length ? [start] : matches) {
      const script = `const file = require.resolve(process.argv[1]);
        if (/\\.[cm]?js$/.test(file)) import(require("url").pathToFileURL(file)).then(() => process.exit())`;
      const isBin = bins.includes(entry), options = { encoding: "utf8", input: "", timeout: 30000 };
      const [program, ...words] = isBin ? [home + file, "--help"] : ["node", "-e", script, home + file];
      const run = spawnSync(program, words, options);
      // A program may refuse --help, so only a file that it cannot load fails it.
      const unloaded = /MODULE_NOT_FOUND|ERR_REQUIRE_ESM|ENOENT.*node_modules|syntax ?error|ReferenceError/i;
      const isBad = isBin ? unloaded.test((run.stderr ??= `${run.error}`)) || !run.pid : run.status !== 0;
      const peer = /Cannot find (?:package|module) '((?:@[^/]+\/)?[^/']+)/.exec(run.stderr)?.[1];
      const skip = isBad && json.peerDependenciesMeta?.[peer]?.optional ? ` # SKIP needs ${peer}` : "";
      console.log(`${isBad && !skip ? "not ok" : "ok"} ${++count} - ${name}/${file}${skip}`);
      if (isBad) console.log(run.stderr.replace(/^/gm, "# "));
    }
  }
}
console.log(`1..${count}`);
"""


def propose(project: ProjectFiles) -> Proposal | None:
    """Propose a scenario for the project's wheel or npm package, or return None if it ships neither."""
    pyproject = project.document("pyproject.toml")
    settings = table(pyproject, "tool", "uv") | table(pyproject, "tool", "poetry")
    is_built = project.has("setup.py") or {"project", "build-system"} & pyproject.keys()
    if is_built and False not in (settings.get("package"), settings.get("package-mode")):
        return _wheel(project)
    return _tarballs(project) if project.has("package.json") else None


def _wheel(project: ProjectFiles) -> Proposal:
    """Test the wheel in a new environment, from a copy of the snapshot that has no sources."""
    found, notes, sources = python.Python(project), list[str](), _sources(project)
    # The project's call of its runner is kept. What surrounds it, and coverage, are about the sources.
    tools = found.toolchain()
    calls = plan_tests(project, tools, found.tests.commands).calls
    plan = Plan(replace(tools, start=_in_new_environment))
    for call in calls:
        env = {name: value for name, value in call.env.items() if name != "PYTHONPATH"}
        text = call.text + " --no-cov" * (PYTEST.is_in(call.text) and found.environment.has("pytest_cov"))
        plan.add(Command(text, f"{{out}}/tree/{call.folder}".removesuffix("/."), env))
    has_doctests = project.mentions("--doctest-modules", *_SETTINGS) or any(
        "--doctest-modules" in call.text for call in calls
    )
    remove = [
        _PYTHON,
        "-I",
        "-c",
        _REMOVE_SOURCES,
        "doctests" if has_doctests else "plain",
        _NO_SOURCE,
        *sources,
    ]
    steps = [
        setup_step("copy", ["cp", "-R", ".", "{out}/tree"]),
        *_build_and_install(found, notes),
        setup_step("without-sources", remove),
    ]
    for step in plan.steps["test"]:
        step["command"] = f"export PATH={{out}}/env/bin:$PATH; {step['command']}"
        step["env"] |= {"PYTHONPATH": "{out}/tree/src" if "src" in sources else "{out}/tree"}
    # With tox or nox, the user's environment need not hold the runner.
    keys = found.keys([] if found.launcher() else notes)
    keys |= {"pass_env": INSTALLER_SETTINGS, "products": ["{out}/*.whl"]}
    return Proposal("wheel", in_steps(steps + plan.steps["test"]) | keys, notes)


def _build_and_install(found: python.Python, notes: list[str]) -> list[dict[str, Any]]:
    """Return the steps that put the wheel, and what its tests need, into the new environment."""
    environment, start = found.environment, [*found.uv, found.environment.python]
    if found.uv or (environment.can_run("uv") and not environment.has("pip")):
        build, install = (
            ["uv", "build", "--wheel", "--out-dir", "{out}"],
            f"uv pip install --python {_PYTHON}",
        )
    else:
        build = [*start, "-m", "pip", "wheel", "--no-deps", "--use-pep517", "--wheel-dir", "{out}", "."]
        install = f"{environment.python} -m pip --python {_PYTHON} install"
    install = f"{shlex.join(start)} -m venv --without-pip {{out}}/env\n{install}"
    if not found.launcher():
        linking = setup_step("dependencies", [*start, "-I", "-c", _LINK_PACKAGES])
        return [
            setup_step("build", build),
            setup_step("install", f"{install} --no-deps {{out}}/*.whl"),
            linking,
        ]
    # tox and nox keep no environment whose packages could be shared.
    extras = table(found.project.document("pyproject.toml"), "project", "optional-dependencies")
    tox = {key: re.sub(r"(?<!\S)#.*|.*\{.*", "", text) for key, text in tox_settings(found.project).items()}
    usual = [name for name in ("test", "tests", "testing") if name in extras][:1]
    chosen = ",".join(re.findall(r"[\w.-]+", tox.get("extras", "")) or usual)
    lines = filter(None, map(str.strip, tox.get("deps", "").splitlines()))
    needed = [word for line in lines for word in (line.split() if line[0] == "-" else [line])]
    needed += [f"--group={name}" for name in re.findall(r"[\w.-]+", tox.get("dependencygroups", ""))]
    if not needed:
        notes.append("The step `install` adds pytest beside the wheel. Add what else the tests need.")
    wheel = f'"$(echo {{out}}/*.whl)[{chosen}]"'.replace("[]", "")
    return [
        setup_step("build", build),
        setup_step("install", f"{install} {wheel} {shlex.join([*needed, 'pytest'])}"),
    ]


def _sources(project: ProjectFiles) -> list[str]:
    """Return the top-level paths that hold the project's own Python code."""
    name = normal_name(str(table(project.document("pyproject.toml"), "project").get("name")))
    settings = "\n".join(map(project.text, _SETTINGS))
    places = " ".join(re.findall(r"(?:where|package[-_]dir|packages|from|pythonpath)\W*=.*", settings))
    known = {"src", "lib", "python", name, name.partition("_")[0], *re.findall(r"[\w-]+", places)}
    tops = {path.partition("/")[0] for path in project.files if path.endswith(".py") and "/" in path}
    found = (top for top in tops if top in known or f"{top}/__init__.py" in project.files)
    return sorted(top for top in found if not any(fnmatchcase(top, each) for each in _NO_SOURCE.split("|")))


def _in_new_environment(text: str) -> str:
    """Have the new environment's Python run a command that starts a runner."""
    text = re.sub(
        r"^(?:python\S* +(?:-[WX] *\S+ +)*)?(?:(?:-m +)?coverage +run(?: +-(?!m )\S+)* +)?",
        "",
        python.bare(text),
    )
    text = re.sub(r"^django-admin\b", "-m django", re.sub(r"^py\.?test\b", "-m pytest", text))
    return f"{_PYTHON} {text}" if re.match(r"-|\S+\.py\b", text) else text


def _tarballs(project: ProjectFiles) -> Proposal | None:
    """Pack each public package, install them in an empty project, and load their entry points."""
    space, notes = node.Workspace(project), list[str]()
    public = [each for each in space.members or [space.top] if not each.manifest.get("private")]
    if not (public := [each for each in public or [space.top] if "version" in each.manifest]):
        return None
    steps, keys = space.install(notes)
    steps += space.build(public, always=True)
    pack = {
        "pnpm": ["pnpm", "pack", "--pack-destination", "{out}"],
        "bun": ["bun", "pm", "pack", "--destination", "{out}"],
    }.get(space.manager, ["npm", "pack", "--pack-destination", "{out}"])
    if space.is_new_yarn:  # npm would leave its `workspace:` versions in the package.
        pack = ["yarn", "pack", "--out", "{out}/%s-%v.tgz"]
    steps.append(setup_step("folder", ["mkdir", "{out}/app"]))
    steps += [setup_step(f"pack{node.label(each)}", in_folder(pack, each.folder)) for each in public]
    install = "cd {out}/app && echo {} > package.json && npm install --no-audit --no-fund ../*.tgz"
    load = f"cd {{out}}/app && node - <<'END'\n{_LOAD_ENTRY_POINTS}END"
    steps += [setup_step("install", install), {"name": "load", "command": load, "result": {"format": "tap"}}]
    keys |= {"pass_env": ["npm_config_*", "NPM_CONFIG_*", *PROXIES], "products": ["{out}/*.tgz"]}
    return Proposal("npm package", in_steps(steps) | keys, notes)
