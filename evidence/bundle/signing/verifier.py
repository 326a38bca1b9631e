"""Loads the trusted signers, and finds out offline who signed a statement. `rules/trust.py` judges that."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from evidence.bundle.parse import parse_json
from evidence.bundle.signatures import envelope_lines
from evidence.bundle.signing.dsse import PAYLOAD_TYPE, Opened, Statement, decode_base64, signed_bytes
from evidence.bundle.signing.files import read_key_file
from evidence.bundle.signing.options import FilePath, TrustOptions
from evidence.model.config import Trust
from evidence.model.errors import Refusal, UsageError
from evidence.model.limits import LIMITS
from evidence.model.startup import dataclass
from evidence.rules.identities import Identity
from evidence.rules.trust import Signature

if TYPE_CHECKING:
    from evidence.bundle.signing.identities import TrustedIdentities
    from evidence.bundle.signing.keys import PublicKey

Mismatch = Callable[[Statement], str | None]
"""Says why a signed statement is not about the thing at hand, or returns None if it is."""

ReadFile = Callable[[str], bytes]

KEYLESS_FIELD = "verificationMaterial"


@dataclass(frozen=True)
class Verifier:
    """The trusted keys and keyless identities."""

    keys: Sequence["PublicKey"] = ()
    identities: "TrustedIdentities | None" = None

    @property
    def trusts_anyone(self) -> bool:
        return bool(self.keys or self.identities)

    def load_root(self) -> None:
        """Load Sigstore's extra and root now, if an identity is trusted. Raises UsageError."""
        if self.identities:
            _ = self.identities.verifier

    def signatures(self, envelopes: bytes, mismatch: Mismatch, path: object = "") -> tuple[Signature, ...]:
        """Check each line of `envelopes`, and return who signed it, whether they are trusted, and its fault.

        `mismatch` sees only statements of trusted signers, and may index them freely: a missing or
        mistyped field is a fault. Keyless lines are left out where a trusted key has signed, so that
        sigstore is neither loaded nor needed. Raises Refusal for too many lines, and UsageError if
        Sigstore's extra or root is needed and unusable.
        """
        lines = envelope_lines(envelopes)
        if len(lines) > LIMITS.signatures:
            raise Refusal.of("limit_exceeded", f"it holds more than {LIMITS.signatures} envelopes", path)
        by_key = {line: self._check(line, mismatch) for line in lines if KEYLESS_FIELD.encode() not in line}
        if any(each.trusted and each.fault is None for each in by_key.values()):
            return tuple(by_key.values())
        return tuple(by_key.get(line) or self._check(line, mismatch) for line in lines)

    def _check(self, line: bytes, mismatch: Mismatch) -> Signature:
        try:
            parsed = parse_json(line)
            opened = self._open_keyless(line) if KEYLESS_FIELD in parsed else self._open(parsed)
            if opened.payload is None:
                return Signature(opened.signer, False, opened.fault)
            return Signature(opened.signer, True, mismatch(parse_json(opened.payload)))
        except (Refusal, LookupError, TypeError, AttributeError, ValueError):
            return Signature("", False, "it is not a readable DSSE envelope")

    def _open(self, envelope: Any) -> Opened:
        entries = envelope["signatures"]
        if envelope["payloadType"] != PAYLOAD_TYPE or not 0 < len(entries) <= LIMITS.signatures:
            return Opened("", fault="it is not a signed in-toto envelope")
        payload = decode_base64(envelope["payload"])
        message = signed_bytes(payload)
        signatures = [decode_base64(entry["sig"]) for entry in entries]
        for key in self.keys:
            if any(key.verifies(signature, message) for signature in signatures):
                return Opened(key.id, payload)
        # A key id is only a hint: it chooses the message, never the verdict.
        key_ids = [entry.get("keyid") for entry in entries]
        for key in self.keys:
            if key.id in key_ids:
                return Opened(key.id, fault="its signature does not match its content")
        return Opened(str(key_ids[0])[:80])

    def _open_keyless(self, line: bytes) -> Opened:
        return self.identities.open(line) if self.identities else Opened("a keyless identity")


def load_verifier(options: TrustOptions, table: Trust | None, read: ReadFile) -> Verifier:
    """Load the trusted keys and identities. `read` gets the files that the table names.

    Options that name a signer replace the whole table, its Sigstore root too: whoever can commit could
    otherwise vouch for any identity. Raises UsageError for an unusable file, for a missing extra, and
    where a signature is required and nobody is trusted.
    """
    if options.given or table is None:
        named = [Identity(options.issuer or "", subject) for subject in options.identities]
        keys = _keys([str(path) for path in options.keys], read_key_file)
        verifier = Verifier(keys, _identities(named, options.sigstore_config, read_key_file))
        verifier.load_root()  # What the command line got wrong is said at once.
        return verifier
    named = [Identity(each.issuer, each.subject) for each in table.identities]
    if options.sigstore_config is None:
        identities = _identities(named, table.sigstore_config, read)
    else:
        identities = _identities(named, options.sigstore_config, read_key_file)
    verifier = Verifier(_keys(table.keys, read), identities)
    if table.required and not verifier.trusts_anyone:
        hint = "Pass --trust KEYFILE, or list `keys` or `identities` under [trust]."
        raise UsageError.of("bad_key", "a signature is required, and no key is trusted", hint=hint)
    return verifier


def _keys(paths: Sequence[str], read: ReadFile) -> list["PublicKey"]:
    if not paths:
        return []
    from evidence.bundle.signing.keys import load_public_keys

    return [key for path in dict.fromkeys(paths) for key in load_public_keys(read(path), path)]


def _identities(named: list[Identity], config: FilePath | None, read: ReadFile) -> "TrustedIdentities | None":
    if not named:
        return None
    from evidence.bundle.signing.identities import SigstoreConfig, TrustedIdentities

    instance = None if config is None else SigstoreConfig(str(config), read(str(config)))
    return TrustedIdentities(named, instance)
