"""`evidence push`: upload bundles to the shared store, as packs. It runs nothing of the project's."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import field
from pathlib import Path

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.disk import temporary_folder
from evidence.bundle.files import Folder
from evidence.bundle.open import inspected
from evidence.bundle.signing.options import SigningOptions
from evidence.bundle.signing.signers import Signer, open_signer
from evidence.bundle.signing.verifier import KEYLESS_FIELD
from evidence.bundle.write.pack import write_pack
from evidence.commands.sign import sign_bundle
from evidence.model.errors import Refusal, UsageError
from evidence.model.findings import Finding, with_path
from evidence.model.layout import is_run_id
from evidence.model.limits import LIMITS, MIB
from evidence.model.outcome import Outcome, Summary, summarise
from evidence.model.startup import dataclass
from evidence.source.git.committed import tracked_bundles
from evidence.store.artifacts import bundles_in, runs_of
from evidence.store.folders import block_prune
from evidence.store.install import install_bundle
from evidence.store.project import AnyPath, Project, locate_all
from evidence.store.shared.backend import Backend, Progress
from evidence.store.shared.names import UNSIGNED, ObjectName
from evidence.store.shared.store import require_store

# Packs wait on disk until there are this many bytes of them, so that small ones share a connection.
_BYTES_AT_ONCE = 256 * MIB


@dataclass(frozen=True, kw_only=True)
class PushResult(Outcome):
    """The bundles that were uploaded to the store."""

    store: str
    pushed: tuple[Summary, ...]
    present: int
    """How many bundles the store had already."""
    signer: str
    """Who signed the bundles. It is empty if this call signed nothing."""


def push(
    paths: Sequence[AnyPath] = (),
    signing: SigningOptions | None = None,
    *,
    project: AnyPath = ".",
    progress: Progress = lambda _: None,
) -> PushResult:
    """Upload these bundles or packs, or else each local bundle of a clean tree that the store lacks.

    A damaged bundle is a finding if it was named, and otherwise a warning. Raises ToolError (`store_failed`)
    if the store fails; what was uploaded until then is whole, and the next push goes on from there.
    """
    found = Project.find(project)
    store = require_store(found)
    named = [_refuse_base_run(found, path) for path in locate_all(found, paths)]
    signing = signing or SigningOptions()
    signs = signing.signs
    signer = open_signer(signing, found.parsed.config.trust) if signs else None
    damage: list[Finding] = []
    with ExitStack() as stack:
        stack.enter_context(block_prune(found.artifacts))
        folder = stack.enter_context(temporary_folder("evidence-push"))
        stored = {name for text in store.backend.names() if (name := ObjectName.parse(text))}
        bundles = list(dict.fromkeys(named) or _local_bundles(found))
        if len(bundles) > 1:  # To learn a pack's id is to read all of it.
            bundles.sort(key=_run_id)
        upload = _Upload(store.backend, folder, signer, stored, len(bundles), progress)
        # Newest first, so that a push that is cut off never leaves a pass without the failure after it.
        for path in reversed(bundles):
            try:
                upload.add(path)
            except Refusal as refusal:
                damage += with_path(refusal.findings[:1], path)
        upload.flush()
    return PushResult(
        ok=not (named and damage),
        findings=tuple(damage if named else ()),
        warnings=tuple(() if named else damage),
        store=store.label,
        pushed=tuple(reversed(upload.pushed)),
        present=upload.present,
        signer=upload.signed_by,
    )


def _run_id(path: Path) -> str:
    """Return a bundle's id, which sorts by time. A pack or a copy may have been given any name."""
    if is_run_id(path.name):
        return path.name
    with inspected(path) as bundle:
        return bundle.record.manifest.run_id if bundle.record else ""


def _refuse_base_run(project: Project, path: Path) -> Path:
    if path.resolve().is_relative_to(project.artifacts.of_base().runs.parent.resolve()):
        message = "it was recorded only to compare a change with its base, and is never pushed"
        raise UsageError.of("bad_usage", message, path, "Run `evidence check` at that commit, and push that.")
    return path


def _local_bundles(project: Project) -> list[Path]:
    """List what was recorded or unpacked here from a clean tree, oldest first. A batch brings its runs."""
    repository, manifests = project.repository, dict(project.artifacts.manifests())
    # A bundle that a commit put among the local runs was not recorded here, and must not get our signature.
    committed = tracked_bundles(repository, repository.head())
    in_batches = {
        run_id for batch in bundles_in(project.artifacts.batches) for run_id in runs_of(batch) or ()
    }
    return [
        path
        for path in project.artifacts.bundles()
        if path.name not in in_batches and path not in committed
        if path not in manifests or manifests[path].source_snapshot == "git_archive"
    ]


@dataclass
class _Upload:
    """Packs bundles into `folder`, and uploads them in groups."""

    backend: Backend
    folder: Path
    signer: Signer | None
    stored: set[ObjectName]
    total: int
    progress: Progress
    pushed: list[Summary] = field(default_factory=list)
    present: int = 0
    signed_by: str = ""
    _waiting: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._stored_locks = {name.lock for name in self.stored}

    def add(self, path: Path) -> None:
        """Pack a bundle for upload, unless the store has it.

        Raises a Refusal if it is damaged or too large.
        """
        with self._opened(path) as bundle:
            if self.signer:
                self._sign(bundle, self.signer)
            name = ObjectName.of(bundle)
            if name in self.stored or (name.signatures == UNSIGNED and name.lock in self._stored_locks):
                self.present += 1
                return
            with open(pack := self.folder / str(name), "wb") as file:
                write_pack(bundle, file)
            if pack.stat().st_size > LIMITS.stored_bytes:
                pack.unlink()
                message = f"its pack is larger than the {LIMITS.stored_bytes} bytes that a store takes"
                raise Refusal.of(
                    "limit_exceeded", message, hint="Move it with `evidence pack`, or attach less."
                )
            self.stored.add(name)
            self._stored_locks.add(name.lock)
            self._waiting.append(pack)
            self.pushed.append(summarise(bundle.require_valid().manifest, path))
        if sum(pack.stat().st_size for pack in self._waiting) >= _BYTES_AT_ONCE:
            self.flush()

    @contextmanager
    def _opened(self, path: Path) -> Iterator[BundleCheck]:
        """Inspect a bundle. A pack that is to be signed is unpacked, as a signature goes beside a folder."""
        with inspected(path) as bundle:
            if not self.signer or isinstance(bundle.files, Folder):
                yield bundle
                return
            with temporary_folder("evidence-sign") as folder:
                yield inspect_bundle(Folder(install_bundle(bundle, lambda _: folder, folder)))

    def _sign(self, bundle: BundleCheck, signer: Signer) -> None:
        assert isinstance(bundle.files, Folder)
        # A keyless signature is new each time, so one that the store already has must do.
        is_keyless = signer.public_key is None and KEYLESS_FIELD.encode() in bundle.files.signatures()
        if not (is_keyless and ObjectName.of(bundle) in self.stored):
            self.signed_by = sign_bundle(bundle.files, bundle.require_valid(), signer)

    def flush(self) -> None:
        """Upload the packs that are waiting, and remove them."""
        packs, self._waiting = self._waiting, []
        done = self.present + len(self.pushed) - len(packs)
        if packs:
            self.backend.upload(
                packs, lambda fraction: self.progress((done + fraction * len(packs)) / self.total)
            )
        for pack in packs:
            pack.unlink()
