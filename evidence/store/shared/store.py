"""A project's shared store: one listing, and validated copies of what is fetched from it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evidence.bundle.check import BundleCheck, inspect_bundle
from evidence.bundle.disk import temporary_folder
from evidence.bundle.files import Folder, read_document
from evidence.bundle.open import opened
from evidence.model.digests import sha256
from evidence.model.errors import Refusal, UsageError
from evidence.model.findings import Finding, finding
from evidence.model.layout import CONFIG_FILE, LOCK
from evidence.model.limits import LIMITS
from evidence.source.git.command import Git
from evidence.store.artifacts import Artifacts
from evidence.store.folders import block_prune, ensure_folder
from evidence.store.install import install_bundle
from evidence.store.project import Project
from evidence.store.shared.backend import Backend, Progress, batches, masked
from evidence.store.shared.location import STORE_VARIABLE, folder_of, git_remote_of, store_url
from evidence.store.shared.names import ObjectName, tag

_MOST_MISNAMED = 20
_CLOUD_SCHEMES = ("s3://", "gs://", "az://")


def open_backend(url: str, root: Path, *, interactive: bool = True) -> Backend:
    """Choose the backend for a URL, without contacting it. Raises UsageError for one that names none.

    A relative folder or git path starts at `root`. Unless `interactive`, nothing asks for a password.
    """
    if remote := git_remote_of(url):
        from evidence.store.shared.git_refs import GitRefs

        return GitRefs(remote, root, interactive)
    if url.startswith(_CLOUD_SCHEMES):
        from evidence.model.extras import require_extra

        require_extra("cloud", "obstore", "A store in S3, GCS or Azure")
        from evidence.store.shared.cloud import Bucket

        return Bucket(url)
    if (folder := folder_of(url, root)) is None:
        hint = (
            "Use git:REMOTE, s3://BUCKET/PREFIX, gs://, az:// or a folder. A git URL needs `git:` before it."
        )
        raise UsageError.of("bad_config", f"`{masked(url, url)}` names no kind of store", CONFIG_FILE, hint)
    name = url.rstrip("/")
    if name == "origin" or name in Git(root).attempt("remote").output.decode(errors="replace").split():
        hint = f"Write git:{name} for that remote, or ./{name} for a folder."
        raise UsageError.of(
            "bad_config", f"the store `{url}` has the name of a git remote", CONFIG_FILE, hint
        )
    from evidence.store.shared.folder import FolderStore

    return FolderStore(folder)


def require_store(project: Project) -> "SharedStore":
    """Open the store of evidence.toml or $EVIDENCE_STORE. Raises UsageError if there is none."""
    if url := store_url(project.parsed.config):
        return SharedStore(project, url)
    hint = f'Add `[store]` with `url = "git:origin"`, or set {STORE_VARIABLE}.'
    raise UsageError.of("bad_config", "no store is configured", CONFIG_FILE, hint)


class SharedStore:
    """Lists a store's objects, and fetches them into the project's folder of pulled bundles.

    Its methods raise ToolError (`store_failed`) if the store does. `warnings` names what was skipped.
    """

    def __init__(self, project: Project, url: str, *, interactive: bool = True) -> None:
        self._project, self.label = project, masked(url, url)
        self.backend: Backend = open_backend(url, project.root, interactive=interactive)
        self.pulled = project.artifacts.of_pulled()
        self.warnings: list[Finding] = []

    def objects(self, after: str = "") -> list[ObjectName]:
        """List this project's objects, newest first. `after` is a bound below their run ids."""
        names = {text: ObjectName.parse(text) for text in self.backend.names(after)}
        for text in sorted(text for text, name in names.items() if name is None)[:_MOST_MISNAMED]:
            self._skip(text, "its name is not that of a pack")
        ours = tag(self._project.repository.prefix)
        return sorted(
            (name for name in names.values() if name and name.project == ours and name.run_id > after),
            reverse=True,
        )

    def fetch(
        self, names: Sequence[ObjectName], progress: Progress = lambda _: None
    ) -> dict[ObjectName, Path]:
        """Download, validate and install these objects. Return the folder of each that was valid."""
        installed = {}
        for batch, advance in batches(names, progress):
            with temporary_folder("evidence-pull") as folder, block_prune(self.pulled):
                skipped = self.backend.download(list(map(str, batch)), folder, LIMITS.stored_bytes, advance)
                for name in batch:
                    if cause := skipped.get(str(name)) or _install(name, folder / str(name), self.pulled):
                        self._skip(str(name), cause)
                    elif path := self.pulled.find(name.run_id):
                        installed[name] = path
        return installed

    def pulled_copy(self, name: ObjectName) -> BundleCheck | None:
        """Return the valid copy of this object's bundle that an earlier fetch left, with any signatures."""
        bundle = _valid_bundle(self.pulled, name.run_id)
        return bundle if bundle and bundle.require_valid().lock_sha256.startswith(name.lock) else None

    def _skip(self, name: str, cause: str) -> None:
        self.warnings.append(finding("store_object_skipped", f"{name[:300]}: {cause}"))


def holds(artifacts: Artifacts, name: ObjectName) -> bool:
    """Tell whether a folder has this object's very bundle, and not just one with its id.

    A failure must also be undamaged, or it would hide the store's sound copy.
    """
    with suppress(Refusal):
        path = artifacts.find(name.run_id)
        if path is not None and sha256(read_document(path / LOCK)).startswith(name.lock):
            return name.verdict == "pass" or _valid_bundle(artifacts, name.run_id) is not None
    return False


def _valid_bundle(artifacts: Artifacts, run_id: str) -> BundleCheck | None:
    """Return the undamaged bundle with this id, if the folder has one."""
    path = artifacts.find(run_id)
    if path is None or (bundle := inspect_bundle(Folder(path))).findings:
        return None
    return bundle if bundle.require_valid().manifest.run_id == run_id else None


def _install(name: ObjectName, pack: Path, pulled: Artifacts) -> str | None:
    """Validate a downloaded pack and install its bundles, or return why not."""
    try:
        with opened(pack) as bundle:
            if not isinstance(bundle, BundleCheck) or ObjectName.of(bundle) != name:
                return "it holds another bundle than its name says"
            # Whoever can add an object could otherwise replace a signed failure by reusing its id.
            for record in (member.require_valid() for member in bundle.with_children()):
                earlier = _valid_bundle(pulled, record.manifest.run_id)
                if earlier and earlier.require_valid().lock_sha256 != record.lock_sha256:
                    return f"another bundle with the id {record.manifest.run_id} was pulled before"
            stage_in = ensure_folder(pulled.folder_for(bundle.require_valid().manifest.kind))
            install_bundle(bundle, pulled.folder_for, stage_in)
    except Refusal as refusal:
        return f"{refusal.findings[0].code}: {refusal.findings[0].message}"
    finally:
        pack.unlink(missing_ok=True)
    return None
