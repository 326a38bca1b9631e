"""Whether a file that ships was tested, or only built. `gate`, `release` and `validate` all ask here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from evidence.model.bundles import Run
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.rows import StepRow
from evidence.model.startup import dataclass
from evidence.rules.results import counts_tests


@dataclass(frozen=True)
class ProductStatus:
    """A file that a run built. It is `tested` if a step used these very bytes, and counted passing tests."""

    name: str
    sha256: str
    bytes: int
    tested: bool


class ProductUse(NamedTuple):
    """What one step did with the files that were built before it, by their digests."""

    scenario: str
    step: str
    present: frozenset[str]
    opened: frozenset[str]
    """The digests of the files that the step opened, and left as they were."""


def can_test_products(step: StepRow) -> bool:
    """Tell whether a step's reader counted passing tests. An exit status alone shows too little."""
    return counts_tests(step) and step.passed > 0


def testers(uses: Iterable[ProductUse], steps: Iterable[StepRow]) -> dict[str, str]:
    """Return the first step that tested each digest. `uses` are in the order in which the steps began.

    A step tests what it opens, and what an earlier step installed or serves, if those bytes have stayed.
    """
    rows, found = {step.step: step for step in steps}, dict[str, str]()
    installed: set[str] = set()
    served: dict[str, set[str]] = {}  # A server stops at the end of its own scenario.
    for use in uses:
        step, by_servers = rows[use.step], served.setdefault(use.scenario, set())
        installed &= use.present
        by_servers &= use.present
        if can_test_products(step):
            found = dict.fromkeys(installed | by_servers | use.opened, use.step) | found
        if step.role != "test":
            (installed if step.role == "setup" else by_servers).update(use.opened)
    return found


def product_statuses(runs: Iterable[Run]) -> tuple[ProductStatus, ...]:
    """List what these runs built, each file once. Bytes that one of the runs tested are tested."""
    rows = [row for run in runs for row in run.products]
    return merged(ProductStatus(row.name, row.sha256, row.bytes, bool(row.tested_by)) for row in rows)


def merged(products: Iterable[ProductStatus]) -> tuple[ProductStatus, ...]:
    """Join the products of several runs or capabilities."""
    listed = list(products)
    tested = {each.sha256 for each in listed if each.tested}
    return tuple(dict.fromkeys(replace(each, tested=each.sha256 in tested) for each in listed))


def judge_tested(products: Sequence[ProductStatus], shipped: Mapping[str, str]) -> list[Finding]:
    """Answer `--require-tested`, for the digests in `shipped` by name, or for all products if it has none."""
    if not products:
        hint = "`evidence init --package` adds a capability that builds one, and tests it."
        return [finding("product_untested", "there is no product, so none was tested", hint=hint)]
    untested = {each.sha256: each.name for each in merged(products) if not each.tested}
    names = [name for name in shipped if shipped[name] in untested] if shipped else untested.values()
    return [finding("product_untested", f"built, not tested: {join_truncated(names)}")] if names else []
