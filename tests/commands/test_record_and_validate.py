import getpass
import os
import shutil
import socket
import stat
import subprocess

import pytest

from tests.support import TAP_PROJECT, cli, overwrite, read_table, reseal

FILES = [
    "LOCKED",
    "checksums.sha256",
    "dependencies.tsv",
    "effective-config.redacted.json",
    "environment.tsv",
    "manifest.tsv",
    "result.tsv",
    "run.log",
    "tests.tsv",
]


def test_a_run_is_sealed_and_leaves_the_repository_as_it_was(project):
    def git_files():
        return {path: path.stat().st_mtime_ns for path in (project.path / ".git").rglob("*")}

    before = git_files()
    done = project.cli("run", "--scenario", "test")
    assert git_files() == before
    assert project.git("status", "--porcelain") == ""
    assert (done.status, done.stderr) == (0, "1..3\nok 1 - one\nok 2 - two\nok 3 - three\n")
    assert (
        done.stdout.splitlines()[-1]
        == f"EVIDENCE_DIR={project.path}/artifacts/evidence/{done.manifest['run_id']}"
    )
    assert sorted(os.listdir(done.path)) == FILES
    assert {stat.S_IMODE(path.stat().st_mode) for path in done.path.iterdir()} == {0o444}
    assert [row["name"] for row in read_table(done.path / "tests.tsv")] == ["one", "two", "three"]
    expected = {
        "verification_reason": "complete",
        "commit_sha": project.git("rev-parse", "HEAD"),
        "tree_sha": project.git("rev-parse", "HEAD^{tree}"),
        "source_snapshot": "git_archive",
        "passed": "3",
        "total": "3",
    }
    assert done.manifest.items() >= expected.items()


@pytest.mark.skipif(not shutil.which("sha256sum"), reason="needs sha256sum")
def test_sha256sum_accepts_a_bundle(project):
    checked = subprocess.run(
        ["sha256sum", "-c", "--strict", "checksums.sha256"], cwd=project.run().path, capture_output=True
    )
    assert (checked.returncode, checked.stdout.count(b": OK")) == (0, len(FILES) - 2)


def test_the_recorder_adds_no_name_path_or_credential(project):
    project.git("remote", "add", "origin", "https://someone:" + "remote-credential@example.invalid/x.git")
    env = {"USER": "a-users-name", "HOSTNAME": "a-hosts-name", "CI_JOB_URL": "https://ci.example.invalid/7"}
    done = project.run(env=env)
    text = "".join(path.read_text() for path in done.path.iterdir())
    for private in (
        "a-users-name",
        "a-hosts-name",
        "remote-credential",
        str(project.path),
        os.environ["TMPDIR"] + "/evidence",
    ):
        assert private not in text
    assert not {getpass.getuser(), socket.gethostname()} & set(done.manifest.values())
    assert done.manifest["ci_job_url"] == "https://ci.example.invalid/7"


def test_require_verified_changes_only_the_exit_status(project):
    project.write({"untracked": "x"})
    done = project.run("test", "--require-verified")
    assert (done.status, done.verdicts) == (1, ("PASS", "UNVERIFIED"))
    assert done.codes == {"dirty_at_start", "dirty_at_end", "unverified"}
    assert project.ask("validate", done.path).status == 0


def test_a_temporary_folder_inside_the_repository_is_not_used(project):
    project.commit({".gitignore": "tmp\n", "tmp/x": ""})
    process = project.spawn(
        "run", "--scenario", "test", "--require-verified", env={"TMPDIR": str(project.path / "tmp")}
    )
    assert process.communicate()[0].startswith("PASS VERIFIED")


def test_the_work_folder_is_removed_unless_it_is_kept(project):
    gone, kept = project.run(), project.run("test", "--keep-workdir")
    project.run()
    assert not os.path.exists(os.path.join(os.environ["TMPDIR"], gone.manifest["isolated_workdir"]))
    assert os.path.isfile(os.path.join(kept.json["workdir"], "snapshot", "test.sh"))
    [of_batch] = project.ask("batch", "--scenario", "test", "--keep-workdir").json["workdirs"]
    assert os.path.isdir(of_batch)


