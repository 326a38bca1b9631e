"""The vectors of the comparison with a base: the tests of three runs in, finding codes out."""

from collections.abc import Mapping

from evidence.commands.self_test.schema import read_data
from evidence.model.check import EditedFile
from evidence.model.fields import Table
from evidence.model.rows import CaseRow, LoadFailureRow
from evidence.rules.acceptance import acceptances, accepting
from evidence.rules.change_facts import ChangeFacts, Exchanged, Touched
from evidence.rules.old_tests import compare_tests
from evidence.rules.proof import judge_proof, prove
from evidence.rules.removed_tests import Cases
from evidence.rules.test_names import keyed

_STATUSES = {"!": "failed", "-": "skipped"}
_TEST_FILE = "tests/a.py"


class RunSpec(Table):
    """One run. A test is `NAME` or `NAME|FILE`, after `!` if it failed and `-` if it was skipped."""

    tests: list[str] = []
    message: str = ""
    """The message of each test that failed."""
    passes: int = 0
    failures: int = 0
    """`passes` and `failures` are the counts of a reader that names no tests."""
    unloaded: list[str] = []
    problem: str = ""

    def cells(self) -> Mapping[str, Cases]:
        rows = []
        for text in self.tests:
            name, _, file = text.lstrip("!-").partition("|")
            status = _STATUSES.get(text[0], "passed")
            rows.append(CaseRow("run", name, status, "", "", self.message * (status == "failed"), file))
        unloaded = tuple(LoadFailureRow(step="run", name=each, file="", message="") for each in self.unloaded)
        return {"tests": Cases(keyed(rows), self.passes, self.failures, unloaded, self.problem)}


class ComparisonVector(Table):
    """A change to one capability. With `old` it touches tests and code, and without it only tests."""

    name: str
    expect: str
    """`yes` or `no`, the findings' codes, each warning's after `+`, and each accepted one's after `=`."""
    base: RunSpec
    head: RunSpec
    old: RunSpec | None = None
    proof: RunSpec | None = None
    code: list[str] = ["app.py"]
    only_code: bool = False
    quarantine: list[str] = []
    accept: list[str] = []


def load_comparison_vectors() -> list[ComparisonVector]:
    return [ComparisonVector.model_validate(entry) for entry in read_data("comparison")["vector"]]


def compared_answer(vector: ComparisonVector) -> str:
    """Ask the rules about a vector, and spell their answer as `expect` does."""
    touched = Touched(
        tests=[] if vector.only_code else [EditedFile(_TEST_FILE, "edited")],
        code=vector.code if vector.old or vector.only_code else [],
        test_files=[_TEST_FILE],
        is_compared=True,
    )
    facts = ChangeFacts(
        capability="tests",
        base=vector.base.cells(),
        head=vector.head.cells(),
        touched=touched,
        old=Exchanged(vector.old.cells(), "") if vector.old else None,
        quarantine=vector.quarantine,
    )
    judgement, changes = compare_tests(facts)
    if vector.proof:
        proof = prove(facts, Exchanged(vector.proof.cells(), ""), changes.added)
        judgement.findings.extend(judge_proof([proof]))
    findings, warnings = accepting(judgement, acceptances(vector.accept))
    codes = [*(each.code for each in findings), *("+="[each.accepted] + each.code for each in warnings)]
    return " ".join(["no" if findings else "yes", *codes])
