from datetime import UTC, datetime
from pathlib import PurePath

import pytest

from evidence.model.config_file import parse_config
from evidence.rules.retention import (
    Entry,
    failures_in_force,
    outdated,
    removable,
    stray_products,
    superseded,
    surplus,
    verdict_of,
)
from tests.rules.facts import DIGEST, batch_manifest, manifest

NOW = datetime(2026, 1, 20, tzinfo=UTC)
INPUTS = ("test", "a")
CONFIG = '[scenarios.test]\ncommand = "true"\n[capabilities.tests]\nscenario = "test"\n'
VERDICTS = {"P": "pass", "F": "commit failed", "T": "tree failed", "?": "did not pass"}


def day(number):
    return f"202601{number:02}T120000"


def kept(letters, *, first_day=1, pin=None, config=CONFIG):
    """Return a history of one run a day, with a dot for each run that no rule keeps."""
    entries = [Entry(day(first_day + at), "test", INPUTS, "", VERDICTS[x]) for at, x in enumerate(letters)]
    pins = {INPUTS: day(pin)} if pin else {}
    needed = failures_in_force(entries, pins, parse_config(config.encode()).config, NOW)
    return "".join(x if each.run_id in needed else "." for x, each in zip(letters, entries, strict=True))


@pytest.mark.parametrize(
    ("history", "stays"), [("FFF", "..F"), ("PFFP", ".FF."), ("FPF", "..F"), ("FP", "F."), ("??P", "??.")]
)
def test_a_commits_failure_goes_only_if_a_newer_one_speaks_for_it(history, stays):
    assert kept(history) == stays


def test_every_failure_after_a_known_pin_stays():
    assert (kept("FFFF", pin=2), kept("?P??", pin=2)) == ("..FF", "..??")


@pytest.mark.parametrize(
    "config",
    [
        CONFIG
        + 'min_passed = 1\nquarantine = [{ test = "a", reason = "r", owner = "o", until = 2999-01-01 }]',
        CONFIG.replace(
            'command = "true"', 'steps = [{ name = "a", command = "true", setup = true }]'
        ).replace("}]", '}, { name = "b", command = "true" }]'),
    ],
)
def test_no_failure_speaks_for_another_where_it_might_be_excused(config):
    plain = '\n[capabilities.plain]\nscenario = "test"\n'
    assert kept("FFF", config=config + plain) == "FFF"


def test_a_trees_failure_stays_while_an_earlier_pass_could_be_reused():
    assert (kept("PTT", first_day=15), kept("PTT")) == ("..T", "...")
    assert kept("PTT", config=CONFIG + "max_age_days = 30") == "..T"


def test_failures_of_other_inputs_or_settings_do_not_speak_for_each_other():
    one = Entry(day(1), "test", INPUTS, "linux", "commit failed")
    entries = [
        one,
        one._replace(run_id=day(2), setting="mac"),
        one._replace(run_id=day(3), inputs=("test", "b")),
    ]
    assert len(failures_in_force(entries, {}, parse_config(CONFIG.encode()).config, NOW)) == 3


def test_each_series_keeps_its_newest_and_the_young():
    entries = [Entry(day(n), n % 2, INPUTS, "", "pass") for n in range(1, 9)]
    assert surplus(entries, 1, day(30)) == set(map(day, range(1, 7)))
    assert surplus(entries, 0, day(3)) == {day(1), day(2)}


def test_only_a_single_run_that_went_to_its_end_is_a_failure():
    failures = [manifest(result="FAIL"), manifest(result="ERROR", source_snapshot="worktree")]
    others = [manifest(), manifest(result="ERROR", interrupted="SIGINT"), batch_manifest(result="FAIL")]
    assert list(map(verdict_of, failures + others)) == [
        "commit failed",
        "tree failed",
        "pass",
        "none",
        "none",
    ]


def test_neither_a_pin_nor_a_run_of_a_batch_is_outdated_by_its_series():
    entries = [Entry(run_id, "test", INPUTS, "", "pass") for run_id in "1234"]
    assert outdated(entries, [{"4"}, None], {"1"}, 1, "9") == {"2"}


@pytest.mark.parametrize(
    ("runs", "old", "pinned", "alone", "gone"),
    [
        ({"c"}, "bs", "", True, "bcs"),
        ({"c"}, "s", "", True, "s"),
        ({"c"}, "b", "c", True, "b"),
        ({"c"}, "bs", "", False, "s"),
        ({"s"}, "bs", "", False, ""),
        (None, "cs", "", True, "s"),
        (set(), "c", "", True, "c"),
        (set(), "c", "", False, ""),
    ],
)
def test_a_run_stays_while_a_batch_may_need_it(runs, old, pinned, alone, gone):
    child, single, batch = map(PurePath, "csb")
    planned = manifest().model_copy(update={"plan_sha256": DIGEST})
    manifests = {child: planned, single: manifest(), batch: batch_manifest()}
    found = removable(manifests, {batch: runs}, set(map(PurePath, old)), set(pinned), alone=alone)
    assert found == list(map(PurePath, gone))


def test_a_former_pin_goes_unless_it_is_young_or_a_run_of_a_batch_that_stays():
    runs = {PurePath("2"): {"1"}, PurePath("4"): {"3"}}

    def gone(pins, on_other_branches=frozenset()):
        folders = {PurePath("Tests"): list(map(PurePath, "12345"))}
        return "".join(each.name for each in superseded(folders, pins, on_other_branches, "5", runs.get))

    assert gone({"tests": {"2"}, "lint": {"3"}, "docs": None}) == gone({}, {"2"}) == "34"
    assert gone({"tests": {"2"}, "TESTS": None}) == ""


def test_products_are_stray_only_if_they_are_old_and_have_no_pin_and_no_run():
    found = stray_products(map(PurePath, "12345"), {"1"}, "4", lambda folder: folder.name == "2")
    assert found == [PurePath("3")]
