"""What the HTML report shows, as plain data. `gather.py` and `from_facts.py` fill it in."""

from collections.abc import Sequence
from dataclasses import field
from datetime import datetime

from evidence.model.config import Capability
from evidence.model.findings import Finding
from evidence.model.startup import dataclass
from evidence.report.bundles import ShownBundle
from evidence.report.history import Comparison, History
from evidence.report.saved_check import LastCheck
from evidence.rules.gate import GateResult
from evidence.rules.products import ProductStatus
from evidence.rules.release import Release
from evidence.rules.terms import Excuse, Term

FAILURE_CODES = ("not_passing", "pass_rate_too_low", "quarantine_expired")
"""The findings whose cause is a failure in the bundle that was judged."""


@dataclass(kw_only=True)
class ShownCapability:
    """What the gate, or else a check, says of one capability."""

    name: str
    policy: Capability
    word: str
    """OK, WAIVED, BLOCKED, `optional` or `not checked`; UNDECIDED where the gate could not be evaluated."""
    bundle: ShownBundle | None = None
    findings: Sequence[Finding] = ()
    warnings: Sequence[Finding] = ()
    origin: str = ""
    """How a check came by the bundle."""
    terms: Sequence[Term] = ()
    excuses: Sequence[Excuse] = ()
    products: Sequence[ProductStatus] = ()
    """The products that the gate accepts."""
    newer: Sequence[ShownBundle] = ()
    """Local runs of its scenario that came after its pin."""
    history: History = field(default_factory=History)
    comparison: Comparison | None = None

    @property
    def excuses_failures(self) -> bool:
        """Whether the failures of its bundle, if there are any, are known to block nothing."""
        is_failing = any(found.code in FAILURE_CODES for found in self.findings)
        return self.word != "UNDECIDED" and not (self.word == "BLOCKED" and is_failing)


@dataclass(frozen=True)
class ReleaseFile:
    """What the page of a release knows of its file."""

    contents: Release
    signers: Sequence[str] | None
    """The file's signers whom the reader trusts. None if that was not checked, as for the page inside it."""
    faults: Sequence[Finding] = ()
    """Why `validate` refuses the file, such as a signature that it needs and lacks."""


@dataclass(frozen=True, kw_only=True)
class Report:
    """Everything that one page shows. Its subject is `check` if there is one, and else the gate."""

    project_name: str
    now: datetime
    gate: GateResult | None
    capabilities: Sequence[ShownCapability]
    """The subject's rows. What blocks comes first."""
    bundles: Sequence[ShownBundle]
    """Every bundle on the page. Those that were judged for its subject come first."""
    problems: Sequence[Finding] = ()
    """Why the gate could not be evaluated."""
    index_damage: Sequence[Finding] = ()
    check: LastCheck | None = None
    head: str = ""
    """The commit that is checked out, which a check of `--commit` need not have judged."""
    gate_rows: Sequence[ShownCapability] = ()
    """On the page of a check, the rows of the gate's own part."""
    aside: str = ""
    """What became of the last check, if it is not the subject."""
    release: ReleaseFile | None = None
    local_left_out: int = 0

    @property
    def gate_word(self) -> str:
        return "UNDECIDED" if self.gate is None else "OPEN" if self.gate.ok else "CLOSED"
