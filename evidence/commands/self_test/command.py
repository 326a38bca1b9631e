"""`evidence validate --self-test`: does this installation accept and refuse what it should?"""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from evidence.commands.self_test.build import KEY_FILE, materialise
from evidence.commands.self_test.comparison import compared_answer, load_comparison_vectors
from evidence.commands.self_test.gate import actual_answer, expected_answer, load_gate_vectors
from evidence.commands.self_test.schema import Vector, load_vectors, read_data
from evidence.commands.validate import validate
from evidence.model.config import Paths
from evidence.model.config_file import parse_config
from evidence.model.digests import input_records, sha256
from evidence.model.findings import Finding, finding
from evidence.model.limits import LIMITS
from evidence.model.outcome import Outcome
from evidence.model.startup import dataclass
from evidence.rules.batches import plan_sha256


@dataclass(frozen=True, kw_only=True)
class VectorResult:
    """How one vector came out. `expected` and `got` are `valid`, finding codes, or a digest."""

    name: str
    expected: str
    got: str
    ok: bool


@dataclass(frozen=True, kw_only=True)
class SelfTestResult(Outcome):
    """How each vector came out. `ok` means that all were as expected."""

    vectors: tuple[VectorResult, ...]


def _compared(name: str, expected: str, got: str) -> VectorResult:
    return VectorResult(name=name, expected=expected, got=got, ok=got == expected)


def _tried(name: str, expected: str, answer: Callable[[], str]) -> VectorResult:
    try:
        return _compared(name, expected, answer())
    except Exception as error:  # A crash must not pass for a refusal, nor hide the other vectors.
        return _compared(name, expected, f"crash ({type(error).__name__})")


@contextmanager
def _lowered(limits: Mapping[str, int]) -> Iterator[None]:
    """Lower limits for the block. It affects the whole process, so the self-test is no part of the API."""
    usual = {name: getattr(LIMITS, name) for name in limits}
    vars(LIMITS).update(limits)
    try:
        yield
    finally:
        vars(LIMITS).update(usual)


def _code(found: Finding) -> str:
    return f"unverified:{found.subjects[0].name}" if found.code == "unverified" else found.code


def try_vector(vector: Vector, folder: Path, paths: Sequence[Path]) -> VectorResult:
    """Validate a vector that was written to `folder`."""

    def answer() -> str:
        with _lowered(vector.limits):
            result = validate(
                *paths,
                project=folder,
                require_verified="require_verified" in vector.options,
                require_pass="require_pass" in vector.options,
                no_repo="no_repo" in vector.options,
                trust=[folder / KEY_FILE] if "trust" in vector.options else [],
            )
        got = "valid" if result.ok else " ".join(sorted(set(map(_code, result.findings))))
        if vector.says and not any(vector.says in found.message for found in result.findings):
            got += "" if result.ok else " (for another cause)"
        return got

    return _tried(vector.name, " ".join(sorted(vector.expect)) or "valid", answer)


def written_vectors(root: Path) -> Iterator[tuple[Vector, Path, list[Path]]]:
    """Write each vector below `root`, and yield it with its folder and the paths to validate."""
    (root / ".git").mkdir()  # The search for a project stops here.
    for number, vector in enumerate(load_vectors()):
        if os.name == "posix" or not (vector.links or vector.fifos):
            yield vector, root / str(number), materialise(vector, root / str(number))


def _digest_vectors() -> Iterator[VectorResult]:
    data = read_data("digests")
    for entry in data["inputs"]:
        own = Paths().own_outputs(entry["project_dir"])
        tree = {os.fsdecode(path.encode()): (mode, oid) for mode, oid, path in entry["tree"]}
        records = input_records(tree, own, entry["project_dir"])
        yield _compared(entry["name"], entry["sha256"], sha256(b"".join(records.values())))
    for entry in data["scenario"]:
        got = parse_config(entry["config"].encode()).scenario_sha256(*entry["of"])
        yield _compared(entry["name"], entry["sha256"], got)
    for entry in data["plan"]:
        yield _compared(entry["name"], entry["sha256"], plan_sha256(*entry["of"]))


def _rule_vectors() -> Iterator[VectorResult]:
    for vector in load_gate_vectors():
        yield _tried(f"gate: {vector.name}", expected_answer(vector), partial(actual_answer, vector))
    for change in load_comparison_vectors():
        yield _tried(f"comparison: {change.name}", change.expect, partial(compared_answer, change))


def run_self_test() -> SelfTestResult:
    """Try every vector of the validator, the digests, the gate and the comparison. It needs no git."""
    with tempfile.TemporaryDirectory(prefix="evidence-self-test-") as root:
        results = [try_vector(*written) for written in written_vectors(Path(root))]
    results += [*_digest_vectors(), *_rule_vectors()]
    findings = tuple(
        finding("self_test_failed", f"{result.name}: expected {result.expected}, got {result.got}")
        for result in results
        if not result.ok
    )
    return SelfTestResult(ok=not findings, findings=findings, vectors=tuple(results))
