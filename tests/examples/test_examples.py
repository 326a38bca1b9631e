import re
import shlex
import shutil
import zipfile

import pytest

from tests.recorder.running import (
    attachments,
    cases,
    counts,
    endings,
    everything_kept,
    log,
    made_up_secret,
    outcome,
)
from tests.support import ROOT, cli, read_table

EXAMPLES = ROOT / "examples"
LEFT_BEHIND = shutil.ignore_patterns("artifacts", "baselines", "__pycache__", "dist")


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {programs}")


def copied(repo, name, below="."):
    shutil.copytree(EXAMPLES / name, repo.path / below, ignore=LEFT_BEHIND, dirs_exist_ok=True)
    repo.commit()
    return repo


def replace(repo, name, old, new):
    text = (repo.path / name).read_text()
    assert old in text
    repo.commit({name: text.replace(old, new).encode()})


@pytest.fixture
def server(repo):
    return copied(repo, "server")


@pytest.mark.parametrize("below", [".", "examples/sample"], ids=["alone", "subfolder"])
@pytest.mark.parametrize(
    ("name", "block"),
    [
        ("server", 0),
        ("comparison", 0),
        pytest.param("comparison", 1, marks=needs("lua5.4", "luajit")),
        ("metrics", 0),
    ],
)
def test_the_commands_of_each_readme_open_the_gate(repo, name, block, below):
    repo.write({"unrelated.txt": "1"})
    copied(repo, name, below)
    lines = re.findall(r"```sh\n(.*?)```", (EXAMPLES / name / "README.md").read_text(), re.DOTALL)[block]
    assert lines.splitlines()[-1].startswith("evidence gate")
    for line in lines.splitlines():
        done = cli(*shlex.split(line)[1:], cwd=repo.path / below)
        assert done.status == 0, line + done.stdout + done.stderr


def test_a_restart_restores_the_checkpoint_and_finishes(server):
    done = server.run("restart+client", "--seed", 2**64 - 1)
    assert (outcome(done), counts(done)) == (("PASS",), (13, 0, 0))
    [state] = re.findall(rb"saved state (\w+)", log(done, "restart.first"))
    assert b"restored state " + state in log(done, "restart.second")
    assert attachments(done).keys() == {"checkpoint.json", "status.txt"}
    assert (done.manifest["actual_seed"], done.manifest["build_version"]) == (str(2**64 - 1), "1.4.0")
    assert done.manifest["runtime"].startswith("Python 3.")


@pytest.mark.parametrize(
    ("fault", "scenario", "expected"),
    [
        ("seed", "harvest", ("PASS", "seed_mismatch")),
        ("check", "harvest", ("FAIL",)),
        ("stop", "harvest", ("ERROR", "abnormal_exit")),
        ("restore", "restart", ("FAIL",)),
    ],
)
def test_a_broken_server_gives_the_matching_result_and_reason(server, fault, scenario, expected):
    assert outcome(server.run(scenario, env={"FARM_FAULT": fault})) == expected


def test_a_server_that_never_becomes_ready(server):
    done = server.run("client", "--startup-timeout", 0.5, env={"FARM_FAULT": "ready"})
    assert outcome(done)[:2] == ("ERROR", "not_ready")
    assert endings(done) == {"server": ("ERROR", "not_ready"), "status": ("not_run", "not_run")}


def test_only_an_operator_may_peek(server):
    assert outcome(server.run("peek")) == ("FAIL",)
    assert outcome(server.run("peek", "--profile", "operator")) == ("PASS",)
    assert outcome(server.run("peek", "--profile", "operator", "--operator-capabilities", "none")) == (
        "FAIL",
    )


def test_the_story_gets_its_key_only_when_asked(server):
    env = {"FARM_API_KEY": made_up_secret()}
    assert server.run("story", env=env).status == 2
    done = server.run("story", "--mode", "story", "--with-llm", env=env)
    assert outcome(done) == ("PASS",)
    assert made_up_secret().encode() not in everything_kept(server, done)


def test_the_package_is_kept_as_a_product(server):
    done = server.run("package")
    with zipfile.ZipFile(f"{done.json['products_dir']}/dist/farm.zip") as package:
        assert package.namelist() == ["VERSION", "server.py"]


@pytest.mark.parametrize(
    ("listed", "failing"),
    [("**/*.py", "no test-only file is in the package"), ("", "the server was built into a package")],
    ids=["leak", "nothing built"],
)
def test_a_bad_package_fails(server, listed, failing):
    server.commit({"package.txt": listed})
    done = server.run("package")
    assert outcome(done) == ("FAIL",)
    assert [test["name"] for test in done.json["failing_tests"]] == [failing]


@needs("lua5.4", "luajit")
def test_a_real_difference_is_a_skip_while_exempt_and_otherwise_fails_with_its_diff(repo):
    exempt = copied(repo, "comparison").run("lua")
    assert (outcome(exempt), counts(exempt)) == (("PASS",), (5, 0, 1))
    replace(repo, "evidence.toml", "\nexempt =", "\n# exempt =")
    done = repo.run("lua")
    assert (outcome(done), counts(done)) == (("FAIL",), (5, 1, 0))
    assert cases(done)["cases/division.lua::luajit"]["verdict"] == "wrong_output"
    [diff] = attachments(done).values()
    assert f"```diff\n{diff.decode()}```" in (repo.path / "README.md").read_text()


def test_a_slower_commit_cannot_be_pinned_and_diff_shows_by_how_much(repo):
    assert copied(repo, "metrics").ask("pin", "frugal", repo.run("work").path).status == 0
    replace(repo, "search.py", "find = bisect", "find = scan")
    slower = repo.run("work")
    assert outcome(slower) == ("PASS",)
    assert repo.ask("pin", "frugal", slower.path).codes == {"metric_out_of_bounds"}
    ratios = {move["name"]: move["ratio"] for move in repo.ask("diff", "frugal", slower.path).json["metrics"]}
    assert ratios["scan_looks"] == 1
    assert ratios["looks"] > 100


@needs("hyperfine")
def test_hyperfine_gives_two_timings(repo):
    replace(copied(repo, "metrics"), "evidence.toml", "--runs 3", "--runs 1")
    done = repo.run("speed")
    assert outcome(done) == ("PASS",)
    rows = read_table(done.path / "metrics.tsv")
    assert [(row["name"], row["unit"]) for row in rows] == [("find", "s"), ("scan", "s")]
