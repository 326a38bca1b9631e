"""The facts that the gate decides from. `verify/facts.py` gathers them."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from datetime import datetime
from typing import Literal

from evidence.model.bundles import Record
from evidence.model.config import Config
from evidence.model.findings import Finding, Judgement
from evidence.model.startup import dataclass
from evidence.rules.acceptance import Acceptance
from evidence.rules.freshness import SourceFacts
from evidence.rules.metrics import BaseValues
from evidence.rules.named_tests import Tests
from evidence.rules.other_runs import KnownFailure
from evidence.rules.trust import TrustFacts


@dataclass(frozen=True, kw_only=True)
class CheckoutFacts:
    """What only a checkout can say about a bundle. It is plain data, and can be stored as JSON."""

    source: SourceFacts
    failures: tuple[KnownFailure, ...] = ()
    base_metrics: BaseValues | None = None
    """The base's values for each check that bounds a change. It is None where there is no base."""
    uncommitted: Literal["bundle", "signature"] | None = None
    """The part of a pin that HEAD lacks."""
    package_drift: tuple[str, ...] = ()
    """How the checkout's packages differ from a pin's, as in "flask 3.0 is now 3.1"."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The bundle that is offered for one capability: its pin, or a run that `check` chose."""

    path: str
    damage: Sequence[Finding] = ()
    """What the validator holds against the bundle, or against its row in the index."""
    record: Record | None = None
    """The parsed bundle. It is None where that is too damaged to parse."""
    tests: Tests = field(default_factory=dict)
    trust: TrustFacts = field(default_factory=TrustFacts)
    checkout: CheckoutFacts | None = None
    """What the checkout says about the bundle. It is there whenever `record` is."""
    serves_head: bool = False
    """Only for `check`: the run read the same bytes as HEAD has, so it need not be of a clean commit."""
    lines: Judgement | None = None
    """What the bounds on `coverage.changed` and `findings.new` make of a change. Only `check` has one."""


@dataclass(frozen=True, kw_only=True)
class GateFacts:
    """Everything that one decision depends on."""

    commit_sha: str
    config: Config
    """That commit's evidence.toml."""
    now: datetime
    """The time of the decision, in UTC."""
    evidence: Mapping[str, Evidence]
    """The bundle that is offered for each capability that has one."""
    named: Sequence[str] = ()
    """The capabilities to gate. If it is empty, all that are required."""
    changed_files: Sequence[str] = ()
    untracked_files: Sequence[str] = ()
    products: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of each file that is to ship, by its name."""
    require_tested: Literal["", "named", "all"] = ""
    """Which products must be tested. Where `products` names none, `named` means all."""
    allow_stale: bool = False
    """`stale` and `worktree_dirty` only warn, and the answer is no release decision."""
    tolerated: frozenset[str] = frozenset()
    """Further codes that only warn. With any, the answer is no release decision."""
    accepted: Sequence[Acceptance] = ()
    """What a reviewer has accepted of the comparison with a base."""
