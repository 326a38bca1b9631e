"""What `check --ci` takes from a job: the base, and the labels that count. One suite holds both services."""

import os
from unittest import mock

import pytest

from evidence.commands.check.ci.review import review_of_job
from evidence.rules.acceptance import ACCEPTABLE
from evidence.rules.labels import LABELS
from evidence.source.git.versions import origin_branches_at
from evidence.store.project import Project
from tests.ci.hosts import AUTHOR, REVIEWER, TOKEN, GitHub, GitLab
from tests.support import TAP_PROJECT

BASE, FIRST, SECOND = "0" * 40, "1" * 40, "2" * 40
TESTS, POLICY = LABELS

on_github = pytest.mark.parametrize("host", [GitHub], indirect=True)


@pytest.fixture(params=[GitHub, GitLab])
def host(request, tmp_path):
    with request.param(tmp_path) as started:
        started.push(FIRST)
        yield started


def review(host, *, queued=False, author_may_accept=False, branches=(), **variables):
    with mock.patch.dict(os.environ, host.job(BASE, queued=queued) | {"GITHUB_TOKEN": TOKEN} | variables):
        return review_of_job(lambda _: branches, author_may_accept=author_may_accept)


def counted(host, **options):
    """The labels that count, which are the same in the queue as before it."""
    found = review(host, **options).accepted_by
    assert review(host, queued=True, **options).accepted_by == found
    return set(found)


def test_each_finding_that_can_be_accepted_has_one_label():
    assert sorted(code for codes in LABELS.values() for code in codes) == sorted(ACCEPTABLE)


def test_labels_add_up_outlast_others_and_can_be_taken_back(host):
    assert counted(host) == set()
    host.label("Accept-Tests")
    assert counted(host) == {TESTS}
    host.label(POLICY, "another")
    for _ in range(60):
        host.label("bug", AUTHOR)
    assert review(host).accepted_by == {TESTS: REVIEWER, POLICY: "another"}
    host.label(POLICY)
    assert counted(host) == {TESTS}


@pytest.mark.parametrize("pusher", [AUTHOR, REVIEWER])
def test_a_label_counts_only_for_the_commit_that_had_it(host, pusher):
    host.label(TESTS)
    host.push(SECOND, pusher)
    host.label(POLICY)
    assert counted(host) == {POLICY}
    assert FIRST[:12] in review(host).objections[TESTS]
    for _ in ("off", "on"):
        host.label(TESTS)
    assert counted(host) == {TESTS, POLICY}
    host.push(FIRST)
    assert counted(host) == set()


def test_the_author_accepts_only_if_the_team_says_so(host):
    host.label(TESTS, AUTHOR)
    assert (counted(host), counted(host, author_may_accept=True)) == (set(), {TESTS})
    host.label("bug")
    assert "author" in review(host).objections[TESTS]


@on_github
def test_a_bot_does_not_accept(host):
    host.label(TESTS, "labeler[bot]")
    assert counted(host) == set()


@on_github
@pytest.mark.parametrize(("then", "pusher"), [(FIRST, AUTHOR), ("3" * 40, REVIEWER)])
def test_a_label_on_a_commit_that_skipped_ci_serves_no_other(host, then, pusher):
    host.push(SECOND, starts_run=False)
    host.label(TESTS, starts_run=False)
    host.push(then, pusher)
    assert counted(host) == set()


@pytest.mark.parametrize("token", ["", "expired", "two\nlines"])
def test_where_the_service_does_not_tell_nothing_is_accepted_and_the_base_stays(host, token):
    host.label(TESTS)
    host.label("bug")
    found = review(host, queued=True, GITHUB_TOKEN=token, EVIDENCE_GITLAB_TOKEN=token)
    assert (found.base, found.accept) == (BASE, [])
    assert "could not be read" in found.objections[TESTS] and "lines" not in found.objections[TESTS]


