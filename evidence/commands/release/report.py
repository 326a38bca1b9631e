"""`evidence report` of a release file. The page is rendered anew, and the one in the file is not used."""

import os
from collections.abc import Callable, Sequence

from evidence.bundle.release import ReleaseCheck
from evidence.commands.pack import writable
from evidence.commands.release.file import open_release
from evidence.commands.report.gather import ReportResult
from evidence.disk import replace_file
from evidence.model.errors import Refusal, UsageError
from evidence.project import AnyPath, locate
from evidence.signing.files import read_key_file
from evidence.signing.options import TrustOptions
from evidence.verify.release import judge_release
from evidence.verify.trust import load_policy


def report_release(
    file: AnyPath,
    output: AnyPath,
    trust: TrustOptions,
    render: Callable[[ReleaseCheck, Sequence[str] | None], bytes],
) -> ReportResult:
    """Write a release file's page. Raises a Refusal if it is damaged, or not signed as `trust` demands."""
    policy = load_policy(trust, None, read_key_file)
    with open_release(locate(None, file)) as check:
        if os.path.exists(output) and os.path.samefile(file, output):
            raise UsageError.of("bad_usage", "--output names the release file", output, "Write it elsewhere.")
        judged = judge_release(check, policy, {}) if trust.given else None
        if judged and judged.findings:
            raise Refusal(judged.findings)
        replace_file(target := writable(output), render(check, judged.signers if judged else None))
    return ReportResult(ok=True, path=str(target), gate="OPEN")
