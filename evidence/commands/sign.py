"""`evidence keygen` and `sign`."""

import os
from dataclasses import dataclass
from pathlib import Path

from evidence.bundle.check import inspect_bundle
from evidence.bundle.files import Folder
from evidence.bundle.keys import PASSPHRASE_VARIABLE, PrivateKey, generate_pair, load_private_key
from evidence.bundle.signatures import envelope
from evidence.disk import write_new
from evidence.model.errors import UsageError
from evidence.model.fields import SIGNING_KEY_VARIABLE
from evidence.model.outcome import Outcome, Summary, summary_fields
from evidence.project import AnyPath, Project, locate
from evidence.store.signatures import add_envelopes
from evidence.verify.trust import read_key_file


@dataclass(frozen=True, kw_only=True)
class KeygenResult(Outcome):
    private_key: str
    public_key: str
    key_id: str


@dataclass(frozen=True, kw_only=True)
class SignResult(Summary, Outcome):
    signature: str
    key_id: str


def keygen(path: AnyPath) -> KeygenResult:
    private_path = Path(path)
    public_path = Path(f"{private_path}.pub")
    for taken in filter(os.path.lexists, (private_path, public_path)):
        raise UsageError.of("already_exists", "a key is never overwritten", taken)
    private, public = generate_pair()
    private_path.parent.mkdir(parents=True, exist_ok=True)
    # The public half first: a failure must not leave a private key that no one was told of.
    write_new(public_path, public)
    write_new(private_path, private, 0o600)
    key_id = load_private_key(private, str(path)).public.id
    return KeygenResult(ok=True, private_key=str(private_path), public_key=str(public_path), key_id=key_id)


def _signing_key(key: AnyPath | None) -> PrivateKey:
    passphrase = os.fsencode(os.environ.get(PASSPHRASE_VARIABLE, ""))
    if key is not None:
        return load_private_key(read_key_file(key), str(key), passphrase)
    if not (value := os.environ.get(SIGNING_KEY_VARIABLE, "")):
        hint = f"Pass --key FILE, or put the key in {SIGNING_KEY_VARIABLE}."
        raise UsageError.of("bad_key", "no signing key was given", hint=hint)
    # GitLab hands a secret over as a file's path. The value is never named in a message.
    data = read_key_file(value) if os.path.isfile(value) else os.fsencode(value)
    return load_private_key(data, SIGNING_KEY_VARIABLE, passphrase)


def sign(path: AnyPath, key: AnyPath | None, *, project: AnyPath = ".") -> SignResult:
    signer = _signing_key(key)
    files = Folder(locate(Project.search(project), path))
    if not files.path.is_dir():
        hint = "Unpack it, sign the bundle, and pack it again."
        raise UsageError.of("bad_usage", "a signature goes beside a bundle's folder, not a file", path, hint)
    record = inspect_bundle(files).require_valid()
    add_envelopes(files, envelope(record, signer))
    return SignResult(
        **summary_fields(record.manifest, files.path),
        ok=True,
        signature=str(files.signature_path),
        key_id=signer.public.id,
    )
