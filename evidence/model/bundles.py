"""A bundle's contents, parsed. Tests are left out: they are streamed when needed."""

from collections.abc import Mapping
from dataclasses import field
from typing import Annotated, Any

from pydantic import Field

from evidence.model.config import Redaction
from evidence.model.environment import Environment
from evidence.model.manifest import BatchManifest, Digest, MaybeSeed, Name, RunManifest, Stored
from evidence.model.rows import EXIT_CODE, LoadFailureRow, MetricRow, ProductRow, Role, SlotRow, StepRow
from evidence.model.startup import dataclass


class Executable(Stored):
    """The program that a command started."""

    path: str
    sha256: Digest


class MeasuredFiles(Stored):
    """Where a step's metrics were read from."""

    format: str
    files: dict[str, str]
    """Each one's path as the step wrote it, by its name in the bundle."""


class EffectiveStep(Stored):
    """A step as it was started, with its placeholders filled in."""

    name: Name
    role: Role
    reader: Name
    commands: dict[str, str | list[str]] = {}
    """As started, by the step's or each comparison runner's name."""
    executables: dict[str, Executable] = {}
    environment: dict[str, str] = {}
    measured: MeasuredFiles | None = None


class EffectiveConfig(Stored):
    """effective-config.redacted.json."""

    scenario: str
    profile: str
    mode: str
    operator_capabilities: Annotated[list[Name], Field(fail_fast=True)]
    seed: MaybeSeed
    steps: Annotated[list[EffectiveStep], Field(fail_fast=True)]
    scenarios: dict[str, Any]
    redaction: Redaction
    overrides: dict[str, float] = {}
    """The `timeout` and `startup_timeout` that options set, if any did."""


class DeclaredResult(Stored):
    """What the validator reads of a quoted step's `result`."""

    format: str = EXIT_CODE


class DeclaredStep(Stored):
    """What the validator reads of a quoted step. Unlike the model of evidence.toml, it never changes."""

    name: str = "run"
    command: Any = None
    compare: Any = None
    result: DeclaredResult | None = None
    metrics: Any = None
    ready: Any = None
    ready_port: Any = None
    console: Any = None
    stop: Any = None
    setup: Any = None
    background: Any = None


class DeclaredScenario(DeclaredStep):
    """What the validator reads of a quoted scenario."""

    steps: Annotated[list[DeclaredStep], Field(fail_fast=True)] = []
    products: Any = None


class Declarations(Stored):
    """The scenarios that effective-config.redacted.json quotes."""

    scenarios: dict[str, DeclaredScenario]


@dataclass(frozen=True)
class Run:
    """One parsed run. `lock_sha256` is the digest of its LOCKED file, which identifies all of it."""

    manifest: RunManifest
    steps: list[StepRow]
    config: EffectiveConfig
    metrics: list[MetricRow]
    products: list[ProductRow]
    lock_sha256: str
    environment: Environment = field(default_factory=Environment)
    retried_tests: tuple[str, ...] = ()
    """The first of those that passed only when their runner tried them again."""
    load_failures: tuple[LoadFailureRow, ...] = ()
    opened: Mapping[str, str] | None = None
    """The object id of each file that may have mattered to it, by path. None unless it was watched."""

    @property
    def runs(self) -> list["Run"]:
        """This run alone, so that callers can treat a run and a batch alike."""
        return [self]

    @property
    def failed_steps(self) -> list[StepRow]:
        """The steps that ran and did not pass."""
        return [step for step in self.steps if step.result in ("FAIL", "ERROR")]


@dataclass(frozen=True)
class Batch:
    """One parsed batch, with its runs."""

    manifest: BatchManifest
    slots: list[SlotRow]
    runs: list[Run]
    lock_sha256: str

    @property
    def environment(self) -> Environment:
        """The one that all its runs had. It is unknown if they differed."""
        return self.runs[0].environment if self.manifest.environment_sha256 else Environment()


Record = Run | Batch
