"""The ways an action ends without a result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Self

from evidence.model.findings import Finding, finding


class EvidenceError(Exception):
    """Base of every error that this package raises on purpose. `findings` says why."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings)
        self.findings = list(findings)

    def __str__(self) -> str:
        return "; ".join(f"{found.code}: {found.message}" for found in self.findings)

    @classmethod
    def of(cls, code: str, message: str, path: object = "", hint: str = "") -> Self:
        """Build an error with one finding. Without `hint`, the code's usual cure is given."""
        return cls([finding(code, message, path, hint)])


class Refusal(EvidenceError):
    """The answer is no: the evidence is damaged or does not allow this."""


class UsageError(EvidenceError):
    """A wrong call or a bad configuration. Nothing ran."""


class ToolError(EvidenceError):
    """The tool could not do its job: git or the disk failed."""


@contextmanager
def explaining_io_errors() -> Iterator[None]:
    """Turn an OSError into ToolError (`io_failed`), so that the public API raises only its own errors."""
    try:
        yield
    except OSError as error:
        raise ToolError.of(
            "io_failed", error.strerror or type(error).__name__, error.filename or ""
        ) from error
