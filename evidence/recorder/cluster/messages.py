"""What the client and a worker say to each other. The scheduler only passes these on, as bytes."""

from typing import NamedTuple

from evidence.model.findings import Finding
from evidence.recorder.plan import RunOptions
from evidence.source.git.private import MadeTree


class Order(NamedTuple):
    """What to run. The worker reads everything else from the commit's own evidence.toml."""

    project_dir: str
    scenario: str
    options: RunOptions
    venvs: tuple[str, ...]
    """Each `venv` of the scenario that exists on the client. A worker that lacks one refuses the order."""
    made: MadeTree | None = None
    """Set where the commit that was sent only stands for an uncommitted tree."""
    is_base: bool = False
    """A base is meant to run with today's packages, so its lock file is not checked."""


class Slot(NamedTuple):
    """One run of a batch: an order with its seed and its place in the plan."""

    order: Order
    seed: str
    number: int
    plan_sha256: str


class Product(NamedTuple):
    """A file that a run built."""

    content: bytes
    is_executable: bool


class PackedRun(NamedTuple):
    """What a worker sends back for a slot."""

    pack: bytes
    products: dict[str, Product]
    warnings: list[Finding]
