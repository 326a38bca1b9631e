"""Do the tests notice a broken validator? `python -m tools.mutate checks` or `rules [FILE...]`.

`checks` switches off each place where the validator refuses something, and each rule for VERIFIED, in turn,
and expects the self-test to fail. `rules` makes small changes to evidence/rules/, and expects tests/rules/ to
fail. Mutants live in memory: the working tree is never written.
"""

import ast
import importlib
import inspect
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from unittest import mock

from tools.mutate_rules import mutate_rules
from tools.mutation import functions, redefined, replaced, tracing

VALIDATOR = [
    *(
        f"evidence.bundle.{name}"
        for name in ("files", "seal", "parse", "check_run", "check_secrets", "check")
    ),
    *(f"evidence.bundle.{name}" for name in ("open", "streams", "pack", "signatures")),
    *(f"evidence.{layer}.release" for layer in ("bundle", "rules", "verify")),
    "evidence.bundle.release_statement",
    *(f"evidence.rules.{name}" for name in ("consistency", "declarations", "batches", "trust")),
    "evidence.rules.validation",
    "evidence.model.tsv",
    "evidence.bundle.signing.verifier",
    "evidence.commands.validate",
]
# Functions and statements that refuse something, but that no vector can single out.
NO_VECTOR = {
    "Worker.put": "writes",
    "Worker.finish": "writes",
    "joined_envelopes": "writes",
    "load_verifier": "is about the call, not the bundle",
    "BundleCheck.require_valid": "passes findings on to other commands",
    "inspected": "keeps a release file from the commands that take one bundle",
    "open_regular": "guards against a file that is swapped while it is checked",
    "ReleaseCheck.require_valid": "passes findings on to other commands",
    "io_failed": "needs a failing disk",
    "bad_usage": "is about the call, not the bundle",
    "repo_not_checked": "only warns",
    "signer_not_checked": "only warns",
    "judge_today": "is for `sign`, and needs the clock",
    "judge_checkout": "is for `sign`, and needs a repository",
    "judge_policy_files": "is for `sign`, and needs a repository",
    "judge_sources": "is for `sign`, and needs a repository",
    "page_to_sign": "is for `sign`",
    "built_before_tag": "only warns",
    "choose_products": "is for making a release file",
    "own_verifier": "needs an extra to be absent",
}
_RAISED_OR_CALLED = (".report", ".deny", ".check_steps", ".check_logs", ".scan", ".scan_files", ".values")


class Site(NamedTuple):
    module: ModuleType
    function: str
    definition: ast.FunctionDef
    statement: ast.stmt

    def __str__(self) -> str:
        return f"{self.module.__name__}:{self.statement.lineno} {ast.unparse(self.statement)[:90]}"


def _refuses(node: ast.AST) -> bool:
    match node:
        case ast.Raise() | ast.Expr(ast.Yield(ast.Tuple([ast.Name(), _]) | ast.JoinedStr())):
            return True
        case ast.Expr(ast.Call(func=called)) if ast.unparse(called).endswith(_RAISED_OR_CALLED):
            return True
        case ast.Return() | ast.Expr():
            text = ast.unparse(node)
            return "finding(" in text or text.startswith(("return Signature(", "return 'it "))
    return False


def refusal_sites() -> Iterator[Site]:
    for module in map(importlib.import_module, VALIDATOR):
        for name, definition in functions(ast.parse(inspect.getsource(module))):
            for node in filter(_refuses, ast.walk(definition)):
                assert isinstance(node, ast.stmt)
                if not any(key == name or key in ast.unparse(node) for key in NO_VECTOR):
                    yield Site(module, name, definition, node)


@contextmanager
def _switched_off(site: Site) -> Iterator[None]:
    is_yield = isinstance(getattr(site.statement, "value", None), ast.Yield)
    nothing = ast.parse("yield from ()" if is_yield else "pass").body[0]
    with redefined(site.module, site.function, replaced(site.definition, site.statement, nothing)):
        yield


def switch_off_checks(folder: Path) -> dict[str, bool]:
    """For each check, whether the self-test fails without it."""
    from evidence.commands.self_test.command import try_vector, written_vectors
    from evidence.rules import provenance

    vectors = list(written_vectors(folder))
    reached = defaultdict(set)
    for number, written in enumerate(vectors):
        with tracing(VALIDATOR, lambda module, line, number=number: reached[module, line].add(number)):
            assert try_vector(*written).ok, written[0].name

    def is_noticed(numbers: Any) -> bool:
        return not all(try_vector(*vectors[number]).ok for number in numbers)

    noticed = {}
    for site in refusal_sites():
        with _switched_off(site):
            noticed[str(site)] = is_noticed(sorted(reached[site.module.__name__, site.statement.lineno]))
    for rule in provenance.RULES:
        hiding = [number for number, written in enumerate(vectors) if rule.__name__ in written[0].says]
        with mock.patch.object(provenance, "RULES", [each for each in provenance.RULES if each is not rule]):
            noticed[f"rule {rule.__name__}"] = is_noticed(hiding)
    return noticed


def main(job: str = "", *names: str) -> int:
    if job not in ("checks", "rules"):
        sys.exit(__doc__)
    noticed = []
    with tempfile.TemporaryDirectory() as folder:
        tried = switch_off_checks(Path(folder)).items() if job == "checks" else mutate_rules(set(names))
        for name, is_noticed in tried:
            noticed.append(is_noticed)
            if not is_noticed:
                print("unnoticed:", name, flush=True)
    print(f"{sum(noticed)} of {len(noticed)} noticed")
    # A mutant of the rules may behave like the original, so those that survive are listed to be read.
    return int(job == "checks" and not all(noticed))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
