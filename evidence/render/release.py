"""The page of a release file."""

from collections.abc import Sequence

from evidence.bundle.release import ReleaseCheck
from evidence.render.html.page import release_page


def page_of_release(check: ReleaseCheck, signers: Sequence[str] | None = None) -> bytes:
    """Render an undamaged file's page. Without `signers` it is the one that the file itself holds."""
    release = check.require_valid()
    base = release.document.base
    page = release_page(
        release.facts,
        check.pins,
        project_name=release.document.project,
        decision=release.gate,
        failures=check.failures,
        base_sha=base.commit_sha if base else "",
        file_signers=signers,
    )
    return page.encode(errors="backslashreplace")
