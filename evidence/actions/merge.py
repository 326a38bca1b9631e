"""`evidence merge`: join the shards of one batch."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from evidence.actions.batch_sealing import BatchResult, batch_result, seal_batch
from evidence.actions.project import AnyPath, Project, locate
from evidence.model.errors import Refusal
from evidence.model.findings import Finding, finding, some
from evidence.model.manifest import BatchManifest
from evidence.rules.batches import differing_keys, slots_of
from evidence.store.disk import staging
from evidence.store.filing import file_bundle, refuse_conflicts
from evidence.store.inspection import Inspection
from evidence.store.opening import inspected


def _misfit_shards(parts: Sequence[Inspection]) -> Iterator[Finding]:
    shards: list[BatchManifest] = []
    for part in parts:
        facts, where = part.sound().manifest, part.files.label
        if not isinstance(facts, BatchManifest) or not facts.shard:
            hint = "Record shards with `evidence batch --shard I/N`."
            yield finding("shard_foreign", f"it is a whole {facts.kind}, not a shard", where, hint)
        elif shards and (keys := differing_keys(shards[0], facts)):
            message = f"shard {facts.shard}/{facts.shards} differs from the first in {', '.join(keys)}"
            yield finding("shard_foreign", message, where)
        else:
            shards.append(facts)
            if absent := sorted(slots_of(facts).keys() - {run.manifest.slot for run in part.sound().runs}):
                message = f"shard {facts.shard}/{facts.shards} has no run for slot {some(map(str, absent))}"
                yield finding("shard_missing", message, where, "Record that shard again, to its end.")
    counts = Counter(facts.shard for facts in shards)
    total = shards[0].shards if shards else 0
    for number in (number for number, count in counts.items() if count > 1):
        yield finding("shard_repeated", f"shard {number}/{total} is given {counts[number]} times")
    if missing := [f"{number}/{total}" for number in range(1, total + 1) if number not in counts]:
        yield finding("shard_missing", f"shard {some(missing)} is missing")


def merge(
    paths: Sequence[AnyPath],
    *,
    project: AnyPath = ".",
    capability: str | None = None,
    allow_unverified: bool = False,
) -> BatchResult:
    found = Project.find(project)
    wanted = found.registry.capability(capability) if capability else None
    artifacts = found.artifacts
    with ExitStack() as stack:
        parts = [stack.enter_context(inspected(locate(found, path))) for path in paths]
        if refusals := [damage for part in parts for damage in part.findings] or list(_misfit_shards(parts)):
            raise Refusal(refusals)
        children = [child for part in parts for child in part.children]
        refuse_conflicts(children, artifacts.folder_for)
        folder = stack.enter_context(staging(artifacts.prepared(artifacts.batches)))
        for child in children:
            file_bundle(child, artifacts.folder_for, artifacts.prepared(artifacts.runs))
        shards = [part.sound().manifest for part in parts]
        merged = seal_batch(
            folder,
            [run for part in parts for run in part.sound().runs],
            **shards[0].model_dump(include={"seeds", "runs", "shards"}),
            shard=0,
            timestamp_utc=min(shard.timestamp_utc for shard in shards),
            finished_at_utc=max(shard.finished_at_utc for shard in shards),
            interrupted=max(shard.interrupted for shard in shards),
        )
    return batch_result(found, merged, wanted, allow_unverified)
