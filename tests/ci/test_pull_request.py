"""The pull-request recipes for GitHub and GitLab, played from their YAML."""

import os

import pytest

from tests.check.check_support import SCRIPT, capability, scenario
from tests.ci.player import EXAMPLES, OUR_ACTION, Job, Pipeline, extract, load, python_without_registry


def policy(bound="min_passed = 3"):
    return scenario(keys='inputs = ["cases", "test.sh"]') + capability(keys=bound)


# Each change, and what its log must say.
CHANGES = {
    "deletes two tests": ({"cases": "a\n"}, 1, "tests_removed: b (gone), c (gone)"),
    "removes the bound": ({"evidence.toml": policy("")}, 1, "policy_weakened"),
    "adds a test": ({"cases": "a\nb\nc\nd\n", "evidence.toml": policy("min_passed = 4")}, 0, "Check PASSED"),
}


@pytest.fixture
def origin(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("CUES", str(tmp_path))
    repo.commit({"evidence.toml": policy(), "test.sh": SCRIPT, "cases": "a\nb\nc\n"})
    return repo


def propose(origin, files):
    """Offer a change as a host does: in refs of its own, with a trial merge into a main that has moved on."""
    origin.git("checkout", "-q", "--detach", "main")
    origin.git("update-ref", "refs/pull/1/head", origin.commit(files))
    origin.git("checkout", "-q", "main")
    origin.commit({"notes": origin.git("rev-parse", "HEAD")})
    origin.git("checkout", "-q", "--detach")
    origin.git("merge", "-q", "--no-ff", "-m", "trial", "refs/pull/1/head")
    origin.git("update-ref", "refs/pull/1/merge", "HEAD")
    origin.git("checkout", "-q", "main")


@pytest.mark.parametrize("name", ["pull-request", "gitlab-ci"])
def test_a_recipe_has_at_most_25_lines(name):
    assert len((EXAMPLES / f"{name}.yml").read_text().splitlines()) <= 25


def test_github_answers_the_three_changes_and_only_main_fills_the_cache(origin, tmp_path):
    cache = {}

    def play(number, event, reference, base):
        names = ("github.run_id", "github.event_name", "github.ref", "github.base_ref")
        context = dict(zip(names, (number, event, reference, base), strict=True))
        pipeline = Pipeline("pull-request", origin, tmp_path / "jobs", context, cache=cache)
        return pipeline, pipeline.play()["check"][0]

    assert play(0, "push", "refs/heads/main", "")[1] == 0
    for number, (files, expected, words) in enumerate(CHANGES.values(), 1):
        propose(origin, files)
        pipeline, status = play(number, "pull_request", "refs/pull/1/merge", "main")
        assert (status, words in pipeline.log, "(base)" in pipeline.log) == (expected, True, False), (
            pipeline.log
        )
        assert ("evidence-1" in pipeline.artifacts) == bool(expected)
    assert (list(cache), len((tmp_path / "ran").read_text().split())) == (["evidence-0-1"], 3)
    [run] = extract(cache["evidence-0-1"], tmp_path / "cached").glob("artifacts/evidence/2*")
    assert origin.ask("validate", run, "--require-verified").status == 0


def test_gitlab_answers_the_three_changes_with_an_empty_cache(origin, tmp_path):
    recipe = load("gitlab-ci")["check"]
    policies = [(recipe["variables"] | rule.get("variables", {}))["CACHE_POLICY"] for rule in recipe["rules"]]
    assert ("merge_request" in recipe["rules"][0]["if"], policies) == (True, ["pull", "pull-push"])
    path = f"{python_without_registry(tmp_path / 'bin')}{os.pathsep}{os.environ['PATH']}"
    for name, (files, expected, words) in CHANGES.items():
        propose(origin, files)
        base = origin.git("merge-base", "main", "refs/pull/1/head")
        job = Job(tmp_path / name, origin, {}, {"PATH": path, "CI_MERGE_REQUEST_DIFF_BASE_SHA": base}, {})
        job.fetch("refs/pull/1/head", depth=int(recipe["variables"]["GIT_DEPTH"]))
        # The action stands in for `before_script`, which needs a container of its own.
        job.play([{"uses": OUR_ACTION}, {"run": "\n".join(recipe["script"])}])
        assert (job.status, words in job.log) == (expected, True), job.log
