"""release.json: the facts that a release was decided from, and the decision."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from evidence.model.findings import Subject
from evidence.model.manifest import Digest, MaybeDigest, MaybeObjectId, Name, RunId, Stored
from evidence.rules.freshness import SourceFacts
from evidence.rules.metrics import Quantity
from evidence.rules.other_runs import KnownFailure


class _Part(Stored):
    model_config = ConfigDict(allow_inf_nan=False)


class BundleSeal(_Part):
    """What binds a bundle beside the release's folder, and its signatures."""

    lock_sha256: Digest
    signatures_sha256: MaybeDigest


class PinFacts(_Part):
    """What the checkout said about one capability's pin."""

    run_id: RunId
    recorded_here: bool
    """The job that made the file also recorded the pin, so the file's signature covers it."""
    signers: tuple[str, ...]
    source: SourceFacts
    failures: Annotated[tuple[KnownFailure, ...], Field(fail_fast=True)]
    base_metrics: dict[str, float] | None
    base_values: dict[str, float | tuple[Quantity, ...]] | None = None
    """`base_metrics` with their units, and the metrics that the base lacks. Where it is there, it decides."""


class Remark(_Part):
    """A finding, as it is stored."""

    code: str
    message: str
    subjects: tuple[Subject, ...] = ()
    hint: str = ""
    """The cure, if it is not the usual one of its code."""


class BaseFacts(_Part):
    """What the comparison with a base found."""

    commit_sha: MaybeObjectId
    allow_weaker: bool
    accept: tuple[str, ...] = ()
    """Each `--accept`, as it was given."""
    findings: tuple[Remark, ...]
    warnings: tuple[Remark, ...]


class Exemption(_Part):
    """A waiver, or with `test` a quarantine, as the policy has it."""

    capability: Name
    test: str = ""
    reason: str
    owner: str
    until: str


class Decision(_Part):
    """The gate's answer. It holds no message, so that a later version derives the very same."""

    gate: Literal["OPEN", "CLOSED"]
    capabilities: dict[Name, Literal["PROVEN", "WAIVED", "BLOCKED"]]
    waivers: tuple[Exemption, ...]
    quarantines: tuple[Exemption, ...]


class ReleaseDocument(_Part):
    """release.json."""

    schema_version: Literal[1] = 1
    tool_version: str
    project: str
    project_dir: str
    commit_sha: Annotated[str, Field(pattern="^([0-9a-f]{40}|[0-9a-f]{64})$")]
    tree_sha: MaybeObjectId
    tags: tuple[str, ...] = ()
    """The commit's tags when the file was made. They are for people, and nothing checks them."""
    policy_sha256: Digest
    decided_at_utc: Annotated[str, Field(pattern="^2[0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z$")]
    signature_required: bool
    """Whether [trust], or the trust options of `release`, demanded signatures."""
    pins: dict[Name, PinFacts]
    base: BaseFacts | None
    bundles: dict[RunId, BundleSeal]
    """The pins, and the known failures that the file carries. A batch binds its own runs."""
    decision: Decision
    warnings: tuple[Remark, ...] = ()
    """What `release` warned of, besides what follows from the other facts."""

    @property
    def decided_at(self) -> datetime:
        """Raises ValueError for a day that does not exist."""
        return datetime.fromisoformat(self.decided_at_utc)
