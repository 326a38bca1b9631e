"""Finds the commit's file of each test, and the line at which it failed.

Runners name a test's place in many ways: by a path from some folder, a module, a class or a package.
A place that fits several files is left empty.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property

from evidence.model.tally import Case, LoadFailure, Tally
from evidence.readers.cases import SEPARATOR, SNAPSHOT

_NAMED_BY_MODULE = (".py", ".java", ".kt", ".scala", ".groovy", ".cs", ".rb", ".php")
_PATH = re.compile(
    r"""(?<![\w$@./+-])(?:file://)?([\w$@./+-]{1,300}\.\w{1,10})\b(?:(?::|"?,? (?:on )?line )(\d{1,9}))?"""
)
_LOOKS_LIKE_A_TEST = re.compile(r"(?i)test|spec|\.t$|\.bats$")
_AVA_SEPARATOR = " \u203a "
_GO_FUNCTION = re.compile(r"^func (\w+)\(", re.MULTILINE)
_RUBY_GROUP = re.compile(
    r"""^[ \t]*(?:class|module|(?:\w+\.)?describe)[ (]+(?:["']([^"'\n]+)|([\w:]+))""", re.MULTILINE
)


class Places:
    """Resolves what runners print to `files`, which are paths from the repository's top.

    `read` returns the text of one of them. `prefix` is the project's folder, with its slash.
    """

    def __init__(self, files: Collection[str], read: Callable[[str], str], prefix: str) -> None:
        self._files, self._read, self._prefix = files, read, prefix
        self._file = cache(self._find_file)
        self._go_tests = cache(self._find_go_tests)
        self._rust_root = cache(self._find_rust_root)

    def fill_in(self, tally: Tally, reader: str) -> None:
        """Give each test and each load failure of a tally its file, and each failed test its line."""
        ruby = dict.fromkeys(("minitest", "test-unit"), self._ruby_file)
        file_of = {"go-json": self._go_file, "cargo": self._rust_file, **ruby}.get(reader, self._file_of)
        for index, case in enumerate(tally.cases):
            file = file_of(case)
            place = self._failed_at(case.message, file) if case.status == "failed" else ""
            if file != case.file or place:
                tally.cases[index] = case._replace(file=file, failed_at=place)
        tally.load_failures = [each._replace(file=self._culprit(each)) for each in tally.load_failures]

    def _file_of(self, case: Case) -> str:
        if not case.file and _AVA_SEPARATOR in case.name:
            return self._ava_file(case.name.rpartition(_AVA_SEPARATOR)[0].replace(_AVA_SEPARATOR, "/"))
        group, separator, _ = case.name.partition(SEPARATOR)
        return self._file(case.file or (group if separator else ""))

    def _culprit(self, failure: LoadFailure) -> str:
        """Return the file that did not load: the runner's word, or else the test file in the error."""
        named = [file for file, _ in self._mentioned(failure.message)]
        tests = filter(_LOOKS_LIKE_A_TEST.search, named)
        return self._file(failure.file) or next(tests, next(iter(named), ""))

    def _failed_at(self, message: str, own: str) -> str:
        """Return the first `file:line` of a message that is in the test's own file, or else in any test's."""
        places = [(file, line) for file, line in self._mentioned(message, own) if line]
        best = [place for place in places if place[0] == own] or [
            place for place in places if _LOOKS_LIKE_A_TEST.search(place[0])
        ]
        return ":".join(best[0]) if best else ""

    def _mentioned(self, message: str, near: str = "") -> Iterator[tuple[str, str]]:
        for path, line in _PATH.findall(message):
            if f"/{near}".endswith("/" + path.removeprefix("./")):
                yield near, line
            elif file := self._by_path(path):
                yield file, line

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for file in self._files:
            index[_folded(_less_suffix(file.rpartition("/")[2]))].append(file)
        return index

    def _find_file(self, said: str) -> str:
        if said.startswith(SNAPSHOT):
            return said.removeprefix(SNAPSHOT)  # It may be one that a step compiled.
        return said and (self._by_path(said) or self._by_module(said))

    def _by_path(self, said: str) -> str:
        if said.startswith(SNAPSHOT):
            return path if (path := said.removeprefix(SNAPSHOT)) in self._files else ""
        return self._only(self._ending_in(said), said) if "." in said else ""

    def _ending_in(self, said: str) -> list[str]:
        path = posixpath.normpath(said)
        namesakes = self._by_stem.get(_folded(_less_suffix(path.rpartition("/")[2])), ())
        return [file for file in namesakes if f"/{file}".endswith(f"/{path}")]

    def _by_module(self, said: str) -> str:
        """Resolve a dotted name, whose last parts may be classes inside the file."""
        parts = re.split(r"[.$\\]", said)[:30]
        for length in range(len(parts), 0, -1):
            path = "/".join(parts[:length])
            found = [
                file
                for file in self._by_stem.get(_folded(parts[length - 1]), ())
                if file.endswith(_NAMED_BY_MODULE) and _is_module(file, path)
            ]
            if found:
                return self._only(found, path + posixpath.splitext(found[0])[1])
        return ""

    def _only(self, files: list[str], path: str) -> str:
        """Choose among files that end in this path: the one from the project's folder, or the only one."""
        near = posixpath.normpath(self._prefix + path)
        return near if near in files else files[0] if len(files) == 1 else ""

    def _ava_file(self, path: str) -> str:
        """Where AVA runs several files, it leads each title with the file's path less what marks a test."""
        folder, slash, stem = path.rpartition("/")
        files = [
            file
            for name in (stem, f"{stem}.test", f"{stem}.spec", f"test-{stem}")
            for suffix in (".js", ".cjs", ".mjs", ".ts")
            for file in self._ending_in(folder + slash + name + suffix)
            if _LOOKS_LIKE_A_TEST.search(file)
        ]
        return files[0] if len(files) == 1 else ""

    def _ruby_file(self, case: Case) -> str:
        """Find the test file that declares the modules, classes and `describe` blocks of a test's name."""
        groups = case.name.split(SEPARATOR)[:-1]
        declaring = sorted(filter(None, map(self._ruby_groups.get, groups)), key=len)
        files = set.intersection(*declaring) if declaring else set()
        files = files & {self._file(".".join(groups))} or files
        return files.pop() if len(files) == 1 else ""

    @cached_property
    def _ruby_groups(self) -> dict[str, set[str]]:
        index = defaultdict(set)
        for file in self._files:
            if file.endswith(".rb") and _LOOKS_LIKE_A_TEST.search(file):
                for names in _RUBY_GROUP.findall(self._read(file)):
                    for name in "".join(names).split(SEPARATOR):
                        index[name].add(file)
        return index

    def _go_file(self, case: Case) -> str:
        package, _, test = case.name.partition(SEPARATOR)
        return self._go_tests(package).get(test.partition("/")[0], "")

    @cached_property
    def _go_packages(self) -> dict[str, list[str]]:
        """The test files of each package, by its import path."""
        modules = {
            posixpath.dirname(file): found[1]
            for file in self._ending_in("go.mod")
            if (found := re.search(r'^module\s+"?([^\s"]+)', self._read(file), re.MULTILINE))
        }
        packages = defaultdict(list)
        for file in (file for file in self._files if file.endswith("_test.go")):
            top = folder = posixpath.dirname(file)
            while top and top not in modules:
                top = posixpath.dirname(top)
            packages[f"{modules.get(top)}/{folder[len(top) :].lstrip('/')}".rstrip("/")].append(file)
        return packages

    def _find_go_tests(self, package: str) -> dict[str, str]:
        files: dict[str, str] = {}
        for file in self._go_packages.get(package, ()):
            for name in _GO_FUNCTION.findall(self._read(file)):
                files[name] = "" if name in files else file  # Build tags let two files define it.
        return files

    def _rust_file(self, case: Case) -> str:
        """Follow a test's modules down from its target's first file."""
        binary, _, rest = case.name.partition(SEPARATOR)
        source, _, test = rest.partition(SEPARATOR)
        if source == "doc":
            return self._rust_root(binary, test.partition(" ")[0])
        file = self._rust_root(binary, source)
        folder = posixpath.dirname(file)
        for module in test.split(SEPARATOR)[:-1] if file else ():
            folder = posixpath.join(folder, module)
            file = next((each for each in (f"{folder}.rs", f"{folder}/mod.rs") if each in self._files), file)
        return file

    def _find_rust_root(self, binary: str, source: str) -> str:
        """In a workspace every crate has a `src/lib.rs`. The binary has the name of its own."""
        files = self._ending_in(source)
        named = re.compile(rf"""^name\s*=\s*["']{re.escape(binary).replace("_", "[-_]")}["']""", re.MULTILINE)
        manifests = ((file, file.removesuffix(source) + "Cargo.toml") for file in files if files[1:])
        own = [file for file, path in manifests if path in self._files and named.search(self._read(path))]
        return own[0] if len(own) == 1 else files[0] if len(files) == 1 else ""


def _less_suffix(path: str) -> str:
    return posixpath.splitext(path)[0]


def _folded(name: str) -> str:
    return name.replace("_", "").lower()


def _is_module(file: str, path: str) -> bool:
    """Tell whether a file holds this module. Ruby keeps the class `CartTest` in `cart_test.rb`."""
    spell = _folded if file.endswith(".rb") else str
    return spell(f"/{_less_suffix(file)}").endswith(spell(f"/{path}"))
