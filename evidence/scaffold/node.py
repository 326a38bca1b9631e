"""Projects with a package.json: Jest, Vitest and `node --test`, under npm, pnpm or Yarn."""

import posixpath
import re
from fnmatch import fnmatchcase
from typing import Any

from evidence.scaffold.detection import ProjectFiles, Proposal, missing, table

_RUNNERS = {
    "vitest": r"\bvitest(?:\.mjs)?(?:\s|$)",
    "jest": r"\b(?:jest(?:\.js)?|(?:react-scripts|craco) test)(?:\s|$)",
    "node": r"(?:\s|^)--test(?:\s|$)",
}
_LOCK_FILES = {"package-lock.json": "npm", "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "workspaces")


def propose(project: ProjectFiles) -> Proposal | None:
    """None if no package has a test runner that is known here."""
    manager, workspace = _package_manager(project)
    members = _members(project)
    notes = missing(manager)
    tested = {".": runner} if (runner := _runner(project, ".")) else {}
    # A root that names no runner, as with `npm test --workspaces`, leaves the testing to its members.
    for member in [] if tested else members:
        if runner := _runner(project, member):
            tested[member] = runner
        elif _script(project, member, "test"):
            notes.append(f"Add a step for {member}: its test runner is unknown.")
    if not tested:
        return None
    steps = [_test_step(project, manager, folder, runner, notes) for folder, runner in tested.items()]
    scenario: dict[str, Any] = {"runtime": ["node", "--version"]}
    if workspace or members or any(map(project.document("package.json").get, _DEPENDENCIES)):
        steps.insert(0, {"name": "dependencies", "command": _setup(project, manager), "setup": True})
        installed = [f"{folder}/node_modules" for folder in members] + ["node_modules"] * bool(workspace)
        folders = [workspace + "node_modules", *filter(project.has, installed)]
        notes += project.unignored(*folders)[:1]
        if manager == "npm":
            scenario["copy"] = folders
            notes += [] if project.has(folders[0]) else ["Run `npm install` first: node_modules is missing."]
    if len(steps) == 1:
        del steps[0]["name"]
    scenario = steps[0] | scenario if len(steps) == 1 else scenario | {"steps": steps}
    return Proposal(next(iter(tested.values())), scenario, notes)


def _package_manager(project: ProjectFiles) -> tuple[str, str]:
    """Its name, and the way up to the workspace that this package is a member of: "" or "../../"."""
    for manifest in project.upwards("package.json"):
        folder = manifest.removesuffix("package.json")
        patterns = _member_patterns(project, folder)
        here = posixpath.relpath(project.root, project.root / folder)
        if not folder or _is_member(here, patterns):
            for name, manager in _LOCK_FILES.items():
                if project.has(folder + name):
                    return manager, folder
    return "npm", ""


def _member_patterns(project: ProjectFiles, folder: str) -> list[str]:
    listed = project.document(folder + "package.json").get("workspaces")
    listed = table(listed).get("packages", listed)
    block = re.search(
        r"^packages:.*((?:\n[ \t#-].*|\n)*)", project.text(folder + "pnpm-workspace.yaml"), re.M
    )
    if block:
        listed = re.findall(r"""^[ \t]*-[ \t]*["']?([^\s"']+)""", block[1], re.M)
    return [str(pattern) for pattern in listed] if isinstance(listed, list) else []


def _is_member(folder: str, patterns: list[str]) -> bool:
    member = False
    for pattern in patterns:
        wanted = posixpath.normpath(pattern.removeprefix("!"))
        if fnmatchcase(folder, wanted) and ("**" in wanted or folder.count("/") == wanted.count("/")):
            member = not pattern.startswith("!")
    return member


def _members(project: ProjectFiles) -> list[str]:
    patterns = _member_patterns(project, "")
    packages = (posixpath.dirname(path) for path in project.files if path.endswith("/package.json"))
    return sorted(each for each in packages if "node_modules/" not in each and _is_member(each, patterns))


def _setup(project: ProjectFiles, manager: str) -> list[str]:
    """npm can check a copied node_modules. The others install afresh, mostly from their caches."""
    if manager == "npm":
        return ["npm", "ls"]
    is_modern_yarn = "__metadata:" in project.text(next(project.upwards("yarn.lock"), "yarn.lock"))
    return [
        manager,
        "install",
        "--immutable" if manager == "yarn" and is_modern_yarn else "--frozen-lockfile",
    ]


def _script(project: ProjectFiles, folder: str, name: str) -> str:
    return str(table(project.document(f"{folder}/package.json"), "scripts").get(name, ""))


def _runner(project: ProjectFiles, folder: str) -> str | None:
    """The runner that the test script names, or else one that its other scripts or dependencies do."""
    package = project.document(f"{folder}/package.json")
    test = _script(project, folder, "test")
    clues = [test, *(_script(project, folder, name) for name in re.findall(r"\brun(?: -\S+)* (\S+)", test))]
    if (not test or "no test specified" in test) and not _member_patterns(project, f"{folder}/"):
        clues += table(package, "devDependencies").keys() & _RUNNERS.keys()
    return next((name for clue in clues for name in _RUNNERS if re.search(_RUNNERS[name], clue)), None)


def _test_step(
    project: ProjectFiles, manager: str, folder: str, runner: str, notes: list[str]
) -> dict[str, Any]:
    name = "test" if folder == "." else "test-" + re.sub(r"[^A-Za-z0-9_.-]", "-", folder)[-90:]
    stem = "{out}/" + ("" if folder == "." else f"{name}-")
    option = {"npm": "--prefix", "pnpm": "--dir", "yarn": "--cwd"}[manager]
    program = [manager] if folder == "." else [manager, option, folder]
    script = _script(project, folder, "test")
    result = {"format": "junit", "path": stem + "junit.xml"}
    if runner == "node":
        env = {"NODE_OPTIONS": _node_reporters(script, result["path"])}
        return {"name": name, "command": [*program, "test"], "result": result, "env": env}
    # Options given to a script reach only its last command.
    if re.search(_RUNNERS[runner], re.split(r"[;&|]", script)[-1]):
        command = [*program, "test", *["--"] * (manager == "npm")]
    else:
        script = ""
        workspace = [] if folder == "." else ["--workspace", folder]
        direct = {"npm": ["npm", "exec", "--no", *workspace, "--"], "pnpm": [*program, "exec"]}
        command = [*direct.get(manager, [*program, "run"]), runner]
        notes.append(
            f"The step `{name}` calls {runner} itself, as no `test` script ends with it: check its options."
        )
    if runner == "jest":
        result = {"format": "jest-json", "path": stem + "jest.json"}
        options = ["--ci", "--json", f"--outputFile={result['path']}"]
    else:
        options = ["--run", "--reporter=default", "--reporter=junit", f"--outputFile.junit={result['path']}"]
    command += [option for option in options if option not in script.split()]
    return {"name": name, "command": command, "result": result}


def _node_reporters(script: str, report: str) -> str:
    """Options after a list of files are taken for files, so these go in the environment.

    Each reporter needs a destination, the script's own too.
    """
    junit = f'--test-reporter=junit --test-reporter-destination="{report}"'
    if "--test-reporter-destination" in script:
        return junit
    spec = "" if "--test-reporter" in script else " --test-reporter=spec"
    return f"{junit}{spec} --test-reporter-destination=stdout"
