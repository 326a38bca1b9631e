"""The record of which files a run opened, and the other facts that reuse rests on."""

import os
import shutil
import subprocess
import sys

import pytest

from evidence.bundle.check import inspect_bundle
from evidence.bundle.files import Folder
from evidence.recorder import watch
from evidence.recorder.watch import FileWatch
from evidence.source.git.repository import Repository
from tests.support import ROOT, overwrite, read_table, reseal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can watch")


def config(command, keys="reuse = true"):
    return {"evidence.toml": f"[scenarios.test]\ncommand = '{command}'\n{keys}\n"}


def opened(done):
    return {row["path"]: row["object"] for row in read_table(done.path / "opened.tsv")}


@pytest.fixture
def files(tmp_path):
    paths = [str(tmp_path / name) for name in "abcdefgh"]
    for path in paths:
        with open(path, "w") as file:
            file.write("#!/bin/sh\n")
        os.chmod(path, 0o755)
    return paths


def test_every_way_of_reading_or_replacing_a_file_counts_and_a_look_does_not(files, tmp_path):
    watching = FileWatch([*files, str(tmp_path / "absent")])
    script = "cat a; cp b copy; ./c; ln d link; cat link; mv copy e; rm f; test -f g; ls -l; stat h"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True, capture_output=True)
    assert watching.unopened() == watching.unopened() == set(files[6:])
    (tmp_path / "g").read_text()
    assert watching.unopened() == {files[7]}


def test_half_of_the_users_watches_are_left_and_the_other_files_count_as_opened(files, tmp_path, monkeypatch):
    (limit := tmp_path / "limit").write_text("6\n")
    monkeypatch.setattr(watch, "_LIMIT", limit)
    assert FileWatch(files).unopened() == set(files[:3])


def test_a_run_lists_what_it_opened_and_what_always_counts(repo):
    always = [
        "uv.lock",
        "web/package-lock.json",
        "go.sum",
        "requirements/dev.txt",
        "dev-requirements.txt",
        "setup.cfg",
        ".gitattributes",
    ]
    others = ["README.md", "Makefile", "web/package.json", "web/a.js", "clock.py", "seen", "a b", "outside"]
    repo.write(dict.fromkeys([*always, *others], "#\n"))
    (repo.path / "link").symlink_to("README.md")
    repo.commit(config("test -f seen; cat a?b outside", 'reuse = true\ninputs = [":/", ":!outside"]'))
    done = repo.run()
    assert opened(done).keys() == {*always, "link", "a b", "outside"}
    assert opened(done)["outside"] == repo.git("rev-parse", "HEAD:outside")
    assert (done.manifest["history_sha256"], repo.ask("validate", done.path).status) == ("", 0)


@pytest.mark.parametrize("scratch", [None, "/dev/shm"])
def test_the_recorders_own_look_between_steps_opens_nothing_and_misses_nothing(repo, scratch, monkeypatch):
    if scratch:  # On tmpfs it cannot trust a file's times, and would hash every input.
        monkeypatch.setattr("tempfile.tempdir", scratch)
    tables = "".join(f"[[scenarios.test.steps]]\nname = '{name}'\ncommand = 'cat {name}'\n" for name in "ab")
    repo.commit({"evidence.toml": f"[scenarios.test]\nreuse = true\n{tables}", "a": "", "b": "", "c": ""})
    assert opened(repo.run()).keys() == {"a", "b"}


def test_a_run_that_asks_git_depends_on_every_file_and_on_the_tags(repo):
    head = repo.commit(config("git show HEAD:a") | {"a": "", "b": ""})
    done, repository = repo.run(), Repository.open(repo.path)
    assert opened(done).keys() == {"a", "b", "evidence.toml"}
    assert done.manifest["history_sha256"] == repository.history_digest(head)
    repo.git("tag", "v1")
    assert done.manifest["history_sha256"] != repository.history_digest(head)


def test_a_failing_run_of_uncommitted_files_in_the_sandbox_has_the_record_too(repo):
    if not shutil.which("bwrap") or subprocess.run(["bwrap", "--dev-bind", "/", "/", "true"]).returncode:
        pytest.skip("bubblewrap cannot start")
    repo.commit(config("cat a; false", "reuse = true\nsandbox = true") | {"b": ""})
    repo.write({"a": "new"})
    done = repo.run()
    assert (done.json["result"], opened(done).keys()) == ("FAIL", {"a"})


def test_nothing_is_watched_without_reuse_or_without_inotify(repo, monkeypatch, tmp_path):
    repo.commit(config("true", ""))
    assert not (repo.run().path / "opened.tsv").exists()
    repo.commit(config("true"))
    monkeypatch.setattr(watch, "_LIMIT", tmp_path / "absent")
    assert not (repo.run().path / "opened.tsv").exists()


def test_a_list_that_would_have_to_be_masked_is_left_out(repo):
    patterns = "reuse = true\n[redaction]\npatterns = ['private-[0-9]+']"
    repo.commit(config("cat p*", patterns) | {"private-1": ""})
    done = repo.run()
    assert (done.verdicts, (done.path / "opened.tsv").exists()) == (("PASS", "VERIFIED"), False)


def test_a_malformed_list_is_refused(repo):
    repo.commit(config("true"))
    bundle = repo.run().path
    overwrite(bundle / "opened.tsv", "path\tobject\na\tnone\n")
    reseal(bundle)
    assert repo.ask("validate", bundle).codes == {"malformed"}


def test_the_digest_of_paths_follows_names_and_modes_and_not_content(repo):
    def digest():
        repo.commit()
        return repo.run().manifest["paths_sha256"]

    repo.write(config("true") | {"a": "one"})
    first = digest()
    repo.write({"a": "two"})
    assert digest() == first
    (repo.path / "a").chmod(0o755)
    assert digest() != first


def test_masked_values_and_copied_modes_change_only_the_local_digest(repo, tmp_path):
    def digests(value, **env):
        manifest = repo.run(env={"PROXY_AUTH": value, **env}).manifest
        return manifest["environment_sha256"], manifest["local_sha256"]

    keys = "pass_env = ['PROXY_AUTH']\ncopy = ['deps']"
    repo.commit(config("true", keys) | {".gitignore": "deps", "deps/tool": "#!/bin/sh"})
    found = [digests("on"), digests("off"), digests("on", XDG_STATE_HOME=str(tmp_path / "state"))]
    assert digests("on") == found[0]
    (repo.path / "deps/tool").chmod(0o644)
    environments, local = zip(*found, digests("on"), strict=True)
    assert (len(set(environments)), len(set(local))) == (1, 4)
    assert (tmp_path / "state/evidence/local-key").stat().st_mode & 0o777 == 0o600


def test_the_stored_sample_opens_whole():
    run = inspect_bundle(Folder(ROOT / "tests/samples/v3/staged")).require_valid()
    assert (run.manifest.tree_source, sorted(run.opened)) == ("index", ["a", "evidence.toml"])
    assert run.manifest.reasons == ["dirty_at_start", "dirty_at_end"]
