"""A test may not skip unnoticed because the steps did not get a variable that the user has set."""

import pytest

from evidence.commands.init.variables import named_variables
from evidence.recorder.output.skip_notices import SkipNotices
from evidence.source.git.repository import Repository
from tests.recorder.running import TAP, configure, made_up_secret

SKIPS = "echo 1..2; echo ok 1; echo 'ok 2 # SKIP DATABASE_URL is not set'"


@pytest.mark.parametrize(
    ("value", "keys", "codes"),
    [
        ("db", {}, {"variable_withheld"}),
        ("db", {"pass_env": ["DATABASE_*"]}, set()),
        ("db", {"unset_env": ["DATABASE_URL"]}, set()),
        ("", {}, set()),
    ],
)
def test_check_refuses_a_skip_that_names_a_withheld_variable(repo, value, keys, codes):
    configure(repo, {}, {"capabilities": {"tests": {"scenario": "test"}}}, command=SKIPS, result=TAP, **keys)
    assert repo.ask("check", env={"DATABASE_URL": value}).codes == codes


def test_such_a_run_cannot_be_pinned_from_another_shell(repo):
    configure(repo, {}, {"capabilities": {"tests": {"scenario": "test"}}}, command=SKIPS, result=TAP)
    run = repo.run(env={"DATABASE_URL": "db"})
    assert run.verdicts == ("PASS", "VERIFIED")
    assert repo.ask("pin", "tests", run.path).codes == {"variable_withheld"}


def test_init_finds_the_variables_that_tests_name_and_sets_secrets_apart(repo, monkeypatch):
    secret = made_up_secret()
    values = {"DB_URL": "sqlite://", "REDIS": "x", "API_KEY": secret, "DSN": f"host=h password={secret}"}
    for name, value in (values | {"PROSE": "x", "IN_CODE": "x"}).items():
        monkeypatch.setenv(name, value)
    repo.commit(
        {
            "tests/a.py": "environ['DB_URL'], environ['HOME'], environ['UNSET_1'], \"API_KEY\"  # PROSE",
            "a.spec.js": "process.env.REDIS; `${DSN}`",
            "app.py": "environ['IN_CODE']",
        }
    )
    assert named_variables(Repository.open(repo.path)) == (["DB_URL", "REDIS"], ["API_KEY", "DSN"])


@pytest.mark.parametrize(
    ("line", "is_named"),
    [
        ("1..0 # Skipped: no DATABASE_URL", True),
        ("t/db.t .. skipped: set DATABASE_URL", True),
        ("SKIPPED [2] test_db.py:3: needs DATABASE_URL", True),
        ("  Skipping the database tests, as DATABASE_URL is not set", True),
        ("ok 1 - skips the cache when DATABASE_URL is set", False),
    ],
)
def test_a_skipped_suite_counts_though_only_the_log_tells_of_it(repo, line, is_named):
    configure(repo, {}, {"capabilities": {"tests": {"scenario": "test"}}}, command=["echo", line])
    assert repo.ask("check", env={"DATABASE_URL": "db"}).codes == (
        {"variable_withheld"} if is_named else set()
    )


@pytest.mark.parametrize("size", [1, 3, 1000])
def test_notices_are_found_however_the_log_is_split(monkeypatch, size):
    for name in ("A_URL", "B_URL", "C_URL", "D_URL"):
        monkeypatch.setenv(name, "db")
    log = b"1..0 # SKIP no A_URL\r\nit skips D_URL\n\x1b[33mSkipping\x1b[0m B_URL, NOT_SET\nskipped: C_URL"
    notices = SkipNotices()
    for start in range(0, len(log), size):
        notices.feed(log[start : start + size])
    assert notices.finish() == {"A_URL", "B_URL", "C_URL"}


def test_a_run_is_not_reused_once_the_variable_that_it_lacked_is_set(repo):
    configure(
        repo, {}, {"capabilities": {"tests": {"scenario": "test"}}}, command=SKIPS, result=TAP, reuse=True
    )
    assert repo.ask("check", env={"DATABASE_URL": ""}).status == 0
    assert repo.ask("check", env={"DATABASE_URL": ""}).json["capabilities"][0]["action"] == "reused"
    assert repo.ask("check", env={"DATABASE_URL": "db"}).codes == {"variable_withheld"}


def test_init_takes_a_random_value_for_a_secret_whatever_its_name(repo, monkeypatch):
    repo.write({".env.example": "MAILER=\nMAILER_REGION=\n"})
    repo.git("add", "-A")
    monkeypatch.setenv("MAILER", "q7Zx" + "9vKp2LmW4tRb8NcX3hJd")
    monkeypatch.setenv("MAILER_REGION", "eu-central-1")
    assert named_variables(Repository.open(repo.path)) == (["MAILER_REGION"], ["MAILER"])
