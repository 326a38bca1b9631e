"""`push`, `pull`, `prune --store` and `check`, between clones."""

import os
import shutil
import signal
from unittest import mock

import pytest

from evidence.bundle.disk import publish
from evidence.store.project import Project
from evidence.store.shared.backend import failure, masked
from evidence.store.shared.folder import FolderStore
from evidence.store.shared.names import ObjectName
from evidence.store.shared.store import open_backend
from tests.check.check_support import redate
from tests.support import ROOT, TAP_PROJECT, Repo, reseal, wait_until
from tools.minio_server import SECRET_KEY, free_port, variables

FLAKY = 'echo 1..1; test -e "$FLAG" && echo not ok 1 || echo ok 1\n'


class Team:
    """A project with a store, a key that it trusts, and any number of fresh clones."""

    def __init__(self, repo, folder, url, settings=""):
        self.repo, self.folder, self.key, self.flag = repo, folder, folder / "ci.key", folder / "flag"
        assert repo.cli("keygen", self.key).status == 0
        self.settings = TAP_PROJECT["evidence.toml"].replace(
            "result =", f"env.FLAG = '{self.flag}'\nreuse = true\nresult ="
        )
        self.settings += f"[trust]\nkeys = ['ci.pub']\n[store]\nurl = '{url}'\n{settings}"
        public = (folder / "ci.key.pub").read_bytes()
        repo.commit({"evidence.toml": self.settings, "test.sh": FLAKY, "ci.pub": public})
        self.clones = 0

    def clone(self, *options):
        self.clones += 1
        return self.repo.clone(self.folder / f"clone{self.clones}", *options)

    def share(self, *options):
        """Record a run, push it, and return its id."""
        run_id = self.repo.run().path.name
        assert self.repo.ask("push", *options).status == 0
        return run_id


def action(done):
    [row] = done.json["capabilities"]
    return row["action"]


@pytest.fixture
def team(repo, tmp_path):
    return Team(repo, tmp_path, tmp_path / "store")


@pytest.fixture
def trusting(repo, tmp_path):
    return Team(repo, tmp_path, tmp_path / "store", "trusted = true")


def only_object(team, run_id):
    [path] = (team.folder / "store").glob(f"{run_id}*")
    return path


def test_a_fresh_clone_reuses_only_what_was_signed_and_prune_expires_it(repo, place, tmp_path):
    team = Team(repo, tmp_path, place.url)
    run_id = team.share()
    done = team.clone().ask("check")
    assert (done.status, action(done)) == (0, "recorded") and "signature_missing" in done.warnings
    assert len(repo.ask("push", "--key", team.key).json["pushed"]) == 1
    assert repo.ask("push", "--key", team.key).json["present"] == 1
    clone = team.clone("--depth=1")
    done = clone.ask("check")
    assert (done.status, action(done), done.warnings) == (0, "reused", set())
    assert done.json["capabilities"][0]["path"].endswith(run_id) and clone.git("status", "--short") == ""
    assert len(repo.ask("prune", "--store", "--keep", "0").json["removed"]) == 2
    assert repo.ask("prune", "--store", "--keep", "1", "--yes").json["removed"] == []
    assert repo.ask("prune", "--store", "--keep", "0", "--older-than", "1", "--yes").json["removed"] == []
    repo.ask("prune", "--store", "--keep", "0", "--yes")
    assert list(open_backend(place.url, repo.path).names()) == []


def test_an_unreachable_store_warns_check_and_fails_the_others(repo, place, tmp_path):
    Team(repo, tmp_path, place.url)
    done = repo.ask("check", env=place.unreachable)
    assert (done.status, action(done)) == (0, "recorded") and "store_failed" in done.warnings
    for command in ("push", "pull"):
        done = repo.ask(command, env=place.unreachable)
        assert (done.status, done.codes) == (3, {"store_failed"})


def test_pull_launders_nothing(team):
    run_id, clone = team.share(), team.clone()
    assert [each["run_id"] for each in clone.ask("pull").json["pulled"]] == [run_id]
    assert clone.ask("pull", run_id).json["present"] == 1
    assert clone.ask("show", run_id).status == 0 and run_id in clone.cli("list").stdout
    assert clone.ask("push", "--key", team.key).json["pushed"] == []
    assert clone.ask("check", "--no-run").status == 1
    assert action(clone.ask("check")) == "recorded"


def test_a_stranger_s_signature_is_not_believed(team):
    team.repo.cli("keygen", team.folder / "other.key")
    team.share("--key", team.folder / "other.key")
    done = team.clone().ask("check")
    assert action(done) == "recorded" and "signature_untrusted" in done.warnings


