"""`evidence sign` of a bundle. `release/sign.py` signs a release file."""

from evidence.bundle.check import inspect_bundle
from evidence.bundle.files import Folder
from evidence.bundle.signatures import statement
from evidence.bundle.signing.options import SigningOptions
from evidence.bundle.signing.signers import Signer, open_signer
from evidence.bundle.signing.verifier import Verifier
from evidence.model.bundles import Record
from evidence.model.errors import UsageError
from evidence.model.outcome import Outcome, Summary, summary_fields
from evidence.model.startup import dataclass
from evidence.rules.trust import trusted_signers
from evidence.store.install import add_envelopes
from evidence.store.project import AnyPath, Project, locate_all
from evidence.verify.trust import read_signatures


@dataclass(frozen=True, kw_only=True)
class SignResult(Summary, Outcome):
    """A bundle that was signed. `signature` is the path of the file beside it."""

    signature: str
    key_id: str
    """Empty for a keyless signature."""
    signer: str
    """The key's id, or the identity and its issuer."""


@dataclass(frozen=True, kw_only=True)
class SignedMatrix(Outcome):
    """The pins of a matrix that were signed, one for each cell."""

    cells: tuple[SignResult, ...]


def sign(path: AnyPath, options: SigningOptions, *, project: AnyPath = ".") -> SignResult | SignedMatrix:
    """Validate a bundle's folder, and add a signature to the file beside it."""
    found = Project.search(project)
    signer = open_signer(options, found.parsed.config.trust if found and options.keyless else None)
    folders = list(map(Folder, locate_all(found, [path])))
    if not all(files.path.is_dir() for files in folders):
        hint = "Unpack it, sign the bundle, and pack it again."
        raise UsageError.of("bad_usage", "a signature goes beside a bundle's folder, not a file", path, hint)
    records = [(files, inspect_bundle(files).require_valid()) for files in folders]
    signed = tuple(
        SignResult(
            **summary_fields(record.manifest, files.path),
            ok=True,
            signature=str(files.signature_path),
            key_id=signer.public_key.id if signer.public_key else "",
            signer=sign_bundle(files, record, signer),
        )
        for files, record in records
    )
    return signed[0] if len(signed) == 1 else SignedMatrix(ok=True, cells=signed)


def sign_bundle(files: Folder, record: Record, signer: Signer) -> str:
    """Sign a bundle that was validated, unless this key has already, and return who signed."""
    if (key := signer.public_key) and trusted_signers(read_signatures(files, record, Verifier([key]))):
        return key.id  # ECDSA signatures differ each time, and would pile up.
    signed = signer.sign(statement(record))
    add_envelopes(files, signed.line)
    return signed.signer
