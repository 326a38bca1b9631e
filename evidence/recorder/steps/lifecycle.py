"""Runs one step that has started: waits until it is ready, works its console, and stops it."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, NoReturn

from evidence.model.placeholders import fill
from evidence.model.rows import Ending, Fault
from evidence.model.scenario import Exchange, Step
from evidence.model.startup import dataclass
from evidence.recorder.context import ScenarioContext
from evidence.recorder.process.running import Process
from evidence.recorder.steps.console_buffer import ConsoleBuffer
from evidence.recorder.steps.deadlines import StepDeadlines

# A program that was about to exit by itself must not have its status hidden by our SIGTERM.
_MOMENT = 0.25
_TIME_TO_FAIL_AT_START = 1.0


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


class _StepAborted(Exception):
    """The step cannot go on; its outcome says why."""


class StepLifecycle:
    """Takes one started step to its end.

    Call `begin`, then `finish`. Values that the console captures are added to the context's.
    """

    def __init__(
        self, context: ScenarioContext, step: Step, process: Process, deadlines: StepDeadlines
    ) -> None:
        self._outcome = StepOutcome()
        self._context, self._step, self._process, self._deadlines = context, step, process, deadlines
        self._console_buffer = process.console_buffer or ConsoleBuffer()
        self._started = time.monotonic()

    def is_up(self) -> bool:
        """Whether the server still runs, and has shown no failure."""
        self._console_buffer.catch_up()
        self._note_failure()
        return self._outcome.ending == "not_run" and not self._outcome.fault and self._process.is_running()

    def begin(self, *, port_was_taken: bool) -> None:
        """Wait for a command to end, or for a server to be ready and answer its console."""
        with suppress(_StepAborted):
            if port_was_taken:
                self._abort(
                    "not_ready", "`ready_port` proves nothing: {port} was in use before the step began"
                )
            if self._step.is_server:
                self._serve()
            else:
                self._until(lambda is_over: is_over, "its end")
                self._note_own_end("exited")

    def finish(self) -> StepOutcome:
        """Ask a server to stop, unless the step is over."""
        with suppress(_StepAborted):
            if self._outcome.ending == "not_run":
                self._stop()
        self._note_failure()
        self._outcome.status = self._process.supervisor.status
        return self._outcome

    def _serve(self) -> None:
        self._await_ready()
        previous = None
        for exchange in self._step.console:
            self._converse(exchange, previous)
            previous = exchange
        if self._step.background:
            is_unanswered = previous and not previous.expect
            self._process.wait(_MOMENT if is_unanswered else 0)
            self._check_failure()
            if not (is_unanswered and self._console_buffer.fail_patterns):
                self._process.stop_listening()

    def _until(self, happened: Callable[[bool], object], awaited: str, startup_deadline: float = 0) -> None:
        is_over = False
        while not happened(is_over):
            if is_over:
                self._note_own_end("ended_early", f"ended before {awaited}")
                raise _StepAborted
            if cutoff := self._deadlines.cutoff():
                self._abort(cutoff.ending, f"{cutoff.detail}, waiting for {awaited}")
            if self._process.log.overflowed:
                self._abort("killed", "its log passed the limit")
            if startup_deadline and time.monotonic() > startup_deadline:
                self._abort(
                    "not_ready", f"not ready after {self._deadlines.startup:g} s, waiting for {awaited}"
                )
            is_over = self._process.tick()
            self._check_failure()

    def _abort(self, ending: Ending, detail: str) -> NoReturn:
        self._process.terminate(self._deadlines.stop)
        self._outcome.note(ending, detail)
        raise _StepAborted

    def _note_own_end(self, if_exited: Ending, context: str = "") -> None:
        ending, detail = self._process.supervisor.ending()
        if ending == "exited":
            ending, detail = if_exited, f"{context} ({detail or 'exit status 0'})" if context else detail
        self._outcome.note(ending, detail)

    def _check_failure(self) -> None:
        self._note_failure()
        if self._outcome.fault:
            raise _StepAborted

    def _note_failure(self) -> None:
        if self._console_buffer.failure and not self._outcome.fault:
            self._outcome.fault = "failure"
            self._outcome.note(self._outcome.ending, f"its console matched `{self._console_buffer.failure}`")

    def _expect(self, template: str, startup_deadline: float = 0) -> None:
        pattern, values = self._context.pattern(template), self._context.values

        def found(is_over: bool) -> bool:
            groups = self._console_buffer.find(pattern, is_over=is_over)
            values.update({f"captured.{name}": os.fsdecode(text) for name, text in (groups or {}).items()})
            return groups is not None

        self._until(found, f"`{fill(template, values)}`", startup_deadline)

    def _await_ready(self) -> None:
        if not self._step.ready and not self._step.ready_port:
            return
        self._outcome.ready = "no"
        deadline = self._started + self._deadlines.startup
        if self._step.ready:
            self._expect(self._step.ready, deadline)
        if self._step.ready_port:
            port = self._context.awaited_port(self._step)
            self._until(
                lambda is_over: not is_over and self._context.is_listening(port), f"port {port}", deadline
            )
        self._outcome.ready = "yes"

    def _converse(self, exchange: Exchange, previous: Exchange | None) -> None:
        if exchange.send is not None:
            self._console_buffer.forget()
            self._check_failure()
            # Where no answer was awaited, a refusal of the last line may still be on its way.
            if previous and previous.expect:
                self._console_buffer.fail_patterns.clear()
        if exchange.fail:
            self._console_buffer.watch_for(self._context.pattern(exchange.fail), exchange.fail)
            self._check_failure()
        if exchange.send is not None:
            self._send(exchange.send)
        if exchange.expect:
            self._expect(exchange.expect)

    def _send(self, template: str) -> None:
        unsent = self._line(template)

        def sent(is_over: bool) -> bool:
            nonlocal unsent
            try:
                return self._process.is_running() and not (unsent := self._process.write(unsent))
            except BrokenPipeError:
                if not self._process.wait(self._deadlines.stop):
                    self._abort("killed", f"closed its input before it read `{template}`")
                return False

        self._until(sent, f"it read `{template}`")

    def _line(self, template: str) -> bytes:
        # A captured line break must not become a second command.
        line = fill(template, self._context.values, lambda value: " ".join(value.splitlines()))
        return os.fsencode(line + "\n")

    def _time_to_end_unasked(self) -> float:
        """How long the server may still end by itself before it is asked to."""
        step = self._step
        if not self._outcome.ready and not any(exchange.expect for exchange in step.console):
            return max(_MOMENT, self._started + _TIME_TO_FAIL_AT_START - time.monotonic())
        return _MOMENT if step.background or step.stop is None else 0

    def _stop(self) -> None:
        step, process = self._step, self._process
        if process.wait(self._time_to_end_unasked()):
            while not process.tick():
                pass
            if step.background:
                self._note_own_end("ended_early", "ended unasked")
            else:
                self._note_own_end("exited")
            return
        self._ask_to_stop()
        status = process.supervisor.status
        if status in (0, 128 + signal.SIGTERM) or (step.stop is None and status == -signal.SIGTERM):
            self._outcome.note("stopped", "")
        else:
            self._note_own_end("unclean_stop", "did not stop cleanly")

    def _ask_to_stop(self) -> None:
        """Ask the server to stop, and wait until it has. The scenario's timeout plays no part here."""
        process, interrupt = self._process, self._context.run.interrupt
        deadline = time.monotonic() + self._deadlines.stop
        unsent = b"" if self._step.stop is None else self._line(self._step.stop)
        if not unsent:
            process.supervisor.signal(signal.SIGTERM)
        while not process.tick():
            if interrupt.name:
                self._abort("interrupted", f"interrupted by {interrupt.name}")
            if time.monotonic() > deadline and process.is_running():
                self._abort("killed", f"did not stop within {self._deadlines.stop:g} s, and was killed")
            with suppress(BrokenPipeError):
                unsent = unsent and process.write(unsent)
