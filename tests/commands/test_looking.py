import pytest

from tests.recorder import isolation_support
from tests.recorder.running import made_up_secret
from tests.support import TAP_PROJECT, overwrite, reseal

TWO_STEPS = """
[[scenarios.test.steps]]
name = "build"
command = "printf 'built\\\\377'"
[[scenarios.test.steps]]
name = "check"
command = "seq 400000"
"""


def listed(repo, *filters):
    return [bundle["run_id"] for bundle in repo.ask("list", *filters).json["bundles"]]


def test_list_filters_by_scenario_result_and_state(project):
    good = project.run().json["run_id"]
    project.write({"test.sh": "echo 1..1; echo not ok 1\n"})
    bad = project.run().json["run_id"]
    assert listed(project) == listed(project, "--scenario", "test") == [good, bad]
    assert listed(project, "--result", "fail") == listed(project, "--state", "unverified") == [bad]
    assert listed(project, "--result", "PASS", "--state", "UNVERIFIED") == []
    assert project.ask("list", "--result", "good").codes == {"bad_usage"}
    assert project.ask("list", "--scenario", "tset").codes == {"unknown_name"}


def test_list_shows_damage_and_hides_nothing(project):
    project.write({"untracked": "x"})
    garbled, unsealed, forged, sound = (project.run().path for _ in range(4))
    overwrite(garbled / "manifest.tsv", b"\xff\x00")
    (unsealed / "LOCKED").unlink()
    reseal(forged, evidence_state="VERIFIED", verification_reason="complete")
    assert listed(project, "--state", "DAMAGED") == [garbled.name, unsealed.name, forged.name]
    shown = project.cli("list")
    assert (shown.status, shown.stdout.count("DAMAGED")) == (0, 3)
    assert sound.name in shown.stdout


def test_list_shows_the_pins_of_a_fresh_clone(pinned, tmp_path):
    [bundle] = pinned.clone(tmp_path / "clone").ask("list").json["bundles"]
    assert bundle["pinned_as"] == ["tests"]


def test_show_gives_failing_tests_and_refuses_damage(project):
    project.commit(
        {"test.sh": "echo 1..1; echo not ok 1 - sums; echo '  ---'; echo '  got: 5'; echo '  ...'\n"}
    )
    path = project.run().path
    shown = project.cli("show", path)
    assert shown.status == 0
    assert "FAIL sums" in shown.stdout
    assert "got: 5" in shown.stdout
    overwrite(path / "run.log", "x")
    assert project.ask("show", path).codes == {"checksum_mismatch"}
    assert project.cli("log", path).status == 1


def test_a_capabilitys_name_stands_for_its_pin_even_beside_a_folder_of_that_name(pinned):
    (pinned.path / "tests").mkdir()
    assert pinned.ask("show", "tests").path.parent == pinned.path / "baselines/tests"


def test_log_prints_one_steps_bytes_decompressed(repo):
    repo.commit({"evidence.toml": TWO_STEPS})
    path = repo.run("test", "--quiet").path
    assert (path / "check.log.zst").exists()
    assert repo.cli("log", path).stdout == "".join(f"{n}\n" for n in range(1, 400001))
    assert repo.spawn("log", path, "--step", "build", text=False).communicate() == (b"built\xff", b"")
    assert repo.cli("log", path, "--step", "biuld").status == 2

    with repo.spawn("log", path) as process:
        assert process.stdout.readline() == "1\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)


def test_doctor_finds_nothing_wrong_with_a_sound_project_and_runs_nothing(project, tmp_path):
    project.commit({"test.sh": f"touch {tmp_path}/ran\n"})
    done = project.ask("doctor")
    assert (done.status, done.codes, done.warnings) == (0, set(), set())
    assert not (tmp_path / "ran").exists()
    assert not (project.path / "artifacts").exists()


@pytest.mark.parametrize(
    ("scenario", "code"),
    [
        ('command = ["no-such-program"]', "runtime_unverified"),
        ('command = "true"\nruntime = ["no-such-program"]', "runtime_unverified"),
        ('command = "true"\n[project]\nversion = ["no-such-program"]', "metadata_missing"),
        ('command = "echo {seed}"\nseed = { default = 1 }', "seed_unconfirmed"),
        ("command = \"echo ACME-1234\"\n[redaction]\npatterns = ['ACME-\\d+']", "secret_redacted"),
        ('command = ["sh", "CHECKOUT/test.sh"]', "live_worktree_used"),
    ],
    ids=["command", "runtime", "version", "seed", "secret", "checkout"],
)
def test_doctor_foretells_the_reason_that_a_run_gives(project, scenario, code):
    project.commit(
        {"evidence.toml": f"[scenarios.test]\n{scenario}\n".replace("CHECKOUT", str(project.path))}
    )
    done = project.ask("doctor")
    assert (done.status, done.codes) == (1, {code})
    assert code in project.run().codes


def test_doctor_names_what_is_not_committed(repo):
    repo.write(TAP_PROJECT)
    assert repo.ask("doctor").codes == {"dirty_at_start", "commit_unavailable", "config_not_committed"}


def test_doctor_needs_no_secrets_and_allows_for_what_a_step_builds(project):
    config = """
        [modes.llm]
        secrets = ["SOME_KEY"]
        [scenarios.test]
        modes = ["llm"]
        steps = [{ name = "a", command = ["true"] }, { name = "b", command = ["./built"] }]
        """
    project.commit({"evidence.toml": config})
    done = project.ask("doctor")
    assert (done.status, done.warnings) == (0, {"tests_not_counted", "nothing_to_check"})


def test_doctor_only_warns_of_an_installed_copy_that_may_be_shadowed(repo):
    config = '[scenarios.test]\ncommand = ["python", "-m", "pytest"]\nvenv = ".venv"\n'
    isolation_support.project(repo, {"evidence.toml": config})
    isolation_support.Environment(repo.path / ".venv").install({"demo/fast.so": ""}, origin=repo.path)
    done = repo.ask("doctor")
    assert done.status == 0 and "live_worktree_used" in done.warnings


def test_doctor_warns_of_a_baselines_folder_that_pin_would_refuse(project):
    project.commit({"baselines/theirs.txt": ""})
    assert project.ask("doctor").warnings == {"foreign_folder"}


def test_doctor_shows_no_secret_in_a_files_name(project):
    project.write({made_up_secret(): ""})
    done = project.ask("doctor", env={"API_KEY": made_up_secret()})
    assert done.codes == {"dirty_at_start"} and made_up_secret() not in done.stdout
