"""Makes a release file from gathered facts, and writes it again with a page or a signature."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from evidence.bundle.open import opened
from evidence.bundle.release import ReleaseCheck, signatures_sha256
from evidence.bundle.release_statement import release_statement
from evidence.bundle.signatures import joined_envelopes
from evidence.bundle.signing.signers import Signer
from evidence.bundle.write.pack import Carried, seal, write_release
from evidence.commands.release.facts import Gathered, as_remarks, as_unicode
from evidence.model import layout
from evidence.model.digests import sha256
from evidence.model.errors import UsageError
from evidence.model.layout import RELEASE_DOCUMENT, RELEASE_REPORT, trust_file
from evidence.model.version import VERSION
from evidence.rules.gate import GateResult
from evidence.rules.metrics import bare_values
from evidence.rules.release import decision_of
from evidence.rules.release_document import BundleSeal, PinFacts, ReleaseDocument
from evidence.rules.trust import trusted_signers
from evidence.store.project import Project

_CHANGED_FILES_KEPT = _TAGS_KEPT = 100


@contextmanager
def open_release(path: Path) -> Iterator[ReleaseCheck]:
    """Open a release file. Raises a Refusal for a damaged file, and UsageError for a bundle."""
    with opened(path) as check:
        if not isinstance(check, ReleaseCheck):
            check.require_valid()
            hint = "`evidence show` reads a pack. To sign one, unpack it, sign the bundle, and pack it again."
            raise UsageError.of("bad_usage", "it is a bundle, not a release file", path, hint)
        check.require_valid()
        yield check


def policy_files(project: Project) -> dict[str, bytes]:
    """Read HEAD's evidence.toml and the files of its [trust], by their names in a release file."""
    repository, trust = project.repository, project.config_at(project.head).config.trust
    paths = {layout.CONFIG_FILE: layout.CONFIG_FILE} | {
        trust_file(at): each for at, each in enumerate(trust.files)
    }
    return {
        name: repository.read_file(project.head, repository.prefix + path) or b""
        for name, path in paths.items()
    }


def write_draft(path: Path, project: Project, gathered: Gathered, gate: GateResult, *, demand: bool) -> None:
    """Write a release file that lacks only its page. `demand` says that it is not valid until signed."""
    facts, files, carried = gathered.facts, policy_files(project), _carried(gathered)
    tags = project.repository.git.output("tag", "--no-column", "--points-at", project.head)
    unread = "the shared store could not be read"  # The error itself may give the store's address.
    warnings = [
        replace(it, message=unread if it.code == "store_failed" else it.message, hint="")
        for it in gathered.warnings
    ]
    document = ReleaseDocument(
        tool_version=VERSION,
        project=as_unicode(project.root.name),
        project_dir=project.repository.prefix,
        commit_sha=project.head,
        tree_sha=project.repository.tree_sha(project.head),
        tags=tuple(tags.decode(errors="replace").split()[:_TAGS_KEPT]),
        policy_sha256=sha256(files[layout.CONFIG_FILE]),
        decided_at_utc=f"{facts.now:%Y-%m-%dT%H:%M:%SZ}",
        signature_required=demand,
        pins={name: _pin_facts(gathered, name) for name in gathered.pins},
        base=gathered.base,
        bundles={
            run_id: BundleSeal(
                lock_sha256=bundle.require_valid().lock_sha256, signatures_sha256=signatures_sha256(envelopes)
            )
            for run_id, (bundle, envelopes) in sorted(carried.items())
        },
        decision=decision_of(facts.config, gate),
        warnings=as_remarks(warnings, project),
    )
    text = json.dumps(document.model_dump(), indent=1, default=asdict) + "\n"
    files |= {RELEASE_DOCUMENT: text.encode(), RELEASE_REPORT: b""}
    write_release(path, seal(files, document.decided_at_utc), b"", carried.values())


def _carried(gathered: Gathered) -> dict[str, Carried]:
    """Collect the bundles by run id. One that several capabilities pin keeps the signatures of each."""
    carried = {run_id: Carried(bundle, b"") for run_id, bundle in gathered.failures.items()}
    for bundle in gathered.pins.values():
        run_id = bundle.require_valid().manifest.run_id
        before = carried[run_id].envelopes if run_id in carried else b""
        carried[run_id] = Carried(bundle, joined_envelopes(before, bundle.files.signatures()))
    return carried


def _pin_facts(gathered: Gathered, name: str) -> PinFacts:
    evidence = gathered.facts.evidence[name]
    assert evidence.record and evidence.checkout
    source, base = evidence.checkout.source, evidence.checkout.base_metrics
    return PinFacts(
        run_id=evidence.record.manifest.run_id,
        recorded_here=name in gathered.recorded_here,
        signers=trusted_signers(evidence.trust),
        source=replace(
            source, changed_files=tuple(map(as_unicode, source.changed_files[:_CHANGED_FILES_KEPT]))
        ),
        failures=evidence.checkout.failures,
        base_metrics=None if base is None else bare_values(base),
        base_values=dict(base) if base else None,
    )


def rewrite(path: Path, check: ReleaseCheck, page: bytes | None, signer: Signer | None) -> str:
    """Write an undamaged file anew: with this page, with a further signature, or both. Returns who signed."""
    release = check.require_valid()
    files, envelopes, signed_by = {name: check.read(name) for name in check.files.entries()}, b"", ""
    if page is None:
        envelopes = check.files.signatures()
    else:
        del files[layout.CHECKSUMS], files[layout.LOCK]
        files = seal(files | {RELEASE_REPORT: page}, release.document.decided_at_utc)
    if signer:
        line, signed_by = signer.sign(
            release_statement(replace(release, lock_sha256=sha256(files[layout.LOCK])))
        )
        envelopes = joined_envelopes(envelopes, line, path=check.files.label)
    bundles = [Carried(bundle, bundle.files.signatures()) for bundle in check.bundles.values()]
    write_release(path, files, envelopes, bundles)
    return signed_by
