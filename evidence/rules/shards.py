"""Decides whether some shards make up exactly one batch, so that `merge` may join them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evidence.model.bundles import Record, Run
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.manifest import BatchManifest
from evidence.rules.batches import absent_slots, differing_keys, is_planned_shard

PLAN_KEYS = ("seeds", "runs", "shards")


def _why_foreign(manifest: BatchManifest, first: BatchManifest) -> str | None:
    """Say why a shard is not of the same batch as `first`, if it is not."""
    if not is_planned_shard(manifest):
        return "its plan has no such shard"
    keys = [key for key in PLAN_KEYS if getattr(manifest, key) != getattr(first, key)]
    differences = [
        f"{key} (`{str(getattr(manifest, key))[:40]}`, not `{str(getattr(first, key))[:40]}`)"
        for key in keys + differing_keys(first, manifest)
    ]
    return (
        f"it differs from shard {first.shard}/{first.shards} in {', '.join(differences)}"
        if differences
        else None
    )


def _why_unfinished(manifest: BatchManifest, runs: Sequence[Run]) -> str | None:
    """Say why a shard is not whole, if it is not."""
    if absent := absent_slots(manifest, runs):
        return f"it has no run for slot {absent}"
    return "it was interrupted" if manifest.interrupted else None


def judge_shards(parts: Sequence[tuple[str, Record]]) -> Iterator[Finding]:
    """Report each shard that is foreign, repeated, unfinished or missing, compared with the first.

    Each part is a valid bundle, after its path.
    """
    shards: list[BatchManifest] = []
    for where, part in parts:
        manifest = part.manifest
        if not isinstance(manifest, BatchManifest) or not manifest.shard:
            hint = "Record shards with `evidence batch --shard I/N`."
            yield finding("shard_foreign", f"it is a whole {manifest.kind}, not a shard", where, hint)
            continue
        name = f"shard {manifest.shard}/{manifest.shards}"
        if cause := _why_foreign(manifest, shards[0] if shards else manifest):
            yield finding("shard_foreign", f"{name}: {cause}", where)
            continue
        shards.append(manifest)
        if cause := _why_unfinished(manifest, part.runs):
            yield finding("shard_missing", f"{name}: {cause}", where, "Record that shard again, to its end.")
    counts = Counter(manifest.shard for manifest in shards)
    total = shards[0].shards if shards else 0
    if repeated := [f"{number}/{total}" for number, count in counts.items() if count > 1]:
        yield finding("shard_repeated", f"shard {join_truncated(repeated)} is given more than once")
    else:
        ids = Counter(run.manifest.run_id for _, part in parts for run in part.runs)
        if shared := [run_id for run_id, count in ids.items() if count > 1]:
            yield finding("shard_repeated", f"run {join_truncated(shared)} stands in more than one part")
    if missing := [f"{number}/{total}" for number in range(1, total + 1) if number not in counts]:
        yield finding("shard_missing", f"shard {join_truncated(missing)} is missing")