def test_a_trusted_store_vouches_only_for_what_it_lists(trusting):
    elsewhere = {"EVIDENCE_STORE": str(trusting.folder / "elsewhere")}
    trusting.repo.run()
    trusting.repo.ask("push", env=elsewhere)
    clone = trusting.clone()
    assert len(clone.ask("pull", env=elsewhere).json["pulled"]) == 1
    assert clone.ask("check", "--no-run").status == 1
    trusting.repo.ask("push")
    assert action(clone.ask("check")) == "reused"


def test_a_change_cannot_make_the_store_trusted(team):
    base = team.repo.git("rev-parse", "HEAD")
    team.repo.commit({"evidence.toml": team.settings + "trusted = true"})
    team.share()
    assert action(team.clone().ask("check", "--base", base, "--allow-weaker")) == "recorded"


def test_a_change_cannot_pass_off_what_was_pulled_as_local_runs(team):
    team.repo.commit(
        {"evidence.toml": (settings := team.settings.replace("result =", "inputs = ['test.sh']\nresult ="))}
    )
    team.share()
    clone = team.clone()
    clone.ask("pull")
    clone.commit({"evidence.toml": settings + "[paths]\nartifacts = 'artifacts/pulled'\n"})
    assert action(clone.ask("check", "--base", "HEAD~")) == "recorded"


def test_a_change_cannot_hide_a_stored_failure_behind_a_bundle_of_its_id(trusting):
    trusting.share()
    trusting.flag.touch()
    failed, clone = trusting.share(), trusting.clone()
    shutil.copytree(
        trusting.repo.path / "artifacts/evidence" / failed, twin := clone.path / "artifacts/evidence" / failed
    )
    reseal(twin, os="plan9")
    clone.git("add", "-f", "artifacts")
    clone.commit()
    assert clone.ask("check", "--base", "HEAD~").codes == {"not_passing"}


@pytest.mark.parametrize(
    ("url", "folder"), [("cache", "cache"), ("git:cache", "cache"), ("git:cache", "cache.git")]
)
def test_a_store_that_a_commit_fills_is_not_trusted(repo, tmp_path, url, folder):
    if url.startswith("git:"):
        Repo(repo.path / folder, "--bare").write({".gitignore": "*"})
    team = Team(repo, tmp_path, url, "trusted = true")
    repo.commit({"evidence.toml": team.settings.replace("result =", "inputs = ['test.sh']\nresult =")})
    team.share()
    repo.git("add", "-f", folder)
    repo.commit()
    assert action(team.clone().ask("check")) == "recorded"


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_newer_failure_in_the_store_keeps_an_older_pass_from_being_reused(trusting, is_damaged):
    trusting.share()
    trusting.flag.touch()
    failed = trusting.share()
    if is_damaged:
        only_object(trusting, failed).write_bytes(b"junk")
    done = trusting.clone().ask("check")
    assert (done.status, action(done)) == (1, "recorded")


def test_a_writer_cannot_replace_a_signed_failure_with_a_bundle_of_its_id(team):
    passed = team.share("--key", team.key)
    team.flag.touch()
    failed = team.share("--key", team.key)
    twin = shutil.copytree(team.repo.path / "artifacts/evidence" / passed, team.folder / failed)
    reseal(twin, run_id=failed)
    twin.with_name(f"{failed}.intoto.jsonl").write_text("junk")
    assert len(team.repo.ask("push", twin).json["pushed"]) == 1
    for first in ("list", "pull"):
        clone = team.clone()
        clone.ask(first)
        done = clone.ask("check")
        assert (done.status, action(done)) == (1, "recorded")


@pytest.mark.parametrize("packs", [[], ["z.tar.zst", "a.tar.zst"]])
def test_a_push_that_is_cut_off_leaves_no_pass_without_the_failure_after_it(trusting, packs):
    passed = trusting.repo.run().path.name
    trusting.flag.touch()
    failed, upload = trusting.repo.run().path.name, FolderStore.upload
    packs = [trusting.folder / name for name in packs]
    for run_id, pack in zip((passed, failed), packs, strict=False):
        assert trusting.repo.ask("pack", run_id, "--output", pack).status == 0

    def cut_off(self, files, progress):
        upload(self, files[:1], progress)
        raise failure("written", "the network is down")

    with mock.patch.object(FolderStore, "upload", cut_off):
        assert trusting.repo.ask("push", *packs).codes == {"store_failed"}
    assert only_object(trusting, "2").name.startswith(failed)


