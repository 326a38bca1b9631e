"""A password that the commit holds is masked and only warns. Any other still costs VERIFIED."""

import base64

import pytest

from tests.recorder.running import everything_kept
from tests.redact.fakes import login, noise

PASSWORD = noise(9)
CONFIG = """
    [modes.live]
    secrets = ["LIVE"]
    [scenarios.test]
    command = ["sh", "test.sh"]
    result = { format = "tap" }
    """


@pytest.fixture
def record(repo, tmp_path):
    """Record a test whose name is `printed`, which comes from outside a commit that holds `committed`."""

    def record(printed, committed, *options, **env):
        (tmp_path / "printed").write_text(f"1..1\nok 1 - {printed}\n")
        repo.commit({"evidence.toml": CONFIG, "test.sh": f"cat '{tmp_path}/printed'", "data": committed})
        done = repo.run("test", *options, env=env)
        assert PASSWORD.encode() not in everything_kept(repo, done)
        assert repo.ask("validate", done.path).status == 0
        return done

    return record


PRINTED = {
    "url": (login("anna", PASSWORD), login("anna", PASSWORD)),
    "built from parts": (login("anna", PASSWORD), f'password = "{PASSWORD}"'),
    "quoted": (login("anna", f"{PASSWORD}%40%C3%A4"), f"'{PASSWORD}@ä'"),
    "slash": (login("anna", f"{PASSWORD}/x"), f"'{PASSWORD}/x'"),
    "basic": ("Basic " + base64.b64encode(f"anna:{PASSWORD}".encode()).decode(), f"('anna', '{PASSWORD}')"),
}


@pytest.mark.parametrize("kind", PRINTED)
def test_a_committed_password_is_masked_and_warns(record, kind):
    done = record(*PRINTED[kind])
    assert (done.verdicts, done.warnings) == (("PASS", "VERIFIED"), {"committed_password"})
    assert "(REDACTED)" in (done.path / "tests.tsv").read_text()


URL = login("anna", PASSWORD)
COUNTED = {
    "not committed": (URL, "", [], {}),
    "part of a longer word": (URL, f"x{PASSWORD}", [], {}),
    "beside one that is not committed": (f"{URL} {login('ben', noise(10))}", URL, [], {}),
    "in a variable, though short": (URL, URL, [], {"DB": PASSWORD}),
    "inside a variable": (URL, URL, [], {"DATABASE_URL": URL}),
    "a mode's": (URL, URL, ["--mode", "live", "--with-secrets"], {"LIVE": PASSWORD}),
    "an issuer's token": (login("anna", "ghp_" + noise(36)), "ghp_" + noise(36), [], {}),
}


@pytest.mark.parametrize("kind", COUNTED)
def test_any_other_counts(record, kind):
    printed, committed, options, env = COUNTED[kind]
    assert record(printed, committed, *options, **env).manifest["verification_reason"] == "secret_redacted"


def test_an_ignored_file_is_no_part_of_the_commit(record, repo):
    repo.write({".gitignore": ".env\n", ".env": URL})
    assert record(URL, "").verdicts == ("PASS", "UNVERIFIED")
