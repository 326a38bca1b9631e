"""Ed25519 keys, in PEM or OpenSSH form."""

import base64
import hashlib
from codecs import BOM_UTF8
from collections.abc import Iterator

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from evidence.model.errors import UsageError

PASSPHRASE_VARIABLE = "EVIDENCE_SIGNING_KEY_PASSPHRASE"

_PRIVATE_ARMOUR = b"PRIVATE KEY-----"
_PEM_START, _PEM_END = b"-----BEGIN PUBLIC KEY-----", b"-----END PUBLIC KEY-----"
_OPENSSH_TYPES = (b"ssh-", b"ecdsa-", b"sk-")


class PublicKey:
    def __init__(self, key: Ed25519PublicKey) -> None:
        self._key = key
        blob = base64.b64decode(key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).split()[1])
        # The OpenSSH fingerprint is the one key id that both cosign and securesystemslib take.
        self.id = "SHA256:" + base64.b64encode(hashlib.sha256(blob).digest()).decode().rstrip("=")

    def verifies(self, signature: bytes, message: bytes) -> bool:
        try:
            self._key.verify(signature, message)
        except InvalidSignature:
            return False
        return True


class PrivateKey:
    def __init__(self, key: Ed25519PrivateKey) -> None:
        self.sign = key.sign
        self.public = PublicKey(key.public_key())


def generate_pair() -> tuple[bytes, bytes]:
    """A new private key (PKCS#8) and its public key (SPKI), both as PEM."""
    key = Ed25519PrivateKey.generate()
    return (
        key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
        key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo),
    )


def load_private_key(data: bytes, source: str, passphrase: bytes = b"") -> PrivateKey:
    data = data.removeprefix(BOM_UTF8).strip()
    if _PRIVATE_ARMOUR not in data:
        kind = "a public key" if data.startswith((_PEM_START, *_OPENSSH_TYPES)) else "no key"
        raise UsageError.of("bad_key", f"it holds {kind}, and signing needs a private key", source)
    is_openssh = b"OPENSSH PRIVATE KEY" in data
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    try:
        key = load(data, passphrase or None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        hint = f"For an encrypted key, and only for one, put its passphrase in {PASSPHRASE_VARIABLE}."
        raise UsageError.of(
            "bad_key", "the key is damaged, or its passphrase is missing or wrong", source, hint
        ) from None
    if not isinstance(key, Ed25519PrivateKey):
        raise UsageError.of("bad_key", "it is not an Ed25519 key", source)
    return PrivateKey(key)


def _entries(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each PEM block and each other line, with its number. The library reads only a file's first key."""
    lines = enumerate((line.removeprefix(BOM_UTF8).strip() for line in data.splitlines()), 1)
    for number, line in lines:
        entry = [line]
        if line == _PEM_START:
            for _, inner in lines:
                entry.append(inner)
                if inner.startswith(b"-----"):
                    break
        if line and not line.startswith(b"#"):
            yield number, b"\n".join(entry)


def _public_key(entry: bytes, line: int, source: str) -> PublicKey:
    is_pem = entry.startswith(_PEM_START) and entry.endswith(_PEM_END)
    if not is_pem and not entry.startswith(_OPENSSH_TYPES):
        # What stands before an OpenSSH key may revoke or restrict it, so it cannot be skipped.
        hint = "Give PEM blocks, or `ssh-ed25519` lines with nothing in front. A comment starts with #."
        raise UsageError.of("bad_key", f"line {line} is not a public key", source, hint)
    try:
        key = (serialization.load_pem_public_key if is_pem else serialization.load_ssh_public_key)(entry)
    except (ValueError, UnsupportedAlgorithm):
        raise UsageError.of("bad_key", f"the key at line {line} is damaged", source) from None
    if not isinstance(key, Ed25519PublicKey) or entry.startswith(b"sk-"):
        raise UsageError.of("bad_key", f"the key at line {line} is not plain Ed25519", source)
    return PublicKey(key)


def load_public_keys(data: bytes, source: str) -> list[PublicKey]:
    """Every key in the file."""
    if _PRIVATE_ARMOUR in data:
        raise UsageError.of(
            "bad_key", "it holds a private key", source, "Trust the public key: the .pub file."
        )
    if keys := [_public_key(entry, line, source) for line, entry in _entries(data)]:
        return keys
    raise UsageError.of("bad_key", "it holds no public key", source)
