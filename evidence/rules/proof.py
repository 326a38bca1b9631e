"""Judges `check --prove`: at least one test that passes with a change must fail on the base's code."""

from collections.abc import Collection, Sequence

from evidence.model.check import NamedTest, Proof
from evidence.model.findings import Finding, finding, join_truncated
from evidence.model.rows import CaseRow
from evidence.rules.change_facts import ChangeFacts, Exchanged, named_tests, passing_tests
from evidence.rules.removed_tests import outcomes


def needs_proof(changes: Collection[ChangeFacts]) -> bool:
    """Tell whether a change has anything to prove. It has not if it is known to touch only tests."""
    return not changes or any(facts.touched.code for facts in changes)


def run_at_hand(facts: ChangeFacts) -> Exchanged | None:
    """Return the base's own run if no test file changed, as it is then the new tests on the old code."""
    return None if facts.touched.tests else Exchanged(facts.base, facts.base_path)


def prove(facts: ChangeFacts, run: Exchanged, added: Sequence[NamedTest]) -> Proof:
    """Say how the tests that pass at HEAD do on the base's code."""
    name = facts.capability
    found = outcomes(facts.head, run.cells, {}, same_tests=True)
    # A test is not shown to need the change by a run that broke for some other reason.
    causes = [*run.set_aside, *(row for cases in run.cells.values() for row in cases.load_failures)]
    unloaded = [
        test
        for test in (fate.before for fate in found.fates if not fate.after)
        if any(row.covers(test) for row in causes if row not in run.set_aside or test.file in ("", row.file))
    ]
    set_aside = {row.file for row in run.set_aside}
    unloaded += [test for test in passing_tests(facts.head) if test.file in set_aside]
    failing = named_tests(
        name, (fate.after for fate in found.fates if fate.after and fate.status == "failed")
    )
    if count := sum(cases.unnamed_failures for cases in run.cells.values()):
        failing += (NamedTest(capability=name, name=f"{count} that its reader only counts"),)
    if causes and not unloaded and found.fewer_counted:
        unloaded = [CaseRow("", row.file or row.name, "", "", "", row.message) for row in causes]
    new = {test.name for test in added}
    unloaded.sort(key=lambda test: test.label not in new)
    others = {test.label for test in (*unloaded, *(fate.before for fate in found.fates))}
    passing = {test.label for test in passing_tests(facts.head)} - others
    return Proof(
        capability=name,
        path=run.path,
        fail_without=failing,
        do_not_load=named_tests(name, dict.fromkeys(unloaded)),
        pass_anyway=tuple(test for test in added if test.name in passing),
    )


def judge_proof(proofs: Sequence[Proof]) -> list[Finding]:
    """Demand, of all the capabilities together, one test that needs the change."""
    if any(proof.fail_without or proof.do_not_load for proof in proofs):
        return []
    message = "no test that passes now fails on the base's code"
    if anyway := [test.name for proof in proofs for test in proof.pass_anyway]:
        message += f"; these new ones pass without the change: {join_truncated(anyway)}"
    return [finding("change_unproven", message)]
