"""What other runs that did not pass mean for a bundle."""

from dataclasses import replace
from datetime import date

from evidence.model.config import Capability
from evidence.rules.other_runs import KnownFailure, failed_in_setup, judge_failures, unreadable_failure
from tests.rules.facts import RUN_ID, codes, run, step

LATER_ID = RUN_ID[:-1] + "2"


def judged(record, failure):
    entry = {"test": "a", "reason": "It is being rewritten.", "owner": "Ann", "until": date.max}
    policy = Capability(scenario="unit", min_passed=1, quarantine=[entry])
    return list(map(codes, judge_failures(policy, record, [failure], date.min)))


def test_a_failure_that_cannot_be_read_contradicts_a_pass_of_any_seed():
    record = run(requested_seed="7")
    assert judged(record, unreadable_failure(record, LATER_ID)) == [["contradicted"], []]


def test_a_failure_only_warns_if_nothing_but_its_setup_failed():
    setup = step(step="make", role="setup", result="ERROR")
    assert failed_in_setup(run([setup])) and not failed_in_setup(run([setup, step(result="FAIL")]))
    failure = KnownFailure(run_id=LATER_ID, result="ERROR", seed="", passed=0)
    assert judged(run(), replace(failure, in_setup=True)) == [[], ["other_run_failed"]]
