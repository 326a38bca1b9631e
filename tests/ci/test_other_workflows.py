"""The nightly and LLM examples, played from their YAML."""

import pytest

from tests.ci.player import Pipeline, extract
from tests.commands.batch_support import FAIL, cue, seeded_project

POWERS = """
[profiles.operator]
operator_capabilities = ["teleport"]

[modes.llm_story]
secrets = ["LLM_API_KEY"]
"""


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
