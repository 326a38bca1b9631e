"""`evidence sign` of a release file. The job that made the file ran test code, so its facts are checked."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from evidence.bundle.disk import locked, publish, staging
from evidence.bundle.release import ReleaseCheck
from evidence.bundle.signing.options import SigningOptions, TrustOptions
from evidence.bundle.signing.signers import open_signer
from evidence.bundle.signing.verifier import Verifier
from evidence.commands.release.file import open_release, policy_files, rewrite
from evidence.model.errors import Refusal
from evidence.model.findings import Finding, finding, with_path
from evidence.model.layout import RELEASE_REPORT
from evidence.model.outcome import Outcome, ReleaseSummary
from evidence.model.startup import dataclass
from evidence.report.html.page import page_of_release
from evidence.rules.release import (
    judge_checkout,
    judge_policy_files,
    judge_sources,
    judge_today,
    page_to_sign,
)
from evidence.rules.trust import judge_signatures, trusted_signers
from evidence.store.project import AnyPath, Project
from evidence.verify.freshness import source_facts
from evidence.verify.release import file_signatures, summarise_release, unsigned_pins
from evidence.verify.trust import committed_policy


@dataclass(frozen=True, kw_only=True)
class SignedRelease(ReleaseSummary, Outcome):
    """A release file that was signed."""

    key_id: str
    """Empty for a keyless signature."""
    signer: str


def sign_release(
    path: Path, options: SigningOptions, trust: TrustOptions, *, project: AnyPath = "."
) -> SignedRelease:
    """Add a signature inside a release file. It runs nothing of the project's.

    Raises a Refusal, and leaves the file as it is, unless the file is undamaged and is the release of HEAD.
    `trust` names who may have signed its pins, in place of [trust].
    """
    found = Project.find(project)
    table = found.config_at(found.head).config.trust
    policy = committed_policy(found, found.head, table, trust)
    signer = open_signer(options, table)
    key = signer.public_key
    own_key = Verifier([key] if key else [])
    # The lock keeps two signers from each dropping the other's signature.
    with locked(path.parent), open_release(path) as check, staging(path.parent) as scratch:
        faults = _against_head(check, found) or judge_today(check.require_valid(), datetime.now(UTC))
        # Without [trust], `release --trust` demanded the signatures, and most likely by this very key.
        verifier = policy.verifier if policy.verifier.trusts_anyone else own_key
        if faults := faults or unsigned_pins(check, [verifier]):
            raise Refusal(with_path(faults, path))
        page = page_to_sign(
            check.read(RELEASE_REPORT),
            partial(page_of_release, check),
            check.files.label,
            is_signed=bool(check.files.signatures()),
            is_vouched_for=bool(trusted_signers(file_signatures(check, verifier))),
        )
        if key and trusted_signers(file_signatures(check, own_key)):
            signed_by = key.id  # ECDSA signatures differ each time, and would pile up.
        else:
            signed_by = rewrite(scratch / "signed", check, page, signer)
            (scratch / "signed").chmod(path.stat().st_mode)
            publish(scratch / "signed", path)
    replaced = f"its {RELEASE_REPORT} was not the page that its facts give here, and was rendered anew"
    hint = "That is usual where another version of evidence or of Python made the file."
    warnings = [] if page is None else [finding("contradiction", replaced, path, hint)]
    with open_release(path) as check:
        if policy.verifier.trusts_anyone:
            warnings += judge_signatures(file_signatures(check, policy.verifier), str(path)).warnings
        return SignedRelease(
            **vars(summarise_release(check.require_valid(), path)),
            ok=True,
            warnings=tuple(warnings),
            key_id=key.id if key else "",
            signer=signed_by,
        )


def _against_head(check: ReleaseCheck, project: Project) -> list[Finding]:
    """Report where the file's commit, policy, digests or decision are not those of the checkout."""
    release, repository = check.require_valid(), project.repository
    tree_sha = repository.tree_sha(project.head)
    if faults := judge_checkout(release.document, project.head, repository.prefix, tree_sha):
        return faults
    if faults := judge_policy_files(policy_files(project), check.read):
        return faults
    sources = {}
    for name, pinned in release.facts.evidence.items():
        assert pinned.record
        sources[name] = source_facts(project, pinned.record.manifest)
    return list(judge_sources(release, sources))
