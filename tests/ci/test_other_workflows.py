"""The pull request, nightly, LLM and GitLab examples, played from their YAML."""

import os
import shutil

import pytest

from tests.ci.player import OUR_ACTION, Job, Pipeline, extract, load, python_without_registry
from tests.commands.batch_support import FAIL, cue, seeded_project

POWERS = """
[profiles.operator]
operator_capabilities = ["teleport"]

[modes.llm_story]
secrets = ["LLM_API_KEY"]
"""


@pytest.mark.parametrize(
    ("script", "status"), [("echo 1..1; echo ok 1\n", 0), ("echo 1..1; echo not ok 1\n", 1)]
)
def test_a_pull_request_passes_on_a_stale_pin_but_not_on_a_failing_test(pinned, tmp_path, script, status):
    assert pinned.ask("matrix", "--output", "docs/CAPABILITY_MATRIX.md").status == 0
    pinned.commit({"test.sh": script})
    pipeline = Pipeline("pull-request", pinned, tmp_path / "jobs")
    assert pipeline.play() == {"check": [status]}, pipeline.log
    assert all(words in pipeline.log for words in ("warning stale", "not a release decision", "up to date"))
    [run] = extract(pipeline.artifacts["evidence-1"], tmp_path / "got").iterdir()
    assert pinned.ask("validate", run, "--require-verified").status == 0


def test_the_nightly_judges_each_profile_and_uploads_both(repo, tmp_path):
    repo.commit(seeded_project("seeds = [1, 2]", rest=POWERS))
    env = cue(tmp_path, {2: f'[ "$EVIDENCE_PROFILE" = operator ] || {FAIL}'})
    pipeline = Pipeline("nightly", repo, tmp_path / "jobs", env=env)
    assert pipeline.play() == {"record": [0, 0, 0, 0], "merge": [1, 0]}, pipeline.log
    for profile, result in {"strict": "FAIL", "operator": "PASS"}.items():
        [batch] = extract(pipeline.artifacts[f"evidence-{profile}-1"], tmp_path / profile).glob("*batches/*")
        assert repo.ask("validate", batch).json["bundles"][0]["summary"]["result"] == result


@pytest.mark.parametrize(
    ("confirmed", "scenario", "statuses"),
    [
        ("false", "test", {"confirm": [1]}),
        ("true", "test", {"confirm": [0], "record": [0]}),
        ("true", 'test"; touch "$CUES/called"; "', {"confirm": [0], "record": [2]}),
    ],
)
def test_the_llm_is_called_only_once_billing_is_confirmed(repo, tmp_path, confirmed, scenario, statuses):
    repo.commit(seeded_project("", rest=POWERS))
    inputs = {"inputs.confirm_billing": confirmed, "inputs.scenario": scenario, "inputs.mode": "llm_story"}
    env = cue(tmp_path, {1: '[ -z "$LLM_API_KEY" ] || touch "$CUES/called"'})
    pipeline = Pipeline("llm", repo, tmp_path / "jobs", inputs | {"secrets.LLM_API_KEY": "Qx7" * 8}, env)
    assert pipeline.play() == statuses, pipeline.log
    ran = statuses.get("record") == [0]
    assert ((tmp_path / "cues/called").exists(), "evidence-1" in pipeline.artifacts) == (ran, ran)


def test_gitlab(repo, tmp_path):
    repo.commit(seeded_project("seeds = [1, 2]"))
    pipeline = load("gitlab-ci")
    path = f"{python_without_registry(tmp_path / 'bin')}{os.pathsep}{os.environ['PATH']}"

    def job(name, **env):
        # The action stands in for `before_script`, which needs a container of its own.
        started = Job(tmp_path / name, repo, {}, env | {"PATH": path}, {})
        return started.play([{"uses": OUR_ACTION}, {"uses": "actions/checkout@v6"}])

    def script(name):
        return [{"run": line} for line in pipeline[name]["script"]]

    gate, total = job("gate"), pipeline["record"]["parallel"]
    for index in range(1, total + 1):
        shard = job(f"record-{index}", CI_NODE_INDEX=str(index), CI_NODE_TOTAL=str(total))
        assert shard.play(script("record")).status == 0
        for folder in pipeline["default"]["artifacts"]["paths"]:
            shutil.copytree(shard.workspace / folder, gate.workspace / folder, dirs_exist_ok=True)
    assert gate.checkout.git("status", "--porcelain") == ""
    assert (gate.play(script("gate")).status, "Gate OPEN" in gate.log) == (0, True), gate.log
