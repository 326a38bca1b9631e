"""How long a step may take, and how it went."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from evidence.model.rows import Ending, Fault


@dataclass
class StepOutcome:
    """How a step went, apart from what its report says."""

    ending: Ending = "not_run"
    status: int | None = None
    ready: Literal["", "yes", "no"] = ""
    fault: Fault = ""
    detail: str = ""

    def note(self, ending: Ending, detail: str) -> None:
        """Set the ending, and add to the detail."""
        self.ending = ending
        self.detail = "; ".join(filter(None, [self.detail, detail]))


class Cutoff(NamedTuple):
    """Why a step must end now."""

    ending: Ending
    detail: str


@dataclass(frozen=True)
class StepDeadlines:
    """The limits of one step. `startup` and `stop` are in seconds."""

    cutoff: Callable[[], Cutoff | None]
    """Why the step must end now, if it must. Any thread may ask."""
    startup: float
    stop: float
