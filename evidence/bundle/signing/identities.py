"""Verifies keyless signatures against a Sigstore trust root. It uses no network and writes nothing."""

import json
from collections.abc import Sequence
from functools import cached_property
from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

from evidence.bundle.signing.dsse import PAYLOAD_TYPE, Opened
from evidence.bundle.signing.files import require_utf8
from evidence.model.errors import UsageError
from evidence.model.extras import require_extra
from evidence.model.startup import dataclass
from evidence.rules.identities import Identity, is_trusted

if TYPE_CHECKING:
    from cryptography.x509 import Certificate
    from sigstore.verify import Verifier

# Fulcio's extensions, from its document `oid-info.md`.
_RAW_ISSUER, _OTHER_NAME, _DER_ISSUER = (f"1.3.6.1.4.1.57264.1.{number}" for number in (1, 7, 8))
_LONGEST_TEXT = 400
_PUBLIC_ROOT = "https%3A%2F%2Ftuf-repo-cdn.sigstore.dev/trusted_root.json"


class SigstoreConfig(NamedTuple):
    """A file that describes a Sigstore instance."""

    source: str
    data: bytes

    def text(self) -> str:
        require_utf8(self.data, self.source)
        return self.data.decode("utf-8-sig")

    def unusable(self, kind: str) -> UsageError:
        hint = "Give the instance's client trust configuration, as JSON; see docs/signing.md."
        return UsageError.of("bad_key", f"it is not a usable Sigstore {kind}", self.source, hint)


def require_sigstore() -> None:
    require_extra("sigstore", "sigstore", "a keyless signature")


@dataclass(frozen=True)
class TrustedIdentities:
    """The keyless signers that count, and the instance that vouches for them: without one, the public one."""

    identities: Sequence[Identity]
    config: SigstoreConfig | None = None

    def open(self, line: bytes) -> Opened:
        """Verify a Sigstore bundle's certificate, log entry and signature, then its identity."""
        verifier = self.verifier
        from sigstore.errors import CertValidationError
        from sigstore.models import Bundle

        try:
            bundle = Bundle.from_json(line)
            signer = identity_of(bundle.signing_certificate)
            payload_type, payload = verifier.verify_dsse(bundle, _IdentityPolicy(self.identities))
        except _UntrustedIdentityError:
            return Opened(str(signer)[:_LONGEST_TEXT])
        except CertValidationError:
            return Opened(f"{str(signer)[:_LONGEST_TEXT]} under another Sigstore root")
        except Exception as error:  # sigstore lets its parsers' own errors through, and each means no.
            cause = " ".join(str(error).split())[:_LONGEST_TEXT]
            return Opened("", fault=f"its Sigstore bundle does not verify: {cause}")
        if payload_type != PAYLOAD_TYPE:
            return Opened(str(signer), fault="it is not a signed in-toto envelope")
        return Opened(str(signer), payload)

    @cached_property
    def verifier(self) -> "Verifier":
        """Load sigstore and the root. Raises UsageError if either is unusable."""
        require_sigstore()
        from sigstore.errors import Error
        from sigstore.models import TrustedRoot
        from sigstore.verify import Verifier
        from sigstore_models.trustroot import v1

        # The library's own offline mode reads and writes a cache, which any test of this user can edit.
        config = self.config or SigstoreConfig("", (files("sigstore._store") / _PUBLIC_ROOT).read_bytes())
        try:
            document = json.loads(config.text())
            root = v1.TrustedRoot.from_json(json.dumps(document.get("trustedRoot", document)))
            return Verifier(trusted_root=TrustedRoot(root))
        except (Error, ValueError, AttributeError, RecursionError):
            raise config.unusable("trust root") from None


class _UntrustedIdentityError(Exception):
    """The certificate is genuine, and names someone else."""


@dataclass(frozen=True)
class _IdentityPolicy:
    """What sigstore asks once the certificate is known to be genuine."""

    trusted: Sequence[Identity]

    def verify(self, cert: "Certificate") -> None:
        if not is_trusted(identity_of(cert), self.trusted):
            raise _UntrustedIdentityError


def identity_of(certificate: "Certificate") -> Identity:
    """Read the issuer and the subject. Raises ValueError or LookupError unless there is one of each."""
    from cryptography import x509
    from cryptography.hazmat import asn1

    [name] = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    if isinstance(name, x509.OtherName) and name.type_id.dotted_string == _OTHER_NAME:
        subject = asn1.decode_der(str, name.value)
    elif isinstance(name, x509.UniformResourceIdentifier | x509.RFC822Name):
        subject = name.value
    else:
        raise ValueError("its certificate names no workflow, address or user")
    found = {each.oid.dotted_string: each.value for each in certificate.extensions}
    if _DER_ISSUER in found:
        return Identity(asn1.decode_der(str, found[_DER_ISSUER].public_bytes()), subject)
    return Identity(found[_RAW_ISSUER].public_bytes().decode(), subject)
