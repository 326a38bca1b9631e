"""The protocol of all signers, and what those with a key share."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from evidence.bundle.signing.dsse import Statement, compact_json, envelope, signed_bytes
from evidence.bundle.signing.keys import PublicKey
from evidence.model.errors import ToolError
from evidence.model.startup import dataclass


class SignedStatement(NamedTuple):
    """A statement with its signature, and who made that."""

    line: bytes
    """One line of JSON, with its line end. It holds the statement, and `Verifier.signatures` reads it."""
    signer: str
    """In plain text, as the verifier will name it: a key's fingerprint, or an identity and its issuer."""


class Signer(Protocol):
    """Signs in-toto statements."""

    @property
    def public_key(self) -> PublicKey | None:
        """The key that verifies its signatures. A keyless signer has none."""

    def sign(self, statement: Statement) -> SignedStatement:
        """Sign a statement whose first subject has a sha256. Raises ToolError (`signing_failed`)."""


@dataclass(frozen=True)
class KeySigner:
    """Makes DSSE envelopes with a key, wherever its private half is kept."""

    public_key: PublicKey
    sign_bytes: Callable[[bytes], bytes]

    def sign(self, statement: Statement) -> SignedStatement:
        payload = compact_json(statement)
        signature = self.sign_bytes(signed_bytes(payload))
        if not self.public_key.verifies(signature, signed_bytes(payload)):
            raise ToolError.of("signing_failed", f"the new signature does not match {self.public_key.id}")
        return SignedStatement(envelope(payload, self.public_key.id, signature), self.public_key.id)
