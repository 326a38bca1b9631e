"""Turns the change of a CI job into options of `check`, and says which label a blocked check lacks."""

import os
from collections.abc import Mapping
from dataclasses import field, replace
from http.client import HTTPException

from evidence.commands.check.ci import github, gitlab
from evidence.commands.check.ci.change import no_base
from evidence.model.check import CheckResult
from evidence.model.findings import finding
from evidence.model.startup import dataclass
from evidence.rules.acceptance import is_acceptable
from evidence.rules.labels import LABELS, objection


@dataclass(frozen=True)
class Review:
    """The base of the job's change, which is None for a push, and what reviewers said of that change."""

    base: str | None = None
    accepted_by: Mapping[str, str] = field(default_factory=dict)
    """Who added each label that counts."""
    objections: Mapping[str, str] = field(default_factory=dict)
    """Why a label that may be there does not count."""

    @property
    def accept(self) -> list[str]:
        return [code for label in self.accepted_by for code in LABELS[label]]

    def annotate(self, result: CheckResult) -> CheckResult:
        """Add a warning for each label that a blocked check needs."""
        warnings = []
        blocking = {found.code for found in result.findings if is_acceptable(found)}
        for label, codes in LABELS.items():
            if self.base and (needed := ", ".join(code for code in codes if code in blocking)):
                why = f", but {self.objections[label]}" if label in self.objections else ""
                warnings.append(finding("label_needed", f"the label `{label}` would accept {needed}{why}"))
        return replace(result, warnings=(*warnings, *result.warnings))


def review_of_job(branches_at: github.BranchesAt, *, author_may_accept: bool) -> Review:
    """Read the job's change. Raises UsageError if it tests one whose base is unknown, or this is no job."""
    if os.environ.get("GITHUB_ACTIONS") == "true":
        change = github.change_of(os.environ, branches_at)
    elif os.environ.get("GITLAB_CI") == "true":
        change = gitlab.change_of(os.environ)
    else:
        raise no_base("this is no job of GitHub Actions or GitLab CI")
    if change is None:
        return Review()
    try:
        labels = change.labels()
    except (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError) as error:
        # A change that needs no label passes all the same.
        return Review(change.base, {}, dict.fromkeys(LABELS, f"the labels could not be read ({error})"))
    objections = {
        label: f"it does not count: {why}"
        for label, added in labels.added.items()
        if (why := objection(added, labels.head, labels.author, author_may_accept=author_may_accept))
    }
    counted = {label: added.by for label, added in labels.added.items() if label not in objections}
    return Review(change.base, counted, objections)
