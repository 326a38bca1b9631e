"""Reports, attachments and products: only what a step really left behind counts."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest

from tests.recorder.running import (
    attachments,
    configure,
    counts,
    everything_kept,
    log,
    not_root,
    outcome,
    run,
    run_together,
    step,
    steps,
)
from tests.support import read_table

PASSING, FAILING = "1..1\nok 1 - old\n", "1..1\nnot ok 1 - old\n"
WRITE = "printf '1..2\\nok 1\\nok 2\\n' >"


def reads(command, path="r.tap"):
    return {"command": command, "result": {"format": "tap", "path": path}}


def after(prepare, command, path="{out}/*.tap"):
    return {"steps": [step("before", f"cd {{out}}; {prepare}"), {"name": "run"} | reads(command, path)]}


def test_a_report_that_was_there_before_is_never_read(repo):
    scenarios = {
        "committed": reads("true"),
        "touched": reads("touch r.tap"),
        "earlier_step": after(f"{WRITE} a.tap", "true"),
        "appended": after(f"{WRITE} a.tap", "echo '# more' >> {out}/a.tap"),
        "linked": after("true", "ln -s {workdir}/r.tap {out}/a.tap"),
        "linked_folder": after(f"mkdir a; {WRITE} a/r.tap", "ln -s a {out}/0", "{out}/*/r.tap"),
        "one_of_two": reads(f"{WRITE} {{out}}/new.tap", ["{out}/new.tap", "r.tap"]),
        "failed_alike": after(
            "cp {workdir}/bad.txt a.tap",
            f"cp bad.txt {{out}}/a.tap; touch -t 200101010000 {{out}}/a.tap; {WRITE} {{out}}/b.tap",
        ),
    }
    done = run_together(repo, scenarios, files={"r.tap": PASSING, "bad.txt": FAILING})
    assert {name: steps(done)[f"{name}.run"]["result"] for name in scenarios} == dict.fromkeys(
        scenarios, "ERROR"
    )
    assert "was there before" in steps(done)["committed.run"]["detail"]
    assert counts(done) == (4, 0, 0)


def test_a_new_report_is_read_once(repo):
    scenarios = {
        "rewritten": after("echo 1..9 > a.tap", f"{WRITE} {{out}}/a.tap"),
        "was_empty": after("touch a.tap", f"{WRITE} {{out}}/a.tap"),
        "beside_old": after("printf '1..1\\nnot ok\\n' > a.tap", f"{WRITE} {{out}}/b.tap"),
        "two_globs": after("true", f"{WRITE} {{out}}/a.tap", ["{out}/*.tap", "{out}/a.*"]),
        "two_routes": after("mkdir a; ln -s a b", f"{WRITE} {{out}}/a/r.tap", "{out}/*/r.tap"),
        "loops": after(
            "mkdir -p a/b; ln -s . x; ln -s . y", f"{WRITE} {{out}}/a/b/r.tap", "{out}/**/b/*.tap"
        ),
    }
    done = run_together(repo, scenarios)
    assert (outcome(done), counts(done)) == (("PASS",), (12, 0, 0))


def test_an_unusable_report_is_an_error_with_its_cause(repo):
    scenarios = {
        "missing": ("true", "no report matches"),
        "empty": ("touch {out}/r", "is empty"),
        "fifo": ("mkfifo {out}/r", "not a regular file"),
        "folder": ("mkdir {out}/r", "no report matches"),
        "dangling": ("ln -s nowhere {out}/r", "not a regular file"),
        "no_out": ("rmdir {out}", "no report matches"),
    }
    done = run_together(repo, {name: reads(command, "{out}/r") for name, (command, _) in scenarios.items()})
    assert outcome(done) == ("ERROR",)
    for name, (_, cause) in scenarios.items():
        assert cause in steps(done)[f"{name}.run"]["detail"]


def test_a_step_that_removes_the_snapshot_still_gets_a_bundle(repo):
    done = run(
        repo, files={"a": "1"}, steps=[step("a", "rm -rf {workdir}"), step("b", "true")], attachments="*"
    )
    assert outcome(done) == ("ERROR", "snapshot_mismatch", "abnormal_exit")


def test_attachments_are_kept_whole_under_safe_names(repo):
    command = r"""cd {out}; mkdir a b; printf '\377\0%s' $PWD > a/x.bin; echo 2 > b/x.bin; echo 3 > b/X.bin
        echo 4 > .hidden; echo 5 > $'new\nline\377'; : > empty"""
    done = run(repo, command=command, attachments=["{out}/**", "{out}/.hidden", "{out}/*.png"])
    kept = attachments(done)
    assert (outcome(done), done.warnings) == (("PASS",), set())
    assert kept.pop("a--x.bin").startswith(b"\xff\0/")
    assert sorted(kept.values()) == [b"", b"2\n", b"3\n", b"4\n", b"5\n"]
    assert repo.ask("validate", done.path).status == 0


def test_links_fifos_and_files_outside_the_run_are_not_attached(repo, tmp_path):
    (tmp_path / "private.txt").write_text("for nobody's eyes")
    command = f"cd {{out}}; mkfifo fifo; ln -s {tmp_path}/private.txt link; ln -s {tmp_path} folder"
    done = run(repo, command=command, attachments=["{out}/*", "{out}/folder/*.txt"])
    assert (outcome(done), attachments(done)) == (("PASS",), {})
    assert [warning["code"] for warning in done.json["warnings"]] == ["not_attached"] * 3
    assert b"nobody's eyes" not in everything_kept(repo, done)


def test_products_are_hashed_and_kept_beside_the_bundle(repo):
    command = (
        "mkdir dist; echo $PWD > dist/tool; chmod +x dist/tool; cp dist/tool $'{out}/caf\\xc3\\xa9 \\t1'"
    )
    done = run(repo, command=command, products=["dist/*", "{out}/*"])
    rows, kept = read_table(done.path / "products.tsv"), Path(done.json["products_dir"], "dist/tool")
    assert outcome(done) == ("PASS",)
    assert [row["sha256"] for row in rows] == [hashlib.sha256(kept.read_bytes()).hexdigest()] * 2
    assert kept.read_bytes().startswith(b"/")
    assert os.access(kept, os.X_OK)


def test_products_whose_names_clash_are_all_kept(repo):
    done = run(
        repo, command="mkdir a {out}/b; touch a/1 b c {out}/{a,b/1,c}", products=["a/*", "[bc]", "{out}/**"]
    )
    assert outcome(done) == ("PASS",)
    assert len({row["name"] for row in read_table(done.path / "products.tsv")}) == 6


@pytest.mark.parametrize(
    "command",
    ["true", "mkfifo b.whl", "ln -s a.zip b.whl", pytest.param("touch b.whl; chmod 0 b.whl", marks=not_root)],
)
def test_a_missing_or_unusable_product_is_an_error(repo, command):
    done = run(repo, command=f"touch a.zip; {command}", products=["*.zip", "*.whl"])
    assert outcome(done) == ("ERROR",)
    assert ".whl" in done.manifest["run_error"]


@not_root
def test_unreadable_files_are_named(repo):
    done = run(repo, **reads(f"{WRITE} {{out}}/r; chmod 0 {{out}}/r", "{out}/r"), attachments="{out}/r")
    assert (outcome(done), done.warnings) == (("ERROR",), {"not_attached"})
    assert "Permission denied" in steps(done)["run"]["detail"]


def test_the_runs_folders_become_aliases_and_junit_names_are_blanked(repo, tmp_path):
    report = """<testsuite name="s" hostname="build-host-7"><properties>
        <property name="user.name" value="builder7"/></properties><testcase name="in $PWD"/></testsuite>"""
    command = f"echo $PWD $HOME/x ${{HOME}}x $HOME/repo/y; cat > {{out}}/r.xml <<END\n{report}\nEND"
    result = {"format": "junit", "path": "{out}/r.xml"}
    done = run(repo, command=command, result=result, environ={"HOME": str(tmp_path)})
    assert outcome(done) == ("PASS",)
    assert log(done).decode() == f"$WORKDIR/snapshot $HOME/x {tmp_path}x $REPO/y\n"
    assert b"in $WORKDIR/snapshot" in (done.path / "tests.tsv").read_bytes()
    sealed = (done.path / "reports/r.xml").read_text()
    assert "build-host-7" not in sealed
    assert "builder7" not in sealed
    assert str(tmp_path) not in (done.path / "effective-config.redacted.json").read_text()


def test_a_double_star_does_not_search_the_machine(repo, tmp_path, monkeypatch):
    (tmp_path / "temporary/other").mkdir(parents=True)
    (tmp_path / "temporary/other/notes.txt").touch()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    done = run(repo, command=["true"], attachments="../../**/notes.txt")
    assert outcome(done) == ("PASS",) and "notes.txt" not in done.stdout


def test_the_work_folder_is_in_no_worktree(repo, monkeypatch):
    configure(repo, command=["pwd"])
    repo.git("worktree", "add", "-q", "../linked")
    monkeypatch.setattr("tempfile.tempdir", str(repo.path))
    done = type(repo)(repo.path.parent / "linked").run("test", "--keep-workdir")
    shutil.rmtree(workdir := done.json["workdir"])
    assert not Path(workdir).is_relative_to(repo.path)
