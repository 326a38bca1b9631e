"""Takes one step through its life: ready, console, and its end. It notes how things went."""

import os
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from evidence.model.patterns import literal
from evidence.model.placeholders import fill
from evidence.model.rows import Ending, Fault
from evidence.model.scenario import Exchange, Step
from evidence.runner.interrupts import Interrupt
from evidence.runner.ports import is_listening
from evidence.runner.process import Process
from evidence.runner.transcript import Transcript

# A program that was about to exit by itself must not have its status hidden by our SIGTERM.
_MOMENT = 0.25


@dataclass
class Course:
    """How a step went, apart from what its report says."""

    ending: Ending = "not_run"
    status: int | None = None
    ready: Literal["", "yes", "no"] = ""
    fault: Fault = ""
    detail: str = ""


@dataclass(frozen=True)
class Patience:
    """The three timeouts, in seconds."""

    run: float
    startup: float
    stop: float


class _Cut(Exception):
    """The step cannot go on; its course says why."""


class Driver:
    def __init__(
        self, step: Step, process: Process, values: dict[str, str], patience: Patience, interrupt: Interrupt
    ) -> None:
        """Captured values are added to `values`."""
        self.course = Course()
        self._step, self._process, self._values = step, process, values
        self._patience, self._interrupt = patience, interrupt
        self._transcript = process.transcript or Transcript()
        self._deadline = time.monotonic() + patience.run

    @property
    def is_up(self) -> bool:
        return self.course.ending == "not_run" and not self.course.fault and not self._process.warden.wait(0)

    def begin(self) -> None:
        """Wait for a command to end, or for a server to be ready and answer its console."""
        try:
            if not self._step.is_server:
                self._until(lambda is_over: is_over, "its end")
                return self._note_own_end("exited", "")
            self._await_ready()
            previous = None
            for exchange in self._step.console:
                self._converse(exchange, previous)
                previous = exchange
            if self._step.background:
                self._process.wait(_MOMENT if previous and not previous.expect else 0)
                self._check_failure()
                self._process.stop_listening()
        except _Cut:
            pass
        return None

    def finish(self) -> Course:
        """Ask a server to stop, unless the step is over."""
        if self.course.ending == "not_run":
            self._stop()
        if self._transcript.failure:
            self._note_failure()
        self.course.status = self._process.warden.status
        return self.course

    def _until(self, happened: Callable[[bool], object], awaited: str, startup_deadline: float = 0) -> None:
        is_over = False
        while not happened(is_over):
            if is_over:
                self._note_own_end("ended_early", f"ended before {awaited}")
                raise _Cut
            if self._interrupt.name:
                self._cut("interrupted", f"interrupted by {self._interrupt.name}")
            if self._process.log.overflowed:
                self._cut("killed", "its log passed the limit")
            if time.monotonic() > self._deadline:
                self._cut("timeout", f"timed out after {self._patience.run:.3g} s, waiting for {awaited}")
            if startup_deadline and time.monotonic() > startup_deadline:
                self._cut("not_ready", f"not ready after {self._patience.startup:g} s, waiting for {awaited}")
            is_over = self._process.tick()
            self._check_failure()

    def _cut(self, ending: Ending, detail: str) -> None:
        self._process.terminate(self._patience.stop)
        self._note(ending, detail)
        raise _Cut

    def _note(self, ending: Ending, detail: str) -> None:
        self.course.ending = ending
        self.course.detail = "; ".join(filter(None, [self.course.detail, detail]))

    def _note_own_end(self, if_exited: Ending, context: str) -> None:
        warden = self._process.warden
        ending, detail = self._process.launch.ending(warden.status, warden.start_error)
        if ending == "exited":
            ending, detail = if_exited, f"{context} ({detail or 'exit status 0'})" if context else detail
        self._note(ending, detail)

    def _check_failure(self) -> None:
        if self._transcript.failure:
            self._note_failure()
            raise _Cut

    def _note_failure(self) -> None:
        if not self.course.fault:
            self.course.fault = "failure"
            self._note(self.course.ending, f"the console printed `{self._transcript.failure}`")

    def _expect(self, template: str, startup_deadline: float = 0) -> None:
        pattern = fill(template, self._values, literal)

        def found(is_over: bool) -> bool:
            groups = self._transcript.find(pattern, is_over=is_over)
            self._values.update(
                {f"captured.{name}": os.fsdecode(text) for name, text in (groups or {}).items()}
            )
            return groups is not None

        self._until(found, f"`{fill(template, self._values)}`", startup_deadline)

    def _await_ready(self) -> None:
        if not self._step.ready and not self._step.ready_port:
            return
        self.course.ready = "no"
        deadline = time.monotonic() + self._patience.startup
        if self._step.ready:
            self._expect(self._step.ready, deadline)
        if self._step.ready_port:
            port = int(self._values["port"])
            self._until(lambda is_over: not is_over and is_listening(port), f"port {port}", deadline)
        self.course.ready = "yes"

    def _converse(self, exchange: Exchange, previous: Exchange | None) -> None:
        if exchange.send is not None:
            self._transcript.forget()
            self._check_failure()
            # Where no answer was awaited, a refusal of the last line may still be on its way.
            if previous and previous.expect:
                self._transcript.fail_patterns.clear()
        if exchange.fail:
            self._transcript.watch_for(fill(exchange.fail, self._values, literal))
            self._check_failure()
        if exchange.send is not None:
            unsent = self._line(exchange.send)

            def sent(is_over: bool) -> bool:
                nonlocal unsent
                if is_over or self._process.warden.wait(0):
                    return False
                return not (unsent := self._process.write(unsent))

            self._until(sent, f"it read `{exchange.send}`")
        if exchange.expect:
            self._expect(exchange.expect)

    def _line(self, template: str) -> bytes:
        # A captured line break must not become a second command.
        return os.fsencode(fill(template, self._values, lambda value: " ".join(value.splitlines())) + "\n")

    def _stop(self) -> None:
        step, process = self._step, self._process
        if process.wait(0 if step.background or step.stop is not None else _MOMENT):
            process.wait(self._patience.stop)
            return self._note_own_end(
                *(("ended_early", "ended unasked") if step.background else ("exited", ""))
            )
        if self._interrupt.name:
            process.terminate(self._patience.stop)
            return self._note("interrupted", f"interrupted by {self._interrupt.name}")
        if step.stop is None:
            process.warden.signal(signal.SIGTERM)
        else:
            process.write(self._line(step.stop))
        deadline = time.monotonic() + self._patience.stop
        while not process.tick():
            if self._interrupt.name or (time.monotonic() > deadline and not process.warden.ended):
                process.terminate(self._patience.stop if step.stop is not None else 0)
                if self._interrupt.name:
                    return self._note("interrupted", f"interrupted by {self._interrupt.name}")
                return self._note("killed", f"did not stop within {self._patience.stop:g} s, and was killed")
        if process.warden.status in (0, 143) or (
            step.stop is None and process.warden.status == -signal.SIGTERM
        ):
            return self._note("stopped", "")
        return self._note_own_end("unclean_stop", "did not stop cleanly")
