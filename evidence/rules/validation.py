"""What `validate` holds against one bundle. Only the gate decides a release."""

from dataclasses import replace

from evidence.model.bundles import Record
from evidence.model.findings import Finding, Judgement, finding
from evidence.model.startup import dataclass
from evidence.rules.capability import unverified
from evidence.rules.freshness import SourceFacts, source_failures, staleness

_GATE_DECIDES = "This is no release decision: `evidence gate` makes that."


@dataclass(frozen=True, kw_only=True)
class Demands:
    """The options of `validate`."""

    verified: bool = False
    passing: bool = False
    fresh: bool = False
    no_repo: bool = False

    @property
    def need_source(self) -> bool:
        return (self.verified or self.fresh) and not self.no_repo


def judge_record(record: Record, demands: Demands, source: SourceFacts | None) -> Judgement:
    """Hold a parsed bundle to the demands. `source` is None outside a project.

    What is wrong and was not demanded is a warning.
    """
    result, manifest = Judgement([], []), record.manifest

    def report(found: list[Finding], *, demanded: bool, hint: str = "") -> None:
        if demanded:
            result.findings.extend(found)
        else:
            result.warnings.extend(replace(each, hint=hint or each.hint) for each in found)

    report(unverified(record), demanded=demands.verified)
    if manifest.result != "PASS" and (demands.passing or demands.verified):
        failed = finding("not_passing", f"its result is {manifest.result}, not PASS")
        report([failed], demanded=demands.passing, hint=_GATE_DECIDES)
    if demands.no_repo and demands.verified:
        result.warnings.append(finding("repo_not_checked", "--no-repo: it was not tied to a repository"))
    if not demands.need_source:
        return result
    if source is None:
        hint = "Validate inside its project, or pass --no-repo to skip this tie."
        result.findings.append(finding("source_unknown", "there is no project here to tie it to", hint=hint))
        return result
    if demands.verified:
        result.findings.extend(source_failures(manifest, source))
    report(staleness(manifest, source), demanded=demands.fresh, hint=_GATE_DECIDES)
    return result


def judge_released(record: Record | None, demands: Demands, source: SourceFacts | None) -> list[Finding]:
    """Hold one capability of a release file to the demands. Only a waived one can have no `record`."""
    if record:
        return judge_record(record, demands, source).findings
    return [finding("not_pinned", "it is waived, and has no pin")] if demands.passing else []
