"""Tries starting a process, for `doctor`."""

import time
from pathlib import Path

from evidence.model.findings import Finding, finding
from evidence.recorder.process.launch import Launch
from evidence.recorder.process.run_to_files import Streams, collect
from evidence.recorder.process.supervisor import SupervisorPool

_SECONDS = 60


def try_starting(supervisors: SupervisorPool) -> list[Finding]:
    """Run a command that does nothing, as a step would be run. Returns a finding if that fails."""
    launch = Launch(["sh", "-c", ":"], {}, Path("/"), "/bin/sh")
    deadline = time.monotonic() + _SECONDS
    with supervisors.borrowed() as supervisor:
        collect(supervisor, launch, Streams(), lambda _: time.monotonic() > deadline)
        end = supervisor.ending()
    if end.succeeded:
        return []
    hint = "Install evidence under another Python, and report this one."
    return [finding("abnormal_exit", f"no process can be started: {end.detail}", hint=hint)]
