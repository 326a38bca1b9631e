"""`evidence prune --store`: remove old objects from the shared store, judging by their names alone."""

from collections import defaultdict

from evidence.commands.prune import PruneResult, expiry_bound, pinned_records
from evidence.model.bundles import Record
from evidence.project import AnyPath, Project
from evidence.remote.names import ObjectName, inputs_tag, tag
from evidence.remote.shared import require_store
from evidence.rules.other_runs import newest_run_id


def prune_store(
    *, project: AnyPath = ".", keep: int = 10, older_than: float = 0, yes: bool = False
) -> PruneResult:
    """Keep the newest `keep` bundles of each scenario, and all that are younger than `older_than` days.

    It leaves the failures that followed one of this checkout's pins, the objects of a monorepo's other
    projects, and whatever has no object's name. Raises ToolError (`store_failed`) if the store fails.
    """
    cutoff = expiry_bound(keep, older_than)
    found = Project.find(project)
    store, pins = require_store(found), pinned_records(found)
    objects, expired = store.objects(), []
    newest: defaultdict[str, set[str]] = defaultdict(set)
    for name in objects:
        kept = newest[name.scenario]
        if len(kept) < keep or name.run_id >= cutoff:
            kept.add(name.run_id)
        if name.run_id not in kept and not any(_is_failure_after(pin, name) for pin in pins):
            expired.append(str(name))
    # Oldest first, so that an interruption never leaves a pass without the failure that followed it.
    expired.reverse()
    if yes:
        store.backend.delete(expired)
    return PruneResult(
        ok=True,
        warnings=tuple(store.warnings),
        dry_run=not yes,
        removed=tuple(expired),
        kept=len(objects) - len(expired),
        bytes=0,
    )


def _is_failure_after(pin: Record, name: ObjectName) -> bool:
    tested = (tag(pin.manifest.scenario), inputs_tag(pin.manifest.inputs_sha256))
    return (
        name.verdict == "fail" and (name.scenario, name.inputs) == tested and name.run_id > newest_run_id(pin)
    )
