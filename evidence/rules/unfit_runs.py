"""Refuses a run whose tests skipped for want of a withheld variable, or ran with outdated packages."""

import re
from collections.abc import Collection, Iterable, Iterator

from evidence.model.bundles import Record
from evidence.model.findings import Finding, finding
from evidence.model.rows import CaseRow
from evidence.model.startup import lazy_regex
from evidence.model.tally import Case

# A name such as `DISPLAY` or `http_proxy`. Plain lower-case words are in every reason.
_VARIABLE = lazy_regex(r"\b(?:[A-Z][A-Z0-9]{2,}|\w+_\w+)\b", re.ASCII)
_WANT = lazy_regex(
    r"(?i)\$|\b(?:env|variable|(?:un)?set\b|(?:un)?defined|missing|not?\b|without|need|requir)"
)
SKIP_NOTICE = (
    r"(?: # SKIP\b|^1\.\.0 # (?i:skip)|^SKIPPED \[|\.\. skipped: |^[ \t#]*(?i:skipping\b|skip(?:ped)?:)).*"
)
"""How a log tells of a skipped suite or file, for which a report may have no test. It must suit RE2."""


def named_by_skips(
    cases: Iterable[Case | CaseRow], withheld: Collection[str], notices: Iterable[str] = ()
) -> list[str]:
    """Return the withheld variables that a skipped test's reason names, or its name if it has no reason.

    `notices` are the matches of `SKIP_NOTICE` in the step's log.
    """
    # A program's own log may have a word like `USER` by chance, as in "Skipping USER table".
    named = {
        word
        for notice in notices
        for word in _VARIABLE.findall(notice)
        if "_" in word or _WANT.search(notice)
    }
    for case in cases:
        if case.status == "skipped":
            # A test's name may hold a word like `USER` by chance.
            in_name = () if case.message else (word for word in _VARIABLE.findall(case.name) if "_" in word)
            named.update(_VARIABLE.findall(case.message), in_name)
    return sorted(named.intersection(withheld))


def unfit_environment(record: Record) -> Iterator[Finding]:
    """Yield a finding for each sealed fact which says that a run lacked what its tests should have had."""
    for names in dict.fromkeys(run.manifest.withheld_variables for run in record.runs):
        if names:
            yield finding(
                "variable_withheld",
                f"tests skipped for want of {names}, which was set, and which the steps did not get",
            )
    for mismatches in dict.fromkeys(run.manifest.outdated_installs for run in record.runs):
        if mismatches:
            yield finding("install_outdated", mismatches)