@on_github
@pytest.mark.parametrize(
    ("at_named_commit", "base"),
    [
        (f"gh-readonly-queue/main/pr-2-{BASE}", SECOND),
        (f"gh-readonly-queue/main/pr-1-{BASE}", "refs/remotes/origin/main"),
        (f"gh-readonly-queue/other/pr-2-{BASE}", "refs/remotes/origin/main"),
        ("fix", "refs/remotes/origin/main"),
    ],
    ids=["earlier entry", "same change", "other queue", "no entry"],
)
def test_a_push_to_a_branch_of_the_queue_has_its_base_and_its_labels(host, at_named_commit, base):
    host.label(TESTS)
    branch = f"refs/heads/gh-readonly-queue/main/pr-1-{SECOND}"
    found = review(host, queued=True, GITHUB_EVENT_NAME="push", GITHUB_REF=branch, branches=[at_named_commit])
    assert (found.base, set(found.accepted_by)) == (base, {TESTS})


@pytest.mark.parametrize("host", [GitLab], indirect=True)
def test_a_merged_result_is_judged_by_its_source_commit(host):
    host.label(TESTS)
    merged = {"CI_MERGE_REQUEST_EVENT_TYPE": "merged_result", "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": FIRST}
    assert set(review(host, queued=True, **merged).accepted_by) == {TESTS}
    assert not review(host, queued=True, **merged | {"CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": SECOND}).accept


GITHUB, GITLAB = {"GITHUB_ACTIONS": "true"}, {"GITLAB_CI": "true", "CI_DEFAULT_BRANCH": "main"}


@pytest.mark.parametrize(
    "job",
    [
        {},
        GITHUB | {"GITHUB_EVENT_NAME": "pull_request_target"},
        GITHUB | {"GITHUB_EVENT_NAME": "merge_group", "GITHUB_EVENT_PATH": os.devnull},
        GITLAB | {"CI_MERGE_REQUEST_IID": "1"},
        GITLAB | {"CI_MERGE_REQUEST_IID": "1", "CI_MERGE_REQUEST_EVENT_TYPE": "merge_train"},
        GITLAB | {"CI_COMMIT_BRANCH": "fix", "CI_OPEN_MERGE_REQUESTS": "o/r!1"},
    ],
)
def test_a_job_whose_base_is_unknown_is_refused(project, job):
    done = project.ask("check", "--ci", env=job)
    assert (done.status, done.codes) == (2, {"bad_usage"})


@pytest.mark.parametrize(
    "job", [GITHUB | {"GITHUB_EVENT_NAME": "push"}, GITLAB | {"CI_COMMIT_BRANCH": "main"}]
)
def test_a_push_has_no_base_and_nothing_to_prove(project, job):
    done = project.ask("check", "--ci", "--prove", env=job)
    assert (done.status, done.json["base_sha"]) == (0, "")
    for options in (["--ci", "--base", "HEAD"], ["--author-may-accept"]):
        assert project.ask("check", *options, env=job).codes == {"bad_usage"}


@on_github
def test_the_command_that_accepts_names_the_base_as_a_user_would(host, repo):
    repo.commit(TAP_PROJECT)
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.commit({"test.sh": "echo 1..1; echo ok 1 - one"})
    done = repo.ask("check", "--ci", env=host.job(BASE))
    assert done.json["accept_command"].startswith("evidence check --base origin/main --accept ")


@on_github
def test_a_queues_branch_that_is_named_after_the_change_itself_is_compared_with_its_target(host, repo):
    repo.commit(TAP_PROJECT)
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.commit({"test.sh": "echo 1..1; echo ok 1 - one"})
    branch = f"gh-readonly-queue/main/pr-1-{repo.git('rev-parse', 'HEAD')}"
    repo.git("update-ref", f"refs/remotes/origin/{branch}", "HEAD")
    job = host.job(BASE) | {"GITHUB_EVENT_NAME": "push", "GITHUB_REF": f"refs/heads/{branch}"}
    assert repo.ask("check", "--ci", env=job).codes == {"tests_removed"}
    entry = repo.git("rev-parse", "HEAD")
    assert origin_branches_at(Project.find(repo.path).repository, entry) == [branch]
