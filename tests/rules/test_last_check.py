from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from evidence.model.check import CapabilityCheck
from evidence.model.config import Capability
from evidence.model.environment import VENV, Environment, Package
from evidence.model.outcome import summarise
from evidence.rules import last_check as rules
from evidence.rules.drift import InstalledFacts
from evidence.rules.other_runs import KnownFailure
from tests.rules.facts import run

NOW = datetime(2026, 1, 10, tzinfo=UTC)


def test_a_check_holds_only_for_its_commit_and_tree():
    assert list(rules.other_source("c", "t", "c", "t")) == []
    assert list(rules.other_source("c", "t", "d", "t")) == ["HEAD is another commit now"]
    assert list(rules.other_source("c", "t", "c", "u")) == ["the files have changed since"]
    assert list(rules.other_source("c", "", "c", "t")) == ["an earlier release made it"]


@pytest.mark.parametrize(("day", "is_out"), [(3, True), (4, False), (10, False), (11, True)])
def test_a_check_holds_for_seven_days_and_not_from_the_future(day, is_out):
    assert any(rules.out_of_date(f"2026-01-{day:02}T00:00:00Z", NOW)) is is_out


@pytest.mark.parametrize(("until", "has_ended"), [(7, False), (8, True), (9, True), (10, False)])
def test_only_a_waiver_that_ended_after_the_check_outdates_it(until, has_ended):
    waiver = {"reason": "It is being rewritten.", "owner": "Ann", "until": date(2026, 1, until)}
    lasting = waiver | {"test": "a", "until": date(2999, 1, 1)}
    capability = Capability(scenario="unit", min_passed=1, waiver=waiver, quarantine=[lasting])
    assert any(rules.other_policy("tests", capability, "2026-01-08T12:00:00Z", NOW)) is has_ended


@pytest.mark.parametrize(
    ("version", "os", "differs"), [("1", "linux", False), ("2", "linux", True), ("2", "darwin", False)]
)
def test_packages_are_compared_only_on_the_platform_of_the_run(version, os, differs):
    before, now = ([Package.of("pypi", "six", each, "a", VENV)] for each in ("1", version))
    record = replace(run(), environment=Environment.of(before, ()))
    assert any(rules.other_packages("tests", record, InstalledFacts({VENV: now}, os, "x86_64"))) is differs


def test_an_edit_outdates_only_a_check_of_the_checkout():
    assert rules.judged_checkout("commit", ["--pin"])
    assert not (rules.judged_checkout("commit", ["--commit"]) or rules.judged_checkout("worktree", []))
    assert any(rules.edited_since(["app.py"])) and not any(rules.edited_since([]))


def test_a_row_needs_its_capability_and_the_very_bundle_that_it_judged():
    assert any(rules.other_policy("tests", None, "2026-01-08T12:00:00Z", NOW))
    bare = CapabilityCheck(ok=True, capability="tests", action="none", why="", path="")
    row = replace(bare, summary=summarise(run().manifest, "runs/1"))
    assert not any([*rules.other_bundle(row, run()), *rules.other_bundle(bare, None)])
    assert any(rules.other_bundle(row, None)) and any(rules.other_bundle(row, run(result="FAIL")))


def test_a_pass_ends_with_its_age_or_a_later_failure():
    def ends(failures=(), **keys):
        return any(rules.no_longer_proven("tests", Capability(scenario="unit", **keys), run(), failures, NOW))

    assert not ends(max_age_days=10) and ends(max_age_days=8)
    assert ends([KnownFailure(run_id="20260109", result="FAIL", seed="", passed=0)])
