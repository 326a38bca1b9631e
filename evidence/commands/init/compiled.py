"""Cargo, Go, Maven and Gradle projects."""

import os
import posixpath
import re
import shlex

from evidence.commands.init.detection import ProjectFiles, Proposal, missing, setup_step
from evidence.commands.init.own_command import plan_tests
from evidence.commands.init.runners import Runner
from evidence.commands.init.steps import Toolchain
from evidence.source.scripts import Command

# Maven and Gradle both prefer JAVA_HOME to PATH.
_JAVA_VERSION = '"${JAVA_HOME:+$JAVA_HOME/bin/}java" -version'
# After System.exit(0) Gradle calls the test skipped, runs no other and succeeds. Only a listener sees that.
_GRADLE_GUARD = (
    "allprojects { tasks.withType(Test).all { addTestListener({ suite, result = null -> "
    'if (suite.name.startsWith("Gradle Test Executor") && result?.resultType?.name() == "SKIPPED") '
    'throw new GradleException("The JVM exited before its tests ended.") } as TestListener) } }'
)
_GUARD_FILE = "{out}/guard.gradle"


def cargo(project: ProjectFiles) -> Proposal:
    command = "cargo test" + " --workspace" * ("workspace" in project.document("Cargo.toml"))
    options = ("--no-fail-fast", *["--locked"] * bool(project.nearest("Cargo.lock")))
    tools = Toolchain((Runner("cargo", r"cargo test", {"format": "cargo"}, options),))
    plan = plan_tests(project, tools, [Command(command)])
    workspace = next(project.upwards("Cargo.lock"), "Cargo.lock").removesuffix("Cargo.lock")
    plan.notes += missing("cargo") + project.unignored(workspace + "target")
    return plan.proposal("cargo", [], {"runtime": ["rustc", "--version"]})


def go_modules(project: ProjectFiles) -> list[str]:
    """Return the folders that go.work names."""
    used = re.findall(r'^[ \t]*(?:use[ \t]+)?"?(\.[^\s"]*)"?[ \t]*(?://.*)?$', project.text("go.work"), re.M)
    return [posixpath.normpath(module) for module in used]


def go(project: ProjectFiles) -> Proposal:
    # `./...` stops at a module's border, so each module of a workspace is named.
    packages = ["./..." if module == "." else f"./{module}/..." for module in go_modules(project) or ["."]]
    tools = Toolchain((Runner("go", r"go test", {"format": "go-json"}, ("-count=1", "-json")),))
    plan = plan_tests(project, tools, [Command(shlex.join(["go", "test", "-count=1", "-json", *packages]))])
    plan.notes += missing("go")
    return plan.proposal("go", [], {"runtime": ["go", "version"], "pass_env": ["CC", "CXX", "CGO_*"]})


def maven(project: ProjectFiles) -> Proposal:
    result = {"format": "junit", "path": "**/target/*-reports/TEST-*.xml"}
    runner = Runner("maven", _only_goals("mvnw?", "test|verify|package"), result, ("-B",))
    return _java(project, runner, "mvn", project.unignored("target"))


def gradle(project: ProjectFiles) -> Proposal:
    result = {"format": "junit", "path": "**/build/test-results/*/*.xml"}
    # The daemon would outlive the run, and the build cache would replay old reports.
    options = ("--no-daemon", "--no-build-cache", "--console=plain", "--continue")
    runner = Runner("gradle", _only_goals("gradlew?", r"test|check|build|\w+Test"), result, options)
    return _java(project, runner, "gradle", project.unignored("build", ".gradle"))


def _only_goals(program: str, testing: str) -> str:
    """Return a pattern for a call that tests, and has no goal such as `deploy` beside that."""
    option = r"(?:--file|-f|-P) \S+|-(?!DskipTests|Dmaven\.test\.skip|x$|x |-scan|-daemon|-build-cache)\S+"
    return rf"{program}(?=.* (?:{testing})(?!\S))(?: +(?:{option}|clean|compile|{testing}))+$"


def _java(project: ProjectFiles, runner: Runner, program: str, notes: list[str]) -> Proposal:
    """Plan the tests. The usual command prefers the project's wrapper to the installed program."""
    if not (path := project.nearest(f"{program}w")):
        notes += missing(program)
    elif os.access(project.root / path, os.X_OK):
        program = path if "/" in path else f"./{path}"
    else:
        program = f"sh {path}"  # A wrapper committed from Windows is not executable.
    tools = Toolchain((runner,), lambda text: re.sub(r"^\./(?:mvn|gradle)w\b", program, text))
    plan = plan_tests(project, tools, [Command(shlex.join([*program.split(), *runner.options, "test"]))])
    plan.notes += notes
    if runner.name == "gradle":
        for step in (step for step in plan.steps["test"] if "result" in step):
            option = f"--init-script={_GUARD_FILE}"
            step["command"] += [option] if isinstance(step["command"], list) else f" '{option}'"
        plan.steps["test"].insert(0, setup_step("guard", f"echo '{_GRADLE_GUARD}' > '{_GUARD_FILE}'"))
    return plan.proposal(runner.name, [], {"runtime": _JAVA_VERSION})