def test_two_commands_may_pull_one_bundle_at_once(trusting):
    trusting.share()
    clone = trusting.clone()

    def second(staged, target):
        shutil.copytree(staged, target)
        publish(staged, target)

    with mock.patch("evidence.store.install.publish", second):
        assert action(clone.ask("check")) == "reused"


def test_a_store_in_an_empty_folder_of_the_checkout_leaves_the_tree_clean(project):
    (project.path / "a cache").mkdir()
    project.run()
    assert project.ask("push", env={"EVIDENCE_STORE": (project.path / "a cache").as_uri()}).status == 0
    assert list(project.path.glob("a cache/*.tar.zst")) and project.git("status", "--short") == ""


def test_an_old_failure_that_a_named_key_signed_contradicts_a_release(team):
    repo, named = team.repo, ("--trust", f"{team.key}.pub")
    repo.commit({"evidence.toml": team.settings.replace("keys = ['ci.pub']", "")})
    clone = team.clone()
    clone.ask("pin", "tests", redate(clone.run().path, 20))
    team.flag.touch()
    repo.ask("push", redate(repo.run().path, 10), "--key", team.key)
    assert clone.ask("release", "--output", team.folder / "v1.tar.zst", *named).codes == {"contradicted"}


def test_a_failure_that_is_listed_and_cannot_be_fetched_still_counts(trusting):
    trusting.share()
    clone = trusting.clone()
    assert action(clone.ask("check")) == "reused"
    trusting.flag.touch()
    trusting.share()
    with mock.patch.object(FolderStore, "download", side_effect=failure("read", "the network is down")):
        done = clone.ask("check")
    assert (done.status, action(done)) == (1, "recorded") and "store_failed" in done.warnings


def test_a_terminal_gets_a_progress_bar(team):
    team.repo.run()
    ours, theirs = os.openpty()
    with team.repo.spawn("push", stderr=theirs, env={"TERM": "xterm"}) as process:
        assert "Pushed 1 bundle" in process.communicate()[0]
    os.set_blocking(ours, False)
    assert b"Pushing" in os.read(ours, 65536)
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize("fault", ["damaged", "misnamed", "oversized", "fifo"])
def test_a_bad_object_is_named_and_skipped(trusting, fault):
    older, newer = trusting.share(), trusting.share()
    bad = only_object(trusting, newer)
    if fault == "fifo":
        bad.unlink(), os.mkfifo(bad)
    elif fault == "misnamed":
        shutil.copy(only_object(trusting, older), bad)
    else:
        os.truncate(bad, 100 if fault == "damaged" else 5 * 2**30)
    clone = trusting.clone()
    done = clone.ask("check")
    assert action(done) == "reused" and done.json["capabilities"][0]["path"].endswith(older)
    assert bad.name in done.stdout and "store_object_skipped" in done.warnings
    (bad.parent / "notes.txt").touch()
    done = clone.ask("pull")
    assert done.status == 0 and bad.name in done.stdout and "notes.txt" in done.stdout
    assert clone.ask("pull", newer).codes == {"store_object_skipped"}


def test_check_lists_once_and_fetches_only_the_newest_that_fits(trusting):
    trusting.share()
    wanted = trusting.share()
    with mock.patch.dict(os.environ, TZ="Asia/Tokyo"):
        trusting.share()
    clone = trusting.clone()
    with mock.patch.object(FolderStore, "names", autospec=True, side_effect=FolderStore.names) as listing:
        assert action(clone.ask("check")) == "reused"
    assert listing.call_count == 1
    assert [path.name for path in Project(clone.path).artifacts.of_pulled().bundles()] == [wanted]
    done = trusting.clone().ask("check", env={"TZ": "Europe/Oslo"})
    assert done.json["capabilities"][0]["why"] == "the variable TZ Asia/Tokyo is now Europe/Oslo"


def test_a_batch_travels_as_one_object(team):
    team.repo.commit(
        {"evidence.toml": team.settings.replace('scenario = "test"', 'scenario = "test"\nruns = 2')}
    )
    assert team.repo.ask("check").status == 0
    signed = {"EVIDENCE_SIGNING_KEY": team.key.read_text()}
    assert [each["kind"] for each in team.repo.ask("push", env=signed).json["pushed"]] == ["batch"]
    assert action(team.clone().ask("check")) == "reused"
    assert len(team.clone().ask("history", "*", "--scenario", "test").json["runs"]) == 2


def test_a_job_that_ran_nothing_signs_and_pushes_a_pack(team):
    team.repo.ask("pack", team.repo.run().path, "--output", pack := team.folder / "run.tar.zst")
    assert team.clone().ask("push", pack, "--key", team.key).status == 0
    assert action(team.clone().ask("check")) == "reused"


