"""The whole check of a release file by itself: seals, form, and the decision derived again.

It needs no git and no key. `verify/release.py` finds out who signed.
"""

from collections import defaultdict
from dataclasses import field, replace

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.named_tests import tests_for
from evidence.bundle.pack import PackedBundle
from evidence.bundle.parse import parse_json, parse_stored, require_known_schema
from evidence.bundle.release_statement import foreign_envelopes
from evidence.bundle.seal import SealedFiles
from evidence.model import layout
from evidence.model.config_file import parse_config
from evidence.model.digests import sha256
from evidence.model.errors import Refusal, UsageError
from evidence.model.findings import Finding, join_truncated, with_path
from evidence.model.layout import RELEASE_DOCUMENT, RELEASE_REPORT, trust_file
from evidence.model.parsed_config import ParsedConfig
from evidence.model.startup import dataclass
from evidence.rules import release as rules
from evidence.rules.release import Release
from evidence.rules.release_document import ReleaseDocument

# The usual cures speak of recording a run, which whoever holds only this file cannot do.
_CURE = "Do not rely on this copy. Fetch the original, or make it again with `evidence release`."
_OWN_CURES = {"unknown_schema", "secret_in_bundle", "io_failed"}


@dataclass
class ReleaseCheck:
    """The result of checking a release file. `release` may be trusted only if there are no findings."""

    files: PackedBundle
    findings: list[Finding]
    release: Release | None = None
    bundles: dict[str, BundleCheck] = field(default_factory=dict)
    """The pins and the known failures, by run id."""

    def require_valid(self) -> Release:
        """Return the contents of an undamaged file. Raises a Refusal for any other."""
        if self.findings or self.release is None:
            raise Refusal(self.findings)
        return self.release

    @property
    def pins(self) -> dict[str, BundleCheck]:
        """The pinned bundles, by capability."""
        return {name: self.bundles[pin.run_id] for name, pin in self.require_valid().document.pins.items()}

    @property
    def failures(self) -> list[BundleCheck]:
        """The known failures that the file carries, newest first."""
        pinned = {pin.run_id for pin in self.require_valid().document.pins.values()}
        return [self.bundles[run_id] for run_id in sorted(self.bundles.keys() - pinned, reverse=True)]

    def read(self, name: str) -> bytes:
        with self.files.open(name) as stream:
            return stream.read()

    def trust_file(self, path: str) -> bytes:
        """Read the copy of a file that the policy's [trust] names. An empty one was not in the commit."""
        return self.read(trust_file(self.require_valid().facts.config.trust.files.index(path)))


def inspect_release(files: PackedBundle) -> ReleaseCheck:
    """Check a release file, given its own folder. Damage is never raised: it is in the findings."""
    sealed = SealedFiles(files)
    check = ReleaseCheck(files, sealed.findings)
    with sealed.reporting(""):
        sealed.verify()
        if not sealed.findings:
            _inspect_contents(check, sealed)
    check.findings = [
        each if each.code in _OWN_CURES else replace(each, hint=_CURE) for each in check.findings
    ]
    assert check.release or check.findings, "a release that could not be parsed must have a finding"
    return check


def _inspect_contents(check: ReleaseCheck, sealed: SealedFiles) -> None:
    document = parsed = None
    with sealed.reporting(RELEASE_DOCUMENT):
        document = _parse_document(sealed.read(RELEASE_DOCUMENT))
    if document is None:
        return
    with sealed.reporting(layout.CONFIG_FILE):
        parsed = _parse_policy(sealed.read(layout.CONFIG_FILE), document)
    if parsed is None:
        return
    if sealed.lock and sealed.lock.sealed_at_utc != document.decided_at_utc:
        sealed.report("lock_mismatch", layout.LOCK, "its time is not the release's decided_at_utc")
    for name in [RELEASE_REPORT, *map(trust_file, range(len(parsed.config.trust.files)))]:
        if name not in sealed.digests:
            sealed.report("missing_file", name, "it is absent")
    _inspect_bundles(check, sealed, document)
    if sealed.findings:
        return
    records = {run_id: bundle.require_valid() for run_id, bundle in check.bundles.items()}
    for message in rules.document_against_contents(document, parsed, records):
        sealed.report("contradiction", RELEASE_DOCUMENT, message)
    if sealed.findings:
        return
    pinned_as = defaultdict(list)
    for name, pin in document.pins.items():
        pinned_as[pin.run_id].append(parsed.config.capabilities[name])
    tests = {run_id: tests_for(each, check.bundles[run_id]) for run_id, each in pinned_as.items()}
    facts = rules.facts_of(document, parsed.config, records, tests)
    gate = rules.decide_release(facts, document.base)
    check.release = release = Release(document, facts, gate, sealed.digests[layout.LOCK])
    sealed.findings += with_path(
        rules.judge_stored_decision(release), f"{check.files.label}/{RELEASE_DOCUMENT}"
    )
    envelopes = foreign_envelopes(check.files.signatures(), release)
    sealed.findings += with_path(envelopes, check.files.label + layout.SIGNATURE_SUFFIX)


def _parse_document(data: bytes) -> ReleaseDocument:
    values = parse_json(data)
    if isinstance(values, dict):
        require_known_schema({key: str(values[key]) for key in values.keys() & {"schema_version"}})
    document = parse_stored(ReleaseDocument, values)
    try:
        _ = document.decided_at
    except ValueError:
        raise Refusal.of("malformed", "decided_at_utc is no time") from None
    return document


def _parse_policy(data: bytes, document: ReleaseDocument) -> ParsedConfig:
    if sha256(data) != document.policy_sha256:
        raise Refusal.of("contradiction", "it is not the policy that the release was decided by")
    try:
        return parse_config(data)
    except UsageError as error:
        raise Refusal.of("malformed", f"it cannot be read: {error.findings[0].message}") from None


def _inspect_bundles(check: ReleaseCheck, sealed: SealedFiles, document: ReleaseDocument) -> None:
    members = set(document.bundles)
    for run_id, seal in document.bundles.items():
        if (files := check.files.child(run_id)) is None:
            sealed.report("missing_file", RELEASE_DOCUMENT, f"its bundle {run_id} is absent")
            continue
        bundle = check.bundles[run_id] = inspect_bundle(files)
        sealed.findings += bundle.findings
        if bundle.record is None:
            continue
        if (bundle.record.lock_sha256, bundle.record.manifest.run_id) != (seal.lock_sha256, run_id):
            sealed.report("lock_mismatch", RELEASE_DOCUMENT, f"bundle {run_id} is not the one that it sealed")
        if signatures_sha256(files.signatures()) != seal.signatures_sha256:
            sealed.report("checksum_mismatch", RELEASE_DOCUMENT, f"the signatures of {run_id} have changed")
        for run in bundle.record.runs:
            child = check.files.child(run.manifest.run_id)
            if child and (child.run_id in document.bundles or not child.signatures()):
                members.add(child.run_id)
    if not sealed.findings and (strays := sorted(check.files.companions - members)):
        sealed.report(
            "unexpected_file", "", f"it holds files of {join_truncated(strays)} that it did not seal"
        )


def signatures_sha256(envelopes: bytes) -> str:
    """Return the digest that binds a bundle's signatures. It is empty where there are none."""
    return sha256(envelopes) if envelopes else ""
