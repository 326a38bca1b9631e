"""Projects that CMake, Meson, Autotools or a plain Makefile builds."""

import posixpath
import re
import shutil
from typing import Any

from evidence.commands.init.detection import ProjectFiles, Proposal, in_steps, missing, setup_step
from evidence.commands.init.runners import CTEST, MESON, RUNNERS, Runner, uncounted
from evidence.commands.init.steps import Plan, Toolchain
from evidence.source.script_files import MAKEFILES
from evidence.source.scripts import Command, Makefile

_COMPILER_SETTINGS = ["CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH"]
_KEYS = {"runtime": "${CC:-cc} --version", "pass_env": _COMPILER_SETTINGS}
_JOBS = "-j4"
# These take no options, so that a Makefile that starts one can be run whole.
_BUILT_TEST = r"|(?:make|ninja) -C \S+ test"
_CTEST = Runner("ctest", CTEST.command + _BUILT_TEST, CTEST.result, env={"CTEST_OUTPUT_ON_FAILURE": "1"})
_MESON = Runner("meson", MESON.command + _BUILT_TEST, MESON.result)
_AUTOMAKE = Runner("automake", r"make(?: -[Cf] \S+)? check", {"format": "automake"}, env={"VERBOSE": "1"})
_TEST_SWITCH = re.compile(
    r"(?!.*(?:fuzz|valgrind|perf|bench|slow|disable|skip|no_))(?:.*[_-])?(?:unit)?test(?:s|ing)?", re.I
)


def propose(project: ProjectFiles) -> Proposal | None:
    """Propose the build system that the checkout was built with, or else one that is installed."""
    found = []
    for build_system, program, trace, runner, configures in (
        (_cmake, "cmake", "CMakeCache.txt", _CTEST, r"\bcmake +(?!--build|--install|-E|-P)\S"),
        (_meson, "meson", "meson-info", _MESON, r"\bmeson setup\b"),
        (_autotools, "make", "config.status", _AUTOMAKE, r"\./configure\b"),
    ):
        if usual := build_system(project):
            was_used = project.has(trace) or any(project.root.glob(f"*/{trace}"))
            is_counted = usual.kind != "make"
            proposal = (is_counted and _wrapper(project, usual.kind, runner, configures)) or usual
            proposal.notes += missing(program)
            found.append((not was_used, not shutil.which(program), proposal))
    return min(found, key=lambda each: each[:2])[-1] if found else None


def _proposal(kind: str, before: list[dict[str, Any]], test: dict[str, Any], *notes: str) -> Proposal:
    return Proposal(kind, in_steps([*before, test]) | _KEYS, list(notes))


def _wrapper(project: ProjectFiles, kind: str, runner: Runner, configures: str) -> Proposal | None:
    """Propose a Makefile's `test`, if it configures the build itself: a snapshot has no build folder."""
    plan, command = Plan(Toolchain((runner,))), project.scripts.follow(Command("make test"))
    if (
        not plan.tools.running(command)
        or not any(re.search(configures, leaf.text) for leaf in command.leaves)
        or "left out" in map(plan.tools.kind, command.leaves)
    ):
        return None
    plan.notes.append("The tests are run as in `make test`.")
    plan.add(command)
    return plan.proposal(kind, [], _KEYS)


def _build_folder(project: ProjectFiles) -> str:
    """Choose a build folder inside the snapshot, as tests often find their data through `..`."""
    is_taken = any(path.lower().partition("/")[0] == "build" for path in project.files)
    return "evidence-build" if is_taken else "build"


def _cmake(project: ProjectFiles) -> Proposal | None:
    lists = sorted(project.matching(r"(?:^|/)CMakeLists\.txt$|\.cmake$"), key=lambda path: path.count("/"))
    enabling = [path for path in lists if project.mentions(r"(?i)enable_testing|include\s*\(\s*CTest", path)]
    if not project.has("CMakeLists.txt") or not enabling:
        return None
    build = _build_folder(project)
    options = {name for path in lists for name in re.findall(r"(?i)option\s*\(\s*(\w+)", project.text(path))}
    switches = [f"-D{name}=ON" for name in sorted(options) if _TEST_SWITCH.fullmatch(name)]
    # CTest sees tests only from the folder that enables them.
    below = posixpath.dirname(enabling[0]) if all(path.endswith(".txt") for path in enabling) else ""
    before = [
        setup_step("configure", ["cmake", "-S", ".", "-B", build, *switches]),
        setup_step("build", ["cmake", "--build", build, _JOBS]),
    ]
    test = CTEST.step(["ctest", "--test-dir", f"{build}/{below}".rstrip("/")])
    return _proposal("cmake", before, test)


def _meson(project: ProjectFiles) -> Proposal | None:
    if not project.has("meson.build"):
        return None
    if not project.mentions(r"\btest\s*\(", *project.matching(r"(?:^|/)meson\.build$")):
        return None
    build = _build_folder(project)
    declared = project.text("meson.options") + project.text("meson_options.txt")
    switches = [
        f"-D{name}={'true' if kind == 'boolean' else 'enabled'}"
        for name, kind in re.findall(
            r"option\s*\(\s*'([\w-]+)'[^)]*?type\s*:\s*'(boolean|feature)'", declared
        )
        if _TEST_SWITCH.fullmatch(name)
    ]
    before = [
        setup_step("configure", ["meson", "setup", build, *switches]),
        setup_step("build", ["meson", "compile", "-C", build]),
    ]
    return _proposal("meson", before, MESON.step(["meson", "test", "-C", build]))


def _autotools(project: ProjectFiles) -> Proposal | None:
    if (
        not {"configure.ac", "configure"} & project.files
        or not {"Makefile.am", "Makefile.in"} & project.files
    ):
        return None
    before = [setup_step("configure", ["./configure"]), setup_step("build", ["make", _JOBS])]
    if "configure" not in project.files:
        before.insert(0, setup_step("generate", ["autoreconf", "--install"]))
    if project.mentions(r"^\s*TESTS\s*\+?=", *project.matching(r"\.am$")):
        return _proposal("automake", before, _AUTOMAKE.step(["make", "check"]))
    target = (
        "check"
        if "Makefile.am" in project.files or not project.mentions(r"^test\s*:", "Makefile.in")
        else "test"
    )
    return _proposal("make", before, {"command": ["make", target]}, uncounted(f"make {target}"))


def make(project: ProjectFiles) -> Proposal | None:
    """Propose `make test`, or else `make check`, which in many projects only lints."""
    makefile = Makefile(next((project.text(name) for name in MAKEFILES if name in project.files), ""))
    target = next(filter(makefile.rule, ("test", "check", "tests")), None)
    if not target:
        return None
    needed, _ = makefile.rule(target) or ([], "")
    before = [setup_step("build", ["make", "all"])] if makefile.rule("all") and not needed else []
    plan = Plan(Toolchain(RUNNERS, left_out="(?!)"))
    plan.add(project.scripts.follow(Command(f"make {target}")))
    runtime = _KEYS["runtime"] if project.matching(r"\.(?:c|cc|cpp|cxx)$") else ["make", "--version"]
    return plan.proposal("make", before, _KEYS | {"runtime": runtime})
