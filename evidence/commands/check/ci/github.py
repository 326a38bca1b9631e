"""Reads the change under test from the event of a GitHub Actions job, and from GitHub's API."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from evidence.commands.check.ci.change import Api, Change, Labels, no_base
from evidence.rules.labels import LABELS, Labelling, Sighting, commit_of_labels_run

_OF_NO_CHANGE = ("push", "schedule", "workflow_dispatch", "release")
_QUEUED = re.compile(
    r"(?:refs/heads/)?gh-readonly-queue/(?P<target>.+)/pr-(?P<number>[0-9]+)-(?P<commit>[0-9a-f]+)"
)

BranchesAt = Callable[[str], Iterable[str]]
"""Names the branches of `origin` whose tip is a commit, given its full id."""


def change_of(environ: Mapping[str, str], branches_at: BranchesAt) -> Change | None:
    """Return the change that the job tests, or None for a push. Raises UsageError if its base is unknown."""
    name = environ.get("GITHUB_EVENT_NAME", "")
    # A workflow that runs on every push also runs for the queue's branches.
    queued = _QUEUED.fullmatch(environ.get("GITHUB_REF", "")) if name == "push" else None
    if name in _OF_NO_CHANGE and not queued:
        return None
    if name not in ("pull_request", "merge_group", "push"):
        raise no_base(f"the job's event is `{name}`")
    try:
        event = json.loads(Path(environ["GITHUB_EVENT_PATH"]).read_bytes())
        url = f"{environ['GITHUB_API_URL']}/repos/{environ['GITHUB_REPOSITORY']}"
        api = Api(url, environ.get("GITHUB_TOKEN", ""), "GITHUB_TOKEN")
        if name == "pull_request":
            pull = event[name]
            return Change(f"refs/remotes/origin/{pull['base']['ref']}", lambda: _labels(api, pull, event))
        # The base of a queue's entry is the entry before it, so only one pull request lies between.
        if queued:
            return Change(_queued_base(queued, branches_at), lambda: _queued_labels(api, queued[0]))
        return Change(event[name]["base_sha"], lambda: _queued_labels(api, event[name]["head_ref"]))
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise no_base(f"the job's event cannot be read ({error!r})") from None


def _queued_base(queued: re.Match[str], branches_at: BranchesAt) -> str:
    """Return the commit in a queue branch's name if another entry of that queue ends there, else the target.

    GitHub does not document which commit that is. One of the change itself would leave it uncompared.
    """
    for other in map(_QUEUED.fullmatch, branches_at(queued["commit"])):
        if other and other["target"] == queued["target"] and other["number"] != queued["number"]:
            return queued["commit"]
    return f"refs/remotes/origin/{queued['target']}"


def _queued_labels(api: Api, branch: str) -> Labels:
    if not (queued := _QUEUED.fullmatch(branch)):
        raise ValueError(f"{branch} names no pull request")
    return _labels(api, api.get(f"/pulls/{queued['number']}"), {})


def _labels(api: Api, pull: Any, event: Any) -> Labels:
    names = {label["name"].lower() for label in pull["labels"]} & LABELS.keys()
    added = {}
    if event.get("action") == "labeled" and (name := event["label"]["name"].lower()) in names:
        added[name] = Labelling(event["sender"]["login"], pull["head"]["sha"], _is_bot(event["sender"]))
    if earlier := names - added.keys():
        history = api.rows(f"/issues/{pull['number']}/events")
        changes = (each for each in history if each["event"] in ("labeled", "unlabeled"))
        last = {each["label"]["name"].lower(): each for each in sorted(changes, key=_time)}
        added |= {name: _labelling(api, pull["head"], last.get(name)) for name in earlier}
    return Labels(pull["head"]["sha"], pull["user"]["login"], added)


def _labelling(api: Api, head: Any, event: Any) -> Labelling:
    """Find the commit of an earlier label, which GitHub records only in the run that the label started."""
    if not event or event["event"] != "labeled" or not event["actor"]:
        return Labelling("", "")
    by, runs = event["actor"]["login"], []
    for run in api.rows("/actions/runs", "workflow_runs", event="pull_request", branch=head["ref"]):
        if (run["head_repository"] or {}).get("id") == head["repo"]["id"]:  # Forks share names of branches.
            runs.append(Sighting(_time(run), run["head_sha"], (run["actor"] or {}).get("login", "")))
            if _time(run) < _time(event):  # They come newest first.
                break
    return Labelling(by, commit_of_labels_run(_time(event), by, runs), _is_bot(event["actor"]))


def _time(row: Any) -> datetime:
    return datetime.fromisoformat(row["created_at"])


def _is_bot(user: Any) -> bool:
    return bool(user.get("type") == "Bot")
