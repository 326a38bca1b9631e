"""A bundle's contents, parsed. Tests are left out: they are streamed when needed."""

from dataclasses import dataclass
from typing import Any

from evidence.model.config import Redaction
from evidence.model.manifest import BatchManifest, Digest, MaybeSeed, Name, RunManifest, Stored
from evidence.model.rows import MetricRow, ProductRow, Role, SlotRow, StepRow


class Executable(Stored):
    path: str
    sha256: Digest


class EffectiveStep(Stored):
    name: Name
    role: Role
    reader: Name
    commands: dict[str, str | list[str]] = {}
    """As started, by the step's or each comparison runner's name."""
    executables: dict[str, Executable] = {}
    environment: dict[str, str] = {}


class EffectiveConfig(Stored):
    """effective-config.redacted.json."""

    scenario: str
    profile: str
    mode: str
    operator_capabilities: list[str]
    seed: MaybeSeed
    steps: list[EffectiveStep]
    scenarios: dict[str, Any]
    redaction: Redaction


@dataclass(frozen=True)
class Run:
    manifest: RunManifest
    steps: list[StepRow]
    config: EffectiveConfig
    metrics: list[MetricRow]
    products: list[ProductRow]
    lock_sha256: str

    @property
    def runs(self) -> list["Run"]:
        return [self]


@dataclass(frozen=True)
class Batch:
    manifest: BatchManifest
    slots: list[SlotRow]
    runs: list[Run]
    lock_sha256: str


Record = Run | Batch
