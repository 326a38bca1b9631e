"""Makes small changes to every module of evidence/rules/, and sees whether tests/rules/ notices each.

The tests are traced once, to learn which of them run each line. Each mutant is then tried in a forked
process, on those tests alone, with as many at a time as there are cores. The tests are called directly, as
pytest would take several times as long, so they may use `parametrize` but no fixture.
"""

import ast
import gc
import importlib
import inspect
import os
import re
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from importlib.machinery import SourceFileLoader
from itertools import chain, groupby, product
from multiprocessing import get_context
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from tools.mutation import functions, redefined, replaced, tracing

ROOT = Path(__file__).resolve().parent.parent
_CPU_SECONDS_FOR_A_MUTANT = 10

_OPPOSITES = {ast.Eq: ast.NotEq, ast.In: ast.NotIn, ast.Is: ast.IsNot, ast.Lt: ast.LtE, ast.Gt: ast.GtE}
_OPPOSITES |= {ast.Add: ast.Sub, ast.Mult: ast.Div, ast.And: ast.Or}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}


def _variants(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.Compare(left, operators, operands):
            for place, operator in enumerate(operators):
                if other := _OPPOSITES.get(type(operator)):
                    yield ast.Compare(left, [*operators[:place], other(), *operators[place + 1 :]], operands)
        case ast.BoolOp(operator, values):
            yield ast.BoolOp(_OPPOSITES[type(operator)](), values)
            for place in range(len(values)):
                rest = values[:place] + values[place + 1 :]
                yield ast.BoolOp(operator, rest) if rest[1:] else rest[0]
        case ast.BinOp(left, operator, right) if type(operator) in _OPPOSITES:
            yield ast.BinOp(left, _OPPOSITES[type(operator)](), right)
        case ast.UnaryOp(ast.Not(), operand):
            yield operand
        case ast.If(_, body, otherwise) | ast.IfExp(_, body, otherwise):
            yield from (type(node)(ast.Constant(value), body, otherwise) for value in (True, False))
        case ast.Constant(int(value)):
            yield ast.Constant(not value if isinstance(value, bool) else value + 1)
        case ast.Constant(str(value)) if " " not in value:
            yield ast.Constant(value + "X")
        case ast.Name("any" | "all" as name):
            yield ast.Name("all" if name == "any" else "any", ast.Load())


def _behaviour(node: ast.AST) -> Iterator[ast.AST]:
    """Yield every node but docstrings, annotations, decorators and the wording of messages."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    yield node
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            is_left = isinstance(child, ast.JoinedStr) or field in ("annotation", "returns", "decorator_list")
            if isinstance(child, ast.AST) and not is_left:
                yield from _behaviour(child)


def _modules(pattern: str) -> list[str]:
    paths = sorted(path for path in ROOT.glob(pattern) if path.stem != "__init__")
    return [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths]


def _tests_in(file: str) -> list[Callable[[], object]]:
    """Import a test module, and return each of its tests once for each set of parameters."""

    def cases(names: Any, rows: Iterable[Any]) -> list[dict[str, Any]]:
        names = names.replace(",", " ").split() if isinstance(names, str) else names
        return [dict(zip(names, row if names[1:] else [row], strict=True)) for row in rows]

    module = importlib.import_module(file)
    return [
        partial(test, **{key: value for case in chosen for key, value in case.items()})
        for name, test in vars(module).items()
        if name.startswith("test") and getattr(test, "__module__", "") == file
        for marks in [[mark for mark in getattr(test, "pytestmark", ()) if mark.name == "parametrize"]]
        for chosen in product(*(cases(*mark.args) for mark in marks))
    ]


class Test(NamedTuple):
    """One of `_tests_in(file)`. Tests sort by the time that they take."""

    seconds: float
    file: str
    number: int


class Trace(NamedTuple):
    """What runs each line of one module."""

    tests: dict[int, set[Test]]
    at_import: set[int]


def _trace(modules: list[str], files: list[str]) -> dict[str, Trace]:
    """Run every test, and note the lines that it runs. A test that fails raises here."""
    traces = {name: Trace(defaultdict(set), set()) for name in modules}
    with tracing(traces, lambda module, line: traces[module].at_import.add(line)):
        tests = {file: _tests_in(file) for file in files}
    for file in files:
        for number, test in enumerate(tests[file]):
            lines, start = set(), time.process_time()
            with tracing(traces, lambda module, line, lines=lines: lines.add((module, line))):
                test()
            seconds = time.process_time() - start
            for module, line in lines:
                traces[module].tests[line].add(Test(seconds, file, number))
    return traces


def _run_imported(module: ModuleType, mutant: ast.Module, tests: Iterable[Test]) -> None:
    """Run the tests with another text for a whole module. All that may have imported it is loaded again."""
    loaded = list(sys.modules)  # A module stands after those that it imports.
    for name in reversed(loaded[loaded.index(module.__name__) :]):
        if name.startswith(("evidence.", "tests.rules.")) and not name.startswith("evidence.model"):
            package, _, own = name.rpartition(".")
            if package in sys.modules:
                vars(sys.modules[package]).pop(own, None)
            del sys.modules[name]
    usual = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        return compile(mutant, loader.path, "exec") if name == module.__name__ else usual(loader, name)

    SourceFileLoader.get_code = get_code
    importlib.import_module(module.__name__)
    for file, own in groupby(tests, key=lambda test: test.file):
        calls = _tests_in(file)
        for number in (test.number for test in own):
            calls[number]()


class Mutator:
    """Makes the mutants of one module. `calls` has the tests of each file."""

    def __init__(self, name: str, trace: Trace, calls: dict[str, list[Callable[[], object]]]) -> None:
        self._module, self._trace, self._calls = importlib.import_module(name), trace, calls
        self._name = name.removeprefix("evidence.rules.")
        self._tree = ast.parse(inspect.getsource(self._module))
        imports_it = re.compile(rf"evidence\.rules(\.| import ){self._name}\b").search
        self._importers = [file for file in calls if imports_it(inspect.getsource(sys.modules[file]))]
        # A line may run as part of the statement that holds it, so each node has its innermost statement.
        self._inside = {
            id(node): (function, definition, range(statement.lineno, (statement.end_lineno or 0) + 1))
            for function, definition in functions(self._tree)
            for top in definition.body
            for statement in ast.walk(top)
            if isinstance(statement, ast.stmt)
            for node in ast.walk(statement)
        }
        self.is_untested = bool(self._inside) and not trace.tests

    def mutants(self) -> Iterator[tuple[str, Callable[[], None]]]:
        """Yield each mutant's name, and what raises if a test notices it."""
        for node in _behaviour(self._tree):
            for variant in _variants(node):
                change = " -> ".join(ast.unparse(each).split("\n")[0][:70] for each in (node, variant))
                place = f"{self._name}.py:{getattr(node, 'lineno', 0)}:{getattr(node, 'col_offset', 0)}"
                yield f"{place} {change}", partial(self._try, node, variant)

    def try_unchanged(self) -> None:
        """Try the module as it is, in both ways. If that raises, its mutants would only seem noticed."""
        with ExitStack() as stack:
            for function, definition in functions(self._tree):
                stack.enter_context(redefined(self._module, function, definition))
            self._run(self._trace.tests)
        self._try_imported(self._tree)

    def _try(self, node: ast.AST, variant: ast.AST) -> None:
        if id(node) in self._inside:
            function, definition, lines = self._inside[id(node)]
            with redefined(self._module, function, replaced(definition, node, variant)):
                self._run(lines)
            # A function that runs at import may have built a table or a closure by then.
            if self._trace.at_import.isdisjoint(range(definition.body[0].lineno, definition.end_lineno + 1)):
                return
        self._try_imported(replaced(self._tree, node, variant))

    def _run(self, lines: Iterable[int]) -> None:
        for test in sorted(self._reaching(lines), key=lambda test: (self._is_foreign(test), test)):
            self._calls[test.file][test.number]()

    def _try_imported(self, tree: ast.Module) -> None:
        # A test may read a constant, and run no line.
        tests = [
            Test(0, file, number) for file in self._importers for number in range(len(self._calls[file]))
        ]
        tests += (test for test in self._reaching(self._trace.tests) if test.file not in self._importers)
        tests.sort(key=lambda test: (self._is_foreign(test), test.file not in self._importers, test.file))
        _run_imported(self._module, tree, tests)

    def _reaching(self, lines: Iterable[int]) -> set[Test]:
        return {test for line in lines for test in self._trace.tests.get(line, ())}

    def _is_foreign(self, test: Test) -> bool:
        """Tell whether a test is another module's. Those come last, as the first failure ends a try."""
        return test.file != f"tests.rules.test_{self._name}"


def _fail(works: Iterable[Callable[[], None]]) -> list[bool]:
    """Tell for each work whether it raises, or never ends, in a copy of this process."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    numbers, statuses = {}, {}

    def wait() -> None:
        child, status = os.wait()
        statuses[numbers.pop(child)] = status

    for number, work in enumerate(works):
        if len(numbers) == cores:
            wait()
        if not (child := os.fork()):
            try:
                signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_FOR_A_MUTANT)
                work()
                os._exit(0)
            finally:
                os._exit(1)
        numbers[child] = number
    while numbers:
        wait()
    return [bool(statuses[number]) for number in sorted(statuses)]


def mutate_rules(names: set[str]) -> Iterator[tuple[str, bool]]:
    """Yield each mutant of these files, or of all, and whether a test fails.

    Exit if no test at all runs a module's code.
    """
    modules, files = _modules("evidence/rules/**/*.py"), _modules("tests/rules/test_*.py")
    if unknown := names - {f"{name.rpartition('.')[2]}.py" for name in modules}:
        sys.exit(f"There is no such file in evidence/rules/: {', '.join(sorted(unknown))}")
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # A new process imports everything.
        traces = pool.submit(_trace, modules, files).result()
    calls = {file: _tests_in(file) for file in files}
    for call in chain(*calls.values()):  # This builds the models and patterns, which each mutant would need.
        call()
    chosen = [name for name in modules if not names or f"{name.rpartition('.')[2]}.py" in names]
    mutators = {name: Mutator(name, traces[name], calls) for name in chosen}
    if untested := [name for name, mutator in mutators.items() if mutator.is_untested]:
        sys.exit(f"No test in tests/rules/ runs the code of: {', '.join(untested)}")
    gc.disable()  # A collection would make each process copy all the memory that it shares.
    for name, mutator in mutators.items():
        labels, works = zip(("", mutator.try_unchanged), *mutator.mutants(), strict=True)
        (_, fails_unchanged), *tried = zip(labels, _fail(works), strict=True)
        if fails_unchanged:
            sys.exit(f"The tests fail when {name} is put in place unchanged, so they show nothing.")
        yield from tried
