"""Whether a row of the index names this very bundle."""

from evidence.model.bundles import Record
from evidence.model.findings import Finding, finding
from evidence.model.rows import PinRow


def row_for(record: Record, capability: str, evidence_path: str, pinned_at: str) -> PinRow:
    """Return the row that pins this bundle."""
    return PinRow.model_construct(
        capability_id=capability,
        run_id=record.manifest.run_id,
        evidence_path=evidence_path,
        evidence_lock_sha256=record.lock_sha256,
        commit_sha=record.manifest.commit_sha,
        scenario=record.manifest.scenario,
        pinned_at_utc=pinned_at,
    )


def misplaced(pin: PinRow, baselines: str) -> list[Finding]:
    """Return a finding if the row's path is not the one place where that pin belongs."""
    if pin.evidence_path == (expected := f"{baselines}/{pin.capability_id}/{pin.run_id}"):
        return []
    leaves = pin.evidence_path.startswith("/") or ".." in pin.evidence_path.split("/")
    message = f"the index gives the path `{pin.evidence_path}`, not `{expected}`"
    return [finding("unsafe_path" if leaves else "pin_mismatch", message)]


def row_mismatches(pin: PinRow, record: Record) -> list[Finding]:
    """Return a finding if the row was written for another bundle."""
    actual = row_for(record, pin.capability_id, pin.evidence_path, pin.pinned_at_utc)
    if keys := [key for key, value in actual.fields().items() if value != getattr(pin, key)]:
        return [
            finding("pin_mismatch", f"the {record.manifest.kind} differs from the index in {', '.join(keys)}")
        ]
    return []
