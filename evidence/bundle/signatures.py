"""The in-toto statement about a bundle, and the file beside the bundle that holds its signatures."""

import io
from codecs import BOM_UTF8
from collections import Counter
from typing import Any

from evidence.model import layout
from evidence.model.bundles import Batch, Record
from evidence.model.errors import Refusal
from evidence.model.limits import LIMITS

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "https://in-toto.io/attestation/test-result/v0.1"
_COMMIT = "commit"


def _lock_subject(record: Record) -> dict[str, Any]:
    return {"name": f"{record.manifest.run_id}/{layout.LOCK}", "digest": {"sha256": record.lock_sha256}}


def _product_subjects(record: Record) -> list[dict[str, Any]]:
    """List the products. Where a batch's runs built different bytes under one name, the run is named too."""
    # A failed run of a batch may have built something else; only a lone run vouches for its failure.
    runs = [run for run in record.runs if run.manifest.result == "PASS" or run is record]
    builders = {(row.name, row.sha256): run.manifest.run_id for run in reversed(runs) for row in run.products}
    uses = Counter([_COMMIT, *(name for name, _ in builders)])
    return [
        {"name": name if uses[name] == 1 else f"{run_id}/{name}", "digest": {"sha256": sha256}}
        for (name, sha256), run_id in sorted(builders.items())
    ]


def _test_result(record: Record) -> str:
    """Return the one word that other verifiers see. PASSED is kept for a whole, VERIFIED pass."""
    manifest = record.manifest
    if manifest.result != "PASS":
        return "FAILED"
    is_shard = isinstance(record, Batch) and record.manifest.shard
    return "PASSED" if manifest.verified and not is_shard else "WARNED"


def statement(record: Record) -> dict[str, Any]:
    """Build the statement to sign. Its first subject is the seal, which binds the bundle and its runs."""
    manifest = record.manifest
    subjects = [_lock_subject(record), *_product_subjects(record)]
    # A dirty run did not test the commit.
    if manifest.commit_sha and manifest.source_snapshot == "git_archive":
        subjects.append({"name": _COMMIT, "digest": {"gitCommit": manifest.commit_sha}})
    predicate = {
        "result": _test_result(record),
        "configuration": [
            {"name": f"scenario:{manifest.scenario}", "digest": {"sha256": manifest.scenario_sha256}}
        ],
        **({"url": manifest.ci_job_url} if manifest.ci_job_url else {}),
    }
    return {
        "_type": STATEMENT_TYPE,
        "subject": subjects,
        "predicateType": PREDICATE_TYPE,
        "predicate": predicate,
    }


def envelope_lines(data: bytes) -> list[bytes]:
    """Split a file of signatures into its distinct, non-empty lines."""
    lines = (line.removeprefix(BOM_UTF8).strip() for line in io.BytesIO(data))
    return list(dict.fromkeys(filter(None, lines)))


def joined_envelopes(*files: bytes, path: object = "") -> bytes:
    """Join files of signatures, with each envelope once. Raises a Refusal if no reader would take so many."""
    lines = envelope_lines(b"\n".join(files))
    joined = b"".join(line + b"\n" for line in lines)
    if len(lines) > LIMITS.signatures or len(joined) > LIMITS.document_bytes:
        raise Refusal.of("limit_exceeded", "it can hold no more signatures", path)
    return joined


def statement_fault(signed: Any, record: Record) -> str | None:
    """Say why a signed statement is not about this bundle, or return None if it is."""
    if (signed["_type"], signed["predicateType"]) != (STATEMENT_TYPE, PREDICATE_TYPE):
        return "it is not a statement of a test result"
    # Only the first subject counts: the others are products, which the tested code chose, and one
    # of those could be the LOCKED of a forged bundle.
    if signed["subject"][0]["digest"]["sha256"] != record.lock_sha256:
        return "it was made for another bundle, or this one was sealed again"
    if signed["predicate"]["result"] != _test_result(record):
        return "it states another result than the bundle has"
    return None
