from evidence.model.tally import Case
from evidence.rules.unfit_runs import named_by_skips, unfit_environment
from tests.rules.facts import batch, codes, run


def test_only_a_skip_that_names_the_variable_counts():
    cases = [
        Case("needs REDIS_URL", "skipped"),
        Case("test_env[USER]", "skipped"),
        Case("test_env[A_B]", "skipped", message="no user on Windows, no DISPLAY_2"),
        Case("t", "failed", message="A_B"),
        Case("t", "skipped", message="set $DISPLAY."),
    ]
    assert named_by_skips(cases, {"REDIS_URL", "USER", "A_B", "DISPLAY", "user"}) == ["DISPLAY", "REDIS_URL"]


def test_a_notice_in_the_log_counts_as_a_skip():
    assert named_by_skips([], {"DB_URL", "HOME"}, ["1..0 # SKIP no DB_URL"]) == ["DB_URL"]


def test_a_plain_word_in_the_log_counts_only_where_it_is_said_to_lack():
    notices = [
        "Skipping USER table",
        "Skipping: DISPLAY is not set",
        "skipped: DB_URL",
        "Skipping, no PGHOST",
    ]
    withheld = {"USER", "DISPLAY", "DB_URL", "PGHOST"}
    assert named_by_skips([], withheld, notices) == ["DB_URL", "DISPLAY", "PGHOST"]


def test_one_run_that_lacked_something_makes_a_batch_unfit():
    runs = [run(), run(withheld_variables="DB_URL"), run(outdated_installs="dep 1 is installed")]
    assert codes(unfit_environment(batch(runs))) == ["variable_withheld", "install_outdated"]
