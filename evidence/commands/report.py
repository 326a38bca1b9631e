"""`evidence report`: writes the page of a checkout, or of a release file."""

import os
from dataclasses import replace

from evidence.bundle.disk import replace_file
from evidence.bundle.signing.files import read_key_file
from evidence.bundle.signing.options import TrustOptions
from evidence.bundle.write.output import writable, write_page
from evidence.commands.release.file import open_release
from evidence.model.errors import Refusal, UsageError
from evidence.model.outcome import Outcome
from evidence.model.startup import dataclass
from evidence.report.check_words import headline
from evidence.report.gather import gather_report
from evidence.report.html.page import page_of_release, report_page
from evidence.store.project import AnyPath, locate
from evidence.verify.release import judge_release
from evidence.verify.trust import load_policy


@dataclass(frozen=True, kw_only=True)
class ReportResult(Outcome):
    """Where `report` wrote its page. `ok` says that it was written, whatever is on it."""

    path: str
    gate: str
    """OPEN, CLOSED or UNDECIDED."""
    check: str = ""
    """If the page is about the last check, its answer in words, such as `May merge`."""


def report_project(output: AnyPath, trust: TrustOptions) -> ReportResult:
    """Write the page of the checkout in the current folder."""
    report = gather_report(trust=trust)
    path = write_page(output, report_page(report))
    if report.check:
        return ReportResult(
            ok=True, path=str(path), gate=report.gate_word, check=headline(report.check.result)
        )
    return ReportResult(ok=True, warnings=tuple(report.problems), path=str(path), gate=report.gate_word)


def report_release(file: AnyPath, output: AnyPath, trust: TrustOptions) -> ReportResult:
    """Write a release file's page. Raises a Refusal if it is damaged, or not signed as `trust` demands.

    The page is rendered anew, and the one in the file is not used. Without `trust`, a file
    that lacks a signature which it needs gets a page that says so, and a warning.
    """
    if not os.path.isfile(file):
        hint = "Name a file that `evidence release` wrote. For this project's report, name none."
        raise UsageError.of("not_found", "there is no such release file", file, hint)
    policy = load_policy(trust, None, read_key_file)
    with open_release(locate(None, file)) as check:
        if os.path.exists(output) and os.path.samefile(file, output):
            raise UsageError.of("bad_usage", "--output names the release file", output, "Write it elsewhere.")
        try:
            faults, _, signers = judge_release(check, policy, {})
        except UsageError:  # The file's own signers need an extra. Its page says that none was checked.
            if trust.given:
                raise
            faults, signers = [], ()
        if faults and trust.given:
            raise Refusal(faults)
        page = page_of_release(
            check, signers if trust.given else None, [replace(each, path="") for each in faults]
        )
        replace_file(target := writable(output), page)
    return ReportResult(ok=True, warnings=tuple(faults), path=str(target), gate="OPEN")
