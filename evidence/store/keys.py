"""Ed25519 keys, in PEM or OpenSSH form."""

import base64
import hashlib
import re

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from evidence.model.errors import UsageError

PASSPHRASE_VARIABLE = "EVIDENCE_SIGNING_KEY_PASSPHRASE"

# The library's loaders stop after the first key of a file.
_PUBLIC_KEY = re.compile(
    rb"-----BEGIN PUBLIC KEY-----[^-]*-----END PUBLIC KEY-----|^[^#\n]*?\b(ssh-\S+ \S+)", re.M
)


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


def load_private_key(data: bytes, source: str, passphrase: str = "") -> PrivateKey:
    if b"PRIVATE KEY-----" not in data:
        kind = "a public key" if _PUBLIC_KEY.search(data) else "no key"
        raise UsageError.of("bad_key", f"it holds {kind}, and signing needs a private key", source)
    is_openssh = b"OPENSSH PRIVATE KEY" in data
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    try:
        key = load(data, passphrase.encode() or None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        hint = f"For an encrypted key, and only for one, put its passphrase in {PASSPHRASE_VARIABLE}."
        raise UsageError.of(
            "bad_key", "the key is damaged, or its passphrase is wrong", source, hint
        ) from None
    if not isinstance(key, Ed25519PrivateKey):
        raise UsageError.of("bad_key", "it is not an Ed25519 key", source)
    return PrivateKey(key)


def load_public_keys(data: bytes, source: str) -> list[PublicKey]:
    """Every key in the file."""
    if b"PRIVATE KEY-----" in data:
        raise UsageError.of(
            "bad_key", "it holds a private key", source, "Trust the public key: the .pub file."
        )
    keys = []
    for found in _PUBLIC_KEY.finditer(data):
        try:
            key = (
                serialization.load_ssh_public_key(found[1])
                if found[1]
                else serialization.load_pem_public_key(found[0])
            )
        except (ValueError, UnsupportedAlgorithm):
            raise UsageError.of("bad_key", "a key in it is damaged", source) from None
        if not isinstance(key, Ed25519PublicKey):
            raise UsageError.of("bad_key", "a key in it is not Ed25519", source)
        keys.append(PublicKey(key))
    if not keys:
        raise UsageError.of("bad_key", "it holds no Ed25519 public key", source)
    return keys