def test_dirty_damaged_committed_and_base_runs_are_not_pushed(team):
    repo, base = team.repo, team.repo.git("rev-parse", "HEAD")
    repo.commit({"more": ""})
    done = repo.ask("check", "--base", base)
    [row] = done.json["capabilities"]
    assert repo.ask("push", row["base_path"]).codes == {"bad_usage"}
    repo.git("add", "-f", row["path"])
    repo.commit()
    ((damaged := repo.run().path) / "run.log").unlink()
    repo.write({"dirty": ""})
    repo.run()
    done = repo.ask("push")
    assert (done.status, done.json["pushed"], done.warnings) == (0, [], {"missing_file"})
    assert repo.ask("push", damaged).status == 1


@pytest.mark.parametrize(
    "url",
    ["", "git:", "https://me:hunter2@127.0.0.1/x", "https://me:a hunter2@127.0.0.1", "me:hunter2@host:x"],
)
def test_no_store_and_an_unknown_kind_are_refused(project, url):
    done = project.ask("push", env={"EVIDENCE_STORE": url})
    assert (done.status, done.codes) == (2, {"bad_config"}) and "hunter2" not in done.stdout


def test_a_missing_extra_names_the_line_that_installs_it(project):
    with mock.patch("evidence.model.extras.find_spec", return_value=None):
        done = project.ask("push", env={"EVIDENCE_STORE": "s3://bucket"})
    assert (done.status, done.codes) == (2, {"missing_extra"}) and "[cloud]" in done.stdout


def test_a_git_url_s_password_reaches_no_message_and_no_step(project):
    env = {"EVIDENCE_STORE": f"git:http://me:hunter2@127.0.0.1:{free_port()}/x.git", "no_proxy": "127.0.0.1"}
    project.commit({"test.sh": "env | sed 's/^/# /'; echo 1..1; echo ok 1\n"})
    for command in (("check", "--reuse"), ("push", "--verbose")):
        done = project.ask(*command, env=env)
        assert "store_failed" in done.stdout and "hunter2" not in done.stdout + done.stderr
    assert not any(b"hunter2" in path.read_bytes() for path in project.path.glob("artifacts/evidence/*/*"))


@pytest.mark.parametrize("login", ["me:hunter2", "hunter2", "me:p%40hunter2"])
@pytest.mark.parametrize("is_named", [False, True])
def test_a_login_that_ssh_repeats_reaches_no_message_and_no_log(project, login, is_named):
    project.git("remote", "add", "origin", url := f"ssh://{login}@127.0.0.1/x.git")
    env = {"GIT_SSH_COMMAND": 'echo >&2 "denied:"', "EVIDENCE_STORE": f"git:{'origin' if is_named else url}"}
    done = project.ask("push", "--verbose", env=env)
    assert "denied" in done.stdout and "hunter2" not in done.stdout + done.stderr


@pytest.mark.parametrize("url", ["git:git@host:team/app.git", "/build/app@2/store", "s3://bucket/a:b"])
def test_a_url_without_credentials_is_shown_as_it_is(url):
    assert masked(url, url) == url


@pytest.mark.parametrize(
    "setting", [{"AWS_ENDPOINT_URL": "127.0.0.1:1"}, {"AWS_ACCESS_KEY_ID": "made-up-access\n"}]
)
def test_a_malformed_cloud_setting_is_a_failure_of_the_store(project, monkeypatch, setting):
    pytest.importorskip("obstore")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    done = project.ask(
        "check", "--reuse", env=variables(free_port()) | {"EVIDENCE_STORE": "s3://bucket"} | setting
    )
    assert (done.status, done.warnings) == (0, {"store_failed"}) and "malformed" in done.stdout


@pytest.mark.minio
@pytest.mark.parametrize("place", ["s3"], indirect=True)
def test_a_refused_key_reaches_no_message(project, place):
    done = project.ask("push", env={"EVIDENCE_STORE": place.url, "AWS_SECRET_ACCESS_KEY": SECRET_KEY + "x"})
    assert done.codes == {"store_failed"} and "made-up" not in done.stdout + done.stderr


