"""The command line of `evidence demo`."""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

from evidence.cli import options
from evidence.cli.output import finish, tolerating_closed_pipe
from evidence.cli.views.screen import Screen, bold, dim


def demo_command(as_json: options.Json = False) -> None:
    """Watch a check and a gate in a throwaway repository.

    \b
    Example:
      evidence demo
    """
    from evidence.cli.gate import print_gate
    from evidence.cli.views import check
    from evidence.commands.demo import demo
    from evidence.model.outcome import Outcome

    views: dict[str, Any] = {"check": check.check, "gate": print_gate}

    def narrate(story: str, command: str, outcome: object) -> None:
        if as_json:
            return
        screen = Screen(sys.stdout)
        screen.line(bold(story))
        screen.line(dim("$ "), f"evidence {command}")
        views[command.split()[0]](Screen(sys.stdout, indent="  "), outcome)
        screen.line()

    with (
        tolerating_closed_pipe(),
        tempfile.TemporaryDirectory(prefix="evidence-demo-") as folder,
        chdir(folder),
    ):
        demo(Path.cwd(), narrate)
    finish(
        Outcome(ok=True), lambda screen, _: screen.next("evidence init, in your own project"), as_json=as_json
    )
