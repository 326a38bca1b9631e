"""`evidence report` of a release file. The page is rendered anew, and the one in the file is not used."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from evidence.bundle.release import ReleaseCheck
from evidence.commands.pack import writable
from evidence.commands.release.file import open_release
from evidence.commands.report.gather import ReportResult
from evidence.disk import replace_file
from evidence.model.errors import Refusal, UsageError
from evidence.model.findings import Finding
from evidence.project import AnyPath, locate
from evidence.signing.files import read_key_file
from evidence.signing.options import TrustOptions
from evidence.verify.release import judge_release
from evidence.verify.trust import load_policy


def report_release(
    file: AnyPath,
    output: AnyPath,
    trust: TrustOptions,
    render: Callable[[ReleaseCheck, Sequence[str] | None, Sequence[Finding]], bytes],
) -> ReportResult:
    """Write a release file's page. Raises a Refusal if it is damaged, or not signed as `trust` demands.

    Without `trust`, a file that lacks a signature which it needs gets a page that says so, and a warning.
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
        page = render(check, signers if trust.given else None, [replace(each, path="") for each in faults])
        replace_file(target := writable(output), page)
    return ReportResult(ok=True, warnings=tuple(faults), path=str(target), gate="OPEN")
