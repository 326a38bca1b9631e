"""in-toto statements about a bundle, in DSSE envelopes, one a line in a file beside it."""

import base64
import io
import json
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from evidence.bundle.files import BundleFiles
from evidence.bundle.parse import parse_json
from evidence.model import layout
from evidence.model.bundles import Batch, Record
from evidence.model.errors import Refusal
from evidence.model.limits import LIMITS
from evidence.rules.trust import Signature, TrustFacts

if TYPE_CHECKING:
    from evidence.bundle.keys import PrivateKey, PublicKey

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "https://in-toto.io/attestation/test-result/v0.1"
_COMMIT = "commit"


def _lock_subject(record: Record) -> dict[str, Any]:
    return {"name": f"{record.manifest.run_id}/{layout.LOCK}", "digest": {"sha256": record.lock_sha256}}


def _product_subjects(record: Record) -> list[dict[str, Any]]:
    """Names are to be unique, so where a batch's runs built different bytes, each is named with its run."""
    # A failed run of a batch may have built something else; only a lone run vouches for its failure.
    runs = [run for run in record.runs if run.manifest.result == "PASS" or run is record]
    builders = {(row.name, row.sha256): run.manifest.run_id for run in reversed(runs) for row in run.products}
    uses = Counter([_COMMIT, *(name for name, _ in builders)])
    return [
        {"name": name if uses[name] == 1 else f"{run_id}/{name}", "digest": {"sha256": sha256}}
        for (name, sha256), run_id in sorted(builders.items())
    ]


def _test_result(record: Record) -> str:
    """Other verifiers see only this word, so PASSED is kept for a whole, VERIFIED pass."""
    facts = record.manifest
    if facts.result != "PASS":
        return "FAILED"
    is_shard = isinstance(record, Batch) and record.manifest.shard
    return "PASSED" if facts.verified and not is_shard else "WARNED"


def statement(record: Record) -> dict[str, Any]:
    """The first subject is the seal, which binds the whole bundle and a batch's children."""
    facts = record.manifest
    subjects = [_lock_subject(record), *_product_subjects(record)]
    if facts.commit_sha and facts.source_snapshot == "git_archive":  # A dirty run did not test the commit.
        subjects.append({"name": _COMMIT, "digest": {"gitCommit": facts.commit_sha}})
    predicate = {
        "result": _test_result(record),
        "configuration": [
            {"name": f"scenario:{facts.scenario}", "digest": {"sha256": facts.scenario_sha256}}
        ],
        **({"url": facts.ci_job_url} if facts.ci_job_url else {}),
    }
    return {
        "_type": STATEMENT_TYPE,
        "subject": subjects,
        "predicateType": PREDICATE_TYPE,
        "predicate": predicate,
    }


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def envelope(record: Record, key: "PrivateKey") -> bytes:
    payload = _compact(statement(record))
    signature = {"keyid": key.public.id, "sig": base64.b64encode(key.sign(_signed_bytes(payload))).decode()}
    encoded = base64.b64encode(payload).decode()
    return _compact({"payloadType": PAYLOAD_TYPE, "payload": encoded, "signatures": [signature]}) + b"\n"


def envelope_lines(data: bytes) -> list[bytes]:
    lines = (line.removeprefix(BOM_UTF8).strip() for line in io.BytesIO(data))
    return list(dict.fromkeys(filter(None, lines)))


def _decode(text: str) -> bytes:
    """DSSE allows both base64 alphabets."""
    return base64.b64decode(text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4), validate=True)


def _read_envelope(line: bytes, record: Record, keys: Sequence["PublicKey"]) -> Signature:
    try:
        parsed = parse_json(line)
        if parsed["payloadType"] != PAYLOAD_TYPE or not 0 < len(parsed["signatures"]) <= LIMITS.signatures:
            return Signature("", False, "it is not a signed in-toto envelope")
        payload = _decode(parsed["payload"])
        message = _signed_bytes(payload)
        signatures = [(entry.get("keyid"), _decode(entry["sig"])) for entry in parsed["signatures"]]
        # A key id is only a hint: it chooses the message, never the verdict.
        signers = [key.id for key in keys for _, signature in signatures if key.verifies(signature, message)]
        if not signers:
            claimed = str(signatures[0][0])[:80]
            if any(key.id == key_id for key in keys for key_id, _ in signatures):
                return Signature(claimed, False, "its signature does not match its content")
            return Signature(claimed, False)
        return Signature(signers[0], True, _statement_fault(parse_json(payload), record))
    except (Refusal, LookupError, TypeError, AttributeError, ValueError):
        return Signature("", False, "it is not a readable DSSE envelope")


def _statement_fault(signed: Any, record: Record) -> str | None:
    if (signed["_type"], signed["predicateType"]) != (STATEMENT_TYPE, PREDICATE_TYPE):
        return "it is not a statement of a test result"
    # Only the first subject counts: the others are products, which the tested code chose, and one
    # of those could be the LOCKED of a forged bundle.
    if signed["subject"][0]["digest"]["sha256"] != record.lock_sha256:
        return "it was made for another bundle, or this one was sealed again"
    if signed["predicate"]["result"] != _test_result(record):
        return "it states another result than the bundle has"
    return None


def read_signatures(files: BundleFiles, record: Record, keys: Sequence["PublicKey"]) -> TrustFacts:
    """Verify each envelope beside a bundle against the trusted keys. `rules/trust.py` judges the result."""
    try:
        lines = envelope_lines(files.signatures())
        if len(lines) > LIMITS.signatures:
            path = files.label + layout.SIGNATURE_SUFFIX
            raise Refusal.of("limit_exceeded", f"it holds more than {LIMITS.signatures} envelopes", path)
    except Refusal as refusal:
        return TrustFacts(unreadable=tuple(refusal.findings))
    return TrustFacts(signatures=tuple(_read_envelope(line, record, keys) for line in lines))
