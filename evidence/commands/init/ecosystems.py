"""The kinds of project that `init` knows, and which of them a folder holds."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from evidence.commands.init import compiled, native, node, python, scripting
from evidence.commands.init.detection import ProjectFiles, Proposal
from evidence.commands.init.python_tests import TEST_FILE
from evidence.source.script_files import MAKEFILES


class Ecosystem(NamedTuple):
    name: str
    markers: tuple[str, ...]
    """Files that make a folder a project."""
    sources: tuple[str, ...]
    propose: Callable[[ProjectFiles], Proposal | None]
    tests: str = ""
    """A pattern for the path of a test, where `propose` does not look for any."""
    covers_folders_below: bool = False
    """Whether markers further down belong to the same build."""
    test_text: str = ""
    """A pattern that such a file must also hold, where tests stand among the code."""

    def is_in(self, folder: Path) -> bool:
        return any(os.path.isfile(folder / marker) for marker in self.markers)


class Detected(NamedTuple):
    ecosystem: Ecosystem
    proposal: Proposal
    has_tests: bool


_JVM = (".java", ".kt", ".groovy", ".scala")
_C = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp")
_GRADLE = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
_PYTHON = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "noxfile.py",
    "pytest.ini",
    "Pipfile",
    "manage.py",
)
_JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx")

PYTHON = Ecosystem("python", _PYTHON, (".py",), python.propose, TEST_FILE)
NODE = Ecosystem("node", ("package.json",), _JAVASCRIPT, node.propose)
_NATIVE = Ecosystem(
    "c", ("CMakeLists.txt", "meson.build", "configure.ac", "configure"), _C, native.propose, "", True
)
_MAKE = Ecosystem("make", MAKEFILES, (), native.make, "", True)
ECOSYSTEMS = (
    Ecosystem("rust", ("Cargo.toml",), (".rs",), compiled.cargo, r"\.rs$", True, r"#\[[\w:]*test|```"),
    Ecosystem("go", ("go.mod", "go.work"), (".go",), compiled.go, r"_test\.go$"),
    Ecosystem("maven", ("pom.xml",), _JVM, compiled.maven, r"src/test/", True),
    Ecosystem("gradle", _GRADLE, _JVM, compiled.gradle, r"src/\w*[tT]est/", True),
    NODE,
    PYTHON,
    Ecosystem("perl", ("Makefile.PL", "Build.PL", "cpanfile", "dist.ini"), (".pm", ".t"), scripting.perl),
    Ecosystem("ruby", ("Gemfile", "Rakefile", ".rspec"), (".rb",), scripting.ruby),
    Ecosystem("php", ("composer.json", "phpunit.xml", "phpunit.xml.dist"), (".php",), scripting.php),
    Ecosystem("shell", (), (".sh", ".bash", ".bats"), scripting.bats),
    _NATIVE,
)
# Small projects in these languages often have tests and no marker.
_UNMARKED = ("python", "perl", "ruby", "shell")


def proposals(project: ProjectFiles) -> list[Detected]:
    """What the folder holds, the main project first: that with tests, and of those with most source files."""
    present = [ecosystem for ecosystem in ECOSYSTEMS if ecosystem.is_in(project.root)]
    if _NATIVE in present and project.matching(TEST_FILE) and _builds_a_python_package(project):
        present.remove(_NATIVE)
    found = _ranked(project, present)
    if not any(each.has_tests for each in found):
        unmarked = [each for each in ECOSYSTEMS if each.name in _UNMARKED and each not in present]
        found = [
            each for each in _ranked(project, [*unmarked, _MAKE._replace(sources=_C)]) if each.has_tests
        ] + found
    return found


def _ranked(project: ProjectFiles, ecosystems: list[Ecosystem]) -> list[Detected]:
    found = []
    for ecosystem in ecosystems:
        has_tests = not ecosystem.tests or project.mentions(
            ecosystem.test_text, *project.matching(ecosystem.tests)
        )
        if (has_tests or ecosystem.is_in(project.root)) and (proposal := ecosystem.propose(project)):
            found.append(Detected(ecosystem, proposal, has_tests))
    sources = {
        each.name: sum(path.endswith(each.sources) for path in project.own_files) for each in ecosystems
    }
    return sorted(found, key=lambda each: (not each.has_tests, -sources[each.ecosystem.name]))


def _builds_a_python_package(project: ProjectFiles) -> bool:
    return project.has("setup.py") or "build-system" in project.document("pyproject.toml")