def test_another_tools_folder_is_not_made_to_ignore_itself(project):
    project.commit({"artifacts/evidence/report.txt": "ours"})
    done = project.run()
    assert (done.status, done.codes) == (2, {"foreign_folder"})


def test_changing_removing_or_adding_any_file_is_caught(project, tmp_path):
    original = project.run().path
    for number, name in enumerate(FILES):
        copy = shutil.copytree(original, tmp_path / f"copy{number}")
        assert project.ask("validate", copy).status == 0
        overwrite(copy / name, (copy / name).read_bytes() + b"x\ty\n")
        changed = project.ask("validate", copy)
        assert changed.status == 1, name
        assert changed.codes & {"checksum_mismatch", "lock_mismatch", "malformed"}
        (copy / name).unlink()
        assert project.ask("validate", copy).codes == {"not_sealed" if name == "LOCKED" else "missing_file"}
    (original / ".DS_Store").write_text("x")
    assert project.ask("validate", original).codes == {"unexpected_file"}


def test_a_resealed_verdict_is_not_believed(project):
    project.write({"test.sh": "echo 1..1; echo not ok 1\n"})
    run = project.run()
    reseal(run.path, evidence_state="VERIFIED", verification_reason="complete", result="PASS")
    done = project.ask("validate", run.path)
    assert (done.codes, len(done.json["findings"])) == ({"contradiction"}, 3)
    assert done.json["bundles"][0]["summary"] is None


def test_require_verified_judges_provenance_and_points_to_the_gate(project):
    project.commit({"test.sh": "echo 1..1; echo not ok 1\n"})
    run = project.run()
    project.commit({"new": "x"})
    done = project.ask("validate", run.path, "--require-verified")
    assert (done.status, done.warnings) == (0, {"not_passing", "stale"})
    assert all("evidence gate" in found["hint"] for found in done.json["warnings"])
    assert project.ask("validate", run.path, "--require-pass", "--require-fresh").codes == {
        "not_passing",
        "stale",
    }


def test_a_run_on_uncommitted_files_is_never_fresh(project):
    project.write({"new": "x"})
    assert project.ask("validate", project.run().path, "--require-fresh").codes == {"stale"}


def test_away_from_its_repository_a_bundle_is_tied_to_nothing(project, tmp_path):
    path = project.run().path
    assert cli("validate", path, cwd=tmp_path).status == 0
    assert cli("validate", path, "--require-verified", "--json", cwd=tmp_path).codes == {"source_unknown"}
    skipped = cli("validate", path, "--require-verified", "--no-repo", "--json", cwd=tmp_path)
    assert (skipped.status, skipped.warnings) == (0, {"repo_not_checked"})
    assert cli("validate", path, "--require-fresh", "--no-repo", cwd=tmp_path).status == 2


def test_without_a_path_it_checks_every_pin_and_the_newest_run(pinned):
    newest = pinned.run()
    done = pinned.ask("validate")
    assert [bundle["capability"] for bundle in done.json["bundles"]] == ["tests", ""]
    assert done.json["bundles"][1]["path"] == str(newest.path)
    assert f"PASS VERIFIED  test at {newest.json['commit_sha'][:12]}" in pinned.cli("validate").stdout


def test_nothing_to_check_is_a_failure(project):
    done = project.ask("validate")
    assert (done.status, done.codes) == (1, {"nothing_to_check"})


def test_a_path_may_be_spelled_in_any_way(project):
    path = project.run().path
    (project.path.parent / "link").symlink_to(path)
    for spelling in (path.name, f"{path}/", f"./artifacts/../artifacts/evidence/{path.name}/.", "../link"):
        assert project.ask("validate", spelling).json["bundles"][0]["path"] == str(path)
    assert cli("validate", ".", "--require-verified", cwd=path).status == 0


def test_an_ignored_configuration_is_not_committed(repo):
    repo.commit(TAP_PROJECT | {".gitignore": "evidence.toml\n"})
    assert repo.run().codes == {"config_not_committed"}
