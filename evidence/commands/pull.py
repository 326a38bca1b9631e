"""`evidence pull`: fetch bundles from the shared store. Fetching makes none of them more believable."""

from collections.abc import Sequence

from evidence.model.errors import UsageError
from evidence.model.findings import finding, join_truncated
from evidence.model.layout import is_run_id
from evidence.model.outcome import Outcome, Summary, summarise
from evidence.model.startup import dataclass
from evidence.store.artifacts import peek_manifest
from evidence.store.project import AnyPath, Project
from evidence.store.shared.backend import Progress
from evidence.store.shared.names import UNSIGNED, ObjectName, inputs_tag, tag
from evidence.store.shared.store import SharedStore, holds, require_store


@dataclass(frozen=True, kw_only=True)
class PullResult(Outcome):
    """The bundles that were fetched from the store."""

    store: str
    pulled: tuple[Summary, ...]
    present: int
    """How many of the wanted bundles were here already."""


def pull(
    run_ids: Sequence[str] = (), *, project: AnyPath = ".", progress: Progress = lambda _: None
) -> PullResult:
    """Fetch these runs or batches, or else all that have the inputs of one of HEAD's scenarios.

    An object that is damaged, misnamed or oversized is a warning, and a finding if its run was named. Raises
    UsageError for a run that the store lacks, and ToolError (`store_failed`) if the store fails.
    """
    found = Project.find(project)
    store = require_store(found)
    for text in run_ids:
        if not is_run_id(text):
            hint = "Give whole run ids, or none."
            raise UsageError.of("bad_usage", f"`{text[:80]}` is not a run id", hint=hint)
    objects = store.objects()
    if run_ids:
        wanted = [name for name in objects if name.run_id in run_ids]
        if absent := sorted(set(run_ids) - {name.run_id for name in wanted}):
            hint = "Check the id. The runs of a batch come with the batch's id."
            raise UsageError.of("not_found", f"the store has no {join_truncated(absent)}", hint=hint)
    else:
        inputs = _inputs_of_head(found)
        wanted = [name for name in objects if inputs.get(name.scenario) == name.inputs]
    present = {name for name in wanted if _is_here(found, store, name)}
    fetched = store.fetch([name for name in wanted if name not in present], progress)
    lacking = sorted(set(run_ids) - {name.run_id for name in (*present, *fetched)})
    folders = sorted(set(fetched.values()))
    return PullResult(
        ok=not lacking,
        findings=tuple(finding("store_object_skipped", f"no valid object holds {each}") for each in lacking),
        warnings=tuple(store.warnings),
        store=store.label,
        pulled=tuple(summarise(peek_manifest(path), path) for path in folders),
        present=len({name.run_id for name in present} - {path.name for path in folders}),
    )


def _inputs_of_head(project: Project) -> dict[str, str]:
    """Map the tag of each of HEAD's scenarios to the tag of its inputs."""
    parsed = project.config_at(project.head)
    combined = (each.scenario for each in parsed.config.capabilities.values() if each.scenario)
    runnable = (name for name, scenario in parsed.config.scenarios.items() if scenario.all_steps())
    return {
        tag(scenario): inputs_tag(project.inputs_of(parsed, scenario, project.head).sha256)
        for scenario in {*runnable, *combined}
    }


def _is_here(project: Project, store: SharedStore, name: ObjectName) -> bool:
    """Tell whether it is a local run, or was pulled with the signatures that this object has."""
    if holds(project.artifacts, name):
        return True
    copy = store.pulled_copy(name)
    return copy is not None and name.signatures in (UNSIGNED, ObjectName.of(copy).signatures)
