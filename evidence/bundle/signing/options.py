"""What a caller says about who signs and who is trusted. Every command takes these in the same form."""

from collections.abc import Sequence
from os import PathLike

from evidence.bundle.key_variables import whole_environment
from evidence.model.errors import UsageError
from evidence.model.layout import SIGNING_KEY_VARIABLE
from evidence.model.startup import dataclass

FilePath = str | PathLike[str]


@dataclass(frozen=True)
class SigningOptions:
    """`--key`, `--keyless` and `--sigstore-config`. With none of them, $EVIDENCE_SIGNING_KEY signs."""

    key: FilePath | None = None
    keyless: bool = False
    sigstore_config: FilePath | None = None

    def __post_init__(self) -> None:
        if self.keyless and self.key is not None:
            raise UsageError.of("bad_usage", "--key and --keyless exclude each other", hint="Leave one out.")

    @property
    def given(self) -> bool:
        """Whether an option asks for a signature, for commands where signing is optional."""
        return self.keyless or self.key is not None

    @property
    def signs(self) -> bool:
        """Whether an option or $EVIDENCE_SIGNING_KEY asks for a signature."""
        return self.given or bool(whole_environment().get(SIGNING_KEY_VARIABLE))


@dataclass(frozen=True)
class TrustOptions:
    """`--trust`, `--identity`, `--issuer` and `--sigstore-config`."""

    keys: Sequence[FilePath] = ()
    identities: Sequence[str] = ()
    """Subject patterns, all of them under `issuer`."""
    issuer: str | None = None
    sigstore_config: FilePath | None = None

    def __post_init__(self) -> None:
        # An unset variable in a script gives an empty value, which must not switch the check off.
        if (self.identities or self.issuer is not None) and not (
            self.issuer and self.identities and all(self.identities)
        ):
            hint = "Give both: --identity SUBJECT --issuer URL."
            raise UsageError.of("bad_usage", "--identity and --issuer each need the other's value", hint=hint)

    @classmethod
    def of(cls, trust: "AnyTrust") -> "TrustOptions":
        """Accept key files alone too, as one path or as several."""
        if isinstance(trust, TrustOptions):
            return trust
        return cls([trust] if isinstance(trust, str | PathLike) else list(trust))

    @property
    def given(self) -> bool:
        """Whether they name a signer. They then replace [trust], and demand a signature."""
        return bool(self.keys or self.identities)


AnyTrust = FilePath | Sequence[FilePath] | TrustOptions
