"""Step 4 of `check`: compare the change with its base, and apply what a reviewer has accepted."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from evidence.commands.check.base import Base, Bundles
from evidence.commands.check.base_policy import compare_policy
from evidence.commands.check.exchange import Exchange, Exchanger
from evidence.commands.check.gather import Gatherer, Row
from evidence.commands.check.needs import Need
from evidence.commands.check.scope import Scope
from evidence.commands.check.touched import ChangedFiles
from evidence.model.check import CapabilityCheck, Changes, Proof
from evidence.model.findings import Judgement
from evidence.rules import old_tests as rules
from evidence.rules.acceptance import accepting
from evidence.rules.change_facts import ChangeFacts
from evidence.rules.counterparts import families, finished_families, has_reader
from evidence.rules.proof import judge_proof, needs_proof, prove, run_at_hand
from evidence.rules.removed_tests import has_every_test
from evidence.rules.reuse import no_reuse


class Comparison:
    """Compares the policy, the metrics and the tests of a check's commit with those of its base."""

    def __init__(self, scope: Scope, gatherer: Gatherer) -> None:
        assert scope.base
        self._scope, self._gatherer, self._base = scope, gatherer, None
        self._change = ChangedFiles(scope.project, scope.base.sha)
        self._exchanger = Exchanger(scope.project, gatherer)
        self._policy = compare_policy(self._change, scope.base, scope.parsed, scope.selected)
        self._needs: dict[str, list[Need]] = {}
        """The needs of each cell, for each capability whose tests are compared."""
        if scope.base.parsed:
            options, chooser = scope.options, gatherer.sources.base_chooser(scope.base.sha)
            looks_up = not no_reuse([True], options.reuse, is_pinning=options.pin and options.run)
            self._base = Base(chooser, scope.parsed, gatherer.planner, gatherer.scheduler, reuse=looks_up)

    def measure(self, rows: Mapping[str, Row]) -> None:
        """Give each row whose metrics are compared those of the base. HEAD's runs come afterwards."""
        if self._base:
            needs = [row.need for row in rows.values() if row.need]
            for need in self._base.measure(needs):
                rows[need.name].need = need

    def compare(
        self, rows: Mapping[str, Row], judged: list[CapabilityCheck]
    ) -> tuple[list[CapabilityCheck], Judgement, Changes]:
        """Return the rows with what the comparison adds, what it holds against the whole, and its summary.

        The cells of a matrix are compared together, in the row of the first.
        """
        accepted, whole = self._scope.options.accepted, Judgement(*map(list, self._policy))
        finished = self._finished(rows, judged)
        facts = self._base.facts(self._change, finished, runs_old_tests=True) if self._base else {}
        self._run_old_tests(facts)
        compared = {name: rules.compare_tests(each) for name, each in facts.items()}
        summaries = [summary for _, summary in compared.values()]
        failed = self._summaries_of_failed(rows, finished)
        summaries += [*failed.values(), Changes(not_compared=self._left_out(finished, {*facts, *failed}))]
        found = {next(iter(facts[name].head)): judgement for name, (judgement, _) in compared.items()}
        for each in facts.values():
            found[next(iter(each.head))].findings.extend(rules.missing_old_run(each))
        if self._scope.options.prove and all(judged) and needs_proof(facts.values()):
            proofs = self._prove(facts, {name: summary for name, (_, summary) in compared.items()})
            summaries.append(Changes(proof=tuple(proofs)))
            whole.findings.extend(judge_proof(proofs))
        if self._gatherer.scheduler.interrupt.name:  # What it cut short would look like lost tests.
            return judged, accepting(self._policy, accepted), Changes()
        result = []
        for row in judged:
            findings, warnings = accepting(found.get(row.capability, Judgement([], [])), accepted)
            row = replace(row, findings=(*row.findings, *findings), warnings=(*row.warnings, *warnings))
            theirs = self._base.bundle_for(row.capability) if self._base else None
            result.append(replace(row, ok=not row.findings, base_path=theirs.files.label if theirs else ""))
        return result, accepting(whole, accepted), Changes.joined(summaries)

    def _finished(
        self, rows: Mapping[str, Row], judged: list[CapabilityCheck]
    ) -> dict[str, dict[str, Bundles]]:
        """Return the bundles of each capability whose tests can be compared, and note its needs."""
        bundles = {name: row.choice.bundles for name, row in rows.items() if row.choice.bundle}
        with_bundle = [row for row in judged if row.capability in bundles]
        finished: dict[str, dict[str, Bundles]] = {}
        for name, cells in finished_families(self._scope.parsed, rows, with_bundle).items():
            finished[name] = {cell: bundles[cell] for cell in cells}
            self._needs[name] = [need for cell in cells if (need := rows[cell].need)]
        return finished

    def _summaries_of_failed(self, rows: Mapping[str, Row], finished: Collection[str]) -> dict[str, Changes]:
        """Say what became of the tests of each capability that fails in some. Nothing is judged by it."""
        failed = {}
        for name, cells in families(self._scope.parsed, rows).items():
            bundles = {cell: it for cell in cells if (it := rows[cell].choice.bundles) and not it[0].findings}
            runs = {
                cell: [run for it in bundles[cell] for run in it.require_valid().runs] for cell in bundles
            }
            if name not in finished and has_every_test(cells, runs):
                failed[name] = bundles
        facts = self._base.facts(self._change, failed, runs_old_tests=False) if self._base else {}
        return {name: rules.summary_of_failed(each) for name, each in facts.items()}

    def _run_old_tests(self, facts: dict[str, ChangeFacts]) -> None:
        """Give each capability whose tests and code both changed the run of its old tests on the new code."""
        change, head = self._change, self._scope.project.head
        edits = {name: change.old_tests(each.touched) for name, each in facts.items() if each.touched.both}
        exchanges = {name: Exchange(self._needs[name], head, each) for name, each in edits.items()}
        for name, run in self._exchanger.run(exchanges, "old tests").items():
            facts[name] = replace(facts[name], old=run)
        # Where the runner no longer looks at their old places, the old tests go where the change moved them.
        again = {
            name: Exchange(self._needs[name], head, moved)
            for name, each in facts.items()
            if each.old
            and (moved := change.old_tests_moved(each.touched)) != edits[name]
            and rules.missed(each)
        }
        for name, run in self._exchanger.run(again, "old tests").items():
            if rules.missed(moved_facts := replace(facts[name], old=run)) < rules.missed(facts[name]):
                facts[name] = moved_facts

    def _prove(self, facts: Mapping[str, ChangeFacts], summaries: Mapping[str, Changes]) -> list[Proof]:
        """Run HEAD's tests on the base's code, and say how they do."""
        exchanges = {
            name: Exchange(self._needs[name], self._change.base, self._change.new_tests(each.touched))
            for name, each in facts.items()
            if each.touched.both
        }
        runs = self._exchanger.run(exchanges, "proof")
        runs |= {name: run for name, each in facts.items() if (run := run_at_hand(each))}
        return [prove(facts[name], run, summaries[name].added) for name, run in runs.items()]

    def _left_out(self, finished: Collection[str], compared: Collection[str]) -> tuple[str, ...]:
        """Say of each capability that has tests, and whose tests were not compared, why."""
        scope, notes = self._scope, []
        for name, cells in families(scope.parsed, scope.selected).items():
            capability = scope.selected[cells[0]]
            if name in compared or not (capability.test_files or has_reader(scope.parsed, capability)):
                continue
            if name not in finished:
                notes.append(f"{name}: it does not pass, so its tests were not compared")
            elif not (self._base and cells[0] in self._base.counterparts):
                notes.append(f"{name}: the base does not have it")
            else:
                notes.append(f"{name}: no reader names its tests, so a lost one would not show")
        return tuple(notes)
