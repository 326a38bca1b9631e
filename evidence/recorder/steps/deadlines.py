"""Decides when a step must end: an interrupt, a timeout, or the loss of a background step."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from evidence.model.scenario import Step
from evidence.model.startup import dataclass
from evidence.recorder.context import ScenarioContext
from evidence.recorder.process.launch import CommandEnd


@dataclass(frozen=True)
class StepDeadlines:
    """The limits of one step. `startup` and `stop` are in seconds."""

    cutoff: Callable[[], CommandEnd | None]
    """Why the step must end now, if it must. Any thread may ask."""
    startup: float
    stop: float


class _LostServer(NamedTuple):
    step: str
    noticed_at: float


class _Limit(NamedTuple):
    deadline: float
    timeout: float
    """The setting that gave this deadline."""


class DeadlineTracker:
    """Gives the steps of one scenario their deadlines.

    `--timeout` overrides a step's own timeout, which overrides the scenario's default.
    """

    def __init__(self, context: ScenarioContext) -> None:
        self._interrupt, self._scenario = context.run.interrupt, context.scenario
        self._options = context.run.plan.options
        self._budget = self._options.timeout or self._scenario.timeout
        self._deadline = time.monotonic() + self._budget
        self._guard = threading.Lock()
        self._servers: dict[str, Callable[[], bool]] = {}
        self._loss: _LostServer | None = None

    def watch(self, name: str, is_up: Callable[[], bool]) -> None:
        """Cut later steps short if this background step goes down."""
        self._servers[name] = is_up

    def may_go_on(self) -> bool:
        """Whether the next step may start: nothing has interrupted the run, and no server is lost."""
        return not self._interrupt.name and not self._lost_server()

    def _lost_server(self) -> _LostServer | None:
        """The first background step that was found down, and when."""
        with self._guard:
            down = (
                _LostServer(name, time.monotonic()) for name, is_up in self._servers.items() if not is_up()
            )
            self._loss = self._loss or next(down, None)
            return self._loss

    def _limit(self, step: Step) -> _Limit:
        of_scenario = _Limit(self._deadline, self._budget)
        if self._options.timeout or not step.timeout:
            return of_scenario
        own = _Limit(time.monotonic() + step.timeout, step.timeout)
        if "timeout" in self._scenario.model_fields_set:
            return min(own, of_scenario)
        # Nobody chose the default, so it gives way to a timeout that somebody did choose.
        self._deadline += step.timeout
        return own

    def deadlines(self, step: Step) -> StepDeadlines:
        """Start the clock for a step."""
        deadline, timeout = self._limit(step)
        stop = step.stop_timeout or self._scenario.stop_timeout

        def cutoff() -> CommandEnd | None:
            if self._interrupt.name:
                return CommandEnd("interrupted", f"interrupted by {self._interrupt.name}")
            if time.monotonic() > deadline:
                return CommandEnd("timeout", f"timed out after {timeout:g} s")
            # The step gets time to report what it found, but may not wait for a dead server for ever.
            if (loss := self._lost_server()) and time.monotonic() > loss.noticed_at + stop:
                return CommandEnd(
                    "killed", f"still running {stop:g} s after background step `{loss.step}` ended"
                )
            return None

        startup = self._options.startup_timeout or step.startup_timeout or self._scenario.startup_timeout
        return StepDeadlines(cutoff, startup, stop)
