"""`evidence keygen`: make a key pair for signing."""

import os
from contextlib import ExitStack
from pathlib import Path

from evidence.bundle.disk import write_new
from evidence.bundle.signing.signers.key_file import KeyType, generate_pair
from evidence.model.errors import UsageError
from evidence.model.outcome import Outcome
from evidence.model.startup import dataclass
from evidence.store.project import AnyPath


@dataclass(frozen=True, kw_only=True)
class KeygenResult(Outcome):
    """The paths of a new key pair, and its fingerprint."""

    private_key: str
    public_key: str
    key_id: str


def keygen(path: AnyPath, key_type: KeyType = "ed25519") -> KeygenResult:
    """Write a new key pair to PATH and PATH.pub: both files, or neither. It never overwrites one."""
    private_path = Path(path)
    public_path = Path(f"{private_path}.pub")
    for target in (private_path, public_path):
        if os.path.lexists(target):
            raise UsageError.of("already_exists", "a key is never overwritten", target)
    pair = generate_pair(key_type)
    private_path.parent.mkdir(parents=True, exist_ok=True)
    # The public half first: a kill must not leave a private key that no one was told of.
    with ExitStack() as undo:
        for target, data, mode in ((public_path, pair.public, 0o666), (private_path, pair.private, 0o600)):
            try:
                write_new(target, data, mode)
            except FileExistsError:  # Another process made it meanwhile, so it is not ours to remove.
                raise UsageError.of("already_exists", "a key is never overwritten", target) from None
            except BaseException:
                target.unlink(missing_ok=True)
                raise
            undo.callback(target.unlink)
        undo.pop_all()
    return KeygenResult(
        ok=True, private_key=str(private_path), public_key=str(public_path), key_id=pair.key_id
    )
