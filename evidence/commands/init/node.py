"""Projects with a package.json, under npm, pnpm, Yarn or Bun: workspaces, installs and builds."""

import json
import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from evidence.commands.init.detection import ProjectFiles, Proposal, missing, setup_step, table
from evidence.commands.init.runners import BATS, NODE_RUNNERS, Runner
from evidence.commands.init.steps import Plan, Toolchain, in_folder, quoted_script
from evidence.commands.init.workflows import jobs_with_tests
from evidence.source.scripts import Command, Scripts, plain_words, script_call

_LOCK_FILES = {
    "package-lock.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
# How each manager runs a program of the package, and a line of shell that may use such programs.
_EXECUTE = {
    "npm": ("npm exec --no --", "npm exec --no --call"),
    "pnpm": ("pnpm exec", "pnpm exec sh -c"),
    "yarn": ("yarn run", "yarn exec -- sh -c"),
    "bun": ("bun run", "bun run sh -c"),
}
_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies", "workspaces")
_BUILDS = re.compile(
    r"\b(?:build|compile|bundle|generate|tsc(?!.*--noEmit)|babel|rollup|webpack|tshy|tsup)\b"
)
_TESTS_MEMBERS = (
    r"^(?=.*\btest(?![\w:-]))(?!.* lint)(?:.* )?(?:(?:p?npm|yarn|bun)\b.* "
    r"(?:-r|--recursive|-ws?|(?:--)?workspaces?|--filter|-F)\b|(?:turbo|lerna|nx) )"
)
_TEST_CALL = Runner("script", r"(?:npm|pnpm|yarn|bun(?= run))(?: run)? test", {})
_UNIT_CALL = Runner("unit", r"(?:npm|pnpm|yarn|bun)(?: run)? (test[:-]unit)", {})
_ONLY_FOR_GIT = re.compile(r"husky|git-hooks|lefthook|hooksPath|only-allow")
_MOCHA_REPORTER = r"""(?:\s-R|\breporter)["']?[\s=:]+["']?(?!spec|dot|list|min|progress|nyan|mochawesome)\w"""


class Package:
    """The package.json in one folder, and the manager that runs its scripts."""

    def __init__(self, project: ProjectFiles, folder: str, manager: str) -> None:
        self.project, self.folder, self.manager = project, folder, manager
        self._reader = Scripts(project.files, project.text, manager)
        self.manifest = project.document(f"{folder}/package.json")
        self.name = str(self.manifest.get("name"))
        self.scripts = self._reader.package_scripts(folder)
        kinds = ("dependencies", "devDependencies", "peerDependencies")
        self.uses = [name for kind in kinds for name in table(self.manifest, kind)]
        self.test = self.script("test", "test:unit")

    def script(self, *names: str) -> Command | None:
        """Return the call of the first of these scripts that the package has."""
        name = next(filter(self.scripts.__contains__, names), None)
        return self._reader.follow(Command(script_call(self.manager, name), self.folder)) if name else None

    def test_as_in_ci(self, calls: list[Command], env: Mapping[str, str]) -> Command | None:
        """Return the package's test command with `env`, and with what a workflow's `calls` add to it."""
        own = [call for call in calls if call.folder == self.folder]
        # A `test` that CI passes over for the unit tests often needs a browser, or no longer works.
        if len(own) == 1 and (unit := re.fullmatch(_UNIT_CALL.command, own[0].text)):
            is_part = self.test and any(leaf.name == unit[1] for leaf in self.test.leaves)
            if unit[1] in self.scripts and not is_part:
                text = script_call(self.manager, unit[1])
                return self._reader.follow(Command(text, self.folder, {**env, **own[0].env}))
        own = [call for call in own if _TEST_CALL.is_in(call.text)]
        # Each of several calls may run only a part of the tests.
        if "test" not in self.scripts or len(own) != 1:
            usual = _test_command(self)
            return usual and self._reader.follow(Command(usual.text, self.folder, env))
        [call], dashes = own, " --" * (self.manager == "npm")
        options = rf"{dashes}(?: --(?!shard|filter|recursive)\w[\w=.,:/-]*)+"
        given = re.fullmatch(f"{_TEST_CALL.command}({options})", call.text)
        text = script_call(self.manager, "test") + (given[1] if given else "")
        return self._reader.follow(Command(text, self.folder, {**env, **call.env}))

    @property
    def is_built(self) -> bool:
        """Whether the checkout holds an entry point that git ignores, and so a snapshot lacks."""
        entries = json.dumps([self.manifest.get(key) for key in ("main", "module", "exports", "bin")])
        paths = (posixpath.normpath(f"{self.folder}/{path}") for path in re.findall(r'"([^"]+)"', entries))
        return any(f"{path}/".startswith(tuple(self.project.ignored)) for path in paths)


class Workspace:
    """A package, its members if it has any, and the manager that installs them."""

    def __init__(self, project: ProjectFiles) -> None:
        self.project = project
        self.above, self.lock, self.manager = _installer(project)
        self.is_new_yarn = "__metadata:" in project.text(self.lock)
        self.top = Package(project, ".", self.manager)
        self.members = [Package(project, folder, self.manager) for folder in members_of(project)]

    def calls_in_ci(self) -> list[Command]:
        """Return the calls of test scripts in the workflow's job that tests these packages."""
        own = {f"{each.folder}/" for each in self.members}
        project = replace(self.project, others=tuple(set(self.project.others) - own))
        whole = Toolchain((_TEST_CALL, Runner("all", f"{_TESTS_MEMBERS}.*", {})))
        any_part = Toolchain((Runner("part", r"(?:npm|pnpm|yarn|bun)(?: run)? test[:-]\S+", {}),))
        for tools in (whole, any_part):
            for _, job in jobs_with_tests(project, tools):
                return list(filter(tools.runner, job.leaves))
        return []

    def install(self, notes: list[str]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        """Return the steps that give a snapshot its dependencies, and the scenario's keys."""
        project, keys = self.project, {"runtime": ["bun" if self.manager == "bun" else "node", "--version"]}
        notes += missing(self.manager)
        if not (self.above or self.members or any(map(self.top.manifest.get, _DEPENDENCIES))):
            return self._generate(), keys
        below = [f"{each.folder}/node_modules" for each in self.members] + ["node_modules"] * bool(self.above)
        folders = [self.above + "node_modules", *filter(project.has, below)]
        notes += project.unignored(*folders)[:1]
        if self.manager != "npm":
            # These install afresh, mostly from their caches, and run the install scripts themselves.
            frozen = "--immutable" if self.is_new_yarn else "--frozen-lockfile"
            copy = [self.lock] * project.repository.is_ignored(Path(self.lock))
            return [
                setup_step("dependencies", [self.manager, "install", frozen]),
                *self._generate(),
            ], keys | {"copy": copy}
        notes += [] if project.has(folders[0]) else ["Run `npm install` first: node_modules is missing."]
        check: str | list[str] = ["npm", "ls"]
        if self.above or self.members:
            # The snapshot's folders are newer than npm's record of what it installed. npm would walk the
            # workspace's links instead, and it crashes on one that leads back to the top.
            check = f"touch -c {self.above}node_modules/.package-lock.json && npm ls"
        return [setup_step("dependencies", check), *self._generate()], keys | {"copy": folders}

    def _generate(self) -> list[dict[str, Any]]:
        """Make generated code from the snapshot. A copied node_modules holds that of an older commit."""
        steps, schemas = [], self.project.matching(r"\.prisma$")
        for package in [self.top, *self.members]:
            below = ("prisma/", "schema.prisma") if package is self.top else f"{package.folder}/"
            # Prisma's client is made by the install script of a dependency, or by hand.
            if "prisma" in package.uses and any(each.startswith(below) for each in schemas):
                command = [*_EXECUTE[self.manager][0].split(), "prisma", "generate"]
                steps.append(setup_step(f"prisma{label(package)}", in_folder(command, package.folder)))
            # `npm run install` also runs preinstall and postinstall.
            hooks = ("install",) if "install" in package.scripts else ("preinstall", "postinstall")
            for name in (*hooks, "prepare") if self.manager == "npm" else ():
                steps += self.script_step(package, name)
        return steps

    def script_step(self, package: Package, *names: str) -> list[dict[str, Any]]:
        """Return a setup step for the first of these scripts, unless it only installs git's hooks."""
        script = package.script(*names)
        if not script or all(_ONLY_FOR_GIT.search(leaf.text) for leaf in script.leaves):
            return []
        return [setup_step(script.name + label(package), in_folder(script.text.split(), package.folder))]

    def build(self, needed: list[Package], *, always: bool = False) -> list[dict[str, Any]]:
        """Return steps that build these packages and those that they use, each after its dependencies.

        Unless `always` is set, a package is built only if the checkout holds its build output.
        """
        by_name, order, seen = {each.name: each for each in [self.top, *self.members]}, [], set()

        def add(package: Package) -> None:
            if package not in seen:
                seen.add(package)
                for name in filter(by_name.__contains__, package.uses):
                    add(by_name[name])
                order.append(package)

        for package in needed:
            add(package)
        used = {name for each in order for name in each.uses}
        steps = {
            each: self.script_step(each, "build", "compile")
            for each in order
            if always or (each.is_built and (each.name in used or not _test_builds(each)))
        }
        # A member with no build script of its own is built from the top.
        if any(each.is_built and not own for each, own in steps.items()):
            steps = {self.top: self.script_step(self.top, "build", "compile")} | steps
        return [step for own in steps.values() for step in own]

    def start(self, text: str) -> str:
        """Make one command of a script find the package's programs, as it does inside the script."""
        words = plain_words(text) or [""]
        if words[0] in ("npm", "pnpm", "yarn", "bun"):
            return text
        program, shell = _EXECUTE[self.manager]
        is_own = words[0] in self.top.uses or self.project.has(f"{self.above}node_modules/.bin/{words[0]}")
        return f"{program} {text}" if is_own and words[0] else f"{shell} {quoted_script(text)}"


def propose(project: ProjectFiles) -> Proposal | None:
    """Propose the scenario of a package or workspace, or return None if nothing in it has tests."""
    space = Workspace(project)
    top, members = space.top, [each for each in space.members if _test_command(each)]
    plan = Plan(Toolchain((*NODE_RUNNERS, BATS), space.start, left_out=_TESTS_MEMBERS if members else "(?!)"))
    calls = space.calls_in_ci()
    command = top.test_as_in_ci(calls, {}) if top.test or not _member_patterns(project, "") else None
    if command and command != _test_command(top):
        plan.notes.append(f"The tests are run as in your workflow: `{command.text}`.")
    kinds = set(map(plan.tools.kind, command.leaves)) if command else set()
    # A runner at the top finds the members' tests too, unless the script also calls theirs.
    if command and plan.tools.running(command) and "left out" not in kinds:
        members = []
    if command and members and not plan.tools.running(command):
        plan.add(command, prepares=True)
    elif command:
        plan.add(command, likely=_likely_runner(top))
    # The members' steps stand in for the command that tests them all, so they get its variables.
    callers = [*(command.leaves if command else []), *calls]
    env = next((each.env for each in callers if re.search(_TESTS_MEMBERS, each.text)), {})
    for member in members:
        own = member.test_as_in_ci(calls, env) or Command("")
        plan.add(own, label(member), likely=_likely_runner(member))
    if not plan.steps:
        return None
    before, keys = space.install(plan.notes)
    if not _test_builds(top):
        before += space.build(members or [*space.members, top])
    return plan.proposal(plan.runner.name if plan.runner else space.manager, before, keys)


def label(package: Package) -> str:
    """Return what sets the names of a member's steps apart."""
    return "" if package.folder == "." else "-" + re.sub(r"[^A-Za-z0-9_.-]", "-", package.folder)[-80:]


def _test_builds(package: Package) -> bool:
    leaves = package.test.leaves if package.test else []
    return any(_BUILDS.search(f"{leaf.name} {leaf.text}") for leaf in leaves)


def _test_command(package: Package) -> Command | None:
    """Return the package's test script, or without one, the call of a runner that it has."""
    names = [each.name for each in NODE_RUNNERS if each.name in set(package.uses) - {"node", "tape", "bun"}]
    if package.manager == "bun" and package.project.mentions("bun:test", *_test_files(package)):
        names.append("bun test")
    return package.test or (Command(names[0], package.folder) if names and _test_files(package) else None)


def _test_files(package: Package) -> list[str]:
    below = "" if package.folder == "." else re.escape(package.folder + "/")
    pattern = re.compile(rf"{below}.*(?:test|spec).*\.(?:[cm]?[jt]sx?|coffee)$")
    return list(filter(pattern.match, package.project.files))


def _likely_runner(package: Package) -> Runner | None:
    """Return the runner behind a script that names none: the only one that the package has.

    One of the workspace's counts if the package's tests import it. Its usual output must be readable.
    """
    project, tests = package.project, _test_files(package)
    shared = table(project.document("package.json"), "devDependencies")
    found = [
        runner
        for runner in NODE_RUNNERS
        if runner.name in set(package.uses) - {"node", "bun"}
        or (runner.name in shared and project.mentions(f"""['"]@?{runner.name}['"/]""", *tests))
    ]
    if not tests or len(found) != 1 or "|" in package.scripts.get("test", ""):
        return None
    settings = project.matching(r"(?:^|/)(?:\.mocharc\.\w+|mocha\.opts|package\.json)$")
    is_unreadable = found[0].name == "mocha" and project.mentions(_MOCHA_REPORTER, *settings)
    return found[0] if found[0].can_be_wrapped and not is_unreadable else None


def _installer(project: ProjectFiles) -> tuple[str, str, str]:
    """Return the way up to the installed folder, such as "" or "../../", its lock file and its manager."""
    for manifest in project.upwards("package.json"):
        folder = manifest.removesuffix("package.json")
        here = posixpath.relpath(project.root, project.root / folder)
        if not folder or _is_member(here, _member_patterns(project, folder)):
            if project.has(folder + "node_modules/.package-lock.json"):
                return folder, "", "npm"
            for name, manager in _LOCK_FILES.items():
                if project.has(folder + name):
                    return folder, folder + name, manager
    return "", "", "npm"


def _member_patterns(project: ProjectFiles, folder: str) -> list[str]:
    listed = project.document(folder + "package.json").get("workspaces")
    listed = table(listed).get("packages", listed)
    with suppress(yaml.YAMLError, RecursionError):
        listed = table(yaml.load(project.text(folder + "pnpm-workspace.yaml"), yaml.BaseLoader)).get(
            "packages", listed
        )
    return [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []


def _is_member(folder: str, patterns: list[str]) -> bool:
    member = False
    for pattern in patterns:
        wanted = posixpath.normpath(pattern.removeprefix("!"))
        if fnmatchcase(folder, wanted) and ("**" in wanted or folder.count("/") == wanted.count("/")):
            member = not pattern.startswith("!")
    return member


def members_of(project: ProjectFiles) -> list[str]:
    """The folders of a workspace's packages."""
    patterns = _member_patterns(project, "")
    packages = (posixpath.dirname(path) for path in project.files if path.endswith("/package.json"))
    return sorted(each for each in packages if "node_modules/" not in each and _is_member(each, patterns))