def test_git_origin_leaves_the_clone_as_it_was_and_runs_no_hook(repo, tmp_path):
    team = Team(repo, tmp_path, "git:origin", "trusted = true")
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("config", "receive.fsckObjects", "true")
    writer, reader = team.clone("--depth=1"), team.clone("--filter=blob:none")
    writer.git("config", "--add", "remote.origin.fetch", "+refs/evidence/*:refs/evidence/*")
    writer.write({".git/hooks/pre-push": "#!/bin/sh\nexit 1\n"})
    writer.run()

    def state():
        return [sorted(str(path) for path in (each.path / ".git").rglob("*")) for each in (writer, reader)]

    before = state()
    assert writer.ask("push").status == 0 and action(reader.ask("check")) == "reused"
    assert state() == before
    [ref] = repo.git("for-each-ref", "--format=%(refname)", "refs/evidence").splitlines()
    assert (
        ObjectName.parse(ref.removeprefix("refs/evidence/")) and repo.git("rev-list", "--count", ref) == "1"
    )
    repo.git("update-ref", ref, "HEAD")
    assert team.clone().ask("pull").warnings == {"store_object_skipped"}


def test_a_push_that_is_killed_is_finished_by_the_next(repo, tmp_path):
    remote = Repo(tmp_path / "store.git", "--bare")
    team = Team(repo, tmp_path, f"git:{remote.path}", "trusted = true")
    remote.write({"hooks/pre-receive": f"#!/bin/sh\ntouch {tmp_path}/receiving\nsleep 60\n"})
    repo.run()
    with repo.spawn("push", start_new_session=True) as process:
        wait_until((tmp_path / "receiving").exists)
        os.killpg(process.pid, signal.SIGKILL)
    assert remote.git("for-each-ref") == ""
    (remote.path / "hooks/pre-receive").unlink()
    assert repo.ask("push").status == 0 and action(team.clone().ask("check")) == "reused"


def test_the_stored_sample_still_has_its_name_and_its_environment(project):
    [sample] = (ROOT / "tests/samples/v2/store").iterdir()
    run_id = ObjectName.parse(sample.name).run_id
    done = project.ask("pull", run_id, env={"EVIDENCE_STORE": str(sample.parent)})
    assert (done.status, done.warnings) == (0, set())
    shown = project.ask("show", run_id).json
    assert shown["packages"] == ["pkg:npm/%40scope/name@1.0.0", "pkg:pypi/flask@3.0.3"]
    assert len(shown["manifest"]["environment_sha256"]) == 64


@pytest.mark.parametrize("pruning_at", ["HEAD", "HEAD~"])
def test_prune_keeps_the_failure_that_contradicts_a_pin_of_any_branch(trusting, pruning_at):
    repo, output = trusting.repo, ("--output", trusting.folder / "v1.tar.zst")
    trusting.flag.touch()
    earlier = trusting.share()
    trusting.flag.unlink()
    assert repo.ask("pin", "tests", trusting.share("--key", trusting.key)).status == 0
    repo.commit()
    trusting.flag.touch()
    later = trusting.share()
    trusting.flag.unlink()
    trusting.share()
    repo.git("checkout", "-q", "--detach", pruning_at)
    for options in ([], ["--store"]):
        removed = " ".join(repo.ask("prune", "--keep", "0", "--yes", *options).json["removed"])
        assert earlier in removed and later not in removed
    repo.git("checkout", "-q", "-")
    assert trusting.clone().ask("release", *output).codes == {"contradicted"}
    shutil.rmtree(trusting.folder / "store")
    assert repo.ask("release", *output).codes == {"contradicted"}


def test_a_sparse_checkout_without_the_pins_does_not_prune_the_store(trusting):
    assert trusting.repo.ask("pin", "tests", trusting.share("--key", trusting.key)).status == 0
    trusting.repo.commit()
    assert trusting.clone("--sparse").ask("prune", "--store", "--keep", "0").codes == {"missing_file"}


@pytest.mark.parametrize("damaged", ["manifest.tsv", "result.tsv"])
def test_a_damaged_local_failure_does_not_hide_the_stores_copy(trusting, damaged):
    repo = trusting.repo
    assert repo.ask("pin", "tests", trusting.share("--key", trusting.key)).status == 0
    repo.commit()
    trusting.flag.touch()
    (repo.path / "artifacts/evidence" / trusting.share() / damaged).unlink()
    assert repo.ask("release", "--output", trusting.folder / "v1.tar.zst").codes == {"contradicted"}


@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_prune_keeps_a_contradiction_whatever_the_indexs_line_endings(trusting, ending):
    repo = trusting.repo
    assert repo.ask("pin", "tests", trusting.share("--key", trusting.key)).status == 0
    index = repo.path / "baselines/index.tsv"
    index.write_bytes(index.read_bytes().replace(b"\n", ending))
    repo.commit()
    trusting.flag.touch()
    failed = trusting.share()
    for options in ([], ["--store"]):
        assert failed not in " ".join(repo.ask("prune", "--keep", "0", *options).json["removed"])
